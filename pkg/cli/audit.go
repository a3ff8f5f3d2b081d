package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
)

type auditOptions struct {
	selection selectionFlags
	want      plan.Want
}

func (a *app) auditCommand() *cobra.Command {
	o := &auditOptions{}
	command := &cobra.Command{
		Use:   "audit [VM...]",
		Short: "Check that VMs are on nodes, and print the evidence",
		Long: `Check that VMs are on nodes, apart from their partners, and have room to start.
It prints each VM's physical server and licences, and the cores in use. It only
reads, and needs no journal. With no selection it covers the whole project. The
exit code is 4 if it finds a blocker.`,
		Example: `  soletenant audit --filter labels.tier=db --ha-group-label ha
  soletenant audit --on-node-group prod --format html > audit.html`,
		ValidArgsFunction: a.completeVMs,
		RunE:              func(command *cobra.Command, args []string) error { return a.audit(command.Context(), o, args) },
	}
	o.selection.declare(command)
	o.selection.declareHALabel(command, "Checks", "label whose value is the VM's HA group; no two of one may share a node")
	flags := under(command, "Checks")
	flags.BoolVar(&o.want.AllowUnchecked, "allow-unchecked", "pass although a VM's node could not be read")
	return command
}

func (a *app) audit(ctx context.Context, o *auditOptions, args []string) error {
	sel, err := o.selection.read(ctx, a, args, o.want)
	if err != nil {
		return err
	}
	result, err := a.workflow("").Audit(ctx, sel)
	if err != nil {
		return err
	}
	a.leftOff.Store(&result.LeftOff)
	if err := a.print(report.Audit(result.Audit)); err != nil {
		return err
	}
	return exitCodes[result.Verdict]
}
