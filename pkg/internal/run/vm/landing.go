package vm

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/drain"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file checks where a VM that was moved off its node has landed.

// mayStray reports whether the VM leaves its node, and could end where it should not.
// A pin keeps it off the emptied nodes, but does not keep a partner from coming to its new one.
func (m *mover) mayStray() bool {
	e := m.entry
	return e.Eviction != nil && (e.OnlyUnpins() || e.ReliesOnBestFit() || e.PartnerSets.AnyApart())
}

// checkEviction says if a VM has ended on an emptied node or a partner's.
func (m *mover) checkEviction(ctx context.Context) error {
	e := m.entry
	switch {
	case !m.mayStray() || m.vm == nil || m.vm.Status != fleet.Running:
		return nil
	case e.OnlyUnpins() && e.Node != "" && m.locate(ctx).Node == e.Node:
		return m.checkStayedApart(ctx)
	case e.OnlyUnpins():
		return m.checkResidence(ctx, "removing its pin")
	case e.Action == plan.Restart:
		return m.checkResidence(ctx, "its restart")
	}
	return m.checkResidence(ctx, "its move")
}

// checkResidence reads where the VM is after the event that may have moved it.
func (m *mover) checkResidence(ctx context.Context, event string) error {
	e, p := m.entry, m.Journal.Run().Plan
	residence := m.locate(ctx)
	if residence.Node == "" && len(e.Room.Groups) > 0 {
		return engine.Because(journal.NotOnNode, "after %s, it has not been seen on one of the nodes", event)
	}
	if e.OnlyUnpins() {
		m.nodes.unpinsMove.Store(true)
	}
	if p.Drain.Empties(residence.Group, residence.Node) {
		return engine.Because(journal.Returned, "%s put it on %s, which was to be empty", event, residence.Node)
	}
	partner, err := m.partnerBeside(ctx, m.setsKeptApart())
	if partner != "" {
		return engine.Because(journal.Returned, "%s put it on %s, beside its partner %s", event, residence.Node, partner)
	}
	return err
}

// checkStayedApart keeps an unpin, which has the last word on a VM, from passing one that is beside its partner.
func (m *mover) checkStayedApart(ctx context.Context) error {
	// A partner that was put back or has strayed says so in its own outcome.
	partners := drain.Without(m.setsKeptApart(), func(ref fleet.Ref) bool {
		outcome := m.Journal.Track(ref.String()).Outcome
		return outcome == journal.RolledBack || outcome == journal.Incomplete
	})
	partner, err := m.partnerBeside(ctx, partners)
	if partner != "" {
		return engine.Because(journal.Returned, "it is on %s, beside its partner %s", m.entry.Node, partner)
	}
	return err
}

// partnerBeside names one of the partners whose node the VM has come to share.
func (m *mover) partnerBeside(ctx context.Context, sets []plan.Set) (string, error) {
	if len(sets) == 0 {
		return "", nil
	}
	groups, err := m.readGroups(ctx)
	residences := fleet.Residences(groups)
	residences[m.entry.Ref] = m.locate(ctx)
	if drain.JoinedPartner(residences, m.entry, sets) == "" {
		return "", err
	}
	stillThere := drain.Without(sets, func(partner fleet.Ref) bool {
		return partner != m.entry.Ref && residences[partner] == residences[m.entry.Ref] && m.hasLeftItsNode(ctx, partner)
	})
	if partner := drain.JoinedPartner(residences, m.entry, stillThere); partner != "" {
		return partner, nil
	}
	return "", err
}

// hasLeftItsNode reads a VM that a node lists, since a list may keep one that has been stopped.
func (m *mover) hasLeftItsNode(ctx context.Context, ref fleet.Ref) bool {
	vm, err := m.Compute.VM(ctx, ref)
	return fleet.ClassOf(err) == fleet.NotFound || err == nil && !vm.Status.HoldsRoom()
}
