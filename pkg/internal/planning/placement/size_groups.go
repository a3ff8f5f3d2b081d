package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// PackInGroups is Pack for partners that can be kept apart only by being in different node groups.
// It gives as many groups as the largest unit has sides, each as Pack would.
func PackInGroups(vms []VMDemand, size fleet.Shape, effort Effort) [][][]int {
	p := newPacker(demandsOfVMs(vms), size, 0, int(effort)/2)
	all := indices(len(vms))
	p.heaviestFirst(all)
	members, loose := shareOutPartners(p, vms, all)
	packSome := func(some []int) [][]int {
		// Whichever partners a group has are on one side, and so may share its nodes.
		inGroup := pick(vms, some)
		for i := range inGroup {
			inGroup[i].Side = plan.Side{}
		}
		nodes := Pack(inGroup, size, effort*Effort(len(some))/Effort(2*len(vms)))
		for n := range nodes {
			nodes[n] = pick(some, nodes[n])
		}
		return nodes
	}
	// The other VMs fill the gaps in every group but the first, which then takes those that are left.
	groups := make([][][]int, len(members))
	var gaps []bin
	for g := 1; g < len(groups); g++ {
		groups[g] = packSome(members[g])
		for _, node := range groups[g] {
			gaps = append(gaps, bin{room: size.Minus(p.total(node))})
		}
	}
	loose = p.fillAll(gaps, loose)
	for g := 1; g < len(groups); g++ {
		for n := range groups[g] {
			groups[g][n], gaps = append(groups[g][n], gaps[0].items...), gaps[1:]
		}
	}
	groups[0] = packSome(slices.Concat(members[0], loose))
	return groups
}

// shareOutPartners gives each side of a unit the least loaded node group that has none of the others.
func shareOutPartners(p *packer, vms []VMDemand, heaviestFirst []int) (members [][]int, loose []int) {
	groups, sides := MostSides(vms), CountSides(vms)
	members, loads := make([][]int, groups), make([]float64, groups)
	taken, groupOf := map[string][]int{}, map[plan.Side]int{}
	for _, i := range heaviestFirst {
		side := vms[i].Side
		if sides[side.Unit] < 2 {
			loose = append(loose, i)
			continue
		}
		if _, hasGroup := groupOf[side]; !hasGroup {
			lightest := nowhere
			for g := range groups {
				if !slices.Contains(taken[side.Unit], g) && (lightest == nowhere || loads[g] < loads[lightest]) {
					lightest = g
				}
			}
			groupOf[side], taken[side.Unit] = lightest, append(taken[side.Unit], lightest)
		}
		members[groupOf[side]] = append(members[groupOf[side]], i)
		loads[groupOf[side]] += p.weights[i]
	}
	return members, loose
}
