package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file reports who serves with whom, and how each VM's checks went.

func hasPartners(p *plan.Plan, e *plan.Entry) bool {
	return slices.ContainsFunc(e.PartnerSets, func(set plan.PartnerSet) bool { return len(p.Sets[set.Name].Members) > 1 })
}

// setNames are those of a VM's sets, for a cell. A question mark follows a guess.
func setNames(e *plan.Entry) string {
	var names []string
	for _, set := range e.PartnerSets {
		name := set.ShortName()
		if set.Kind == plan.Guessed {
			name += "?"
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// partnersSection has a row for each set, with the members that are not selected too. A run has no times to give.
func partnersSection(sets plan.Sets, times []plan.ServiceTimes) section {
	const mostNamed = 6
	t := &table{Columns: []column{{Name: "PARTNERS"}, {Name: "KIND"}, {Name: "EVIDENCE"}, {Name: "OUT AT ONCE", Spare: true}}}
	timesOf := map[string]plan.ServiceTimes{}
	for _, service := range times {
		timesOf[service.Name] = service
	}
	if len(times) > 0 {
		t.Columns = append(t.Columns, column{Name: "WHEN"}, column{Name: "ALL OUT"})
	}
	for _, set := range sets.InOrder() {
		evidence := set.Evidence
		if set.FailsOver && !strings.Contains(evidence, "cluster") {
			evidence += ", a failover cluster"
		}
		var when, allOut cell
		if service, moves := timesOf[set.Name]; moves {
			when, allOut = stretchCell(service.StartSeconds, service.EndSeconds), amountCell("never", 0)
			if service.OutSeconds > 0 {
				allOut = estimateCell(service.OutSeconds)
			}
		}
		members := text.List(fleet.NamesOf(set.Members), mostNamed)
		t.add([]cell{textCell(members), textCell(set.Kind), textCell(evidence), numberCell(set.MostOut), when, allOut}[:len(t.Columns)]...)
	}
	return section{Heading: "Partners", Table: t}
}

// servicesThatGoDown names each with its time out.
func servicesThatGoDown(p *plan.Plan) (services []string) {
	for _, service := range p.Estimate.Services {
		if service.OutSeconds > 0 {
			services = append(services, p.Sets[service.Name].ShortName()+" for "+estimateCell(service.OutSeconds).Text)
		}
	}
	return services
}

// checkResult is one check of a VM after its start.
type checkResult struct {
	Check    string             `json:"check"`
	Result   journal.HookResult `json:"result"`
	Evidence string             `json:"evidence,omitempty"`
}

// checkNames are those that users know. The wait for a VM to settle is no check.
var checkNames = map[journal.Hook]string{journal.Boot: "boot", journal.LoadBalancer: "load-balancer", journal.HealthCheck: "hook"}

func checksOf(track journal.Track) (checks []checkResult) {
	for _, run := range track.OwnChecks() {
		if name := checkNames[run.Hook]; name != "" {
			checks = append(checks, checkResult{Check: name, Result: run.Result, Evidence: cmp.Or(run.Error, run.Evidence)})
		}
	}
	return checks
}

func isBuiltInCheck(run journal.HookRun) bool {
	return run.Moment == journal.After && run.Hook != journal.HealthCheck
}

// describeChecks names the checks that did not pass, or else all of them.
func describeChecks(checks []checkResult) string {
	var passed, others []string
	for _, check := range checks {
		if check.Result == journal.HookPassed {
			passed = append(passed, check.Check)
		} else {
			others = append(others, check.Check+" "+string(check.Result))
		}
	}
	if len(others) == 0 && len(passed) > 0 {
		return "passed"
	}
	return strings.Join(others, ", ")
}

// guardRuns has a row for each call of a check or a hook.
func (r *runResult) guardRuns() section {
	t := &table{Columns: []column{{Name: "VM"}, {Name: "CHECK OR HOOK"}, {Name: "BEGAN"}, {Name: "TOOK"}, {Name: "RESULT", Toned: true}, {Name: "EVIDENCE"}}}
	for i := range r.Instances {
		for _, run := range r.Instances[i].guardRuns {
			name := string(run.Hook)
			switch {
			case run.ForPartner:
				name += " (for a partner)"
			case run.PutBack:
				name += " (back)"
			}
			var took cell
			if !run.Ended.IsZero() {
				took = durationCell(run.Ended.Sub(run.Began).Seconds())
			}
			t.add(textCell(r.Instances[i].Name), textCell(name), textCell(stamp(run.Began)), took, textCell(run.Result), textCell(cmp.Or(run.Error, run.Evidence)))
		}
	}
	return section{Heading: "Checks and hooks", Table: t}
}

// unproven warns of a VM that has moved although no check could tell that it serves.
func (in *instanceResult) unproven() diag.Findings {
	isConclusive := func(check checkResult) bool { return check.Result != journal.HookInconclusive }
	if in.ReadySeconds == 0 || len(in.Health) == 0 || slices.ContainsFunc(in.Health, isConclusive) {
		return nil
	}
	return diag.Findings{diag.New(diag.Unchecked, diag.Warning,
		"It runs, but nothing shows that it serves: "+strings.TrimSuffix(in.Health[0].Evidence, ".")+".", "Check it yourself, or give a --health-check.")}
}
