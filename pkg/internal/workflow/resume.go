package workflow

import (
	"context"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/cloud"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/migrate/vm"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// Resume finishes a run. name is an id, "latest", or empty for the only unfinished run.
func (w *Workflow) Resume(ctx context.Context, name string, retryFailed bool, options RunOptions) (Result, error) {
	if name == "" {
		var err error
		if name, err = w.onlyUnfinished(ctx, retryFailed); err != nil {
			return Result{}, err
		}
	}
	s, err := w.continueRun(ctx, name, journal.Forward, options)
	if err != nil {
		return Result{}, err
	}
	s.title, s.retryFailed = "Plan", retryFailed
	run := s.writer.Run()
	for _, item := range run.Plan.Items() {
		if run.Resumable(item, retryFailed) {
			s.scope = append(s.scope, item.Subject)
		}
		switch track := run.Track(item.Subject); {
		case track.Phase.Open() && item.Kind == plan.KindNodeGroup:
			s.open[item.Subject] = vm.Look
		case !track.Phase.Open() || item.Kind != plan.KindVM:
		case track.Covered:
			s.open[item.Subject] = vm.Restore
		case retryFailed:
			s.open[item.Subject] = vm.Retry
		default:
			s.open[item.Subject] = vm.Finish
		}
	}
	s.objections = func(subject string, history *journal.History) plan.Findings {
		return rolledBackSince(subject, run, history)
	}
	s.planAgain = func(ctx context.Context) (*plan.Plan, *migrate.Review, error) {
		remains := func(item plan.Item) bool { return run.Resumable(item, retryFailed) && s.mayGoOn(item) }
		anyRemain := slices.ContainsFunc(run.Plan.Items(), remains)
		p, review, err := s.replan(ctx, func(item plan.Item) bool {
			// What was blocked keeps the others back until --skip-blocked says otherwise.
			return remains(item) || anyRemain && item.Action == plan.Blocked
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
		command := text.Command(append([]string{"soletenant"}, run.RollbackArguments()...)...)
		w.User.Note("a rollback of this run is unfinished. Only `" + command + "` stops VMs for that, with its own consent.")
	}
	return result, err
}

// rolledBackSince keeps resume from sending forward what another run's rollback has covered since.
func rolledBackSince(subject string, run *journal.Run, history *journal.History) plan.Findings {
	other, track := history.RolledBackBy[subject], run.Track(subject)
	// An open attempt that another run has written over is closed without a write.
	goesNoFurther := track.Phase.Open() && (track.Direction == journal.Back || history.WrittenBy[subject] != "")
	if other == "" || goesNoFurther {
		return nil
	}
	remedy := "To move it after all, use `soletenant migrate`. Pass --skip-blocked to go on with the others."
	if track.Phase.Open() {
		remedy = "End this run too with `soletenant rollback " + run.ID + "`. To move it after all, give the first command again."
	}
	return plan.Findings{{
		Code: plan.Drift, Severity: plan.Blocker, Message: "Run " + other + " included it too, and has been rolled back.", Remedy: remedy,
	}}
}

// mayGoOn reports whether an unfinished item is one for resume's dispatcher.
func (s *sequence) mayGoOn(item plan.Item) bool {
	track := s.writer.Track(item.Subject)
	switch {
	case s.failedNow(item):
		return false
	case item.Kind == plan.KindVM || item.Kind == plan.KindNodeGroup:
		// The rescue has done what can be done for an open attempt.
		return !track.Phase.Open()
	}
	return !track.Covered || track.Direction == journal.Back
}

// continueRun takes a run that exists, and connects to where it ran.
func (w *Workflow) continueRun(ctx context.Context, name string, direction journal.Direction, options RunOptions) (*sequence, error) {
	store, err := w.store()
	if err != nil {
		return nil, err
	}
	id, err := store.Resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	open := store.Open
	if options.DryRun {
		open = store.Preview
	}
	writer, err := open(ctx, id)
	if err != nil {
		return nil, err
	}
	run := writer.Run()
	w.User.Opened(run)
	stored := run.Plan.Pace
	if direction == journal.Back {
		// The run's deadline was for its own change window.
		stored.Deadline = plan.Deadline{}
	}
	pace := options.Pace.Over(stored)
	c, err := cloud.ConnectFor(ctx, w.Cloud, run.Plan, pace)
	if err != nil {
		_ = writer.Close(ctx)
		return nil, err
	}
	return &sequence{
		Workflow: w, options: options, cloud: c, direction: direction, pace: pace, plan: run.Plan, writer: writer, open: map[string]vm.Aim{},
		// Inherited from the run, --skip-blocked does not make partial work a success.
		excusesBlocked: options.Pace.SkipBlocked != nil && pace.SkipBlocked,
	}, nil
}

// onlyUnfinished prefers a run that resume can finish to one that only a rollback can.
func (w *Workflow) onlyUnfinished(ctx context.Context, retryFailed bool) (string, error) {
	store, err := w.store()
	if err != nil {
		return "", err
	}
	runs, err := store.LoadAll(ctx)
	if err != nil {
		return "", err
	}
	var unfinished, halfRolledBack []string
	for _, listed := range runs {
		// A damaged journal may be the unfinished one; opening it says what is wrong.
		if listed.Err != nil || listed.Run.Unfinished(retryFailed) {
			unfinished = append(unfinished, listed.ID)
		} else if listed.Run.AwaitsRollback() {
			halfRolledBack = append(halfRolledBack, listed.ID)
		}
	}
	if len(unfinished) == 0 {
		unfinished = halfRolledBack
	}
	switch len(unfinished) {
	case 0:
		return "", fleet.BadInput("there is no unfinished run in %s. `soletenant status` lists the runs.", store)
	case 1:
		return unfinished[0], nil
	}
	return "", fleet.BadInput("several runs are unfinished: %s. Name one.", strings.Join(unfinished, ", "))
}
