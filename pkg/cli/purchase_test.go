package cli

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	buy = " --all --node-group prod --node-type n2-node-80-640 --parallel 10 --create-nodes "
	// threeHalves need two nodes of 80 vCPUs.
	threeHalves = "vms: [{name: vm, count: 3, machineType: n2-standard-32}]\n"
	oneNode     = "groups: [{name: prod, nodes: 1}]\n"
	prodKey     = sim.DefaultProject + "/" + sim.DefaultZone + "/prod"
)

// hasGroups checks every node group, as "name=nodes" in order of project, zone and name.
func (s *stage) hasGroups(want string) {
	s.t.Helper()
	var got []string
	for _, group := range s.NodeGroups() {
		got = append(got, fmt.Sprint(group.Name, "=", len(group.NodeNames)))
	}
	if strings.Join(got, " ") != want {
		s.t.Errorf("the groups are %q, want %q", got, want)
	}
}

// everMade counts the nodes that the groups have ever had.
func (s *stage) everMade() (nodes int) {
	for _, group := range s.NodeGroups() {
		nodes += group.Made
	}
	return nodes
}

func (s *stage) called(method string) int {
	return len(slices.DeleteFunc(s.Calls(), func(call core.Call) bool { return call.Method != method }))
}

func (s *stage) touchedNoVM() {
	s.t.Helper()
	for _, call := range s.writes("") {
		if call.VM != "" {
			s.t.Errorf("%s was sent to %s", call.Method, call.VM)
		}
	}
}

// changes checks the node groups of a plan, as "name:action:nodes".
func (r result) changes(want string) result {
	r.t.Helper()
	var got []string
	for _, group := range r.Report(r.t).NodeGroups {
		got = append(got, fmt.Sprint(group.Name, ":", group.Action, ":", group.Nodes))
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("the node groups are %q, want %q\n%s", got, want, r.Stderr)
	}
	return r
}

func TestFromNoNodesToAMovedFleetAndBack(t *testing.T) {
	t.Parallel()
	const world = `projects: [hosts]
vms:
  - {project: a, name: web, count: 21}
  - {project: b, name: app, count: 2, machineType: e2-standard-4}
  - {project: c, zone: us-central1-b, name: db, machineType: n1-standard-4}
  - {project: d, name: spot, scheduling: {provisioningModel: SPOT}}`
	const move = "migrate --all --projects a,b,c,d --node-project hosts --node-group prod --machine-series n2 --skip-blocked --parallel 9 --create-nodes 2"
	play(t, world, func(s *stage) {
		r := s.do(0, move).changes("prod:create:1 prod:create:1").says("2 nodes will be bought, for $10,397 a month", "cannot be changed later")
		groups := s.NodeGroups()
		if r.count("moved") != 24 || fmt.Sprint(groups[0].SharedWith, groups[1].SharedWith) != "[a b] [c]" {
			t.Errorf("%d moved, to groups shared with %v and %v", r.count("moved"), groups[0].SharedWith, groups[1].SharedWith)
		}
		s.do(0, "verify")
		writes := len(s.writes(""))
		s.do(0, move).changes("")
		if len(s.writes("")) != writes {
			t.Error("running it again wrote")
		}
		first := r.Report(t).RunID
		s.run(0, "rollback --quiet "+first).says("leaves 2 new nodes unused", "$10,397 a month", "--delete-nodes")
		s.hasGroups("prod=1 prod=1")
		s.do(0, "rollback --delete-nodes --dry-run "+first).changes("prod:delete:1 prod:delete:1")
		s.do(0, "rollback --delete-nodes "+first)
		if s.hasGroups(""); len(s.NodeTemplates()) > 0 || s.vm("db").MachineType != "n1-standard-4" {
			t.Errorf("%d templates are left, and db is a %s", len(s.NodeTemplates()), s.vm("db").MachineType)
		}
		s.do(0, "verify "+first)
	})
}

