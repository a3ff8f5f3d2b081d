package catalog

import (
	"cmp"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// QuotaUse is how much of one quota something takes.
type QuotaUse struct {
	Quota
	Amount int
	// Unconfirmed is set where Google may not count this use at all.
	Unconfirmed bool
}

// Quota names one quota. A place with no location is a whole project.
type Quota struct {
	fleet.Place
	Metric string
}

// Where names the quota's region, for a message.
func (q Quota) Where() string { return cmp.Or(q.Location, "all regions") }

// QuotaUses lists what a VM on shared hosts, or a node, takes in a project's region.
// vCPUs and GPUs also count against quotas over all regions, which few projects have.
func QuotaUses(region fleet.Place, typeName, gpuModel string, size fleet.Shape) []QuotaUse {
	series, project := fleet.Series(typeName), fleet.Place{Project: region.Project}
	uses := []QuotaUse{
		{Quota: Quota{region, cpuMetric(series)}, Amount: size.CPUs, Unconfirmed: IsAcceleratorOptimised(series)},
		{Quota: Quota{project, "CPUS_ALL_REGIONS"}, Amount: size.CPUs, Unconfirmed: IsAcceleratorOptimised(series)},
	}
	if size.GPUs > 0 && gpuModel != "" {
		metric := strings.ToUpper(strings.NewReplacer("tesla-", "", "-", "_").Replace(gpuModel)) + "_GPUS"
		uses = append(uses, QuotaUse{Quota: Quota{region, metric}, Amount: size.GPUs})
		uses = append(uses, QuotaUse{Quota: Quota{project, "GPUS_ALL_REGIONS"}, Amount: size.GPUs})
	}
	if size.LocalSSDGB > 0 {
		uses = append(uses, QuotaUse{Quota: Quota{region, "LOCAL_SSD_TOTAL_GB"}, Amount: size.LocalSSDGB})
	}
	return uses
}

// cpuMetric gives the newer series the one that they share, which Compute does not show.
func cpuMetric(series string) string {
	switch series {
	case "n1", "e2", "f1", "g1":
		return "CPUS"
	case "n2", "n2d", "t2d", "t2a", "c2", "c2d", "c3", "m1", "m2", "m3", "a2":
		return strings.ToUpper(series) + "_CPUS"
	}
	return "CPUS_PER_VM_FAMILY"
}
