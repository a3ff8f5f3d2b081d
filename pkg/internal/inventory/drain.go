package inventory

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file reads what emptying nodes depends on.

// PlanDrain plans to empty nodes whose groups have been read. Of the selection it takes the request and the HA label.
func (s *Survey) PlanDrain(ctx context.Context, sel request.Selection, asked move.Draining, base move.Request) (*plan.Plan, error) {
	evacuation, err := s.Evacuate(ctx, sel, &asked, base)
	if err != nil {
		return nil, err
	}
	p, err := s.Plan(ctx, evacuation)
	if err != nil {
		return nil, err
	}
	move.AddDrainedGroups(s.Snapshot, p, asked)
	s.CheckMayDelete(ctx, p.NodeGroups, base.ForRun)
	return p, ctx.Err()
}

// CheckMayDelete adds a finding to each of the changes that deletes nodes, if the caller lacks the permission for it.
func (s *Survey) CheckMayDelete(ctx context.Context, changes []plan.NodeGroupChange, forRun bool) {
	keepsNodes := func(c plan.NodeGroupChange) bool {
		return c.Nodes == 0 || c.Action != plan.Shrink && c.Action != plan.Delete
	}
	s.ReadGroupPermissions(ctx, slices.DeleteFunc(slices.Clone(changes), keepsNodes))
	for i := range changes {
		if c := &changes[i]; !keepsNodes(*c) {
			c.Add(rules.NodePermissions(s.Snapshot, c, forRun)...)
		}
	}
}

// Evacuate reads the VMs of the nodes and their partners, and chooses which go where. It notes in asked what could not be listed.
func (s *Survey) Evacuate(ctx context.Context, sel request.Selection, asked *move.Draining, base move.Request) (move.Request, error) {
	asked.Unlisted = map[fleet.Ref]error{}
	s.ReadAllDependants(ctx, s.ReadGroups(ctx, asked.Nodes.Groups()), nil)
	for _, ref := range asked.Nodes.Groups() {
		group := s.Group(ref)
		asked.Unlisted[ref] = s.ReadDependants(ctx, group, ProjectsOn(group))
		for _, resident := range group.OccupantsOf(asked.Nodes[ref]) {
			if resident.Name != "" && s.VMs[resident.Ref] == nil && !asked.Quick {
				// One that cannot be read keeps its node, and the plan says so.
				_ = s.fetch(ctx, []fleet.Ref{resident.Ref}, false)
			}
		}
	}
	seats := fleet.Seats(s.AllGroups())
	for _, ref := range s.known() {
		vm := s.VMs[ref]
		own, isLeftOver := vm.Affinities, s.Claims[ref.String()].OwesStart(vm)
		if pin, isLeft := move.LeftPin(s.Snapshot, vm); isLeft && !pin.Stays {
			own, isLeftOver = pin.Own, true
		}
		mayUse := func(group fleet.Ref) bool { return s.Group(group).MayHost(ref, own) }
		if asked.Nodes.Has(seats[ref]) || isLeftOver && slices.ContainsFunc(asked.Nodes.Groups(), mayUse) {
			haGroup := request.NormalLabel(vm.Labels[sel.HALabel])
			base.Subjects = append(base.Subjects, move.Subject{Ref: ref, Want: sel.Want, HAGroup: haGroup})
		} else if slices.ContainsFunc(asked.Nodes.Groups(), mayUse) && !asked.Quick {
			s.passOver(vm)
		}
	}
	if err := s.checkLabelIsUsed(labelFlag{"--ha-group-label", sel.HALabel, withoutPartners}); err != nil {
		return base, err
	}
	var err error
	if base.Header.HAGroups, err = s.Partners(ctx, base.Subjects, sel.HALabel); err != nil {
		return base, err
	}
	if err := s.ReadForRules(ctx, base); err != nil {
		return base, err
	}
	return move.Evacuate(s.Snapshot, base, *asked), nil
}

// Surplus counts, by group, the nodes that a consolidation with no further flags would empty. It reads VMs only where their sizes allow one.
func (s *Survey) Surplus(ctx context.Context, groups []*fleet.NodeGroup) (map[fleet.Ref]int, error) {
	asked := move.Draining{Nodes: fleet.NodeSet{}, Consolidates: true, Quick: true}
	for _, group := range groups {
		if move.MayShrink(group) {
			asked.Nodes[group.Ref] = group.NodeNames()
		}
	}
	surplus := map[fleet.Ref]int{}
	evacuation, err := s.Evacuate(ctx, request.Selection{Want: plan.Want{Method: plan.MethodAuto}}, &asked, move.Request{})
	if err != nil {
		return nil, err
	}
	for _, fate := range evacuation.Header.Emptying.Emptied {
		if asked.Unlisted[fate.Group] == nil {
			surplus[fate.Group]++
		}
	}
	for _, group := range asked.Nodes.Groups() {
		err = cmp.Or(err, asked.Unlisted[group])
	}
	return surplus, err
}

// ProjectsOn lists the projects that have a VM running on the group.
func ProjectsOn(group *fleet.NodeGroup) (projects []string) {
	for _, resident := range group.OccupantsOf(group.NodeNames()) {
		if resident.Project != "" && !slices.Contains(projects, resident.Project) {
			projects = append(projects, resident.Project)
		}
	}
	return projects
}
