package planner

import (
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/change"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// widerParallel is the pace that a plan offers for comparison.
const widerParallel = 10

func estimate(p *plan.Plan) {
	if p.Moves() == 0 {
		return
	}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action == plan.Restart {
			_, downtime := change.Estimate(e)
			e.DowntimeEstimate = downtime.Seconds()
		}
	}
	seconds := func(step plan.Step) float64 { return change.Assumed(step).Seconds() }
	width := p.Pace.Width(p.Moves())
	p.Estimate = plan.Estimate{
		Seconds: duration(p, width).Seconds(),
		Assumptions: fmt.Sprintf("a stop takes %.0fs, setScheduling %.0fs, a start %.0fs and a live move %.0fs; booting and hooks come on top",
			seconds(plan.Stop), seconds(plan.SetScheduling), seconds(plan.Start), seconds(plan.MoveLive)),
	}
	wider := min(p.Moves(), max(widerParallel, 2*width))
	if faster := duration(p, wider).Seconds(); faster < 0.9*p.Estimate.Seconds {
		p.Estimate.WiderParallel, p.Estimate.WiderSeconds = wider, faster
	}
}

// duration plays the plan through with the assumed step times, keeping to the
// canary, the waves, the HA groups and the batches of tight nodes.
func duration(p *plan.Plan, width int) time.Duration {
	type tight struct {
		batch      int
		opens, end time.Duration
	}
	slots := make([]time.Duration, min(width, p.Moves()))
	partnersDone := map[string]time.Duration{}
	batches := map[fleet.Ref]tight{}
	var barrier, end time.Duration
	canaries := 0
	for i := range p.Moves() {
		e := &p.Instances[i]
		if i > 0 && e.Wave != p.Instances[i-1].Wave {
			barrier = end
		}
		var group fleet.Ref
		if len(e.Room.Groups) > 0 {
			group = e.Room.Groups[0]
		}
		batch := batches[group]
		if batch.batch != e.Room.Batch {
			batch.batch, batch.opens = e.Room.Batch, batch.end
		}
		slot := slices.Index(slots, slices.Min(slots))
		takes, _ := change.Estimate(e)
		slots[slot] = max(slots[slot], barrier, batch.opens, partnersDone[e.HAGroup]) + takes
		end, batch.end = max(end, slots[slot]), max(batch.end, slots[slot])
		batches[group] = batch
		if e.HAGroup != "" {
			partnersDone[e.HAGroup] = slots[slot]
		}
		if e.Action != plan.Offline {
			canaries++
			if canaries == p.Pace.Canary {
				barrier = end
			}
		}
	}
	return end
}
