// Package budget owns the limit on API calls: what has been spent, and what has been
// promised to the moves in flight. It reads no clock, so that an estimate can use it too.
package budget

import "time"

// Budget allows a number of calls in any minute, in bursts of any size. A token bucket with
// that burst would allow twice the number, and overrun the quota. It is not safe for concurrent use.
type Budget struct {
	// PerMinute is 0 for no limit.
	PerMinute int
	spent     window
	// owed has the calls of all promises by date, and promised counts them.
	owed     []*debt
	promised int
	// open counts the promises that have yet to be released.
	open int
	// recent has the promises of the last minute, released or not.
	recent []*Promise
}

// spare is what is promised to no move, for the reads that they share.
func (b *Budget) spare() int { return max(2, b.PerMinute/100) }

// Keeps reports whether the budget is large enough to keep the calls of a move's writes for it.
// Those of a move that does not fit a minute are kept only if that leaves most of the budget to its checks.
func (b *Budget) Keeps(need Need) bool {
	const smallPart = 4
	return b.PerMinute == 0 || need.calls()+b.spare() <= b.PerMinute || (need.calls()-need.Checks)*smallPart <= b.PerMinute
}

// Affords reports whether a move that begins now would get the calls that it needs without waiting.
// One that needs more than a minute allows may begin once the budget is whole.
// waiting counts the moves that have yet to begin.
func (b *Budget) Affords(now time.Time, need Need, waiting int) bool {
	if b.PerMinute == 0 {
		return true
	}
	b.forget(now)
	calls := need.calls()
	if calls+b.spare() > b.PerMinute {
		return b.open == 0 && b.spent.countAt(now) == 0
	}
	// Moves that were squeezed into every gap would leave later minutes with gaps that no move
	// fits. So while more than a minute's worth wait, each minute is kept like the one before.
	withLooks := calls + need.Looks
	manyWait := withLooks*waiting > b.PerMinute
	if manyWait && len(b.recent) > 0 && b.recentlyPromised()+withLooks+b.spare() > b.PerMinute {
		return false
	}
	return b.headroom(now, need, b.spare()) == b.spare()
}

func (b *Budget) recentlyPromised() (calls int) {
	for _, promise := range b.recent {
		calls += promise.size + promise.looks
	}
	return calls
}

// forget drops what is a minute old.
func (b *Budget) forget(now time.Time) {
	// Steps vary a little, so moves that followed others by exactly a minute would catch up with their calls.
	const headway = 2 * time.Second
	b.spent.forget(now)
	for len(b.recent) > 0 && now.Sub(b.recent[0].made) >= time.Minute+headway {
		b.recent = b.recent[1:]
	}
}

// headroom is how many of the wanted calls could be made now, besides those of a new move, without
// breaking a promise. It is negative if the move itself would. It looks at each moment at which calls
// may fall due: those, all that were due before, and the spent calls that still count must be within the limit.
func (b *Budget) headroom(now time.Time, move Need, wanted int) int {
	unspent := b.PerMinute - b.spent.countAt(now)
	if unspent-b.promised-move.calls() >= wanted {
		return wanted
	}
	owed, added, due, least := b.owed, move.debts(now), 0, min(wanted, unspent)
	for len(owed)+len(added) > 0 && least >= 0 {
		var next *debt
		if len(added) == 0 || len(owed) > 0 && owed[0].due.Before(added[0].due) {
			next, owed = owed[0], owed[1:]
		} else {
			next, added = added[0], added[1:]
		}
		due += next.calls
		if next.calls > 0 {
			least = min(least, b.PerMinute-due-b.spent.countAt(next.due))
		}
	}
	return least
}

// Spend counts as many of the wanted calls as need not wait, and returns that number. Calls that
// were not promised take nothing that was. promise is nil for calls that belong to no move.
func (b *Budget) Spend(now time.Time, promise *Promise, wanted int) (granted int) {
	if b.PerMinute == 0 {
		return wanted
	}
	b.forget(now)
	if promise != nil {
		granted = max(0, min(promise.covers(wanted), b.PerMinute-b.spent.countAt(now)))
		b.promised -= promise.use(granted)
		b.Overdraw(now, granted)
	}
	if granted < wanted {
		// A VM that is only being watched leaves the spare calls to those that are down, unless the budget is tiny.
		left := 0
		if promise != nil && promise.hasWritten && !promise.writing {
			left = min(b.spare(), b.PerMinute/10)
		}
		unpromised := max(0, b.headroom(now, Need{}, wanted-granted+left)-left)
		b.Overdraw(now, unpromised)
		granted += unpromised
	}
	if promise != nil {
		promise.Used += granted
	}
	return granted
}

// Overdraw counts calls whatever is left.
func (b *Budget) Overdraw(now time.Time, calls int) {
	if calls > 0 && b.PerMinute > 0 {
		b.spent.add(now, calls)
	}
}

// NextTry is when a call that Spend has just turned down should be tried again.
func (b *Budget) NextTry(now time.Time) time.Time {
	if b.spent.countAt(now) >= b.PerMinute {
		return b.spent.fallsBelow(b.PerMinute)
	}
	// A move may release its calls at any moment.
	return now.Add(250 * time.Millisecond)
}

// NextRenewal is when the oldest of the calls that count will cease to; zero if none does.
func (b *Budget) NextRenewal(now time.Time) time.Time {
	if counting := b.spent.countAt(now); counting > 0 {
		return b.spent.fallsBelow(counting)
	}
	return time.Time{}
}
