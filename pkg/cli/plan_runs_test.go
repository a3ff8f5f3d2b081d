package cli

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// These tests name a plan that has been applied more than once.

func TestRollingBackAPlanCoversEachOfItsRuns(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		play(t, backend+prod+threeWaves+"faults: [{vm: b, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
			s.do(0, planByWaves)
			s.do(4, "apply $DIR/plan")
			s.do(0, "apply $DIR/plan").Gave("a=unchanged b=moved c=moved")
			s.do(0, "apply $DIR/plan").Gave("a=unchanged b=unchanged c=unchanged")
			s.do(0, "status $DIR/plan").Gave("a=unchanged b=unchanged c=unchanged").Says("has 3 runs")
			s.do(4, "rollback $DIR/plan").Gave("a=unchanged b=rolled-back c=rolled-back").Says("`soletenant rollback " + s.runIDs()[0])
			s.do(0, "rollback $DIR/plan")
			s.do(0, "verify $DIR/plan")
			for _, name := range []string{"a", "b", "c"} {
				s.Is(name, "RUNNING")
			}
		})
	})
}

func TestAPlanNamesTheRunThatLeftAVMDown(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves+" --skip-blocked")
		s.killAtCall(core.Before, "instances.setScheduling", "a", "apply $DIR/plan")
		s.do(5, "apply $DIR/plan").Gave("a=blocked b=moved c=moved")
		s.do(5, "verify $DIR/plan")
		s.do(0, "resume $DIR/plan")
		s.Is("a", "RUNNING prod")
	})
}

func TestAPlanNamesTheRunThatRecoveredIt(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.killAtCall(core.Before, "instances.setScheduling", "b", "apply $DIR/plan")
		s.do(4, "apply $DIR/plan --recover").Gave("a=unchanged b=moved c=deferred").Says("--wave 1,2")
		s.do(0, "apply $DIR/plan --recover --wave 1,2")
		s.stopped("c", 0)
		s.do(0, "apply $DIR/plan")
		s.do(0, "verify $DIR/plan")
		s.do(0, "rollback $DIR/plan").Gave("a=rolled-back b=rolled-back c=rolled-back")
	})
}

func TestAnEarlierRunsNodesAreNotForgotten(t *testing.T) {
	t.Parallel()
	play(t, threeWaves, func(s *stage) {
		s.do(0, planByWaves+" --create-nodes 1")
		s.do(0, applyWave+"1")
		s.do(0, "rollback $DIR/plan --wave 1")
		s.do(0, applyWave+"1")
		s.do(4, "rollback $DIR/plan --delete-nodes")
		s.do(0, "rollback $DIR/plan --delete-nodes")
		s.HasGroups("")
	})
}

func TestARefusedRollbackStillNamesThePlansOtherRun(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves+"faults: [{vm: b, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
		s.do(0, planByWaves)
		s.do(4, "apply $DIR/plan")
		s.do(0, "apply $DIR/plan")
		s.Must(s.EditVM(testbed.Key("c"), `{"scheduling": {"nodeAffinities": [
			{"key": "compute.googleapis.com/node-group-name", "operator": "IN", "values": ["prod", "other"]}]}}`))
		s.do(3, "rollback $DIR/plan").Says("`soletenant rollback " + s.runIDs()[0])
	})
}

func TestAVMThatAnotherRunOfThePlanLeftDownIsExit5(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves+" --skip-blocked")
		s.killAtCall(core.Before, "instances.setScheduling", "a", "apply $DIR/plan")
		s.killAtCall(core.Before, "instances.setScheduling", "b", "apply $DIR/plan")
		s.do(5, "resume $DIR/plan").Says("has left a stopped", "`soletenant resume "+s.runIDs()[0])
		s.do(0, "resume $DIR/plan")
		s.Is("a", "RUNNING prod")
	})
}
