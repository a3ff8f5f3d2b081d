package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// drainsEachNode checks with a dry run that no node of the groups is stuck.
func (s *stage) drainsEachNode() {
	s.t.Helper()
	for _, group := range s.NodeGroups() {
		for _, node := range group.NodeNames {
			s.do(0, "nodes drain --dry-run "+node)
		}
	}
}

func TestSpareNodesBuyGroupsThatCanBeDrained(t *testing.T) {
	t.Parallel()
	const move = "migrate --all --node-group prod --parallel 20 --node-type n2-node-80-640 --create-nodes "
	const pair = "{name: sql, count: 2, labels: {soletenant-ha-group: sql}}"
	for _, c := range []struct{ world, flags, want string }{
		{"vms: [{name: vm, count: 38}]", "", "prod=3"},
		{"vms: [{name: vm, count: 38}]", " --spare-nodes 2", "prod=4"},
		{"vms: [" + pair + "]", "", "prod=2 prod-2=2"},
		{"groups: [{name: prod, nodes: 2}]\nvms: [{name: vm, count: 10}]", "", "prod=2"},
		{"groups: [{name: prod, nodes: 2}]\nvms: [" + pair + "]", "", "prod=3"},
		{"groups: [{name: prod, nodes: 1}]\nvms: [{name: vm, nodeGroup: prod}]", "", "prod=2"},
		{"groups: [{name: prod, nodes: 1, maxNodes: 5}]\nvms: [{name: vm, nodeGroup: prod}]", "", "prod=2"},
		{"vms: [{name: vm, count: 10}, {name: off, count: 11, status: TERMINATED}]", "", "prod=3"},
	} {
		play(t, c.world, func(s *stage) {
			line := move + "9 --spare-nodes 1" + c.flags
			if r := s.run(0, line+" --quiet"); strings.Contains(r.Stdout, "unused") && !strings.Contains(c.world, "TERMINATED") {
				t.Errorf("a spare node is called unused:\n%s", r.Stdout)
			}
			s.HasGroups(c.want)
			s.drainsEachNode()
			s.WithoutWrites(func() { s.do(0, line) })
		})
	}
	play(t, "vms: [{name: vm, count: 10}]", func(s *stage) {
		s.do(0, move+"9 --spare-nodes 1 --group-policy migrate-within-node-group")
		s.HasGroups("prod=2")
	})
	play(t, "groups: [{name: tight, nodes: 1}]\nvms: [{name: vm, count: 10}]", func(s *stage) {
		s.run(0, move+"9 --dry-run").Says("no-spare-node", "--spare-nodes 1 buys one more, for $4,208 a month")
		s.do(3, move+"1 --spare-nodes 1").Says("--create-nodes 2")
		s.do(3, "migrate --all --node-group tight --spare-nodes 1").Found("vm-1", "no-spare-node")
		s.Wrote("", "")
	})
}

const fullNodes = prod + "vms: [{name: a, node: prod-1, machineType: n2-standard-64}, {name: b, node: prod-2, machineType: n2-standard-64}]\n"

func TestADrainBuysTheRoomThatItNeeds(t *testing.T) {
	t.Parallel()
	const partners = "labels: {soletenant-ha-group: db}"
	listed := func(name, node string) string {
		return fmt.Sprintf("{name: %s, node: %s, %s, affinities: [{key: %s, operator: IN, values: [prod]}, {key: %s, operator: IN, values: [%[2]s]}]}",
			name, node, partners, compute.GroupKey, compute.NodeKey)
	}
	for name, c := range map[string]struct{ world, flags, nodes, where string }{
		"live":            {fullNodes, "", "prod-1 prod-2 prod-3", "a@prod-1 b@prod-3"},
		"restart, delete": {fullNodes, " --method restart --delete-nodes", "prod-1 prod-3", "a@prod-1 b@prod-3"},
		"both nodes":      {fullNodes, " prod-1 --delete-nodes", "prod-3 prod-4", "a@prod-3 b@prod-4"},
		"pin stays":       {strings.ReplaceAll(fullNodes, "-64}", "-64, onHostMaintenance: TERMINATE}"), "", "prod-1 prod-2 prod-3", "a@prod-1 b@prod-3"},
		"autoscaled":      {strings.Replace(fullNodes, "nodes: 2", "nodes: 2, maxNodes: 5", 1), "", "prod-1 prod-2 prod-3", "a@prod-1 b@prod-3"},
		"room enough":     {prod + "vms: [{name: b, node: prod-2}]", "", "prod-1 prod-2", "b@prod-1"},
		"partners": {
			prod + "vms: [{name: a, node: prod-1, " + partners + "}, {name: b, node: prod-2, " + partners + "}]", "", "prod-1 prod-2 prod-3", "a@prod-1 b@prod-3",
		},
		"partners with lists": {prod + "vms: [" + listed("a", "prod-1") + ", " + listed("b", "prod-2") + "]", "", "prod-1 prod-2 prod-3", "a@prod-1 b@prod-3"},
		"a stopped VM": {
			prod + "vms: [{name: b, node: prod-2, machineType: n2-standard-64}, {name: off, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-64}]",
			" --delete-nodes", "prod-1 prod-3", "b@prod-1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, c.world, func(s *stage) {
				s.do(0, "nodes drain prod-2 --create-nodes 2 --dry-run --out $DIR/plan"+c.flags)
				s.do(0, "apply $DIR/plan")
				s.HasNodes(c.nodes)
				s.IsOnNode(c.where)
				s.do(0, "verify")
				s.do(0, "audit")
			})
		})
	}
}

