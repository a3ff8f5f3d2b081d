package bucket

import "time"

const (
	// tick is how often a lease looks at the clock, and stores the lines that nobody waits for.
	tick = time.Second
	// shortestPause is a gap between two looks that only a process that was not running explains.
	shortestPause = 2 * tick
)

// pauseWatch notices that the process was frozen, as by Ctrl-Z or a closed lid.
type pauseWatch struct {
	// looked is by the wall clock, since the monotonic one stands still while a machine sleeps.
	looked time.Time
	// woke is when the latest pause was noticed; zero if there has been none.
	woke time.Time
}

func newPauseWatch() pauseWatch { return pauseWatch{looked: time.Now().Round(0)} }

// look reports whether there has been a pause since the last look.
func (w *pauseWatch) look() (paused bool) {
	now := time.Now()
	paused = now.Round(0).Sub(w.looked) > shortestPause
	if paused {
		w.woke = now
	}
	w.looked = now.Round(0)
	return paused
}

// leftSinceWaking is what remains of a wait that began when the latest pause ended.
func (w *pauseWatch) leftSinceWaking(wait time.Duration) time.Duration {
	if w.woke.IsZero() {
		return 0
	}
	return time.Until(w.woke.Add(wait))
}
