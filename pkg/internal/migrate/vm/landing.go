package vm

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/planner"
)

// This file checks where a VM that was moved off its node has landed.

// checkDeparture says if a VM has ended on an emptied node or a partner's.
func (m *mover) checkDeparture(ctx context.Context) error {
	e := m.entry
	switch {
	case e.Lifts() && e.Node != "" && m.locate(ctx).Node == e.Node:
		return m.checkStayedApart(ctx)
	case e.Lifts():
		return m.checkSeat(ctx, "lifting its pin")
	case e.Reseats():
		return m.checkSeat(ctx, "its restart")
	case e.Departure == nil || e.HAGroup == "":
		return nil
	}
	// A pin keeps the VM off the emptied nodes, but a partner may have come to its new one since the gate.
	err := m.checkSeat(ctx, "its move")
	if !m.Continues && migrate.CauseOf(err) != journal.Returned {
		// The gate has only just looked, so a list that lags or fails is no reason for doubt.
		return nil
	}
	return err
}

// checkSeat reads where the VM is after the event that may have moved it.
func (m *mover) checkSeat(ctx context.Context, event string) error {
	e, p := m.entry, m.Journal.Run().Plan
	seat := m.locate(ctx)
	if seat.Node == "" && len(e.Room.Groups) > 0 {
		return migrate.Because(journal.NotOnNode, "after %s, it has not been seen on one of the nodes", event)
	}
	if e.Lifts() {
		m.nodes.liftsMove.Store(true)
	}
	if p.Emptying.Empties(seat.Group, seat.Node) {
		return migrate.Because(journal.Returned, "%s put it on %s, which was to be empty", event, seat.Node)
	}
	partner, err := m.partnerBeside(ctx, p.HAGroups[e.HAGroup])
	if partner != "" {
		return migrate.Because(journal.Returned, "%s put it on %s, beside its partner %s", event, seat.Node, partner)
	}
	return err
}

// checkStayedApart keeps a lift, which has the last word on a VM, from passing one that is beside its partner.
func (m *mover) checkStayedApart(ctx context.Context) error {
	partners := slices.Clone(m.Journal.Run().Plan.HAGroups[m.entry.HAGroup])
	// A partner that was put back or has strayed says so in its own outcome.
	partners = slices.DeleteFunc(partners, func(ref fleet.Ref) bool {
		outcome := m.Journal.Track(ref.String()).Outcome
		return outcome == journal.RolledBack || outcome == journal.Incomplete
	})
	partner, err := m.partnerBeside(ctx, partners)
	if partner != "" {
		return migrate.Because(journal.Returned, "it is on %s, beside its partner %s", m.entry.Node, partner)
	}
	return err
}

// partnerBeside names one of the partners whose node the VM has come to share.
func (m *mover) partnerBeside(ctx context.Context, partners []fleet.Ref) (string, error) {
	if len(partners) == 0 {
		return "", nil
	}
	groups, err := m.readGroups(ctx)
	seats := fleet.Seats(groups)
	seats[m.entry.Ref] = m.locate(ctx)
	return planner.JoinedPartner(seats, m.entry, partners), err
}
