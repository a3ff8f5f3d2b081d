package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/plan"
)

type resumeOptions struct {
	run         runFlags
	retryFailed bool
	granted     plan.Consent
}

func (a *app) resumeCommand() *cobra.Command {
	o := &resumeOptions{}
	command := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Finish a run that was cut short",
		Long: `Finish a run that was cut short. It first brings up the VMs that the run left
down, then checks and moves those that were skipped. It leaves an unfinished
rollback to rollback. RUN is an id or "latest"; without one, it is the only
unfinished run.`,
		Example: `  soletenant resume
  soletenant resume latest --retry-failed --max-failures 2`,
		Args: takes(0, 1), Annotations: describesResources, ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error { return a.resume(command.Context(), o, args) },
	}
	under(command, "Which VMs", func(flags *pflag.FlagSet) {
		flags.BoolVar(&o.retryFailed, "retry-failed", false, "also those whose move failed and was put back")
	})
	declareAllowUnchecked(command, &o.granted.AllowUnchecked)
	declareAllowStop(command, &o.granted.AllowStop)
	o.run.declarePace(command)
	o.run.declareHooks(command, true)
	return command
}

func (a *app) resume(ctx context.Context, o *resumeOptions, args []string) error {
	options := o.run.options(a)
	options.Granted = o.granted
	return a.conclude(a.workflow(o.run.kubeContext).Resume(ctx, append(args, "")[0], o.retryFailed, options))
}
