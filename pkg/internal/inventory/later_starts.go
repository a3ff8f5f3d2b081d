package inventory

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file reads who counts on room in some node groups without taking it yet.

// groupsFor lists the groups that have been read, and that some of the affinities may choose.
func (s *Inventory) groupsFor(interests []interest) []*fleet.NodeGroup {
	return slices.DeleteFunc(s.AllGroups(), func(group *fleet.NodeGroup) bool {
		mayChoose := func(i interest) bool {
			return group.MayHost(fleet.Ref{Project: i.zone.Project, Zone: i.zone.Location}, i.affinities)
		}
		return !s.inspected[group.Ref] || !slices.ContainsFunc(interests, mayChoose)
	})
}

// soleTenantZones lists the group's zone in each project whose VMs may use it. An organisation's projects cannot be listed, so others stand in.
func (s *Inventory) soleTenantZones(ctx context.Context, group *fleet.NodeGroup, others []string) (zones []fleet.Place) {
	projects := append(slices.Clone(group.SharedWith), group.Project)
	if group.SharedWithOrg {
		projects = slices.Concat(projects, others, group.Projects())
	}
	for _, project := range s.withProjectIDs(ctx, request.Selection{Projects: projects}).Projects {
		if zone := (fleet.Place{Project: project, Location: group.Zone}); project != "" && !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	return zones
}

// ProjectsSharingNodes lists those whose VMs may use the nodes that the subjects have, or ask for. Groups that cannot be read add none.
func (s *Inventory) ProjectsSharingNodes(ctx context.Context, subjects []plan.Subject) (projects []string) {
	var wanted []interest
	for _, subject := range subjects {
		if vm := s.VMs[subject.Ref]; vm != nil {
			target := subject.Want.Apply(vm.Settings, vm.Project, fleet.Machine{})
			if subject.Prior != nil {
				target = subject.Prior.After
			}
			wanted = append(wanted, interest{vm.ZonePlace(), vm.Affinities}, interest{vm.ZonePlace(), target.Affinities})
		}
	}
	// The rules read these too, and report what fails.
	_ = s.readGroups(ctx, slices.Clone(wanted))
	for _, group := range s.groupsFor(wanted) {
		for _, zone := range s.soleTenantZones(ctx, group, nil) {
			projects = append(projects, zone.Project)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(projects)))
}

// readLaterStarts reads the stopped VMs, the managed groups and the VMs of deferred waves that may use the groups.
// What it cannot read it notes in LaterStartsUnread.
func (s *Inventory) readLaterStarts(ctx context.Context, groups []*fleet.NodeGroup, others []string) {
	zonesOf := map[fleet.Ref][]fleet.Place{}
	var zones []fleet.Place
	var projects []string
	for _, group := range groups {
		zonesOf[group.Ref] = s.soleTenantZones(ctx, group, others)
		for _, zone := range zonesOf[group.Ref] {
			zones, projects = append(zones, zone), append(projects, zone.Project)
		}
	}
	var listing sync.WaitGroup
	listing.Go(func() { ReadAll(ctx, s.growing, projects, s.cloud.GrowingGroups) })
	s.readResting(ctx, zones)
	listing.Wait()
	for _, listed := range s.resting {
		for _, vm := range listed.Value {
			if s.VMs[vm.Ref] == nil && vm.SoleTenant() {
				s.VMs[vm.Ref] = vm
			}
		}
	}
	failures := s.readAutoscalers(ctx, projects, groups)
	s.readPools(ctx, groups)
	for group, zones := range zonesOf {
		for _, zone := range zones {
			// Members tell of most groups that cannot be listed.
			s.LaterStartsUnread[group] = cmp.Or(s.LaterStartsUnread[group], s.growing[zone.Project].Err)
			s.noteUnread(group, cmp.Or(s.resting[zone].Err, failures[zone.Project]))
		}
	}
	s.dropVoidDeferredStarts(ctx, groups)
	s.readAlternatives(ctx, groups)
}

func (s *Inventory) noteUnread(group fleet.Ref, err error) {
	s.LaterStartsUnread[group] = cmp.Or(s.LaterStartsUnread[group], err)
	if fleet.MayPass(err) {
		s.LaterStartsInDoubt[group] = err
	}
}

// readResting makes one list for a project that has several of the zones. That fails if any zone at all is unreachable.
func (s *Inventory) readResting(ctx context.Context, zones []fleet.Place) {
	isRead := func(zone fleet.Place) bool {
		whole, wasTried := s.resting[fleet.Place{Project: zone.Project}]
		return s.HasListed(zone) || wasTried && whole.Err == nil
	}
	firstZone := map[string]fleet.Place{}
	var projects []fleet.Place
	for _, zone := range slices.DeleteFunc(slices.Clone(zones), isRead) {
		firstZone[zone.Project] = cmp.Or(firstZone[zone.Project], zone)
		if firstZone[zone.Project] != zone {
			projects = append(projects, fleet.Place{Project: zone.Project})
		}
	}
	ReadAll(ctx, s.resting, projects, s.cloud.RestingVMs)
	ReadAll(ctx, s.resting, slices.DeleteFunc(zones, isRead), s.cloud.RestingVMs)
}

// dropVoidDeferredStarts forgets the VMs that have been deleted, or moved otherwise, since their plan was made.
func (s *Inventory) dropVoidDeferredStarts(ctx context.Context, groups []*fleet.NodeGroup) {
	// Those of this run are checked when their wave is applied.
	isInQuestion := func(laterStart fleet.LaterStart) bool {
		return laterStart.Run != "" && slices.ContainsFunc(groups, func(group *fleet.NodeGroup) bool { return group.Suits(laterStart) })
	}
	var refs []fleet.Ref
	for _, laterStart := range s.LaterStarts {
		if isInQuestion(laterStart) {
			refs = append(refs, laterStart.Ref)
		}
	}
	_ = s.fetch(ctx, refs, false)
	s.LaterStarts = slices.DeleteFunc(slices.Clone(s.LaterStarts), func(laterStart fleet.LaterStart) bool {
		vm := s.VMs[laterStart.Ref]
		isGone := vm == nil && s.Unread[laterStart.Ref] == nil
		return isInQuestion(laterStart) && (isGone || vm != nil && !vm.Affinities.Equal(laterStart.Before))
	})
}

// readAlternatives reads the sizes of the stopped VMs, and the other groups in which they could start.
func (s *Inventory) readAlternatives(ctx context.Context, groups []*fleet.NodeGroup) {
	var stopped []*fleet.VM
	var wanted []interest
	for _, vm := range s.VMs {
		mayHost := func(group *fleet.NodeGroup) bool { return group.MayHost(vm.Ref, vm.Affinities) }
		if !vm.Status.HoldsRoom() && slices.ContainsFunc(groups, mayHost) {
			stopped, wanted = append(stopped, vm), append(wanted, interest{vm.ZonePlace(), vm.Affinities})
		}
	}
	s.readMachines(ctx, stopped)
	for _, vm := range stopped {
		for _, group := range groups {
			if err := s.Machines[vm.MachineKey()].Err; err != nil && group.MayHost(vm.Ref, vm.Affinities) {
				s.noteUnread(group.Ref, err)
			}
		}
	}
	// A group that cannot be read only adds room.
	_ = s.readGroups(ctx, wanted)
}
