package planner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/admission"
	"github.com/soletenant/soletenant/pkg/internal/change"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// widerParallel is the pace that a plan offers for comparison.
const widerParallel = 10

// muchShorter reports whether the difference is worth a sentence in a plan.
func muchShorter(a, b time.Duration) bool { return float64(a) < 0.9*float64(b) }

func estimate(snapshot *fleet.Snapshot, p *plan.Plan) {
	moves := p.Moves()
	if moves == 0 {
		return
	}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action == plan.Restart {
			_, downtime := change.Estimate(e)
			e.DowntimeEstimate = downtime.Seconds()
		}
	}
	seconds := func(step plan.Step) float64 { return change.Assumed(step).Seconds() }
	asPlanned := newScript(p, groupsInUse(snapshot, p))
	played := asPlanned.play()
	p.Estimate = plan.Estimate{
		Seconds: played.took.Seconds(), Limits: limits(asPlanned, played),
		Assumptions: fmt.Sprintf("a stop takes %.0fs, setScheduling %.0fs, a start %.0fs and a live move %.0fs; booting and hooks come on top",
			seconds(plan.Stop), seconds(plan.SetScheduling), seconds(plan.Start), seconds(plan.MoveLive)),
	}
	wider := asPlanned
	if wider.width = min(moves, max(widerParallel, 2*asPlanned.width)); wider.width <= asPlanned.width {
		return
	}
	if faster := wider.play().took; muchShorter(faster, played.took) {
		p.Estimate.WiderParallel, p.Estimate.WiderSeconds = wider.width, faster.Seconds()
	}
}

// limits explains each thing that held the run, if by itself it would prolong the run by much.
func limits(asPlanned script, played performance) (found []plan.Limit) {
	if len(played.heldBy) == 0 {
		return nil
	}
	unlimited := asPlanned
	unlimited.limitedBy = nil
	ideal := unlimited.play().took
	for _, cause := range asPlanned.limitedBy {
		if !played.heldBy[cause] || !muchShorter(ideal, played.took) {
			continue
		}
		alone := played
		if len(played.heldBy) > 1 {
			only := asPlanned
			only.limitedBy = []plan.LimitCause{cause}
			alone = only.play()
		}
		if muchShorter(ideal, alone.took) {
			found = append(found, explainLimit(cause, asPlanned, played.took, alone, ideal))
		}
	}
	return found
}

func explainLimit(cause plan.LimitCause, asPlanned script, took time.Duration, alone performance, ideal time.Duration) plan.Limit {
	limit := plan.Limit{Cause: cause}
	var why string
	switch cause {
	case plan.LimitedByPartners:
		why = admission.WhyPartners
	case plan.LimitedByCalls:
		why = admission.WhyCalls(asPlanned.pace.RequestsPerMinute)
		limit.Remedy = "Raise it if the project's API quota allows."
	case plan.LimitedByRoom:
		squeeze, groups := alone.tightestGroups()
		why = admission.WhyRoom(squeeze, describeGroups(groups))
		larger := asPlanned
		for _, group := range groups {
			larger.groups = placement.WithOneMoreNode(larger.groups, group)
		}
		tookThen, oneMore := larger.play().took, "One more node"
		if len(groups) > 1 {
			oneMore += " in each"
		}
		limit.NodeGroups, limit.SecondsWithOneMoreNode, limit.Remedy = groups, tookThen.Seconds(), oneMore+" would not help."
		if tookThen < took {
			limit.Remedy = fmt.Sprintf("%s would bring the estimate to %s.", oneMore, text.Duration(tookThen))
		}
	}
	limit.Message = fmt.Sprintf("The run is narrower than asked, because %s. At full width it would take %s.", why, text.Duration(ideal))
	return limit
}

func describeGroups(groups []fleet.Ref) string {
	if len(groups) == 1 {
		return "group " + groups[0].Name
	}
	names := make([]string, len(groups))
	for i, group := range groups {
		names[i] = group.Name
		if slices.ContainsFunc(groups, func(other fleet.Ref) bool { return other != group && other.Name == group.Name }) {
			names[i] = group.Zone + "/" + group.Name
		}
	}
	return "groups " + strings.Join(names, ", ")
}
