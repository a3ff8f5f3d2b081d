package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// A command that takes a run from its holder and is then refused would leave that one's work half done. So it is checked and confirmed first.

// rehearse gives the result of a take-over of a roll or a drain that would be refused. Unlike a VM, those have no rescue.
func (w *Workflow) rehearse(named namedRun, options RunOptions, command runCommand) (result Result, refused bool, err error) {
	if run := named.beforeTakeOver; run == nil || !run.Live || len(run.Plan.Resources()) == 0 {
		return Result{}, false, nil
	}
	options.DryRun, named.beforeTakeOver = true, nil
	if result, err = command(named, options); result.Verdict == Refused {
		w.User.Notef("run %s has been left to its holder.", named.id)
	}
	return result, err != nil || result.Verdict == Refused, err
}

// approveTakeOver does nothing if run is nil.
func (s *sequence) approveTakeOver(ctx context.Context, run *journal.Run, prepare func(*journal.Run) error) error {
	if run == nil {
		return nil
	}
	if err := prepare(run); err != nil || !run.Live {
		return err
	}
	// A VM that is down does not wait for the hooks.
	if err := s.options.requireHooks(run.Hooks()); err != nil && len(run.Outages()) == 0 {
		return err
	}
	midway := slices.DeleteFunc(run.Plan.Items(), func(item plan.Item) bool { return !run.Track(item.Subject).Midway() })
	consequences := []string{"run " + run.ID + " will be taken from its holder"}
	if len(run.Plan.Instances) > 0 {
		consequences = append(consequences, fmt.Sprintf("what that has in mid-move (now %s) will be started if need be, and finished or put back",
			cmp.Or(text.List(itemNames(midway), mostNamed), "nothing")), "an unanswered stop is sent again if the operations cannot be listed")
	}
	if s.direction == journal.Forward && s.guards().Checks() {
		consequences = append(consequences, unhealthyIsPutBack)
	}
	s.rescueApproved = true
	return s.User.Approve(ctx, s.question(consequences))
}

// afterTakeOver is the result of a command whose run another process has taken. What this one
// remembers is out of date, and would send the user after VMs that the other is bringing up.
func (s *sequence) afterTakeOver(ctx context.Context, takenOver error) (Result, error) {
	run := s.writer.Run()
	if latest, err := (journal.Store{Backend: s.backend.Urgent()}).Load(ctx, run.ID); err == nil {
		run = latest
	}
	s.User.Opened(run)
	err := diag.Errorf("%w, so this command has left the rest to that one. %s shows how far it is", takenOver, diag.Ours("status", run.ID))
	if s.engine == nil {
		return Result{}, err
	}
	result := Result{Run: run, Verdict: NotAsAsked}
	for _, item := range run.Plan.Items() {
		if run.Outcome(item.Subject).Stranded() && !run.Live {
			result.Verdict = Stranded
		}
		if hasMissedStop(run.Track(item.Subject), s.writer.Track(item.Subject)) {
			result.Verdict = Stranded
			err = errors.Join(err, fmt.Errorf("the stop of %s may have arrived after that one had stopped looking for it. If it is down, run: %s", item.Name,
				diag.StartByHand(item.Ref()).Line()))
		}
	}
	return result, err
}

// hasMissedStop reports whether the new holder has given up on a stop that this process may have sent after all.
func hasMissedStop(theirs, ours journal.Track) bool {
	stop, stepped := ours.LastStep()
	return stepped && stop.Name == plan.Stop && stop.MayHaveActed() &&
		slices.ContainsFunc(theirs.Steps, func(step journal.Step) bool { return step.RequestID == stop.RequestID && step.Unseen })
}
