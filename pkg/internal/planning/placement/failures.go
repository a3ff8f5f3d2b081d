package placement

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file asks what room is left for VMs that do not need it yet: stopped ones, and those of a node that fails.

// House finds nodes for VMs that are on none, all at once. It lists a transfer for each that fits, and a miss for each that
// does not. Moves, purchases, deletions and the audit all ask it whether earmarked room is there.
// The first senior of the needs never go without for the sake of the others.
func House(groups []*fleet.NodeGroup, needs []Need, senior int) Evacuation {
	b := newBoard(groups)
	return b.house(b.free, needs, senior)
}

func (b *board) house(free room, needs []Need, senior int) Evacuation {
	tenants := make([]Tenant, len(needs))
	for i, need := range needs {
		tenants[i] = Tenant{Need: need, Way: ByRestart}
	}
	// Use that a node does not name is seated under the empty name, which these tenants have too.
	unseated := *b
	unseated.seats, unseated.free = nil, free
	e, all := evacuatorOn(&unseated, tenants), indices(len(needs))
	noneLeave, effort := make([]bool, len(e.nodes)), EffortFor(len(needs), len(needs))/20
	together := e.describe(e.rehouse(noneLeave, all, effort))
	if senior == len(needs) || !slices.ContainsFunc(together.Misses, func(miss Miss) bool { return miss.Tenant < senior }) {
		return together
	}
	first := e.rehouse(noneLeave, all[:senior], effort)
	seniors := e.describe(first)
	unseated.free = e.left(first)
	juniors := e.describe(e.rehouse(noneLeave, all[senior:], effort))
	return Evacuation{Transfers: append(seniors.Transfers, juniors.Transfers...), Misses: append(seniors.Misses, juniors.Misses...)}
}

// absorbs reports whether the tenants would find room on the nodes that are not lost.
// One that only lost nodes match is taken to be given others, since no spare node would help it.
func (e *evacuator) absorbs(free room, lost, tenants []int) bool {
	var bins []bin
	for node := range e.nodes {
		if !slices.Contains(lost, node) && free[node] != (fleet.Shape{}) {
			bins = append(bins, bin{node: node, room: free[node]})
		}
	}
	anywhere := e.classOf(func(node) bool { return true })
	displaced := evacuator{board: e.board}
	for _, i := range tenants {
		d := e.unshunned[i]
		if !slices.ContainsFunc(bins, func(b bin) bool { return d.class.allows[b.node] }) {
			d.class = anywhere
		}
		displaced.demands = append(displaced.demands, d)
	}
	displaced.packer = newPacker(displaced.demands, e.nodes[lost[0]].group.Size, 0, 0)
	const effortPerVM = 200
	homeless := displaced.pack(bins, indices(len(tenants)), effortPerVM*Effort(len(tenants)))
	e.spent += displaced.spent
	return len(homeless) == 0
}

// absorbsFailures tries the loss of each node that stays, together with as many of the fullest as the goal asks for.
func (c *consolidator) absorbsFailures(r *rehousing) bool {
	if c.goal.Spare == 0 {
		return true
	}
	free, tenants := c.left(r), c.tenantsAfter(r)
	var fullestFirst []int
	for _, b := range r.bins {
		fullestFirst = append(fullestFirst, b.node)
	}
	slices.SortStableFunc(fullestFirst, func(a, b int) int { return cmp.Compare(c.packer.weight(tenants[b]), c.packer.weight(tenants[a])) })
	if len(fullestFirst) < c.goal.Spare {
		return false
	}
	for _, node := range fullestFirst[c.goal.Spare-1:] {
		lost := append(slices.Clone(fullestFirst[:c.goal.Spare-1]), node)
		if !c.absorbs(free, lost, slices.Concat(pick(tenants, lost)...)) {
			return false
		}
	}
	return true
}

// tenantsAfter lists who is on each node that stays, or has room kept there.
func (c *consolidator) tenantsAfter(r *rehousing) [][]int {
	tenants, placed := make([][]int, len(c.nodes)), make([]bool, len(c.tenants))
	for k, i := range r.steered {
		tenants[r.landings[k]] = append(tenants[r.landings[k]], i)
	}
	for _, b := range r.bins {
		for _, i := range b.items {
			tenants[b.node], placed[i] = append(tenants[b.node], i), true
		}
	}
	for _, b := range r.bins {
		for _, i := range c.residents[b.node] {
			if !placed[i] {
				tenants[b.node] = append(tenants[b.node], i)
			}
		}
	}
	return tenants
}

// SurvivesFullest reports whether the VMs of a group's fullest node would find room on its others, or on any that an autoscaler adds.
// affinitiesOf is nil for a VM that has not been read.
func SurvivesFullest(group *fleet.NodeGroup, affinitiesOf func(fleet.Ref) fleet.Affinities) (fullest string, survives bool) {
	b := newBoard([]*fleet.NodeGroup{group})
	if len(b.seats) == 0 {
		return "", true
	}
	emptiness := func(node int) float64 {
		return min(share(b.free[node].CPUs, group.Size.CPUs), share(b.free[node].MemoryMB, group.Size.MemoryMB))
	}
	lost := slices.MinFunc(indices(len(b.nodes)), func(x, y int) int { return cmp.Compare(emptiness(x), emptiness(y)) })
	var tenants []Tenant
	for _, resident := range group.OccupantsOf([]string{b.nodes[lost].name}) {
		need := Need{Shape: resident.Shape, Groups: []fleet.Ref{group.Ref}, Affinities: affinitiesOf(resident.Ref)}
		tenants = append(tenants, Tenant{Need: need})
	}
	return b.nodes[lost].name, evacuatorOn(b, tenants).absorbs(b.free, []int{lost}, indices(len(tenants)))
}

// Prospects says where a running VM could be once it has been placed anew. open has every node that would take it,
// and likely those that best fit would pick, by one weighing or another.
func Prospects(groups []*fleet.NodeGroup, vm fleet.Ref, need Need) (open, likely []Site) {
	b := newBoard(groups)
	b.unseat(vm)
	d := demand{shape: need.Shape, class: b.classOf(need.allows)}
	for _, node := range d.class.nodes {
		if d.fits(node, b.free[node]) {
			open = append(open, b.nodes[node].site())
		}
	}
	for _, weigh := range weighings {
		if node := b.bestFit(b.free, d, weigh); node != nowhere {
			likely = append(likely, b.nodes[node].site())
		}
	}
	return open, likely
}
