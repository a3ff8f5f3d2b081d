// Package admission owns the question of which moves may begin now: waves, width, canaries,
// partners, the call budget and the room on the nodes. A run and its estimate both ask it.
package admission

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// Move is what admission has to know of one item.
type Move struct {
	plan.Item
	Work Work
	// Room is nil for an item whose room is not kept track of.
	Room Room
}

// Room is an item's share of the node capacity.
type Room interface {
	// Admit puts the item in flight if the room allows. outOfTurn lets it pass those before it.
	Admit(outOfTurn bool) placement.Verdict
}

// Runner carries out what a queue decides, or pretends to. Moves are named by their turns.
type Runner interface {
	// Refusal says why a move is not to be tried at all; nil if it is.
	Refusal(turn int) error
	// Affords reports whether the API could serve a move's calls without delay. waiting counts those that have yet to begin.
	Affords(need budget.Need, waiting int) bool
	Begin(turn int, need budget.Need)
	Skip(turn int, reason error)
}

// Queue holds a run's moves from before they begin until they land. It is not safe for concurrent use.
type Queue struct {
	// Canaries is how many running VMs have yet to end well before the rest begin.
	Canaries int
	Costs    Costs

	moves []Move
	width int
	// waves numbers each run of moves that may be in flight together, and unended counts by wave those that have yet to end.
	waves, unended []int
	// ready has, in order, the turns of the waiting moves that have no partner ahead of them.
	ready []int
	// partners queues the members of each HA group that have yet to end, in the order given.
	partners map[string][]int
	waiting  int
	// flying counts the moves in flight, inService those of them that take a running VM, and flyingWave is their wave.
	flying, inService, flyingWave int
	// extraCalls has Costs.ExtraCalls as it was when each move began, and extraInFlight its sum over those in flight.
	extraCalls    []int
	extraInFlight int
}

// NewQueue queues the moves in the order given.
func NewQueue(moves []Move, width, canaries int) *Queue {
	q := &Queue{Canaries: canaries, moves: moves, width: width, waiting: len(moves), partners: map[string][]int{}}
	q.extraCalls = make([]int, len(moves))
	for turn, move := range moves {
		if turn == 0 || move.Stage != moves[turn-1].Stage || move.Wave != moves[turn-1].Wave {
			q.unended = append(q.unended, 0)
		}
		q.waves = append(q.waves, len(q.unended)-1)
		q.unended[q.waves[turn]]++
		if move.NeedsPartners() {
			q.partners[move.HAGroup] = append(q.partners[move.HAGroup], turn)
		} else {
			q.ready = append(q.ready, turn)
		}
	}
	for _, members := range q.partners {
		slices.SortFunc(members, func(a, b int) int {
			return cmp.Or(q.waves[a]-q.waves[b], moves[a].Position-moves[b].Position, a-b)
		})
		q.ready = append(q.ready, members[0])
	}
	slices.Sort(q.ready)
	return q
}

// Waiting counts the moves that have yet to begin.
func (q *Queue) Waiting() int { return q.waiting }

// Flying counts the moves in flight.
func (q *Queue) Flying() int { return q.flying }

// FullWidth is how many moves of the current wave would be in flight if nothing held them.
func (q *Queue) FullWidth() int {
	if q.flying == 0 && len(q.ready) > 0 {
		return min(q.width, q.unended[q.waves[q.ready[0]]])
	}
	return min(q.width, q.unended[q.flyingWave])
}

func (q *Queue) makeReady(turn int) {
	at, _ := slices.BinarySearch(q.ready, turn)
	q.ready = slices.Insert(q.ready, at, turn)
}

// takeOut ends the wait of the move at a place among the ready. It shifts those ahead, which are the fewer.
func (q *Queue) takeOut(at int) (turn int) {
	turn = q.ready[at]
	copy(q.ready[1:], q.ready[:at])
	q.ready = q.ready[1:]
	q.waiting--
	return turn
}

func (q *Queue) countInFlight(turn, change int) {
	q.flying, q.flyingWave = q.flying+change, q.waves[turn]
	q.extraInFlight += change * q.extraCalls[turn]
	if q.moves[turn].InService() {
		q.inService += change
	}
}

// end gives a move's place to its next partner.
func (q *Queue) end(turn int) {
	q.unended[q.waves[turn]]--
	if move := &q.moves[turn]; move.NeedsPartners() {
		rest := q.partners[move.HAGroup][1:]
		if q.partners[move.HAGroup] = rest; len(rest) > 0 {
			q.makeReady(rest[0])
		}
	}
}

// Land ends a move in flight. passed says that it was made, and ended well.
func (q *Queue) Land(turn int, passed bool) {
	if passed && q.IsCanary(turn) {
		q.Canaries--
	}
	q.countInFlight(turn, -1)
	q.end(turn)
}

// IsCanary reports whether the others wait to see how a move in flight ends.
func (q *Queue) IsCanary(turn int) bool { return q.Canaries > 0 && q.moves[turn].InService() }

// Requeue makes a move in flight wait again, in its old turn.
func (q *Queue) Requeue(turn int) {
	q.countInFlight(turn, -1)
	q.waiting++
	q.makeReady(turn)
}

// YieldTo makes a move in flight wait again, behind all its partners. It does
// so only if the subject is one of them, and they are all of its wave.
func (q *Queue) YieldTo(turn int, subject string) bool {
	haGroup := q.moves[turn].HAGroup
	members := q.partners[haGroup]
	isSubject := func(partner int) bool { return q.moves[partner].Subject == subject }
	if !slices.ContainsFunc(members, isSubject) || q.waves[members[len(members)-1]] != q.waves[turn] {
		return false
	}
	q.partners[haGroup] = append(members[1:], turn)
	q.countInFlight(turn, -1)
	q.waiting++
	q.makeReady(q.partners[haGroup][0])
	return true
}

// SkipAll skips every move that waits, in order.
func (q *Queue) SkipAll(runner Runner, reason error) {
	turns := q.ready
	for haGroup, members := range q.partners {
		if len(members) == 0 {
			continue
		}
		// The first is among the ready, or else in flight.
		_, isReady := slices.BinarySearch(q.ready, members[0])
		turns, q.partners[haGroup] = append(turns, members[1:]...), members[:1]
		if isReady {
			delete(q.partners, haGroup)
		}
	}
	q.ready, q.waiting = nil, 0
	for _, turn := range slices.Sorted(slices.Values(turns)) {
		q.unended[q.waves[turn]]--
		runner.Skip(turn, reason)
	}
}
