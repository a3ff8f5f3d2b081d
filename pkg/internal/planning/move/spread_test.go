package move_test

import (
	"fmt"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

const sqlPair = "vms: [{name: sql, count: 2, labels: {ha: sql}}]\n"

// movesAll checks that every VM gets a node, and that no start is refused on the way.
func movesAll(s *scene.Stage, asks ...scene.Ask) {
	s.T.Helper()
	s.Do(workflow.AsAsked, scene.Plan, asks...)
	s.Do(workflow.AsAsked, scene.Migrate, asks...)
	for _, vm := range s.VMs() {
		if vm.RefusedStarts > 0 || vm.Node == "" {
			s.T.Errorf("%s is on %q after %d refused starts", vm.Name, vm.Node, vm.RefusedStarts)
		}
	}
}

func TestASpreadThatCannotBeDoneIsBlocked(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		groups string
		target scene.Ask
		says   string
	}{
		"one node":        {"{name: a, nodes: 1}", scene.To("a"), "1 more node in group a would do"},
		"unnamed nodes":   {"{name: a, maxNodes: 5}", scene.To("a"), "2 more nodes in group a would do"},
		"no names":        {"{name: a, nodes: 5, policy: MIGRATE_WITHIN_NODE_GROUP}", scene.To("a"), "Name 1 more group with --node-group"},
		"one pin for two": {"{name: a, nodes: 5}", scene.With(request.Node, "a-1"), "tied to too few nodes by name"},
	} {
		t.Run(name, func(t *testing.T) {
			scene.Play(t, sqlPair+"groups: ["+c.groups+"]", func(s *scene.Stage) {
				s.Do(workflow.Refused, scene.Migrate, c.target, scene.Spread).Found("sql-1", "ha-shared-node").Found("sql-2", "ha-shared-node").Says(c.says)
				s.Wrote("", "")
			})
		})
	}
	t.Run("no target for VMs on shared hosts", func(t *testing.T) {
		scene.Play(t, sqlPair+prod, func(s *scene.Stage) { s.Rejects(scene.Migrate, scene.Spread).Says("Pass --node-group") })
	})
	t.Run("nodes that cannot be read", func(t *testing.T) {
		scene.Play(t, sqlPair+prod+"faults: [{call: nodeGroups.listNodes, kind: forbidden}]", func(s *scene.Stage) {
			s.Do(workflow.Refused, scene.Migrate, scene.To("prod"), scene.AllowUnchecked, scene.Spread).Found("sql-1", "ha-shared-node unchecked?")
		})
	})
}

func TestPartnersThatAreApartStayApartIfTheSpreadEndsHalfWay(t *testing.T) {
	t.Parallel()
	scene.Play(t, `groups: [{name: a, nodes: 4}]
vms: [{name: sql-1, node: a-1, labels: {ha: sql}}, {name: sql-2, node: a-3, labels: {ha: sql}}]
faults: [{vm: sql-2, call: instances.stop, kind: op-internal-error}]`, func(s *scene.Stage) {
		s.Do(workflow.NotAsAsked, scene.Migrate, scene.Spread).Gave("sql-1=moved sql-2=failed")
		s.HaveAffinities("sql-1", "a a-1,a-4")
		if node := s.Named("sql-1").Node; node == s.Named("sql-2").Node {
			t.Errorf("both are on %s", node)
		}
	})
}

