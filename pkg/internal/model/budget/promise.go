package budget

import (
	"slices"
	"sort"
	"time"
)

// Need is the calls that one move makes.
type Need struct {
	// Checks come before its first write, while nothing is down.
	Checks int
	// Steps are in order of time.
	Steps []Burst
	// Looks watch a VM that runs again. They set the pace at which moves begin, but are not kept, since they can wait.
	Looks int
}

// Burst is calls that are made together, no sooner than After the move has begun.
type Burst struct {
	Calls int
	After time.Duration
}

func (n Need) calls() int {
	calls := n.Checks
	for _, burst := range n.Steps {
		calls += burst.Calls
	}
	return calls
}

// debt is calls that may be asked for from a moment on, however much later.
type debt struct {
	due   time.Time
	calls int
}

// debts dates the calls of a move that begins now. The first is its checks.
func (n Need) debts(now time.Time) []*debt {
	debts := []*debt{{now, n.Checks}}
	for _, burst := range n.Steps {
		debts = append(debts, &debt{now.Add(burst.After), burst.Calls})
	}
	return debts
}

// Promise is the calls that are kept for one move.
type Promise struct {
	made time.Time
	// size is how many calls it came to, less those that were given up.
	size, looks int
	// debts has the calls that are left, the checks first.
	debts   []*debt
	writing bool
	// hasWritten is set once the checks that come before the first write are over.
	hasWritten bool
	// Used counts the calls that the move has made, promised or not.
	Used int
}

// Promise keeps calls for a move that begins now. It must be released.
func (b *Budget) Promise(now time.Time, need Need) *Promise {
	if b.PerMinute == 0 || !b.Keeps(need) {
		need = Need{}
	} else if need.calls()+b.spare() > b.PerMinute {
		need.Checks = 0
	}
	b.open++
	promise := &Promise{made: now, size: need.calls(), looks: need.Looks, debts: need.debts(now)}
	for _, d := range promise.debts {
		at := sort.Search(len(b.owed), func(i int) bool { return b.owed[i].due.After(d.due) })
		b.owed = slices.Insert(b.owed, at, d)
	}
	b.forget(now)
	b.recent, b.promised = append(b.recent, promise), b.promised+promise.size
	return promise
}

// BeginWriting ends a move's checks. From now on its VM may be down, so its calls yield to none.
func (b *Budget) BeginWriting(promise *Promise) {
	b.giveUp(promise, promise.debts[0])
	promise.writing, promise.hasWritten = true, true
}

// EndWriting is for a VM that runs again. However long it is watched, that must not use up the calls that are kept for others.
func (p *Promise) EndWriting() { p.writing = false }

// Release gives up what a move has not used.
func (b *Budget) Release(promise *Promise) {
	b.open--
	for _, d := range promise.debts {
		b.giveUp(promise, d)
	}
	b.owed = slices.DeleteFunc(b.owed, func(d *debt) bool { return d.calls == 0 })
}

func (b *Budget) giveUp(promise *Promise, d *debt) {
	b.promised, promise.size, d.calls = b.promised-d.calls, promise.size-d.calls, 0
}

// covers is how many of the move's next calls may take what is kept for moves.
// Checks that go on for longer than was promised must not use up the calls for its writes.
func (p *Promise) covers(wanted int) int {
	switch {
	case p.writing:
		return wanted
	case !p.hasWritten:
		return min(wanted, p.debts[0].calls)
	}
	left := 0
	for _, d := range p.debts {
		left += d.calls
	}
	return min(wanted, left)
}

// use returns how many of the calls the promise had left.
func (p *Promise) use(calls int) (used int) {
	for _, d := range p.debts {
		taken := min(d.calls, calls-used)
		d.calls, used = d.calls-taken, used+taken
	}
	return used
}
