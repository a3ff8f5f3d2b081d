package engine

import (
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

func (a *Attempt) hookDetails(vm *fleet.VM, direction journal.Direction) guard.Details {
	details := guard.Details{VM: vm, HAGroup: a.HAGroup, Run: a.Journal.Run().ID, Direction: string(direction)}
	if planned := a.plannedEntry(vm.Ref); planned != nil {
		details.Wave = planned.Wave
	}
	return details
}

// runHook journals a hook's run, under the VM that it is about.
func (a *Attempt) runHook(name journal.Hook, vm *fleet.VM, run func() error) error {
	subject := vm.Ref.String()
	a.Journal.Append(journal.Record{
		Kind: journal.HookBegan, Subject: subject, Hook: name,
		Timestamps: journal.TimestampsOf(vm), Settings: &vm.Settings,
	})
	err := run()
	ended := journal.Record{Kind: journal.HookEnded, Subject: subject, Hook: name}
	if err != nil {
		ended.Error = err.Error()
	}
	a.Journal.Append(ended)
	return err
}

// RunPreStop runs the pre-stop hook, once the journal says so: it may fail a service over.
func (a *Attempt) RunPreStop(ctx context.Context, vm *fleet.VM) error {
	return a.runHook(journal.PreStop, vm, func() error {
		if a.Journal.Sync(ctx) != nil {
			return a.Ended(ctx)
		}
		if err := a.Hooks.RunPreStop(ctx, a.hookDetails(vm, a.Direction), a.StepTimeout()); err != nil {
			return &Failure{Cause: causeOfHook(ctx, journal.PreStopFailed), Err: err}
		}
		return nil
	})
}

// CheckHealth waits for a VM to pass the health check.
func (a *Attempt) CheckHealth(ctx context.Context, vm *fleet.VM, direction journal.Direction) error {
	err := a.runHook(journal.HealthCheck, vm, func() error { return a.Hooks.AwaitHealth(ctx, a.hookDetails(vm, direction)) })
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.health == nil {
		a.health = map[string]healthResult{}
	}
	a.healthChecks++
	a.health[vm.Ref.String()] = healthResult{passed: err == nil, at: time.Now(), serial: a.healthChecks}
	if err != nil {
		return &Failure{Cause: causeOfHook(ctx, journal.Unhealthy), Err: err}
	}
	return nil
}

// causeOfHook keeps a hook that was cut short from counting as one that failed.
func causeOfHook(ctx context.Context, failed journal.Cause) journal.Cause {
	if ctx.Err() != nil {
		return journal.Interrupted
	}
	return failed
}

// healthResult is how a health check ended, and when.
type healthResult struct {
	passed bool
	at     time.Time
	// serial orders the checks where the clock cannot.
	serial int
}

// comeToGate has every partner checked anew.
func (a *Attempt) comeToGate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cameToGate, a.checksBeforeGate = time.Now(), a.healthChecks
}

// healthSoFar gives the VM's latest health check in this command.
func (a *Attempt) healthSoFar(subject string) (result healthResult, checked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	result, checked = a.health[subject]
	return result, checked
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
