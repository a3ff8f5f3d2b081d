package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// Spot is where one item is expected to land.
type Spot struct {
	Group fleet.Ref
	// Node is empty if the autoscaler has to add it.
	Node  string
	Batch int
	// Doubtful is set if the order fails under some way of weighing CPU against memory.
	Doubtful bool
	// Shortage is set instead of the rest if the item has no room.
	Shortage *Shortage
}

// Shortage explains why items of one contest were left over.
type Shortage struct {
	// Certain tells "cannot fit" from "found no fit".
	Certain bool
	Left    int
	// Largest is the most of each resource that one of the item's nodes has left.
	Largest fleet.Shape
	// MoreNodes would hold all who are left over, if added to Group; 0 if no
	// number would.
	MoreNodes int
	Group     fleet.Ref
}

// Load is a node's use before and after.
type Load struct {
	Group               fleet.Ref
	Name                string
	Size, Before, After fleet.Shape
}

// Solution is a start order and its expected result.
type Solution struct {
	// Order lists the items that have room, by index.
	Order []int
	Spots []Spot
	Loads []Load

	board *board
	free  room
}

// Solve orders the items, which must come sorted by wave, so that best fit
// finds room for as many as possible.
func Solve(groups []*fleet.NodeGroup, items []Item) *Solution {
	p := &problem{board: newBoard(groups), items: items}
	contest := contests(items)
	members := make([][]int, slices.Max(append(contest, 0))+1)
	for i, item := range items {
		p.demands = append(p.demands, p.demand(item.To, item.To.key()))
		members[contest[i]] = append(members[contest[i]], i)
	}
	trials := make([]*trial, len(members))
	for k := range members {
		trials[k] = p.search(members[k], EffortFor(len(members[k]), len(items)))
	}

	merged := p.merge(trials, contest)
	s := &Solution{Spots: make([]Spot, len(items)), board: p.board, free: slices.Clone(p.free)}
	for k, t := range trials {
		if own := slices.DeleteFunc(slices.Clone(merged), func(i int) bool { return contest[i] != k }); !slices.Equal(own, t.order) {
			left := t.left
			t = p.replay(own)
			t.left = append(t.left, left...)
			trials[k] = t
		}
		p.record(s, t)
		p.explain(s, t, members[k])
	}
	s.Order = slices.DeleteFunc(merged, func(i int) bool { return s.Spots[i].Shortage != nil })
	// A replay may have put a VM after one that frees its room.
	next := make([]int, len(trials))
	for place, i := range s.Order {
		s.Order[place] = trials[contest[i]].order[next[contest[i]]]
		next[contest[i]]++
	}
	for i, n := range p.nodes {
		if size := n.group.Size; !n.future() || s.free[i] != p.free[i] {
			s.Loads = append(s.Loads, Load{n.group.Ref, n.name, size, size.Minus(p.free[i]), size.Minus(s.free[i])})
		}
	}
	return s
}

// merge interleaves the contests' orders, staying close to the order given. Partners
// can be in different contests; where their order and the contests' disagree, theirs wins.
func (p *problem) merge(trials []*trial, contest []int) []int {
	queues := make([][]int, len(trials))
	var all []int
	for k, t := range trials {
		queues[k], all = slices.Clone(t.order), append(all, t.order...)
	}
	slices.Sort(all)
	partners := map[string][]int{}
	for _, i := range all {
		partners[p.items[i].HAGroup] = append(partners[p.items[i].HAGroup], i)
	}
	due := func(i int) int {
		if group := p.items[i].HAGroup; group != "" {
			return partners[group][0]
		}
		return i
	}
	merged := make([]int, 0, len(all))
	for range all {
		first, ready := len(p.items), len(p.items)
		for _, queue := range queues {
			if len(queue) > 0 {
				first = min(first, queue[0])
				if due(queue[0]) == queue[0] {
					ready = min(ready, queue[0])
				}
			}
		}
		next := due(first)
		if ready < len(p.items) && p.items[ready].Wave == p.items[first].Wave {
			next = ready
		}
		queue, at := queues[contest[next]], slices.Index(queues[contest[next]], next)
		copy(queue[1:at+1], queue[:at])
		queues[contest[next]] = queue[1:]
		partners[p.items[next].HAGroup] = partners[p.items[next].HAGroup][1:]
		merged = append(merged, next)
	}
	return merged
}

func (p *problem) record(s *Solution, t *trial) {
	batch := 0
	for place, i := range t.order {
		if t.batches != nil {
			batch = t.batches[i]
		} else if place > 0 && p.demands[t.order[place-1]] != p.demands[i] {
			// Without a proof, only equal VMs may overtake each other.
			batch++
		}
		s.Spots[i] = Spot{Batch: batch, Doubtful: t.doubts > 0}
		if node := t.nodes[i]; node != nowhere {
			s.Spots[i].Group, s.Spots[i].Node = p.nodes[node].group.Ref, p.nodes[node].name
		}
	}
	for node := range p.nodes {
		s.free.take(node, p.free[node].Minus(t.free[node]))
	}
}

func (p *problem) explain(s *Solution, t *trial, members []int) {
	if len(t.left) == 0 {
		return
	}
	certain := p.cannotFit(members)
	for _, c := range p.classesOf(t.left) {
		left := slices.DeleteFunc(slices.Clone(t.left), func(i int) bool { return p.demands[i].class != c })
		shortage := &Shortage{Certain: certain, Left: len(left), Largest: s.largest(c)}
		need := p.items[left[0]].To
		if group := p.group(need.Groups[0]); group != nil && group.Selects(need.Affinities, "") {
			shortage.Group, shortage.MoreNodes = group.Ref, moreNodes(group, p.demandsOf(left))
		}
		for _, i := range left {
			s.Spots[i] = Spot{Shortage: shortage}
		}
	}
}

func moreNodes(group *fleet.NodeGroup, left []demand) int {
	shapes := make([]fleet.Shape, len(left))
	for i, d := range left {
		if shapes[i] = d.shape; !group.Size.Holds(d.shape) {
			return 0
		}
	}
	size := max(len(group.Nodes), group.MaxNodes)
	usable := size - group.Policy.Holdback(size)
	return group.Policy.NodesFor(usable+len(Pack(shapes, group.Size, EffortFor(len(shapes), len(shapes))/10))) - size
}

func (s *Solution) largest(c *class) fleet.Shape {
	var largest fleet.Shape
	for _, node := range c.nodes {
		largest = largest.Max(s.free[node])
	}
	return largest
}

// Spare takes room for a stopped VM from what the solution leaves, and reports
// whether there was any.
func (s *Solution) Spare(need Need) bool {
	d := s.board.demand(need, need.key())
	if d.class == nil {
		return true
	}
	node := s.board.bestFit(s.free, d, weighings[0])
	if node != nowhere {
		s.free.take(node, d.shape)
	}
	return node != nowhere
}
