package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// Verdict says whether a VM may be stopped now.
type Verdict int

// The verdicts.
const (
	Go Verdict = iota
	// Wait means that it may once others have landed.
	Wait
	NoRoom
)

// Booking is an item with its place in the plan.
type Booking struct {
	Item
	Batch int
	// Grows is set if the plan expects the autoscaler to add its node.
	Grows bool
}

type booking struct {
	Booking
	toKey, backKey string
	pool           *pool
}

// pool is the VMs that compete for the same nodes.
type pool struct {
	waiting, flying []*booking
	// spare caches whether all of them fit in any order; stalled, that nobody
	// can begin. Both hold until the books change.
	spare   *bool
	stalled bool
}

// Books track node capacity during a run. They are not safe for concurrent use.
type Books struct {
	groups   []*fleet.Group
	bookings map[fleet.Ref]*booking
	pools    []*pool
	// landed overrides the nodes' lists, which may lag behind the run.
	landed []landing
	board  *board
}

type landing struct {
	ref   fleet.Ref
	claim Claim
	key   string
}

// NewBooks opens the books with the bookings waiting, in the plan's order.
func NewBooks(groups []*fleet.Group, bookings []Booking) *Books {
	items := make([]Item, len(bookings))
	for i := range bookings {
		items[i] = bookings[i].Item
	}
	b := &Books{groups: slices.Clone(groups), bookings: map[fleet.Ref]*booking{}}
	for i, number := range pools(items) {
		for len(b.pools) <= number {
			b.pools = append(b.pools, &pool{})
		}
		k := &booking{bookings[i], items[i].To.key(), items[i].Back.key(), b.pools[number]}
		b.bookings[k.Ref], k.pool.waiting = k, append(k.pool.waiting, k)
	}
	return b
}

// Update replaces a group with a newer reading of it.
func (b *Books) Update(group *fleet.Group) {
	for i := range b.groups {
		if b.groups[i].Ref == group.Ref {
			b.groups[i] = group
		}
	}
	b.changed()
}

func (b *Books) changed() {
	b.board = nil
	for _, p := range b.pools {
		p.spare, p.stalled = nil, false
	}
}

// current is the board without the VMs in flight, which count as demands.
func (b *Books) current() *board {
	if b.board != nil {
		return b.board
	}
	board := newBoard(b.groups)
	for _, p := range b.pools {
		for _, k := range p.flying {
			board.unseat(k.Ref)
		}
	}
	var unlisted []landing
	for _, l := range b.landed {
		seats, d := board.unseat(l.ref), board.demand(l.claim, l.key)
		if d.class == nil {
			continue
		}
		if at := slices.IndexFunc(seats, func(s seat) bool { return d.class.allows[s.node] }); at >= 0 {
			board.free.take(seats[at].node, d.shape)
		} else {
			unlisted = append(unlisted, l)
		}
	}
	for _, l := range unlisted {
		if node := board.bestFit(board.free, board.demand(l.claim, l.key), weighings[0]); node != nowhere {
			board.free.take(node, l.claim.Shape)
		}
	}
	b.board = board
	return board
}

// unseat frees, and returns, every seat on which a VM is listed.
func (b *board) unseat(ref fleet.Ref) []seat {
	last, seated := b.seats[ref]
	if !seated {
		return nil
	}
	delete(b.seats, ref)
	seats := append(b.twice[ref], last)
	for _, old := range seats {
		b.free.give(old.node, old.shape)
	}
	return seats
}

// Admit puts a waiting VM in flight if it, and the way back of every VM in
// flight, has room whichever way the starts land, and if going now cannot spoil
// the plan for those after it. outOfTurn waives the last condition.
func (b *Books) Admit(ref fleet.Ref, outOfTurn bool) Verdict {
	k, booked := b.bookings[ref]
	if !booked {
		return Go
	}
	p := k.pool
	if p.stalled || !outOfTurn && p.overtakes(k) && !b.roomToSpare(p) {
		return Wait
	}
	verdict := b.check(k)
	switch verdict {
	case Go:
		p.waiting, p.flying = remove(p.waiting, k), append(p.flying, k)
		b.current().unseat(ref)
	case Wait:
		p.stalled = true
	case NoRoom:
	}
	return verdict
}

// Confirm repeats Admit's test of room for a VM in flight, after an Update.
func (b *Books) Confirm(ref fleet.Ref) Verdict {
	if k, booked := b.bookings[ref]; booked {
		return b.check(k)
	}
	return Go
}

func (p *pool) overtakes(k *booking) bool {
	return p.waiting[0].Batch != k.Batch || slices.ContainsFunc(p.flying, func(other *booking) bool { return other.Batch != k.Batch })
}

func (b *Books) roomToSpare(p *pool) bool {
	if p.spare == nil {
		board := b.current()
		var demands []demand
		grows := false
		for _, k := range slices.Concat(p.flying, p.waiting) {
			demands, grows = append(demands, board.demand(k.To, k.toKey)), grows || k.Grows
		}
		// Disorder must not make the autoscaler add nodes that the plan did not show.
		free := slices.Clone(board.free)
		for i, n := range board.nodes {
			if n.future() && !grows {
				free[i] = fleet.Shape{}
			}
		}
		p.spare = new(safeInAnyOrder(free, demands))
	}
	return *p.spare
}

func (b *Books) check(k *booking) Verdict {
	board := b.current()
	free := slices.Clone(board.free)
	if old, seated := board.seats[k.Ref]; seated {
		free.give(old.node, old.shape)
	}
	others := remove(slices.Clone(k.pool.flying), k)
	if len(others) == 0 {
		// Alone, a VM needs one node: its way back is used only if it did not land.
		if safeInAnyOrder(free, []demand{board.demand(k.To, k.toKey)}) {
			return Go
		}
		return NoRoom
	}
	var demands []demand
	for _, other := range append(others, k) {
		demands = append(demands, board.demand(other.To, other.toKey), board.demand(other.Back, other.backKey))
	}
	if safeInAnyOrder(free, demands) {
		return Go
	}
	return Wait
}

// Requeue makes a VM in flight wait again, at the head of its pool.
func (b *Books) Requeue(ref fleet.Ref) {
	if k, booked := b.bookings[ref]; booked {
		k.pool.flying, k.pool.waiting = remove(k.pool.flying, k), slices.Insert(k.pool.waiting, 0, k)
		b.changed()
	}
}

// Close ends the booking of a VM that stays where it was.
func (b *Books) Close(ref fleet.Ref) {
	if k, booked := b.bookings[ref]; booked {
		k.pool.flying, k.pool.waiting = remove(k.pool.flying, k), remove(k.pool.waiting, k)
		delete(b.bookings, ref)
		b.changed()
	}
}

// Land ends the booking of a VM that was started again, on its target or back home.
func (b *Books) Land(ref fleet.Ref, onTarget bool) {
	k, booked := b.bookings[ref]
	switch {
	case !booked:
	case onTarget:
		b.landed = append(b.landed, landing{ref, k.To, k.toKey})
	default:
		b.landed = append(b.landed, landing{ref, k.Back, k.backKey})
	}
	b.Close(ref)
}

func remove(bookings []*booking, k *booking) []*booking {
	if i := slices.Index(bookings, k); i >= 0 {
		return slices.Delete(bookings, i, i+1)
	}
	return bookings
}