func TestSeveralGroupsInOneZone(t *testing.T) {
	t.Parallel()
	t.Run("each VM takes one that fits it", func(t *testing.T) {
		scene.Play(t, `groups: [{name: a, nodes: 1}, {name: b, nodes: 1, nodeType: n1-node-96-624}, {name: c, nodes: 1, overcommit: true}]
vms: [{name: old, machineType: n1-standard-4}, {name: lean, nodeGroup: c, minNodeCpus: 2}, {name: new, machineType: n2-standard-80}, {name: e, machineType: e2-standard-4}]`, func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, scene.To("a,b,c"), scene.SkipBlocked).Gave("e=blocked lean=unchanged new=moved old=moved").Found("e", "machine-type")
			s.Is("old", "RUNNING b")
			s.Is("new", "RUNNING a")
			s.WithoutWrites(func() { s.Do(workflow.AsAsked, scene.Migrate, scene.Named("old new"), scene.To("a,b,c")) })
		})
	})
	t.Run("a VM that names them all is left alone", func(t *testing.T) {
		scene.Play(t, `groups: [{name: a, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}, {name: b, nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP}]
vms: [{name: vm, affinities: [{key: `+compute.GroupKey+`, operator: IN, values: [a, b]}]}]`, func(s *scene.Stage) {
			s.WithoutWrites(func() { s.Do(workflow.AsAsked, scene.Migrate, scene.Named("vm"), scene.To("a,b")) })
		})
	})
	t.Run("an exact fit across them", func(t *testing.T) {
		scene.Play(t, `groups: [{name: a, nodes: 1}, {name: b, nodes: 1}]
vms: [{name: x, count: 2, machineType: n2-custom-40-40960}, {name: y, machineType: n2-custom-28-28672}, {name: z, count: 2, machineType: n2-custom-26-26624}]`, func(s *scene.Stage) {
			movesAll(s, scene.To("a,b"), scene.Parallel(5))
		})
	})
	t.Run("a node is added only where none has room", func(t *testing.T) {
		scene.Play(t, "groups: [{name: a, maxNodes: 3}, {name: b, nodes: 1}]\nvms: [{name: vm, count: 4}]", func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Migrate, scene.To("a,b"))
			s.HaveAffinities("vm-1 vm-2 vm-3 vm-4", "b", "b", "b", "b")
		})
	})
}

func TestASpreadHoldsWhicheverOfEqualNodesIsPicked(t *testing.T) {
	t.Parallel()
	for _, lastWins := range []bool{false, true} {
		scene.Play(t, fmt.Sprintf("behaviour: {lastNodeWinsTies: %t}\n", lastWins)+`groups: [{name: g, nodes: 3}]
vms:
- {name: a-1, machineType: n2-standard-48, labels: {ha: a}}
- {name: a-2, machineType: n2-standard-32, labels: {ha: a}}
- {name: b, count: 2, machineType: n2-standard-48, labels: {ha: b}}`, func(s *scene.Stage) {
			movesAll(s, scene.To("g"), scene.Spread)
		})
	}
}

func TestALiveSpreadNeedsNoRoomForAVMThatMayStay(t *testing.T) {
	t.Parallel()
	scene.Play(t, `groups: [{name: g, nodes: 2}]
vms: [{name: sql, count: 2, nodeGroup: g, machineType: n2-standard-32, labels: {ha: sql}}, {name: r, nodeGroup: g, machineType: n2-standard-16}]`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("sql-1 sql-2"), scene.With(request.Method, "live"), scene.Spread)
		if first, second := s.Named("sql-1"), s.Named("sql-2"); first.Node == second.Node || first.Stops+second.Stops > 0 {
			t.Errorf("they are on %s and %s, after %d stops", first.Node, second.Node, first.Stops+second.Stops)
		}
	})
}

func TestNoVMIsRestartedOnlyToStayWithItsPartner(t *testing.T) {
	t.Parallel()
	scene.Play(t, `groups: [{name: g, nodes: 2}]
vms: [{name: sql, count: 2, node: g-1, labels: {ha: sql}}, {name: hog, node: g-2, machineType: n2-standard-80}]`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("sql-1 sql-2"), scene.To("g"), scene.SkipBlocked, scene.Spread).Gave("sql-1=blocked sql-2=blocked").Says("only if sql-2 moves too")
		s.Wrote("", "")
	})
}

