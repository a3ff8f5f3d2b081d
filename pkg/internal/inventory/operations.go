package inventory

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file reads what the zones' operations tell of other runs.

// AllOperations reads the whole list of operations of each VM's zone.
func (s *Inventory) AllOperations(ctx context.Context, refs []fleet.Ref) map[fleet.Place]fleet.Reading[[]fleet.Operation] {
	var zones []fleet.Place
	for _, ref := range refs {
		zones = append(zones, ref.ZonePlace())
	}
	return ReadEach(ctx, zones, s.cloud.Operations)
}

// ByVM sorts the operations by their targets. A zone may have many thousands, which each VM must not search through.
func ByVM(lists map[fleet.Place]fleet.Reading[[]fleet.Operation]) map[fleet.Ref][]fleet.Operation {
	operations := map[fleet.Ref][]fleet.Operation{}
	for zone, list := range lists {
		for _, operation := range list.Value {
			target := fleet.Ref{Project: zone.Project, Zone: zone.Location, Name: operation.Target.Name()}
			operations[target] = append(operations[target], operation)
		}
	}
	return operations
}

// ReadOurStops finds those of the VMs that a run has stopped, by its request ids. It returns the lists that it read for that.
func (s *Inventory) ReadOurStops(ctx context.Context, refs []fleet.Ref) map[fleet.Place]fleet.Reading[[]fleet.Operation] {
	const longestKept = 14 * 24 * time.Hour
	stopped := slices.DeleteFunc(slices.Clone(refs), func(ref fleet.Ref) bool {
		vm := s.VMs[ref]
		if vm != nil && vm.Status == fleet.Stopping {
			return false
		}
		return vm == nil || vm.Status != fleet.Stopped || !vm.LastStop.IsZero() && s.Taken.Sub(vm.LastStop) > longestKept
	})
	lists := s.AllOperations(ctx, stopped)
	operations := ByVM(lists)
	for _, ref := range stopped {
		stop, found := fleet.LastStop(s.VMs[ref], operations[ref])
		if found && transport.IsOurRequestID(stop.RequestID) && !fleet.OwnerStoppedFirst(s.VMs[ref], operations[ref]) {
			s.OurStops[ref] = stop
		}
	}
	return lists
}

// PassOver notes a VM that a search has not found, if it is off.
func (s *Inventory) PassOver(vm *fleet.VM) {
	if vm.Status == fleet.Stopped || vm.Status == fleet.Stopping {
		s.passedOver = append(s.passedOver, vm.Ref)
	}
}

// checkPassedOver fails if it could not be read, for now, whether a run has stopped one of those VMs.
func (s *Inventory) checkPassedOver(subjects []plan.Subject) error {
	if slices.ContainsFunc(subjects, func(subject plan.Subject) bool { return subject.Want.AllowUnchecked }) {
		return nil
	}
	for _, vm := range s.passedOver {
		if err := s.Operations[vm.ZonePlace()].Err; fleet.MayPass(err) {
			return fmt.Errorf("cannot tell whether a run has left %s stopped: %w. Try again, or pass --allow-unchecked", vm.Name, err)
		}
	}
	return nil
}

// PassedOver lists the VMs that a search has not found, perhaps only because a move of theirs has begun.
func (s *Inventory) PassedOver() []fleet.Ref { return s.passedOver }

// readLostWrites finds out whether Google took the writes that dead runs did not see answered.
// Where that cannot be told, they count as taken.
func (s *Inventory) readLostWrites(ctx context.Context, vms []*fleet.VM) {
	var inDoubt []fleet.Ref
	for _, vm := range vms {
		if write := s.Claims[vm.Ref.String()].LastWrite; write.Outstanding(vm) && !write.Accepted {
			inDoubt = append(inDoubt, vm.Ref)
		}
	}
	lists := s.AllOperations(ctx, inDoubt)
	for _, ref := range inDoubt {
		write, list := s.Claims[ref.String()].LastWrite, lists[ref.ZonePlace()]
		listed := slices.ContainsFunc(list.Value, func(o fleet.Operation) bool { return o.RequestID == write.RequestID })
		write.Accepted = listed || list.Err != nil
	}
}
