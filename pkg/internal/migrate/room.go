package migrate

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// Refresh reads a group's nodes again.
type Refresh func(ctx context.Context, group *fleet.Group) (*fleet.Group, error)

// room keeps the capacity books up to date, since someone else may take the room.
type room struct {
	refresh Refresh

	mu      sync.Mutex
	books   *placement.Books
	watches map[fleet.Ref]*watch
	// tickets orders requests and reads, so that one read serves all who asked before it began.
	tickets int
}

type watch struct {
	turn   chan struct{}
	group  *fleet.Group
	covers int
}

func newRoom(groups []*fleet.Group, entries []*plan.Entry, refresh Refresh) *room {
	var bookings []placement.Booking
	for _, e := range entries {
		if e.Action != plan.Offline {
			bookings = append(bookings, placement.Booking{Item: planner.Item(e), Batch: e.Room.Batch, Grows: e.Findings.Has(plan.WillAutoscale)})
		}
	}
	r := &room{refresh: refresh, books: placement.NewBooks(groups, bookings), watches: map[fleet.Ref]*watch{}}
	for _, group := range groups {
		r.watches[group.Ref] = &watch{turn: make(chan struct{}, 1), group: group}
	}
	return r
}

func (r *room) with(use func(*placement.Books)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(r.books)
}

// read returns a reading of the group that began after this call did.
func (r *room) read(ctx context.Context, ref fleet.Ref) (*fleet.Group, error) {
	r.mu.Lock()
	if r.watches[ref] == nil {
		r.watches[ref] = &watch{turn: make(chan struct{}, 1), group: &fleet.Group{Ref: ref}}
	}
	r.tickets++
	w, ticket := r.watches[ref], r.tickets
	r.mu.Unlock()

	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if w.covers >= ticket {
		return w.group, nil
	}
	r.with(func(*placement.Books) { ticket = r.tickets })
	group, err := r.refresh(ctx, w.group)
	if err != nil {
		return nil, err
	}
	w.group, w.covers = group, ticket
	r.with(func(books *placement.Books) { books.Update(group) })
	return group, nil
}

func (r *room) confirm(ctx context.Context, e *plan.Entry) (verdict placement.Verdict, err error) {
	for _, group := range e.Room.Groups {
		if _, err := r.read(ctx, group); err != nil {
			return placement.Wait, err
		}
	}
	r.with(func(books *placement.Books) { verdict = books.Confirm(e.Ref) })
	return verdict, nil
}

// locate finds the node of a running VM. A node's list may lag, and a live move
// may outlast its operation, so it looks more than once.
func (a *attempt) locate(ctx context.Context) fleet.Seat {
	e := a.entry
	var groups []fleet.Ref
	arrived := a.vm.SameScheduling(e.After)
	if arrived {
		groups = e.Room.Groups
	}
	wentLive := arrived && e.Action == plan.Live
	if home := e.Room.Home; home != (fleet.Ref{}) && (!arrived || wentLive) && !slices.Contains(groups, home) {
		groups = append(slices.Clip(groups), home)
	}
	patience := 2 * time.Second
	if wentLive {
		patience = min(a.stepTimeout(), 5*time.Minute)
	}
	giveUp := time.Now().Add(patience)
	ctx, cancel := context.WithTimeout(ctx, a.stepTimeout())
	defer cancel()
	for pauses := wire.NewBackoff(200 * time.Millisecond); len(groups) > 0; {
		seat, lingers, err := a.look(ctx, groups)
		if err != nil || seat.Node != "" && !lingers || time.Now().After(giveUp) || wire.Sleep(ctx, pauses.NextBackOff()) != nil {
			return seat
		}
	}
	return fleet.Seat{}
}

// look finds the VM on a node that its affinities choose, and says whether it is
// still listed on another.
func (a *attempt) look(ctx context.Context, groups []fleet.Ref) (seat fleet.Seat, lingers bool, err error) {
	byName := slices.DeleteFunc(slices.Clone(a.vm.Affinities), func(af fleet.Affinity) bool { return fleet.Affinities{af}.UsesLabels() })
	for _, ref := range groups {
		group, err := a.room.read(ctx, ref)
		if err != nil {
			return seat, false, err
		}
		chosen := !a.vm.SameScheduling(a.entry.After) || slices.Contains(a.entry.Room.Groups, ref)
		for _, node := range group.Nodes {
			if !slices.ContainsFunc(node.Residents, func(r fleet.Resident) bool { return r.Ref == a.entry.Ref }) {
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
