package journal

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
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
	kinds  map[string]plan.Kind
	// claims are those of the command that has not recorded its end.
	claims *Claims
	// cut is set while there is such a command.
	cut bool
	seq int

	partialApply PartialApply
	// deferredWaves are yet to be applied, and deferred has the items that wait for them.
	deferredWaves []string
	deferred      map[string]bool
	// wasCalledOff is set if an earlier command called those waves off, so that a rollback left unfinished does not revive them.
	wasCalledOff bool
}

// Track returns a copy of a subject's history.
func (r *Run) Track(subject string) Track {
	t := r.tracks[subject]
	if t == nil {
		return Track{}
	}
	copied := *t
	copied.Steps, copied.Hooks = slices.Clone(t.Steps), slices.Clone(t.Hooks)
	return copied
}

// Outcome is where the run has left a subject so far.
func (r *Run) Outcome(subject string) Outcome {
	t := r.tracks[subject]
	switch {
	case t == nil:
		return Skipped
	case r.Deferred(subject):
		return Deferred
	case r.Live && (t.Queued || t.AwaitsUnpin()):
		return Pending
	case t.HasPin() && t.Direction != Back:
		return Incomplete
	case t.Outcome != "":
		return t.Outcome
	case t.Phase.Open():
		return Unknown
	}
	return Skipped
}

// Contradict replaces an outcome that a fresh read has shown to be true no longer. Only this command's report gets that:
// the journal keeps what the run did, and the world may yet agree with it again.
func (r *Run) Contradict(subject string, cause Cause, reason string) {
	t := r.tracks[subject]
	t.Outcome, t.Cause, t.Reason = Incomplete, cause, reason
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

// HealthTimeout is that of the latest command that had a health check; zero if none had.
func (r *Run) HealthTimeout() plan.Duration {
	for _, session := range slices.Backward(r.Sessions) {
		if session.HealthTimeout > 0 {
			return session.HealthTimeout
		}
	}
	return 0
}

// Resumable reports whether resume has anything to do for an item.
func (r *Run) Resumable(item plan.Item, retryFailed bool) bool {
	t := r.tracks[item.Subject]
	switch {
	case t.Phase.Open():
		return true
	case t.Covered || !item.Action.Moves() || r.Deferred(item.Subject):
		return false
	case t.HasPin():
		return t.AwaitsUnpin() || retryFailed
	case t.Excused && r.partialApply.Leaves(item.Subject):
		// An earlier partial apply went on without it, and it must not hold this one up.
		return retryFailed
	case item.Kind == plan.KindNodeGroup:
		// No VM can go on without its nodes, and a second try disrupts nothing.
		return t.Outcome != Moved && t.Outcome != Unchanged
	case t.Outcome == Failed, t.Outcome == RolledBack, t.Outcome == Incomplete && (!t.Changed || t.LeftHalfChanged()):
		return retryFailed
	}
	return t.Outcome != Moved && t.Outcome != Unchanged && t.Outcome != Incomplete
}

// Unfinished reports whether resume has anything to do, if only to end the run.
func (r *Run) Unfinished(retryFailed bool) bool {
	return r.cut || r.hasWorkLeft(retryFailed)
}

func (r *Run) hasWorkLeft(retryFailed bool) bool {
	return slices.ContainsFunc(r.Plan.Items(), func(item plan.Item) bool {
		track := r.tracks[item.Subject]
		return r.Resumable(item, retryFailed) && !track.Excused || track.OwesUndo
	})
}

func (r *Run) openAttempts() int {
	n := 0
	for _, t := range r.tracks {
		if t.Phase.Open() {
			n++
		}
	}
	return n
}
