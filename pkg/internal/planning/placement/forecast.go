package placement

import (
	"math/rand/v2"
	"slices"
	"sort"
)

// This file says whether the VMs that wait will still fit if the run keeps its full width. A wrong
// yes skips a VM and harms none, so a forecast serves where there is no proof.
// In each function, free does not count the VMs in flight, which have yet to land.

// fitInAnyOrder proves that the waiting VMs have room however they are started.
func (p *problem) fitInAnyOrder(free room, flying, waiting []int) bool {
	all := p.onTargets(slices.Concat(flying, waiting))
	competitions := map[*class]*competition{}
	for d := range p.lastOfEachDemand(waiting) {
		if competitions[d.class] == nil {
			competitions[d.class] = all.competitionOn(free, d.class)
		}
		if !competitions[d.class].leavesRoom(free, competitor{to: d}, d) {
			return false
		}
	}
	return true
}

// fitInThisOrder proves that those ahead of each waiting VM leave it room, wherever they land.
func (p *problem) fitInThisOrder(free room, flying, waiting []int) bool {
	ahead, last := p.onTargets(flying), p.lastOfEachDemand(waiting)
	for _, i := range waiting {
		d := p.demands[i]
		ahead.add(competitor{to: d})
		if at, needsRoom := last[d]; needsRoom && at == i && !ahead.competitionOn(free, d.class).leavesRoom(free, competitor{to: d}, d) {
			return false
		}
	}
	return true
}

// lastOfEachDemand gives the last of each kind of VM that needs new room. It has the most competitors ahead of it.
func (p *problem) lastOfEachDemand(order []int) map[demand]int {
	last := map[demand]int{}
	for _, i := range order {
		if p.demands[i].class != nil && !p.keepsItsRoom(i) {
			last[p.demands[i]] = i
		}
	}
	return last
}

// onTargets gives the competitors that the items are if their moves end well.
func (p *problem) onTargets(items []int) *competitors {
	moved := &competitors{}
	for _, i := range items {
		moved.add(competitor{to: p.demands[i]})
	}
	return moved
}

// restWillFit proves, or else forecasts, that the waiting VMs have room in this order.
func (p *problem) restWillFit(free room, flying, waiting []int) bool {
	return p.fitInThisOrder(free, flying, waiting) || p.simulationsFit(free, flying, waiting)
}

// A landingOrder gives the order in which the starts of one round land.
type landingOrder func(round []int)

func inTurn([]int) {}

// simulationsFit forecasts that the waiting VMs have room in this order.
func (p *problem) simulationsFit(free room, flying, waiting []int) bool {
	// A small fleet has few rounds to shuffle, and costs little to simulate, so it is shuffled more often.
	const mostShuffles, vmsShuffled = 8, 200
	shuffles := 1
	if p.width > 1 {
		shuffles = min(mostShuffles, max(1, vmsShuffled/max(1, len(waiting))))
	}
	if p.passSimulations(free, flying, waiting, wideMargin, shuffles) {
		return true
	}
	// Waves and partners keep a packing from being started node by node, so that the only other
	// way is one VM at a time. For a fleet that this would keep for hours, many more simulations stand in for the margin.
	const manyVMs, manyShuffles = 50, 5
	if p.width == 1 || len(p.items) < manyVMs {
		return false
	}
	inOneWave := p.items[waiting[0]].Wave == p.items[waiting[len(waiting)-1]].Wave
	hasPartners := slices.ContainsFunc(p.nextPartners(waiting), func(next int) bool { return next != nowhere })
	return (!inOneWave || hasPartners) && p.passSimulations(free, flying, waiting, slimMargin, manyShuffles)
}

func (p *problem) passSimulations(free room, flying, waiting []int, margin marginSize, shuffles int) bool {
	tighter, hasMargin := p.lessMargin(free, flying, waiting, margin)
	if !hasMargin || !p.fitEveryWay(tighter, flying, waiting, shuffles) {
		return false
	}
	// The margin makes a node fuller than it is, which can draw a VM away from where it would do harm.
	return slices.Equal(tighter, free) || p.fitEveryWay(free, flying, waiting, shuffles)
}

// fitEveryWay plays the run through with each way of weighing nodes, its starts landing at random, smallest first and in turn.
func (p *problem) fitEveryWay(free room, flying, waiting []int, shuffles int) bool {
	random := rand.New(rand.NewPCG(0, 3))
	var shuffle landingOrder = func(round []int) {
		random.Shuffle(len(round), func(a, b int) { round[a], round[b] = round[b], round[a] })
	}
	smallestFirst := func(round []int) {
		slices.SortStableFunc(round, func(a, b int) int { return p.demands[a].shape.CPUs - p.demands[b].shape.CPUs })
	}
	// Those in flight stay first, and their partners fall back.
	waiting = p.inRounds(slices.Concat(flying, waiting))[len(flying):]
	for k, weigh := range weighings {
		landingOrders := slices.Repeat([]landingOrder{shuffle}, shuffles)
		// The first two put vCPUs and memory first, and the others lie between them.
		if k < 2 && p.width > 1 {
			landingOrders = append(landingOrders, smallestFirst, inTurn)
		}
		for _, landing := range landingOrders {
			if _, fits := p.simulate(free, flying, waiting, weigh, landing); !fits {
				return false
			}
		}
	}
	return true
}

// simulate admits the waiting VMs round by round, as a run would, and lands each round by best fit.
// Those in flight are part of the first round, since the next to begin may overtake them.
func (p *problem) simulate(free room, flying, waiting []int, weigh weighing, landing landingOrder) (rounds int, fits bool) {
	free, fits = slices.Clone(free), true
	for ; fits && len(flying)+len(waiting) > 0; rounds++ {
		size := p.nextRound(free, flying, waiting)
		if size == 1 && len(flying) == 0 {
			_, fits = p.start(free, waiting[0], weigh)
		} else {
			free = p.without(free, waiting[:size])
			round := slices.Concat(flying, waiting[:size])
			landing(round)
			fits = !slices.ContainsFunc(round, func(i int) bool { _, landed := p.land(free, i, weigh); return !landed })
		}
		flying, waiting = nil, waiting[size:]
	}
	return rounds + len(waiting), fits
}

// nextRound counts the first waiting VMs that may join those in flight: if there are none, at least one.
func (p *problem) nextRound(free room, flying, waiting []int) int {
	round := slices.Clone(flying)
	for _, i := range waiting {
		next := &p.items[i]
		cannotJoin := func(other int) bool { return next.Line != "" && p.items[other].Line == next.Line }
		if len(round) >= p.width || len(round) > 0 && next.Wave != p.items[round[0]].Wave || slices.ContainsFunc(round, cannotJoin) {
			break
		}
		round = append(round, i)
	}
	unsafe := func(joining int) bool {
		together := round[:len(flying)+joining]
		return joining > 0 && len(together) > 1 && !p.inFlight(together).safeInAnyOrder(p.without(free, waiting[:joining]))
	}
	size := len(round) - len(flying)
	if !unsafe(size) {
		return size
	}
	return sort.Search(size, unsafe) - 1
}
