package vm

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// takeUp learns where an earlier command left the VM.
func (m *mover) takeUp(ctx context.Context) {
	m.takenBy = m.History.WrittenBy[m.Subject]
	var failure error
	if left, inFlight := m.Track().InFlight(); inFlight {
		failure = m.Settle(ctx, m.stepLeft(left), left)
		if left.Name == plan.SetLabels && !engine.IsUnknown(failure) {
			// It is tried again after the checks.
			failure = nil
		}
	}
	if engine.IsUnknown(failure) {
		m.setback = failure
		return
	}
	track := m.Track()
	last, stepped := track.LastStep()
	mayHaveStopped := track.Power == journal.StoppedByUs || last.Name == plan.Stop && last.Error == ""
	mayBreakOff := track.Outcome == "" || !last.Concluded
	if mayBreakOff && mayHaveStopped && m.takenBy == "" {
		m.cutAfter = last.RequestID
	}
	err := m.observe(ctx)
	// A later run may have removed the pin that the step put on, and then no read will ever show it.
	isOverwritten := m.takenBy != "" && m.entry.Eviction.IsTemporary() && last.Name == plan.MoveLive
	if err == nil && stepped && last.Succeeded() && track.Phase != journal.Checking && !isOverwritten {
		err = m.readBack(ctx, last, byEarlierCommand)
	}
	switch {
	case err != nil:
	case !stepped && m.stoppedByALostStep(ctx):
		m.notePowerState(journal.StoppedByUs)
	case m.stoppedInOurPlace(ctx, last), m.stoppedByItsOwner(ctx):
		m.notePowerState(journal.AsFound)
	case track.Power == journal.StartedByUs && track.IsOut() && m.haltedByItself(ctx, false):
		m.notePowerState(journal.StoppedByUs)
		failure = errHalted
	case m.leftDownByALaterRun():
		m.takenBy, m.relayedAfter = "", last.RequestID
	}
	m.setback = cmp.Or(err, failure)
	// An undo is tried afresh, whatever became of its last step.
	if track.Phase == journal.Undoing && !engine.IsUnknown(m.setback) {
		m.setback = nil
	}
}

// leftDownByALaterRun reports whether a run that took this move over has died too, with the VM still down
// from our stop. Its writes then count as ours, since whoever starts the VM has to see the move through.
func (m *mover) leftDownByALaterRun() bool {
	if m.vm == nil || m.takenBy == "" || m.History.Claims[m.Subject].Reason != fleet.LeftMidway {
		return false
	}
	return m.power() == stoppedByUs && positionOf(m.vm.Settings, m.entry) != elsewhere
}
