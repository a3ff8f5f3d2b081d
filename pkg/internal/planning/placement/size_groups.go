package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// PackInGroups is Pack for partners that can be kept apart only by being in different node groups.
// It gives as many groups as the largest HA group has members, each as Pack would.
func PackInGroups(vms []VMDemand, size fleet.Shape, effort Effort) [][][]int {
	p := newPacker(demandsOfVMs(vms), size, 0, int(effort)/2)
	all := indices(len(vms))
	p.heaviestFirst(all)
	members, loose := shareOutPartners(p, vms, all)
	packSome := func(some []int) [][]int {
		nodes := Pack(pick(vms, some), size, effort*Effort(len(some))/Effort(2*len(vms)))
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

// shareOutPartners gives each member of an HA group the least loaded node group that has none of its partners.
func shareOutPartners(p *packer, vms []VMDemand, heaviestFirst []int) (members [][]int, loose []int) {
	groups := MostPartners(vms)
	members, loads := make([][]int, groups), make([]float64, groups)
	taken, sizes := map[string][]int{}, map[string]int{}
	for _, vm := range vms {
		sizes[vm.PartnerSet]++
	}
	for _, i := range heaviestFirst {
		set := vms[i].PartnerSet
		if set == "" || sizes[set] == 1 {
			loose = append(loose, i)
			continue
		}
		lightest := nowhere
		for g := range groups {
			if !slices.Contains(taken[set], g) && (lightest == nowhere || loads[g] < loads[lightest]) {
				lightest = g
			}
		}
		members[lightest], taken[set] = append(members[lightest], i), append(taken[set], lightest)
		loads[lightest] += p.weights[i]
	}
	return members, loose
}
