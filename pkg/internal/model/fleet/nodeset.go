package fleet

import (
	"maps"
	"slices"
)

// NodeSet has the names of some nodes, by group. A group may be in it with none.
type NodeSet map[Ref][]string

// Has reports whether the node on which a VM runs is in the set.
func (set NodeSet) Has(residence Residence) bool {
	return slices.Contains(set[residence.Group], residence.Node)
}

// Groups lists the set's groups, in order.
func (set NodeSet) Groups() []Ref { return slices.SortedFunc(maps.Keys(set), Ref.Compare) }

// ZonesOf lists the zones in which the set has a node of that name.
func (set NodeSet) ZonesOf(node string) (zones []string) {
	for _, group := range set.Groups() {
		if slices.Contains(set[group], node) {
			zones = append(zones, group.Zone)
		}
	}
	return zones
}

// MayHost reports whether a VM's affinities choose the group, whatever its hardware and its room.
func (g *NodeGroup) MayHost(vm Ref, affinities Affinities) bool {
	inReach := len(affinities) > 0 && vm.Zone == g.Zone && affinities.Owner(vm.Project) == g.Project
	return inReach && (g.Offers(affinities) || g.Selects(affinities, ""))
}

// OccupantsOf lists what takes up room on some of the group's nodes.
func (g *NodeGroup) OccupantsOf(nodes []string) (occupants []Resident) {
	for _, node := range g.Nodes {
		if slices.Contains(nodes, node.Name) {
			occupants = append(occupants, node.Occupants()...)
		}
	}
	return occupants
}

// MayGrow reports whether the group's autoscaler could add a node.
func (g *NodeGroup) MayGrow() bool { return g.MaxNodes > len(g.Nodes) }

// NodesToGain is how many nodes the group has to get for so many more usable ones, since its holdback may grow too.
func (g *NodeGroup) NodesToGain(usable int) int {
	return g.Policy.NodesFor(g.Policy.Usable(len(g.Nodes))+usable) - len(g.Nodes)
}

// ScalesIn reports whether the group's autoscaler removes empty nodes by itself.
func (g *NodeGroup) ScalesIn() bool { return g.AutoscalerMode == "ON" }

// FewestNodes is the size below which the group cannot be shrunk. Google refuses to delete the last node that is held back.
func (g *NodeGroup) FewestNodes() int {
	if g.Policy.Holdback(len(g.Nodes)) > 0 {
		return max(g.MinNodes, g.Policy.NodesFor(1))
	}
	return g.MinNodes
}
