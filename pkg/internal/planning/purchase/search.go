package purchase

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// asAsked is the override that leaves each VM the minimum that was asked for it.
var asAsked plan.Minimum

// search looks for the nodes of the VMs of one kind.
type search struct {
	members []member
	options Options
	effort  placement.Effort
}

// packing has, for each node group and each of its usable nodes, the members by index.
type packing [][][]int

func (s search) guests(t fleet.NodeType, minimum plan.Minimum) []placement.Guest {
	if !catalog.AllowsOvercommit(t.Name) {
		minimum = plan.Minimum{Clear: true}
	}
	guests := make([]placement.Guest, len(s.members))
	for i, m := range s.members {
		guests[i] = placement.Guest{Shape: m.shape(minimum), HAGroup: s.options.HAGroups[m.vm.Ref]}
	}
	return guests
}

func (s search) bound(t fleet.NodeType) int {
	return s.options.Policy.NodesFor(placement.LowerBound(s.guests(t, asAsked), t.Size))
}

func (s search) pack(t fleet.NodeType) packing {
	guests := s.guests(t, asAsked)
	if onlyByGroups := s.options.ForPurchase || !s.options.Policy.AllowsNodeNames(); onlyByGroups && placement.MostPartners(guests) > 1 {
		return placement.PackInGroups(guests, t.Size, s.effort)
	}
	return packing{placement.Pack(guests, t.Size, s.effort)}
}

func (s search) nodesOf(found packing) (nodes int) {
	for _, group := range found {
		nodes += s.options.Policy.NodesFor(len(group))
	}
	return nodes
}

func (s search) cheapest(types []fleet.NodeType) (best fleet.NodeType, bestPacking packing) {
	slices.SortStableFunc(types, func(a, b fleet.NodeType) int {
		return cmp.Compare(catalog.Rank(a, s.bound(a)), catalog.Rank(b, s.bound(b)))
	})
	for _, t := range types {
		if bestPacking != nil && catalog.Rank(t, s.bound(t)) >= catalog.Rank(best, s.nodesOf(bestPacking)) {
			break
		}
		if found := s.pack(t); bestPacking == nil || catalog.Rank(t, s.nodesOf(found)) < catalog.Rank(best, s.nodesOf(bestPacking)) {
			best, bestPacking = t, found
		}
	}
	return best, bestPacking
}

// recommend describes each group of a packing.
func (s search) recommend(t fleet.NodeType, found packing) (recommendations []Recommendation) {
	// Any VM may be given any of the groups, so they all have overcommit or none has.
	needsOvercommit := func(m member) bool { return m.asksForMinimum() || m.vm.MinNodeCPUs > 0 && !m.asked.Clear }
	overcommit := catalog.AllowsOvercommit(t.Name) && slices.ContainsFunc(s.members, needsOvercommit)
	guests := s.guests(t, asAsked)
	for _, group := range found {
		part := search{options: s.options}
		for _, i := range slices.Sorted(slices.Values(slices.Concat(group...))) {
			part.members = append(part.members, s.members[i])
		}
		part.effort = s.effort * placement.Effort(len(part.members)) / placement.Effort(len(s.members))
		r := part.count(t, len(group))
		r.Overcommit, r.Parts = overcommit, s.partsOf(group)
		if partners := placement.MostPartners(guests); partners > 1 {
			r.Partners = partners
		}
		for n, items := range group {
			load := plan.NodeLoad{Name: fmt.Sprintf("node %d", n+1), Size: t.Size}
			for _, i := range items {
				load.After = load.After.Plus(guests[i].Shape)
			}
			r.Loads = append(r.Loads, load)
		}
		recommendations = append(recommendations, r)
	}
	return recommendations
}

func (s search) partsOf(nodes [][]int) (parts []Part) {
	policy := s.options.Policy
	for some := range slices.Chunk(nodes, policy.Usable(fleet.MaxGroupSize)) {
		part := Part{Nodes: policy.NodesFor(len(some))}
		for _, i := range slices.Concat(some...) {
			part.VMs = append(part.VMs, s.members[i].vm.Ref)
		}
		parts = append(parts, part)
	}
	return parts
}

// count gives the figures of one group whose members take so many usable nodes.
func (s search) count(t fleet.NodeType, usable int) Recommendation {
	nodes, asked := s.options.Policy.NodesFor(usable), s.guests(t, asAsked)
	nodesFor := func(minimum plan.Minimum) int {
		// A purchase has no use for the other counts, which each take a search.
		if guests := s.guests(t, minimum); !slices.Equal(guests, asked) && !s.options.ForPurchase {
			return s.options.Policy.NodesFor(len(placement.Pack(guests, t.Size, s.effort)))
		}
		return nodes
	}
	r := Recommendation{
		NodeType: t.Name, Nodes: nodes, LowerBound: s.bound(t), Holdback: nodes - usable, VMs: len(s.members),
		PhysicalCores: nodes * catalog.PhysicalCores(t.Name), NodesWithoutOvercommit: nodesFor(plan.Minimum{Clear: true}),
	}
	if catalog.AllowsOvercommit(t.Name) {
		if r.NodesWithOvercommit = nodes; !slices.ContainsFunc(s.members, member.asksForMinimum) {
			r.NodesWithOvercommit = nodesFor(plan.Minimum{Half: true})
		}
	}
	return r
}

func (m member) asksForMinimum() bool { return m.asked.Overcommits() }
