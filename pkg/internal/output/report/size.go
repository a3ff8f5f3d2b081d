package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// sizeResult is a sizing as JSON shows it.
type sizeResult struct {
	SchemaVersion int `json:"schemaVersion"`
	plan.Sizing
	// CommandLine is absent if the advice moves no VM.
	CommandLine string `json:"command,omitempty"`
}

// Size reports which nodes are advised, what each option would cost, and the command that carries it out.
func Size(sizing plan.Sizing) *Document {
	r := sizeResult{SchemaVersion: SchemaVersion, Sizing: sizing, CommandLine: sizing.Command.Line()}
	return &Document{
		title: "Nodes needed", event: "size", data: marshal(r), records: r.records,
		rows: rowSource{lists: []string{"nodeGroups"}, fields: fieldsOf[plan.SizedGroup](), wholeFields: fieldsOf[sizeResult]()},
		sections: func(bool) []section {
			return slices.Concat(r.advice(), r.options(), r.licensePolicies(), r.leftOut(), r.managedGroups(), r.command())
		},
	}
}

func (r sizeResult) records() [][]string {
	records := [][]string{{
		"zone", "node_type", "vms", "nodes", "lower_bound", "holdback", "physical_cores", "nodes_without_overcommit", "nodes_with_overcommit",
		"project", "name", "maintenance_policy", "for_licenses",
	}}
	for _, g := range r.NodeGroups {
		records = append(records, []string{
			g.Zone, g.NodeType, strconv.Itoa(g.VMs), strconv.Itoa(g.Nodes), strconv.Itoa(g.LowerBound), strconv.Itoa(g.Holdback),
			numberCellIfKnown(g.PhysicalCores).Text, numberCellIfKnown(g.NodesWithoutOvercommit).Text,
			numberCellIfKnown(g.NodesWithOvercommit).Text,
			g.Project, g.Name, string(g.Policy), strconv.FormatBool(g.ForLicenses),
		})
	}
	return records
}

func (r sizeResult) options() []section {
	t := &table{Columns: []column{{Name: "OPTION"}, {Name: "VMs"}, {Name: "NODES"}, {Name: "CORES"}}}
	legend := "CORES are physical, and the percentages say how full the nodes would be."
	hasLicenses := slices.ContainsFunc(r.Options, func(o plan.SizingOption) bool {
		return o.Cost.LicensedCores+o.Cost.UncountedLicensed > 0
	})
	if hasLicenses {
		t.Columns = append(t.Columns, column{Name: "LICENSED"})
		legend += " LICENSED are the cores that your own licences have to cover."
	}
	t.Columns = append(t.Columns, column{Name: "vCPUs", Spare: true}, column{Name: "MEMORY", Spare: true}, column{Name: "A MONTH"})
	hasIdle := slices.ContainsFunc(r.Options, func(o plan.SizingOption) bool { return o.Cost.LeavesCommitmentsIdle() })
	if hasIdle {
		t.Columns = append(t.Columns, column{Name: "NET"}, column{Name: "IDLE"})
		legend += " NET is A MONTH corrected for what commitments would cover, and decides the advice." +
			" IDLE is how much more of their fees would go unused."
	}
	var notes []string
	for _, option := range r.Options {
		cost := option.Cost
		row := []cell{
			textCell(option.Description), numberCell(option.VMs), numberCell(option.Nodes), coresCell(cost.PhysicalCores, cost.UncountedNodes),
		}
		if hasLicenses {
			row = append(row, coresCell(cost.LicensedCores, cost.UncountedLicensed))
		}
		row = append(row, percentCell(cost.PercentOfCPUs), percentCell(cost.PercentOfMemory),
			amountCell(cost.PriceOfNodes(), cost.MonthlyAfter))
		if hasIdle {
			row = append(row, netCell(cost), idleCell(cost))
		}
		t.add(row...)
		for _, note := range cost.Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	now := legend + " A month now, at list prices, for the running VMs and any nodes that they leave: " + r.Cost.PriceNow() + "."
	if staying := r.Cost.MonthlyStaying; staying > 0 {
		now += " Of that, " + text.Dollars(staying) + " goes on, for what the advice leaves as it is."
	}
	return []section{{Heading: "What it costs", Table: t, Text: slices.Concat([]string{now}, describeExtras(r.Cost), notes)}}
}

func (r sizeResult) licensePolicies() []section {
	if len(r.LicensePolicies) == 0 {
		return nil
	}
	t := &table{Columns: []column{{Name: "BYOL GROUP POLICY"}, {Name: "NODES"}, {Name: "CORES"}, {Name: "A MONTH"}, {Name: "OUTAGES"}}}
	words := "Your own licences get groups of their own, and --byol-group-policy chooses their policy."
	for _, option := range r.LicensePolicies {
		cost := option.Cost
		t.add(textCell(change.PolicyFlag(option.Policy)), numberCell(cost.Nodes), coresCell(cost.LicensedCores, cost.UncountedLicensed),
			amountCell(cost.PriceOfNodes(), cost.MonthlyAfter), textCell(option.Outages))
		if option.Advised {
			words += " The advice has " + change.PolicyFlag(option.Policy) + "."
		}
	}
	return []section{{Heading: "Your own licences", Table: t, Text: []string{words + " These are figures, not legal advice."}}}
}

// managedGroups never adds --allow-replace, since that accepts a loss.
func (r sizeResult) managedGroups() []section {
	if len(r.ManagedGroups) == 0 {
		return nil
	}
	var counted, commands []string
	for _, group := range r.ManagedGroups {
		counted = append(counted, fmt.Sprintf("%s at %d", group.Link.Name(), group.MaxSize))
		commands = append(commands, group.Commands...)
	}
	words := "The nodes have room for managed groups at their largest: " + text.List(counted, 5) +
		". They move by having their members replaced, for which each plan asks for --allow-replace. In this order:"
	return []section{{Heading: "Managed groups", Text: []string{words}, Commands: commands}}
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
	words := r.Remarks
	if r.Command != nil {
		advised := r.Advised()
		words = []string{fmt.Sprintf("Advice: %s, on %s, for %s a month.",
			strings.TrimPrefix(advised.Description, "that, "), text.Count(advised.Nodes, "node"), advised.Cost.PriceOfNodes())}
	}
	return []section{{Heading: "Advice", Text: words}, {Heading: "The new groups", Table: t}}
}

func (r sizeResult) command() []section {
	if r.Command == nil {
		return nil
	}
	lead := "This command plans it, and asks first:"
	if len(r.Consents) > 0 {
		var consents []string
		for _, consent := range r.Consents {
			consents = append(consents, consent.Flag+" ("+text.List(fleet.NamesOf(consent.VMs), 3)+")")
		}
		lead = "This command still needs your consent, and asks for it. A script has to add " + strings.Join(consents, " and ") + ":"
	}
	var words []string
	if len(r.Remarks) > 0 {
		words = append(words, strings.Join(r.Remarks, " "))
	}
	return []section{
		{Heading: "The command", Text: append(words, lead), Commands: []string{r.CommandLine}},
		{Heading: "The new nodes, as expected", Nodes: r.Loads},
	}
}
