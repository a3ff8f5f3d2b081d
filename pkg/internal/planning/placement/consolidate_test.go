package placement

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// fragmented is a group whose nodes are filled at random, up to a share of their vCPUs.
type fragmented struct {
	group    *fleet.NodeGroup
	evictees []Evictee
	homes    []string
}

// fragment makes a tenth of the VMs need a restart.
func fragment(seed uint64, nodes int, sizes []int, fullest float64) fragmented {
	random := rand.New(rand.NewPCG(seed, 16))
	size := fleet.Shape{CPUs: 80, MemoryMB: 640 << 10, VMs: 80}
	f := fragmented{group: &fleet.NodeGroup{Ref: fleet.Ref{Name: "g"}, Hardware: fleet.Hardware{Size: size}}}
	for n := range nodes {
		node := fleet.Node{Name: fmt.Sprint("g-", n)}
		for limit := int(80 * (0.1 + (fullest-0.1)*random.Float64())); ; {
			cpus := sizes[random.IntN(len(sizes))]
			if len(node.Residents) > 0 && node.Used().CPUs+cpus > limit {
				break
			}
			vm := fleet.Ref{Name: fmt.Sprint("vm-", len(f.evictees))}
			shape := fleet.Shape{CPUs: cpus, MemoryMB: cpus << 10 * []int{1, 4, 8}[random.IntN(3)], VMs: 1}
			evictee := Evictee{Ref: vm, Need: Need{Shape: shape, Groups: []fleet.Ref{f.group.Ref}}, ExitMethod: ByLiveMove}
			if random.IntN(10) == 0 {
				evictee.ExitMethod = ByRestart
			}
			node.Residents = append(node.Residents, fleet.Resident{Ref: vm, Shape: shape})
			f.evictees, f.homes = append(f.evictees, evictee), append(f.homes, node.Name)
		}
		f.group.Nodes = append(f.group.Nodes, node)
	}
	return f
}

func (f fragmented) lowerBound() int {
	var vms []VMDemand
	for _, evictee := range f.evictees {
		vms = append(vms, VMDemand{Shape: evictee.Need.Shape})
	}
	return LowerBound(vms, f.group.Size)
}

// carryOut makes the transfers in their order, holds them to the promises, and gives their cost.
func (f fragmented) carryOut(t testing.TB, c Consolidation) (total moveCost) {
	t.Helper()
	free := map[string]fleet.Shape{}
	for _, node := range f.group.Nodes {
		free[node.Name] = f.group.Size.Minus(node.Used())
	}
	for _, transfer := range c.Transfers {
		evictee, from, to := f.evictees[transfer.Evictee], f.homes[transfer.Evictee], transfer.To.Node
		if !free[to].Holds(evictee.Need.Shape) || from == to {
			t.Fatalf("%s finds no room on %s", evictee.Name, to)
		}
		free[from], free[to], total = free[from].Plus(evictee.Need.Shape), free[to].Minus(evictee.Need.Shape), total+costOf(evictee.ExitMethod)
	}
	for _, transfer := range c.Transfers {
		evictee, from := f.evictees[transfer.Evictee], f.homes[transfer.Evictee]
		if !slices.Contains(c.Emptied, from) && (free[from].Holds(evictee.Need.Shape) || evictee.ExitMethod != ByLiveMove) {
			t.Errorf("%s leaves %s, which stays, for nothing or by a restart", evictee.Name, from)
		}
	}
	for _, node := range c.Emptied {
		if free[node] != f.group.Size {
			t.Errorf("%s is not emptied", node)
		}
	}
	if len(c.Emptied)+len(c.Staying) != len(f.group.Nodes) {
		t.Errorf("%d nodes are emptied and %d stay, of %d", len(c.Emptied), len(c.Staying), len(f.group.Nodes))
	}
	return total
}

