// Package placement owns capacity: who fits where, in what order VMs must start
// for Google's best fit to find that packing, and which starts may overlap.
package placement

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Need is room that a VM needs on some node of the given groups. With no
// groups it needs none that can be counted.
type Need struct {
	Shape      fleet.Shape
	Groups     []fleet.Ref
	Affinities fleet.Affinities
	// Spread says that the affinities' node names are our choice, so that a new plan would use a new node too.
	Spread bool
}

// key is the same for needs that the same nodes meet.
func (need Need) key() string {
	if len(need.Groups) == 0 {
		return ""
	}
	return fmt.Sprint(need.Groups, need.Affinities)
}

// takesNewNodeOf reports whether a node that is added to the group would serve.
func (need Need) takesNewNodeOf(group *fleet.NodeGroup) bool {
	return need.Spread || group.Selects(need.Affinities, "")
}

func (need Need) allows(n node) bool {
	return slices.Contains(need.Groups, n.group.Ref) && n.group.Selects(need.Affinities, n.name)
}

// Item is one running VM's move.
type Item struct {
	fleet.Ref
	To Need
	// Back is the room that the VM needs if its move fails.
	Back Need
	// Live moves hold the old node until they end.
	Live bool
	// ReliesOnBestFit is set for a restart that counts on best fit to land elsewhere. That holds only in the order given, one at a time.
	ReliesOnBestFit bool
	// StartsLater is set for room that has to be left. It is placed like a move that comes after all others, and never begins.
	StartsLater bool
	// Yields is set for such room if a move may have it, should there be too little for both.
	Yields bool
	Wave   int
	// Line is the same for partners that go one after another.
	Line string
	Side plan.Side
}

type node struct {
	group *fleet.NodeGroup
	// name is empty for a node that the autoscaler has yet to add.
	name string
}

func (n node) future() bool { return n.name == "" }

// class is a set of nodes that some VMs may use.
type class struct {
	nodes  []int
	allows []bool
	// overlapping caches which other classes have a node in common with this one.
	overlapping map[*class]bool
}

func (c *class) overlaps(other *class) bool {
	if other == nil || other == c {
		return other == c
	}
	shares, known := c.overlapping[other]
	if !known {
		shares = slices.ContainsFunc(other.nodes, func(i int) bool { return c.allows[i] })
		c.overlapping[other] = shares
	}
	return shares
}

// demand is a need resolved against the usable nodes. A nil class always fits.
type demand struct {
	shape fleet.Shape
	class *class
	// spreadSet is set only while nodes are chosen for partners. From then on their affinities keep them apart.
	spreadSet spreadSet
}

// spreadSet numbers, from 1, the sets of VMs of which no two may share a node.
type spreadSet int

// occupancy is the room that a VM has on a node.
type occupancy struct {
	node  int
	shape fleet.Shape
}

// noOccupancy stands for a VM that is on none of the usable nodes.
var noOccupancy = occupancy{node: nowhere}

// room is the free capacity of each usable node.
type room []fleet.Shape

// usableNodes has the nodes of some groups that can take VMs, and the room on each.
type usableNodes struct {
	groups      []*fleet.NodeGroup
	nodes       []node
	free        room
	occupancies map[fleet.Ref]occupancy
	// twice holds the other places of VMs that readings of different ages list on two nodes.
	twice   map[fleet.Ref][]occupancy
	classes map[string]*class
}

func newUsableNodes(groups []*fleet.NodeGroup) *usableNodes {
	b := &usableNodes{groups: groups, occupancies: map[fleet.Ref]occupancy{}, twice: map[fleet.Ref][]occupancy{}, classes: map[string]*class{}}
	for _, group := range groups {
		for _, n := range nodesThatTakeVMs(group) {
			for _, resident := range n.Occupants() {
				if other, listed := b.occupancies[resident.Ref]; listed {
					b.twice[resident.Ref] = append(b.twice[resident.Ref], other)
				}
				b.occupancies[resident.Ref] = occupancy{len(b.nodes), resident.Shape}
			}
			b.nodes = append(b.nodes, node{group, n.Name})
			b.free = append(b.free, group.Size.Minus(n.Used()))
		}
	}
	return b
}

func (b *usableNodes) group(ref fleet.Ref) *fleet.NodeGroup {
	if i := slices.IndexFunc(b.groups, func(g *fleet.NodeGroup) bool { return g.Ref == ref }); i >= 0 {
		return b.groups[i]
	}
	return nil
}

