package drain

import (
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// Partners that share a group are kept apart by a list of nodes each. This file deals the
// lists out again when a drain leaves a VM no node of its own with room.

// hasList reports whether the affinities are those of a spread: a group, and some of its nodes. A node that the user has chosen comes alone.
func hasList(affinities fleet.Affinities) bool {
	choosesGroup := func(a fleet.Affinity) bool { return a.Key != fleet.KeyNode && a.Key != fleet.KeyProject }
	return len(affinities.Wanted(fleet.KeyNode)) > 0 && slices.ContainsFunc(affinities, choosesGroup)
}

// withListsWidened searches again if a VM is stuck in its list: first with the nodes that no partner needs, and then with theirs too.
func (v *evacuation) withListsWidened() *evacuation {
	best := v
	for _, takesFromPartners := range []bool{false, true} {
		widened := maps.Clone(best.widened)
		for _, candidate := range best.stuck {
			if wider := v.widerList(candidate, takesFromPartners); wider != nil {
				if widened == nil {
					widened = map[fleet.Ref]fleet.Affinities{}
				}
				widened[candidate.Ref] = wider
			}
		}
		if len(widened) == 0 {
			continue
		}
		if other := searchApart(v.snapshot, v.request, v.Draining, widened); len(other.stuck) < len(best.stuck) {
			best = other
		}
	}
	best.narrowLists(v)
	return best
}

// widerList is nil for a VM that has no list.
func (v *evacuation) widerList(candidate *drainCandidate, takesFromPartners bool) fleet.Affinities {
	own := v.ownAffinities(candidate.Ref)
	sets := v.request.Header.Sets.KeptApart(candidate.PartnerSets)
	if !hasList(own) || !candidate.hasSurePartners() {
		return nil
	}
	group, nodes := v.snapshot.Group(candidate.residence.Group), slices.Clone(own.Wanted(fleet.KeyNode))
	for _, node := range group.NodeNames() {
		isTaken := func(set plan.Set) bool {
			holders := v.holders(set, candidate.Ref, placement.NodeRef{Group: group.Ref, Node: node}, v.ownAffinities)
			if takesFromPartners {
				holders = slices.DeleteFunc(holders, func(holder fleet.Ref) bool { return v.canYield(holder, node, v.ownAffinities(holder)) })
			}
			return len(holders) >= set.MostOnNode
		}
		if !slices.Contains(nodes, node) && !slices.ContainsFunc(sets, isTaken) {
			nodes = append(nodes, node)
		}
	}
	return own.Narrowed(fleet.KeyNode, nodes...)
}

func (candidate *drainCandidate) hasSurePartners() bool {
	return slices.ContainsFunc(candidate.PartnerSets, func(set plan.PartnerSet) bool { return set.Kind != plan.Guessed || set.Apart })
}

// ownAffinities look through any pin that an earlier run has left.
func (v *evacuation) ownAffinities(ref fleet.Ref) fleet.Affinities {
	vm := v.snapshot.VMs[ref]
	if left, isLeft := v.snapshot.LeftPin(vm); isLeft && !left.Stays {
		return left.Own
	}
	return vm.Affinities
}

// holders lists the other members of a set whose affinities match a node.
func (v *evacuation) holders(set plan.Set, besides fleet.Ref, node placement.NodeRef, affinitiesOf func(fleet.Ref) fleet.Affinities) (holders []fleet.Ref) {
	group := v.snapshot.Group(node.Group)
	for _, vm := range v.snapshot.VMsOf(set.Placeable()) {
		affinities := affinitiesOf(vm.Ref)
		if vm.Ref != besides && len(affinities) > 0 && group.MayHost(vm.Ref, affinities) && group.Selects(affinities, node.Node) {
			holders = append(holders, vm.Ref)
		}
	}
	return holders
}

// canYield reports whether a partner could do without a node of its list: it is not there, is not leaving its own, and has another that stays.
func (v *evacuation) canYield(partner fleet.Ref, node string, affinities fleet.Affinities) bool {
	isAnother := func(other string) bool { return other != node && len(v.Nodes.ZonesOf(other)) == 0 }
	residence := v.residences[partner]
	return hasList(affinities) && residence.Node != node && !v.Nodes.Has(residence) && slices.ContainsFunc(affinities.Wanted(fleet.KeyNode), isAnother)
}

// narrowLists leaves each widened VM its old list and the one node that it goes to, and takes that node from the partners who have it.
// first is the search that knew only the VMs' own lists.
func (v *evacuation) narrowLists(first *evacuation) {
	changed := map[fleet.Ref]fleet.Affinities{}
	affinitiesOf := func(ref fleet.Ref) fleet.Affinities {
		if affinities, isChanged := changed[ref]; isChanged {
			return affinities
		}
		return v.ownAffinities(ref)
	}
	for _, candidate := range v.movers {
		own, target := v.ownAffinities(candidate.Ref), v.targets[candidate.Ref]
		if v.widened[candidate.Ref] == nil {
			continue
		}
		nodes := slices.SortedFunc(slices.Values(append(own.Wanted(fleet.KeyNode), target.Node)), fleet.CompareNames)
		candidate.Eviction.Own = own.Narrowed(fleet.KeyNode, slices.Compact(nodes)...)
		changed[candidate.Ref] = candidate.Eviction.Own
		for _, set := range v.request.Header.Sets.KeptApart(candidate.PartnerSets) {
			holders := v.holders(set, candidate.Ref, target, affinitiesOf)
			tooMany := len(holders) + 1 - set.MostOnNode
			for _, holder := range holders {
				if list := affinitiesOf(holder); tooMany > 0 && v.canYield(holder, target.Node, list) {
					isTarget := func(node string) bool { return node == target.Node }
					changed[holder], tooMany = list.Narrowed(fleet.KeyNode, slices.DeleteFunc(list.Wanted(fleet.KeyNode), isTarget)...), tooMany-1
				}
			}
		}
	}
	// A VM that is stuck even so is explained by its own list.
	for i, candidate := range v.stuck {
		if at := slices.IndexFunc(first.stuck, func(other *drainCandidate) bool { return other.Ref == candidate.Ref }); at >= 0 {
			v.stuck[i] = first.stuck[at]
		}
	}
	setsOf := v.request.Header.Sets.ByMember()
	for _, ref := range slices.SortedFunc(maps.Keys(changed), fleet.Ref.Compare) {
		if _, moves := v.targets[ref]; !moves {
			want := v.movers[0].Want
			want.Affinities = changed[ref]
			// Its list is chosen here, so no check of a spread may judge it before its partner has moved.
			v.yielding = append(v.yielding, plan.Subject{Ref: ref, Want: want, PartnerSets: setsOf[ref]})
		}
	}
}
