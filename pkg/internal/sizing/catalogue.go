package sizing

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// This file has what the API does not say about node types, from Google's
// documentation of October 2026.

// coresByPrefix gives sockets times cores, by the start of a node type's name.
var coresByPrefix = map[string]int{
	"n1-node-96": 56, "n2-node-80": 48, "n2-node-128": 72, "n2d-node-224": 128, "n4-node-224": 120, "n4a-node-96": 96,
	"c2-node-60": 36, "c3-node-176": 112, "c3d-node-360": 192, "c4-node-192": 120, "c4a-node-72": 80,
	"c4d-node-384": 256, "c4n-node-192": 120, "h3-node-88": 112, "h4d-node-192": 256,
	"m1-node-96": 56, "m1-node-160": 88, "m2-node-416": 224, "m3-node-128": 72, "m4-node-224": 120,
	"g2-node-96": 56, "g4-node-384": 192, "a2-highgpu-node-96": 48, "a2-megagpu-node-96": 48, "a2-ultragpu-node-96": 48,
	"a3-highgpu-node-208": 112, "a3-megagpu-node-208": 112,
}

func physicalCores(nodeType string) int {
	for prefix, cores := range coresByPrefix {
		if strings.HasPrefix(nodeType, prefix+"-") {
			return cores
		}
	}
	return 0
}

func allowsOvercommit(nodeType string) bool {
	return slices.Contains([]string{"n1", "n2", "n2d", "n4", "n4a"}, fleet.Series(nodeType))
}

const (
	optionalSSDs = 24
	ssdSizeGB    = 375
)

func takesOptionalSSD(nodeType string) bool {
	return slices.Contains([]string{"n1", "n2", "n2d", "g2", "g4"}, fleet.Series(nodeType))
}

var n1GPUs = map[string]int{"nvidia-tesla-p4": 4, "nvidia-tesla-t4": 4, "nvidia-tesla-v100": 8}

// equip adds the GPUs and local SSD that a template can ask for.
func equip(t fleet.NodeType, gpuType string, needsSSD bool) fleet.NodeType {
	if fleet.Series(t.Name) == "n1" {
		t.Size.GPUs = n1GPUs[gpuType]
	}
	if needsSSD && takesOptionalSSD(t.Name) {
		t.Size.LocalSSDGB = optionalSSDs * ssdSizeGB
	}
	return t
}

// price only ranks the types of one series, by Google's example hourly rates.
func price(t fleet.NodeType, nodes int) float64 {
	const perCPU, perGB, perSSDGB = 0.031611, 0.004237, 0.0001
	return float64(nodes) * (perCPU*float64(t.Size.CPUs) + perGB*float64(t.Size.MemoryMB)/1024 + perSSDGB*float64(t.Size.LocalSSDGB))
}

func commands(name string, r Recommendation, t fleet.NodeType, gpuType string, policy fleet.GroupPolicy) []string {
	template := []string{"gcloud", "compute", "sole-tenancy", "node-templates", "create", name,
		"--project", r.Project, "--region", fleet.Ref{Zone: r.Zone}.Region(), "--node-type", t.Name}
	if r.Overcommit {
		template = append(template, "--cpu-overcommit-type", "enabled")
	}
	if gpuType != "" {
		template = append(template, "--accelerator", fmt.Sprintf("type=%s,count=%d", gpuType, t.Size.GPUs))
	}
	if t.Size.LocalSSDGB > 0 && takesOptionalSSD(t.Name) {
		template = append(template, "--disk", fmt.Sprintf("type=local-ssd,count=%d,size=%dGB", optionalSSDs, ssdSizeGB))
	}
	lines := []string{text.Command(template...)}
	usablePerGroup := fleet.MaxGroupSize - policy.Holdback(fleet.MaxGroupSize)
	for left, part := r.Nodes-r.Holdback, 1; left > 0; left, part = left-usablePerGroup, part+1 {
		group := name
		if r.Nodes > fleet.MaxGroupSize {
			group += "-part" + strconv.Itoa(part)
		}
		lines = append(lines, text.Command("gcloud", "compute", "sole-tenancy", "node-groups", "create", group,
			"--project", r.Project, "--zone", r.Zone, "--node-template", name, "--target-size", strconv.Itoa(policy.NodesFor(min(left, usablePerGroup))),
			"--maintenance-policy", strings.ToLower(strings.ReplaceAll(string(policy), "_", "-"))))
	}
	return lines
}
