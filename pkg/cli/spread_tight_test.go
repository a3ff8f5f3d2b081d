package cli

import (
	"fmt"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// These tests are of --ha-spread where room is short.

func TestASpreadHoldsWhicheverOfEqualNodesIsPicked(t *testing.T) {
	t.Parallel()
	for _, lastWins := range []bool{false, true} {
		play(t, fmt.Sprintf("behaviour: {lastNodeWinsTies: %t}\n", lastWins)+`groups: [{name: g, nodes: 3}]
vms:
- {name: a-1, machineType: n2-standard-48, labels: {ha: a}}
- {name: a-2, machineType: n2-standard-32, labels: {ha: a}}
- {name: b, count: 2, machineType: n2-standard-48, labels: {ha: b}}`, func(s *stage) {
			s.timeMove("--all --node-group g" + spread)
		})
	}
}

func TestALiveSpreadNeedsNoRoomForAVMThatMayStay(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: g, nodes: 2}]
vms: [{name: sql, count: 2, nodeGroup: g, machineType: n2-standard-32, labels: {ha: sql}}, {name: r, nodeGroup: g, machineType: n2-standard-16}]`, func(s *stage) {
		s.do(0, "migrate sql-1 sql-2 --method live"+spread)
		if first, second := s.vm("sql-1"), s.vm("sql-2"); first.Node == second.Node || first.Stops+second.Stops > 0 {
			t.Errorf("they are on %s and %s, after %d stops", first.Node, second.Node, first.Stops+second.Stops)
		}
	})
}

func TestNoVMIsRestartedOnlyToStayWithItsPartner(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: g, nodes: 2}]
vms: [{name: sql, count: 2, node: g-1, labels: {ha: sql}}, {name: hog, node: g-2, machineType: n2-standard-80}]`, func(s *stage) {
		s.do(0, "migrate sql-1 sql-2 --node-group g --skip-blocked"+spread).gave("sql-1=blocked sql-2=blocked").says("only if sql-2 moves too")
		s.wrote("", "")
	})
}

func TestAFullGroupIsNoReasonToBlock(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 4}, {name: full, nodes: 1}]
vms: [{name: sql, count: 2, nodeGroup: a, labels: {ha: sql}}, {name: hog, nodeGroup: full, machineType: n2-standard-80}]`
	for selected, want := range map[string][]string{"sql-1 sql-2": {"a a-1,a-3", "a a-2,a-4"}, "sql-2": {"a", "a a-2,a-3,a-4"}} {
		play(t, world, func(s *stage) {
			line := "migrate " + selected + " --node-group a,full" + spread
			s.do(0, line)
			s.haveAffinities("sql-1 sql-2", want...)
			s.writesNothing(line)
		})
	}
}

func TestPartnersThatCameOneByOneEndWithEqualShares(t *testing.T) {
	t.Parallel()
	play(t, sqlPair+"groups: [{name: a, nodes: 4}]", func(s *stage) {
		s.do(0, "migrate sql-1 --node-group a"+spread).says("this VM will have to move again")
		s.do(0, "migrate sql-2 --node-group a"+spread).says("free to wander")
		s.do(0, "migrate --all --node-group a"+spread)
		s.haveAffinities("sql-1 sql-2", "a a-1,a-3", "a a-2,a-4")
	})
}

func TestSizeBuysNoNodeForSmallPartnersThatFitTheOthers(t *testing.T) {
	t.Parallel()
	play(t, `vms: [{name: zk, count: 3, labels: {ha: zk}}, {name: l, count: 2, machineType: n2-standard-32},
  {name: m, count: 3, machineType: n2-standard-16}, {name: s, count: 2, machineType: n2-standard-8}]`, func(s *stage) {
		s.run(0, "size --all --node-type n2-node-80-640"+spread).says("--create-nodes 3")
	})
}

func TestPartnersExchangeGroupsToFit(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: a, nodes: 4, policy: MIGRATE_WITHIN_NODE_GROUP}, {name: b, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP},
  {name: c, nodes: 3, policy: MIGRATE_WITHIN_NODE_GROUP}]
vms:
- {name: p, count: 2, machineType: n2-standard-8, labels: {ha: p}}
- {name: q, count: 2, machineType: n2-standard-64, labels: {ha: q}}
- {name: r, count: 2, machineType: n2-standard-32, labels: {ha: r}}
- {name: s, count: 2, machineType: n2-standard-48, labels: {ha: s}}
- {name: t, count: 3, machineType: n2-standard-48, labels: {ha: t}}
- {name: x, machineType: n2-standard-32}
- {name: y, count: 2, machineType: n2-standard-16}
- {name: z, count: 3, machineType: n2-standard-8}`, func(s *stage) {
		s.timeMove("--all --node-group a,b,c" + spread)
	})
}

