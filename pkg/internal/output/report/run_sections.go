package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

func (r *runResult) sections(review bool) []section {
	var passedOver []string
	if !review && !r.options.EveryRow {
		r, passedOver = r.withoutPassedOver()
	}
	var told findingsShown
	if !review {
		told = findingsShownBy(r.options.Shown)
	}
	// ofVerify has what that has found, without what the plan said.
	findings, ofVerify, names := &grouper{}, &grouper{}, newLabeller(r.run.Plan.Instances)
	for i := range r.Instances {
		in := &r.Instances[i]
		if in.Outcome == journal.Deferred {
			// It is checked again when its wave is applied.
			continue
		}
		findings.add(names.label(&in.Entry), told.leaveOut(in.String(), in.Findings)...)
		findings.add(names.label(&in.Entry), in.unproven()...)
		findings.addReason(names.label(&in.Entry), in.progress)
		ofVerify.add(names.label(&in.Entry), r.options.Checks[in.String()].Findings...)
	}
	for _, result := range r.others {
		findings.add(result.Name, told.leaveOut(string(result.Link), result.Findings)...)
		findings.addReason(result.Name, result.progress)
	}
	for i := range r.NodeGroups {
		group := &r.NodeGroups[i]
		// A terminal has shown them with the plan.
		shown := slices.DeleteFunc(slices.Clone(group.Findings), func(f diag.Finding) bool { return !review && f.Severity != diag.Blocker })
		findings.add(group.Item().Label(), shown...)
		findings.addReason(group.Item().Label(), group.progress)
	}
	var outcomes []diag.Severity
	for _, outcome := range slices.Backward(journal.Outcomes) {
		outcomes = append(outcomes, diag.Severity(outcome))
	}
	results, summary := r.results(review), section{Heading: "Summary", Text: r.summary()}
	for _, result := range r.others {
		summary.Commands = append(summary.Commands, result.NextCommands...)
	}
	if len(summary.Commands) > 0 {
		summary.Text = append(summary.Text, "What is left, when you are ready, with kubectl set to this cluster:")
	}
	problems := findings.section("What did not go as asked", append(outcomes, diag.Blocker)...)
	problems = append(problems, ofVerify.section("Notes", diag.Note)...)
	if !review {
		summary.Facts = optional("Reason", r.Reason)
		summary.Text = append(passedOver, summary.Text...)
		return slices.Concat(results, problems, findings.section("", diag.Warning), r.addresses(), r.pinsLeft(), []section{summary},
			r.nextWave(), r.alarm())
	}
	summary.Facts = r.facts()
	if r.Drain == nil {
		summary.Text = append(summary.Text, describeCost(r.Cost)...)
	}
	opening := slices.Concat([]section{summary}, r.nextWave(), r.alarm(), r.byWave())
	return slices.Concat(opening, problems, r.pinsLeft(), results, findings.risks(), r.addresses(), []section{
		{Heading: "Nodes, as planned", Nodes: r.run.Plan.Nodes}, {Heading: "Timeline", Timeline: r.timeline()},
		{Heading: "The way back", Text: wayBack(r.run.Plan, text.Command(append([]string{r.RunID}, r.options.Flags...)...))},
		partnersSection(r.run.Plan.Sets, nil), r.settings(), r.guardRuns(), r.operations(), equivalentCommands(r.run.Plan),
	})
}

// addReason files why an attempt ended as it did under its outcome.
func (g *grouper) addReason(name string, p progress) {
	if p.Reason != "" {
		g.add(name, diag.Finding{Severity: diag.Severity(p.Outcome), Message: strings.TrimSuffix(p.Reason, ".") + "."})
	}
}

func (r *runResult) results(review bool) []section {
	var sections []section
	if len(r.NodeGroups) > 0 {
		sections = append(sections, section{Heading: "Node groups", Table: r.nodeGroupTable()})
	}
	for _, result := range r.others {
		sections = append(sections, section{Heading: "Result", Table: resourceTable(&result.Resource, "OUTCOME", string(result.Outcome))})
	}
	type field struct {
		column
		shown bool
		value func(in *instanceResult) cell
	}
	anyHas := func(has func(in instanceResult) bool) bool { return slices.ContainsFunc(r.Instances, has) }
	isVerify := r.options.Checks != nil
	wasChecked := !isVerify && anyHas(func(in instanceResult) bool { return len(in.Health) > 0 })
	fields := slices.DeleteFunc([]field{
		{column{Name: "OUTCOME", Toned: true}, true, func(in *instanceResult) cell { return textCell(in.Outcome) }},
		{column{Name: "NODE"}, true, func(in *instanceResult) cell { return textCell(in.Node) }},
		{column{Name: "NOW", Toned: true}, isVerify, (*instanceResult).verifiedCell},
		{column{Name: "DOWNTIME"}, !isVerify, (*instanceResult).downtimeCell},
		{column{Name: "READY"}, wasChecked, (*instanceResult).readyCell},
		{column{Name: "CHECKS", Spare: true}, wasChecked, func(in *instanceResult) cell { return textCell(describeChecks(in.Health)) }},
		{column{Name: "SERVER ID"}, review, func(in *instanceResult) cell { return textCell(in.ServerID) }},
		{column{Name: "TYPE", Spare: true}, anyHas(func(in instanceResult) bool { return in.Converts() }),
			func(in *instanceResult) cell { return textCell(in.lastSeenType()) }},
	}, func(f field) bool { return !f.shown })
	columns := make([]column, len(fields))
	for i, f := range fields {
		columns[i] = f.column
	}
	vms := vmTable(r.shown(), columns, func(i int) (cells []cell) {
		for _, f := range fields {
			cells = append(cells, f.value(&r.Instances[i]))
		}
		return cells
	})
	for i := range r.Instances {
		if in := &r.Instances[i]; in.Outcome == journal.RolledBack {
			vms.placements[i] = placementOf(&plan.Entry{Ref: in.Ref, After: in.Before, NodeLocation: in.NodeLocation})
		}
	}
	return append(sections, section{Heading: "Results", Table: vms})
}

