package placement

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file chooses which nodes of a group to empty.

// Goal limits a consolidation.
type Goal struct {
	// Keep is the fewest usable nodes that have to stay, and Spare how many of those that stay may fail.
	Keep, Spare int
	// ForPartners is the fewest nodes on which the partners can be apart. Spare comes on top.
	ForPartners int
	// Quick leaves out the search, for a caller who asks only whether there is anything to gain.
	Quick bool
}

// Reason says why a node stays.
type Reason int

const (
	// HasStuckVM is also for a node with use that is no VM's.
	HasStuckVM Reason = iota
	// LacksRoom means that with the node emptied too, some VM would find none.
	LacksRoom
	IsSpare
	IsKept
)

// Stay is why one node stays. Miss goes with LacksRoom.
type Stay struct {
	Reason Reason
	Miss   Miss
}

// Consolidation is the nodes to empty, of those that are usable, and how.
type Consolidation struct {
	Evacuation
	Emptied []string
	Staying map[string]Stay
}

// Consolidate empties as many of a group's nodes as it can, with the fewest restarts and then the fewest moves.
func Consolidate(group *fleet.NodeGroup, evictees []Evictee, goal Goal) Consolidation {
	c := newConsolidator(group, evictees, goal)
	c.takeGreedily()
	if !goal.Quick {
		for c.best.emptied < c.most && c.emptyOneMore() {
		}
		c.cheapen()
	}
	result := Consolidation{Evacuation: c.describe(c.best.relocation), Staying: map[string]Stay{}}
	result.Misses = nil
	for node, n := range c.nodes {
		if c.best.leaving[node] {
			result.Emptied = append(result.Emptied, n.name)
		} else {
			result.Staying[n.name] = c.whyStays(node)
		}
	}
	return result
}

// moveCost is what moves cost. One restart outweighs any number of live moves.
type moveCost int

const liveMoveCost, restartCost moveCost = 1, 1 << 20

// choice is a set of nodes, tried out.
type choice struct {
	*relocation
	emptied  int
	moveCost moveCost
	works    bool
}

func (a choice) beats(b choice) bool {
	return a.works && cmp.Or(b.emptied-a.emptied, int(a.moveCost-b.moveCost)) < 0
}

type consolidator struct {
	*evacuator
	goal Goal
	// residents has each node's VMs, and costs what it costs to move them.
	residents [][]int
	costs     []moveCost
	stopped   []int
	// candidates are the nodes that could be emptied, the cheapest first. No more than most of them can.
	candidates []int
	most       int
	best       choice
	random     *rand.Rand
}

func newConsolidator(group *fleet.NodeGroup, evictees []Evictee, goal Goal) *consolidator {
	c := &consolidator{evacuator: newEvacuator([]*fleet.NodeGroup{group}, evictees), goal: goal, random: rand.New(rand.NewPCG(0, 5))}
	c.residents, c.costs = make([][]int, len(c.nodes)), make([]moveCost, len(c.nodes))
	// unexplained is what each node would still hold if its VMs that can move did.
	unexplained := make(room, len(c.nodes))
	for node := range c.nodes {
		unexplained[node] = group.Size.Minus(c.free[node])
	}
	var vms []VMDemand
	for i, evictee := range evictees {
		switch home := c.homes[i]; {
		case evictee.ExitMethod == AlreadyStopped:
			c.stopped, vms = append(c.stopped, i), append(vms, VMDemand{Shape: evictee.Need.Shape})
		case home != noOccupancy:
			c.residents[home.node], vms = append(c.residents[home.node], i), append(vms, VMDemand{Shape: home.shape})
			c.costs[home.node] += costOf(evictee.ExitMethod)
			if evictee.ExitMethod != Stuck {
				unexplained.take(home.node, home.shape)
			}
		}
	}
	for node := range c.nodes {
		if unexplained[node] == (fleet.Shape{}) {
			c.candidates = append(c.candidates, node)
		}
	}
	// Of equals the last go, since best fit is expected to favour the first.
	slices.SortFunc(c.candidates, func(a, b int) int { return cmp.Or(int(c.costs[a]-c.costs[b]), c.free[b].CPUs-c.free[a].CPUs, b-a) })
	vms = slices.DeleteFunc(vms, func(vm VMDemand) bool { return !group.Size.Holds(vm.Shape) })
	needed := max(LowerBound(vms, group.Size), goal.ForPartners) + goal.Spare
	c.most = min(len(c.candidates), len(c.nodes)-max(goal.Keep, needed))
	c.best = c.try(nil, 0)
	return c
}

func costOf(method ExitMethod) moveCost {
	if method == ByLiveMove {
		return liveMoveCost
	}
	return restartCost + liveMoveCost
}

// try works out how a set of nodes could be emptied. With some effort, it also moves VMs aside on the nodes that stay.
func (c *consolidator) try(set []int, effortPerVM Effort) choice {
	leaving, movers := make([]bool, len(c.nodes)), slices.Clone(c.stopped)
	tried := choice{emptied: len(set)}
	for _, node := range set {
		leaving[node], movers, tried.moveCost = true, append(movers, c.residents[node]...), tried.moveCost+c.costs[node]
	}
	effort := effortPerVM * Effort(len(movers))
	tried.relocation = c.relocate(leaving, movers, effort)
	if len(tried.unplaced) > 0 && effort > 0 {
		tried.moveCost += liveMoveCost * moveCost(c.makeRoom(tried.relocation, effort))
	}
	tried.works = len(tried.unplaced) == 0 && c.absorbsFailures(tried.relocation)
	return tried
}

