package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// A fleet that only just fits could pass its simulations by luck, and then lose a VM to an order
// that none of them tried. So it has to pass them with a margin, or else go by a packing.

// marginSize says whether the margin is room for the largest of the VMs or for the smallest.
type marginSize int

const (
	wideMargin marginSize = iota
	slimMargin
)

// lessMargin sets aside room for one more VM on each set of nodes that is nearly full.
func (p *problem) lessMargin(free room, flying, waiting []int, size marginSize) (left room, hasMargin bool) {
	items, vacated := slices.Concat(flying, waiting), p.without(free, waiting)
	var margins []demand
	for _, c := range p.classesOf(items) {
		var largest, smallest demand
		var wanted fleet.Shape
		for _, i := range p.confinedTo(c, items) {
			d := p.demands[i]
			wanted = wanted.Plus(d.shape)
			if d.class == c && d.shape.CPUs > largest.shape.CPUs {
				largest = d
			}
			if d.class == c && (smallest.class == nil || d.shape.CPUs < smallest.shape.CPUs) {
				smallest = d
			}
		}
		// VMs that have one node to go to fit in any order, or in none.
		covered := slices.ContainsFunc(margins, func(margin demand) bool { return margin.class.overlaps(c) })
		switch {
		case len(c.nodes) < 2 || covered || isAmple(vacated.total(c), wanted, largest.shape):
		case size == wideMargin:
			margins = append(margins, largest)
		default:
			margins = append(margins, smallest)
		}
	}
	left = slices.Clone(free)
	for _, margin := range margins {
		node := p.bestFit(left, margin, weighings[0])
		if node == nowhere {
			return nil, false
		}
		left.take(node, margin.shape)
	}
	return left, true
}

// isAmple reports whether so much will be left over that a run which goes astray can still be repacked.
func isAmple(available, wanted, largest fleet.Shape) bool {
	const spareVMs, sparePercent = 3, 3
	spare := available.Minus(wanted)
	return spare.Holds(largest.Times(spareVMs)) && spare.Times(100).Holds(wanted.Times(sparePercent))
}

func (r room) total(c *class) (total fleet.Shape) {
	for _, node := range c.nodes {
		total = total.Plus(r[node])
	}
	return total
}
