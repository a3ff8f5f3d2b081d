package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file is the gate for the sets that were found. Few of a set may be out at once, and of a shown one some member has to serve.

// hold is a refusal that may pass by itself.
type hold struct {
	error
	// patience is how long it is worth waiting.
	patience time.Duration
	// yields is set if the VM goes all the same once that is over.
	yields bool
}

// untilItLands is the patience with a partner that this command has in flight, whose own limits end the wait.
const untilItLands = time.Duration(math.MaxInt64)

// awaitLeave returns once the VM may be stopped, and has the others count it as out from then on.
func (a *Attempt) awaitLeave(ctx context.Context, how passage) error {
	began := time.Now()
	var held hold
	for try := range poll.Tries(ctx, poll.Schedule{First: time.Second, Longest: 4 * time.Second}) {
		held = a.askLeave(ctx, !held.yields || time.Since(began) < held.patience)
		switch {
		case held.error == nil:
			return nil
		case how.repair || !held.yields && time.Since(began) >= held.patience:
			return held.error
		case try == 1:
			a.Logf("waiting, since %v", held.error)
		}
		a.hasWaited = true
		a.withdraw()
		if err := a.checkRun(ctx, how); err != nil {
			return err
		}
	}
	return cmp.Or(a.checkRun(context.WithoutCancel(ctx), how), held.error)
}

// askLeave reads what it needs, and then decides at one stroke, so that two members cannot each count on the other.
func (a *Attempt) askLeave(ctx context.Context, heedsOtherRuns bool) hold {
	sets := slices.DeleteFunc(a.sets(plan.Shown, plan.Guessed), func(set plan.Set) bool { return len(set.Members) == 1 })
	leftOut, reliedOn := make([][]fleet.Ref, len(sets)), make([]fleet.Ref, len(sets))
	for i, set := range sets {
		if held := a.checkOtherRuns(ctx, set); heedsOtherRuns && held.error != nil {
			return held
		}
		leftOut[i] = a.leftOut(ctx, set)
		if set.Kind == plan.Shown && (len(leftOut[i]) < set.MostOut || a.isOutItself()) {
			var held hold
			if reliedOn[i], held = a.findServing(ctx, set); held.error != nil {
				return held
			}
		}
	}
	isOutItself := a.isOutItself()
	a.mu.Lock()
	defer a.mu.Unlock()
	for i, set := range sets {
		inFlight := slices.DeleteFunc(a.othersIn(set), func(member fleet.Ref) bool { return !a.leaving[member.String()] })
		_, hasLeft := a.leaving[reliedOn[i].String()]
		switch {
		case hasLeft || reliedOn[i].Name != "" && a.Journal.IsAway(reliedOn[i].String()):
			return hold{error: Because(journal.PartnerNotReady, "its partner %s is being moved", reliedOn[i].Name), patience: untilItLands}
		case isOutItself || len(leftOut[i])+len(inFlight) < set.MostOut:
		case len(leftOut[i]) >= set.MostOut:
			a.unhealthyPartner = leftOut[i][0].String()
			return hold{error: Because(journal.PartnerNotReady, "its partner %s has not come back into service (%s)", leftOut[i][0].Name, set.Evidence)}
		default:
			return hold{error: Because(journal.PartnerNotReady, "its partner %s is being moved", inFlight[0].Name), patience: untilItLands}
		}
	}
	if a.leaving == nil {
		a.leaving = map[string]bool{}
	}
	a.leaving[a.Subject] = true
	return hold{}
}

func (a *Attempt) othersIn(set plan.Set) []fleet.Ref {
	return slices.DeleteFunc(slices.Clone(set.Members), func(member fleet.Ref) bool { return member == a.Ref() })
}

// isOutItself reports whether the VM has yet to come back from an earlier stop, so that another adds no outage.
func (a *Attempt) isOutItself() bool {
	_, isOutElsewhere := a.History.Out[a.Subject]
	return isOutElsewhere || a.Track().IsOut()
}

// withdraw keeps a VM that waits from holding others up. They still do not rely on it, since a hook may have taken it out of service.
func (a *Attempt) withdraw() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.leaving[a.Subject] {
		a.leaving[a.Subject] = false
	}
}

func (a *Attempt) endLeave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.leaving, a.Subject)
}

func (a *Attempt) isLeaving(vm fleet.Ref) (isCleared, hasBeen bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	isCleared, hasBeen = a.leaving[vm.String()]
	return isCleared, hasBeen
}

// checkOtherRuns waits for a namesake that another run has out just now. A guess takes no claim, so both runs may be going.
func (a *Attempt) checkOtherRuns(ctx context.Context, set plan.Set) hold {
	isHeld := func(member fleet.Ref) bool { return a.History.Claims[member.String()].Reason == fleet.BeingMoved }
	if set.Kind != plan.Guessed || !slices.ContainsFunc(a.othersIn(set), isHeld) {
		return hold{}
	}
	history := a.FreshHistory(ctx)
	for _, member := range a.othersIn(set) {
		if absence := history.Out[member.String()]; absence.IsLive {
			return hold{Because(journal.PartnerNotReady, "run %s is moving its partner %s", absence.Run, member.Name), a.StepTimeout(), true}
		}
	}
	return hold{}
}