func TestAFullGroupIsNoReasonToBlock(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 4}, {name: full, nodes: 1}]
vms: [{name: sql, count: 2, nodeGroup: a, labels: {ha: sql}}, {name: hog, nodeGroup: full, machineType: n2-standard-80}]`
	for selected, want := range map[string][]string{"sql-1 sql-2": {"a a-1,a-3", "a a-2,a-4"}, "sql-2": {"a", "a a-2,a-3,a-4"}} {
		scene.Play(t, world, func(s *scene.Stage) {
			migrate := func() { s.Do(workflow.AsAsked, scene.Migrate, scene.Named(selected), scene.To("a,full"), scene.Spread) }
			migrate()
			s.HaveAffinities("sql-1 sql-2", want...)
			s.WithoutWrites(migrate)
		})
	}
}

func TestPartnersThatComeOneByOneMoveOnceEach(t *testing.T) {
	t.Parallel()
	scene.Play(t, sqlPair+"groups: [{name: a, nodes: 4}]", func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("sql-1"), scene.To("a"), scene.WithPartners).Says("Nodes are left for it")
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("sql-2"), scene.To("a"), scene.WithPartners).Found("sql-2", "")
		s.WithoutWrites(func() { s.Do(workflow.AsAsked, scene.Migrate, scene.To("a")) })
		s.HaveAffinities("sql-1 sql-2", "a a-1,a-3", "a a-2,a-4")
	})
}

func TestPartnersExchangeGroupsToFit(t *testing.T) {
	t.Parallel()
	scene.Play(t, `groups: [{name: a, nodes: 4, policy: MIGRATE_WITHIN_NODE_GROUP}, {name: b, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP},
  {name: c, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}]
vms:
- {name: p, count: 2, machineType: n2-standard-8, labels: {ha: p}}
- {name: q, count: 2, machineType: n2-standard-64, labels: {ha: q}}
- {name: r, count: 2, machineType: n2-standard-32, labels: {ha: r}}
- {name: s, count: 2, machineType: n2-standard-48, labels: {ha: s}}
- {name: t, count: 3, machineType: n2-standard-48, labels: {ha: t}}
- {name: x, machineType: n2-standard-32}
- {name: y, count: 2, machineType: n2-standard-16}
- {name: z, count: 3, machineType: n2-standard-8}`, func(s *scene.Stage) {
		movesAll(s, scene.To("a,b,c"), scene.Spread)
	})
}

func TestAPartnerOnANewNodeHasItsGroupToItself(t *testing.T) {
	t.Parallel()
	scene.Play(t, `groups: [{name: a, nodes: 1, maxNodes: 2}, {name: b, nodes: 1}]
vms:
- {name: r-1, node: a-1, machineType: n2-standard-48}
- {name: r-2, node: b-1, machineType: n2-standard-80}
- {name: big, machineType: n2-standard-48, labels: {ha: x}}
- {name: small, labels: {ha: x}}`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Named("big small"), scene.To("a,b"), scene.SkipBlocked, scene.Spread).Gave("big=moved small=blocked").Found("small", "no-capacity")
		s.HaveAffinities("big", "a")
	})
}

func TestPartnersAreNotRestartedForOneThatFitsNowhere(t *testing.T) {
	t.Parallel()
	on := func(nodes string) string {
		return fmt.Sprintf("affinities: [{key: %s, operator: IN, values: [g]}, {key: %s, operator: IN, values: [%s]}]", compute.GroupKey, compute.NodeKey, nodes)
	}
	scene.Play(t, `groups: [{name: g, nodes: 4}]
