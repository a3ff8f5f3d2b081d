package journal

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file has what a journal knows of the calls of guards.

// Hook names a guard.
type Hook string

// The guards.
const (
	PreStop      Hook = "pre-stop"
	HealthCheck  Hook = "health-check"
	PostMove     Hook = "post-move"
	Boot         Hook = "boot"
	LoadBalancer Hook = "load-balancer"
	// Settle watches a VM of which no check has told anything.
	Settle Hook = "settle"
)

var hooks = []Hook{PreStop, HealthCheck, PostMove, Boot, LoadBalancer, Settle}

// Moment says which of a guard's calls is made.
type Moment string

// The moments.
const (
	Before Moment = "before"
	After  Moment = "after"
	Undo   Moment = "undo"
)

// HookResult is how a call has ended.
type HookResult string

// The results. A call that was cut short is inconclusive too.
const (
	HookPassed       HookResult = "passed"
	HookFailed       HookResult = "failed"
	HookInconclusive HookResult = "unknown"
)

// HookRun is one call of a guard.
type HookRun struct {
	Hook     Hook       `json:"hook"`
	Moment   Moment     `json:"moment"`
	Began    time.Time  `json:"began"`
	Ended    time.Time  `json:"ended,omitzero"`
	Result   HookResult `json:"result"`
	Error    string     `json:"error,omitempty"`
	Evidence string     `json:"evidence,omitempty"`
	// ForPartner marks a check that a partner's gate asked for, and PutBack one that followed the undo of a move.
	ForPartner bool `json:"forPartner,omitempty"`
	PutBack    bool `json:"putBack,omitempty"`

	needsUndo bool
	mark      fleet.StartMark
	settings  fleet.Settings
	// steps is how many steps came before it.
	steps int
}

// Passed reports whether the call was seen to end, and found nothing wrong.
func (h HookRun) Passed() bool { return !h.Ended.IsZero() && h.Error == "" }

// LastRunAt finds the latest call at a moment, of any guard.
func (t Track) LastRunAt(moment Moment) (HookRun, bool) {
	for _, run := range slices.Backward(t.Hooks) {
		if run.Moment == moment {
			return run, true
		}
	}
	return HookRun{}, false
}

// HasPassed reports whether the VM has passed a guard's check since it was last started or moved.
func (t Track) HasPassed(guard Hook, vm *fleet.VM) bool {
	mayHaveMoved := func(step Step) bool { return step.MayHaveActed() && !step.Name.IsAside() }
	return slices.ContainsFunc(t.Hooks, func(run HookRun) bool {
		unmoved := run.settings.Equal(vm.Settings) && !slices.ContainsFunc(t.Steps[run.steps:], mayHaveMoved)
		return run.Hook == guard && run.Moment == After && run.Passed() && unmoved && !run.mark.StartedSince(vm)
	})
}

// LeftPreStopRun reports whether a guard that has no undo has prepared the VM for a stop that never came.
func (t Track) LeftPreStopRun() bool {
	run, ran := t.LastRunAt(Before)
	isStop := func(s Step) bool { return s.Name == plan.Stop && s.MayHaveActed() }
	return ran && !run.needsUndo && !slices.ContainsFunc(t.Steps[run.steps:], isStop)
}

// OwnChecks gives the latest run of each check in the latest attempt. Those of an undo count only if the move got to none.
func (t Track) OwnChecks() (checks []HookRun) {
	for _, run := range t.Hooks[t.firstHook:] {
		at := slices.IndexFunc(checks, func(earlier HookRun) bool { return earlier.Hook == run.Hook })
		switch {
		case run.Moment != After || run.ForPartner || run.PutBack && len(checks) > 0 && !checks[0].PutBack:
		case at >= 0:
			// The checks have begun again, so those that followed this one are out of date.
			checks = append(checks[:at], run)
		default:
			checks = append(checks, run)
		}
	}
	return checks
}

// IsOut reports whether the run has asked the VM to stop, and has not seen it pass its checks since.
func (t Track) IsOut() bool { return !t.outSince.IsZero() }

// IsReady reports whether the VM has passed its checks since it was last started.
func (t Track) IsReady(vm *fleet.VM) bool {
	return !t.IsOut() && t.readyMark != nil && !t.readyMark.StartedSince(vm)
}

func (t *Track) beginHook(record Record) {
	t.Hooks = append(t.Hooks, HookRun{
		Hook: record.Hook, Moment: record.Moment, Began: record.Time, Result: HookInconclusive,
		ForPartner: record.ForPartner, PutBack: t.Phase == Undoing && record.Moment == After && !record.ForPartner,
		needsUndo: record.NeedsUndo, mark: record.mark(), settings: *record.Settings, steps: len(t.Steps),
	})
}

// endHook looks for the call, since the gates of several partners may be checking one VM.
func (t *Track) endHook(record Record) {
	for i, run := range slices.Backward(t.Hooks) {
		if run.Hook != record.Hook || !run.Ended.IsZero() {
			continue
		}
		run.Ended, run.Error, run.Evidence = record.Time, record.Error, record.Evidence
		switch {
		case record.Inconclusive:
		case record.Error != "":
			run.Result = HookFailed
		default:
			run.Result = HookPassed
		}
		t.Hooks[i], t.OwesUndo = run, t.OwesUndo && (run.Moment != Undo || !run.Passed())
		return
	}
}

func (t *Track) becomeReady(record Record) {
	// A partner's gate may ask long after the attempt, which says nothing of how long the VM took.
	if t.IsOut() && t.Phase.Open() {
		t.UntilReady += record.Time.Sub(t.outSince)
	}
	t.outSince, t.readyMark = time.Time{}, new(record.mark())
}
