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
	// Boot is how long the checks after its start are assumed to take; zero if there are none. Probes counts its load balancers' groups.
	Boot   time.Duration
	Probes int
}

// WorkOf gives the work of each of a plan's VMs that is asked about.
func WorkOf(p *plan.Plan) func(e *plan.Entry) Work {
	partnerReads := map[string]int{}
	for name, set := range p.Sets {
		partnerReads[name] = readsAbout(set)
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
				work.Probes += min(1, len(p.Sets[set.Name].Probes))
			}
		}
		work.Boot = change.BootOf(e, p.Pace)
		return work
	}
}

func readsAbout(set plan.Set) int {
	others := len(set.Members) - 1
	switch {
	case set.Kind == plan.Guessed || others == 0:
		return 0
	case set.Kind == plan.Shown:
		// One partner that serves is enough: the gate reads it, and the open operations of its zone.
		return len(set.Probes) + 2
	}
	zones := map[fleet.Place]bool{}
	for _, member := range set.Members {
		zones[member.ZonePlace()] = true
	}
	// The gate reads each of the others, and the open operations of their zones.
	return others + min(others, len(zones))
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
	// boots counts those that have been seen, and looks the calls that their checks took.
	boots, looks int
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

// LearnBoot notes how many calls the checks after a start have taken.
func (c *Costs) LearnBoot(calls int) { c.boots, c.looks = c.boots+1, c.looks+calls }

// secondsPerLook is about how often a guest that boots is looked at.
const secondsPerLook = 5

// callsOfBoot goes by the boots so far, and until there is one by the assumption.
func (c *Costs) callsOfBoot(work Work) int {
	if c.boots > 0 {
		return (c.looks + c.boots - 1) / c.boots
	}
	return 1 + int(work.Boot.Seconds())/secondsPerLook + 2*work.Probes
}

// Of gives the calls of one move: a burst for each step, and one for its end.
// Reads of the nodes are left out, since moves share them.
func (c *Costs) Of(work Work) budget.Need {
	gate := 1 + work.PartnerReads
	need := budget.Need{Checks: gate, Steps: make([]budget.Burst, 0, len(work.Steps)+1)}
	if c.Hooks.PreStop {
		need.Checks += gate
	}
	if work.Boot > 0 {
		// The boot before the stop is read too.
		need.Checks++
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
	if work.Boot > 0 {
		// The first look is kept like the read before it, since it comes at once.
		need.Steps[len(need.Steps)-1].Calls++
		need.Looks = max(0, c.callsOfBoot(work)-1)
	}
	return need
}
