package purchase

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// packer looks for the cheapest nodes for the VMs of one hardware class.
type packer struct {
	vms    []sizedVM
	policy fleet.GroupPolicy
	effort placement.Effort
}

// packing has, for each node group and each of its usable nodes, the VMs by index.
type packing [][][]int

func (p packer) demands(t fleet.NodeType) []placement.VMDemand {
	demands := make([]placement.VMDemand, len(p.vms))
	for i, v := range p.vms {
		demands[i] = placement.VMDemand{Shape: v.shape(t), Side: v.pending.Side}
	}
	return demands
}

// pack gives partners a group each, since new nodes have no names to keep them apart by.
func (p packer) pack(t fleet.NodeType) packing {
	demands := p.demands(t)
	if placement.MostSides(demands) > 1 {
		return placement.PackInGroups(demands, t.Size, p.effort)
	}
	return packing{placement.Pack(demands, t.Size, p.effort)}
}

func (p packer) fewestNodes(t fleet.NodeType) int {
	return p.policy.NodesFor(placement.LowerBound(p.demands(t), t.Size))
}

func (p packer) nodesOf(found packing) (nodes int) {
	for _, group := range found {
		nodes += p.policy.NodesFor(len(group))
	}
	return nodes
}

func (p packer) cheapest(types []fleet.NodeType) (best fleet.NodeType, bestPacking packing) {
	slices.SortStableFunc(types, func(a, b fleet.NodeType) int {
		return cmp.Compare(catalog.Rank(a, p.fewestNodes(a)), catalog.Rank(b, p.fewestNodes(b)))
	})
	for _, t := range types {
		if bestPacking != nil && catalog.Rank(t, p.fewestNodes(t)) >= catalog.Rank(best, p.nodesOf(bestPacking)) {
			break
		}
		if found := p.pack(t); bestPacking == nil || catalog.Rank(t, p.nodesOf(found)) < catalog.Rank(best, p.nodesOf(bestPacking)) {
			best, bestPacking = t, found
		}
	}
	return best, bestPacking
}

// cheapestGroups describes each group of the cheapest packing. One with more nodes than Google allows becomes a chain of several.
func (p packer) cheapestGroups(types []fleet.NodeType, class hardwareClass) (chains [][]newGroup) {
	t, found := p.cheapest(types)
	// Any VM may be given any of the groups, so they all have overcommit or none has.
	overcommit := catalog.AllowsOvercommit(t.Name) && slices.ContainsFunc(p.vms, sizedVM.needsOvercommit)
	hardware := fleet.Hardware{NodeType: t.Name, Overcommit: overcommit, GPUType: class.gpuType, Size: t.Size}
	for _, nodes := range found {
		var chain []newGroup
		for some := range slices.Chunk(nodes, p.policy.Usable(fleet.MaxGroupSize)) {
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
