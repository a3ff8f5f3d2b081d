package drain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// Partners that share a group are kept apart by a list of nodes each. This file deals the
// lists out again where they stand in the way of emptying a node.

// keepPartedGuessesApart holds a guessed set to its limit if an earlier move has given its members lists that do.
func keepPartedGuessesApart(snapshot *fleet.Snapshot, request plan.Request) plan.Request {
	isParted := func(set plan.PartnerSet) bool {
		var nodes []string
		for _, vm := range snapshot.VMsOf(request.Header.Sets[set.Name].Members) {
			own := ownAffinities(snapshot, vm)
			isShared := func(node string) bool { return slices.Contains(nodes, node) }
			if !own.HasList() {
				continue
			}
			if nodes != nil {
				return !slices.ContainsFunc(own.Wanted(fleet.KeyNode), isShared)
			}
			nodes = own.Wanted(fleet.KeyNode)
		}
		return false
	}
	request.Subjects = slices.Clone(request.Subjects)
	for i := range request.Subjects {
		subject := &request.Subjects[i]
		subject.PartnerSets = subject.PartnerSets.ApartIf(func(set plan.PartnerSet) bool {
			return set.Apart || set.Kind == plan.Guessed && !subject.Want.NoSpread && isParted(set)
		})
	}
	return request
}

// ownAffinities look through any pin that an earlier run has left.
func ownAffinities(snapshot *fleet.Snapshot, vm *fleet.VM) fleet.Affinities {
	if left, isLeft := snapshot.LeftPin(vm); isLeft {
		return left.Own
	}
	return vm.Affinities
}

func (v *evacuation) ownAffinities(ref fleet.Ref) fleet.Affinities {
	return ownAffinities(v.snapshot, v.snapshot.VMs[ref])
}

// isSpreadByList reports whether the VM has a list, and partners that explain it.
func (v *evacuation) isSpreadByList(candidate *drainCandidate) bool {
	explains := func(set plan.PartnerSet) bool {
		return set.Kind != plan.Guessed || set.Apart || candidate.Want.NoSpread
	}
	return v.ownAffinities(candidate.Ref).HasList() && slices.ContainsFunc(candidate.PartnerSets, explains)
}

// withListsWidened searches again with ever more lists made ever longer. It takes a result only if that empties more.
func (v *evacuation) withListsWidened() *evacuation {
	best, holders := v, v.newHolders()
	for _, how := range []struct {
		candidates        []*drainCandidate
		takesFromPartners bool
	}{{v.stuck, false}, {v.candidates, false}, {v.stuck, true}, {v.candidates, true}} {
		if !v.Consolidates && len(best.stuck) == 0 {
			break
		}
		widened := map[fleet.Ref]fleet.Affinities{}
		for _, candidate := range how.candidates {
			if wider := v.widerList(candidate, holders, how.takesFromPartners); wider != nil {
				widened[candidate.Ref] = wider
			}
		}
		if len(widened) == 0 {
			continue
		}
		other := searchApart(v.snapshot, v.request, v.Draining, widened)
		if other.emptiesMoreThan(best) && other.narrowLists(holders) {
			other.explainStuckAs(v)
			best = other
		}
	}
	return best
}

func (v *evacuation) emptiesMoreThan(other *evacuation) bool {
	return len(v.stuck) < len(other.stuck) || len(v.planned.Emptied) > len(other.planned.Emptied)
}

// explainStuckAs has a VM that is stuck even so explained by the search that knew only its own list.
func (v *evacuation) explainStuckAs(first *evacuation) {
	for i, candidate := range v.stuck {
		if at := slices.IndexFunc(first.stuck, func(other *drainCandidate) bool { return other.Ref == candidate.Ref }); at >= 0 {
			v.stuck[i] = first.stuck[at]
		}
	}
}

// holders has, for each set that is kept apart, the members whose affinities match each node.
type holders map[string]map[placement.NodeRef][]fleet.Ref

// newHolders counts a member that has no list only where it runs, if its set is not spread anyway.
func (v *evacuation) newHolders() holders {
	all := holders{}
	for _, candidate := range v.candidates {
		if !v.isSpreadByList(candidate) {
			continue
		}
		for _, set := range v.request.Header.Sets.KeptApart(candidate.PartnerSets) {
			if all[set.Name] == nil {
				all[set.Name] = v.holdersOf(set)
			}
		}
	}
	return all
}

