package cli

import (
	"fmt"
	"strings"
	"testing"
)

const (
	consolidate = "nodes consolidate --node-group prod"
	fourTenths  = `vms:
- {name: a, node: prod-1, machineType: n2-standard-8}
- {name: b, node: prod-2, machineType: n2-standard-8}
- {name: c, node: prod-3, machineType: n2-standard-8}
- {name: d, node: prod-4, machineType: n2-standard-8}
`
	fourNodes = "groups: [{name: prod, nodes: 4}]\n"
	heldBack  = "groups: [{name: prod, nodes: 5, policy: MIGRATE_WITHIN_NODE_GROUP}]\n"
)

func TestFourNodesATenthFullBecomeOne(t *testing.T) {
	t.Parallel()
	play(t, fourNodes+fourTenths, func(s *stage) {
		s.run(0, "nodes").says("Consolidating group prod would save 3 nodes", "48 physical cores")
		s.run(0, consolidate+" --dry-run").says("3 nodes to empty", "would save $12,625 a month", "prod-1: Without it a would have no node")
		s.do(0, consolidate+" --delete-nodes").gave("b=moved c=moved d=moved")
		s.hasNodes("prod-1")
		s.is("d", "RUNNING prod")
		s.withoutWrites(func() { s.run(0, consolidate+" --delete-nodes --quiet").says("There is nothing to do") })
		if r := s.run(0, "nodes"); strings.Contains(r.Stdout, "Consolidating") {
			t.Error(r.Stdout)
		}
	})
}

func TestWhatAConsolidationLeaves(t *testing.T) {
	t.Parallel()
	stopped := func(fields string) string { return "- {name: x, status: TERMINATED, " + fields + "}\n" }
	for name, c := range map[string]struct{ world, flags, nodes, why string }{
		"a spare":         {fourNodes + fourTenths, "--spare-nodes 1", "prod-1 prod-2", "could not absorb 1 node failing"},
		"two spares":      {fourNodes + fourTenths, "--spare-nodes 2", "prod-1 prod-2 prod-3", "could not absorb 2 nodes failing"},
		"a stopped VM":    {fourNodes + fourTenths + stopped("nodeGroup: prod, machineType: n2-standard-64"), "", "prod-1 prod-2", "would find no room"},
		"one pinned":      {fourNodes + fourTenths + stopped(fmt.Sprintf(pinnedToNode, "prod-3")), "", "prod-3", "no node"},
		"a managed group": {fourNodes + fourTenths + "- {name: x, node: prod-4, managedBy: api}", "", "prod-4", "x cannot leave (managed-group)"},
		"no restart":      {fourNodes + fourTenths + "- {name: x, node: prod-4, onHostMaintenance: TERMINATE}", "", "prod-4", "no node left"},
		"no consent": {
			fourNodes + fourTenths + "- {name: x, node: prod-4, onHostMaintenance: TERMINATE, externalIPs: [ephemeral]}\n" +
				"- {name: y, node: prod-2, managedBy: api}", "", "prod-2 prod-4", "Pass --ephemeral-ip",
		},
		"partners": {
			fourNodes + fourTenths + "- {name: x, node: prod-3, labels: {ha: db}}\n- {name: y, node: prod-4, labels: {ha: db}}",
			"--ha-group-label ha", "prod-3 prod-4", "share a node with a partner",
		},
		"the holdback": {heldBack + fourTenths, "", "prod-1 prod-5", "holds it back"},
		"another project's stopped VM": {
			"groups: [{name: prod, nodes: 4, sharedWith: [other]}]\n" + fourTenths +
				stopped("project: other, nodeProject: acme-prod, nodeGroup: prod, machineType: n2-standard-64"), "", "prod-1 prod-2", "would find no room",
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world, func(s *stage) {
				s.do(0, consolidate+" --delete-nodes --parallel 4 "+c.flags).says(c.why)
				s.hasNodes(c.nodes)
				for _, vm := range s.VMs() {
					s.must(s.StartVM(vm.Key))
				}
			})
		})
	}
}

func TestAVMIsMovedAsideOnlyToFreeANode(t *testing.T) {
	t.Parallel()
	const world = threeNodes + `vms:
- {name: fixed-1, node: prod-1, machineType: n2-custom-44-45056, managedBy: api}
- {name: fixed-2, node: prod-2, machineType: n2-custom-60-61440, managedBy: api}
- {name: small, node: prod-1, machineType: n2-standard-8}
- {name: large, node: prod-3, machineType: n2-standard-32}`
	play(t, world, func(s *stage) {
		s.do(0, consolidate+" --delete-nodes --parallel 2 --canary 0").gave("large=moved small=moved")
		s.isOnNode("fixed-1@prod-1 fixed-2@prod-2 large@prod-1 small@prod-2")
	})
}

func TestAGroupThatAllowsNoPinsIsConsolidatedByRestarts(t *testing.T) {
	t.Parallel()
	play(t, heldBack+fourTenths, func(s *stage) {
		s.do(0, consolidate+" --method live").gave("").says("not-live-migratable")
		s.do(0, consolidate+" --parallel 3 --canary 0 --out $DIR/plan").gave("b=moved c=moved d=moved")
		s.isOnNode("a@prod-1 b@prod-1 c@prod-1 d@prod-1")
		s.wrote("b", "stop start")
		if most := mostDownAtOnce(s.VMs()...); most != 1 {
			t.Errorf("%d were down at once", most)
		}
		s.withoutWrites(func() {
			s.do(0, "apply $DIR/plan")
			s.do(3, "nodes drain prod-1").found("a", "fit-not-guaranteed? keeps-node")
		})
	})
	// Google breaks the tie in another way than the plan expected.
	play(t, heldBack+fourTenths+"behaviour: {lastNodeWinsTies: true}", func(s *stage) {
		if r := s.do(4, consolidate+" --delete-nodes"); r.count("incomplete") != 1 || r.count("skipped") != 2 {
			t.Errorf("the outcomes are %+v", r.entries())
		}
		s.do(0, consolidate+" --delete-nodes")
		s.hasGroups("prod=2")
	})
}

func TestASickVMIsNotRestartedTwiceForNothing(t *testing.T) {
	t.Parallel()
	play(t, heldBack+fourTenths, func(s *stage) {
		s.withReplicas().fallSick("d")
		s.do(4, consolidate+" --health-check up").gave("b=skipped c=skipped d=incomplete")
		s.stopped("d", 1)
	})
}

func TestAConsolidationDoesNotMovePartnersToOneNode(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+`vms:
- {name: db, count: 2, node: prod-1, labels: {ha: db}}
- {name: web, count: 2, node: prod-2, labels: {ha: web}}`, func(s *stage) {
		s.do(0, consolidate+" --ha-group-label ha --delete-nodes")
		s.hasNodes("prod-1 prod-2")
	})
}
