package drain

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file tells the search for other nodes where each VM's partners are.

// occupancy says where the members of one set are. They all share it, since a set may have thousands.
type occupancy struct {
	byNode map[placement.NodeRef][]fleet.Ref
	// full are the nodes that have as many as the set allows.
	full []placement.NodeRef
}

func (v *evacuation) occupancyOf(set plan.Set) *occupancy {
	o := &occupancy{byNode: plan.MembersByNode(set, v.nodeOf)}
	for node, members := range o.byNode {
		if len(members) >= set.MostOnNode {
			o.full = append(o.full, node)
		}
	}
	return o
}

// nodeOf is where a VM runs now.
func (v *evacuation) nodeOf(vm fleet.Ref) placement.NodeRef {
	return placement.NodeRefOf(v.residences[vm])
}

// heedPartners gives each candidate its unit, and rules out the nodes that have no place for another of its sets' members.
func (v *evacuation) heedPartners() {
	v.occupancies = map[string]*occupancy{}
	var members [][]fleet.Ref
	for _, set := range partners.KeptApart(v.request) {
		v.occupancies[set.Name], members = v.occupancyOf(set), append(members, set.Placeable())
	}
	units, stopped := partners.Join(members), v.stoppedByHAGroup()
	for _, candidate := range v.candidates {
		candidate.objectToStoppedPartner(stopped)
		home := placement.NodeRefOf(candidate.residence)
		candidate.evictee.Excluded = v.ruledOut[candidate.Ref]
		for _, set := range v.request.Header.Sets.KeptApart(candidate.PartnerSets) {
			o := v.occupancies[set.Name]
			candidate.unit = units[candidate.Ref].String()
			if slices.ContainsFunc(o.full, func(node placement.NodeRef) bool { return node != home }) {
				candidate.evictee.Excluded = joined(candidate.evictee.Excluded, o.full)
			}
			if together := o.byNode[home]; len(together) > set.MostOnNode {
				isKnown := func(ref fleet.Ref) bool {
					return ref == candidate.Ref || slices.Contains(candidate.Eviction.Beside, ref)
				}
				candidate.Eviction.Beside = append(candidate.Eviction.Beside, slices.DeleteFunc(slices.Clone(together), isKnown)...)
			}
		}
	}
}

// joined spares a copy where it can.
func joined(a, b []placement.NodeRef) []placement.NodeRef {
	if len(a) == 0 {
		return b
	}
	return slices.Concat(a, b)
}

// mostSearches bounds the tries at letting partners go to one node.
const mostSearches = 8

// searchApart first sends no two of a unit to one node, which no set can mind. If that falls short it lets them,
// and rules out each node for those who are too many there, until none is.
func searchApart(snapshot *fleet.Snapshot, request plan.Request, asked Draining, widened map[fleet.Ref]fleet.Affinities) *evacuation {
	strict := search(snapshot, request, asked, leeway{widened: widened})
	if !strict.mayGainByMeeting() {
		return strict
	}
	ruledOut := map[fleet.Ref][]placement.NodeRef{}
	for range mostSearches {
		v := search(snapshot, request, asked, leeway{widened: widened, mayMeet: true, ruledOut: ruledOut})
		if len(v.stuck) >= len(strict.stuck) && len(v.planned.Emptied) <= len(strict.planned.Emptied) {
			break
		}
		tooMany := v.tooMany()
		if len(tooMany) == 0 {
			return v
		}
		v.ruleOut(tooMany)
	}
	return strict
}

// ruleOut keeps the next search from sending some VMs where this one has. Those of their units that did fit there stay, or they would all follow.
func (v *evacuation) ruleOut(tooMany []*drainCandidate) {
	for _, candidate := range v.movers {
		target := v.targets[candidate.Ref]
		isCrowdedOut := func(other *drainCandidate) bool {
			return other.unit == candidate.unit && v.targets[other.Ref] == target
		}
		if slices.Contains(tooMany, candidate) {
			v.ruledOut[candidate.Ref] = append(v.ruledOut[candidate.Ref], target)
		} else if slices.ContainsFunc(tooMany, isCrowdedOut) {
			v.ruledOut[candidate.Ref] = v.nodesBesides(target, candidate.evictee.Need.Groups)
		}
	}
}

