package purchase

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// packer looks for the best nodes for the VMs of one hardware class: the cheapest or, for licences, those with the fewest cores.
type packer struct {
	vms         []sizedVM
	policy      fleet.GroupPolicy
	effort      placement.Effort
	countsCores bool
	spareNodes  int
}

// packedGroup has, for each usable node of a group, the VMs by index.
type packedGroup struct {
	nodeType fleet.NodeType
	nodes    [][]int
}

// expense is what a packing is judged by. cores is 0 unless they are counted.
type expense struct {
	cores int
	price float64
}

func (e expense) compare(other expense) int {
	return cmp.Or(e.cores-other.cores, cmp.Compare(e.price, other.price))
}

// expenseOf counts a group's holdback, and the spare nodes that it may need besides.
func (p packer) expenseOf(t fleet.NodeType, usable int) expense {
	nodes := p.policy.NodesFor(usable)
	nodes = p.policy.NodesFor(usable + max(0, p.spareNodes-p.policy.Holdback(nodes)))
	found := expense{price: catalog.Rank(t, nodes)}
	if p.countsCores {
		// No server has more cores than vCPUs by much, so a type that our table lacks is not favoured.
		found.cores = nodes * cmp.Or(catalog.PhysicalCores(t.Name), t.Size.CPUs)
	}
	return found
}

func (p packer) expenseOfAll(groups []packedGroup) (total expense) {
	for _, group := range groups {
		one := p.expenseOf(group.nodeType, len(group.nodes))
		total = expense{total.cores + one.cores, total.price + one.price}
	}
	return total
}

func (p packer) demands(t fleet.NodeType) []placement.VMDemand {
	demands := make([]placement.VMDemand, len(p.vms))
	for i, v := range p.vms {
		demands[i] = placement.VMDemand{Shape: v.shape(t), Side: v.pending.Side}
	}
	return demands
}

// pack gives partners a group each, since new nodes have no names to keep them apart by.
func (p packer) pack(t fleet.NodeType) (groups []packedGroup) {
	demands := p.demands(t)
	if placement.MostSides(demands) == 1 {
		return []packedGroup{{t, placement.Pack(demands, t.Size, p.effort)}}
	}
	for _, nodes := range placement.PackInGroups(demands, t.Size, p.effort) {
		groups = append(groups, packedGroup{t, nodes})
	}
	return groups
}

// onBestType packs one group's VMs again on each other type that could do better. The sides of partners may differ much in size.
func (p packer) onBestType(group packedGroup, types []fleet.NodeType) packedGroup {
	members := slices.Concat(group.nodes...)
	for _, t := range types {
		demands := make([]placement.VMDemand, len(members))
		for k, i := range members {
			demands[k].Shape = p.vms[i].shape(t)
		}
		toBeat := p.expenseOf(group.nodeType, len(group.nodes))
		if t.Name == group.nodeType.Name || p.expenseOf(t, placement.LowerBound(demands, t.Size)).compare(toBeat) >= 0 {
			continue
		}
		nodes := placement.Pack(demands, t.Size, p.effort*placement.Effort(len(members))/placement.Effort(len(p.vms)))
		if p.expenseOf(t, len(nodes)).compare(toBeat) >= 0 {
			continue
		}
		for _, node := range nodes {
			for n, k := range node {
				node[n] = members[k]
			}
		}
		group = packedGroup{t, nodes}
	}
	return group
}

func (p packer) best(types []fleet.NodeType) (best []packedGroup) {
	least := map[string]expense{}
	for _, t := range types {
		least[t.Name] = p.expenseOf(t, placement.LowerBound(p.demands(t), t.Size))
	}
	slices.SortStableFunc(types, func(a, b fleet.NodeType) int { return least[a.Name].compare(least[b.Name]) })
	for _, t := range types {
		if best != nil && least[t.Name].compare(p.expenseOfAll(best)) >= 0 {
			break
		}
		found := p.pack(t)
		if p.countsCores && len(found) > 1 {
			for i := range found {
				found[i] = p.onBestType(found[i], types)
			}
		}
		if best == nil || p.expenseOfAll(found).compare(p.expenseOfAll(best)) < 0 {
			best = found
		}
	}
	return best
}

// bestGroups describes each group of the best packing. One with more nodes than Google allows becomes a chain of several.
func (p packer) bestGroups(types []fleet.NodeType, class hardwareClass) (chains [][]newGroup) {
	// Any VM may be given any of the groups, so they all have overcommit or none has.
	overcommit := catalog.AllowsOvercommit(class.series) && slices.ContainsFunc(p.vms, sizedVM.needsOvercommit)
	mostInGroup := max(1, p.policy.Usable(fleet.MaxGroupSize)-max(0, p.spareNodes-p.policy.Holdback(fleet.MaxGroupSize)))
	for _, packed := range p.best(types) {
		hardware := fleet.Hardware{NodeType: packed.nodeType.Name, Overcommit: overcommit, GPUType: class.gpuType, Size: packed.nodeType.Size}
		var chain []newGroup
		for some := range slices.Chunk(packed.nodes, mostInGroup) {
			group := newGroup{hardware: hardware, nodes: p.policy.NodesFor(len(some))}
			for _, i := range slices.Concat(some...) {
				group.vms = append(group.vms, p.vms[i].pending)
			}
			chain = append(chain, group)
		}
		chains = append(chains, chain)
	}
	return chains
}
