package placement

import (
	"cmp"
	"iter"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// wideOrder orders the items of one capacity domain so that they need no narrowing, if it can. The order
// given is kept where any order is safe, unless another takes fewer rounds.
func (p *problem) wideOrder(free room, items []int, canaries int) (order []int, found bool) {
	// The canaries are the user's choice, and should not become the largest VMs.
	first, _ := slices.BinarySearch(items, canaries)
	withCanaries := func(rest []int) []int { return slices.Concat(items[:first], rest) }
	if p.fitInAnyOrder(free, nil, items) {
		if !p.orderAffectsSpeed(items) {
			return items, true
		}
		rest := items[first:]
		return p.quickestFirst(free, items, withCanaries(p.longGroupsFirst(rest)), withCanaries(p.largeFirst(rest, false)))[0], true
	}
	var orders [][]int
	for rest := range p.fittingOrders(items[first:]) {
		orders = append(orders, withCanaries(rest))
	}
	for _, order := range p.quickestFirst(free, orders...) {
		if p.restWillFit(free, nil, order) {
			return order, true
		}
	}
	if first == 0 {
		return nil, false
	}
	return p.wideOrder(free, items, 0)
}

// fittingOrders yields the orders in which the items are most likely to fit.
func (p *problem) fittingOrders(items []int) iter.Seq[[]int] {
	return func(yield func([]int) bool) {
		if yield(p.largeFirst(items, false)) && len(p.classesOf(items)) > 1 && yield(p.largeFirst(items, true)) && p.width > 1 {
			yield(p.smallBesideConfined(items))
		}
	}
}

// smallBesideConfined fills the rounds of the VMs that have few nodes with the smaller of the others.
// Large ones could take all of those nodes between them, and so would have to wait.
func (p *problem) smallBesideConfined(items []int) (order []int) {
	isConfined := p.confinedAmong(items)
	for _, wave := range p.waves(p.largeFirst(items, true)) {
		goesFirst := func(i int) bool { return isConfined(i) || p.items[i].Line != "" }
		others := slices.DeleteFunc(slices.Clone(wave), goesFirst)
		first := slices.DeleteFunc(slices.Clone(wave), func(i int) bool { return !goesFirst(i) })
		gaps := 0
		if len(first) > 0 {
			gaps = (slices.Max(p.roundsOf(first))+1)*p.width - len(first)
		}
		large := len(others) - min(gaps, len(others)/2)
		order = append(order, p.inRounds(slices.Concat(first, others[large:], others[:large]))...)
	}
	return order
}

// orderAffectsSpeed reports whether one safe order can be slower than another. Only partners and ways back make it so.
func (p *problem) orderAffectsSpeed(items []int) bool {
	matters := func(i int) bool { return p.items[i].Line != "" || p.backs[i].class != nil }
	return p.width != 1 && slices.ContainsFunc(items, matters)
}

// quickestFirst sorts orders by the rounds that they take.
func (p *problem) quickestFirst(free room, orders ...[]int) [][]int {
	if len(orders) == 1 || p.width == 1 {
		return orders
	}
	rounds := make([]int, len(orders))
	for k, order := range orders {
		if k > 0 && slices.Equal(order, orders[k-1]) {
			rounds[k] = rounds[k-1]
			continue
		}
		rounds[k], _ = p.simulate(free, nil, p.inRounds(order), weighings[0], inTurn)
	}
	return pick(orders, sortedBy(indices(len(orders)), rounds))
}

// largeFirst puts the large VMs of each wave first, since small ones fit in the gaps that they leave.
// With confinedFirst, all that may use only some of the nodes go before those that could fill them.
// The items must come with partners in their order, which is kept.
func (p *problem) largeFirst(items []int, confinedFirst bool) []int {
	demands := pick(p.demands, items)
	for place, i := range items {
		demands[place].shape = demands[place].shape.Max(p.awaitedBy[i])
	}
	weights := newPacker(demands, p.largestNode(), 0, 0).weights
	if confinedFirst {
		p.favourConfined(items, weights)
	}
	// A VM is as urgent as the largest partner that has to wait for it.
	for place, next := range slices.Backward(p.nextPartners(items)) {
		if next != nowhere {
			weights[place] = max(weights[place], weights[next])
		}
	}
	places := indices(len(items))
	slices.SortStableFunc(places, func(a, b int) int {
		return cmp.Or(p.items[items[a]].Wave-p.items[items[b]].Wave, cmp.Compare(weights[b], weights[a]))
	})
	return p.longGroupsFirst(pick(items, places))
}

// noteFollowers finds the largest partner that waits for each item, which may be in another capacity domain.
func (p *problem) noteFollowers() {
	p.awaitedBy = map[int]fleet.Shape{}
	for i, next := range slices.Backward(p.nextPartners(indices(len(p.items)))) {
		if next != nowhere {
			p.awaitedBy[i] = p.awaitedBy[next].Max(p.demands[next].shape)
		}
	}
}

func (p *problem) favourConfined(items []int, weights []float64) {
	isConfined, heaviest := p.confinedAmong(items), slices.Max(weights)
	for place, i := range items {
		if isConfined(i) {
			weights[place] += heaviest
		}
	}
}

// confinedAmong tells which items may use fewer nodes than others may.
func (p *problem) confinedAmong(items []int) func(item int) bool {
	widest := 0
	for _, c := range p.classesOf(items) {
		widest = max(widest, len(c.nodes))
	}
	return func(i int) bool { return p.demands[i].class != nil && len(p.demands[i].class.nodes) < widest }
}

func pick[T any](items []T, places []int) []T {
	picked := make([]T, len(places))
	for k, place := range places {
		picked[k] = items[place]
	}
	return picked
}

// nextPartners gives, for each place in an order, the place of the next partner in the same wave.
func (p *problem) nextPartners(order []int) []int {
	next, later := slices.Repeat([]int{nowhere}, len(order)), map[string]int{}
	for place, i := range slices.Backward(order) {
		set := p.items[i].Line
		if set == "" {
			continue
		}
		if at, has := later[set]; has && p.items[order[at]].Wave == p.items[i].Wave {
			next[place] = at
		}
		later[set] = place
	}
	return next
}

// waves cuts an order into its waves.
func (p *problem) waves(order []int) (waves [][]int) {
	for len(order) > 0 {
		end := 1
		for end < len(order) && p.items[order[end]].Wave == p.items[order[0]].Wave {
			end++
		}
		waves, order = append(waves, order[:end]), order[end:]
	}
	return waves
}

// longGroupsFirst brings a VM forward if the partners that follow it would otherwise prolong its wave.
func (p *problem) longGroupsFirst(order []int) (hurried []int) {
	for _, wave := range p.waves(order) {
		followers, due := make([]int, len(wave)), indices(len(wave))
		lastRound := (len(wave) - 1) / p.width
		for place, next := range slices.Backward(p.nextPartners(wave)) {
			if next != nowhere {
				followers[place] = followers[next] + 1
				due[place] = min(place, (lastRound-followers[place])*p.width-1)
			}
		}
		places := sortedBy(indices(len(wave)), due)
		rounds := make([]int, len(wave))
		for k, round := range p.roundsOf(pick(wave, places)) {
			rounds[places[k]] = round
		}
		hurried = append(hurried, sortedBy(wave, rounds)...)
	}
	return hurried
}

// inRounds gives the order in which the items begin if every move takes as long: others pass one that waits for a partner.
func (p *problem) inRounds(order []int) (begun []int) {
	for _, wave := range p.waves(order) {
		begun = append(begun, sortedBy(wave, p.roundsOf(wave))...)
	}
	return begun
}

// roundsOf gives each item of a wave the first round that has a slot and follows its partners'.
func (p *problem) roundsOf(wave []int) []int {
	rounds, filled := make([]int, len(wave)), make([]int, len(wave)+1)
	afterPartner, firstOpen := map[string]int{}, 0
	for place, i := range wave {
		set := p.items[i].Line
		round := max(firstOpen, afterPartner[set])
		for filled[round] == p.width {
			round++
		}
		rounds[place] = round
		filled[round]++
		if set != "" {
			afterPartner[set] = round + 1
		}
		for filled[firstOpen] == p.width {
			firstOpen++
		}
	}
	return rounds
}

func sortedBy(items, keys []int) []int {
	places := indices(len(items))
	slices.SortStableFunc(places, func(a, b int) int { return keys[a] - keys[b] })
	return pick(items, places)
}
