package cli

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim"
)

// These tests name a plan that has been applied more than once.

func TestRollingBackAPlanCoversEachOfItsRuns(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		play(t, backend+prod+threeWaves+"faults: [{vm: b, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
			s.do(0, planByWaves)
			s.do(4, "apply $DIR/plan")
			s.do(0, "apply $DIR/plan").gave("a=unchanged b=moved c=moved")
			s.do(0, "apply $DIR/plan").gave("a=unchanged b=unchanged c=unchanged")
			s.do(0, "status $DIR/plan").gave("a=unchanged b=unchanged c=unchanged").says("has 3 runs")
			s.do(4, "rollback $DIR/plan").gave("a=unchanged b=rolled-back c=rolled-back").says(s.runIDs()[0] + ". Give the same command again")
			s.do(0, "rollback $DIR/plan")
			for _, name := range []string{"a", "b", "c"} {
				s.is(name, "RUNNING")
			}
		})
	})
}

func TestAPlanNamesTheRunThatLeftAVMDown(t *testing.T) {
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves+" --skip-blocked")
		s.killAtCall(sim.Before, "instances.setScheduling", "a", "apply $DIR/plan")
		s.do(0, "apply $DIR/plan").gave("a=blocked b=moved c=moved")
		s.do(5, "verify $DIR/plan")
		s.do(0, "resume $DIR/plan")
		s.is("a", "RUNNING prod")
	})
}

func TestAPlanNamesTheRunThatRecoveredIt(t *testing.T) {
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.killAtCall(sim.Before, "instances.setScheduling", "b", "apply $DIR/plan")
		s.do(0, "apply $DIR/plan --recover").says("goes on through every wave")
		s.do(0, "verify $DIR/plan")
		s.do(0, "rollback $DIR/plan").gave("a=rolled-back b=rolled-back c=rolled-back")
	})
}

func TestAnEarlierRunsNodesAreNotForgotten(t *testing.T) {
	play(t, threeWaves, func(s *stage) {
		s.do(0, planByWaves+" --create-nodes 1")
		s.do(0, applyWave+"1")
		s.do(0, "rollback $DIR/plan --wave 1")
		s.do(0, applyWave+"1")
		s.do(4, "rollback $DIR/plan --delete-nodes")
		s.do(0, "rollback $DIR/plan --delete-nodes")
		s.hasGroups("")
	})
}
