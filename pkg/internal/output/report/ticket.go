package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file lays a plan out for a change board: one screen to decide on, and then the detail.

// lineWidth is about as many characters as one line of the opening screen holds.
const lineWidth = 110

func ticket(p *plan.Plan) []section {
	findings := groupFindings(p)
	concerns := slices.Concat(findings.section("What is in the way", diag.Blocker), findings.risks())
	notes := findings.section("Notes", diag.Note)
	overview, breakdown := waveTables(p)
	opening := []section{
		{Heading: "Summary", Opening: true, Facts: summaryFacts(p)},
		{Heading: "By wave and project", Opening: true, Table: overview},
		{Heading: "Findings", Opening: true, Facts: countFindings(p, slices.Concat(concerns, notes))},
	}
	settings := []fact{{"Projects", strings.Join(p.Projects(), ", ")}, {"Pace", describePace(p.Pace)}}
	if clip(p.Reason, 2*lineWidth) != text.Line(p.Reason) {
		settings = append(settings, fact{"Reason in full", p.Reason})
	}
	return slices.Concat(opening, concerns, whatChanges(p, moveTable(p)), []section{
		partnersSection(p.Sets, p.Estimate.Services),
		{Heading: "Every wave and project", Table: breakdown},
		{Heading: "Pace, cost and assumptions", Facts: settings, Text: planSummary(p)},
		{Heading: "The way back", Text: wayBack(p, "RUN")},
	}, notes, []section{{Heading: "Nodes", Nodes: p.Nodes}, equivalentCommands(p)})
}

func summaryFacts(p *plan.Plan) []fact {
	return slices.Concat(
		[]fact{readiness(p), {"Digest", p.Digest}},
		optional("Reason", clip(p.Reason, 2*lineWidth)),
		optional("Changes", strings.Join(countActions(p), ", ")),
		optional("Projects", describeProjects(p)),
		[]fact{{"Downtime", describeDowntime(p)}},
		optional("Duration", describeDuration(p)),
		[]fact{{"Cost", summariseCost(p)}},
	)
}

// readiness is never plainly "Ready" for a plan after which an audit would fail.
func readiness(p *plan.Plan) fact {
	verdict := readinessToRun(p)
	switch failure := describeFailedAudit(p); {
	case failure != "" && verdict.Name == ready:
		return fact{"Runs, but FAILS AN AUDIT", failure}
	case failure != "":
		verdict.Value += " " + failure
	case p.AuditAfterwards != nil && slices.ContainsFunc(p.Instances, mayShareByConsent):
		return fact{"Runs, but MAY FAIL AN AUDIT", "That depends on whether Google puts partners on one node, as --no-ha-spread lets it."}
	case p.AuditAfterwards != nil:
		verdict.Value += " An audit of these VMs is expected to pass afterwards."
	}
	return verdict
}

func mayShareByConsent(e plan.Entry) bool {
	return slices.ContainsFunc(e.Findings, func(f diag.Finding) bool { return f.Code == diag.HASharedNode && f.AcceptedBy != "" })
}

// describeFailedAudit is empty unless one is expected.
func describeFailedAudit(p *plan.Plan) string {
	const namesWidth = 30
	if p.AuditAfterwards == nil || p.AuditAfterwards.Passes {
		return ""
	}
	var failures []string
	for _, failure := range p.AuditAfterwards.Failures {
		failures = append(failures, fmt.Sprintf("%s (%s)", failure.Code, listWithin(fleet.NamesOf(failure.VMs), namesWidth)))
	}
	return "Afterwards an audit is expected to fail, for " + strings.Join(failures, " and ") + "."
}

const ready = "Ready"

