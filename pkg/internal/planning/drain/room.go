package drain

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// evicteesOfLaterStarts are the later starts as a search for other nodes has to allow for them.
func evicteesOfLaterStarts(laterStarts []plan.LaterStart) (evictees []placement.Evictee) {
	for _, laterStart := range laterStarts {
		// One with no name would be taken for the use that a node does not name.
		evictees = append(evictees, placement.Evictee{Ref: fleet.Ref{Name: laterStart.Describe()}, Need: placement.NeedOf(laterStart), ExitMethod: placement.AlreadyStopped})
	}
	return evictees
}

// nodesAfter is the groups with the moves' VMs where they are expected, and without the nodes that are going.
// It counts on no autoscaler, as no search for nodes to empty does.
func nodesAfter(snapshot *fleet.Snapshot, moves []plan.Entry, isGoing func(group fleet.Ref, node string) bool) []*fleet.NodeGroup {
	leaves, arrivals := map[fleet.Ref]bool{}, map[placement.NodeRef][]fleet.Resident{}
	for i := range moves {
		e := &moves[i]
		if leaves[e.Ref] = e.Item().InService() && !e.OnlyUnpins(); !leaves[e.Ref] || e.Eviction == nil {
			continue
		}
		for _, group := range e.Room.Groups {
			nodeRef := placement.NodeRef{Group: group, Node: e.Room.Node}
			arrivals[nodeRef] = append(arrivals[nodeRef], fleet.Resident{Ref: e.Ref, Shape: e.Room.Shape})
		}
	}
	return snapshot.WithGroups(func(group *fleet.NodeGroup) {
		var nodes []fleet.Node
		for _, node := range group.Nodes {
			staying := slices.DeleteFunc(node.Occupants(), func(resident fleet.Resident) bool { return leaves[resident.Ref] })
			if len(staying) > 0 || !isGoing(group.Ref, node.Name) {
				node.Residents = append(staying, arrivals[placement.NodeRef{Group: group.Ref, Node: node.Name}]...)
				nodes = append(nodes, node)
			}
		}
		group.Nodes, group.MaxNodes = nodes, 0
	}).AllGroups()
}

func noneGoes(fleet.Ref, string) bool { return false }
