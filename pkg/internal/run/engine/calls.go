package engine

import (
	"sync/atomic"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
)

// stepCalls measures how many calls the steps of VMs really take, so that later moves have enough kept for them.
type stepCalls struct{ steps, beyondLeast atomic.Int64 }

// extra is the calls that a step has taken beyond the least, rounded up. A few odd steps count for nothing.
func (s *stepCalls) extra() int {
	const few = 10
	steps, beyond := s.steps.Load(), s.beyondLeast.Load()
	if steps == 0 || beyond*few < steps {
		return 0
	}
	return int((beyond + steps - 1) / steps)
}

// beginWriting comes before each write. The calls since the previous one are that step's, unless they include a pass of the gate.
func (a *Attempt) beginWriting(s Step) {
	a.Compute.BeginWriting()
	used := a.Compute.CallsUsed()
	if a.callsAtLastWrite > 0 && a.Kind == plan.KindVM && !s.gated() {
		a.stepCalls.steps.Add(1)
		a.stepCalls.beyondLeast.Add(int64(max(0, used-a.callsAtLastWrite-admission.CallsPerStep)))
	}
	a.callsAtLastWrite = used
}
