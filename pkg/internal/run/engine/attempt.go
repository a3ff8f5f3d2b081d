package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Attempt is one try at taking an item from its Before to its After. A rollback
// is an attempt too, on an item that has the two exchanged.
type Attempt struct {
	*Engine
	Task
	// Compute is the engine's client, but spends the calls that are kept for this attempt.
	Compute *gce.Client
	// LastStart is a VM's, as it was last read.
	LastStart time.Time
	work      Work

	// begun is set once the journal has an open attempt for this one to conclude.
	begun bool
	// inherited is set while the attempt only finishes the undo of an earlier command's failure.
	inherited bool
	// isLeftInDoubt is set if a step that was only watched has not shown. Nothing is down for it, so it holds no other item back.
	isLeftInDoubt bool
	// latest is the last moment to begin and keep the deadline; zero if there is none.
	latest time.Time
	// cleared is when the gate was last passed; zero once a step has used that.
	cleared time.Time
	// callsAtLastWrite is how many calls it had made when it sent its latest write.
	callsAtLastWrite int
	// checkCalls and checkTime are what the latest checks of its own VM took.
	checkCalls int
	checkTime  time.Duration
	// roomConfirmed is set once the gate has looked at the nodes for it.
	roomConfirmed bool
	// isPastOwnBoot is set once the gate has seen the end of a boot that an earlier attempt began.
	isPastOwnBoot bool
	// cameToGate is when the attempt last came to the gate, or ended a wait in it, and checksBeforeGate how many health
	// checks had ended by then. Later ones count, so that slow checks of several partners cannot outdate each other for ever.
	cameToGate       time.Time
	checksBeforeGate int
	// hasWaited is set once a check of the partners has taken time, during which anything may have happened.
	hasWaited bool
	// waitedForJournal is how long the journal has kept the item out of service.
	waitedForJournal time.Duration
	// unhealthyPartner is the subject of the partner whose health has held the attempt back.
	unhealthyPartner string
	// endRepair lets others be stopped again.
	endRepair func()
}

func (e *Engine) newAttempt(task Task) *Attempt {
	a := &Attempt{Engine: e, Task: task, Compute: e.Compute, begun: task.Continues, latest: e.Deadline, endRepair: func() {}}
	a.inherited = task.Continues && a.Track().Phase == journal.Undoing
	a.work = task.NewWork(a)
	return a
}

// Track is the item's history so far.
func (a *Attempt) Track() journal.Track { return a.Journal.Track(a.Subject) }

// Record adds a record about the item to the journal.
func (a *Attempt) Record(record journal.Record) {
	record.Subject = a.Subject
	record.NeedsUndo = (record.Kind == journal.Begun || record.Kind == journal.Intended) && a.needsUndo()
	a.Journal.Append(record)
}

// Begin records that the attempt begins, or begins again. The record has what was approved.
func (a *Attempt) Begin(record journal.Record) {
	record.Kind = journal.Begun
	a.begun, a.inherited, a.Direction = true, false, record.Direction
	a.Record(record)
}

// TurnBack records that the attempt is being undone. No other item is disrupted until that is over.
func (a *Attempt) TurnBack(failure error) {
	a.endRepair()
	a.endRepair = a.HoldOthers()
	a.Record(journal.Record{Kind: journal.Reversing, Cause: CauseOf(failure), Error: failure.Error()})
}

// Undoing reports whether the attempt has turned back.
func (a *Attempt) Undoing() bool { return a.begun && a.Track().Phase == journal.Undoing }

// EndRepair lets others be disrupted again, before the attempt concludes.
func (a *Attempt) EndRepair() { a.endRepair() }

// CountFailure counts the attempt against the failure budget before it concludes.
func (a *Attempt) CountFailure() {
	if !a.inherited {
		a.countFailure(a.Subject)
	}
}

// Logf tells the user of the item's progress.
func (a *Attempt) Logf(format string, args ...any) {
	a.Log(a.Names.Item(a.Item) + ": " + fmt.Sprintf(format, args...))
}

// LogWait says what the attempt is waiting for, in the ordinary course of things.
func (a *Attempt) LogWait(words string) { a.LogRoutine(a.Names.Item(a.Item) + ": " + words) }

// takeTurn runs the attempt. A panic becomes an unknown outcome, so that the others in flight still finish.
func (a *Attempt) takeTurn(ctx context.Context) (result journal.Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result = journal.Result{Outcome: journal.Unknown, Cause: journal.InternalError, Reason: fmt.Sprint("internal error: ", cause)}
		}
	}()
	defer a.endLeave()
	result = a.run(ctx)
	if result.Outcome != journal.Pending {
		// The undo may take long, and nothing else is to begin meanwhile if this has ended the run.
		a.heed(result)
		a.undo(ctx, a.Item, a.Direction, result.Outcome)
	}
	return result
}

func (a *Attempt) run(ctx context.Context) journal.Result {
	if !a.Continues {
		if refusal := a.PassGate(ctx); refusal != nil {
			return a.work.Refused(ctx, refusal)
		}
	}
	return a.work.Run(ctx)
}

func (a *Attempt) releaseRoom(result journal.Result) {
	if a.Booking != nil {
		a.Booking.Release(result)
	}
}

func (a *Attempt) endedWell(result journal.Result) bool {
	return result.Outcome == a.Direction.Success() || result.Outcome == journal.Unchanged
}

// isFailure reports whether a result counts against the failure budget.
func (a *Attempt) isFailure(result journal.Result) bool {
	if a.endedWell(result) || result.Outcome == journal.Skipped || result.Cause == journal.InUse || a.inherited {
		return false
	}
	if a.CleansUp {
		return result.Cause == journal.Unhealthy
	}
	// What happened before this command began is not its failure.
	earlier := SomeoneElses(result.Cause) || HoldsBack(result.Cause) || result.Cause == journal.NoEffect
	return !a.Continues || !earlier
}

// heed lets a result halt the run, or count against its failure budget.
func (a *Attempt) heed(result journal.Result) {
	if result.Outcome.Stranded() && !a.isLeftInDoubt {
		a.halt(a.Name + " is " + string(result.Outcome))
	}
	if a.isFailure(result) && !a.isLeftInDoubt {
		a.countFailure(a.Subject)
	}
}

func (a *Attempt) conclude(result journal.Result) {
	a.heed(result)
	if a.begun {
		seen := journal.Timestamps{LastStart: a.LastStart}
		a.Record(journal.Record{Kind: journal.Concluded, Direction: a.Direction, Result: &result, Timestamps: seen})
	} else {
		a.ConcludeUntried(a.Item, a.Direction, result)
	}
	a.endRepair()
}

// UntilRunEnds gives a context for a wait that is pointless after an interrupt or the deadline.
func (a *Attempt) UntilRunEnds(ctx context.Context) (context.Context, context.CancelFunc) {
	var cancel context.CancelFunc
	if a.Deadline.IsZero() {
		ctx, cancel = context.WithCancel(ctx)
	} else {
		ctx, cancel = context.WithDeadline(ctx, a.Deadline)
	}
	go func() {
		select {
		case <-a.Interrupted:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}
