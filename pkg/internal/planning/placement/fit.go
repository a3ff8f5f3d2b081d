package placement

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Obstacle is why a node cannot take a VM.
type Obstacle int

// The obstacles, in the order in which they are looked for.
const (
	NoObstacle Obstacle = iota
	NotMatched
	TooManyVMs
	TooFewCPUs
	TooLittleMemory
	TooFewGPUs
	TooLittleSSD
	PartnerThere
)

// obstacle is the one test of whether a node takes a VM. present lists the spread sets that have a member on the node.
func (d *demand) obstacle(node int, free fleet.Shape, present []spreadSet) Obstacle {
	switch {
	case d.class != nil && !d.class.allows[node]:
		return NotMatched
	case free.VMs < d.shape.VMs:
		return TooManyVMs
	case free.CPUs < d.shape.CPUs:
		return TooFewCPUs
	case free.MemoryMB < d.shape.MemoryMB:
		return TooLittleMemory
	case free.GPUs < d.shape.GPUs:
		return TooFewGPUs
	case free.LocalSSDGB < d.shape.LocalSSDGB:
		return TooLittleSSD
	case d.spreadSet != 0 && slices.Contains(present, d.spreadSet):
		return PartnerThere
	}
	return NoObstacle
}

func (d *demand) fits(node int, free fleet.Shape) bool {
	return d.obstacle(node, free, nil) == NoObstacle
}

// A measure compares the spare room of two nodes, given their sizes.
type measure func(a, sizeA, b, sizeB fleet.Shape) int

func share(part, whole int) float64 { return float64(part) / float64(max(1, whole)) }

func byShares(combine func(cpus, memory float64) float64) measure {
	return func(a, sizeA, b, sizeB fleet.Shape) int {
		return cmp.Compare(
			combine(share(a.CPUs, sizeA.CPUs), share(a.MemoryMB, sizeA.MemoryMB)),
			combine(share(b.CPUs, sizeB.CPUs), share(b.MemoryMB, sizeB.MemoryMB)))
	}
}

func byCPUs(a, _, b, _ fleet.Shape) int   { return a.CPUs - b.CPUs }
func byMemory(a, _, b, _ fleet.Shape) int { return a.MemoryMB - b.MemoryMB }

var bySum = byShares(func(cpus, memory float64) float64 { return cpus + memory })

// A tieBreak ranks nodes that have as much to spare. The lowest rank wins.
type tieBreak func(node int) int

func firstWins(node int) int { return node }
func lastWins(node int) int  { return -node }

// scrambled stands for an order of nodes that has nothing to do with their names.
func scrambled(step int) tieBreak {
	const prime = 10007
	return func(node int) int { return (node + 1) * step % prime }
}

// weighing is one way in which Google might pick a node.
type weighing struct {
	measure measure
	rank    tieBreak
}

// weighings are the plausible readings of "least room to spare", which Google
// does not define. The first one predicts; the others test the prediction.
var weighings = []weighing{
	{func(a, _, b, _ fleet.Shape) int { return cmp.Or(a.CPUs-b.CPUs, a.MemoryMB-b.MemoryMB) }, firstWins},
	{func(a, _, b, _ fleet.Shape) int { return cmp.Or(a.MemoryMB-b.MemoryMB, a.CPUs-b.CPUs) }, scrambled(6181)},
	{byCPUs, firstWins}, {byCPUs, lastWins}, {byCPUs, scrambled(3823)},
	{byMemory, firstWins}, {byMemory, lastWins},
	{bySum, firstWins}, {bySum, lastWins},
	{byShares(func(cpus, memory float64) float64 { return min(cpus, memory) }), scrambled(7919)},
}

const nowhere = -1

// bestFit picks a node as Google would. The autoscaler adds a node only when
// no existing one fits.
func (b *usableNodes) bestFit(free room, d demand, weigh weighing) int {
	best := nowhere
	for _, i := range d.class.nodes {
		if d.fits(i, free[i]) && (best == nowhere || b.isBetter(i, best, free, d.shape, weigh)) {
			best = i
		}
	}
	return best
}

func (b *usableNodes) isBetter(node, other int, free room, shape fleet.Shape, weigh weighing) bool {
	own, others := b.nodes[node], b.nodes[other]
	if own.future() != others.future() {
		return others.future()
	}
	order := weigh.measure(free[node].Minus(shape), own.group.Size, free[other].Minus(shape), others.group.Size)
	return order < 0 || order == 0 && weigh.rank(node) < weigh.rank(other)
}
