package compute

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// This file creates, resizes and deletes node groups by API call.

func (s *Service) groupOf(r *core.Request) (*group, error) {
	g, found := core.FindSorted(s.placeOf(r).groups, groupName, r.Name)
	if !found {
		return nil, core.NotFoundError(r.Resource())
	}
	return g, nil
}

// groupWork is work in a group's queue that takes effect when it ends.
func (s *Service) groupWork(g *group, do func(*core.Operation) error) core.Work {
	return core.Work{
		TargetPath: g.path, TargetID: g.id, Queue: &g.queue, Takes: s.core.Timing.Other, Steps: core.AtEnd(do),
		TargetGone: func() bool { return !slices.Contains(g.zone.groups, g) },
	}
}

func (s *Service) insertGroup(r *core.Request) (any, error) {
	var asked computeapi.NodeGroup
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	zone := s.placeOf(r)
	region := s.regionAround(zone)
	template, found := core.FindSorted(region.templates, templateName, path.Base(asked.NodeTemplate))
	if !found {
		return nil, core.NotFoundError(pathOf(asked.NodeTemplate))
	}
	size, err := strconv.Atoi(r.Query.Get("initialNodeCount"))
	if err != nil || size < 0 || size > maxGroupSize {
		return nil, core.InvalidField("initialNodeCount", r.Query.Get("initialNodeCount"), "Must be a number from 0 to 100.")
	}
	if existing, taken := core.FindSorted(zone.groups, groupName, asked.Name); taken {
		return nil, core.AlreadyExists(existing.path)
	}
	spec := template.Group
	spec.Project, spec.Zone, spec.Name, spec.Nodes = r.Project, r.Zone, asked.Name, 0
	spec.Policy, spec.MaxNodes = GroupPolicy(asked.MaintenancePolicy), 0
	if spec.SharedWith, err = consumersOf(asked.ShareSettings, r.Project); err != nil {
		return nil, err
	}
	if spec.Policy == MigrateWithinGroup && size == 1 {
		return nil, core.InvalidField("initialNodeCount", size, "A group that migrates within the group needs at least 2 nodes.")
	}
	return s.afterDelay(r, zone.Path+"/nodeGroups/"+asked.Name, func() error {
		if !slices.Contains(region.templates, template) {
			return core.NotFoundError(template.templatePath())
		}
		if err := s.checkNodeQuota(region, template.hardware, size); err != nil {
			return err
		}
		if err := s.addGroup(template.template, spec); err != nil {
			return err
		}
		g, _ := core.FindSorted(zone.groups, groupName, asked.Name)
		g.id, g.description = s.core.Draw(g.path, s.core.NextSerial())>>1|1, asked.Description
		return s.grow(g, size)
	})
}

func consumersOf(settings *computeapi.ShareSettings, owner string) ([]string, error) {
	const field = "resource.shareSettings.projectMap"
	switch {
	case settings == nil || settings.ShareType != "SPECIFIC_PROJECTS" && settings.ShareType != "ORGANIZATION":
		return nil, nil
	case settings.ShareType == "ORGANIZATION":
		return []string{Organization}, nil
	case len(settings.ProjectMap) == 0 || len(settings.ProjectMap) > 100:
		return nil, core.InvalidField(field, len(settings.ProjectMap), "Must have 1 to 100 projects.")
	}
	for project, config := range settings.ProjectMap {
		if project != config.ProjectId || project == owner {
			return nil, core.InvalidField(field, project, "The key must be the projectId, and not the owner's.")
		}
	}
	return slices.Sorted(maps.Keys(settings.ProjectMap)), nil
}

func (s *Service) grow(g *group, count int) error {
	if len(g.nodes)+count > maxGroupSize {
		return core.BadRequestError("A node group has at most %d nodes.", maxGroupSize)
	}
	if err := s.checkNodeQuota(g.region, g.hardware, count); err != nil {
		return err
	}
	for range count {
		n := g.nextNode()
		n.readyAt = s.core.Now().Add(s.core.Behaviour.NodeDelay)
		n.join()
	}
	return nil
}

