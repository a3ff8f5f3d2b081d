package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Plan reports a plan.
func Plan(title string, p *plan.Plan) *Document {
	return &Document{
		title: title, event: "plan", data: marshal(p),
		// A command that was to print a run prints its plan if that is blocked, so a run's fields are no mistake.
		rows: rowSource{lists: itemLists, fields: slices.DeleteFunc(itemFields(), func(name string) bool { return name == "reason" }),
			wholeFields: slices.Concat(fieldsOf[plan.Plan](), fieldsOf[runResult]())},
		records: func() [][]string {
			if resources := p.Resources(); len(p.Instances) == 0 && len(resources) > 0 {
				records := [][]string{resourceHeader}
				for _, r := range resources {
					records = append(records, resourceRecord(r, ""))
				}
				return records
			}
			records := [][]string{batchHeader("expected_start_seconds", "expected_ready_seconds")}
			for i := range p.Instances {
				e, start, ready := &p.Instances[i], "", ""
				if e.ExpectedStart != nil {
					start, ready = fmt.Sprintf("%.0f", *e.ExpectedStart), fmt.Sprintf("%.0f", e.ExpectedReady)
				}
				records = append(records, batchRecord(e, start, ready))
			}
			return records
		},
		sections:  func(review bool) []section { return planSections(p, review) },
		summary:   planAtTerminal(p),
		resources: func() []resource { return plannedResources(p) },
	}
}

// batchHeader has the columns of a batch file, which hold only what was asked
// for, and what was observed, under names that the reader ignores.
func batchHeader(more ...string) []string {
	observed := []string{"id", "status", "machine_type", "action", "current_node_group", "current_node", "current_server_id", "findings"}
	var asked []string
	for _, column := range request.Columns {
		asked = append(asked, string(column))
	}
	return slices.Concat(asked, observed, more)
}

func batchRecord(e *plan.Entry, more ...string) []string {
	own := map[request.Column]string{request.Name: e.Name, request.Zone: e.Zone, request.Project: e.Project, request.Wave: e.Wave, request.HAGroup: e.HAGroup}
	var codes []string
	for _, f := range e.Findings {
		codes = append(codes, string(f.Code))
	}
	observed := []string{e.ID, string(e.Status), e.MachineType, string(e.Action), e.NodeGroup, e.Node, e.ServerID, strings.Join(slices.Compact(codes), " ")}
	var asked []string
	for _, column := range request.Columns {
		asked = append(asked, cmp.Or(own[column], request.Cell(e.Want, column)))
	}
	return slices.Concat(asked, observed, more)
}

// place says where settings put a VM, briefly.
func place(s fleet.Settings) string {
	words := "shared"
	switch groups, nodes := s.Affinities.Wanted(fleet.KeyNodeGroup), s.Affinities.Wanted(fleet.KeyNode); {
	case len(s.Affinities) == 2 && len(groups) == 1 && len(nodes) > 0:
		words = groups[0] + ": " + strings.Join(nodes, ",")
	case len(s.Affinities) == 2 && len(groups) == 1 && len(s.Affinities.Wanted(fleet.KeyProject)) == 1:
		words = s.Affinities.Owner("") + "/" + groups[0]
	case len(s.Affinities) == 1 && len(groups) > 0:
		words = strings.Join(groups, ",")
	case s.SoleTenant():
		words = s.Affinities.String()
	}
	if s.MinNodeCPUs > 0 {
		words += fmt.Sprintf(" (min %d)", s.MinNodeCPUs)
	}
	return words
}

// vmTable has a row for each VM, and the project, wave and sets of partners where they matter.
func vmTable(p *plan.Plan, columns []column, cells func(i int) []cell) *table {
	type lead struct {
		column
		shown bool
		value func(e *plan.Entry) string
	}
	hasSets := slices.ContainsFunc(p.Instances, func(e plan.Entry) bool { return len(e.PartnerSets) > 0 })
	leads := slices.DeleteFunc([]lead{
		{column{Name: "VM"}, true, func(e *plan.Entry) string { return e.Name }},
		{column{Name: "PROJECT"}, len(p.Projects()) > 1, projectOf},
		{column{Name: "ZONE"}, true, func(e *plan.Entry) string { return e.Zone }},
		{column{Name: "WAVE"}, p.HasWaves(), waveOf},
		{column{Name: "SETS", Spare: true}, hasSets, setNames},
	}, func(l lead) bool { return !l.shown })
	t := &table{OfVMs: true}
	for _, l := range leads {
		t.Columns = append(t.Columns, l.column)
	}
	t.Columns = append(t.Columns, columns...)
	for i := range p.Instances {
		var row []cell
		for _, l := range leads {
			row = append(row, textCell(l.value(&p.Instances[i])))
		}
		t.add(append(row, cells(i)...)...)
		t.placements = append(t.placements, placementOf(&p.Instances[i]))
	}
	return t
}

