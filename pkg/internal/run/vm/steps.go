package vm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// A call sends one change. Its request is built from the latest read of the VM.
type call func(ctx context.Context, m *mover, goal fleet.Settings, intent transport.Intent) (fleet.Operation, error)

// calls has one for each row of change.Table that changes the settings or the power state.
var calls = map[plan.Step]call{
	plan.Stop: func(ctx context.Context, m *mover, _ fleet.Settings, intent transport.Intent) (fleet.Operation, error) {
		return m.Compute.Stop(ctx, m.entry.Ref, m.entry.DiscardLocalSSD(), intent)
	},
	plan.SetPlatform: func(ctx context.Context, m *mover, goal fleet.Settings, intent transport.Intent) (fleet.Operation, error) {
		return m.Compute.SetPlatform(ctx, m.entry.Ref, goal.MinCPUPlatform, intent)
	},
	plan.SetMachineType: func(ctx context.Context, m *mover, goal fleet.Settings, intent transport.Intent) (fleet.Operation, error) {
		return m.Compute.SetMachineType(ctx, m.entry.Ref, goal.Type, intent)
	},
	plan.SetScheduling: func(ctx context.Context, m *mover, goal fleet.Settings, intent transport.Intent) (fleet.Operation, error) {
		return m.Compute.SetScheduling(ctx, m.vm, goal, intent)
	},
	plan.MoveLive: func(ctx context.Context, m *mover, goal fleet.Settings, intent transport.Intent) (fleet.Operation, error) {
		m.before = m.vm
		return m.Compute.MoveLive(ctx, m.vm, goal.Affinities, intent)
	},
	plan.Start: func(ctx context.Context, m *mover, _ fleet.Settings, intent transport.Intent) (fleet.Operation, error) {
		return m.Compute.Start(ctx, m.entry.Ref, intent)
	},
}

// shows reports whether the VM has a change's effect.
func shows(vm *fleet.VM, row change.Change, goal fleet.Settings) bool {
	switch row.Step {
	case plan.Stop:
		return vm.Status == fleet.Stopped
	case plan.Start:
		return vm.Status == fleet.Running
	}
	return row.Made(vm.Settings, goal)
}

func (m *mover) step(row change.Change, goal fleet.Settings) engine.Step {
	e := m.entry
	s := engine.Step{
		Name: row.Step, Scope: e.ZonePlace(), Listed: true, Rescues: e.Action == plan.Restart && row.Step != plan.Stop,
		Queues: row.Step == plan.Stop || row.Step == plan.MoveLive,
		Send: func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
			return calls[row.Step](ctx, m, goal, intent)
		},
		Took: func(ctx context.Context) (bool, error) {
			// A VM that is gone ends the step too.
			if err := m.observe(ctx); err != nil || m.vm == nil {
				return true, err
			}
			ours, _ := m.Track().InFlight()
			if row.Step == plan.Stop && ours.Operation == "" && m.stoppedByAnother(ctx, ours) {
				return false, nil
			}
			return shows(m.vm, row, goal), nil
		},
		StillWanted: func() bool {
			s := m.situation()
			ours := s.power == asFound || s.power == stoppedByUs || s.power == startedByUs
			return ours && !s.edited && !s.takenOver
		},
	}
	if m.vm != nil {
		s.Timestamps = journal.TimestampsOf(m.vm)
	}
	if row.Step == plan.Stop {
		s.Grace = e.Grace()
	}
	return s
}

// stepLeft declares the step that an earlier command left in flight.
func (m *mover) stepLeft(left journal.Step) engine.Step {
	if left.Name == plan.Reserve {
		at := slices.IndexFunc(m.entry.Reserve, func(p plan.Promotion) bool { return p.Name == left.Detail })
		return m.reserveStep(m.entry.Reserve[at])
	}
	if left.Name == plan.SetLabels {
		return m.labelStep()
	}
	row, _ := change.Named(left.Name)
	s := m.step(row, m.Track().GoalOf(left))
	// Undoing a live move can take a restart. One that Google is known to have accepted is not made by sending it again.
	isToBeUndone := m.aim == Restore && m.Direction == journal.Forward && !m.entry.OnlyUnpins()
	s.OnlyWatched = left.Name == plan.MoveLive && left.Operation == "" && isToBeUndone
	return s
}

