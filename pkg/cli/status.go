package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/report"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [RUN]",
		Short: "List the runs, or report one",
		Long: `List the runs, or report one, also while it is going. It reads only the journal,
so it needs no credentials. RUN is an id or "latest".`,
		Example: `  soletenant status
  soletenant status latest --format html > run.html`,
		Args: takes(0, 1), Annotations: describesResources, ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listRuns(command.Context())
			}
			run, err := a.workflow("").Status(command.Context(), args[0])
			if err != nil {
				return err
			}
			return a.print(report.Run(run, a.reportOptions()))
		},
	}
}

func (a *app) listRuns(ctx context.Context) error {
	if a.format == report.Terraform {
		return fleet.BadInput("--format terraform is for one run. Name it, such as `soletenant status latest`.")
	}
	listed, err := a.workflow("").Runs(ctx)
	if err != nil {
		return err
	}
	return a.print(report.Runs(listed, a.reportOptions()))
}
