package compute

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const localSSDSizeGB = 375

// resources is what a node offers or a VM takes.
type resources struct {
	cpus, memoryMB, vms, gpus, localSSDs int
}

func (a resources) plus(b resources) resources {
	return resources{a.cpus + b.cpus, a.memoryMB + b.memoryMB, a.vms + b.vms, a.gpus + b.gpus, a.localSSDs + b.localSSDs}
}

func (a resources) minus(b resources) resources {
	return resources{a.cpus - b.cpus, a.memoryMB - b.memoryMB, a.vms - b.vms, a.gpus - b.gpus, a.localSSDs - b.localSSDs}
}

func (a resources) holds(b resources) bool {
	left := a.minus(b)
	return min(left.cpus, left.memoryMB, left.vms, left.gpus, left.localSSDs) >= 0
}

// hardware is a machine type or a node type, with what it has built in.
type hardware struct {
	name string
	resources
	gpuType  string
	platform string // node types only
	shared   bool   // shared-core machine types only
}

func (h hardware) series() string {
	series, _, _ := strings.Cut(h.name, "-")
	if series == "custom" {
		return "n1"
	}
	return series
}

func (h hardware) architecture() string {
	if h.series() == "t2a" {
		return "ARM64"
	}
	return "X86_64"
}

func (h hardware) withGPUs(count int, gpuType string) hardware {
	h.gpus, h.gpuType = count, gpuType
	return h
}

func (h hardware) withLocalSSDs(count int) hardware {
	h.name += "-lssd"
	h.localSSDs = count
	return h
}

func hardwareName(h hardware) string { return h.name }

func nodeType(family string, cpus, memoryGB, maxVMs int, platform string) hardware {
	return hardware{
		name:      fmt.Sprintf("%s-node-%d-%d", family, cpus, memoryGB),
		resources: resources{cpus: cpus, memoryMB: memoryGB * 1024, vms: maxVMs},
		platform:  platform,
	}
}

var nodeTypes = core.SortBy(hardwareName, []hardware{
	nodeType("n1", 96, 624, 96, "Intel Skylake"),
	nodeType("n2", 80, 640, 80, "Intel Cascade Lake"),
	nodeType("n2", 128, 864, 128, "Intel Ice Lake"),
	nodeType("n2d", 224, 896, 108, "AMD Milan"),
	nodeType("n2d", 224, 1792, 112, "AMD Milan"),
	nodeType("n4", 224, 1372, 90, "Intel Emerald Rapids"),
	nodeType("c2", 60, 240, 15, "Intel Cascade Lake"),
	nodeType("c3", 176, 352, 44, "Intel Sapphire Rapids"),
	nodeType("c3", 176, 704, 44, "Intel Sapphire Rapids"),
	nodeType("c3", 176, 704, 40, "Intel Sapphire Rapids").withLocalSSDs(32),
	nodeType("c3", 176, 1408, 44, "Intel Sapphire Rapids"),
	nodeType("c3d", 360, 1440, 40, "AMD Genoa"),
	nodeType("c4", 192, 384, 26, "Intel Emerald Rapids"),
	nodeType("c4", 192, 720, 26, "Intel Emerald Rapids"),
	nodeType("c4", 192, 1488, 26, "Intel Emerald Rapids"),
	nodeType("m1", 160, 3844, 4, "Intel Broadwell"),
	nodeType("g2", 96, 384, 8, "Intel Cascade Lake").withGPUs(8, "nvidia-l4"),
	nodeType("g2", 96, 432, 8, "Intel Cascade Lake").withGPUs(8, "nvidia-l4"),
	nodeType("a2-highgpu", 96, 680, 8, "Intel Cascade Lake").withGPUs(8, "nvidia-tesla-a100"),
})

var overcommitSeries = []string{"n1", "n2", "n2d", "n4"}

func machineType(name string, cpus, memoryMB int) hardware {
	return hardware{name: name, resources: resources{cpus: cpus, memoryMB: memoryMB}}
}

var machineTypes = core.SortBy(hardwareName, predefinedMachineTypes())

