package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Relocation says which VMs leave their nodes, and which arrive where. It gives the nodes as a plan would leave them.
type Relocation struct {
	Leaves   map[fleet.Ref]bool
	arrivals map[NodeRef][]fleet.Resident
}

// NewRelocation moves nothing yet.
func NewRelocation() Relocation {
	return Relocation{Leaves: map[fleet.Ref]bool{}, arrivals: map[NodeRef][]fleet.Resident{}}
}

// Arrive expects a VM on a node.
func (r Relocation) Arrive(node NodeRef, vm fleet.Resident) {
	r.arrivals[node] = append(r.arrivals[node], vm)
}

// Staying lists the occupants that a node keeps.
func (r Relocation) Staying(node fleet.Node) []fleet.Resident {
	return slices.DeleteFunc(node.Occupants(), func(resident fleet.Resident) bool { return r.Leaves[resident.Ref] })
}

// Settled gives a copy of a group's nodes, each with the VMs that stay and then those that arrive.
func (r Relocation) Settled(group *fleet.NodeGroup) []fleet.Node {
	nodes := slices.Clone(group.Nodes)
	for i, node := range nodes {
		nodes[i].Residents = append(r.Staying(node), r.arrivals[NodeRef{Group: group.Ref, Node: node.Name}]...)
	}
	return nodes
}
