package admission

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Work is what decides how many calls a move makes. The zero value is for an item that is not a VM.
type Work struct {
	// Steps are its writes, in order.
	Steps []plan.Step
	// PartnerReads are the calls that each pass of the gate makes about its partners.
	PartnerReads int
}

// WorkOf gives the work of each of a plan's VMs that is asked about.
func WorkOf(p *plan.Plan) func(e *plan.Entry) Work {
	partnerReads := map[string]int{}
	for set, members := range p.PartnerMembers {
		zones := map[fleet.Place]bool{}
		for _, member := range members {
			zones[member.ZonePlace()] = true
		}
		// The gate reads each of the others, and the open operations of their zones.
		others := len(members) - 1
		partnerReads[set] = others + min(others, len(zones))
	}
	return func(e *plan.Entry) (work Work) {
		for _, row := range change.Of(e).Changes() {
			times := 1
			if row.Step == plan.Reserve {
				times = len(e.Reserve)
			}
			work.Steps = append(work.Steps, slices.Repeat([]plan.Step{row.Step}, times)...)
		}
		if e.Item().NeedsPartners() {
			for _, set := range e.PartnerSets {
				work.PartnerReads += partnerReads[set.Name]
			}
		}
		return work
	}
}

// CallsPerStep is what a step takes at the least.
const (
	writeAndWait, readBack = 2, 1
	CallsPerStep           = writeAndWait + readBack
)

// betaRead comes before each live move.
const betaRead = 1

// Costs is what a run has learnt about its calls. The zero value knows nothing yet.
type Costs struct {
	Hooks plan.Hooks
	// ExtraCalls is how many more than CallsPerStep a step has been taking, as when waits return early or reads lag.
	ExtraCalls int
	// shortest has the least time that each step has taken. The calls that follow a step
	// may count on the budget having renewed that far, and on nothing until it is known.
	shortest map[plan.Step]time.Duration
}

// Learn notes how long a step has taken.
func (c *Costs) Learn(step plan.Step, took time.Duration) {
	if c.shortest == nil {
		c.shortest = map[plan.Step]time.Duration{}
	}
	if shortest, known := c.shortest[step]; !known || took < shortest {
		c.shortest[step] = took
	}
}

// Of gives the calls of one move: a burst for each step, and one for its end.
// Reads of the nodes are left out, since moves share them.
func (c *Costs) Of(work Work) budget.Need {
	gate := 1 + work.PartnerReads
	need := budget.Need{Checks: gate, Steps: make([]budget.Burst, 0, len(work.Steps)+1)}
	if c.Hooks.PreStop {
		need.Checks += gate
	}
	var next budget.Burst
	for i, step := range work.Steps {
		next.Calls += writeAndWait + c.ExtraCalls
		if step == plan.MoveLive {
			next.Calls += betaRead
		}
		if step.Disrupts() && i > 0 {
			next.Calls += gate
		}
		need.Steps = append(need.Steps, next)
		next = budget.Burst{Calls: readBack, After: next.After + c.shortest[step]}
	}
	if c.Hooks.HealthCheck {
		next.Calls += readBack
	}
	need.Steps = append(need.Steps, next)
	return need
}
