package cli

import (
	"fmt"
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

// everMade counts the nodes that the groups have ever had.
func (s *stage) everMade() (nodes int) {
	for _, group := range s.NodeGroups() {
		nodes += group.Made
	}
	return nodes
}

func (s *stage) touchedNoVM() {
	s.t.Helper()
	for _, call := range s.Writes("") {
		if call.VM != "" {
			s.t.Errorf("%s was sent to %s", call.Method, call.VM)
		}
	}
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
		r := s.do(0, move).Changes("prod:create:1 prod:create:1").Says("2 nodes will be bought, for $10,397 a month", "cannot be changed later")
		groups := s.NodeGroups()
		if r.Count("moved") != 24 || fmt.Sprint(groups[0].SharedWith, groups[1].SharedWith) != "[a b] [c]" {
			t.Errorf("%d moved, to groups shared with %v and %v", r.Count("moved"), groups[0].SharedWith, groups[1].SharedWith)
		}
		s.do(0, "verify")
		writes := len(s.Writes(""))
		s.do(0, move).Changes("")
		if len(s.Writes("")) != writes {
			t.Error("running it again wrote")
		}
		first := r.Report(t).RunID
		s.run(0, "rollback --quiet "+first).Says("leaves 2 new nodes unused", "$10,397 a month", "--delete-nodes")
		s.HasGroups("prod=1 prod=1")
		s.do(0, "rollback --delete-nodes --dry-run "+first).Changes("prod:delete:1 prod:delete:1")
		s.do(0, "rollback --delete-nodes "+first)
		if s.HasGroups(""); len(s.NodeTemplates()) > 0 || s.Named("db").MachineType != "n1-standard-4" {
			t.Errorf("%d templates are left, and db is a %s", len(s.NodeTemplates()), s.Named("db").MachineType)
		}
		s.do(0, "verify "+first)
	})
}

func TestWhatPointsToCreateNodes(t *testing.T) {
	t.Parallel()
	play(t, oneNode+"vms: [{name: vm, count: 3, machineType: n2-standard-32}, {name: far, zone: us-central1-b}]", func(s *stage) {
		s.run(2, "plan vm-1 --node-group other").Says("--create-nodes")
		s.do(3, "plan far --node-group prod").Says("--create-nodes")
		s.do(3, "plan vm-1 vm-2 vm-3 --node-group prod").Says("--create-nodes")
		s.run(2, "plan vm-1 --node prod-1 --create-nodes 1").Says("Pass --node-group")
		s.run(2, "plan vm-1 --node-group prod --node-type n2-node-80-640").Says("Pass --create-nodes")
		s.run(2, "plan vm-1 --node-group prod --create-nodes 1 --node-type n2-node-80-64").Says("Did you mean n2-node-80-640")
		s.do(0, "plan vm-1 --node-group prdo --create-nodes 1").Says("has a group prod already")
	})
}

func TestAStockoutLeavesEveryVMUntouched(t *testing.T) {
	t.Parallel()
	const zones = "vms: [{name: a}, {name: b, zone: us-central1-b}, {name: c, zone: us-central1-c}]\n"
	play(t, zones+"faults: [{call: nodeGroups.insert, kind: stockout, skip: 1, times: 1}]", func(s *stage) {
		s.run(4, "migrate"+buy+"3 --max-failures 5 --quiet").Says("does not have enough resources", "leaves 1 new node unused", "$4,208 a month")
		s.touchedNoVM()
		s.HasGroups("prod=1")
		s.do(0, "resume").Gave("a=moved b=moved c=moved")
		s.HasGroups("prod=1 prod=1 prod=1")
	})
	partly := oneNode + "vms: [{name: vm, count: 5, machineType: n2-standard-80}]\nbehaviour: {partialAddNodes: true}\n"
	for _, c := range [][2]string{{"resume", "prod=5"}, {"rollback latest --delete-nodes", "prod=1"}} {
		play(t, partly+"faults: [{call: nodeGroups.addNodes, kind: stockout, times: 1}]", func(s *stage) {
			s.do(4, "migrate"+buy+"4")
			s.touchedNoVM()
			s.HasGroups("prod=3")
			s.do(0, c[0])
			s.HasGroups(c[1])
		})
	}
}

