package placement

import "github.com/soletenant/soletenant/pkg/internal/model/fleet"

// MatchingNodes lists the nodes of a group that the affinities choose, including any that the autoscaler may add.
func MatchingNodes(group *fleet.NodeGroup, affinities fleet.Affinities) (nodeRefs []NodeRef) {
	for _, node := range group.Nodes {
		if group.Selects(affinities, node.Name) {
			nodeRefs = append(nodeRefs, NodeRef{Group: group.Ref, Node: node.Name})
		}
	}
	if group.MaxNodes > len(group.Nodes) && group.Selects(affinities, "") {
		nodeRefs = append(nodeRefs, NodeRef{Group: group.Ref})
	}
	return nodeRefs
}

// NodeRefOf is the node of a room.
func NodeRefOf(occupancy fleet.Residence) NodeRef {
	return NodeRef{Group: occupancy.Group, Node: occupancy.Node}
}
