package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
)

// pickVMs offers the VMs that have something to change. Each is judged alone, since
// only some will be picked; with no target yet, as list judges it.
func (w *Workflow) pickVMs(
	ctx context.Context, source *inventory.Inventory, question plan.Request, hasTarget bool,
) (chosen []plan.Subject, err error) {
	all, already := question.Subjects, "already as asked"
	if !hasTarget {
		question.Purpose, already = plan.Eligibility, "already on nodes; to move those, give a target"
	}
	if err := source.ReadForRules(ctx, question); err != nil {
		return nil, err
	}
	entries := move.Check(source.Snapshot, question)
	verdicts := map[fleet.Ref]*plan.Entry{}
	for i := range entries {
		verdicts[entries[i].Ref] = &entries[i]
	}
	offered := slices.DeleteFunc(slices.Clone(all), func(subject plan.Subject) bool { return verdicts[subject.Ref].Action == plan.None })
	title := "Choose the VMs to move:"
	switch leftOut := len(all) - len(offered); {
	case len(offered) == 0 && hasTarget:
		// The plan says that there is nothing to do.
		return all, nil
	case len(offered) == 0:
		return nil, diag.BadInput("every VM is on nodes already. To move some again, give a target, such as --node-group.")
	case leftOut > 0:
		title = fmt.Sprintf("Left out: %s %s.\n%s", text.Count(leftOut, "VM"), already, title)
	}
	options := make([]string, len(offered))
	for i, subject := range offered {
		options[i] = describeChoice(source.VMs[subject.Ref], verdicts[subject.Ref])
	}
	picked, err := w.User.Choose(ctx, title, options, true)
	for _, i := range slices.Compact(slices.Sorted(slices.Values(picked))) {
		chosen = append(chosen, offered[i])
	}
	return chosen, err
}

func describeChoice(vm *fleet.VM, verdict *plan.Entry) string {
	traits := []string{vm.Zone, vm.MachineType}
	if vm.SoleTenant() {
		traits = append(traits, vm.Affinities.String())
	}
	if verdict.Action == plan.Blocked {
		return fmt.Sprintf("%s (%s) blocked: %s", vm.Name, vm.Zone, strings.Join(verdict.Findings.Blockers(), ", "))
	}
	return fmt.Sprintf("%s (%s)", vm.Name, strings.Join(traits, ", "))
}

// aboutTheGroup are the blockers that another choice of group could remove.
var aboutTheGroup = []diag.Code{
	diag.NoMatchingNode, diag.MachineType, diag.Accelerators, diag.OvercommitDisabled, diag.GroupPolicy, diag.NoCapacity,
}

// pickNodeGroup offers the groups that take at least one of the VMs, and sets the
// one that is picked as their target.
func (w *Workflow) pickNodeGroup(ctx context.Context, source *inventory.Inventory, subjects []plan.Subject, sets plan.Sets) error {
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
		p, err := engine.PlanVMs(ctx, source, plan.Request{Subjects: subjects, Header: plan.Plan{Pace: plan.DefaultPace(), Sets: sets}})
		if err != nil {
			return err
		}
		fitting := slices.DeleteFunc(p.Instances, func(e plan.Entry) bool {
			blocks := func(code diag.Code) bool { return e.Findings.BlockWith(code) }
			return e.Zone != group.Zone || slices.ContainsFunc(aboutTheGroup, blocks)
		})
		if free := group.Free(); len(fitting) > 0 {
			names = append(names, group.Name)
			options = append(options, fmt.Sprintf("%s (%s): fits %d of %d; %d vCPUs and %s free",
				group.Name, group.Zone, len(fitting), len(subjects), free.CPUs, text.GB(free.MemoryMB)))
		}
	}
	if len(options) == 0 {
		return diag.BadInput("no target was given, and no node group fits these VMs. `soletenant size` says which to create.")
	}
	picked, err := w.User.Choose(ctx, "Choose a node group:", options, false)
	if err == nil {
		setTarget(names[picked[0]])
	}
	return err
}
