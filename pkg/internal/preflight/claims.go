package preflight

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// The rules in this file are about what other runs hold.

const finish = "Finish it with `soletenant resume %[1]s`, or undo it with `soletenant rollback %[1]s`."

// Claimed blocks a VM that another run holds, has left stopped, or has sent a write that is yet to show.
func Claimed(snapshot *fleet.Snapshot, vm *fleet.VM) plan.Findings {
	switch claim := snapshot.Claims[vm.Ref.String()]; {
	case claim.Reason != fleet.LeftMidway:
		return held(claim, "it")
	case claim.OwesStart(vm):
		return blocker(plan.Busy, "Run %s ended in the middle of this VM's move, and the VM is %s.", claim.Run, vm.Status).remedy(finish, claim.Run)
	case claim.LastWrite.Outstanding(vm) && claim.LastWrite.Accepted:
		return blocker(plan.Busy, "Run %s ended in the middle of this VM's move, and its last write does not show yet.", claim.Run).remedy(finish, claim.Run)
	}
	return nil
}

// ClaimedPartner blocks the members of an HA group of which another run holds one.
func ClaimedPartner(snapshot *fleet.Snapshot, members []fleet.Ref) plan.Findings {
	for _, member := range members {
		if findings := held(snapshot.Claims[member.String()], member.Name+", of the same HA group"); findings != nil {
			return findings
		}
	}
	return nil
}

// PartnerLeftDown blocks a VM whose partner in another run is down, or about to be, by that run's doing.
// This run may have been told of no HA groups. known are the partners that it has, which its gate guards.
func PartnerLeftDown(snapshot *fleet.Snapshot, vm fleet.Ref, known []fleet.Ref) plan.Findings {
	for _, ref := range snapshot.PartnersMidway[vm.String()] {
		partner, claim := snapshot.VMs[ref], snapshot.Claims[ref.String()]
		if partner == nil || slices.Contains(known, ref) {
			continue
		}
		if partner.Status != fleet.Running || claim.LastWrite.Outstanding(partner) {
			return blocker(plan.Busy, "Run %s has this VM in one HA group with %s, which it left in mid-move.", claim.Run, ref.Name).
				remedy(finish, claim.Run)
		}
	}
	return nil
}

// ClaimedResource blocks a template, managed group or pool that another run holds.
func ClaimedResource(snapshot *fleet.Snapshot, link fleet.Link) plan.Findings {
	return held(snapshot.Claims[string(link)], "it")
}

func held(claim fleet.Claim, what string) plan.Findings {
	const wait = "Wait for it to end; `soletenant status %s` shows how far it is."
	switch claim.Reason {
	case fleet.BeingMoved:
		return blocker(plan.Busy, "Run %s is still working on %s.", claim.Run, what).remedy(wait, claim.Run)
	case fleet.HeldAsPartner:
		return blocker(plan.Busy, "Run %s is still moving a partner of %s.", claim.Run, what).remedy(wait, claim.Run)
	case fleet.JournalUnreadable:
		return blocker(plan.Busy, "The journal of run %s cannot be read, and that run may be in the middle of moving %s.", claim.Run, what).
			remedy("`soletenant status %s` says why. Once nothing of that run is left in mid-move, move its journal out of the state folder.", claim.Run)
	}
	return nil
}
