package vm

import (
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file asks the operations who has stopped or started a VM, where a read and the journal leave that open.

func (m *mover) startedByAnother(ctx context.Context, stop journal.Step) bool {
	if m.askedAbout == stop.RequestID {
		return false
	}
	m.askedAbout = stop.RequestID
	return m.followedBy(ctx, stop, fleet.StartOperation)
}

// stoppedByAnother reports whether the VM is stopped, and not by a stop of ours that was never seen to act.
func (m *mover) stoppedByAnother(ctx context.Context, ours journal.Step) bool {
	if m.vm == nil || m.vm.Status != fleet.Stopped {
		return false
	}
	// This allows for a stop that was queued, and for the two clocks.
	const slack = time.Hour
	latest := ours.Began.Add(m.StepTimeout() + m.entry.Grace() + slack)
	if time.Now().After(latest) && m.vm.LastStop.After(latest) {
		return true
	}
	// A list that cannot be read is no evidence.
	operations, _ := m.Operations(ctx, m.entry.ZonePlace(), true)
	operations = fleet.OperationsOn(m.vm.Ref, m.vm.LastStart, operations)
	// If ours is not listed, they all count, but for our earlier tries.
	afterOurs := 1 + slices.IndexFunc(operations, func(o fleet.Operation) bool { return o.RequestID == ours.RequestID })
	return slices.ContainsFunc(operations[afterOurs:], func(o fleet.Operation) bool {
		return o.Type == fleet.StopOperation && !m.isOurStop(o)
	})
}

// observeAfterStep reads the VM. A stop of ours that has failed may have acted all the same, unless someone else's has.
func (m *mover) observeAfterStep(ctx context.Context) error {
	if err := m.observe(ctx); err != nil || m.vm == nil {
		return err
	}
	last, _ := m.Track().LastStep()
	if m.power() == stoppedByUs && m.stoppedInOurPlace(ctx, last) {
		m.notePowerState(journal.AsFound)
	}
	return nil
}

// stoppedInOurPlace reports whether the step is a stop that failed or never showed, and someone else has stopped the VM.
func (m *mover) stoppedInOurPlace(ctx context.Context, step journal.Step) bool {
	isUnprovenStop := step.Name == plan.Stop && (step.Error != "" || step.Doubted)
	return isUnprovenStop && m.stoppedByAnother(ctx, step)
}

func (m *mover) stoppedByAnotherSince(ctx context.Context, start journal.Step) bool {
	return m.followedBy(ctx, start, fleet.StopOperation)
}

// followedBy reports whether the operations show one of the type after a step of ours. A list that cannot be read shows none.
func (m *mover) followedBy(ctx context.Context, step journal.Step, operationType string) bool {
	operations, _ := m.Operations(ctx, m.entry.ZonePlace(), true)
	operations = fleet.OperationsOn(m.entry.Ref, time.Time{}, operations)
	ours := slices.IndexFunc(operations, func(o fleet.Operation) bool { return o.Name == step.Operation })
	return ours >= 0 && slices.ContainsFunc(operations[ours+1:], func(o fleet.Operation) bool {
		// A VM can read as stopped before its stop is done.
		acted := o.Done || operationType == fleet.StopOperation
		return o.Type == operationType && acted && !transport.IsOurRequestID(o.RequestID)
	})
}

// stoppedByALostStep reports whether a request of ours has stopped the VM although no journal
// has it, as when this one has lost its last lines.
func (m *mover) stoppedByALostStep(ctx context.Context) bool {
	_, claimed := m.History.Claims[m.Subject]
	if m.vm == nil || m.power() != stoppedByOthers || claimed || m.takenBy != "" {
		return false
	}
	// A list that cannot be read is no evidence.
	operations, _ := m.Operations(ctx, m.entry.ZonePlace(), false)
	stop, found := fleet.StopSinceLastStart(m.vm, operations)
	return found && transport.IsOurRequestID(stop.RequestID)
}

// stoppedByItsOwner checks a VM that seems to be down from our stop, since the read may lag behind a start and another stop.
func (m *mover) stoppedByItsOwner(ctx context.Context) bool {
	if m.vm == nil || m.power() != stoppedByUs {
		return false
	}
	// Without a step in the journal, only the plan says that we have stopped it.
	_, isJournaled := m.Track().LastStep()
	if isJournaled {
		// The journal is seldom outdated, and the VM is down.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Second)
		defer cancel()
	}
	// A list that cannot be read is no evidence.
	operations, _ := m.Operations(ctx, m.entry.ZonePlace(), false)
	if isJournaled && !m.listsOurStop(operations) {
		// Without ours to compare with, another stop counts only if the VM was started in between.
		operations = fromUnseenStart(m.vm, operations)
	}
	return fleet.OwnerStoppedFirst(m.vm, operations)
}

// listsOurStop reports whether a stop in the journal is among the VM's operations since its last start.
func (m *mover) listsOurStop(operations []fleet.Operation) bool {
	return slices.ContainsFunc(fleet.OperationsOn(m.vm.Ref, m.vm.LastStart, operations), m.isOurStop)
}

func (m *mover) isOurStop(operation fleet.Operation) bool {
	isJournaled := slices.ContainsFunc(m.Track().Steps, func(step journal.Step) bool { return step.RequestID == operation.RequestID })
	return operation.Type == fleet.StopOperation && isJournaled
}

// fromUnseenStart gives the VM's operations from the first start that its read does not show, or none.
func fromUnseenStart(vm *fleet.VM, operations []fleet.Operation) []fleet.Operation {
	operations = fleet.OperationsOn(vm.Ref, vm.LastStart, operations)
	for i, operation := range operations {
		if operation.Type == fleet.StartOperation && operation.Accepted.After(vm.LastStart) {
			return operations[i:]
		}
	}
	return nil
}
