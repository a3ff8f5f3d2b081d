package placement

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// Effort is how many steps a search may take.
type Effort int

// EffortFor shares the steps that one command may take among its searches.
func EffortFor(vms, allVMs int) Effort {
	const perVM, perCommand = 250_000, 300_000_000
	return Effort(vms * min(perVM, perCommand/max(1, allVMs)))
}

// Pack puts the shapes on as few empty nodes of one size as it can find, and
// returns each node's shapes by index. Every shape must fit an empty node.
func Pack(shapes []fleet.Shape, size fleet.Shape, effort Effort) [][]int {
	demands := make([]demand, len(shapes))
	for i, shape := range shapes {
		demands[i].shape = shape
	}
	p := newPacker(demands, size, 0, int(effort))
	floor := LowerBound(shapes, size)
	homeless := indices(len(shapes))
	p.heaviestFirst(homeless)
	var bins []bin
	for len(homeless) > 0 {
		left := max(1, floor-len(bins))
		next := bin{room: size}
		homeless = p.fill(&next, homeless, affordableWaste(size.Times(left), p.total(homeless), left))
		bins = append(bins, next)
	}
	for len(bins) > floor {
		slices.SortStableFunc(bins, func(a, b bin) int { return cmp.Compare(p.weight(a.items), p.weight(b.items)) })
		fewer := slices.Clone(bins[1:])
		if len(p.rehouse(fewer, slices.Clone(bins[0].items))) > 0 {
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

// LowerBound is a number of nodes that no packing of the shapes can beat.
func LowerBound(shapes []fleet.Shape, size fleet.Shape) int {
	bound := 0
	for k, whole := range size.Amounts() {
		amounts := make([]int, len(shapes))
		total := 0
		for i, shape := range shapes {
			amounts[i] = shape.Amounts()[k]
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
