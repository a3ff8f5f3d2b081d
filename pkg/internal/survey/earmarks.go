package survey

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/gce"
	"github.com/soletenant/soletenant/pkg/internal/request"
)

// This file reads who counts on room in some node groups without taking it yet.

// groupsFor lists the groups that have been read, and that some of the affinities may choose.
func (s *Survey) groupsFor(interests []interest) []*fleet.NodeGroup {
	return slices.DeleteFunc(s.AllGroups(), func(group *fleet.NodeGroup) bool {
		mayChoose := func(i interest) bool {
			return group.MayHost(fleet.Ref{Project: i.zone.Project, Zone: i.zone.Location}, i.affinities)
		}
		return !s.inspected[group.Ref] || !slices.ContainsFunc(interests, mayChoose)
	})
}

// tenantZones lists the group's zone in each project whose VMs may use it. An organisation's projects cannot be listed, so others stand in.
func (s *Survey) tenantZones(ctx context.Context, group *fleet.NodeGroup, others []string) (zones []fleet.Place) {
	projects := append(slices.Clone(group.SharedWith), group.Project)
	if group.SharedWithOrg {
		projects = slices.Concat(projects, others, ProjectsOn(group))
	}
	for _, project := range s.withProjectIDs(ctx, request.Selection{Projects: projects}).Projects {
		if zone := (fleet.Place{Project: project, Location: group.Zone}); project != "" && !slices.Contains(zones, zone) {
			zones = append(zones, zone)
		}
	}
	return zones
}

// readEarmarks reads the stopped VMs, the managed groups and the VMs of later nights that may use the groups.
// What it cannot read it notes in EarmarksUnread.
func (s *Survey) readEarmarks(ctx context.Context, groups []*fleet.NodeGroup, others []string) {
	zonesOf := map[fleet.Ref][]fleet.Place{}
	var zones []fleet.Place
	var projects []string
	for _, group := range groups {
		zonesOf[group.Ref] = s.tenantZones(ctx, group, others)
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
	for group, zones := range zonesOf {
		for _, zone := range zones {
			if err := cmp.Or(s.resting[zone].Err, s.growing[zone.Project].Err, failures[zone.Project]); err != nil {
				s.EarmarksUnread[group] = err
			}
		}
	}
	s.dropVoidLaterNights(ctx, groups)
	s.readAlternatives(ctx, groups)
}

// readResting makes one list for a project that has several of the zones. That fails if any zone at all is unreachable.
func (s *Survey) readResting(ctx context.Context, zones []fleet.Place) {
	isRead := func(zone fleet.Place) bool {
		whole, wasTried := s.resting[fleet.Place{Project: zone.Project}]
		return s.hasListed(zone) || wasTried && whole.Err == nil
	}
	firstZone := map[string]fleet.Place{}
	var projects []fleet.Place
	for _, zone := range slices.DeleteFunc(slices.Clone(zones), isRead) {
		if firstZone[zone.Project] = cmp.Or(firstZone[zone.Project], zone); firstZone[zone.Project] != zone {
			projects = append(projects, fleet.Place{Project: zone.Project})
		}
	}
	ReadAll(ctx, s.resting, projects, s.cloud.RestingVMs)
	ReadAll(ctx, s.resting, slices.DeleteFunc(zones, isRead), s.cloud.RestingVMs)
}

// dropVoidLaterNights forgets the VMs that have been deleted since their plan was made.
func (s *Survey) dropVoidLaterNights(ctx context.Context, groups []*fleet.NodeGroup) {
	// A run's own are checked on their night.
	isInQuestion := func(earmark fleet.Earmark) bool {
		return earmark.Run != "" && slices.ContainsFunc(groups, func(group *fleet.NodeGroup) bool { return group.Suits(earmark) })
	}
	var refs []fleet.Ref
	for _, earmark := range s.Earmarks {
		if isInQuestion(earmark) {
			refs = append(refs, earmark.Ref)
		}
	}
	_ = s.fetch(ctx, refs, false)
	s.Earmarks = slices.DeleteFunc(slices.Clone(s.Earmarks), func(earmark fleet.Earmark) bool {
		return isInQuestion(earmark) && s.VMs[earmark.Ref] == nil && s.Unread[earmark.Ref] == nil
	})
}

// readAlternatives reads the sizes of the stopped VMs, and the other groups in which they could start.
func (s *Survey) readAlternatives(ctx context.Context, groups []*fleet.NodeGroup) {
	var stopped []*fleet.VM
	var wanted []interest
	for _, vm := range s.VMs {
		mayHost := func(group *fleet.NodeGroup) bool { return group.MayHost(vm.Ref, vm.Affinities) }
		if !vm.Status.HoldsRoom() && slices.ContainsFunc(groups, mayHost) {
			stopped, wanted = append(stopped, vm), append(wanted, interest{vm.ZonePlace(), vm.Affinities})
		}
	}
	s.readMachines(ctx, stopped)
	// A group that cannot be read only adds room.
	_ = s.readGroups(ctx, wanted)
}

// growth is a managed group that may add members, and what those are like.
type growth struct {
	group     *fleet.ManagedGroup
	prototype fleet.VM
}

// readAutoscalers earmarks the room that managed groups need to reach their largest size. It returns what failed, by project.
func (s *Survey) readAutoscalers(ctx context.Context, projects []string, groups []*fleet.NodeGroup) (failures map[string]error) {
	var links []fleet.Link
	for _, project := range projects {
		links = append(links, s.growing[project].Value...)
	}
	// Where a project's groups cannot be listed, their members still tell of some.
	for _, vm := range s.VMs {
		if s.growing[vm.Project].Err != nil && vm.CreatedBy != "" && vm.GKE == nil && vm.SoleTenant() {
			place := fleet.Place{Project: vm.Project, Location: gce.ScopeOf(vm.CreatedBy).Location}
			links = append(links, place.Collection("instanceGroupManagers", vm.CreatedBy.Name()))
		}
	}
	links = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(links))), func(link fleet.Link) bool {
		location := gce.ScopeOf(link).Location
		isThere := func(group *fleet.NodeGroup) bool { return group.Zone == location || group.Region() == location }
		_, isRead := s.growths[link]
		return isRead || !slices.ContainsFunc(groups, isThere)
	})
	ReadAll(ctx, s.growths, links, s.readGrowth)
	failures = map[string]error{}
	for _, link := range links {
		if reading := s.growths[link]; reading.Err != nil {
			failures[link.Part("projects")] = reading.Err
		} else if reading.Value.group != nil {
			s.earmarkGrowth(ctx, reading.Value)
		}
	}
	return failures
}

