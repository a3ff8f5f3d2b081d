package workflow

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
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
	fitting, costly, err := g.groupAnswers(ctx)
	if err != nil {
		return err
	}
	if g.asked.Selection.Want.Minimum.Measured {
		g.survey.Inventory.ReadCPUUse(ctx, g.selected.Subjects)
	}
	sizing := purchase.Size(g.survey.Inventory.Snapshot, asked, g.prices(ctx, g.survey.Cloud))
	offersGroups := len(fitting)+len(costly) > 0
	costly = append(costly, g.purchaseAnswers(sizing)...)
	q := question{text: "Where should they go?", answers: slices.Concat(fitting, costly, []answer{cancelling})}
	switch {
	case len(fitting)+len(costly) == 0:
		return noTargetFor(sizing.LeftOut)
	case len(fitting) == 0:
		q.answers = append([]answer{cancelling}, costly...)
	}
	if !offersGroups {
		q.facts = []string{"No node group here has room for these VMs. --node-project finds one that another project shares."}
	}
	isElsewhere := func(vm *fleet.VM) bool { return !vm.SoleTenant() }
	if onNodes := slices.DeleteFunc(g.survey.Inventory.VMsOf(plan.RefsOf(g.selected.Subjects)), isElsewhere); len(onNodes) > 0 {
		q.facts = append(q.facts, "The selection has "+text.Count(len(onNodes), "VM")+" on nodes already, which a purchase would move too.")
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
	if advised.Cost.MonthlyEmptied > 0 {
		facts = append(facts, advised.Cost.DescribeEmptied())
	}
	if idle := advised.Cost.MonthlyIdleCommitments; idle != nil && *idle > 0 {
		facts = append(facts, "It would leave about "+text.Dollars(*idle)+" a month of commitments idle.")
	}
	return facts
}