func TestWhichNodesAreBought(t *testing.T) {
	const pair = "{name: sql, count: 2, labels: {ha: sql}}"
	const spread = " --ha-group-label ha --ha-spread"
	for name, c := range map[string]struct{ world, flags, changes, groups string }{
		"enough room":        {oneNode + "vms: [{name: vm}]", "", "", "prod=1"},
		"growth":             {oneNode + threeHalves, "", "prod:grow:1", "prod=2"},
		"an empty group":     {"groups: [{name: prod}]\n" + threeHalves, "", "prod:grow:2", "prod=2"},
		"totals are not all": {oneNode + "vms: [{name: vm, count: 9, machineType: n2-standard-48}]", "", "prod:grow:8", "prod=9"},
		"stopped VMs count": {oneNode + "vms: [{name: vm, count: 3, machineType: n2-standard-32, status: TERMINATED}]",
			"", "prod:grow:1", "prod=2"},
		"blocked VMs do not": {oneNode + "vms: [{name: vm}, {name: big, machineType: n2-standard-80, localSSDs: 1}]",
			" --skip-blocked", "", "prod=1"},
		"an autoscaler":      {"groups: [{name: prod, nodes: 1, maxNodes: 5}]\n" + threeHalves, "", "prod:grow:1", "prod=2"},
		"holdback":           {threeHalves, " --group-policy migrate-within-node-group", "prod:create:3", "prod=3"},
		"holdback at 20":     {"groups: [{name: prod, nodes: 20, policy: MIGRATE_WITHIN_NODE_GROUP}]\nvms: [{name: vm, count: 20, machineType: n2-standard-80}]", "", "prod:grow:2", "prod=22"},
		"overcommit":         {threeHalves, " --min-node-cpu half", "prod:create:1", "prod=1"},
		"a sibling for that": {oneNode + threeHalves, " --min-node-cpu half", "prod-2:create:1", "prod=1 prod-2=1"},
		"another series": {"groups: [{name: prod, nodes: 1, nodeType: c2-node-60-240}]\nvms: [{name: vm}]",
			"", "prod-n2:create:1", "prod=1 prod-n2=1"},
		"someone's own prod-2": {"groups: [{name: prod-2, nodes: 5}]\nvms: [" + pair + "]", spread,
			"prod:create:1 prod-3:create:1", "prod=1 prod-2=5 prod-3=1"},
		"partners":           {"vms: [" + pair + ", {name: vm}]", spread, "prod:create:1 prod-2:create:1", "prod=1 prod-2=1"},
		"partners, one node": {oneNode + "vms: [" + pair + "]", spread, "prod-2:create:1", "prod=1 prod-2=1"},
		"partners, two nodes": {"groups: [{name: prod, nodes: 2}]\nvms: [" + pair + ", {name: vm, count: 3, machineType: n2-standard-64}]",
			spread, "prod:grow:1", "prod=3"},
		"many partners": {oneNode + "vms: [{name: sql, count: 5, labels: {ha: sql}}]", spread,
			"prod-2:create:1 prod-3:create:1 prod-4:create:1 prod-5:create:1", "prod=1 prod-2=1 prod-3=1 prod-4=1 prod-5=1"},
		"over 100": {"vms: [{name: vm, count: 103, machineType: n2-standard-80}]",
			"", "prod:create:100 prod-2:create:3", "prod=100 prod-2=3"},
		"growth past 100": {"groups: [{name: prod, nodes: 99}]\nvms: [{name: vm, count: 102, machineType: n2-standard-48}]",
			"", "prod:grow:1 prod-2:create:2", "prod=100 prod-2=2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, c.world, func(s *stage) {
				s.do(0, "migrate"+buy+"200"+c.flags).changes(c.changes)
				s.hasGroups(c.groups)
				writes := len(s.writes(""))
				s.do(0, "migrate"+buy+"200"+c.flags)
				if len(s.writes("")) != writes || (s.called("services.skus.list") > 0) != (c.changes != "") {
					t.Errorf("%d more writes, and %d reads of prices", len(s.writes(""))-writes, s.called("services.skus.list"))
				}
				if strings.Contains(c.flags, "spread") && s.vm("sql-1").Node == s.vm("sql-2").Node {
					t.Error("the partners share a node")
				}
			})
		})
	}
}