func groupFindings(p *plan.Plan) *grouper {
	findings, names := &grouper{}, newLabeller(p.Instances)
	for i := range p.Instances {
		findings.add(names.label(&p.Instances[i]), p.Instances[i].Findings...)
	}
	for _, r := range p.Resources() {
		findings.add(r.Name, r.Findings...)
	}
	severalProjects := slices.ContainsFunc(p.NodeGroups, func(c plan.NodeGroupChange) bool { return c.Project != p.NodeGroups[0].Project })
	for _, c := range p.NodeGroups {
		label := c.Item().Label()
		if severalProjects {
			label = "group " + c.String()
		}
		findings.add(label, c.Findings...)
	}
	return findings
}

// planSections are what a terminal shows. A review gets the ticket.
func planSections(p *plan.Plan, review bool) []section {
	if review {
		return ticket(p)
	}
	summary := section{Heading: "Summary", Text: append(planSummary(p), "Digest: "+p.Digest)}
	findings := groupFindings(p).section("", diag.Blocker, diag.Warning, diag.Note)
	return slices.Concat(whatChanges(p, moveTable(p)), []section{partnersSection(p.Sets, p.Estimate.Services)}, findings, []section{summary})
}

func whatChanges(p *plan.Plan, vms *table) (changes []section) {
	for _, r := range p.Resources() {
		changes = append(changes, section{Heading: "What changes", Table: resourceTable(r, "ACTION", string(r.Action))})
	}
	changes = append(changes, section{Heading: "What changes", Table: vms})
	if p.Drain != nil {
		return append(changes, plannedNodes(p)...)
	}
	return append(changes, section{Heading: "Node groups", Table: nodeGroupTable(p.NodeGroups)})
}

func moveTable(p *plan.Plan) *table {
	columns := []column{{Name: "ACTION", Toned: true}, {Name: "FROM"}, {Name: "TO"},
		{Name: "START"}, {Name: "OUT"}, {Name: "DOWNTIME", Spare: true}, {Name: "TYPE", Spare: true}}
	if slices.ContainsFunc(p.Instances, func(e plan.Entry) bool { return e.Converts() }) {
		columns = append(columns, column{Name: "NEW TYPE"})
	}
	return vmTable(p, columns, func(i int) []cell {
		e := &p.Instances[i]
		if e.ID == "" {
			return append([]cell{textCell(e.Action)}, make([]cell, len(columns)-1)...)
		}
		var start, out, downtime cell
		if e.ExpectedStart != nil {
			start = amountCell(offset(*e.ExpectedStart), *e.ExpectedStart)
		}
		if e.Action == plan.Restart {
			out, downtime = estimateCell(e.ExpectedReady), estimateCell(e.DowntimeEstimate)
		}
		from, to := fromAndTo(e)
		row := []cell{textCell(e.Action), textCell(from), textCell(to), start, out, downtime}
		return append(row, textCells(e.MachineType, e.After.Type)...)[:len(columns)]
	})
}

func optional(name, value string) []fact {
	if value == "" {
		return nil
	}
	return []fact{{name, value}}
}

func describePace(pace plan.Pace) string {
	parallel, _ := pace.Parallel.MarshalText()
	failures, _ := pace.MaxFailures.MarshalText()
	words := fmt.Sprintf("parallel %s, canary %d, max failures %s, step timeout %s", parallel, pace.Canary, failures, text.Duration(time.Duration(pace.StepTimeout)))
	if deadline, _ := pace.Deadline.MarshalText(); len(deadline) > 0 {
		words += ", deadline " + string(deadline)
	}
	return words
}

var actionWords = []struct {
	action plan.Action
	words  string
}{
	{plan.Restart, "to restart"}, {plan.Live, "to move live"}, {plan.Offline, "to change while stopped"},
	{plan.Create, "to create"}, {plan.Repoint, "to point at another template"}, {plan.Replace, "to replace"}, {plan.Delete, "to delete"},
	{plan.Restore, "to get its own settings back"}, {plan.Label, "only to relabel"},
	{plan.None, "already as asked"}, {plan.Blocked, "blocked"},
}

