package compute_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/simtest"
)

func TestStartIsRefusedOnEachSideOfARule(t *testing.T) {
	const (
		full    = "No feasible nodes"
		unfit   = "property compatibility"
		n1      = "nodeType: n1-node-96-624"
		within  = "policy: MIGRATE_WITHIN_NODE_GROUP"
		byOwner = "project: owner, sharedWith: [acme-prod]"
		rest    = `
policies: [{name: compact, kind: placement}, {name: nightly, kind: schedule}]
licenses: [{name: shared-only, multiTenantOnly: true}]`
	)
	for _, c := range []struct{ group, vm, want string }{
		{"", "", ""},
		{"zone: us-central1-b", "", "absence of sole-tenant nodes"},
		{"", "machineType: n2d-standard-4", unfit},
		{"", "machineType: n2-standard-96", full},
		{"", "machineType: n2-custom-2-700000-ext", full},
		{n1, "machineType: custom-4-8192", ""},
		{n1, "machineType: n1-standard-1", unfit},
		{"nodeType: c3-node-176-704", "machineType: c3-standard-4", ""},
		{"nodeType: c3-node-176-704", "machineType: c3-highmem-4", unfit},
		{"", "minNodeCpus: 2", unfit},
		{"overcommit: true", "machineType: n2-standard-96, minNodeCpus: 48", ""},
		{"", "localSSDs: 1", unfit},
		{"localSSDs: 16", "localSSDs: 16", ""},
		{"localSSDs: 16", "localSSDs: 24", full},
		{n1 + ", gpus: 4", "machineType: n1-standard-4", unfit},
		{n1 + ", gpus: 4", "machineType: n1-standard-4, gpus: 1, gpuType: nvidia-tesla-p4", unfit},
		{n1 + ", gpus: 4", "machineType: n1-standard-4, gpus: 8", full},
		{"nodeType: g2-node-96-384", "machineType: g2-standard-24", ""},
		{"", "scheduling: {provisioningModel: SPOT}", unfit},
		{"", "confidential: TDX", unfit},
		{"", "policies: [compact]", unfit},
		{"", "policies: [nightly]", ""},
		{"", "licenses: [shared-only]", unfit},
		{"", "diskKey: customer", "customer supplied"},
		{"", "diskKey: kms", ""},
		{"", "extra: {startRestricted: true}", "restricted"},
		{"", `scheduling: {terminationTime: "1999-01-01T00:00:00Z"}`, "has passed"},
		{"policy: RESTART_IN_PLACE", "", unfit},
		{"policy: RESTART_IN_PLACE", "onHostMaintenance: TERMINATE", ""},
		{within, "", ""},
		{within, "affinities: [{key: " + compute.NodeKey + ", values: [g-1]}]", unfit},
		{"labels: {env: prod}", "affinities: [{key: env, values: [dev, prod]}]", ""},
		{"labels: {env: prod}", "affinities: [{key: env, operator: NOT_IN, values: [prod]}]", full},
		{"", "affinities: [{key: env, operator: NOT_IN, values: [prod]}]", ""},
		{byOwner, "nodeProject: owner", ""},
		{byOwner, "", "absence"},
		{"project: owner", "nodeProject: owner", "absence"},
	} {
		t.Run(c.group+"|"+c.vm, func(t *testing.T) {
			world := fmt.Sprintf("groups: [{name: g, nodes: 2, %s}]\nvms: [{name: a, status: TERMINATED, nodeGroup: g, %s}]", c.group, c.vm)
			simtest.InWorld(t, world+rest, func(cloud *simtest.Cloud) {
				cloud.Refused(cloud.Start("a"), c.want)
				simtest.Equal(cloud, cloud.State("a").Status == compute.Running, c.want == "")
				simtest.Equal(cloud, cloud.State("a").RefusedStarts == 0, c.want == "")
			})
		})
	}
}

