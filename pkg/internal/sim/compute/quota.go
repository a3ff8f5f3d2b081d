package compute

import (
	"fmt"
	"maps"
	"net/http"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// cpuMetrics are the quotas that a region shows. Newer series have one that it does not.
var cpuMetrics = map[string]string{"n1": "CPUS", "n2": "N2_CPUS", "n2d": "N2D_CPUS", "c2": "C2_CPUS", "c3": "C3_CPUS", "m1": "M1_CPUS"}

func (s *Service) cpuLimit(metric string) int {
	if limit, set := s.cpuQuota[metric]; set {
		return limit
	}
	return defaultCPUQuota
}

// cpuUsage counts a project's whole nodes, and its VMs on shared hosts, by metric.
func (s *Service) cpuUsage(region *location) map[string]int {
	usage := map[string]int{}
	for _, name := range s.core.ZonesIn(region.Name) {
		zone := s.zone(region.Project.ID, name)
		for _, g := range zone.groups {
			usage[cpuMetrics[g.hardware.series()]] += len(g.nodes) * g.hardware.cpus
		}
		for _, vm := range zone.instances {
			if vm.node == nil && vm.status().holdsHost() {
				usage[cpuMetrics[vm.machine.series()]] += vm.machine.cpus
			}
		}
	}
	return usage
}

func (s *Service) cpuQuotas(region *location) (quotas []*computeapi.Quota) {
	usage := s.cpuUsage(region)
	for _, metric := range slices.Sorted(maps.Values(cpuMetrics)) {
		quotas = append(quotas, &computeapi.Quota{
			Metric: metric, Limit: float64(s.cpuLimit(metric)), Usage: float64(usage[metric]), ForceSendFields: []string{"Limit", "Usage"},
		})
	}
	return quotas
}

func (s *Service) checkCPUQuota(region *location, h hardware, nodes int) error {
	metric := cpuMetrics[h.series()]
	if metric == "" || nodes == 0 || s.cpuUsage(region)[metric]+nodes*h.cpus <= s.cpuLimit(metric) {
		return nil
	}
	return core.Refuse(http.StatusForbidden, "quotaExceeded", "QUOTA_EXCEEDED",
		fmt.Sprintf("Quota '%s' exceeded.  Limit: %d.0 in region %s.", metric, s.cpuLimit(metric), region.Name))
}
