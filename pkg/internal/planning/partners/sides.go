package partners

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file turns limits such as "at most half on a node" into what placement can search with: small
// units of VMs, whose sides must not share a node. A set that allows k members on a node is cut into
// k cliques, in which no two may share one. Where sets overlap, their cliques join into one unit.

// Member is a VM that may be kept apart from others.
type Member struct {
	// Where is the same for members that can share a node today. They are put in different cliques, so that few have to move.
	Where string
	// IsAbsent is set for one that is on no node, and is not going to one. It is given a side in case it comes later.
	IsAbsent bool
}

// Sides gives a side to each VM that needs one. memberOf says which VMs count.
func Sides(sets []plan.Set, memberOf func(fleet.Ref) (Member, bool)) map[fleet.Ref]plan.Side {
	g := &conflicts{members: map[fleet.Ref]Member{}, cliquesOf: map[fleet.Ref][]int{}}
	strictestFirst := slices.SortedStableFunc(slices.Values(sets), func(a, b plan.Set) int { return a.MostOnNode - b.MostOnNode })
	var limits []limit
	for _, set := range strictestFirst {
		byZone := map[string][]fleet.Ref{}
		for _, ref := range set.Placeable() {
			if member, counts := memberOf(ref); counts {
				g.members[ref], byZone[ref.Zone] = member, append(byZone[ref.Zone], ref)
			}
		}
		for _, zone := range slices.Sorted(maps.Keys(byZone)) {
			if len(byZone[zone]) > set.MostOnNode {
				g.cut(byZone[zone], set.MostOnNode)
				limits = append(limits, limit{byZone[zone], set.MostOnNode})
			}
		}
	}
	sides := g.sides()
	for _, overlapping := range tangles(limits) {
		useFewestSides(sides, overlapping)
	}
	return sides
}

// conflicts is a graph, in which the members of each clique must not share a node.
type conflicts struct {
	members   map[fleet.Ref]Member
	cliques   [][]fleet.Ref
	cliquesOf map[fleet.Ref][]int
}

// cut deals one zone's members of a set out to so many cliques.
func (g *conflicts) cut(members []fleet.Ref, cliques int) {
	type bin struct {
		members []fleet.Ref
		present int
	}
	bins := make([]bin, cliques)
	for _, block := range g.blocks(members) {
		smallest := &bins[0]
		for i := range bins {
			if cmp.Or(bins[i].present-smallest.present, len(bins[i].members)-len(smallest.members)) < 0 {
				smallest = &bins[i]
			}
		}
		smallest.members, smallest.present = append(smallest.members, block...), smallest.present+g.countPresent(block)
	}
	for _, b := range bins {
		if len(b.members) == 0 {
			continue
		}
		for _, member := range b.members {
			g.cliquesOf[member] = append(g.cliquesOf[member], len(g.cliques))
		}
		g.cliques = append(g.cliques, b.members)
	}
}

// blocks keeps together the members that are apart already for another set's sake. The largest come first.
func (g *conflicts) blocks(members []fleet.Ref) (blocks [][]fleet.Ref) {
	placeOf := map[int]int{}
	for _, member := range members {
		if len(g.cliquesOf[member]) == 0 {
			blocks = append(blocks, []fleet.Ref{member})
			continue
		}
		clique := g.cliquesOf[member][0]
		if _, isPlaced := placeOf[clique]; !isPlaced {
			placeOf[clique], blocks = len(blocks), append(blocks, nil)
		}
		blocks[placeOf[clique]] = append(blocks[placeOf[clique]], member)
	}
	slices.SortStableFunc(blocks, func(a, b []fleet.Ref) int {
		// Those that are nowhere yet come last, to fill the cliques up.
		return cmp.Or(g.countPresent(b)-g.countPresent(a), cmp.Compare(g.members[b[0]].Where, g.members[a[0]].Where))
	})
	return blocks
}

func (g *conflicts) countPresent(members []fleet.Ref) (present int) {
	for _, member := range members {
		if !g.members[member].IsAbsent {
			present++
		}
	}
	return present
}

// sides colours the graph, one clique after another as they are reached.
func (g *conflicts) sides() map[fleet.Ref]plan.Side {
	sides, isReached := map[fleet.Ref]plan.Side{}, make([]bool, len(g.cliques))
	// taken has the sides in each clique so far, and lowestFree spares a large clique the search through them.
	taken, lowestFree := make([]map[int]bool, len(g.cliques)), make([]int, len(g.cliques))
	for clique := range taken {
		taken[clique] = map[int]bool{}
	}
	for first := range g.cliques {
		if isReached[first] {
			continue
		}
		isReached[first] = true
		for waiting := []int{first}; len(waiting) > 0; waiting = waiting[1:] {
			for _, member := range g.cliques[waiting[0]] {
				if _, hasSide := sides[member]; hasSide {
					continue
				}
				number := lowestFree[waiting[0]]
				for slices.ContainsFunc(g.cliquesOf[member], func(clique int) bool { return taken[clique][number] }) {
					number++
				}
				sides[member] = plan.Side{Unit: g.cliques[first][0].String(), Number: number}
				for _, clique := range g.cliquesOf[member] {
					taken[clique][number] = true
					for taken[clique][lowestFree[clique]] {
						lowestFree[clique]++
					}
					if !isReached[clique] {
						isReached[clique], waiting = true, append(waiting, clique)
					}
				}
			}
		}
	}
	return sides
}

// KeptApart lists the sets whose limit on a node some subject is held to.
func KeptApart(request plan.Request) []plan.Set {
	apart := plan.Sets{}
	for _, subject := range request.Subjects {
		for _, set := range request.Header.Sets.KeptApart(subject.PartnerSets) {
			apart[set.Name] = set
		}
	}
	return apart.InOrder()
}
