package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file makes the calls of guards. Each is journalled under the VM that it is about.

// detailsOf describes a VM to a guard. A partner is described with the HA group of the VM on whose behalf it is checked.
func (e *Engine) detailsOf(vm *fleet.VM, onBehalfOf fleet.Ref, direction journal.Direction) guard.Details {
	details := guard.Details{VM: vm, HAGroup: e.plannedEntry(onBehalfOf).HAGroup, Run: e.Journal.Run().ID, Direction: direction, Compute: e.Compute}
	if planned := e.plannedEntry(vm.Ref); planned != nil {
		details.Wave = planned.Wave
	}
	return details
}

func (a *Attempt) detailsAbout(vm *fleet.VM, direction journal.Direction) guard.Details {
	details := a.detailsOf(vm, a.Ref(), direction)
	details.Compute = a.Compute
	return details
}

// call makes one call. began has the moment, and whatever else the journal is to know of it.
func (e *Engine) call(ctx context.Context, g guard.Guard, began journal.Record, about guard.Details) (report guard.Report, err error) {
	began.Kind, began.Subject, began.Hook = journal.HookBegan, about.VM.Ref.String(), g.Name
	began.Timestamps, began.Settings = journal.TimestampsOf(about.VM), &about.VM.Settings
	e.Journal.Append(began)
	if err = e.writeDownCall(ctx, began.Moment); err == nil {
		if report, err = g.At(began.Moment)(ctx, about); err != nil {
			err = &Failure{Cause: causeOfGuard(ctx, began.Moment), Err: err}
		}
	}
	ended := journal.Record{
		Kind: journal.HookEnded, Subject: began.Subject, Hook: g.Name, Evidence: report.Evidence, Inconclusive: report.Inconclusive,
	}
	if err != nil {
		ended.Error, ended.Inconclusive = err.Error(), CauseOf(err) == journal.Interrupted
	}
	e.Journal.Append(ended)
	return report, err
}

