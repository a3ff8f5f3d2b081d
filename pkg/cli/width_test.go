package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// timedMove is a migration in which every VM moved, at its first start.
type timedMove struct {
	result
	took     time.Duration
	estimate plan.Estimate
	calls    []core.Call
}

func (m timedMove) estimateError() float64 { return math.Abs(m.estimate.Seconds/m.took.Seconds() - 1) }

func estimate(r result) plan.Estimate {
	r.T.Helper()
	var planned struct{ Estimate plan.Estimate }
	if err := json.Unmarshal([]byte(r.Stdout), &planned); err != nil {
		r.T.Fatal(err)
	}
	return planned.Estimate
}

func (s *stage) timeMove(flags string) timedMove {
	s.t.Helper()
	// These fleets are large, and other tests hold the calls to the discovery documents.
	s.transport = s.Transport()
	moved := timedMove{estimate: estimate(s.do(0, "plan "+flags))}
	began, callsBefore := time.Now(), len(s.Calls())
	moved.result = s.do(0, "migrate "+flags)
	moved.took, moved.calls = time.Since(began), s.Calls()[callsBefore:]
	for _, vm := range s.VMs() {
		if vm.RefusedStarts > 0 || vm.Node == "" {
			s.t.Errorf("%s is on %q after %d refused starts", vm.Name, vm.Node, vm.RefusedStarts)
		}
	}
	return moved
}

// longestWaitWhileDown is the most time that any VM spent down with no operation under way.
func (s *stage) longestWaitWhileDown() (longest time.Duration) {
	working := map[string]time.Duration{}
	for _, write := range s.Writes("") {
		working[write.VM] += s.took(write)
	}
	for _, vm := range s.VMs() {
		longest = max(longest, vm.Outages[0].To.Sub(vm.Outages[0].From)-working[vm.Key])
	}
	return longest
}

func busiestMinute(calls []core.Call) (most int) {
	first := 0
	for last, call := range calls {
		for call.At.Sub(calls[first].At) >= time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}

func TestMixedFleetsKeepTheirWidth(t *testing.T) {
	const bootSeenWithin = 5 * time.Second
	assumed := stepTimes{stop: time.Minute, setScheduling: 2 * time.Second, start: 25 * time.Second, boot: 45 * time.Second}
	for name, c := range map[string]struct {
		fleet      testbed.MixedFleet
		mostRounds time.Duration
	}{
		"87% full, in pairs":  {testbed.MixedFleet{VMs: 200, PercentFull: 87, Partners: 2}, 4},
		"69% full, two waves": {testbed.MixedFleet{VMs: 200, PercentFull: 69, Waves: 2}, 4},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			play(t, assumed.world(0)+c.fleet.World(), func(s *stage) {
				moved := s.timeMove("--all --node-group prod --parallel 50 --canary 0" + c.fleet.Flags())
				if moved.took > c.mostRounds*(assumed.sum()+bootSeenWithin) || moved.estimateError() > 0.03 || len(moved.estimate.Limits) > 0 {
					t.Errorf("it took %s, and the estimate was %+v", moved.took, moved.estimate)
				}
			})
		})
	}
}

func TestNoVMBeginsWithoutItsCalls(t *testing.T) {
	t.Parallel()
	// Each round of 20 needs 440 calls.
	fleet := testbed.MixedFleet{VMs: 240, PercentFull: 60, Partners: 12}
	play(t, benchSteps.world(2*time.Second)+fleet.World(), func(s *stage) {
		moved := s.timeMove("--all --node-group prod --parallel 20 --max-requests-per-minute 375" + fleet.Flags())
		moved.Says(": --max-requests-per-minute is 375")
		if waited, busiest := s.longestWaitWhileDown(), busiestMinute(moved.calls); waited > 0 || busiest > 375 {
			t.Errorf("a VM waited %s while it was down, and one minute had %d calls", waited, busiest)
		}
	})
}

func TestCallsAreKeptForReadsThatLag(t *testing.T) {
	t.Parallel()
	play(t, benchSteps.world(0)+"behaviour: {readLag: 1s}\ngroups: [{name: prod, nodes: 4}]\nvms: [{name: vm, count: 60}]", func(s *stage) {
		s.timeMove("--all --node-group prod --parallel 30 --max-requests-per-minute 200")
		if waited := s.longestWaitWhileDown(); waited > 5*time.Second {
			t.Errorf("a VM waited %s while it was down, for two reads that lag by a second", waited)
		}
	})
}