// nodesThatTakeVMs adds what the autoscaler may add, and leaves out the holdback.
// No field marks a holdback node, so any empty one stands for it. The group has to grow before one of today's takes a VM.
func nodesThatTakeVMs(group *fleet.NodeGroup) []fleet.Node {
	nodes := slices.DeleteFunc(slices.Clone(group.Nodes), func(n fleet.Node) bool { return !n.Ready() })
	held := 0
	holdBackFor := func(size int) {
		for i := len(nodes) - 1; i >= 0 && held < group.Policy.Holdback(size); i-- {
			if len(nodes[i].Occupants()) == 0 {
				nodes, held = slices.Delete(nodes, i, i+1), held+1
			}
		}
	}
	holdBackFor(len(group.Nodes))
	if group.MayGrow() {
		nodes = append(nodes, make([]fleet.Node, group.MaxNodes-len(group.Nodes))...)
		holdBackFor(group.MaxNodes)
	}
	return nodes
}

// demand resolves a need whose key has been computed already.
func (b *usableNodes) demand(need Need, key string) demand {
	if key == "" {
		return demand{shape: need.Shape}
	}
	c, known := b.classes[key]
	if !known {
		c = b.classOf(need.allows)
		b.classes[key] = c
	}
	return demand{shape: need.Shape, class: c}
}

func (b *usableNodes) classOf(allows func(node) bool) *class {
	c := &class{allows: make([]bool, len(b.nodes)), overlapping: map[*class]bool{}}
	for i, n := range b.nodes {
		if allows(n) {
			c.nodes, c.allows[i] = append(c.nodes, i), true
		}
	}
	return c
}

func (b *usableNodes) occupancyOf(vm fleet.Ref) occupancy {
	if found, isOnNode := b.occupancies[vm]; isOnNode {
		return found
	}
	return noOccupancy
}

func (r room) take(node int, shape fleet.Shape) { r[node] = r[node].Minus(shape) }
func (r room) give(node int, shape fleet.Shape) { r[node] = r[node].Plus(shape) }

func (r room) vacate(s occupancy) {
	if s.node != nowhere {
		r.give(s.node, s.shape)
	}
}

func (r room) occupy(s occupancy) {
	if s.node != nowhere {
		r.take(s.node, s.shape)
	}
}

// withinGrowth is the free room if the autoscaler adds no more than so many nodes to each group.
func (b *usableNodes) withinGrowth(growth map[fleet.Ref]int) room {
	free, added := slices.Clone(b.free), map[fleet.Ref]int{}
	for i, n := range b.nodes {
		if !n.future() {
			continue
		}
		added[n.group.Ref]++
		if added[n.group.Ref] > growth[n.group.Ref] {
			free[i] = fleet.Shape{}
		}
	}
	return free
}

// CapacityDomains numbers the items so that two share a number if they can compete for a
// node, directly or through others. Items that need no node get 0.
func CapacityDomains(items []Item) []int {
	parent := map[fleet.Ref]fleet.Ref{}
	root := func(group fleet.Ref) fleet.Ref {
		for {
			above, linked := parent[group]
			if !linked {
				return group
			}
			group = above
		}
	}
	for _, item := range items {
		groups := slices.Concat(item.To.Groups, item.Back.Groups)
		for _, group := range groups {
			if a, b := root(group), root(groups[0]); a != b {
				parent[a] = b
			}
		}
	}
	numbers := map[fleet.Ref]int{}
	domainOf := make([]int, len(items))
	for i, item := range items {
		if groups := slices.Concat(item.To.Groups, item.Back.Groups); len(groups) > 0 {
			top := root(groups[0])
			if numbers[top] == 0 {
				numbers[top] = len(numbers) + 1
			}
			domainOf[i] = numbers[top]
		}
	}
	return domainOf
}

// MatchingNodes lists the nodes of a group that the affinities choose, including any that the autoscaler may add.
func MatchingNodes(group *fleet.NodeGroup, affinities fleet.Affinities) (nodeRefs []NodeRef) {
	for _, node := range group.Nodes {
		if group.Selects(affinities, node.Name) {
			nodeRefs = append(nodeRefs, NodeRef{Group: group.Ref, Node: node.Name})
		}
	}
	if group.MayGrow() && group.Selects(affinities, "") {
		nodeRefs = append(nodeRefs, NodeRef{Group: group.Ref})
	}
	return nodeRefs
}

// NodeRefOf is the node on which a VM runs.
func NodeRefOf(residence fleet.Residence) NodeRef {
	return NodeRef{Group: residence.Group, Node: residence.Node}
}

// NodeRef is one node of a group. An empty name stands for those that the autoscaler may add.
type NodeRef struct {
	Group fleet.Ref
	Node  string
}
