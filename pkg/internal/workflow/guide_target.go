package workflow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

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
	fitting, growing, err := g.groupAnswers(ctx, asked.Owner)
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
		q.facts = []string{"No node group of project " + asked.Owner + " has room for these VMs."}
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
	diag.HASharedNode, diag.NoSpareNode,
}

// groupAnswers offers the groups that take at least one of the VMs, those that take most first. Groups of one name in several
// zones are one answer. The growing ones count on an autoscaler, which buys nodes.
func (g *guide) groupAnswers(ctx context.Context, owner string) (fitting, growing []answer, err error) {
	groups, err := g.survey.Inventory.NodeGroups(ctx, fleet.Place{Project: owner})
	if err != nil {
		return nil, nil, err
	}
	free := map[string]fleet.Shape{}
	for _, group := range groups {
		if slices.ContainsFunc(g.selected.Subjects, func(subject plan.Subject) bool { return subject.Zone == group.Zone }) {
			free[group.Name] = free[group.Name].Plus(group.Free())
		}
	}
	fits, autoscales := map[string]int{}, map[string]bool{}
	for name := range free {
		if fits[name], autoscales[name], err = g.tryGroup(ctx, owner, name); err != nil {
			return nil, nil, err
		}
	}
	mostFirst := func(a, b string) int { return cmp.Or(fits[b]-fits[a], fleet.CompareNames(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(free), mostFirst) {
		offered := answer{label: fmt.Sprintf("Group %s: fits %d of %d", name, fits[name], len(g.selected.Subjects))}
		offered.words = []string{"--node-group", name}
		if slices.ContainsFunc(g.selected.Subjects, func(subject plan.Subject) bool { return subject.Project != owner }) {
			offered.words = append(offered.words, "--node-project", owner)
		}
		switch {
		case fits[name] == 0:
		case autoscales[name]:
			offered.label += ", once its autoscaler has bought more nodes"
			growing = append(growing, offered)
		default:
			offered.label += fmt.Sprintf("; %d vCPUs and %s free", free[name].CPUs, text.GB(free[name].MemoryMB))
			fitting = append(fitting, offered)
		}
	}
	return fitting, growing, nil
}

// tryGroup counts the VMs that a group would take if every consent were given.
func (g *guide) tryGroup(ctx context.Context, owner, group string) (fits int, autoscales bool, err error) {
	trial := g.survey.planRequest(g.selected, g.asked, g.options)
	trial.Subjects, trial.SkipsEstimate, trial.ForRun = slices.Clone(trial.Subjects), true, false
	for i := range trial.Subjects {
		trial.Subjects[i].Want.NodeGroups, trial.Subjects[i].Want.NodeProject = []string{group}, owner
	}
	trial.Subjects = purchase.Consenting(trial.Subjects)
	p, err := engine.PlanVMs(ctx, g.survey.Inventory, trial)
	if err != nil {
		return 0, false, err
	}
	doesNotFit := func(f diag.Finding) bool {
		return f.Severity == diag.Blocker && f.RemovedBy == "" || purchase.BlocksForWantOfNodes(f)
	}
	for i := range p.Instances {
		if e := &p.Instances[i]; !slices.ContainsFunc(e.Findings, doesNotFit) {
			fits, autoscales = fits+1, autoscales || e.Findings.Has(diag.WillAutoscale)
		}
	}
	return fits, autoscales, nil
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
		label := describePurchase(option.Cost) + fmt.Sprintf(": fits %d of %d", option.VMs, len(g.selected.Subjects))
		if !option.Advised {
			label += ", with no change of type"
		} else if len(option.Conversions) > 0 {
			label += ", changing the type of " + text.Count(len(option.Conversions), "VM")
		}
		answers = append(answers, answer{label: label, words: option.Purchase})
	}
	return answers
}

func describePurchase(cost *plan.Cost) string {
	words := "Buy " + text.Count(cost.Nodes, "node") + " for " + cost.PriceOfNodes() + " a month"
	if cost.LicensedCores > 0 {
		words += fmt.Sprintf(", with %d cores to license", cost.LicensedCores)
	}
	return words
}

// describeAdvice has what the line of an answer has no room for.
func describeAdvice(sizing plan.Sizing) (facts []string) {
	const mostNamed = 4
	advised := sizing.Advised()
	if advised.VMs == 0 {
		return nil
	}
	var nodes []string
	for _, group := range sizing.NodeGroups {
		nodes = append(nodes, fmt.Sprintf("%d %s in %s", group.Nodes, group.NodeType, group.Zone))
	}
	facts = append(facts, "The advised purchase is "+text.List(nodes, mostNamed)+". At list prices, the VMs cost "+
		advised.Cost.PriceNow()+" a month now.")
	if len(advised.Conversions) > 0 {
		facts = append(facts, "It changes "+text.List(advised.Conversions, mostNamed)+", during the same stop.")
	}
	if idle := advised.Cost.MonthlyIdleCommitments; idle != nil && *idle > 0 {
		facts = append(facts, "It leaves about "+text.Dollars(*idle)+" a month of commitments idle.")
	}
	return facts
}
