package vm

import (
	"context"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// causeWords explain the causes that a read shows, rather than an error.
var causeWords = map[journal.Cause]string{
	journal.SomeoneStarted: "someone else started the VM in mid-move",
	journal.SomeoneStopped: "someone has stopped it since",
	journal.SomeoneChanged: "someone else changed the VM's settings in mid-move",
	journal.Deleted:        "the VM was deleted by someone else",
	journal.NoEffect:       "a step reported success, but had no effect",
	journal.PinStays:       "it has been pinned away again",
	journal.RollbackAsked:  "the run was rolled back",
	journal.Interrupted:    "the run ended before its move took effect",
}

// explain gives the error behind a cause.
func (m *mover) explain(cause journal.Cause) error {
	switch {
	case engine.CauseOf(m.setback) == cause:
		return m.setback
	case cause == journal.Interrupted && m.Track().Phase == journal.Checking:
		return engine.Because(cause, "the run ended before it was checked")
	case cause == journal.AnotherRun:
		return engine.Because(cause, "run %s has worked on it since", m.takenBy)
	}
	return engine.Because(cause, "%s", causeWords[cause])
}

// reason tells the story of an attempt that did not go as asked.
func (m *mover) reason(end decision, s situation) string {
	if end.cause == "" {
		return ""
	}
	track := m.Track()
	if s.fellBack && end.cause == journal.StartFailed && end.outcome == journal.Incomplete {
		return "it runs on the target, since with its old settings " + m.refusedAsItWas.Error()
	}
	if track.Phase != journal.Undoing || end.outcome == journal.Unchanged {
		return m.explain(end.cause).Error()
	}
	parts := []string{strings.TrimSuffix(track.UndoReason, ".")}
	switch {
	case m.setback != nil:
		parts = append(parts, "on the way back, "+m.setback.Error())
	case end.cause != track.UndoCause:
		parts = append(parts, m.explain(end.cause).Error())
	case s.power == startedByOthers && !m.turnedBack:
		parts = append(parts, "it has been started since")
	case m.putBackUnhealthy != nil:
		parts = append(parts, "once it was put back, "+m.putBackUnhealthy.Error())
	}
	return strings.Join(parts, "; and ")
}

// result reports the VM as it was last read.
func (m *mover) result(ctx context.Context, end decision, s situation) journal.Result {
	result := journal.Result{Outcome: end.outcome, Cause: end.cause, Reason: m.reason(end, s), Unfinished: end.unfinished}
	if end.cause == journal.Deleted {
		result.Findings = diag.Findings{plan.NotFoundFinding()}
	}
	if m.vm == nil {
		return result
	}
	if end.outcome.Stranded() {
		result.Seen = &journal.Observation{Status: m.vm.Status, Settings: m.vm.Settings.Like(m.entry.After), ExternalIPs: m.vm.ExternalIPs}
		return result
	}
	result.Seen = m.observation(ctx)
	// Settings that someone else has written are not the run's to put back.
	ours := slices.ContainsFunc(m.ourSettings(), func(settings fleet.Settings) bool { return !settings.Equal(m.entry.Before) })
	result.NothingToPutBack = m.Direction == journal.Forward && (!ours || s.position == atBefore)
	if m.before != nil && s.power != stoppedByOthers {
		result.Findings = sideEffects(m.entry, m.before, m.vm)
	}
	result.Findings = append(result.Findings, m.labelFindings()...)
	return result
}

func (m *mover) observation(ctx context.Context) *journal.Observation {
	seen := &journal.Observation{Status: m.vm.Status, Settings: m.vm.Settings.Like(m.entry.After), ExternalIPs: m.vm.ExternalIPs}
	if m.vm.Status == fleet.Running {
		seen.NodeLocation = plan.At(m.locate(ctx))
	}
	return seen
}

func sideEffects(e *plan.Entry, before, after *fleet.VM) diag.Findings {
	fields := slices.DeleteFunc(gce.SideEffects(before, after), func(field string) bool { return field == "machineType" && e.Converts() })
	if len(fields) == 0 {
		return nil
	}
	return diag.Findings{{Code: diag.SideEffect, Severity: diag.Warning,
		Message: "Besides what was asked, the VM now differs in: " + strings.Join(fields, ", ") + ".",
		Remedy:  "Unless someone else changed these during the move, restore them by hand."}}
}