func readinessToRun(p *plan.Plan) fact {
	blocked := describeBlocked(p)
	switch {
	case p.Refused() && len(p.Instances) == 0:
		return fact{"BLOCKED", "Nothing runs until the blockers are fixed."}
	case p.Refused():
		return fact{"BLOCKED", "Nothing runs, because of " + blocked + ". " + wayPastBlockers(p)}
	case p.Count(plan.Blocked) > 0 && p.Moves() == 0:
		return fact{"BLOCKED", "Nothing is left to run once --skip-blocked has left out " + blocked + "."}
	case p.Count(plan.Blocked) > 0:
		return fact{"Ready in part", "--skip-blocked leaves out what is blocked: " + blocked + "."}
	case p.Moves() == 0:
		return fact{ready, "There is nothing to do."}
	}
	return fact{ready, "Nothing is in the way."}
}

func describeBlocked(p *plan.Plan) string {
	var parts []string
	for _, items := range gather(p.Items(), func(item plan.Item) plan.Kind { return item.Kind }) {
		all := text.Count(len(items), string(items[0].Kind))
		if blocked := slices.DeleteFunc(items, func(item plan.Item) bool { return item.Action != plan.Blocked }); len(blocked) > 0 {
			parts = append(parts, fmt.Sprintf("%d of %s", len(blocked), all))
		}
	}
	return strings.Join(parts, " and ")
}

func describeProjects(p *plan.Plan) string {
	if len(p.Instances) == 0 {
		return listWithin(p.Projects(), lineWidth)
	}
	return listWithin(countByProject(entriesOf(p)), lineWidth)
}

func describeDowntime(p *plan.Plan) string {
	var sentences, disrupted []string
	all := tallyOf(entriesOf(p))
	if len(all.stopped) > 0 {
		sentences = describeStops(p, all)
	}
	if services := servicesThatGoDown(p); len(services) > 0 {
		sentences = append(sentences, "Services that go down: "+listWithin(services, lineWidth/2)+".")
	}
	if down := all.actions[plan.Restart] - len(all.stopped); down > 0 {
		sentences = append(sentences, "Down already, and to be started: "+text.Count(down, "VM")+".")
	}
	for _, r := range p.Resources() {
		if r.Action == plan.Replace || r.Action == plan.Delete {
			disrupted = append(disrupted, string(r.Kind)+" "+r.Name)
		}
	}
	if len(disrupted) > 0 {
		sentences = append(sentences, "What runs in "+listWithin(disrupted, lineWidth)+" is replaced or evicted, as the findings say.")
	}
	return cmp.Or(strings.Join(sentences, " "), "No running VM is stopped.")
}

func describeStops(p *plan.Plan, all tally) []string {
	if len(all.stopped) == 1 {
		return []string{fmt.Sprintf("%s is down for %s.", clip(all.stopped[0].Name, lineWidth), all.downtime().Text)}
	}
	sentences := []string{
		fmt.Sprintf("%d VMs are down for %s each, at most %d at once.", len(all.stopped), all.downtime().Text, mostAtOnce(p, all)),
	}
	if shortest, longest := all.extremes(); longest.DowntimeEstimate >= 2*shortest.DowntimeEstimate {
		sentences = append(sentences, "The longest is "+clip(longest.Name, lineWidth)+".")
	}
	partners := slices.DeleteFunc(slices.Clone(all.stopped), func(e *plan.Entry) bool { return !hasPartners(p, e) })
	if sets := gather(partners, func(e *plan.Entry) string { return e.PartnerSets[0].Name }); len(sets) > 0 {
		sentences = append(sentences, fmt.Sprintf("Partners take turns (%s in %s).", text.Count(len(partners), "VM"), text.Count(len(sets), "set")))
	}
	return sentences
}

// mostAtOnce is the bound that the pace, the waves and the partners set. Unlike the times, it does not rest on the estimate.
func mostAtOnce(p *plan.Plan, all tally) int {
	widest := 0
	for _, wave := range gather(all.stopped, waveOf) {
		turns := gather(wave, func(e *plan.Entry) string { return cmp.Or(e.PartnerSets.MainLine(), e.String()) })
		widest = max(widest, len(turns))
	}
	return min(widest, p.Pace.Width(p.PacedMoves()))
}

func describeDuration(p *plan.Plan) string {
	if p.Estimate.Seconds == 0 {
		return ""
	}
	words := "About " + text.Seconds(p.Estimate.Seconds) + ". Times are estimates, from the run's start; hooks come on top."
	if overrunsDeadline(p) {
		words += " " + pastTheDeadline
	}
	return words
}

