package workflow

import (
	"cmp"
	"context"
	"maps"
	"math"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// The commands in this file look at runs, and change nothing.

// RunIDs lists the runs, oldest first.
func (w *Workflow) RunIDs(ctx context.Context) ([]string, error) {
	store, err := w.store(ctx)
	if err != nil {
		return nil, err
	}
	return store.List(ctx)
}

// Runs reads at least so many of the latest runs, or with 0 all. It gives them oldest first.
func (w *Workflow) Runs(ctx context.Context, latest int) ([]journal.Listed, error) {
	store, err := w.store(ctx)
	if err != nil {
		return nil, err
	}
	return store.LoadLatest(ctx, cmp.Or(latest, math.MaxInt))
}

// Status reads one run, also while it is going.
func (w *Workflow) Status(ctx context.Context, name RunName) (*journal.Run, error) {
	named, err := w.resolve(ctx, name, onlyLooks)
	if err != nil {
		return nil, err
	}
	return named.store.Load(ctx, named.id)
}

// Verify checks that everything is still as a run left it.
func (w *Workflow) Verify(ctx context.Context, name RunName) (Result, error) {
	run, err := w.Status(ctx, name)
	if err != nil {
		return Result{}, err
	}
	c, err := google.ConnectFor(ctx, w.Cloud, run.Plan, run.Plan.Pace)
	if err != nil {
		return Result{}, err
	}
	review := w.review(ctx, c, journal.Query{Own: run, About: run.Plan})
	result := Result{Run: run, Checks: map[string]plan.Check{}}
	for _, kind := range kinds {
		checks, err := kind.Verify(ctx, review)
		if err != nil {
			return Result{}, err
		}
		maps.Copy(result.Checks, checks)
	}
	var differs, isStranded bool
	for _, check := range result.Checks {
		differs, isStranded = differs || check.Differs(), isStranded || check.Stranded
	}
	result.LeftOff = leftOffByAnyone(ctx, review, run.Plan.VMs())
	result.Verdict = verdictOfChecks(differs, isStranded, result.LeftOff)
	return result, nil
}
