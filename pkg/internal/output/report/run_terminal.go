package report

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file leaves out of a run's table what would push the rest off a terminal.

// largeRunSections name every VM that is down. Those that the run has stranded have the alarm, which stays last.
func (r *runResult) largeRunSections() []section {
	var down []string
	names := r.run.Plan.Namer()
	for i := range r.Instances {
		in := &r.Instances[i]
		isInMidMove := r.run.Live && r.options.Checks == nil && r.run.Track(in.String()).OutOfService()
		if !in.Outcome.Stranded() && (isInMidMove || r.options.Checks[in.String()].IsDown) {
			down = append(down, names.VM(in.Ref))
		}
	}
	whole := *r
	whole.options.EveryRow = true
	sections := whole.sections(false)
	beforeAlarm := len(sections) - len(r.alarm())
	hint := "This is a summary. `" + r.command("status", r.RunID, "--details") + "` shows every row and finding."
	if r.options.Checks != nil || r.options.Throwaway {
		hint = seeDetails
	}
	return slices.Insert(sections, beforeAlarm, append(namesLine("Down now", down), section{Text: []string{hint}})...)
}

// findingsShown has the findings that a plan has shown, by subject.
type findingsShown map[string]diag.Findings

func findingsShownBy(p *plan.Plan) findingsShown {
	shown := findingsShown{}
	if p != nil {
		for _, item := range p.Items() {
			shown[item.Subject] = item.Findings
		}
	}
	return shown
}

// leaveOut keeps what is news. That partners share a node is none if the plan expected it, though it now has other words.
func (shown findingsShown) leaveOut(subject string, findings diag.Findings) diag.Findings {
	return slices.DeleteFunc(slices.Clone(findings), func(f diag.Finding) bool {
		wasExpected := f.Code == diag.HASharedNode && f.Severity == diag.Warning && shown[subject].Has(f.Code)
		return wasExpected || shown[subject].Contains(f)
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
	rest.Instances = slices.DeleteFunc(slices.Clone(r.Instances), func(in instanceResult) bool {
		return isPassedOver(in) && counts[in.Reason] > 1
	})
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
