package transport

import (
	"context"
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/model/budget"
)

// Limit sets the calls allowed per minute; 0 lifts the limit.
func (t *Transport) Limit(perMinute int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.budget.PerMinute = perMinute
}

// Affords reports whether a move that begins now would get the calls that it needs without waiting.
// waiting counts the moves that have yet to begin.
func (t *Transport) Affords(need budget.Need, waiting int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.budget.Affords(time.Now(), need, waiting)
}

// Promised returns a caller for which the calls of one move are kept, until it releases them.
func (c Caller) Promised(need budget.Need) Caller {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.promise = c.budget.Promise(time.Now(), need)
	return c
}

// BeginWriting tells the budget that the caller's VM may be down from now on.
func (c Caller) BeginWriting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.promise != nil {
		c.budget.BeginWriting(c.promise)
	}
}

// EndWriting tells the budget that the caller's VM runs again.
func (c Caller) EndWriting() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.promise != nil {
		c.promise.EndWriting()
	}
}

// CallsUsed counts the calls of a promised caller so far. It is 0 if there is no limit.
func (c Caller) CallsUsed() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.promise == nil {
		return 0
	}
	return c.promise.Used
}

// ReleaseCalls gives up the calls that were kept for the caller.
func (c Caller) ReleaseCalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.promise != nil {
		c.budget.Release(c.promise)
	}
}

// spend waits for room in the budget. A call that may not wait overdraws it
// rather than miss its deadline: the budget is ours, and a VM may be down.
func (c Caller) spend(ctx context.Context, mayWait bool) error {
	deadline, hasDeadline := ctx.Deadline()
	for {
		c.mu.Lock()
		now := time.Now()
		if c.budget.Spend(now, c.promise, 1) == 1 {
			c.mu.Unlock()
			return nil
		}
		nextTry := c.budget.NextTry(now)
		if !mayWait && hasDeadline && nextTry.After(deadline.Add(-2*time.Second)) {
			c.budget.Overdraw(now, 1)
			c.mu.Unlock()
			return nil
		}
		// A run's log says why it is narrow; before that, nothing would.
		const noticeable = 5 * time.Second
		firstLongWait := nextTry.Sub(now) > noticeable && !c.hasWaited
		c.hasWaited = c.hasWaited || firstLongWait
		limit := c.budget.PerMinute
		c.mu.Unlock()
		if firstLongWait && c.Notice != nil {
			c.Notice(fmt.Sprintf("waiting for the call budget: --max-requests-per-minute is %d", limit))
		}
		if err := poll.Sleep(ctx, nextTry.Sub(now)); err != nil {
			return err
		}
	}
}
