package wire

import (
	"context"
	"time"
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
func (l *Line) Limit(perMinute int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.budget.perMinute = perMinute
}

// Affords reports whether that many calls could be made at once. It is also true
// of a whole unspent budget, however small.
func (l *Line) Affords(calls int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.budget.perMinute == 0 || l.budget.left(time.Now()) >= min(calls, l.budget.perMinute)
}

// spend waits for room in the budget. A call that may not wait overdraws it
// rather than miss its deadline: the budget is ours, and a VM may be down.
func (l *Line) spend(ctx context.Context, mayWait bool) error {
	deadline, hasDeadline := ctx.Deadline()
	for {
		l.mu.Lock()
		now := time.Now()
		if left := l.budget.left(now); left > 0 || l.budget.perMinute == 0 || !mayWait && hasDeadline && l.budget.renewal().After(deadline.Add(-2*time.Second)) {
			l.budget.spent = append(l.budget.spent, now)
			l.mu.Unlock()
			return nil
		}
		renewal := l.budget.renewal()
		l.mu.Unlock()
		if err := Sleep(ctx, renewal.Sub(now)); err != nil {
			return err
		}
	}
}

// Sleep pauses, unless the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