func TestEachKindOfHardwareGetsAGroup(t *testing.T) {
	t.Parallel()
	const world = "vms: [{name: web, count: 2}, {name: fast, machineType: c3-standard-4}, {name: gpu, machineType: n1-standard-8, gpus: 1, localSSDs: 1}]"
	play(t, world, func(s *stage) {
		s.do(0, "migrate --all --node-group prod --create-nodes 3 --discard-local-ssd=true")
		s.hasGroups("prod=1 prod-c3=1 prod-n1=1")
		s.is("gpu", "RUNNING prod-n1")
	})
}

func TestWhatKeepsNodesFromBeingBought(t *testing.T) {
	t.Parallel()
	const denied = "denied: [{permission: compute.nodeGroups.%s}]\n"
	for name, c := range map[string]struct{ world, flags, found, says string }{
		"too few": {"", "1", "no-capacity", "need 2 new nodes, and --create-nodes allows 1"},
		"quota": {"cpuQuota: {N2_CPUS: 255}\n", "9", "quota",
			"need 160 of the quota N2_CPUS in us-central1, and project acme-prod has 159 left"},
		"may not create":   {fmt.Sprintf(denied, "create"), "9", "permission", "compute.nodeGroups.create"},
		"may not add":      {"groups: [{name: prod}]\n" + fmt.Sprintf(denied, "addNodes"), "9", "permission", "compute.nodeGroups.addNodes"},
		"restart in place": {"", "9 --group-policy restart-in-place", "maintenance-policy", "--maintenance-policy TERMINATE"},
		"not shared": {"groups: [{name: prod, project: hosts, nodes: 1}]\n",
			"9 --node-project hosts", "no-matching-node", "is not shared"},
		"another node type":  {"", "9 --node-type c2-node-60-240", "machine-type", "does not run on c2-node-60-240"},
		"autoscaler's limit": {"groups: [{name: prod, nodeType: n2-node-80-640, maxNodes: 1}]\n", "9", "no-capacity", "cannot fit"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world+threeHalves, func(s *stage) {
				s.do(3, "migrate"+buy+c.flags).found("vm-3", c.found).says(c.says)
				s.wrote("", "")
			})
		})
	}
}

func TestStoppedVMsArePackedLargestFirst(t *testing.T) {
	t.Parallel()
	const stopped = ", count: 6, status: TERMINATED}"
	play(t, "vms: [{name: a, machineType: n2-standard-32"+stopped+", {name: b, machineType: n2-standard-48"+stopped+"]", func(s *stage) {
		s.do(0, "plan"+buy+"99").changes("prod:create:6")
	})
}

func TestAPlanSaysWhatElseWouldDo(t *testing.T) {
	t.Parallel()
	play(t, "vms: [{name: vm, count: 39}]", func(s *stage) {
		s.do(3, "plan --all --node-group prod --create-nodes 1").says("Pass --create-nodes 2, or select fewer VMs. Until")
	})
	play(t, "vms: [{name: vm, count: 80}]", func(s *stage) {
		s.do(3, "plan --all --node-group prod --create-nodes 3").says("With --node-type n2-node-128-864, which is not the cheapest, 3 would do")
	})
	play(t, "groups: [{name: prod, nodes: 1, maxNodes: 2}]\n"+wholeNodes(3), func(s *stage) {
		s.do(3, "plan"+buy+"9").says("The autoscaler of group prod allows only 2 nodes")
	})
	play(t, oneNode+threeHalves, func(s *stage) {
		s.do(0, "plan"+buy+"9 --group-policy restart-in-place").says("whatever --node-type and --group-policy say")
	})
}

