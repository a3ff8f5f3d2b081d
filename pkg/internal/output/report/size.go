package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// Size reports which nodes to create, what each way would cost, and the command that carries out the advice.
func Size(advice purchase.Advice) *Document {
	advice.NodeGroups = append([]purchase.Recommendation{}, advice.NodeGroups...)
	return &Document{
		title: "Nodes needed", event: "size",
		rows: rowSource{lists: []string{"nodeGroups"}, fields: fieldsOf[purchase.Recommendation](), wholeFields: fieldsOf[purchase.Advice]()},
		data: marshal(struct {
			SchemaVersion int `json:"schemaVersion"`
			purchase.Advice
		}{SchemaVersion, advice}),
		records: func() [][]string {
			records := [][]string{{
				"zone", "node_type", "vms", "nodes", "lower_bound", "holdback", "physical_cores", "nodes_without_overcommit", "nodes_with_overcommit",
				"project", "name",
			}}
			for _, r := range advice.NodeGroups {
				records = append(records,
					append(sizeRow(r), countOrNothing(r.NodesWithoutOvercommit), countOrNothing(r.NodesWithOvercommit), r.Project, r.Name))
			}
			return records
		},
		sections: func(bool) []section { return slices.Concat(neededNodes(advice), comparedWays(advice)) },
	}
}

func countOrNothing(n int) string { return strings.TrimPrefix(strconv.Itoa(n), "0") }

func sizeRow(r purchase.Recommendation) []string {
	return []string{
		r.Zone, r.NodeType, countOrNothing(r.VMs), countOrNothing(r.Nodes), countOrNothing(r.LowerBound),
		strconv.Itoa(r.Holdback), countOrNothing(r.PhysicalCores),
	}
}

func neededNodes(advice purchase.Advice) []section {
	t := &table{Columns: []column{
		{Name: "ZONE"}, {Name: "NODE TYPE"}, {Name: "VMs"}, {Name: "NODES"}, {Name: "LOWER BOUND"},
		{Name: "HOLDBACK"}, {Name: "CORES"}, {Name: "GROUP", Spare: true},
	}}
	overcommit, apart := section{Heading: "Overcommit"}, section{Heading: "Partners"}
	create := section{Heading: "Creating the nodes", Text: []string{"To create exactly these with gcloud:"}}
	if flags := advice.Advised().Flags; len(flags) > 0 {
		create.Text[0] = "These are not the nodes of the advice below; for those, run size again with `" + text.Command(flags...) +
			"`. " + create.Text[0]
	}
	chart := section{Heading: "The packing that was found"}
	for _, r := range advice.NodeGroups {
		t.Rows = append(t.Rows, append(sizeRow(r), r.Name))
		for _, line := range describeOvercommit(r) {
			if !slices.Contains(overcommit.Text, line) {
				overcommit.Text = append(overcommit.Text, line)
			}
		}
		if spread := describeSpread(r); r.Partners > 0 && !slices.Contains(apart.Text, spread) {
			apart.Text = append(apart.Text, spread)
		}
		create.Commands, chart.Nodes = append(create.Commands, r.Commands...), append(chart.Nodes, r.Loads...)
	}
	left := &grouper{}
	for _, vm := range advice.LeftOut {
		left.add(vm.Name, diag.Finding{Severity: "left out", Message: strings.TrimSuffix(vm.Reason, ".") + "."})
	}
	sections := append([]section{{Heading: "Nodes needed", Table: t}, overcommit, apart}, left.section("Left out", "left out")...)
	if len(advice.NodeGroups) == 0 {
		return sections
	}
	const fixed = "These cannot be changed later: a template's node type, overcommit, GPUs, local SSD, labels and server binding, " +
		"and a group's zone and maintenance policy. CORES are the physical cores to license, holdback included; " +
		"for per-core licences add --server-binding restart-node-on-minimal-servers to the template."
	return append(sections, chart, create, section{Text: []string{fixed}})
}

func describeOvercommit(r purchase.Recommendation) (lines []string) {
	which := r.Series + " in " + r.Zone
	if r.Partners > 0 && r.Holdback > 0 {
		which = "Group " + r.Name
	}
	if r.NodesWithOvercommit > 0 && r.NodesWithOvercommit != r.NodesWithoutOvercommit {
		lines = append(lines, fmt.Sprintf("%s: %s without overcommit, %d with it, which costs about a quarter more for each.",
			which, text.Count(r.NodesWithoutOvercommit, "node"), r.NodesWithOvercommit))
	}
	if r.Overcommit {
		lines = append(lines, which+": its command enables overcommit, because a VM has, or is to have, a minimum.")
	}
	if fleet.PlacedByNUMA(r.Series) {
		lines = append(lines, "Google places "+r.Series+" VMs on NUMA boundaries, so a tight packing may need one more node.")
	}
	return lines
}

func describeSpread(r purchase.Recommendation) string {
	how := "on nodes of their own. Pass --ha-spread to migrate as well. New nodes have no names to go by, " +
		"so --create-nodes gives partners a group each, which the ways below count"
	if r.Holdback > 0 {
		how = "in groups of their own, since this policy forbids naming nodes. Give migrate all the groups, and --ha-spread"
	}
	return fmt.Sprintf("%s in %s: the count keeps up to %d partners %s.", r.Series, r.Zone, r.Partners, how)
}

func comparedWays(advice purchase.Advice) []section {
	t := &table{Columns: []column{{Name: "WAY"}, {Name: "VMs"}, {Name: "NODES"}, {Name: "CORES"},
		{Name: "vCPUs"}, {Name: "MEMORY"}, {Name: "A MONTH"}}}
	var notes []string
	advised := advice.Advised()
	for _, way := range advice.Ways {
		cost := way.Cost
		t.Rows = append(t.Rows, []string{
			way.Description, strconv.Itoa(way.VMs), strconv.Itoa(way.Nodes), strconv.Itoa(cost.PhysicalCores),
			fmt.Sprintf("%d%%", cost.PercentOfCPUs), fmt.Sprintf("%d%%", cost.PercentOfMemory), priceOfNodes(cost),
		})
		for _, note := range cost.Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	now := "The percentages say how full the nodes would be. On shared hosts the running VMs now cost " +
		text.Dollars(advice.Cost.MonthlyNow) + " a month, at list prices."
	if staying := advised.Cost.MonthlyStaying; staying > 0 {
		now += " Of that, " + text.Dollars(staying) + " goes on, for those that the advice leaves there."
	}
	sections := []section{{Heading: "What it costs", Table: t, Text: slices.Concat([]string{now}, describeLicenses(advised.Cost), notes)}}
	if advice.Command == "" {
		sections[0].Text = append(sections[0].Text, advice.Remarks...)
		return sections
	}
	words := fmt.Sprintf("Advice: %s, on %s. This command plans it, and asks first.",
		strings.TrimPrefix(advised.Description, "that, "), text.Count(advised.Nodes, "node"))
	words = strings.Join(append([]string{words}, advice.Remarks...), " ")
	return append(sections, section{Heading: "Advice", Text: []string{words}, Commands: []string{advice.Command}})
}
