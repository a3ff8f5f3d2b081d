package cli

import (
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
)

// These tests are about a drain and the commands that follow it.

const (
	livePair = threeNodes + unpinsMove + "vms:\n- {name: a, node: prod-3, labels: {ha: db}}\n- {name: b, node: prod-2, labels: {ha: db}}\n"
	// restartedPair's a has to be restarted, and Google would put it beside b.
	restartedPair = threeNodes + `vms:
- {name: a, node: prod-3, onHostMaintenance: TERMINATE, labels: {ha: db}}
- {name: b, node: prod-1, labels: {ha: db}}
`
	drainWithPartners = "nodes drain prod-3 --ha-group-label ha"
)

func TestADrainDoesNotPassOverAVMThatAnotherLeftDown(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ world, line, vm string }{
		"drain":       {threeNodes + "vms: [{name: a, node: prod-3, onHostMaintenance: TERMINATE}]", "nodes drain prod-3 --delete-nodes", "a"},
		"consolidate": {heldBack + fourTenths, consolidate, "d"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.world, func(s *stage) {
				s.killAtNth(1, "instances.stop", c.vm, c.line)
				s.settle()
				s.WithoutWrites(func() { s.do(3, c.line).Says("busy", "soletenant resume") })
				s.do(0, "resume latest")
				if status := s.Named(c.vm).Status; status != compute.Running {
					t.Errorf("%s is left %s", c.vm, status)
				}
			})
		})
	}
}

func TestADrainOfADeletedNodePointsToTheRunWithItsPins(t *testing.T) {
	t.Parallel()
	const drain = "nodes drain prod-3 --delete-nodes"
	play(t, threeNodes+twoOnTheThird, func(s *stage) {
		s.killAtNth(1, "nodeGroups.deleteNodes", "", drain)
		s.settle()
		s.run(2, drain+" --quiet").Says("soletenant resume " + s.latestRun())
	})
}

func TestNoLaterCommandRemovesThePinThatKeepsPartnersApart(t *testing.T) {
	t.Parallel()
	play(t, livePair, func(s *stage) {
		s.do(4, drainWithPartners+" --delete-nodes").Says("beside its partner b")
		s.Must(s.AddNodes("acme-prod/us-central1-a/prod", 1))
		s.WithoutWrites(func() {
			s.do(0, "nodes drain prod-4")
			s.do(0, "nodes drain prod-4 --ha-group-label ha")
			s.do(4, "resume latest --retry-failed")
			s.do(3, "rollback latest").Says("beside its partner b")
			s.do(0, "rollback latest --skip-blocked")
			s.do(3, "rollback latest")
			s.do(0, "nodes drain prod-4 --ha-group-label ha").Says("has left a pin on a")
		})
	})
	play(t, restartedPair, func(s *stage) {
		s.do(0, drainWithPartners)
		s.do(3, "rollback latest").Says("beside its partner b")
		s.do(3, "nodes drain prod-2").Says("Pass --ha-group-label")
		s.do(0, "nodes drain prod-2 --ha-group-label ha")
		s.IsOnNode("a@prod-3 b@prod-1")
	})
}

func TestOnlyOnePairShowsThatAnUnpinMoves(t *testing.T) {
	t.Parallel()
	const world = livePair + "- {name: c, node: prod-3, labels: {ha: web}}\n- {name: d, node: prod-2, labels: {ha: web}}"
	play(t, world, func(s *stage) {
		s.do(4, drainWithPartners+" --delete-nodes --parallel 4 --canary 0").Gave("a=incomplete c=incomplete")
		s.Wrote("c", "update")
		s.IsOnNode("a@prod-1 b@prod-2 c@prod-1 d@prod-2")
	})
}

func TestARetryPartsAVMThatWasPutBackBesideItsPartner(t *testing.T) {
	t.Parallel()
	play(t, restartedPair+"faults: [{vm: a, call: instances.setScheduling, kind: bad-request, times: 1}]", func(s *stage) {
		s.do(4, drainWithPartners).Says("Partners a and b are on one node")
		s.do(0, "resume latest --retry-failed").Gave("a=moved")
		s.IsOnNode("a@prod-2 b@prod-1")
	})
}

func TestAnUnhealthyVMIsNotPutBackBesideItsPartner(t *testing.T) {
	t.Parallel()
	play(t, restartedPair, func(s *stage) {
		s.withReplicas().fallSick("a")
		s.do(4, drainWithPartners+checked).Gave("a=incomplete")
		s.IsOnNode("a@prod-2 b@prod-1")
	})
}

