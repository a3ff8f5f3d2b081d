package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
)

// This file finds the existing groups that are worth offering as a target.

// aboutTheGroup are the blockers that another choice of group could remove.
var aboutTheGroup = []diag.Code{
	diag.NoMatchingNode, diag.MachineType, diag.Accelerators, diag.OvercommitDisabled, diag.GroupPolicy, diag.NoCapacity,
	diag.HASharedNode, diag.NoSpareNode, diag.LocalSSD,
}

// groupTarget is what --node-group and --node-project can name: the groups of one name, in whichever zones.
// With no owner, each VM has that of its own project.
type groupTarget struct{ name, owner string }

// targetsWithRoom lists the groups in the VMs' zones, of the command's projects and of gcloud's, with the room that each has.
func (g *guide) targetsWithRoom(ctx context.Context) (map[groupTarget]fleet.Shape, error) {
	source, scope, given := g.survey.Inventory, g.survey.scope, g.asked.Selection.Want.NodeProject
	isHome, hasVMs := map[string]bool{}, map[string]bool{}
	for _, subject := range g.selected.Subjects {
		isHome[subject.Project], hasVMs[subject.Zone] = true, true
	}
	owners := []string{given}
	if given == "" {
		owners = slices.Concat([]string{scope.Project}, scope.Projects, slices.Collect(maps.Keys(isHome)))
	}
	var places []fleet.Place
	for _, owner := range slices.Compact(slices.Sorted(slices.Values(owners))) {
		if owner != "" {
			places = append(places, fleet.Place{Project: owner})
		}
	}
	source.ReadGroupsIn(ctx, places)
	free := map[groupTarget]fleet.Shape{}
	for _, place := range places {
		groups, err := source.NodeGroups(ctx, place)
		// Another project's groups are only a hope.
		if err != nil && (isHome[place.Project] && len(isHome) == 1 || given != "") {
			return nil, err
		}
		for _, group := range groups {
			target := groupTarget{name: group.Name}
			isShared := group.SharedWithOrg || len(group.SharedWith) > 0
			if hasOnlyOwnVMs := isHome[group.Project] && len(isHome) == 1; given != "" || isShared && !hasOnlyOwnVMs {
				target.owner = group.Project
			}
			if hasVMs[group.Zone] && (target.owner != "" || isHome[group.Project]) {
				free[target] = free[target].Plus(group.Free())
			}
		}
	}
	return free, nil
}

// groupAnswers offers the groups that take at least one of the VMs, those that take most first.
// The costly ones are not for Enter to take: an autoscaler buys nodes for them, or VMs leave the nodes that they have.
func (g *guide) groupAnswers(ctx context.Context) (fitting, costly []answer, err error) {
	// Each is a whole plan, and an organisation may have hundreds.
	const mostTried = 20
	free, err := g.targetsWithRoom(ctx)
	if err != nil {
		return nil, nil, err
	}
	targets := slices.SortedFunc(maps.Keys(free), func(a, b groupTarget) int {
		return cmp.Or(free[b].CPUs-free[a].CPUs, fleet.CompareNames(a.name, b.name), cmp.Compare(a.owner, b.owner))
	})
	targets = targets[:min(len(targets), mostTried)]
	tried := map[groupTarget]groupTrial{}
	for _, target := range targets {
		if tried[target], err = g.tryGroup(ctx, target); err != nil {
			return nil, nil, err
		}
	}
	slices.SortStableFunc(targets, func(a, b groupTarget) int { return tried[b].fits - tried[a].fits })
	for _, target := range targets {
		offered := way("Group "+target.name, "--node-group", target.name)
		if target.owner != "" {
			offered.label, offered.words = offered.label+" of "+target.owner, append(offered.words, g.ownerFlag(target.owner)...)
		}
		trial := tried[target]
		offered.label += fmt.Sprintf(": fits %d of %d", trial.fits, len(g.selected.Subjects))
		if trial.leaveNodes > 0 {
			offered.label += fmt.Sprintf(", taking %d off other nodes", trial.leaveNodes)
		}
		if trial.autoscales {
			offered.label += ", once its autoscaler has bought more nodes"
		}
		switch {
		case trial.moves == 0:
		case trial.autoscales, trial.leaveNodes > 0:
			costly = append(costly, offered)
		default:
			offered.label += fmt.Sprintf("; %d vCPUs and %s free", free[target].CPUs, text.GB(free[target].MemoryMB))
			fitting = append(fitting, offered)
		}
	}
	return fitting, costly, nil
}

func (g *guide) ownerFlag(owner string) []string {
	if g.line.Has("--node-project") {
		return nil
	}
	return []string{"--node-project", owner}
}

// groupTrial counts the VMs that a group would have, those of them that move there, and those of these that come from other nodes.
type groupTrial struct {
	fits, moves, leaveNodes int
	autoscales              bool
}

// tryGroup plans as it would be if every consent were given, and every change of series that it needs.
func (g *guide) tryGroup(ctx context.Context, target groupTarget) (counted groupTrial, err error) {
	trial := g.survey.planRequest(g.selected, g.asked, g.options)
	trial.Subjects, trial.SkipsEstimate, trial.ForRun = slices.Clone(trial.Subjects), true, false
	for i := range trial.Subjects {
		trial.Subjects[i].Want.NodeGroups, trial.Subjects[i].Want.NodeProject = []string{target.name}, target.owner
	}
	trial.Subjects = purchase.Consenting(trial.Subjects)
	p, err := engine.PlanVMs(ctx, g.survey.Inventory, trial)
	if err == nil && followAdvice(trial.Subjects, p) {
		p, err = engine.PlanVMs(ctx, g.survey.Inventory, trial)
	}
	if _, isNoTarget := errors.AsType[*diag.InputError](err); isNoTarget {
		// Some project has no group of that name.
		return counted, nil
	} else if err != nil {
		return counted, err
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Action != plan.Blocked {
			counted.fits++
		}
		if !e.Action.Moves() {
			continue
		}
		counted.moves, counted.autoscales = counted.moves+1, counted.autoscales || e.Findings.Has(diag.WillAutoscale)
		if e.Before.SoleTenant() {
			counted.leaveNodes++
		}
	}
	return counted, nil
}

// followAdvice gives the subjects what their blockers say this group needs, and reports whether any needed something.
func followAdvice(subjects []plan.Subject, p *plan.Plan) (hasChanged bool) {
	entries := p.EntriesByRef()
	for i := range subjects {
		want := &subjects[i].Want
		for _, f := range entries[subjects[i].Ref].Findings {
			switch flag, value, _ := strings.Cut(f.RemovedBy, " "); flag {
			case machineSeries:
				want.Conversion, hasChanged = plan.Conversion{MachineSeries: value}, true
			case "--maintenance-policy":
				want.Maintenance, hasChanged = fleet.Maintenance(value), true
			case "--allow-stop":
				want.Consent, hasChanged = want.Plus(plan.Consent{AllowStop: []diag.Code{diag.Code(value)}}), true
			}
		}
	}
	return hasChanged
}
