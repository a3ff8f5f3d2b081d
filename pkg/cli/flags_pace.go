package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// runFlags are the flags of every command that runs a plan.
type runFlags struct {
	command *cobra.Command
	pace    plan.Pace
	reason  string
	dryRun  bool
	// out is where a fresh plan is saved, and granted the consent that is added to a saved one.
	out     string
	granted plan.Consent

	preStop, healthCheck, postMove string
	settle                         plan.Pause
	healthTimeout                  plan.Duration
	noHooks                        bool
	kubeContext                    string
}

// declareFreshPlan declares whether a fresh plan is run, and where it is saved.
func (r *runFlags) declareFreshPlan(command *cobra.Command) {
	flags := under(command, "Plan")
	if !r.dryRun {
		flags.BoolVar(&r.dryRun, "dry-run", "only show the plan")
	}
	flags.Var(stringInto(&r.out, "FILE"), "out", "save the plan, for `soletenant apply`")
}

func (r *runFlags) declarePace(command *cobra.Command) {
	parallel := &flagValue{kind: "N|N%", set: func(value string) error {
		if err := r.pace.Parallel.UnmarshalText([]byte(value)); err != nil || r.pace.Parallel.Value > 0 {
			return err
		}
		return errors.New("give 1 or more")
	}}
	flags := under(command, "Pace")
	flags.Var(parallel, "parallel", "VMs in flight at once (default 1)")
	flags.Var(countInto(&r.pace.Canary), "canary", "running VMs that must end well before the rest begin (default 1)")
	flags.Var(textInto(&r.pace.MaxFailures, "N|N%"), "max-failures", "begin nothing new after more failures than this (default 0)")
	flags.BoolVar(&r.pace.SkipBlocked, "skip-blocked", "go ahead with the VMs that are not blocked")
	r.declareDeadline(command, "begin no VM that could not finish, and be put back, by then")
	r.declareLimits(command)
}

func (r *runFlags) declareDeadline(command *cobra.Command, usage string) {
	under(command, "Pace").Var(textInto(&r.pace.Deadline, "TIME|DURATION"), "deadline", usage)
}

// declareLimits declares what also applies to a plan of one resource.
func (r *runFlags) declareLimits(command *cobra.Command) {
	r.command = command
	flags := under(command, "Pace")
	flags.Var(textInto(&r.pace.StepTimeout, "DURATION"), "step-timeout", "how long to wait for one step (default 15m)")
	flags.Var(countInto(&r.pace.RequestsPerMinute), "max-requests-per-minute", "API call budget; 0 for none (default 1500)")
	flags = under(command, "Record")
	flags.Var(stringInto(&r.reason, "TEXT"), "reason", "why, such as a ticket; shown in reports")
}

// declareHooks declares the hooks, and for a command that continues earlier work
// the way to go on without them.
func (r *runFlags) declareHooks(command *cobra.Command, continues bool) {
	timeoutUsage := "how long each check may take to pass (default 5m)"
	if name := command.Name(); name == "resume" || name == "rollback" {
		timeoutUsage = "how long each check may take to pass (default: the run's, or 5m)"
	}
	flags := under(command, "Checks and hooks")
	flags.Var(onceInto(&r.preStop, "CMD"), "pre-stop", "run before a VM is stopped to be moved; if it fails the VM is left untouched")
	flags.Var(onceInto(&r.healthCheck, "CMD"), "health-check", "repeated after each move until it passes; otherwise the VM is put back")
	flags.Var(textInto(&r.healthTimeout, "DURATION"), "health-timeout", timeoutUsage)
	flags.Var(onceInto(&r.postMove, "CMD"), "post-move", "run after each VM's pre-stop hook or move, however that ended")
	flags.Var(textInto(&r.settle, "DURATION"), "settle", "how long to watch a VM when no check can tell that it serves (default 2m)")
	flags.Var(skippedChecksInto(&r.pace.SkipChecks), "skip-check", "go without boot or load-balancer; none brings back those that the plan skips")
	if continues {
		flags.BoolVar(&r.noHooks, "no-hooks", "go on without the hooks that the plan or run used")
	}
	if continues {
		flags = under(command, "Node pools")
		flags.Var(stringInto(&r.kubeContext, "NAME"), "kube-context", "kubectl context of the cluster (default: the plan's)")
	}
}

func skippedChecksInto(skipped *plan.SkippedChecks) *flagValue {
	const boot, loadBalancer, none = "boot", "load-balancer", "none"
	return &flagValue{kind: "CHECK[,CHECK]", choices: []string{boot, loadBalancer}, set: func(value string) error {
		for word := range strings.SplitSeq(value, ",") {
			check, err := request.OneOf(strings.TrimSpace(word), boot, loadBalancer, none)
			if err != nil {
				return err
			}
			skipped.Boot, skipped.LoadBalancer = skipped.Boot || check == boot, skipped.LoadBalancer || check == loadBalancer
		}
		return nil
	}}
}

// ifGiven points to a flag's value if the flag was given.
func ifGiven[T any](command *cobra.Command, flag string, value T) *T {
	if !command.Flags().Changed(flag) {
		return nil
	}
	return &value
}

func (r *runFlags) options(a *app) workflow.RunOptions {
	command := r.command
	return workflow.RunOptions{
		Command: strings.TrimPrefix(command.CommandPath(), "soletenant "), Reason: r.reason, NoHooks: r.noHooks,
		DryRun: r.dryRun, Granted: r.granted,
		Pace: plan.PaceOverrides{
			Parallel:          ifGiven(command, "parallel", r.pace.Parallel),
			Canary:            ifGiven(command, "canary", r.pace.Canary),
			MaxFailures:       ifGiven(command, "max-failures", r.pace.MaxFailures),
			SkipBlocked:       ifGiven(command, "skip-blocked", r.pace.SkipBlocked),
			StepTimeout:       ifGiven(command, "step-timeout", r.pace.StepTimeout),
			Deadline:          ifGiven(command, "deadline", r.pace.Deadline),
			RequestsPerMinute: ifGiven(command, "max-requests-per-minute", r.pace.RequestsPerMinute),
			Settle:            ifGiven(command, "settle", r.settle),
			SkipChecks:        ifGiven(command, "skip-check", r.pace.SkipChecks),
		},
		Hooks: guard.Commands{
			PreStop: r.preStop, HealthCheck: r.healthCheck, PostMove: r.postMove, HealthTimeout: time.Duration(r.healthTimeout),
			Shell: a.shell, Environ: a.environ, Log: a.console.LogOutput,
		},
	}
}
