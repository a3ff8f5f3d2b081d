package workflow

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

// sequence is one command's way from a plan to a result. Commands differ only in how they fill it in.
type sequence struct {
	*Workflow
	options   RunOptions
	cloud     *google.Cloud
	direction journal.Direction
	pace      plan.Pace
	title     string

	// plan is the run's, or the one that a new run would have if a rescue has to start it.
	plan *plan.Plan
	// writer is nil until a new run has been started.
	writer *journal.Writer
	// scope lists the subjects that the command means to work on.
	scope []string

	// passedOver has the VMs that the selection missed while some run had them stopped.
	passedOver []fleet.Ref

	// opened has the VMs whose attempts are to be taken up first.
	opened map[string]vm.Aim
	// rescueApproved is set if the user has agreed to that already.
	rescueApproved bool
	// adoptions are what a new run has to know of those attempts.
	adoptions []journal.Record
	// recovers is nil unless the run takes the place of one whose journal is lost. It has each VM's approved entry.
	recovers map[string]plan.Entry
	// retryFailed is resume's flag.
	retryFailed bool
	// partialApply is nil unless the command applies some of the plan's waves.
	partialApply *partialApply
	// rollback is what a rollback was asked for, with its waves as the plan names them. It is zero for other commands.
	rollback Rollback
	// keepsDeferredWaves is set for a rollback that deletes nodes, but none that a deferred wave needs.
	keepsDeferredWaves bool
	// lacking is set if the command has been given enough only to bring up what is down.
	lacking error
	// objections, if set, block an item whatever its kind finds.
	objections func(subject string, history *journal.History) diag.Findings
	// planAgain plans whatever is left once the rescue is over.
	planAgain func(ctx context.Context) (*plan.Plan, *engine.Review, error)
	// excusesBlocked lets the command end well although it has left blocked items out.
	excusesBlocked bool

	// engine is set once the session has begun. From then on the command ends in the run's report.
	engine    *engine.Engine
	balancers guard.Balancers
	// sets are the partners as this command has found them; nil if it has not had to look again.
	sets plan.Sets
	// leave ends whatever the command is doing, at once.
	leave context.CancelCauseFunc
}

// carryOut goes through the sequence, and closes the run whatever happens.
func (s *sequence) carryOut(ctx context.Context) (result Result, err error) {
	ctx, s.leave = context.WithCancelCause(ctx)
	defer s.leave(nil)
	if s.writer != nil {
		s.writer.WhenTakenOver(s.leave)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
		}
		if s.engine != nil {
			s.engine.UndoWhatIsOwed(ctx)
		}
		found := s.lookAgain(ctx, result.Plan)
		if s.writer != nil {
			result, err = s.closeRun(context.WithoutCancel(ctx), result, err)
		}
		result, err = s.judge(result, err, found)
	}()

	if err := s.rescue(ctx); err != nil {
		return Result{}, err
	}
	if s.engine != nil && s.engine.IsInterrupted() {
		return Result{}, nil
	}
	if s.engine != nil {
		s.engine.UndoWhatIsOwed(ctx)
	}
	if s.lacking != nil {
		return Result{}, s.lacking
	}
	if s.engine != nil && s.partialApply != nil {
		if reason := s.engine.Ended(ctx); reason != nil {
			// Nobody has approved these waves, so they must not count as applied.
			return Result{}, fmt.Errorf("%s was not begun: %w. Give the command again to go on", text.Waves(s.partialApply.waves), reason)
		}
	}
	p, review, err := s.planAgain(ctx)
	if err != nil {
		return Result{}, err
	}
	if s.options.DryRun && review.History.Blind != nil {
		s.User.Notef("%v.", review.History.Blind)
	}
	// A drain that finds nothing to do has only its reasons to show.
	isIdleDrain := s.writer == nil && p.Drain != nil && p.Moves()+len(p.Instances) == 0
	if s.options.DryRun || isIdleDrain || p.Refused() && s.engine == nil {
		return planResult(s.title, p), nil
	}
	if err := s.approve(ctx, p, review); err != nil {
		return Result{}, err
	}
	return Result{}, s.run(ctx, p, review)
}

// closeRun releases the run. Once a session has begun, the run is the command's result.
func (s *sequence) closeRun(ctx context.Context, result Result, failure error) (Result, error) {
	if s.engine != nil {
		s.writer.Append(journal.Record{Kind: journal.Ended})
	}
	err := s.writer.Close(ctx)
	switch {
	case journal.IsTakenOver(err):
		return s.afterTakeOver(ctx, err)
	case s.engine == nil:
		// Nothing has been added, so nothing can be lost.
		return result, failure
	case errors.Is(err, journal.ErrUnavailable):
		const fromMemory = "%w\nThe report is from memory. Once the bucket is back, %s settles the journal"
		if s.direction == journal.Back {
			// The journal may not know of the rollback, and then resume would go forward.
			err = diag.Errorf(fromMemory, err, "giving this rollback again")
		} else {
			err = diag.Errorf(fromMemory, err, diag.Ours("resume", s.writer.Run().ID))
		}
	}
	return Result{Run: s.writer.Run(), Verdict: s.verdictOfJournal()}, errors.Join(failure, err)
}

func setOf(subjects []string) map[string]bool {
	set := make(map[string]bool, len(subjects))
	for _, subject := range subjects {
		set[subject] = true
	}
	return set
}

// failedNow reports whether an attempt on the item has failed in this command, which then does not try it again.
func (s *sequence) failedNow(item plan.Item) bool {
	return s.engine != nil && s.engine.Failed(item.Subject)
}

// deadline counts a duration from the start of the run or of its latest partial apply, or from a rollback's own.
func (s *sequence) deadline() time.Time {
	if s.direction == journal.Back || s.partialApply != nil {
		return s.pace.Deadline.From(time.Now())
	}
	return s.pace.Deadline.From(s.writer.Run().PartialApply().Began)
}

func (s *sequence) question(consequences []string) Question {
	return Question{Projects: s.plan.Projects(), Identity: s.cloud.Identity, Consequences: consequences}
}

// approve shows the plan, and asks about the part of it that will be run.
func (s *sequence) approve(ctx context.Context, p *plan.Plan, review *engine.Review) error {
	if review.History.Blind != nil && p.Moves() > 0 {
		return review.History.Blind
	}
	toRun := p
	missingHooks := s.options.requireHooks(s.hooksUsed())
	switch {
	case s.engine != nil && (p.Refused() || s.engine.Ended(ctx) != nil):
		toRun = p.Header()
	case missingHooks == nil || p.Count(plan.Restart, plan.Live) == 0:
	case s.engine == nil:
		return missingHooks
	default:
		toRun = p.Only(func(item plan.Item) bool { return item.Action != plan.Restart && item.Action != plan.Live })
	}
	var consequences []string
	for _, kind := range kinds {
		consequences = append(consequences, kind.Consequences(toRun, s.directionShown(p))...)
	}
	question := s.question(consequences)
	if len(p.Items()) > 0 {
		question.Title, question.Plan = s.title, p
	}
	return s.User.Approve(ctx, question)
}

// directionShown is back for a resume that only carries on a resource's rollback.
func (s *sequence) directionShown(p *plan.Plan) journal.Direction {
	if s.writer != nil && s.partialApply == nil && !slices.ContainsFunc(p.Items(), func(item plan.Item) bool { return !s.writer.Track(item.Subject).Covered }) {
		return journal.Back
	}
	return s.direction
}

func (s *sequence) hooksUsed() plan.Hooks {
	if s.writer == nil {
		return s.plan.Hooks
	}
	return s.writer.Run().Hooks()
}
