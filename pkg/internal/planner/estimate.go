package planner

import (
	"fmt"
	"slices"
	"time"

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
			e.DowntimeEstimate = e.AssumedDuration().Seconds()
		}
	}
	width := p.Pace.Width(p.Moves())
	p.Estimate = plan.Estimate{
		Seconds: duration(p, width).Seconds(),
		Assumptions: fmt.Sprintf("a stop takes %.0fs, setScheduling %.0fs, a start %.0fs and a live move %.0fs; booting and hooks come on top",
			plan.AssumedStop.Seconds(), plan.AssumedSchedule.Seconds(), plan.AssumedStart.Seconds(), plan.AssumedLive.Seconds()),
	}
	wider := min(p.Moves(), max(widerParallel, 2*width))
	if seconds := duration(p, wider).Seconds(); seconds < 0.9*p.Estimate.Seconds {
		p.Estimate.WiderParallel, p.Estimate.WiderSeconds = wider, seconds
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
	var gate, end time.Duration
	canaries := 0
	for i := range p.Moves() {
		e := &p.Instances[i]
		if i > 0 && e.Wave != p.Instances[i-1].Wave {
			gate = end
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
		slots[slot] = max(slots[slot], gate, batch.opens, partnersDone[e.HAGroup]) + e.AssumedDuration()
		end, batch.end = max(end, slots[slot]), max(batch.end, slots[slot])
		batches[group] = batch
		if e.HAGroup != "" {
			partnersDone[e.HAGroup] = slots[slot]
		}
		if e.Action != plan.Offline {
			if canaries++; canaries == p.Pace.Canary {
				gate = end
			}
		}
	}
	return end
}
