package workflow

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// run takes the claims, and has the dispatcher carry the plan out.
func (s *sequence) run(ctx context.Context, p *plan.Plan, review *engine.Review) error {
	// A new run's first record has the plan, and with it the outcome of whatever does not move.
	// With waves it has the approved plan instead, most of which has not been checked again.
	isNew := s.writer == nil && s.partialApply == nil
	if isNew {
		s.plan, s.scope = p, p.Moving()
	}
	if !p.Refused() {
		if err := s.claim(ctx, journal.ClaimsOf(p, p.Items())); err != nil {
			return err
		}
		if s.sets != nil && !reflect.DeepEqual(s.sets, s.writer.Run().Plan.Sets) && len(s.sets)+len(s.writer.Run().Plan.Sets) > 0 {
			s.writer.Append(journal.Record{Kind: journal.PartnersFound, Sets: s.sets})
		}
		// A partner that is owed its post-move hook may not serve until it has had it.
		s.engine.UndoWhatIsOwed(ctx)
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
	s.dispatch(ctx, p, review, func(item plan.Item) bool { return !item.CleansUp() })
	var failures []error
	for _, stage := range plan.CleanUpStages {
		failures = append(failures, s.cleanUp(ctx, p.CleanUp(stage)))
	}
	return errors.Join(failures...)
}

// dispatch carries out those of the plan's items that are wanted.
func (s *sequence) dispatch(ctx context.Context, p *plan.Plan, review *engine.Review, wanted func(plan.Item) bool) {
	var tasks []engine.Task
	for _, kind := range kinds {
		tasks = append(tasks, kind.Tasks(s.engine, review, p, s.direction)...)
	}
	s.engine.Dispatch(ctx, slices.DeleteFunc(tasks, func(task engine.Task) bool { return !wanted(task.Item) }), s.direction)
}

// cleanUp checks the items of one clean-up stage afresh, and carries out those that are still needed.
func (s *sequence) cleanUp(ctx context.Context, items []plan.CleanUpItem) error {
	// A move that has failed is no reason to leave the others untidy.
	s.engine.ResetFailureBudget()
	ended, isDue := s.engine.Ended(ctx), map[string]bool{}
	for _, item := range items {
		switch {
		case ended == nil && (!item.FollowsMove || s.writer.Track(item.Subject).AwaitsUnpin()):
			isDue[item.Subject] = true
		case !item.FollowsMove:
			s.engine.ConcludeUntried(item.Item, s.direction, engine.Untouched(ended))
		}
	}
	if len(isDue) == 0 {
		return nil
	}
	p, review, err := s.replan(ctx, func(item plan.Item) bool { return isDue[item.Subject] }, plan.Want{})
	if err != nil {
		return fmt.Errorf("the run did not clean up after itself: %w", err)
	}
	// One item that has changed must not hold up the others.
	p.Pace.SkipBlocked = true
	s.concludeUnmoved(p, review)
	s.dispatch(ctx, p, review, plan.Item.CleansUp)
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
			// An earlier partial apply has bought its nodes.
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
	return item.Kind == plan.KindVM && review.Inventory.Unread[item.Ref()] != nil
}
