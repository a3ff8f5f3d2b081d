package budget

import (
	"sort"
	"time"
)

// window counts the calls of the last minute.
type window struct {
	// marks have the calls that had been made in all by each moment at which some were.
	marks []mark
	// forgotten counts those before the first mark, and total all.
	forgotten, total int
}

type mark struct {
	at    time.Time
	total int
}

func (w *window) add(now time.Time, calls int) {
	w.total += calls
	if last := len(w.marks) - 1; last >= 0 && w.marks[last].at.Equal(now) {
		w.marks[last].total = w.total
	} else {
		w.marks = append(w.marks, mark{now, w.total})
	}
}

// expired counts the marks that are a minute old by a moment.
func (w *window) expired(moment time.Time) int {
	cutoff := moment.Add(-time.Minute)
	return sort.Search(len(w.marks), func(i int) bool { return w.marks[i].at.After(cutoff) })
}

// countAt is how many of the calls so far still count at a moment.
func (w *window) countAt(moment time.Time) int {
	if expired := w.expired(moment); expired > 0 {
		return w.total - w.marks[expired-1].total
	}
	return w.total - w.forgotten
}

func (w *window) forget(now time.Time) {
	w.forgotten, w.marks = w.total-w.countAt(now), w.marks[w.expired(now):]
}

// fallsBelow is when fewer than so many calls will count. At least that many must count now.
func (w *window) fallsBelow(calls int) time.Time {
	last := sort.Search(len(w.marks), func(i int) bool { return w.total-w.marks[i].total < calls })
	return w.marks[last].at.Add(time.Minute)
}
