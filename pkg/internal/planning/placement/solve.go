package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Prediction is where one item is expected to land.
type Prediction struct {
	Group fleet.Ref
	// Node is empty if the autoscaler has to add it.
	Node  string
	Batch int
	// Doubtful is set if the order fails under some way of weighing CPU against memory.
	Doubtful bool
	// Shortage is set instead of the rest if the item has no room.
	Shortage *Shortage
}

// Solution is a start order and its expected result.
type Solution struct {
	// Order lists the moves that have room, by index. Like Loads, it leaves out the later starts.
	Order       []int
	Predictions []Prediction
	Loads       []plan.NodeLoad

	usableNodes *usableNodes
	free        room
}

// Pace is how a run overlaps its moves.
type Pace struct {
	// Width is how many may be in flight at once.
	Width int
	// Canaries is how many of the first go before all the others.
	Canaries int
}

// Solve orders the items, which must come sorted by wave, so that best fit
// finds room for as many as possible, and as many as possible can be in flight at once.
func Solve(groups []*fleet.NodeGroup, items []Item, pace Pace) *Solution {
	p := newProblem(newUsableNodes(groups), items, keysOf(items), pace.Width)
	p.noteFollowers()
	domainOf := CapacityDomains(items)
	members := make([][]int, slices.Max(append(domainOf, 0))+1)
	for i := range items {
		members[domainOf[i]] = append(members[domainOf[i]], i)
	}
	trials := make([]*trial, len(members))
	for k := range members {
		trials[k] = p.arrange(members[k], pace.Canaries)
	}

	merged := p.merge(trials, domainOf)
	s := &Solution{Predictions: make([]Prediction, len(items)), usableNodes: p.usableNodes, free: slices.Clone(p.free)}
	for k, t := range trials {
		if own := slices.DeleteFunc(slices.Clone(merged), func(i int) bool { return domainOf[i] != k }); !slices.Equal(own, t.order) {
			left := t.left
			t = p.replay(own)
			t.left = append(t.left, left...)
			trials[k] = t
		}
		p.record(s, t)
		p.explain(s, t, members[k])
	}
	s.Order = slices.DeleteFunc(merged, func(i int) bool { return s.Predictions[i].Shortage != nil })
	// A replay may have put a VM after one that frees its room.
	next := make([]int, len(trials))
	for place, i := range s.Order {
		s.Order[place] = trials[domainOf[i]].order[next[domainOf[i]]]
		next[domainOf[i]]++
	}
	s.Order = slices.DeleteFunc(s.Order, func(i int) bool { return items[i].StartsLater })
	for _, t := range trials {
		for _, i := range t.order {
			if items[i].StartsLater {
				s.free.vacate(occupancy{t.nodes[i], items[i].To.Shape})
			}
		}
	}
	for i, n := range p.nodes {
		if size := n.group.Size; !n.future() || s.free[i] != p.free[i] {
			before, after := size.Minus(p.free[i]), size.Minus(s.free[i])
			s.Loads = append(s.Loads, plan.NodeLoad{Group: n.group.Ref, Name: n.name, Size: size, Before: before, After: after})
		}
	}
	return s
}

// arrange orders the items of one capacity domain: for full width if the room allows, and otherwise for a tight packing.
func (p *problem) arrange(items []int, canaries int) *trial {
	if slices.ContainsFunc(items, func(i int) bool { return p.items[i].ReliesOnBestFit }) {
		return p.predict(items)
	}
	if wide := p.wideTrial(p.withinGrowth(nil), items, canaries); wide != nil {
		return wide
	}
	tight := p.search(items, EffortFor(len(items), len(p.items)))
	if tight.added == 0 || len(tight.left) > 0 {
		return tight
	}
	// Width must not make the autoscaler add more nodes than the packing needs.
	growth := map[fleet.Ref]int{}
	for i, n := range p.nodes {
		if n.future() && tight.free[i] != p.free[i] {
			growth[n.group.Ref]++
		}
	}
	if wide := p.wideTrial(p.withinGrowth(growth), items, canaries); wide != nil && wide.added <= tight.added {
		return wide
	}
	return tight
}

// wideTrial is nil if no order was found that needs no narrowing.
func (p *problem) wideTrial(free room, items []int, canaries int) *trial {
	order, found := p.wideOrder(free, items, canaries)
	if !found {
		return nil
	}
	if t := p.predict(order); len(t.left) == 0 {
		return t
	}
	return nil
}

// merge interleaves the capacity domains' orders, staying close to the order given. Partners
// can be in different capacity domains; where their order and the capacity domains' disagree, theirs wins.
func (p *problem) merge(trials []*trial, domainOf []int) []int {
	queues := make([][]int, len(trials))
	var all []int
	for k, t := range trials {
		queues[k], all = slices.Clone(t.order), append(all, t.order...)
	}
	slices.Sort(all)
	partners := map[string][]int{}
	for _, i := range all {
		partners[p.items[i].Line] = append(partners[p.items[i].Line], i)
	}
	due := func(i int) int {
		if group := p.items[i].Line; group != "" {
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
		queues[domainOf[next]] = remove(queues[domainOf[next]], next)
		partners[p.items[next].Line] = partners[p.items[next].Line][1:]
		merged = append(merged, next)
	}
	return merged
}

func (p *problem) record(s *Solution, t *trial) {
	batches := p.batchesOf(t)
	for _, i := range t.order {
		s.Predictions[i] = Prediction{Batch: batches[i], Doubtful: t.doubts > 0}
		if node := t.nodes[i]; node != nowhere {
			s.Predictions[i].Group, s.Predictions[i].Node = p.nodes[node].group.Ref, p.nodes[node].name
		}
	}
	for node := range p.nodes {
		s.free.take(node, p.free[node].Minus(t.free[node]))
	}
}

// RoomToStart is that of the package, on the room that the solution leaves.
func (s *Solution) RoomToStart(needs []Need, priority int) Evacuation {
	return s.usableNodes.roomToStart(s.free, needs, priority)
}
