package report

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file has what reports say of the nodes that a plan empties, and of the pins that it uses.

// fromAndTo gives the FROM and TO of a VM's row. A VM that only leaves its node keeps its affinities, so the nodes stand there.
func fromAndTo(e *plan.Entry) (from, to string) {
	switch {
	case e.Eviction == nil || e.OnlyUnpins():
		return place(e.Before), place(e.After)
	case e.Action == plan.Blocked:
		return e.Eviction.From, ""
	case e.Eviction.PinStays:
		return e.Eviction.From, e.Room.Node + " (pin stays)"
	}
	return e.Eviction.From, e.Room.Node
}

func changeOf(p *plan.Plan, group fleet.Ref) plan.NodeGroupChange {
	for _, c := range p.NodeGroups {
		if c.Ref == group && c.Drains {
			return c
		}
	}
	return plan.NodeGroupChange{}
}

// drainedNodeTable has a row for each node that is to be emptied, and for each that a consolidation leaves.
func drainedNodeTable(p *plan.Plan, heading string, verdictOf func(plan.DrainedNode) string) *table {
	// The ids of servers that licences are tied to must not give way, since the nodes may be gone afterwards.
	needsIDs := slices.ContainsFunc(p.NodeGroups, func(c plan.NodeGroupChange) bool { return c.Findings.Has(diag.LicenseMove) })
	t := &table{OfChanges: true, Columns: []column{
		{Name: "NODE"}, {Name: "GROUP", Spare: needsIDs}, {Name: "ZONE"}, {Name: "VMs BEFORE", Spare: needsIDs},
		{Name: heading, Toned: true}, {Name: "SERVER ID", Spare: !needsIDs},
	}}
	for _, node := range slices.Concat(p.Drain.Emptied, p.Drain.Staying) {
		verdict := "stays"
		if node.Reason == "" {
			verdict = verdictOf(node)
		}
		t.add(textCell(node.Name), textCell(node.Group.Name), textCell(node.Group.Zone), numberCell(node.VMs), textCell(verdict), textCell(node.ServerID))
	}
	return t
}

// What a plan does with a node that is to be emptied.
const toDelete, toEmpty, emptyAlready = "delete", "empty", "empty already"

// actionOn is empty for a node whose group an earlier command has seen to.
func actionOn(p *plan.Plan, node plan.DrainedNode) string {
	switch c := changeOf(p, node.Group); {
	case c.Name == "":
		return ""
	case !slices.Contains(c.NodeNames, node.Name):
		return string(plan.Blocked)
	case c.Nodes > 0:
		return toDelete
	case node.VMs == 0:
		return emptyAlready
	}
	return toEmpty
}

func plannedNodes(p *plan.Plan) []section {
	const heading = "why nodes stay"
	reasons := &grouper{}
	for _, node := range p.Drain.Staying {
		reasons.add(node.Name, diag.Finding{Severity: heading, Message: node.Reason})
	}
	drainedNodes := drainedNodeTable(p, "ACTION", func(node plan.DrainedNode) string { return actionOn(p, node) })
	sections := []section{
		{Heading: "New nodes", Table: nodeGroupTable(purchasesOf(p))},
		{Heading: "What becomes of the nodes", Table: drainedNodes},
	}
	return append(sections, reasons.section("", heading)...)
}

// purchasesOf leaves out the groups' nodes that are emptied.
func purchasesOf(p *plan.Plan) []plan.NodeGroupChange {
	return slices.DeleteFunc(slices.Clone(p.NodeGroups), func(c plan.NodeGroupChange) bool { return c.Drains })
}

func countDrainedNodes(p *plan.Plan) []string {
	nodes := map[string]int{}
	for _, node := range p.Drain.Emptied {
		nodes[actionOn(p, node)]++
	}
	return slices.Concat(
		countNodes(p.NodesToBuy(), "to buy"),
		countNodes(nodes[toDelete], "to delete"),
		countNodes(nodes[toEmpty], "to empty"),
		countNodes(nodes[string(plan.Blocked)], "blocked"),
	)
}

