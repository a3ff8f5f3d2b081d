package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Shortage explains why an item was left over.
type Shortage struct {
	// Certain tells "cannot fit" from "found no fit".
	Certain bool
	// Left counts the items that are left over for the same nodes.
	Left int
	// Closest is the node that comes nearest to taking the item, once the others have landed.
	Closest NearMiss
	// MoreNodes would hold all who are left over, if added to Group; 0 if no
	// number would.
	MoreNodes int
	Group     fleet.Ref
}

// NearMiss is a node that does not take a VM. With no obstacle, its room comes free only after the VM's turn.
type NearMiss struct {
	// Node is empty if the autoscaler has to add it.
	Node     string
	Free     fleet.Shape
	Obstacle Obstacle
}

func (p *problem) explain(s *Solution, t *trial, members []int) {
	if len(t.left) == 0 {
		return
	}
	certain := p.cannotFit(members)
	// Partners have different nodes of one group, and a new node would serve any of them.
	type target struct {
		class *class
		group fleet.Ref
	}
	byTarget := map[target][]int{}
	for _, i := range t.left {
		key := target{class: p.demands[i].class}
		if need := p.items[i].To; need.takesNewNodeOf(p.group(need.Groups[0])) {
			key = target{group: need.Groups[0]}
		}
		byTarget[key] = append(byTarget[key], i)
	}
	for key, left := range byTarget {
		shared := Shortage{Certain: certain, Left: len(left), Group: key.group}
		if group := p.group(key.group); group != nil {
			shared.MoreNodes = moreNodes(group, p.guestsOf(left))
		}
		for _, i := range left {
			shortage := shared
			shortage.Closest = p.closest(s.free, p.demands[i])
			s.Spots[i] = Spot{Shortage: &shortage}
		}
	}
}

func (p *problem) guestsOf(items []int) []Guest {
	guests := make([]Guest, len(items))
	for k, i := range items {
		guests[k].Shape = p.items[i].To.Shape
		if p.items[i].To.Spread {
			guests[k].HAGroup = p.items[i].HAGroup
		}
	}
	return guests
}

func moreNodes(group *fleet.NodeGroup, left []Guest) int {
	if slices.ContainsFunc(left, func(guest Guest) bool { return !group.Size.Holds(guest.Shape) }) {
		return 0
	}
	size := max(len(group.Nodes), group.MaxNodes)
	usable := group.Policy.Usable(size)
	return group.Policy.NodesFor(usable+len(Pack(left, group.Size, EffortFor(len(left), len(left))/10))) - size
}

// closest finds the node that lacks the smallest share of anything that the VM needs.
func (p *problem) closest(free room, d demand) NearMiss {
	miss, best := NearMiss{Obstacle: NotMatched}, -1.0
	for _, i := range d.class.nodes {
		available, covered := free[i].Max(fleet.Shape{}), 1.0
		for k, amount := range d.shape.Amounts() {
			if amount > 0 {
				covered = min(covered, share(available.Amounts()[k], amount))
			}
		}
		if covered > best {
			miss, best = NearMiss{Node: p.nodes[i].name, Free: available, Obstacle: d.obstacle(i, free[i], nil)}, covered
		}
	}
	return miss
}