func TestAPartnerOnANewNodeHasItsGroupToItself(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: a, nodes: 1, maxNodes: 2}, {name: b, nodes: 1}]
vms:
- {name: r-1, node: a-1, machineType: n2-standard-48}
- {name: r-2, node: b-1, machineType: n2-standard-80}
- {name: big, machineType: n2-standard-48, labels: {ha: x}}
- {name: small, labels: {ha: x}}`, func(s *stage) {
		s.do(0, "migrate big small --node-group a,b --skip-blocked"+spread).gave("big=moved small=blocked").found("small", "no-capacity")
		s.haveAffinities("big", "a")
	})
}

func TestPartnersAreNotRestartedForOneThatFitsNowhere(t *testing.T) {
	t.Parallel()
	on := func(nodes string) string {
		return fmt.Sprintf("affinities: [{key: %s, operator: IN, values: [g]}, {key: %s, operator: IN, values: [%s]}]", compute.GroupKey, compute.NodeKey, nodes)
	}
	play(t, `groups: [{name: g, nodes: 4}]
vms:
- {name: x-1, node: g-1, labels: {ha: x}, `+on("g-1")+`}
- {name: x-2, node: g-2, labels: {ha: x}, `+on("g-2, g-3")+`}
- {name: x-3, machineType: n2-standard-80, labels: {ha: x}}
- {name: y-1, node: g-1, labels: {ha: y}, `+on("g-1, g-3")+`}
- {name: y-2, machineType: n2-standard-32, labels: {ha: y}}
- {name: r-1, node: g-1, machineType: n2-standard-8}
- {name: r-2, node: g-2, machineType: n2-standard-64}
- {name: r-3, node: g-3, machineType: n2-standard-8}
- {name: r-4, node: g-4, machineType: n2-standard-64}`, func(s *stage) {
		s.do(0, "migrate --filter labels.ha:* --node-group g --skip-blocked"+spread).gave("x-1=unchanged x-2=unchanged x-3=blocked y-1=moved y-2=moved")
	})
}

func TestTheForecastAllowsForOvertakingAVMInFlight(t *testing.T) {
	t.Parallel()
	// If b-1 lands before c-1, best fit sends c-1 to its node too, and a-3 has no other.
	play(t, `behaviour: {weighing: sum, lastNodeWinsTies: true}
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
- {name: c-2, machineType: n2-custom-40-163840, labels: {ha: c, wave: w0}}`, func(s *stage) {
		s.timeMove("--all --node-group g --wave-label wave --parallel 4 --canary 0" + spread)
	})
}

func TestASecondGroupDoesNotBlockWhatOneHolds(t *testing.T) {
	t.Parallel()
	for _, second := range []string{"nodes: 1", "nodes: 2, policy: MIGRATE_WITHIN_NODE_GROUP"} {
		play(t, `groups: [{name: a, nodes: 4}, {name: b, `+second+`}]
vms:
- {name: x-1, machineType: n2-standard-32, labels: {ha: x}}
- {name: x-2, machineType: n2-standard-8, labels: {ha: x}, node: a-3}
- {name: y-1, machineType: n2-standard-32, labels: {ha: y}, node: a-3}
- {name: y-2, machineType: n2-standard-32, labels: {ha: y}, node: a-1}
- {name: z, count: 2, machineType: n2-standard-48, labels: {ha: z}}`, func(s *stage) {
			s.do(0, "plan --all --node-group a"+spread)
			s.timeMove("--all --node-group a,b" + spread)
		})
	}
}

func TestThePlanWarnsIfPartnersCouldMeetOnTheWay(t *testing.T) {
	t.Parallel()
	// Only a-2 has room for sql-1, and sql-2 runs there.
	play(t, `groups: [{name: a, nodes: 2}, {name: old, nodes: 1}]
vms:
- {name: sql-1, node: old-1, machineType: n2-standard-32, labels: {ha: sql, wave: late}}
- {name: sql-2, node: a-2, labels: {ha: sql, wave: early}}
- {name: hog, node: a-1, machineType: n2-standard-64}`, func(s *stage) {
		const line = "plan sql-1 sql-2 --node-group a" + spread
		s.do(0, line).says("could start beside its partner sql-2, which runs on a-2").says("put sql-2 in an earlier wave")
		s.do(0, line+" --wave-label wave").found("sql-1", "")
	})
}