// describeSaving says what a plan that empties nodes saves, and on what condition.
func describeSaving(p *plan.Plan) []string {
	var deleted, scaledIn, left float64
	for _, c := range p.NodeGroups {
		switch monthly := c.MonthlyPerNode * float64(len(c.NodeNames)); {
		case !c.Drains:
		case c.Nodes > 0 || c.Action == plan.Shrink:
			deleted += c.MonthlyPerNode * float64(c.Nodes)
		case c.Findings.Has(diag.DeletesNodes):
			scaledIn += monthly
		default:
			left += monthly
		}
	}
	var sentences []string
	if p.NodesToBuy() > 0 && p.Cost != nil {
		sentences = append(sentences, "Buying "+text.Count(p.Cost.Nodes, "node")+" adds "+p.Cost.PriceOfNodes()+" a month, at list prices."+
			describeLicensedCores(p.Cost))
	}
	if deleted > 0 {
		sentences = append(sentences, "Deleting the nodes saves "+text.Dollars(deleted)+" a month, at list prices.")
	}
	if scaledIn > 0 {
		sentences = append(sentences,
			"Once the autoscaler has removed the nodes, that saves up to "+text.Dollars(scaledIn)+" a month, at list prices.")
	}
	if left > 0 {
		sentences = append(sentences,
			"Empty nodes are still billed. Deleting these would save "+text.Dollars(left)+" a month, at list prices: pass --delete-nodes.")
	}
	if p.Cost != nil {
		sentences = append(sentences, p.Cost.Notes...)
	}
	return sentences
}

func wayBackFromDrain(runID string) []string {
	return []string{
		"A VM whose live move fails stays where it is. One whose restart fails gets its own affinities back and is started again, unasked.",
		fmt.Sprintf("`soletenant rollback %s` only removes the pins that are left. It moves no VM back, and cannot bring a node back.", runID),
	}
}

func (r *runResult) drainedNodes() *table {
	return drainedNodeTable(r.run.Plan, "OUTCOME", func(node plan.DrainedNode) string {
		c := changeOf(r.run.Plan, node.Group)
		switch track := r.run.Track(c.Subject()); {
		case slices.Contains(track.Deleted, node.Name):
			return "deleted"
		case slices.Contains(track.Emptied, node.Name), c.Action == plan.None && slices.Contains(c.NodeNames, node.Name):
			return "empty"
		case !slices.Contains(c.NodeNames, node.Name):
			return string(journal.Blocked)
		}
		return string(r.run.Outcome(c.Subject()))
	})
}

// describeDrained says what has become of the nodes, and what that saves or still costs.
func (r *runResult) describeDrained() (lines []string) {
	var deleted, empty int
	var saved, billed float64
	for _, group := range r.NodeGroups {
		if !group.Drains {
			continue
		}
		deleted, saved = deleted+len(group.Deleted), saved+group.MonthlyPerNode*float64(len(group.Deleted))
		empty, billed = empty+len(group.Empty), billed+group.MonthlyPerNode*float64(len(group.Empty))
	}
	monthly := func(words string, dollars float64) string {
		if dollars == 0 {
			return "."
		}
		return ", " + words + " " + text.Dollars(dollars) + " a month at list prices."
	}
	if deleted > 0 {
		lines = append(lines, "Deleted: "+text.Count(deleted, "node")+monthly("which saves", saved))
	}
	if empty > 0 {
		lines = append(lines, "Empty, and billed until deleted: "+text.Count(empty, "node")+monthly("for", billed))
	}
	return lines
}

// pinsLeft lists the commands that remove the pins, ours and gcloud's.
func (r *runResult) pinsLeft() []section {
	var names, commands []string
	for i := range r.Instances {
		if in := &r.Instances[i]; len(in.Unpin) > 0 {
			names, commands = append(names, in.Name), append(commands, in.Unpin...)
		}
	}
	if len(names) == 0 || r.run.Live || r.options.Checks != nil {
		return nil
	}
	const words = "Still pinned: %s. Without its pin a VM may land on an emptied node that still stands, or beside a partner. " +
		"This removes them, unless it could bring partners together:"
	sections := []section{{
		Heading: "Pins that are left", Text: []string{fmt.Sprintf(words, text.List(names, 10))},
		Commands: []string{r.command("rollback", r.RunID)},
	}}
	if len(names) <= mostSpeltOut {
		sections = append(sections, section{Text: []string{"Or by hand, with no check:"}, Commands: commands})
	}
	return sections
}
