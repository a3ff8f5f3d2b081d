package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// inPlace gives a VM of a world what a group that restarts in place needs, and ownInPlace a licence too.
const (
	inPlace    = "onHostMaintenance: TERMINATE"
	ownInPlace = inPlace + ", " + testbed.Own
)

// oldAndNew has the VM win in group old. In group new, dc has the same licence.
func oldAndNew(newGroup string, dcCPUs int) string {
	return testbed.OwnWindows + fmt.Sprintf(`groups:
- {name: old, nodes: 1, policy: RESTART_IN_PLACE}
- {name: new, policy: RESTART_IN_PLACE, %s}
vms:
- {name: win, node: old-1, machineType: n2-standard-32, %[3]s}
- {name: dc, node: new-1, machineType: n2-standard-%[2]d, %[3]s}
- {name: fresh, machineType: n2-standard-48, %[3]s}
- {name: app, machineType: n2-standard-64, %s}
`, newGroup, dcCPUs, ownInPlace, inPlace)
}

func TestAnAutoscalerAddsNoLicensedServerUnasked(t *testing.T) {
	t.Parallel()
	play(t, oldAndNew("nodes: 1, maxNodes: 3", 64), func(s *stage) {
		s.do(3, "migrate win --node-group new").Found("win", "license-move will-autoscale?")
		s.do(3, "migrate app --node-group new").Found("app", "license-move will-autoscale?")
		s.do(0, "plan fresh --node-group new")
		s.do(0, "plan win --node-group new --allow-license-move --out $DIR/plan")
		s.do(0, "apply $DIR/plan")
		s.HasGroups("new=2 old=1")
	})
	const withHoldback = testbed.OwnWindows + "groups: [{name: prod, nodes: 2, maxNodes: 6, policy: MIGRATE_WITHIN_NODE_GROUP}]\n" +
		"vms: [{name: win, node: prod-1, machineType: n2-standard-32, " + testbed.Own + "}, {name: app, machineType: n2-standard-64}]"
	play(t, withHoldback, func(s *stage) {
		s.do(3, "migrate app --node-group prod").Found("app", "license-move will-autoscale?")
	})
}

func TestEveryWayOntoAnAutoscalersNewServerIsSeen(t *testing.T) {
	t.Parallel()
	const autoscaled = "nodes: 1, maxNodes: 3"
	play(t, oldAndNew(autoscaled, 48), func(s *stage) {
		s.write("vms.csv", "name,wave,own_license\napp,1,sql-server\nwin,2,\n")
		s.do(3, "plan --from-file $DIR/vms.csv --node-group new").Found("win", "license-move")
	})
	stopped := strings.Replace(oldAndNew(autoscaled, 64), "node: old-1", "nodeGroup: old, status: TERMINATED", 1)
	play(t, stopped, func(s *stage) { s.do(3, "plan win --node-group new").Found("win", "license-move") })
	play(t, oldAndNew(autoscaled, 16), func(s *stage) {
		s.do(0, "plan app --node-group new --out $DIR/plan")
		s.do(0, "migrate fresh --node-group new")
		s.do(3, "apply $DIR/plan").Found("app", "license-move will-autoscale?")
	})
}

func TestASavedPlanIsHeldToTheServersThatHadItsLicence(t *testing.T) {
	t.Parallel()
	play(t, oldAndNew("nodes: 1", 32), func(s *stage) {
		s.do(0, "plan win --node-group new --out $DIR/plan").Found("win", "")
		s.do(0, "migrate fresh --node-group new --spare-nodes 1 --create-nodes 1")
		s.do(3, "apply $DIR/plan").Found("win", "license-move").Says("Plan again")
	})
	// A server that has got the licence since is as good.
	play(t, oldAndNew("nodes: 1", 48), func(s *stage) {
		s.do(0, "plan win --node-group new --out $DIR/plan")
		s.do(0, "migrate fresh --node-group new --create-nodes 1")
		s.do(0, "apply $DIR/plan")
	})
}

func TestALicenceFromSharedHostsIsToldOfServersThatLackIt(t *testing.T) {
	t.Parallel()
	play(t, oldAndNew("nodes: 2", 32), func(s *stage) {
		s.do(0, "plan fresh --node-group new").Found("fresh", "license-move?").Says("not yet on new-2")
		s.do(0, "plan fresh --node new-1").Found("fresh", "")
	})
}

func TestARestartInPlaceKeepsItsServerOnlyBesideAnotherVM(t *testing.T) {
	t.Parallel()
	const world = testbed.OwnWindows + "groups: [{name: prod, nodes: 2, overcommit: true, policy: RESTART_IN_PLACE}]\n" +
		"vms: [{name: a, node: prod-2, " + ownInPlace + "}, {name: b, node: prod-2, " + ownInPlace + "}]"
	play(t, world, func(s *stage) {
		s.do(3, "migrate a b --min-node-cpu half").Found("a", "license-move")
		s.do(0, "migrate a --min-node-cpu half")
		s.do(0, "migrate a b --min-node-cpu half")
		s.IsOnNode("a@prod-2 b@prod-2")
	})
}

func TestADeclaredLicenceIsRememberedOnANamedNode(t *testing.T) {
	t.Parallel()
	const world = "groups: [{name: other, nodes: 1}]\nvms: [{name: a, extra: {disks: [{boot: true, guestOsFeatures: [{type: WINDOWS}]}]}}]"
	play(t, world, func(s *stage) {
		s.write("vms.csv", "name,own_license\na,windows-server\n")
		s.do(0, "migrate --from-file $DIR/vms.csv --node-group own --create-nodes 1 --byol-group-policy restart-in-place")
		s.do(0, "migrate a --node own-1")
		s.do(3, "plan a --node-group other").Found("a", "byol-policy license-move")
	})
}
