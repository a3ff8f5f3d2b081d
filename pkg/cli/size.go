package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

type sizeOptions struct {
	selection selectionFlags
	want      wantFlags
	nodes     newNodeFlags
	owner     string
}

func (a *app) sizeCommand() *cobra.Command {
	o := &sizeOptions{}
	command := &cobra.Command{
		Use:   "size [VM...]",
		Short: "Say which nodes these VMs need, and what they cost",
		Long: `Say which and how many nodes these VMs need, for each zone and series, with the
cores to license. It compares the monthly price of the VMs as they are, with the
small series folded into one, and with overcommit, and ends with the migrate
command for its advice. It counts commitments, stopped VMs, and managed groups at
their largest, and uses none of the nodes that you have. It only reads.`,
		Example: `  soletenant size --all --projects acme-prod,acme-data
  soletenant size --filter labels.tier=db --min-node-cpu half \
      --group-policy migrate-within-node-group`,
		ValidArgsFunction: a.completeVMs,
		RunE:              func(command *cobra.Command, args []string) error { return a.size(command.Context(), o, args) },
	}
	o.selection.declare(command)
	flags := under(command, "Nodes")
	o.nodes.declare(flags)
	flags.Var(o.want.option(request.MinNodeCPUs, "N|half|measured", "half", "measured"), "min-node-cpu", "size with overcommit")
	flags.Var(parsedInto(&o.owner, "ID", fleet.ParseProject), "node-project", "project to own the nodes (default: one of the VMs')")
	o.want.declareConversion(command, &o.selection.convertFrom)
	o.selection.declareHALabel(command, "Partners", "label whose value is the VM's HA group")
	o.want.declareSpread(command, "Partners")
	o.want.declareNoSpread(command)
	declareAllowStop(command, &o.want.want.AllowStop)
	return command
}

func (a *app) size(ctx context.Context, o *sizeOptions, args []string) error {
	if !o.selection.selects(args) {
		return request.ErrNoSelection
	}
	want, err := o.want.resolve(a)
	if err != nil {
		return err
	}
	sel, err := o.selection.read(ctx, a, args, want)
	if err != nil {
		return err
	}
	sizing, err := a.workflow("").Size(ctx, sel, workflow.SizeRequest{
		Request: plan.Request{SpareNodes: o.nodes.spareNodes}, Buying: o.nodes.Buying, Owner: o.owner,
		Words: append(a.line.words(notForMigrate...), a.reportOptions().Flags...),
	})
	if err != nil {
		return err
	}
	if leftOut := len(sizing.LeftOut); leftOut > 0 && (a.format.named == report.CSV || a.format.projection != nil) {
		a.note(text.Count(leftOut, "VM") + " left out; --format table says why.")
	}
	return a.print(report.Size(sizing))
}

// notForMigrate are the flags that the advised command does without, or gets in another way. The others mean the same there.
var notForMigrate = []string{
	"format", "quiet", "details", "verbosity", "node-project",
	"state-dir", "configuration", "account", "impersonate-service-account", "billing-project",
}
