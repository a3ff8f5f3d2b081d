package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// interest is the nodes that some affinities could choose for a VM in a zone.
type interest struct {
	zone       fleet.Place
	affinities fleet.Affinities
}

func (s *Inventory) listGroups(ctx context.Context, owners []string) {
	ReadAll(ctx, s.Groups, owners, func(ctx context.Context, owner string) ([]*fleet.NodeGroup, error) {
		groups, unreachable, err := s.cloud.Groups(ctx, owner)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.unreachable[owner] = unreachable
		return groups, err
	})
}

// readGroups lists the owners' groups, and looks inside those that matter.
func (s *Inventory) readGroups(ctx context.Context, interests []interest) error {
	interests = slices.DeleteFunc(interests, func(i interest) bool { return len(i.affinities) == 0 })
	var owners, consumers []string
	for _, i := range interests {
		owners = append(owners, i.affinities.Owner(i.zone.Project))
	}
	s.listGroups(ctx, owners)
	var groups []*fleet.NodeGroup
	for k, i := range interests {
		if slices.Contains(s.unreachable[owners[k]], i.zone.Location) {
			return gce.Unreachable("node groups", owners[k], []string{i.zone.Location})
		}
		for _, group := range s.Groups[owners[k]].Value {
			if group.Zone != i.zone.Location || !group.MaySelect(i.affinities) {
				continue
			}
			if !slices.Contains(groups, group) {
				groups = append(groups, group)
			}
			if group.Project != i.zone.Project && slices.ContainsFunc(group.SharedWith, fleet.IsProjectNumber) {
				consumers = append(consumers, i.zone.Project)
			}
		}
	}
	ReadAll(ctx, s.ProjectNumbers, consumers, s.cloud.ProjectNumbers)
	s.inspect(ctx, groups)
	return nil
}

// ReadGroupsIn reads the groups of many places at once. NodeGroups then gives each place's, or says what failed.
func (s *Inventory) ReadGroupsIn(ctx context.Context, places []fleet.Place) {
	var owners []string
	for _, place := range places {
		owners = append(owners, place.Project)
	}
	s.listGroups(ctx, owners)
	s.inspect(ctx, slices.DeleteFunc(s.AllGroups(), func(group *fleet.NodeGroup) bool { return !isIn(group.Ref, places) }))
}

// NodeGroups reads a project's groups in full, in one zone or in all.
func (s *Inventory) NodeGroups(ctx context.Context, place fleet.Place) ([]*fleet.NodeGroup, error) {
	if err := s.ListGroups(ctx, place.Project); err != nil {
		return nil, err
	}
	if missing := s.unreachable[place.Project]; place.Location == "" && len(missing) > 0 || slices.Contains(missing, place.Location) {
		return nil, gce.Unreachable("node groups", place.Project, missing)
	}
	inAnotherZone := func(g *fleet.NodeGroup) bool { return place.Location != "" && g.Zone != place.Location }
	groups := slices.DeleteFunc(slices.Clone(s.Groups[place.Project].Value), inAnotherZone)
	s.inspect(ctx, groups)
	return groups, ctx.Err()
}

// inspect reads the groups' templates, nodes and residents.
func (s *Inventory) inspect(ctx context.Context, groups []*fleet.NodeGroup) {
	groups = slices.DeleteFunc(slices.Clone(groups), func(g *fleet.NodeGroup) bool { return s.inspected[g.Ref] })
	type template struct {
		labels   map[string]string
		hardware fleet.Hardware
	}
	var links []fleet.Link
	for _, g := range groups {
		s.inspected[g.Ref], links = true, append(links, g.Template)
	}
	templates := ReadEach(ctx, links, func(ctx context.Context, link fleet.Link) (t template, err error) {
		user := groups[slices.Index(links, link)]
		t.labels, t.hardware, err = s.cloud.NodeTemplate(ctx, user)
		return t, err
	})
	reported := ReadEach(ctx, groups, func(ctx context.Context, g *fleet.NodeGroup) (hardware fleet.Hardware, err error) {
		g.Nodes, hardware, err = s.cloud.Nodes(ctx, g.Ref)
		return hardware, err
	})

	typeOf := func(g *fleet.NodeGroup) fleet.Ref {
		return fleet.Ref{Project: g.Project, Zone: g.Zone, Name: g.NodeType}
	}
	var typeRefs []fleet.Ref
	for _, g := range groups {
		asked := templates[g.Template]
		g.Labels, g.LabelsUnread, g.CapacityUnknown = asked.Value.labels, asked.Err, reported[g].Err
		// A template may leave the node type open, so what the nodes say comes first.
		g.Hardware = combine(reported[g].Value, asked.Value.hardware)
		if g.NodeType != "" {
			typeRefs = append(typeRefs, typeOf(g))
		} else if g.MaxNodes > 0 {
			g.CapacityUnknown = cmp.Or(g.CapacityUnknown, asked.Err, errors.New("the group has no nodes yet, and its template names no node type"))
		}
	}
	types := ReadEach(ctx, typeRefs, s.cloud.NodeType)
	for _, g := range groups {
		nodeType := types[typeOf(g)]
		g.Hardware, g.CapacityUnknown = combine(g.Hardware, fleet.Hardware{Size: nodeType.Value.Size}), cmp.Or(g.CapacityUnknown, nodeType.Err)
	}
	s.readResidents(ctx, groups)
}

