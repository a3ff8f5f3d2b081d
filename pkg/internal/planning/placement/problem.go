package placement

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// problem is a list of moves onto some nodes, in the order that the user gave.
type problem struct {
	*usableNodes
	items []Item
	// demands, backs and homes have each item's target, its way back and its present room.
	demands, backs []demand
	homes          []occupancy
	// awaitedBy has, where a plan is made, the largest of the partners that follow each item in its wave.
	awaitedBy map[int]fleet.Shape
	// width is how many moves may be in flight at once.
	width int
}

// needKeys are the keys of an item's two needs, which are too slow to make again for each reading.
type needKeys struct{ to, back string }

func keysOf(items []Item) []needKeys {
	keys := make([]needKeys, len(items))
	for i, item := range items {
		keys[i] = needKeys{item.To.key(), item.Back.key()}
	}
	return keys
}

func newProblem(b *usableNodes, items []Item, keys []needKeys, width int) *problem {
	p := &problem{
		usableNodes: b, items: items, width: max(1, width),
		demands: make([]demand, len(items)), backs: make([]demand, len(items)), homes: make([]occupancy, len(items)),
	}
	for i := range items {
		item := &items[i]
		p.demands[i], p.backs[i], p.homes[i] = b.demand(item.To, keys[i].to), b.demand(item.Back, keys[i].back), b.occupancyOf(item.Ref)
	}
	return p
}

// start lands one VM, freeing its old room. It changes nothing if there is no room.
func (p *problem) start(free room, item int, weigh weighing) (node int, fits bool) {
	// A live move holds its old room until it has the new one.
	live, home := p.items[item].Live, p.homes[item]
	if !live {
		free.vacate(home)
	}
	node, fits = p.land(free, item, weigh)
	switch {
	case live && fits:
		free.vacate(home)
	case !live && !fits:
		free.occupy(home)
	}
	return node, fits
}

// land gives room on its target to a VM that has none.
func (p *problem) land(free room, item int, weigh weighing) (node int, fits bool) {
	d := p.demands[item]
	if d.class == nil {
		return nowhere, true
	}
	node = p.homes[item].node
	if !p.staysLive(item) {
		node = p.bestFit(free, d, weigh)
	}
	free.occupy(occupancy{node, d.shape})
	return node, node != nowhere
}

// inFlight gives the competitors that the items are while they move.
func (p *problem) inFlight(items []int) *competitors {
	flying := &competitors{}
	for _, i := range items {
		if p.items[i].Live {
			// It is on two nodes at once.
			flying.add(competitor{to: p.demands[i]})
			flying.add(competitor{back: p.backs[i]})
		} else {
			flying.add(competitor{to: p.demands[i], back: p.backs[i]})
		}
	}
	return flying
}

// without is the free room once the items have left their nodes.
func (p *problem) without(free room, items []int) room {
	free = slices.Clone(free)
	for _, i := range items {
		free.vacate(p.homes[i])
	}
	return free
}

// keepsItsRoom reports whether the room that a VM has would also do for it afterwards.
func (p *problem) keepsItsRoom(item int) bool {
	home := p.homes[item]
	return home != noOccupancy && p.demands[item].class != nil && p.demands[item].fits(home.node, home.shape)
}

// staysLive reports whether a live move leaves its VM where it is, since its node matches the new affinities too.
// Google may move it all the same. If that finds no room, the VM keeps running.
func (p *problem) staysLive(item int) bool { return p.items[item].Live && p.keepsItsRoom(item) }
