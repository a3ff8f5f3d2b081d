package report

import (
	"cmp"
	"fmt"
	"maps"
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
	if !review {
		r, passedOver = r.withoutPassedOver()
	}
	findings, names := &grouper{}, newLabeller(r.run.Plan.Instances)
	for i := range r.Instances {
		in := &r.Instances[i]
		if in.Outcome == journal.Deferred {
			// Its own night will check it again.
			continue
		}
		findings.add(names.label(&in.Entry), in.Findings...)
		findings.addReason(names.label(&in.Entry), in.progress)
	}
	for _, result := range r.others {
		findings.add(result.Name, result.Findings...)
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
	if r.options.Checks != nil {
		// These are verify's own notes, and not the plan's.
		problems = append(problems, findings.only(diag.ServerChanged).section("Notes", diag.Note)...)
	}
	if !review {
		summary.Facts = optional("Reason", r.Reason)
		summary.Text = append(passedOver, summary.Text...)
		return slices.Concat(results, problems, findings.section("", diag.Warning), r.addresses(), r.pinsLeft(), []section{summary},
			r.nextNight(), r.alarm())
	}
	summary.Facts = r.facts()
	if r.Emptying == nil {
		summary.Text = append(summary.Text, describeCost(r.Cost)...)
	}
	opening := slices.Concat([]section{summary}, r.nextNight(), r.alarm(), r.byWave())
	return slices.Concat(opening, problems, r.pinsLeft(), results, findings.risks(), r.addresses(), []section{
		{Heading: "Nodes, as planned", Nodes: r.run.Plan.Nodes}, {Heading: "Timeline", Timeline: r.timeline()},
		{Heading: "The way back", Text: wayBack(r.run.Plan, text.Command(append([]string{r.RunID}, r.options.Flags...)...))},
		r.settings(), r.operations(), equivalentCommands(r.run.Plan),
	})
}

// withoutPassedOver gives a line for the VMs that the run's end skipped, in place of a row
// for each, so that they do not push the rest off a terminal.
func (r *runResult) withoutPassedOver() (rest *runResult, lines []string) {
	counts := map[string]int{}
	isPassedOver := func(in instanceResult) bool {
		return journal.Result{Outcome: in.Outcome, Cause: in.Cause}.PassedOver() && in.Verified == nil
	}
	for _, in := range r.Instances {
		if isPassedOver(in) {
			counts[in.Reason]++
		}
	}
	rest = new(*r)
	rest.Instances = slices.DeleteFunc(slices.Clone(r.Instances), func(in instanceResult) bool { return isPassedOver(in) && counts[in.Reason] > 1 })
	// The summary counts them, and says how to go on.
	const mostDeferredRows = 20
	if r.Outcomes[journal.Deferred] > mostDeferredRows {
		rest.Instances = slices.DeleteFunc(rest.Instances, func(in instanceResult) bool { return in.Outcome == journal.Deferred })
	}
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		if counts[reason] > 1 {
			lines = append(lines, fmt.Sprintf("%d VMs skipped: %s.", counts[reason], strings.TrimSuffix(reason, ".")))
		}
	}
	return rest, lines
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
	columns := []column{{Name: "OUTCOME", Toned: true}, {Name: "NODE"}, {Name: "DOWNTIME"}}
	if r.options.Checks != nil {
		columns[2] = column{Name: "NOW", Toned: true}
	}
	if review {
		columns = append(columns, column{Name: "SERVER ID"})
	}
	always := len(columns)
	converts := slices.ContainsFunc(r.Instances, func(in instanceResult) bool { return in.Converts() })
	if converts {
		columns = append(columns, column{Name: "TYPE", Spare: true})
	}
	return append(sections, section{Heading: "Results", Table: vmTable(r.shown(), columns, func(i int) []string {
		in := &r.Instances[i]
		last := ""
		switch {
		case in.Verified != nil && *in.Verified:
			last = "ok"
		case in.Verified != nil:
			last = "changed"
		case r.options.Checks != nil:
		case in.Outcome == journal.Down:
			last = "still down"
		case in.DowntimeSeconds > 0:
			last = text.Seconds(in.DowntimeSeconds)
		case in.Action == plan.Live && in.Outcome == journal.Moved:
			last = "none"
		}
		return append([]string{string(in.Outcome), in.Node, last, in.ServerID}[:always], in.lastSeenType())[:len(columns)]
	})})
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
			t.Rows = append(t.Rows, []string{in.Name, change.Interface, change.Old, change.New})
		}
		for _, reserved := range in.Reserved {
			t.Rows = append(t.Rows, []string{in.Name, reserved.Interface, reserved.Address, "reserved as " + reserved.Name})
		}
	}
	return []section{{Heading: "External addresses", Table: t}}
}

