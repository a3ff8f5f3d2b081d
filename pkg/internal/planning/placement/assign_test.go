package placement

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func drawUnassigned(t *rapid.T) (groups []*fleet.NodeGroup, unassigned []UnassignedVM) {
	var refs []fleet.Ref
	for g := range rapid.IntRange(1, 3).Draw(t, "groups") {
		group := emptyGroup(fmt.Sprint("g", g), rapid.IntRange(2, 7).Draw(t, "nodes"))
		switch rapid.IntRange(0, 3).Draw(t, "kind") {
		case 0:
			group.MaxNodes = len(group.Nodes) + 2
		case 1:
			group.Policy = fleet.MigrateWithinGroup
		}
		// Nodes that are nearly full send large VMs to the autoscaler's.
		taken := fleet.Shape{CPUs: rapid.SampledFrom([]int{0, 60, 80}).Draw(t, "taken"), VMs: 1}
		for n := 0; n < len(group.Nodes) && taken.CPUs > 0; n++ {
			group.Nodes[n].Residents = []fleet.Resident{{Shape: taken}}
		}
		groups, refs = append(groups, group), append(refs, group.Ref)
	}
	shunned := map[string]map[NodeRef]bool{"db": {{Group: refs[0], Node: "g0-1"}: rapid.Bool().Draw(t, "outsider")}}
	if !shunned["db"][NodeRef{Group: refs[0], Node: "g0-1"}] {
		delete(shunned, "db")
	}
	for i := range rapid.IntRange(2, 12).Draw(t, "vms") {
		partners, shape := rapid.SampledFrom([]string{"", "db", "web", "zk"}).Draw(t, "ha"), drawShape(t)
		shape.LocalSSDGB = 0
		unassigned = append(unassigned, UnassignedVM{
			Ref: fleet.Ref{Name: fmt.Sprint("vm", i)}, Need: Need{Shape: shape, Groups: refs},
			Side: sideIn(partners, i), Excluded: shunned[partners], Idle: rapid.IntRange(0, 5).Draw(t, "stopped") == 0,
		})
	}
	return groups, unassigned
}

// sideIn gives a VM a side of its own in a unit, or with "" none.
func sideIn(unit string, vm int) plan.Side {
	if unit == "" {
		return plan.Side{}
	}
	return plan.Side{Unit: unit, Number: vm}
}

// nodeRefsOf lists what a share matches, now or once the group has grown.
func nodeRefsOf(groups []*fleet.NodeGroup, share Assignment) (nodeRefs []NodeRef) {
	names := share.Nodes
	for _, group := range groups {
		if group.Ref == share.Group && share.Nodes == nil {
			names = []string{""}
			for _, n := range group.Nodes {
				names = append(names, n.Name)
			}
		}
	}
	for _, name := range names {
		nodeRefs = append(nodeRefs, NodeRef{share.Group, name})
	}
	return nodeRefs
}

func TestNoNodeMatchesTwoPartners(t *testing.T) {
	var byGroup, byNode int
	checkMany(t, func(t *rapid.T) {
		groups, unassigned := drawUnassigned(t)
		shares := Assign(groups, unassigned, Tightness(rapid.IntRange(0, int(Pinned)).Draw(t, "tightness")))
		taken := map[string]map[NodeRef]bool{"db": {}, "web": {}, "zk": {}}
		for i, share := range shares {
			partners := unassigned[i].Side.Unit
			if partners == "" {
				continue
			}
			for _, nodeRef := range nodeRefsOf(groups, share) {
				if taken[partners][nodeRef] || unassigned[i].Excluded[nodeRef] {
					t.Fatalf("%s may share %v with a partner: %v", unassigned[i].Name, nodeRef, shares)
				}
				taken[partners][nodeRef] = true
			}
			forbidsNames := func(g *fleet.NodeGroup) bool { return g.Ref == share.Group && !g.Policy.AllowsNodeNames() }
			if share.Nodes != nil && (slices.ContainsFunc(groups, forbidsNames) || slices.Contains(share.Nodes, "")) {
				t.Fatalf("%s names nodes that cannot be named: %v", unassigned[i].Name, share)
			}
			if share.Nodes != nil {
				byNode++
			} else if share.Group != (fleet.Ref{}) {
				byGroup++
			}
		}
	})
	if byGroup < 100 || byNode < 100 {
		t.Errorf("%d partners got groups, and %d nodes", byGroup, byNode)
	}
}

func TestPartnersShareAllTheNodesEvenly(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		group, partners := emptyGroup("g", rapid.IntRange(1, 20).Draw(t, "nodes")), rapid.IntRange(2, 5).Draw(t, "partners")
		unassigned := make([]UnassignedVM, partners*rapid.IntRange(1, 6).Draw(t, "HA groups"))
		for i := range unassigned {
			shape := drawShape(t)
			shape.LocalSSDGB = 0
			unassigned[i] = UnassignedVM{Ref: fleet.Ref{Name: fmt.Sprint("vm", i)}, Need: needOf(shape, group), Side: sideIn(fmt.Sprint(i/partners), i)}
		}
		for shares := range slices.Chunk(Assign([]*fleet.NodeGroup{group}, unassigned, Balanced), partners) {
			var sizes []int
			total := 0
			for _, share := range shares {
				sizes, total = append(sizes, len(share.Nodes)), total+len(share.Nodes)
			}
			if len(group.Nodes) < partners {
				if !slices.ContainsFunc(shares, func(share Assignment) bool { return share.Group == fleet.Ref{} }) {
					t.Fatalf("%d partners all got some of %d nodes", partners, len(group.Nodes))
				}
			} else if total != len(group.Nodes) || slices.Max(sizes)-slices.Min(sizes) > 1 {
				t.Fatalf("%d nodes were shared out as %v", len(group.Nodes), sizes)
			}
		}
	})
}

func TestPackingsKeepPartnersApart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		vms := make([]VMDemand, rapid.IntRange(1, 14).Draw(t, "vms"))
		for i := range vms {
			vms[i] = VMDemand{Shape: drawShape(t), Side: sideIn(rapid.SampledFrom([]string{"", "db", "web"}).Draw(t, "ha"), i)}
			vms[i].Shape.LocalSSDGB = 0
		}
		const effort = 20_000
		nodes, groups := Pack(vms, n2Node, effort), PackInGroups(vms, n2Node, effort)
		apart := slices.Clone(nodes)
		for _, group := range groups {
			apart = append(apart, slices.Concat(group...))
		}
		for _, together := range apart {
			var some []VMDemand
			for _, i := range together {
				some = append(some, vms[i])
			}
			if MostSides(some) > 1 {
				t.Fatalf("%v has two partners", some)
			}
		}
		for _, packing := range [][][]int{nodes, slices.Concat(groups...)} {
			if !slices.Equal(slices.Sorted(slices.Values(slices.Concat(packing...))), indices(len(vms))) {
				t.Fatalf("%v does not hold each VM once", packing)
			}
			for _, node := range packing {
				if !n2Node.Holds(newPacker(demandsOfVMs(vms), n2Node, 0, 0).total(node)) {
					t.Fatalf("%v overfills a node", node)
				}
			}
		}
	})
}
