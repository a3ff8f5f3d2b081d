package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

var n2Node = fleet.Shape{CPUs: 80, MemoryMB: 640 * 1024, VMs: 80}

// cutFleet cuts full nodes into 2 to 7 custom VMs each, using all the vCPUs and
// 96% of the memory, so the best packing is known.
func cutFleet(seed uint64, nodes int) []fleet.Shape {
	random := rand.New(rand.NewPCG(seed, 7))
	cut := func(units, parts int) []int {
		points := append(random.Perm(units - 1)[:parts-1], -1, units-1)
		slices.Sort(points)
		sizes := make([]int, parts)
		for i := range sizes {
			sizes[i] = points[i+1] - points[i]
		}
		return sizes
	}
	var shapes []fleet.Shape
	for range nodes {
		parts := 2 + random.IntN(6)
		cpus, memory := cut(n2Node.CPUs/2, parts), cut(n2Node.MemoryMB*96/100/256, parts)
		if seed%2 == 0 {
			// In half the fleets, memory grows with vCPUs.
			slices.Sort(cpus)
			slices.Sort(memory)
		}
		for i := range parts {
			shapes = append(shapes, fleet.Shape{CPUs: 2 * cpus[i], MemoryMB: 256 * memory[i], VMs: 1})
		}
	}
	random.Shuffle(len(shapes), func(i, j int) { shapes[i], shapes[j] = shapes[j], shapes[i] })
	return shapes
}

func demandsOf(shapes ...fleet.Shape) (vms []VMDemand) {
	for _, shape := range shapes {
		vms = append(vms, VMDemand{Shape: shape})
	}
	return vms
}

func packAndCheck(t testing.TB, shapes []fleet.Shape) int {
	t.Helper()
	nodes := Pack(demandsOf(shapes...), n2Node, EffortFor(len(shapes), len(shapes)))
	for _, node := range nodes {
		var used fleet.Shape
		for _, i := range node {
			used = used.Plus(shapes[i])
		}
		if !n2Node.Holds(used) {
			t.Fatalf("a node holds %+v", used)
		}
	}
	if placed := slices.Sorted(slices.Values(slices.Concat(nodes...))); !slices.Equal(placed, indices(len(shapes))) {
		t.Fatalf("placed %v of %d VMs", placed, len(shapes))
	}
	return len(nodes)
}

func TestPackFindsTheKnownOptimum(t *testing.T) {
	for seed := range uint64(10) {
		if got := packAndCheck(t, cutFleet(seed, 8)); got != 8 {
			t.Errorf("seed %d: %d nodes, want 8", seed, got)
		}
	}
}

func TestLowerBoundCountsVMsThatCannotShareANode(t *testing.T) {
	large := fleet.Shape{CPUs: 48, MemoryMB: 1024, VMs: 1}
	if got := LowerBound(demandsOf(large, large, large), n2Node); got != 3 {
		t.Errorf("got %d, want 3", got)
	}
}

// BenchmarkPack reports how far above the known optimum a set of fleets is packed.
func BenchmarkPack(b *testing.B) {
	for _, size := range []struct{ nodes, fleets int }{{10, 40}, {33, 20}, {100, 6}, {2200, 2}} {
		b.Run(fmt.Sprintf("%d-nodes", size.nodes), func(b *testing.B) {
			used, vms := 0, 0
			for b.Loop() {
				used, vms = 0, 0
				for seed := range uint64(size.fleets) {
					shapes := cutFleet(seed, size.nodes)
					used, vms = used+packAndCheck(b, shapes), vms+len(shapes)
				}
			}
			over := 100 * (float64(used)/float64(size.nodes*size.fleets) - 1)
			b.ReportMetric(over, "%-over-optimum")
			b.ReportMetric(float64(vms/size.fleets), "VMs/fleet")
			b.ReportMetric(b.Elapsed().Seconds()/float64(b.N*size.fleets), "s/fleet")
			if over > 1 {
				b.Errorf("%.2f%% over the optimum; the target is 1%%", over)
			}
		})
	}
}

// BenchmarkPackWithNoPerfectFit measures the search when it uses all its steps:
// with VMs of a third to a half of a node, the lower bound is out of reach.
func BenchmarkPackWithNoPerfectFit(b *testing.B) {
	for _, vms := range []int{150, 10000} {
		b.Run(fmt.Sprintf("%d-VMs", vms), func(b *testing.B) {
			random := rand.New(rand.NewPCG(1, 1))
			shapes := make([]fleet.Shape, vms)
			for i := range shapes {
				shapes[i] = fleet.Shape{CPUs: 22 + 2*random.IntN(14), MemoryMB: 1024 * (100 + random.IntN(300)), VMs: 1}
			}
			for b.Loop() {
				packAndCheck(b, shapes)
			}
		})
	}
}
