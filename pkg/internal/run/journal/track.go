package journal

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Phase is where an item is in its run. An attempt that ends down or unknown stays in its phase, to be taken up from there.
type Phase string

// The phases.
const (
	// Waiting means that nothing has been attempted.
	Waiting Phase = ""
	// Moving means on the way to the attempt's After.
	Moving Phase = "moving"
	// Undoing means on the way back to the attempt's Before.
	Undoing Phase = "undoing"
	// Checking means that a VM has its After, and has yet to be found well.
	Checking Phase = "checking"
	// Paused means that a roll or a drain has been left part done, in a state that can last.
	Paused Phase = "paused"
	// Closed means that the latest attempt has its final outcome.
	Closed Phase = "closed"
)

// Open reports whether an attempt has begun and has yet to be closed.
func (p Phase) Open() bool { return p != Waiting && p != Closed }

// Power says who last changed a VM's power state, as far as the journal knows.
type Power string

// The powers.
const (
	// AsFound means that the attempt has neither stopped nor started the VM.
	AsFound Power = ""
	// StopInDoubt means that our stop was accepted and failed, which may still have stopped the VM.
	StopInDoubt Power = "stop-in-doubt"
	StoppedByUs Power = "stopped-by-us"
	StartedByUs Power = "started-by-us"
	// StartedByOthers also stands for a start that cannot be shown to be ours.
	StartedByOthers Power = "started-by-others"
)

// Step is one write, from its intent to its end.
type Step struct {
	Name      plan.Step `json:"step"`
	Detail    string    `json:"detail,omitempty"`
	RequestID string    `json:"requestId"`
	Operation string    `json:"operation,omitempty"`
	User      string    `json:"user,omitempty"`
	Began     time.Time `json:"began"`
	Ended     time.Time `json:"ended,omitzero"`
	Error     string    `json:"error,omitempty"`
	Unseen    bool      `json:"unseen,omitempty"`
	// Undo marks a step on the way back, of a failed move or of a rollback.
	Undo bool `json:"undo,omitempty"`

	// Before is what the VM showed when the step was intended.
	Before Timestamps `json:"-"`
	// Doubted is set if the step succeeded, and no read showed its effect in time.
	Doubted bool `json:"-"`
	// Late is set if Ended is only when a later command looked.
	Late bool `json:"-"`
	// Concluded is set if the command that sent it recorded an outcome next. If not, that command's journal may break off here.
	Concluded bool `json:"-"`
	session   int
}

// Succeeded reports whether the step was seen to end without error.
func (s Step) Succeeded() bool { return !s.Ended.IsZero() && s.Error == "" && !s.Unseen }

// MayHaveActed reports whether the step did, or may yet, change anything.
func (s Step) MayHaveActed() bool { return s.Succeeded() || s.Ended.IsZero() }

// Mark is when the VM had last started as the step was intended.
func (s Step) Mark() fleet.StartMark {
	return fleet.StartMark{LastStart: s.Before.LastStart, At: s.Began}
}

// Track is one item's history in a run.
type Track struct {
	Phase     Phase
	Direction Direction
	// Attempt is the latest move of a VM that was begun, NodeGroup that of a node group, and Resource that of any other item.
	NodeGroup *plan.NodeGroupChange
	Attempt   *plan.Entry
	Resource  *plan.Resource
	// UndoCause and UndoReason say why the attempt last turned back.
	UndoCause  Cause
	UndoReason string
	// Power holds for as long as the VM has not been started since Mark.
	Power Power
	Mark  fleet.StartMark

	Steps []Step
	// FirstStep indexes the first step of the latest attempt.
	FirstStep int
	Hooks     []HookRun
	// Baseline is how the VM was before the run last stopped it.
	Baseline fleet.Baseline
	// OwesUndo is set from when a guard has prepared the VM, or its move has begun, until a guard's undo has passed.
	OwesUndo bool
	// Promotions are the addresses that any attempt set out to reserve.
	Promotions []plan.Promotion
	// BorrowedSettings is nil until the run has recorded any.
	BorrowedSettings *BorrowedSettings
	Purchased        Purchased

	Began, Ended time.Time
	Result
	// Changed is set while there is something for a rollback to put back.
	Changed bool
	// Covered is set once a rollback has included the item. It is then never sent forward again.
	Covered bool
	// Queued is set while the current command has yet to conclude the item.
	Queued bool
	// Downtime sums the times from a request to stop until the VM ran, and UntilReady those until it had passed its checks.
	Downtime, UntilReady time.Duration
	outSince             time.Time
	readyMark            *fleet.StartMark
	// firstHook indexes the first call of a guard since the latest attempt began.
	firstHook int

	// eviction is the plan's, for a VM that is to leave its node.
	eviction  *plan.Eviction
	isOfDrain bool
	// pinHolds is set for good once its pin has had to stay, because removing one had moved a VM.
	pinHolds                 bool
	downSince, borrowedSince time.Time
	// applied is when the item's latest partial apply began; zero in a run that was applied whole.
	applied time.Time
	// borrowedDirection is that of the attempt which last recorded the borrowed settings.
	borrowedDirection Direction
}

