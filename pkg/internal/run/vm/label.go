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
	for try := 1; try <= mostTries && m.needsRelabelling() && m.power() != stoppedByOthers; try++ {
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
	command := change.Move{Action: m.entry.Action, Running: true, Relabel: m.entry.Relabel}.Commands(m.entry)
	return diag.Findings{diag.New(diag.HAGroupLabel, diag.Warning,
		fmt.Sprintf("Its label %s was not changed: %v.", fleet.HAGroupLabel, strings.TrimSuffix(m.notRelabelled.Error(), ".")),
		"To change it yourself: `"+command[len(command)-1]+"`")}
}
