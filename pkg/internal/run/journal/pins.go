package journal

import (
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file is about the pins with which a run steers VMs off their nodes.

func (t *Track) planEviction(e *plan.Entry, isOfDrain bool) {
	t.eviction, t.isOfDrain = e.Eviction, isOfDrain
	if e.Action.Moves() && e.OnlyUnpins() {
		// An earlier run has left the pin, and this one has taken it over.
		t.Seen, t.Changed = &Observation{Status: e.Status, Settings: e.Before, NodeLocation: e.NodeLocation}, true
	}
}

// concludeEviction leaves a rollback nothing to do but remove a pin, since it moves no VM back to its node.
// A VM that has given up a node for its partner does not get that back either.
func (t *Track) concludeEviction() {
	if !t.isOfDrain || t.Phase.Open() {
		return
	}
	t.Changed, t.pinHolds = t.WasSeenPinned(), t.pinHolds || t.Cause == PinStays
	// --skip-blocked leaves out a move, and does not make a pin that stays a success.
	t.Excused = t.Excused && (t.Direction == Back || !t.HasPin())
}

// IsOfDrain reports whether the VM is one of a run that empties nodes.
func (t Track) IsOfDrain() bool { return t.isOfDrain }

// WasSeenPinned reports whether the VM was last seen with the run's pin, be that one to remove or one to stay.
func (t Track) WasSeenPinned() bool {
	return t.eviction != nil && t.eviction.Pin != nil && t.Seen != nil && t.Seen.Settings.Affinities.Equal(t.eviction.Pin)
}

// HasPin reports whether the VM has been left with a pin that was meant to be removed.
func (t Track) HasPin() bool {
	return t.eviction.IsTemporary() && !t.Phase.Open() && t.WasSeenPinned() && t.Cause != Deleted
}

// AwaitsUnpin reports whether the VM has such a pin, which the run has not yet tried to remove.
func (t Track) AwaitsUnpin() bool {
	hasTried := t.Attempt != nil && t.Attempt.OnlyUnpins() && t.Outcome == Incomplete || t.Outcome == Failed
	return t.HasPin() && !t.Covered && !hasTried
}

// addPin lets the run that has last worked on a VM say whether it has a pin.
func (h *History) addPin(run *Run, e *plan.Entry) {
	subject, d := e.String(), e.Eviction
	track := run.tracks[subject]
	if d == nil || d.Pin == nil {
		return
	}
	mayBePinned := track.Phase.Open() || track.WasSeenPinned()
	hasUnpinned := e.OnlyUnpins() && !mayBePinned
	at := track.lastWrite()
	if at.Before(run.Began) {
		at = run.Began
	}
	if !mayBePinned && !hasUnpinned && track.lastWrite().IsZero() || at.Before(h.lastDrained[subject]) {
		return
	}
	h.lastDrained[subject] = at
	switch {
	case mayBePinned:
		h.Pins[subject] = fleet.Pin{
			Run: run.ID, VMID: e.ID, Affinities: d.Pin, Own: d.Own, From: d.From,
			Stays: d.PinStays, Holds: track.pinHolds, HasPartners: e.PartnerSets.AnyApart(), Beside: d.Beside,
		}
	case track.Seen != nil && track.Seen.Settings.Affinities.Equal(d.Own):
		delete(h.Pins, subject)
	}
}

// UnpinHasMoved reports whether the run has had to leave a pin on, because removing one had moved a VM.
func (r *Run) UnpinHasMoved() bool {
	for _, track := range r.tracks {
		if track.pinHolds {
			return true
		}
	}
	return false
}
