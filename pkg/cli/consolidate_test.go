package cli

import (
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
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
		s.run(0, "nodes").Says("Consolidating group prod would save 3 nodes", "48 physical cores")
		s.run(0, consolidate+" --dry-run").Says("3 nodes to empty", "would save $12,625 a month", "prod-1: Without it a would have no node")
		s.do(0, consolidate+" --delete-nodes").Gave("b=moved c=moved d=moved")
		s.HasNodes("prod-1")
		s.Is("d", "RUNNING prod")
		s.WithoutWrites(func() { s.run(0, consolidate+" --delete-nodes --quiet").Says("There is nothing to do") })
		if r := s.run(0, "nodes"); strings.Contains(r.Stdout, "Consolidating") {
			t.Error(r.Stdout)
		}
	})
}

func TestAGroupThatAllowsNoPinsIsConsolidatedByRestarts(t *testing.T) {
	t.Parallel()
	play(t, heldBack+fourTenths, func(s *stage) {
		s.do(0, consolidate+" --method live").Gave("").Says("not-live-migratable")
		s.do(0, consolidate+" --parallel 3 --canary 0 --out $DIR/plan").Gave("b=moved c=moved d=moved")
		s.IsOnNode("a@prod-1 b@prod-1 c@prod-1 d@prod-1")
		s.Wrote("b", "stop start")
		if most := testbed.MostDownAtOnce(s.VMs()...); most != 1 {
			t.Errorf("%d were down at once", most)
		}
		s.WithoutWrites(func() {
			s.do(0, "apply $DIR/plan")
			s.do(3, "nodes drain prod-1").Found("a", "fit-not-guaranteed? keeps-node")
		})
	})
	// Google breaks the tie in another way than the plan expected.
	play(t, heldBack+fourTenths+"behaviour: {lastNodeWinsTies: true}", func(s *stage) {
		if r := s.do(4, consolidate+" --delete-nodes"); r.Count("incomplete") != 1 || r.Count("skipped") != 2 {
			t.Errorf("the outcomes are %+v", r.Entries())
		}
		s.do(0, consolidate+" --delete-nodes")
		s.HasGroups("prod=2")
	})
}

func TestAnUnhealthyVMIsNotRestartedTwiceForNothing(t *testing.T) {
	t.Parallel()
	play(t, heldBack+fourTenths, func(s *stage) {
		s.withReplicas().fallSick("d")
		s.do(4, consolidate+" --health-check up").Gave("b=skipped c=skipped d=incomplete")
		s.stopped("d", 1)
	})
}
