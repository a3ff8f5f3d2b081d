package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// awaitOwnBoot keeps a guest that an earlier attempt has started from being stopped in its boot, since it may be installing updates.
// It reports whether it had to wait.
func (a *Attempt) awaitOwnBoot(ctx context.Context) (waited bool, err error) {
	checksBoots := slices.ContainsFunc(a.Guards, func(g guard.Guard) bool { return g.Name == journal.Boot })
	if a.Action != plan.Restart || a.begun || a.isPastOwnBoot || !checksBoots || !a.isOutItself() {
		return false, nil
	}
	vm, err := a.Compute.VM(ctx, a.Ref())
	if err != nil {
		return false, Because(journal.Unreadable, "the VM could not be read: %v", err)
	}
	if vm.Status != fleet.Running {
		return false, nil
	}
	ctx, cancel := a.UntilRunEnds(ctx)
	defer cancel()
	began := time.Now()
	notice := time.AfterFunc(clearanceLasts, func() { a.LogWait("waiting for its boot to end") })
	defer notice.Stop()
	switch err := a.watchBoot(ctx, vm); {
	case errors.Is(err, guard.ErrStillBooting):
		return true, Because(journal.NotApproved, "%w; --skip-check boot would stop it anyway", err)
	case CauseOf(err) == journal.Interrupted:
		return true, err
	}
	a.isPastOwnBoot = true
	return time.Since(began) > clearanceLasts, nil
}

// watchBoot does not wait for the VM to serve, since it may be on its way back because it does not.
func (a *Attempt) watchBoot(ctx context.Context, vm *fleet.VM) error {
	about := a.detailsAfterStart(vm, a.Direction)
	about.HasHook, about.Baseline.Served = false, nil
	for _, g := range a.Guards {
		if g.Name != journal.Boot && g.Name != journal.Settle || g.Applies != nil && !g.Applies(about) {
			continue
		}
		report, err := g.After(ctx, about)
		if err != nil {
			return &Failure{Cause: causeOfGuard(ctx, journal.After), Err: err}
		}
		about.HasEvidence = !report.Inconclusive
	}
	return nil
}