func TestNoVMStopsUntilTheNodesAreReady(t *testing.T) {
	t.Parallel()
	play(t, "behaviour: {nodeDelay: 5m}\n"+threeHalves, func(s *stage) {
		s.do(4, "migrate"+buy+"2 --step-timeout 1m").Says("not ready within the step timeout")
		s.touchedNoVM()
		// A new run waits for the nodes that are coming, and buys none.
		s.do(0, "migrate"+buy+"2").Changes("prod:grow:0").Gave("vm-1=moved vm-2=moved vm-3=moved")
		s.HasGroups("prod=2")
	})
}

func TestASavedPlanBuysOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	play(t, oneNode+"vms: [{name: vm, count: 4, machineType: n2-standard-80}]", func(s *stage) {
		s.do(0, "plan"+buy+"3 --out $DIR/plan").Says(`"schemaVersion": 3`)
		reads := s.Called("services.skus.list")
		s.Must(s.AddNodes(prodKey, 1))
		time.Sleep(48 * time.Hour)
		s.do(0, "apply $DIR/plan").Changes("prod:grow:2").Says("2 nodes will be bought, for $8,416 a month")
		s.do(0, "rollback latest --delete-nodes")
		if s.HasGroups("prod=2"); s.Called("services.skus.list") != reads {
			t.Error("the prices were read again")
		}
	})
	play(t, threeHalves, func(s *stage) {
		s.do(0, "plan"+buy+"2 --out $DIR/plan")
		for _, vm := range s.VMs() {
			s.Must(s.RecreateVM(vm.Key))
		}
		s.do(0, "apply $DIR/plan --skip-blocked")
		s.Wrote("", "")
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
				s.Must(s.AddVM(c.stranger))
				s.run(4, "rollback latest --delete-nodes --quiet").Says(c.says, "$4,208 a month", "--delete-nodes`")
				s.HasGroups(c.groups)
				s.Must(s.StartVM(testbed.Key("stranger")))
				s.Must(s.DeleteVM(testbed.Key("stranger")))
				s.do(0, "rollback latest --delete-nodes")
				s.HasGroups("")
			})
		})
	}
	t.Run("someone's own nodes", func(t *testing.T) {
		play(t, threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.Must(s.AddNodes(prodKey, 1))
			s.do(0, "rollback latest --delete-nodes")
			if groups := s.NodeGroups(); len(groups) != 1 || fmt.Sprint(groups[0].NodeNames) != "[prod-3]" {
				t.Errorf("left: %v", groups)
			}
		})
	})
	t.Run("a VM that arrives during the rollback", func(t *testing.T) {
		play(t, threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.when(core.After, "instances.start", "", func() { s.Must(s.AddVM(compute.VM{Name: "late", NodeGroup: "prod", Status: compute.Terminated})) })
			s.do(4, "rollback latest --delete-nodes")
			s.HasGroups("prod=1")
		})
	})
	t.Run("some VMs only", func(t *testing.T) {
		play(t, "vms: [{name: vm, count: 2, machineType: n2-standard-80}]", func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.do(0, "rollback latest --only vm-1 --delete-nodes")
			s.HasGroups("prod=1")
			s.Is("vm-2", "RUNNING prod")
		})
	})
	t.Run("a project that cannot be read", func(t *testing.T) {
		play(t, "groups: [{name: prod, nodes: 1, sharedWith: [other]}]\ndenied: [{project: other}]\n"+threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.do(4, "rollback latest --delete-nodes").Gave("vm-1=rolled-back vm-2=rolled-back vm-3=rolled-back").Says("could not be checked")
			s.HasGroups("prod=2")
		})
	})
	t.Run("an autoscaler's minimum", func(t *testing.T) {
		play(t, "groups: [{name: prod, nodes: 1, maxNodes: 5}]\n"+threeHalves, func(s *stage) {
			s.do(0, "migrate"+buy+"2")
			s.do(0, "rollback latest --delete-nodes")
			if s.HasGroups("prod=1"); s.NodeGroups()[0].Nodes != 1 {
				t.Errorf("the minimum is %d", s.NodeGroups()[0].Nodes)
			}
		})
	})
}