// bestByBruteForce tries every set of nodes, and every node for each of their VMs.
func (f fragmented) bestByBruteForce() (most int, least moveCost) {
	var fits func(shapes, free []fleet.Shape) bool
	fits = func(shapes, free []fleet.Shape) bool {
		for k := 0; len(shapes) > 0 && k < len(free); k++ {
			rest := slices.Clone(free)
			if rest[k] = rest[k].Minus(shapes[0]); free[k].Holds(shapes[0]) && fits(shapes[1:], rest) {
				return true
			}
		}
		return len(shapes) == 0
	}
	for set := range uint(1) << len(f.group.Nodes) {
		var shapes, free []fleet.Shape
		var total moveCost
		for n, node := range f.group.Nodes {
			if set&(1<<n) == 0 {
				free = append(free, f.group.Size.Minus(node.Used()))
				continue
			}
			for i, evictee := range f.evictees {
				if f.homes[i] == node.Name {
					shapes, total = append(shapes, evictee.Need.Shape), total+costOf(evictee.ExitMethod)
				}
			}
		}
		if count := bits.OnesCount(set); (count > most || count == most && total < least) && fits(shapes, free) {
			most, least = count, total
		}
	}
	return most, least
}

func TestConsolidationOfSmallGroupsIsTheBest(t *testing.T) {
	for seed := range uint64(150) {
		f := fragment(seed, 3+int(seed%4), []int{8, 16, 16, 32, 48}, 0.9)
		c := Consolidate(f.group, f.evictees, Goal{})
		total := f.carryOut(t, c)
		most, least := f.bestByBruteForce()
		if len(c.Emptied) < most || len(c.Emptied) == most && total > least {
			t.Errorf("seed %d: %d nodes for a burden of %d, where %d go for %d", seed, len(c.Emptied), total, most, least)
		}
	}
}

func TestSpareNodesAbsorbAnyFailure(t *testing.T) {
	for seed := range uint64(20) {
		f, spare := fragment(seed, 8, []int{4, 8, 16}, 0.5), 1+int(seed%2)
		c := Consolidate(f.group, f.evictees, Goal{Spare: spare})
		f.carryOut(t, c)
		if extra := len(c.Staying) - f.lowerBound(); extra < spare || extra > spare+1 {
			t.Errorf("seed %d: %d nodes stay beyond the lower bound, for %d spare", seed, extra, spare)
		}
	}
}

func TestCheapestSubsetsComeOnceAndInOrder(t *testing.T) {
	seen, last := map[string]bool{}, moveCost(0)
	for set, sum := range cheapestSubsets([]moveCost{0, 1, 1, 3, 4, 9, 9}, 3) {
		if key := fmt.Sprint(set); seen[key] || sum < last {
			t.Errorf("%v, with a sum of %d, comes again or after %d", set, sum, last)
		}
		seen[fmt.Sprint(set)], last = true, sum
	}
	if len(seen) != 35 {
		t.Errorf("%d subsets, want 35", len(seen))
	}
}

func BenchmarkConsolidate(b *testing.B) {
	mixes := [][]int{{2, 4, 8, 16, 32}, {2, 2, 4, 4, 8}, {8, 16, 32, 48}, {4, 6, 10, 14, 22, 30}}
	for _, nodes := range []int{20, 100} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				const seeds = 24
				var slowest time.Duration
				var worst, atBound int
				for seed := range uint64(seeds) {
					f := fragment(seed, nodes, mixes[seed%4], []float64{0.5, 0.8, 1}[seed%3])
					began := time.Now()
					c := Consolidate(f.group, f.evictees, Goal{})
					slowest = max(slowest, time.Since(began))
					f.carryOut(b, c)
					over := len(c.Staying) - f.lowerBound()
					if worst = max(worst, over); over == 0 {
						atBound++
					} else if over > 1 {
						b.Errorf("seed %d ends %d nodes above the lower bound", seed, over)
					}
				}
				b.ReportMetric(float64(worst), "most-nodes-over")
				b.ReportMetric(100*float64(atBound)/seeds, "%-at-bound")
				if b.ReportMetric(slowest.Seconds(), "slowest-s"); slowest > 10*time.Second {
					b.Errorf("a search took %s", slowest)
				}
			}
		})
	}
}
