package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

func (w *Workflow) pickVMs(ctx context.Context, source *survey.Survey, all []planner.Subject) (chosen []planner.Subject, err error) {
	const mostOffered = 200
	if len(all) > mostOffered {
		return nil, request.ErrNoSelection
	}
	options := make([]string, len(all))
	for i, subject := range all {
		vm := source.VMs[subject.Ref]
		options[i] = fmt.Sprintf("%s (%s, %s, %s)", vm.Name, vm.Zone, vm.MachineType, vm.Affinities)
	}
	picked, err := w.User.Choose(ctx, "Choose the VMs to move:", options, true)
	for _, i := range slices.Compact(slices.Sorted(slices.Values(picked))) {
		chosen = append(chosen, all[i])
	}
	return chosen, err
}

// aboutTheGroup are the blockers that another choice of group could remove.
var aboutTheGroup = []plan.Code{
	plan.NoMatchingNode, plan.MachineType, plan.Accelerators, plan.OvercommitDisabled, plan.GroupPolicy, plan.NoCapacity,
}

// pickNodeGroup offers the groups that take at least one of the VMs, and sets the
// one that is picked as their target.
func (w *Workflow) pickNodeGroup(ctx context.Context, source *survey.Survey, subjects []planner.Subject) error {
	groups, err := source.NodeGroups(ctx, fleet.Place{Project: cmp.Or(subjects[0].Want.NodeProject, subjects[0].Project)})
	if err != nil {
		return err
	}
	setTarget := func(group string) {
		for i := range subjects {
			subjects[i].Want.NodeGroups = []string{group}
		}
	}
	var names, options []string
	for _, group := range groups {
		setTarget(group.Name)
		p, err := source.Plan(ctx, planner.Request{Subjects: subjects, Header: plan.Plan{Pace: plan.DefaultPace()}})
		if err != nil {
			return err
		}
		fitting := slices.DeleteFunc(p.Instances, func(e plan.Entry) bool {
			blocks := func(code plan.Code) bool { return slices.Contains(e.Findings.Blockers(), string(code)) }
			return e.Zone != group.Zone || slices.ContainsFunc(aboutTheGroup, blocks)
		})
		if free := group.Free(); len(fitting) > 0 {
			names = append(names, group.Name)
			options = append(options, fmt.Sprintf("%s (%s): fits %d of %d; %d vCPUs and %s free",
				group.Name, group.Zone, len(fitting), len(subjects), free.CPUs, text.GB(free.MemoryMB)))
		}
	}
	if len(options) == 0 {
		return fleet.BadInput("no target was given, and no node group fits these VMs. `soletenant size` says which to create.")
	}
	picked, err := w.User.Choose(ctx, "Choose a node group:", options, false)
	if err == nil {
		setTarget(names[picked[0]])
	}
	return err
}
