package cli

import (
	"cmp"
	"context"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/survey"
)

type applyOptions struct {
	run                             runFlags
	digest                          string
	recover, dryRun, allowUnchecked bool
}

func (a *app) applyCommand() *cobra.Command {
	o := &applyOptions{}
	command := &cobra.Command{
		Use:   "apply PLAN",
		Short: "Run a saved plan, and nothing else",
		Long: `Run a saved plan, and nothing else. Every VM is checked again first: one that
has changed since is blocked, and one that is already as asked is unchanged.`,
		Example: `  soletenant apply plan.json
  soletenant apply plan.json --expect-digest sha256:4f1c... --quiet
  soletenant apply plan.json --recover`,
		Args: takes(1, 1), Annotations: describesResources,
		RunE: func(command *cobra.Command, args []string) error { return a.apply(command.Context(), o, args[0]) },
	}
	under(command, "Plan", func(flags *pflag.FlagSet) {
		flags.Var(stringInto(&o.digest, "DIGEST"), "expect-digest", "refuse any other plan")
		flags.BoolVar(&o.recover, "recover", false, "finish a run of this plan whose journal is lost")
		flags.BoolVar(&o.dryRun, "dry-run", false, "only check the plan again and show it")
	})
	declareAllowUnchecked(command, &o.allowUnchecked)
	o.run.declarePace(command)
	o.run.declareHooks(command, true)
	return command
}

func (a *app) apply(ctx context.Context, o *applyOptions, path string) error {
	file, err := a.readFile(path, request.MaxFileBytes)
	if err != nil {
		return err
	}
	saved, err := plan.Parse(file.Name, []byte(file.Text))
	if err != nil {
		return err
	}
	if bare := func(digest string) string { return strings.TrimPrefix(strings.ToLower(digest), "sha256:") }; o.digest != "" && bare(o.digest) != bare(saved.Digest) {
		return fleet.BadInput("%s has digest %s, not the expected %s. It is not the plan that was approved.", file.Name, saved.Digest, o.digest)
	}
	missingHooks := o.run.requireHooks(saved.Hooks)
	if missingHooks != nil && !o.dryRun && !o.recover {
		return missingHooks
	}
	c, err := a.configureFor(saved)
	if err != nil {
		return err
	}
	header := *saved
	header.Pace, header.Reason = o.run.over(saved.Pace), cmp.Or(o.run.reason, saved.Reason)
	if o.run.noHooks {
		header.Hooks = plan.Hooks{}
	}
	if err := a.connectFor(ctx, c, saved, header.Pace, o.run.kubeContext); err != nil {
		return err
	}

	look := a.survey(c, "")
	p, err := o.recheck(ctx, c, look, header)
	if err != nil {
		return err
	}
	if err := p.Seal(); err != nil {
		return err
	}
	// Reports name the plan that was approved.
	p.Digest = saved.Digest
	switch {
	case o.dryRun:
		return a.printPlan("Plan", p)
	case missingHooks != nil && len(p.Down()) == 0:
		// With VMs down, the run goes ahead for those alone.
		return missingHooks
	}
	return a.start(ctx, c, look, p, &o.run)
}

func (o *applyOptions) recheck(ctx context.Context, c *cloud, look *survey.Survey, saved plan.Plan) (*plan.Plan, error) {
	if saved.Resource() != nil {
		return recheckResource(ctx, c, look, saved, o)
	}
	req := planner.Request{Purpose: planner.Recheck, Subjects: again(saved.Instances, o.allowUnchecked), ForRun: !o.dryRun, Header: saved}
	if o.recover {
		req.Purpose = planner.Recover
		maps.DeleteFunc(look.Claims, func(_ string, claim fleet.Claim) bool { return !claim.Live })
		awaitQuiet(ctx, look, req.Subjects, saved.Pace)
	}
	return look.Plan(ctx, req)
}

func again(entries []plan.Entry, allowUnchecked bool) []planner.Subject {
	subjects := planner.Again(entries)
	for i := range subjects {
		subjects[i].Want.AllowUnchecked = subjects[i].Want.AllowUnchecked || allowUnchecked
	}
	return subjects
}

// awaitQuiet lets the operations that a dead run left behind end, so that the
// plan sees where each VM really is.
func awaitQuiet(ctx context.Context, look *survey.Survey, subjects []planner.Subject, pace plan.Pace) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(pace.StepTimeout))
	defer cancel()
	refs := make([]fleet.Ref, len(subjects))
	for i, subject := range subjects {
		refs[i] = subject.Ref
	}
	look.AwaitQuiet(ctx, refs)
}
