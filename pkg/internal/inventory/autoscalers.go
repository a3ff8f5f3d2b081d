package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file keeps the room that managed groups and GKE pools need to reach their largest size.

// readAutoscalers is for managed groups. It returns what failed, by project.
func (s *Inventory) readAutoscalers(ctx context.Context, projects []string, groups []*fleet.NodeGroup) (failures map[string]error) {
	var links []fleet.Link
	for _, project := range projects {
		links = append(links, s.growing[project].Value...)
	}
	// Where a project's groups cannot be listed, their members still tell of some.
	for _, vm := range s.VMs {
		if s.growing[vm.Project].Err != nil && vm.CreatedBy != "" && vm.GKE == nil && vm.SoleTenant() {
			links = append(links, managerOf(vm))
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
		} else if reading.Value.Group != nil {
			if err := s.keepRoomForGrowth(ctx, reading.Value); err != nil {
				failures[link.Part("projects")] = err
			}
		}
	}
	return failures
}

// readGrowth gives no group for one that has gone, or whose members run on shared hosts.
func (s *Inventory) readGrowth(ctx context.Context, link fleet.Link) (fleet.ManagedMembers, error) {
	return s.readManagedMembers(ctx, link, true)
}

// readManagedMembers gives a group only if its members run on nodes or on shared hosts, as asked.
func (s *Inventory) readManagedMembers(ctx context.Context, link fleet.Link, onNodes bool) (fleet.ManagedMembers, error) {
	g, err := s.cloud.Manager(ctx, link)
	if err != nil {
		return fleet.ManagedMembers{}, fleet.UnlessNotFound(err)
	}
	template, err := s.cloud.Template(ctx, g.Templates[0])
	if err != nil || template.Prototype.SoleTenant() != onNodes {
		return fleet.ManagedMembers{}, fleet.UnlessNotFound(err)
	}
	if g, err = s.cloud.ManagedGroup(ctx, link); err == nil {
		err = s.cloud.CompleteGroup(ctx, g)
	}
	return fleet.ManagedMembers{Group: g, Prototype: template.Prototype}, err
}

// keepRoomForGrowth counts as the move of such a group does: each zone gets its share, rounded up.
func (s *Inventory) keepRoomForGrowth(ctx context.Context, grows fleet.ManagedMembers) (err error) {
	g, project := grows.Group, grows.Group.Link.Part("projects")
	for _, zone := range g.Zones {
		there := slices.DeleteFunc(slices.Clone(g.Members), func(other fleet.Member) bool { return other.Zone != zone })
		owner := fleet.Ref{Project: project, Zone: zone, Name: g.Link.Name()}
		err = cmp.Or(err, s.keepRoomForMembers(ctx, owner, grows.Prototype, g.MostInZone()-len(there)))
	}
	return err
}

// keepRoomForMembers keeps room for more VMs like the one given, under the name of their group or pool.
func (s *Inventory) keepRoomForMembers(ctx context.Context, owner fleet.Ref, member fleet.VM, count int) error {
	member.Ref = owner
	s.readMachines(ctx, []*fleet.VM{&member})
	machine := s.Machines[member.MachineKey()]
	laterStart := fleet.LaterStart{
		Ref: owner, Kind: fleet.ForAutoscaler, MachineType: member.MachineType, Affinities: member.Affinities,
		Shape: machine.Value.Shape(member.Traits, member.MinNodeCPUs),
	}
	s.LaterStarts = append(s.LaterStarts, slices.Repeat([]fleet.LaterStart{laterStart}, max(0, count))...)
	return machine.Err
}

// poolInZone is the part of a GKE pool that is in one zone.
type poolInZone struct {
	fleet.Place
	fleet.GKENode
}

