package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

func (a *app) statusCommand() *cobra.Command {
	var view report.View
	command := &cobra.Command{
		Use:   "status [RUN]",
		Short: "List the runs, or report one",
		Long: `List the runs, or report one, also while it is going. It reads only the journal,
which needs no credentials unless it is in a bucket. RUN is an id, "latest" or a
plan file.`,
		Example: `  soletenant status
  soletenant status latest --format html > run.html
  soletenant status latest --sort-by ~downtimeSeconds --limit 10`,
		Args: takes(0, 1), Annotations: describesResources, ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listRuns(command.Context(), view)
			}
			run, err := a.readRun(command.Context(), args[0])
			if err != nil {
				return err
			}
			document, err := report.RunInView(run, a.reportOptions(), view)
			if err != nil {
				return err
			}
			return a.print(document)
		},
	}
	declareView(command, &view)
	return command
}

func (a *app) readRun(ctx context.Context, typed string) (*journal.Run, error) {
	name, err := a.runNamed(typed)
	if err != nil {
		return nil, err
	}
	return a.workflow("").Status(ctx, name)
}

func (a *app) listRuns(ctx context.Context, view report.View) error {
	if a.format.named == report.Terraform {
		return diag.BadInput("--format terraform is for one run. Name it, such as `soletenant status latest`.")
	}
	latest := view.Limit
	if len(view.SortBy) > 0 {
		latest = 0
	}
	listed, err := a.workflow("").Runs(ctx, latest)
	if err != nil {
		return err
	}
	document, err := report.Runs(listed, a.reportOptions(), view)
	if err != nil {
		return err
	}
	return a.print(document)
}
