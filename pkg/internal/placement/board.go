// Package placement owns capacity: who fits where, in what order VMs must start
// for Google's best fit to find that packing, and which starts may overlap.
package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// Need is room that a VM needs on some node of the given groups. With no
// groups it needs none that can be counted.
type Need struct {
	Shape      fleet.Shape
	Groups     []fleet.Ref
	Affinities fleet.Affinities
}

func (c Need) key() string {
	if len(c.Groups) == 0 {
		return ""
	}
	return fmt.Sprint(c.Groups, c.Affinities)
}

// Item is one running VM's move.
type Item struct {
	fleet.Ref
	To Need
	// Back is the room that the VM needs if its move fails.
	Back Need
	// Live moves hold the old node until they end.
	Live    bool
	Wave    int
	HAGroup string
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
}

// demand is a need resolved against a board. A nil class always fits.
type demand struct {
	shape fleet.Shape
	class *class
}

type seat struct {
	node  int
	shape fleet.Shape
}

// room is the free capacity of each node of a board.
type room []fleet.Shape

// board is the usable nodes of some groups.
type board struct {
	groups []*fleet.NodeGroup
	nodes  []node
	free   room
	seats  map[fleet.Ref]seat
	// twice holds the other seats of VMs that readings of different ages list on two nodes.
	twice   map[fleet.Ref][]seat
	classes map[string]*class
}

func newBoard(groups []*fleet.NodeGroup) *board {
	b := &board{groups: groups, seats: map[fleet.Ref]seat{}, twice: map[fleet.Ref][]seat{}, classes: map[string]*class{}}
	for _, group := range groups {
		for _, n := range usableNodes(group) {
			for _, resident := range n.Occupants() {
				if other, listed := b.seats[resident.Ref]; listed {
					b.twice[resident.Ref] = append(b.twice[resident.Ref], other)
				}
				b.seats[resident.Ref] = seat{len(b.nodes), resident.Shape}
			}
			b.nodes = append(b.nodes, node{group, n.Name})
			b.free = append(b.free, group.Size.Minus(n.Used()))
		}
	}
	return b
}

func (b *board) group(ref fleet.Ref) *fleet.NodeGroup {
	if i := slices.IndexFunc(b.groups, func(g *fleet.NodeGroup) bool { return g.Ref == ref }); i >= 0 {
		return b.groups[i]
	}
	return nil
}

// usableNodes adds what the autoscaler may add, and leaves out the holdback.
// No field marks a holdback node, so any empty one stands for it.
func usableNodes(group *fleet.NodeGroup) []fleet.Node {
	nodes := slices.Clone(group.Nodes)
	for len(nodes) < group.MaxNodes {
		nodes = append(nodes, fleet.Node{})
	}
	held := group.Policy.Holdback(len(nodes))
	nodes = slices.DeleteFunc(nodes, func(n fleet.Node) bool { return !n.Ready() })
	for i := len(nodes) - 1; i >= 0 && held > 0; i-- {
		if len(nodes[i].Occupants()) == 0 {
			nodes, held = slices.Delete(nodes, i, i+1), held-1
		}
	}
	return nodes
}

// demand resolves a need whose key has been computed already.
func (b *board) demand(need Need, key string) demand {
	if key == "" {
		return demand{shape: need.Shape}
	}
	c, known := b.classes[key]
	if !known {
		c = &class{allows: make([]bool, len(b.nodes))}
		for i, n := range b.nodes {
			if slices.Contains(need.Groups, n.group.Ref) && n.group.Selects(need.Affinities, n.name) {
				c.nodes, c.allows[i] = append(c.nodes, i), true
			}
		}
		b.classes[key] = c
	}
	return demand{need.Shape, c}
}

func (r room) take(node int, shape fleet.Shape) { r[node] = r[node].Minus(shape) }
func (r room) give(node int, shape fleet.Shape) { r[node] = r[node].Plus(shape) }

// weighing compares the spare room of two nodes, given their sizes.
type weighing func(a, sizeA, b, sizeB fleet.Shape) int

func share(part, whole int) float64 { return float64(part) / float64(max(1, whole)) }

func byShares(combine func(cpus, memory float64) float64) weighing {
	return func(a, sizeA, b, sizeB fleet.Shape) int {
		return cmp.Compare(
			combine(share(a.CPUs, sizeA.CPUs), share(a.MemoryMB, sizeA.MemoryMB)),
			combine(share(b.CPUs, sizeB.CPUs), share(b.MemoryMB, sizeB.MemoryMB)))
	}
}

// weighings are the plausible readings of "least room to spare", which Google
// does not define. The first one predicts; the others test the prediction.
var weighings = []weighing{
	func(a, _, b, _ fleet.Shape) int { return cmp.Or(a.CPUs-b.CPUs, a.MemoryMB-b.MemoryMB) },
	func(a, _, b, _ fleet.Shape) int { return cmp.Or(a.MemoryMB-b.MemoryMB, a.CPUs-b.CPUs) },
	func(a, _, b, _ fleet.Shape) int { return a.CPUs - b.CPUs },
	func(a, _, b, _ fleet.Shape) int { return a.MemoryMB - b.MemoryMB },
	byShares(func(cpus, memory float64) float64 { return cpus + memory }),
	byShares(func(cpus, memory float64) float64 { return min(cpus, memory) }),
}

const nowhere = -1

// bestFit picks a node as Google would. The autoscaler adds a node only when
// no existing one fits.
func (b *board) bestFit(free room, d demand, weigh weighing) int {
	best := nowhere
	for _, i := range d.class.nodes {
		if !free[i].Holds(d.shape) {
			continue
		}
		if best == nowhere || b.nodes[best].future() && !b.nodes[i].future() {
			best = i
		} else if b.nodes[best].future() == b.nodes[i].future() &&
			weigh(free[i].Minus(d.shape), b.nodes[i].group.Size, free[best].Minus(d.shape), b.nodes[best].group.Size) < 0 {
			best = i
		}
	}
	return best
}

// contests numbers the items so that two share a number if they can compete for a
// node, directly or through others. Items that need no node get 0.
func contests(items []Item) []int {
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
	contest := make([]int, len(items))
	for i, item := range items {
		if groups := slices.Concat(item.To.Groups, item.Back.Groups); len(groups) > 0 {
			top := root(groups[0])
			if numbers[top] == 0 {
				numbers[top] = len(numbers) + 1
			}
			contest[i] = numbers[top]
		}
	}
	return contest
}
