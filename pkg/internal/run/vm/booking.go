package vm

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// booking is one running VM's engine.Booking.
type booking struct {
	*nodes
	booked *placement.Booking
	entry  *plan.Entry
}

func (b booking) Admit(outOfTurn bool) placement.Verdict {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.booked.Admit(outOfTurn)
}

// Narrowing says whether one more node would help only if the plan has worked that out.
func (b booking) Narrowing() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	narrowing := b.booked.Narrowing()
	why := admission.WhyRoom(narrowing.Constraint, "group "+narrowing.Group.Name)
	switch helps, isKnown := b.nodeHelps[narrowing.Group]; {
	case !isKnown:
		return why
	case helps:
		return why + "; one more node would have shortened the run"
	}
	return why + "; one more node would not have shortened the run"
}

// nodeAdviceOf says, of the groups that a plan expects to narrow the run, whether one more node would help.
func nodeAdviceOf(estimate plan.Estimate) map[fleet.Ref]bool {
	helps := map[fleet.Ref]bool{}
	for _, limit := range estimate.Limits {
		for _, group := range limit.NodeGroups {
			helps[group] = limit.SecondsWithOneMoreNode < estimate.Seconds
		}
	}
	return helps
}

func (b booking) Confirm(ctx context.Context, fresh bool) (placement.Verdict, error) {
	for _, group := range b.entry.Room.Groups {
		if _, err := b.readRoom(ctx, group, func(r *reading) bool { return !fresh && b.isCurrent(r) }); err != nil {
			return placement.Wait, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.booked.Confirm(), nil
}

func (b booking) Release(result journal.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch seen := result.Seen; {
	case result.Outcome == journal.Pending:
		b.booked.Requeue()
	case seen != nil && seen.Status == fleet.Running:
		b.booked.Land(seen.Settings.SameScheduling(b.entry.After) && seen.Settings.SameType(b.entry.After), seen.Node)
	default:
		b.booked.Close()
	}
}
