package partners

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Each side needs a node of its own, and cutting overlapping sets one after another can give more sides
// than their limits call for. This file searches for fewer.

// limit says that no node may have more than most of the members, which are of one zone.
type limit struct {
	members []fleet.Ref
	most    int
}

// tangles groups the limits that overlap, however indirectly. It leaves out those that overlap no other.
func tangles(limits []limit) [][]limit {
	lists := make([][]fleet.Ref, len(limits))
	for i, l := range limits {
		lists[i] = l.members
	}
	standIns, placeOf := Join(lists), map[fleet.Ref]int{}
	var all [][]limit
	for _, l := range limits {
		standIn := standIns[l.members[0]]
		if _, isPlaced := placeOf[standIn]; !isPlaced {
			placeOf[standIn], all = len(all), append(all, nil)
		}
		all[placeOf[standIn]] = append(all[placeOf[standIn]], l)
	}
	return slices.DeleteFunc(all, func(tangle []limit) bool { return len(tangle) == 1 })
}

// useFewestSides makes one unit of a tangle's members, if that takes fewer sides than they have.
func useFewestSides(sides map[fleet.Ref]plan.Side, limits []limit) {
	s := &sideSearch{limits: limits, limitsOf: map[fleet.Ref][]int{}}
	used, least := 0, 0
	for i, l := range limits {
		least = max(least, (len(l.members)+l.most-1)/l.most)
		for _, member := range l.members {
			if s.limitsOf[member] == nil {
				s.members = append(s.members, member)
			}
			s.limitsOf[member], used = append(s.limitsOf[member], i), max(used, sides[member].Number+1)
		}
	}
	// Those in the most sets are the hardest to place.
	slices.SortStableFunc(s.members, func(a, b fleet.Ref) int { return len(s.limitsOf[b]) - len(s.limitsOf[a]) })
	for count := used - 1; count >= least && s.findsWith(count); count-- {
		for i, member := range s.members {
			sides[member] = plan.Side{Unit: s.members[0].String(), Number: s.numbers[i]}
		}
	}
}

// sideSearch gives each member a side, so that no side has more of a set than one node may.
type sideSearch struct {
	limits   []limit
	members  []fleet.Ref
	limitsOf map[fleet.Ref][]int
	// numbers has the side of each member so far, and counts how many of each limit are on each side.
	numbers   []int
	counts    [][]int
	stepsLeft int
}

// findsWith is bounded by steps, so that plans repeat.
func (s *sideSearch) findsWith(sides int) bool {
	const mostSteps = 20_000
	s.numbers, s.counts, s.stepsLeft = make([]int, len(s.members)), make([][]int, sides), mostSteps+len(s.members)
	for side := range s.counts {
		s.counts[side] = make([]int, len(s.limits))
	}
	return s.placeFrom(0, 0)
}

// placeFrom tries only one of the sides that are not in use yet, since those are all alike.
func (s *sideSearch) placeFrom(next, sidesInUse int) bool {
	if next == len(s.members) {
		return true
	}
	own := s.limitsOf[s.members[next]]
	for side, counts := range s.counts[:min(len(s.counts), sidesInUse+1)] {
		if s.stepsLeft <= 0 || slices.ContainsFunc(own, func(l int) bool { return counts[l] == s.limits[l].most }) {
			continue
		}
		s.stepsLeft--
		s.numbers[next] = side
		for _, l := range own {
			counts[l]++
		}
		if s.placeFrom(next+1, max(sidesInUse, side+1)) {
			return true
		}
		for _, l := range own {
			counts[l]--
		}
	}
	return false
}
