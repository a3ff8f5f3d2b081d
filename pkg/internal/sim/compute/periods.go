package compute

import "time"

// period is a stretch of time, which may lie ahead. With a zero to it has no end.
type period struct {
	from, to time.Time
	// stopAsked is the arrival of the stop request that ended it, if one did.
	stopAsked time.Time
}

// periods are in order and do not overlap.
type periods []period

// reached reports whether a moment is set and has come.
func reached(moment, now time.Time) bool { return !moment.IsZero() && !moment.After(now) }

// ifReached is the moment once it has come, and zero until then.
func ifReached(moment, now time.Time) time.Time {
	if reached(moment, now) {
		return moment
	}
	return time.Time{}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// begunBy leaves out the periods that lie ahead.
func (ps periods) begunBy(now time.Time) periods {
	for len(ps) > 0 && ps[len(ps)-1].from.After(now) {
		ps = ps[:len(ps)-1]
	}
	return ps
}

func (ps periods) covers(moment time.Time) bool {
	ps = ps.begunBy(moment)
	return len(ps) > 0 && !reached(ps[len(ps)-1].to, moment)
}

// firstFrom returns the earliest covered stretch from a moment on.
func (ps periods) firstFrom(moment time.Time) (period, bool) {
	for _, p := range ps {
		if !reached(p.to, moment) {
			return period{from: later(p.from, moment), to: p.to}, true
		}
	}
	return period{}, false
}
