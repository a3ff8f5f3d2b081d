package placement

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// The search is bounded by steps taken, not by time, so that results repeat.
const (
	stepsPerFill     = 30_000
	stepsPerRefill   = 1_500
	candidatesAtOnce = 160
	unplacedAtOnce   = 24
)

// bin is a node and the demands assigned to it.
type bin struct {
	node  int
	room  fleet.Shape
	items []int
	// present lists the spread sets that had a member on the node before the packing began.
	present []spreadSet
}

// packer searches for an assignment of demands to bins.
type packer struct {
	demands []demand
	// weights say how much it is worth to find room for each demand.
	weights []float64
	random  *rand.Rand
	steps   int
}

func newPacker(demands []demand, size fleet.Shape, seed uint64, steps int) *packer {
	var total fleet.Shape
	for _, d := range demands {
		total = total.Plus(d.shape)
	}
	// A resource is priced by its scarcity, so a plentiful one hardly counts.
	var prices [5]float64
	whole := size.Amounts()
	for k, amount := range total.Amounts() {
		prices[k] = share(amount, whole[k])
	}
	scarcest := max(slices.Max(prices[:]), math.SmallestNonzeroFloat64)
	p := &packer{demands: demands, weights: make([]float64, len(demands)), random: rand.New(rand.NewPCG(seed, 1)), steps: steps}
	for i, d := range demands {
		for k, amount := range d.shape.Amounts() {
			p.weights[i] += math.Pow(prices[k]/scarcest, 8) * share(amount, whole[k])
		}
	}
	return p
}

func (p *packer) heaviestFirst(items []int) {
	slices.SortStableFunc(items, func(a, b int) int { return cmp.Compare(p.weights[b], p.weights[a]) })
}

func (p *packer) weight(items []int) float64 {
	sum := 0.0
	for _, i := range items {
		sum += p.weights[i]
	}
	return sum
}

func (p *packer) total(items []int) fleet.Shape {
	var total fleet.Shape
	for _, i := range items {
		total = total.Plus(p.demands[i].shape)
	}
	return total
}

// with returns the bin as it is once the items are on it for good.
func (p *packer) with(b bin, items ...int) bin {
	b.room, b.present = b.room.Minus(p.total(items)), slices.Clone(b.present)
	for _, i := range items {
		b.present = append(b.present, p.demands[i].spreadSet)
	}
	return b
}

func (p *packer) suited(b bin, items []int) []int {
	suited := make([]int, 0, len(items))
	for _, i := range items {
		if p.demands[i].obstacle(b.node, b.room, b.present) == NoObstacle {
			suited = append(suited, i)
		}
	}
	return suited
}

// subsetSearch looks for the heaviest subset of candidates that fits.
type subsetSearch struct {
	*packer
	node       int
	present    []spreadSet
	candidates []int
	// rest[i] is the weight of candidates[i:].
	rest []float64
	// enough ends the search once no more than this is left free.
	enough       *fleet.Shape
	allowance    int
	chosen, best []int
	bestWeight   float64
}

func (p *packer) bestSubset(b bin, candidates []int, enough *fleet.Shape, allowance int) []int {
	s := subsetSearch{
		packer: p, node: b.node, present: slices.Clone(b.present),
		candidates: candidates, rest: make([]float64, len(candidates)+1), enough: enough, allowance: allowance,
	}
	for i := len(candidates) - 1; i >= 0; i-- {
		s.rest[i] = s.rest[i+1] + p.weights[candidates[i]]
	}
	s.extend(0, b.room, 0)
	return s.best
}

func (s *subsetSearch) extend(from int, free fleet.Shape, weight float64) {
	good := s.enough != nil && s.enough.Holds(free)
	if good || weight > s.bestWeight {
		s.best, s.bestWeight = append(s.best[:0], s.chosen...), weight
	}
	if good {
		s.allowance = 0
	}
	for i := from; i < len(s.candidates) && s.allowance > 0 && weight+s.rest[i] > s.bestWeight; i++ {
		s.allowance--
		s.steps--
		item := s.candidates[i]
		d := &s.demands[item]
		if d.obstacle(s.node, free, s.present) != NoObstacle || i > from && s.isTried(d, &s.demands[s.candidates[i-1]]) {
			continue
		}
		s.chosen, s.present = append(s.chosen, item), append(s.present, d.spreadSet)
		s.extend(i+1, free.Minus(d.shape), weight+s.weights[item])
		s.chosen, s.present = s.chosen[:len(s.chosen)-1], s.present[:len(s.present)-1]
	}
}

