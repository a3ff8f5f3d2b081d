package inventory

import (
	"cmp"
	"context"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// No real listNodes reply has been seen, so this file is right whether or not a
// node lists stopped VMs, gives each VM's use, or names other projects' VMs.

// needsVM reports whether the node's own figures leave a resident's use open.
// They never include GPUs.
func needsVM(group *fleet.NodeGroup, resident fleet.Resident) bool {
	return resident.Shape.VMs == 0 || group.Size.GPUs > 0
}

// unaccounted lists the residents that have to be read, since the node's figures do not show what they take or that they run.
func unaccounted(group *fleet.NodeGroup, node fleet.Node) (refs []fleet.Ref) {
	// A node that does not count all that it lists may be listing stopped VMs.
	countsAll := node.Used().MemoryMB <= node.Consumed.MemoryMB
	for _, resident := range node.Residents {
		if !countsAll || needsVM(group, resident) {
			refs = append(refs, resident.Ref)
		}
	}
	return refs
}

func (s *Inventory) readResidents(ctx context.Context, groups []*fleet.NodeGroup) {
	var refs []fleet.Ref
	for _, group := range groups {
		for _, node := range group.Nodes {
			refs = append(refs, unaccounted(group, node)...)
		}
	}
	// Another project's VMs may be unreadable; the node's figures then have to do.
	_ = s.fetch(ctx, refs, false)
	var unsized []*fleet.VM
	for _, group := range groups {
		for _, node := range group.Nodes {
			unsized = append(unsized, s.noteIdle(group, node)...)
		}
	}
	s.readMachines(ctx, unsized)
	for _, group := range groups {
		group.CapacityUnknown = cmp.Or(group.CapacityUnknown, s.account(group, s.measureKnown))
	}
}

// noteIdle notes which of a node's residents are stopped, as far as they have been read. It returns those whose size the node does not give.
func (s *Inventory) noteIdle(group *fleet.NodeGroup, node fleet.Node) (unsized []*fleet.VM) {
	for _, resident := range node.Residents {
		vm := s.VMs[resident.Ref]
		if vm == nil {
			continue
		}
		s.idle[resident.Ref] = !vm.Status.HoldsRoom()
		if needsVM(group, resident) {
			unsized = append(unsized, vm)
		}
	}
	return unsized
}

func measure(vm *fleet.VM, machine fleet.Machine) fleet.Resident {
	return fleet.Resident{Ref: vm.Ref, Shape: machine.Shape(vm.Traits, vm.MinNodeCPUs), GuestCPUs: machine.CPUs}
}

func (s *Inventory) measureKnown(ref fleet.Ref) (fleet.Resident, bool) {
	if vm := s.VMs[ref]; vm != nil {
		if machine, read := s.Machines[vm.MachineKey()]; read && machine.Err == nil {
			return measure(vm, machine.Value), true
		}
	}
	return fleet.Resident{}, false
}

// account completes the residents of a group's nodes. The error names one whose
// use could not be established.
func (s *Inventory) account(group *fleet.NodeGroup, measured func(fleet.Ref) (fleet.Resident, bool)) (err error) {
	for n := range group.Nodes {
		node := &group.Nodes[n]
		unexplained := node.Consumed
		for i := range node.Residents {
			resident := &node.Residents[i]
			if needsVM(group, *resident) {
				if known, ok := measured(resident.Ref); ok {
					*resident = known
				} else if group.Size.GPUs > 0 || node.Consumed.MemoryMB == 0 {
					err = fmt.Errorf("%s of project %s runs on node %s, and could not be read", resident.Name, resident.Project, node.Name)
				}
			}
			resident.Idle, resident.Shape.VMs = s.isIdle(resident.Ref), 1
			unexplained = unexplained.Minus(fleet.Shape{CPUs: resident.GuestCPUs, MemoryMB: resident.Shape.MemoryMB, LocalSSDGB: resident.Shape.LocalSSDGB})
		}
		if unexplained.MemoryMB > 0 {
			unexplained = unexplained.Max(fleet.Shape{})
			node.Residents = append(node.Residents, fleet.Resident{Shape: unexplained, GuestCPUs: unexplained.CPUs})
		}
	}
	return err
}

// Refresh reads a group's nodes again, during a run.
func (s *Inventory) Refresh(ctx context.Context, old *fleet.NodeGroup) (*fleet.NodeGroup, error) {
	group := *old
	var err error
	if group.Nodes, _, err = s.cloud.Nodes(ctx, group.Ref); err != nil {
		return nil, err
	}
	for _, node := range group.Nodes {
		for _, resident := range node.Residents {
			s.checkSleeper(ctx, resident.Ref)
		}
	}
	// A newcomer that cannot be read is left to the node's own total.
	_ = s.account(&group, func(ref fleet.Ref) (fleet.Resident, bool) {
		if resident, known := s.measureKnown(ref); known {
			return resident, true
		}
		return s.measureNewcomer(ctx, ref)
	})
	return &group, nil
}

// ResidentNames is Refresh without the room that the VMs take.
func (s *Inventory) ResidentNames(ctx context.Context, old *fleet.NodeGroup) (*fleet.NodeGroup, error) {
	group := *old
	var err error
	group.Nodes, err = s.cloud.ResidentNames(ctx, group.Ref)
	return &group, err
}

func (s *Inventory) isIdle(ref fleet.Ref) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.idle[ref]
}

// checkSleeper reads a VM that was stopped when the plan was made and has now appeared on a
// node. Either someone has started it, or the server lists stopped VMs.
func (s *Inventory) checkSleeper(ctx context.Context, ref fleet.Ref) {
	s.mu.Lock()
	_, known := s.idle[ref]
	s.mu.Unlock()
	if vm := s.VMs[ref]; known || vm == nil || vm.Status.HoldsRoom() {
		return
	}
	vm, err := s.cloud.VM(ctx, ref)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle[ref] = err == nil && !vm.Status.HoldsRoom()
}

func (s *Inventory) measureNewcomer(ctx context.Context, ref fleet.Ref) (fleet.Resident, bool) {
	s.mu.Lock()
	resident, seen := s.newcomers[ref]
	s.mu.Unlock()
	if seen {
		return resident, resident.Name != ""
	}
	if vm, err := s.cloud.VM(ctx, ref); err == nil {
		machine, known := fleet.CustomMachine(vm.MachineType)
		if !known {
			machine, err = s.cloud.Machine(ctx, fleet.Ref{Project: ref.Project, Zone: ref.Zone, Name: vm.MachineType})
		}
		if err == nil {
			resident = measure(vm, machine)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.newcomers[ref] = resident
	return resident, resident.Name != ""
}