func describeOutcomes(counts map[journal.Outcome]int) string {
	var parts []string
	for _, outcome := range journal.Outcomes {
		if counts[outcome] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[outcome], outcome))
		}
	}
	return strings.Join(parts, ", ")
}

func (r *runResult) command(words ...string) string {
	return diag.Ours(words...).WithFlags(r.options.Flags).Line()
}

func (r *runResult) stranded() bool {
	return r.strandedBesidesNodes() || slices.ContainsFunc(r.NodeGroups, func(group nodeGroupResult) bool { return group.Outcome.Stranded() })
}

func (r *runResult) strandedBesidesNodes() bool {
	return r.Outcomes[journal.Down]+r.Outcomes[journal.Unknown] > 0
}

func (r *runResult) summary() []string {
	lines := []string{fmt.Sprintf("Run %s: %s.", r.RunID, cmp.Or(describeOutcomes(r.Outcomes), "no VM had to move"))}
	if r.options.Checks != nil {
		return append(lines, r.verdict())
	}
	if r.Emptying != nil {
		lines = append(lines, r.describeDrained()...)
	} else {
		lines = append(lines, r.emptyNodes()...)
	}
	switch {
	case r.run.Live:
		lines[0] += " It is still going."
		if session := r.run.Session(); session.Host != "" {
			lines = append(lines, fmt.Sprintf("Its latest command is `soletenant %s`, on %s since %s.", session.Command, session.Host, stamp(session.Began)))
		}
	case r.stranded(), r.options.Throwaway:
	case r.run.AwaitsRollback() && r.onlyKeepsNodes():
		lines = append(lines, "Some nodes are still needed. Once that has changed, run `"+r.command(r.run.RollbackArguments()...)+"` again.")
	case r.run.AwaitsRollback():
		lines = append(lines, "The rollback has not put everything back. Run it again to finish: `"+r.command(r.run.RollbackArguments()...)+"`")
	default:
		lines = append(lines, r.waysOn()...)
	}
	return lines
}

// onlyKeepsNodes reports whether all that a rollback has left is nodes that were in use.
func (r *runResult) onlyKeepsNodes() bool {
	return slices.ContainsFunc(r.NodeGroups, func(group nodeGroupResult) bool { return group.Cause == journal.InUse }) && !r.leavesVMsMoved()
}

func (r *runResult) leavesVMsMoved() bool {
	return slices.ContainsFunc(r.run.Plan.Instances, func(e plan.Entry) bool { return r.run.Track(e.String()).StaysChanged() })
}

func (r *runResult) waysOn() (lines []string) {
	switch {
	case !r.run.Unfinished(false):
	case r.run.Session().Pace.Deadline != plan.Deadline{}:
		lines = append(lines, "To carry on"+r.addingHooks()+", with a later --deadline if need be: `"+r.command("resume", r.RunID)+"`")
	default:
		lines = append(lines, "To carry on"+r.addingHooks()+": `"+r.command("resume", r.RunID)+"`")
	}
	// A plain resume leaves alone what failed, and the partners that wait for it.
	failed := func(item plan.Item) bool { return r.run.Resumable(item, true) && !r.run.Resumable(item, false) }
	if slices.ContainsFunc(r.run.Plan.Items(), failed) {
		lines = append(lines, "To try again"+r.addingHooks()+": `"+r.command("resume", r.RunID, "--retry-failed")+"`")
	}
	return lines
}

