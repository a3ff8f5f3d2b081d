package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// A group's nodes are dealt out to partners in lanes: of two, one gets the first, third and fifth node.
// All units then use the same few sets, which keeps a plan readable and its proofs strong.

// noLane is for the nodes that are left over once each lane has as many. They go to whoever needs them.
const noLane = -1

func (a *assigner) laneOf(node, lanes int) int {
	size := a.sizes[a.nodes[node].group]
	if a.ranks[node] >= size-size%lanes {
		return noLane
	}
	return a.ranks[node] % lanes
}

// divide names the nodes of the members whose side does not have a group to itself.
func (a *assigner) divide(members []int, shares []Assignment, tightness Tightness) {
	byGroup := map[fleet.Ref][]int{}
	for _, i := range members {
		if a.anchors[i] != nowhere {
			byGroup[shares[i].Group] = append(byGroup[shares[i].Group], i)
		}
	}
	var names []string
	for group, inGroup := range byGroup {
		// sharing has the first member of each side.
		var sharing []int
		placeOf, owners := map[plan.Side]int{}, map[int]int{}
		for _, i := range inGroup {
			side := a.unassigned[i].Side
			if _, isPlaced := placeOf[side]; !isPlaced {
				placeOf[side], sharing = len(sharing), append(sharing, i)
			}
			owners[a.anchors[i]] = placeOf[side]
		}
		if len(sharing) == 1 && !a.partnerChoicesOf(sharing[0]).groups[group] {
			continue
		}
		a.deal(group, sharing, owners, tightness)
		for _, i := range inGroup {
			own := placeOf[a.unassigned[i].Side]
			names = names[:0]
			for _, node := range a.demands[i].class.nodes {
				if place, owned := owners[node]; owned && place == own {
					names = append(names, a.nodes[node].name)
				}
			}
			shares[i].Nodes = a.shared(names)
		}
	}
}

// shared gives one copy of each list of nodes, since thousands of VMs may have the same.
func (a *assigner) shared(nodes []string) []string {
	key := strings.Join(nodes, " ")
	if a.lists[key] == nil {
		a.lists[key] = slices.Clip(slices.Clone(nodes))
	}
	return a.lists[key]
}

// isPinned reports whether a partner gets no node but its anchor.
func (a *assigner) isPinned(i int, tightness Tightness) bool {
	const largeToANode = 3
	isLarge := Copies(a.nodes[a.anchors[i]].group.Size, a.demands[i].shape) <= largeToANode
	return !a.unassigned[i].Idle && (tightness == Pinned || tightness == LargePinned && isLarge)
}

// deal gives every node of a group to one of those who share it, as evenly as it can.
// owners has, by node, places in sharing; at first only for their anchors.
func (a *assigner) deal(group fleet.Ref, sharing []int, owners map[int]int, tightness Tightness) {
	inThisGroup, isPinned := partnerChoices{groups: map[fleet.Ref]bool{group: true}}, make([]bool, len(sharing))
	for place, i := range sharing {
		isPinned[place] = a.isPinned(i, tightness)
	}
	mayHave := func(place, node int) bool { return !isPinned[place] && a.mayHave(sharing[place], node, inThisGroup) }
	dealt, places := a.nodes[a.anchors[sharing[0]]].group, indices(len(sharing))
	var undealt []int
	for node, n := range a.nodes {
		if n.group != dealt {
			continue
		}
		wanted := func(place int) bool { return mayHave(place, node) }
		if _, owned := owners[node]; !owned && slices.ContainsFunc(places, wanted) {
			undealt = append(undealt, node)
		}
	}
	counts, evenShare := slices.Repeat([]int{1}, len(sharing)), 1+len(undealt)/len(sharing)
	give := func(place, node int) { owners[node], counts[place] = place, counts[place]+1 }
	// A partner that moves first could otherwise start beside the one that still runs there.
	undealt = slices.DeleteFunc(undealt, func(node int) bool {
		runsThere := func(i int) bool { return a.homes[i].node == node }
		place := slices.IndexFunc(sharing, runsThere)
		taken := place >= 0 && !slices.ContainsFunc(sharing[place+1:], runsThere) && mayHave(place, node)
		if taken {
			give(place, node)
		}
		return taken
	})
	byLane := a.laneOwners(sharing)
	undealt = slices.DeleteFunc(undealt, func(node int) bool {
		lane := a.laneOf(node, len(sharing))
		taken := lane != noLane && counts[byLane[lane]] < evenShare && mayHave(byLane[lane], node)
		if taken {
			give(byLane[lane], node)
		}
		return taken
	})
	// Of equals the smallest VM gets the odd node, since it takes the least from those that are anchored there.
	isPoorer := func(x, y int) bool {
		return cmp.Or(counts[x]-counts[y], a.demands[sharing[x]].shape.CPUs-a.demands[sharing[y]].shape.CPUs) < 0
	}
	for _, node := range undealt {
		poorest := nowhere
		for place := range sharing {
			if mayHave(place, node) && (poorest == nowhere || isPoorer(place, poorest)) {
				poorest = place
			}
		}
		give(poorest, node)
	}
}

// laneOwners gives each lane to one of those who share a group: if possible, to one whose anchor is in it.
func (a *assigner) laneOwners(sharing []int) []int {
	byLane := slices.Repeat([]int{nowhere}, len(sharing))
	var without []int
	for place, i := range sharing {
		if lane := a.laneOf(a.anchors[i], len(sharing)); lane != noLane && byLane[lane] == nowhere {
			byLane[lane] = place
		} else {
			without = append(without, place)
		}
	}
	for _, place := range without {
		byLane[slices.Index(byLane, nowhere)] = place
	}
	return byLane
}
