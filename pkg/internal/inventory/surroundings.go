package inventory

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file reads what VMs refer to, and what refers to them, each thing once.

// readEligibility reads what decides whether VMs could be on nodes at all.
func (s *Inventory) readEligibility(ctx context.Context, vms []*fleet.VM) {
	var policies, licenses, disks []fleet.Link
	var keys []fleet.DiskKey
	for _, vm := range vms {
		policies, licenses = append(policies, vm.Policies...), append(licenses, vm.Licenses...)
		if vm.Status == fleet.Running {
			keys = append(keys, vm.Keys...)
		}
		if !vm.SoleTenant() {
			disks = append(disks, vm.DataDisks...)
		}
	}
	ReadAll(ctx, s.Policies, policies, s.cloud.Policy)
	ReadAll(ctx, s.Licenses, licenses, s.cloud.License)
	ReadAll(ctx, s.Keys, keys, s.cloud.KeyVersion)
	s.ReadDisks(ctx, disks)
	s.ReadMembership(ctx, vms)
}

// ReadMembership finds out whether the VMs that managed groups have created still belong to them.
func (s *Inventory) ReadMembership(ctx context.Context, vms []*fleet.VM) {
	type manager struct {
		project string
		link    fleet.Link
	}
	var managers []manager
	for _, vm := range vms {
		if _, isKnown := s.Members[vm.Ref]; vm.CreatedBy != "" && vm.GKE == nil && !isKnown {
			managers = append(managers, manager{vm.Project, vm.CreatedBy})
		}
	}
	members := ReadEach(ctx, managers, func(ctx context.Context, m manager) ([]fleet.Ref, error) {
		return s.cloud.Members(ctx, m.project, m.link)
	})
	for _, vm := range vms {
		if listed, read := members[manager{vm.Project, vm.CreatedBy}]; read {
			s.Members[vm.Ref] = fleet.Reading[bool]{Value: slices.Contains(listed.Value, vm.Ref), Err: listed.Err}
		}
	}
}

// readHealth asks the load balancers of the sets that have a running subject.
func (s *Inventory) readHealth(ctx context.Context, request plan.Request) {
	running := slices.DeleteFunc(slices.Clone(request.Subjects), func(subject plan.Subject) bool {
		vm := s.VMs[subject.Ref]
		return vm == nil || vm.Status != fleet.Running || len(subject.PartnerSets) == 0
	})
	var probes []fleet.Probe
	for _, set := range request.Header.Sets.Of(running).InOrder() {
		if len(set.Members) > 1 {
			probes = append(probes, set.Probes...)
		}
	}
	ReadAll(ctx, s.Health, probes, s.cloud.Health)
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
