package move

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
)

// widerParallel is the pace that a plan offers for comparison.
const widerParallel = 10

// muchShorter reports whether the difference is worth a sentence in a plan.
func muchShorter(a, b time.Duration) bool { return float64(a) < 0.9*float64(b) }

func estimate(snapshot *fleet.Snapshot, request plan.Request, p *plan.Plan) {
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
	asPlanned := newScenario(p, GroupsInUse(snapshot, p))
	simulated := asPlanned.simulate()
	p.Estimate = plan.Estimate{
		Seconds: simulated.took.Seconds(), Limits: limits(snapshot, request, asPlanned, simulated),
		Assumptions: fmt.Sprintf("a stop takes %.0fs, setScheduling %.0fs, a start %.0fs, a boot %.0fs and a live move %.0fs; hooks come on top",
			seconds(plan.Stop), seconds(plan.SetScheduling), seconds(plan.Start), change.AssumedBoot.Seconds(), seconds(plan.MoveLive)),
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if turn, moves := simulated.windows[e.Ref]; moves {
			e.ExpectedStart = new(turn.from.Round(time.Second).Seconds())
			e.ExpectedReady = (turn.to - turn.from).Round(time.Second).Seconds()
		}
	}
	p.Estimate.Services = serviceTimes(partners.NewServices(snapshot, request), p)
	wider := asPlanned
	wider.width = min(moves, max(widerParallel, 2*asPlanned.width))
	if wider.width <= asPlanned.width {
		return
	}
	if faster := wider.simulate().took; muchShorter(faster, simulated.took) {
		p.Estimate.WiderParallel, p.Estimate.WiderSeconds = wider.width, faster.Seconds()
	}
}

// serviceTimes spans the turns of each set's members.
func serviceTimes(services partners.Services, p *plan.Plan) (times []plan.ServiceTimes) {
	entries := p.EntriesByRef()
	for _, set := range p.Sets.InOrder() {
		service, hasBegun := plan.ServiceTimes{Name: set.Name}, false
		for _, member := range set.Members {
			e := entries[member]
			if e == nil || e.ExpectedStart == nil {
				continue
			}
			if !hasBegun || *e.ExpectedStart < service.StartSeconds {
				service.StartSeconds, hasBegun = *e.ExpectedStart, true
			}
			service.EndSeconds = max(service.EndSeconds, *e.ExpectedStart+e.ExpectedReady)
			if e.Stops() && !e.Findings.Has(diag.HAPartnerStopped) && services.DependsOn(set, member) {
				service.OutSeconds += e.ExpectedReady
			}
		}
		if hasBegun {
			times = append(times, service)
		}
	}
	return times
}

// estimateWithMoreNodes gives each of the groups one more node. It plans again, since that changes the order and the choices too.
func estimateWithMoreNodes(snapshot *fleet.Snapshot, request plan.Request, groups []fleet.Ref) time.Duration {
	larger := snapshot.WithGroups(func(group *fleet.NodeGroup) {
		if slices.Contains(groups, group.Ref) {
			group.Nodes = append(slices.Clip(group.Nodes), fleet.Node{Name: "(one more)"})
		}
	})
	p := Arrange(larger, request)
	return newScenario(p, GroupsInUse(larger, p)).simulate().took
}

// limits explains each thing that held the run, if it prolongs the run by much.
func limits(snapshot *fleet.Snapshot, request plan.Request, asPlanned scenario, simulated simulationResult) (found []plan.Limit) {
	if len(simulated.heldBy) == 0 {
		return nil
	}
	within := func(causes ...plan.LimitCause) simulationResult {
		loosened := asPlanned
		loosened.limitedBy = causes
		return loosened.simulate()
	}
	// No room or budget would let partners go together, so those two are measured with the partners' limit in place.
	best := simulated
	if simulated.heldBy[plan.LimitedByRoom] || simulated.heldBy[plan.LimitedByCalls] {
		best = within(plan.LimitedByPartners)
	}
	for _, cause := range []plan.LimitCause{plan.LimitedByRoom, plan.LimitedByCalls} {
		if !simulated.heldBy[cause] || !muchShorter(best.took, simulated.took) {
			continue
		}
		alone := simulated
		if simulated.heldBy[plan.LimitedByRoom] && simulated.heldBy[plan.LimitedByCalls] {
			alone = within(plan.LimitedByPartners, cause)
		}
		switch {
		case !muchShorter(best.took, alone.took):
		case cause == plan.LimitedByRoom:
			found = append(found, roomLimit(snapshot, request, alone, best.took, simulated.took))
		default:
			found = append(found, callLimit(asPlanned, best.took))
		}
	}
	if !best.heldBy[plan.LimitedByPartners] {
		return found
	}
	ideal := within().took
	if !muchShorter(ideal, best.took) {
		return found
	}
	byPartners := limit(plan.LimitedByPartners, admission.WhyPartners, ideal)
	if len(found) > 0 {
		byPartners.Message = "It is also narrower because " + admission.WhyPartners + "."
	}
	return append(found, byPartners)
}

func limit(cause plan.LimitCause, why string, otherwise time.Duration) plan.Limit {
	message := fmt.Sprintf("The run is narrower than asked, because %s. Otherwise it could take as little as %s.", why, text.Duration(otherwise))
	return plan.Limit{Cause: cause, Message: message}
}

func callLimit(asPlanned scenario, otherwise time.Duration) plan.Limit {
	found := limit(plan.LimitedByCalls, admission.WhyCalls(asPlanned.pace.RequestsPerMinute), otherwise)
	found.Remedy = "Raise it if the project's API quota allows."
	calls, costs := budget.Budget{PerMinute: asPlanned.pace.RequestsPerMinute}, admission.Costs{Hooks: asPlanned.hooks}
	if slices.ContainsFunc(asPlanned.moves, func(move admission.Move) bool { return !calls.Keeps(costs.Of(move.Work)) }) {
		found.Remedy = "Raise it: it is too small for one move, so a VM may have to wait for its calls while it is down."
	}
	return found
}

func roomLimit(snapshot *fleet.Snapshot, request plan.Request, simulated simulationResult, otherwise, took time.Duration) plan.Limit {
	constraint, groups := simulated.tightestGroups()
	tookThen, oneMore := estimateWithMoreNodes(snapshot, request, groups), "One more node"
	// With more room the order changes too, and may beat this plan's at any width.
	found := limit(plan.LimitedByRoom, admission.WhyRoom(constraint, describeGroups(groups)), min(otherwise, tookThen))
	if len(groups) > 1 {
		oneMore += " in each"
	}
	found.NodeGroups, found.SecondsWithOneMoreNode, found.Remedy = groups, tookThen.Seconds(), oneMore+" would not help."
	if tookThen < took {
		found.Remedy = fmt.Sprintf("%s would bring the estimate to %s.", oneMore, text.Duration(tookThen))
	}
	return found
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
