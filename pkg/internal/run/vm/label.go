package vm

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file writes the label that remembers a VM's HA group.

func (m *mover) labelStep() engine.Step {
	return engine.Step{
		Name: plan.SetLabels, Scope: m.entry.ZonePlace(), Listed: true,
		Send: func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
			return m.Compute.SetLabel(ctx, m.vm, fleet.HAGroupLabel, m.entry.Relabel.To, intent)
		},
		Took: func(ctx context.Context) (bool, error) {
			err := m.observe(ctx)
			return !m.needsRelabelling(), err
		},
	}
}

// needsRelabelling is false for a label that someone else has written since the plan.
func (m *mover) needsRelabelling() bool {
	return m.entry.Relabel != nil && m.vm != nil && m.vm.Labels[fleet.HAGroupLabel] == m.entry.Relabel.From
}

// relabel comes once the VM has passed its checks. Its move stands whatever becomes of the label, and the result tells of that.
func (m *mover) relabel(ctx context.Context) {
	const mostTries = 3
	for try := 1; try <= mostTries && m.needsRelabelling(); try++ {
		m.notRelabelled = m.Perform(ctx, m.labelStep())
		if engine.IsUnknown(m.notRelabelled) {
			m.setback = m.notRelabelled
			return
		}
		// Someone has changed another label meanwhile, or the read was behind.
		if fleet.ClassOf(m.notRelabelled) != fleet.Stale || poll.Sleep(ctx, time.Duration(try)*time.Second) != nil || m.observe(ctx) != nil {
			return
		}
	}
}

func (m *mover) labelFindings() diag.Findings {
	if m.notRelabelled == nil || !m.needsRelabelling() {
		return nil
	}
	return diag.Findings{diag.New(diag.HAGroupLabel, diag.Warning,
		fmt.Sprintf("Its label %s was not changed: %v.", fleet.HAGroupLabel, strings.TrimSuffix(m.notRelabelled.Error(), ".")),
		"To change it yourself: `"+change.LabelCommand(m.entry)+"`")}
}

// labeller is the engine.Work of a VM that stays as it is, but for that label.
type labeller struct{ *mover }

// Inspect does not mind the VM's power state, since the label does not depend on that.
func (l labeller) Inspect(ctx context.Context) error {
	if err := l.observe(ctx); err != nil {
		return engine.Because(journal.Unreadable, "%v", err)
	}
	switch {
	case l.vm == nil:
		return engine.Blocked(journal.Deleted, plan.NotFoundFinding())
	case !l.needsRelabelling():
		return engine.ErrAlreadyThere
	case l.isEdited():
		return engine.Blocked(journal.SomeoneChanged, plan.DriftFinding(l.entry.Drift(l.vm), "It was not touched. Plan again."))
	}
	return nil
}

// isEdited reports whether someone has moved the VM since the plan, which makes it theirs.
func (l labeller) isEdited() bool { return l.vm != nil && !l.vm.Settings.Equal(l.entry.After) }

// Run writes the label, unless the run is being rolled back.
func (l labeller) Run(ctx context.Context) journal.Result {
	if l.Continues {
		l.settleLabel(ctx)
	} else {
		l.open(l.entry, l.Direction)
	}
	isRestoring := l.aim == Restore && l.Direction == journal.Forward
	if l.setback == nil && !isRestoring && !l.isEdited() {
		l.relabel(ctx)
	}
	switch {
	case l.setback != nil:
		// Nothing is down for it, so the run goes on.
		return journal.Result{Outcome: journal.Incomplete, Cause: engine.CauseOf(l.setback), Reason: l.setback.Error(), Unfinished: true}
	case l.vm == nil:
		return engine.Untouched(engine.Blocked(journal.Deleted, plan.NotFoundFinding()))
	}
	return journal.Result{Outcome: alreadyThere(l.Direction), Seen: l.observation(ctx), Findings: l.labelFindings()}
}

// settleLabel learns what became of a write that an earlier command left in flight.
func (l labeller) settleLabel(ctx context.Context) {
	l.setback = l.observe(ctx)
	if left, inFlight := l.Track().InFlight(); inFlight && l.setback == nil && l.vm != nil {
		if failure := l.Settle(ctx, l.labelStep(), left); engine.IsUnknown(failure) {
			l.setback = failure
			return
		}
		l.setback = l.observe(ctx)
	}
}
