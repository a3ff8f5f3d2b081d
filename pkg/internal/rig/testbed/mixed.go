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
	// PercentFull is how much of the nodes' vCPUs the VMs take.
	PercentFull int
	// Waves, if given, is the number of waves, in the label "wave".
	Waves int
	// Partners, if given, is the size of each HA group, in the label "ha". Partners share a zone and a wave.
	Partners int
	// InServices is how many of the VMs are behind load balancers, in twos, threes and fours. It needs a fleet of one zone.
	InServices int
}

const mixedNodeCPUs = 80

var mixedCPUs = []int{2, 2, 4, 4, 6, 8, 8, 12, 16, 16, 24, 32}

// World gives the fleet's groups and VMs, in YAML.
func (f MixedFleet) World() string {
	random := rand.New(rand.NewPCG(f.Seed, 0))
	zones, partners := cmp.Or(f.Zones, 1), cmp.Or(f.Partners, 1)
	byZone := make([][]int, zones)
	for vm := range f.VMs {
		zone := vm / partners * partners * zones / f.VMs
		byZone[zone] = append(byZone[zone], vm)
	}
	var vms, groups strings.Builder
	for zone, numbers := range byZone {
		sizes, nodes := f.draw(random, len(numbers))
		fmt.Fprintf(&groups, "- {name: prod, zone: %s, nodes: %d}\n", zoneName(zone), nodes)
		for i, vm := range numbers {
			gigabytesEach := []int{1, 4, 4, 8}[random.IntN(4)]
			fmt.Fprintf(&vms, "- {name: vm-%d, zone: %s, machineType: n2-custom-%d-%d, labels: {%s}}\n",
				vm, zoneName(zone), sizes[i], sizes[i]*gigabytesEach*1024, f.labels(vm/partners))
		}
	}
	return "vms:\n" + vms.String() + "groups:\n" + groups.String() + f.services()
}

func (f MixedFleet) services() string {
	var groups, services strings.Builder
	for first, number := 0, 0; first+2 <= f.InServices; number++ {
		var members []string
		for size := 2 + number%3; len(members) < size && first < f.InServices; first++ {
			members = append(members, fmt.Sprint("vm-", first))
		}
		fmt.Fprintf(&groups, "- {name: service-%d, members: [%s]}\n", number, strings.Join(members, ", "))
		fmt.Fprintf(&services, "- {name: service-%d, backends: [{group: service-%[1]d}]}\n", number)
	}
	if services.Len() == 0 {
		return ""
	}
	return "instanceGroups:\n" + groups.String() + "backendServices:\n" + services.String()
}

// draw gives the vCPUs of one zone's VMs, and the nodes that they fill as far as asked.
func (f MixedFleet) draw(random *rand.Rand, vms int) (sizes []int, nodes int) {
	drawSize := func() int { return mixedCPUs[random.IntN(len(mixedCPUs))] }
	total := 0
	for i := range vms {
		sizes = append(sizes, drawSize())
		total += sizes[i]
	}
	nodes = max(1, total*100/f.PercentFull/mixedNodeCPUs)
	// Nodes come whole, so a few VMs are drawn again until the total is right.
	for wanted := nodes * mixedNodeCPUs * f.PercentFull / 100; total > wanted; {
		i, size := random.IntN(vms), drawSize()
		if changed := total - sizes[i] + size; changed < total && changed >= wanted-1 {
			sizes[i], total = size, changed
		}
	}
	return sizes, nodes
}

func (f MixedFleet) labels(haGroup int) string {
	var labels []string
	if f.Waves > 0 {
		labels = append(labels, fmt.Sprintf("wave: w%d", haGroup%f.Waves))
	}
	if f.Partners > 0 {
		labels = append(labels, fmt.Sprintf("ha: ha-%d", haGroup))
	}
	return strings.Join(labels, ", ")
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
