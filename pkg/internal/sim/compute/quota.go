package compute

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// These are the quotas that a region shows. Newer series and models have ones that it does not.
var (
	cpuMetrics = map[string]string{
		"n1": "CPUS", "e2": "CPUS", "n2": "N2_CPUS", "n2d": "N2D_CPUS", "c2": "C2_CPUS", "c3": "C3_CPUS", "m1": "M1_CPUS", "a2": "A2_CPUS",
	}
	gpuMetrics = map[string]string{
		"nvidia-tesla-t4": "NVIDIA_T4_GPUS", "nvidia-tesla-v100": "NVIDIA_V100_GPUS", "nvidia-tesla-a100": "NVIDIA_A100_GPUS",
	}
)

const (
	ssdMetric = "LOCAL_SSD_TOTAL_GB"
	// allRegions is a project's own quota, which it has only if the World says so.
	allRegions = "CPUS_ALL_REGIONS"
)

// usage is by metric.
type usage map[string]int

func (u usage) add(machine hardware, gpuType string, gpus, localSSDs, times int) {
	u[allRegions] += times * machine.cpus
	if machine.series() != "a2" {
		u[cpuMetrics[machine.series()]] += times * machine.cpus
	}
	u[gpuMetrics[gpuType]] += times * gpus
	u[ssdMetric] += times * localSSDs * localSSDSizeGB
	delete(u, "")
}

func (u usage) addNodes(h hardware, nodes int) { u.add(h, h.gpuType, h.gpus, h.localSSDs, nodes) }
func (u usage) addVM(c settings)               { u.add(c.machine, c.gpuType, c.gpus, c.localSSDs, 1) }

func (s *Service) quotaLimit(metric string) int {
	if limit, set := s.cpuQuota[metric]; set {
		return limit
	} else if metric == ssdMetric || metric == allRegions {
		return 1 << 30
	}
	return defaultCPUQuota
}

// usageIn counts a project's whole nodes, and its VMs on shared hosts.
func (s *Service) usageIn(project string, zones []string) usage {
	used := usage{}
	for _, name := range zones {
		zone := s.zone(project, name)
		for _, g := range zone.groups {
			used.addNodes(g.hardware, len(g.nodes))
		}
		for _, vm := range zone.instances {
			// One that is provisioning has yet to be given a host.
			if vm.node == nil && vm.status().holdsHost() && vm.status() != Provisioning {
				used.addVM(vm.settings)
			}
		}
	}
	return used
}

func (s *Service) renderQuota(metric string, used usage) *computeapi.Quota {
	return &computeapi.Quota{
		Metric: metric, Limit: float64(s.quotaLimit(metric)), Usage: float64(used[metric]), ForceSendFields: []string{"Limit", "Usage"},
	}
}

func (s *Service) regionQuotas(region *location) (quotas []*computeapi.Quota) {
	used := s.usageIn(region.Project.ID, s.core.ZonesIn(region.Name))
	metrics := slices.Concat(slices.Collect(maps.Values(cpuMetrics)), slices.Collect(maps.Values(gpuMetrics)), []string{ssdMetric})
	for _, metric := range slices.Compact(slices.Sorted(slices.Values(metrics))) {
		quotas = append(quotas, s.renderQuota(metric, used))
	}
	return quotas
}

func (s *Service) projectQuotas(project string) []*computeapi.Quota {
	if _, has := s.cpuQuota[allRegions]; !has {
		return nil
	}
	return []*computeapi.Quota{s.renderQuota(allRegions, s.usageIn(project, s.core.Zones()))}
}

func (s *Service) checkQuota(region *location, wanted usage) error {
	used := s.usageIn(region.Project.ID, s.core.ZonesIn(region.Name))
	if _, has := s.cpuQuota[allRegions]; has {
		used[allRegions] = s.usageIn(region.Project.ID, s.core.Zones())[allRegions]
	}
	for _, metric := range slices.Sorted(maps.Keys(wanted)) {
		if wanted[metric] > 0 && used[metric]+wanted[metric] > s.quotaLimit(metric) {
			return core.Refuse(http.StatusForbidden, "quotaExceeded", "QUOTA_EXCEEDED",
				fmt.Sprintf("Quota '%s' exceeded.  Limit: %d.0 in region %s.", metric, s.quotaLimit(metric), region.Name))
		}
	}
	return nil
}

func (s *Service) checkNodeQuota(region *location, h hardware, nodes int) error {
	wanted := usage{}
	wanted.addNodes(h, nodes)
	return s.checkQuota(region, wanted)
}

// checkStartQuota counts only in a world that sets some quota, since counting takes long in a large one.
func (s *Service) checkStartQuota(vm *instance) error {
	if vm.soleTenant() || len(s.cpuQuota) == 0 {
		return nil
	}
	wanted := usage{}
	wanted.addVM(vm.settings)
	return s.checkQuota(s.regionAround(vm.zone), wanted)
}