func (c *consolidator) consider(set []int, effortPerVM Effort) choice {
	tried := c.try(set, effortPerVM)
	if tried.beats(c.best) {
		c.best = tried
	}
	return tried
}

func (c *consolidator) bestSet() (set, others []int) {
	for _, node := range c.candidates {
		if c.best.leaving[node] {
			set = append(set, node)
		} else {
			others = append(others, node)
		}
	}
	return set, others
}

// takeGreedily adds one node after another: the cheapest first, the emptiest first, and those with the smallest VMs first.
func (c *consolidator) takeGreedily() {
	largest := make([]int, len(c.nodes))
	for node, residents := range c.residents {
		for _, i := range residents {
			largest[node] = max(largest[node], c.homes[i].shape.CPUs)
		}
	}
	for _, compare := range []func(a, b int) int{
		func(int, int) int { return 0 },
		func(a, b int) int { return c.free[b].CPUs - c.free[a].CPUs },
		func(a, b int) int { return largest[a] - largest[b] },
	} {
		var set []int
		for _, node := range slices.SortedStableFunc(slices.Values(c.candidates), compare) {
			if len(set) < c.most && c.consider(append(set, node), 0).works {
				set = append(set, node)
			}
		}
	}
}

// The search is bounded by steps, so that results repeat.
const (
	effortPerTriedVM Effort = 2_000
	effortPerRound   Effort = 25_000_000
	effortInAll      Effort = 200_000_000
)

// round gives a test of whether the search may go on with what it begins now.
func (c *consolidator) round() (mayGoOn func() bool) {
	limit := c.spent + effortPerRound
	return func() bool { return c.spent < limit }
}

// emptyOneMore reports whether it has found a larger set.
func (c *consolidator) emptyOneMore() bool {
	size := c.best.emptied + 1
	if c.spent > effortInAll {
		return false
	}
	if hasFewSubsets(len(c.candidates), size) {
		c.tryCheapestSets(size)
		return c.best.emptied == size
	}
	// Exchange a node whose VM is left over for another, unless that leaves more over.
	set, others := c.bestSet()
	set, others = append(set, others[0]), others[1:]
	latest := c.consider(set, effortPerTriedVM)
	for mayGoOn := c.round(); !latest.works && len(others) > 0 && mayGoOn(); {
		out, in := c.random.IntN(len(set)), c.random.IntN(len(others))
		if len(latest.unplaced) > 0 && c.random.IntN(2) == 0 {
			home := c.homes[latest.unplaced[c.random.IntN(len(latest.unplaced))]].node
			out = max(0, slices.Index(set, home))
		}
		set[out], others[in] = others[in], set[out]
		if next := c.consider(set, effortPerTriedVM); c.packer.weight(next.unplaced) <= c.packer.weight(latest.unplaced) {
			latest = next
		} else {
			set[out], others[in] = others[in], set[out]
		}
	}
	return latest.works
}

// cheapen looks for as large a set that costs less.
func (c *consolidator) cheapen() {
	if c.best.emptied == 0 {
		return
	}
	c.tryCheapestSets(c.best.emptied)
	for mayGoOn := c.round(); c.exchangeForCheaper(mayGoOn); {
	}
}

func (c *consolidator) exchangeForCheaper(mayGoOn func() bool) (found bool) {
	set, others := c.bestSet()
	before := c.best.moveCost
	for out, costly := range slices.Backward(set) {
		for _, cheap := range others {
			if c.costs[cheap] >= c.costs[costly] || !mayGoOn() {
				break
			}
			set[out] = cheap
			if c.consider(set, effortPerTriedVM/20).works && c.best.moveCost < before {
				return true
			}
		}
		set[out] = costly
	}
	return false
}

// tryCheapestSets goes through the sets of a size in order of their cost, until none that is left could beat the best.
func (c *consolidator) tryCheapestSets(size int) {
	mayGoOn := c.round()
	for set, least := range cheapestSubsets(pick(c.costs, c.candidates), size) {
		if !mayGoOn() || c.best.emptied == size && least >= c.best.moveCost {
			return
		}
		c.consider(pick(c.candidates, set), effortPerTriedVM)
	}
}

func (c *consolidator) whyStays(node int) Stay {
	if !slices.Contains(c.candidates, node) {
		return Stay{Reason: HasStuckVM}
	}
	if len(c.nodes)-c.best.emptied <= c.goal.Keep {
		return Stay{Reason: IsKept}
	}
	set, _ := c.bestSet()
	tried := c.try(append(set, node), 0)
	if len(tried.unplaced) == 0 {
		return Stay{Reason: IsSpare}
	}
	// One of its own VMs, or a stopped one, explains it best.
	isTelling := func(i int) bool { return c.homes[i].node == node || c.homes[i] == noOccupancy }
	at := max(0, slices.IndexFunc(tried.unplaced, isTelling))
	return Stay{Reason: LacksRoom, Miss: c.miss(tried.relocation, tried.unplaced[at])}
}
