package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// callsPerMove is what one VM may need of the call budget once it is in flight.
func (d *dispatcher) callsPerMove() int {
	const operations, otherCalls = 3, 9
	return otherCalls + operations*d.Cloud.WaitsPerOperation()
}

// admit begins or skips every VM that it can. It reports whether one is held up
// by something that passes with time rather than with a landing.
func (d *dispatcher) admit(ctx context.Context) (throttled bool) {
	if reason := d.endReason(ctx); reason != "" {
		for len(d.waiting) > 0 {
			d.skip(d.waiting[0], reason)
		}
		return false
	}
	before := len(d.waiting)
	if throttled = d.scan(ctx, false); throttled || len(d.flying) > 0 || len(d.waiting) < before {
		return throttled
	}
	// Nothing is in flight, so waiting cannot help: the plan's order gives way.
	if throttled = d.scan(ctx, true); !throttled && len(d.flying) == 0 && len(d.waiting) == before && before > 0 {
		d.skip(d.waiting[0], "the room that it needs is held for a VM that is down or unknown")
	}
	return throttled
}

// scan goes through the current wave in order.
func (d *dispatcher) scan(ctx context.Context, outOfTurn bool) (throttled bool) {
	if len(d.waiting) == 0 {
		return false
	}
	wave := d.waiting[0].Wave
	// Of an HA group, only the first that is flying or waiting may go.
	taken := map[string]bool{}
	running := 0
	for _, e := range d.flying {
		if e.Wave != wave {
			return false
		}
		if taken[e.HAGroup] = true; e.Action != plan.Offline {
			running++
		}
	}
	for i := 0; i < len(d.waiting) && d.waiting[i].Wave == wave && len(d.flying) < d.width; {
		e := d.waiting[i]
		if reason := d.skipReason(e); reason != "" {
			d.skip(e, reason)
			continue
		}
		offline := e.Action == plan.Offline
		switch {
		case d.canaries > 0 && (running >= d.canaries || offline && (running > 0 || i > 0)):
			return false
		case d.inTrouble() || !d.Cloud.Affords(d.callsPerMove()*(len(d.flying)+1)):
			return true
		}
		verdict := placement.Wait
		if offline || e.HAGroup == "" || !taken[e.HAGroup] {
			d.room.with(func(books *placement.Books) { verdict = books.Admit(e.Ref, outOfTurn) })
		}
		switch verdict {
		case placement.NoRoom:
			d.skip(e, noRoom)
			continue
		case placement.Wait:
			i++
		case placement.Go:
			if d.launch(ctx, e); !offline {
				running++
			}
			if outOfTurn {
				return false
			}
		}
		taken[e.HAGroup] = true
	}
	return false
}

func (d *dispatcher) skipReason(e *plan.Entry) string {
	offline := e.Action == plan.Offline
	switch partner := d.spoilt[e.HAGroup]; {
	case partner != "" && !offline:
		return "its partner " + partner + " did not end well"
	case d.Withheld != plan.Hooks{} && !offline:
		return "the run's hooks were not given; give them again, or --no-hooks"
	}
	return tooLate(d.latest(e))
}

func tooLate(latest time.Time) string {
	if !latest.IsZero() && time.Now().After(latest) {
		return "it could not finish, and be put back, before the deadline"
	}
	return ""
}

// latest is the last moment at which the entry may begin; zero without a deadline.
func (d *dispatcher) latest(e *plan.Entry) time.Time {
	if d.Deadline.IsZero() {
		return time.Time{}
	}
	return d.Deadline.Add(-d.worstCase(e))
}

// worstCase is how long a move and its undo may take together.
func (d *dispatcher) worstCase(e *plan.Entry) time.Duration {
	move := e.AssumedDuration()
	if measured := d.longest[e.Action]; measured > 0 {
		move = measured + time.Duration(e.GracefulSeconds)*time.Second
	}
	if d.Hooks.HealthCheck != "" && slices.Contains([]plan.Action{plan.Restart, plan.Live}, e.Action) {
		return 2*move + d.Hooks.HealthTimeout
	}
	return 2 * move
}
