package drain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file settles the lists of nodes once a search with longer ones has found where each VM goes.

// narrowLists leaves each widened VM its old list and the one node that it goes to, and takes that node from the
// partners who would then be too many. It reports whether they all can do without it.
func (v *evacuation) narrowLists(holders holders) bool {
	changed := map[fleet.Ref]fleet.Affinities{}
	for _, candidate := range v.movers {
		own, target := v.ownAffinities(candidate.Ref), v.targets[candidate.Ref]
		if v.widened[candidate.Ref] != nil && !slices.Contains(own.Wanted(fleet.KeyNode), target.Node) {
			nodes := slices.SortedFunc(slices.Values(append(own.Wanted(fleet.KeyNode), target.Node)), fleet.CompareNames)
			changed[candidate.Ref] = own.Narrowed(fleet.KeyNode, nodes...)
		}
	}
	gainers := slices.SortedFunc(maps.Keys(changed), fleet.Ref.Compare)
	setsOf := v.request.Header.Sets.ByMember()
	for _, gainer := range gainers {
		target := v.targets[gainer]
		for _, set := range setsOf[gainer] {
			if holders[set.Name] == nil {
				continue
			}
			joinsToo := func(other fleet.Ref) bool { return v.targets[other] == target && slices.Contains(setsOf[other], set) }
			rivals := slices.Clone(holders[set.Name][target])
			for _, other := range gainers {
				if joinsToo(other) {
					rivals = append(rivals, other)
				}
			}
			// The search has seen to those that end up there.
			most := max(set.MostOnNode, len(holders[set.Name][target]))
			if !v.takeNodeFrom(rivals, target, most, changed) {
				return false
			}
		}
	}
	return v.adoptLists(changed, gainers)
}

// takeNodeFrom shortens lists until a node matches at most so many of the rivals, besides those that will be on it.
func (v *evacuation) takeNodeFrom(rivals []fleet.Ref, node placement.NodeRef, most int, changed map[fleet.Ref]fleet.Affinities) bool {
	group := v.snapshot.Group(node.Group)
	affinitiesOf := func(ref fleet.Ref) fleet.Affinities {
		if affinities, isChanged := changed[ref]; isChanged {
			return affinities
		}
		return v.ownAffinities(ref)
	}
	rivals = slices.DeleteFunc(rivals, func(ref fleet.Ref) bool { return !group.Selects(affinitiesOf(ref), node.Node) })
	tooMany, mustStay := len(rivals)-most, 0
	for _, rival := range rivals {
		if v.targets[rival] == node || !v.mayYield(rival, node) {
			mustStay++
			continue
		}
		affinities := affinitiesOf(rival)
		// One that has no pin may be placed anew when it gets its list, so that has no node which is being emptied.
		_, isPinned := v.targets[rival]
		rest := slices.DeleteFunc(group.NodeNames(), func(name string) bool {
			return name == node.Node || !isPinned && v.planned.Empties(group.Ref, name) || !group.Selects(affinities, name)
		})
		endsOn := cmp.Or(v.targets[rival], v.nodeOf(rival))
		isElsewhere := endsOn.Node != "" && endsOn.Group != group.Ref
		if tooMany > 0 && len(rest) > 0 && !isElsewhere {
			changed[rival], tooMany = affinities.Narrowed(fleet.KeyNode, rest...), tooMany-1
		}
	}
	return tooMany <= 0 || mustStay == len(rivals) && !v.Consolidates
}

// adoptLists gives the VMs that move their lists, and the others a move of their own. It reports whether those can be made.
func (v *evacuation) adoptLists(changed map[fleet.Ref]fleet.Affinities, gainers []fleet.Ref) bool {
	for ref, list := range changed {
		changed[ref] = v.withoutPlannedNames(ref, list)
	}
	var others, gaining []*drainCandidate
	for _, candidate := range v.movers {
		candidate.Eviction.Own = v.ownAffinities(candidate.Ref)
		if list, isChanged := changed[candidate.Ref]; isChanged {
			candidate.Eviction.Own = list
			candidate.Objections = append(slices.Clip(candidate.Objections), newListFinding(list))
		}
		if _, gains := slices.BinarySearchFunc(gainers, candidate.Ref, fleet.Ref.Compare); gains {
			gaining = append(gaining, candidate)
		} else {
			others = append(others, candidate)
		}
	}
	// A partner that moves too gives its node up first.
	v.movers = append(others, gaining...)
	setsOf := v.request.Header.Sets.ByMember()
	for _, ref := range slices.SortedFunc(maps.Keys(changed), fleet.Ref.Compare) {
		if _, moves := v.targets[ref]; moves {
			continue
		}
		if slices.ContainsFunc(v.stuck, func(candidate *drainCandidate) bool { return candidate.Ref == ref }) {
			return false
		}
		want := v.movers[0].Want
		want.Affinities = changed[ref]
		// Its list is chosen here, so no check of a spread may judge it before its partner has moved.
		v.yielding = append(v.yielding, plan.Subject{
			Ref: ref, Want: want, PartnerSets: setsOf[ref], Objections: diag.Findings{newListFinding(changed[ref])},
		})
	}
	trial := v.request
	trial.Subjects, trial.Header.Drain = v.yielding, &v.planned
	for i, e := range move.Check(v.snapshot, trial) {
		if v.Consolidates && (e.Action == plan.Blocked || e.Action == plan.Restart) {
			// A node saved is not worth the restart of a VM that stays where it is.
			return false
		}
		if e.Action == plan.Blocked {
			// A drain has no other way, so its plan says what stands in this one. The VMs that need no list may go on.
			v.yielding[i].Stage = plan.VMStage
			blockPartnersOf(&e, gaining)
		}
	}
	return true
}

func blockPartnersOf(blocked *plan.Entry, gaining []*drainCandidate) {
	for _, candidate := range gaining {
		if slices.ContainsFunc(blocked.PartnerSets, func(set plan.PartnerSet) bool { return candidate.PartnerSets.IsApartIn(set.Name) }) {
			candidate.Objections = append(candidate.Objections, diag.New(diag.HASharedNode, diag.Blocker,
				"It needs a node from the list of its partner "+blocked.Name+", which is blocked.", "Clear what blocks that, or add a node to the group."))
		}
	}
}

func newListFinding(list fleet.Affinities) diag.Finding {
	return diag.New(diag.HASpread, diag.Warning, "The plan changes its list of nodes for good, to: "+list.Spaced()+".",
		"A rollback does not restore it.")
}
