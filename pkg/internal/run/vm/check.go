package vm

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// check sees that a VM which is as asked is also well.
func (m *mover) check(ctx context.Context) error {
	if m.entry.Action == plan.Offline {
		return nil
	}
	if m.entry.OnlyUnpins() {
		// A VM that an unpin has led astray is pinned away at once.
		if err := m.checkEviction(ctx); err != nil {
			return err
		}
	}
	if err := m.checkIsWell(ctx); err != nil {
		return err
	}
	// This comes last, since a partner may arrive during a long health check.
	return m.checkEviction(ctx)
}

func (m *mover) checkIsWell(ctx context.Context) error {
	switch {
	case m.entry.Action == plan.Live && len(m.entry.Room.Groups) > 0 && m.locate(ctx).Node == "":
		return engine.Because(journal.NotOnNode, "it has its new affinities, but has not been seen on one of the nodes")
	case m.Withheld.HealthCheck:
		return engine.Because(journal.HooksMissing, "it is running, but its health is unchecked; give --health-check or --no-hooks")
	case !m.Guards.Checks():
		return nil
	}
	ranFromOurStart := m.power() == startedByUs
	notHealthy := m.checkHealth(ctx, ctx, m.Direction)
	if ranFromOurStart && !m.turnedBack && !engine.IsUnknown(notHealthy) && m.haltedByItself(ctx) {
		m.notePowerState(journal.StoppedByUs)
		return engine.Because(journal.StartFailed, "it started, but stopped by itself during the health check")
	}
	return notHealthy
}

// haltedByItself reports whether the VM has gone down since our start, and the operations show that nobody stopped it.
func (m *mover) haltedByItself(ctx context.Context) bool {
	if m.vm == nil || m.vm.Status != fleet.Stopped || m.Track().Mark.StartedSince(m.vm) {
		return false
	}
	operations, err := m.Operations(ctx, m.entry.ZonePlace(), true)
	_, wasStopped := fleet.StopSinceLastStart(m.vm, operations)
	return err == nil && !wasStopped
}

// checkHealth reads the VM again afterwards, since the wait may have been long.
func (m *mover) checkHealth(ctx, waitCtx context.Context, direction journal.Direction) error {
	notHealthy := m.CheckHealth(waitCtx, m.vm, direction)
	if ctx.Err() != nil {
		return notHealthy
	}
	return cmp.Or(m.observe(ctx), notHealthy)
}

func (m *mover) checkPutBack(ctx context.Context) {
	m.checked = true
	m.CountFailure()
	m.EndRepair()
	waitCtx, cancel := m.UntilRunEnds(ctx)
	defer cancel()
	direction := journal.Back
	if m.Direction == journal.Back {
		direction = journal.Forward
	}
	if err := m.checkHealth(ctx, waitCtx, direction); engine.CauseOf(err) == journal.Unhealthy {
		m.putBackUnhealthy = err
	}
}
