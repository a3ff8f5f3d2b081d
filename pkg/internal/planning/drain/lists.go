package drain

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// Partners that share a group are kept apart by a list of nodes each. This file deals the
// lists out again where they stand in the way of emptying a node.

// searchWithGuessesApart also keeps guessed partners apart if one of them has a list, which shows that somebody
// wanted that. A guess must not block a drain, so one that cannot be made that way goes without.
func searchWithGuessesApart(snapshot *fleet.Snapshot, request plan.Request, asked Draining) *evacuation {
	hasList := func(vm *fleet.VM) bool { return snapshot.OwnAffinities(vm).HasList() }
	careful, anyIsHeld := request, false
	careful.Subjects = slices.Clone(request.Subjects)
	for i := range careful.Subjects {
		subject := &careful.Subjects[i]
		subject.PartnerSets = subject.PartnerSets.ApartIf(func(set plan.PartnerSet) bool {
			if set.Apart || subject.Want.NoSpread {
				return set.Apart
			}
			isHeld := slices.ContainsFunc(snapshot.VMsOf(request.Header.Sets[set.Name].Members), hasList)
			anyIsHeld = anyIsHeld || isHeld
			return isHeld
		})
	}
	v := searchApart(snapshot, careful, asked, nil).withListsWidened()
	if anyIsHeld && len(v.stuck) > 0 {
		if plain := searchApart(snapshot, request, asked, nil).withListsWidened(); len(plain.stuck) < len(v.stuck) {
			return plain
		}
	}
	return v
}

func (v *evacuation) ownAffinities(ref fleet.Ref) fleet.Affinities {
	return v.snapshot.OwnAffinities(v.snapshot.VMs[ref])
}

// isSpreadByList reports whether the VM has a list, and partners that explain it. A guess does not, since the list may be its owner's own.
func (v *evacuation) isSpreadByList(candidate *drainCandidate) bool {
	explains := func(set plan.PartnerSet) bool {
		return (set.Kind != plan.Guessed || candidate.Want.Spread) && len(v.request.Header.Sets[set.Name].Members) > 1
	}
	return v.ownAffinities(candidate.Ref).HasList() && slices.ContainsFunc(candidate.PartnerSets, explains)
}

// setsWithLists gives those of a VM's sets whose lists may be dealt out again.
func (v *evacuation) setsWithLists(candidate *drainCandidate) []plan.Set {
	return v.request.Header.Sets.KeptApart(candidate.PartnerSets.ApartIf(candidate.Want.KeepsApart))
}

// withListsWidened searches again with ever more lists made ever longer. It takes a result only if that empties more.
func (v *evacuation) withListsWidened() *evacuation {
	if v.SpareNodes > 0 {
		// A node that fails leaves no time to deal them out, so the room is judged by the lists as they are.
		return v
	}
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
		for _, set := range v.setsWithLists(candidate) {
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
		own := v.snapshot.OwnAffinities(vm)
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
			return !isSpread && !v.ownAffinities(ref).HasList() && v.nodeOf(ref) != node
		})
	}
	return byNode
}

// widerList is nil for a VM that has no list, or no node to add to it.
func (v *evacuation) widerList(candidate *drainCandidate, holders holders, takesFromPartners bool) fleet.Affinities {
	if !v.isSpreadByList(candidate) {
		return nil
	}
	own, sets := v.ownAffinities(candidate.Ref), v.setsWithLists(candidate)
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

// mayYield reports whether a partner might do without a node: it is not there, no user has tied it to that, and it has another.
func (v *evacuation) mayYield(partner fleet.Ref, node placement.NodeRef) bool {
	own, group := v.ownAffinities(partner), v.snapshot.Group(node.Group)
	if v.nodeOf(partner) == node || own.Mentions(fleet.KeyNode) && !own.HasList() {
		return false
	}
	return slices.ContainsFunc(group.Nodes, func(other fleet.Node) bool {
		isDrained := !v.Consolidates && slices.Contains(v.Nodes[group.Ref], other.Name)
		return other.Name != node.Node && !isDrained && group.Selects(own, other.Name)
	})
}
