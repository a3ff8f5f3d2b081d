package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

type listOptions struct {
	selection selectionFlags
	view      report.View
	uri       bool
}

func (a *app) listCommand() *cobra.Command {
	o := &listOptions{}
	command := &cobra.Command{
		Use:   "list [VM...]",
		Short: "List VMs, their tenancy, and whether they could move",
		Long: `List VMs, their tenancy, and whether they could move to nodes of their series.
With no selection it lists all. To check against a particular group, use plan.
The CSV format is a batch file, ready for its targets to be filled in.`,
		Example: `  soletenant list
  soletenant list --filter labels.tier=db --format csv > fleet.csv
  soletenant list --sort-by zone,~name --format 'value(name,zone,tenancy)'`,
		ValidArgsFunction: a.completeVMs,
		RunE:              func(command *cobra.Command, args []string) error { return a.list(command.Context(), o, args) },
	}
	o.selection.declare(command)
	o.selection.declareOrder(command)
	declareView(command, &o.view)
	under(command, "Output").BoolVar(&o.uri, "uri", "print only each VM's URL")
	return command
}

func (a *app) list(ctx context.Context, o *listOptions, args []string) error {
	if o.uri && !slices.Contains([]report.Format{report.Table, report.JSON, report.YAML}, a.format.named) {
		return diag.BadInput("--uri goes with --format json or yaml only. In a projection, the field is selfLink.")
	}
	sel, err := o.selection.read(ctx, a, args, plan.Want{})
	if err != nil {
		return err
	}
	entries, err := a.workflow("").List(ctx, sel, o.selection.selects(args))
	if err != nil {
		return err
	}
	describe := report.List
	if o.uri {
		describe, entries = report.URIs, a.withoutMissing(entries)
	}
	document, err := describe(entries, o.view)
	if err != nil {
		return err
	}
	return a.print(document)
}

func (a *app) withoutMissing(entries []plan.LabelledEntry) (found []plan.LabelledEntry) {
	var missing []string
	for _, entry := range entries {
		if entry.ID == "" {
			missing = append(missing, entry.Name)
		} else {
			found = append(found, entry)
		}
	}
	if len(missing) > 0 {
		a.note("not found, and so left out: " + text.List(missing, 10) + ".")
	}
	return found
}
