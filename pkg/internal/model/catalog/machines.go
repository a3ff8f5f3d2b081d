package catalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// IsArm reports whether a series has Arm processors.
func IsArm(series string) bool { return slices.Contains([]string{"t2a", "c4a", "n4a", "a4x"}, series) }

// IsAcceleratorOptimised reports whether a series' types come with GPUs.
func IsAcceleratorOptimised(series string) bool {
	return slices.Contains([]string{"a2", "a3", "a4", "a4x", "g2", "g4"}, series)
}

// Generation is the digit in a series' name; 0 if it has none.
func Generation(series string) int {
	if at := strings.IndexAny(series, "123456789"); at >= 0 {
		return int(series[at] - '0')
	}
	return 0
}

// Interchangeable reports whether a VM can change to or from the series in place.
func Interchangeable(series string) bool {
	generation := Generation(series)
	return (generation == 1 || generation == 2) && !IsArm(series) && !IsAcceleratorOptimised(series)
}

func HasNestedVirtualisation(series string) bool {
	isAMD, isMemoryOptimised := strings.HasSuffix(series, "d"), strings.HasPrefix(series, "m") || series == "x4"
	return series == "n4d" || series != "e2" && !isAMD && !isMemoryOptimised && !IsArm(series)
}

// MostInterfaces gives how many network interfaces a type allows: of the ordinary kind, and with the dynamic ones.
func MostInterfaces(cpus int) (ordinary, inAll int) {
	ordinary = min(max(cpus, 2), 10)
	if cpus < 12 {
		return ordinary, ordinary
	}
	return ordinary, min(11+(cpus-12)/2, 16)
}

// AllowsVisibleCores reports whether a type can show its guest so many cores.
func AllowsVisibleCores(series string, cpus, cores int) bool {
	step := 1
	switch {
	case series == "t2d" || series == "c2d":
		// Google does not list them among those that can.
		return false
	case IsArm(series):
		return cores <= cpus
	case series == "m2" && cpus >= 416:
		step = 8
	case series == "m2" || series == "m1" && cpus >= 160:
		step = 4
	case series == "n1" && cpus > 64, series == "n2" && cpus > 32, series == "n2d" && cpus > 24,
		series == "c2" && cpus == 60, series == "m1" && cpus >= 80:
		step = 2
	}
	return cores <= cpus/2 && cores%step == 0
}

var leastCPUsForTier1 = map[string]int{
	"c2": 30, "c3d": 30, "n2": 32, "c2d": 32, "c4a": 32, "c3": 44, "n2d": 48, "c4": 48, "c4d": 48, "m3": 64,
}

// AllowsTier1 reports whether a type has Tier_1 networking. A series that Google's table lacks gets the benefit of the doubt.
func AllowsTier1(series string, cpus int) bool {
	return !slices.Contains([]string{"f1", "g1", "n1", "e2", "t2d", "m1", "m2"}, series) && cpus >= leastCPUsForTier1[series]
}

// TakesDisk reports whether a machine type of generation 1 or 2 is documented to take a type of disk.
func TakesDisk(machineType string, cpus int, diskType string) bool {
	series := fleet.Series(machineType)
	switch diskType {
	case "pd-standard", "pd-balanced", "pd-ssd":
		return true
	case "pd-extreme":
		return series == "n2"
	case "hyperdisk-extreme":
		_, custom := fleet.CustomMachine(machineType)
		return series == "n2" && !custom && cpus >= 80
	case "hyperdisk-throughput":
		return series == "n2" || series == "n2d"
	}
	return false
}

// customRules are a series' limits on custom types.
type customRules struct {
	allowsCPUs func(cpus int) bool
	mostCPUs   int
	// These are in GB for each vCPU.
	leastMemory, mostMemory float64
	// mostInAll is in GB. More than mostMemory is extended memory, which not every series has.
	mostInAll int
	extends   bool
}

func isEven(cpus int) bool { return cpus%2 == 0 }

