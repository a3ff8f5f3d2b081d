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
	// lines has, for each line of partners, the members that have yet to end. All lines have one order, so none can wait for another for ever.
	lines map[string][]int
	// hasBegun is set for a move that is in flight, or has ended.
	hasBegun []bool
	waiting  int
	// flying counts the moves in flight, inService those of them that take a running VM, and flyingWave is their wave.
	flying, inService, flyingWave int
	// extraCalls has Costs.ExtraCalls as it was when each move began, and extraInFlight its sum over those in flight.
	extraCalls    []int
	extraInFlight int
}

// NewQueue queues the moves in the order given.
func NewQueue(moves []Move, width, canaries int) *Queue {
	q := &Queue{Canaries: canaries, moves: moves, width: width, waiting: len(moves), lines: map[string][]int{}}
	q.extraCalls, q.hasBegun = make([]int, len(moves)), make([]bool, len(moves))
	for turn, move := range moves {
		if turn == 0 || move.Stage != moves[turn-1].Stage || move.Wave != moves[turn-1].Wave {
			q.unended = append(q.unended, 0)
		}
		q.waves = append(q.waves, len(q.unended)-1)
		q.unended[q.waves[turn]]++
		for _, set := range q.setsOf(turn) {
			q.lines[set.LineName()] = append(q.lines[set.LineName()], turn)
		}
	}
	for _, line := range q.lines {
		slices.SortFunc(line, func(a, b int) int {
			return cmp.Or(q.waves[a]-q.waves[b], moves[a].Position-moves[b].Position, a-b)
		})
	}
	for turn := range moves {
		q.readyIfFirst(turn)
	}
	return q
}

// setsOf lists the sets in whose lines a move has to wait.
func (q *Queue) setsOf(turn int) []plan.PartnerSet {
	if move := &q.moves[turn]; move.NeedsPartners() {
		return move.PartnerSets
	}
	return nil
}

// Waiting counts the moves that have yet to begin.
func (q *Queue) Waiting() int { return q.waiting }

func (q *Queue) Flying() int { return q.flying }

// FullWidth is how many moves of the current wave would be in flight if nothing held them.
func (q *Queue) FullWidth() int {
	if q.flying == 0 && len(q.ready) > 0 {
		return min(q.width, q.unended[q.waves[q.ready[0]]])
	}
	return min(q.width, q.unended[q.flyingWave])
}

// readyIfFirst makes a waiting move ready, unless a partner is ahead of it.
func (q *Queue) readyIfFirst(turn int) {
	isBehind := slices.ContainsFunc(q.setsOf(turn), func(set plan.PartnerSet) bool { return q.lines[set.LineName()][0] != turn })
	if at, isReady := slices.BinarySearch(q.ready, turn); !isBehind && !isReady {
		q.ready = slices.Insert(q.ready, at, turn)
	}
}

// takeOut ends the wait of the move at a place among the ready. It shifts those ahead, which are the fewer.
func (q *Queue) takeOut(at int) (turn int) {
	turn = q.ready[at]
	copy(q.ready[1:], q.ready[:at])
	q.ready = q.ready[1:]
	q.waiting--
	q.hasBegun[turn] = true
	return turn
}

func (q *Queue) countInFlight(turn, change int) {
	q.flying, q.flyingWave = q.flying+change, q.waves[turn]
	q.extraInFlight += change * q.extraCalls[turn]
	if q.moves[turn].InService() {
		q.inService += change
	}
}

// end gives a move's place to its next partners.
func (q *Queue) end(turn int) {
	q.unended[q.waves[turn]]--
	q.leaveLines(turn)
}

func (q *Queue) leaveLines(turn int) {
	for _, set := range q.setsOf(turn) {
		rest := q.lines[set.LineName()][1:]
		q.lines[set.LineName()] = rest
		if len(rest) > 0 {
			q.readyIfFirst(rest[0])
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
	q.hasBegun[turn] = false
	q.readyIfFirst(turn)
}

// YieldTo makes a move in flight wait again, behind all its partners. It does
// so only if the subject is one of them, and they are all of its wave.
func (q *Queue) YieldTo(turn int, subject string) bool {
	var partners []int
	for _, set := range q.setsOf(turn) {
		partners = append(partners, q.lines[set.LineName()]...)
	}
	isSubject := func(partner int) bool { return q.moves[partner].Subject == subject }
	isOfAnotherWave := func(partner int) bool { return q.waves[partner] != q.waves[turn] }
	if !slices.ContainsFunc(partners, isSubject) || slices.ContainsFunc(partners, isOfAnotherWave) {
		return false
	}
	q.leaveLines(turn)
	for _, set := range q.setsOf(turn) {
		q.lines[set.LineName()] = append(q.lines[set.LineName()], turn)
	}
	q.Requeue(turn)
	return true
}

// SkipAll skips every move that waits, in order.
func (q *Queue) SkipAll(runner Runner, reason error) {
	if q.waiting == 0 {
		return
	}
	q.ready, q.waiting = nil, 0
	for name, line := range q.lines {
		q.lines[name] = slices.DeleteFunc(line, func(turn int) bool { return !q.hasBegun[turn] })
	}
	for turn := range q.moves {
		if !q.hasBegun[turn] {
			q.hasBegun[turn] = true
			q.unended[q.waves[turn]]--
			runner.Skip(turn, reason)
		}
	}
}
