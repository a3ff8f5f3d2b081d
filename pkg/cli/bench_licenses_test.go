//go:build linux

package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// leastNodes is what no packing can beat for some VMs on one node type, with a group for each side and its holdback.
func leastNodes(vms []testbed.EstateVM, nodeCPUs, nodeGB int, holdsBack bool) (nodes, sides int) {
	var cpus, gb int
	for _, vm := range vms {
		cpus, gb, sides = cpus+vm.CPUs, gb+vm.MemoryGB, max(sides, 1+min(1, len(vm.Pair)))
	}
	usable := max(sides, (cpus+nodeCPUs-1)/nodeCPUs, (gb+nodeGB-1)/nodeGB)
	if !holdsBack {
		return usable, sides
	}
	// Each group holds back one node for every 19 that it uses.
	return usable + max(sides, (usable+18)/19), sides
}

// BenchmarkSizeWithLicences holds size to lower bounds that it works out from the estate alone.
func BenchmarkSizeWithLicences(b *testing.B) {
	const line = "size --all --ha-group-label ha"
	for b.Loop() {
		var costs []cost
		for _, count := range []int{400, 4000} {
			estate := testbed.LicensedEstate{Seed: 1, VMs: count, Zones: 3}
			bed := testbed.New(b, estate.World(), nil)
			c := measureOn(b, bed, line)
			var sized plan.Sizing
			if err := json.Unmarshal([]byte(c.stdout), &sized); err != nil || len(sized.Options) != 3 {
				b.Fatalf("%v in %s", err, c.stdout)
			}
			holdToBounds(b, estate, sized, fmt.Sprint("-of-", count))
			costs = append(costs, c)
		}
		atMost(b, costs[1].cpu.Seconds(), 10, "CPU-s")
		atMost(b, costs[1].megabytes, 300, "MB")
		atMost(b, costs[1].cpu.Seconds()/costs[0].cpu.Seconds(), 12, "CPU/CPU-of-400")
	}
}

// holdToBounds judges the licensed cores by the better of the two types of n2 node, and the nodes by the type that each group has.
func holdToBounds(b *testing.B, estate testbed.LicensedEstate, sized plan.Sizing, suffix string) {
	type class struct {
		zone       string
		isLicensed bool
	}
	types := map[string]struct{ cpus, gb, cores int }{"n2-node-80-640": {80, 640, 48}, "n2-node-128-864": {128, 864, 72}}
	vmsOf, cores, typeOf := map[class][]testbed.EstateVM{}, map[class]int{}, map[class]string{}
	for _, vm := range estate.Draw() {
		vmsOf[class{vm.Zone, vm.IsLicensed}] = append(vmsOf[class{vm.Zone, vm.IsLicensed}], vm)
	}
	for _, group := range sized.NodeGroups {
		key := class{group.Zone, group.ForLicenses}
		cores[key], typeOf[key] = cores[key]+group.PhysicalCores, cmp.Or(typeOf[key], group.NodeType)
	}
	leastInAll, mostOver := 0, 0.0
	for key, vms := range vmsOf {
		nodes, sides := leastNodes(vms, types[typeOf[key]].cpus, types[typeOf[key]].gb, key.isLicensed)
		leastInAll += nodes
		leastCores := math.MaxInt
		for _, t := range types {
			nodes, _ := leastNodes(vms, t.cpus, t.gb, true)
			leastCores = min(leastCores, nodes*t.cores)
		}
		if key.isLicensed {
			mostOver = max(mostOver, float64(cores[key]-leastCores)/float64(sides*types["n2-node-80-640"].cores))
		}
	}
	atMost(b, mostOver, 1, "licensed-nodes-over/side"+suffix)
	atMost(b, float64(sized.Cost.Nodes)/float64(leastInAll), 1.05, "nodes/bound"+suffix)
	b.ReportMetric(float64(sized.Cost.LicensedCores), "licensed-cores"+suffix)
}

// BenchmarkMeasuredMinimums moves the estates, and replays their metrics on the nodes that the simulator has chosen.
func BenchmarkMeasuredMinimums(b *testing.B) {
	// At this pace the last VM may find no room on nodes that are 99% full. A spare node leaves the others as full as ever.
	const line = "migrate --all --ha-group-label ha --node-group prod --create-nodes 999 --min-node-cpu measured --spare-nodes 1 " +
		"--parallel 200 --canary 0 --max-requests-per-minute 0"
	for b.Loop() {
		for _, count := range []int{400, 4000} {
			bed := testbed.New(b, testbed.LicensedEstate{Seed: 1, VMs: count, Zones: 3}.World(), nil)
			measureOn(b, bed, line)
			reduced := len(slices.DeleteFunc(bed.VMs(), func(vm compute.VMState) bool { return vm.MinNodeCpus == 0 }))
			atMost(b, testbed.BusiestNode(bed.Server), 1, fmt.Sprint("use/vCPUs-of-", count))
			b.ReportMetric(float64(reduced)/float64(count), fmt.Sprint("share-with-minimum-of-", count))
		}
	}
}
