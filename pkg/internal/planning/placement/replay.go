package placement

import (
	"cmp"
	"slices"
)

// trial is an order of starts and what best fit makes of it.
type trial struct {
	order []int
	left  []int
	nodes map[int]int
	free  room
	// doubts counts the weighings under which some start of the order fails, or needs one more node.
	doubts int
	// added counts the nodes that the autoscaler has to add.
	added int
	// batches is set when the order is proved for any weighing; starts within
	// one batch may then land in any order.
	batches map[int]int
}

func (t *trial) perfect() bool { return len(t.left) == 0 && t.doubts == 0 }

func (t *trial) beats(other *trial) bool {
	return cmp.Or(len(t.left)-len(other.left), min(1, t.doubts)-min(1, other.doubts), t.added-other.added,
		len(other.batches)-len(t.batches), t.doubts-other.doubts) < 0
}

// predict starts the VMs in order. One that finds no room waits for the end of
// its wave, by when others may have left its nodes.
func (p *problem) predict(order []int) *trial {
	t := &trial{nodes: map[int]int{}, free: slices.Clone(p.free)}
	for _, wave := range p.waves(order) {
		t.left = append(t.left, p.replayWave(t, wave)...)
	}
	t.added = p.nodesAdded(t.free)
	return t
}

// replay is predict, with the prediction tested under the other weighings.
func (p *problem) replay(order []int) *trial {
	t := p.predict(order)
	for _, weigh := range weighings[1:] {
		free := slices.Clone(p.free)
		refused := slices.ContainsFunc(t.order, func(i int) bool { _, fits := p.start(free, i, weigh); return !fits })
		if refused || p.nodesAdded(free) > t.added {
			t.doubts++
		}
	}
	return t
}

// nodesAdded counts the autoscaler's nodes of which some room has been taken.
func (p *problem) nodesAdded(free room) (added int) {
	for i, n := range p.nodes {
		if n.future() && free[i] != p.free[i] {
			added++
		}
	}
	return added
}

// replayWave returns the VMs that find no room. One that waits for room holds back
// its later partners, until it is clear that no room will come.
func (p *problem) replayWave(t *trial, waiting []int) (left []int) {
	for givingUp := false; len(waiting) > 0; {
		var deferred []int
		held := map[string]bool{}
		freed, heldBack := false, false
		for _, i := range waiting {
			set := p.items[i].Line
			if held[set] {
				deferred, heldBack = append(deferred, i), true
				continue
			}
			switch node, fits := p.start(t.free, i, weighings[0]); {
			case fits:
				t.order, t.nodes[i] = append(t.order, i), node
				freed = freed || p.homes[i] != noOccupancy
			case givingUp && !freed && set != "":
				left = append(left, i)
			default:
				deferred, held[set] = append(deferred, i), set != ""
			}
		}
		if !freed && !heldBack {
			return append(left, deferred...)
		}
		waiting, givingUp = deferred, !freed
	}
	return left
}

// constrain rearranges an order as little as the user's wishes allow: waves in
// turn, and partners, like VMs that are interchangeable, in the order given.
func (p *problem) constrain(order []int) []int {
	order = slices.Clone(order)
	slices.SortStableFunc(order, func(a, b int) int { return p.items[a].Wave - p.items[b].Wave })
	type twin struct {
		demand
		occupancy
		wave int
	}
	sortWithin(order, func(i int) (twin, bool) {
		return twin{p.demands[i], p.homes[i], p.items[i].Wave}, true
	})
	sortWithin(order, func(i int) (string, bool) { return p.items[i].Line, p.items[i].Line != "" })
	return order
}

// sortWithin sorts the items that share a key among the places that they hold.
func sortWithin[K comparable](order []int, keyOf func(item int) (K, bool)) {
	members := map[K][]int{}
	for _, i := range slices.Sorted(slices.Values(order)) {
		if key, has := keyOf(i); has {
			members[key] = append(members[key], i)
		}
	}
	for place, i := range order {
		if key, has := keyOf(i); has {
			order[place], members[key] = members[key][0], members[key][1:]
		}
	}
}

// batchesOf numbers the VMs of a trial whose starts may overtake each other on tight nodes.
func (p *problem) batchesOf(t *trial) map[int]int {
	if t.batches != nil {
		return t.batches
	}
	// Without a proof, only equal VMs may.
	batches, batch := map[int]int{}, 0
	for place, i := range t.order {
		if place > 0 && p.demands[t.order[place-1]] != p.demands[i] {
			batch++
		}
		batches[i] = batch
	}
	return batches
}
