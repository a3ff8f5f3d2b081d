package cli

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	threeWaves  = `vms: [{name: a, labels: {wave: "1"}}, {name: b, labels: {wave: "2"}}, {name: c, labels: {wave: "10"}}]` + "\n"
	planByWaves = "plan --all --node-group prod --wave-label wave --out $DIR/plan"
	applyWave   = "apply $DIR/plan --wave "
)

func (s *stage) hasRuns(want int) {
	s.t.Helper()
	if runs := s.runIDs(); len(runs) != want {
		s.t.Errorf("the runs are %v, want %d", runs, want)
	}
}

func TestWaves(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		play(t, backend+prod+threeWaves, func(s *stage) {
			s.do(0, planByWaves)
			s.do(2, "status $DIR/plan").Says("there is no run of")
			s.do(2, applyWave+"2").Says("wave 1 comes before wave 2", "--wave 1,2")
			s.do(2, applyWave+"3").Says("Its waves are 1, 2, 10")
			s.do(0, applyWave+"1 --dry-run").Gave("a=restart")
			s.hasRuns(0)

			s.do(0, applyWave+"01").Gave("a=moved b=deferred c=deferred")
			s.run(0, "status $DIR/plan").Says("2 deferred", "Deferred: waves 2, 10", "plan --wave 2")
			s.do(0, "resume").Gave("a=moved b=deferred c=deferred")
			s.do(0, "verify $DIR/plan")
			s.do(0, applyWave+"1").Gave("a=moved b=deferred c=deferred")
			s.do(2, applyWave+"10").Says("wave 2 comes before wave 10")

			// Neither an earlier wave's drift nor a later one's concerns tonight.
			s.owner(compute.Stop, "a")
			s.owner(compute.Stop, "c")
			s.do(0, applyWave+"2").Gave("a=moved b=moved c=deferred")
			s.do(3, applyWave+"10").Found("c", "drift")
			s.do(0, "resume $DIR/plan").Gave("a=moved b=moved c=deferred")
			s.owner(compute.Start, "a")
			s.owner(compute.Start, "c")
			s.do(0, applyWave+"10").Gave("a=moved b=moved c=moved").Says(`"state": "finished"`)

			s.do(0, "rollback $DIR/plan --wave 2").Gave("a=moved b=rolled-back c=moved")
			s.do(0, "rollback $DIR/plan").Gave("a=rolled-back b=rolled-back c=rolled-back")
			s.hasRuns(1)
		})
	})
}

func TestAWaveThatWasRolledBackCanBeAppliedAgain(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.do(0, applyWave+"1,2")
		s.do(2, "rollback latest --wave 2 --only a").Says("a is not in wave 2")
		s.do(0, "rollback latest --wave 10").Gave("a=moved b=moved c=deferred").Says("nothing to put back")
		s.killAtCall(core.After, "instances.stop", "b", "rollback latest --wave 2")
		s.do(2, applyWave+"2").Says("rollback of b is unfinished", "--wave 2")
		s.do(0, "rollback latest --wave 2")
		s.do(0, "resume latest").Gave("a=moved b=rolled-back c=deferred")
		s.run(0, "status latest").Says("since wave 2 has been rolled back", "apply PLAN --wave 2 --expect-digest sha256:")
		s.run(0, "status latest --format markdown").Says("| 1 | 1 moved | 1m", "| 2 | 1 rolled-back | 2m", "| 10 | 1 deferred |")
		s.do(2, applyWave+"10").Says("has been rolled back")
		s.do(0, applyWave+"2").Gave("a=moved b=moved c=deferred")
		s.hasRuns(1)

		// Once all of it is rolled back, the run is over.
		s.do(0, "rollback $DIR/plan").Gave("a=rolled-back b=rolled-back c=deferred").Says(`"state": "finished"`)
		s.do(2, applyWave+"10").Says("wave 1 comes before")
		s.do(0, applyWave+"1").Gave("a=moved b=deferred c=deferred")
		s.hasRuns(2)
	})
}

func TestApplyWithoutAWaveDoesTheRest(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: a, labels: {wave: Web}}, {name: b}]`, func(s *stage) {
		s.do(0, planByWaves)
		s.run(0, applyWave+"WEB --quiet").Says("Deferred: the VMs with no wave")
		s.owner(compute.Stop, "a")
		s.do(0, "apply $DIR/plan").Gave("a=moved b=moved")
		s.hasRuns(1)
		s.do(0, "plan b --node-group prod --out $DIR/plan")
		s.do(2, applyWave+"1").Says("the plan has no waves")
	})
}

func TestADeadlineCountsFromEachWave(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: a, labels: {wave: "1"}}, {name: b, count: 3, labels: {wave: "2"}}]`, func(s *stage) {
		s.do(0, planByWaves+" --deadline 1h")
		s.do(0, applyWave+"1")
		time.Sleep(24 * time.Hour)
		s.killAtCall(core.After, "instances.start", "b-1", applyWave+"2 --deadline 2h")
		time.Sleep(90 * time.Minute)
		s.killAtCall(core.After, "instances.start", "b-2", "resume")
		time.Sleep(time.Hour)
		s.do(4, "resume").Gave("a=moved b-1=moved b-2=moved b-3=skipped")
		s.do(0, applyWave+"2").Gave("a=moved b-1=moved b-2=moved b-3=moved")
	})
}

