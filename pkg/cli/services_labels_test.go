package cli

import (
	"strings"
	"testing"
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

func TestAPartnerThatWasNotSelectedIsNotWrittenToButIsGuessedAgain(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: a, nodes: 3}]
vms: [{name: left, labels: {ha: db, backup: db}}, {name: right, nodeGroup: a, labels: {ha: db}}, {name: other, labels: {ha: web}}]`
	play(t, world, func(s *stage) {
		s.do(0, "migrate left --node-group a --ha-group-label ha").Says("No label is written on right")
		if labels := s.Named("right").Labels; len(labels) != 1 {
			t.Errorf("right has the labels %v", labels)
		}
		colleague := s.onMachine("colleague")
		colleague.do(0, "plan right --node "+s.Named("left").Node).Found("right", "ha-shared-node?").Says("label ha=db")
		colleague.do(0, "plan other --node "+s.Named("left").Node).Found("other", "")
		colleague.do(0, "nodes consolidate --node-group a --delete-nodes")
		if left, right := s.Named("left"), s.Named("right"); left.Node == right.Node {
			t.Errorf("both are on %s", left.Node)
		}
	})
}

func TestALabelThatNamesAnHAGroupByChanceBlocksNothing(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: erp, labels: {env: live}}, {name: old, status: TERMINATED, labels: {env: live}}, {name: crm, labels: {env: live}}]", func(s *stage) {
		s.write("vms.csv", "name,ha_group\nerp,live\n")
		s.do(0, "migrate --from-file $DIR/vms.csv --node-group prod")
		first := s.latestRun()
		s.do(0, "migrate crm --node-group prod")
		s.do(0, "audit erp crm")
		s.do(0, "rollback "+first)
	})
}

func TestAPartnerThatStaysIsLabelledInItsOwnWave(t *testing.T) {
	t.Parallel()
	play(t, strings.Replace(pairInOneGroup, "}}]", "}}, {name: ant, guest: {fault: panic}}]", 1), func(s *stage) {
		s.write("vms.csv", "name,wave\nleft,1\nright,1\nant,2\n")
		s.do(4, "migrate --from-file $DIR/vms.csv --node-group a,b --ha-group-label ha").Gave("ant=rolled-back left=unchanged right=moved")
	})
}
