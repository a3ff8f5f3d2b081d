package cli

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// This file is about declared partners that do not move.

const (
	// One of this pair keeps its group when they are parted.
	pairInOneGroup = `groups: [{name: a, nodes: 2}, {name: b, nodes: 2}]
vms: [{name: left, nodeGroup: a, labels: {ha: db}}, {name: right, nodeGroup: a, labels: {ha: db}}]
`
	partThePair = "migrate left right --node-group a,b --ha-group-label ha --parallel 2"
)

func TestAPartnerThatStaysIsRememberedToo(t *testing.T) {
	t.Parallel()
	play(t, pairInOneGroup, func(s *stage) {
		s.run(0, partThePair+" --dry-run --format markdown").Says("1 only to relabel", "add-labels left")
		hooks := newRotation(s, true)
		s.shell = hooks.shellFor(&fuse{})
		s.do(0, partThePair+rotationHooks).Gave("left=unchanged right=moved")
		s.pairIsLabelled("db")
		if stops := s.Named("left").Stops; stops > 0 || len(hooks.isOwed) != 1 {
			t.Errorf("left was stopped %d times, and the hooks ran for %v", stops, hooks.isOwed)
		}
		run := s.latestRun()
		s.do(0, "verify "+run)
		s.writesNothing(partThePair)
		s.do(0, "rollback --no-ha-spread --no-hooks "+run)
		s.pairIsLabelled("")
	})
}

func TestAPartnerThatStaysIsLabelledThroughAKillAtAnyMoment(t *testing.T) {
	afterAKill(t, func(t *testing.T, next, group string) {
		sweep(t, pairInOneGroup, func(s *stage, moment int) bool {
			killed := s.killAt(moment, partThePair)
			if s.beganNoRun() {
				return killed
			}
			if group == "" {
				s.do(0, next+" --no-ha-spread")
			} else {
				s.do(0, next)
			}
			s.settle()
			s.checkServiceStayedUp([]string{"left", "right"})
			s.pairIsLabelled(map[string]string{"prod": "db"}[group])
			return killed
		})
	})
}

func TestARecoveryAdoptsTheLabelOfAPartnerThatStayed(t *testing.T) {
	t.Parallel()
	play(t, pairInOneGroup, func(s *stage) {
		s.do(0, partThePair+" --out $DIR/plan")
		s.loseJournals()
		s.WithoutWrites(func() { s.do(0, "apply $DIR/plan --recover") })
		s.do(0, "rollback latest --no-ha-spread")
		s.pairIsLabelled("")
	})
}

func TestALabelThatIsRefusedFailsNoMove(t *testing.T) {
	t.Parallel()
	play(t, pairInOneGroup+"faults: [{call: instances.setLabels, vm: left, kind: forbidden}]", func(s *stage) {
		s.do(0, partThePair).Found("left", "ha-group-label?").Says("add-labels left")
	})
}

func TestALabelKeepsNoEarlierMoveFromBeingRolledBack(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: a, nodes: 1}, {name: b, nodes: 1}]\nvms: [{name: left, labels: {ha: db}}, {name: right, labels: {ha: db}}]", func(s *stage) {
		s.do(0, "migrate left --node-group a")
		first := s.latestRun()
		s.do(0, partThePair)
		s.pairIsLabelled("db")
		s.do(0, "rollback "+first).Gave("left=rolled-back")
	})
}

func TestAPartnerThatWasNotSelectedIsNotWrittenToButIsFoundAgain(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 3}]
vms:
- {name: left, labels: {ha: db, tier: db}}
- {name: right, nodeGroup: a, labels: {ha: db, tier: db}}
- {name: other, nodeGroup: a, labels: {tier: db}}`
	play(t, world, func(s *stage) {
		s.do(0, "migrate left --node-group a --ha-group-label ha")
		if labels := s.Named("right").Labels; len(labels) != 2 {
			t.Errorf("right has the labels %v", labels)
		}
		colleague := s.onMachine("colleague")
		colleague.do(3, "migrate right --node "+s.Named("left").Node).Found("right", "ha-shared-node")
		colleague.do(0, "plan other --node "+s.Named("left").Node)
		colleague.do(0, "nodes consolidate --node-group a --delete-nodes")
		if left, right := s.Named("left"), s.Named("right"); left.Node == right.Node {
			t.Errorf("both are on %s", left.Node)
		}
		colleague.do(0, "migrate right --no-ha-spread --node "+s.Named("left").Node)
		colleague.do(4, "audit").Found("right", "ha-shared-node").Found("other", "")
	})
}

func TestAGroupThatAFileHasDeclaredGainsNoMembersByALabel(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: left, labels: {app: web}}, {name: right, labels: {app: web}}, {name: other, labels: {app: web}}]", func(s *stage) {
		s.write("vms.csv", "name,wave,ha_group\nleft,1,web\nright,2,web\nother,2,\n")
		s.do(0, "plan --from-file $DIR/vms.csv --node-group prod --out $DIR/plan")
		s.do(0, "apply $DIR/plan --wave 1")
		s.do(0, "apply $DIR/plan --wave 2")
		s.do(0, "audit")
		if stops := testbed.MostDownAtOnce(s.Named("left"), s.Named("right")); stops != 1 {
			t.Errorf("%d were down at once", stops)
		}
	})
}
