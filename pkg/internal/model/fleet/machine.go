package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

// Shape is an amount of each thing that a node can run out of.
type Shape struct {
	CPUs       int `json:"cpus"`
	MemoryMB   int `json:"memoryMb"`
	VMs        int `json:"vms"`
	GPUs       int `json:"gpus,omitempty"`
	LocalSSDGB int `json:"localSsdGb,omitempty"`
}

func (s Shape) Plus(o Shape) Shape {
	return Shape{s.CPUs + o.CPUs, s.MemoryMB + o.MemoryMB, s.VMs + o.VMs, s.GPUs + o.GPUs, s.LocalSSDGB + o.LocalSSDGB}
}

func (s Shape) Minus(o Shape) Shape {
	return Shape{s.CPUs - o.CPUs, s.MemoryMB - o.MemoryMB, s.VMs - o.VMs, s.GPUs - o.GPUs, s.LocalSSDGB - o.LocalSSDGB}
}

// Times is n of the shape.
func (s Shape) Times(n int) Shape {
	return Shape{s.CPUs * n, s.MemoryMB * n, s.VMs * n, s.GPUs * n, s.LocalSSDGB * n}
}

// Max takes the larger of each amount.
func (s Shape) Max(o Shape) Shape {
	return Shape{max(s.CPUs, o.CPUs), max(s.MemoryMB, o.MemoryMB), max(s.VMs, o.VMs), max(s.GPUs, o.GPUs), max(s.LocalSSDGB, o.LocalSSDGB)}
}

// Holds reports whether o fits in s.
func (s Shape) Holds(o Shape) bool {
	return o.CPUs <= s.CPUs && o.MemoryMB <= s.MemoryMB && o.VMs <= s.VMs && o.GPUs <= s.GPUs && o.LocalSSDGB <= s.LocalSSDGB
}

// Amounts lists the shape's fields in order, for arithmetic over all of them.
func (s Shape) Amounts() [5]int {
	return [5]int{s.CPUs, s.MemoryMB, s.VMs, s.GPUs, s.LocalSSDGB}
}

// Machine is the size of a machine type.
type Machine struct {
	CPUs, MemoryMB int
	// GPUs and GPUType are set for types that come with accelerators.
	GPUs    int
	GPUType string
	// Architecture is empty if the API does not say.
	Architecture string
}

// LocalSSDSizeGB is the size of one local SSD.
const LocalSSDSizeGB = 375

// Shape is the room that a VM of this type takes under the given minimum.
func (m Machine) Shape(t Traits, minNodeCPUs int) Shape {
	shape := Shape{CPUs: m.CPUs, MemoryMB: m.MemoryMB, VMs: 1, GPUs: max(t.GPUs, m.GPUs), LocalSSDGB: t.LocalSSDGB}
	if minNodeCPUs > 0 {
		shape.CPUs = minNodeCPUs
	}
	return shape
}

// LowestMinimum is the least legal minNodeCpus: even, and at least half.
func (m Machine) LowestMinimum() int { return 2 * ((m.CPUs + 3) / 4) }

// AllowsMinimum reports whether a VM of this type may have the minNodeCpus. It may always have none.
func (m Machine) AllowsMinimum(cpus int) bool {
	return cpus == 0 || cpus%2 == 0 && cpus >= m.LowestMinimum() && cpus <= m.CPUs
}

// NamedSize reads a type's vCPUs from its name, which has them in every series that can be overcommitted.
func NamedSize(name string) Machine {
	if machine, custom := CustomMachine(name); custom {
		return machine
	}
	cpus, _ := strconv.Atoi(name[strings.LastIndex(name, "-")+1:])
	return Machine{CPUs: cpus}
}

var customType = regexp.MustCompile(`^(?:[a-z0-9]+-)?custom-(\d{1,4})-(\d{1,9})(?:-ext)?$`)

// CustomMachine reads a custom type's size from its name; lists omit such types.
func CustomMachine(name string) (Machine, bool) {
	match := customType.FindStringSubmatch(name)
	if match == nil {
		return Machine{}, false
	}
	cpus, _ := strconv.Atoi(match[1])
	memory, _ := strconv.Atoi(match[2])
	return Machine{CPUs: cpus, MemoryMB: memory}, true
}

// Series is the family of a machine type or node type, such as n2d.
func Series(typeName string) string {
	series, _, _ := strings.Cut(typeName, "-")
	if series == "custom" {
		return "n1"
	}
	return series
}

// NeedsSameRatio reports whether a VM's memory per vCPU must be its node's.
func NeedsSameRatio(series string) bool { return series == "c3" || series == "c4" }

// SameRatio compares memory per vCPU. It allows a tenth either way, because
// node types are rounded differently from machine types of the same class.
func SameRatio(m Machine, node Shape) bool {
	vm, host := m.MemoryMB*node.CPUs, node.MemoryMB*m.CPUs
	return 10*max(vm-host, host-vm) <= host
}

// PlacedByNUMA reports whether Google may refuse a VM of the series although
// the node's free totals suffice.
func PlacedByNUMA(series string) bool {
	return slices.Contains([]string{"c3", "c3d", "c4", "c4a", "c4d", "g4", "n4", "m4"}, series)
}

// Describe gives the shape in a sentence.
func (s Shape) Describe() string {
	words := text.Count(s.CPUs, "vCPU") + " and " + text.GB(s.MemoryMB)
	if s.GPUs > 0 {
		words += ", " + text.Count(s.GPUs, "GPU")
	}
	if s.LocalSSDGB > 0 {
		words += fmt.Sprintf(", %d GB of local SSD", s.LocalSSDGB)
	}
	return words
}
