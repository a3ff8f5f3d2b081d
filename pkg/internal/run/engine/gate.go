package engine

import (
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// The gate stands before every disruption, whichever command asks. The step runner
// sends no step that disrupts without passing it.

// clearanceLasts is how long a pass of the gate holds. A request that is delayed for longer passes again.
const clearanceLasts = time.Second

// Reads are made again after any wait, and if they were slow, though a slow API must not hold the item for ever.
const (
	staleAfter = 5 * time.Second
	mostRounds = 4
)

// passage says how much of the gate applies.
type passage struct {
	// repair exempts an undo, and the settling of a step, from the run's limits: the
	// deadline, the failure budget and the room.
	repair bool
	// waitsForRetries holds a disruption back while the API or another item is in trouble.
	waitsForRetries bool
}

func (a *Attempt) passage() passage {
	return passage{repair: a.Undoing(), waitsForRetries: !a.Undoing()}
}

// PassGate returns why the item may not be disrupted now; nil if it may.
func (a *Attempt) PassGate(ctx context.Context) error { return a.pass(ctx, a.passage()) }

func (a *Attempt) pass(ctx context.Context, how passage) error {
	a.cleared = time.Time{}
	a.comeToGate()
	for round := 1; ; round++ {
		began := time.Now()
		if err := a.checkRun(ctx, how); err != nil {
			return err
		}
		if err := a.checkCredentials(ctx); err != nil {
			return err
		}
		waited, err := a.checkWorld(ctx, how)
		if err != nil {
			return err
		}
		if how.waitsForRetries && a.awaitNoRetries(ctx) {
			waited = true
			a.comeToGate()
		}
		if err := a.checkRun(ctx, how); err != nil {
			return err
		}
		if !waited && (time.Since(began) < staleAfter || round >= mostRounds) {
			a.cleared = time.Now()
			return nil
		}
	}
}

// checkRun makes the checks that need no call.
func (a *Attempt) checkRun(ctx context.Context, how passage) error {
	if run := a.History.TakenBy[a.Subject]; run != "" && !a.begun {
		return Blocked(journal.AnotherRun, plan.TakenFinding(run))
	}
	if !a.Journal.Holds(a.Subject) {
		return Because(journal.AnotherRun, "another run may hold it")
	}
	if err := a.checkHooks(); err != nil || how.repair {
		return err
	}
	if err := a.Ended(ctx); err != nil {
		return err
	}
	return a.checkDeadline()
}

// checkCredentials lets nothing begin that the token could not see through, and put back.
func (a *Attempt) checkCredentials(ctx context.Context) error {
	const least = 10 * time.Minute
	needed := max(least, 2*a.Estimate+a.HealthTimeout)
	if err := a.Compute.Credentials.EnsureValidFor(ctx, needed); err != nil {
		failure := Because(journal.Halted, "the credentials are about to expire, and cannot be renewed: %v", err)
		a.halt(failure.Error())
		return failure
	}
	return nil
}

func (a *Attempt) checkHooks() error {
	if a.InService() && a.Withheld != (plan.Hooks{}) {
		return Because(journal.HooksMissing, "the run's hooks were not given; give them again, or --no-hooks")
	}
	return nil
}

func (a *Attempt) checkDeadline() error {
	switch {
	case a.latest.IsZero() || !time.Now().After(a.latest):
		return nil
	case a.Kind == plan.KindVM:
		return Because(journal.Deadline, "it could not finish, and be put back, before the deadline")
	}
	return Because(journal.Deadline, "the deadline has passed")
}

// MayGoOn says why a roll that is under way has to pause; nil if it need not.
func (a *Attempt) MayGoOn(ctx context.Context) error { return a.checkRun(ctx, passage{}) }

// checkWorld reads the room, the partners and the item, the item last. It reports whether it waited for a health check.
func (a *Attempt) checkWorld(ctx context.Context, how passage) (waited bool, err error) {
	if waited, err = a.awaitOwnBoot(ctx); waited || err != nil {
		return waited, err
	}
	if a.Booking != nil && !how.repair {
		if err := a.checkRoom(ctx); err != nil {
			return false, err
		}
	}
	if a.NeedsPartners() {
		if waited, err = a.checkPartners(ctx, how); err != nil {
			return waited, err
		}
	}
	return waited, a.work.Inspect(ctx)
}

func (a *Attempt) checkRoom(ctx context.Context) error {
	// A second pass follows a hook, a wait or a failure, during which anything may have happened.
	fresh := a.roomConfirmed
	a.roomConfirmed = true
	switch verdict, err := a.Booking.Confirm(ctx, fresh); {
	case err != nil:
		return Because(journal.Unreadable, "the room on the nodes could not be read: %w", err)
	case verdict == placement.Wait:
		return ErrWaitForRoom
	case verdict == placement.NoRoom:
		return &Failure{Cause: journal.NoRoom, Err: admission.ErrNoRoom}
	}
	return nil
}

// awaitNoRetries reports whether it had to wait for longer than a clearance lasts.
func (a *Attempt) awaitNoRetries(ctx context.Context) (waited bool) {
	began := time.Now()
	for range poll.Tries(ctx, transport.WhileRetrying) {
		if !a.inTrouble() || a.checkRun(ctx, passage{}) != nil {
			break
		}
	}
	return time.Since(began) > clearanceLasts
}

func (a *Attempt) isCleared() bool {
	// Only the wall clock goes on while a machine sleeps.
	return !a.cleared.IsZero() && max(time.Since(a.cleared), time.Since(a.cleared.Round(0))) <= clearanceLasts
}

// clearFor passes the gate for a step, unless that has only just been done.
func (a *Attempt) clearFor(ctx context.Context, step plan.Step) error {
	if !a.Action.Shows(step) {
		return Because(journal.NotApproved, "it needs a %s that the plan did not show", step)
	}
	if a.isCleared() {
		return a.checkRun(ctx, a.passage())
	}
	return a.PassGate(ctx)
}

// passAgain is the gate as the transport asks it, just before each attempt at a request.
func (a *Attempt) passAgain(ctx context.Context, how passage) error {
	// A clearance serves one attempt, so a retry passes the whole gate.
	defer func() { a.cleared = time.Time{} }()
	if a.isCleared() {
		return a.checkRun(ctx, how)
	}
	// An earlier attempt at the request may have stopped the VM, which must not wait for the slower checks.
	if err := a.work.Inspect(ctx); err != nil {
		return err
	}
	// The request's own retries are trouble, so waiting for calm would never end.
	how.waitsForRetries = false
	for round := 1; ; round++ {
		if err := a.pass(ctx, how); err != nil {
			return err
		}
		// The delay may have been a pause of this process, in which it has lost the run.
		if err := a.Journal.Sync(ctx); err != nil {
			return Because(journal.Halted, "%w", err)
		}
		if a.isCleared() || round >= mostRounds && time.Since(a.cleared) < staleAfter {
			return nil
		}
	}
}
