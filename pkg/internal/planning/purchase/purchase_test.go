package purchase_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const oneNode = "groups: [{name: prod, nodes: 1}]\n"

// threeHalves need two nodes of 80 vCPUs.
const threeHalves = "vms: [{name: vm, count: 3, machineType: n2-standard-32}]\n"

// buy moves every VM to prod, with at most so many new nodes of 80 vCPUs.
func buy(limit int) scene.Ask {
	return scene.And(scene.To("prod"), scene.Parallel(10), scene.Buying(plan.Buying{Limit: limit, NodeType: "n2-node-80-640"}))
}

// policy goes after buy.
func policy(ofNewGroups fleet.GroupPolicy) scene.Ask {
	return func(r *scene.Request) { r.Buy.Policy = ofNewGroups }
}

func TestWhichNodesAreBought(t *testing.T) {
	const pair = "{name: sql, count: 2, labels: {ha: sql}}"
	for name, c := range map[string]struct {
		world           string
		ask             scene.Ask
		changes, groups string
	}{
		"enough room":        {oneNode + "vms: [{name: vm}]", nil, "", "prod=1"},
		"growth":             {oneNode + threeHalves, nil, "prod:grow:1", "prod=2"},
		"an empty group":     {"groups: [{name: prod}]\n" + threeHalves, nil, "prod:grow:2", "prod=2"},
		"totals are not all": {oneNode + "vms: [{name: vm, count: 9, machineType: n2-standard-48}]", nil, "prod:grow:8", "prod=9"},
		"stopped VMs count": {oneNode + "vms: [{name: vm, count: 3, machineType: n2-standard-32, status: TERMINATED}]",
			nil, "prod:grow:1", "prod=2"},
		"blocked VMs do not": {oneNode + "vms: [{name: vm}, {name: big, machineType: n2-standard-80, localSSDs: 1}]",
			scene.SkipBlocked, "", "prod=1"},
		"an autoscaler":      {"groups: [{name: prod, nodes: 1, maxNodes: 5}]\n" + threeHalves, nil, "prod:grow:1", "prod=2"},
		"holdback":           {threeHalves, policy(fleet.MigrateWithinGroup), "prod:create:3", "prod=3"},
		"holdback at 20":     {"groups: [{name: prod, nodes: 20, policy: MIGRATE_WITHIN_NODE_GROUP}]\nvms: [{name: vm, count: 20, machineType: n2-standard-80}]", nil, "prod:grow:2", "prod=22"},
		"overcommit":         {threeHalves, scene.With(request.MinNodeCPUs, "half"), "prod:create:1", "prod=1"},
		"a sibling for that": {oneNode + threeHalves, scene.With(request.MinNodeCPUs, "half"), "prod-2:create:1", "prod=1 prod-2=1"},
		"another series": {"groups: [{name: prod, nodes: 1, nodeType: c2-node-60-240}]\nvms: [{name: vm}]",
			nil, "prod-n2:create:1", "prod=1 prod-n2=1"},
		"someone's own prod-2": {"groups: [{name: prod-2, nodes: 5}]\nvms: [" + pair + "]", scene.Spread,
			"prod:create:1 prod-3:create:1", "prod=1 prod-2=5 prod-3=1"},
		"partners":           {"vms: [" + pair + ", {name: vm}]", scene.Spread, "prod:create:1 prod-2:create:1", "prod=1 prod-2=1"},
		"partners, one node": {oneNode + "vms: [" + pair + "]", scene.Spread, "prod-2:create:1", "prod=1 prod-2=1"},
		"partners, two nodes": {"groups: [{name: prod, nodes: 2}]\nvms: [" + pair + ", {name: vm, count: 3, machineType: n2-standard-64}]",
			scene.Spread, "prod-2:create:1", "prod=2 prod-2=1"},
		"many partners": {oneNode + "vms: [{name: sql, count: 5, labels: {ha: sql}}]", scene.Spread,
			"prod-2:create:1 prod-3:create:1 prod-4:create:1 prod-5:create:1", "prod=1 prod-2=1 prod-3=1 prod-4=1 prod-5=1"},
		"over 100": {"vms: [{name: vm, count: 103, machineType: n2-standard-80}]",
			nil, "prod:create:100 prod-2:create:3", "prod=100 prod-2=3"},
		"growth past 100": {"groups: [{name: prod, nodes: 99}]\nvms: [{name: vm, count: 102, machineType: n2-standard-48}]",
			nil, "prod:grow:1 prod-2:create:2", "prod=100 prod-2=2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			scene.Play(t, c.world, func(s *scene.Stage) {
				s.Do(workflow.AsAsked, scene.Migrate, buy(200), c.ask).Changes(c.changes)
				s.HasGroups(c.groups)
				writes := len(s.Writes(""))
				s.Do(workflow.AsAsked, scene.Migrate, buy(200), c.ask)
				if len(s.Writes("")) != writes || (s.Called("services.skus.list") > 0) != (c.changes != "") {
					t.Errorf("%d more writes, and %d reads of prices", len(s.Writes(""))-writes, s.Called("services.skus.list"))
				}
				if strings.Contains(c.world, "ha: sql") && s.Named("sql-1").Node == s.Named("sql-2").Node {
					t.Error("the partners share a node")
				}
			})
		})
	}
}

