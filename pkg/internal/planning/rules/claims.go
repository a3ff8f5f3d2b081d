package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about what other runs hold.

// Claimed blocks a VM that another run holds, has left stopped, or has sent a write that is yet to show.
func Claimed(snapshot *fleet.Snapshot, vm *fleet.VM) diag.Findings {
	switch claim := snapshot.Claims[vm.Ref.String()]; {
	case claim.Reason != fleet.LeftMidway:
		return held(claim, "it")
	case claim.OwesStart(vm):
		return blocker(diag.Busy, "Run %s ended in the middle of this VM's move, and the VM is %s.", claim.Run, vm.Status).finishRun(claim.Run)
	case claim.LastWrite.Outstanding(vm) && claim.LastWrite.Accepted:
		return blocker(diag.Busy, "Run %s ended in the middle of this VM's move, and its last write does not show yet.", claim.Run).finishRun(claim.Run)
	}
	return nil
}

// LeftOff blocks a VM that a run has stopped, when no journal here knows of that. Moving it as it is would leave it off.
func LeftOff(snapshot *fleet.Snapshot, vm *fleet.VM) diag.Findings {
	stop, isOurs := snapshot.OurStops[vm.Ref]
	if _, isKnown := snapshot.Claims[vm.Ref.String()]; !isOurs || isKnown {
		return nil
	}

	return blocker(diag.Busy, "A run of soletenant by %s stopped the VM at %s, and has not started it. Its journal is not among these.",
		cmp.Or(stop.User, "someone"), stop.Accepted.UTC().Format(time.RFC3339)).
		remedy("If that run has ended, resume it with its --state-dir, or give its plan to `soletenant apply --recover`. "+
			"If the VM is to stay off, stop it yourself. Otherwise start it and plan again: %s", diag.StartByHand(vm.Ref))
}

// ClaimedPartner blocks the members of a set of which another run holds one.
func ClaimedPartner(snapshot *fleet.Snapshot, set plan.Set) diag.Findings {
	for _, member := range set.Members {
		if findings := held(snapshot.Claims[member.String()], member.Name+", also of "+set.Evidence); findings != nil {
			return findings
		}
	}
	return nil
}

// PartnerLeftDown blocks a VM whose partner in another run is down, or about to be, by that run's doing.
// This run may have been told of no HA groups. known are the partners that it has, which its gate guards.
func PartnerLeftDown(snapshot *fleet.Snapshot, vm fleet.Ref, known []fleet.Ref) diag.Findings {
	for _, ref := range snapshot.PartnersMidway[vm.String()] {
		partner, claim := snapshot.VMs[ref], snapshot.Claims[ref.String()]
		if partner == nil || slices.Contains(known, ref) {
			continue
		}
		if partner.Status != fleet.Running || claim.LastWrite.Outstanding(partner) {
			return blocker(diag.Busy, "Run %s has this VM as a partner of %s, which it left in mid-move.", claim.Run, ref.Name).
				finishRun(claim.Run)
		}
	}
	return nil
}

// ClaimedResource blocks a template, managed group or pool that another run holds.
func ClaimedResource(snapshot *fleet.Snapshot, link fleet.Link) diag.Findings {
	return held(snapshot.Claims[string(link)], "it")
}

func held(claim fleet.Claim, what string) diag.Findings {
	const wait = "Wait for it to end; %s shows how far it is."
	status := diag.Ours("status", claim.Run)
	switch claim.Reason {
	case fleet.BeingMoved:
		return blocker(diag.Busy, "Run %s is still working on %s.", claim.Run, what).remedy(wait, status)
	case fleet.HeldAsPartner:
		return blocker(diag.Busy, "Run %s is still moving a partner of %s.", claim.Run, what).remedy(wait, status)
	case fleet.JournalUnreadable:
		return blocker(diag.Busy, "The journal of run %s cannot be read, and that run may be in the middle of moving %s.", claim.Run, what).
			remedy("%s says why. Once nothing of that run is left in mid-move, move its journal out of the state folder.", status)
	}
	return nil
}

func (d draft) finishRun(run string) diag.Findings {
	return diag.Findings{diag.Finding(d).WithRunToFinish(run)}
}