func TestHowManyVMsAGroupTakes(t *testing.T) {
	for _, c := range []struct {
		group, machine string
		vms, nodes     int
	}{
		{"nodes: 2", "n2-standard-48", 2, 2},
		{"nodes: 1, nodeType: c4-node-192-720", "c4-standard-4", 26, 1},
		{"nodes: 0, maxNodes: 2", "n2-standard-32", 4, 2},
		{"nodes: 1, policy: MIGRATE_WITHIN_NODE_GROUP", "n2-standard-80", 0, 1},
		{"nodes: 21, policy: MIGRATE_WITHIN_NODE_GROUP", "n2-standard-80", 19, 21},
		{"nodes: 0, maxNodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP", "n2-standard-80", 2, 3},
	} {
		t.Run(c.group, func(t *testing.T) {
			world := fmt.Sprintf("groups: [{name: g, %s}]\nvms: [{name: a, count: 30, status: TERMINATED, nodeGroup: g, machineType: %s}]", c.group, c.machine)
			simtest.InWorld(t, world, func(cloud *simtest.Cloud) {
				started := 0
				for cloud.Start(fmt.Sprint("a-", started+1)) == nil {
					started++
				}
				simtest.Equal(cloud, started, c.vms)
				simtest.Equal(cloud, len(cloud.Nodes("g")), c.nodes)
			})
		})
	}
}

func TestBestFitFollowsTheWeighing(t *testing.T) {
	const world = `
groups: [{name: g, nodes: 4}]
vms:
- {name: cpu, node: g-2, machineType: n2-highcpu-64}
- {name: memory, node: g-3, machineType: n2-custom-8-500000-ext}
- {name: both, node: g-4, machineType: n2-highmem-48}
- {name: a}
`
	for weighing, want := range map[string]string{"cpu": "g-2", "memory": "g-3", "sum": "g-4"} {
		simtest.InWorld(t, world+"behaviour: {weighing: "+weighing+"}", func(c *simtest.Cloud) {
			c.OK(c.Move("a", "g"))
			simtest.Equal(c, c.State("a").Node, want)
		})
	}
}

func TestALaterStartCanTakeTheRoom(t *testing.T) {
	simtest.InWorld(t, simtest.Timing+`
groups: [{name: g, nodes: 1}]
vms: [{name: a, count: 2, status: TERMINATED, nodeGroup: g, machineType: n2-standard-48}]
faults: [{vm: a-1, kind: slow, delay: 4s}]`, func(c *simtest.Cloud) {
		first := simtest.Must(c.API.Instances.Start(simtest.Project, simtest.Zone, "a-1").Do())
		simtest.Must(c.API.Instances.Start(simtest.Project, simtest.Zone, "a-2").Do())
		time.Sleep(time.Hour)
		c.Refused(c.Settle(first, nil), "No feasible nodes")
		simtest.Equal(c, c.State("a-2").Node, "g-1")
	})
}

func TestLiveMoveHoldsBothNodesAndKeepsTheAddress(t *testing.T) {
	simtest.InWorld(t, simtest.Timing+"groups: [{name: g, nodes: 1}, {name: h, nodes: 1}]\nvms: [{name: a, nodeGroup: g, externalIPs: [ephemeral]}]", func(c *simtest.Cloud) {
		before := c.State("a")
		residents := func() []int { return []int{len(c.Nodes("g")[0].Instances), len(c.Nodes("h")[0].Instances)} }
		op := simtest.Must(c.Update(c.AimedAt("a", "h"), "REFRESH"))
		time.Sleep(15 * time.Second)
		simtest.Equal(c, residents(), []int{1, 1})
		c.OK(c.Settle(op, nil))
		simtest.Equal(c, residents(), []int{0, 1})
		simtest.Equal(c, c.State("a").History, compute.History{LiveMoves: 1})
		simtest.Equal(c, c.State("a").ExternalIPs, before.ExternalIPs)
	})
}

