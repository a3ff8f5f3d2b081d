package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// This file has the cases that the chaos and the sweeps have found.

func TestARecoveryAdoptsTheLabelsThatALostRunWrote(t *testing.T) {
	play(t, declaredPair, func(s *stage) {
		s.do(0, moveDeclaredPair+" --out $DIR/plan")
		s.loseJournals()
		s.WithoutWrites(func() { s.do(0, "apply $DIR/plan --recover") })
		s.do(0, "rollback latest")
		s.pairIsLabelled("")
	})
}

func TestARollbackWaitsForABootThatAKillLeftGoing(t *testing.T) {
	play(t, balancedPair+slowGuests, func(s *stage) {
		letHealthSettle()
		s.killAtCall(core.After, "instances.start", "left", moveLeftAndRight)
		s.do(0, "rollback latest").Says("left: waiting for its boot to end")
		s.pairStayedUp("")
	})
}

func TestAGuestThatHangsIsStoppedOnlyWithoutTheBootCheck(t *testing.T) {
	play(t, prod+"vms: [{name: a, guest: {fault: hang}}]", func(s *stage) {
		s.do(4, "migrate a --node-group prod").Gave("a=incomplete")
		s.WithoutWrites(func() { s.do(4, "rollback latest").Gave("a=skipped").Says("--skip-check boot would stop it anyway") })
		s.do(0, "rollback latest --skip-check boot").Gave("a=rolled-back")
		s.Is("a", "RUNNING")
	})
}

func TestAGuestThatPowersOffOnceARollbackHasStartedItIsNotLeftOff(t *testing.T) {
	play(t, prod+"vms: [{name: a, guest: {boot: 40s, fault: power-off, when: on-shared}}]", func(s *stage) {
		s.killAtCall(core.After, "instances.stop", "a", "migrate a --node-group prod")
		s.do(4, "rollback latest").Says("stopped by itself")
		s.Is("a", "RUNNING prod")
	})
}

func TestANewRunKnowsOfAGuestThatWasPutBackAndHangs(t *testing.T) {
	world := unbalancedPair + "vms: [{name: left, guest: {fault: hang, when: on-shared}}, {name: right}]\n" +
		"faults: [{kind: no-feasible-nodes, vm: left, when: on-node}]\n"
	play(t, world, func(s *stage) {
		s.do(4, "migrate left --node-group prod").Gave("left=rolled-back")
		time.Sleep(time.Hour)
		s.WithoutWrites(func() { s.do(4, "migrate right --node-group prod").Gave("right=skipped") })
	})
}

func TestARollbackIsNotBlockedByAPartnerThatItBringsBack(t *testing.T) {
	play(t, balancedPair+slowGuests, func(s *stage) {
		letHealthSettle()
		s.killAtCall(core.After, "instances.start", "right", moveLeftAndRight)
		s.do(0, "rollback latest").Gave("left=rolled-back right=rolled-back")
		s.pairStayedUp("")
	})
}

func TestAStaleHealthyIsNotTrustedAfterTheVMWasLeftOutOfAnAnswer(t *testing.T) {
	world := strings.Replace(balancedPair, "backends:", "interval: 15s, backends:", 1) +
		"vms: [{name: left, guest: {boot: 60s, marker: none}}, {name: right}]\ntiming: {stop: 3s, start: 4s}\nbehaviour: {healthDelay: 3s}\n"
	play(t, world, func(s *stage) {
		letHealthSettle()
		s.do(0, moveLeftAndRight)
		s.pairStayedUp("prod")
	})
}

func TestAVMThatARollbackSkipsIsStillOut(t *testing.T) {
	play(t, unbalancedPair+"vms: [{name: left, guest: {fault: hang}}, {name: right}]", func(s *stage) {
		s.do(4, "migrate left --node-group prod").Gave("left=incomplete")
		s.do(4, "rollback latest").Gave("left=skipped")
		s.WithoutWrites(func() { s.do(4, "migrate right --node-group prod").Gave("right=skipped") })
	})
}

func TestAGuestThatPowersOffIsPutBackThoughTheOperationsCannotBeListed(t *testing.T) {
	const world = "vms: [{name: db, guest: {boot: 40s, fault: power-off}}]\nfaults: [{call: zoneOperations.list, kind: forbidden}]"
	play(t, prod+world, func(s *stage) {
		s.do(4, "migrate db --node-group prod").Gave("db=rolled-back")
		s.Is("db", "RUNNING")
	})
}
