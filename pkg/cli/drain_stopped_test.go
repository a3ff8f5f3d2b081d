package cli

import (
	"fmt"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// These tests are about the room that stopped VMs need, when nodes go.

const inEitherGroup = "affinities: [{key: env, operator: IN, values: [p]}]"

func TestADeletionThatWouldStrandAStoppedVMMovesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ world, node string }{
		"the VM that leaves takes its room": {prod + `vms:
- {name: a, node: prod-1, machineType: n2-standard-32}
- {name: b, node: prod-2, machineType: n2-standard-32}
- {name: x, nodeGroup: prod, status: TERMINATED, machineType: n2-standard-48}`, "prod-1"},
		"in another group": {`groups: [{name: ga, nodes: 1, labels: {env: p}}, {name: gb, nodes: 1, labels: {env: p}}]
vms:
- {name: a, node: ga-1, machineType: n2-standard-64, ` + inEitherGroup + `}
- {name: x, status: TERMINATED, nodeGroup: gb, machineType: n2-standard-64}`, "ga-1"},
		"the autoscaler would take its node": {"groups: [{name: prod, nodes: 3, minNodes: 0, maxNodes: 5}]\n" + twoOnTheThird +
			"- {name: x, status: TERMINATED, " + fmt.Sprintf(pinnedToNode, "prod-3") + "}", "prod-3"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world, func(s *stage) {
				s.do(3, "nodes drain --delete-nodes "+c.node).Says("x (stopped) would have no")
				s.Wrote("", "")
			})
		})
	}
}

func TestADrainLeavesAStoppedVMItsRoomIfItCan(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+`vms:
- {name: a, node: prod-3, machineType: n2-standard-32}
- {name: b, node: prod-1, machineType: n2-standard-32}
- {name: x, status: TERMINATED, machineType: n2-standard-32, `+fmt.Sprintf(pinnedToNode, "prod-1")+"}", func(s *stage) {
		s.do(0, "nodes drain prod-3 --delete-nodes")
		s.Must(s.StartVM(s.Named("x").Key))
	})
}

func TestPinsThatStayAreExactWhereAStoppedVMNeedsThat(t *testing.T) {
	t.Parallel()
	const spills = `groups: [{name: prod, nodes: 2, labels: {env: p}}, {name: gb, nodes: 1, labels: {env: p}}]
vms:
- {name: k, node: prod-1, managedBy: api}
- {name: v, node: prod-2, onHostMaintenance: TERMINATE, machineType: n2-standard-32, ` + inEitherGroup + `}
- {name: w, node: gb-1, machineType: n2-standard-32}
- {name: idle, status: TERMINATED, nodeGroup: gb, machineType: n2-standard-32}`
	const splits = `groups: [{name: prod, nodes: 5, overcommit: true}]
vms:
- {name: v1, node: prod-1, machineType: n2-standard-16, onHostMaintenance: TERMINATE, minNodeCpus: 8}
- {name: v2, node: prod-1, machineType: n2-standard-16, minNodeCpus: 8}
- {name: v3, node: prod-1, machineType: n2-standard-4, minNodeCpus: 2}
- {name: v4, node: prod-2, machineType: n2-standard-32, minNodeCpus: 16}
- {name: v5, node: prod-2, machineType: n2-standard-8}
- {name: v6, node: prod-2, machineType: n2-highmem-16, onHostMaintenance: TERMINATE}
- {name: v7, node: prod-3, machineType: n2-standard-16, minNodeCpus: 8}
- {name: v8, node: prod-3, machineType: n2-standard-32, onHostMaintenance: TERMINATE, minNodeCpus: 16}
- {name: v9, node: prod-3, machineType: n2-highmem-4, onHostMaintenance: TERMINATE, minNodeCpus: 2}
- {name: v10, node: prod-4, machineType: n2-standard-16, onHostMaintenance: TERMINATE}
- {name: v11, node: prod-4, machineType: n2-highmem-4}
- {name: v12, node: prod-5, machineType: n2-standard-32, onHostMaintenance: TERMINATE, minNodeCpus: 16}
- {name: v13, node: prod-5, machineType: n2-standard-8, onHostMaintenance: TERMINATE, minNodeCpus: 4}
- {name: idle, status: TERMINATED, nodeGroup: prod, machineType: n2-standard-32}`
	for _, world := range []string{spills, splits} {
		play(t, world, func(s *stage) {
			s.do(0, consolidate+" --delete-nodes --parallel 4").Says("deletedNodes")
			s.Must(s.StartVM(s.Named("idle").Key))
		})
	}
}

func TestASavedDeletionHeedsAVMThatWasStoppedSince(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		world, node string
		x           compute.VM
	}{
		"another group": {`groups: [{name: ga, nodes: 1, labels: {env: p}}, {name: gb, nodes: 1, labels: {env: p}}]
vms: [{name: a, node: ga-1, machineType: n2-standard-64, ` + inEitherGroup + `}]`, "ga-1",
			compute.VM{Name: "x", Status: compute.Terminated, NodeGroup: "gb", MachineType: "n2-standard-64"}},
		"autoscaler": {"groups: [{name: prod, nodes: 3, minNodes: 0, maxNodes: 5}]\n" + twoOnTheThird + "behaviour: {scaleInAfter: 10m}", "prod-3",
			compute.VM{Name: "x", Status: compute.Terminated, Affinities: []compute.Affinity{{Key: compute.NodeKey, Operator: compute.In, Values: []string{"prod-3"}}}}},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world, func(s *stage) {
				drain := "nodes drain --delete-nodes --dry-run " + c.node
				s.do(0, drain+" --out $DIR/plan")
				s.Must(s.AddVM(c.x))
				s.do(3, "apply $DIR/plan").Says("x (stopped) would have no")
			})
		})
	}
}

func TestANodeThatIsKeptStillCountsAsRoomWhenThePlanIsApplied(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+`vms:
- {name: big, node: prod-1, machineType: n2-standard-64}
- {name: a, node: prod-2}
- {name: x, status: TERMINATED, `+fmt.Sprintf(pinnedToNode, "prod-3")+"}", func(s *stage) {
		s.do(0, "nodes drain prod-2 prod-3 --delete-nodes --skip-blocked --dry-run --out $DIR/plan")
		s.do(0, "apply $DIR/plan")
		s.HasNodes("prod-1 prod-3")
	})
}
