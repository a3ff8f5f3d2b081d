package placement

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file finds room for the VMs of nodes that are to be emptied.

// ExitMethod is how a VM can leave its node.
type ExitMethod int

const (
	// Stuck means that it cannot.
	Stuck ExitMethod = iota
	ByLiveMove
	ByRestart
	// ByBestFit is a restart that no affinity steers, so the VM lands where Google puts it.
	ByBestFit
	// AlreadyStopped is for a VM that is on no node, and needs room to start.
	AlreadyStopped
)

// Evictee is a VM whose room matters when nodes are emptied.
type Evictee struct {
	fleet.Ref
	// Need has the affinities that the VM's owner gave it.
	Need       Need
	ExitMethod ExitMethod
	// Unit is the same for VMs that must not go to one node, and Excluded has the nodes on which its partners run.
	// Its own node is never excluded.
	Unit     string
	Excluded []NodeRef
}

// Transfer is a VM's move, with the VM by index.
type Transfer struct {
	Evictee int
	To      NodeRef
}

// Miss is a VM that has no node to go to.
type Miss struct {
	Evictee int
	Closest NearMiss
	// BesidePartner is set if only its partners are in the way.
	BesidePartner bool
}

// Evacuation says where the VMs go, in an order in which they can.
type Evacuation struct {
	Transfers []Transfer
	Misses    []Miss
}

// Evacuate moves the VMs of some nodes to the others. It counts on no autoscaler, since a pin cannot name a node that is yet to come.
func Evacuate(groups []*fleet.NodeGroup, evictees []Evictee, nodes fleet.NodeSet) Evacuation {
	e := newEvacuator(groups, evictees)
	leaving := make([]bool, len(e.nodes))
	for i, n := range e.nodes {
		leaving[i] = slices.Contains(nodes[n.group.Ref], n.name)
	}
	// A node that is not ready is not usable, and its VMs need room all the same.
	var movers []int
	for i, evictee := range evictees {
		if evictee.ExitMethod != Stuck {
			movers = append(movers, i)
		}
	}
	return e.describe(e.relocate(leaving, movers, EffortFor(len(movers), len(movers))/10))
}

// evacuator tries out sets of nodes to empty.
type evacuator struct {
	*usableNodes
	evictees []Evictee
	homes    []occupancy
	// demands leave out the nodes of each VM's partners, and unrestricted do not.
	demands, unrestricted []demand
	packer                *packer
	// spent counts the steps that all tries have taken.
	spent Effort
}

func newEvacuator(groups []*fleet.NodeGroup, evictees []Evictee) *evacuator {
	fixed := make([]*fleet.NodeGroup, len(groups))
	for i, group := range groups {
		fixed[i] = new(*group)
		fixed[i].MaxNodes = 0
	}
	return evacuatorOn(newUsableNodes(fixed), evictees)
}

func evacuatorOn(b *usableNodes, evictees []Evictee) *evacuator {
	e, sets := &evacuator{usableNodes: b, evictees: evictees}, spreadSets{}
	for _, evictee := range evictees {
		d := b.demand(evictee.Need, evictee.Need.key())
		if d.class == nil {
			d.class = b.classOf(func(node) bool { return false })
		}
		e.homes, e.unrestricted = append(e.homes, b.occupancyOf(evictee.Ref)), append(e.unrestricted, d)
		if len(evictee.Excluded) > 0 {
			home := b.occupancyOf(evictee.Ref).node
			d.class = b.classOf(func(n node) bool {
				isHome := home != nowhere && n.nodeRef() == b.nodes[home].nodeRef()
				return evictee.Need.allows(n) && (isHome || !slices.Contains(evictee.Excluded, n.nodeRef()))
			})
		}
		d.spreadSet = sets.of(evictee.Unit)
		e.demands = append(e.demands, d)
	}
	e.packer = newPacker(e.demands, b.largestNode(), 0, 0)
	return e
}

func (n node) nodeRef() NodeRef { return NodeRef{n.group.Ref, n.name} }

// relocation is one try.
type relocation struct {
	leaving []bool
	// steered are the restarts that go by best fit, in order, and landings the nodes that they get.
	steered, landings []int
	// bins are the nodes that stay, with the other VMs that go there.
	bins     []bin
	unplaced []int
}

// relocate finds the movers room on the nodes that stay. With no effort it tries only the obvious way.
func (e *evacuator) relocate(leaving []bool, movers []int, effort Effort) *relocation {
	r, free := &relocation{leaving: leaving}, slices.Clone(e.free)
	var steered, packed []int
	for _, i := range movers {
		if e.evictees[i].ExitMethod == ByBestFit {
			steered = append(steered, i)
		} else {
			packed = append(packed, i)
		}
	}
	e.steer(r, free, steered)
	for node := range e.nodes {
		if !leaving[node] {
			r.bins = append(r.bins, bin{node: node, room: free[node]})
		}
	}
	r.unplaced = append(r.unplaced, e.pack(r.bins, packed, effort)...)
	return r
}