// readPools is for the GKE pools that have a VM running on the groups. Only those VMs tell of them.
func (s *Inventory) readPools(ctx context.Context, groups []*fleet.NodeGroup) {
	var named []fleet.Ref
	for _, group := range groups {
		for _, resident := range group.OccupantsOf(group.NodeNames()) {
			if strings.HasPrefix(resident.Name, "gke-") {
				named = append(named, resident.Ref)
			}
		}
	}
	_ = s.fetch(ctx, named, false)
	members := map[poolInZone][]*fleet.VM{}
	var unread []poolInZone
	for _, ref := range s.Known() {
		if vm := s.VMs[ref]; vm.GKE != nil && vm.GKE.Pool != "" && vm.SoleTenant() {
			pool := poolInZone{vm.ZonePlace(), *vm.GKE}
			if _, isRead := s.pools[pool]; !isRead && slices.Contains(named, ref) && !slices.Contains(unread, pool) {
				unread = append(unread, pool)
			}
			members[pool] = append(members[pool], vm)
		}
	}
	ReadAll(ctx, s.pools, unread, func(ctx context.Context, pool poolInZone) (*fleet.Pool, error) {
		return s.cloud.PoolOf(ctx, pool.Project, pool.GKENode)
	})
	for _, pool := range unread {
		member, err := members[pool][0], s.pools[pool].Err
		if read := s.pools[pool].Value; read != nil {
			owner := fleet.Ref{Project: pool.Project, Zone: member.Zone, Name: pool.Pool}
			err = s.keepRoomForMembers(ctx, owner, *member, read.MaxPerZone-len(members[pool]))
		}
		for _, group := range groups {
			if group.MayHost(member.Ref, member.Affinities) {
				s.noteUnread(group.Ref, err)
			}
		}
	}
}

// managerOf has the project's id, where the VM's own mark has its number.
func managerOf(vm *fleet.VM) fleet.Link {
	place := fleet.Place{Project: vm.Project, Location: gce.ScopeOf(vm.CreatedBy).Location}
	return place.Collection("instanceGroupManagers", vm.CreatedBy.Name())
}

// ReadManagedGroupsOf reads the groups on shared hosts that some of the VMs are members of, and those of the others
// that have no members. It also reads what the rules need about the members that those may make.
// The error is the first that left a group out.
func (s *Inventory) ReadManagedGroupsOf(
	ctx context.Context, vms []*fleet.VM, others []fleet.Link,
) (managed []fleet.ManagedMembers, err error) {
	var links []fleet.Link
	for _, vm := range vms {
		if s.Members[vm.Ref].Value && vm.GKE == nil && vm.Owner == nil {
			links = append(links, managerOf(vm))
		}
	}
	readings := ReadEach(ctx, slices.Concat(links, others), func(ctx context.Context, link fleet.Link) (fleet.ManagedMembers, error) {
		return s.readManagedMembers(ctx, link, false)
	})
	var prototypes []*fleet.VM
	for _, link := range slices.Sorted(maps.Keys(readings)) {
		reading := readings[link]
		if err = cmp.Or(err, reading.Err); reading.Err != nil || reading.Value.Group == nil {
			continue
		}
		if len(reading.Value.Group.Members) > 0 && !slices.Contains(links, link) {
			continue
		}
		managed = append(managed, reading.Value)
		for _, zone := range reading.Value.Group.Zones {
			prototypes = append(prototypes, reading.Value.Prototype.MadeIn(link.Part("projects"), zone))
		}
	}
	return managed, cmp.Or(err, s.ReadSizes(ctx, prototypes, ""))
}

// GrowingGroupsIn lists the managed groups that may make VMs in a selection of whole projects. Some have none now.
func (s *Inventory) GrowingGroupsIn(ctx context.Context, selection request.Selection) (links []fleet.Link) {
	if len(selection.Rows) > 0 || selection.Filter != nil || selection.On.IsSet() || len(selection.Zones) > 0 {
		return nil
	}
	projects := s.withProjectIDs(ctx, selection).Projects
	if len(projects) == 0 {
		projects = []string{s.ProjectID(ctx, selection.Project)}
	}
	ReadAll(ctx, s.growing, projects, s.cloud.GrowingGroups)
	for _, project := range projects {
		links = append(links, s.growing[project].Value...)
	}
	return links
}