func TestTheNextDrainReplacesAPinThatStayed(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, node: prod-2, onHostMaintenance: TERMINATE}]", func(s *stage) {
		s.do(0, "nodes drain prod-2")
		s.do(0, "nodes drain prod-1")
		s.IsOnNode("a@prod-2")
		s.do(0, "rollback latest")
		s.Is("a", "RUNNING prod")
		s.IsOnNode("a@prod-1")
		s.do(0, "verify")
	})
}

const refusesAnUnpin = "faults: [{vm: a, call: instances.update, kind: bad-request, skip: 1, times: 1}]"

func TestAnOwnersPinIsNotTakenForOneThatWasRemoved(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird+refusesAnUnpin, func(s *stage) {
		s.do(4, "nodes drain prod-3")
		s.do(0, "nodes drain prod-3")
		s.Is("a", "RUNNING prod")
		s.Must(s.EditVM(s.Named("a").Key, `{"scheduling":{"nodeAffinities":[{"key":"`+compute.GroupKey+`","operator":"IN","values":["prod"]},`+
			`{"key":"`+compute.NodeKey+`","operator":"IN","values":["prod-1"]}]}}`))
		s.WithoutWrites(func() { s.do(0, "nodes drain prod-2") })
	})
}

func TestALeftPinOnAStoppedVMDoesNotBlockAConsolidation(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird+refusesAnUnpin, func(s *stage) {
		s.do(4, "nodes drain prod-3")
		s.Must(s.StopVM(s.Named("a").Key))
		s.Must(s.AddVM(compute.VM{Name: "k", Node: "prod-2", ManagedBy: "api"}))
		s.do(0, consolidate+" --delete-nodes")
		s.Is("a", "TERMINATED prod")
	})
}

func TestANodeThatHasFilledAgainIsNotCalledEmpty(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird, func(s *stage) {
		s.do(0, "nodes drain prod-2 --dry-run --out $DIR/plan")
		s.do(0, "nodes drain prod-2 --delete-nodes --dry-run --out $DIR/deletion")
		s.do(0, "apply $DIR/plan")
		s.Must(s.AddVM(compute.VM{Name: "x", Node: "prod-2"}))
		s.do(3, "apply $DIR/plan").Says("prod-2 cannot be emptied")
		if r := s.do(3, "apply $DIR/deletion"); strings.Contains(r.Stdout, "will be deleted") {
			t.Error("the plan still announces the deletion")
		}
		s.do(0, "nodes drain prod-3")
		s.Must(s.AddVM(compute.VM{Name: "y", Node: "prod-3"}))
		s.do(4, "verify").Says("VMs run on prod-3 again")
	})
}

func TestARollbackDoesNotCountOnAPartnersNodeStayingFull(t *testing.T) {
	t.Parallel()
	play(t, fourNodes+`vms:
- {name: a, node: prod-1, machineType: n2-standard-8, onHostMaintenance: TERMINATE, labels: {ha: web}}
- {name: x, count: 2, node: prod-1, machineType: n2-standard-32, onHostMaintenance: TERMINATE}
- {name: full, node: prod-2, machineType: n2-standard-80}
- {name: b, node: prod-3, machineType: n2-standard-16, labels: {ha: web}}
- {name: k, node: prod-3, machineType: n2-standard-32}`, func(s *stage) {
		s.do(0, "nodes drain prod-1 --ha-group-label ha --parallel 4 --canary 0")
		s.do(3, "rollback latest").Says("beside its partner b")
	})
}

func TestAVMThatHasLeftWithAnEarlierPinIsNotRestartedAgain(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+"vms: [{name: a, node: prod-2, onHostMaintenance: TERMINATE}]", func(s *stage) {
		s.do(0, "nodes drain prod-2")
		s.Must(s.AddVM(compute.VM{Name: "k", Node: "prod-3", MachineType: "n2-standard-32"}))
		s.do(0, "nodes drain prod-1 --dry-run --out $DIR/plan")
		s.owner(compute.Stop, "a")
		s.owner(compute.Start, "a")
		s.WithoutWrites(func() { s.do(0, "apply $DIR/plan").Gave("a=unchanged") })
	})
}

func TestALeftPinThatADrainCannotRemoveIsNamed(t *testing.T) {
	t.Parallel()
	play(t, threeNodes+twoOnTheThird+refusesAnUnpin, func(s *stage) {
		s.do(4, "nodes drain prod-3")
		s.Must(s.EditVM(s.Named("a").Key, `{"scheduling":{"onHostMaintenance":"TERMINATE"}}`))
		s.do(0, consolidate+" --delete-nodes").Says("has left a pin on a")
	})
	play(t, strings.Replace(livePair, unpinsMove, "", 1)+refusesAnUnpin, func(s *stage) {
		s.do(4, drainWithPartners)
		s.WithoutWrites(func() { s.do(0, "nodes drain prod-3").Says("has left a pin on a") })
	})
}
