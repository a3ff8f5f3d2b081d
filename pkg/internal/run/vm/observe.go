package vm

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// observe reads the VM until it is at rest, or gone.
func (m *mover) observe(ctx context.Context) error {
	// A VM that is taken for deleted is never started again, so one 404 is not enough.
	const doubtFor = 3 * time.Second
	var missingSince time.Time
	state := "not found"
	for range poll.Tries(ctx, poll.Schedule{First: 200 * time.Millisecond, Within: m.StepTimeout() + m.entry.Grace()}) {
		vm, err := m.Compute.VM(ctx, m.entry.Ref)
		missing := fleet.ClassOf(err) == fleet.NotFound
		if missing && missingSince.IsZero() {
			missingSince = time.Now()
		}
		switch {
		case missing && time.Since(missingSince) < doubtFor:
			continue
		case missing, err == nil && vm.ID != m.entry.ID:
			m.vm = nil
			return nil
		case err != nil:
			return engine.Unknown("the VM could not be read", err)
		}
		m.accept(vm)
		if vm.Status.AtRest() {
			return nil
		}
		missingSince, state = time.Time{}, string(vm.Status)
	}
	return engine.Unknown("the VM did not come to rest", fmt.Errorf("it is %s", state))
}

// accept makes a read the latest. A finished write outranks one that does not show it yet.
func (m *mover) accept(vm *fleet.VM) {
	switch {
	case m.assumed == nil:
	case vm.Status == fleet.Running, !change.Between(vm.Settings, m.entry.Before, m.entry.After):
		// The read is of a later moment than the write.
		m.assumed = nil
	default:
		vm.Settings = *m.assumed
	}
	m.vm, m.LastStart = vm, vm.LastStart
}

// sender says which command sent a step.
type sender bool

const (
	byThisCommand    sender = true
	byEarlierCommand sender = false
)

const (
	// whileDownPatience is how long a VM is kept down for a read to show its new settings.
	// The read that shows its start will show them too.
	whileDownPatience = 30 * time.Second
	// leastPatience is how long reads are given to show an operation that ended long ago.
	leastPatience = 10 * time.Second
)

// readBack keeps reading until the VM shows a step that has succeeded, or shows what became of its effect.
func (m *mover) readBack(ctx context.Context, step journal.Step, sentBy sender) error {
	row, _ := change.Named(step.Name)
	if step.Name.IsAside() {
		return nil
	}
	goal := m.Track().GoalOf(step)
	// Later reads are to be judged as they come.
	assumed := m.assumed
	if row.Copy != nil {
		m.assumed = nil
	}
	keepsDown := row.Copy != nil && m.entry.Action == plan.Restart
	patience := m.StepTimeout() - time.Since(step.Ended)
	if step.Late {
		// It may have ended at any moment since it began.
		patience = m.StepTimeout() - time.Since(step.Began)
	}
	longAgo := sentBy == byEarlierCommand && patience <= 0
	switch {
	case longAgo:
		patience = min(m.StepTimeout(), leastPatience)
	case keepsDown:
		patience = min(patience, whileDownPatience)
	}
	began := time.Now()
	for try := range poll.Tries(ctx, poll.Schedule{First: 250 * time.Millisecond, Within: max(patience, time.Nanosecond)}) {
		if try > 1 {
			if err := m.observe(ctx); err != nil {
				return err
			}
		}
		if m.vm == nil {
			return nil
		}
		if settled, err := m.judgeRead(ctx, step, goal, sentBy); settled {
			return err
		}
		// The list is long, so it is read only when a lag seems less and less likely.
		if step.Name == plan.Stop && time.Since(began) > 2*time.Second && m.startedByAnother(ctx, step) {
			m.notePowerState(journal.StartedByOthers)
			return nil
		}
	}
	if ctx.Err() != nil {
		return engine.Unknown(string(step.Name)+" was not read back", ctx.Err())
	}
	m.Record(journal.Record{Kind: journal.Doubted})
	switch {
	case longAgo && step.Name == plan.Stop:
		m.stopInDoubt = true
	case longAgo && step.Name == plan.Start:
		m.notePowerState(journal.StoppedByUs)
	case longAgo:
	case keepsDown:
		m.assumed = new(row.Copy(*cmp.Or(assumed, &m.vm.Settings), goal))
		m.vm.Settings = *m.assumed
	default:
		return engine.Unknown(string(step.Name)+" has finished, but does not show",
			fmt.Errorf("the VM still reads %s with (%s)", m.vm.Status, m.vm.Settings))
	}
	return nil
}

// judgeRead reports whether the latest read is of a moment after the step. The error says that the step's effect did not last.
func (m *mover) judgeRead(ctx context.Context, step journal.Step, goal fleet.Settings, sentBy sender) (settled bool, err error) {
	row, _ := change.Named(step.Name)
	vm, track := m.vm, m.Track()
	startedSince := step.Mark().StartedSince(vm)
	if step.Name != plan.Start {
		started := startedSince || track.Power == journal.StartedByOthers
		overwritten := row.Copy != nil && !change.Between(vm.Settings, m.entry.Before, m.entry.After)
		return shows(vm, row, goal) || started || overwritten, nil
	}
	stoppedSince := vm.LastStop.After(cmp.Or(step.Before.LastStop, step.Began))
	switch {
	case track.Power == journal.StoppedByUs:
		// An earlier read has found that the start did not hold.
		return true, nil
	case vm.Status == fleet.Running && sentBy == byThisCommand:
		m.notePowerState(journal.StartedByUs)
		return true, nil
	case vm.Status != fleet.Stopped:
		return true, nil
	case !startedSince && !stoppedSince:
		return false, nil
	case startedSince && sentBy == byEarlierCommand, m.stoppedByAnotherSince(ctx, step):
		// It came up, and what has happened since is its owner's business.
		return true, nil
	}
	m.notePowerState(journal.StoppedByUs)
	return true, engine.Because(journal.StartFailed, "start reported success, but the VM has stopped again")
}

// notePowerState records who is behind the power state that the latest read shows.
func (m *mover) notePowerState(power journal.Power) {
	m.Record(journal.Record{Kind: journal.PowerObserved, Power: power, Timestamps: journal.TimestampsOf(m.vm)})
}
