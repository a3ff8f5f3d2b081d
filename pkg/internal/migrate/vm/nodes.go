package vm

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/poll"
	"github.com/soletenant/soletenant/pkg/internal/survey"
)

// nodes keeps the ledger of capacity up to date, since someone else may take the room.
type nodes struct {
	survey   *survey.Survey
	surveyed map[fleet.Ref]*fleet.NodeGroup
	readings migrate.SharedReads[fleet.Ref, *fleet.NodeGroup]

	mu     sync.Mutex
	ledger *placement.Ledger
}

func newNodes(source *survey.Survey, entries []*plan.Entry) *nodes {
	var bookings []placement.Booking
	for _, e := range entries {
		if e.Action != plan.Offline {
			bookings = append(bookings, placement.Booking{Item: planner.Item(e), Batch: e.Room.Batch, Grows: e.Findings.Has(plan.WillAutoscale)})
		}
	}
	groups := source.AllGroups()
	n := &nodes{survey: source, surveyed: map[fleet.Ref]*fleet.NodeGroup{}, ledger: placement.NewLedger(groups, bookings)}
	for _, group := range groups {
		n.surveyed[group.Ref] = group
	}
	return n
}

// read returns a reading of the node group that began after this call did.
func (n *nodes) read(ctx context.Context, ref fleet.Ref) (*fleet.NodeGroup, error) {
	return n.readings.Read(ctx, ref, true, func(previous *fleet.NodeGroup) (*fleet.NodeGroup, error) {
		group, err := n.survey.Refresh(ctx, cmp.Or(previous, n.surveyed[ref], &fleet.NodeGroup{Ref: ref}))
		if err != nil {
			return nil, err
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.ledger.Update(group)
		return group, nil
	})
}

// booking is one running VM's migrate.Booking.
type booking struct {
	*nodes
	entry *plan.Entry
}

func (b booking) Admit(outOfTurn bool) placement.Verdict {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledger.Admit(b.entry.Ref, outOfTurn)
}

func (b booking) Confirm(ctx context.Context) (placement.Verdict, error) {
	for _, group := range b.entry.Room.Groups {
		if _, err := b.read(ctx, group); err != nil {
			return placement.Wait, err
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledger.Confirm(b.entry.Ref), nil
}

func (b booking) Release(result journal.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch seen := result.Seen; {
	case result.Outcome == journal.Pending:
		b.ledger.Requeue(b.entry.Ref)
	case seen != nil && seen.Status == fleet.Running:
		b.ledger.Land(b.entry.Ref, seen.Settings.SameScheduling(b.entry.After))
	default:
		b.ledger.Close(b.entry.Ref)
	}
}

// locate finds the node of a running VM. A node's list may lag, and a live move
// may outlast its operation, so it looks more than once.
func (m *mover) locate(ctx context.Context) fleet.Seat {
	if m.seat != nil {
		return *m.seat
	}
	e := m.entry
	var groups []fleet.Ref
	arrived := m.vm.SameScheduling(e.After)
	if arrived {
		groups = e.Room.Groups
	}
	wentLive := arrived && e.Action == plan.Live
	if home := e.Room.Home; home != (fleet.Ref{}) && (!arrived || wentLive) && !slices.Contains(groups, home) {
		groups = append(slices.Clip(groups), home)
	}
	patience := 2 * time.Second
	if wentLive {
		patience = min(m.StepTimeout(), 5*time.Minute)
	}
	m.seat = &fleet.Seat{}
	for range poll.Tries(ctx, poll.Schedule{First: 200 * time.Millisecond, Within: patience}) {
		seat, lingers, err := m.findSeat(ctx, groups)
		m.seat = &seat
		if len(groups) == 0 || err != nil || seat.Node != "" && !lingers {
			break
		}
	}
	return *m.seat
}

// findSeat finds the VM on a node that its affinities choose, and says whether it is
// still listed on another.
func (m *mover) findSeat(ctx context.Context, groups []fleet.Ref) (seat fleet.Seat, lingers bool, err error) {
	byName := slices.DeleteFunc(slices.Clone(m.vm.Affinities), func(a fleet.Affinity) bool { return fleet.Affinities{a}.UsesLabels() })
	for _, ref := range groups {
		group, err := m.nodes.read(ctx, ref)
		if err != nil {
			return seat, false, err
		}
		chosen := !m.vm.SameScheduling(m.entry.After) || slices.Contains(m.entry.Room.Groups, ref)
		for _, node := range group.Nodes {
			if !slices.ContainsFunc(node.Residents, func(r fleet.Resident) bool { return r.Ref == m.entry.Ref }) {
				continue
			}
			if chosen && group.Selects(byName, node.Name) && seat.Node == "" {
				seat = fleet.Seat{Group: ref, Node: node.Name, ServerID: node.ServerID}
			} else {
				lingers = true
			}
		}
	}
	return seat, lingers, nil
}
