package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Step is one write, and how to learn what became of it.
type Step struct {
	Name   plan.Step
	Detail string
	// RequestID, if set, is that of an earlier try whose outcome is unknown, so that Google carries out at most one of the two.
	RequestID string
	// Scope is where the step's operation lives.
	Scope fleet.Place
	// Grace extends the step timeout.
	Grace time.Duration
	// Timestamps are journalled with the intent.
	Timestamps journal.Timestamps

	// Gated has the step pass the gate. One that disrupts always does.
	Gated bool
	// Check, if set, is the gate's last question before each attempt at the request.
	Check func(ctx context.Context) error
	// Rescues lets the step go ahead even if the journal cannot be written, unless the run has been taken over.
	Rescues bool
	// Listed is set if the operation can be found in its zone's list.
	Listed bool
	// Queues is set if the step can wait unseen and stop or move a VM later, so that
	// the state alone never proves that it did not happen.
	Queues bool

	Send func(ctx context.Context, intent transport.Intent) (fleet.Operation, error)
	// Took reads whether the step's effect is there.
	Took func(ctx context.Context) (bool, error)
	// StillWanted, if set, lets a later command send the request again when it has no other way to learn its outcome.
	StillWanted func() bool
	// OnlyWatched has that command watch for the step's effect instead, since sending it would do what the command is to undo.
	// Such a step must be one that takes nothing down.
	OnlyWatched bool
	// Await, if set, replaces Compute's operations.wait.
	Await func(ctx context.Context, operation fleet.Operation) (fleet.Operation, error)
}

func (s Step) gated() bool { return s.Gated || s.Name.Disrupts() }

func (s Step) unseen(cause error) error {
	return Unknown("the end of "+string(s.Name)+" was not seen", cause)
}

// Perform passes the gate if the step needs that, writes the intent down, and only then acts on it.
func (a *Attempt) Perform(ctx context.Context, s Step) error {
	if s.gated() {
		if refusal := a.clearFor(ctx, s.Name); refusal != nil {
			return refusal
		}
	}
	requestID := cmp.Or(s.RequestID, transport.NewRequestID())
	a.Record(journal.Record{Kind: journal.Intended, Step: s.Name, Detail: s.Detail, RequestID: requestID, Timestamps: s.Timestamps})
	if err := a.writeDown(ctx, s); err != nil {
		return a.finish(s, err)
	}
	a.beginWriting(s)
	ctx, cancel := context.WithTimeout(ctx, a.StepTimeout()+s.Grace)
	defer cancel()
	return a.complete(ctx, s, requestID, false, a.passage())
}

// writeDown waits for the intent to be durable. For a rescue it waits only so long, over all the steps up to a start.
func (a *Attempt) writeDown(ctx context.Context, s Step) error {
	if !s.Rescues {
		a.waitedForJournal = 0
		return a.Journal.Sync(ctx)
	}
	began := time.Now()
	err := a.Journal.SyncForRescue(ctx, journal.LongestWait-a.waitedForJournal)
	a.waitedForJournal += time.Since(began)
	if s.Name == plan.Start {
		// Otherwise the ordinary waits before many refused starts would add up to an outage.
		a.waitedForJournal = 0
	}
	return err
}

func (a *Attempt) finish(s Step, failure error) error {
	if failure == nil {
		a.Record(journal.Record{Kind: journal.Finished, Step: s.Name})
		return nil
	}
	a.Record(journal.Record{Kind: journal.Finished, Step: s.Name, Error: failure.Error()})
	if _, refused := errors.AsType[*Failure](failure); refused {
		return failure
	}
	cause := journal.StepFailed
	switch s.Name {
	case plan.Stop:
		cause = journal.StopFailed
	case plan.Start:
		cause = journal.StartFailed
	}
	return Because(cause, "%s failed: %w", s.Name, failure)
}

// complete sends a request, always under the same id, until its end is known.
// sent is set once some attempt may have reached Google, an earlier command's too. A refusal then says nothing of that attempt.
func (a *Attempt) complete(ctx context.Context, s Step, requestID string, sent bool, how passage) (err error) {
	// accepted is set once an attempt is known to have reached it.
	accepted := false
	defer func() { a.cleared = time.Time{} }()
	for round := range poll.Tries(ctx, poll.Schedule{First: 250 * time.Millisecond}) {
		var operation fleet.Operation
		var mayHaveApplied bool
		operation, mayHaveApplied, err = a.send(ctx, s, requestID, s.gated() && !accepted, how)
		sent = sent || mayHaveApplied
		if !sent {
			return a.finish(s, err)
		}
		found, searchErr := err == nil, error(nil)
		if !found {
			operation, found, searchErr = a.search(ctx, s, requestID, true)
		}
		if found {
			accepted = true
			if operation, err = a.await(ctx, s, operation); err == nil {
				return a.finish(s, operation.Failure)
			}
		}
		// There is no operation to be seen, so the item has to tell.
		switch took, readErr := s.Took(ctx); {
		case readErr != nil:
			return s.unseen(err)
		case took:
			return a.finish(s, nil)
		case !accepted && round > 1 && (searchErr == nil || !s.Queues):
			return a.finish(s, err)
		}
	}
	return s.unseen(err)
}

// send makes one request, with its retries. Its error is the gate's own if the gate turned it down.
func (a *Attempt) send(
	ctx context.Context, s Step, requestID string, gated bool, how passage,
) (operation fleet.Operation, mayHaveApplied bool, err error) {
	intent := transport.Intent{RequestID: requestID}
	var refusal error
	if gated {
		intent.Veto = func(ctx context.Context) error {
			refusal = a.passAgain(ctx, how)
			if refusal == nil && s.Check != nil {
				refusal = s.Check(ctx)
			}
			return refusal
		}
	}
	operation, err = s.Send(ctx, intent)
	mayHaveApplied = err == nil || fleet.MayHaveApplied(err)
	if fleet.ClassOf(err) == fleet.Vetoed {
		err = refusal
	}
	return operation, mayHaveApplied, err
}

var errNotListed = errors.New("the step's operation cannot be searched for")

// search reads the whole list, because filtering it by request id is not known
// to work, and an empty answer would be taken for "never sent".
func (a *Attempt) search(ctx context.Context, s Step, requestID string, fresh bool) (operation fleet.Operation, found bool, err error) {
	if !s.Listed {
		return operation, false, errNotListed
	}
	operations, err := a.Operations(ctx, s.Scope, fresh)
	at := slices.IndexFunc(operations, func(o fleet.Operation) bool { return o.RequestID == requestID })
	if at < 0 {
		return operation, false, err
	}
	return operations[at], true, nil
}

func (a *Attempt) await(ctx context.Context, s Step, operation fleet.Operation) (fleet.Operation, error) {
	if inFlight, _ := a.Track().InFlight(); inFlight.Operation != operation.Name {
		a.Record(journal.Record{Kind: journal.Sent, Step: s.Name, Operation: operation.Name, User: operation.User})
	}
	if s.Await != nil {
		return s.Await(ctx, operation)
	}
	return a.Compute.Wait(ctx, operation)
}
