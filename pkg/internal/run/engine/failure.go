package engine

import (
	"errors"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Failure is an error with a coded cause.
type Failure struct {
	Cause journal.Cause
	Err   error
	// Finding, if set, is what a plan would have been blocked with.
	Finding *diag.Finding
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

func Because(cause journal.Cause, format string, args ...any) *Failure {
	return &Failure{Cause: cause, Err: fmt.Errorf(format, args...)}
}

// Blocked builds the Failure of an item that is not as it was approved.
func Blocked(cause journal.Cause, finding diag.Finding) *Failure {
	return &Failure{Cause: cause, Err: errors.New(finding.Message), Finding: &finding}
}

// Unknown builds the Failure that means that a step's end, or an item's state, was not seen.
func Unknown(what string, cause error) *Failure {
	return Because(journal.NotSeen, "%s: %w", what, cause)
}

// CauseOf gives an error's cause. One that has none is a step's or a read's that simply failed.
func CauseOf(err error) journal.Cause {
	if err == nil {
		return ""
	}
	if failure, coded := errors.AsType[*Failure](err); coded {
		return failure.Cause
	}
	return journal.StepFailed
}

// IsUnknown reports whether the error leaves the item's state unknown.
func IsUnknown(err error) bool { return CauseOf(err) == journal.NotSeen }

// ErrWaitForRoom sends an item back to the queue, until others have landed.
var ErrWaitForRoom = Because(journal.NoRoom, "it has to wait for others to land")

// ErrAlreadyThere is Work.Inspect's answer about an item that needs no write.
var ErrAlreadyThere = Because(journal.SomeoneChanged, "someone else has moved it already")

// HoldsBack reports whether the cause lies with the run rather than with the item, so that nothing has failed.
func HoldsBack(cause journal.Cause) bool {
	switch cause {
	case journal.PartnerNotReady, journal.HooksMissing, journal.NotApproved, journal.Deadline, journal.FailureBudget,
		journal.NoRoom, journal.Halted, journal.Interrupted, journal.RollbackAsked, journal.AnotherRun:
		return true
	}
	return false
}

// SomeoneElses reports whether the cause is something that another person or run did.
func SomeoneElses(cause journal.Cause) bool {
	return cause == journal.SomeoneStarted || cause == journal.SomeoneStopped || cause == journal.SomeoneChanged || cause == journal.AnotherRun
}

// Untouched is the result of an item that an error stopped before any write.
func Untouched(err error) journal.Result {
	result := journal.Result{Outcome: journal.Failed, Cause: CauseOf(err), Reason: err.Error()}
	failure, _ := errors.AsType[*Failure](err)
	switch {
	case errors.Is(err, ErrWaitForRoom):
		return journal.Result{Outcome: journal.Pending}
	case failure != nil && failure.Finding != nil:
		result.Outcome, result.Reason, result.Findings = journal.Blocked, "", diag.Findings{*failure.Finding}
	case HoldsBack(result.Cause):
		result.Outcome = journal.Skipped
	}
	return result
}