func combine(first, second fleet.Hardware) fleet.Hardware {
	size := first.Size.Max(second.Size)
	size.GPUs, size.LocalSSDGB = cmp.Or(first.Size.GPUs, size.GPUs), cmp.Or(first.Size.LocalSSDGB, size.LocalSSDGB)
	return fleet.Hardware{
		NodeType: cmp.Or(first.NodeType, second.NodeType), GPUType: cmp.Or(first.GPUType, second.GPUType),
		Overcommit: first.Overcommit || second.Overcommit, Size: size,
	}
}

// checkTargets refuses a node that exists in no zone, and a group unless it may be
// created: that is a typo, not a finding about a VM.
func (s *Inventory) checkTargets(ctx context.Context, subjects []plan.Subject, mayCreate bool) error {
	var faults []string
	checked := map[[3]string]bool{}
	check := func(subject plan.Subject, kind, name string) {
		owner := cmp.Or(subject.Want.NodeProject, subject.Project)
		listed, read := s.Groups[owner]
		key := [3]string{owner, kind, name}
		if checked[key] || name == "" || !read || listed.Err != nil || len(s.unreachable[owner]) > 0 {
			return
		}
		checked[key] = true
		known, complete := namesOf(listed.Value, kind)
		if kind == "node" && !slices.Contains(known, name) {
			s.inspect(ctx, listed.Value)
			known, complete = namesOf(listed.Value, kind)
		}
		if complete && !slices.Contains(known, name) {
			wayOut := "`soletenant nodes` lists them, and `soletenant size` says which to create."
			// A template, managed group or pool has no name here, and cannot buy nodes.
			if kind != "node" && subject.Name != "" {
				wayOut += " With --create-nodes N the plan creates it."
			}
			faults = append(faults,
				subject.Where+fmt.Sprintf("project %s has no %s named %s.%s %s", owner, kind, name, text.Suggest(name, known), wayOut))
		}
	}
	for _, subject := range subjects {
		for _, name := range subject.Want.NodeGroups {
			if !mayCreate {
				check(subject, "node group", name)
			}
		}
		check(subject, "node", subject.Want.Node)
	}
	if len(faults) > 0 {
		return diag.BadInputs(faults)
	}
	return nil
}

func namesOf(groups []*fleet.NodeGroup, kind string) (names []string, complete bool) {
	complete = true
	for _, group := range groups {
		if kind != "node" {
			names = append(names, group.Name)
			continue
		}
		complete = complete && group.CapacityUnknown == nil
		names = append(names, group.NodeNames()...)
	}
	return names, complete
}

// ListGroups lists a project's node groups, without looking inside.
func (s *Inventory) ListGroups(ctx context.Context, owner string) error {
	s.listGroups(ctx, []string{owner})
	return Explain(s.Groups[owner].Err, "list the node groups of", owner, fleet.RoleNodeViewer)
}

// ListTargets lists the node groups of the projects whose groups the subjects name. The rules report what fails.
func (s *Inventory) ListTargets(ctx context.Context, subjects []plan.Subject) {
	var owners []string
	for _, subject := range subjects {
		if len(subject.Want.NodeGroups) > 0 && s.VMs[subject.Ref] != nil {
			owners = append(owners, cmp.Or(subject.Want.NodeProject, subject.Project))
		}
	}
	s.listGroups(ctx, owners)
}