var customTypes = map[string]customRules{
	"n1":  {func(cpus int) bool { return cpus == 1 || isEven(cpus) }, 96, 0.9, 6.5, 624, true},
	"e2":  {isEven, 32, 0.5, 8, 128, false},
	"n2":  {func(cpus int) bool { return isEven(cpus) && cpus <= 32 || cpus%4 == 0 }, 80, 0.5, 8, 640, true},
	"n2d": {func(cpus int) bool { return cpus == 2 || cpus == 4 || cpus == 8 || cpus%16 == 0 }, 96, 0.5, 8, 768, true},
	"n4":  {isEven, 80, 2, 8, 640, true},
}

// customType is the smallest custom type with exactly so many vCPUs and at least so much memory; "" if there is none.
func customType(series string, cpus, memoryMB int) string {
	const stepMB = 256
	rules, hasCustom := customTypes[series]
	if !hasCustom || cpus < 1 || cpus > rules.mostCPUs || !rules.allowsCPUs(cpus) {
		return ""
	}
	least := rules.leastMemory
	if series == "n1" && cpus <= 2 {
		least = 1
	}
	memoryMB = max(memoryMB, int(math.Ceil(least*1024*float64(cpus))))
	memoryMB = (memoryMB + stepMB - 1) / stepMB * stepMB
	name := strings.TrimPrefix(fmt.Sprintf("%s-custom-%d-%d", series, cpus, memoryMB), "n1-")
	switch {
	case memoryMB > rules.mostInAll*1024:
		return ""
	case memoryMB <= OrdinaryMemoryMB(series, cpus):
		return name
	case rules.extends:
		return name + "-ext"
	}
	return ""
}

// OrdinaryMemoryMB is the most memory that a custom type has before the rest counts as extended.
func OrdinaryMemoryMB(series string, cpus int) int {
	return int(customTypes[series].mostMemory * 1024 * float64(cpus))
}

// IsLegalCustom reports whether a custom type keeps to its series' limits.
func IsLegalCustom(name string) bool {
	machine, _ := fleet.CustomMachine(name)
	legal := customType(fleet.Series(name), machine.CPUs, machine.MemoryMB)
	return legal != "" && (name == legal || name == legal+"-ext" && customTypes[fleet.Series(name)].extends)
}

// sharedCores gives the vCPUs that are billed for the types that have only part of those that they show.
var sharedCores = map[string]float64{"e2-micro": 0.25, "e2-small": 0.5, "e2-medium": 1, "f1-micro": 0.2, "g1-small": 0.5}

// Smallest names the type of a series that has the fewest vCPUs, and then the least memory, of those with at
// least as much as is needed. Of equals it takes the predefined one. It is "" if none is large enough.
func Smallest(series string, need fleet.Machine, predefined map[string]fleet.Machine) (name string) {
	var best fleet.Machine
	consider := func(candidate string, size fleet.Machine) {
		isSmaller := cmp.Or(size.CPUs-best.CPUs, size.MemoryMB-best.MemoryMB) < 0
		if size.CPUs >= need.CPUs && size.MemoryMB >= need.MemoryMB && (name == "" || isSmaller) {
			name, best = candidate, size
		}
	}
	var offered []string
	for candidate := range predefined {
		isPlain := sharedCores[candidate] == 0 && !strings.Contains(candidate, "-lssd") && !strings.Contains(candidate, "-metal")
		if fleet.Series(candidate) == series && isPlain {
			offered = append(offered, candidate)
		}
	}
	slices.Sort(offered)
	for _, candidate := range offered {
		consider(candidate, predefined[candidate])
	}
	for cpus := need.CPUs; len(offered) > 0 && cpus <= customTypes[series].mostCPUs; cpus++ {
		if custom := customType(series, cpus, need.MemoryMB); custom != "" {
			size, _ := fleet.CustomMachine(custom)
			consider(custom, size)
			break
		}
	}
	return name
}