// Midway reports whether the item was left inside a move. An open attempt that
// is only incomplete was not: its VM is running, or its roll is paused.
func (t Track) Midway() bool { return t.Phase.Open() && t.Outcome != Incomplete }

// OutOfService reports whether the run has asked a VM to stop, and has not seen it come up since.
func (t Track) OutOfService() bool {
	if step, inFlight := t.InFlight(); inFlight && (step.Name == plan.Stop || step.Name == plan.Start) {
		return true
	}
	foundDown := t.Attempt != nil && t.Attempt.Down && t.Power != StartedByUs
	return t.Outcome == Down && !t.Queued || t.Midway() && (foundDown || !t.downSince.IsZero())
}

// PassedOver reports whether the item was skipped for no reason of its own, but because the run was ending.
func (r Result) PassedOver() bool {
	return r.Outcome == Skipped && slices.Contains([]Cause{Interrupted, Halted, FailureBudget, Deadline}, r.Cause)
}

// LeftHalfChanged reports whether a VM is up with only some of its new settings, as when a write had no effect.
func (t Track) LeftHalfChanged() bool {
	if t.Phase != Closed || !t.Changed || t.Attempt == nil || t.Seen == nil || t.Cause == SomeoneChanged || t.Cause == AnotherRun {
		return false
	}
	return t.Seen.Status == fleet.Running && change.Partway(t.Seen.Settings, t.Attempt)
}

// AwaitsRollback reports whether a rollback has yet to put the item back.
func (t Track) AwaitsRollback() bool { return t.Covered && t.Changed && !t.Excused }

// StaysChanged reports whether the run has changed the item, and no rollback is going to put it back.
func (t Track) StaysChanged() bool { return t.Changed && !t.AwaitsRollback() }

// OwnSteps are those of the latest attempt.
func (t Track) OwnSteps() []Step { return t.Steps[t.FirstStep:] }

// LastStep is the latest attempt's latest step, if it has any.
func (t Track) LastStep() (Step, bool) {
	if own := t.OwnSteps(); len(own) > 0 {
		return own[len(own)-1], true
	}
	return Step{}, false
}

// InFlight returns the step whose end has not been recorded, if there is one.
func (t Track) InFlight() (Step, bool) {
	if n := len(t.Steps); n > 0 && t.Steps[n-1].Ended.IsZero() {
		return t.Steps[n-1], true
	}
	return Step{}, false
}

// GoalOf gives the settings towards which one of the attempt's own steps led.
func (t Track) GoalOf(step Step) fleet.Settings {
	if step.Undo == (t.Direction == Back) {
		return t.Attempt.After
	}
	return t.Attempt.Before
}

// StepTime is how long the latest attempt's steps took together. It is not known
// if the attempt did only part of a move, or a step ended while nobody watched.
func (t Track) StepTime() (total time.Duration, known bool) {
	for _, step := range t.OwnSteps() {
		if step.Late || step.Ended.IsZero() {
			return 0, false
		}
		total += step.Ended.Sub(step.Began)
	}
	return total, len(t.OwnSteps()) > 0 && (t.Attempt == nil || !t.Attempt.Down)
}

// LastRestart gives the steps by which the run last stopped and started the VM. Either may be the zero Step.
func (t Track) LastRestart() (stop, start Step) {
	for _, step := range t.Steps {
		switch {
		case !step.Succeeded():
		case step.Name == plan.Stop:
			stop, start = step, Step{}
		case step.Name == plan.Start:
			start = step
		}
	}
	return stop, start
}

// lastWrite is when the run last began a write that succeeded; zero if it has made none. A resource's
// unanswered write counts too. A VM's does not, since its claim says how to tell from a read.
func (t Track) lastWrite() time.Time {
	for _, step := range slices.Backward(t.Steps) {
		if step.Succeeded() || t.Resource != nil && step.MayHaveActed() {
			return step.Began
		}
	}
	return time.Time{}
}
