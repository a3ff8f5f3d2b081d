// Package budget owns the limit on API calls: what has been spent, and what has been
// promised to the moves in flight. It reads no clock, so that an estimate can use it too.
package budget

import (
	"sort"
	"time"
)

// Budget allows a number of calls in any minute, in bursts of any size. A token bucket with
// that burst would allow twice the number, and overrun the quota. It is not safe for concurrent use.
type Budget struct {
	// PerMinute is 0 for no limit.
	PerMinute int
	spent     []time.Time
	// owed has the calls of all promises by date, and promised counts them.
	owed     []*debt
	promised int
	// recent has the promises of the last minute, released or not.
	recent []*Promise
}

// spare is what is promised to no move, for the reads that they share.
func (b *Budget) spare() int { return max(2, b.PerMinute/100) }

// Affords reports whether a move that begins now would never have to wait for a call.
// One that needs more than a minute allows may begin once the budget is whole.
// waiting counts the moves that have yet to begin.
func (b *Budget) Affords(now time.Time, need Need, waiting int) bool {
	if b.PerMinute == 0 {
		return true
	}
	b.forget(now)
	calls := need.calls()
	if calls+b.spare() > b.PerMinute {
		return b.promised == 0 && len(b.spent) == 0
	}
	// Moves that were squeezed into every gap would leave later minutes with gaps that no move
	// fits. So while more than a minute's worth wait, each minute is kept like the one before.
	if calls*waiting > b.PerMinute && b.recentlyPromised()+calls+b.spare() > b.PerMinute {
		return false
	}
	need.Checks += b.spare()
	return b.keepsPromisesWith(now, need)
}

func (b *Budget) recentlyPromised() (calls int) {
	for _, promise := range b.recent {
		calls += promise.size
	}
	return calls
}

// forget drops what is a minute old.
func (b *Budget) forget(now time.Time) {
	// Steps vary a little, so moves that followed others by exactly a minute would catch up with their calls.
	const headway = 2 * time.Second
	b.spent = b.spent[b.spentBy(now.Add(-time.Minute)):]
	for len(b.recent) > 0 && now.Sub(b.recent[0].made) >= time.Minute+headway {
		b.recent = b.recent[1:]
	}
}

func (b *Budget) spentBy(moment time.Time) int {
	return sort.Search(len(b.spent), func(i int) bool { return b.spent[i].After(moment) })
}

// keepsPromisesWith tests each moment at which calls may fall due: those, all that were due
// before, and the spent calls that still count by then must be within the limit.
func (b *Budget) keepsPromisesWith(now time.Time, more Need) bool {
	if len(b.spent)+b.promised+more.calls() <= b.PerMinute {
		return true
	}
	owed, added, calls := b.owed, more.debts(now), 0
	for len(owed)+len(added) > 0 {
		var next *debt
		if len(added) == 0 || len(owed) > 0 && owed[0].due.Before(added[0].due) {
			next, owed = owed[0], owed[1:]
		} else {
			next, added = added[0], added[1:]
		}
		calls += next.calls
		if next.calls > 0 && calls+len(b.spent)-b.spentBy(next.due.Add(-time.Minute)) > b.PerMinute {
			return false
		}
	}
	return true
}

// Spend counts one call, unless it has to wait. A call that was not promised
// takes nothing that was. promise is nil for a call that belongs to no move.
func (b *Budget) Spend(now time.Time, promise *Promise) bool {
	if b.PerMinute == 0 {
		return true
	}
	b.forget(now)
	entitled := promise != nil && promise.covers()
	if len(b.spent) >= b.PerMinute || !entitled && !b.keepsPromisesWith(now, Need{Checks: 1}) {
		return false
	}
	if entitled && promise.use() {
		b.promised--
	}
	b.Overdraw(now)
	return true
}

// Overdraw counts a call whatever is left.
func (b *Budget) Overdraw(now time.Time) { b.spent = append(b.spent, now) }

// NextTry is when a call that Spend has just turned down should be tried again.
func (b *Budget) NextTry(now time.Time) time.Time {
	if len(b.spent) >= b.PerMinute {
		return b.spent[len(b.spent)-b.PerMinute].Add(time.Minute)
	}
	// A move may release its calls at any moment.
	return now.Add(250 * time.Millisecond)
}
