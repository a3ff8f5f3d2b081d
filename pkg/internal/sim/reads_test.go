package sim_test

import (
	"go/build"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	compute "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim"
)

func TestEveryReadConforms(t *testing.T) {
	inWorld(t, `
groups: [{name: g, nodes: 1, nodeType: n1-node-96-624, gpus: 4, localSSDs: 16, maxNodes: 2, sharedWith: [other], labels: {a: b}}]
policies: [{name: nightly, kind: schedule}]
licenses: [{name: byol, soleTenantOnly: true}]
vms:
- {name: a, machineType: n1-standard-4, nodeGroup: g, gpus: 1, localSSDs: 1, diskKey: kms, tags: [t], metadata: {k: v},
   externalIPs: [reserved], policies: [nightly], licenses: [byol], confidential: SEV}`, func(c *cloud) {
		create := &compute.TestPermissionsRequest{Permissions: []string{"compute.addresses.create"}}
		for _, err := range []error{
			errorOf(c.api.Instances.List(project, zone).Do()),
			errorOf(c.api.Instances.Get(sim.ProjectNumber(project), zone, "a").Do()),
			errorOf(c.api.NodeGroups.Get(project, zone, "g").Do()),
			errorOf(c.api.NodeGroups.List(project, zone).Do()),
			errorOf(c.api.NodeGroups.AggregatedList(project).Do()),
			errorOf(c.api.NodeGroups.ListNodes(project, zone, "g").Do()),
			errorOf(c.api.NodeTemplates.Get(project, region, "g-template").Do()),
			errorOf(c.api.NodeTemplates.List(project, region).Do()),
			errorOf(c.api.NodeTypes.Get(project, zone, sim.DefaultNodeType).Do()),
			errorOf(c.api.NodeTypes.List(project, zone).Do()),
			errorOf(c.api.NodeTypes.AggregatedList(project).Do()),
			errorOf(c.api.MachineTypes.Get(project, zone, "n2-custom-6-8192").Do()),
			errorOf(c.api.MachineTypes.List(project, zone).Do()),
			errorOf(c.api.Addresses.List(project, region).Do()),
			errorOf(c.api.Addresses.TestIamPermissions(project, region, "new", create).Do()),
			errorOf(c.api.RegionOperations.List(project, region).Do()),
			errorOf(c.api.Zones.Get(project, zone).Do()),
			errorOf(c.api.Zones.List(project).Do()),
			errorOf(c.api.ResourcePolicies.Get(project, region, "nightly").Do()),
			errorOf(c.api.Licenses.Get(project, "byol").Do()),
			errorOf(c.api.Disks.Get(project, zone, "a-data").Do()),
		} {
			c.refused(err, "")
		}
		c.refused(errorOf(c.api.Zones.Get(project, "mars-a").Do()), "400 invalid")
		c.refused(errorOf(c.api.Projects.Get("nonesuch").Do()), "404 notFound")
	})
}

func TestAggregatedPagesCoverEveryReachableZoneOnce(t *testing.T) {
	inWorld(t, `
behaviour: {pageSize: 2, unreachable: [us-central1-b]}
vms: [{name: a, count: 4}, {name: b, zone: us-central1-b}, {name: c, count: 3, zone: us-east1-b}]`, func(c *cloud) {
		var names []string
		pages := 0
		call := c.api.Instances.AggregatedList(project).Fields("nextPageToken,unreachables,items/*/instances(name)")
		c.ok(call.Pages(c.t.Context(), func(page *compute.InstanceAggregatedList) error {
			pages++
			equal(c, page.Unreachables, []string{"zones/us-central1-b"})
			for _, scope := range page.Items {
				for _, vm := range scope.Instances {
					names = append(names, vm.Name+vm.Status)
				}
			}
			return nil
		}))
		slices.Sort(names)
		equal(c, names, []string{"a-1", "a-2", "a-3", "a-4", "c-1", "c-2", "c-3"})
		equal(c, pages, 4)
		equal(c, must(c.api.Instances.List(project, zone).Fields("items").Do()).NextPageToken, "")
		c.refused(errorOf(c.api.Instances.List(project, "us-central1-b").Do()), "503")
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
		inWorld(t, world+behaviour, func(c *cloud) {
			n := c.nodes("g")[0]
			equal(c, []int64{int64(len(n.Instances)), n.TotalResources.GuestCpus, n.ConsumedResources.GuestCpus, n.ConsumedResources.MinNodeCpus}, want)
		})
	}
	inWorld(t, world+"behaviour: {omitConsumptionData: true}", func(c *cloud) { equal(c, c.nodes("g")[0].InstanceConsumptionData, nil) })
}

func TestImpossibleWorldsAreRefused(t *testing.T) {
	for description, want := range map[string]string{
		"vms: [{name: a, colour: red}]":                                    "colour",
		`{"vms": [{"name": "a"}, {"name": "a"}]}`:                          "already exists",
		"vms: [{name: a, machineType: z9-huge}]":                           "does not exist",
		"vms: [{name: a, status: running}]":                                "status",
		"vms: [{name: a, nodeGroup: g}]":                                   "absence",
		"vms: [{name: a, node: g-1}]":                                      "no node",
		"vms: [{name: a, policies: [p]}]":                                  "not found",
		"groups: [{name: g, nodeType: n9}]":                                "no node type",
		"faults: [{kind: fire}]":                                           "kind",
		"managedGroups: [{name: m, template: t}]":                          "not found",
		"managedGroups: [{name: m, shape: ROUND}]":                         "shape",
		"clusters: [{name: k, pools: [{name: p, size: 1, nodeGroup: g}]}]": "absence",
		"faults: [{kind: 500, call: instances.go}]":                        "no call",
		"faults: [{kind: slow, call: zones.get}]":                          "cannot strike",
	} {
		world, err := sim.ParseWorld([]byte(description))
		if err == nil {
			_, err = sim.New(world)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", description, err, want)
		}
	}
}

func TestDemoWorldHasOneBlockedVMAndOneFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := must(sim.New(sim.DemoWorld()))
		c := connect(t, server, endpoint, server.Transport())
		c.ok(c.settle(c.update(c.aimedAt("cache-1", "prod"), "REFRESH")))
		refusals := map[string]string{"batch-1": "No feasible nodes", "legacy-1": "property compatibility"}
		for _, vm := range c.VMs() {
			c.refused(c.move(vm.Name, "prod"), refusals[vm.Name])
		}
		c.ok(c.schedule("batch-1", &compute.Scheduling{ForceSendFields: []string{"NodeAffinities"}}))
		c.ok(c.start("batch-1"))
	})
}

func TestSimulatorImportsNothingOfTheProject(t *testing.T) {
	for _, path := range must(build.ImportDir(".", 0)).Imports {
		if strings.HasPrefix(path, "github.com/soletenant/") {
			t.Errorf("imports %s", path)
		}
	}
}

func BenchmarkBuildAndListTenThousandVMs(b *testing.B) {
	for b.Loop() {
		server := must(sim.New(sim.World{VMs: []sim.VM{{Name: "a", Count: 10_000}}}))
		list := newClient(b, endpoint, server.Transport()).Instances.AggregatedList(project)
		if err := list.Pages(b.Context(), func(*compute.InstanceAggregatedList) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
}
