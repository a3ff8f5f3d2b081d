package resource

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Job is a resource's engine.Work.
type Job struct {
	*engine.Attempt
	Cloud *google.Cloud
	// Planned is the resource as the run planned it, in a rollback too. Approved is what this attempt may do.
	Planned, Approved *plan.Resource
	// BorrowedSettings are what is borrowed. A mover changes them, and then calls RecordBorrowed.
	BorrowedSettings journal.BorrowedSettings
	// Await, if set, replaces Compute's operations.wait.
	Await func(ctx context.Context, operation fleet.Operation) (fleet.Operation, error)

	mover Mover
	// fenced is set in the rollback of a write that was never seen to end, and could
	// still land. Its undo is then sent although the resource reads as it was.
	fenced bool
}

// Drift is the error of a resource that is at no point of its planned move.
func (j *Job) Drift(change string) error {
	failure := engine.Because(journal.SomeoneChanged, "%s", change)
	failure.Finding = &diag.Finding{
		Code: diag.Drift, Severity: diag.Blocker,
		Message: j.Name + " has changed: " + change + ".", Remedy: "It was not touched. Plan again.",
	}
	return failure
}

// IsDrift reports whether an error came from Drift.
func IsDrift(err error) bool { return engine.CauseOf(err) == journal.SomeoneChanged }

// Inspect is the first point of the gate.
func (j *Job) Inspect(ctx context.Context) error {
	if j.Action == plan.Restore {
		// What was borrowed is given back whatever else has changed.
		return nil
	}
	return j.mover.Inspect(ctx)
}

// Refused gives the result of a resource that the gate did not let begin.
func (j *Job) Refused(_ context.Context, refusal error) journal.Result {
	return engine.Untouched(refusal)
}

// RecordBorrowed journals the borrowed settings. The next intent's sync makes them durable.
func (j *Job) RecordBorrowed() {
	j.BorrowedSettings.Serial++
	j.Record(journal.Record{Kind: journal.Borrowed, BorrowedSettings: new(j.BorrowedSettings.Clone())})
}

// Run moves the resource, or puts it back.
func (j *Job) Run(ctx context.Context) journal.Result {
	if run := j.History.WrittenBy[j.Subject]; run != "" && j.Continues {
		// Whatever was borrowed has passed to that run too.
		return journal.Result{Outcome: journal.Incomplete, Cause: journal.AnotherRun, Reason: "run " + run + " has worked on it since"}
	}
	changedBefore := j.Track().Changed
	if err := j.settleInFlight(ctx); err != nil {
		return journal.Result{Outcome: journal.Unknown, Cause: journal.NotSeen, Reason: err.Error()}
	}
	j.fenced = j.Direction == journal.Back && slices.ContainsFunc(j.Track().Steps, func(s journal.Step) bool { return s.Unseen })
	j.Begin(journal.Record{Direction: j.Direction, Resource: j.Approved})
	j.BorrowedSettings = j.History.BorrowedSettings(j.Planned, j.Track(), j.Planned)

	remark, err := j.mover.Move(ctx)
	wrote := slices.ContainsFunc(j.Track().OwnSteps(), leavesATrace)
	switch {
	case err == nil:
		return journal.Result{Outcome: j.Direction.Success(), Reason: remark}
	case engine.IsUnknown(err):
		return journal.Result{Outcome: journal.Unknown, Cause: journal.NotSeen, Reason: err.Error()}
	case IsDrift(err) && j.Direction == journal.Back && j.Action == plan.Restore:
		// What was borrowed has been given back, and the rest is its owner's now.
		return journal.Result{Outcome: journal.Incomplete, Cause: journal.SomeoneChanged, Reason: err.Error(), Excused: true}
	case wrote || changedBefore:
		return journal.Result{Outcome: journal.Incomplete, Cause: engine.CauseOf(err), Reason: err.Error(), Unfinished: !IsDrift(err)}
	}
	return engine.Untouched(err)
}

// Consented has the consent that the plan showed a use for, and this command's own.
func (j *Job) Consented() plan.Want {
	return plan.Want{Consent: j.Approved.Want.ForShown(j.Approved.Findings).Plus(j.Granted)}
}

// leavesATrace reports whether a step has changed anything. A pool whose creation
// failed is there all the same, and a cordon that failed may have closed some nodes.
func leavesATrace(s journal.Step) bool {
	return s.Succeeded() || s.Name == plan.CreatePool && s.Operation != "" || s.Name == plan.Cordon
}

// settleInFlight waits for a step that an earlier command left. If that failed or
// was never sent, the move finds its effect missing and sends it anew.
func (j *Job) settleInFlight(ctx context.Context) error {
	left, inFlight := j.Track().InFlight()
	if !inFlight {
		return nil
	}
	s := engine.Step{
		Name: left.Name, Scope: j.Planned.Place(), Await: j.Await,
		Took: func(context.Context) (bool, error) { return false, nil },
	}
	if left.Name == plan.CopyTemplate {
		s.Scope = gce.ScopeOf(j.Planned.Template)
	}
	if err := j.Settle(ctx, s, left); engine.IsUnknown(err) {
		return err
	}
	return nil
}

// Ensure takes a step unless its effect is there, and reads the effect back. borrow, if
// not nil, is called before each try, to put on record what the step is about to change.
func (j *Job) Ensure(ctx context.Context, s engine.Step, borrow func()) error {
	const mostTries = 5
	// A step that gives something back needs no gate.
	s.Gated = !s.Rescues
	var failure error
	for try := range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond}) {
		if took, err := s.Took(ctx); err != nil || took && (try > 1 || !j.fenced) {
			return err
		}
		if borrow != nil {
			borrow()
		}
		failure = j.Perform(ctx, s)
		if failure == nil {
			return j.readBack(ctx, s)
		}
		class := fleet.ClassOf(failure)
		mayPass := class == fleet.Stale || class == fleet.Exists || class == fleet.NotReady
		if !mayPass || try == mostTries {
			break
		}
	}
	// A refused operation can leave half an effect, such as a pool with no nodes. Any other failure may hide a whole one.
	if class := fleet.ClassOf(failure); class != "" && class != fleet.Refused && !engine.IsUnknown(failure) {
		if took, err := s.Took(ctx); err == nil && took {
			return nil
		}
	}
	return failure
}

// readBack keeps reading, since a finished operation outranks a read that does not show it yet.
func (j *Job) readBack(ctx context.Context, s engine.Step) error {
	for range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond, Within: j.StepTimeout()}) {
		if took, err := s.Took(ctx); err != nil || took {
			return err
		}
	}
	return engine.Unknown(string(s.Name)+" has finished, but does not show", fmt.Errorf("%s reads as before", j.Name))
}
