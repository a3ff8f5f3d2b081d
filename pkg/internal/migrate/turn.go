package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

const noRoom = "there is no longer room for it on the nodes"

// requeued is the result of a VM that has to wait for others to land first.
var requeued = &journal.Result{Outcome: journal.Pending}

func skipped(reason string) *journal.Result {
	return &journal.Result{Outcome: journal.Skipped, Reason: reason}
}

func blocked(finding plan.Finding) *journal.Result {
	return &journal.Result{Outcome: journal.Blocked, Findings: plan.Findings{finding}}
}

func failed(err error) *journal.Result {
	return &journal.Result{Outcome: journal.Failed, Reason: err.Error()}
}

// takeTurn makes the last checks on a VM, as late as possible, and moves it.
func (a *attempt) takeTurn(ctx context.Context) journal.Result {
	refusal := a.check(ctx)
	if refusal == nil && a.entry.Stops() && a.Hooks.PreStop != "" {
		if err := a.Hooks.RunPreStop(ctx, a.details(), a.stepTimeout()); err != nil {
			return *failed(err)
		}
		// The hook took time, and must not run twice.
		if refusal = a.check(ctx); refusal == requeued {
			refusal = skipped(noRoom)
		}
	}
	if refusal != nil {
		return *refusal
	}
	return a.begin(ctx)
}

// veto says why the run no longer wants this VM stopped; "" if it does.
func (a *attempt) veto(ctx context.Context) string {
	return cmp.Or(a.endReason(ctx), tooLate(a.latest))
}

// check returns why the VM is not to be moved now, or nil.
func (a *attempt) check(ctx context.Context) *journal.Result {
	// A read that is this old is made again.
	const stale = 5 * time.Second
	for {
		if refusal := a.checkSurroundings(ctx); refusal != nil {
			return refusal
		}
		if refusal := a.checkVM(ctx); refusal != nil {
			return refusal
		}
		checked := time.Now()
		for a.inTrouble() && a.veto(ctx) == "" && wire.Sleep(ctx, wire.TroublePoll) == nil {
			continue
		}
		if reason := a.veto(ctx); reason != "" {
			return skipped(reason)
		}
		if time.Since(checked) < stale {
			return nil
		}
	}
}

func (a *attempt) checkSurroundings(ctx context.Context) *journal.Result {
	if a.entry.Action == plan.Offline {
		return nil
	}
	readCtx, cancel := context.WithTimeout(ctx, a.stepTimeout())
	defer cancel()
	switch verdict, err := a.room.confirm(readCtx, a.entry); {
	case err != nil:
		return failed(fmt.Errorf("the room on the nodes could not be read: %w", err))
	case verdict == placement.Wait:
		return requeued
	case verdict == placement.NoRoom:
		return skipped(noRoom)
	}
	for _, partner := range a.Journal.Run().Plan.HAGroups[a.entry.HAGroup] {
		if partner == a.entry.Ref {
			continue
		}
		// A partner that has been deleted since must not rule out the way back for ever.
		if vm, err := a.read(ctx, partner); fleet.ClassOf(err) == fleet.NotFound && a.direction == journal.Back {
			continue
		} else if err != nil {
			return skipped(fmt.Sprintf("its partner %s could not be read: %v", partner.Name, err))
		} else if vm.Status != fleet.Running {
			return skipped(fmt.Sprintf("its partner %s is %s", partner.Name, vm.Status))
		}
	}
	return nil
}

func (a *attempt) checkVM(ctx context.Context) *journal.Result {
	e := a.entry
	vm, err := a.read(ctx, e.Ref)
	switch {
	case fleet.ClassOf(err) == fleet.NotFound:
		return blocked(plan.NotFoundFinding())
	case err != nil:
		return failed(errors.New("the VM could not be read: " + err.Error()))
	}
	a.vm = vm
	if e.Adopted && e.Midway(vm) && vm.Status == e.Status {
		return nil
	}
	if e.Reached(vm) {
		outcome := journal.Unchanged
		if a.direction == journal.Back {
			outcome = journal.RolledBack
		}
		return new(a.result(ctx, outcome, nil))
	}
	if change := cmp.Or(e.Drift(vm), e.AddressDrift(vm)); change != "" {
		return blocked(plan.DriftFinding(change, "It was not touched. Plan again."))
	}
	return nil
}
