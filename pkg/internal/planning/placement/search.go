package placement

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// search finds a start order for the items of one capacity domain, whose nodes are tight.
func (p *problem) search(items []int, effort Effort) *trial {
	best := p.replay(items)
	consider := func(t *trial) {
		if t.beats(best) {
			best = t
		}
	}
	isImpossible := p.cannotFit(items)
	if isImpossible {
		effort = 0
	}
	consider(p.packed(items, 0, effort/2))
	if best.perfect() {
		return best
	}
	bySize := slices.Clone(items)
	newPacker(p.demands, p.largestNode(), 0, 0).heaviestFirst(bySize)
	consider(p.replay(p.constrain(bySize)))
	slices.Reverse(bySize)
	consider(p.replay(p.constrain(bySize)))
	const morePackings = 4
	for seed := uint64(1); seed <= morePackings && !best.perfect() && !isImpossible; seed++ {
		consider(p.packed(items, seed, effort/(4*morePackings)))
	}
	best = p.shuffled(best, effort/4)
	if len(best.left) > 0 && best.batches == nil {
		// Those that fit may have a packing that lets more of them overlap.
		fitting := p.packed(slices.Sorted(slices.Values(best.order)), 0, EffortFor(len(items), len(p.items))/4)
		if fitting.perfect() && len(p.replay(slices.Concat(fitting.order, best.left)).left) == len(best.left) {
			fitting.left = best.left
			consider(fitting)
		}
	}
	return best
}

func (b *usableNodes) largestNode() fleet.Shape {
	var size fleet.Shape
	for _, n := range b.nodes {
		size = size.Max(n.group.Size)
	}
	return size
}

// packed searches for a packing and starts its VMs node by node, fullest node
// first, after those that have no choice of node.
func (p *problem) packed(items []int, seed uint64, effort Effort) *trial {
	free := p.without(p.free, items)
	var fixed, loose, left []int
	for _, i := range items {
		switch d := p.demands[i]; {
		case d.class == nil:
			fixed = append(fixed, i)
		case p.staysLive(i):
			free.occupy(p.homes[i])
			fixed = append(fixed, i)
		case len(d.class.nodes) != 1:
			loose = append(loose, i)
		case d.fits(d.class.nodes[0], free[d.class.nodes[0]]):
			free.take(d.class.nodes[0], d.shape)
			fixed = append(fixed, i)
		default:
			left = append(left, i)
		}
	}
	bins := p.binsFor(loose, free)
	packer := newPacker(p.demands, p.largestNode(), seed, int(effort))
	if seed > 0 {
		for i := range packer.weights {
			packer.weights[i] *= 0.9 + 0.2*packer.random.Float64()
		}
	}
	left = append(left, packer.relocate(bins, packer.fillAll(bins, loose))...)

	order, batchAt := slices.Clone(fixed), make([]int, len(fixed))
	for k, b := range bins {
		packer.heaviestFirst(b.items)
		order = append(order, b.items...)
		batchAt = append(batchAt, slices.Repeat([]int{k + 1}, len(b.items))...)
	}
	t := p.replay(p.constrain(append(order, left...)))
	if slices.Equal(pick(p.demands, t.order), pick(p.demands, order)) && !p.freesOwnNodes(items) && p.contained(bins) {
		t.batches = map[int]int{}
		for place, i := range t.order {
			t.batches[i] = batchAt[place]
		}
	}
	return t
}

func (p *problem) classesOf(items []int) []*class {
	var classes []*class
	for _, i := range items {
		if c := p.demands[i].class; c != nil && !slices.Contains(classes, c) {
			classes = append(classes, c)
		}
	}
	return classes
}

func anyAllows(classes []*class, node int) bool {
	return slices.ContainsFunc(classes, func(c *class) bool { return c.allows[node] })
}

func (p *problem) binsFor(items []int, free room) []bin {
	classes := p.classesOf(items)
	var existing, future []bin
	for i, n := range p.nodes {
		switch {
		case !anyAllows(classes, i):
		case n.future():
			future = append(future, bin{node: i, room: free[i]})
		default:
			existing = append(existing, bin{node: i, room: free[i]})
		}
	}
	slices.SortStableFunc(existing, func(a, b bin) int {
		return cmp.Or(a.room.CPUs-b.room.CPUs, a.room.MemoryMB-b.room.MemoryMB)
	})
	return append(existing, future...)
}

