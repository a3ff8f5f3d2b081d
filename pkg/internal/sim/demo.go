package sim

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/resourcemanager"
)

// The projects of DemoWorld that have no nodes yet. StarterProject has five VMs, for a first move.
const (
	demoShop       = "acme-shop"
	StarterProject = "acme-start"
)

// DemoWorld is a small fleet in which most VMs of the default project can move to the group "prod".
// spot-1 cannot, legacy-1 needs another machine type, the guest of batch-1 panics there, report-1 is
// stopped, and cache-1 has an ephemeral address that only a live move or a promotion keeps.
// Only a load balancer shows that web-1 and web-2 are a pair.
func DemoWorld() World {
	const windows = "windows-server-2022-dc"
	tier := func(name string) map[string]string { return map[string]string{"tier": name} }
	return World{
		Seed:    1,
		Buckets: []string{"acme-migrations"},
		Timing: core.Timing{
			Stop: 800 * time.Millisecond, SetScheduling: 200 * time.Millisecond, Start: 500 * time.Millisecond,
			Update: 800 * time.Millisecond, Other: 200 * time.Millisecond, Jitter: 100 * time.Millisecond,
		},
		Groups:   []compute.Group{{Name: "prod", Nodes: 2, Overcommit: true, Labels: map[string]string{"env": "prod"}}},
		Licenses: []compute.License{{Project: "windows-cloud", Name: windows}},
		VMs: []compute.VM{
			{Name: "erp-1", MachineType: "n2-highmem-32", Node: "prod-1", Labels: tier("erp")},
			{Name: "web", Count: 2, Labels: tier("web"), Tags: []string{"https-server"}},
			{Name: "sql", Count: 2, MachineType: "n2-highmem-8", Labels: map[string]string{"tier": "db", "ha": "sql"}},
			{Name: "cache-1", MachineType: "n2-highmem-4", Labels: tier("cache"), ExternalIPs: []compute.ExternalIP{compute.Ephemeral}},
			// Terminate rules out a live move, which would get round the fault.
			{
				Name: "batch-1", MachineType: "n2-standard-8", Labels: tier("batch"), OnHostMaintenance: compute.Terminate,
				Guest: compute.Guest{Fault: compute.GuestPanic, When: compute.WhenOnNode},
			},
			{Name: "report-1", Status: compute.Terminated, Labels: tier("batch")},
			{Name: "legacy-1", MachineType: "e2-standard-4", Labels: tier("legacy")},
			{Name: "spot-1", Labels: tier("scratch"), OnHostMaintenance: compute.Terminate, Scheduling: map[string]any{"provisioningModel": "SPOT"}},

			{Project: demoShop, Name: "front", Count: 8, MachineType: "n2-standard-8", Labels: tier("web")},
			{Project: demoShop, Name: "orders", Count: 2, MachineType: "n2-highmem-16", Labels: map[string]string{"tier": "db", "ha": "orders"}},
			{Project: demoShop, Name: "worker", Count: 4, MachineType: "e2-standard-8", Labels: tier("batch")},
			{Project: demoShop, Name: "ledger-1", MachineType: "n1-standard-4", Labels: tier("erp"), Licenses: []string{windows}},
			{Project: StarterProject, Name: "app", Count: 2},
			{Project: StarterProject, Name: "db", MachineType: "n2-highmem-8"},
			{Project: StarterProject, Name: "gateway", ExternalIPs: []compute.ExternalIP{compute.Ephemeral}},
			{Project: StarterProject, Name: "wiki", MachineType: "e2-standard-4"},
		},
		Folders: []resourcemanager.Folder{
			{Name: "organizations/1000", Projects: []string{StarterProject}},
			{Name: "folders/2000", Parent: "organizations/1000", Projects: []string{DefaultProject, demoShop}},
		},
		InstanceGroups: []compute.InstanceGroup{{Name: "web", Members: []string{"web-1", "web-2"}}},
		// The quickest health check there can be keeps the demo short.
		BackendServices: []compute.BackendService{{
			Name: "storefront", Backends: []compute.Backend{{Group: "web"}},
			Interval: time.Second, Timeout: time.Second, HealthyThreshold: 1, UnhealthyThreshold: 1,
		}},
	}
}