func TestWhatPointsToCreateNodes(t *testing.T) {
	t.Parallel()
	play(t, oneNode+"vms: [{name: vm, count: 3, machineType: n2-standard-32}, {name: far, zone: us-central1-b}]", func(s *stage) {
		s.run(2, "plan vm-1 --node-group other").says("--create-nodes")
		s.do(3, "plan far --node-group prod").says("--create-nodes")
		s.do(3, "plan vm-1 vm-2 vm-3 --node-group prod").says("--create-nodes")
		s.run(2, "plan vm-1 --node prod-1 --create-nodes 1").says("Pass --node-group")
		s.run(2, "plan vm-1 --node-group prod --node-type n2-node-80-640").says("Pass --create-nodes")
		s.run(2, "plan vm-1 --node-group prod --create-nodes 1 --node-type n2-node-80-64").says("Did you mean n2-node-80-640")
		s.do(0, "plan vm-1 --node-group prdo --create-nodes 1").says("has a group prod already")
	})
}

func TestAQuotaInOneRegionLeavesTheOthersToSkipBlocked(t *testing.T) {
	t.Parallel()
	play(t, "cpuQuota: {N2_CPUS: 200}\nvms: [{name: vm, count: 3, machineType: n2-standard-32}, {name: far, zone: europe-west1-b}]",
		func(s *stage) {
			s.do(0, "migrate"+buy+"9 --skip-blocked").gave("far=moved vm-1=blocked vm-2=blocked vm-3=blocked")
			s.hasGroups("prod=1")
		})
}

func TestAPermissionThatCannotBeTestedOnlyWarns(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{"testNeedsAddress", "testOfMissingIsEmpty"} {
		play(t, "behaviour: {"+answer+": true}\n"+threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2").says("did not confirm compute.nodeGroups.create")
		})
	}
}

func TestAStockoutLeavesEveryVMUntouched(t *testing.T) {
	t.Parallel()
	const zones = "vms: [{name: a}, {name: b, zone: us-central1-b}, {name: c, zone: us-central1-c}]\n"
	play(t, zones+"faults: [{call: nodeGroups.insert, kind: stockout, skip: 1, times: 1}]", func(s *stage) {
		s.run(4, "migrate"+buy+"3 --max-failures 5 --quiet").says("does not have enough resources", "leaves 1 new node unused", "$4,208 a month")
		s.touchedNoVM()
		s.hasGroups("prod=1")
		s.do(0, "resume").gave("a=moved b=moved c=moved")
		s.hasGroups("prod=1 prod=1 prod=1")
	})
	partly := oneNode + "vms: [{name: vm, count: 5, machineType: n2-standard-80}]\nbehaviour: {partialAddNodes: true}\n"
	for _, c := range [][2]string{{"resume", "prod=5"}, {"rollback latest --delete-nodes", "prod=1"}} {
		play(t, partly+"faults: [{call: nodeGroups.addNodes, kind: stockout, times: 1}]", func(s *stage) {
			s.do(4, "migrate"+buy+"4")
			s.touchedNoVM()
			s.hasGroups("prod=3")
			s.do(0, c[0])
			s.hasGroups(c[1])
		})
	}
}

func TestNoVMStopsUntilTheNodesAreReady(t *testing.T) {
	t.Parallel()
	play(t, "behaviour: {nodeDelay: 5m}\n"+threeHalves, func(s *stage) {
		s.do(4, "migrate"+buy+"2 --step-timeout 1m").says("not ready within the step timeout")
		s.touchedNoVM()
		// A new run waits for the nodes that are coming, and buys none.
		s.do(0, "migrate"+buy+"2").changes("prod:grow:0").gave("vm-1=moved vm-2=moved vm-3=moved")
		s.hasGroups("prod=2")
	})
}

func TestASavedPlanBuysOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	play(t, oneNode+"vms: [{name: vm, count: 4, machineType: n2-standard-80}]", func(s *stage) {
		s.do(0, "plan"+buy+"3 --out $DIR/plan").says(`"schemaVersion": 3`)
		reads := s.called("services.skus.list")
		s.must(s.AddNodes(prodKey, 1))
		time.Sleep(48 * time.Hour)
		s.do(0, "apply $DIR/plan").changes("prod:grow:2").says("2 nodes will be bought, for $8,416 a month")
		s.do(0, "rollback latest --delete-nodes")
		if s.hasGroups("prod=2"); s.called("services.skus.list") != reads {
			t.Error("the prices were read again")
		}
	})
	play(t, threeHalves, func(s *stage) {
		s.do(0, "plan"+buy+"2 --out $DIR/plan")
		for _, vm := range s.VMs() {
			s.must(s.RecreateVM(vm.Key))
		}
		s.do(0, "apply $DIR/plan --skip-blocked")
		s.wrote("", "")
	})
}

