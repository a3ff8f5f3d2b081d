package plan

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Pace is how fast a run goes and when it gives up.
type Pace struct {
	Parallel    Amount   `json:"parallel"`
	Canary      int      `json:"canary"`
	MaxFailures Amount   `json:"maxFailures"`
	SkipBlocked bool     `json:"skipBlocked"`
	StepTimeout Duration `json:"stepTimeout"`
	Deadline    Deadline `json:"deadline,omitzero"`
	// RequestsPerMinute is 0 for no limit.
	RequestsPerMinute int `json:"maxRequestsPerMinute"`
	// Settle is nil for the default.
	Settle     *Pause        `json:"settle,omitempty"`
	SkipChecks SkippedChecks `json:"skipChecks,omitzero"`
}

// SkippedChecks are the checks after a start that the user goes without.
type SkippedChecks struct {
	Boot         bool `json:"boot,omitempty"`
	LoadBalancer bool `json:"loadBalancer,omitempty"`
}

// SettleTime is how long a VM is watched when nothing shows that it serves.
func (p Pace) SettleTime() time.Duration {
	if p.Settle == nil {
		return 2 * time.Minute
	}
	return time.Duration(*p.Settle)
}

// DefaultPace is one VM at a time, since not every replica can be found.
func DefaultPace() Pace {
	return Pace{Parallel: Amount{Value: 1}, Canary: 1, StepTimeout: Duration(15 * time.Minute), RequestsPerMinute: 1500}
}

// PaceOverrides are the parts of a pace that a command was given. The others are nil.
type PaceOverrides struct {
	Parallel, MaxFailures     *Amount
	Canary, RequestsPerMinute *int
	SkipBlocked               *bool
	StepTimeout               *Duration
	Deadline                  *Deadline
	Settle                    *Pause
	SkipChecks                *SkippedChecks
}

// Over returns a pace with the overrides in their place.
func (o PaceOverrides) Over(p Pace) Pace {
	return Pace{
		Parallel: *cmp.Or(o.Parallel, &p.Parallel), MaxFailures: *cmp.Or(o.MaxFailures, &p.MaxFailures),
		Canary: *cmp.Or(o.Canary, &p.Canary), RequestsPerMinute: *cmp.Or(o.RequestsPerMinute, &p.RequestsPerMinute),
		SkipBlocked: *cmp.Or(o.SkipBlocked, &p.SkipBlocked), StepTimeout: *cmp.Or(o.StepTimeout, &p.StepTimeout),
		Deadline: *cmp.Or(o.Deadline, &p.Deadline), Settle: cmp.Or(o.Settle, p.Settle), SkipChecks: *cmp.Or(o.SkipChecks, &p.SkipChecks),
	}
}

// Width is how many of the planned moves may be in flight at once.
func (p Pace) Width(moves int) int { return max(1, p.Parallel.Of(moves)) }

// Amount is a count, or a percentage of the planned moves.
type Amount struct {
	Value   int
	Percent bool
}

// Of resolves the amount, rounding down.
func (a Amount) Of(total int) int {
	if a.Percent {
		return a.Value * total / 100
	}
	return a.Value
}

// MarshalText gives "4" or "25%".
func (a Amount) MarshalText() ([]byte, error) {
	if a.Percent {
		return []byte(strconv.Itoa(a.Value) + "%"), nil
	}
	return []byte(strconv.Itoa(a.Value)), nil
}

// UnmarshalText reads "4" or "25%".
func (a *Amount) UnmarshalText(text []byte) error {
	number, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	value, err := strconv.Atoi(number)
	if err != nil || value < 0 || percent && value > 100 {
		return errors.New("give a count such as 4, or a percentage up to 100%")
	}
	*a = Amount{Value: value, Percent: percent}
	return nil
}

// Duration is a positive length of time that is written as people type it.
type Duration time.Duration

// MarshalText gives "15m0s".
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText reads "90s" or "1h30m".
func (d *Duration) UnmarshalText(text []byte) error {
	value, err := time.ParseDuration(string(text))
	if err != nil || value <= 0 {
		return errors.New("give a duration above zero with its unit, such as 90s, 15m or 4h")
	}
	*d = Duration(value)
	return nil
}

// Pause is a Duration that may be zero.
type Pause time.Duration

// MarshalText gives "2m0s".
func (p Pause) MarshalText() ([]byte, error) { return Duration(p).MarshalText() }

// UnmarshalText reads "90s" or "0".
func (p *Pause) UnmarshalText(text []byte) error {
	value, err := time.ParseDuration(string(text))
	if err != nil || value < 0 {
		return errors.New("give a duration with its unit, such as 90s or 5m, or 0")
	}
	*p = Pause(value)
	return nil
}

// Deadline is a moment, or a length of time from the run's first start.
type Deadline struct {
	At    time.Time
	After time.Duration
}

// From resolves the deadline; the zero time means that there is none.
func (d Deadline) From(start time.Time) time.Time {
	if d.After > 0 {
		return start.Add(d.After)
	}
	return d.At
}

// MarshalText gives a duration or an RFC 3339 time.
func (d Deadline) MarshalText() ([]byte, error) {
	switch {
	case d.After > 0:
		return []byte(d.After.String()), nil
	case d.At.IsZero():
		return nil, nil
	}
	return []byte(d.At.Format(time.RFC3339Nano)), nil
}

// UnmarshalText reads a duration, a date and time, or the next such time of
// day. Times without an offset are local.
func (d *Deadline) UnmarshalText(text []byte) error {
	value := string(text)
	if after, err := time.ParseDuration(value); err == nil && after > 0 {
		*d = Deadline{After: after}
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04"} {
		if at, err := time.ParseInLocation(layout, value, time.Local); err == nil {
			*d = Deadline{At: at}
			return nil
		}
	}
	clock, err := time.Parse("15:04", value)
	if err != nil {
		return errors.New("give a duration such as 4h, a time of day such as 05:30, or a time such as 2027-01-06T05:30:00Z")
	}
	now := time.Now()
	at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, time.Local)
	if at.Before(now) {
		at = at.AddDate(0, 0, 1)
	}
	*d = Deadline{At: at}
	return nil
}
