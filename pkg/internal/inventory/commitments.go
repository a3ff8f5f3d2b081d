package inventory

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads resource commitments, and what uses them.

// commitmentPatience is short, since the list only adds to a price.
const commitmentPatience = 10 * time.Second

// ReadCommitments reads those of some projects' regions. Only where there are any does it read what else the project runs.
func (s *Inventory) ReadCommitments(ctx context.Context, regions []fleet.Place) {
	var projects []string
	for _, region := range regions {
		projects = append(projects, region.Project)
	}
	ReadAll(ctx, s.Commitments, projects, func(ctx context.Context, project string) (fleet.ProjectCommitments, error) {
		ctx, cancel := context.WithTimeout(ctx, commitmentPatience)
		defer cancel()
		all, err := s.cloud.Polling().Commitments(ctx, project)
		isElsewhere := func(c fleet.Commitment) bool {
			return !slices.Contains(regions, fleet.Place{Project: project, Location: c.Region})
		}
		return fleet.ProjectCommitments{All: slices.DeleteFunc(all, isElsewhere)}, err
	})
	for project, reading := range s.Commitments {
		if reading.Err == nil && len(reading.Value.All) > 0 && reading.Value.Used == nil {
			reading.Value.Used, reading.Err = s.readBilledUse(ctx, project, reading.Value.All)
			s.Commitments[project] = reading
		}
	}
}

// readBilledUse adds up a project's running VMs on shared hosts, and its nodes, as far as the commitments could cover them.
func (s *Inventory) readBilledUse(
	ctx context.Context, project string, commitments []fleet.Commitment,
) (map[fleet.CommitmentScope]fleet.Resources, error) {
	whole, used := fleet.Place{Project: project}, map[fleet.CommitmentScope]fleet.Resources{}
	isCommitted := func(scope fleet.CommitmentScope) bool {
		return slices.ContainsFunc(commitments, func(c fleet.Commitment) bool { return c.CommitmentScope == scope })
	}
	vms, err := s.allVMsOf(ctx, project)
	if err != nil {
		return nil, err
	}
	vms = slices.DeleteFunc(slices.Clone(vms), func(vm *fleet.VM) bool {
		return vm.Status != fleet.Running || vm.SoleTenant() || vm.Provisioning != "" ||
			!isCommitted(fleet.ScopeOfUse(vm.Ref, vm.MachineType))
	})
	s.readMachines(ctx, vms)
	for _, vm := range vms {
		scope, machine := fleet.ScopeOfUse(vm.Ref, vm.MachineType), s.Machines[vm.MachineKey()]
		used[scope], err = used[scope].Plus(catalog.Coverable(vm.MachineType, machine.Value)), cmp.Or(err, machine.Err)
	}
	groups, unlisted := s.NodeGroups(ctx, whole)
	for _, group := range groups {
		scope := fleet.ScopeOfUse(group.Ref, group.NodeType)
		used[scope], err = used[scope].Plus(group.Size.Times(len(group.Nodes)).Resources()), cmp.Or(err, group.CapacityUnknown)
	}
	return used, cmp.Or(err, unlisted)
}

// allVMsOf adds none to the snapshot, so that no plan depends on whether this was read.
func (s *Inventory) allVMsOf(ctx context.Context, project string) ([]*fleet.VM, error) {
	if whole := (fleet.Place{Project: project}); s.HasListed(whole) {
		return s.listed[whole].Value, nil
	}
	return s.cloud.VMs(ctx, fleet.Place{Project: project})
}
