package migrate

import (
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// How old the result of a health check may be when an attempt comes to the gate. One from an
// earlier command never counts: people roll back because something has fallen sick.
const (
	passLasts = 10 * time.Minute
	// A VM's own failure can let it be stopped, so it has to be fresh.
	failureLasts = time.Minute
)

// checkPartnersAreWell reports whether it ran a health check.
func (a *Attempt) checkPartnersAreWell(ctx context.Context, partners []*fleet.VM, how passage) (ranCheck bool, err error) {
	if !how.repair {
		var cancel context.CancelFunc
		ctx, cancel = a.UntilRunEnds(ctx)
		defer cancel()
	}
	for _, partner := range partners {
		if !a.hasBeenMoved(partner) {
			continue
		}
		ran, unwell := a.askHealth(ctx, partner)
		ranCheck = ranCheck || ran
		if unwell == nil {
			continue
		}
		ran, equallySick := a.isSickToo(ctx, partner)
		ranCheck = ranCheck || ran
		if !equallySick {
			a.sickPartner = partner.Ref.String()
			return ranCheck, a.heldBackBy(partner, unwell)
		}
	}
	return ranCheck, nil
}

// heldBackBy gives the way out only if neither VM is well, since that would stop a healthy one too.
func (a *Attempt) heldBackBy(partner *fleet.VM, unwell error) error {
	var wayOut string
	if own, checked := a.healthSoFar(a.Subject); checked && !own.passed && a.Direction == journal.Back {
		wayOut = "; neither has passed, and --no-hooks would put them back unchecked"
	}
	return Because(journal.PartnerNotReady, "its partner %s is not known to be well: %v%s", partner.Name, unwell, wayOut)
}

// hasBeenMoved reports whether the health check applies to a VM. It may be written for moved VMs only.
func (a *Attempt) hasBeenMoved(vm *fleet.VM) bool {
	track := a.Journal.Track(vm.Ref.String())
	return a.History.Disrupted[vm.Ref.String()] || track.Disrupted() || track.Changed || a.onTarget(vm)
}

// onTarget reports whether a VM is where the run would have it. One that is
// not in the plan is compared with the VM that is being moved.
func (a *Attempt) onTarget(vm *fleet.VM) bool {
	if planned := a.plannedEntry(vm.Ref); planned != nil && planned.Action != plan.Blocked {
		return vm.Settings.Equal(planned.After)
	}
	return vm.Affinities.Equal(a.plannedEntry(a.vmRef()).After.Affinities)
}

func (a *Attempt) vmRef() fleet.Ref {
	return fleet.Ref{Project: a.Project, Zone: a.Location, Name: a.Name}
}

var errFailedJustNow = Because(journal.Unhealthy, "it did not pass the health check")

// askHealth runs the health check on a VM, unless this command has the answer already.
func (a *Attempt) askHealth(ctx context.Context, vm *fleet.VM) (ran bool, unwell error) {
	subject := vm.Ref.String()
	track := a.Journal.Track(subject)
	latest, checked := a.healthSoFar(subject)
	switch age := a.cameToGate.Sub(latest.at); {
	case checked && !latest.passed && age < failureLasts:
		// Each of its partners is spared the wait for a check that has just failed.
		return false, errFailedJustNow
	case checked && latest.passed && age < passLasts && track.PassedHealthCheck(vm):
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

// isSickToo reports whether a rollback finds this VM as sick as a partner that had come up well.
// Stopping it then loses nothing, and neither could ever be put back otherwise.
func (a *Attempt) isSickToo(ctx context.Context, partner *fleet.VM) (ranCheck, sick bool) {
	cameUpWell := a.Journal.Track(partner.Ref.String()).PassedHealthCheck(partner)
	if a.Direction != journal.Back || !cameUpWell || ctx.Err() != nil {
		return false, false
	}
	own, err := a.Compute.VM(ctx, a.vmRef())
	if err != nil {
		return false, false
	}
	ranCheck, unwell := a.askHealth(ctx, own)
	return ranCheck, CauseOf(unwell) == journal.Unhealthy
}
