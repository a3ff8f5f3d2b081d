package placement

import "slices"

// forecast is what is known of the VMs that wait.
type forecast int

const (
	// fitsInAnyOrder means that they are proved to fit in any order.
	fitsInAnyOrder forecast = iota
	// provedInOrder means that they are proved to fit at full width, as long as none takes the room of one that it passes.
	provedInOrder
	// expectedInOrder means the same, on the word of a forecast.
	expectedInOrder
	// packed means that they fit only if their batches go one after another.
	packed
	// needsRepacking means that a packing has to be found, once those in flight have landed.
	needsRepacking
)

// schedule is how the rest of a capacity domain is to go.
type schedule struct {
	forecast forecast
	// batches has each item's batch, for when the forecast is packed.
	batches []int
	// hasDeviated stays set once something has happened that the plan did not allow for. In a doubtful fit, any landing may be that.
	hasDeviated bool
	// untilReview counts the admissions for which the forecast holds.
	untilReview int
}

// noteDeviation notes that something has happened which the forecast did not allow for.
func (c *capacityDomain) noteDeviation() {
	c.forecast, c.untilReview, c.stalledAt, c.hasDeviated = needsRepacking, 0, notStalled, true
}

func (c *capacityDomain) reviewIfDue() {
	isDue := c.untilReview <= 0 && c.forecast != fitsInAnyOrder
	if isDue {
		// A review takes as long as there are VMs left, so a long run has them further apart.
		const reviewsPerRest = 8
		c.untilReview, c.stalledAt = max(1, len(c.waiting)/reviewsPerRest), notStalled
	}
	if isDue || c.isIdleAndNeedsRepacking() {
		c.review()
	}
	if c.isIdleAndNeedsRepacking() {
		c.repack()
	}
}

func (c *capacityDomain) isIdleAndNeedsRepacking() bool {
	return c.forecast == needsRepacking && len(c.flying) == 0
}

// review looks for a way to go on at full width, from the nodes as they are.
func (c *capacityDomain) review() {
	if c.fitInAnyOrder(c.free, c.flying, c.waiting) {
		c.forecast = fitsInAnyOrder
		return
	}
	if c.forecast == provedInOrder || c.goWideIn(c.waiting) {
		return
	}
	if c.forecast == packed && c.hasPartnersElsewhere {
		// The plan's order allows for those partners. Another might leave each capacity domain waiting for the other.
		return
	}
	for order := range c.fittingOrders(c.waiting) {
		if !slices.Equal(order, c.waiting) && c.goWideIn(order) {
			return
		}
	}
	if c.forecast != packed {
		c.forecast = needsRepacking
	}
}

// goWideIn adopts an order of the waiting VMs, if they will fit in it at full width.
func (c *capacityDomain) goWideIn(order []int) bool {
	switch {
	case c.fitInThisOrder(c.free, c.flying, order):
		c.forecast = provedInOrder
	case c.simulationsFit(c.free, c.flying, order):
		c.forecast = expectedInOrder
	default:
		return false
	}
	c.reorder(order)
	return true
}

// repack searches for a packing of the waiting VMs. Those that it leaves over go last in their waves.
func (c *capacityDomain) repack() {
	items, keys := pick(c.items, c.waiting), pick(c.keys, c.waiting)
	rest := newProblem(c.usableNodes, items, keys, c.width)
	t := rest.search(indices(len(items)), EffortFor(len(items), len(c.items))/4)
	for place, batch := range rest.batchesOf(t) {
		c.batches[c.waiting[place]] = batch
	}
	for k, place := range t.left {
		c.batches[c.waiting[place]] = -1 - k
	}
	order := pick(c.waiting, slices.Concat(t.order, t.left))
	slices.SortStableFunc(order, func(a, b int) int { return c.items[a].Wave - c.items[b].Wave })
	c.reorder(order)
	c.forecast = packed
}

// reorder deals the waiting VMs' turns out anew.
func (c *capacityDomain) reorder(order []int) {
	for place, turn := range pick(c.turns, c.waiting) {
		c.turns[order[place]] = turn
	}
	c.waiting, c.stalledAt = order, notStalled
}

// isDue reports whether the schedule lets an item go now.
func (c *capacityDomain) isDue(item int) bool {
	switch {
	case c.turns[item] >= c.stalledAt, c.forecast == needsRepacking:
		return false
	case c.forecast == expectedInOrder && c.width == 1:
		// Passing gains a serial run nothing, and was not simulated.
		return item == c.waiting[0]
	case c.forecast == expectedInOrder && c.items[item].Line != "":
		// Where sets overlap, the VMs of one line do not all wait for each other. But they were simulated in turn.
		isOfItsLine := func(other int) bool { return c.items[other].Line == c.items[item].Line }
		return !slices.ContainsFunc(c.flying, isOfItsLine) && !slices.ContainsFunc(c.passedBy(item), isOfItsLine)
	case c.forecast == packed:
		inAnotherBatch := func(other int) bool { return c.batches[other] != c.batches[item] }
		return !inAnotherBatch(c.waiting[0]) && !slices.ContainsFunc(c.flying, inAnotherBatch)
	}
	return true
}

// passedBy lists the VMs ahead of an item whose room depends on their going first.
func (c *capacityDomain) passedBy(item int) []int {
	if c.forecast != provedInOrder && c.forecast != expectedInOrder {
		return nil
	}
	at, _ := c.placeOf(item)
	return c.waiting[:at]
}