func countActions(p *plan.Plan) []string {
	counts, others := countNodeChanges(p.NodeGroups), *p
	others.NodeGroups = nil
	if p.Drain != nil {
		counts = countDrainedNodes(p)
	}
	for _, a := range actionWords {
		if n := others.Count(a.action); n > 0 && p.Drain != nil {
			counts = append(counts, text.Count(n, "VM")+" "+a.words)
		} else if n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, a.words))
		}
	}
	return counts
}

func planSummary(p *plan.Plan) []string {
	counts := countActions(p)
	var saving []string
	if p.Drain != nil {
		saving = describeSaving(p)
	}
	if len(counts) == 0 {
		return append([]string{"There is nothing to do."}, saving...)
	}
	lines := []string{"Plan for " + strings.Join(p.Projects(), ", ") + ": " + strings.Join(counts, ", ") + "."}
	live := 0
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action == plan.Restart && e.Findings.Has(diag.LivePossible) {
			live++
		}
	}
	if live > 0 {
		lines[0] += fmt.Sprintf(" %s could move live instead, with --method auto.", text.Count(live, "VM"))
	}
	lines = append(lines, saving...)
	if p.Drain == nil {
		lines = append(lines, describeCost(p.Cost)...)
	}
	if estimate := p.Estimate; estimate.Seconds > 0 {
		line := "Estimate: " + text.Seconds(estimate.Seconds)
		if estimate.WiderParallel > 0 {
			line += fmt.Sprintf(" (%s with --parallel %d)", text.Seconds(estimate.WiderSeconds), estimate.WiderParallel)
		}
		if p.Stops() > 0 {
			line += ", with a VM down for about " + text.Duration(change.UsualDowntime())
		}
		lines = append(lines, line+", assuming that "+estimate.Assumptions+". A VM is out from its stop until its checks pass.")
		for _, limit := range estimate.Limits {
			lines = append(lines, strings.TrimSpace(limit.Message+" "+limit.Remedy))
		}
		if overrunsDeadline(p) {
			lines = append(lines, pastTheDeadline)
		}
	}
	if failure := describeFailedAudit(p); failure != "" {
		lines = append(lines, failure)
	}
	if p.Refused() && len(p.Instances) > 0 {
		lines = append(lines, "Nothing runs while anything is blocked. "+wayPastBlockers(p))
	}
	return lines
}

func wayPastBlockers(p *plan.Plan) string {
	if p.Moves() == 0 {
		return "Fix the blockers."
	}
	return "Fix the blockers, or pass --skip-blocked."
}

const pastTheDeadline = "That is past the deadline: the VMs that could not finish, and be put back, in time will be skipped."

func overrunsDeadline(p *plan.Plan) bool {
	now := time.Now()
	deadline := p.Pace.Deadline.From(now)
	return !deadline.IsZero() && deadline.Sub(now).Seconds() < p.Estimate.Seconds
}

func wayBack(p *plan.Plan, runID string) (lines []string) {
	for _, r := range p.Resources() {
		lines = append(lines, resourceWayBack(r, runID)...)
	}
	switch {
	case p.Drain != nil:
		lines = wayBackFromDrain(runID)
	case len(p.Instances) > 0:
		lines = append(lines, fmt.Sprintf("A VM whose move fails gets its old settings back and is started again, unasked. "+
			"Later, `soletenant rollback %s` returns every VM that the run changed, "+
			"or with --only some of them. That stops each running VM once more, and room on shared hosts is not reserved.", runID))
	}
	someMoveHas := func(code diag.Code) bool {
		return slices.ContainsFunc(p.Instances, func(e plan.Entry) bool { return e.Action.Moves() && e.Findings.Has(code) })
	}
	if someMoveHas(diag.LocalSSD) {
		lines = append(lines, "A rollback does not bring back discarded local SSD data.")
	}
	if someMoveHas(diag.EphemeralIP) {
		lines = append(lines, "A rollback neither brings back a released address nor releases a reserved one.")
	}
	if p.NodesToBuy() > 0 {
		lines = append(lines, "The new nodes stay, and are billed, unless the rollback is given --delete-nodes.")
	}
	return lines
}
