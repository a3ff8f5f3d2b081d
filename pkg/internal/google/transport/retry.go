package transport

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Kind decides a call's time limit and how it is retried.
type Kind int

const (
	// List is any read whose reply may be empty. Calls that do not go through Do count as such.
	List Kind = iota
	// Read gets one resource, or makes a short query.
	Read
	Write
	// Await is operations.wait, which may take two minutes to answer.
	Await
)

// attemptLimit leaves time for a hung request to be retried before the deadline.
func (k Kind) attemptLimit(ctx context.Context) time.Duration {
	limit := 30 * time.Second
	switch k {
	case List:
		limit = 90 * time.Second
	case Await:
		limit = 140 * time.Second
	}
	if deadline, has := ctx.Deadline(); has {
		limit = min(limit, max(time.Until(deadline)/3, 2*time.Second))
	}
	return limit
}

// Veto says why a write is no longer wanted; nil if it is.
type Veto func(context.Context) error

// Intent is what the journal and the gate add to a write.
type Intent struct {
	RequestID string
	Veto      Veto
}

// Call is what Do has to know besides the generated request.
type Call struct {
	Kind Kind
	// Body is sent instead of the generated struct, which drops unknown fields and zero values.
	Body json.RawMessage
	// Reply receives the JSON of the last reply.
	Reply *json.RawMessage
	// Veto marks a write that disrupts, and is asked before each attempt. Such a
	// write also yields to calls in trouble, which may be bringing VMs up.
	Veto Veto
}

// Caller is a transport with a retry policy.
type Caller struct {
	*Transport
	// Patience is how long a failing call is tried in a run. With none it gives
	// up soon, as a person at a terminal expects.
	Patience time.Duration
	// IsPolling is set for one who asks again soon anyway. A failure is then no trouble that others have to wait out.
	IsPolling bool
	// promise is nil unless calls are kept for this caller.
	promise *budget.Promise
}

// How long each kind of failure is retried, short of the caller's patience.
const (
	// Quotas refill by the minute, so this outlasts a refill twice over.
	rateLimitPatience = 3 * time.Minute
	faultPatience     = 20 * time.Second
	// A write that the server keeps refusing is better undone than waited for.
	writePatience = 30 * time.Second
	// A token that cannot be renewed is given this long to start working again.
	fixedTokenPatience = 90 * time.Second
)

// Request is what the generated clients' calls have in common.
type Request[Self, Reply any] interface {
	Context(context.Context) Self
	Do(...googleapi.CallOption) (Reply, error)
}

// Do sends a request until it gets a final answer, always as it is, so under the
// same request id. Every error is a *fleet.CallError.
func Do[R Request[R, Reply], Reply any](ctx context.Context, caller Caller, call Call, request R) (Reply, error) {
	// A wait lasts as long as its operation, which only the context can bound.
	if caller.Patience > 0 && call.Kind != Await {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, caller.Patience)
		defer cancel()
	}
	var reply Reply
	call.Reply = cmp.Or(call.Reply, new(json.RawMessage))
	err := caller.retry(ctx, call, func(ctx context.Context) (err error) {
		if reply, err = request.Context(context.WithValue(ctx, callKey{}, call)).Do(); err == nil && isForeign(*call.Reply, reply) {
			return noKnownField()
		}
		return err
	})
	return reply, err
}

// Send is Do for a write. A body that is not nil replaces the generated struct.
func Send[R Request[R, Reply], Reply any](
	ctx context.Context, caller Caller, intent Intent, request R, body rawjson.Object,
) (reply Reply, err error) {
	call := Call{Kind: Write, Veto: intent.Veto}
	if body != nil {
		if call.Body, err = body.JSON(); err != nil {
			return reply, err
		}
	}
	return Do(ctx, caller, call, request)
}

func (c Caller) retry(ctx context.Context, call Call, attempt func(context.Context) error) error {
	var last *fleet.CallError
	var failingSince time.Time
	mayHaveApplied := false
	mayWait := func() bool { return call.Veto != nil && !mayHaveApplied }
	recovered := func() {}
	defer func() { recovered() }()

	for try := range poll.Tries(ctx, poll.Schedule{First: 250 * time.Millisecond}) {
		if c.awaitTurn(ctx, mayWait()) != nil {
			break
		}
		if call.Veto != nil {
			if reason := call.Veto(ctx); reason != nil {
				return &fleet.CallError{Class: fleet.Vetoed, Message: reason.Error(), MayHaveApplied: mayHaveApplied}
			}
		}
		err := c.attemptOnce(ctx, call.Kind, attempt)
		if err == nil {
			return nil
		}
		failure := Classify(err)
		unclear := failure.Class == fleet.NoAnswer || failure.Class == fleet.ServerFault || failure.Class == fleet.NotGoogles
		mayHaveApplied = mayHaveApplied || call.Kind == Write && unclear
		failure.MayHaveApplied = mayHaveApplied
		if last == nil || last.Class != failure.Class {
			failingSince = time.Now()
		}
		last = failure
		if !c.worthRetrying(call.Kind, failure.Class, time.Since(failingSince), try) {
			break
		}
		// The new count goes up before the old comes down, so that no stop slips through.
		previous := recovered
		recovered = c.noteTrouble(!mayWait(), failure)
		previous()
	}
	return cmp.Or(last, &fleet.CallError{Class: fleet.NoAnswer, Message: "there was no answer in time"})
}

// attemptOnce sends a request within its time limit. A wait that merely outlasts
// the limit has not failed, and is sent again at once.
func (c Caller) attemptOnce(ctx context.Context, kind Kind, attempt func(context.Context) error) error {
	for {
		attemptCtx, cancel := context.WithTimeout(ctx, kind.attemptLimit(ctx))
		err := attempt(attemptCtx)
		cutShort := attemptCtx.Err() != nil
		cancel()
		if err == nil || kind != Await || !cutShort {
			return err
		}
		if c.awaitTurn(ctx, false) != nil {
			return &fleet.CallError{Class: fleet.NoAnswer, Message: "there was no answer in time"}
		}
	}
}

func (c Caller) worthRetrying(kind Kind, class fleet.Class, failingFor time.Duration, tries int) bool {
	if c.IsPolling && class != fleet.Unauthorized {
		return false
	}
	patient := c.Patience > 0
	switch class {
	case fleet.RateLimited:
		return patient || failingFor < rateLimitPatience
	case fleet.ServerFault, fleet.NotGoogles, fleet.NotReady:
		if kind == Write {
			return failingFor < writePatience
		}
		return patient || failingFor < faultPatience
	case fleet.NoAnswer:
		return patient || tries < 6
	case fleet.Unauthorized:
		c.mu.Lock()
		defer c.mu.Unlock()
		if !patient {
			return c.renewable && tries == 1
		}
		return c.renewable || c.refusedSince.IsZero() || time.Since(c.refusedSince) < fixedTokenPatience
	}
	return false
}
