package vm

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/admission"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/survey"
)

// nodes keeps the ledger of capacity up to date, since someone else may take the room.
type nodes struct {
	survey   *survey.Survey
	surveyed map[fleet.Ref]*fleet.NodeGroup
	readings migrate.SharedReads[fleet.Ref, *reading]

	mu     sync.Mutex
	ledger *placement.Ledger
}

// reading is one list of a group's nodes.
type reading struct {
	group *fleet.NodeGroup
	began time.Time
	// listed has the nodes that list each VM.
	listed map[fleet.Ref][]*fleet.Node
}

// isRecent reports whether the reading will do for a stop. A long list costs more to read again, so it
// serves for longer, though never for more than a small part of the time between a stop and its start.
func (r *reading) isRecent() bool {
	const least, perVM, most = time.Second, 10 * time.Millisecond, 10 * time.Second
	return time.Since(r.began) <= min(most, least+perVM*time.Duration(len(r.listed)))
}

func newNodes(source *survey.Survey, bookings placement.Bookings) *nodes {
	groups := source.AllGroups()
	n := &nodes{survey: source, surveyed: map[fleet.Ref]*fleet.NodeGroup{}, ledger: placement.NewLedger(groups, bookings)}
	for _, group := range groups {
		n.surveyed[group.Ref] = group
	}
	return n
}

// read returns the run's latest reading of a node group if that serves, and otherwise one that began after this call did.
func (n *nodes) read(ctx context.Context, ref fleet.Ref, serves func(*reading) bool) (*reading, error) {
	return n.readings.ReadUnless(ctx, ref, serves, func(*reading) (*reading, error) {
		r := &reading{began: time.Now(), listed: map[fleet.Ref][]*fleet.Node{}}
		var err error
		if r.group, err = n.survey.Refresh(ctx, cmp.Or(n.surveyed[ref], &fleet.NodeGroup{Ref: ref})); err != nil {
			return nil, err
		}
		for i, node := range r.group.Nodes {
			for _, resident := range node.Residents {
				r.listed[resident.Ref] = append(r.listed[resident.Ref], &r.group.Nodes[i])
			}
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.ledger.Update(r.group)
		return r, nil
	})
}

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
		if _, err := b.read(ctx, group, func(r *reading) bool { return !fresh && r.isRecent() }); err != nil {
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
