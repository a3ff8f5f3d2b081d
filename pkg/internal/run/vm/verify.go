package vm

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Confirm holds each VM to the settings that its outcome stands for. Its power state is its owner's business.
func (Kind) Confirm(ctx context.Context, review *engine.Review, claimed map[string]bool) (map[string]string, error) {
	entries := review.Run.Plan.Only(func(item plan.Item) bool { return claimed[item.Subject] }).Instances
	if err := review.Inventory.Fetch(ctx, refsOf(entries)); err != nil {
		return nil, err
	}
	doubted := slices.DeleteFunc(entries, func(e plan.Entry) bool { return contradiction(review, &e) == "" })
	// A list may lag behind the reads that the outcomes came from.
	if err := review.Inventory.FetchAgain(ctx, refsOf(doubted)); err != nil {
		return nil, err
	}
	differences := map[string]string{}
	for i := range doubted {
		if difference := contradiction(review, &doubted[i]); difference != "" {
			differences[doubted[i].String()] = difference
		}
	}
	return differences, nil
}

func contradiction(review *engine.Review, e *plan.Entry) string {
	vm, track := review.Inventory.VMs[e.Ref], review.Track(e.String())
	if vm == nil || vm.ID != e.ID {
		return "it has been deleted since"
	}
	left := e.After
	if track.Seen != nil {
		left = track.Seen.Settings
	}
	now := vm.Settings.Like(left)
	// What the run did not change is no part of its outcome.
	if e.Before.Maintenance == e.After.Maintenance {
		now.Maintenance = left.Maintenance
	}
	if e.Before.MinCPUPlatform == e.After.MinCPUPlatform {
		now.MinCPUPlatform = left.MinCPUPlatform
	}
	// A drain's pin only narrows the affinities, whether it is put on or taken off.
	pin, isPinned := review.Inventory.LeftPin(vm)
	if isPinned && pin.Own.Equal(left.Affinities) || e.Eviction != nil && now.Affinities.Equal(e.Eviction.Own) {
		now.Affinities = left.Affinities
	}
	if e.After.Equal(left) && e.HasOtherShare(now.Affinities) {
		now.Affinities = left.Affinities
	}
	if now.Equal(left) {
		return ""
	}
	return fmt.Sprintf("the run left it with (%s), and it now has (%s)", left, vm.Settings.Like(left))
}

// Verify holds each VM that the run has seen to how it left it.
func (Kind) Verify(ctx context.Context, review *engine.Review) (map[string]plan.Check, error) {
	run := review.Run
	residences, err := review.Inventory.Residences(ctx, refsOf(run.Plan.Instances))
	if err != nil {
		return nil, err
	}
	checks := map[string]plan.Check{}
	for _, e := range run.Plan.Instances {
		track, vm := run.Track(e.String()), review.Inventory.VMs[e.Ref]
		if track.Seen == nil && !track.Phase.Open() && e.Action != plan.None || run.Deferred(e.String()) {
			continue
		}
		if err := review.Inventory.Unread[e.Ref]; err != nil {
			checks[e.String()] = plan.Check{Findings: diag.Findings{plan.UnreadFinding(err)}, Stranded: run.Outcome(e.String()).Stranded()}
			continue
		}
		// A VM that was moved while stopped may have been running when its rollback began.
		owed := cmp.Or(track.Attempt, &e).Status
		checks[e.String()] = plan.Check{
			NodeLocation: plan.At(residences[e.Ref]), Findings: append(compare(e, track, vm), serverChange(e, track, residences[e.Ref])...),
			Stranded: run.Outcome(e.String()).Stranded() && vm != nil && vm.Status != owed,
			IsDown:   vm != nil && owed == fleet.Running && vm.Status != fleet.Running,
		}
	}
	return checks, nil
}

func compare(e plan.Entry, track journal.Track, vm *fleet.VM) diag.Findings {
	switch {
	case vm == nil:
		return diag.Findings{plan.NotFoundFinding()}
	case track.Phase.Open(), track.AwaitsUnpin() && !vm.Affinities.Equal(e.Eviction.Own):
		return diag.Findings{{Code: diag.Drift, Severity: diag.Blocker,
			Message: "The run has not finished with the VM, which is " + string(vm.Status) + " with " + vm.Settings.String() + ".",
			Remedy:  "Use `soletenant resume` or `soletenant rollback`."}}
	}
	if track.Attempt != nil {
		e.Traits = track.Attempt.Traits
	}
	e.Before = e.After
	if track.Seen != nil {
		e.Before, e.Status = track.Seen.Settings, track.Seen.Status
	}
	var notes diag.Findings
	if e.Before.Equal(e.After) && e.HasOtherShare(vm.Affinities) && !vm.Affinities.Equal(e.After.Affinities) {
		e.Before.Affinities, notes = vm.Affinities, diag.Findings{plan.OtherShareFinding(vm.Affinities, diag.Note)}
	}
	if drift := e.Drift(vm); drift != "" {
		return diag.Findings{plan.DriftFinding(drift, "Find out who changed it; `soletenant migrate` can put it where you want it.")}
	}
	return notes
}

// serverChange notes that a VM is on another physical server. Host maintenance does that, and it matters to licences.
func serverChange(e plan.Entry, track journal.Track, now fleet.Residence) diag.Findings {
	left := e.NodeLocation
	if track.Seen != nil {
		left = track.Seen.NodeLocation
	}
	if track.Phase.Open() || left.ServerID == "" || now.ServerID == "" || left.ServerID == now.ServerID {
		return nil
	}
	return diag.Findings{{
		Code: diag.ServerChanged, Severity: diag.Note,
		Message: fmt.Sprintf("The run left it on server %s (node %s), and it is now on server %s (node %s).",
			left.ServerID, left.Node, now.ServerID, now.Node),
		Remedy: "If it has a licence that is counted by cores, add the new server to your records.",
	}}
}
