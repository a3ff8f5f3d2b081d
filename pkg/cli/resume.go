package cli

import (
	"context"

	"github.com/spf13/cobra"
)

type resumeOptions struct {
	run         runFlags
	retryFailed bool
}

func (a *app) resumeCommand() *cobra.Command {
	o := &resumeOptions{}
	command := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Finish a run that was cut short",
		Long: `Finish a run that was cut short. It first brings up the VMs that the run left
down, then checks and moves those that were skipped. It leaves an unfinished
rollback to rollback, and deferred waves to apply. RUN is an id, "latest" or a
plan file; without one, it is the only unfinished run.`,
		Example: `  soletenant resume
  soletenant resume latest --retry-failed --max-failures 2
  soletenant resume plan.json --state-dir gs://acme-migrations/erp --take-over`,
		Args: takes(0, 1), Annotations: describesResources, ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error { return a.resume(command.Context(), o, args) },
	}
	flags := under(command, "Which VMs")
	flags.BoolVar(&o.retryFailed, "retry-failed", "also those whose move failed and was put back")
	a.declareTakeOver(command)
	declareRoomConsent(command, &o.run.granted)
	declareAllowStop(command, &o.run.granted.AllowStop)
	o.run.declarePace(command)
	o.run.declareHooks(command, true)
	return command
}

func (a *app) resume(ctx context.Context, o *resumeOptions, args []string) error {
	name, err := a.runNamed(append(args, "")[0])
	if err != nil {
		return err
	}
	return a.conclude(a.workflow(o.run.kubeContext).Resume(ctx, name, o.retryFailed, o.run.options(a)))
}
