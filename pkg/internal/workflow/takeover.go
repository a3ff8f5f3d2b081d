package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// approveTakeOver comes before the run is taken, since a command that ousts a holder and is then refused would leave that one's VMs down.
func (s *sequence) approveTakeOver(ctx context.Context, named namedRun, prepare func(*journal.Run) error) error {
	if !s.State.TakeOver || !s.State.InBucket() || s.options.DryRun {
		return nil
	}
	run, err := named.store.Load(ctx, named.id)
	if err != nil {
		return err
	}
	if err := prepare(run); err != nil || !run.Live {
		return err
	}
	midway := slices.DeleteFunc(run.Plan.Items(), func(item plan.Item) bool { return !run.Track(item.Subject).Midway() })
	consequences := []string{
		"run " + run.ID + " will be taken from its holder",
		fmt.Sprintf("what that has in mid-move (now %s) will be started if need be, and finished or put back",
			cmp.Or(text.List(itemNames(midway), mostNamed), "nothing")),
	}
	if s.direction == journal.Forward && s.options.Hooks.HealthCheck != "" {
		consequences = append(consequences, "one that fails the health check is stopped to be put back")
	}
	s.rescueApproved = true
	return s.User.Approve(ctx, s.question(consequences))
}

// afterTakeOver is the result of a command whose run another process has taken. What this one
// remembers is out of date, and would send the user after VMs that the other is bringing up.
func (s *sequence) afterTakeOver(ctx context.Context, ousted error) (Result, error) {
	run := s.writer.Run()
	if latest, err := (journal.Store{Backend: s.backend.InAHurry()}).Load(ctx, run.ID); err == nil {
		run = latest
	}
	s.User.Opened(run)
	err := fmt.Errorf("%w, so this command has left the rest to that one. `soletenant status %s` shows how far it is", ousted, run.ID)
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
				text.Command("gcloud", "compute", "instances", "start", item.Name, "--project", item.Project, "--zone", item.Location)))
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
