package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

type applyOptions struct {
	asked  workflow.Application
	run    runFlags
	digest string
}

func (a *app) applyCommand() *cobra.Command {
	o := &applyOptions{}
	command := &cobra.Command{
		Use:   "apply PLAN",
		Short: "Run a saved plan, and nothing else",
		Long: `Run a saved plan, and nothing else. Every VM is checked again first: one that
has changed since is blocked, and one that is already as asked is unchanged.

With --wave only those waves are checked and run, and the others are deferred.
From then on, each apply of the plan continues that run.`,
		Example: `  soletenant apply plan.json
  soletenant apply plan.json --expect-digest sha256:4f1c... --quiet
  soletenant apply plan.json --wave 1 --state-dir gs://acme-migrations/erp
  soletenant apply plan.json --recover`,
		Args: takes(1, 1), Annotations: describesResources,
		RunE: func(command *cobra.Command, args []string) error { return a.apply(command.Context(), o, args[0]) },
	}
	flags := under(command, "Plan")
	flags.Var(stringInto(&o.digest, "DIGEST"), "expect-digest", "refuse any other plan")
	flags.Var(wavesInto(&o.asked.Waves), "wave", "run only these waves now")
	flags.BoolVar(&o.asked.Recover, "recover", "finish a run of this plan whose journal is lost")
	flags.BoolVar(&o.run.dryRun, "dry-run", "only check the plan again and show it")
	declareRoomConsent(command, &o.run.granted)
	declareAllowStop(command, &o.run.granted.AllowStop)
	o.run.declarePace(command)
	o.run.declareHooks(command, true)
	return command
}

func (a *app) apply(ctx context.Context, o *applyOptions, path string) error {
	saved, name, err := a.readPlan(path)
	if err != nil {
		return err
	}
	bare := func(digest string) string { return strings.TrimPrefix(strings.ToLower(digest), "sha256:") }
	if o.digest != "" && bare(o.digest) != bare(saved.Digest) {
		return diag.BadInput("%s has digest %s, not the expected %s. It is not the plan that was approved.", name, saved.Digest, o.digest)
	}
	o.asked.Plan = saved
	return a.conclude(a.workflow(o.run.kubeContext).Apply(ctx, o.asked, o.run.options(a)))
}
