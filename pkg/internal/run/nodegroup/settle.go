package nodegroup

import (
	"cmp"
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// settler learns what became of an attempt that an earlier command left open. It sends nothing: what is left is planned again.
type settler struct{ job }

// Inspect has nothing to guard.
func (*settler) Inspect(context.Context) error { return nil }

// Run closes the attempt, unless its last step may still be going on.
func (s *settler) Run(ctx context.Context) journal.Result {
	var failure error
	if left, inFlight := s.Track().InFlight(); inFlight {
		if left.Operation == "" {
			s.awaitUnanswered(ctx, left)
		}
		failure = s.Settle(ctx, s.step(left.Name), left)
		s.lostRace = fleet.ClassOf(failure) == fleet.Exists
	}
	switch {
	case engine.IsUnknown(failure):
		return journal.Result{Outcome: journal.Unknown, Cause: journal.NotSeen, Reason: failure.Error()}
	case s.approved.Drains:
		return journal.Result{Outcome: journal.Incomplete, Cause: journal.Interrupted, Reason: "the run ended before it had seen to the nodes"}
	case s.Direction == journal.Back:
		return journal.Result{Outcome: journal.Incomplete, Cause: journal.Interrupted, Reason: "the rollback ended while it was deleting nodes"}
	}
	var err error
	if order := s.purchased().Order; order != nil {
		last, _ := s.Track().LastStep()
		if last.Name != order.Step {
			last = journal.Step{}
		}
		err = s.closeOrder(ctx, last)
	} else if err = s.read(ctx); err != nil {
		err = engine.Unknown("the attempt could not be settled", err)
	}
	if err == nil && !s.isReady() {
		err = engine.Because(journal.Interrupted, "the run ended before the nodes were ready")
	}
	if err != nil && !engine.IsUnknown(err) {
		// What went wrong under an earlier command must not keep this one from trying again.
		err = engine.Because(journal.Interrupted, "%v", cmp.Or(failure, err))
	}
	return s.resultOfPurchase(err)
}

// awaitUnanswered gives a request whose operation was never heard of the time to end. Where the
// operations cannot be listed only its effect can tell, since sending it again might buy nodes for a rollback.
func (s *settler) awaitUnanswered(ctx context.Context, left journal.Step) {
	const forNodes, forTemplates = 2 * time.Minute, 15 * time.Second
	step, patience := s.step(left.Name), forTemplates
	if step.Listed {
		if _, err := s.Operations(ctx, step.Scope, false); err == nil {
			_ = s.awaitOthers(ctx)
			return
		}
		patience = forNodes
	}
	within := max(time.Nanosecond, min(patience, s.StepTimeout())-time.Since(left.Began))
	for range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond, Within: within}) {
		if took, err := step.Took(ctx); took || err != nil {
			return
		}
	}
}
