package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// sets lists those that the attempt's VM is in, of some kinds.
func (a *Attempt) sets(kinds ...plan.SetKind) (sets []plan.Set) {
	for _, own := range a.PartnerSets {
		// An attempt that an earlier command began may name a set that has since dissolved.
		if set, exists := a.Journal.Run().Plan.Sets[own.Name]; exists && slices.Contains(kinds, own.Kind) {
			sets = append(sets, set)
		}
	}
	return sets
}

// checkPartners is the gate's check that the partners can serve. It reports whether it had to wait.
func (a *Attempt) checkPartners(ctx context.Context, how passage) (waited bool, err error) {
	if own, _ := a.healthSoFar(a.Subject); errors.Is(own.failure, guard.ErrBootFailed) {
		// It serves nobody, and its restart is the only way for it to serve again.
		return false, nil
	}
	if !how.repair {
		var cancel context.CancelFunc
		ctx, cancel = a.UntilRunEnds(ctx)
		defer cancel()
	}
	a.hasWaited = false
	err = a.checkHAGroups(ctx, how)
	if err == nil && a.Action == plan.Restart {
		err = a.awaitLeave(ctx, how)
	}
	return a.hasWaited, err
}

// checkHAGroups wants every declared partner up and well.
func (a *Attempt) checkHAGroups(ctx context.Context, how passage) error {
	members := a.Journal.Run().Plan.Sets.MembersOf(a.PartnerSets, plan.Declared)
	partners := slices.DeleteFunc(slices.Clone(members), func(member fleet.Ref) bool { return member == a.Ref() })
	// The operations come first, so that a stop which ends meanwhile shows in the VM.
	if err := a.checkNoStopIsPending(ctx, partners); err != nil {
		return err
	}
	var running []*fleet.VM
	for _, partner := range partners {
		vm, err := a.Compute.VM(ctx, partner)
		// A partner that has been deleted must not rule out the way back for ever.
		if fleet.ClassOf(err) == fleet.NotFound && (a.Direction == journal.Back || how.repair) {
			continue
		}
		if err != nil {
			return Because(journal.PartnerNotReady, "its partner %s could not be read: %v", partner.Name, err)
		}
		if err := a.checkPartnerIsUp(vm); err != nil {
			return err
		}
		running = append(running, vm)
	}
	return a.checkPartnersAreWell(ctx, running)
}

// checkNoStopIsPending looks for what someone has queued, since a VM reads as running until its stop begins.
func (a *Attempt) checkNoStopIsPending(ctx context.Context, partners []fleet.Ref) error {
	byZone := map[fleet.Place][]fleet.Operation{}
	for _, partner := range partners {
		operations, read := byZone[partner.ZonePlace()]
		if !read && partner.Zone != "" {
			operations = a.operationsInProgress(ctx, partner.ZonePlace())
			byZone[partner.ZonePlace()] = operations
		}
		at := slices.IndexFunc(operations, func(o fleet.Operation) bool { return !o.Done && o.TakesDown() && o.Concerns(partner) })
		if at < 0 {
			continue
		}
		if claim := a.History.Claims[partner.String()]; claim.Reason == fleet.LeftMidway {
			return leftMidway(claim, partner)
		}
		return Because(journal.PartnerNotReady, "a %s operation is in progress on its partner %s", operations[at].Type, partner.Name)
	}
	return nil
}

// inProgress is one reading of a zone's open operations.
type inProgress struct {
	operations []fleet.Operation
	failedAt   time.Time
}

// operationsInProgress lists at least those of a zone's operations that are not done. A list that cannot
// be read is no evidence, so it is soon given up and then left alone: an undo may be waiting for the gate.
func (a *Attempt) operationsInProgress(ctx context.Context, zone fleet.Place) []fleet.Operation {
	const patience, rest = 30 * time.Second, 5 * time.Minute
	reading, _ := a.inProgress.Read(ctx, zone, true, func(previous inProgress) (inProgress, error) {
		if time.Since(previous.failedAt) < rest {
			return previous, nil
		}
		operations, err := a.Compute.WithPatience(patience).OpenOperations(ctx, zone)
		if err != nil {
			// The end of one attempt's context says nothing about the list.
			return inProgress{failedAt: time.Now()}, ctx.Err()
		}
		return inProgress{operations: operations}, nil
	})
	return reading.operations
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
		return leftMidway(claim, partner.Ref)
	case phase == journal.Moving || phase == journal.Undoing:
		return Because(journal.PartnerNotReady, "its partner %s is in mid-move", partner.Name)
	}
	return nil
}

// isAboutToStop reports whether a stop of some run may be queued for a VM that still reads as running.
func (a *Attempt) isAboutToStop(vm *fleet.VM) bool {
	phase := a.Journal.Track(vm.Ref.String()).Phase
	return a.History.Claims[vm.Ref.String()].LastWrite.Outstanding(vm) || phase == journal.Moving || phase == journal.Undoing
}

func leftMidway(claim fleet.Claim, partner fleet.Ref) error {
	return Because(journal.PartnerNotReady, "run %s left its partner %s in mid-move; resume that run, or roll it back", claim.Run, partner.Name)
}
