package testbed

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
)

// MixedFleet describes VMs of 2 to 32 vCPUs and 1 to 8 GB for each, and a group "prod" that is bought to fit them.
type MixedFleet struct {
	Seed uint64
	VMs  int
	// Zones is 1 unless it is given. The VMs are shared out evenly.
	Zones int
	// PercentFull is how much of the nodes' vCPUs the VMs take, at least.
	PercentFull int
	// Waves, if given, is the number of waves, in the label "wave".
	Waves int
	// Partners, if given, is the size of each HA group, in the label "ha". Partners share a zone and a wave.
	Partners int
}

const mixedNodeCPUs = 80

var mixedCPUs = []int{2, 2, 4, 4, 6, 8, 8, 12, 16, 16, 24, 32}

// World gives the fleet's groups and VMs, in YAML.
func (f MixedFleet) World() string {
	random := rand.New(rand.NewPCG(f.Seed, 0))
	zones, partners := cmp.Or(f.Zones, 1), cmp.Or(f.Partners, 1)
	cpusByZone := make([]int, zones)
	var world strings.Builder
	world.WriteString("vms:\n")
	for i := range f.VMs {
		haGroup := i / partners
		zone := haGroup * partners * zones / f.VMs
		cpus, gigabytesEach := mixedCPUs[random.IntN(len(mixedCPUs))], []int{1, 4, 4, 8}[random.IntN(4)]
		cpusByZone[zone] += cpus
		var labels []string
		if f.Waves > 0 {
			labels = append(labels, fmt.Sprintf("wave: w%d", haGroup%f.Waves))
		}
		if f.Partners > 0 {
			labels = append(labels, fmt.Sprintf("ha: ha-%d", haGroup))
		}
		fmt.Fprintf(&world, "- {name: vm-%d, zone: %s, machineType: n2-custom-%d-%d, labels: {%s}}\n",
			i, zoneName(zone), cpus, cpus*gigabytesEach*1024, strings.Join(labels, ", "))
	}
	world.WriteString("groups:\n")
	for zone, cpus := range cpusByZone {
		nodes := max(cpus*100/f.PercentFull, cpus+mixedNodeCPUs-1) / mixedNodeCPUs
		fmt.Fprintf(&world, "- {name: prod, zone: %s, nodes: %d}\n", zoneName(zone), nodes)
	}
	return world.String()
}

// Flags give the order that the fleet's labels ask for.
func (f MixedFleet) Flags() (flags string) {
	if f.Waves > 0 {
		flags += " --wave-label wave"
	}
	if f.Partners > 0 {
		flags += " --ha-group-label ha"
	}
	return flags
}

func zoneName(zone int) string { return "us-central1-" + "abcf"[zone:zone+1] }
