package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// vmStep is a step whose effect shows on the VM.
type vmStep struct {
	step
	shows func(vm *fleet.VM) bool
}

// next names the step that leads from the VM as last read towards the goal.
func (a *attempt) next(goal fleet.Settings) (name journal.StepName, arrived bool) {
	vm := a.vm
	switch {
	case vm.Settings.Equal(goal) && (vm.Status != fleet.Stopped || a.entry.Action != plan.Restart):
		return "", true
	case vm.Settings.Equal(goal):
		return journal.Start, false
	case a.entry.Action == plan.Live:
		return journal.MoveLive, false
	case vm.Status != fleet.Stopped:
		return journal.Stop, false
	// A platform and affinities may not be set together: one is cleared before
	// the other is written.
	case vm.MinCPUPlatform != goal.MinCPUPlatform && (goal.MinCPUPlatform == "" || vm.SameScheduling(goal)):
		return journal.SetPlatform, false
	}
	return journal.SetScheduling, false
}

// stepFor declares a step. Its request is built from the latest read of the VM.
func (a *attempt) stepFor(name journal.StepName, goal fleet.Settings) vmStep {
	e, cloud := a.entry, a.Cloud
	s := vmStep{step: step{name: name, scope: e.ZonePlace(), rescue: e.Action == plan.Restart && name != journal.Stop, find: a.findOperation}}
	switch name {
	case journal.Stop:
		s.queues, s.grace = true, a.grace()
		sent := map[string]bool{}
		s.send = func(ctx context.Context, id string) (fleet.Operation, error) {
			var discard *bool
			if e.LocalSSDs > 0 {
				discard = e.Want.DiscardLocalSSD
			}
			// Only a new request may be withdrawn: one that is sent again may have been applied.
			if a.before != nil && a.track().Cause == "" && !sent[id] {
				ctx = wire.WithVeto(ctx, a.veto)
			}
			sent[id] = true
			return cloud.Stop(ctx, e.Ref, discard, id)
		}
		s.shows = func(vm *fleet.VM) bool { return vm.Status == fleet.Stopped }
	case journal.SetPlatform:
		s.send = func(ctx context.Context, id string) (fleet.Operation, error) {
			return cloud.SetPlatform(ctx, e.Ref, goal.MinCPUPlatform, id)
		}
		s.shows = func(vm *fleet.VM) bool { return vm.MinCPUPlatform == goal.MinCPUPlatform }
	case journal.SetScheduling:
		s.send = func(ctx context.Context, id string) (fleet.Operation, error) {
			return cloud.SetScheduling(ctx, a.vm, goal, id)
		}
		s.shows = func(vm *fleet.VM) bool { return vm.SameScheduling(goal) }
	case journal.MoveLive:
		s.send = func(ctx context.Context, id string) (fleet.Operation, error) {
			a.before = a.vm
			return cloud.MoveLive(ctx, a.vm, goal.Affinities, id)
		}
		s.shows = func(vm *fleet.VM) bool { return vm.SameScheduling(goal) }
	default:
		s.send = func(ctx context.Context, id string) (fleet.Operation, error) { return cloud.Start(ctx, e.Ref, id) }
		s.shows = func(vm *fleet.VM) bool { return vm.Status == fleet.Running }
	}
	s.took = func(ctx context.Context) (bool, error) {
		// A VM that is gone ends the step too; the next read says so.
		if err := a.observe(ctx); err != nil && !errors.Is(err, errGone) {
			return false, err
		} else if err != nil {
			return true, nil
		}
		return s.shows(a.vm), nil
	}
	return s
}

func (a *attempt) grace() time.Duration { return time.Duration(a.entry.GracefulSeconds) * time.Second }

// findOperation reads the whole list, because filtering it by request id is not
// known to work, and an empty answer would be taken for "never sent".
func (a *attempt) findOperation(ctx context.Context, requestID string) (fleet.Operation, bool, error) {
	operations, err := a.Cloud.Operations(ctx, a.entry.ZonePlace())
	at := slices.IndexFunc(operations, func(o fleet.Operation) bool { return o.RequestID == requestID })
	if at < 0 {
		at = slices.IndexFunc(operations, func(o fleet.Operation) bool { return !o.Done && o.Concerns(a.entry.Ref) })
	}
	if at < 0 {
		return fleet.Operation{}, false, err
	}
	return operations[at], true, nil
}

// reserveStep has no undo: releasing an address could lose it for good.
func (a *attempt) reserveStep(promotion plan.Promotion) step {
	region := a.entry.RegionPlace()
	return step{
		name: journal.Reserve, detail: promotion.Name, scope: region,
		send: func(ctx context.Context, id string) (fleet.Operation, error) {
			return a.Cloud.Reserve(ctx, a.entry.Ref, promotion.Name, promotion.ExternalIP, id)
		},
		took: func(ctx context.Context) (bool, error) {
			addresses, err := a.Cloud.Addresses(ctx, region)
			return slices.ContainsFunc(addresses, func(reserved fleet.Address) bool { return reserved.Address == promotion.Address }), err
		},
	}
}

// reserveAddresses returns only once each address has been read back as reserved.
func (a *attempt) reserveAddresses(ctx context.Context) error {
	for _, promotion := range a.entry.Reserve {
		s := a.reserveStep(promotion)
		failure := a.perform(ctx, s)
		if isUnknown(failure) {
			return failure
		}
		readCtx, cancel := context.WithTimeout(ctx, a.stepTimeout())
		reserved, err := s.took(readCtx)
		cancel()
		if !reserved {
			return cmp.Or(failure, err, errors.New("address "+promotion.Address+" does not read back as reserved"))
		}
	}
	return nil
}
