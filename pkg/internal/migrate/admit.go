package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// admission is what a rule says about the next item.
type admission int

const (
	admitted admission = iota
	// notYet lets the items behind it be considered.
	notYet
	// nobodyYet holds the rest as well, until something lands.
	nobodyYet
	// throttled holds the rest for a reason that passes with time.
	throttled
	// never skips the item.
	never
)

// candidate is a waiting attempt, as one scan sees it.
type candidate struct {
	*Attempt
	// first is set if nothing waits ahead of it.
	first bool
	// outOfTurn lets it pass those that the plan puts before it.
	outOfTurn bool
}

// A rule's error is the reason for never.
type rule func(d *dispatcher, c candidate) (admission, error)

// rules are asked in order, and the first that objects decides. Room comes last, since it books.
var rules = []rule{
	(*dispatcher).earlierStagesEndedWell,
	(*dispatcher).partnersEndedWell,
	(*dispatcher).hooksWereGiven,
	(*dispatcher).thereIsTime,
	(*dispatcher).canariesGoFirst,
	(*dispatcher).callsAreAvailable,
	(*dispatcher).partnersGoInOrder,
	(*dispatcher).thereIsRoom,
}

// admit begins or skips every item that it can. It reports whether one is held up
// by something that passes with time rather than with a landing.
func (d *dispatcher) admit(ctx context.Context) (isThrottled bool) {
	if reason := d.Ended(ctx); reason != nil {
		for len(d.waiting) > 0 {
			d.skip(d.waiting[0], reason)
		}
		return false
	}
	waiting := len(d.waiting)
	stuck := func() bool { return !isThrottled && len(d.flying) == 0 && len(d.waiting) == waiting && waiting > 0 }
	isThrottled = d.scan(ctx, false)
	if stuck() {
		// Nothing is in flight, so waiting cannot help: the plan's order gives way.
		isThrottled = d.scan(ctx, true)
	}
	if stuck() {
		d.skip(d.waiting[0], Because(journal.NoRoom, "the room that it needs is held for another VM"))
	}
	return isThrottled
}

// scan goes through the current wave in order.
func (d *dispatcher) scan(ctx context.Context, outOfTurn bool) (isThrottled bool) {
	if len(d.waiting) == 0 || len(d.flying) > 0 && !sameWave(d.flying[0], d.waiting[0]) {
		return false
	}
	head := d.waiting[0]
	for i := 0; i < len(d.waiting) && sameWave(d.waiting[i], head) && len(d.flying) < d.width; {
		a := d.waiting[i]
		switch verdict, reason := d.judge(candidate{Attempt: a, first: i == 0, outOfTurn: outOfTurn}); verdict {
		case never:
			d.skip(a, reason)
		case notYet:
			i++
		case nobodyYet:
			return false
		case throttled:
			return true
		case admitted:
			d.launch(ctx, a)
			if outOfTurn {
				return false
			}
		}
	}
	return false
}

func (d *dispatcher) judge(c candidate) (admission, error) {
	for _, ask := range rules {
		if verdict, reason := ask(d, c); verdict != admitted {
			return verdict, reason
		}
	}
	return admitted, nil
}

func unless(reason error) (admission, error) {
	if reason != nil {
		return never, reason
	}
	return admitted, nil
}

func (d *dispatcher) earlierStagesEndedWell(c candidate) (admission, error) {
	reason, known := d.stages[c.Stage]
	if known {
		return unless(reason)
	}
	for _, item := range d.Journal.Run().Plan.Items() {
		if d.compareStages(item.Stage, c.Stage) < 0 && !d.isDone(item) {
			reason = Because(journal.Halted, "%s, of an earlier stage, is not as asked", item.Name)
			break
		}
	}
	d.stages[c.Stage] = reason
	return unless(reason)
}

func (d *dispatcher) isDone(item plan.Item) bool {
	track := d.Journal.Track(item.Subject)
	if d.direction == journal.Back {
		return !track.Changed || !track.Covered
	}
	return track.Outcome == journal.Moved || track.Outcome == journal.Unchanged
}

func (d *dispatcher) partnersEndedWell(c candidate) (admission, error) {
	if partner := d.failedHAGroups[c.HAGroup]; partner != "" && c.NeedsPartners() {
		return never, Because(journal.PartnerNotReady, "its partner %s did not end well", partner)
	}
	return admitted, nil
}

func (d *dispatcher) hooksWereGiven(c candidate) (admission, error) { return unless(c.checkHooks()) }

func (d *dispatcher) thereIsTime(c candidate) (admission, error) {
	// An attempt that is open may have a roll to pause, and meets the deadline at the gate.
	if d.Deadline.IsZero() || c.Continues {
		return admitted, nil
	}
	c.latest = d.Deadline.Add(-d.worstCase(c.Task))
	return unless(c.checkDeadline())
}

// worstCase is how long a move and its undo may take together.
func (d *dispatcher) worstCase(task Task) time.Duration {
	move := task.Estimate
	if measured := d.longest[task.Action]; measured > 0 {
		move = measured + task.Grace
	}
	if d.Hooks.HealthCheck != "" && task.InService() {
		return 2*move + d.Hooks.HealthTimeout
	}
	return 2 * move
}

func (d *dispatcher) canariesGoFirst(c candidate) (admission, error) {
	if d.canaries <= 0 {
		return admitted, nil
	}
	inFlight := len(slices.DeleteFunc(slices.Clone(d.flying), func(a *Attempt) bool { return !a.InService() }))
	// What cannot be a canary goes only if no canary is ahead of it.
	if inFlight >= d.canaries || !c.InService() && (inFlight > 0 || !c.first) {
		return nobodyYet, nil
	}
	return admitted, nil
}

func (d *dispatcher) callsAreAvailable(candidate) (admission, error) {
	// This is what one move may need of the call budget once it is in flight.
	const operations, otherCalls = 3, 9
	callsPerMove := otherCalls + operations*d.Compute.WaitsPerOperation()
	if d.inTrouble() || !d.Compute.Affords(callsPerMove*(len(d.flying)+1)) {
		return throttled, nil
	}
	return admitted, nil
}

func (d *dispatcher) partnersGoInOrder(c candidate) (admission, error) {
	if c.NeedsPartners() && d.partners[c.HAGroup][0] != c.Attempt {
		return notYet, nil
	}
	return admitted, nil
}

func (d *dispatcher) thereIsRoom(c candidate) (admission, error) {
	if c.Booking == nil {
		return admitted, nil
	}
	switch c.Booking.Admit(c.outOfTurn) {
	case placement.NoRoom:
		return never, errNoRoom
	case placement.Wait:
		return notYet, nil
	}
	return admitted, nil
}
