package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/report"
)

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify [RUN]",
		Short: "Check that everything is still as a run left it",
		Long: `Check that everything is still as a run left it: the same VMs, with the same
settings and power state. It only reads. The exit code is 4 if anything differs,
and 5 if a VM that the run left down or unknown is still not running. RUN is an
id or "latest", the default.`,
		Example: `  soletenant verify
  soletenant verify 20270105-221500-k3f9 --format json`,
		Args: takes(0, 1), ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error {
			return a.verify(command.Context(), append(args, "latest")[0])
		},
	}
}

func (a *app) verify(ctx context.Context, name string) error {
	run, err := a.readRun(name)
	if err != nil {
		return err
	}
	c, err := a.configureFor(run.Plan)
	if err != nil {
		return err
	}
	if err := a.connectFor(ctx, c, run.Plan, run.Plan.Pace, ""); err != nil {
		return err
	}
	look := a.survey(c, run.ID)
	seats, err := look.Seats(ctx, refsOf(run.Plan.Instances))
	if err != nil {
		return err
	}
	options, code := a.runOptions(), exitOK
	options.Checks = map[string]report.Check{}
	if r := run.Plan.Resource(); r != nil {
		change, err := compareResource(ctx, c, look, r, run.Track(string(r.Link)))
		if err != nil {
			return err
		}
		var check report.Check
		if change != "" {
			check.Findings, code = plan.Findings{{Code: plan.Drift, Severity: plan.Blocker, Message: r.Name + " is not as asked: " + change + "."}}, exitNotAsAsked
		}
		options.Checks[string(r.Link)] = check
	}
	for _, e := range run.Plan.Instances {
		track, vm := run.Track(e.String()), look.VMs[e.Ref]
		if track.Seen == nil && !track.Open && e.Action != plan.None {
			continue
		}
		check := report.Check{Whereabouts: plan.At(seats[e.Ref]), Findings: compare(e, track, vm)}
		if options.Checks[e.String()] = check; len(check.Findings) > 0 {
			code = max(code, exitNotAsAsked)
		}
		if run.Outcome(e.String()).Stranded() && vm != nil && vm.Status != e.Status {
			code = exitStranded
		}
	}
	if err := a.printRun(run, options); err != nil {
		return err
	}
	return code
}

// compare holds a VM to how the run left it.
func compare(e plan.Entry, track journal.Track, vm *fleet.VM) plan.Findings {
	switch {
	case vm == nil:
		return plan.Findings{plan.NotFoundFinding()}
	case track.Open:
		return plan.Findings{{Code: plan.Drift, Severity: plan.Blocker,
			Message: "The run has not finished with the VM, which is " + string(vm.Status) + " with " + vm.Settings.String() + ".",
			Remedy:  "Use `soletenant resume` or `soletenant rollback`."}}
	}
	if track.Attempt != nil {
		e.Traits = track.Attempt.Traits
	}
	if e.Before = e.After; track.Seen != nil {
		e.Before, e.Status = track.Seen.Settings, track.Seen.Status
	}
	if change := e.Drift(vm); change != "" {
		return plan.Findings{plan.DriftFinding(change, "Find out who changed it; `soletenant migrate` can put it where you want it.")}
	}
	return nil
}
