package placement

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file asks what room is left for VMs that do not need it yet: stopped ones, and those of a node that fails.

// RoomToStart finds nodes for VMs that are on none, all at once. It lists a transfer for each that fits, and a miss for each that
// does not. Moves, purchases, deletions and the audit all ask it whether room kept for later starts is there.
// priority counts the needs, at the front, that never go without for the sake of the others.
func RoomToStart(groups []*fleet.NodeGroup, needs []Need, priority int) Evacuation {
	b := newUsableNodes(groups)
	return b.roomToStart(b.free, needs, priority)
}

func (b *usableNodes) roomToStart(free room, needs []Need, priority int) Evacuation {
	evictees := make([]Evictee, len(needs))
	for i, need := range needs {
		evictees[i] = Evictee{Need: need, ExitMethod: ByRestart}
	}
	// Use that a node does not name is counted under the empty name, which these VMs have too.
	anonymous := *b
	anonymous.occupancies, anonymous.free = nil, free
	e, all := evacuatorOn(&anonymous, evictees), indices(len(needs))
	noneLeave, effort := make([]bool, len(e.nodes)), EffortFor(len(needs), len(needs))/20
	together := e.describe(e.relocate(noneLeave, all, effort))
	if priority == len(needs) || !slices.ContainsFunc(together.Misses, func(miss Miss) bool { return miss.Evictee < priority }) {
		return together
	}
	first := e.relocate(noneLeave, all[:priority], effort)
	ofPriority := e.describe(first)
	anonymous.free = e.left(first)
	ofOthers := e.describe(e.relocate(noneLeave, all[priority:], effort))
	return Evacuation{Transfers: append(ofPriority.Transfers, ofOthers.Transfers...), Misses: append(ofPriority.Misses, ofOthers.Misses...)}
}

// absorbs reports whether the VMs would find room on the nodes that are not lost.
// One that only lost nodes match is taken to be given others, since no spare node would help it.
func (e *evacuator) absorbs(free room, lost, evictees []int) bool {
	var bins []bin
	for node := range e.nodes {
		if !slices.Contains(lost, node) && free[node] != (fleet.Shape{}) {
			bins = append(bins, bin{node: node, room: free[node]})
		}
	}
	anywhere := e.classOf(func(node) bool { return true })
	displaced := evacuator{usableNodes: e.usableNodes}
	for _, i := range evictees {
		d := e.unrestricted[i]
		if !slices.ContainsFunc(d.class.nodes, func(node int) bool { return !slices.Contains(lost, node) }) {
			d.class = anywhere
		}
		displaced.demands = append(displaced.demands, d)
	}
	displaced.packer = newPacker(displaced.demands, e.nodes[lost[0]].group.Size, 0, 0)
	const effortPerVM = 200
	unplaced := displaced.pack(bins, indices(len(evictees)), effortPerVM*Effort(len(evictees)))
	e.spent += displaced.spent
	return len(unplaced) == 0
}

// absorbsFailures tries the loss of each node that stays, together with as many of the fullest as the goal asks for.
func (c *consolidator) absorbsFailures(r *relocation) bool {
	if c.goal.Spare == 0 {
		return true
	}
	free, evictees := c.left(r), c.evicteesAfter(r)
	var fullestFirst []int
	for _, b := range r.bins {
		fullestFirst = append(fullestFirst, b.node)
	}
	slices.SortStableFunc(fullestFirst, func(a, b int) int { return cmp.Compare(c.packer.weight(evictees[b]), c.packer.weight(evictees[a])) })
	if len(fullestFirst) < c.goal.Spare {
		return false
	}
	for _, node := range fullestFirst[c.goal.Spare-1:] {
		lost := append(slices.Clone(fullestFirst[:c.goal.Spare-1]), node)
		if !c.absorbs(free, lost, slices.Concat(pick(evictees, lost)...)) {
			return false
		}
	}
	return true
}

