package placement

import "slices"

// This file moves VMs aside on nodes that stay, where that lets another node be emptied.

// makeRoom changes the relocation only if everyone then has a node. It returns how many more VMs move.
func (c *consolidator) makeRoom(r *relocation, effort Effort) (moved int) {
	donors := c.donorsFor(r)
	if len(donors) == 0 {
		return 0
	}
	bins, loosened := slices.Clone(r.bins), *c.packer
	loosened.demands = slices.Clone(c.demands)
	for k := range bins {
		b := &bins[k]
		b.items = slices.Clone(b.items)
		if !slices.Contains(donors, b.node) {
			continue
		}
		for _, i := range c.liveResidents(b.node) {
			// No donor takes another's VM, so that no two moves wait for each other.
			allows := slices.Clone(c.demands[i].class.allows)
			for _, donor := range donors {
				allows[donor] = donor == b.node
			}
			loosened.demands[i].class = &class{allows: allows}
			b.room, b.items = b.room.Plus(c.homes[i].shape), append(b.items, i)
		}
	}
	if len(c.searchOn(&loosened, bins, slices.Clone(r.unplaced), effort)) > 0 {
		return 0
	}
	r.bins, r.unplaced = bins, nil
	return c.returnNeedless(r)
}

func (c *consolidator) liveResidents(node int) []int {
	return slices.DeleteFunc(slices.Clone(c.residents[node]), func(i int) bool { return c.evictees[i].ExitMethod != ByLiveMove })
}

// donorsFor picks a node for each unplaced VM: the roomiest that would take it without its own VMs that move live.
func (c *consolidator) donorsFor(r *relocation) (donors []int) {
	for _, i := range r.unplaced {
		var best *bin
		for k := range r.bins {
			b := &r.bins[k]
			movable := c.liveResidents(b.node)
			helps := len(movable) > 0 && c.evictees[i].ExitMethod != ByBestFit && c.demands[i].fits(b.node, b.room.Plus(c.packer.total(movable)))
			if helps && !slices.Contains(donors, b.node) && (best == nil || c.isTighter(best, b)) {
				best = b
			}
		}
		c.spent += Effort(len(c.evictees))
		if best != nil && 2*(len(donors)+1) <= len(r.bins) {
			donors = append(donors, best.node)
		}
	}
	return donors
}

// returnNeedless leaves at home each VM that the search has moved aside although its room is not needed. It counts the others.
func (c *consolidator) returnNeedless(r *relocation) (moved int) {
	places := map[int]*bin{}
	for k := range r.bins {
		places[r.bins[k].node] = &r.bins[k]
	}
	for _, b := range r.bins {
		for _, i := range slices.Clone(b.items) {
			home := places[c.homes[i].node]
			switch {
			case home == nil || home.node == b.node:
			case c.packer.with(*home, home.items...).room.Holds(c.demands[i].shape):
				places[b.node].items, home.items = without(places[b.node].items, []int{i}), append(home.items, i)
			default:
				moved++
			}
		}
	}
	return moved
}
