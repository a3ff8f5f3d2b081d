package engine

import (
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// failureLasts is how long a failed health check spares others the wait for the same failure.
// A pass is never taken on trust: it counts only if it came after the attempt had come to the gate.
const failureLasts = time.Minute

// checkPartnersAreWell reports whether it ran a health check.
func (a *Attempt) checkPartnersAreWell(ctx context.Context, partners []*fleet.VM, how passage) (ranCheck bool, err error) {
	if !how.repair {
		var cancel context.CancelFunc
		ctx, cancel = a.UntilRunEnds(ctx)
		defer cancel()
	}
	for _, partner := range partners {
		ran, notHealthy := a.askHealth(ctx, partner)
		ranCheck = ranCheck || ran
		if notHealthy == nil {
			continue
		}
		ran, equallyUnhealthy := a.isUnhealthyToo(ctx, partner)
		ranCheck = ranCheck || ran
		if !equallyUnhealthy {
			a.unhealthyPartner = partner.Ref.String()
			return ranCheck, a.heldBackBy(partner, notHealthy)
		}
	}
	return ranCheck, nil
}

// heldBackBy gives the way out only if neither VM is well, since that would stop a healthy one too.
func (a *Attempt) heldBackBy(partner *fleet.VM, notHealthy error) error {
	var wayOut string
	if own, checked := a.healthSoFar(a.Subject); checked && !own.passed && a.Direction == journal.Back {
		wayOut = "; neither has passed, and --no-hooks would put them back unchecked"
	}
	return Because(journal.PartnerNotReady, "its partner %s is not known to be well: %v%s", partner.Name, notHealthy, wayOut)
}

// onTarget reports whether a VM is where the run would have it. One that is
// not in the plan is compared with the VM that is being moved.
func (a *Attempt) onTarget(vm *fleet.VM) bool {
	if planned := a.plannedEntry(vm.Ref); planned != nil && planned.Action != plan.Blocked {
		return vm.Settings.Equal(planned.After)
	}
	return vm.Affinities.Equal(a.plannedEntry(a.Ref()).After.Affinities)
}

var errFailedJustNow = Because(journal.Unhealthy, "it did not pass the health check")

// askHealth runs the health check on a VM, unless this command has the answer already.
func (a *Attempt) askHealth(ctx context.Context, vm *fleet.VM) (ran bool, notHealthy error) {
	subject := vm.Ref.String()
	track := a.Journal.Track(subject)
	latest, checked := a.healthSoFar(subject)
	switch {
	case checked && !latest.passed && a.cameToGate.Sub(latest.at) < failureLasts:
		return false, errFailedJustNow
	case checked && latest.passed && latest.serial > a.checksBeforeGate && a.hasPassedChecks(vm):
		return false, nil
	}
	// The hook is told where the VM is, which need not be where this attempt is going.
	direction := journal.Back
	if a.onTarget(vm) || track.Changed && a.Direction == journal.Forward {
		direction = journal.Forward
	}
	if subject == a.Subject {
		a.Logf("checking its own health")
	} else {
		a.Logf("checking the health of its partner %s", vm.Name)
	}
	return true, a.CheckHealth(ctx, vm, direction)
}

// isUnhealthyToo reports whether a rollback finds this VM as sick as a partner that had come up well.
// Stopping it then loses nothing, and neither could ever be put back otherwise.
func (a *Attempt) isUnhealthyToo(ctx context.Context, partner *fleet.VM) (ranCheck, unhealthy bool) {
	cameUpWell := a.hasPassedChecks(partner)
	if a.Direction != journal.Back || !cameUpWell || ctx.Err() != nil {
		return false, false
	}
	own, err := a.Compute.VM(ctx, a.Ref())
	if err != nil {
		return false, false
	}
	ranCheck, notHealthy := a.askHealth(ctx, own)
	return ranCheck, CauseOf(notHealthy) == journal.Unhealthy
}

// healthResult is how a health check ended, and when.
type healthResult struct {
	passed bool
	at     time.Time
	// serial orders the checks where the clock cannot.
	serial int
}

// comeToGate has every partner checked anew.
func (a *Attempt) comeToGate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cameToGate, a.checksBeforeGate = time.Now(), a.healthChecks
}

// healthSoFar gives the VM's latest health check in this command.
func (a *Attempt) healthSoFar(subject string) (result healthResult, checked bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	result, checked = a.health[subject]
	return result, checked
}

func (e *Engine) noteHealth(vm *fleet.VM, passed bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.health == nil {
		e.health = map[string]healthResult{}
	}
	e.healthChecks++
	e.health[vm.Ref.String()] = healthResult{passed: passed, at: time.Now(), serial: e.healthChecks}
}
