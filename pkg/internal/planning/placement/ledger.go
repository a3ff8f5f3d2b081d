package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Verdict says whether a VM may be stopped now.
type Verdict int

const (
	Go Verdict = iota
	// Wait means that it may once others have landed.
	Wait
	NoRoom
)

// Bookings is what a plan asks of the nodes.
type Bookings struct {
	// Items are in the plan's order, and Batches has the batch of each.
	Items   []Item
	Batches []int
	// Growth is how many nodes the plan expects the autoscaler to add to each group.
	Growth map[fleet.Ref]int
	// Width is how many moves may be in flight at once.
	Width int
	// IsDoubtful is set if the fit depends on how Google picks a node.
	IsDoubtful bool
}

// Ledger tracks node capacity during a run. It is not safe for concurrent use.
type Ledger struct {
	bookings map[fleet.Ref]*Booking
	byGroup  map[fleet.Ref]*capacityDomain
}

// Booking is one VM's entry in a ledger.
type Booking struct {
	capacityDomain *capacityDomain
	item           int
}

// NewLedger opens a ledger with every booking waiting.
func NewLedger(groups []*fleet.NodeGroup, planned Bookings) *Ledger {
	l := &Ledger{bookings: map[fleet.Ref]*Booking{}, byGroup: map[fleet.Ref]*capacityDomain{}}
	numbered, byLine := map[int]*capacityDomain{}, map[string]*capacityDomain{}
	for i, number := range CapacityDomains(planned.Items) {
		if numbered[number] == nil {
			numbered[number] = &capacityDomain{width: planned.Width, plannedSizes: map[fleet.Ref]int{}}
		}
		c, item := numbered[number], planned.Items[i]
		l.bookings[item.Ref] = &Booking{c, len(c.items)}
		c.goesInTurn = c.goesInTurn || item.ReliesOnBestFit
		c.waiting, c.turns = append(c.waiting, len(c.items)), append(c.turns, len(c.items))
		c.items, c.batches = append(c.items, item), append(c.batches, planned.Batches[i])
		for _, group := range slices.Concat(item.To.Groups, item.Back.Groups) {
			l.byGroup[group] = c
		}
		if other := byLine[item.Line]; other != nil && other != c && item.Line != "" {
			c.hasPartnersElsewhere, other.hasPartnersElsewhere = true, true
		}
		byLine[item.Line] = c
	}
	for _, group := range groups {
		if c := l.byGroup[group.Ref]; c != nil {
			c.groups, c.plannedSizes[group.Ref] = append(c.groups, group), len(group.Nodes)+planned.Growth[group.Ref]
		}
	}
	for _, c := range numbered {
		c.keys = keysOf(c.items)
		c.recount()
		// It begins with the plan's order and batches, which were made for these nodes.
		c.forecast, c.hasDeviated = packed, planned.IsDoubtful
	}
	return l
}

// Booking finds a VM's booking; nil if it never had one.
func (l *Ledger) Booking(vm fleet.Ref) *Booking { return l.bookings[vm] }

// Update replaces a group with a newer reading of it.
func (l *Ledger) Update(group *fleet.NodeGroup) {
	c := l.byGroup[group.Ref]
	if c == nil {
		return
	}
	for i := range c.groups {
		if c.groups[i].Ref == group.Ref {
			c.groups[i], c.outdated = group, true
		}
	}
}

// Admit puts a waiting VM in flight if it, and the way back of every VM in flight, has room
// whichever way the starts land, and if the rest is expected to fit. outOfTurn waives the last condition.
func (b *Booking) Admit(outOfTurn bool) Verdict {
	c := b.capacityDomain
	c.refresh()
	var passed []int
	if c.goesInTurn && (len(c.flying) > 0 || !outOfTurn && c.waiting[0] != b.item) {
		return Wait
	}
	if !outOfTurn && !c.goesInTurn {
		c.reviewIfDue()
		if !c.isDue(b.item) {
			return Wait
		}
		passed = c.passedBy(b.item)
	}
	verdict := c.test(b.item, c.without(c.free, []int{b.item}), append(slices.Clip(c.flying), b.item), passed)
	switch verdict {
	case Go:
		c.begin(b.item)
		if outOfTurn {
			c.noteDeviation()
		}
	case Wait:
		c.stalledAt = c.turns[b.item]
	case NoRoom:
	}
	return verdict
}

// Confirm repeats Admit's test of room for a VM in flight, after an Update.
func (b *Booking) Confirm() Verdict {
	c := b.capacityDomain
	c.refresh()
	verdict := c.test(b.item, c.free, c.flying, nil)
	switch {
	case verdict != Go || !c.takesKeptRoom(b.item):
		return verdict
	case len(c.flying) > 1:
		return Wait
	}
	return NoRoom
}

// Requeue makes a VM in flight wait again, in its old turn.
func (b *Booking) Requeue() {
	c := b.capacityDomain
	at, _ := c.placeOf(b.item)
	c.flying, c.waiting = remove(c.flying, b.item), slices.Insert(c.waiting, at, b.item)
	c.outdated = true
}

// Close ends the booking of a VM that has not been started again.
func (b *Booking) Close() {
	c := b.capacityDomain
	if at, waits := c.placeOf(b.item); waits {
		c.waiting = removeAt(c.waiting, at)
	} else {
		c.flying, c.outdated = remove(c.flying, b.item), true
	}
	c.noteDeviation()
}

// Land ends the booking of a VM that runs again, on its target or back home. node is empty if it is not known.
func (b *Booking) Land(onTarget bool, node string) {
	c := b.capacityDomain
	c.refresh()
	landed := landing{item: b.item, onTarget: onTarget, node: node}
	c.flying, c.landed, c.stalledAt = remove(c.flying, b.item), append(c.landed, landed), notStalled
	c.placeUnlisted(landed)
	if !onTarget {
		c.noteDeviation()
	}
}

func remove(items []int, item int) []int {
	if at := slices.Index(items, item); at >= 0 {
		return removeAt(items, at)
	}
	return items
}

// removeAt shifts what comes before the place, since that is nearly always the shorter part.
func removeAt(items []int, at int) []int {
	copy(items[1:], items[:at])
	return items[1:]
}
