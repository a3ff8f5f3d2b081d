package transport

import (
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
)

// WhileRetrying is how often those who wait for the API to recover look again.
var WhileRetrying = poll.Schedule{First: 100 * time.Millisecond, Longest: 100 * time.Millisecond}

// IsRetrying reports whether any call is being retried.
func (t *Transport) IsRetrying() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.retrying > 0
}

func (t *Transport) hasUrgentCalls() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.urgent > 0
}

// awaitTurn waits for the call budget and, if the call may wait, for urgent calls to get through.
func (c Caller) awaitTurn(ctx context.Context, mayWait bool) error {
	for range poll.Tries(ctx, WhileRetrying) {
		if !mayWait || !c.hasUrgentCalls() {
			break
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return c.spend(ctx, mayWait)
}

// noteTrouble counts a call as being retried until the returned function is called.
func (t *Transport) noteTrouble(urgent bool, failure error) (recovered func()) {
	const noticeInterval = 15 * time.Second
	count := func(change int) {
		t.retrying += change
		if urgent {
			t.urgent += change
		}
	}
	t.mu.Lock()
	count(1)
	due := time.Since(t.lastNotice) > noticeInterval
	if due {
		t.lastNotice = time.Now()
	}
	t.mu.Unlock()
	if due && t.Notice != nil {
		t.Notice("retrying: " + failure.Error())
	}
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		count(-1)
	}
}
