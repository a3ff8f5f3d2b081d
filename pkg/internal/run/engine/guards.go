package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file makes the calls of guards. Each is journalled under the VM that it is about.

// detailsOf describes a VM to a guard. A partner is described with the HA group of the VM on whose behalf it is checked.
func (e *Engine) detailsOf(vm *fleet.VM, onBehalfOf fleet.Ref, direction journal.Direction) guard.Details {
	details := guard.Details{VM: vm, HAGroup: e.plannedEntry(onBehalfOf).HAGroup, Run: e.Journal.Run().ID, Direction: direction}
	if planned := e.plannedEntry(vm.Ref); planned != nil {
		details.Wave = planned.Wave
	}
	return details
}

// call makes one call. One that has an effect, such as a failover, waits until the journal has it.
func (e *Engine) call(ctx context.Context, g guard.Guard, moment journal.Moment, about guard.Details) (err error) {
	subject := about.VM.Ref.String()
	e.Journal.Append(journal.Record{
		Kind: journal.HookBegan, Subject: subject, Hook: g.Name, Moment: moment, NeedsUndo: moment == journal.Before && g.Undo != nil,
		Timestamps: journal.TimestampsOf(about.VM), Settings: &about.VM.Settings,
	})
	if moment != journal.After && e.Journal.Sync(ctx) != nil {
		err = e.Ended(ctx)
	} else if err = g.At(moment)(ctx, about); err != nil {
		err = &Failure{Cause: causeOfGuard(ctx, moment), Err: err}
	}
	ended := journal.Record{Kind: journal.HookEnded, Subject: subject, Hook: g.Name}
	if err != nil {
		ended.Error = err.Error()
	}
	e.Journal.Append(ended)
	return err
}

// causeOfGuard keeps a call that was cut short from counting as one that failed.
func causeOfGuard(ctx context.Context, moment journal.Moment) journal.Cause {
	switch {
	case ctx.Err() != nil:
		return journal.Interrupted
	case moment == journal.After:
		return journal.Unhealthy
	}
	return journal.PreStopFailed
}

// callAll calls the guards in order, until one fails.
func (a *Attempt) callAll(ctx context.Context, moment journal.Moment, vm *fleet.VM, direction journal.Direction) error {
	for _, g := range a.Guards.At(moment) {
		if err := a.call(ctx, g, moment, a.detailsOf(vm, a.Ref(), direction)); err != nil {
			return err
		}
	}
	return nil
}

// PrepareStop makes the calls that come before a VM's stop.
func (a *Attempt) PrepareStop(ctx context.Context, vm *fleet.VM) error {
	return a.callAll(ctx, journal.Before, vm, a.Direction)
}

// CheckHealth waits for a VM to pass every check.
func (a *Attempt) CheckHealth(ctx context.Context, vm *fleet.VM, direction journal.Direction) error {
	err := a.callAll(ctx, journal.After, vm, direction)
	a.noteHealth(vm, err == nil)
	return err
}

// hasPassedChecks reports whether the VM has passed them all since it was last started or moved.
func (a *Attempt) hasPassedChecks(vm *fleet.VM) bool {
	track := a.Journal.Track(vm.Ref.String())
	return !slices.ContainsFunc(a.Guards.At(journal.After), func(g guard.Guard) bool { return !track.HasPassed(g.Name, vm) })
}

// undo takes back what the guards did before a VM's stop, the last first. What fails stays owed.
func (e *Engine) undo(ctx context.Context, item plan.Item, outcome journal.Outcome) {
	for _, g := range slices.Backward(e.Guards.At(journal.Undo)) {
		track := e.Journal.Track(item.Subject)
		if ctx.Err() != nil || !slices.Contains(track.OwedUndos(), g.Name) {
			continue
		}
		vm, err := e.Compute.VM(ctx, item.Ref())
		if err != nil {
			// The undo is owed even for a VM that has gone.
			vm = &fleet.VM{Ref: item.Ref()}
		}
		about := e.detailsOf(vm, vm.Ref, cmp.Or(track.Direction, journal.Forward))
		about.Outcome = outcome
		if err := e.call(ctx, g, journal.Undo, about); err != nil {
			e.Log(fmt.Sprintf("%s: %s was not undone: %v", item.Name, g.Name, err))
		}
	}
}

// UndoWhatIsOwed comes last in a command, so that it delays no rescue. It is for what a crash, or a skip, has left.
func (e *Engine) UndoWhatIsOwed(ctx context.Context) {
	for _, item := range e.Journal.Run().Plan.Items() {
		e.undo(ctx, item, e.Journal.Run().Outcome(item.Subject))
	}
}
