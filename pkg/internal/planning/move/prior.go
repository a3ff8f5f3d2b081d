package move

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Again turns entries into subjects for another check, in the order that the
// user first gave.
func Again(entries []plan.Entry) []plan.Subject {
	subjects := make([]plan.Subject, len(entries))
	for i := range entries {
		e := &entries[i]
		subjects[i] = plan.Subject{
			Ref: e.Ref, Want: e.Approved(), Stage: e.Stage, Wave: e.Wave, WaveRank: e.WaveRank, HAGroup: e.HAGroup, PartnerSets: e.PartnerSets,
			TerraformAddress: e.TerraformAddress, Prior: e.Move(), Eviction: e.Eviction,
		}
	}
	slices.SortStableFunc(subjects, func(a, b plan.Subject) int { return a.Prior.Position - b.Prior.Position })
	return subjects
}

// recheck holds a VM to the entry that was approved.
func recheck(e *plan.Entry, subject plan.Subject, vm *fleet.VM) {
	prior := subject.Prior
	e.After = prior.After
	// A method of auto must not turn a live move into a stop that nobody saw.
	if prior.Action == plan.Live {
		e.Want.Method = plan.MethodLive
	} else if prior.Action == plan.Restart && e.Want.Method == plan.MethodAuto && !prior.Findings.Has(diag.NotLiveMigratable) {
		e.Want.Method = plan.MethodRestart
	}
	drift := prior.Drift(vm)
	midway := change.Midway(prior, vm)
	down := subject.Owed == fleet.Running && vm.Status != fleet.Running
	switch {
	case drift == "":
		// A lost live move may not show yet.
		e.Adopted = prior.Adopted && prior.Action == plan.Live
	case prior.Adopted && midway && down:
		e.Adopted, e.Down, e.Before, e.Status, e.ExternalIPs = true, true, prior.Before, prior.Status, prior.ExternalIPs
	case prior.Adopted && midway && vm.Status == prior.Status:
		e.Adopted, e.Before = true, prior.Before
	case prior.Reached(vm), prior.Action == plan.None && vm.ID == prior.ID && vm.Settings.Equal(prior.After):
	case midway && prior.Action.Moves():
		e.Add(plan.DriftFinding(drift, "If a run of this plan was cut short, use `soletenant resume`, or `soletenant apply PLAN --recover` if its journal is lost. Otherwise plan again."))
	default:
		e.Add(plan.DriftFinding(drift, "Plan again, and review the new plan."))
	}
}

// reverse aims at the settings that the VM had before its prior entry ran.
func reverse(snapshot *fleet.Snapshot, e *plan.Entry, subject plan.Subject, vm *fleet.VM) {
	const byHand = "Nothing is overwritten. Use `soletenant migrate` to put the VM where you want it, and --skip-blocked to roll back the others."
	from, to := subject.Prior.After, subject.Prior.Before
	// What the run did not change is not ours to change back.
	if from.Maintenance == to.Maintenance {
		from.Maintenance, to.Maintenance = vm.Maintenance, vm.Maintenance
	}
	if from.MinCPUPlatform == to.MinCPUPlatform {
		from.MinCPUPlatform, to.MinCPUPlatform = vm.MinCPUPlatform, vm.MinCPUPlatform
	}
	own := snapshot.OwnAffinities(vm)
	if subject.Prior.HasOtherShare(own) && !own.Equal(to.Affinities) && !own.Equal(from.Affinities) {
		from.Affinities = own
		e.Add(plan.OtherShareFinding(own, diag.Warning))
	}
	if pin, isPinned := snapshot.LeftPin(vm); isPinned && !subject.Unpins && pin.Own.Equal(from.Affinities) {
		from.Affinities = pin.Affinities
		if pin.Own.Equal(to.Affinities) {
			to.Affinities = pin.Affinities
		}
	}
	e.After = to
	switch {
	case vm.ID != subject.Prior.ID:
		e.Add(plan.DriftFinding(subject.Prior.Drift(vm), byHand))
	case !change.Between(vm.Settings, from, to):
		e.Add(plan.DriftFinding(fmt.Sprintf("the run gave it (%s), and it now has (%s)", from, vm.Settings.Like(from)), byHand))
	case subject.Owed == fleet.Running && vm.Status != fleet.Running && vm.Status != fleet.Suspended:
		e.Status, e.Adopted, e.Down = fleet.Running, true, true
	}
}

// aimAtPin aims an entry at its pin. The drain planner gives it its own affinities back once it has been placed.
func aimAtPin(e *plan.Entry, d *plan.Eviction) {
	e.Eviction, e.After.Affinities = d, d.Pin
	if e.ReliesOnBestFit() || e.OnlyUnpins() {
		e.After.Affinities = d.Own
	}
	if e.OnlyUnpins() {
		e.Want.Method = plan.MethodLive
	}
}

// foundOnlyOnce gives what a fresh plan has found of an entry, and no later check looks for.
func foundOnlyOnce(prior *plan.Entry) diag.Findings {
	return slices.DeleteFunc(slices.Clone(prior.Findings), func(f diag.Finding) bool {
		return f.Code != diag.LicenseMove && f.Code != diag.IdleCommitment
	})
}
