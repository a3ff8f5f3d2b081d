package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about a write to a group or pool that is still under way when the next command begins.

const undoRoll = "rollback latest --allow-replace"

// atAWrite has the calls at which a kill leaves a write in flight: unanswered, and with its operation on record.
func atAWrite(write, wait string) map[string]core.Phase {
	return map[string]core.Phase{write: core.After, wait: core.Before}
}

func (s *stage) queueNext(call string, delay time.Duration) {
	s.Must(s.AddFault(core.Fault{Call: call, Kind: core.Queued, Delay: delay, Times: 1}))
}

func TestARecoveryWaitsForThePatchOfAKilledRollback(t *testing.T) {
	t.Parallel()
	unlisted := strings.Replace(proactiveWorld, "behaviour: {", "behaviour: {noOperationList: true, ", 1)
	for _, world := range []string{proactiveWorld, unlisted} {
		for call, phase := range atAWrite("instanceGroupManagers.patch", "zoneOperations.wait") {
			play(t, world, func(s *stage) {
				owners := s.policy()
				s.killInRoll(rollGroup + " --out $DIR/plan")
				s.queueNext("instanceGroupManagers.patch", 30*time.Second)
				s.killAtCall(phase, call, "", undoRoll)
				// If the wait ends with the rollback's roll under way, the move is refused until that is over.
				if s.try("apply $DIR/plan --recover --quiet").Code == 3 {
					time.Sleep(time.Hour)
					s.do(0, rollGroup).Gave("web=moved")
				}
				s.hasPolicy(owners)
				s.hasMembersOnNodes(3)
				if state, _ := s.ManagedGroup("web"); state.LeastServing < 3 {
					t.Errorf("after a kill at %s only %d members were serving at one time", call, state.LeastServing)
				}
			})
		}
	}
}

func TestAGroupIsNotUnchangedWhileAKilledRollbacksPatchIsOnItsWay(t *testing.T) {
	t.Parallel()
	for call, phase := range atAWrite("instanceGroupManagers.patch", "zoneOperations.wait") {
		play(t, proactiveWorld, func(s *stage) {
			s.do(0, rollGroup)
			s.queueNext("instanceGroupManagers.patch", 10*time.Minute)
			s.killAtCall(phase, call, "", undoRoll)
			s.WithoutWrites(func() {
				s.do(1, rollGroup+" --step-timeout 4m").Says("waiting for operation", "was not seen to end")
				s.do(3, rollGroup).Says("not stable")
			})
		})
	}
}

func TestARollbackWaitsForItsOwnRunsUnansweredPatch(t *testing.T) {
	t.Parallel()
	regional := zonalNodes + "managedGroups: [{name: web, size: 3, region: us-central1, updatePolicy: {type: PROACTIVE}}]"
	for patch, group := range map[string]struct{ world, move string }{
		"instanceGroupManagers.patch": {proactiveWorld, moveGroup}, "regionInstanceGroupManagers.patch": {regional, moveRegionalGroup},
	} {
		play(t, group.world, func(s *stage) {
			owners := s.policy()
			s.queueNext(patch, 5*time.Minute)
			s.killAtCall(core.After, patch, "", group.move+" --allow-replace")
			s.do(0, undoRoll).Gave("web=rolled-back")
			time.Sleep(time.Hour)
			s.hasPolicy(owners)
			s.hasMembersOnNodes(0)
		})
	}
}

func TestSomeoneElsesOperationIsNotTakenForALeftWrite(t *testing.T) {
	t.Parallel()
	play(t, proactiveWorld, func(s *stage) {
		s.killAtCall(core.Before, "instanceGroupManagers.patch", "", rollGroup)
		s.do(0, "resume latest").Gave("web=moved")
		s.queueNext("instanceGroupManagers.patch", 50*time.Minute)
		s.asOwner("PATCH", "/compute/v1/projects/acme-prod/zones/us-central1-a/instanceGroupManagers/web", `{"description":"x"}`)
		s.do(0, rollGroup+" --step-timeout 5m").Gave("web=unchanged")
	})
}

func TestADrainWaitsForTheAutoscalingOfAKilledRollback(t *testing.T) {
	t.Parallel()
	for call, phase := range atAWrite("nodePools.setAutoscaling", "operations.get") {
		play(t, poolWorld(""), func(s *stage) {
			s.withCluster()
			s.do(0, drainPool)
			s.queueNext("nodePools.setAutoscaling", 5*time.Minute)
			s.killAtCall(phase, call, "", undoRoll)
			s.do(0, drainPool).Gave("apps=moved")
			if time.Sleep(time.Hour); s.autoscales("apps") {
				t.Errorf("after a kill at %s the drained pool autoscales", call)
			}
		})
	}
}

func TestAPatchThatAFullDiskHidIsWaitedForToo(t *testing.T) {
	t.Parallel()
	play(t, proactiveWorld, func(s *stage) {
		s.Must(s.AddFault(core.Fault{Call: "instanceGroupManagers.patch", Kind: core.Queued, Delay: 5 * time.Minute, Skip: 1, Times: 1}))
		// The last record is the intent of the first patch. The second gives the policy back, and the run dies on it.
		disk, patches := &fuse{diskFullFrom: 9}, 0
		freeSpace := s.arm(disk)
		s.OnCall(func(call core.Call, phase core.Phase) {
			if phase == core.After && call.Method == "instanceGroupManagers.patch" {
				if patches++; patches == 2 {
					disk.blow()
				}
			}
		})
		s.try(rollGroup + " --quiet")
		freeSpace()
		s.OnCall(nil)
		s.do(0, "resume").Says("waiting for operation")
		s.hasMembersOnNodes(3)
	})
}
