package workflow

import (
	"cmp"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
)

// guards lists all that have a say in the command's moves, in the order in which they are called.
func (s *sequence) guards() guard.List {
	hooks := s.options.Hooks
	hooks.HealthTimeout = s.healthTimeout()
	return append(hooks.Guards(time.Duration(s.pace.StepTimeout)), s.Guards...)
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
	return plan.Hooks{PreStop: used.PreStop && !given.PreStop, HealthCheck: used.HealthCheck && !given.HealthCheck}
}

// requireHooks refuses to go on without the hooks that were used before.
func (o RunOptions) requireHooks(used plan.Hooks) error {
	missing := map[plan.Hooks]string{
		{PreStop: true}: "--pre-stop", {HealthCheck: true}: "--health-check", {PreStop: true, HealthCheck: true}: "--pre-stop and --health-check",
	}[o.withheld(used)]
	if missing == "" {
		return nil
	}
	return diag.BadInput("this plan uses %s, whose commands are never stored. Give them again, or pass --no-hooks.", missing)
}
