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

// JoinedPartner names a partner whose node an evicted VM has come to share.
func JoinedPartner(residences map[fleet.Ref]fleet.Residence, e *plan.Entry, partners []fleet.Ref) string {
	for _, ref := range partners {
		if ref != e.Ref && residences[ref].Node != "" && residences[ref] == residences[e.Ref] && !slices.Contains(e.Eviction.Beside, ref) {
			return ref.Name
		}
	}
	return ""
}

// PartnerInTheWay names a partner beside which the entry's next attempt could put its VM, and that node.
func PartnerInTheWay(groups []*fleet.NodeGroup, e *plan.Entry, partners []fleet.Ref) (partner, node string) {
	if len(partners) < 2 {
		return "", ""
	}
	open, _ := placement.Prospects(groups, e.Ref, move.ItemOf(e).To)
	residences := fleet.Residences(groups)
	for _, ref := range partners {
		nodeRef := placement.NodeRefOf(residences[ref])
		isBeside := nodeRef == placement.NodeRefOf(residences[e.Ref]) || slices.Contains(e.Eviction.Beside, ref)
		if nodeRef.Node != "" && !isBeside && slices.Contains(open, nodeRef) {
			return ref.Name, nodeRef.Node
		}
	}
	return "", ""
}

// WouldReturn reports whether a restart with no pin would land on an emptied node, however Google weighs their room.
func WouldReturn(groups []*fleet.NodeGroup, e *plan.Entry, planned *plan.Drain) bool {
	_, likely := placement.Prospects(groups, e.Ref, move.ItemOf(e).To)
	return !slices.ContainsFunc(likely, func(nodeRef placement.NodeRef) bool { return !planned.Empties(nodeRef.Group, nodeRef.Node) })
}
