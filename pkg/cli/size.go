package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/report"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/sizing"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

type sizeOptions struct {
	selection selectionFlags
	want      wantFlags
	sizing.Options
}

func (a *app) sizeCommand() *cobra.Command {
	o := &sizeOptions{Options: sizing.Options{Policy: fleet.DefaultPolicy}}
	command := &cobra.Command{
		Use:   "size [VM...]",
		Short: "Say which and how many nodes these VMs need",
		Long: `Say which and how many nodes these VMs need, for each zone and series, with the
cores to license and the gcloud commands that would create them. Stopped VMs
count too. It only reads.`,
		Example: `  soletenant size --all
  soletenant size --filter labels.tier=db --min-node-cpu half \
    --group-policy migrate-within-node-group`,
		ValidArgsFunction: a.completeVMs,
		RunE:              func(command *cobra.Command, args []string) error { return a.size(command.Context(), o, args) },
	}
	o.selection.declare(command)
	under(command, "Nodes", func(flags *pflag.FlagSet) {
		policy := choiceInto(&o.Policy, "POLICY", fleet.DefaultPolicy, fleet.RestartInPlace, fleet.MigrateWithinGroup)
		flags.Var(parsedInto(&o.NodeType, "TYPE", request.ParseName), "node-type", "node type (default: the cheapest for each series)")
		flags.Var(o.want.option(request.MinNodeCPUs, "N|half", "half"), "min-node-cpu", "size with overcommit; N is brought into each VM's legal range")
		flags.Var(&flagValue{kind: policy.kind, choices: policy.choices, set: func(value string) error { return policy.set(strings.ReplaceAll(value, "-", "_")) }},
			"group-policy", "default, restart-in-place, or migrate-within-node-group, which holds nodes back")
	})
	o.selection.declareHALabel(command, "Partners", "label whose value is the VM's HA group")
	o.want.declareSpread(command, "Partners", "count the nodes, or groups, that keep partners apart")
	declareAllowStop(command, &o.want.want.AllowStop)
	return command
}

func (a *app) size(ctx context.Context, o *sizeOptions, args []string) error {
	if !o.selection.selects(args) {
		return request.ErrNoSelection
	}
	sel, err := o.selection.read(ctx, a, args, o.want.want)
	if err != nil {
		return err
	}
	if sel.HALabel != "" && !o.want.want.Spread {
		a.note("without --ha-spread, the count lets partners share a node.")
	}
	recommendations, leftOut, err := a.workflow("").Size(ctx, sel, o.Options)
	if err != nil {
		return err
	}
	if len(leftOut) > 0 && (a.format.named == report.CSV || a.format.projection != nil) {
		a.note(text.Count(len(leftOut), "VM") + " left out; --format table says why.")
	}
	return a.print(report.Size(recommendations, leftOut))
}
