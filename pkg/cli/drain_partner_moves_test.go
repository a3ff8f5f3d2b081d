package cli

import (
	"fmt"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim"
)

// In these tests someone restarts db-2 in the middle of a drain, which puts it on the node that db-1 is going to.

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
	for _, verb := range []sim.Verb{sim.Stop, sim.Start} {
		s.owner(verb, name)
		// Settling would also end what the drain has queued.
		time.Sleep(3 * time.Minute)
	}
}

func TestAnUnansweredPinIsNotSentAgainToAPartnersNode(t *testing.T) {
	t.Parallel()
	for next, code := range map[string]int{"resume": 4, "rollback latest": 0} {
		play(t, partnersWithOneWayOut("MIGRATE", true), func(s *stage) {
			s.killAtCall(sim.Before, "instances.update", "db-1", drainOfAPartner)
			s.ownerRestarts("db-2")
			s.withoutWrites(func() { s.do(5, next) })
			time.Sleep(time.Hour)
			s.do(code, next)
			if node := s.vm("db-1").Node; node == s.vm("db-2").Node {
				t.Errorf("after %s, the partners are together on %s", next, node)
			}
		})
	}
}

func TestAResumedRestartThatLandsBesideAPartnerIsIncomplete(t *testing.T) {
	t.Parallel()
	for _, partnerRestarts := range []bool{false, true} {
		play(t, partnersWithOneWayOut("TERMINATE", false), func(s *stage) {
			s.killAtCall(sim.Before, "instances.start", "db-1", drainOfAPartner)
			if !partnerRestarts {
				s.do(0, "resume").gave("db-1=moved")
				return
			}
			s.ownerRestarts("db-2")
			s.do(4, "resume").gave("db-1=incomplete").says("beside its partner db-2")
			if db := s.vm("db-1"); db.Status != sim.Running {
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
				s.killAtCall(sim.After, "instances.update", "db-1", drainOfAPartner+" --out $DIR/plan")
				s.ownerRestarts("db-2")
				s.settle()
				if next != "resume" {
					s.loseJournals()
				}
				s.do(4, next).gave("db-1=incomplete").says("beside its partner db-2")
				s.is("db-1", "RUNNING prod")
				s.withoutWrites(func() {
					s.do(4, "resume latest")
					s.do(3, "resume latest --retry-failed").says("beside its partner db-2")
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
			if ended := drain(); ended.Code != 4 || s.vm("db-1").Node != s.vm("db-2").Node {
				t.Errorf("%s: exit %d, with db-1 on %s and db-2 on %s", maintenance, ended.Code, s.vm("db-1").Node, s.vm("db-2").Node)
			}
		})
	}
}
