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
	contest        *contest
}

// contest is the VMs that compete for the same nodes.
type contest struct {
	waiting, flying []*booking
	// spare caches whether all of them fit in any order; stalled, that nobody
	// can begin. Both hold until the ledger changes.
	spare   *bool
	stalled bool
}

// Ledger tracks node capacity during a run. It is not safe for concurrent use.
type Ledger struct {
	groups   []*fleet.NodeGroup
	bookings map[fleet.Ref]*booking
	contests []*contest
	// landed overrides the nodes' lists, which may lag behind the run.
	landed []landing
	board  *board
}

type landing struct {
	ref  fleet.Ref
	need Need
	key  string
}

// NewLedger opens a ledger with the bookings waiting, in the plan's order.
func NewLedger(groups []*fleet.NodeGroup, bookings []Booking) *Ledger {
	items := make([]Item, len(bookings))
	for i := range bookings {
		items[i] = bookings[i].Item
	}
	l := &Ledger{groups: slices.Clone(groups), bookings: map[fleet.Ref]*booking{}}
	for i, number := range contests(items) {
		for len(l.contests) <= number {
			l.contests = append(l.contests, &contest{})
		}
		k := &booking{bookings[i], items[i].To.key(), items[i].Back.key(), l.contests[number]}
		l.bookings[k.Ref], k.contest.waiting = k, append(k.contest.waiting, k)
	}
	return l
}

// Update replaces a group with a newer reading of it.
func (l *Ledger) Update(group *fleet.NodeGroup) {
	for i := range l.groups {
		if l.groups[i].Ref == group.Ref {
			l.groups[i] = group
		}
	}
	l.changed()
}

func (l *Ledger) changed() {
	l.board = nil
	for _, p := range l.contests {
		p.spare, p.stalled = nil, false
	}
}

// current is the board without the VMs in flight, which count as demands.
func (l *Ledger) current() *board {
	if l.board != nil {
		return l.board
	}
	board := newBoard(l.groups)
	for _, p := range l.contests {
		for _, k := range p.flying {
			board.unseat(k.Ref)
		}
	}
	var unlisted []landing
	for _, landed := range l.landed {
		seats, d := board.unseat(landed.ref), board.demand(landed.need, landed.key)
		if d.class == nil {
			continue
		}
		if at := slices.IndexFunc(seats, func(s seat) bool { return d.class.allows[s.node] }); at >= 0 {
			board.free.take(seats[at].node, d.shape)
		} else {
			unlisted = append(unlisted, landed)
		}
	}
	for _, landed := range unlisted {
		if node := board.bestFit(board.free, board.demand(landed.need, landed.key), weighings[0]); node != nowhere {
			board.free.take(node, landed.need.Shape)
		}
	}
	l.board = board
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
func (l *Ledger) Admit(ref fleet.Ref, outOfTurn bool) Verdict {
	k, booked := l.bookings[ref]
	if !booked {
		return Go
	}
	p := k.contest
	if p.stalled || !outOfTurn && p.overtakes(k) && !l.roomToSpare(p) {
		return Wait
	}
	verdict := l.check(k)
	switch verdict {
	case Go:
		p.waiting, p.flying = remove(p.waiting, k), append(p.flying, k)
		l.current().unseat(ref)
	case Wait:
		p.stalled = true
	case NoRoom:
	}
	return verdict
}

// Confirm repeats Admit's test of room for a VM in flight, after an Update.
func (l *Ledger) Confirm(ref fleet.Ref) Verdict {
	if k, booked := l.bookings[ref]; booked {
		return l.check(k)
	}
	return Go
}

func (p *contest) overtakes(k *booking) bool {
	return p.waiting[0].Batch != k.Batch || slices.ContainsFunc(p.flying, func(other *booking) bool { return other.Batch != k.Batch })
}

func (l *Ledger) roomToSpare(p *contest) bool {
	if p.spare == nil {
		board := l.current()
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

func (l *Ledger) check(k *booking) Verdict {
	board := l.current()
	free := slices.Clone(board.free)
	if old, seated := board.seats[k.Ref]; seated {
		free.give(old.node, old.shape)
	}
	others := remove(slices.Clone(k.contest.flying), k)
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

// Requeue makes a VM in flight wait again, at the head of its contest.
func (l *Ledger) Requeue(ref fleet.Ref) {
	if k, booked := l.bookings[ref]; booked {
		k.contest.flying, k.contest.waiting = remove(k.contest.flying, k), slices.Insert(k.contest.waiting, 0, k)
		l.changed()
	}
}

// Close ends the booking of a VM that stays where it was.
func (l *Ledger) Close(ref fleet.Ref) {
	if k, booked := l.bookings[ref]; booked {
		k.contest.flying, k.contest.waiting = remove(k.contest.flying, k), remove(k.contest.waiting, k)
		delete(l.bookings, ref)
		l.changed()
	}
}

// Land ends the booking of a VM that was started again, on its target or back home.
func (l *Ledger) Land(ref fleet.Ref, onTarget bool) {
	k, booked := l.bookings[ref]
	switch {
	case !booked:
	case onTarget:
		l.landed = append(l.landed, landing{ref, k.To, k.toKey})
	default:
		l.landed = append(l.landed, landing{ref, k.Back, k.backKey})
	}
	l.Close(ref)
}

func remove(bookings []*booking, k *booking) []*booking {
	if i := slices.Index(bookings, k); i >= 0 {
		return slices.Delete(bookings, i, i+1)
	}
	return bookings
}
