// Package drain plans the emptying of nodes: where each VM goes, with which pin, and which nodes can then be deleted.
package drain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// Plan plans the moves of a drain, or their rollback. Its request must have been through WithProgress. The plan is not sealed.
func Plan(snapshot *fleet.Snapshot, request plan.Request) *plan.Plan {
	p := purchase.PlanWith(snapshot, request, func(snapshot *fleet.Snapshot, p *plan.Plan) {
		checkEvictions(snapshot, p)
		if request.Purpose == plan.Reverse {
			checkUnpinning(snapshot, request, p)
		}
	})
	addUnpins(p)
	return p
}

// checkEvictions comes after placement. It holds pins that were chosen earlier to the nodes and the partners as they are.
func checkEvictions(snapshot *fleet.Snapshot, p *plan.Plan) {
	groups := move.GroupsInUse(snapshot, p)
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Eviction == nil || !e.Item().InService() || e.Down || e.OnlyUnpins() {
			continue
		}
		isEmptied := func(group fleet.Ref) bool { return p.Drain.Empties(group, e.Room.Node) }
		if e.ReliesOnBestFit() {
			// Its partners' nodes may fill up before its turn, so those are left to the gate.
			if slices.ContainsFunc(e.Room.Groups, isEmptied) {
				e.Add(diag.New(diag.NoCapacity, diag.Blocker,
					"A restart is now expected to put it on "+e.Room.Node+", which is to be emptied.", "Plan again."))
			}
		} else if partner, node := PartnerInTheWay(groups, e, p.Sets.KeptApart(e.PartnerSets)); partner != "" {
			e.Add(diag.New(diag.HASharedNode, diag.Blocker, "Its partner "+partner+" is now on "+node+", where it could land.", "Plan again."))
		}
	}
}

// checkUnpinning keeps a rollback from removing a pin without which its VM could land beside a partner.
func checkUnpinning(snapshot *fleet.Snapshot, request plan.Request, p *plan.Plan) {

	entries, residences := p.EntriesByRef(), fleet.Residences(snapshot.AllGroups())
	for _, subject := range request.Subjects {
		e := entries[subject.Ref]
		isPlacedAnew := e.Action == plan.Restart || e.Action == plan.Live && subject.UnpinsMove
		if !subject.Unpins || !isPlacedAnew || e.Down {
			continue
		}
		// Room does not count, since the rollback's other VMs may free some.
		isWithinReach := func(partner fleet.Ref) bool {
			residence := residences[partner]
			return residence != residences[e.Ref] && slices.Contains(e.Room.Groups, residence.Group) &&
				snapshot.Group(residence.Group).Selects(e.After.Affinities, residence.Node)
		}
		if partner, isInTheWay := firstTooMany(p.Sets.KeptApart(subject.PartnerSets), residences, isWithinReach); isInTheWay {
			e.Add(diag.New(diag.HASharedNode, diag.Blocker,
				"Without its pin it could land on "+residences[partner].Node+", beside its partner "+partner.Name+".",
				"Leave it pinned, with --skip-blocked. To remove the pin all the same, pass --no-ha-spread."))
		}
	}
}

// firstTooMany finds a partner, of those that count, whose node has as many members of a set as it may.
func firstTooMany(sets []plan.Set, residences map[fleet.Ref]fleet.Residence, counts func(fleet.Ref) bool) (partner fleet.Ref, found bool) {
	for _, set := range sets {
		there := map[fleet.Residence]int{}
		for _, member := range set.Placeable() {
			there[residences[member]]++
			if counts(member) && there[residences[member]] >= set.MostOnNode {
				return member, true
			}
		}
	}
	return fleet.Ref{}, false
}

// addUnpins gives each entry the settings that its VM ends with, and the estimate the time for that.
func addUnpins(p *plan.Plan) {
	unpins, inTurn := 0, map[string]int{}
	for i := range p.Instances {
		e := &p.Instances[i]
		switch {
		case e.Eviction == nil:
		case e.Action == plan.Blocked:
			e.After = e.Before
		case e.Unpin() != nil && !e.OnlyUnpins():
			e.After.Affinities = e.Eviction.Own
			unpins++
			inTurn[cmp.Or(e.PartnerSets.MainLine(), e.String())]++
		}
	}
	if unpins == 0 {
		return
	}
	takes := func(width int) float64 {
		canaries := min(p.Pace.Canary, unpins)
		rounds := min(1, canaries) + (unpins-canaries+width-1)/width
		return float64(max(rounds, slices.Max(slices.Collect(maps.Values(inTurn))))) * change.Assumed(plan.MoveLive).Seconds()
	}
	estimate := &p.Estimate
	afterwards := takes(p.Pace.Width(p.Moves()))
	estimate.Seconds += afterwards
	estimate.Assumptions = "removing a pin takes as long as a live move, " + estimate.Assumptions
	if estimate.WiderParallel > 0 {
		estimate.WiderSeconds += takes(estimate.WiderParallel)
	}
	for i := range estimate.Limits {
		if limit := &estimate.Limits[i]; limit.SecondsWithOneMoreNode > 0 {
			limit.SecondsWithOneMoreNode += afterwards
		}
	}
}
