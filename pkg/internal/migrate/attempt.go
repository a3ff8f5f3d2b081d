package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/gce"
	"github.com/soletenant/soletenant/pkg/internal/hook"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// attempt is one try at taking a VM from its entry's Before to its After. A
// rollback is an attempt too, on an entry that has the two exchanged.
type attempt struct {
	worker
	entry     *plan.Entry
	direction journal.Direction
	room      *room
	// vm is the latest read, and before the one from which the move began.
	vm, before *fleet.VM
	// touched is set once the VM has been seen to differ from how it was.
	touched   bool
	repairing bool
	// latest is the last moment to begin and keep the deadline; zero if there is none.
	latest time.Time
}

func (e *Engine) newAttempt(entry *plan.Entry, direction journal.Direction, room *room) *attempt {
	return &attempt{worker: worker{e, entry.String()}, entry: entry, direction: direction, room: room, touched: entry.Adopted}
}

func (a *attempt) ownSteps() []journal.Step {
	track := a.track()
	return slices.DeleteFunc(track.Steps[track.FirstStep:], func(s journal.Step) bool { return s.Name == journal.Reserve })
}

func (a *attempt) wrote() bool { return len(a.ownSteps()) > 0 }

func (a *attempt) changed() bool {
	return a.touched || slices.ContainsFunc(a.ownSteps(), journal.Step.Succeeded)
}

// success is the outcome that the attempt is after.
func (a *attempt) success() journal.Outcome {
	if a.direction == journal.Back {
		return journal.RolledBack
	}
	return journal.Moved
}

func (a *attempt) endedWell(result journal.Result) bool {
	return result.Outcome == a.success() || result.Outcome == journal.Unchanged
}

// conclude comes after a failure has been counted, since it lets others be stopped again.
func (a *attempt) conclude(result journal.Result) {
	if result.Outcome.Stranded() {
		a.halt(a.entry.Name + " is " + string(result.Outcome))
	}
	a.Conclude(a.subject, a.direction, result)
	if a.repairing {
		a.repairs.Add(-1)
	}
}

func (a *attempt) details() hook.Details {
	return hook.Details{Entry: a.entry, InternalIP: a.vm.InternalIP, Run: a.Journal.Run().ID, Direction: string(a.direction)}
}

// begin moves a VM that has passed its last checks.
func (a *attempt) begin(ctx context.Context) journal.Result {
	a.record(journal.Record{Kind: journal.Begun, Direction: a.direction, Attempt: a.entry})
	a.before = a.vm
	if err := a.reserveAddresses(ctx); err != nil {
		return a.giveUp(ctx, err, false)
	}
	return a.advance(ctx, !a.entry.Down && a.entry.Action != plan.Offline)
}

// takeUp continues an attempt that an earlier command left open.
func (a *attempt) takeUp(ctx context.Context, aim Aim) journal.Result {
	leftRunning := a.track().Outcome == journal.Incomplete
	failure := a.settleInFlight(ctx)
	if isUnknown(failure) {
		return a.result(ctx, journal.Unknown, failure)
	}
	if err := a.observe(ctx); err != nil {
		return a.giveUp(ctx, err, false)
	}
	cause, e := a.track().Cause, a.entry
	stopped := a.vm.Status == fleet.Stopped && e.Action == plan.Restart
	asItWas := a.vm.Settings.Equal(e.Before) && !stopped
	restoring := aim == Restore && a.direction == journal.Forward
	switch {
	case stopped && leftRunning:
		return a.result(ctx, journal.Incomplete, errors.New("someone has stopped it since"))
	case cause != "" && stopped && !restoring && aim != Finish:
		again := *e
		again.Adopted, again.Down, again.Reserve = true, true, nil
		a.entry = &again
		return a.begin(ctx)
	case restoring && !stopped && !asItWas:
		return a.result(ctx, journal.Incomplete, errors.New("its move had taken effect when the rollback began"))
	case cause != "":
		// It is running on the target only if it was found unhealthy there.
		return a.giveUp(ctx, errors.New(cause), unhealthy(cause) && a.Withheld == plan.Hooks{})
	case asItWas && failure == nil && !e.Down:
		// It needs a stop again, and so all the checks that come before one.
		return a.result(ctx, journal.Skipped, errors.New("the run ended before its move took effect"))
	case restoring || failure != nil:
		return a.giveUp(ctx, cmp.Or(failure, errors.New("the run was rolled back")), false)
	}
	return a.advance(ctx, false)
}

func (a *attempt) settleInFlight(ctx context.Context) error {
	track := a.track()
	left, inFlight := track.InFlight()
	if !inFlight {
		return nil
	}
	if at := slices.IndexFunc(a.entry.Reserve, func(p plan.Promotion) bool { return p.Name == left.Detail }); at >= 0 {
		return a.settle(ctx, a.reserveStep(a.entry.Reserve[at]), left)
	}
	goal := a.entry.After
	if track.Cause != "" {
		goal = a.entry.Before
	}
	return a.settle(ctx, a.stepFor(left.Name, goal).step, left)
}

// advance takes the VM to its goal, or else back.
func (a *attempt) advance(ctx context.Context, mayInterrupt bool) journal.Result {
	err := a.converge(ctx, a.entry.After, mayInterrupt)
	// What is read back counts for more than what an operation reported.
	if err != nil && (isUnknown(err) || errors.Is(err, errGone) || !a.entry.Reached(a.vm)) {
		return a.giveUp(ctx, err, false)
	}
	return a.arrive(ctx)
}