// leftOut lists the members that some run has stopped, and that are not back although nothing is working on them.
// They are checked again only if they stand in the way, since that can take long.
func (a *Attempt) leftOut(ctx context.Context, set plan.Set) (out []fleet.Ref) {
	inFlight := 0
	for _, member := range a.othersIn(set) {
		absence, isOutElsewhere := a.History.Out[member.String()]
		switch isCleared, hasBeen := a.isLeaving(member); {
		case isCleared:
			inFlight++
		case !hasBeen && (a.Journal.IsAway(member.String()) || isOutElsewhere && !absence.IsLive):
			out = append(out, member)
		}
	}
	if len(out)+inFlight < set.MostOut || a.isOutItself() {
		return out
	}
	return slices.DeleteFunc(out, func(member fleet.Ref) bool {
		vm, err := a.Compute.VM(ctx, member)
		if err != nil {
			return fleet.ClassOf(err) == fleet.NotFound
		}
		if vm.Status != fleet.Running {
			// One that came up, and has been stopped since, is its owner's business.
			return !a.Journal.Track(member.String()).OutOfService() && !a.History.Claims[member.String()].OwesStart(vm)
		}
		return !a.isAboutToStop(vm) && a.askHealth(ctx, vm, false) == nil
	})
}

// mostTries keeps a hook that fails on every member of a large set from being waited out for each.
const mostTries = 3

// findServing finds a partner that serves. It gives none, and no hold, if the VM may go without one.
func (a *Attempt) findServing(ctx context.Context, set plan.Set) (fleet.Ref, hold) {
	health, err := a.healthOf(ctx, set)
	if fleet.MayPass(err) {
		unread := Because(journal.PartnerNotReady, "the health of %s could not be read: %v", set.Evidence, err)
		return fleet.Ref{}, hold{error: unread, patience: a.HealthTimeout}
	}
	goesByHealth := set.GoesByHealth(health)
	if goesByHealth && health[a.Ref()] == 0 {
		return fleet.Ref{}, hold{}
	}
	var why error
	var patience time.Duration
	tries := 0
	for _, partner := range a.likeliestFirst(set) {
		isCleared, hasBeen := a.isLeaving(partner)
		switch {
		case isCleared:
			why, patience = fmt.Errorf("its partner %s is being moved", partner.Name), untilItLands
		case hasBeen:
		case goesByHealth && health[partner] == 0:
			// It may be only seconds from being healthy again.
			why, patience = cmp.Or(why, fmt.Errorf("its partner %s is not healthy", partner.Name)), max(patience, a.HealthTimeout)
		case tries < mostTries:
			wasAsked, notServing := a.checkServes(ctx, partner, goesByHealth)
			if notServing == nil {
				return partner, hold{}
			}
			if why = cmp.Or(why, notServing); wasAsked {
				tries++
			}
		}
	}
	mayBeLast := a.AllowsOutage || a.Granted.AllowsStop(diag.ServiceOutage)
	if patience != untilItLands && (mayBeLast || !goesByHealth && a.failsOwnChecks(ctx)) {
		return fleet.Ref{}, hold{}
	}
	why = cmp.Or(why, errors.New("its partners are waiting to be moved"))
	refusal := Because(journal.PartnerNotReady, "it is the last healthy member of %s: %v", set.Evidence, why)
	return fleet.Ref{}, hold{error: refusal, patience: patience}
}

func (a *Attempt) healthOf(ctx context.Context, set plan.Set) (fleet.Health, error) {
	if a.Balancers == nil || set.FailsOver {
		return nil, nil
	}
	return a.Balancers.Health(ctx, a.Compute, set.Probes)
}

// likeliestFirst puts the partners that have passed a check in this command first, and those that have failed one last.
func (a *Attempt) likeliestFirst(set plan.Set) []fleet.Ref {
	var passed, unchecked, failed []fleet.Ref
	for _, partner := range a.othersIn(set) {
		switch latest, checked := a.healthSoFar(partner.String()); {
		case !checked:
			unchecked = append(unchecked, partner)
		case latest.failure == nil:
			passed = append(passed, partner)
		default:
			failed = append(failed, partner)
		}
	}
	return slices.Concat(passed, unchecked, failed)
}

// checkServes reads one partner, since a load balancer's word lags behind a stop. wasAsked is set if its checks were run.
func (a *Attempt) checkServes(ctx context.Context, partner fleet.Ref, isHealthy bool) (wasAsked bool, notServing error) {
	if err := a.checkNoStopIsPending(ctx, []fleet.Ref{partner}); err != nil {
		return false, err
	}
	vm, err := a.Compute.VM(ctx, partner)
	if err != nil {
		return false, fmt.Errorf("its partner %s could not be read: %w", partner.Name, err)
	}
	if err := a.checkPartnerIsUp(vm); err != nil {
		return false, err
	}
	if err := a.askHealth(ctx, vm, isHealthy); err != nil {
		a.unhealthyPartner = partner.String()
		return true, fmt.Errorf("its partner %s is not known to be well: %w", partner.Name, err)
	}
	return true, nil
}