func summariseCost(p *plan.Plan) string {
	switch {
	case p.Drain != nil && len(p.Drain.Emptied) == 0:
		return "No node can be emptied, so nothing is saved."
	case p.Drain != nil:
		return cmp.Or(clipWords(strings.Join(describeSaving(p), " "), 2*lineWidth), "No saving is known.")
	case p.Cost != nil:
		sentences := describeCost(p.Cost)[:1]
		if p.Cost.Nodes > 0 && p.Cost.MonthlyEmptied > 0 {
			sentences = append(sentences, p.Cost.DescribeEmptied())
		}
		if p.Cost.MonthlyLicenses > 0 {
			sentences = append(sentences, "Licences add "+text.Dollars(p.Cost.MonthlyLicenses)+", now and after.")
		}
		if idle := p.Cost.MonthlyIdleCommitments; p.Cost.Nodes > 0 && idle != nil && *idle > 0 {
			sentences = append(sentences, describeCommitments(p.Cost)[0])
		}
		if len(p.Cost.Notes) > 0 {
			sentences = append(sentences, clipWords(strings.Join(p.Cost.Notes, " "), lineWidth))
		}
		return strings.Join(sentences, " ")
	case slices.ContainsFunc(p.NodeGroups, func(c plan.NodeGroupChange) bool { return c.Action != plan.None }):
		return "Not known: the plan has no price for its changes to node groups."
	case slices.ContainsFunc(p.Items(), func(item plan.Item) bool { return item.Findings.Has(diag.WillAutoscale) }):
		return "The plan buys no nodes itself, but an autoscaler will add some. Those are not priced."
	}
	return "No nodes are bought or deleted. What the VMs cost on shared hosts is not priced."
}

var severityNames = map[diag.Severity]string{
	diag.Blocker: "Blocker", accepted: "Accepted risk", diag.Warning: "Warning", diag.Note: "Note",
}

// countFindings has every kind of finding with its count. While there is room, each has its own line, with an example.
func countFindings(p *plan.Plan, sections []section) (facts []fact) {
	const mostLines = 7
	if len(sections) == 0 {
		return []fact{{"None", "No blocker, accepted risk, warning or note."}}
	}
	nouns := nounsOfCodes(p)
	spareLines := mostLines - len(sections)
	for _, s := range sections {
		name := severityNames[diag.Severity(s.Findings[0].Severity)]
		var counts []string
		for _, group := range s.Findings {
			count := fmt.Sprintf("%s (%s)", group.Code, text.Count(group.count(), cmp.Or(nouns[group.Code], "resource")))
			if group.Flag != "" {
				count += " with " + group.Flag
			}
			counts = append(counts, count)
		}
		if len(counts)-1 > spareLines {
			facts = append(facts, fact{name + "s", strings.Join(counts, ", ")})
			// What matters less gets no more room than this did.
			spareLines = 0
			continue
		}
		spareLines -= len(counts) - 1
		for i, group := range s.Findings {
			facts = append(facts, fact{name, withExample(counts[i], group)})
		}
	}
	return facts
}

// nounsOfCodes says what kind of item has the findings of each code. It is empty for a code that several kinds have.
func nounsOfCodes(p *plan.Plan) map[diag.Code]string {
	nouns := map[diag.Code]string{}
	for _, item := range p.Items() {
		for _, f := range item.Findings {
			if noun, seen := nouns[f.Code]; !seen {
				nouns[f.Code] = string(item.Kind)
			} else if noun != string(item.Kind) {
				nouns[f.Code] = ""
			}
		}
	}
	return nouns
}

func withExample(count string, group findingGroup) string {
	const shortest = 40
	lead := count + ". "
	if len(group.Cases) > 1 {
		lead += "For example: "
	} else if group.count() > 1 {
		lead += "Each: "
	}
	return lead + clipWords(group.Cases[0].Message, max(shortest, lineWidth+shortest-len(lead)))
}
