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
	PreStop     Hook = "pre-stop"
	HealthCheck Hook = "health-check"
)

var hooks = []Hook{PreStop, HealthCheck}

// Moment says which of a guard's calls is made.
type Moment string

// The moments.
const (
	Before Moment = "before"
	After  Moment = "after"
	Undo   Moment = "undo"
)

// HookRun is one call of a guard.
type HookRun struct {
	Hook   Hook      `json:"hook"`
	Moment Moment    `json:"moment"`
	Began  time.Time `json:"began"`
	Ended  time.Time `json:"ended,omitzero"`
	Error  string    `json:"error,omitempty"`

	needsUndo bool
	mark      fleet.StartMark
	settings  fleet.Settings
	// steps is how many steps came before it.
	steps int
}

// Passed reports whether the call was seen to succeed.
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
	return slices.ContainsFunc(t.Hooks, func(run HookRun) bool {
		unmoved := run.settings.Equal(vm.Settings) && !slices.ContainsFunc(t.Steps[run.steps:], Step.MayHaveActed)
		return run.Hook == guard && run.Moment == After && run.Passed() && unmoved && !run.mark.StartedSince(vm)
	})
}

// LeftPreStopRun reports whether a guard that has no undo has prepared the VM for a stop that never came.
func (t Track) LeftPreStopRun() bool {
	run, ran := t.LastRunAt(Before)
	isStop := func(s Step) bool { return s.Name == plan.Stop && s.MayHaveActed() }
	return ran && !run.needsUndo && !slices.ContainsFunc(t.Steps[run.steps:], isStop)
}

// OwedUndos lists the guards whose call before a stop has begun, and has yet to be taken back.
func (t Track) OwedUndos() (owed []Hook) {
	for _, run := range t.Hooks {
		switch {
		case run.needsUndo && !slices.Contains(owed, run.Hook):
			owed = append(owed, run.Hook)
		case run.Moment == Undo && run.Passed():
			owed = slices.DeleteFunc(owed, func(guard Hook) bool { return guard == run.Hook })
		}
	}
	return owed
}
