package drain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file decides which nodes can be deleted, of those that a run has bought or emptied.

// Deletion is what is known about one such group.
type Deletion struct {
	// Group is nil if it no longer exists.
	Group *fleet.NodeGroup
	// Ours are the nodes in question, and CreatedGroup is set if it also created the group.
	Ours         []string
	CreatedGroup bool
	// Drained is set if the run has emptied the nodes, rather than bought them.
	Drained bool
	// Unlisted says why the VMs that may use the group are not all in the snapshot.
	Unlisted error
	// Leaving has the moves that come before the deletion.
	Leaving []plan.Entry
	// Pending has the room for the moves that this run or another may yet make, or undo.
	Pending []fleet.LaterStart
	// IgnoresStopped is the consent to take away all other room kept for later starts.
	IgnoresStopped bool
	// Floor is the fewest nodes that an autoscaler lets the group have.
	Floor int
}

// Plan makes the purchase's change that of its deletion. kept says why any of our nodes stay.
func (d Deletion) Plan(snapshot *fleet.Snapshot, purchase plan.NodeGroupChange) (c plan.NodeGroupChange, kept []string) {
	c = purchase
	c.Action, c.Nodes, c.SizeBefore, c.Findings = plan.Delete, 0, 0, diag.Findings{}
	if d.Group == nil {
		return c, nil
	}
	c.ID, c.SizeBefore = d.Group.ID, len(d.Group.Nodes)
	if doubt := cmp.Or(d.Unlisted, d.Group.CapacityUnknown); doubt != nil {
		c.Action = plan.Shrink
		return c, []string{fmt.Sprintf("it could not be checked that no VM depends on them: %v", doubt)}
	}
	c.NodeNames, kept = d.spare(snapshot)
	c.Nodes = len(c.NodeNames)
	if c.Nodes < c.SizeBefore || !d.CreatedGroup || len(kept) > 0 {
		c.Action = plan.Shrink
	}
	return c, kept
}

// spare lists those of our nodes that are empty, and that no later start, holdback or autoscaler needs.
func (d Deletion) spare(snapshot *fleet.Snapshot) (names, kept []string) {
	group := d.Group
	if occupants := d.Occupants(); len(occupants) > 0 {
		kept = append(kept, describeOccupants(occupants))
	}
	moved, inUse := nodesAfter(snapshot, d.Leaving, nil), 0
	for _, node := range moved[slices.Index(fleet.RefsOfGroups(moved), group.Ref)].Nodes {
		if len(node.Occupants()) > 0 {
			inUse++
		} else if slices.Contains(d.Ours, node.Name) {
			names = append(names, node.Name)
		}
	}
	names, needingRoom := d.unneeded(snapshot, moved, names)
	if len(needingRoom) > 0 {
		kept = append(kept, move.DescribeLaterStarts(needingRoom)+" would have no node to start on, or none with room")
	}
	if d.Drained && group.Policy.Holdback(len(group.Nodes)) > 0 {
		// The group stays, and Google refuses to delete its last node that is held back.
		inUse = max(inUse, 1)
	}
	if most := max(0, len(group.Nodes)-group.Policy.NodesFor(inUse)); len(names) > most {
		names, kept = names[:most], append(kept, "the group's holdback needs them")
	}
	if most := max(0, len(group.Nodes)-d.Floor); len(names) > most {
		names, kept = names[:most], append(kept, fmt.Sprintf("the group's autoscaler has a minimum of %d", d.Floor))
	}
	return names, kept
}

// unneeded picks, of some empty nodes, those that can go together. needingRoom has the later starts that keep the others.
func (d Deletion) unneeded(snapshot *fleet.Snapshot, moved []*fleet.NodeGroup, empty []string) (names []string, needingRoom []plan.LaterStart) {
	laterStarts := d.laterStarts(snapshot)
	if len(d.Group.Nodes) == 0 {
		// Without the group, no node could be added for them.
		return nil, laterStarts
	}
	losingWithout := func(nodes []string) []plan.LaterStart {
		return placement.LosingRoom(moved, nodesAfter(snapshot, d.Leaving, fleet.NodeSet{d.Group.Ref: nodes}), laterStarts)
	}
	needingRoom = losingWithout(empty)
	if len(needingRoom) == 0 {
		return empty, nil
	}
	// The first nodes stay, since those are the ones that are filled first.
	for _, node := range slices.Backward(empty) {
		if more := append([]string{node}, names...); len(losingWithout(more)) == 0 {
			names = more
		}
	}
	return names, needingRoom
}

// laterStarts are those on the group once the VMs that are leaving have their new settings.
func (d Deletion) laterStarts(snapshot *fleet.Snapshot) []plan.LaterStart {
	var laterStarts []plan.LaterStart
	isLeaving := map[fleet.Ref]bool{}
	for i := range d.Leaving {
		e := &d.Leaving[i]
		isLeaving[e.Ref] = e.Action.Moves()
		if isLeaving[e.Ref] && !d.Drained && d.Group.Suits(e.LaterStart(fleet.ForMove)) {
			laterStarts = append(laterStarts, plan.LaterStart{LaterStart: e.LaterStart(fleet.ForMove), Groups: []fleet.Ref{d.Group.Ref}})
		}
	}
	isExempt := func(vm fleet.Ref) bool { return isLeaving[vm] }
	others := placement.LaterStartsOn(snapshot, []fleet.Ref{d.Group.Ref}, isExempt, d.Pending...)
	if d.IgnoresStopped {
		others = slices.DeleteFunc(others, func(laterStart plan.LaterStart) bool { return laterStart.Kind != fleet.ForMove })
	}
	return append(laterStarts, others...)
}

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
func nodesAfter(snapshot *fleet.Snapshot, moves []plan.Entry, going fleet.NodeSet) []*fleet.NodeGroup {
	relocation := placement.NewRelocation()
	for i := range moves {
		e := &moves[i]
		relocation.Leaves[e.Ref] = e.Item().InService() && !e.OnlyUnpins()
		if !relocation.Leaves[e.Ref] || e.Eviction == nil {
			continue
		}
		for _, group := range e.Room.Groups {
			relocation.Arrive(placement.NodeRef{Group: group, Node: e.Room.Node}, fleet.Resident{Ref: e.Ref, Shape: e.Room.Shape})
		}
	}
	return snapshot.WithGroups(func(group *fleet.NodeGroup) {
		group.Nodes = slices.DeleteFunc(slices.Clone(group.Nodes), func(node fleet.Node) bool {
			return slices.Contains(going[group.Ref], node.Name) && len(relocation.Staying(node)) == 0
		})
		group.Nodes, group.MaxNodes = relocation.Settled(group), 0
	}).AllGroups()
}