// evicteesAfter lists who is on each node that stays, or has room kept there.
func (c *consolidator) evicteesAfter(r *relocation) [][]int {
	evictees, placed := make([][]int, len(c.nodes)), make([]bool, len(c.evictees))
	for k, i := range r.steered {
		evictees[r.landings[k]] = append(evictees[r.landings[k]], i)
	}
	for _, b := range r.bins {
		for _, i := range b.items {
			evictees[b.node], placed[i] = append(evictees[b.node], i), true
		}
	}
	for _, b := range r.bins {
		for _, i := range c.residents[b.node] {
			if !placed[i] {
				evictees[b.node] = append(evictees[b.node], i)
			}
		}
	}
	return evictees
}

// SurvivesFullest reports whether the VMs of a group's fullest node would find room on its others, or on any that an autoscaler adds.
// affinitiesOf is nil for a VM that has not been read.
func SurvivesFullest(group *fleet.NodeGroup, affinitiesOf func(fleet.Ref) fleet.Affinities) (fullest string, survives bool) {
	b := newUsableNodes([]*fleet.NodeGroup{group})
	if len(b.occupancies) == 0 {
		return "", true
	}
	lost := slices.MinFunc(indices(len(b.nodes)), func(x, y int) int { return cmp.Compare(b.emptiness(b.free, x), b.emptiness(b.free, y)) })
	var evictees []Evictee
	for _, resident := range group.OccupantsOf([]string{b.nodes[lost].name}) {
		need := Need{Shape: resident.Shape, Groups: []fleet.Ref{group.Ref}, Affinities: affinitiesOf(resident.Ref)}
		evictees = append(evictees, Evictee{Need: need})
	}
	return b.nodes[lost].name, evacuatorOn(b, evictees).absorbs(b.free, []int{lost}, indices(len(evictees)))
}

// Prospects says where a running VM could be once it has been placed anew. open has every node that would take it,
// and likely those that best fit would pick, by one weighing or another.
func Prospects(groups []*fleet.NodeGroup, vm fleet.Ref, need Need) (open, likely []NodeRef) {
	b := newUsableNodes(groups)
	b.release(vm)
	d := demand{shape: need.Shape, class: b.classOf(need.allows)}
	for _, node := range d.class.nodes {
		if d.fits(node, b.free[node]) {
			open = append(open, b.nodes[node].nodeRef())
		}
	}
	for _, weigh := range weighings {
		if node := b.bestFit(b.free, d, weigh); node != nowhere {
			likely = append(likely, b.nodes[node].nodeRef())
		}
	}
	return open, likely
}

// CanEmpty reports whether a drain could empty any one of a group's nodes together with the fullest others, so many in all.
// A node that is held back counts as one of them. keptFrom gives a VM its unit and the nodes of its partners.
func CanEmpty(group *fleet.NodeGroup, count int, keptFrom func(vm fleet.Ref) (unit string, nodes []NodeRef)) bool {
	count -= group.Policy.Holdback(len(group.Nodes))
	fixed := *group
	fixed.MaxNodes = 0
	b := newUsableNodes([]*fleet.NodeGroup{&fixed})
	inUse := slices.DeleteFunc(indices(len(b.nodes)), func(node int) bool { return b.free[node] == group.Size })
	count = min(count, len(inUse))
	if count <= len(b.nodes)-len(inUse) {
		return true
	}
	slices.SortStableFunc(inUse, func(x, y int) int { return cmp.Compare(b.emptiness(b.free, x), b.emptiness(b.free, y)) })
	for _, last := range inUse[count-1:] {
		names := []string{b.nodes[last].name}
		for _, node := range inUse[:count-1] {
			names = append(names, b.nodes[node].name)
		}
		var evictees []Evictee
		for _, resident := range group.OccupantsOf(names) {
			evictee := Evictee{Ref: resident.Ref, Need: Need{Shape: resident.Shape, Groups: []fleet.Ref{group.Ref}}, ExitMethod: ByRestart}
			evictee.Unit, evictee.Excluded = keptFrom(resident.Ref)
			evictees = append(evictees, evictee)
		}
		if len(Evacuate([]*fleet.NodeGroup{group}, evictees, fleet.NodeSet{group.Ref: names}).Misses) > 0 {
			return false
		}
	}
	return true
}
