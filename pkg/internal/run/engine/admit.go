package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// The queue says when an item may begin. This file says whether it is to be tried at all.

// A rule returns the reason for skipping an item; nil if it has none.
type rule func(d *dispatcher, a *Attempt) error

var rules = []rule{
	(*dispatcher).earlierStagesEndedWell,
	(*dispatcher).partnersEndedWell,
	(*dispatcher).hooksWereGiven,
	(*dispatcher).thereIsTime,
}

// admit begins or skips every item that it can, and says what holds the others.
func (d *dispatcher) admit(ctx context.Context) admission.Hold {
	if reason := d.Ended(ctx); reason != nil {
		d.queue.SkipAll(d, reason)
		return admission.Hold{}
	}
	d.queue.Costs.ExtraCalls = d.stepCalls.extra()
	hold := d.queue.Admit(d)
	d.explain(hold)
	return hold
}

// Refusal asks the rules in order.
func (d *dispatcher) Refusal(turn int) error {
	for _, ask := range rules {
		if reason := ask(d, d.attempts[turn]); reason != nil {
			return reason
		}
	}
	return nil
}

// Affords also holds every item back while the API or another item is in trouble.
func (d *dispatcher) Affords(need budget.Need, waiting int) bool {
	d.isHeldByRetries = d.inTrouble()
	return !d.isHeldByRetries && d.Compute.Affords(need, waiting)
}

// Skip records that an item got no attempt.
func (d *dispatcher) Skip(turn int, reason error) {
	if errors.Is(reason, admission.ErrNoRoom) || errors.Is(reason, admission.ErrRoomHeld) {
		reason = &Failure{Cause: journal.NoRoom, Err: reason}
	}
	a, result := d.attempts[turn], Untouched(reason)
	a.releaseRoom(result)
	d.ConcludeUntried(a.Item, a.Direction, result)
}

// explain logs why fewer items are in flight than were asked for, once for each reason and again if it comes to far fewer.
func (d *dispatcher) explain(hold admission.Hold) {
	var why string
	switch hold.Limit {
	case plan.LimitedByRoom:
		why = d.attempts[hold.Turn].Booking.Narrowing()
	case plan.LimitedByPartners:
		why = admission.WhyPartners
	case plan.LimitedByCalls:
		if !d.isHeldByRetries {
			why = admission.WhyCalls(d.Pace.RequestsPerMinute)
		}
	}
	const farFewer = 4
	flying, full := d.queue.Flying(), d.queue.FullWidth()
	percent := 100 * flying / max(1, full)
	if before, said := d.explained[why]; why != "" && (!said || percent*farFewer < before) {
		d.explained[why] = percent
		log := d.Log
		if said || percent > 50 {
			log = d.LogRoutine
		}
		log(fmt.Sprintf("narrowed to %d in flight, of a possible %d: %s", flying, full, why))
	}
}

func (d *dispatcher) earlierStagesEndedWell(a *Attempt) error {
	if a.CleansUp {
		return nil
	}
	reason, known := d.stages[a.Stage]
	if known {
		return reason
	}
	for _, item := range d.Journal.Run().Plan.Items() {
		if d.compareStages(item.Stage, a.Stage) < 0 && !d.isDone(item) {
			reason = Because(journal.Halted, "%s, of an earlier stage, is not as asked", item.Name)
			break
		}
	}
	d.stages[a.Stage] = reason
	return reason
}

func (d *dispatcher) isDone(item plan.Item) bool {
	track := d.Journal.Track(item.Subject)
	switch {
	case d.direction == journal.Back:
		return !track.Changed || !track.Covered || track.Excused
	case d.Journal.Deferred(item.Subject), d.Journal.Run().PartialApply().Leaves(item.Subject) && !d.given[item.Subject]:
		return true
	case item.Kind == plan.KindNodeGroup && (item.Action == plan.Blocked || track.Excused || track.Direction == journal.Back):
		// The VMs that go on were planned without these nodes.
		return true
	}
	return track.Outcome == journal.Moved || track.Outcome == journal.Unchanged
}

func (d *dispatcher) partnersEndedWell(a *Attempt) error {
	if !a.NeedsPartners() || a.CleansUp {
		return nil
	}
	for _, set := range a.PartnerSets {
		partner := d.failedSets[set.Name]
		if partner == "" && d.Journal.Run().PartialApply().Leaves(a.Subject) {
			partner = d.failedEarlier[set.Name]
		}
		if partner != "" {
			return Because(journal.PartnerNotReady, "its partner %s did not end well", partner)
		}
	}
	return nil
}

func (d *dispatcher) hooksWereGiven(a *Attempt) error { return a.checkHooks() }

func (d *dispatcher) thereIsTime(a *Attempt) error {
	// An attempt that is open may have a roll to pause, and meets the deadline at the gate.
	if d.Deadline.IsZero() || a.Continues {
		return nil
	}
	var afterwards time.Duration
	if a.Afterwards > 0 {
		afterwards = a.Afterwards + d.afterwards/time.Duration(d.width)
	}
	a.latest = d.Deadline.Add(-d.worstCase(a.Task) - afterwards)
	return a.checkDeadline()
}

// worstCase is how long a move and its undo may take together.
func (d *dispatcher) worstCase(task Task) time.Duration {
	move := task.Estimate
	if measured := d.longest[task.Action]; measured > 0 {
		move = measured + task.Grace
	}
	// A hook or a load balancer fails only when its time is up. A boot that fails shows that as soon as one that ends.
	if d.Guards.HasHook() && task.InService() || task.Calls.Boot > 0 && task.Calls.Probes > 0 && d.Balancers != nil {
		return 2*move + d.HealthTimeout
	}
	if task.Calls.Boot > 0 {
		return 2*move + cmp.Or(d.longestBoot, task.Calls.Boot)
	}
	return 2 * move
}

// stepCalls measures how many calls the steps of VMs really take, so that later moves have enough kept for them.
type stepCalls struct{ steps, beyondLeast atomic.Int64 }

// extra is the calls that a step has taken beyond the least, rounded up. A few odd steps count for nothing.
func (s *stepCalls) extra() int {
	const few = 10
	steps, beyond := s.steps.Load(), s.beyondLeast.Load()
	if steps == 0 || beyond*few < steps {
		return 0
	}
	return int((beyond + steps - 1) / steps)
}

// beginWriting comes before each write. The calls since the previous one are that step's, unless they include a pass of the gate.
func (a *Attempt) beginWriting(s Step) {
	if s.Name == plan.SetLabels {
		// Its VM is not down, and the checks may have used its calls, so it must not take those that are kept for others.
		return
	}
	a.Compute.BeginWriting()
	used := a.Compute.CallsUsed()
	if a.callsAtLastWrite > 0 && a.Kind == plan.KindVM && !s.gated() {
		a.stepCalls.steps.Add(1)
		a.stepCalls.beyondLeast.Add(int64(max(0, used-a.callsAtLastWrite-admission.CallsPerStep)))
	}
	a.callsAtLastWrite = used
}
