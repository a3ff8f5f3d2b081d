package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

type rollbackOptions struct {
	want        wantFlags
	run         runFlags
	only, waves []string
	deleteNodes bool
}

func (a *app) rollbackCommand() *cobra.Command {
	o := &rollbackOptions{}
	command := &cobra.Command{
		Use:   "rollback RUN",
		Short: "Put back what a run changed",
		Long: `Put back what a run changed, however old or incomplete the run. A rollback is
planned, checked and confirmed like a move, takes the waves in reverse, and
needs its own consent flags. It does not overwrite what someone has changed
since. If it is cut short, run it again. RUN is an id, "latest" or a plan file.`,
		Example: `  soletenant rollback latest --dry-run
  soletenant rollback 20270105-221500-k3f9 --only sql-1,sql-2
  soletenant rollback plan.json --wave 2`,
		Args: takes(1, 1), Annotations: describesResources, ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error { return a.rollback(command.Context(), o, args[0]) },
	}
	flags := under(command, "Plan")
	flags.Var(&flagValue{kind: "VM[,VM...]", set: func(value string) error {
		o.only = append(o.only, strings.Split(value, ",")...)
		return nil
	}}, "only", "put back only these VMs")
	flags.Var(wavesInto(&o.waves), "wave", "put back only these waves")
	flags.BoolVar(&o.deleteNodes, "delete-nodes",
		"then delete the nodes that the run bought, if they are empty and no stopped VM needs them")
	flags.BoolVar(&o.run.dryRun, "dry-run", "only show the plan")
	a.declareTakeOver(command)
	o.want.declareMethod(command, "restart, live or auto (default: auto for VMs that moved live, else restart)")
	o.want.declareStopConsent(command)
	o.want.declareAllowReplace(command)
	o.want.declareNoSpread(command)
	declareRoomConsent(command, &o.want.want.Consent)
	o.run.declarePace(command)
	o.run.declareHooks(command, true)
	return command
}

func (a *app) rollback(ctx context.Context, o *rollbackOptions, typed string) error {
	name, err := a.runNamed(typed)
	if err != nil {
		return err
	}
	o.run.granted = o.want.want.Consent
	asked := workflow.Rollback{Run: name, Waves: o.waves, Only: o.only, Consent: o.want.want, DeleteNodes: o.deleteNodes}
	return a.conclude(a.workflow(o.run.kubeContext).RollBack(ctx, asked, o.run.options(a)))
}
