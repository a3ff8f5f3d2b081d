package move

import (
	"slices"
	"sort"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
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

// promiseBeforePurchases keeps for others only the room that they have without the nodes that are being bought.
// Where they are more than fit, they would claim every new node. An autoscaler has no claim to those that the run has bought either.
func promiseBeforePurchases(snapshot *fleet.Snapshot, groups []*fleet.NodeGroup, earmarks []plan.Earmark) promised {
	isBoughtInto := func(group *fleet.NodeGroup) bool { return group.Planned > 0 || len(snapshot.Bought[group.Ref]) > 0 }
	if !slices.ContainsFunc(groups, isBoughtInto) {
		room, _ := promiseOn(groups, earmarks)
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
	isGrowth := func(earmark plan.Earmark) bool { return earmark.Kind == fleet.ForAutoscaler }
	own := slices.DeleteFunc(slices.Clone(earmarks), func(earmark plan.Earmark) bool { return !isOwnLaterNight(earmark) })
	housed, unhoused := housingOn(unbought).together(slices.DeleteFunc(slices.Clone(earmarks), isOwnLaterNight))
	room, _ := promiseOn(existing, append(housed, slices.DeleteFunc(unhoused, isGrowth)...))
	together, crowded := housingOn(groups).together(append(own, room.together...))
	return promised{together, append(room.alone, slices.DeleteFunc(crowded, isOwnLaterNight)...)}
}

// seater tries sets of moves on some groups.
type seater struct {
	groups []*fleet.NodeGroup
	moves  []placement.Item
	pace   placement.Pace
}

// seatAround places the moves. Those that would take earmarked room are left out, unless that has been accepted.
func (s seater) seatAround(room promised, isAccepted bool) seating {
	binding := room.without(isOwnLaterNight)
	all := indicesOf(s.moves)
	tries := []promised{room}
	if binding.count() < room.count() {
		tries = append(tries, binding)
	}
	for _, kept := range tries {
		if solution, fits := s.try(all, kept); fits || kept.count() == 0 {
			return seating{Solution: solution, kept: kept.together}
		}
	}
	heedless, _ := s.try(all, promised{})
	fitting := slices.Sorted(slices.Values(heedless.Order))
	losing := binding.brokenBy(heedless.House)
	if len(losing) == 0 {
		return seating{Solution: heedless, kept: binding.together}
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
	return seating{Solution: solution, kept: binding.together, crowding: crowding}
}

// findCrowding looks at each set of moves that compete for the same nodes.
func (s seater) findCrowding(fitting []int, room promised, losing []plan.Earmark) map[int][]plan.Earmark {
	earmarks := slices.Concat(room.together, room.alone)
	contests := placement.Contests(withEarmarks(s.moves, earmarks))
	// The groups that an earmark may use are all in its contest.
	contestOf := map[fleet.Ref]int{}
	for k, earmark := range earmarks {
		contestOf[earmark.Groups[0]] = contests[len(s.moves)+k]
	}
	crowding, isDone := map[int][]plan.Earmark{}, map[int]bool{}
	for _, loser := range losing {
		contest := contestOf[loser.Groups[0]]
		if isDone[contest] {
			continue
		}
		isDone[contest] = true
		isElsewhere := func(earmark plan.Earmark) bool { return contestOf[earmark.Groups[0]] != contest }
		rivals := slices.DeleteFunc(slices.Clone(fitting), func(i int) bool { return contests[i] != contest })
		lost := slices.DeleteFunc(slices.Clone(losing), isElsewhere)
		for _, i := range s.tooMany(rivals, room.without(isElsewhere)) {
			crowding[i] = lost
		}
	}
	return crowding
}

// tooMany takes the moves in turn, and lists those for which the earmarks leave no room.
func (s seater) tooMany(waiting []int, room promised) (refused []int) {
	// Each round solves the whole plan several times. In a large one, the VMs that would still fit are left to the next plan.
	const movesInAllRounds = 300
	var taken []int
	for rounds := 1 + movesInAllRounds/max(1, len(waiting)); ; rounds-- {
		more := sort.Search(len(waiting), func(last int) bool {
			_, fits := s.try(slices.Concat(taken, waiting[:last+1]), room)
			return !fits
		})
		if taken, waiting = append(taken, waiting[:more]...), waiting[more:]; len(waiting) == 0 {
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
		if waiting = rest; rounds <= 1 {
			return refused
		}
	}
}

// try places some of the moves, and reports whether they and the earmarks all have room. The solution is indexed like all the moves.
func (s seater) try(some []int, room promised) (solution *placement.Solution, fits bool) {
	items := make([]placement.Item, len(some))
	for k, i := range some {
		items[k] = s.moves[i]
	}
	solution = placement.Solve(s.groups, withEarmarks(items, room.together), s.pace)
	spots := make([]placement.Spot, len(s.moves))
	for k, i := range some {
		spots[i] = solution.Spots[k]
	}
	for place, k := range solution.Order {
		solution.Order[place] = some[k]
	}
	solution.Spots = spots
	return solution, len(solution.Order) == len(some) && len(room.brokenBy(solution.House)) == 0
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

func crowdingFinding(lost []plan.Earmark, mayBuy, isAccepted bool) diag.Finding {
	remedy := "Add a node."
	if mayBuy {
		remedy = "Add a node; a new plan with --create-nodes N buys what is missing."
	}
	return earmarkFinding("With this move, "+describeEarmarks(lost)+" would have no room to start.", remedy, isAccepted)
}

// earmarksUnread tells where a move may take room that is spoken for. It blocks if planning again could find out.
func earmarksUnread(snapshot *fleet.Snapshot, groups []fleet.Ref, consent plan.Consent) diag.Findings {
	for _, group := range groups {
		what := "which stopped VMs and autoscalers need room in group " + group.Name
		if err := snapshot.EarmarksInDoubt[group]; err != nil && !consent.IgnoreStoppedVMs {
			return diag.MustCheck(what, err, fleet.RoleViewer, consent.AllowUnchecked)
		}
		if err := snapshot.EarmarksUnread[group]; err != nil {
			findings := diag.NotChecked(what, err, fleet.RoleViewer)
			findings[0].Severity = diag.Note
			return findings
		}
	}
	return nil
}
