package testbed

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim"
)

// OwnWindows declares the licences that tests give their VMs, for Windows Server and for a desktop.
const OwnWindows = "licenses: [{project: windows-cloud, name: windows-server-2019-byol}, {project: windows-cloud, name: windows-10-x64-byol}]\n"

// Own gives a VM of such a world the licence that is counted by cores.
const Own = "licenses: [windows-server-2019-byol]"

// LicensedEstate has no nodes. An eighth of its VMs have Windows Server licences of their own, a third are in pairs by the label ha,
// and most have metrics.
type LicensedEstate struct {
	Seed       uint64
	VMs, Zones int
}

// EstateVM is one of its VMs.
type EstateVM struct {
	Name, Zone, Pair string
	CPUs, MemoryGB   int
	IsLicensed       bool
	// Use is its cpuUse, in YAML.
	Use string
}

// Draw gives the same VMs for the same estate.
func (e LicensedEstate) Draw() (vms []EstateVM) {
	random := rand.New(rand.NewPCG(e.Seed, 27))
	for unit := 0; len(vms) < e.VMs; unit++ {
		vm := EstateVM{Zone: zoneName(random.IntN(e.Zones)), CPUs: []int{2, 4, 4, 8, 8, 16}[random.IntN(6)], IsLicensed: random.IntN(8) == 0}
		vm.MemoryGB = vm.CPUs * []int{4, 4, 8}[random.IntN(3)]
		peak := []float64{0.15, 0.25, 0.35, 0.55, 0.95}[random.IntN(5)]
		days := []int{42, 42, 42, 42, 42, 42, 42, 42, 42, 5}[random.IntN(10)]
		vm.Use = fmt.Sprintf("{base: 0.05, noise: 0.05, peak: %g, peakHour: %d, peakHours: 2, days: %d}", peak, random.IntN(24), days)
		members := 1
		if random.IntN(5) == 0 && len(vms)+2 <= e.VMs {
			members, vm.Pair = 2, fmt.Sprint("pair", unit)
		}
		for member := range members {
			// The names must not suggest other partners.
			vm.Name = fmt.Sprintf("u%d-m%d-vm", unit, member)
			vms = append(vms, vm)
		}
	}
	return vms
}

// World is the estate for the simulator.
func (e LicensedEstate) World() string {
	var world strings.Builder
	world.WriteString(OwnWindows + "cpuQuota: {N2_CPUS: 200000}\nvms:\n")
	for _, vm := range e.Draw() {
		class := map[int]string{4: "standard", 8: "highmem"}[vm.MemoryGB/vm.CPUs]
		fmt.Fprintf(&world, "- {name: %s, zone: %s, machineType: n2-%s-%d, cpuUse: %s", vm.Name, vm.Zone, class, vm.CPUs, vm.Use)
		if vm.Pair != "" {
			fmt.Fprintf(&world, ", labels: {ha: %s}", vm.Pair)
		}
		if vm.IsLicensed {
			world.WriteString(", " + Own)
		}
		world.WriteString("}\n")
	}
	return world.String()
}

// BusiestNode replays 30 days of the running VMs' use on the nodes that they are on, and gives the most that any was asked for, as a share
// of its vCPUs. It looks in the middle of each hour, when the simulator has its peaks.
func BusiestNode(server *sim.Server) (share float64) {
	lastNumber := func(name string, fromEnd int) float64 {
		parts := strings.Split(name, "-")
		number, _ := strconv.ParseFloat(parts[len(parts)-fromEnd], 64)
		return number
	}
	nodeCPUs := map[string]float64{}
	for _, group := range server.NodeGroups() {
		for _, node := range group.NodeNames {
			nodeCPUs[strings.Split(group.Key, "/")[1]+"/"+node] = lastNumber(group.NodeType, 2)
		}
	}
	vms, latest := server.VMs(), time.Now().Truncate(time.Hour).Add(-90*time.Minute)
	for hour := range 29 * 24 {
		used := map[string]float64{}
		for _, vm := range vms {
			fraction, isKnown := server.CPUUseAt(vm.Key, latest.Add(-time.Duration(hour)*time.Hour))
			if !isKnown {
				fraction = 1
			}
			if node := strings.Split(vm.Key, "/")[1] + "/" + vm.Node; vm.Node != "" {
				used[node] += fraction * lastNumber(vm.MachineType, 1)
				share = max(share, used[node]/nodeCPUs[node])
			}
		}
	}
	return share
}
