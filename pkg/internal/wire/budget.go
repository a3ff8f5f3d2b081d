package wire

import (
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/poll"
)

// budget allows a number of calls in any minute, in bursts of any size. A token
// bucket with that burst would allow twice the number, and overrun the quota.
type budget struct {
	perMinute int
	spent     []time.Time
}

func (b *budget) left(now time.Time) int {
	for len(b.spent) > 0 && now.Sub(b.spent[0]) >= time.Minute {
		b.spent = b.spent[1:]
	}
	return b.perMinute - len(b.spent)
}

// renewal is when a spent budget next has room for a call.
func (b *budget) renewal() time.Time { return b.spent[len(b.spent)-b.perMinute].Add(time.Minute) }

// Limit sets the calls allowed per minute; 0 lifts the limit.
func (t *Transport) Limit(perMinute int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.budget.perMinute = perMinute
}

// Affords reports whether that many calls could be made at once. It is also true
// of a whole unspent budget, however small.
func (t *Transport) Affords(calls int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.budget.perMinute == 0 || t.budget.left(time.Now()) >= min(calls, t.budget.perMinute)
}

// spend waits for room in the budget. A call that may not wait overdraws it
// rather than miss its deadline: the budget is ours, and a VM may be down.
func (t *Transport) spend(ctx context.Context, mayWait bool) error {
	deadline, hasDeadline := ctx.Deadline()
	for {
		t.mu.Lock()
		now := time.Now()
		hasRoom := t.budget.left(now) > 0 || t.budget.perMinute == 0
		overdraws := !hasRoom && !mayWait && hasDeadline && t.budget.renewal().After(deadline.Add(-2*time.Second))
		if hasRoom || overdraws {
			t.budget.spent = append(t.budget.spent, now)
			t.mu.Unlock()
			return nil
		}
		renewal := t.budget.renewal()
		t.mu.Unlock()
		if err := poll.Sleep(ctx, renewal.Sub(now)); err != nil {
			return err
		}
	}
}
