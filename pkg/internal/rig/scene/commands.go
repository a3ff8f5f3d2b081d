package scene

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// Plan is a dry run of Migrate.
func Plan(ctx context.Context, w *workflow.Workflow, r Request) (workflow.Result, error) {
	r.Options.DryRun = true
	return Migrate(ctx, w, r)
}

// Migrate plans a move, and runs it.
func Migrate(ctx context.Context, w *workflow.Workflow, r Request) (workflow.Result, error) {
	move := workflow.Move{Selection: r.Selected(), Buy: r.Buy, SpareNodes: r.SpareNodes}
	proposal, err := w.ProposeVMs(ctx, move, r.Options)
	if err != nil {
		return workflow.Result{}, err
	}
	return w.Run(ctx, proposal)
}

var latest = workflow.RunName{Typed: "latest"}

// RollBack puts back what the latest run changed.
func RollBack(ctx context.Context, w *workflow.Workflow, r Request) (workflow.Result, error) {
	return w.RollBack(ctx, workflow.Rollback{Run: latest, Consent: r.Want}, r.Options)
}

// Resume finishes the latest run.
func Resume(ctx context.Context, w *workflow.Workflow, r Request) (workflow.Result, error) {
	return w.Resume(ctx, latest, r.RetryFailed, r.Options)
}

// Verify checks the latest run.
func Verify(ctx context.Context, w *workflow.Workflow, _ Request) (workflow.Result, error) {
	return w.Verify(ctx, latest)
}

// Audit judges the selected VMs as they are.
func Audit(ctx context.Context, w *workflow.Workflow, r Request) (workflow.Result, error) {
	return w.Audit(ctx, r.Selected(), r.Since)
}
