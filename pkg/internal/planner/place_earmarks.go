package planner

import (
	"slices"
	"sort"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/preflight"
)

// This file places moves so that they leave the room that is earmarked.

// seating is a solution for some moves that leaves the earmarks their room.
type seating struct {
	*placement.Solution
	// kept are the earmarks that it allows for.
	kept []plan.Earmark
	// crowding has, by a move's index, the earmarks that would lose their room if it were made.
	crowding map[int][]plan.Earmark
}

// isOwnLaterNight marks the room that a run keeps for itself. That steers tonight's moves, but it makes no sense to block them for it.
func isOwnLaterNight(earmark plan.Earmark) bool {
	return earmark.Kind == fleet.ForLaterNight && earmark.Run == ""
}

// withEarmarks adds the earmarks to some moves, as if they were a last wave.
func withEarmarks(moves []placement.Item, earmarks []plan.Earmark) []placement.Item {
	items, lastWave := slices.Clip(moves), 0
	if len(moves) > 0 {
		lastWave = moves[len(moves)-1].Wave + 1
	}
	for i, earmark := range earmarks {
		// The name is that of no VM, so that no seat and no booking is taken for this one's.
		ref := fleet.Ref{Name: "(earmark " + strconv.Itoa(i) + ")"}
		items = append(items, placement.Item{Ref: ref, To: needOf(earmark), Wave: lastWave, Earmarked: true, Yields: isOwnLaterNight(earmark)})
	}
	return items
}

// seater tries sets of moves on some groups.
type seater struct {
	groups []*fleet.NodeGroup
	moves  []placement.Item
	pace   placement.Pace
}

// seatAround places the moves. Those that would take earmarked room are left out, unless that has been accepted.
func (s seater) seatAround(earmarks []plan.Earmark, isAccepted bool) seating {
	earmarks, _ = roomFor(s.groups, earmarks)
	binding := slices.DeleteFunc(slices.Clone(earmarks), isOwnLaterNight)
	all := indicesOf(s.moves)
	tries := [][]plan.Earmark{earmarks}
	if len(binding) < len(earmarks) {
		tries = append(tries, binding)
	}
	for _, kept := range tries {
		if solution, fits := s.try(all, kept); fits || len(kept) == 0 {
			return seating{Solution: solution, kept: kept}
		}
	}
	heedless, _ := s.try(all, nil)
	fitting := slices.Sorted(slices.Values(heedless.Order))
	_, losing := splitByRoom(binding, heedless.House(needsOf(binding), len(binding)))
	if len(losing) == 0 {
		return seating{Solution: heedless, kept: binding}
	}
	crowding := s.findCrowding(fitting, binding, losing)
	if isAccepted {
		return seating{Solution: heedless, crowding: crowding}
	}
	solution, _ := s.try(slices.DeleteFunc(fitting, func(i int) bool { return crowding[i] != nil }), binding)
	for i, spot := range heedless.Spots {
		if spot.Shortage != nil {
			solution.Spots[i] = spot
		}
	}
	return seating{Solution: solution, kept: binding, crowding: crowding}
}

// findCrowding keeps, of the moves that compete for the same nodes, as many of the first as leave the earmarks their room.
func (s seater) findCrowding(fitting []int, earmarks, losing []plan.Earmark) map[int][]plan.Earmark {
	contests := placement.Contests(withEarmarks(s.moves, slices.Concat(earmarks, losing)))
	among := func(some []plan.Earmark, offset, contest int) (found []plan.Earmark) {
		for k, earmark := range some {
			if contests[offset+k] == contest {
				found = append(found, earmark)
			}
		}
		return found
	}
	crowding := map[int][]plan.Earmark{}
	for _, contest := range slices.Compact(slices.Sorted(slices.Values(contests[len(s.moves)+len(earmarks):]))) {
		rivals := slices.DeleteFunc(slices.Clone(fitting), func(i int) bool { return contests[i] != contest })
		here, lost := among(earmarks, len(s.moves), contest), among(losing, len(s.moves)+len(earmarks), contest)
		keep := sort.Search(len(rivals), func(last int) bool {
			_, fits := s.try(rivals[:last+1], here)
			return !fits
		})
		for _, i := range rivals[keep:] {
			// A move off the nodes takes no room on them.
			if len(s.moves[i].To.Groups) > 0 {
				crowding[i] = lost
			}
		}
	}
	return crowding
}

// try places some of the moves, and reports whether they and the earmarks all have room. The solution is indexed like all the moves.
func (s seater) try(some []int, earmarks []plan.Earmark) (solution *placement.Solution, fits bool) {
	items := make([]placement.Item, len(some))
	for k, i := range some {
		items[k] = s.moves[i]
	}
	solution = placement.Solve(s.groups, withEarmarks(items, earmarks), s.pace)
	spots := make([]placement.Spot, len(s.moves))
	for k, i := range some {
		spots[i] = solution.Spots[k]
	}
	for place, k := range solution.Order {
		solution.Order[place] = some[k]
	}
	solution.Spots = spots
	return solution, len(solution.Order) == len(some) && len(solution.House(needsOf(earmarks), len(earmarks)).Misses) == 0
}

func indicesOf[T any](list []T) []int {
	indices := make([]int, len(list))
	for i := range indices {
		indices[i] = i
	}
	return indices
}

// groupsAround adds to some groups the others that the earmarks could use instead.
func groupsAround(snapshot *fleet.Snapshot, used []fleet.Ref, earmarks []plan.Earmark) []*fleet.NodeGroup {
	isUsed := map[fleet.Ref]bool{}
	for _, earmark := range append(slices.Clip(earmarks), plan.Earmark{Groups: used}) {
		for _, group := range earmark.Groups {
			isUsed[group] = true
		}
	}
	return slices.DeleteFunc(snapshot.AllGroups(), func(group *fleet.NodeGroup) bool { return !isUsed[group.Ref] })
}

func crowdingFinding(lost []plan.Earmark, mayBuy, isAccepted bool) plan.Finding {
	remedy := "Add a node."
	if mayBuy {
		remedy = "Add a node; a new plan with --create-nodes N buys what is missing."
	}
	return earmarkFinding("With this move, "+describeEarmarks(lost)+" would have no room to start.", remedy, isAccepted)
}

// earmarksUnread notes where a move may take room that is spoken for.
func earmarksUnread(snapshot *fleet.Snapshot, groups []fleet.Ref) plan.Findings {
	for _, group := range groups {
		if err := snapshot.EarmarksUnread[group]; err != nil {
			findings := preflight.Unchecked("which stopped VMs and managed groups need room in group "+group.Name, err, fleet.RoleViewer)
			findings[0].Severity = plan.Note
			return findings
		}
	}
	return nil
}
