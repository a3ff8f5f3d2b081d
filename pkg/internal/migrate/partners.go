package migrate

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// checkPartners is the gate's check that the rest of the HA group can serve. It reports whether it ran a health check.
func (a *Attempt) checkPartners(ctx context.Context, how passage) (checkedHealth bool, err error) {
	var running []*fleet.VM
	for _, partner := range a.Journal.Run().Plan.HAGroups[a.HAGroup] {
		if partner.String() == a.Subject {
			continue
		}
		vm, err := a.Compute.VM(ctx, partner)
		// A partner that has been deleted must not rule out the way back for ever.
		if fleet.ClassOf(err) == fleet.NotFound && (a.Direction == journal.Back || how.repair) {
			continue
		}
		if err != nil {
			return false, Because(journal.PartnerNotReady, "its partner %s could not be read: %v", partner.Name, err)
		}
		if err := a.checkPartnerIsUp(vm); err != nil {
			return false, err
		}
		running = append(running, vm)
	}
	for _, vm := range running {
		if !a.needsHealthCheck(vm) {
			continue
		}
		checkedHealth = true
		if err := a.checkPartnersHealth(ctx, vm, how); err != nil {
			return true, err
		}
	}
	return checkedHealth, nil
}

func (a *Attempt) checkPartnerIsUp(partner *fleet.VM) error {
	subject := partner.Ref.String()
	claim, phase := a.History.Claims[subject], a.Journal.Track(subject).Phase
	// A stop can be queued, or done, while the VM still reads as running.
	stopPending := claim.LastWrite.Outstanding(partner)
	switch {
	case !a.Journal.Holds(subject):
		return Because(journal.AnotherRun, "another run may hold its partner %s", partner.Name)
	case partner.Status != fleet.Running:
		return Because(journal.PartnerNotReady, "its partner %s is %s", partner.Name, partner.Status)
	case stopPending:
		return Because(journal.PartnerNotReady, "run %s left its partner %s in mid-move; resume that run, or roll it back", claim.Run, partner.Name)
	case phase == journal.Moving || phase == journal.Undoing:
		return Because(journal.PartnerNotReady, "its partner %s is in mid-move", partner.Name)
	}
	return nil
}

// needsHealthCheck reports whether a partner has yet to show that it is well. One that nobody
// has moved is not asked, since a check may be written for moved VMs.
func (a *Attempt) needsHealthCheck(partner *fleet.VM) bool {
	if a.Hooks.HealthCheck == "" {
		return false
	}
	subject := partner.Ref.String()
	track := a.Journal.Track(subject)
	byAnotherRun, disrupted := a.History.Disrupted[subject]
	_, checkedByThisCommand := a.healthSoFar(partner)
	if at, passed := track.PassedHealthCheck(partner); passed && (checkedByThisCommand || !byAnotherRun.After(at)) {
		return false
	}
	return disrupted || track.Disrupted() || track.Changed || a.onTarget(partner)
}

// onTarget reports whether a partner is where the run would have it. One that is
// not in the plan is compared with the VM that is being moved.
func (a *Attempt) onTarget(partner *fleet.VM) bool {
	if planned := a.plannedEntry(partner.Ref); planned != nil && planned.Action != plan.Blocked {
		return partner.Settings.Equal(planned.After)
	}
	own := a.plannedEntry(fleet.Ref{Project: a.Project, Zone: a.Location, Name: a.Name})
	return partner.Affinities.Equal(own.After.Affinities)
}

func (a *Attempt) checkPartnersHealth(ctx context.Context, partner *fleet.VM, how passage) error {
	// Each of its partners is spared the wait for a check that has just failed.
	if unhealthy, _ := a.healthSoFar(partner); unhealthy {
		return Because(journal.PartnerNotReady, "its partner %s did not pass the health check", partner.Name)
	}
	// The hook is told where the partner is, which need not be where this attempt is going.
	direction := journal.Back
	if a.onTarget(partner) || a.Journal.Track(partner.Ref.String()).Changed && a.Direction == journal.Forward {
		direction = journal.Forward
	}
	if !how.repair {
		var cancel context.CancelFunc
		ctx, cancel = a.UntilRunEnds(ctx)
		defer cancel()
	}
	a.Logf("checking the health of its partner %s", partner.Name)
	if err := a.CheckHealth(ctx, partner, direction); err != nil {
		return Because(journal.PartnerNotReady, "its partner %s is not known to be well: %v", partner.Name, err)
	}
	return nil
}
