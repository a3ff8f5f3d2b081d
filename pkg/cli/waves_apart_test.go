package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// These tests hold that what became of one partial apply does not spoil another.

func TestAnOutageDoesNotSplitTheWavesOverTwoRuns(t *testing.T) {
	t.Parallel()
	play(t, farBucket+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.do(0, applyWave+"1,2")
		outage := s.storageFailsFrom(2, false)
		time.AfterFunc(16*time.Second, outage.end)
		s.do(1, "apply $DIR/plan").Says("cannot be used")
		s.hasRuns(1)
	})
}

func TestAWaveThatIsAppliedAgainLeavesAloneWhatItHasMoved(t *testing.T) {
	t.Parallel()
	for edit, c := range map[string]struct {
		code    int
		outcome string
	}{`{"scheduling": {"nodeAffinities": null}}`: {4, "incomplete"}, `{"scheduling": {"onHostMaintenance": "TERMINATE"}}`: {0, "moved"}} {
		play(t, prod+threeWaves, func(s *stage) {
			s.do(0, planByWaves)
			s.do(0, applyWave+"1")
			s.Must(s.EditVM(testbed.Key("a"), edit))
			s.do(c.code, applyWave+"1,2").Gave("a=" + c.outcome + " b=moved c=deferred")
			// A partial apply answers only for its own waves, though its report is true of all.
			s.do(0, applyWave+"2").Gave("a=" + c.outcome + " b=moved c=deferred")
			s.stopped("a", 1)
		})
	}
}

func TestAPartnerThatWasPutBackOnAnEarlierWaveOnlyHasToBeUp(t *testing.T) {
	t.Parallel()
	const vms = `vms: [{name: a, labels: {wave: "1", ha: db}}, {name: b, labels: {wave: "2", ha: db}}]` + "\n"
	play(t, prod+vms+"faults: [{vm: a, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
		s.do(0, planByWaves+" --ha-group-label ha")
		s.do(4, applyWave+"1")
		s.do(0, applyWave+"2").Gave("a=rolled-back b=moved")
	})
}

func TestAFailureStillHoldsBackThePartnersOfItsOwnWave(t *testing.T) {
	t.Parallel()
	const vms = `vms: [{name: a, count: 2, labels: {wave: "1", ha: db}}, {name: c, labels: {wave: "2"}}]` + "\n"
	play(t, prod+vms+"faults: [{vm: a-1, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
		s.do(0, planByWaves+" --ha-group-label ha")
		s.do(4, applyWave+"1")
		s.killAtCall(core.Before, "instances.setScheduling", "c", applyWave+"2")
		s.do(4, "resume $DIR/plan").Gave("a-1=rolled-back a-2=skipped c=moved")
	})
}

func TestWhatAnEarlierWaveLeftOutDoesNotHoldUpResume(t *testing.T) {
	t.Parallel()
	const vms = `vms:
- {name: a, count: 2, labels: {wave: "1"}}
- {name: e, machineType: e2-standard-4, labels: {wave: "1"}}
- {name: b, count: 2, labels: {wave: "2"}}`
	play(t, prod+vms, func(s *stage) {
		s.do(3, planByWaves)
		s.owner(compute.Stop, "a-2")
		s.do(0, applyWave+"1 --skip-blocked")
		s.killAtCall(core.Before, "instances.setScheduling", "b-1", applyWave+"2")
		s.do(0, "resume $DIR/plan").Gave("a-1=moved a-2=blocked b-1=moved b-2=moved e=blocked")
	})
	play(t, prod+strings.Replace(threeWaves, "name: b,", "name: b, machineType: e2-standard-4,", 1), func(s *stage) {
		s.do(3, planByWaves)
		s.do(0, applyWave+"1")
		s.try(applyWave + "2 --skip-blocked --quiet")
		s.killAtCall(core.Before, "instances.setScheduling", "c", applyWave+"10")
		s.do(0, "resume $DIR/plan").Gave("a=moved b=blocked c=moved")
	})
}

func TestAnotherRunThatWasRolledBackBeforeAWaveIsHistory(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.do(0, applyWave+"1")
		s.do(0, "migrate b --node-group prod")
		s.do(0, "rollback latest")
		s.killAtCall(core.Before, "instances.stop", "b", applyWave+"2")
		s.do(0, "resume $DIR/plan").Gave("a=moved b=moved c=deferred")
	})
}

func TestWhatAWholeApplyLeftOutIsNotForAWave(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.owner(compute.Stop, "b")
		s.do(0, "apply $DIR/plan --skip-blocked")
		s.owner(compute.Start, "b")
		s.do(2, applyWave+"1").Says("left b out", "leave out --wave")
		s.do(0, "apply $DIR/plan").Gave("a=unchanged b=moved c=unchanged")
	})
}

func TestAWaveThatWasNeverShownStaysDeferred(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves+"faults: [{vm: a, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
		s.do(0, planByWaves)
		s.killAtCall(core.Before, "instances.setScheduling", "a", applyWave+"1")
		s.do(4, applyWave+"2").Gave("a=rolled-back b=deferred c=deferred").Says("wave 2 was not begun")
		s.do(0, applyWave+"2")
	})
}

func TestAnEarlierWavesStockoutDoesNotHaltAnotherZone(t *testing.T) {
	t.Parallel()
	const vms = `vms: [{name: a, labels: {wave: "1"}}, {name: b, zone: us-central1-b, labels: {wave: "2"}}]` + "\n"
	play(t, vms+"faults: [{call: nodeGroups.insert, kind: stockout, times: 1}]", func(s *stage) {
		s.do(0, planByWaves+" --create-nodes 2")
		s.do(4, applyWave+"1")
		s.do(0, applyWave+"2").Gave("a=skipped b=moved")
	})
}
