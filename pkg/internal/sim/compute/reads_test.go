package compute_test

import (
	"slices"
	"testing"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	. "github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestEveryReadConforms(t *testing.T) {
	InWorld(t, `
groups: [{name: g, nodes: 1, nodeType: n1-node-96-624, gpus: 4, localSSDs: 16, maxNodes: 2, sharedWith: [other], labels: {a: b}}]
policies: [{name: nightly, kind: schedule}]
licenses: [{name: byol, soleTenantOnly: true}]
vms:
- {name: a, machineType: n1-standard-4, nodeGroup: g, gpus: 1, localSSDs: 1, diskKey: kms, tags: [t], metadata: {k: v},
   externalIPs: [reserved], policies: [nightly], licenses: [byol], confidential: SEV}`, func(c *Cloud) {
		create := &compute.TestPermissionsRequest{Permissions: []string{"compute.addresses.create"}}
		for _, err := range []error{
			ErrorOf(c.API.Instances.List(Project, Zone).Do()),
			ErrorOf(c.API.Instances.Get(sim.ProjectNumber(Project), Zone, "a").Do()),
			ErrorOf(c.API.NodeGroups.Get(Project, Zone, "g").Do()),
			ErrorOf(c.API.NodeGroups.List(Project, Zone).Do()),
			ErrorOf(c.API.NodeGroups.AggregatedList(Project).Do()),
			ErrorOf(c.API.NodeGroups.ListNodes(Project, Zone, "g").Do()),
			ErrorOf(c.API.NodeTemplates.Get(Project, Region, "g-template").Do()),
			ErrorOf(c.API.NodeTemplates.List(Project, Region).Do()),
			ErrorOf(c.API.NodeTypes.Get(Project, Zone, sim.DefaultNodeType).Do()),
			ErrorOf(c.API.NodeTypes.List(Project, Zone).Do()),
			ErrorOf(c.API.NodeTypes.AggregatedList(Project).Do()),
			ErrorOf(c.API.MachineTypes.Get(Project, Zone, "n2-custom-6-8192").Do()),
			ErrorOf(c.API.MachineTypes.List(Project, Zone).Do()),
			ErrorOf(c.API.Addresses.List(Project, Region).Do()),
			ErrorOf(c.API.Addresses.TestIamPermissions(Project, Region, "new", create).Do()),
			ErrorOf(c.API.RegionOperations.List(Project, Region).Do()),
			ErrorOf(c.API.Zones.Get(Project, Zone).Do()),
			ErrorOf(c.API.Zones.List(Project).Do()),
			ErrorOf(c.API.ResourcePolicies.Get(Project, Region, "nightly").Do()),
			ErrorOf(c.API.Licenses.Get(Project, "byol").Do()),
			ErrorOf(c.API.Disks.Get(Project, Zone, "a-data").Do()),
		} {
			c.Refused(err, "")
		}
		c.Refused(ErrorOf(c.API.Zones.Get(Project, "mars-a").Do()), "400 invalid")
		c.Refused(ErrorOf(c.API.Projects.Get("nonesuch").Do()), "404 notFound")
	})
}

func TestAggregatedPagesCoverEveryReachableZoneOnce(t *testing.T) {
	InWorld(t, `
behaviour: {pageSize: 2, unreachable: [us-central1-b]}
vms: [{name: a, count: 4}, {name: b, zone: us-central1-b}, {name: c, count: 3, zone: us-east1-b}]`, func(c *Cloud) {
		var names []string
		pages := 0
		call := c.API.Instances.AggregatedList(Project).Fields("nextPageToken,unreachables,items/*/instances(name)")
		c.OK(call.Pages(c.T.Context(), func(page *compute.InstanceAggregatedList) error {
			pages++
			Equal(c, page.Unreachables, []string{"zones/us-central1-b"})
			for _, scope := range page.Items {
				for _, vm := range scope.Instances {
					names = append(names, vm.Name+vm.Status)
				}
			}
			return nil
		}))
		slices.Sort(names)
		Equal(c, names, []string{"a-1", "a-2", "a-3", "a-4", "c-1", "c-2", "c-3"})
		Equal(c, pages, 4)
		Equal(c, Must(c.API.Instances.List(Project, Zone).Fields("items").Do()).NextPageToken, "")
		c.Refused(ErrorOf(c.API.Instances.List(Project, "us-central1-b").Do()), "503")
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
		InWorld(t, world+behaviour, func(c *Cloud) {
			n := c.Nodes("g")[0]
			Equal(c, []int64{int64(len(n.Instances)), n.TotalResources.GuestCpus, n.ConsumedResources.GuestCpus, n.ConsumedResources.MinNodeCpus}, want)
		})
	}
	InWorld(t, world+"behaviour: {omitConsumptionData: true}", func(c *Cloud) { Equal(c, c.Nodes("g")[0].InstanceConsumptionData, nil) })
}

func BenchmarkBuildAndListTenThousandVMs(b *testing.B) {
	for b.Loop() {
		server := Must(sim.New(sim.World{VMs: []sim.VM{{Name: "a", Count: 10_000}}}))
		list := NewClient(b, Endpoint, server.Transport()).Instances.AggregatedList(Project)
		if err := list.Pages(b.Context(), func(*compute.InstanceAggregatedList) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
