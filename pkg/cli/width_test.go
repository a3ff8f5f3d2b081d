package cli

import (
	"encoding/json"
	"math"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/sim"
)

// timedMove is a migration in which every VM moved, at its first start.
type timedMove struct {
	result
	took     time.Duration
	estimate plan.Estimate
	calls    []sim.Call
}

func (m timedMove) estimateError() float64 { return math.Abs(m.estimate.Seconds/m.took.Seconds() - 1) }

func (r result) estimate() plan.Estimate {
	r.t.Helper()
	var planned struct{ Estimate plan.Estimate }
	if err := json.Unmarshal([]byte(r.Stdout), &planned); err != nil {
		r.t.Fatal(err)
	}
	return planned.Estimate
}

func (s *stage) timeMove(flags string) timedMove {
	s.t.Helper()
	// These fleets are large, and other tests hold the calls to the discovery documents.
	s.transport = s.Transport()
	moved := timedMove{estimate: s.do(0, "plan "+flags).estimate()}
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
	for _, write := range s.writes("") {
		working[write.VM] += s.Took(write)
	}
	for _, vm := range s.VMs() {
		longest = max(longest, vm.Outages[0].To.Sub(vm.Outages[0].From)-working[vm.Key])
	}
	return longest
}

func busiestMinute(calls []sim.Call) (most int) {
	first := 0
	for last, call := range calls {
		for call.At.Sub(calls[first].At) >= time.Minute {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
