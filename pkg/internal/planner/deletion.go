package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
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
	// Pending has the moves that this run or another may yet make, or undo.
	Pending []plan.Entry
	// Floor is the fewest nodes that an autoscaler lets the group have.
	Floor int
}

// Plan makes the purchase's change that of its deletion. kept says why any of our nodes stay.
func (d Deletion) Plan(snapshot *fleet.Snapshot, purchase plan.NodeGroupChange) (c plan.NodeGroupChange, kept []string) {
	c = purchase
	c.Action, c.Nodes, c.SizeBefore, c.Findings = plan.Delete, 0, 0, plan.Findings{}
	if d.Group == nil {
		return c, nil
	}
	c.ID, c.SizeBefore = d.Group.ID, len(d.Group.Nodes)
	if doubt := cmp.Or(d.Unlisted, d.Group.CapacityUnknown); doubt != nil {
		c.Action = plan.Shrink
		return c, []string{fmt.Sprintf("it could not be checked that no VM depends on them: %v", doubt)}
	}
	c.NodeNames, kept = d.spare(snapshot)
	if c.Nodes = len(c.NodeNames); c.Nodes < c.SizeBefore || !d.CreatedGroup || len(kept) > 0 {
		c.Action = plan.Shrink
	}
	return c, kept
}

// spare lists those of our nodes that are empty, and that no stopped VM, pending move, holdback or autoscaler needs.
func (d Deletion) spare(snapshot *fleet.Snapshot) (names, kept []string) {
	group, after := d.Group, map[fleet.Ref]fleet.Settings{}
	for i := range d.Leaving {
		if e := &d.Leaving[i]; e.Action.Moves() {
			after[e.Ref] = e.After
		}
	}
	free, needed := make([]fleet.Shape, len(group.Nodes)), make([]bool, len(group.Nodes))
	for i, node := range group.Nodes {
		free[i] = group.Size
		for _, resident := range node.Occupants() {
			if _, leaves := after[resident.Ref]; leaves {
				continue
			}
			free[i], needed[i] = free[i].Minus(resident.Shape), true
		}
	}
	if occupants := d.Occupants(); len(occupants) > 0 {
		kept = append(kept, describeOccupants(occupants))
	}
	for i := range d.Leaving {
		// A VM that is drained takes its new room before any stopped one can.
		if e := &d.Leaving[i]; d.Drained {
			delete(after, e.Ref)
			if node := slices.Index(group.NodeNames(), e.Room.Node); node >= 0 {
				free[node], needed[node] = free[node].Minus(e.Room.Shape), true
			}
		}
	}
	stays := func(i int) bool { return needed[i] || !slices.Contains(d.Ours, group.Nodes[i].Name) }
	var dependants []string
	for _, vm := range houseOnThoseThatStay(d.unseated(snapshot, after), group, free, needed, stays) {
		if node := vm.seat(group, free, stays); node >= 0 {
			if !stays(node) {
				dependants = append(dependants, vm.Name)
			}
			free[node], needed[node] = free[node].Minus(vm.shape), true
		} else if len(group.Nodes) == 0 {
			dependants = append(dependants, vm.Name)
		}
	}
	if len(dependants) > 0 {
		kept = append(kept, text.List(dependants, 5)+" would have no node to start on, or none with room")
	}
	inUse := 0
	for i, node := range group.Nodes {
		if needed[i] {
			inUse++
		} else if !stays(i) {
			names = append(names, node.Name)
		}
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

// dependant is a VM that is not on the group's nodes, and whose affinities choose some of the group's.
type dependant struct {
	fleet.Ref
	affinities fleet.Affinities
	shape      fleet.Shape
}

// unseated lists the dependants, those that name nodes first and then the largest.
func (d Deletion) unseated(snapshot *fleet.Snapshot, after map[fleet.Ref]fleet.Settings) (vms []dependant) {
	seats := fleet.Seats(snapshot.AllGroups())
	counted := map[fleet.Ref]bool{}
	for i := range d.Pending {
		switch e := &d.Pending[i]; {
		case seats[e.Ref].Group == d.Group.Ref || counted[e.Ref]:
		case slices.Contains(e.Room.Groups, d.Group.Ref):
			vms, counted[e.Ref] = append(vms, dependant{e.Ref, e.After.Affinities, e.Room.Shape}), true
		case slices.Contains(e.Room.Homes(), d.Group.Ref):
			vms, counted[e.Ref] = append(vms, dependant{e.Ref, e.Before.Affinities, e.Room.HomeShape}), true
		}
	}
	for _, vm := range snapshot.VMs {
		settings, moves := after[vm.Ref]
		if _, seated := seats[vm.Ref]; !moves && seated || counted[vm.Ref] {
			continue
		}
		if !moves {
			settings = vm.Settings
		}
		if d.Group.MayHost(vm.Ref, settings.Affinities) {
			machine, _ := snapshot.MachineWith(vm, settings)
			vms = append(vms, dependant{vm.Ref, settings.Affinities, machine.Value.Shape(vm.Traits, settings.MinNodeCPUs)})
		}
	}
	choice := func(vm dependant) int { return cmp.Or(len(vm.affinities.Wanted(fleet.KeyNode)), fleet.MaxGroupSize) }
	slices.SortFunc(vms, func(a, b dependant) int {
		return cmp.Or(choice(a)-choice(b), b.shape.CPUs-a.shape.CPUs, a.Compare(b.Ref))
	})
	return vms
}

// houseOnThoseThatStay packs the dependants on the nodes that stay anyway, marks the room that they take, and returns those left over.
func houseOnThoseThatStay(
	vms []dependant, group *fleet.NodeGroup, free []fleet.Shape, needed []bool, stays func(int) bool,
) (rest []dependant) {
	staying := fleet.NodeGroup{Ref: group.Ref, Hardware: group.Hardware, Labels: group.Labels}
	for i, node := range group.Nodes {
		if use := group.Size.Minus(free[i]); stays(i) {
			staying.Nodes = append(staying.Nodes, fleet.Node{Name: node.Name, Status: node.Status, Residents: []fleet.Resident{{Shape: use}}})
		}
	}
	needs := make([]placement.Need, len(vms))
	for k, vm := range vms {
		needs[k] = placement.Need{Shape: vm.shape, Groups: []fleet.Ref{group.Ref}, Affinities: vm.affinities}
	}
	housing, names := placement.House([]*fleet.NodeGroup{&staying}, needs), group.NodeNames()
	for _, transfer := range housing.Transfers {
		node := slices.Index(names, transfer.To.Node)
		free[node], needed[node] = free[node].Minus(vms[transfer.Tenant].shape), true
	}
	for _, miss := range housing.Misses {
		rest = append(rest, vms[miss.Tenant])
	}
	return rest
}

// seat finds the VM a node: one that stays and has room, else any with room, else any that it may use. It is -1 if there is none.
func (vm dependant) seat(group *fleet.NodeGroup, free []fleet.Shape, stays func(int) bool) int {
	best, bestRank := -1, 0
	for i, node := range group.Nodes {
		rank := 1
		switch hasRoom := free[i].Holds(vm.shape); {
		case !group.Selects(vm.affinities, node.Name):
			continue
		case hasRoom && stays(i):
			rank = 4
		case hasRoom:
			rank = 3
		case stays(i):
			rank = 2
		}
		if rank > bestRank {
			best, bestRank = i, rank
		}
	}
	return best
}
