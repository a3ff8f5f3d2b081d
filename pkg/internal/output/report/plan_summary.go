package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// planAtTerminal ends with one screen to decide on. A plan that moves no VM has little else.
func planAtTerminal(p *plan.Plan) *summary {
	if len(p.Instances) == 0 {
		return nil
	}
	hasMany := len(p.Instances) > MostRows
	return &summary{hasMany: hasMany, sections: func() []section {
		changes, findings := whatChanges(p, moveTable(p)), groupFindings(p).section("", diag.Blocker, diag.Warning, diag.Note)
		last := decision(p, findings)
		if !hasMany {
			return slices.Concat(changes, []section{partnersSection(p.Sets, p.Estimate.Services)}, findings, []section{last})
		}
		var down []string
		names := p.Namer()
		for i := range p.Instances {
			if e := &p.Instances[i]; e.Down {
				down = append(down, names.VM(e.Ref))
			}
		}
		last.Text = append(last.Text, seeDetails)
		return slices.Concat(changes, findings, []section{stoppedLine(p)}, namesLine("Down now", down), []section{last})
	}}
}

// decision says what goes down, how long it takes, what it costs and what is in the way.
func decision(p *plan.Plan, findings []section) section {
	return section{Text: []string{"Digest: " + p.Digest}, Facts: slices.Concat(
		[]fact{{"Plan for " + describeScope(p), cmp.Or(strings.Join(countActions(p), ", "), "there is nothing to do") + "."}},
		[]fact{{"Downtime", describeDowntime(p)}},
		optional("Duration", describeDurationBriefly(p)),
		[]fact{{"Cost", summariseCost(p)}},
		optional("In the way", countBlockers(findings)),
		[]fact{readiness(p)},
	)}
}

func describeScope(p *plan.Plan) string {
	const mostNamed = 3
	projects := p.Projects()
	if len(projects) > mostNamed {
		return text.Count(len(projects), "project")
	}
	return strings.Join(projects, ", ")
}

func describeDurationBriefly(p *plan.Plan) string {
	estimate := p.Estimate
	if estimate.Seconds == 0 {
		return ""
	}
	words := "About " + text.Seconds(estimate.Seconds)
	if estimate.WiderParallel > 0 {
		words += fmt.Sprintf(", or %s with --parallel %d", text.Seconds(estimate.WiderSeconds), estimate.WiderParallel)
	}
	words += "; hooks come on top."
	if len(estimate.Limits) > 0 {
		words += " " + strings.TrimSpace(estimate.Limits[0].Message+" "+estimate.Limits[0].Remedy)
	}
	if overrunsDeadline(p) {
		words += " " + pastTheDeadline
	}
	return words
}

// countBlockers repeats their kinds, which may have scrolled away.
func countBlockers(findings []section) string {
	var counts []string
	for _, s := range findings {
		for _, group := range s.Findings {
			if group.Severity == string(diag.Blocker) {
				counts = append(counts, fmt.Sprintf("%s (%d)", group.Code, group.count()))
			}
		}
	}
	return strings.Join(counts, ", ")
}