// readGrowth gives no group for one that has gone, or whose members run on shared hosts.
func (s *Survey) readGrowth(ctx context.Context, link fleet.Link) (growth, error) {
	g, err := s.cloud.Manager(ctx, link)
	if err != nil {
		return growth{}, fleet.UnlessNotFound(err)
	}
	template, err := s.cloud.Template(ctx, g.Templates[0])
	if err != nil || !template.Prototype.SoleTenant() {
		return growth{}, fleet.UnlessNotFound(err)
	}
	if g, err = s.cloud.ManagedGroup(ctx, link); err == nil {
		err = s.cloud.CompleteGroup(ctx, g)
	}
	return growth{g, template.Prototype}, err
}

// earmarkGrowth counts as the move of such a group does: each zone gets its share, rounded up.
func (s *Survey) earmarkGrowth(ctx context.Context, grows growth) {
	g, project := grows.group, grows.group.Link.Part("projects")
	for _, zone := range g.Zones {
		member := grows.prototype
		member.Ref = fleet.Ref{Project: project, Zone: zone, Name: g.Link.Name()}
		s.readMachines(ctx, []*fleet.VM{&member})
		earmark := fleet.Earmark{
			Ref: member.Ref, Kind: fleet.ForAutoscaler, MachineType: member.MachineType, Affinities: member.Affinities,
			Shape: s.Machines[member.MachineKey()].Value.Shape(member.Traits, member.MinNodeCPUs),
		}
		there := slices.DeleteFunc(slices.Clone(g.Members), func(other fleet.Member) bool { return other.Zone != zone })
		share := (g.MaxSize + len(g.Zones) - 1) / len(g.Zones)
		s.Earmarks = append(s.Earmarks, slices.Repeat([]fleet.Earmark{earmark}, max(0, share-len(there)))...)
	}
}