func (v *evacuation) holdersOf(set plan.Set) map[placement.NodeRef][]fleet.Ref {
	byNode, isSpread := map[placement.NodeRef][]fleet.Ref{}, true
	for _, vm := range v.snapshot.VMsOf(set.Placeable()) {
		own := ownAffinities(v.snapshot, vm)
		for _, group := range v.snapshot.AllGroups() {
			if len(own) == 0 || !group.MayHost(vm.Ref, own) {
				continue
			}
			for _, node := range placement.MatchingNodes(group, own) {
				byNode[node] = append(byNode[node], vm.Ref)
				isSpread = isSpread && len(byNode[node]) <= set.MostOnNode
			}
		}
	}
	for node := range byNode {
		byNode[node] = slices.DeleteFunc(byNode[node], func(ref fleet.Ref) bool {
			return !isSpread && !v.ownAffinities(ref).HasList() && placement.NodeRefOf(v.residences[ref]) != node
		})
	}
	return byNode
}

// widerList is nil for a VM that has no list, or no node to add to it.
func (v *evacuation) widerList(candidate *drainCandidate, holders holders, takesFromPartners bool) fleet.Affinities {
	if !v.isSpreadByList(candidate) {
		return nil
	}
	own, sets := v.ownAffinities(candidate.Ref), v.request.Header.Sets.KeptApart(candidate.PartnerSets)
	group, listed := v.snapshot.Group(candidate.residence.Group), own.Wanted(fleet.KeyNode)
	var added []string
	for _, name := range group.NodeNames() {
		node := placement.NodeRef{Group: group.Ref, Node: name}
		isTaken := func(set plan.Set) bool {
			keeping := 0
			for _, holder := range holders[set.Name][node] {
				if !takesFromPartners || !v.mayYield(holder, node) {
					keeping++
				}
			}
			return keeping >= set.MostOnNode
		}
		if !slices.Contains(listed, name) && !slices.ContainsFunc(sets, isTaken) {
			added = append(added, name)
		}
	}
	if added == nil {
		return nil
	}
	return own.Narrowed(fleet.KeyNode, slices.Concat(listed, added)...)
}

// mayYield reports whether a partner might do without a node: it is not there, and no user has tied it to that.
func (v *evacuation) mayYield(partner fleet.Ref, node placement.NodeRef) bool {
	own := v.ownAffinities(partner)
	return placement.NodeRefOf(v.residences[partner]) != node && (own.HasList() || !own.Mentions(fleet.KeyNode))
}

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
	return v.adoptLists(changed, setsOf)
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
		endsOn := cmp.Or(v.targets[rival], placement.NodeRefOf(v.residences[rival]))
		isElsewhere := endsOn.Node != "" && endsOn.Group != group.Ref
		if tooMany > 0 && len(rest) > 0 && !isElsewhere {
			changed[rival], tooMany = affinities.Narrowed(fleet.KeyNode, rest...), tooMany-1
		}
	}
	return tooMany <= 0 || mustStay == len(rivals) && !v.Consolidates
}

// adoptLists gives the VMs that move their lists, and the others a move of their own. It reports whether those can be made.
func (v *evacuation) adoptLists(changed map[fleet.Ref]fleet.Affinities, setsOf map[fleet.Ref]plan.PartnerSets) bool {
	for _, candidate := range v.movers {
		candidate.Eviction.Own = v.ownAffinities(candidate.Ref)
		if list, isChanged := changed[candidate.Ref]; isChanged {
			candidate.Eviction.Own = list
		}
	}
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
		v.yielding = append(v.yielding, plan.Subject{Ref: ref, Want: want, PartnerSets: setsOf[ref]})
	}
	if !v.Consolidates {
		// A drain has no other way, so its plan says what stands in this one.
		return true
	}
	trial := v.request
	trial.Subjects, trial.Header.Drain = v.yielding, &v.planned
	return !slices.ContainsFunc(move.Check(v.snapshot, trial), func(e plan.Entry) bool { return e.Action == plan.Blocked })
}
