package vm

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/admission"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// booking is one running VM's migrate.Booking.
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

func (b booking) Narrowing() (why string, advice func() string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	narrowing := b.booked.Narrowing()
	return admission.WhyRoom(narrowing.Squeeze, "group "+narrowing.Group.Name), func() string {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.booked.OneMoreNodeHelps(narrowing.Group) {
			return "; one more node would shorten the run"
		}
		return "; one more node would not shorten the run"
	}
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
		b.booked.Land(seen.Settings.SameScheduling(b.entry.After), seen.Node)
	default:
		b.booked.Close()
	}
}
