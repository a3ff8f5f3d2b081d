package placement

import (
	"math/rand/v2"
	"slices"
)

// repack replaces the anchors by those of a packing.
func (a *assigner) repack(order []int) {
	moving := slices.DeleteFunc(slices.Clone(order), func(i int) bool { return a.unassigned[i].Idle || a.anchors[i] == nowhere })
	a.left = a.without(a.free, moving)
	byDomain, numbers := map[int][]int{}, CapacityDomains(a.items)
	for _, i := range moving {
		byDomain[numbers[i]] = append(byDomain[numbers[i]], i)
	}
	var packed []bin
	for _, items := range byDomain {
		packed = append(packed, a.packDomain(items, EffortFor(len(items), len(moving))/2)...)
	}
	for i := range a.anchors {
		if !a.staysPut(i) {
			a.anchors[i] = nowhere
		}
	}
	for _, b := range packed {
		for _, i := range b.items {
			a.anchors[i] = b.node
			a.left.take(b.node, a.demands[i].shape)
		}
	}
	for _, i := range order {
		if a.anchors[i] == nowhere {
			// Its room has been vacated already.
			a.homes[i] = noOccupancy
			a.anchor(i)
		}
	}
}

// packDomain packs with each partner in the group of its anchor. If that leaves some over, it tries again with partners' groups exchanged.
func (a *assigner) packDomain(items []int, effort Effort) []bin {
	if a.cannotFit(items) {
		effort = 0
	}
	best, unplaced := a.packInGroups(items, effort/2)
	movable := slices.DeleteFunc(slices.Clone(items), func(i int) bool {
		return a.demands[i].spreadSet == 0 || len(a.unassigned[i].Need.Groups) < 2
	})
	// Each try packs everything anew, so a large fleet gets few. It also needs few, since its loads even out.
	const mostExchanges, vmsPackedInAll = 60, 6000
	exchanges := min(mostExchanges, vmsPackedInAll/len(items))
	random := rand.New(rand.NewPCG(0, 4))
	for try := 0; try < exchanges && len(unplaced) > 0 && len(movable) > 0 && effort > 0; try++ {
		undo := a.changeGroup(movable[random.IntN(len(movable))], random)
		if bins, left := a.packInGroups(items, effort/(2*mostExchanges)); len(left) <= len(unplaced) {
			best, unplaced = bins, left
		} else {
			undo()
		}
	}
	return best
}

// changeGroup anchors a partner on a node that is drawn at random, if that is in a group without
// partners or with one that can take its place. It returns what undoes that.
func (a *assigner) changeGroup(i int, random *rand.Rand) (undo func()) {
	members, old := a.members[a.demands[i].spreadSet], a.anchors[i]
	saved := pick(a.anchors, members)
	drawn := a.demands[i].class.nodes[random.IntN(len(a.demands[i].class.nodes))]
	inItsGroup := func(other int) bool {
		return a.anchors[other] != nowhere && a.nodes[a.anchors[other]].group == a.nodes[drawn].group
	}
	undo = func() {
		for k, member := range members {
			a.anchors[member] = saved[k]
		}
	}
	other := i
	if at := slices.IndexFunc(members, inItsGroup); at >= 0 {
		other = members[at]
		drawn = a.anchors[other]
	}
	a.anchors[other] = old
	a.anchors[i] = drawn
	for _, changed := range []int{i, other} {
		if a.unassigned[changed].Idle || !a.mayHave(changed, a.anchors[changed], a.partnerChoicesOf(changed)) {
			undo()
		}
	}
	return undo
}

func (a *assigner) packInGroups(items []int, effort Effort) (bins []bin, unplaced []int) {
	narrowed := slices.Clone(a.demands)
	for _, i := range items {
		if narrowed[i].spreadSet != 0 {
			narrowed[i].class = a.withinItsGroup(i)
		}
	}
	bins = a.binsFor(items, a.left)
	packer := newPacker(narrowed, a.largestNode(), 0, int(effort))
	return bins, packer.relocate(bins, packer.fillAll(bins, items))
}

// withinItsGroup is the nodes that a partner may have in the group of its anchor.
func (a *assigner) withinItsGroup(i int) *class {
	group, partners := a.nodes[a.anchors[i]].group, a.partnerChoicesOf(i)
	clear(partners.anchors)
	for _, partner := range a.members[a.demands[i].spreadSet] {
		if a.staysPut(partner) && a.unassigned[partner].Side != a.unassigned[i].Side {
			partners.anchors[a.anchors[partner]] = true
		}
	}
	within := &class{allows: make([]bool, len(a.nodes))}
	for node, n := range a.nodes {
		within.allows[node] = n.group == group && a.mayHave(i, node, partners)
	}
	return within
}
