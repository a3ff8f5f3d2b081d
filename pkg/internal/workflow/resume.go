package workflow

import (
	"context"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

// Resume finishes a run, as far as its waves have been applied. With no name it is the only unfinished run.
func (w *Workflow) Resume(ctx context.Context, name RunName, retryFailed bool, options RunOptions) (Result, error) {
	if name.Typed == "" {
		var err error
		if name.Typed, err = w.onlyUnfinished(ctx, retryFailed); err != nil {
			return Result{}, err
		}
	}
	named, err := w.resolve(ctx, name, func(run runOfPlan) bool { return run.isLatest && run.Unfinished(retryFailed) })
	if err != nil {
		return Result{}, err
	}
	return w.onRun(ctx, named, options, func(named namedRun, options RunOptions) (Result, error) {
		return w.resume(ctx, named, retryFailed, options)
	})
}

func (w *Workflow) resume(ctx context.Context, named namedRun, retryFailed bool, options RunOptions) (Result, error) {
	s, err := w.continueRun(ctx, named, journal.Forward, options, func(run *journal.Run) error {
		return checkProject(w.Cloud.Project, run.Plan, run.Plan.Moving())
	})
	if err != nil {
		return Result{}, err
	}
	s.title, s.retryFailed = "Plan", retryFailed
	run := s.writer.Run()
	for _, item := range run.Plan.Items() {
		if run.Resumable(item, retryFailed) {
			s.scope = append(s.scope, item.Subject)
		}
	}
	s.takeUpOpenAttempts()
	s.objections = func(subject string, history *journal.History) diag.Findings {
		return rolledBackSince(subject, run, history)
	}
	s.planAgain = func(ctx context.Context) (*plan.Plan, *engine.Review, error) {
		remains := func(item plan.Item) bool { return run.Resumable(item, retryFailed) && s.mayGoOn(item) }
		anyRemain := slices.ContainsFunc(run.Plan.Items(), remains)
		p, review, err := s.replan(ctx, func(item plan.Item) bool {
			// What was blocked keeps the others back until --skip-blocked says otherwise.
			ofAnotherApply := run.PartialApply().Leaves(item.Subject) || run.Deferred(item.Subject)
			return remains(item) || anyRemain && item.Action == plan.Blocked && !ofAnotherApply
		}, plan.Want{})
		if err != nil {
			return nil, nil, err
		}
		// VMs get their objections while they are planned, so that no nodes are bought for them.
		for _, r := range p.Resources() {
			if r.Action.Moves() {
				r.Add(review.Objections(r.Item().Subject)...)
			}
			if r.Findings.Block() {
				r.Action = plan.Blocked
			}
		}
		return p, review, sealAs(p, run.Plan.Digest)
	}
	result, err := s.carryOut(ctx)
	if result.Run != nil && run.AwaitsRollback() {
		w.User.Notef("a rollback of this run is unfinished. Only %s stops VMs for that, with its own consent.", diag.Ours(run.RollbackArguments()...))
	}
	return result, err
}

// takeUpOpenAttempts has the rescue carry each on in the direction in which it was last asked to go.
func (s *sequence) takeUpOpenAttempts() {
	for _, item := range s.plan.Items() {
		switch track := s.writer.Track(item.Subject); {
		case track.Phase.Open() && item.Kind == plan.KindNodeGroup:
			s.opened[item.Subject] = vm.Look
		case !track.Phase.Open() || item.Kind != plan.KindVM:
		case track.Covered:
			s.opened[item.Subject] = vm.Restore
		case s.retryFailed:
			s.opened[item.Subject] = vm.Retry
		default:
			s.opened[item.Subject] = vm.Finish
		}
	}
}

// rolledBackSince keeps resume from sending forward what another run's rollback has covered since.
func rolledBackSince(subject string, run *journal.Run, history *journal.History) diag.Findings {
	other, track := history.RolledBackBy[subject], run.Track(subject)
	// An open attempt that another run has written over is closed without a write.
	goesNoFurther := track.Phase.Open() && (track.Direction == journal.Back || history.WrittenBy[subject] != "")
	if other == "" || goesNoFurther {
		return nil
	}
	finding := diag.New(diag.Drift, diag.Blocker, "Run "+other+" included it too, and has been rolled back.",
		"To move it after all, use `soletenant migrate`. Pass --skip-blocked to go on with the others.")
	if track.Phase.Open() {
		finding = finding.WithRemedy("End this run too with %s. To move it after all, give the first command again.", diag.Ours("rollback", run.ID))
	}
	return diag.Findings{finding}
}

// mayGoOn reports whether an unfinished item is one for resume's dispatcher.
func (s *sequence) mayGoOn(item plan.Item) bool {
	track := s.writer.Track(item.Subject)
	switch {
	case s.failedNow(item):
		// Its move is not tried twice in one command, but its pin still comes off.
		return track.AwaitsUnpin()
	case item.Kind == plan.KindVM || item.Kind == plan.KindNodeGroup:
		// The rescue has done what can be done for an open attempt.
		return !track.Phase.Open()
	}
	return !track.Covered || track.Direction == journal.Back
}

// onlyUnfinished prefers a run that resume can finish to one that only a rollback or a deferred wave can.
func (w *Workflow) onlyUnfinished(ctx context.Context, retryFailed bool) (string, error) {
	store, err := w.store(ctx)
	if err != nil {
		return "", err
	}
	runs, err := store.LoadUndone(ctx)
	if err != nil {
		return "", err
	}
	var unfinished, forOtherCommands []string
	for _, listed := range runs {
		// A damaged journal may be the unfinished one; opening it says what is wrong.
		if listed.Err != nil || listed.Run.Unfinished(retryFailed) {
			unfinished = append(unfinished, listed.ID)
		} else if listed.Run.AwaitsRollback() || len(listed.Run.DeferredWaves()) > 0 {
			forOtherCommands = append(forOtherCommands, listed.ID)
		}
	}
	if len(unfinished) == 0 {
		unfinished = forOtherCommands
	}
	switch len(unfinished) {
	case 0:
		return "", diag.BadInput("there is no unfinished run in %s. `soletenant status` lists the runs.", store)
	case 1:
		return unfinished[0], nil
	}
	return "", diag.BadInput("several runs are unfinished: %s. Name one.", strings.Join(unfinished, ", "))
}