// steer restarts VMs one by one, the largest first, and again for as long as that lets another leave.
func (e *evacuator) steer(r *relocation, free room, waiting []int) {
	e.packer.heaviestFirst(waiting)
	for before := -1; before < len(r.steered); {
		before = len(r.steered)
		waiting = slices.DeleteFunc(waiting, func(i int) bool {
			e.spent += Effort(len(e.nodes))
			free.vacate(e.homes[i])
			node := e.bestFit(free, e.unrestricted[i], weighings[0])
			if node == nowhere || r.leaving[node] || e.mayMeetPartner(r, free, i) {
				free.occupy(e.homes[i])
				return false
			}
			free.take(node, e.demands[i].shape)
			r.steered, r.landings = append(r.steered, i), append(r.landings, node)
			return true
		})
	}
	r.unplaced = waiting
}

// mayMeetPartner reports whether a partner's node has room for a VM. Best fit is too little to rely on for that.
func (e *evacuator) mayMeetPartner(r *relocation, free room, i int) bool {
	d := &e.unrestricted[i]
	for k, other := range r.steered {
		if set := e.demands[i].spreadSet; set != 0 && e.demands[other].spreadSet == set && d.fits(r.landings[k], free[r.landings[k]]) {
			return true
		}
	}
	isPartners := func(node int) bool { return !e.demands[i].class.allows[node] && d.fits(node, free[node]) }
	return len(e.evictees[i].Excluded) > 0 && slices.ContainsFunc(d.class.nodes, isPartners)
}

// pack fills empty bins by best fit, the hardest VMs first, and searches on if that leaves some over.
func (e *evacuator) pack(bins []bin, items []int, effort Effort) (unplaced []int) {
	e.spent += Effort(len(items)*len(bins) + len(e.nodes))
	items = slices.Clone(items)
	e.packer.heaviestFirst(items)
	const few = 2
	confinement := func(i int) int { return min(len(e.demands[i].class.nodes), few+1) }
	slices.SortStableFunc(items, func(a, b int) int { return confinement(a) - confinement(b) })
	filled := slices.Clone(bins)
	for _, i := range items {
		d, best := &e.demands[i], nowhere
		for k := range filled {
			b := &filled[k]
			if d.obstacle(b.node, b.room, b.present) == NoObstacle && (best == nowhere || e.isTighter(b, &filled[best])) {
				best = k
			}
		}
		if best == nowhere {
			unplaced = append(unplaced, i)
			continue
		}
		bins[best].items, filled[best] = append(bins[best].items, i), e.packer.with(filled[best], i)
	}
	return e.searchOn(e.packer, bins, unplaced, effort)
}

func (e *evacuator) isTighter(b, other *bin) bool {
	if own, others := e.nodes[b.node].future(), e.nodes[other.node].future(); own != others {
		return others
	}
	return cmp.Or(b.room.CPUs-other.room.CPUs, b.room.MemoryMB-other.room.MemoryMB) < 0
}

func (e *evacuator) searchOn(p *packer, bins []bin, unplaced []int, effort Effort) []int {
	mayFit := func(i int) bool {
		return slices.ContainsFunc(bins, func(b bin) bool { return p.demands[i].fits(b.node, b.room) })
	}
	if effort == 0 || !slices.ContainsFunc(unplaced, mayFit) {
		return unplaced
	}
	p.steps = int(effort)
	unplaced = p.relocate(bins, unplaced)
	e.spent += effort - Effort(p.steps)
	return unplaced
}

// left is the room on each node that stays once the VMs have moved. The other nodes have none.
func (e *evacuator) left(r *relocation) room {
	free := make(room, len(e.nodes))
	for _, b := range r.bins {
		free[b.node] = b.room.Minus(e.packer.total(b.items))
	}
	return free
}

func (e *evacuator) describe(r *relocation) (evacuation Evacuation) {
	var makingRoom, others []Transfer
	for k, i := range r.steered {
		others = append(others, Transfer{i, e.nodes[r.landings[k]].nodeRef()})
	}
	for _, b := range r.bins {
		for _, i := range b.items {
			switch home, transfer := e.homes[i].node, (Transfer{i, e.nodes[b.node].nodeRef()}); {
			case home == b.node || e.evictees[i].ExitMethod == AlreadyStopped:
			case home != nowhere && !r.leaving[home]:
				makingRoom = append(makingRoom, transfer)
			default:
				others = append(others, transfer)
			}
		}
	}
	slices.SortFunc(others[len(r.steered):], func(a, b Transfer) int { return a.Evictee - b.Evictee })
	evacuation.Transfers = append(makingRoom, others...)
	for _, i := range slices.Sorted(slices.Values(r.unplaced)) {
		evacuation.Misses = append(evacuation.Misses, e.miss(r, i))
	}
	return evacuation
}

func (e *evacuator) miss(r *relocation, i int) Miss {
	d, free := e.unrestricted[i], e.left(r)
	staying := slices.DeleteFunc(slices.Clone(d.class.nodes), func(node int) bool { return r.leaving[node] })
	d.class = &class{allows: d.class.allows, nodes: staying}
	miss := Miss{Evictee: i, Closest: e.closest(free, d)}
	hasPartners := len(e.evictees[i].Excluded) > 0 || e.demands[i].spreadSet != 0
	miss.BesidePartner = hasPartners && miss.Closest.Obstacle == NoObstacle
	return miss
}
