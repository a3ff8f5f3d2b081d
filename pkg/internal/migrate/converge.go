package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

var (
	errGone    = errors.New("the VM was deleted by someone else")
	errForeign = errors.New("someone else changed the VM's scheduling in mid-move")
	errRunning = errors.New("someone else started the VM in mid-move")
)

// read gets the VM once.
func (a *attempt) read(ctx context.Context, ref fleet.Ref) (*fleet.VM, error) {
	ctx, cancel := context.WithTimeout(ctx, a.stepTimeout())
	defer cancel()
	return a.Cloud.VM(ctx, ref)
}

// observe reads the VM until it is at rest.
func (a *attempt) observe(ctx context.Context) error {
	deadline := time.Now().Add(a.stepTimeout() + a.grace())
	// A VM that is taken for deleted is never started again, so one 404 is not enough.
	doubts := 3
	for pauses := wire.NewBackoff(200 * time.Millisecond); ; {
		vm, err := a.read(ctx, a.entry.Ref)
		switch {
		case fleet.ClassOf(err) == fleet.NotFound && doubts > 0:
			doubts--
			// An interrupted pause shows in the read that follows.
			_ = wire.Sleep(ctx, time.Second)
			continue
		case fleet.ClassOf(err) == fleet.NotFound, err == nil && vm.ID != a.entry.ID:
			return errGone
		case err != nil:
			return unknown("the VM could not be read", err)
		}
		a.vm = vm
		a.touched = a.touched || vm.Status != a.entry.Status && a.wrote() || !vm.Settings.Equal(a.entry.Before)
		if vm.Status.AtRest() {
			return nil
		}
		if time.Now().After(deadline) || wire.Sleep(ctx, pauses.NextBackOff()) != nil {
			return unknown("the VM did not come to rest", fmt.Errorf("it is %s", vm.Status))
		}
	}
}

// converge takes steps until the VM has the goal's settings and its own power
// state. It interrupts a running VM once at most, and only if allowed.
func (a *attempt) converge(ctx context.Context, goal fleet.Settings, mayInterrupt bool) error {
	// Each step is needed once; more means that something else is undoing them.
	const mostSteps = 8
	for range mostSteps {
		if !a.vm.Settings.Equal(goal) && !a.vm.Between(a.entry.Before, a.entry.After) {
			return errForeign
		}
		name, arrived := a.next(goal)
		interrupts := name == journal.Stop || name == journal.MoveLive
		switch {
		case arrived:
			return nil
		case interrupts && !mayInterrupt:
			return errRunning
		}
		if err := a.persist(ctx, a.stepFor(name, goal), goal); err != nil {
			return err
		}
		mayInterrupt = mayInterrupt && !interrupts
	}
	return errForeign
}

// persist takes one step, and again, under a new request id, after a finished
// failure that may pass.
func (a *attempt) persist(ctx context.Context, s vmStep, goal fleet.Settings) error {
	began := time.Now()
	pauses := wire.NewBackoff(500 * time.Millisecond)
	for tries := 1; ; tries++ {
		failure := a.perform(ctx, s.step)
		if isUnknown(failure) {
			return failure
		}
		if err := a.observe(ctx); err != nil {
			return err
		}
		if failure == nil {
			return a.readBack(ctx, s)
		}
		pause := pauses.NextBackOff()
		if !a.worthRepeating(fleet.ClassOf(failure), tries, time.Since(began)+pause) {
			return failure
		}
		a.repairs.Add(1)
		err := wire.Sleep(ctx, pause)
		a.repairs.Add(-1)
		if err = cmp.Or(a.observe(ctx), err); err != nil {
			return err
		}
		if name, _ := a.next(goal); name != s.name || !a.vm.Between(a.entry.Before, a.entry.After) {
			return nil
		}
	}
}

// worthRepeating is patient on the way back, and quick to turn round otherwise.
func (a *attempt) worthRepeating(class fleet.Class, tries int, spent time.Duration) bool {
	undoing := a.track().Cause != ""
	switch class {
	case fleet.Stockout:
		// A rollback can still return to its node, so it does not wait as long.
		return spent < a.stepTimeout() && (undoing || a.direction == journal.Back && spent < 2*time.Minute)
	case fleet.Stale:
		return tries < 6
	case fleet.NotReady, fleet.ServerFault, fleet.RateLimited:
		return spent < a.stepTimeout() && (undoing || tries < 3 && spent < time.Minute)
	}
	return false
}

// readBack holds an operation that reported success to its effect.
func (a *attempt) readBack(ctx context.Context, s vmStep) error {
	const rereads = 3
	for pause, tries := 250*time.Millisecond, 0; !s.shows(a.vm); pause, tries = 2*pause, tries+1 {
		if tries == rereads {
			return fmt.Errorf("%s reported success, but the VM reads %s with (%s)", s.name, a.vm.Status, a.vm.Settings)
		}
		// An interrupted pause shows in the read that follows.
		_ = wire.Sleep(ctx, pause)
		if err := a.observe(ctx); err != nil {
			return err
		}
	}
	return nil
}
