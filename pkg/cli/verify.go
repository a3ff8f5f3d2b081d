package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify [RUN]",
		Short: "Check that everything is still as a run left it",
		Long: `Check that everything is still as a run left it: the same VMs, with the same
settings and power state. It only reads. The exit code is 4 if anything differs,
and 5 if a VM that the run left down or unknown is still not running. RUN is an
id, a plan file or "latest", the default.`,
		Example: `  soletenant verify
  soletenant verify 20270105-221500-k3f9 --format json`,
		Args: takes(0, 1), ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error {
			return a.verify(command.Context(), append(args, "latest")[0])
		},
	}
}

func (a *app) verify(ctx context.Context, typed string) error {
	name, err := a.runNamed(typed)
	if err != nil {
		return err
	}
	result, err := a.workflow("").Verify(ctx, name)
	if err != nil {
		return err
	}
	a.leftOff.Store(&result.LeftOff)
	options := a.reportOptions()
	options.Checks = result.Checks
	if err := a.printRun(result.Run, options); err != nil {
		return err
	}
	return exitCodes[result.Verdict]
}
