// Package poll owns waiting: every loop that tries something again takes its
// pauses from here.
package poll

import (
	"context"
	"iter"
	"math/rand/v2"
	"time"
)

// Schedule says how often something is tried. Pauses grow from First to Longest.
type Schedule struct {
	First time.Duration
	// Longest defaults to 8 seconds.
	Longest time.Duration
	// Within ends the tries, with a last one when it is up. Zero leaves that to the context.
	Within time.Duration
	// FromStart counts a try's own duration towards the pause after it.
	FromStart bool
}

// Tries yields 1 at once, and the next number after each pause. It ends when the
// schedule or the context does, so code after the loop handles running out of time.
func Tries(ctx context.Context, schedule Schedule) iter.Seq[int] {
	return func(yield func(int) bool) {
		const growth = 1.6
		longest := schedule.Longest
		if longest == 0 {
			longest = 7900 * time.Millisecond
		}
		end := time.Now().Add(schedule.Within)
		interval := min(schedule.First, longest)
		for try := 1; ; try++ {
			began := time.Now()
			if !yield(try) {
				return
			}
			pause := jittered(interval)
			interval = min(time.Duration(float64(interval)*growth), longest)
			if schedule.FromStart {
				pause -= time.Since(began)
			}
			if schedule.Within > 0 {
				left := time.Until(end)
				if left <= 0 {
					return
				}
				pause = min(pause, left)
			}
			if Sleep(ctx, pause) != nil {
				return
			}
		}
	}
}

// jittered spreads a pause by a quarter either way, so that many callers do not retry in step.
func jittered(interval time.Duration) time.Duration {
	return time.Duration(float64(interval) * (0.75 + rand.Float64()/2))
}

// Sleep pauses, unless the context ends first.
func Sleep(ctx context.Context, pause time.Duration) error {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
	return ctx.Err()
}
