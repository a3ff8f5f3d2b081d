//go:build linux

package cli

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// fragmentedGroup fills each node to between a tenth and nine tenths of its vCPUs. A tenth of its VMs cannot move live.
// It also gives the fewest nodes that their vCPUs allow; no VM has more memory for each than a node has.
func fragmentedGroup(seed uint64, nodes int) (world string, lowerBound int) {
	const nodeCPUs = 80
	random := rand.New(rand.NewPCG(seed, 16))
	var vms strings.Builder
	total := 0
	for node := 1; node <= nodes; node++ {
		for room := 8 + random.IntN(65); ; {
			cpus := pick(random, 2, 4, 8, 16, 32)
			if room -= cpus; room < 0 {
				break
			}
			total += cpus
			policy := "MIGRATE"
			if random.IntN(10) == 0 {
				policy = "TERMINATE"
			}
			fmt.Fprintf(&vms, "- {name: vm-%d, node: prod-%d, machineType: n2-%s-%d, onHostMaintenance: %s}\n",
				total, node, pick(random, "highcpu", "standard", "highmem"), cpus, policy)
		}
	}
	return fmt.Sprintf("groups: [{name: prod, nodes: %d}]\nvms:\n%s", nodes, &vms), (total + nodeCPUs - 1) / nodeCPUs
}

// BenchmarkConsolidate times the whole plan, and counts the nodes that are left once it has been carried out.
func BenchmarkConsolidate(b *testing.B) {
	const consolidate = "nodes consolidate --node-group prod --delete-nodes --parallel 20 --max-requests-per-minute 100000"
	for _, nodes := range []int{20, 100} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			for b.Loop() {
				var slowest time.Duration
				mostOver := 0
				for seed := range uint64(4) {
					world, lowerBound := fragmentedGroup(seed, nodes)
					bed := testbed.New(b, world, nil)
					slowest = max(slowest, measureOn(b, bed, consolidate+" --dry-run").wall)
					measureOn(b, bed, consolidate)
					mostOver = max(mostOver, len(bed.NodeGroups()[0].NodeNames)-lowerBound)
				}
				atMost(b, slowest.Seconds(), 10, "slowest-plan-s")
				atMost(b, float64(mostOver), 1, "most-nodes-over")
			}
		})
	}
}

// BenchmarkConsolidatePartners holds the memory for 2,000 partners against that for 1,000 pairs.
func BenchmarkConsolidatePartners(b *testing.B) {
	peakWith := func(haGroupOf func(vm int) int) float64 {
		var world strings.Builder
		world.WriteString("groups: [{name: prod, nodes: 100}]\nvms:\n")
		for vm := range 2000 {
			fmt.Fprintf(&world, "- {name: vm-%d, node: prod-%d, machineType: n2-standard-2, labels: {ha: g%d}}\n", vm, 1+vm%100, haGroupOf(vm))
		}
		return measure(b, world.String(), "nodes consolidate --node-group prod --ha-group-label ha --dry-run --skip-blocked").megabytes
	}
	for b.Loop() {
		inPairs, inOne := peakWith(func(vm int) int { return vm / 2 }), peakWith(func(int) int { return 0 })
		b.ReportMetric(inOne, "peak-MB")
		atMost(b, inOne/inPairs, 1.5, "times-pairs")
	}
}
