package workflow

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
)

// guards lists all that have a say in the command's moves, in the order in which they are called.
func (s *sequence) guards() (guards guard.List) {
	hooks, skipped := s.options.Hooks, s.pace.SkipChecks
	hooks.HealthTimeout, hooks.Names = s.healthTimeout(), s.plan.Namer()
	limits := guard.Limits{Timeout: hooks.HealthTimeout, Settle: s.pace.SettleTime()}
	// Whoever goes without the boot check does not expect a wait in its place, unless a partner depends on it.
	limits.OnlyPartnersSettle = skipped.Boot && s.pace.Settle == nil
	if !skipped.Boot {
		guards = append(guards, guard.Boot(limits))
	}
	if !skipped.LoadBalancer {
		guards = append(guards, s.balancers.Guard(limits))
	}
	return slices.Concat(guards, hooks.Guards(time.Duration(s.pace.StepTimeout)), s.Guards, guard.List{guard.Settle(limits)})
}

// healthTimeout is the one given, or else the run's.
func (s *sequence) healthTimeout() time.Duration {
	var earlier plan.Duration
	if s.writer != nil {
		earlier = s.writer.Run().HealthTimeout()
	}
	return cmp.Or(s.options.Hooks.HealthTimeout, time.Duration(earlier), defaultHealthTimeout)
}

const defaultHealthTimeout = 5 * time.Minute

// withheld says which of the hooks that were used before have not been given now.
func (o RunOptions) withheld(used plan.Hooks) plan.Hooks {
	if o.NoHooks {
		return plan.Hooks{}
	}
	given := o.Hooks.Given()
	return plan.Hooks{
		PreStop:     used.PreStop && !given.PreStop,
		HealthCheck: used.HealthCheck && !given.HealthCheck,
		PostMove:    used.PostMove && !given.PostMove,
	}
}

// requireHooks refuses to go on without the hooks that were used before.
func (o RunOptions) requireHooks(used plan.Hooks) error {
	withheld := o.withheld(used)
	var flags []string
	for flag, isMissing := range map[string]bool{"--pre-stop": withheld.PreStop, "--health-check": withheld.HealthCheck, "--post-move": withheld.PostMove} {
		if isMissing {
			flags = append(flags, flag)
		}
	}
	if len(flags) == 0 {
		return nil
	}
	slices.Sort(flags)
	slices.Reverse(flags)
	missing := strings.Join(flags, " and ")
	return diag.BadInput("the plan or run uses %s, whose commands are never stored. Give them again, or pass --no-hooks.", missing)
}
