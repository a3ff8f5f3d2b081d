package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// Run is the state that a journal's records add up to.
type Run struct {
	ID            string
	Plan          *plan.Plan
	Began, Latest time.Time
	Sessions      []Session
	// Live is set if another process holds the run.
	Live bool

	tracks map[string]*Track
	// cut is set while the last command has not recorded its end.
	cut bool
	seq int
}

// Step is one write, from its intent to its end.
type Step struct {
	Name      StepName  `json:"step"`
	Detail    string    `json:"detail,omitempty"`
	RequestID string    `json:"requestId"`
	Operation string    `json:"operation,omitempty"`
	User      string    `json:"user,omitempty"`
	Began     time.Time `json:"began"`
	Ended     time.Time `json:"ended,omitzero"`
	Error     string    `json:"error,omitempty"`
	Unseen    bool      `json:"unseen,omitempty"`
	// Undo marks a step on the way back, of a failed move or of a rollback.
	Undo bool `json:"undo,omitempty"`
}

// Succeeded reports whether the step was seen to end without error.
func (s Step) Succeeded() bool { return !s.Ended.IsZero() && s.Error == "" && !s.Unseen }

// Track is one subject's history in a run.
type Track struct {
	// Attempt is the latest move of a VM that was begun.
	Attempt   *plan.Entry
	Direction Direction
	// Open is set while the attempt has neither ended well nor been put back.
	Open bool
	// Cause is why the attempt is being undone; empty while it goes ahead.
	Cause string
	Steps []Step
	// Promotions are the addresses that any attempt set out to reserve.
	Promotions []plan.Promotion
	// FirstStep indexes the first step of the latest attempt.
	FirstStep    int
	Began, Ended time.Time
	Result
	// Changed is set while there is something for a rollback to put back.
	Changed bool
	// Withdrawn is set once a rollback has covered the subject.
	Withdrawn bool
	// Queued is set while the current command has yet to conclude it.
	Queued   bool
	Downtime time.Duration

	downSince time.Time
}

// Midway reports whether the subject was left inside a move. An open attempt that
// is only incomplete was not: its VM is running.
func (t Track) Midway() bool { return t.Open && t.Outcome != Incomplete }

// InFlight returns the step whose end has not been recorded, if there is one.
func (t Track) InFlight() (Step, bool) {
	if n := len(t.Steps); n > 0 && t.Steps[n-1].Ended.IsZero() {
		return t.Steps[n-1], true
	}
	return Step{}, false
}

// Track returns a copy of a subject's history.
func (r *Run) Track(subject string) Track {
	if t := r.tracks[subject]; t != nil {
		snapshot := *t
		snapshot.Steps = slices.Clone(t.Steps)
		return snapshot
	}
	return Track{}
}

// Outcome is where the run has left a subject so far.
func (r *Run) Outcome(subject string) Outcome {
	t := r.tracks[subject]
	switch {
	case t == nil:
		return Skipped
	case r.Live && t.Queued:
		return Pending
	case t.Outcome != "":
		return t.Outcome
	case t.Open:
		return Unknown
	}
	return Skipped
}

// Session is the latest command's work on the run.
func (r *Run) Session() Session {
	if len(r.Sessions) == 0 {
		return Session{Direction: Forward, Pace: r.Plan.Pace}
	}
	return r.Sessions[len(r.Sessions)-1]
}

// Hooks says which hooks the plan or any command on the run has used.
func (r *Run) Hooks() plan.Hooks {
	hooks := r.Plan.Hooks
	for _, session := range r.Sessions {
		hooks = hooks.Or(session.Hooks)
	}
	return hooks
}

// Resumable reports whether resume has anything to do for a subject.
func (r *Run) Resumable(item plan.Item, retryFailed bool) bool {
	t := r.Track(item.Subject)
	switch {
	case t.Open:
		return true
	case t.Withdrawn || !item.Action.Moves():
		return false
	case t.Outcome == Failed || t.Outcome == RolledBack:
		return retryFailed
	}
	return t.Outcome != Moved && t.Outcome != Unchanged && t.Outcome != Incomplete
}

// Unfinished reports whether resume has anything to do, if only to end the run.
func (r *Run) Unfinished(retryFailed bool) bool {
	return r.cut || slices.ContainsFunc(r.Plan.Items(), func(item plan.Item) bool { return r.Resumable(item, retryFailed) })
}

