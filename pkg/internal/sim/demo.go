package sim

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// demoShop is the project of DemoWorld that has no nodes yet.
const demoShop = "acme-shop"

// DemoWorld is a small fleet in which most VMs of the default project can move to the group "prod".
// spot-1 cannot, legacy-1 needs another machine type, batch-1 fails to start there, report-1 is
// stopped, and cache-1 has an ephemeral address that only a live move or a promotion keeps.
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
			{Name: "web", Count: 2, Labels: map[string]string{"tier": "web", "ha": "web"}, Tags: []string{"https-server"}},
			{Name: "sql", Count: 2, MachineType: "n2-highmem-8", Labels: map[string]string{"tier": "db", "ha": "sql"}},
			{Name: "cache-1", MachineType: "n2-highmem-4", Labels: tier("cache"), ExternalIPs: []compute.ExternalIP{compute.Ephemeral}},
			// Terminate rules out a live move, which would get round the fault.
			{Name: "batch-1", MachineType: "n2-standard-8", Labels: tier("batch"), OnHostMaintenance: compute.Terminate},
			{Name: "report-1", Status: compute.Terminated, Labels: tier("batch")},
			{Name: "legacy-1", MachineType: "e2-standard-4", Labels: tier("legacy")},
			{Name: "spot-1", Labels: tier("scratch"), OnHostMaintenance: compute.Terminate, Scheduling: map[string]any{"provisioningModel": "SPOT"}},

			{Project: demoShop, Name: "front", Count: 8, MachineType: "n2-standard-8", Labels: tier("web")},
			{Project: demoShop, Name: "orders", Count: 2, MachineType: "n2-highmem-16", Labels: map[string]string{"tier": "db", "ha": "orders"}},
			{Project: demoShop, Name: "worker", Count: 4, MachineType: "e2-standard-8", Labels: tier("batch")},
			{Project: demoShop, Name: "ledger-1", MachineType: "n1-standard-4", Labels: tier("erp"), Licenses: []string{windows}},
		},
		Faults: []core.Fault{{VM: "batch-1", Call: "instances.start", When: core.OnNode, Kind: core.NoFeasibleNodes}},
	}
}
