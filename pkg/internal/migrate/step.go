package migrate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// step is one write, and how to learn what became of it.
type step struct {
	name   journal.StepName
	detail string
	// scope is where the step's operation lives.
	scope fleet.Place
	// grace extends the step timeout.
	grace time.Duration
	// rescue marks a step that goes ahead even if the journal cannot be written.
	rescue bool
	// queues marks a step that can wait unseen and take a VM down later, so that
	// the state alone never proves that it did not happen.
	queues bool
	send   func(ctx context.Context, requestID string) (fleet.Operation, error)
	// took reads whether the step's effect is there.
	took func(ctx context.Context) (bool, error)
	// await, if set, replaces Compute's operations.wait.
	await func(ctx context.Context, operation fleet.Operation) (fleet.Operation, error)
	// find, if set, looks for the step's operation without sending anything.
	find func(ctx context.Context, requestID string) (operation fleet.Operation, found bool, err error)
}

// unknownError means that a step's end, or a resource's state, was not seen.
type unknownError struct{ error }

func unknown(what string, cause error) error {
	return unknownError{fmt.Errorf("%s: %w", what, cause)}
}

func isUnknown(err error) bool {
	_, is := errors.AsType[unknownError](err)
	return is
}

// worker performs steps for one subject.
type worker struct {
	*Engine
	subject string
}

func (w worker) record(record journal.Record) {
	record.Subject = w.subject
	w.Journal.Append(record)
}

func (w worker) track() journal.Track { return w.Journal.Track(w.subject) }

// perform writes the intent down, and only then acts on it.
func (w worker) perform(ctx context.Context, s step) error {
	requestID := uuid.NewString()
	w.record(journal.Record{Kind: journal.Intended, Step: s.name, Detail: s.detail, RequestID: requestID})
	if err := w.Journal.Sync(); err != nil && !s.rescue {
		return w.finish(s, err)
	}
	ctx, cancel := context.WithTimeout(ctx, w.stepTimeout()+s.grace)
	defer cancel()
	return w.complete(ctx, s, requestID)
}

func (w worker) finish(s step, failure error) error {
	if failure == nil {
		w.record(journal.Record{Kind: journal.Finished, Step: s.name})
		return nil
	}
	w.record(journal.Record{Kind: journal.Finished, Step: s.name, Error: failure.Error()})
	return fmt.Errorf("%s failed: %w", s.name, failure)
}

func (s step) unseen(cause error) error {
	return unknown("the end of "+string(s.name)+" was not seen", cause)
}

// complete sends a request, always under the same id, until its end is known.
func (w worker) complete(ctx context.Context, s step, requestID string) error {
	pauses := wire.NewBackoff(250 * time.Millisecond)
	for round, accepted := 1, false; ; round++ {
		operation, err := s.send(ctx, requestID)
		if err != nil && !accepted && !fleet.MayHaveApplied(err) {
			return w.finish(s, err)
		}
		found, searchErr := err == nil, error(nil)
		if !found {
			operation, found, searchErr = s.search(ctx, requestID)
		}
		if found {
			accepted = true
			if operation, err = w.await(ctx, s, operation); err == nil {
				return w.finish(s, operation.Failure)
			}
		}
		// There is no operation to be seen, so the resource has to tell.
		took, readErr := s.took(ctx)
		switch {
		case readErr != nil:
			return s.unseen(err)
		case took:
			return w.finish(s, nil)
		case !accepted && round > 1 && (searchErr == nil || !s.queues):
			return w.finish(s, err)
		case wire.Sleep(ctx, pauses.NextBackOff()) != nil:
			return s.unseen(err)
		}
	}
}

var errNoSearch = errors.New("the step's operation cannot be searched for")

func (s step) search(ctx context.Context, requestID string) (fleet.Operation, bool, error) {
	if s.find == nil {
		return fleet.Operation{}, false, errNoSearch
	}
	return s.find(ctx, requestID)
}

func (w worker) await(ctx context.Context, s step, operation fleet.Operation) (fleet.Operation, error) {
	if track := w.track(); track.Steps[len(track.Steps)-1].Operation != operation.Name {
		w.record(journal.Record{Kind: journal.Sent, Step: s.name, Operation: operation.Name, User: operation.User})
	}
	if s.await != nil {
		return s.await(ctx, operation)
	}
	return w.Cloud.Wait(ctx, operation)
}

// requestIDLifetime is the least time for which Google keeps an operation, and
// so for which sending a request id again is known to be harmless.
const requestIDLifetime = time.Hour

// settle learns the end of a step that an earlier command left in flight. It
// sends the request again only if there is no other way to know, since that
// would stop a VM whose stop had never gone out.
func (w worker) settle(ctx context.Context, s step, left journal.Step) error {
	ctx, cancel := context.WithTimeout(ctx, w.stepTimeout()+s.grace)
	defer cancel()
	if left.Operation != "" {
		operation, err := w.await(ctx, s, fleet.Operation{Name: left.Operation, Scope: s.scope})
		if err == nil {
			return w.finishLate(s, left, operation)
		}
	}
	operation, found, err := s.search(ctx, left.RequestID)
	switch {
	case found:
		if operation, err = w.await(ctx, s, operation); err != nil {
			return s.unseen(err)
		}
		return w.finishLate(s, left, operation)
	case err != nil && (ctx.Err() != nil || fleet.ClassOf(err) == fleet.Unauthorized):
		return s.unseen(err)
	}
	switch took, readErr := s.took(ctx); {
	case readErr != nil:
		return s.unseen(readErr)
	case took:
		return w.finish(s, nil)
	case err != nil && time.Since(left.Began) < requestIDLifetime:
		return w.complete(ctx, s, left.RequestID)
	}
	w.record(journal.Record{Kind: journal.Finished, Step: s.name, Unseen: true})
	return nil
}

// finishLate dates the end of a step by its operation, not by when it was looked at.
func (w worker) finishLate(s step, left journal.Step, operation fleet.Operation) error {
	if operation.Failure != nil || operation.Took <= 0 {
		return w.finish(s, operation.Failure)
	}
	w.record(journal.Record{Kind: journal.Finished, Step: s.name, EndedAt: left.Began.Add(operation.Took)})
	return nil
}
