package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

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
	if r.Drain != nil {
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
	names := r.run.Plan.Namer()
	for _, item := range r.run.Plan.Items() {
		if outcome := r.run.Outcome(item.Subject); outcome.Stranded() {
			states = append(states, names.Item(item)+" is "+string(outcome))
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

// LeftOff tells of the VMs that other runs have stopped, with the commands that bring them up.
func LeftOff(vms []fleet.LeftOff, options RunOptions) *Document {
	names, byHand := map[string][]string{}, []string{}
	for _, vm := range vms {
		names[vm.Run] = append(names[vm.Run], vm.Name)
		if vm.Run == "" {
			byHand = append(byHand, diag.StartByHand(vm.Ref).Line())
		}
	}
	var sections []section
	for _, run := range slices.Sorted(maps.Keys(names)) {
		who, commands := "run "+run, []string{diag.Ours("resume", run).WithFlags(options.Flags).Line()}
		if run == "" {
			who, commands = "a run of soletenant that cannot be resumed from here", byHand
		}
		message := "ATTENTION: " + who + " has left " + strings.Join(names[run], ", ") + " stopped. To recover, run:"
		sections = append(sections, section{Alarm: true, Text: []string{message}, Commands: commands})
	}
	return &Document{sections: func(bool) []section { return sections }}
}