// writeDownCall has a call with an effect, such as a failover, wait until the journal has it. An undo brings service back, so it is a rescue.
func (e *Engine) writeDownCall(ctx context.Context, moment journal.Moment) error {
	switch {
	case moment == journal.Undo:
		return e.Journal.SyncForRescue(ctx, journal.LongestWait)
	case moment == journal.Before && e.Journal.Sync(ctx) != nil:
		return e.Ended(ctx)
	}
	return nil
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

// Observe has the guards note how a VM is before its stop. isPrepared is set for the second look, which follows PrepareStop.
func (a *Attempt) Observe(ctx context.Context, vm *fleet.VM, baseline *fleet.Baseline, isPrepared bool) {
	about := a.detailsAbout(vm, a.Direction)
	about.IsPrepared, about.Sets = isPrepared, a.sets(plan.Shown)
	for _, g := range a.Guards {
		if g.Observe != nil {
			g.Observe(ctx, about, baseline)
		}
	}
}

// PrepareStop makes the calls that come before a VM's stop, until one fails.
func (a *Attempt) PrepareStop(ctx context.Context, vm *fleet.VM) error {
	for _, g := range a.Guards.At(journal.Before) {
		if _, err := a.call(ctx, g, journal.Record{Moment: journal.Before, NeedsUndo: a.needsUndo()}, a.detailsAbout(vm, a.Direction)); err != nil {
			return err
		}
	}
	return nil
}

// needsUndo reports whether what the attempt does is to be followed by the guards' undo.
func (a *Attempt) needsUndo() bool {
	movesVM := a.Kind == plan.KindVM && !a.CleansUp && a.Action != plan.Label
	return movesVM && (a.Guards.Undoes() || a.Withheld.PostMove)
}

// CheckHealth waits for the attempt's own VM to pass every check. Those about a start are left out if it has had none.
func (a *Attempt) CheckHealth(ctx context.Context, vm *fleet.VM, direction journal.Direction) error {
	a.Compute.EndWriting()
	calls, began := a.Compute.CallsUsed(), time.Now()
	err := a.check(ctx, vm, direction, journal.Record{NeedsUndo: a.needsUndo()}, a.Action == plan.Restart)
	// These calls are no part of any step.
	a.callsAtLastWrite, a.checkCalls, a.checkTime = 0, a.Compute.CallsUsed()-calls, time.Since(began)
	return err
}

// check calls the guards in order, until one fails. began has what the journal is to know of each call.
func (a *Attempt) check(ctx context.Context, vm *fleet.VM, direction journal.Direction, began journal.Record, judgesStart bool) (err error) {
	defer func() { a.noteHealth(vm, err) }()
	about, hasChecked := a.detailsAfterStart(vm, direction), false
	began.Moment = journal.After
	for _, g := range a.Guards.At(journal.After) {
		if g.JudgesStart && !judgesStart || g.Applies != nil && !g.Applies(about) {
			continue
		}
		report, err := a.call(ctx, g, began, about)
		if err != nil {
			return err
		}
		about.HasEvidence, hasChecked = about.HasEvidence || !report.Inconclusive && !report.OfCluster, true
	}
	if judgesStart && hasChecked {
		a.Journal.Append(journal.Record{Kind: journal.Ready, Subject: vm.Ref.String(), Timestamps: journal.TimestampsOf(vm)})
	}
	return nil
}

// detailsAfterStart says when the VM was stopped and started, and what some run has seen of it before.
func (a *Attempt) detailsAfterStart(vm *fleet.VM, direction journal.Direction) guard.Details {
	about, track := a.detailsAbout(vm, direction), a.Journal.Track(vm.Ref.String())
	about.HasHook, about.Started, about.Stopped = a.Guards.HasHook(), vm.LastStart, vm.LastStop
	about.HasPartners = len(a.PartnerSets) > 0
	if absence, isOut := a.History.Out[vm.Ref.String()]; isOut {
		about.IsOut, about.Baseline = true, absence.Baseline
	}
	if track.IsOut() || vm.Ref == a.Ref() && a.begun {
		about.IsOut, about.Baseline = true, track.Baseline.Or(about.Baseline)
	}
	// Google's clock may differ from ours, so the journal's times are better where it has them.
	if stop, start := track.LastRestart(); track.Power == journal.StartedByUs && !track.Mark.StartedSince(vm) && !start.Ended.IsZero() {
		about.Started, about.Stopped = start.Ended, cmp.Or(stop.Ended, start.Began)
	}
	if now := time.Now(); about.Started.After(now) || about.Started.IsZero() && about.IsOut {
		about.Started = now
	}
	if about.Stopped.After(about.Started) || about.Stopped.IsZero() {
		about.Stopped = about.Started
	}
	return about
}

// undo makes the calls that are owed for a VM, the last guard's first. What fails stays owed.
func (e *Engine) undo(ctx context.Context, item plan.Item, direction journal.Direction, outcome journal.Outcome) {
	if ctx.Err() != nil || !e.Guards.Undoes() || !e.Journal.Track(item.Subject).OwesUndo {
		return
	}
	vm, err := e.Compute.WithPatience(time.Minute).VM(ctx, item.Ref())
	if err != nil {
		// The undo is owed even for a VM that has gone.
		vm = &fleet.VM{Ref: item.Ref()}
	}
	about := e.detailsOf(vm, vm.Ref, direction)
	about.Outcome = outcome
	for _, g := range slices.Backward(e.Guards.At(journal.Undo)) {
		if _, err := e.call(ctx, g, journal.Record{Moment: journal.Undo}, about); err != nil {
			e.failedUndos.Store(item.Subject, true)
			e.Log(fmt.Sprintf("%s: %v; it is still owed", e.Names.Item(item), err))
			return
		}
	}
}

// UndoWhatIsOwed is for what a crash, or a skip, has left. It comes after the rescue, so that it keeps no VM down.
// It does not repeat a call that has failed in this command.
func (e *Engine) UndoWhatIsOwed(ctx context.Context) {
	run := e.Journal.Run()
	for _, item := range run.Plan.Items() {
		if _, hasFailed := e.failedUndos.Load(item.Subject); !hasFailed && e.Journal.IsAway(item.Subject) {
			e.undo(ctx, item, cmp.Or(run.Track(item.Subject).Direction, run.Session().Direction), run.Outcome(item.Subject))
		}
	}
}