func (r *Run) open() int {
	n := 0
	for _, t := range r.tracks {
		if t.Open {
			n++
		}
	}
	return n
}

func (r *Run) track(subject string) *Track {
	if r.tracks[subject] == nil {
		r.tracks[subject] = &Track{}
	}
	return r.tracks[subject]
}

func (r *Run) apply(record Record) {
	r.seq, r.Latest, r.cut = record.Seq, record.Time, record.Kind != Ended
	switch record.Kind {
	case Opened:
		r.ID, r.Plan, r.Began, r.tracks = record.RunID, record.Plan, record.Time, map[string]*Track{}
		for _, item := range r.Plan.Items() {
			if t := r.track(item.Subject); item.Action == plan.Blocked {
				t.Outcome = Blocked
			} else if item.Action == plan.None {
				t.Outcome, t.Changed = Unchanged, item.Adopted
			}
		}
		for i := range r.Plan.Instances {
			// A VM that a lost run left stopped is in mid-move from the start.
			if e := &r.Plan.Instances[i]; e.Down && e.Action.Moves() {
				r.track(e.String()).apply(Record{Kind: Begun, Time: record.Time, Direction: Forward, Attempt: e})
			}
		}
	case Invoked:
		r.dequeue()
		session := *record.Session
		for _, subject := range session.Subjects {
			t := r.track(subject)
			t.Queued, t.Withdrawn = true, t.Withdrawn || session.Direction == Back
		}
		session.Began = record.Time
		r.Sessions = append(r.Sessions, session)
	case Ended:
		r.dequeue()
	default:
		r.track(record.Subject).apply(record)
	}
}

func (r *Run) dequeue() {
	for _, t := range r.tracks {
		t.Queued = false
	}
}

func (t *Track) apply(record Record) {
	step := &Step{}
	if n := len(t.Steps); n > 0 {
		step = &t.Steps[n-1]
	}
	switch record.Kind {
	case Begun:
		t.Attempt, t.Direction, t.Open, t.Cause, t.FirstStep = record.Attempt, record.Direction, true, "", len(t.Steps)
		t.Began, t.Outcome, t.Reason, t.Queued, t.Changed = record.Time, "", "", true, true
		for _, promotion := range cmp.Or(record.Attempt, &plan.Entry{}).Reserve {
			if !slices.Contains(t.Promotions, promotion) {
				t.Promotions = append(t.Promotions, promotion)
			}
		}
	case Intended:
		t.Steps = append(t.Steps, Step{Name: record.Step, Detail: record.Detail, RequestID: record.RequestID, Began: record.Time, Undo: (t.Cause != "") != (t.Direction == Back)})
		t.Outcome = ""
	case Sent:
		step.Operation, step.User = record.Operation, record.User
	case Finished:
		step.Ended, step.Error, step.Unseen = record.Time, record.Error, record.Unseen
		if !record.EndedAt.IsZero() && record.EndedAt.Before(record.Time) {
			step.Ended = record.EndedAt
		}
		t.countDowntime(*step)
	case Reversing:
		t.Cause, t.Outcome = record.Error, ""
	case Concluded:
		t.conclude(record)
	}
}

// countDowntime counts from the request to stop until the start is done.
func (t *Track) countDowntime(step Step) {
	switch {
	case step.Name == Stop && step.Succeeded() && t.downSince.IsZero():
		t.downSince = step.Began
	case step.Name == Start && step.Succeeded():
		t.comeUp(step.Ended)
	}
}

func (t *Track) comeUp(at time.Time) {
	if !t.downSince.IsZero() {
		t.Downtime, t.downSince = t.Downtime+at.Sub(t.downSince), time.Time{}
	}
}

func (t *Track) conclude(record Record) {
	result, wasOpen := *record.Result, t.Open
	untouched := result.Outcome == Failed || result.Outcome == Skipped || result.Outcome == Blocked
	if result.Seen == nil {
		result.Seen = t.Seen
	} else if result.Seen.Status == fleet.Running && result.Outcome != Unknown {
		t.comeUp(record.Time)
	}
	if result.Outcome == RolledBack || untouched && wasOpen && t.Direction == Forward && record.Direction == Forward {
		t.Changed = false
	}
	t.Result, t.Ended, t.Queued = result, record.Time, false
	t.Open = result.Outcome.Stranded() || result.Unfinished
	t.Direction = record.Direction
}
