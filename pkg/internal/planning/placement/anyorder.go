package placement

import (
	"math"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file proves that starts cannot be refused, whatever their order and whichever fitting
// node each one gets. The tests are sufficient, not necessary: a false answer only makes a run narrower.

// competitor is a VM that competes for room. At any moment it is on its target, or back home, or on neither.
type competitor struct{ to, back demand }

// shapeOn is the most that the competitor can take of a class's nodes.
func (r competitor) shapeOn(c *class) (shape fleet.Shape) {
	for _, d := range []demand{r.to, r.back} {
		if c.overlaps(d.class) {
			shape = shape.Max(d.shape)
		}
	}
	return shape
}

// competitors counts the VMs of each kind. The zero value has none.
type competitors struct {
	kinds  []competitor
	counts []int
	places map[competitor]int
}

func (rs *competitors) add(r competitor) {
	if r.to.class == nil && r.back.class == nil {
		return
	}
	// Equal VMs tend to come together, which spares the map.
	place := len(rs.kinds) - 1
	if place < 0 || rs.kinds[place] != r {
		place = rs.placeOf(r)
	}
	rs.counts[place]++
}

func (rs *competitors) placeOf(r competitor) int {
	place, known := rs.places[r]
	if known {
		return place
	}
	if rs.places == nil {
		rs.places = map[competitor]int{}
	}
	rs.places[r] = len(rs.kinds)
	rs.kinds, rs.counts = append(rs.kinds, r), append(rs.counts, 0)
	return rs.places[r]
}

// safeInAnyOrder reports whether every competitor finds a node, on its target and on its way back.
func (rs *competitors) safeInAnyOrder(free room) bool {
	competitions := map[*class]*competition{}
	for _, r := range rs.kinds {
		for _, d := range []demand{r.to, r.back} {
			if d.class == nil {
				continue
			}
			if competitions[d.class] == nil {
				competitions[d.class] = rs.competitionOn(free, d.class)
			}
			if !competitions[d.class].leavesRoom(free, r, d) {
				return false
			}
		}
	}
	return true
}

// competition sums up the competitors that can land on the nodes of one class.
type competition struct {
	total fleet.Shape
	// scale is what counts as a whole node when competitors are weighed.
	scale [5]int
	// grain is the greatest common divisor of each amount.
	grain [5]int
	// weight sums each competitor's largest share of a node.
	weight float64
	// fitsAsCopies says that the nodes hold one copy of the largest shape for each competitor.
	fitsAsCopies bool
}

func (rs *competitors) competitionOn(free room, c *class) *competition {
	var scale, largest fleet.Shape
	for _, i := range c.nodes {
		scale = scale.Max(free[i])
	}
	gathered := &competition{scale: scale.Amounts()}
	for place, r := range rs.kinds {
		shape, count := r.shapeOn(c), rs.counts[place]
		largest = largest.Max(shape)
		gathered.weight += float64(count) * gathered.weigh(shape)
		gathered.total = gathered.total.Plus(shape.Times(count))
		for _, d := range []demand{r.to, r.back} {
			if c.overlaps(d.class) {
				gathered.refineGrain(d.shape)
			}
		}
	}
	copies := 0
	for _, i := range c.nodes {
		copies += Copies(free[i], largest)
		if copies >= gathered.total.VMs {
			gathered.fitsAsCopies = true
			break
		}
	}
	return gathered
}

func (c *competition) refineGrain(shape fleet.Shape) {
	for k, amount := range shape.Amounts() {
		c.grain[k] = gcd(c.grain[k], amount)
	}
}

func (c *competition) weigh(shape fleet.Shape) float64 {
	heaviest := 0.0
	for k, amount := range shape.Amounts() {
		heaviest = max(heaviest, share(amount, c.scale[k]))
	}
	return heaviest
}

// leavesRoom reports whether a demand of one of the competitors finds a node, wherever the others land.
// It does if they weigh too little to fill each of its nodes past the point where it fits.
func (c *competition) leavesRoom(free room, own competitor, d demand) bool {
	if c.fitsAsCopies {
		return true
	}
	const rounding = 1e-9
	others := c.weight - c.weigh(own.shapeOn(d.class)) + rounding
	toShutOut := 0.0
	for _, i := range d.class.nodes {
		if !d.fits(i, free[i]) {
			continue
		}
		toShutOut += c.weightToFill(free[i], d.shape)
		if others < toShutOut {
			return true
		}
	}
	return false
}

// weightToFill is the least that has to land on a node before the shape no longer fits there.
func (c *competition) weightToFill(free, shape fleet.Shape) float64 {
	total, own := c.total.Amounts(), shape.Amounts()
	cheapest := math.Inf(1)
	for k, available := range free.Amounts() {
		if own[k] > 0 && total[k] > available {
			overflow := ((available-own[k])/c.grain[k] + 1) * c.grain[k]
			cheapest = min(cheapest, share(overflow, c.scale[k]))
		}
	}
	return cheapest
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
