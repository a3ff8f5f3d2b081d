package journal

import (
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// This file is about the pins with which a run steers VMs off their nodes.

func (t *Track) planDeparture(e *plan.Entry) {
	t.departure = e.Departure
	if e.Action.Moves() && e.Lifts() {
		// An earlier run has left the pin, and this one has taken it over.
		t.Seen, t.Changed = &Observation{Status: e.Status, Settings: e.Before, Whereabouts: e.Whereabouts}, true
	}
}

// concludeDeparture leaves a rollback nothing to do but lift a pin, since it moves no VM back to its node.
func (t *Track) concludeDeparture() {
	if t.departure == nil || t.Phase.Open() {
		return
	}
	t.Changed = t.wasSeenPinned()
	// --skip-blocked leaves out a move, and does not make a pin that stays a success.
	t.Excused = t.Excused && (t.Direction == Back || !t.HasPin())
}

func (t Track) wasSeenPinned() bool {
	return t.departure.Pin != nil && t.Seen != nil && t.Seen.Settings.Affinities.Equal(t.departure.Pin)
}

// HasPin reports whether the VM has been left with a pin that was meant to be lifted.
func (t Track) HasPin() bool {
	return t.departure.IsTemporary() && !t.Phase.Open() && t.wasSeenPinned() && t.Cause != Deleted
}

// AwaitsLift reports whether the VM has such a pin, which the run has not yet tried to lift.
func (t Track) AwaitsLift() bool {
	hasTried := t.Attempt != nil && t.Attempt.Lifts() && t.Outcome == Incomplete || t.Outcome == Failed
	return t.HasPin() && !t.Covered && !hasTried
}

func (h *History) addPin(e *plan.Entry, track *Track) {
	if d := e.Departure; d.IsTemporary() && (track.HasPin() || track.Phase.Open()) {
		pin := fleet.Pin{VMID: e.ID, Affinities: d.Pin, Own: d.Own, From: d.From, Holds: track.Cause == PinStays}
		h.Pins[e.String()] = append(h.Pins[e.String()], pin)
	}
}