func predefinedMachineTypes() []hardware {
	var types []hardware
	family := func(prefix string, gbPerCPU float64, sizes ...int) {
		for _, cpus := range sizes {
			types = append(types, machineType(fmt.Sprintf("%s-%d", prefix, cpus), cpus, int(gbPerCPU*1024*float64(cpus))))
		}
	}
	family("n1-standard", 3.75, 1, 2, 4, 8, 16, 32, 64, 96)
	family("n1-highmem", 6.5, 2, 4, 8, 16, 32, 64, 96)
	family("n1-highcpu", 0.9, 2, 4, 8, 16, 32, 64, 96)
	family("n2-standard", 4, 2, 4, 8, 16, 32, 48, 64, 80, 96, 128)
	family("n2-highmem", 8, 2, 4, 8, 16, 32, 48, 64, 80, 96)
	family("n2-highmem", 6.75, 128)
	family("n2-highcpu", 1, 2, 4, 8, 16, 32, 48, 64, 80, 96)
	family("n2d-standard", 4, 2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224)
	family("n2d-highmem", 8, 2, 4, 8, 16, 32, 48, 64, 80, 96)
	family("n2d-highcpu", 1, 2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224)
	family("n4-standard", 4, 2, 4, 8, 16, 32, 48, 64, 80)
	family("n4-highmem", 8, 2, 4, 8, 16, 32, 48, 64, 80)
	family("n4-highcpu", 2, 2, 4, 8, 16, 32, 48, 64, 80)
	family("e2-standard", 4, 2, 4, 8, 16, 32)
	family("e2-highmem", 8, 2, 4, 8, 16)
	family("e2-highcpu", 1, 2, 4, 8, 16, 32)
	family("t2d-standard", 4, 1, 2, 4, 8, 16)
	family("t2a-standard", 4, 1, 2, 4, 8, 16)
	family("c2-standard", 4, 4, 8, 16, 30, 60)
	family("c2d-standard", 4, 2, 4, 8, 16)
	family("c3-standard", 4, 4, 8, 22, 44, 88, 176)
	family("c3-highmem", 8, 4, 8, 22, 44, 88, 176)
	family("c3-highcpu", 2, 4, 8, 22, 44, 88, 176)
	family("c3d-standard", 4, 4, 8, 16, 30, 60, 90, 180, 360)
	family("c4-standard", 3.75, 4, 8, 16, 24, 32, 48, 96, 192)
	family("c4-highmem", 7.75, 4, 8, 16, 24, 32, 48, 96, 192)
	family("c4-highcpu", 2, 2, 4, 8, 16, 24, 32, 48, 96, 192)
	family("m1-ultramem", 24.025, 40, 80, 160)

	for cpus, gpus := range map[int]int{4: 1, 8: 1, 12: 1, 16: 1, 24: 2, 32: 1, 48: 4, 96: 8} {
		g2 := machineType(fmt.Sprintf("g2-standard-%d", cpus), cpus, cpus*4096)
		types = append(types, g2.withGPUs(gpus, "nvidia-l4"))
	}
	for _, gpus := range []int{1, 2, 4, 8} {
		a2 := machineType(fmt.Sprintf("a2-highgpu-%dg", gpus), 12*gpus, 85*1024*gpus)
		types = append(types, a2.withGPUs(gpus, "nvidia-tesla-a100"))
	}
	for _, small := range []hardware{
		machineType("e2-micro", 2, 1024), machineType("e2-small", 2, 2048), machineType("e2-medium", 2, 4096),
		machineType("f1-micro", 1, 614), machineType("g1-small", 1, 1740),
	} {
		small.shared = true
		types = append(types, small)
	}
	return types
}

var customMachineType = regexp.MustCompile(`^(?:(?:n2|n2d|n4|e2)-)?custom-([1-9]\d{0,2})-([1-9]\d{0,6})(?:-ext)?$`)

func findMachineType(name string) (hardware, bool) {
	if predefined, ok := core.FindSorted(machineTypes, hardwareName, name); ok {
		return predefined, true
	}
	match := customMachineType.FindStringSubmatch(name)
	if match == nil {
		return hardware{}, false
	}
	cpus, _ := strconv.Atoi(match[1])
	memoryMB, _ := strconv.Atoi(match[2])
	return machineType(name, cpus, memoryMB), true
}

// sharedHostPlatform is the CPU platform of a VM that is on no node.
func sharedHostPlatform(machine hardware) string {
	i := slices.IndexFunc(nodeTypes, func(node hardware) bool { return node.series() == machine.series() })
	if i < 0 {
		return "Intel Broadwell"
	}
	return nodeTypes[i].platform
}
