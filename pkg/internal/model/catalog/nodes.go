// Package catalog owns what we know of Google's hardware, licences and prices that
// the Compute API does not say. Its tables follow the documentation of October 2026.
package catalog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// coresByPrefix gives sockets times cores, by the start of a node type's name.
var coresByPrefix = map[string]int{
	"n1-node-96": 56, "n2-node-80": 48, "n2-node-128": 72, "n2d-node-224": 128, "n4-node-224": 120, "n4a-node-96": 96,
	"c2-node-60": 36, "c3-node-176": 112, "c3d-node-360": 192, "c4-node-192": 120, "c4a-node-72": 80,
	"c4d-node-384": 256, "c4n-node-192": 120, "h3-node-88": 112, "h4d-node-192": 256,
	"m1-node-96": 56, "m1-node-160": 88, "m2-node-416": 224, "m3-node-128": 72, "m4-node-224": 120,
	"g2-node-96": 56, "g4-node-384": 192, "a2-highgpu-node-96": 48, "a2-megagpu-node-96": 48, "a2-ultragpu-node-96": 48,
	"a3-highgpu-node-208": 112, "a3-megagpu-node-208": 112,
}

// PhysicalCores is 0 for a node type that Google's table does not have.
func PhysicalCores(nodeType string) int {
	for prefix, cores := range coresByPrefix {
		if strings.HasPrefix(nodeType, prefix+"-") {
			return cores
		}
	}
	return 0
}

// AllowsOvercommit takes the name of a node type or a machine type.
func AllowsOvercommit(typeName string) bool {
	return slices.Contains([]string{"n1", "n2", "n2d", "n4", "n4a"}, fleet.Series(typeName))
}

// optionalSSDs is the most local SSDs that a template can ask for.
const optionalSSDs = 24

func takesOptionalSSD(nodeType string) bool {
	return slices.Contains([]string{"n1", "n2", "n2d", "g2", "g4"}, fleet.Series(nodeType))
}

var n1GPUs = map[string]int{"nvidia-tesla-p4": 4, "nvidia-tesla-t4": 4, "nvidia-tesla-v100": 8}

// Equip adds the GPUs and local SSD that a template can ask for.
func Equip(t fleet.NodeType, gpuType string, needsSSD bool) fleet.NodeType {
	if fleet.Series(t.Name) == "n1" {
		t.Size.GPUs = n1GPUs[gpuType]
	}
	if needsSSD && takesOptionalSSD(t.Name) {
		t.Size.LocalSSDGB = optionalSSDs * fleet.LocalSSDSizeGB
	}
	return t
}

// TemplateFor is the template that gives nodes this hardware. It has no name yet.
func TemplateFor(hardware fleet.Hardware) fleet.NodeTemplate {
	template := fleet.NodeTemplate{NodeType: hardware.NodeType, Overcommit: hardware.Overcommit}
	if hardware.GPUType != "" {
		template.GPUs, template.GPUType = hardware.Size.GPUs, hardware.GPUType
	}
	if takesOptionalSSD(hardware.NodeType) {
		template.LocalSSDs = hardware.Size.LocalSSDGB / fleet.LocalSSDSizeGB
	}
	return template
}

// builtInGPUs has the model that the nodes of a family come with, by the start of a node type's name.
var builtInGPUs = map[string]string{
	"a2-highgpu": "nvidia-tesla-a100", "a2-megagpu": "nvidia-tesla-a100", "a2-ultragpu": "nvidia-a100-80gb",
	"a3-highgpu": "nvidia-h100-80gb", "a3-megagpu": "nvidia-h100-mega-80gb", "g2": "nvidia-l4", "g4": "nvidia-rtx-pro-6000",
}

// GPUModel is that of a node's GPUs; "" if it has none, or if that is not known.
func GPUModel(hardware fleet.Hardware) string {
	family, _, _ := strings.Cut(hardware.NodeType, "-node-")
	return cmp.Or(hardware.GPUType, builtInGPUs[family])
}
