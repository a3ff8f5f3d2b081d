package placement

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Effort is how many steps a search may take.
type Effort int

// EffortFor shares the steps that one command may take among its searches.
func EffortFor(vms, allVMs int) Effort {
	const perVM, perCommand = 250_000, 300_000_000
	return Effort(vms * min(perVM, perCommand/max(1, allVMs)))
}

// VMDemand is a VM for nodes that have yet to be bought.
type VMDemand struct {
	Shape fleet.Shape
	Side  plan.Side
}

// spreadSets numbers units of partners as they come. The empty name is 0.
type spreadSets map[string]spreadSet

func (sets spreadSets) of(set string) spreadSet {
	if set != "" && sets[set] == 0 {
		sets[set] = spreadSet(len(sets) + 1)
	}
	return sets[set]
}

func demandsOfVMs(vms []VMDemand) []demand {
	demands, sets := make([]demand, len(vms)), spreadSets{}
	for i, vm := range vms {
		demands[i] = demand{shape: vm.Shape, spreadSet: sets.of(vm.Side.Unit)}
	}
	return demands
}

// MostSides is how many the largest unit of partners has, and at least 1.
func MostSides(vms []VMDemand) int {
	most := 1
	for _, sides := range CountSides(vms) {
		most = max(most, sides)
	}
	return most
}

// CountSides counts those of each unit that the VMs are on.
func CountSides(vms []VMDemand) map[string]int {
	counts, seen := map[string]int{}, map[plan.Side]bool{{}: true}
	for _, vm := range vms {
		if !seen[vm.Side] {
			seen[vm.Side] = true
			counts[vm.Side.Unit]++
		}
	}
	return counts
}

// Pack puts the VMs on as few empty nodes of one size as it can find, and
// returns each node's VMs by index. Every VM must fit an empty node.
func Pack(vms []VMDemand, size fleet.Shape, effort Effort) [][]int {
	p := newPacker(demandsOfVMs(vms), size, 0, int(effort))
	floor := LowerBound(vms, size)
	unplaced := indices(len(vms))
	p.heaviestFirst(unplaced)
	var bins []bin
	for len(unplaced) > 0 {
		left := max(1, floor-len(bins))
		next := bin{room: size}
		unplaced = p.fill(&next, unplaced, affordableWaste(size.Times(left), p.total(unplaced), left))
		bins = append(bins, next)
	}
	for len(bins) > floor {
		slices.SortStableFunc(bins, func(a, b bin) int { return cmp.Compare(p.weight(a.items), p.weight(b.items)) })
		fewer := slices.Clone(bins[1:])
		if len(p.relocate(fewer, slices.Clone(bins[0].items))) > 0 {
			break
		}
		bins = fewer
	}
	var nodes [][]int
	for _, b := range bins {
		if len(b.items) > 0 {
			nodes = append(nodes, b.items)
		}
	}
	return nodes
}

// LowerBound is a number of nodes that no packing of the VMs can beat.
func LowerBound(vms []VMDemand, size fleet.Shape) int {
	bound := min(len(vms), MostSides(vms))
	for k, whole := range size.Amounts() {
		amounts := make([]int, len(vms))
		total := 0
		for i, vm := range vms {
			amounts[i] = vm.Shape.Amounts()[k]
			total += amounts[i]
		}
		if total == 0 {
			continue
		}
		bound = max(bound, (total+whole-1)/whole)
		// The i+1 largest go at most whole/amount to a node.
		slices.SortFunc(amounts, func(a, b int) int { return b - a })
		for i, amount := range amounts {
			if amount > 0 {
				perNode := whole / amount
				bound = max(bound, (i+perNode)/perNode)
			}
		}
	}
	return bound
}

func indices(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
