package placement

import (
	"math"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// safeInAnyOrder reports whether every demand finds a node whatever the order
// of the starts and whichever fitting node each one gets. The tests are
// sufficient, not necessary: a false answer only makes a run narrower.
func safeInAnyOrder(free room, demands []demand) bool {
	counts := map[demand]int{}
	var distinct []demand
	for _, d := range demands {
		if d.class == nil {
			continue
		}
		if counts[d]++; counts[d] == 1 {
			distinct = append(distinct, d)
		}
	}
	crowds := map[*class]crowd{}
	for _, d := range distinct {
		rivals, known := crowds[d.class]
		if !known {
			rivals = gather(free, d.class, distinct, counts)
			crowds[d.class] = rivals
		}
		if !rivals.fitsAsCopies && !rivals.cannotShutOut(free, d) {
			return false
		}
	}
	return true
}

// crowd sums up the demands that can land on the nodes of one class.
type crowd struct {
	total fleet.Shape
	// scale is what counts as a whole node when demands are weighed.
	scale [5]int
	// grain is the greatest common divisor of each amount.
	grain [5]int
	// weight sums each demand's largest share of a node.
	weight float64
	// fitsAsCopies: the nodes hold one copy of the largest shape per demand.
	fitsAsCopies bool
}

func gather(free room, c *class, distinct []demand, counts map[demand]int) crowd {
	var scale, largest fleet.Shape
	for _, i := range c.nodes {
		scale = scale.Max(free[i])
	}
	rivals := crowd{scale: scale.Amounts()}
	overlaps := map[*class]bool{}
	for _, d := range distinct {
		if _, known := overlaps[d.class]; !known {
			overlaps[d.class] = slices.ContainsFunc(d.class.nodes, func(i int) bool { return c.allows[i] })
		}
		if !overlaps[d.class] && d.class != c {
			continue
		}
		largest = largest.Max(d.shape)
		rivals.weight += float64(counts[d]) * rivals.weigh(d.shape)
		rivals.total = rivals.total.Plus(d.shape.Times(counts[d]))
		for k, amount := range d.shape.Amounts() {
			rivals.grain[k] = gcd(rivals.grain[k], amount)
		}
	}
	copies := 0
	for _, i := range c.nodes {
		copies += Copies(free[i], largest)
	}
	rivals.fitsAsCopies = copies >= rivals.total.VMs
	return rivals
}

func (c crowd) weigh(shape fleet.Shape) float64 {
	heaviest := 0.0
	for k, amount := range shape.Amounts() {
		heaviest = max(heaviest, share(amount, c.scale[k]))
	}
	return heaviest
}

// cannotShutOut reports whether the others weigh too little to fill each of d's
// nodes past the point where d fits.
func (c crowd) cannotShutOut(free room, d demand) bool {
	const rounding = 1e-9
	total, own := c.total.Amounts(), d.shape.Amounts()
	needed := 0.0
	for _, i := range d.class.nodes {
		if !free[i].Holds(d.shape) {
			continue
		}
		cheapest := math.Inf(1)
		for k, available := range free[i].Amounts() {
			if own[k] > 0 && total[k] > available {
				overflow := ((available-own[k])/c.grain[k] + 1) * c.grain[k]
				cheapest = min(cheapest, share(overflow, c.scale[k]))
			}
		}
		needed += cheapest
	}
	return needed > 0 && c.weight-c.weigh(d.shape)+rounding < needed
}

// Copies is how many VMs of one shape fit in the free room.
func Copies(free, shape fleet.Shape) int {
	if !free.Holds(shape) {
		return 0
	}
	copies, available := math.MaxInt32, free.Amounts()
	for k, amount := range shape.Amounts() {
		if amount > 0 {
			copies = min(copies, available[k]/amount)
		}
	}
	return copies
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