func TestABudgetThatIsTooSmallForOneMove(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: zk, count: 6, labels: {ha: zk}}]", func(s *stage) {
		moved := s.timeMove("--all --node-group prod --ha-group-label ha --no-ha-spread --parallel 6 --max-requests-per-minute 12")
		if moved.Says("too small for one move", "waiting for the call budget"); moved.took > 20*time.Minute {
			t.Errorf("about 130 calls took %s", moved.took)
		}
	})
}

func TestTheEstimateCountsTheCallBudget(t *testing.T) {
	t.Parallel()
	play(t, testbed.MixedFleet{VMs: 600, Zones: 2, PercentFull: 60}.World(), func(s *stage) {
		s.transport = s.Transport()
		estimate := estimate(s.do(0, "plan --all --node-group prod --parallel 200 --max-requests-per-minute 100"))
		if minutes := estimate.Seconds / 60; minutes < 138 || minutes > 175 || estimate.Limits[0].Cause != plan.LimitedByCalls {
			t.Errorf("13,800 calls at 100 a minute are estimated as %+v", estimate)
		}
	})
}

func TestANarrowRunSaysWhy(t *testing.T) {
	t.Parallel()
	// Each node has to take a 50 and a 30.
	const tight = `vms:
- {name: a, count: 3, machineType: n2-custom-50-51200, labels: {soletenant-ha-group: none}}
- {name: b, count: 3, machineType: n2-custom-30-30720, labels: {soletenant-ha-group: none}}
`
	const flags = " --all --node-group prod --parallel 6 --canary 0"
	t.Run("an exact fit, and a node would help", func(t *testing.T) {
		play(t, tight+"groups: [{name: prod, nodes: 3}]", func(s *stage) {
			s.run(0, "plan"+flags).Says("Estimate: 6m36s", "because the VMs fit the nodes of group prod so tightly", "One more node would bring the estimate to 4m24s")
			s.do(0, "migrate"+flags).Says("narrowed to 2 in flight, of a possible 6: the VMs fit the nodes of group prod", "one more node would have shortened the run")
		})
	})
	t.Run("what it says of one more node is so", func(t *testing.T) {
		const line = " --all --node-group prod --parallel 12 --canary 0"
		promised, advice := 0.0, map[string]bool{}
		for nodes := 6; nodes <= 10; nodes++ {
			play(t, strings.ReplaceAll(tight, "count: 3", "count: 6")+fmt.Sprintf("groups: [{name: prod, nodes: %d}]", nodes), func(s *stage) {
				estimate := estimate(s.do(0, "plan"+line))
				if promised > 0 && estimate.Seconds != promised {
					t.Errorf("%d nodes give %.0fs, and %.0fs were promised", nodes, estimate.Seconds, promised)
				}
				if promised = 0; len(estimate.Limits) > 0 {
					limit := estimate.Limits[0]
					promised, advice[limit.Remedy] = limit.SecondsWithOneMoreNode, true
					helps := map[bool]string{true: "would have", false: "would not have"}[promised < estimate.Seconds]
					s.do(0, "migrate"+line).Says("one more node " + helps)
				}
			})
		}
		if !advice["One more node would not help."] || len(advice) < 2 {
			t.Errorf("the advice was %v", advice)
		}
	})
	t.Run("the way back", func(t *testing.T) {
		const world = `groups: [{name: prod, nodes: 3}]
vms:
- {name: a, count: 3, nodeGroup: prod, machineType: n2-custom-50-51200, labels: {soletenant-ha-group: none}}
- {name: b, count: 3, nodeGroup: prod, machineType: n2-custom-30-30720, labels: {soletenant-ha-group: none}}`
		play(t, world, func(s *stage) {
			s.do(0, "migrate --all --clear-node-affinities --parallel 6 --canary 0").Says("might find no room to return")
		})
	})
	t.Run("partners", func(t *testing.T) {
		play(t, prod+"vms: [{name: zk, count: 3}]", func(s *stage) {
			s.run(0, "plan"+flags).Says("because partners wait for each other. Otherwise it could take as little as 2m12s")
		})
	})
}

// took is how long the finished operation of a write to the default project lasted.
func (s *stage) took(write core.Call) time.Duration {
	s.Lock()
	defer s.Unlock()
	operation := s.OperationFor(sim.DefaultProject, write.RequestID)
	return operation.Ended.Sub(operation.Inserted)
}