func (v *evacuation) nodesBesides(kept placement.NodeRef, groups []fleet.Ref) (others []placement.NodeRef) {
	for _, group := range groups {
		for _, name := range v.snapshot.Group(group).NodeNames() {
			if node := (placement.NodeRef{Group: group, Node: name}); node != kept {
				others = append(others, node)
			}
		}
	}
	return others
}

// mayGainByMeeting reports whether two of a unit could go to one node, and anything is left to gain by that.
func (v *evacuation) mayGainByMeeting() bool {
	return slices.ContainsFunc(v.candidates, func(candidate *drainCandidate) bool {
		sets := v.request.Header.Sets.KeptApart(candidate.PartnerSets)
		mayMeet := len(sets) > 1 || len(sets) == 1 && sets[0].MostOnNode > 1
		return v.Consolidates && mayMeet || len(v.stuck) > 0 && len(sets) > 0
	})
}

// tooMany lists the VMs that would be more on their new nodes than a set allows. A drain may leave as many together as were.
func (v *evacuation) tooMany() (candidates []*drainCandidate) {
	type place struct {
		set  string
		node placement.NodeRef
	}
	arrivals := map[place]int{}
	// Those with the fewest other nodes have the better claim.
	open := map[*drainCandidate]int{}
	for _, candidate := range v.movers {
		open[candidate] = v.countOpenNodes(candidate)
	}
	choosiestFirst := slices.SortedStableFunc(slices.Values(v.movers), func(a, b *drainCandidate) int { return open[a] - open[b] })
	for _, candidate := range choosiestFirst {
		sets, target := v.request.Header.Sets.KeptApart(candidate.PartnerSets), v.targets[candidate.Ref]
		isFull := func(set plan.Set) bool {
			byNode, most := v.occupancies[set.Name].byNode, set.MostOnNode
			if !v.Consolidates {
				most = max(most, len(byNode[placement.NodeRefOf(candidate.residence)]))
			}
			return len(byNode[target])+arrivals[place{set.Name, target}] >= most
		}
		if slices.ContainsFunc(sets, isFull) {
			candidates = append(candidates, candidate)
			continue
		}
		for _, set := range sets {
			arrivals[place{set.Name, target}]++
		}
	}
	return candidates
}

// countOpenNodes counts those that a VM could go to, room aside.
func (v *evacuation) countOpenNodes(candidate *drainCandidate) (open int) {
	for _, group := range candidate.evictee.Need.Groups {
		for _, node := range placement.MatchingNodes(v.snapshot.Group(group), candidate.evictee.Need.Affinities) {
			if !slices.Contains(candidate.evictee.Excluded, node) {
				open++
			}
		}
	}
	return open
}

// stoppedByHAGroup has, for each declared set, the members that are not running.
func (v *evacuation) stoppedByHAGroup() map[string][]fleet.Ref {
	stopped := map[string][]fleet.Ref{}
	for name, set := range v.request.Header.Sets {
		for _, ref := range set.Members {
			if vm := v.snapshot.VMs[ref]; set.Kind == plan.Declared && (vm == nil || vm.Status != fleet.Running) {
				stopped[name] = append(stopped[name], ref)
			}
		}
	}
	return stopped
}

func (candidate *drainCandidate) objectToStoppedPartner(stopped map[string][]fleet.Ref) {
	for _, set := range candidate.PartnerSets {
		if at := slices.IndexFunc(stopped[set.Name], func(ref fleet.Ref) bool { return ref != candidate.Ref }); at >= 0 {
			candidate.Objections = append(slices.Clip(candidate.Objections), diag.New(diag.HAPartnerStopped, diag.Blocker,
				"Its partner "+stopped[set.Name][at].Name+" is not running.", "Start the partner first, or take it out of the HA group."))
		}
	}
}
