package vm

import (
	"context"
	"errors"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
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
	return m.checkHealth(ctx, ctx, m.Direction)
}

var errHalted = engine.Because(journal.StartFailed, "it started, but stopped by itself before it had passed its checks")

// haltedByItself reports whether the VM has gone down since our start, and the operations show that nobody stopped it.
// If no command was watching, they also have to show that its guest did, and soon: its owner may have shut it down since.
func (m *mover) haltedByItself(ctx context.Context, wasWatched bool) bool {
	if m.vm == nil || m.vm.Status != fleet.Stopped || m.Track().Mark.StartedSince(m.vm) {
		return false
	}
	operations, err := m.Operations(ctx, m.entry.ZonePlace(), true)
	if err != nil {
		// A guest that goes down before its boot has ended is far likelier to have failed than to have been stopped.
		last, _ := m.Track().LastRunAt(journal.After)
		return wasWatched && (last.Hook == journal.Boot || last.Hook == journal.Settle)
	}
	_, wasStopped := fleet.StopSinceLastStart(m.vm, operations)
	byGuest := slices.ContainsFunc(fleet.OperationsOn(m.vm.Ref, m.vm.LastStart, operations), func(o fleet.Operation) bool {
		return o.Type == fleet.GuestStopOperation && o.Accepted.Sub(m.vm.LastStart) <= m.HealthTimeout
	})
	return !wasStopped && (wasWatched || byGuest)
}

// checkHealth reads the VM again afterwards, unless the last check has only just seen it run.
func (m *mover) checkHealth(ctx, waitCtx context.Context, direction journal.Direction) error {
	ranFromOurStart := m.power() == startedByUs
	notHealthy := m.CheckHealth(waitCtx, m.vm, direction)
	last, _ := m.Track().LastRunAt(journal.After)
	if ctx.Err() != nil || notHealthy == nil && last.Hook != journal.HealthCheck && m.entry.Eviction == nil {
		return notHealthy
	}
	if err := m.observe(ctx); err != nil {
		return err
	}
	if ranFromOurStart && (!m.turnedBack || m.Undoing()) && m.haltedByItself(ctx, true) {
		m.notePowerState(journal.StoppedByUs)
		return errHalted
	}
	if step, _ := m.Track().LastStep(); errors.Is(notHealthy, guard.ErrBootFailed) && step.Name == plan.Start && m.power() == startedByOthers {
		// A crash can hide whose start it was. That matters little for a guest which serves nobody.
		m.notePowerState(journal.StartedByUs)
	}
	return notHealthy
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
	switch err := m.checkHealth(ctx, waitCtx, direction); engine.CauseOf(err) {
	case journal.Unhealthy:
		m.putBackUnhealthy = err
	case journal.StartFailed:
		m.setback = err
	}
}