// isTried reports whether the previous candidate, in the same place, has shown all that this one could.
func (s *subsetSearch) isTried(d, previous *demand) bool {
	return d.shape == previous.shape && (previous.spreadSet == 0 || previous.spreadSet == d.spreadSet)
}

// fill packs one empty bin around the heaviest unplaced demand, wasting no more
// than enough if it can. It returns those still unplaced, heaviest first.
func (p *packer) fill(b *bin, unplaced []int, enough fleet.Shape) []int {
	suited := p.suited(*b, unplaced)
	if len(suited) == 0 {
		return unplaced
	}
	first, others := suited[0], suited[1:]
	sample := others
	if len(others) > candidatesAtOnce {
		sample = make([]int, candidatesAtOnce)
		for i := range sample {
			sample[i] = others[i*len(others)/candidatesAtOnce]
		}
	}
	b.items = append(p.bestSubset(p.with(*b, first), sample, &enough, stepsPerFill), first)
	filled := p.with(*b, b.items...)
	for _, i := range others {
		if p.demands[i].obstacle(b.node, filled.room, filled.present) == NoObstacle && !slices.Contains(b.items, i) {
			b.items, filled = append(b.items, i), p.with(filled, i)
		}
	}
	return without(unplaced, b.items)
}

func without(items, taken []int) []int {
	return slices.DeleteFunc(items, func(i int) bool { return slices.Contains(taken, i) })
}

// affordableWaste is each remaining bin's share of the room that will stay free.
func affordableWaste(available, wanted fleet.Shape, bins int) fleet.Shape {
	spare := available.Minus(wanted).Max(fleet.Shape{})
	return fleet.Shape{CPUs: spare.CPUs / bins, MemoryMB: spare.MemoryMB / bins, VMs: available.VMs, GPUs: spare.GPUs / bins, LocalSSDGB: available.LocalSSDGB}
}

// fillAll fills the bins in order and returns the demands left unplaced.
func (p *packer) fillAll(bins []bin, items []int) []int {
	unplaced := slices.Clone(items)
	p.heaviestFirst(unplaced)
	var available fleet.Shape
	for _, b := range bins {
		available = available.Plus(b.room)
	}
	for i := range bins {
		unplaced = p.fill(&bins[i], unplaced, affordableWaste(available, p.total(unplaced), len(bins)-i))
		available = available.Minus(bins[i].room)
	}
	return unplaced
}

// relocate repacks a few bins at a time until nobody is unplaced or the steps
// run out. Demands that stay unplaced gain weight, which shakes the search out
// of dead ends. It returns those still unplaced.
func (p *packer) relocate(bins []bin, unplaced []int) []int {
	base := slices.Clone(p.weights)
	defer copy(p.weights, base)
	heaviest := slices.Max(append(base, 0))
	for round := 1; len(unplaced) > 0 && len(bins) > 0 && p.steps > 0; round++ {
		unplaced = p.repackFew(bins, unplaced)
		if round%len(bins) == 0 {
			for _, i := range unplaced {
				// However small a partner is, it may have to displace the largest VM.
				gain := base[i]
				if p.demands[i].spreadSet != 0 {
					gain = heaviest
				}
				p.weights[i] += 0.05 * gain
			}
		}
		if round%(40*len(bins)) == 0 {
			copy(p.weights, base)
		}
	}
	return unplaced
}

func (p *packer) repackFew(bins []bin, unplaced []int) []int {
	const roundCost = 60
	p.steps -= roundCost
	p.random.Shuffle(len(unplaced), func(i, j int) { unplaced[i], unplaced[j] = unplaced[j], unplaced[i] })
	tried := min(len(unplaced), unplacedAtOnce)
	loose := slices.Clone(unplaced[:tried])
	var picked []int
	for range 1 + p.random.IntN(3) {
		if i := p.random.IntN(len(bins)); !slices.Contains(picked, i) {
			picked, loose = append(picked, i), append(loose, bins[i].items...)
		}
	}
	p.heaviestFirst(loose)
	contents := make([][]int, len(picked))
	for k, i := range picked {
		contents[k] = p.bestSubset(bins[i], p.suited(bins[i], loose), nil, stepsPerRefill)
		loose = without(loose, contents[k])
	}
	if p.weight(loose) > p.weight(unplaced[:tried])+1e-9 {
		return unplaced
	}
	for k, i := range picked {
		bins[i].items = contents[k]
	}
	return append(loose, unplaced[tried:]...)
}
