package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file reads what buying and deleting nodes depends on.

// ReadPurchaseOptions finds the groups that a request which may buy nodes could use, and the node types that it could buy.
func (s *Inventory) ReadPurchaseOptions(ctx context.Context, request plan.Request) error {
	var owners []string
	var zones []fleet.Place
	for _, subject := range request.Subjects {
		if owner := cmp.Or(subject.Want.NodeProject, subject.Project); len(subject.Want.NodeGroups) > 0 && s.VMs[subject.Ref] != nil {
			owners, zones = append(owners, owner), append(zones, fleet.Place{Project: owner, Location: subject.Zone})
		}
	}
	s.listGroups(ctx, owners)
	for _, owner := range owners {
		// Without the list, a group that exists could be bought again.
		if err := s.ListGroups(ctx, owner); err != nil {
			return err
		}
	}
	return s.requireNodeTypes(ctx, zones, request.Buy.NodeType)
}

// requireNodeTypes reads the zones' node types, and refuses one that was asked for and that none of them has.
func (s *Inventory) requireNodeTypes(ctx context.Context, zones []fleet.Place, asked string) error {
	offered, askedThrough := map[string]bool{}, s.readNodeTypes(ctx, zones)
	for _, zone := range slices.Compact(zones) {
		types := s.NodeTypes[zone.Location]
		if types.Err != nil {
			return Explain(types.Err, "list the node types of", askedThrough[zone.Location], fleet.RoleNodeViewer)
		}
		for _, t := range types.Value {
			offered[t.Name] = true
		}
	}
	if asked != "" && !offered[asked] {
		return diag.BadInput("the VMs' zones have no node type %s.%s `gcloud compute sole-tenancy node-types list` shows them.",
			asked, text.Suggest(asked, slices.Sorted(maps.Keys(offered))))
	}
	return nil
}

// ReadForPurchases reads the quotas, the templates and the caller's permissions.
func (s *Inventory) ReadForPurchases(ctx context.Context, changes []plan.NodeGroupChange) {
	var regions []fleet.Place
	var templates []fleet.Link
	var purchases []plan.NodeGroupChange
	for _, c := range changes {
		if c.Buys() && c.Nodes > 0 {
			regions, purchases = append(regions, c.RegionPlace(), fleet.Place{Project: c.Project}), append(purchases, c)
		}
		if c.Action == plan.Create {
			templates = append(templates, c.TemplateLink())
		}
	}
	ReadAll(ctx, s.Quotas, regions, s.cloud.Quotas)
	ReadAll(ctx, s.NodeTemplates, templates, s.cloud.NodeTemplateAt)
	ReadAll(ctx, s.Granted, templates, func(ctx context.Context, link fleet.Link) ([]fleet.Permission, error) {
		return s.cloud.Granted(ctx, link, fleet.MayGetTemplate, fleet.MayCreateTemplate)
	})
	s.ReadGroupPermissions(ctx, purchases)
}

// ReadGroupPermissions tests all that any change may need on a node group, since one plan can both buy and delete there.
func (s *Inventory) ReadGroupPermissions(ctx context.Context, changes []plan.NodeGroupChange) {
	var links []fleet.Link
	for i := range changes {
		links = append(links, changes[i].Link())
	}
	ReadAll(ctx, s.Granted, links, func(ctx context.Context, link fleet.Link) ([]fleet.Permission, error) {
		return s.cloud.Granted(ctx, link,
			fleet.MayGetGroup, fleet.MayCreateGroup, fleet.MayAddNodes, fleet.MayUpdateGroup, fleet.MayDeleteNodes, fleet.MayDeleteGroup)
	})
}

// ReadGroups reads many groups at once, for NodeGroup to give. It returns those that exist.
func (s *Inventory) ReadGroups(ctx context.Context, refs []fleet.Ref) []*fleet.NodeGroup {
	var owners []string
	for _, ref := range refs {
		owners = append(owners, ref.Project)
	}
	s.listGroups(ctx, owners)
	groups := slices.DeleteFunc(s.AllGroups(), func(group *fleet.NodeGroup) bool { return !slices.Contains(refs, group.Ref) })
	s.inspect(ctx, groups)
	return groups
}

// ReadAllDependants makes at once the reads that ReadDependants would make for each group in turn. That then says what failed.
func (s *Inventory) ReadAllDependants(ctx context.Context, groups []*fleet.NodeGroup, others []string) {
	var zones, ownZones []fleet.Place
	for _, group := range groups {
		zones, ownZones = append(zones, s.soleTenantZones(ctx, group, others)...), append(ownZones, group.ZonePlace())
	}
	_ = s.List(ctx, zones)
	s.ReadGroupsIn(ctx, ownZones)
	s.readMachinesOfSoleTenantVMs(ctx)
	s.readLaterStarts(ctx, groups, others)
}

// NodeGroup reads one group in full; nil if there is none.
func (s *Inventory) NodeGroup(ctx context.Context, ref fleet.Ref) (*fleet.NodeGroup, error) {
	if err := s.ListGroups(ctx, ref.Project); err != nil {
		return nil, err
	}
	if slices.Contains(s.unreachable[ref.Project], ref.Zone) {
		return nil, gce.Unreachable("node groups", ref.Project, []string{ref.Zone})
	}
	group := s.Group(ref)
	if group == nil {
		return nil, nil
	}
	s.inspect(ctx, []*fleet.NodeGroup{group})
	if len(group.Nodes) > 0 {
		return group, nil
	}
	return group, Explain(group.CapacityUnknown, "read node group "+ref.Name+" of", ref.Project, fleet.RoleNodeViewer)
}

// RoomInDoubt gives a failure to read some group's nodes that reading again may cure; nil if there is none.
func (s *Inventory) RoomInDoubt() error {
	for _, listed := range s.Groups {
		failures := []error{listed.Err}
		for _, group := range listed.Value {
			failures = append(failures, group.CapacityUnknown)
		}
		if at := slices.IndexFunc(failures, fleet.MayPass); at >= 0 {
			return failures[at]
		}
	}
	return nil
}

// ReadDependants reads the VMs that may use a group, and whatever else counts on its room.
func (s *Inventory) ReadDependants(ctx context.Context, group *fleet.NodeGroup, others []string) error {
	unlisted := s.List(ctx, s.soleTenantZones(ctx, group, others))
	// A running VM that could use this group may be on another.
	if _, err := s.NodeGroups(ctx, group.ZonePlace()); err != nil {
		return cmp.Or(unlisted, err)
	}
	s.readMachinesOfSoleTenantVMs(ctx)
	s.readLaterStarts(ctx, []*fleet.NodeGroup{group}, others)
	return cmp.Or(unlisted, s.LaterStartsInDoubt[group.Ref])
}

func (s *Inventory) readMachinesOfSoleTenantVMs(ctx context.Context) {
	s.readMachines(ctx, slices.DeleteFunc(slices.Collect(maps.Values(s.VMs)), func(vm *fleet.VM) bool { return !vm.SoleTenant() }))
}
