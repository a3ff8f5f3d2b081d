package admission

import (
	"errors"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// The reasons for which a queue itself skips a move.
var (
	ErrNoRoom   = errors.New("there is no longer room for it on the nodes")
	ErrRoomHeld = errors.New("the room that it needs is held for another VM")
)

// Hold says what keeps a queue from its full width. With the zero value, nothing does but the canaries.
type Hold struct {
	Limit plan.LimitCause
	// Turn is the first move that waits for room, if that is the limit.
	Turn int
}

// PassesWithTime reports whether the queue should be asked again although nothing has landed.
func (h Hold) PassesWithTime() bool { return h.Limit == plan.LimitedByCalls }

// Admit begins or skips every move that it can.
func (q *Queue) Admit(runner Runner) Hold {
	waiting := q.waiting
	hold := q.scan(runner, false)
	stuck := func() bool { return !hold.PassesWithTime() && q.flying == 0 && q.waiting == waiting && waiting > 0 }
	if stuck() {
		// Nothing is in flight, so waiting cannot help: the plan's order gives way.
		hold = q.scan(runner, true)
	}
	if stuck() {
		q.skip(runner, 0, ErrRoomHeld)
		return Hold{}
	}
	return hold
}

// scan goes through the current wave in order.
func (q *Queue) scan(runner Runner, outOfTurn bool) (hold Hold) {
	if len(q.ready) == 0 {
		return q.heldByPartners()
	}
	wave := q.waves[q.ready[0]]
	if q.flying > 0 {
		wave = q.flyingWave
	}
	for at := 0; at < len(q.ready) && q.waves[q.ready[at]] == wave && q.flying < q.width; {
		turn := q.ready[at]
		if reason := runner.Refusal(turn); reason != nil {
			q.skip(runner, at, reason)
			// Its partner is ready now, and may have an earlier turn.
			at, hold = 0, Hold{}
			continue
		}
		if q.waitsForCanaries(at) {
			return Hold{}
		}
		// Room is asked last, since asking books it.
		need := q.Costs.Of(q.moves[turn].Work)
		if !runner.Affords(q.withShortfall(need), q.waiting) {
			return Hold{Limit: plan.LimitedByCalls}
		}
		switch q.askForRoom(turn, outOfTurn) {
		case placement.NoRoom:
			q.skip(runner, at, ErrNoRoom)
			at, hold = 0, Hold{}
		case placement.Wait:
			if hold.Limit == "" {
				hold = Hold{Limit: plan.LimitedByRoom, Turn: turn}
			}
			at++
		case placement.Go:
			q.extraCalls[turn] = q.Costs.ExtraCalls
			q.countInFlight(q.takeOut(at), 1)
			runner.Begin(turn, need)
			if outOfTurn {
				return hold
			}
		}
	}
	if hold.Limit == "" || q.flying == q.width {
		return q.heldByPartners()
	}
	return hold
}

// withShortfall adds what the moves in flight will need beyond their promises, if they began before it was known that steps take more calls.
func (q *Queue) withShortfall(need budget.Need) budget.Need {
	const stepsLeft = 2
	need.Checks += stepsLeft * max(0, q.flying*q.Costs.ExtraCalls-q.extraInFlight)
	return need
}

// heldByPartners is the hold of a queue in which no move of the wave is ready.
func (q *Queue) heldByPartners() Hold {
	if q.flying > 0 && q.flying < q.FullWidth() {
		return Hold{Limit: plan.LimitedByPartners}
	}
	return Hold{}
}

func (q *Queue) askForRoom(turn int, outOfTurn bool) placement.Verdict {
	if room := q.moves[turn].Room; room != nil {
		return room.Admit(outOfTurn)
	}
	return placement.Go
}

func (q *Queue) waitsForCanaries(at int) bool {
	if q.Canaries <= 0 {
		return false
	}
	// What cannot be a canary goes only if no canary is ahead of it.
	cannotBeOne := !q.moves[q.ready[at]].InService()
	return q.inService >= q.Canaries || cannotBeOne && (q.inService > 0 || at > 0)
}

func (q *Queue) skip(runner Runner, at int, reason error) {
	turn := q.takeOut(at)
	q.end(turn)
	runner.Skip(turn, reason)
}

// WhyPartners is the reason that goes with plan.LimitedByPartners.
const WhyPartners = "partners wait for each other"

// WhyCalls is the reason that goes with plan.LimitedByCalls.
func WhyCalls(perMinute int) string {
	return fmt.Sprintf("--max-requests-per-minute is %d, and each VM waits for its share before it begins", perMinute)
}

// WhyRoom is the reason that goes with plan.LimitedByRoom. groups names those that are short of room.
func WhyRoom(constraint placement.Constraint, groups string) string {
	switch constraint {
	case placement.CrowdedTarget:
		return "the nodes of " + groups + " are so full that with more VMs in flight a start could be refused"
	case placement.NoPins:
		return "no affinity may name a node of " + groups + ", so where each VM lands depends on the one before"
	case placement.CrowdedHome:
		return "the nodes of " + groups + " are so full that with more VMs in flight one whose move failed might find no room to return"
	}
	return "the VMs fit the nodes of " + groups + " so tightly that they have to start in a set order"
}
