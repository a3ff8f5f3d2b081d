package workflow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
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
	// retryFailed is resume's flag, and deletesNodes rollback's.
	retryFailed, deletesNodes bool
	// night is nil unless the command applies some of the plan's waves, and wavesRolledBack unless it puts some back.
	night           *night
	wavesRolledBack []string
	// onlyRolledBack is a rollback's --only.
	onlyRolledBack []string
	// keepsLaterNights is set for a rollback that deletes nodes, but none that a deferred wave needs.
	keepsLaterNights bool
	// lacking is set if the command has been given enough only to bring up what is down.
	lacking error
	// objections, if set, block an item whatever its kind finds.
	objections func(subject string, history *journal.History) diag.Findings
	// planAgain plans whatever is left once the rescue is over.
	planAgain func(ctx context.Context) (*plan.Plan, *engine.Review, error)
	// excusesBlocked lets the command end well although it has left blocked items out.
	excusesBlocked bool

	// engine is set once the session has begun. From then on the command ends in the run's report.
	engine *engine.Engine
	// leave ends whatever the command is doing, at once.
	leave context.CancelCauseFunc
}

// carryOut goes through the sequence, and closes the run whatever happens.
func (s *sequence) carryOut(ctx context.Context) (result Result, err error) {
	ctx, s.leave = context.WithCancelCause(ctx)
	defer s.leave(nil)
	if s.writer != nil {
		s.writer.WhenOusted(s.leave)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("internal error: %v\n%s", cause, debug.Stack())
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
	if s.engine != nil && s.isInterrupted() {
		return Result{}, nil
	}
	if s.lacking != nil {
		return Result{}, s.lacking
	}
	if s.engine != nil && s.night != nil {
		if reason := s.engine.Ended(ctx); reason != nil {
			// Tonight's waves will not be asked about, so they must not count as applied.
			return Result{}, fmt.Errorf("%s was not begun: %w. Give the command again to go on", text.Waves(s.night.waves), reason)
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
	isIdleDrain := s.writer == nil && p.Emptying != nil && p.Moves()+len(p.Instances) == 0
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
	switch err := s.writer.Close(ctx); {
	case journal.IsOusted(err):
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
		failure = errors.Join(failure, err)
	default:
		failure = errors.Join(failure, err)
	}
	return Result{Run: s.writer.Run(), Verdict: s.verdictOfJournal()}, failure
}

func (s *sequence) isInterrupted() bool {
	select {
	case <-s.Interrupted:
		return true
	default:
		return false
	}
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
	if s.writer != nil && s.night == nil && !slices.ContainsFunc(p.Items(), func(item plan.Item) bool { return !s.writer.Track(item.Subject).Covered }) {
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

// run takes the claims, and has the dispatcher carry the plan out.
func (s *sequence) run(ctx context.Context, p *plan.Plan, review *engine.Review) error {
	// A new run's first record has the plan, and with it the outcome of whatever does not move.
	// With waves it has the approved plan instead, most of which has not been checked again.
	isNew := s.writer == nil && s.night == nil
	if isNew {
		s.plan, s.scope = p, p.Moving()
	}
	if !p.Refused() {
		if err := s.claim(ctx, journal.ClaimsOf(s.plan, p.Items())); err != nil {
			return err
		}
	}
	if !isNew {
		s.concludeUnmoved(p, review)
	}
	if p.Refused() {
		return nil
	}
	// A run may have come and gone while the question was open.
	if err := s.awaitLeftWrites(ctx, s.cloud, s.engine.History, s.pace, p.Resources()...); err != nil {
		return err
	}
	var tasks []engine.Task
	for _, kind := range kinds {
		tasks = append(tasks, kind.Tasks(s.engine, review, p, s.direction)...)
	}
	if p.Emptying != nil && s.direction == journal.Forward {
		return s.runDrain(ctx, p, tasks)
	}
	s.engine.Dispatch(ctx, tasks, s.direction)
	return nil
}

// concludeUnmoved records the outcome of each item that the plan will not move.
func (s *sequence) concludeUnmoved(p *plan.Plan, review *engine.Review) {
	asItIs := map[string]journal.Result{}
	for _, kind := range kinds {
		maps.Copy(asItIs, kind.AsItIs(p, s.direction))
	}
	blockedFromTheStart := map[string]bool{}
	for _, item := range s.plan.Items() {
		blockedFromTheStart[item.Subject] = item.Action == plan.Blocked
	}
	refused := p.Refused()
	for _, item := range p.Items() {
		track := s.writer.Track(item.Subject)
		result := journal.Result{Outcome: journal.Skipped, Cause: journal.Halted, Reason: "others are blocked, and --skip-blocked was not given"}
		switch {
		case s.direction == journal.Forward && blockedFromTheStart[item.Subject], s.writer.Deferred(item.Subject):
			continue
		case s.direction == journal.Back && !track.Changed:
			continue
		case track.Outcome == journal.Moved && s.direction == journal.Forward && item.Action != plan.Blocked && !track.HasPin():
			// An earlier night has bought its nodes.
			continue
		case item.Action == plan.Blocked:
			blockers := slices.DeleteFunc(slices.Clone(item.Findings), func(f diag.Finding) bool { return f.Severity != diag.Blocker })
			// A VM that could not be read may be in any state, so no flag makes that a success.
			isExcused := !refused && (s.excusesBlocked || track.Excused) && !wasUnread(review, item)
			result = journal.Result{Outcome: journal.Blocked, Findings: blockers, Excused: isExcused}
		case item.Action == plan.None:
			result = asItIs[item.Subject]
		case !refused:
			continue
		}
		s.engine.ConcludeUntried(item, s.direction, result)
	}
}

func wasUnread(review *engine.Review, item plan.Item) bool {
	return item.Kind == plan.KindVM && review.Survey.Unread[item.Ref()] != nil
}

func setOf(subjects []string) map[string]bool {
	set := make(map[string]bool, len(subjects))
	for _, subject := range subjects {
		set[subject] = true
	}
	return set
}

// replan makes a new plan of some of the run's items, with a fresh look at the cloud.
func (s *sequence) replan(ctx context.Context, wanted func(plan.Item) bool, consent plan.Want) (*plan.Plan, *engine.Review, error) {
	items := s.plan.Only(wanted)
	review := s.review(ctx, s.cloud, s.query(len(items.Resources()) > 0))
	if !s.options.DryRun {
		if err := s.awaitLeftWrites(ctx, s.cloud, review.History, s.pace, items.Resources()...); err != nil {
			return nil, nil, err
		}
	}
	review.DryRun, review.Granted, review.Consent = s.options.DryRun, s.options.Granted, consent
	review.DeleteNodes, review.InNights = s.deletesNodes, s.night != nil
	review.KeepsLaterNights = s.keepsLaterNights
	if s.direction == journal.Forward {
		review.Survey.Earmarks = append(s.laterNights(), review.Survey.Earmarks...)
	}
	if s.objections != nil {
		review.Objections = func(subject string) diag.Findings { return s.objections(subject, review.History) }
	}
	p, inOrder := items.Header(), slices.Clone(kinds)
	p.Pace = s.pace
	if s.direction == journal.Back {
		slices.Reverse(inOrder)
	}
	for _, kind := range inOrder {
		planKind := kind.Recheck
		if s.direction == journal.Back {
			planKind = kind.Reverse
		}
		if err := planKind(ctx, review, items, p); err != nil {
			return nil, nil, err
		}
	}
	// Prices stay as they were approved.
	cost := items.Cost
	deletes := s.direction == journal.Back || p.Emptying != nil
	if cost != nil && deletes {
		cost = &plan.Cost{Currency: cost.Currency, Source: cost.Source}
	}
	p.Cost = cost.Of(p.NodeGroups)
	if p.Cost != nil && !deletes && p.Count(plan.Blocked) > items.Count(plan.Blocked) {
		p.Cost.Notes = append(slices.Clip(p.Cost.Notes),
			"The price now and the percentages are as approved, and count VMs that are blocked since.")
	}
	return p, review, nil
}

// failedNow reports whether an attempt on the item has failed in this command, which then does not try it again.
func (s *sequence) failedNow(item plan.Item) bool {
	return s.engine != nil && s.engine.Failed(item.Subject)
}

// deadline counts a duration from the start of the run or of its latest night, or from a rollback's own.
func (s *sequence) deadline() time.Time {
	if s.direction == journal.Back || s.night != nil {
		return s.pace.Deadline.From(time.Now())
	}
	return s.pace.Deadline.From(s.writer.Run().Night().Began)
}
