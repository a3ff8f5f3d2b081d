package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/report"
)

func (a *app) listCommand() *cobra.Command {
	selection := &selectionFlags{}
	command := &cobra.Command{
		Use:   "list [VM...]",
		Short: "List VMs, their tenancy, and whether they could move",
		Long: `List VMs, their tenancy, and whether they could move to nodes of their series.
With no selection it lists all. To check against a particular group, use plan.
The CSV format is a batch file, ready for its targets to be filled in.`,
		Example: `  soletenant list
  soletenant list --filter labels.tier=db --format csv > fleet.csv`,
		ValidArgsFunction: a.completeVMs,
		RunE:              func(command *cobra.Command, args []string) error { return a.list(command.Context(), selection, args) },
	}
	selection.declare(command)
	selection.declareOrder(command)
	return command
}

func (a *app) list(ctx context.Context, selection *selectionFlags, args []string) error {
	sel, err := selection.read(ctx, a, args, plan.Want{})
	if err != nil {
		return err
	}
	entries, err := a.workflow("").List(ctx, sel, selection.selects(args))
	if err != nil {
		return err
	}
	return a.print(report.List(entries))
}