func (in *instanceResult) verifiedCell() cell {
	switch {
	case in.Verified == nil:
		return cell{}
	case *in.Verified:
		return textCell("ok")
	}
	return textCell("changed")
}

func (in *instanceResult) downtimeCell() cell {
	switch {
	case in.Outcome == journal.Down:
		return textCell("still down")
	case in.DowntimeSeconds > 0:
		return durationCell(in.DowntimeSeconds)
	case in.Action == plan.Live && in.Outcome == journal.Moved:
		return amountCell("none", 0)
	}
	return cell{}
}

func (in *instanceResult) readyCell() cell {
	if in.ReadySeconds == 0 {
		return cell{}
	}
	return durationCell(in.ReadySeconds)
}

func (in *instanceResult) lastSeenType() string {
	if in.ReadBack == nil {
		return in.MachineType
	}
	return cmp.Or(in.ReadBack.Settings.Type, in.MachineType)
}

func (r *runResult) addresses() []section {
	t := &table{Columns: []column{{Name: "VM"}, {Name: "INTERFACE", Spare: true}, {Name: "OLD ADDRESS"}, {Name: "NOW"}}}
	for i := range r.Instances {
		in := &r.Instances[i]
		for _, change := range in.AddressChanges {
			t.add(textCells(in.Name, change.Interface, change.Old, change.New)...)
		}
		for _, reserved := range in.Reserved {
			t.add(textCells(in.Name, reserved.Interface, reserved.Address, "reserved as "+reserved.Name)...)
		}
	}
	return []section{{Heading: "External addresses", Table: t}}
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02 15:04:05 UTC")
}

func (r *runResult) facts() []fact {
	facts := append([]fact{{"Projects", strings.Join(r.run.Plan.Projects(), ", ")}, {"Plan digest", r.Digest}, {"Endpoint", r.Endpoint}}, optional("Reason", r.Reason)...)
	for _, s := range r.Sessions {
		words := s.Command + " by " + cmp.Or(s.Caller, unnamedCaller)
		if s.Waves != nil {
			words = s.Command + " of " + text.Waves(s.Waves) + strings.TrimPrefix(words, s.Command)
		}
		if s.Host != "" {
			words += " on host " + s.Host
		}
		words += "; " + describePace(s.Pace)
		if s.Reason != "" && s.Reason != r.Reason {
			words += "; reason: " + s.Reason
		}
		facts = append(facts, fact{stamp(s.Began), words})
	}
	return append(facts, fact{stamp(r.Updated), "last record"})
}

func (r *runResult) settings() section {
	return section{Heading: "Before and after", Table: vmTable(r.shown(), []column{{Name: "ID"}, {Name: "BEFORE"}, {Name: "READ BACK"}}, func(i int) []cell {
		in, after := &r.Instances[i], ""
		if in.ID == "" {
			return textCells("", "", "")
		}
		if in.ReadBack != nil {
			after = fmt.Sprintf("%s, %s", in.ReadBack.Status, in.ReadBack.Settings)
		}
		return textCells(in.ID, fmt.Sprintf("%s, %s", in.Status, in.Before), after)
	})}
}

func (r *runResult) operations() section {
	t := &table{Columns: []column{{Name: "RESOURCE"}, {Name: "STEP"}, {Name: "BEGAN"}, {Name: "TOOK"}, {Name: "OPERATION"}, {Name: "RESULT", Toned: true}}}
	for _, item := range r.run.Plan.Items() {
		for _, step := range r.run.Track(item.Subject).Steps {
			name, took, result := string(step.Name), durationCell(step.Ended.Sub(step.Began).Seconds()), "ok"
			if step.Undo {
				name += " (back)"
			}
			switch {
			case step.Ended.IsZero():
				took, result = cell{}, "unknown"
			case step.Unseen:
				took, result = cell{}, "not seen"
			case step.Error != "":
				result = "failed"
			}
			t.add(textCell(item.Name), textCell(name), textCell(stamp(step.Began)), took, textCell(step.Operation), textCell(result))
		}
	}
	return section{Heading: "Operations", Table: t}
}
