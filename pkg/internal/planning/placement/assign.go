package placement

import (
	"cmp"
	"math"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// UnassignedVM is a VM that has yet to be given one of its groups and, if partners share that, some of its nodes.
type UnassignedVM struct {
	fleet.Ref
	Need Need
	// Side says which other unassigned VMs no node may match together with this one.
	Side plan.Side
	// Namesakes is the same for those that are better off in different groups; empty if it has none.
	Namesakes string
	// GroupsOfOtherNamesakes are where those run that are not being assigned.
	GroupsOfOtherNamesakes []fleet.Ref
	// Excluded are nodes that belong to partners who are not unassigned VMs.
	Excluded map[NodeRef]bool
	// Idle is set if it is not going to be started, and so needs no room and keeps any that it has.
	Idle bool
	// IsAbsent is set for an idle partner that only may come later. It gets what the others can spare.
	IsAbsent bool
}

// Assignment is what an unassigned VM is given. It has no group if there is no node that it may have.
type Assignment struct {
	Group fleet.Ref
	// Nodes is nil for the whole group.
	Nodes []string
}

// Tightness says how hard Assign tries to make everything fit.
type Tightness int

// The degrees, in the order in which they are worth trying.
const (
	// Balanced leaves groups and sets of nodes equally full, which lets a run be wide.
	Balanced Tightness = iota
	// Packed builds the shares around a packing.
	Packed
	// LargePinned gives a large VM that shares a group with partners only its node of that packing, and Pinned does so for all.
	LargePinned
	Pinned
)

// Assign gives each unassigned VM a share. It first finds each an anchor, a node that would hold it, and then widens that.
func Assign(groups []*fleet.NodeGroup, unassigned []UnassignedVM, tightness Tightness) []Assignment {
	a := newAssigner(groups, unassigned)
	order := a.hardestFirst()
	for _, i := range order {
		a.anchor(i)
	}
	if tightness != Balanced {
		a.repack(order)
	}
	shares := make([]Assignment, len(unassigned))
	for i, node := range a.anchors {
		if node != nowhere {
			shares[i].Group = a.nodes[node].group.Ref
		}
	}
	for _, members := range a.members {
		a.divide(members, shares, tightness)
	}
	return shares
}

// assigner is the state of Assign. The problem's items are the unassigned VMs.
type assigner struct {
	*problem
	unassigned []UnassignedVM
	members    map[spreadSet][]int
	// groupsOfNamesakes has the groups in which each family has an anchor so far.
	groupsOfNamesakes map[string][]*fleet.NodeGroup
	// anchors has each unassigned VM's node, and left the room once they are all there.
	anchors []int
	left    room
	// ranks numbers the named nodes within their groups, and sizes counts them.
	ranks []int
	sizes map[*fleet.NodeGroup]int
	// lists has each list of nodes that has been given out.
	lists map[string][]string
}

func newAssigner(groups []*fleet.NodeGroup, unassigned []UnassignedVM) *assigner {
	items := make([]Item, len(unassigned))
	for i, unassignedVM := range unassigned {
		items[i] = Item{Ref: unassignedVM.Ref, To: unassignedVM.Need}
	}
	a := &assigner{
		problem: newProblem(newUsableNodes(groups), items, keysOf(items), 1), unassigned: unassigned,
		members: map[spreadSet][]int{}, anchors: slices.Repeat([]int{nowhere}, len(unassigned)), sizes: map[*fleet.NodeGroup]int{},
		groupsOfNamesakes: map[string][]*fleet.NodeGroup{}, lists: map[string][]string{},
	}
	a.left = slices.Clone(a.free)
	for _, n := range a.nodes {
		a.ranks = append(a.ranks, a.sizes[n.group])
		if !n.future() {
			a.sizes[n.group]++
		}
	}
	sets := spreadSets{}
	for i, unassignedVM := range unassigned {
		if set := sets.of(unassignedVM.Side.Unit); set != 0 {
			a.demands[i].spreadSet, a.members[set] = set, append(a.members[set], i)
		}
	}
	return a
}

// hardestFirst puts those with the least choice first, and of those the largest.
func (a *assigner) hardestFirst() []int {
	weights := newPacker(a.demands, a.largestNode(), 0, 0).weights
	order, choices := indices(len(a.unassigned)), make([]int, len(a.unassigned))
	for i := range choices {
		choices[i] = a.choiceOf(i)
	}
	slices.SortStableFunc(order, func(x, y int) int { return cmp.Or(choices[x]-choices[y], cmp.Compare(weights[y], weights[x])) })
	return order
}

// choiceOf ranks an unassigned VM by how much choice it has: none, one node, or some number of groups.
func (a *assigner) choiceOf(i int) int {
	unassignedVM, nodes := a.unassigned[i], a.demands[i].class.nodes
	switch {
	case unassignedVM.IsAbsent:
		return math.MaxInt32
	case a.staysPut(i):
		return 0
	case len(nodes) == 1:
		return 1
	case len(unassignedVM.Excluded) == 0:
		return 1 + len(unassignedVM.Need.Groups)
	}
	// A group that is wholly a partner's is no choice.
	open := map[*fleet.NodeGroup]bool{}
	for _, node := range nodes {
		if !a.excludes(i, node) {
			open[a.nodes[node].group] = true
		}
	}
	return 1 + len(open)
}

func (a *assigner) excludes(i, node int) bool {
	return a.unassigned[i].Excluded[a.nodes[node].nodeRef()]
}

func (a *assigner) staysPut(i int) bool { return a.unassigned[i].Idle && a.homes[i] != noOccupancy }

// partnerChoices is what an unassigned VM's partners have taken so far.
type partnerChoices struct {
	// size counts the sides, its own too, and present those that are not absent.
	size, present int
	// ownSide has the anchors of the others on its side. The rest is about the other sides.
	ownSide map[int]bool
	anchors map[int]bool
	groups  map[fleet.Ref]bool
	// whole has the groups that cannot be shared, since a partner counts on a node there that has no name yet.
	whole map[fleet.Ref]bool
	lanes map[int]bool
	// homes are the nodes on which they run until they move.
	homes map[int]bool
}

func (a *assigner) partnerChoicesOf(i int) partnerChoices {
	members := a.members[a.demands[i].spreadSet]
	c := partnerChoices{
		ownSide: map[int]bool{}, anchors: map[int]bool{}, lanes: map[int]bool{}, homes: map[int]bool{},
		groups: map[fleet.Ref]bool{}, whole: map[fleet.Ref]bool{},
	}
	c.size, c.present = a.countSides(members)
	for nodeRef := range a.unassigned[i].Excluded {
		c.groups[nodeRef.Group] = true
	}
	for _, partner := range members {
		if a.unassigned[partner].Side == a.unassigned[i].Side {
			c.ownSide[a.anchors[partner]] = partner != i
			continue
		}
		c.homes[a.homes[partner].node] = true
		if node := a.anchors[partner]; node != nowhere {
			group := a.nodes[node].group.Ref
			c.anchors[node], c.groups[group], c.lanes[a.laneOf(node, c.size)] = true, true, true
			c.whole[group] = c.whole[group] || a.nodes[node].future()
		}
	}
	delete(c.lanes, noLane)
	return c
}

// countSides gives at least one.
func (a *assigner) countSides(members []int) (all, present int) {
	isPresent := map[int]bool{}
	for _, i := range members {
		number := a.unassigned[i].Side.Number
		if !a.unassigned[i].IsAbsent && !isPresent[number] {
			present++
		}
		isPresent[number] = isPresent[number] || !a.unassigned[i].IsAbsent
	}
	return max(1, len(isPresent)), max(1, present)
}

// mayHave reports whether a node could be in an unassigned VM's share, room aside.
func (a *assigner) mayHave(i, node int, partners partnerChoices) bool {
	n := a.nodes[node]
	shared := partners.groups[n.group.Ref]
	switch {
	case !a.demands[i].class.allows[node], partners.anchors[node], a.excludes(i, node):
		return false
	case n.future():
		// A node that has no name yet can be had only with the whole group.
		return !shared && (a.sizes[n.group] == 0 || len(a.unassigned[i].Need.Groups) >= partners.present)
	}
	return !shared || n.group.Policy.AllowsNodeNames() && !partners.whole[n.group.Ref]
}

// anchor gives an unassigned VM the best node that it may have, even if none has room.
func (a *assigner) anchor(i int) {
	idle, d, partners := a.unassigned[i].Idle, &a.demands[i], a.partnerChoicesOf(i)
	if !idle {
		a.left.vacate(a.homes[i])
	}
	// drawbacks are in order of weight.
	namesakes := a.unassigned[i].Namesakes
	drawbacks := func(node int) [9]bool {
		n, moves := a.nodes[node], node != a.homes[i].node
		hasNamesake := slices.Contains(a.groupsOfNamesakes[namesakes], n.group) ||
			slices.Contains(a.unassigned[i].GroupsOfOtherNamesakes, n.group.Ref)
		return [...]bool{
			idle && moves, !d.fits(node, a.left[node]), !partners.ownSide[node], partners.groups[n.group.Ref], n.future(),
			hasNamesake, moves && partners.homes[node], partners.lanes[a.laneOf(node, partners.size)], moves,
		}
	}
	best := nowhere
	var least [9]bool
	for _, node := range d.class.nodes {
		if !a.mayHave(i, node, partners) {
			continue
		}
		own := drawbacks(node)
		if best == nowhere || fewer(own[:], least[:]) || own == least && a.emptiness(a.left, node) > a.emptiness(a.left, best) {
			best, least = node, own
		}
	}
	a.anchors[i] = best
	if namesakes != "" && best != nowhere {
		a.groupsOfNamesakes[namesakes] = append(a.groupsOfNamesakes[namesakes], a.nodes[best].group)
	}
	if !idle {
		a.left.occupy(occupancy{best, d.shape})
	}
}

// fewer reports whether the first drawback in which the two differ is the other's.
func fewer(own, other []bool) bool {
	for k := range own {
		if own[k] != other[k] {
			return other[k]
		}
	}
	return false
}

// emptiness is the smaller of the shares of a node's vCPUs and memory that are free.
func (b *usableNodes) emptiness(free room, node int) float64 {
	left, size := free[node], b.nodes[node].group.Size
	return min(share(left.CPUs, size.CPUs), share(left.MemoryMB, size.MemoryMB))
}