vms:
- {name: x-1, node: g-1, labels: {ha: x}, `+on("g-1")+`}
- {name: x-2, node: g-2, labels: {ha: x}, `+on("g-2, g-3")+`}
- {name: x-3, machineType: n2-standard-80, labels: {ha: x}}
- {name: y-1, node: g-1, labels: {ha: y}, `+on("g-1, g-3")+`}
- {name: y-2, machineType: n2-standard-32, labels: {ha: y}}
- {name: r-1, node: g-1, machineType: n2-standard-8}
- {name: r-2, node: g-2, machineType: n2-standard-64}
- {name: r-3, node: g-3, machineType: n2-standard-8}
- {name: r-4, node: g-4, machineType: n2-standard-64}`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Migrate, scene.Filter("labels.ha:*"), scene.To("g"), scene.SkipBlocked, scene.Spread).Gave("x-1=unchanged x-2=unchanged x-3=blocked y-1=moved y-2=moved")
	})
}

func TestTheForecastAllowsForOvertakingAVMInFlight(t *testing.T) {
	t.Parallel()
	// If b-1 lands before c-1, best fit sends c-1 to its node too, and a-3 has no other.
	scene.Play(t, `behaviour: {weighing: sum, lastNodeWinsTies: true}
groups: [{name: g, nodes: 3}]
faults: [{vm: c-1, call: instances.stop, kind: slow, delay: 30s}]
vms:
- {name: a-1, machineType: n2-custom-4-16384, labels: {ha: a, wave: w1}}
- {name: a-2, machineType: n2-custom-8-65536, labels: {ha: a, wave: w0}}
- {name: a-3, machineType: n2-custom-32-262144, labels: {ha: a, wave: w1}}
- {name: alone, machineType: n2-custom-8-32768, labels: {wave: w1}}
- {name: b-1, machineType: n2-custom-32-32768, labels: {ha: b, wave: w0}}
- {name: b-2, machineType: n2-custom-8-32768, labels: {ha: b, wave: w0}}
- {name: c-1, machineType: n2-custom-32-262144, labels: {ha: c, wave: w0}}
- {name: c-2, machineType: n2-custom-40-163840, labels: {ha: c, wave: w0}}`, func(s *scene.Stage) {
		movesAll(s, scene.To("g"), scene.InWaves, scene.Parallel(4), scene.NoCanary, scene.Spread)
	})
}

func TestASecondGroupDoesNotBlockWhatOneHolds(t *testing.T) {
	t.Parallel()
	for _, second := range []string{"nodes: 1", "nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP"} {
		scene.Play(t, `groups: [{name: a, nodes: 4}, {name: b, `+second+`}]
vms:
- {name: x-1, machineType: n2-standard-32, labels: {ha: x}}
- {name: x-2, machineType: n2-standard-8, labels: {ha: x}, node: a-3}
- {name: y-1, machineType: n2-standard-32, labels: {ha: y}, node: a-3}
- {name: y-2, machineType: n2-standard-32, labels: {ha: y}, node: a-1}
- {name: z, count: 2, machineType: n2-standard-48, labels: {ha: z}}`, func(s *scene.Stage) {
			s.Do(workflow.AsAsked, scene.Plan, scene.To("a"), scene.Spread)
			movesAll(s, scene.To("a,b"), scene.Spread)
		})
	}
}

func TestThePlanWarnsIfPartnersCouldMeetOnTheWay(t *testing.T) {
	t.Parallel()
	// Only a-2 has room for sql-1, and sql-2 runs there.
	scene.Play(t, `groups: [{name: a, nodes: 2}, {name: old, nodes: 1}]
vms:
- {name: sql-1, node: old-1, machineType: n2-standard-32, labels: {ha: sql, wave: late}}
- {name: sql-2, node: a-2, labels: {ha: sql, wave: early}}
- {name: hog, node: a-1, machineType: n2-standard-64}`, func(s *scene.Stage) {
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("sql-1 sql-2"), scene.To("a"), scene.Spread).Says("could start beside its partner sql-2, which runs on a-2").Says("put sql-2 in an earlier wave")
		s.Do(workflow.AsAsked, scene.Plan, scene.Named("sql-1 sql-2"), scene.To("a"), scene.Spread, scene.InWaves).Found("sql-1", "")
	})
}
