package placement

import (
	"maps"
	"math"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// capacityDomain is the VMs of a run that compete for the same nodes, and the room that is left on those.
type capacityDomain struct {
	// problem is made again from each reading. Its free room counts no VM in flight, and no
	// node that the autoscaler would have to add beyond the plan.
	*problem
	schedule

	groups       []*fleet.NodeGroup
	plannedSizes map[fleet.Ref]int
	items        []Item
	keys         []needKeys
	width        int
	// hasPartnersElsewhere is set if some of its VMs have to keep their turns with VMs of other capacity domains.
	hasPartnersElsewhere bool
	// goesInTurn is set if some of its VMs count on best fit, so that all go one at a time.
	goesInTurn bool
	// outdated is set when problem has to be made again.
	outdated bool

	// waiting is sorted by turns, which has each item's place in the order.
	waiting, turns []int
	flying         []int
	// landed overrides the nodes' lists, which may lag behind the run.
	landed []landing
	// stalledAt is the turn of a VM that has to wait for a landing. So have all that come after it.
	stalledAt int
}

const notStalled = math.MaxInt

type landing struct {
	item     int
	onTarget bool
	node     string
}

// refresh counts the room again if need be. Room that differs from what was expected puts the schedule in doubt.
func (c *capacityDomain) refresh() {
	if !c.outdated {
		return
	}
	expected := countByFreeRoom(c.free)
	c.recount()
	if !maps.Equal(expected, countByFreeRoom(c.free)) {
		c.noteDeviation()
	}
}

// countByFreeRoom ignores which node has which room, since the autoscaler's nodes get their names only once they exist.
func countByFreeRoom(free room) map[fleet.Shape]int {
	nodes := map[fleet.Shape]int{}
	for _, shape := range free {
		nodes[shape]++
	}
	return nodes
}

func (c *capacityDomain) recount() {
	b := newUsableNodes(c.groups)
	sameNode := func(x, y node) bool { return x.name == y.name && x.group.Ref == y.group.Ref }
	if c.problem != nil && slices.EqualFunc(b.nodes, c.nodes, sameNode) {
		b.classes = c.classes
	}
	growth := map[fleet.Ref]int{}
	for _, group := range c.groups {
		growth[group.Ref] = c.plannedSizes[group.Ref] - len(group.Nodes)
	}
	b.free = b.withinGrowth(growth)
	c.problem, c.outdated, c.stalledAt = newProblem(b, c.items, c.keys, c.width), false, notStalled
	for _, i := range c.flying {
		c.release(c.items[i].Ref)
	}
	var unlisted []landing
	for _, landed := range c.landed {
		occupancies, d := c.release(c.items[landed.item].Ref), c.demandOf(landed)
		isItsOwn := func(s occupancy) bool { return d.class != nil && d.class.allows[s.node] && c.mayBeOn(landed, s.node) }
		if at := slices.IndexFunc(occupancies, isItsOwn); at >= 0 {
			c.free.take(occupancies[at].node, d.shape)
		} else {
			unlisted = append(unlisted, landed)
		}
	}
	for _, landed := range unlisted {
		c.placeUnlisted(landed)
	}
}

// release frees, and returns, every place in which a VM is listed.
func (b *usableNodes) release(vm fleet.Ref) []occupancy {
	last, isOnNode := b.occupancies[vm]
	if !isOnNode {
		return nil
	}
	delete(b.occupancies, vm)
	occupancies := append(b.twice[vm], last)
	for _, old := range occupancies {
		b.free.vacate(old)
	}
	return occupancies
}

func (c *capacityDomain) demandOf(landed landing) demand {
	if landed.onTarget {
		return c.demands[landed.item]
	}
	return c.backs[landed.item]
}

func (c *capacityDomain) mayBeOn(landed landing, node int) bool {
	return landed.node == "" || c.nodes[node].name == landed.node
}

// placeUnlisted takes a VM's room where it was seen, or else where best fit would have put it.
func (c *capacityDomain) placeUnlisted(landed landing) {
	d := c.demandOf(landed)
	if d.class == nil {
		return
	}
	if at := slices.IndexFunc(d.class.nodes, func(node int) bool { return c.mayBeOn(landed, node) }); at >= 0 && landed.node != "" {
		c.free.take(d.class.nodes[at], d.shape)
		return
	}
	if landed.onTarget {
		c.land(c.free, landed.item, weighings[0])
	} else {
		c.free.occupy(occupancy{c.bestFit(c.free, d, weighings[0]), d.shape})
	}
}

// placeOf finds an item among those waiting, or the place that it would have.
func (c *capacityDomain) placeOf(item int) (at int, waits bool) {
	return slices.BinarySearchFunc(c.waiting, item, func(a, b int) int { return c.turns[a] - c.turns[b] })
}

func (c *capacityDomain) begin(item int) {
	at, _ := c.placeOf(item)
	c.waiting, c.flying = removeAt(c.waiting, at), append(c.flying, item)
	c.release(c.items[item].Ref)
	c.untilReview--
}

// test is the proof that stands before a stop. flying includes the item, and free counts none of them.
// Those that it passes count as well, so that it cannot take their room.
func (c *capacityDomain) test(item int, free room, flying, passed []int) Verdict {
	if len(flying) == 1 && len(passed) == 0 {
		return c.testAlone(item, free)
	}
	all := c.inFlight(flying)
	for _, i := range passed {
		if !c.keepsItsRoom(i) {
			all.add(competitor{to: c.demands[i]})
		}
	}
	if all.safeInAnyOrder(free) {
		return Go
	}
	return Wait
}

// takesKeptRoom reports whether a VM in flight is expected to leave fewer later starts their room than if it stayed.
// The schedule allows for them, so that can be only once the run has left it, as when a stranger has come.
func (c *capacityDomain) takesKeptRoom(item int) bool {
	if !c.hasDeviated || c.forecast == fitsInAnyOrder || c.forecast == provedInOrder {
		return false
	}
	var needs []Need
	for _, i := range c.waiting {
		if c.items[i].StartsLater && !c.items[i].Yields {
			needs = append(needs, c.items[i].To)
		}
	}
	if len(needs) == 0 {
		return false
	}
	moved := slices.Clone(c.free)
	for _, other := range c.flying {
		if other != item {
			c.land(moved, other, weighings[0])
		}
	}
	stayed := slices.Clone(moved)
	stayed.occupy(c.homes[item])
	c.land(moved, item, weighings[0])
	misses := func(free room) int { return len(c.roomToStart(free, needs, len(needs)).Misses) }
	lacking := misses(moved)
	return lacking > 0 && lacking > misses(stayed)
}

// testAlone asks for one node, since a VM that moves alone finds its old room free on its way back.
// Rather than be skipped, it may have the autoscaler add a node that the plan did not show.
func (c *capacityDomain) testAlone(item int, free room) Verdict {
	d := c.demands[item]
	if d.class == nil || c.staysLive(item) {
		return Go
	}
	if c.items[item].Live {
		free = slices.Clone(free)
		free.occupy(c.homes[item])
	}
	for _, i := range d.class.nodes {
		unplanned := c.nodes[i].future() && free[i] == fleet.Shape{}
		if d.fits(i, free[i]) || unplanned && d.fits(i, c.nodes[i].group.Size) {
			return Go
		}
	}
	return NoRoom
}
