package inventory

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads what VMs refer to, and what refers to them, each thing once.

// readEligibility reads what decides whether VMs could be on nodes at all.
func (s *Inventory) readEligibility(ctx context.Context, vms []*fleet.VM) {
	type manager struct {
		project string
		link    fleet.Link
	}
	var policies, licenses, disks []fleet.Link
	var keys []fleet.DiskKey
	var managers []manager
	for _, vm := range vms {
		policies, licenses = append(policies, vm.Policies...), append(licenses, vm.Licenses...)
		if vm.Status == fleet.Running {
			keys = append(keys, vm.Keys...)
		}
		if !vm.SoleTenant() {
			disks = append(disks, vm.DataDisks...)
		}
		if vm.CreatedBy != "" && vm.GKE == nil {
			managers = append(managers, manager{vm.Project, vm.CreatedBy})
		}
	}
	ReadAll(ctx, s.Policies, policies, s.cloud.Policy)
	ReadAll(ctx, s.Licenses, licenses, s.cloud.License)
	ReadAll(ctx, s.Keys, keys, s.cloud.KeyVersion)
	s.readDisks(ctx, disks)
	members := ReadEach(ctx, managers, func(ctx context.Context, m manager) ([]fleet.Ref, error) {
		return s.cloud.Members(ctx, m.project, m.link)
	})
	for _, vm := range vms {
		if listed, read := members[manager{vm.Project, vm.CreatedBy}]; read {
			s.Members[vm.Ref] = fleet.Reading[bool]{Value: slices.Contains(listed.Value, vm.Ref), Err: listed.Err}
		}
	}
}

// readSurroundings reads what the rules about a move need, besides machine types and node groups.
func (s *Inventory) readSurroundings(ctx context.Context, vms []*fleet.VM) {
	s.readEligibility(ctx, vms)
	var zones, regions, hostRegions []fleet.Place
	var networkProjects []string
	for _, vm := range vms {
		zones = append(zones, vm.ZonePlace())
		if len(vm.ExternalIPs) > 0 {
			regions = append(regions, vm.RegionPlace())
		}
		// GKE's nodes forward too, and are never stopped.
		if vm.Forwards && vm.Status == fleet.Running && vm.GKE == nil {
			networkProjects = append(networkProjects, vm.NetworkProjects()...)
		}
	}
	ReadAll(ctx, s.Operations, zones, s.cloud.OpenOperations)
	ReadAll(ctx, s.Routes, networkProjects, s.cloud.Routes)
	ReadAll(ctx, s.Addresses, regions, s.cloud.Addresses)
	for _, vm := range vms {
		if inHosts := vm.HostRegions(); len(inHosts) > 0 && len(s.Unreserved(vm)) > 0 {
			hostRegions = append(hostRegions, inHosts...)
		}
	}
	ReadAll(ctx, s.Addresses, hostRegions, s.cloud.Addresses)
}

// readInstanceGroups returns the members of the groups that have one of the VMs.
func (s *Inventory) readInstanceGroups(ctx context.Context, vms []fleet.Ref) (members []fleet.Ref) {
	isGiven := map[fleet.Ref]bool{}
	var zones []fleet.Place
	for _, vm := range vms {
		isGiven[vm], zones = true, append(zones, vm.ZonePlace())
	}
	ReadAll(ctx, s.InstanceGroups, zones, s.cloud.InstanceGroups)
	for _, groups := range s.InstanceGroups {
		for _, group := range groups.Value {
			if slices.ContainsFunc(group.Members, func(member fleet.Ref) bool { return isGiven[member] }) {
				members = append(members, group.Members...)
			}
		}
	}
	return members
}
