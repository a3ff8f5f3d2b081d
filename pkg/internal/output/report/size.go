package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// sizeResult is a sizing as JSON shows it.
type sizeResult struct {
	SchemaVersion int `json:"schemaVersion"`
	plan.Sizing
	// CommandLine is absent if the advice moves no VM.
	CommandLine string `json:"command,omitempty"`
}

// Size reports what each option would cost, which nodes the advised one buys, and the command that carries it out.
func Size(sizing plan.Sizing) *Document {
	r := sizeResult{SchemaVersion: SchemaVersion, Sizing: sizing, CommandLine: sizing.Command.Line()}
	return &Document{
		title: "Nodes needed", event: "size", data: marshal(r), records: r.records,
		rows:     rowSource{lists: []string{"nodeGroups"}, fields: fieldsOf[plan.SizedGroup](), wholeFields: fieldsOf[sizeResult]()},
		sections: func(bool) []section { return slices.Concat(r.options(), r.leftOut(), r.advice()) },
	}
}

func (r sizeResult) records() [][]string {
	records := [][]string{{
		"zone", "node_type", "vms", "nodes", "lower_bound", "holdback", "physical_cores", "nodes_without_overcommit", "nodes_with_overcommit",
		"project", "name",
	}}
	for _, g := range r.NodeGroups {
		records = append(records, []string{
			g.Zone, g.NodeType, strconv.Itoa(g.VMs), strconv.Itoa(g.Nodes), strconv.Itoa(g.LowerBound), strconv.Itoa(g.Holdback),
			numberCellIfKnown(g.PhysicalCores).Text, numberCellIfKnown(g.NodesWithoutOvercommit).Text, numberCellIfKnown(g.NodesWithOvercommit).Text, g.Project, g.Name,
		})
	}
	return records
}

func (r sizeResult) options() []section {
	t := &table{Columns: []column{{Name: "OPTION"}, {Name: "VMs"}, {Name: "NODES"}, {Name: "CORES"},
		{Name: "vCPUs"}, {Name: "MEMORY"}, {Name: "A MONTH"}}}
	var notes []string
	for _, option := range r.Options {
		cost := option.Cost
		t.add(textCell(option.Description), numberCell(option.VMs), numberCell(option.Nodes), numberCell(cost.PhysicalCores),
			percentCell(cost.PercentOfCPUs), percentCell(cost.PercentOfMemory), amountCell(priceOfNodes(cost), cost.MonthlyAfter))
		for _, note := range cost.Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	now := "CORES are the physical cores to license, and the percentages say how full the nodes would be. " +
		"On shared hosts the running VMs now cost " + text.Dollars(r.Cost.MonthlyNow) + " a month, at list prices."
	if staying := r.Cost.MonthlyStaying; staying > 0 {
		now += " Of that, " + text.Dollars(staying) + " goes on, for those that the advice leaves there."
	}
	return []section{{Heading: "What it costs", Table: t, Text: slices.Concat([]string{now}, describeLicenses(r.Cost), notes)}}
}

func (r sizeResult) leftOut() []section {
	const heading = "left out"
	reasons := &grouper{}
	for _, vm := range r.LeftOut {
		reasons.add(vm.Name, diag.Finding{Severity: heading, Message: vm.Reason + "."})
	}
	return reasons.section("Left out", heading)
}

func (r sizeResult) advice() []section {
	hasHoldback := slices.ContainsFunc(r.NodeGroups, func(g plan.SizedGroup) bool { return g.Holdback > 0 })
	t := &table{Columns: []column{
		{Name: "NEW GROUP"}, {Name: "ZONE"}, {Name: "NODE TYPE"}, {Name: "VMs"}, {Name: "NODES"},
		{Name: "LOWER BOUND", Spare: true}, {Name: "HOLDBACK", Spare: !hasHoldback}, {Name: "CORES"},
	}}
	for _, g := range r.NodeGroups {
		t.add(textCell(g.Name), textCell(g.Zone), textCell(g.NodeType), numberCell(g.VMs), numberCell(g.Nodes), numberCell(g.LowerBound), numberCell(g.Holdback),
			numberCellIfKnown(g.PhysicalCores))
	}
	if r.Command == nil {
		return []section{{Heading: "Advice", Table: t, Text: r.Remarks}}
	}
	advised := r.Advised()
	words := fmt.Sprintf("Advice: %s, on %s. This command plans it, and asks first.",
		strings.TrimPrefix(advised.Description, "that, "), text.Count(advised.Nodes, "node"))
	return []section{
		{Heading: "Advice", Table: t, Text: []string{strings.Join(append([]string{words}, r.Remarks...), " ")}, Commands: []string{r.CommandLine}},
		{Heading: "The new nodes, as expected", Nodes: r.Loads},
	}
}
