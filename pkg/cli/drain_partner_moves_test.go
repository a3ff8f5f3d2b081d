package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// In most of these tests someone restarts db-2 in the middle of a drain, which puts it on the node that db-1 is going to.

const drainOfAPartner = "nodes drain prod-1 --ha-group-label ha"

func partnersWithOneWayOut(maintenance string, hidesOperations bool) string {
	return fmt.Sprintf(`groups: [{name: prod, nodeType: n2-node-80-640, nodes: 3}]
vms:
- {name: db-1, node: prod-1, labels: {ha: db}, onHostMaintenance: %s}
- {name: db-2, node: prod-2, labels: {ha: db}}
- {name: big, node: prod-3, machineType: n2-standard-32}
behaviour: {noOperationList: %t}`, maintenance, hidesOperations)
}

func (s *stage) ownerRestarts(name string) {
	for _, verb := range []compute.Verb{compute.Stop, compute.Start} {
		s.owner(verb, name)
		// Settling would also end what the drain has queued.
		time.Sleep(3 * time.Minute)
	}
}

func TestAnUnansweredPinIsNotSentAgainToAPartnersNode(t *testing.T) {
	t.Parallel()
	for next, code := range map[string]int{"resume": 4, "rollback latest": 0} {
		play(t, partnersWithOneWayOut("MIGRATE", true), func(s *stage) {
			s.killAtCall(core.Before, "instances.update", "db-1", drainOfAPartner)
			s.ownerRestarts("db-2")
			s.WithoutWrites(func() { s.do(5, next) })
			time.Sleep(time.Hour)
			s.do(code, next)
			if node := s.Named("db-1").Node; node == s.Named("db-2").Node {
				t.Errorf("after %s, the partners are together on %s", next, node)
			}
		})
	}
}

func TestAResumedRestartThatLandsBesideAPartnerIsIncomplete(t *testing.T) {
	t.Parallel()
	for _, partnerRestarts := range []bool{false, true} {
		play(t, partnersWithOneWayOut("TERMINATE", false), func(s *stage) {
			s.killAtCall(core.Before, "instances.start", "db-1", drainOfAPartner)
			if !partnerRestarts {
				s.do(0, "resume").Gave("db-1=moved")
				return
			}
			s.ownerRestarts("db-2")
			s.do(4, "resume").Gave("db-1=incomplete").Says("beside its partner db-2")
			if db := s.Named("db-1"); db.Status != compute.Running {
				t.Errorf("db-1 is %s", db.Status)
			}
		})
	}
}

func TestAQueuedMoveThatLandsBesideAPartnerIsIncomplete(t *testing.T) {
	t.Parallel()
	for _, hidesOperations := range []bool{false, true} {
		for _, next := range []string{"resume", "apply $DIR/plan --recover"} {
			play(t, partnersWithOneWayOut("MIGRATE", hidesOperations), func(s *stage) {
				s.queueNext("instances.update", 20*time.Minute)
				s.killAtCall(core.After, "instances.update", "db-1", drainOfAPartner+" --out $DIR/plan")
				s.ownerRestarts("db-2")
				s.settle()
				if next != "resume" {
					s.loseJournals()
				}
				s.do(4, next).Gave("db-1=incomplete").Says("beside its partner db-2")
				s.Is("db-1", "RUNNING prod")
				s.WithoutWrites(func() {
					s.do(4, "resume latest")
					s.do(3, "resume latest --retry-failed").Says("beside its partner db-2")
				})
			})
		}
	}
}

func TestAPartnerThatComesWhileTheDrainWaitsIsSeen(t *testing.T) {
	t.Parallel()
	for maintenance, call := range map[string]string{"MIGRATE": "instances.update", "TERMINATE": "instances.setScheduling"} {
		play(t, partnersWithOneWayOut(maintenance, false), func(s *stage) {
			s.queueNext(call, 8*time.Minute)
			drain := s.inBackground(drainOfAPartner)
			time.Sleep(2 * time.Minute)
			s.ownerRestarts("db-2")
			if ended := drain(); ended.Code != 4 || s.Named("db-1").Node != s.Named("db-2").Node {
				t.Errorf("%s: exit %d, with db-1 on %s and db-2 on %s", maintenance, ended.Code, s.Named("db-1").Node, s.Named("db-2").Node)
			}
		})
	}
}

func TestARecoveryDoesNotPassARestartedVMBesideItsPartner(t *testing.T) {
	t.Parallel()
	play(t, partnersWithOneWayOut("TERMINATE", false), func(s *stage) {
		s.queueNext("instances.start", 20*time.Minute)
		s.killAtCall(core.After, "instances.start", "db-1", drainOfAPartner+" --out $DIR/plan")
		s.ownerRestarts("db-2")
		s.settle()
		s.loseJournals()
		s.WithoutWrites(func() { s.do(3, "apply $DIR/plan --recover").Found("db-1", "ha-shared-node") })
		s.do(0, "migrate db-2 --node prod-2")
		s.do(0, "apply $DIR/plan --recover")
	})
}

func TestAPartnerIsNotTakenToBeApartUnseen(t *testing.T) {
	t.Parallel()
	play(t, partnersWithOneWayOut("TERMINATE", false), func(s *stage) {
		s.when(core.After, "instances.start", "db-1", func() {
			s.Must(s.AddFault(core.Fault{Call: "nodeGroups.listNodes", Kind: core.Forbidden, Times: 1}))
		})
		s.do(4, drainOfAPartner).Gave("db-1=incomplete")
		s.WithoutWrites(func() { s.do(0, "resume").Gave("db-1=moved") })
	})
}

func TestAStoppedPartnerThatIsStillListedIsBesideNobody(t *testing.T) {
	t.Parallel()
	world := strings.Replace(partnersWithOneWayOut("TERMINATE", false), "behaviour: {", "behaviour: {listStoppedVMs: true, ", 1)
	play(t, world, func(s *stage) {
		s.killAtCall(core.Before, "instances.start", "db-1", drainOfAPartner)
		s.ownerRestarts("db-2")
		s.owner(compute.Stop, "db-2")
		s.settle()
		s.do(0, "resume").Gave("db-1=moved")
	})
}

func TestALaterDrainRemovesThePinsOfPartnersThatLeftTogether(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db, count: 2, node: prod-2, labels: {ha: db}}]", func(s *stage) {
		const drain = "nodes drain prod-2 --ha-group-label ha"
		s.when(core.After, "instances.update", "db-2", func() { s.signals <- os.Interrupt })
		s.try(drain + " --quiet")
		s.settle()
		s.do(0, drain).Gave("db-1=moved db-2=moved")
	})
}

func TestAPartnerThatComesDuringTheLastHealthCheckIsSeen(t *testing.T) {
	t.Parallel()
	play(t, partnersWithOneWayOut("MIGRATE", false), func(s *stage) {
		s.withReplicas().during = func(_ context.Context, _, name string) {
			isUnpinned := s.Named("db-1").Node != "prod-1" && len(s.Named("db-1").Affinities) == 1
			if name == "db-1" && isUnpinned && s.Named("db-2").Node == "prod-2" {
				s.ownerRestarts("db-2")
			}
		}
		s.do(4, drainOfAPartner+" --health-check check --health-timeout 20m").Gave("db-1=incomplete")
	})
}
