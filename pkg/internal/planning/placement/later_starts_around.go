package placement

import (
	"slices"
	"sort"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file places moves so that they leave the room that is kept for later starts.

// Arrangement is a solution for some moves that leaves the later starts their room.
type Arrangement struct {
	*Solution
	// Kept are the later starts that it allows for.
	Kept []plan.LaterStart
	// Crowding has, by a move's index, the later starts that would lose their room if it were made.
	Crowding map[int][]plan.LaterStart
}

// IsOwnDeferredWave marks the room that a run keeps for itself. That steers this command's moves, but it makes no sense to block them for it.
func IsOwnDeferredWave(laterStart plan.LaterStart) bool {
	return laterStart.Kind == fleet.ForDeferredWave && laterStart.Run == ""
}

// WithLaterStarts adds the later starts to some moves, as if they were a last wave.
func WithLaterStarts(moves []Item, laterStarts []plan.LaterStart) []Item {
	items, lastWave := slices.Clip(moves), 0
	if len(moves) > 0 {
		lastWave = moves[len(moves)-1].Wave + 1
	}
	for i, laterStart := range laterStarts {
		// The name is that of no VM, so that no room and no booking is taken for this one's.
		ref := fleet.Ref{Name: "(later start " + strconv.Itoa(i) + ")"}
		items = append(items, Item{Ref: ref, To: NeedOf(laterStart), Wave: lastWave, StartsLater: true, Yields: IsOwnDeferredWave(laterStart)})
	}
	return items
}

// RoomHeldBeforePurchases keeps for others only the room that they have without the nodes that are being bought.
// Where they are more than fit, they would claim every new node. An autoscaler has no claim to those that the run has bought either.
func RoomHeldBeforePurchases(snapshot *fleet.Snapshot, groups []*fleet.NodeGroup, laterStarts []plan.LaterStart) HeldRoom {
	isBoughtInto := func(group *fleet.NodeGroup) bool { return group.Planned > 0 || len(snapshot.Bought[group.Ref]) > 0 }
	if !slices.ContainsFunc(groups, isBoughtInto) {
		room, _ := RoomHeldOn(groups, laterStarts)
		return room
	}
	existing, unbought := make([]*fleet.NodeGroup, len(groups)), make([]*fleet.NodeGroup, len(groups))
	for i, group := range groups {
		existing[i], unbought[i] = new(*group), new(*group)
		existing[i].Nodes = group.Nodes[:len(group.Nodes)-group.Planned]
		unbought[i].Nodes = slices.DeleteFunc(slices.Clone(existing[i].Nodes), func(node fleet.Node) bool {
			return slices.Contains(snapshot.Bought[group.Ref], node.Name)
		})
	}
	isGrowth := func(laterStart plan.LaterStart) bool { return laterStart.Kind == fleet.ForAutoscaler }
	own := slices.DeleteFunc(slices.Clone(laterStarts), func(laterStart plan.LaterStart) bool { return !IsOwnDeferredWave(laterStart) })
	withRoom, withoutRoom := roomQueryOn(unbought).together(slices.DeleteFunc(slices.Clone(laterStarts), IsOwnDeferredWave))
	room, _ := RoomHeldOn(existing, append(withRoom, slices.DeleteFunc(withoutRoom, isGrowth)...))
	together, crowded := roomQueryOn(groups).together(append(own, room.together...))
	return HeldRoom{together, append(room.alone, slices.DeleteFunc(crowded, IsOwnDeferredWave)...)}
}

// arranger tries sets of moves on some groups.
type arranger struct {
	groups []*fleet.NodeGroup
	moves  []Item
	pace   Pace
}

// SolveAround places the moves. Those that would take room which is held are left out, unless that has been accepted.
func SolveAround(groups []*fleet.NodeGroup, moves []Item, pace Pace, room HeldRoom, isAccepted bool) Arrangement {
	s := arranger{groups, moves, pace}
	binding := room.without(IsOwnDeferredWave)
	all := indices(len(s.moves))
	tries := []HeldRoom{room}
	if binding.count() < room.count() {
		tries = append(tries, binding)
	}
	for _, kept := range tries {
		if solution, fits := s.try(all, kept); fits || kept.count() == 0 {
			return Arrangement{Solution: solution, Kept: kept.together}
		}
	}
	ignoringLaterStarts, _ := s.try(all, HeldRoom{})
	fitting := slices.Sorted(slices.Values(ignoringLaterStarts.Order))
	losing := binding.brokenBy(ignoringLaterStarts.RoomToStart)
	if len(losing) == 0 {
		return Arrangement{Solution: ignoringLaterStarts, Kept: binding.together}
	}
	crowding := s.findCrowding(fitting, binding, losing)
	if isAccepted {
		return Arrangement{Solution: ignoringLaterStarts, Crowding: crowding}
	}
	solution, _ := s.try(slices.DeleteFunc(fitting, func(i int) bool { return crowding[i] != nil }), binding)
	for i, prediction := range ignoringLaterStarts.Predictions {
		if prediction.Shortage != nil {
			solution.Predictions[i] = prediction
		}
	}
	return Arrangement{Solution: solution, Kept: binding.together, Crowding: crowding}
}

// findCrowding looks at each set of moves that compete for the same nodes.
func (s arranger) findCrowding(fitting []int, room HeldRoom, losing []plan.LaterStart) map[int][]plan.LaterStart {
	laterStarts := slices.Concat(room.together, room.alone)
	domains := CapacityDomains(WithLaterStarts(s.moves, laterStarts))
	// The groups that a later start may use are all in its capacity domain.
	domainOf := map[fleet.Ref]int{}
	for k, laterStart := range laterStarts {
		domainOf[laterStart.Groups[0]] = domains[len(s.moves)+k]
	}
	crowding, isDone := map[int][]plan.LaterStart{}, map[int]bool{}
	for _, loser := range losing {
		domain := domainOf[loser.Groups[0]]
		if isDone[domain] {
			continue
		}
		isDone[domain] = true
		isElsewhere := func(laterStart plan.LaterStart) bool { return domainOf[laterStart.Groups[0]] != domain }
		competitors := slices.DeleteFunc(slices.Clone(fitting), func(i int) bool { return domains[i] != domain })
		lost := slices.DeleteFunc(slices.Clone(losing), isElsewhere)
		for _, i := range s.tooMany(competitors, room.without(isElsewhere)) {
			crowding[i] = lost
		}
	}
	return crowding
}

// tooMany takes the moves in turn, and lists those for which the later starts leave no room.
func (s arranger) tooMany(waiting []int, room HeldRoom) (refused []int) {
	// Each round solves the whole plan several times. In a large one, the VMs that would still fit are left to the next plan.
	const movesInAllRounds = 300
	var taken []int
	for rounds := 1 + movesInAllRounds/max(1, len(waiting)); ; rounds-- {
		more := sort.Search(len(waiting), func(last int) bool {
			_, fits := s.try(slices.Concat(taken, waiting[:last+1]), room)
			return !fits
		})
		taken, waiting = append(taken, waiting[:more]...), waiting[more:]
		if len(waiting) == 0 {
			return refused
		}
		first, rest := s.moves[waiting[0]].To, []int{}
		if len(first.Groups) == 0 {
			// A move off the nodes takes no room on them.
			taken, waiting = append(taken, waiting[0]), waiting[1:]
			continue
		}
		// One that is at least as large would fare no better, and trying each would take long.
		for _, i := range waiting {
			need := s.moves[i].To
			hasSameNodes := slices.Equal(need.Groups, first.Groups) && (need.Spread || need.Affinities.Equal(first.Affinities))
			if hasSameNodes && need.Shape.Holds(first.Shape) || rounds <= 1 && len(need.Groups) > 0 {
				refused = append(refused, i)
			} else {
				rest = append(rest, i)
			}
		}
		waiting = rest
		if rounds <= 1 {
			return refused
		}
	}
}

// try places some of the moves, and reports whether they and the later starts all have room. The solution is indexed like all the moves.
func (s arranger) try(some []int, room HeldRoom) (solution *Solution, fits bool) {
	items := pick(s.moves, some)
	solution = Solve(s.groups, WithLaterStarts(items, room.together), s.pace)
	predictions := make([]Prediction, len(s.moves))
	for k, i := range some {
		predictions[i] = solution.Predictions[k]
	}
	solution.Order = pick(some, solution.Order)
	solution.Predictions = predictions
	return solution, len(solution.Order) == len(some) && len(room.brokenBy(solution.RoomToStart)) == 0
}

// GroupsAround adds to some groups the others that the later starts could use instead.
func GroupsAround(snapshot *fleet.Snapshot, used []fleet.Ref, laterStarts []plan.LaterStart) []*fleet.NodeGroup {
	isUsed := map[fleet.Ref]bool{}
	for _, laterStart := range append(slices.Clip(laterStarts), plan.LaterStart{Groups: used}) {
		for _, group := range laterStart.Groups {
			isUsed[group] = true
		}
	}
	return slices.DeleteFunc(snapshot.AllGroups(), func(group *fleet.NodeGroup) bool { return !isUsed[group.Ref] })
}
