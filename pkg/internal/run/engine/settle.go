package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// requestIDLifetime is the least time for which Google keeps an operation, and
// so for which sending a request id again is known to be harmless.
const requestIDLifetime = time.Hour

// Settle learns the end of a step that an earlier command left in flight. It
// sends the request again only if there is no other way to know, since that
// would stop a VM whose stop had never gone out.
func (a *Attempt) Settle(ctx context.Context, s Step, left journal.Step) error {
	ctx, cancel := context.WithTimeout(ctx, a.StepTimeout()+s.Grace)
	defer cancel()
	if left.Operation != "" {
		operation, err := a.await(ctx, s, fleet.Operation{Name: left.Operation, Scope: s.Scope})
		if err == nil {
			return a.finishLate(s, left, operation)
		}
		if fleet.ClassOf(err) != fleet.NotFound && s.StillWanted == nil {
			return s.unseen(err)
		}
	}
	operation, found, searchErr := a.search(ctx, s, left.RequestID, false)
	if !found && a.mayStillArrive(s, left) {
		operation, found, searchErr = a.watchFor(ctx, s, left.RequestID)
	}
	if found {
		operation, err := a.await(ctx, s, operation)
		if err != nil {
			return s.unseen(err)
		}
		return a.finishLate(s, left, operation)
	}
	if searchErr != nil && (ctx.Err() != nil || fleet.ClassOf(searchErr) == fleet.Unauthorized) {
		return s.unseen(searchErr)
	}
	took, err := s.Took(ctx)
	mayBeQueued := searchErr != nil && time.Since(left.Began) < requestIDLifetime
	switch {
	case err != nil:
		return s.unseen(err)
	case took:
		return a.finish(s, nil)
	case !mayBeQueued || s.StillWanted == nil || !s.StillWanted():
		a.Record(journal.Record{Kind: journal.Finished, Step: s.Name, Unseen: true})
		return nil
	case s.OnlyWatched:
		return a.watchForEffect(ctx, s, left, searchErr)
	}
	return a.sendAgain(ctx, s, left)
}

// watchForEffect waits for a step that may be queued to show, for as long as the command that sent it would have.
func (a *Attempt) watchForEffect(ctx context.Context, s Step, left journal.Step, searchErr error) error {
	ctx, cancel := a.UntilRunEnds(ctx)
	defer cancel()
	if patience := min(a.StepTimeout(), requestIDLifetime) - time.Since(left.Began); patience > 0 {
		a.Logf("its unanswered %s may be queued; watching for it for up to %s", s.Name, text.Duration(patience))
		for range poll.Tries(ctx, poll.Schedule{First: time.Second, Within: patience}) {
			if took, err := s.Took(ctx); took && err == nil {
				return a.finish(s, nil)
			}
		}
	}
	a.isLeftInDoubt = true
	expiry := left.Began.Add(requestIDLifetime).UTC().Format(time.RFC3339)
	return s.unseen(fmt.Errorf("it may be queued until %s, so try again after that, or once the operations can be listed: %w", expiry, searchErr))
}

// mayStillArrive reports whether a holder that was taken over may have the request on its way. A VM that is down does not wait for that.
func (a *Attempt) mayStillArrive(s Step, left journal.Step) bool {
	return left.Operation == "" && !s.Rescues && time.Now().Before(a.Journal.ContestedUntil())
}

// watchFor searches until the request can no longer arrive.
func (a *Attempt) watchFor(ctx context.Context, s Step, requestID string) (operation fleet.Operation, found bool, err error) {
	until := a.Journal.ContestedUntil()
	a.Logf("the former holder's %s may be on its way; looking out for it for %s", s.Name, time.Until(until).Round(time.Second))
	for range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond, Longest: 2 * time.Second}) {
		isLast := time.Now().After(until)
		if operation, found, err = a.search(ctx, s, requestID, true); found || isLast {
			return operation, found, err
		}
	}
	return operation, false, ctx.Err()
}

func (a *Attempt) sendAgain(ctx context.Context, s Step, left journal.Step) error {
	how := passage{repair: true}
	if s.gated() {
		if refusal := a.pass(ctx, how); refusal != nil {
			// The first request may still be queued, so nothing is known.
			return s.unseen(refusal)
		}
	}
	return a.complete(ctx, s, left.RequestID, true, how)
}

// finishLate dates the end of a step by its operation, not by when it was looked at.
func (a *Attempt) finishLate(s Step, left journal.Step, operation fleet.Operation) error {
	if operation.Failure != nil || operation.Accepted.IsZero() {
		return a.finish(s, operation.Failure)
	}
	a.Record(journal.Record{Kind: journal.Finished, Step: s.Name, EndedAt: left.Began.Add(operation.Took)})
	return nil
}
