package compute_test

import (
	"slices"
	"testing"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestEveryReadConforms(t *testing.T) {
	simtest.InWorld(t, `
groups: [{name: g, nodes: 1, nodeType: n1-node-96-624, gpus: 4, localSSDs: 16, maxNodes: 2, sharedWith: [other], labels: {a: b}}]
policies: [{name: nightly, kind: schedule}]
licenses: [{name: byol, soleTenantOnly: true}]
vms:
- {name: a, machineType: n1-standard-4, nodeGroup: g, gpus: 1, localSSDs: 1, diskKey: kms, tags: [t], metadata: {k: v},
   externalIPs: [reserved], policies: [nightly], licenses: [byol], confidential: SEV}`, func(c *simtest.Cloud) {
		create := &computeapi.TestPermissionsRequest{Permissions: []string{"compute.addresses.create"}}
		for _, err := range []error{
			simtest.ErrorOf(c.API.Instances.List(simtest.Project, simtest.Zone).Do()),
			simtest.ErrorOf(c.API.Instances.Get(core.ProjectNumber(simtest.Project), simtest.Zone, "a").Do()),
			simtest.ErrorOf(c.API.NodeGroups.Get(simtest.Project, simtest.Zone, "g").Do()),
			simtest.ErrorOf(c.API.NodeGroups.List(simtest.Project, simtest.Zone).Do()),
			simtest.ErrorOf(c.API.NodeGroups.AggregatedList(simtest.Project).Do()),
			simtest.ErrorOf(c.API.NodeGroups.ListNodes(simtest.Project, simtest.Zone, "g").Do()),
			simtest.ErrorOf(c.API.NodeTemplates.Get(simtest.Project, simtest.Region, "g-template").Do()),
			simtest.ErrorOf(c.API.NodeTemplates.List(simtest.Project, simtest.Region).Do()),
			simtest.ErrorOf(c.API.NodeTypes.Get(simtest.Project, simtest.Zone, compute.DefaultNodeType).Do()),
			simtest.ErrorOf(c.API.NodeTypes.List(simtest.Project, simtest.Zone).Do()),
			simtest.ErrorOf(c.API.NodeTypes.AggregatedList(simtest.Project).Do()),
			simtest.ErrorOf(c.API.MachineTypes.Get(simtest.Project, simtest.Zone, "n2-custom-6-8192").Do()),
			simtest.ErrorOf(c.API.MachineTypes.List(simtest.Project, simtest.Zone).Do()),
			simtest.ErrorOf(c.API.Addresses.List(simtest.Project, simtest.Region).Do()),
			simtest.ErrorOf(c.API.Addresses.TestIamPermissions(simtest.Project, simtest.Region, "new", create).Do()),
			simtest.ErrorOf(c.API.RegionOperations.List(simtest.Project, simtest.Region).Do()),
			simtest.ErrorOf(c.API.Zones.Get(simtest.Project, simtest.Zone).Do()),
			simtest.ErrorOf(c.API.Zones.List(simtest.Project).Do()),
			simtest.ErrorOf(c.API.ResourcePolicies.Get(simtest.Project, simtest.Region, "nightly").Do()),
			simtest.ErrorOf(c.API.Licenses.Get(simtest.Project, "byol").Do()),
			simtest.ErrorOf(c.API.Disks.Get(simtest.Project, simtest.Zone, "a-data").Do()),
		} {
			c.Refused(err, "")
		}
		c.Refused(simtest.ErrorOf(c.API.Zones.Get(simtest.Project, "mars-a").Do()), "400 invalid")
		c.Refused(simtest.ErrorOf(c.API.Projects.Get("nonesuch").Do()), "404 notFound")
	})
}

func TestAggregatedPagesCoverEveryReachableZoneOnce(t *testing.T) {
	simtest.InWorld(t, `
behaviour: {pageSize: 2, unreachable: [us-central1-b]}
vms: [{name: a, count: 4}, {name: b, zone: us-central1-b}, {name: c, count: 3, zone: us-east1-b}]`, func(c *simtest.Cloud) {
		var names []string
		pages := 0
		call := c.API.Instances.AggregatedList(simtest.Project).Fields("nextPageToken,unreachables,items/*/instances(name)")
		c.OK(call.Pages(c.T.Context(), func(page *computeapi.InstanceAggregatedList) error {
			pages++
			simtest.Equal(c, page.Unreachables, []string{"zones/us-central1-b"})
			for _, scope := range page.Items {
				for _, vm := range scope.Instances {
					names = append(names, vm.Name+vm.Status)
				}
			}
			return nil
		}))
		slices.Sort(names)
		simtest.Equal(c, names, []string{"a-1", "a-2", "a-3", "a-4", "c-1", "c-2", "c-3"})
		simtest.Equal(c, pages, 4)
		simtest.Equal(c, simtest.Must(c.API.Instances.List(simtest.Project, simtest.Zone).Fields("items").Do()).NextPageToken, "")
		c.Refused(simtest.ErrorOf(c.API.Instances.List(simtest.Project, "us-central1-b").Do()), "503")
	})
}

func TestListNodesUnderEachBehaviour(t *testing.T) {
	const world = `
groups: [{name: g, nodes: 1, overcommit: true}]
vms: [{name: a, nodeGroup: g, minNodeCpus: 2}, {name: b, nodeGroup: g}, {name: c, nodeGroup: g, status: TERMINATED}]
`
	for behaviour, want := range map[string][]int64{
		"": {2, 80, 8, 6},
		"behaviour: {listStoppedVMs: true, doubledTotals: true, omitMinNodeCpus: true}": {3, 160, 8, 2},
	} {
		simtest.InWorld(t, world+behaviour, func(c *simtest.Cloud) {
			n := c.Nodes("g")[0]
			simtest.Equal(c, []int64{int64(len(n.Instances)), n.TotalResources.GuestCpus, n.ConsumedResources.GuestCpus, n.ConsumedResources.MinNodeCpus}, want)
		})
	}
	simtest.InWorld(t, world+"behaviour: {omitConsumptionData: true}", func(c *simtest.Cloud) { simtest.Equal(c, c.Nodes("g")[0].InstanceConsumptionData, nil) })
}

func BenchmarkBuildAndListTenThousandVMs(b *testing.B) {
	for b.Loop() {
		server := simtest.Must(sim.New(sim.World{VMs: []compute.VM{{Name: "a", Count: 10_000}}}))
		list := simtest.NewClient(b, simtest.Endpoint, server.Transport()).Instances.AggregatedList(simtest.Project)
		if err := list.Pages(b.Context(), func(*computeapi.InstanceAggregatedList) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