func (s *Service) addNodes(r *core.Request, g *group) (any, error) {
	var asked computeapi.NodeGroupsAddNodesRequest
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	count := int(asked.AdditionalNodeCount)
	switch {
	case count < 1:
		return nil, core.InvalidField("resource.additionalNodeCount", count, "Must be at least 1.")
	case g.MaxNodes > 0:
		return nil, core.BadRequestError("Nodes cannot be added to an autoscaled node group. Raise its minimum instead.")
	}
	work := s.groupWork(g, func(op *core.Operation) error {
		if op.Fault != core.Stockout {
			return s.grow(g, count)
		}
		if s.core.Behaviour.PartialAddNodes {
			_ = s.grow(g, count/2)
		}
		return op.FaultError()
	})
	work.ActsOut = []core.FaultKind{core.Stockout}
	return s.submit(r, work)
}

// patchGroup changes only the limits of an autoscaler that is on.
func (s *Service) patchGroup(r *core.Request, g *group) (any, error) {
	var asked computeapi.NodeGroup
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	policy := asked.AutoscalingPolicy
	if policy == nil || g.MaxNodes == 0 {
		return nil, core.BadRequestError("Only the limits of an autoscaler that is on are simulated.")
	}
	least, most := int(policy.MinNodes), cmp.Or(int(policy.MaxNodes), g.MaxNodes)
	if least < 0 || least > most || most > maxGroupSize {
		return nil, core.InvalidField("resource.autoscalingPolicy.minNodes", least, "Must be from 0 to maxNodes.")
	}
	return s.submit(r, s.groupWork(g, func(*core.Operation) error {
		g.Nodes, g.MaxNodes = least, most
		// The autoscaler acts in its own time, and tells nobody if it cannot.
		s.core.Later(s.core.Timing.Other, func() { _ = s.grow(g, max(0, g.Nodes-len(g.nodes))) })
		return nil
	}))
}

func (s *Service) deleteNodes(r *core.Request, g *group) (any, error) {
	var asked computeapi.NodeGroupsDeleteNodesRequest
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	return s.submit(r, s.groupWork(g, func(*core.Operation) error {
		rest := slices.Clone(g.nodes)
		for _, name := range asked.Nodes {
			at := slices.IndexFunc(rest, func(n *node) bool { return n.name == name })
			if at < 0 {
				return core.InvalidField("resource.nodes", name, "The node is not in the group.")
			}
			if err := rest[at].checkEmpty(); err != nil {
				return err
			}
			rest = slices.Delete(rest, at, at+1)
		}
		switch {
		case g.usableNodes(len(rest)) < g.occupiedNodes():
			return core.BadRequestError("The nodes cannot be deleted: insufficient holdback.")
		case g.MaxNodes > 0 && len(rest) < g.Nodes:
			return core.BadRequestError("The node group would have fewer nodes than its minimum.")
		}
		g.nodes = rest
		return nil
	}))
}

func (n *node) checkEmpty() error {
	for vm := range n.residents {
		return inUse(n.group.path, vm.path)
	}
	return nil
}

func (s *Service) deleteGroup(r *core.Request, g *group) (any, error) {
	return s.submit(r, s.groupWork(g, func(*core.Operation) error {
		for _, n := range g.nodes {
			if err := n.checkEmpty(); err != nil {
				return err
			}
		}
		g.zone.groups = core.RemoveSorted(g.zone.groups, groupName, g)
		s.groups[r.Zone] = slices.DeleteFunc(s.groups[r.Zone], func(other *group) bool { return other == g })
		return nil
	}))
}

func (g *group) scalesIn() bool {
	return g.MaxNodes > 0 && !g.OnlyScaleOut && g.Policy != MigrateWithinGroup
}

// scaleInLater has the autoscaler remove a node that a VM has left, if it is empty after the waiting period.
func (s *Service) scaleInLater(n *node) {
	if n == nil || !n.group.scalesIn() || s.core.Behaviour.ScaleInAfter == 0 {
		return
	}
	s.core.Later(s.core.Behaviour.ScaleInAfter, func() {
		if g := n.group; len(n.residents) == 0 && len(g.nodes) > g.Nodes {
			g.nodes = slices.DeleteFunc(g.nodes, func(other *node) bool { return other == n })
		}
	})
}
