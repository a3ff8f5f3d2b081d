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

// askForTarget offers the groups that fit, and the purchase that size would advise. Partners come first, since they change both.
func (g *guide) askForTarget(ctx context.Context) error {
	if q := g.partnersQuestion(plan.RefsOf(g.selected.Subjects)); q != nil {
		if err := g.ask(ctx, *q); err != nil {
			return err
		}
	}
	g.User.Reading("the nodes and their prices")
	asked := SizeRequest{Request: plan.Request{SpareNodes: g.asked.SpareNodes}, Owner: g.asked.Selection.Want.NodeProject}
	asked, err := g.survey.readForSizing(ctx, g.selected, asked)
	if err != nil {
		return err
	}
	fitting, growing, err := g.groupAnswers(ctx)
	if err != nil {
		return err
	}
	if g.asked.Selection.Want.Minimum.Measured {
		g.survey.Inventory.ReadCPUUse(ctx, g.selected.Subjects)
	}
	sizing := purchase.Size(g.survey.Inventory.Snapshot, asked, g.prices(ctx, g.survey.Cloud))
	costly := slices.Concat(growing, g.purchaseAnswers(sizing))
	q := question{text: "Where should they go?", answers: slices.Concat(fitting, costly, []answer{cancelling})}
	switch {
	case len(fitting)+len(costly) == 0:
		return noTargetFor(sizing.LeftOut)
	case len(fitting) == 0:
		q.facts = []string{"No node group here has room for these VMs. --node-project finds one that another project shares."}
		q.answers = append([]answer{cancelling}, costly...)
	}
	q.facts = append(q.facts, describeAdvice(sizing)...)
	return g.ask(ctx, q)
}

func noTargetFor(leftOut []plan.LeftOut) error {
	reason := ""
	if len(leftOut) > 0 {
		reason = " " + leftOut[0].Name + ": " + leftOut[0].Reason + "."
	}
	return diag.BadInput("no node could take any of these VMs.%s %s says what is in the way of each.", reason, diag.Ours("list"))
}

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
// The growing ones count on an autoscaler, which buys nodes.
func (g *guide) groupAnswers(ctx context.Context) (fitting, growing []answer, err error) {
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
	fits, autoscales := map[groupTarget]int{}, map[groupTarget]bool{}
	for _, target := range targets {
		if fits[target], autoscales[target], err = g.tryGroup(ctx, target); err != nil {
			return nil, nil, err
		}
	}
	slices.SortStableFunc(targets, func(a, b groupTarget) int { return fits[b] - fits[a] })
	for _, target := range targets {
		offered := way("Group "+target.name, "--node-group", target.name)
		if target.owner != "" {
			offered.label, offered.words = offered.label+" of "+target.owner, append(offered.words, g.ownerFlag(target.owner)...)
		}
		offered.label += fmt.Sprintf(": fits %d of %d", fits[target], len(g.selected.Subjects))
		switch {
		case fits[target] == 0:
		case autoscales[target]:
			offered.label += ", once its autoscaler has bought more nodes"
			growing = append(growing, offered)
		default:
			offered.label += fmt.Sprintf("; %d vCPUs and %s free", free[target].CPUs, text.GB(free[target].MemoryMB))
			fitting = append(fitting, offered)
		}
	}
	return fitting, growing, nil
}

func (g *guide) ownerFlag(owner string) []string {
	if g.line.Has("--node-project") {
		return nil
	}
	return []string{"--node-project", owner}
}

// tryGroup counts the VMs that a group would take if every consent were given, and every change of series that it needs.
func (g *guide) tryGroup(ctx context.Context, target groupTarget) (fits int, autoscales bool, err error) {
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
		return 0, false, nil
	} else if err != nil {
		return 0, false, err
	}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action != plan.Blocked {
			fits, autoscales = fits+1, autoscales || e.Findings.Has(diag.WillAutoscale)
		}
	}
	return fits, autoscales, nil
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

// purchaseAnswers offers the advice and, if that changes machine types unasked, the nodes for the VMs as they are.
func (g *guide) purchaseAnswers(sizing plan.Sizing) (answers []answer) {
	advised := sizing.Advised()
	options := []plan.SizingOption{advised}
	if advised.Name == plan.Converted && len(advised.Flags) > 0 {
		options = append(options, sizing.Options[0])
	}
	for _, option := range options {
		if option.VMs == 0 {
			continue
		}
		fit := fmt.Sprintf(": fits %d of %d", option.VMs, len(g.selected.Subjects))
		if !option.Advised {
			fit += ", with no change of type"
		} else if len(option.Conversions) > 0 {
			fit += ", changing the type of " + text.Count(len(option.Conversions), "VM")
		}
		words := option.Purchase
		if words[0] == "--node-project" {
			words = append(g.ownerFlag(words[1]), words[2:]...)
		}
		answers = append(answers, purchaseAnswer(option.Cost, fit, words...))
	}
	return answers
}

func purchaseAnswer(cost *plan.Cost, fit string, words ...string) answer {
	label := "Buy " + text.Count(cost.Nodes, "node") + " for " + cost.PriceOfNodes() + " a month"
	if cost.LicensedCores > 0 {
		label += fmt.Sprintf(", with %d cores to license", cost.LicensedCores)
	}
	return answer{label: label + fit, words: words, buys: cost}
}

// describeAdvice has what the line of an answer has no room for.
func describeAdvice(sizing plan.Sizing) (facts []string) {
	const mostNamed = 4
	advised := sizing.Advised()
	if advised.VMs == 0 {
		return nil
	}
	counts := map[string]int{}
	for _, group := range sizing.NodeGroups {
		counts[group.NodeType+" in "+group.Zone] += group.Nodes
	}
	var nodes []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		nodes = append(nodes, fmt.Sprint(counts[kind], " ", kind))
	}
	facts = append(facts, "A purchase would be "+text.List(nodes, mostNamed)+". At list prices, the VMs cost "+
		advised.Cost.PriceNow()+" a month now.")
	if len(advised.Conversions) > 0 {
		facts = append(facts, "It would change "+text.List(advised.Conversions, mostNamed)+", during the same stop.")
	}
	if idle := advised.Cost.MonthlyIdleCommitments; idle != nil && *idle > 0 {
		facts = append(facts, "It would leave about "+text.Dollars(*idle)+" a month of commitments idle.")
	}
	return facts
}