func TestEachWaveHasItsOwnVerdictAndCanary(t *testing.T) {
	t.Parallel()
	const vms = `vms: [{name: a, count: 2, labels: {wave: "1"}}, {name: b, count: 4, labels: {wave: "2"}}]`
	play(t, prod+vms+"\nfaults: [{vm: a-2, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
		s.do(0, planByWaves+" --parallel 5")
		s.do(4, applyWave+"1")
		s.do(0, applyWave+"2").Says("earlier applies left 1 VM unmoved (a-2)")
		if together := testbed.MostDownAtOnce(s.Named("b-1"), s.Named("b-2"), s.Named("b-3")); together != 2 {
			t.Errorf("%d were down together", together)
		}
		s.do(4, "resume latest")
		s.do(0, applyWave+"1").Gave("a-1=moved a-2=moved b-1=moved b-2=moved b-3=moved b-4=moved")
	})
}

func TestAWaveBuysTheNodesOfItsOwnGroups(t *testing.T) {
	t.Parallel()
	const vms = `vms:
- {name: a, machineType: n2-standard-64, labels: {wave: "1"}}
- {name: b, machineType: n2-standard-64, labels: {wave: "2"}}
- {name: c, zone: us-central1-b, labels: {wave: "3"}}`
	play(t, vms, func(s *stage) {
		s.do(0, planByWaves+" --create-nodes 3 --node-type n2-node-80-640")
		s.do(0, applyWave+"1")
		s.run(0, "resume $DIR/plan").Says("Until the deferred waves are applied, the run leaves 1 new node unused")
		s.HasGroups("prod=2")
		s.do(0, applyWave+"2").Gave("a=moved b=moved c=deferred")
		s.try("rollback $DIR/plan --wave 2 --delete-nodes --quiet")
		s.HasGroups("prod=1")
		s.do(0, applyWave+"2,3").Gave("a=moved b=moved c=moved")
		s.HasGroups("prod=2 prod=1")
		s.do(0, "rollback $DIR/plan --delete-nodes")
		s.HasGroups("")
	})
}

func TestALostJournalIsRecoveredUpToAWave(t *testing.T) {
	t.Parallel()
	play(t, prod+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		s.do(0, applyWave+"1")
		s.killAtCall(core.After, "instances.stop", "b", applyWave+"2")
		s.loseJournals()
		s.do(2, applyWave+"2 --recover").Says("--wave 1,2")
		s.do(0, applyWave+"1,2 --recover").Gave("a=unchanged b=moved c=deferred")
		s.do(0, applyWave+"10")
		s.do(0, "rollback $DIR/plan").Gave("a=rolled-back b=rolled-back c=rolled-back")
	})
}

func TestTwoFirstWavesMakeOneRun(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		play(t, backend+prod+threeWaves, func(s *stage) {
			s.do(0, planByWaves)
			// The slow one has found no run, and comes to claim only when the other has finished.
			slow := *s
			slow.transport = network(func(request *http.Request) (*http.Response, error) {
				if strings.HasSuffix(request.URL.Path, "/nodeGroups") {
					time.Sleep(80 * time.Second)
				}
				return s.transport.RoundTrip(request)
			})
			wait := slow.inBackground(applyWave + "1")
			time.Sleep(time.Second)
			s.do(0, applyWave+"1")
			wait().Says("has begun meanwhile")
			s.hasRuns(1)
		})
	})
}

func TestAWaveThatIsKilledAtAnyMoment(t *testing.T) {
	onBothBackends(t, func(t *testing.T, backend string) {
		sweep(t, backend+prod+threeWaves, func(s *stage, moment int) bool {
			// Several moments in a row leave the same journal, so the commands can take turns.
			next := []string{"resume $DIR/plan", applyWave + "2", "rollback $DIR/plan --wave 2"}[(moment+moment/3)%3]
			s.do(0, planByWaves)
			if s.killAt(moment, applyWave+"1"); s.latestRun() != "" {
				s.do(0, "resume latest")
			}
			s.Wrote("b", "")
			s.do(0, applyWave+"1")
			killed := s.killAt(moment, applyWave+"2")
			b := s.do(0, next).Entry("b").Outcome
			s.settle()
			s.Is("a", "RUNNING prod")
			if s.Is("b", map[bool]string{true: "RUNNING prod", false: "RUNNING"}[b == "moved"]); next == applyWave+"2" && b != "moved" {
				t.Errorf("after %s, b is %s", next, b)
			}
			s.do(0, applyWave+"2").Gave("a=moved b=moved c=deferred")
			s.Wrote("c", "")
			s.hasRuns(1)
			return killed
		})
	})
}

func TestWhatFitsAsAWholeFitsWaveByWave(t *testing.T) {
	for name, c := range map[string]struct {
		fleet testbed.MixedFleet
		flags string
	}{
		"95% full":        {testbed.MixedFleet{VMs: 120, PercentFull: 95, Waves: 3}, ""},
		"partners spread": {testbed.MixedFleet{VMs: 90, PercentFull: 70, Waves: 3, Partners: 2}, " --ha-spread"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, c.fleet.World(), func(s *stage) {
				s.do(0, "plan --all --node-group prod"+c.fleet.Flags()+c.flags+" --parallel 20 --out $DIR/plan")
				for wave := range c.fleet.Waves {
					s.do(0, applyWave+fmt.Sprint("w", wave))
				}
				if r := s.do(0, "verify"); r.Count("moved") != len(s.VMs()) {
					t.Errorf("%d moved", r.Count("moved"))
				}
			})
		})
	}
}