// addingHooks goes before a command that stops VMs. The hooks' text is never stored, so it cannot be printed.
func (r *runResult) addingHooks() string {
	if r.run.Hooks() == (plan.Hooks{}) {
		return ""
	}
	return ", adding the run's hooks"
}

func (r *runResult) verdict() string {
	differing := 0
	for _, check := range r.options.Checks {
		if check.Differs() {
			differing++
		}
	}
	if differing == 0 {
		return "Verified: everything is as the run left it."
	}
	return fmt.Sprintf("Not verified: %d of %d are not as the run should have left them.", differing, len(r.options.Checks))
}

// Alarm is the end of a run's report on its own: what is down or unknown, and
// how to recover it. It is nil if nothing is.
func Alarm(run *journal.Run, options RunOptions) *Document {
	r := newRunResult(run, options)
	if !r.stranded() {
		return nil
	}
	return &Document{sections: func(bool) []section { return r.alarm() }}
}

func (r *runResult) alarm() []section {
	if !r.stranded() {
		return nil
	}
	var states []string
	for _, item := range r.run.Plan.Items() {
		if outcome := r.run.Outcome(item.Subject); outcome.Stranded() {
			states = append(states, item.Label()+" is "+string(outcome))
		}
	}
	wayOut := []string{"resume", r.RunID}
	// With no VM to bring up, resume could only send the user on to the rollback.
	if !r.strandedBesidesNodes() && r.run.AwaitsRollback() {
		wayOut = r.run.RollbackArguments()
	}
	sections := []section{{Heading: "Needs attention", Alarm: true,
		Text:     []string{"ATTENTION: " + strings.Join(states, ", ") + ". To recover, run:"},
		Commands: []string{r.command(wayOut...)}}}
	if len(r.recovery) > 0 {
		sections = append(sections, section{Text: []string{"Or, for each VM that reads TERMINATED, put it back by hand:"}, Commands: r.recovery})
	}
	// So many commands push the first one off a screen, and it is the one to use.
	const mostInView = 6
	if len(r.recovery) > mostInView {
		sections = append(sections, section{Alarm: true, Text: []string{"ATTENTION: this recovers them all:"}, Commands: sections[0].Commands})
	}
	return sections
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
	return section{Heading: "Before and after", Table: vmTable(r.shown(), []column{{Name: "ID"}, {Name: "BEFORE"}, {Name: "READ BACK"}}, func(i int) []string {
		in, after := &r.Instances[i], ""
		if in.ID == "" {
			return []string{"", "", ""}
		}
		if in.ReadBack != nil {
			after = fmt.Sprintf("%s, %s", in.ReadBack.Status, in.ReadBack.Settings)
		}
		return []string{in.ID, fmt.Sprintf("%s, %s", in.Status, in.Before), after}
	})}
}

func (r *runResult) operations() section {
	t := &table{Columns: []column{{Name: "RESOURCE"}, {Name: "STEP"}, {Name: "BEGAN"}, {Name: "TOOK"}, {Name: "OPERATION"}, {Name: "RESULT", Toned: true}}}
	for _, item := range r.run.Plan.Items() {
		for _, step := range r.run.Track(item.Subject).Steps {
			name, took, result := string(step.Name), text.Duration(step.Ended.Sub(step.Began)), "ok"
			if step.Undo {
				name += " (back)"
			}
			switch {
			case step.Ended.IsZero():
				took, result = "", "unknown"
			case step.Unseen:
				took, result = "", "not seen"
			case step.Error != "":
				result = "failed"
			}
			t.Rows = append(t.Rows, []string{item.Name, name, stamp(step.Began), took, step.Operation, result})
		}
	}
	return section{Heading: "Operations", Table: t}
}
