package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/hook"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// runFlags are the flags of every command that runs a plan.
type runFlags struct {
	command *cobra.Command
	pace    plan.Pace
	reason  string

	preStop, healthCheck string
	healthTimeout        plan.Duration
	noHooks              bool
	kubeContext          string
}

func (r *runFlags) declarePace(command *cobra.Command) {
	parallel := &flagValue{kind: "N|N%", set: func(value string) error {
		if err := r.pace.Parallel.UnmarshalText([]byte(value)); err != nil || r.pace.Parallel.Value > 0 {
			return err
		}
		return errors.New("give 1 or more")
	}}
	under(command, "Pace", func(flags *pflag.FlagSet) {
		flags.Var(parallel, "parallel", "VMs in flight at once (default 1)")
		flags.Var(countInto(&r.pace.Canary), "canary", "running VMs that must end well before the rest begin (default 1)")
		flags.Var(textInto(&r.pace.MaxFailures, "N|N%"), "max-failures", "begin nothing new after more failures than this (default 0)")
		flags.BoolVar(&r.pace.SkipBlocked, "skip-blocked", false, "go ahead with the VMs that are not blocked")
	})
	r.declareDeadline(command, "begin no VM that could not finish, and be put back, by then")
	r.declareLimits(command)
}

func (r *runFlags) declareDeadline(command *cobra.Command, usage string) {
	under(command, "Pace", func(flags *pflag.FlagSet) { flags.Var(textInto(&r.pace.Deadline, "TIME|DURATION"), "deadline", usage) })
}

// declareLimits declares what also applies to a plan of one resource.
func (r *runFlags) declareLimits(command *cobra.Command) {
	r.command = command
	under(command, "Pace", func(flags *pflag.FlagSet) {
		flags.Var(textInto(&r.pace.StepTimeout, "DURATION"), "step-timeout", "how long to wait for one step (default 15m)")
		flags.Var(countInto(&r.pace.RequestsPerMinute), "max-requests-per-minute", "API call budget; 0 for none (default 1500)")
	})
	under(command, "Record", func(flags *pflag.FlagSet) {
		flags.Var(stringInto(&r.reason, "TEXT"), "reason", "why, such as a ticket; shown in reports")
	})
}

// declareHooks declares the hooks, and for a command that continues earlier work
// the way to go on without them.
func (r *runFlags) declareHooks(command *cobra.Command, continues bool) {
	r.healthTimeout = plan.Duration(5 * time.Minute)
	under(command, "Hooks", func(flags *pflag.FlagSet) {
		flags.Var(onceInto(&r.preStop, "CMD"), "pre-stop", "run before a VM is stopped to be moved; if it fails the VM is left untouched")
		flags.Var(onceInto(&r.healthCheck, "CMD"), "health-check", "repeated after each move until it passes; otherwise the VM is put back")
		flags.Var(textInto(&r.healthTimeout, "DURATION"), "health-timeout", "how long the health check may keep failing (default 5m)")
		if continues {
			flags.BoolVar(&r.noHooks, "no-hooks", false, "go on without the hooks that the plan or run used")
		}
	})
	if continues {
		under(command, "Node pools", func(flags *pflag.FlagSet) {
			flags.Var(stringInto(&r.kubeContext, "NAME"), "kube-context", "kubectl context of the cluster (default: the plan's)")
		})
	}
}

// over returns a stored pace with the flags that were given in its place.
func (r *runFlags) over(pace plan.Pace) plan.Pace {
	for name, override := range map[string]func(){
		"parallel":                func() { pace.Parallel = r.pace.Parallel },
		"canary":                  func() { pace.Canary = r.pace.Canary },
		"max-failures":            func() { pace.MaxFailures = r.pace.MaxFailures },
		"skip-blocked":            func() { pace.SkipBlocked = r.pace.SkipBlocked },
		"step-timeout":            func() { pace.StepTimeout = r.pace.StepTimeout },
		"deadline":                func() { pace.Deadline = r.pace.Deadline },
		"max-requests-per-minute": func() { pace.RequestsPerMinute = r.pace.RequestsPerMinute },
	} {
		if r.command.Flags().Changed(name) {
			override()
		}
	}
	return pace
}

func (r *runFlags) hooks(a *app) hook.Commands {
	return hook.Commands{PreStop: r.preStop, HealthCheck: r.healthCheck, HealthTimeout: time.Duration(r.healthTimeout), Environ: a.environ, Log: a.console.Log}
}

// withheld says which of the hooks that were used before have not been given now.
func (r *runFlags) withheld(used plan.Hooks) plan.Hooks {
	if r.noHooks {
		return plan.Hooks{}
	}
	return plan.Hooks{PreStop: used.PreStop && r.preStop == "", HealthCheck: used.HealthCheck && r.healthCheck == ""}
}

// requireHooks refuses to go on without the hooks that were used before.
func (r *runFlags) requireHooks(used plan.Hooks) error {
	missing := map[plan.Hooks]string{
		{PreStop: true}: "--pre-stop", {HealthCheck: true}: "--health-check", {PreStop: true, HealthCheck: true}: "--pre-stop and --health-check",
	}[r.withheld(used)]
	if missing == "" {
		return nil
	}
	return fleet.BadInput("this plan uses %s, whose commands are never stored. Give them again, or pass --no-hooks.", missing)
}
