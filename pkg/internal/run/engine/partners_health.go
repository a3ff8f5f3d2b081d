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

func (a *Attempt) checkPartnersAreWell(ctx context.Context, partners []*fleet.VM) error {
	for _, partner := range partners {
		if notHealthy := a.askHealth(ctx, partner, false); notHealthy != nil && !a.isUnhealthyToo(ctx, partner) {
			a.unhealthyPartner = partner.Ref.String()
			return a.heldBackBy(partner, notHealthy)
		}
	}
	return nil
}

// heldBackBy gives the way out only if neither VM is well, since that would stop a healthy one too.
func (a *Attempt) heldBackBy(partner *fleet.VM, notHealthy error) error {
	var wayOut string
	if own, checked := a.healthSoFar(a.Subject); checked && own.failure != nil && a.Direction == journal.Back {
		wayOut = "; neither has passed, and --no-hooks or --skip-check would put them back unchecked"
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

// askHealth checks a running VM, unless this command has the answer already. The user's hook is asked each time, and the
// other checks once for each start. isHealthy is a load balancer's word, which spares those for a start that is long past.
func (a *Attempt) askHealth(ctx context.Context, vm *fleet.VM, isHealthy bool) (notHealthy error) {
	subject := vm.Ref.String()
	track := a.Journal.Track(subject)
	latest, checked := a.healthSoFar(subject)
	_, isOutElsewhere := a.History.Out[subject]
	isLongPast := isHealthy && !track.IsOut() && !isOutElsewhere && time.Since(vm.LastStart) > max(a.HealthTimeout, a.Pace.SettleTime())
	judgesStart := !track.IsReady(vm) && !isLongPast
	switch {
	case track.OwesUndo && subject != a.Subject:
		return Because(journal.Unhealthy, "its post-move hook is still owed")
	case checked && latest.failure != nil && a.cameToGate.Sub(latest.at) < failureLasts:
		return Because(journal.Unhealthy, "%w", latest.failure)
	case checked && latest.failure == nil && latest.serial > a.checksBeforeGate && !latest.mark.StartedSince(vm) && !track.IsOut():
		return nil
	case !judgesStart && !a.Guards.HasHook():
		return nil
	}
	// The hook is told where the VM is, which need not be where this attempt is going.
	direction := journal.Back
	if a.onTarget(vm) || track.Changed && a.Direction == journal.Forward {
		direction = journal.Forward
	}
	// Most looks at a boot are over at once, and not worth a line.
	notice := time.AfterFunc(clearanceLasts, func() { a.logCheckOf(vm) })
	if a.Guards.HasHook() {
		notice.Stop()
		a.logCheckOf(vm)
	}
	notHealthy = a.check(ctx, vm, direction, journal.Record{ForPartner: true}, judgesStart)
	if wasQuick := notice.Stop(); !wasQuick {
		a.hasWaited = true
	}
	return notHealthy
}

func (a *Attempt) logCheckOf(vm *fleet.VM) {
	if vm.Ref == a.Ref() {
		a.LogWait("checking its own health")
	} else {
		a.LogWait("checking the health of its partner " + a.Names.VM(vm.Ref))
	}
}

// isUnhealthyToo reports whether a rollback finds this VM as sick as a partner that had come up well.
// Stopping it then loses nothing, and neither could ever be put back otherwise.
func (a *Attempt) isUnhealthyToo(ctx context.Context, partner *fleet.VM) bool {
	track := a.Journal.Track(partner.Ref.String())
	cameUpWell := track.HasPassed(journal.HealthCheck, partner)
	// A check of a start knows what to expect, so it is not at fault itself if it fails them both.
	return a.Direction == journal.Back && (cameUpWell || !a.Guards.HasHook()) && a.failsOwnChecks(ctx)
}

// failsOwnChecks reports whether the attempt's own VM is known not to serve.
func (a *Attempt) failsOwnChecks(ctx context.Context) bool {
	own, err := a.Compute.VM(ctx, a.Ref())
	return err == nil && CauseOf(a.askHealth(ctx, own, false)) == journal.Unhealthy
}

// healthResult is how a health check ended, and when.
type healthResult struct {
	// failure is nil if it passed.
	failure error
	at      time.Time
	mark    fleet.StartMark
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

func (e *Engine) noteHealth(vm *fleet.VM, failure error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.health == nil {
		e.health = map[string]healthResult{}
	}
	e.healthChecks++
	e.health[vm.Ref.String()] = healthResult{
		failure: failure, at: time.Now(), mark: fleet.StartMark{LastStart: vm.LastStart, At: time.Now()}, serial: e.healthChecks,
	}
}