func TestADrainThatCannotHaveItsNodesMovesNothing(t *testing.T) {
	t.Parallel()
	play(t, fullNodes, func(s *stage) {
		s.do(3, "nodes drain prod-2").Says("--create-nodes")
		s.do(3, "nodes drain prod-1 prod-2 --create-nodes 1").Says("Pass --create-nodes 2")
		s.run(0, "nodes drain prod-2 --create-nodes 1 --dry-run").Says("1 node to buy", "Buying 1 node adds $5,165")
		s.Wrote("", "")
		s.Must(s.AddFault(core.Fault{Call: "nodeGroups.addNodes", Kind: core.Stockout}))
		s.do(4, "nodes drain prod-2 --create-nodes 1")
		s.Wrote("b", "")
	})
	play(t, strings.ReplaceAll(fullNodes, "-64}", "-64, labels: {soletenant-ha-group: db}}"), func(s *stage) {
		s.do(3, "nodes drain prod-1 prod-2 --create-nodes 2")
		s.Wrote("", "")
	})
}

func TestAKilledDrainNeverBuysItsNodeTwice(t *testing.T) {
	const drain = "nodes drain prod-2 --create-nodes 1 --delete-nodes"
	for _, next := range []string{"resume latest", "apply $DIR/plan --recover", "rollback latest --delete-nodes"} {
		t.Run(next[:5], func(t *testing.T) {
			t.Parallel()
			sweep(t, fullNodes, func(s *stage, moment int) bool {
				s.do(0, drain+" --dry-run --out $DIR/plan")
				killed := s.killAt(moment, "apply $DIR/plan")
				if s.latestRun() == "" {
					return killed
				}
				if strings.HasSuffix(next, "--recover") {
					s.loseJournals()
				}
				r := s.try(next + " --quiet")
				s.settle()
				s.Is("b", "RUNNING prod")
				isOnNewNode := s.Named("b").Node == "prod-3"
				switch {
				case s.everMade() > 3, r.Code != 0 && (!isOnNewNode || !strings.HasPrefix(next, "rollback")):
					s.t.Errorf("%d nodes were made; exit %d\n%s%s", s.everMade(), r.Code, r.Stdout, r.Stderr)
				case !strings.HasPrefix(next, "rollback"):
					s.HasNodes("prod-1 prod-3")
				case !isOnNewNode:
					s.HasNodes("prod-1 prod-2")
				}
				return killed
			})
		})
	}
}

func TestSizeCountsManagedGroupsAtTheirLargest(t *testing.T) {
	t.Parallel()
	const world = `templates: [{name: web, machineType: n2-standard-8}, {name: e2, machineType: e2-standard-8}]
managedGroups:
- {name: web, template: web, size: 3, maxReplicas: 25}
- {name: wide, template: web, region: us-central1, size: 3}
- {name: cheap, template: e2, size: 1}
vms: [{name: a}]`
	play(t, world, func(s *stage) {
		sized := testbed.Decode[plan.Sizing](s.do(0, "size --all --node-type n2-node-80-640"))
		if len(sized.ManagedGroups) != 2 || len(sized.LeftOut) != 1 || sized.Cost.Nodes != 1+3+1+1 {
			t.Fatalf("got %+v", sized)
		}
		s.run(0, "size --all").Says("web at 25", "--allow-replace")
	})
	// The groups are as the advice creates them.
	const groups = `
groups:
- {name: sole-tenant-2-managed-n2, nodes: 3}
- {name: sole-tenant-2-managed-n2, zone: us-central1-b, nodes: 1}
- {name: sole-tenant-2-managed-n2, zone: us-central1-c, nodes: 1}`
	play(t, world+groups, func(s *stage) {
		for _, group := range testbed.Decode[plan.Sizing](s.do(0, "size --all")).ManagedGroups {
			command := strings.TrimPrefix(group.Commands[len(group.Commands)-1], "soletenant ")
			s.do(0, strings.Replace(command, "sole-tenant-", "sole-tenant-2-", 1)+" --allow-replace")
		}
	})
}

func TestADrainAdvisesOnlyAPurchaseThatCouldHelp(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: within, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}, {name: auto, nodes: 1, maxNodes: 1}]
vms:
- {name: a, node: within-1, machineType: n2-standard-64}
- {name: b, node: within-2, machineType: n2-standard-64}
- {name: c, node: auto-1}`
	play(t, world, func(s *stage) {
		s.do(3, "nodes drain within-1 --create-nodes 3").Says("a new node would not draw it")
		s.do(3, "nodes drain auto-1 --create-nodes 3").Says("Raise its --max-nodes")
	})
}

func TestAMoveThatBuysNothingPricesTheNodesThatItEmpties(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: old, nodes: 2}, {name: new, nodes: 1}]\nvms: [{name: a, count: 2, node: old-1}]", func(s *stage) {
		s.run(0, "plan a-1 a-2 --node-group new").Says("leaves empty cost $8,416 a month")
		if cost := testbed.Decode[struct{ Cost *plan.Cost }](s.do(0, "plan a-1 --node-group new")).Cost; cost != nil {
			t.Errorf("a plain move has a cost: %+v", cost)
		}
	})
}

func TestSizeCountsAManagedGroupThatHasNoMembersNow(t *testing.T) {
	t.Parallel()
	const world = `templates: [{name: web, machineType: n2-standard-8}, {name: small, machineType: e2-standard-4}]
managedGroups: [{name: idle, template: web, size: 0, maxReplicas: 30}, {name: cheap, template: small, size: 1}]
vms: [{name: app}]`
	play(t, world, func(s *stage) {
		s.run(0, "size --all").Says("idle at 30", "Its managed group needs another template")
		if sizing := testbed.Decode[plan.Sizing](s.do(0, "size app")); len(sizing.ManagedGroups) > 0 {
			t.Errorf("groups that were not selected are counted: %+v", sizing.ManagedGroups)
		}
	})
}