func TestWiderAffinitiesMoveARunningVMOnlyIfTheWorldSaysSo(t *testing.T) {
	const world = `
groups: [{name: g, nodes: 2}]
vms: [{name: a, affinities: [{key: compute.googleapis.com/node-name, values: [g-2]}]}]`
	for behaviour, node := range map[string]string{"": "g-2", "behaviour: {liveUpdateMoves: true}": "g-1"} {
		simtest.InWorld(t, behaviour+world, func(c *simtest.Cloud) {
			c.OK(c.Settle(c.Update(c.AimedAt("a", "g"), "REFRESH")))
			simtest.Equal(c, c.State("a").Node, node)
		})
	}
}

func TestRefusedUpdateChangesNothing(t *testing.T) {
	simtest.InWorld(t, `
groups: [{name: g, nodes: 1, overcommit: true}]
vms:
- {name: a}
- {name: big, machineType: n2-standard-96}
- {name: pinned, onHostMaintenance: TERMINATE}
- {name: resident, nodeGroup: g}`, func(c *simtest.Cloud) {
		before := c.VMs()
		c.Refused(c.Settle(c.Update(c.AimedAt("big", "g"), "REFRESH")), "No feasible nodes")
		c.Refused(c.Settle(c.Update(c.AimedAt("big", "g"), "RESTART")), "No feasible nodes")
		c.Refused(c.Settle(c.Update(c.AimedAt("pinned", "g"), "REFRESH")), "live migration")
		c.Refused(c.Settle(c.Update(c.AimedAt("a", "g"), "NO_EFFECT")), "needs the action REFRESH")
		leaving := c.Get("resident")
		leaving.Scheduling.NodeAffinities = nil
		c.Refused(c.Settle(c.Update(leaving, "REFRESH")), "INFEASIBLE")
		shrunk := c.AimedAt("a", "g")
		shrunk.Scheduling.MinNodeCpus = 2
		c.Refused(c.Settle(c.Update(shrunk, "REFRESH")), "INFEASIBLE")
		simtest.Equal(c, c.VMs(), before)

		c.OK(c.Settle(c.Update(shrunk, "RESTART")))
		simtest.Equal(c, []int{c.State("a").MinNodeCpus, c.State("a").Stops}, []int{2, 1})
		c.Refused(c.Settle(c.Update(shrunk, "RESTART")), "412 conditionNotMet")
	})
}

func TestUpdateErasesWhatItOmits(t *testing.T) {
	simtest.InWorld(t, "vms: [{name: a, labels: {tier: web}, extra: {futureKnob: 12345678901234567}}]", func(c *simtest.Cloud) {
		kept := func() bool { return strings.Contains(string(c.State("a").Instance), `"futureKnob":12345678901234567`) }
		simtest.Equal(c, c.SendRaw("PUT", "a", string(c.State("a").Instance)), 200)
		simtest.Equal(c, kept(), true)
		vm := c.Get("a")
		vm.Labels = nil
		c.OK(c.Settle(c.Update(vm, "REFRESH")))
		simtest.Equal(c, kept(), false)
		simtest.Equal(c, c.Get("a").Labels, nil)
	})
}

func TestALargeFleetMoves(t *testing.T) {
	const moved, atOnce = 400, 200
	synctest.Test(t, func(t *testing.T) {
		server := simtest.Must(sim.New(sim.World{
			Timing: core.Timing{Stop: time.Minute, Start: 10 * time.Second, Jitter: 5 * time.Second},
			Groups: []compute.Group{{Name: "g", Nodes: moved / 20}},
			VMs:    []compute.VM{{Name: "a", Count: moved}},
		}))
		c := simtest.Connect(t, server, simtest.Endpoint, server.Transport())
		var workers sync.WaitGroup
		for worker := range atOnce {
			workers.Go(func() {
				for i := worker; i < moved; i += atOnce {
					c.Refused(c.Move(fmt.Sprint("a-", i+1), "g"), "")
				}
			})
		}
		workers.Wait()
		for _, node := range c.Nodes("g") {
			simtest.Equal(c, node.ConsumedResources.GuestCpus, 80)
		}
	})
}