// freesOwnNodes reports whether an item leaves a node that items also go to.
func (p *problem) freesOwnNodes(items []int) bool {
	classes := p.classesOf(items)
	return slices.ContainsFunc(items, func(i int) bool {
		return p.homes[i] != noOccupancy && anyAllows(classes, p.homes[i].node)
	})
}

// contained proves a packing for every weighing and every order within a bin.
// A VM that lands on an earlier bin's node does no harm, so it is enough that
// none can prefer the node of a later bin.
func (p *problem) contained(bins []bin) bool {
	var all []int
	for _, b := range bins {
		all = append(all, b.items...)
	}
	classes := p.classesOf(all)
	for k, own := range bins {
		for _, later := range bins[k+1:] {
			wouldFitThere := func(i int) bool { return p.demands[i].fits(later.node, later.room) }
			if len(later.items) > 0 && !p.neverPreferred(later, own, classes) && slices.ContainsFunc(own.items, wouldFitThere) {
				return false
			}
		}
	}
	return true
}

func (p *problem) neverPreferred(later, own bin, classes []*class) bool {
	a, b := p.nodes[later.node], p.nodes[own.node]
	switch {
	case a.future() != b.future():
		return a.future()
	case a.group.Size != b.group.Size:
		return false
	case later.room == own.room:
		// Either may be picked, which only swaps their names.
		return !slices.ContainsFunc(classes, func(c *class) bool { return c.allows[later.node] != c.allows[own.node] })
	}
	return later.room.CPUs > own.room.CPUs && later.room.MemoryMB > own.room.MemoryMB
}

// shuffled improves an order by moving one VM at a time. It is what finds a fit
// when waves or partners keep a packing from being started node by node.
func (p *problem) shuffled(best *trial, effort Effort) *trial {
	random := rand.New(rand.NewPCG(0, 2))
	count := len(best.order) + len(best.left)
	stepsPerReplay := count * (len(p.nodes) + 20) * len(weighings)
	for tries := int(effort) / stepsPerReplay; tries > 0 && !best.perfect(); tries-- {
		order := slices.Concat(best.order, best.left)
		for range 1 + random.IntN(3) {
			from := random.IntN(count)
			moved := order[from]
			order = slices.Insert(slices.Delete(order, from, from+1), random.IntN(count), moved)
		}
		if t := p.replay(p.constrain(order)); !best.beats(t) {
			best = t
		}
	}
	return best
}

// cannotFit reports whether it is certain that no packing holds all the items.
func (p *problem) cannotFit(items []int) bool {
	free := p.without(p.free, items)
	for _, c := range p.classesOf(items) {
		var shapes []fleet.Shape
		for _, i := range p.confinedTo(c, items) {
			shapes = append(shapes, p.demands[i].shape)
		}
		if overflows(shapes, c, free) {
			return true
		}
	}
	return false
}

// confinedTo lists the items that have no node outside a class.
func (p *problem) confinedTo(c *class, items []int) (confined []int) {
	within := map[*class]bool{nil: false}
	for _, i := range items {
		own := p.demands[i].class
		if _, known := within[own]; !known {
			within[own] = !slices.ContainsFunc(own.nodes, func(node int) bool { return !c.allows[node] })
		}
		if within[own] {
			confined = append(confined, i)
		}
	}
	return confined
}

// overflows tests each shape in turn: those at least as large in every amount
// must fit, by number and by volume, on the nodes that can hold one.
func overflows(shapes []fleet.Shape, c *class, free room) bool {
	counts := map[fleet.Shape]int{{VMs: 1}: 0}
	for _, shape := range shapes {
		counts[shape]++
	}
	for least := range counts {
		var wanted, available fleet.Shape
		for shape, n := range counts {
			if shape.Holds(least) {
				wanted = wanted.Plus(shape.Times(n))
			}
		}
		copies := 0
		for _, i := range c.nodes {
			if free[i].Holds(least) {
				copies, available = copies+Copies(free[i], least), available.Plus(free[i])
			}
		}
		if wanted.VMs > copies || !available.Holds(wanted) {
			return true
		}
	}
	return false
}