// persist takes one step, and again, under a new request id, after a finished failure that may pass.
func (m *mover) persist(ctx context.Context, row change.Change, goal fleet.Settings) (failure error) {
	began := time.Now()
	m.residence, m.checked = nil, false
	release := func() {}
	defer func() { release() }()
	for try := range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond, Within: m.StepTimeout()}) {
		release()
		if try > 1 {
			if err := m.observeAfterStep(ctx); err != nil || !m.stillNeeds(row, goal) {
				return err
			}
		}
		failure = m.Perform(ctx, m.step(row, goal))
		if engine.IsUnknown(failure) {
			return failure
		}
		if err := m.observeAfterStep(ctx); err != nil || m.vm == nil {
			return err
		}
		if failure == nil {
			last, _ := m.Track().LastStep()
			return m.readBack(ctx, last, byThisCommand)
		}
		if !m.worthRepeating(row.Step, fleet.ClassOf(failure), try, time.Since(began)) {
			return failure
		}
		release = m.HoldOthers()
	}
	return failure
}

// stillNeeds reports whether nobody has made a step needless, or wrong, during a pause.
func (m *mover) stillNeeds(row change.Change, goal fleet.Settings) bool {
	if m.vm == nil {
		return false
	}
	s := m.situation()
	next, needed := m.nextChange(goal)
	changedByOthers := s.power == stoppedByOthers || s.power == startedByOthers || s.edited && row.Step != plan.Start
	return needed && next.Step == row.Step && !changedByOthers
}

// worthRepeating is patient on the way back, and quick to turn round otherwise.
func (m *mover) worthRepeating(step plan.Step, class fleet.Class, tries int, spent time.Duration) bool {
	switch class {
	case fleet.Stockout:
		// A rollback can still start the VM on its node, so it does not wait as long.
		restoresFirst := m.aim == Restore && m.Direction == journal.Forward && m.refusedAsItWas == nil && !m.entry.ReliesOnBestFit()
		if restoresFirst || m.Direction == journal.Back && !m.Undoing() {
			return spent < 2*time.Minute
		}
		return m.Undoing()
	case fleet.Stale:
		// Only a live move sends a fingerprint. An earlier attempt's own write may be what the reads have yet to show.
		return step == plan.MoveLive && (tries < 6 || m.entry.Adopted)
	case fleet.NotReady, fleet.ServerFault, fleet.NotGoogles, fleet.RateLimited:
		return m.Undoing() || tries < 3 && spent < time.Minute
	}
	return false
}

// reserveStep has no undo: releasing an address could lose it for good.
func (m *mover) reserveStep(promotion plan.Promotion) engine.Step {
	region := m.entry.RegionPlace()
	return engine.Step{
		Name: plan.Reserve, Detail: promotion.Name, Scope: region,
		Send: func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
			return m.Compute.Reserve(ctx, m.entry.Ref, promotion.Name, promotion.ExternalIP, intent)
		},
		Took: func(ctx context.Context) (bool, error) {
			addresses, err := m.Compute.Addresses(ctx, region)
			return slices.ContainsFunc(addresses, func(reserved fleet.Address) bool { return reserved.Address == promotion.Address }), err
		},
		StillWanted: func() bool { return true },
	}
}

// reserve succeeds only once the address has been read back as reserved.
func (m *mover) reserve(ctx context.Context, promotion plan.Promotion) error {
	s := m.reserveStep(promotion)
	failure := m.Perform(ctx, s)
	if engine.IsUnknown(failure) {
		return failure
	}
	if reserved, err := s.Took(ctx); !reserved {
		return cmp.Or(failure, err, errors.New("address "+promotion.Address+" does not read back as reserved"))
	}
	return nil
}