func TestRollbackDeletesOnlyWhatNobodyNeeds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stranger     compute.VM
		says, groups string
	}{
		"a running VM": {compute.VM{Node: "prod-2"}, "because of stranger, running there", "prod=1"},
		"a stopped VM": {compute.VM{NodeGroup: "prod", Status: compute.Terminated}, "stranger (stopped) would have no node", "prod=1"},
		"one that is pinned": {compute.VM{Status: compute.Terminated, Affinities: []compute.Affinity{{Key: compute.NodeKey, Values: []string{"prod-2"}}}},
			"stranger (stopped) would", "prod=1"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, threeHalves, func(s *stage) {
				s.do(0, "migrate"+buy+"2")
				c.stranger.Name = "stranger"
				s.must(s.AddVM(c.stranger))
				s.run(4, "rollback latest --delete-nodes --quiet").says(c.says, "$4,208 a month", "--delete-nodes`")
				s.hasGroups(c.groups)
				s.must(s.StartVM(testbed.Key("stranger")))
				s.must(s.DeleteVM(testbed.Key("stranger")))
				s.do(0, "rollback latest --delete-nodes")
				s.hasGroups("")
			})
		})
	}
	t.Run("someone's own nodes", func(t *testing.T) {
		play(t, threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.must(s.AddNodes(prodKey, 1))
			s.do(0, "rollback latest --delete-nodes")
			if groups := s.NodeGroups(); len(groups) != 1 || fmt.Sprint(groups[0].NodeNames) != "[prod-3]" {
				t.Errorf("left: %v", groups)
			}
		})
	})
	t.Run("a VM that arrives during the rollback", func(t *testing.T) {
		play(t, threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.when(core.After, "instances.start", "", func() { s.must(s.AddVM(compute.VM{Name: "late", NodeGroup: "prod", Status: compute.Terminated})) })
			s.do(4, "rollback latest --delete-nodes")
			s.hasGroups("prod=1")
		})
	})
	t.Run("some VMs only", func(t *testing.T) {
		play(t, "vms: [{name: vm, count: 2, machineType: n2-standard-80}]", func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.do(0, "rollback latest --only vm-1 --delete-nodes")
			s.hasGroups("prod=1")
			s.is("vm-2", "RUNNING prod")
		})
	})
	t.Run("a project that cannot be read", func(t *testing.T) {
		play(t, "groups: [{name: prod, nodes: 1, sharedWith: [other]}]\ndenied: [{project: other}]\n"+threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.do(4, "rollback latest --delete-nodes").gave("vm-1=rolled-back vm-2=rolled-back vm-3=rolled-back").says("could not be checked")
			s.hasGroups("prod=2")
		})
	})
	t.Run("an autoscaler's minimum", func(t *testing.T) {
		play(t, "groups: [{name: prod, nodes: 1, maxNodes: 5}]\n"+threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.do(0, "rollback latest --delete-nodes")
			if s.hasGroups("prod=1"); s.NodeGroups()[0].Nodes != 1 {
				t.Errorf("the minimum is %d", s.NodeGroups()[0].Nodes)
			}
		})
	})
}

func TestResumeBuysNothingAfterARollback(t *testing.T) {
	t.Parallel()
	play(t, threeHalves+"faults: [{call: nodeGroups.insert, kind: stockout, times: 1}]", func(s *stage) {
		s.do(4, "migrate"+buy+"2")
		s.do(0, "rollback latest")
		s.do(0, "resume latest")
		s.hasGroups("")
	})
}