func TestEachKindOfHardwareGetsAGroup(t *testing.T) {
	t.Parallel()
	const world = "vms: [{name: web, count: 2}, {name: fast, machineType: c3-standard-4}, {name: gpu, machineType: n1-standard-8, gpus: 1, localSSDs: 1}]"
	scene.Play(t, world, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.To("prod"), scene.With(request.DiscardLocalSSD, "true"), scene.Buying(plan.Buying{Limit: 3}))
		s.HasGroups("prod=1 prod-c3=1 prod-n1=1")
		s.Is("gpu", "RUNNING prod-n1")
	})
}

func TestWhatKeepsNodesFromBeingBought(t *testing.T) {
	t.Parallel()
	const denied = "denied: [{permission: compute.nodeGroups.%s}]\n"
	for name, c := range map[string]struct {
		world       string
		ask         scene.Ask
		found, says string
	}{
		"too few": {"", buy(1), "no-capacity", "need 2 new nodes, and --create-nodes allows 1"},
		"quota": {"cpuQuota: {N2_CPUS: 255}\n", buy(9), "quota",
			"need 160 of the quota N2_CPUS in us-central1, and project acme-prod has 159 left"},
		"may not create":   {fmt.Sprintf(denied, "create"), buy(9), "permission", "compute.nodeGroups.create"},
		"may not add":      {"groups: [{name: prod}]\n" + fmt.Sprintf(denied, "addNodes"), buy(9), "permission", "compute.nodeGroups.addNodes"},
		"restart in place": {"", scene.And(buy(9), policy(fleet.RestartInPlace)), "maintenance-policy", "--maintenance-policy TERMINATE"},
		"not shared": {"groups: [{name: prod, project: hosts, nodes: 1}]\n",
			scene.And(buy(9), scene.With(request.NodeProject, "hosts")), "no-matching-node", "is not shared"},
		"another node type":  {"", scene.And(buy(9), scene.Buying(plan.Buying{Limit: 9, NodeType: "c2-node-60-240"})), "machine-type", "does not run on c2-node-60-240"},
		"autoscaler's limit": {"groups: [{name: prod, nodeType: n2-node-80-640, maxNodes: 1}]\n", buy(9), "no-capacity", "cannot fit"},
	} {
		t.Run(name, func(t *testing.T) {
			scene.Play(t, c.world+threeHalves, func(s *scene.Stage) {
				s.Do(workflow.Refused, scene.Migrate, c.ask).Found("vm-3", c.found).Says(c.says)
				s.Wrote("", "")
			})
		})
	}
}

func TestStoppedVMsArePackedLargestFirst(t *testing.T) {
	t.Parallel()
	const stopped = ", count: 6, status: TERMINATED}"
	scene.Play(t, "vms: [{name: a, machineType: n2-standard-32"+stopped+", {name: b, machineType: n2-standard-48"+stopped+"]", func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Plan, buy(99)).Changes("prod:create:6")
	})
}

func TestAPlanSaysWhatElseWouldDo(t *testing.T) {
	t.Parallel()
	scene.Play(t, "vms: [{name: vm, count: 39}]", func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, scene.To("prod"), scene.Buying(plan.Buying{Limit: 1})).Says("Pass --create-nodes 2, or move fewer VMs. Until")
	})
	scene.Play(t, "vms: [{name: vm, count: 80}]", func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, scene.To("prod"), scene.Buying(plan.Buying{Limit: 3})).Says("With --node-type n2-node-128-864, which is not the cheapest, 3 would do")
	})
	scene.Play(t, "groups: [{name: prod, nodes: 1, maxNodes: 2}]\nvms: [{name: vm, count: 3, machineType: n2-standard-80}]", func(s *scene.Stage) {
		s.Do(workflow.Refused, scene.Plan, buy(9)).Says("The autoscaler of group prod allows only 2 nodes")
	})
	scene.Play(t, oneNode+threeHalves, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Plan, buy(9), policy(fleet.RestartInPlace)).Says("whatever the flags for new groups say")
	})
}

func TestAQuotaInOneRegionLeavesTheOthersToSkipBlocked(t *testing.T) {
	t.Parallel()
	scene.Play(t, "cpuQuota: {N2_CPUS: 200}\nvms: [{name: vm, count: 3, machineType: n2-standard-32}, {name: far, zone: europe-west1-b}]",
		func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, buy(9), scene.SkipBlocked).Gave("far=moved vm-1=blocked vm-2=blocked vm-3=blocked")
			s.HasGroups("prod=1")
		})
}

func TestAPermissionThatCannotBeTestedOnlyWarns(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"testNeedsAddress", "testOfMissingIsEmpty"} {
		scene.Play(t, "behaviour: {"+answer+": true}\n"+threeHalves, func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, buy(2)).Says("did not confirm compute.nodeGroups.create")
		})
	}
}

func TestThePriceOfANodeHasItsGPUs(t *testing.T) {
	t.Parallel()
	scene.Play(t, "vms: [{name: a, machineType: n1-standard-8, gpus: 1, gpuType: nvidia-tesla-v100}]", func(s *scene.Stage) {
		const cpusAndMemory, gpus = 1.1 * 730 * (96*0.031611 + 624*0.004237), 8 * 730 * 2.48
		cost := s.Do(workflow.AsAsked, scene.Plan, scene.To("prod"), scene.Buying(plan.Buying{Limit: 1})).Report(t).Cost
		if got, want := fmt.Sprintf("%.0f", cost.MonthlyAfter), fmt.Sprintf("%.0f", cpusAndMemory+gpus); got != want {
			t.Errorf("the node costs $%s, want $%s", got, want)
		}
	})
}
