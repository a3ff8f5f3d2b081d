package cli

import (
	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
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
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return a.listRuns()
			}
			run, err := a.readRun(args[0])
			if err != nil {
				return err
			}
			return a.print(report.Run(run, a.runOptions()))
		},
	}
}

func (a *app) readRun(name string) (*journal.Run, error) {
	store, err := a.store()
	if err != nil {
		return nil, err
	}
	id, err := store.Resolve(name)
	if err != nil {
		return nil, err
	}
	return store.Read(id)
}

func (a *app) listRuns() error {
	if a.format == report.Terraform {
		return fleet.BadInput("--format terraform is for one run. Name it, such as `soletenant status latest`.")
	}
	store, err := a.store()
	if err != nil {
		return err
	}
	ids, err := store.IDs()
	if err != nil {
		return err
	}
	listed := make([]report.Listed, len(ids))
	for i, id := range ids {
		listed[i].ID = id
		listed[i].Run, listed[i].Err = store.Read(id)
	}
	return a.print(report.Runs(listed, a.runOptions()))
}
