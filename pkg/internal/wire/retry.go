package wire

import (
	"cmp"
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
	"google.golang.org/api/googleapi"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// Kind decides a call's time limit and how it is retried.
type Kind int

// The kinds of call.
const (
	Read Kind = iota
	List
	Write
	// Disrupt is a write that takes a VM down. It yields to calls in trouble,
	// which are bringing VMs up.
	Disrupt
	// Await is operations.wait, which may take two minutes to answer.
	Await
)

func (k Kind) writes() bool { return k == Write || k == Disrupt }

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

// How long each kind of failure is retried, short of the context's deadline.
const (
	// Quotas refill by the minute, so this outlasts a refill twice over.
	rateLimitPatience = 3 * time.Minute
	faultPatience     = 20 * time.Second
	// A write that the server keeps refusing is better undone than waited for.
	writePatience = 30 * time.Second
	// A token that cannot be renewed is given this long to start working again.
	fixedTokenPatience = 90 * time.Second
)

// NewBackoff pauses with jitter, for never more than 10 seconds.
func NewBackoff(first time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, RandomizationFactor: 0.25, Multiplier: 1.6, MaxInterval: 7900 * time.Millisecond}
}

// Request is what the generated clients' calls have in common.
type Request[Self, Reply any] interface {
	Context(context.Context) Self
	Do(...googleapi.CallOption) (Reply, error)
}

// Do sends a request until it gets a final answer, always as it is, so under the
// same request id. With a deadline on the context it keeps trying until then;
// without one it gives up soon, as a person at a terminal expects. Every error
// is a *fleet.CallError.
func Do[R Request[R, Reply], Reply any](ctx context.Context, l *Line, kind Kind, request R) (Reply, error) {
	var reply Reply
	err := l.retry(ctx, kind, func(ctx context.Context) (err error) {
		reply, err = request.Context(ctx).Do()
		return err
	})
	return reply, err
}

// Veto says why a call is no longer wanted; "" if it is.
type Veto func(context.Context) string

type vetoKey struct{}

// WithVeto has a Disrupt call ask before each attempt, for as long as no attempt
// can have been applied.
func WithVeto(ctx context.Context, veto Veto) context.Context {
	return context.WithValue(ctx, vetoKey{}, veto)
}

func (l *Line) retry(ctx context.Context, kind Kind, attempt func(context.Context) error) error {
	pauses := NewBackoff(250 * time.Millisecond)
	var last *fleet.CallError
	var failingSince time.Time
	mayHaveApplied, recovered := false, func() {}
	defer func() { recovered() }()

	for tries := 1; l.awaitTurn(ctx, kind == Disrupt && !mayHaveApplied) == nil; tries++ {
		if veto, has := ctx.Value(vetoKey{}).(Veto); has && kind == Disrupt && !mayHaveApplied && ctx.Err() == nil {
			if reason := veto(ctx); reason != "" {
				return &fleet.CallError{Class: fleet.Withdrawn, Message: reason}
			}
		}
		attemptCtx, cancel := context.WithTimeout(ctx, kind.attemptLimit(ctx))
		err := attempt(attemptCtx)
		cutShort := attemptCtx.Err() != nil
		cancel()
		if err == nil {
			return nil
		}
		failure := classify(err)
		if kind.writes() && (failure.Class == fleet.NoAnswer || failure.Class == fleet.ServerFault) {
			mayHaveApplied = true
		}
		failure.MayHaveApplied = mayHaveApplied
		if kind == Await && cutShort {
			continue
		}
		if last == nil || last.Class != failure.Class {
			failingSince = time.Now()
		}
		last = failure
		if !l.worthRetrying(ctx, kind, failure.Class, time.Since(failingSince), tries) {
			break
		}
		// The new count goes up before the old comes down, so that no stop slips through.
		previous := recovered
		recovered = l.struggle(kind == Disrupt && !mayHaveApplied, failure)
		previous()
		if Sleep(ctx, pauses.NextBackOff()) != nil {
			break
		}
	}
	return cmp.Or(last, &fleet.CallError{Class: fleet.NoAnswer, Message: "there was no answer in time"})
}

func (l *Line) worthRetrying(ctx context.Context, kind Kind, class fleet.Class, failingFor time.Duration, tries int) bool {
	_, inRun := ctx.Deadline()
	switch class {
	case fleet.RateLimited:
		return inRun || failingFor < rateLimitPatience
	case fleet.ServerFault, fleet.NotReady:
		if kind.writes() {
			return failingFor < writePatience
		}
		return inRun || failingFor < faultPatience
	case fleet.NoAnswer:
		return inRun || tries < 6
	case fleet.Unauthorized:
		l.mu.Lock()
		defer l.mu.Unlock()
		if !inRun {
			return l.renewable && tries == 1
		}
		return l.renewable || l.refusedSince.IsZero() || time.Since(l.refusedSince) < fixedTokenPatience
	}
	return false
}

// TroublePoll is how often those who wait for the API to recover look again.
const TroublePoll = 100 * time.Millisecond

func (l *Line) awaitTurn(ctx context.Context, yields bool) error {
	for yields && l.urgentCalls() > 0 {
		if err := Sleep(ctx, TroublePoll); err != nil {
			return err
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return l.spend(ctx, yields)
}

func (l *Line) urgentCalls() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.struggling[false]
}

// Troubled reports whether any call is being retried.
func (l *Line) Troubled() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.struggling[false]+l.struggling[true] > 0
}

// struggle counts a call as being in trouble until the returned function is called.
func (l *Line) struggle(mayWait bool, failure error) (recovered func()) {
	const noticeInterval = 15 * time.Second
	l.mu.Lock()
	if l.struggling == nil {
		l.struggling = map[bool]int{}
	}
	l.struggling[mayWait]++
	due := time.Since(l.lastNotice) > noticeInterval
	if due {
		l.lastNotice = time.Now()
	}
	l.mu.Unlock()
	if due && l.Notice != nil {
		l.Notice("retrying: " + failure.Error())
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.struggling[mayWait]--
	}
}
