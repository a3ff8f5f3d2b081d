package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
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
			shared.MoreNodes = moreNodes(group, p.vmDemandsOf(left))
		}
		for _, i := range left {
			shortage := shared
			shortage.Closest = p.closest(s.free, p.demands[i])
			s.Predictions[i] = Prediction{Shortage: &shortage}
		}
	}
}

func (p *problem) vmDemandsOf(items []int) []VMDemand {
	vms := make([]VMDemand, len(items))
	for k, i := range items {
		vms[k].Shape = p.items[i].To.Shape
		vms[k].Side = p.items[i].Side
	}
	return vms
}

func moreNodes(group *fleet.NodeGroup, left []VMDemand) int {
	if slices.ContainsFunc(left, func(vm VMDemand) bool { return !group.Size.Holds(vm.Shape) }) {
		return 0
	}
	size := max(len(group.Nodes), group.MaxNodes)
	usable := group.Policy.Usable(size)
	return group.Policy.NodesFor(usable+len(Pack(left, group.Size, EffortFor(len(left), len(left))/10))) - size
}

// closest finds the node that lacks the smallest share of anything that the VM needs.
func (b *usableNodes) closest(free room, d demand) NearMiss {
	miss, best := NearMiss{Obstacle: NotMatched}, -1.0
	for _, i := range d.class.nodes {
		available, covered := free[i].Max(fleet.Shape{}), 1.0
		for k, amount := range d.shape.Amounts() {
			if amount > 0 {
				covered = min(covered, share(available.Amounts()[k], amount))
			}
		}
		if covered > best {
			miss, best = NearMiss{Node: b.nodes[i].name, Free: available, Obstacle: d.obstacle(i, free[i], nil)}, covered
		}
	}
	return miss
}

// Describe gives one real node's room, since the most vCPUs and the most memory may be free on different nodes.
func (miss NearMiss) Describe(shape fleet.Shape) string {
	short := shape.Minus(miss.Free)
	var lack string
	switch miss.Obstacle {
	case NotMatched:
		return "none of the nodes that it may use is ready, or free of the holdback"
	case TooManyVMs:
		lack = "and is at its limit of VMs"
	case TooFewCPUs:
		lack = "which is " + text.Count(short.CPUs, "vCPU") + " short"
		if short.MemoryMB > 0 {
			lack = "which is " + fleet.Shape{CPUs: short.CPUs, MemoryMB: short.MemoryMB}.Describe() + " short"
		}
	case TooLittleMemory:
		lack = "which is " + text.GB(short.MemoryMB) + " of memory short"
	case TooFewGPUs:
		lack = "and is " + text.Count(short.GPUs, "GPU") + " short"
	case TooLittleSSD:
		lack = fmt.Sprintf("and is %d GB of local SSD short", short.LocalSSDGB)
	default:
		lack = "but only after this VM's turn"
	}
	left := fleet.Shape{CPUs: miss.Free.CPUs, MemoryMB: miss.Free.MemoryMB}
	return fmt.Sprintf("after the others, the closest is %s with %s left, %s", cmp.Or(miss.Node, "a new node"), left.Describe(), lack)
}