// arrive sees that a VM which is as asked is also well.
func (a *attempt) arrive(ctx context.Context) journal.Result {
	result := a.result(ctx, a.success(), nil)
	unfinished := func(reason string) journal.Result {
		result.Outcome, result.Reason, result.Unfinished = journal.Incomplete, reason, true
		return result
	}
	switch {
	case a.entry.Action == plan.Offline:
	case a.entry.Action == plan.Live && result.Seen.Node == "" && len(a.entry.Room.Groups) > 0:
		return unfinished("it has its new affinities, but has not been seen on one of the nodes")
	case a.Withheld.HealthCheck:
		return unfinished("it is running, but its health is unchecked; give --health-check or --no-hooks")
	case a.Hooks.HealthCheck != "":
		err := a.Hooks.AwaitHealth(ctx, a.details())
		if err != nil && (a.entry.Action == plan.Live || a.direction == journal.Back || ctx.Err() != nil) {
			return unfinished(err.Error())
		} else if err != nil {
			return a.retreat(ctx, err)
		}
	}
	return result
}

// retreat puts back a VM that is running unhealthy on its target.
func (a *attempt) retreat(ctx context.Context, cause error) journal.Result {
	if err := a.observe(ctx); err != nil {
		return a.giveUp(ctx, err, false)
	}
	return a.giveUp(ctx, cause, a.Withheld == plan.Hooks{})
}

func unhealthy(cause string) bool { return strings.HasPrefix(cause, hook.Unhealthy) }

// giveUp puts the VM back, unasked, and reports where it is then.
func (a *attempt) giveUp(ctx context.Context, cause error, mayStop bool) journal.Result {
	err := cause
	if !isUnknown(cause) && !errors.Is(cause, errGone) {
		err = a.undo(ctx, cause, mayStop)
	}
	reason := cause
	if err != nil && err.Error() != cause.Error() {
		reason = fmt.Errorf("%s; and on the way back, %w", strings.TrimSuffix(cause.Error(), "."), err)
	}
	e := a.entry
	switch {
	case isUnknown(err):
		return a.result(ctx, journal.Unknown, reason)
	case errors.Is(err, errGone):
		result := journal.Result{Outcome: journal.Failed, Reason: reason.Error(), Findings: plan.Findings{plan.NotFoundFinding()}}
		if a.changed() {
			result.Outcome = journal.Incomplete
		}
		return result
	case e.Action == plan.Restart && a.vm.Status == fleet.Stopped:
		return a.result(ctx, journal.Down, reason)
	case e.Reached(a.vm) && !unhealthy(cause.Error()):
		return a.arrive(ctx)
	case !a.vm.Settings.Equal(e.Before):
		return a.result(ctx, journal.Incomplete, reason)
	case fleet.ClassOf(cause) == fleet.Withdrawn && !a.changed():
		return a.result(ctx, journal.Skipped, errors.Unwrap(cause))
	case !a.changed() || e.Action == plan.Live:
		return a.result(ctx, journal.Failed, reason)
	case a.direction == journal.Back:
		return a.result(ctx, journal.Incomplete, reason)
	}
	return a.result(ctx, journal.RolledBack, reason)
}

func (a *attempt) undo(ctx context.Context, cause error, mayStop bool) error {
	if _, arrived := a.next(a.entry.Before); arrived || a.entry.Action == plan.Live {
		return nil
	}
	if !a.repairing {
		a.repairing = true
		a.repairs.Add(1)
	}
	if a.track().Cause == "" {
		a.record(journal.Record{Kind: journal.Reversing, Error: cause.Error()})
	}
	err := a.converge(ctx, a.entry.Before, mayStop)
	if err == nil || isUnknown(err) || errors.Is(err, errGone) || a.vm.Settings.Equal(a.entry.Before) {
		return err
	}
	// Its old settings cannot, or may not, be written. Running beats being right.
	if lastResort := a.converge(ctx, a.vm.Settings, false); isUnknown(lastResort) || errors.Is(lastResort, errGone) {
		return lastResort
	}
	return err
}

// result reports the VM as it was last read.
func (a *attempt) result(ctx context.Context, outcome journal.Outcome, reason error) journal.Result {
	result := journal.Result{Outcome: outcome}
	if reason != nil {
		result.Reason = reason.Error()
	}
	if a.vm == nil {
		return result
	}
	result.Seen = &journal.Observation{Status: a.vm.Status, Settings: a.vm.Settings, ExternalIPs: a.vm.ExternalIPs}
	if outcome == journal.Unknown || a.vm.Status != fleet.Running && a.entry.Action != plan.Offline {
		return result
	}
	if a.vm.Status == fleet.Running {
		result.Seen.Whereabouts = plan.At(a.locate(ctx))
	}
	if a.before != nil {
		if fields := gce.SideEffects(a.before, a.vm); len(fields) > 0 {
			result.Findings = plan.Findings{{Code: plan.SideEffect, Severity: plan.Warning,
				Message: "Besides what was asked, the VM now differs in: " + strings.Join(fields, ", ") + ".",
				Remedy:  "Unless someone else changed these during the move, restore them by hand."}}
		}
	}
	return result
}
