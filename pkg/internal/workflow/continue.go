package workflow

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

// This file takes up a run that exists.

// runCommand is resume or rollback.
type runCommand func(namedRun, RunOptions) (Result, error)

// onRun gives a command to the run that has been named.
func (w *Workflow) onRun(ctx context.Context, named namedRun, options RunOptions, command runCommand) (result Result, err error) {
	if w.State.TakeOver && w.State.InBucket() && !options.DryRun {
		if named.beforeTakeOver, err = named.store.Load(ctx, named.id); err != nil {
			return Result{}, err
		}
	}
	if result, refused, err := w.rehearse(named, options, command); refused {
		return result, err
	}
	result, err = command(named, options)
	return w.heedOtherRuns(named, options, result), err
}

// continueRun takes a run that exists, and connects to where it ran. check refuses a command that does not fit the run.
func (w *Workflow) continueRun(
	ctx context.Context, named namedRun, direction journal.Direction, options RunOptions, check func(*journal.Run) error,
) (*sequence, error) {
	s := &sequence{Workflow: w, options: options, direction: direction, opened: map[string]vm.Aim{}}
	prepare := func(run *journal.Run) error {
		if err := check(run); err != nil {
			return err
		}
		return s.connectFor(ctx, run)
	}
	err := s.approveTakeOver(ctx, named.beforeTakeOver, prepare)
	if err != nil {
		return nil, err
	}
	if s.writer, err = w.open(ctx, named.store, named.id, options.DryRun); err != nil {
		return nil, err
	}
	if err := prepare(s.writer.Run()); err != nil {
		return nil, s.giveUp(ctx, err)
	}
	return s, nil
}

func (s *sequence) connectFor(ctx context.Context, run *journal.Run) (err error) {
	stored := run.PartialApply().Pace
	if s.direction == journal.Back {
		// The run's deadline was for its own change window.
		stored.Deadline = plan.Deadline{}
	}
	s.plan, s.pace = run.Plan, s.options.Pace.Over(stored)
	// Inherited from the run, --skip-blocked does not make partial work a success.
	s.excusesBlocked = s.options.Pace.SkipBlocked != nil && s.pace.SkipBlocked
	s.cloud, err = google.ConnectFor(ctx, s.Cloud, run.Plan, s.pace)
	return err
}

// checkProject refuses a --project that reads as if it narrowed the command, when VMs of other projects would be moved too.
func checkProject(project string, p *plan.Plan, subjects []string) error {
	// For a drain, the flag names the owner of the nodes.
	if project == "" || p.Drain != nil {
		return nil
	}
	isMeant, projects := setOf(subjects), map[string]bool{}
	for i := range p.Instances {
		if e := &p.Instances[i]; isMeant[e.String()] {
			projects[e.Project] = true
		}
	}
	if !projects[project] || len(projects) == 1 {
		return nil
	}
	delete(projects, project)
	return diag.BadInput("--project does not narrow a plan, and this one also has VMs in %s. Leave out --project to go on with them all. "+
		"A rollback takes --only to put back some.", text.List(slices.Sorted(maps.Keys(projects)), mostNamed))
}

// open takes a run, or for a dry run only reads it.
func (w *Workflow) open(ctx context.Context, store journal.Store, id string, dryRun bool) (*journal.Writer, error) {
	if w.State.TakeOver && !w.State.InBucket() {
		w.User.Notef("--take-over is for a run in a bucket. One in a folder is free as soon as its process has ended.")
	}
	open := store.Open
	if dryRun {
		open = store.Preview
	}
	writer, err := open(ctx, id)
	if err == nil && (!dryRun || !w.State.TakeOver) {
		w.User.Opened(writer.Run())
	} else if err == nil || errors.Is(err, journal.ErrUnavailable) {
		// The run has not been taken, so what is down depends on whether its holder lives.
		if run, err := (journal.Store{Backend: store.Urgent()}).Load(ctx, id); err == nil {
			w.User.Opened(run)
		}
	}
	return writer, err
}

// giveUp releases the run, if one has been taken, of a command that fails before it is carried out.
func (s *sequence) giveUp(ctx context.Context, failure error) error {
	if s.writer != nil {
		_ = s.writer.Close(context.WithoutCancel(ctx))
	}
	return failure
}
