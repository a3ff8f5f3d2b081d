package drain

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file checks VMs that are to leave their nodes, whenever that was planned.

// MustLeave reports whether a VM is on the node that it was to leave, or on another that is being emptied.
func MustLeave(planned *plan.Drain, d *plan.Eviction, residence fleet.Residence) bool {
	return residence.Node == d.From || planned.Empties(residence.Group, residence.Node)
}

// JoinedPartner names a partner on an evicted VM's node, if the VM has come to be one too many there.
func JoinedPartner(residences map[fleet.Ref]fleet.Residence, e *plan.Entry, sets []plan.Set) string {
	if residences[e.Ref].Node == "" {
		return ""
	}
	for _, set := range sets {
		if there := partnersByNode(residences, e, set)[placement.NodeRefOf(residences[e.Ref])]; len(there) >= set.MostOnNode && len(there) > 0 {
			return there[0].Name
		}
	}
	return ""
}

// partnersByNode leaves out those that the VM was beside from the outset.
func partnersByNode(residences map[fleet.Ref]fleet.Residence, e *plan.Entry, set plan.Set) map[placement.NodeRef][]fleet.Ref {
	return plan.MembersByNode(set, func(member fleet.Ref) placement.NodeRef {
		if member == e.Ref || slices.Contains(e.Eviction.Beside, member) {
			return placement.NodeRef{}
		}
		return placement.NodeRefOf(residences[member])
	})
}

// Without returns the sets less some of their members. Their limits stay as they are.
func Without(sets []plan.Set, isLeftOut func(fleet.Ref) bool) []plan.Set {
	sets = slices.Clone(sets)
	for i := range sets {
		sets[i].Members = slices.DeleteFunc(slices.Clone(sets[i].Members), isLeftOut)
	}
	return sets
}

// HasPartners reports whether any of the sets has more members than one node may have.
func HasPartners(sets []plan.Set) bool {
	return slices.ContainsFunc(sets, func(set plan.Set) bool { return len(set.Members) > set.MostOnNode })
}

// PartnerInTheWay names a node on which the entry's next attempt could make its VM one too many, and a partner there.
func PartnerInTheWay(groups []*fleet.NodeGroup, e *plan.Entry, sets []plan.Set) (partner, node string) {
	if !HasPartners(sets) {
		return "", ""
	}
	open, _ := placement.Prospects(groups, e.Ref, move.ItemOf(e).To)
	residences := fleet.Residences(groups)
	for _, set := range sets {
		byNode := partnersByNode(residences, e, set)
		for _, nodeRef := range open {
			if there := byNode[nodeRef]; len(there) >= set.MostOnNode && len(there) > 0 && nodeRef != placement.NodeRefOf(residences[e.Ref]) {
				return there[0].Name, nodeRef.Node
			}
		}
	}
	return "", ""
}

// WouldReturn reports whether a restart with no pin would land on an emptied node, however Google weighs their room.
func WouldReturn(groups []*fleet.NodeGroup, e *plan.Entry, planned *plan.Drain) bool {
	_, likely := placement.Prospects(groups, e.Ref, move.ItemOf(e).To)
	return !slices.ContainsFunc(likely, func(nodeRef placement.NodeRef) bool { return !planned.Empties(nodeRef.Group, nodeRef.Node) })
}
