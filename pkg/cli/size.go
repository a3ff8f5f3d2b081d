package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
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
	return command
}

func (a *app) size(ctx context.Context, o *sizeOptions, args []string) error {
	if !o.selection.selects(args) {
		return errNoSelection
	}
	sel, err := o.selection.read(a, args, o.want.want)
	if err != nil {
		return err
	}
	c, look, subjects, err := a.find(ctx, sel, plan.DefaultPace())
	if err != nil {
		return err
	}
	if len(subjects) == 0 {
		return o.selection.matchedNothing(c.project)
	}
	var vms []*fleet.VM
	var missing []sizing.LeftOut
	o.Minimums = map[fleet.Ref]plan.Minimum{}
	for _, subject := range subjects {
		if vm := look.VMs[subject.Ref]; vm != nil {
			vms, o.Minimums[vm.Ref] = append(vms, vm), subject.Want.Minimum
		} else {
			missing = append(missing, sizing.LeftOut{Ref: subject.Ref, Reason: "it does not exist"})
		}
	}
	if err := look.Sizes(ctx, vms); err != nil {
		return err
	}
	var offered []string
	for _, types := range look.NodeTypes {
		for _, t := range types.Value {
			offered = append(offered, t.Name)
		}
	}
	if o.NodeType != "" && !slices.Contains(offered, o.NodeType) {
		return fleet.BadInput("the VMs' zones have no node type %s.%s `gcloud compute sole-tenancy node-types list` shows them.", o.NodeType, text.Suggest(o.NodeType, offered))
	}
	recommendations, leftOut := sizing.Recommend(look.Snapshot, vms, o.Options)
	if leftOut = append(leftOut, missing...); len(leftOut) > 0 && a.format == report.CSV {
		a.note(text.Count(len(leftOut), "VM") + " left out; --format table says why.")
	}
	return a.print(report.Size(recommendations, leftOut))
}
