package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file says what each record does to a run's state.

func (r *Run) apply(record Record) {
	r.seq, r.Latest, r.cut = record.Seq, record.Time, record.Kind != Ended
	switch record.Kind {
	case Opened:
		r.open(record)
	case Invoked:
		r.endSession()
		r.wasCalledOff = len(r.deferredWaves) > 0 && r.DeferredWaves() == nil
		session := *record.Session
		for _, subject := range session.Subjects {
			t := r.track(subject)
			t.Queued = true
			t.Covered = t.Covered || session.Direction == Back
		}
		for _, t := range r.tracks {
			t.OwesUndo = t.OwesUndo && !session.WaivesUndos
		}
		session.Began = record.Time
		r.Sessions, r.claims = append(r.Sessions, session), record.Claims
	case Claimed:
		r.claims = record.Claims
	case PartnersFound:
		r.Plan.ReplaceSets(record.Sets)
	case Applied:
		r.beginPartialApply(record)
	case Ended:
		r.endSession()
	default:
		r.track(record.Subject).apply(record, len(r.Sessions))
	}
}

func (r *Run) open(record Record) {
	r.ID, r.Plan, r.Began = record.RunID, record.Plan, record.Time
	r.partialApply = PartialApply{Began: record.Time, Pace: r.Plan.Pace}
	if record.Waves != nil {
		r.deferWaves(record.Waves)
	}
	r.tracks, r.kinds = map[string]*Track{}, map[string]plan.Kind{}
	for _, item := range r.Plan.Items() {
		t := r.track(item.Subject)
		r.kinds[item.Subject] = item.Kind
		t.Changed = item.Adopted && (item.Action != plan.Blocked || item.Kind == plan.KindVM)
		switch item.Action {
		case plan.Blocked:
			t.Outcome = Blocked
		case plan.None:
			t.Outcome = Unchanged
		}
	}
	for i := range r.Plan.Instances {
		e := &r.Plan.Instances[i]
		r.track(e.String()).planEviction(e, r.Plan.Drain != nil || e.Eviction != nil)
		// A VM that a lost run left stopped is in mid-move from the start.
		if e.Down && e.Action.Moves() {
			r.track(e.String()).begin(Record{Time: record.Time, Direction: Forward, Attempt: e.Move()})
		}
	}
}

func (r *Run) endSession() {
	r.claims = nil
	for _, t := range r.tracks {
		t.Queued = false
	}
}

func (r *Run) track(subject string) *Track {
	if r.tracks[subject] == nil {
		r.tracks[subject] = &Track{}
	}
	return r.tracks[subject]
}

func (record Record) mark() fleet.StartMark {
	return fleet.StartMark{LastStart: record.LastStart, At: record.Time}
}

func (t *Track) apply(record Record, session int) {
	t.OwesUndo = t.OwesUndo || record.NeedsUndo
	switch record.Kind {
	case Begun:
		t.begin(record)
	case Intended:
		t.Steps = append(t.Steps, Step{
			Name: record.Step, Detail: record.Detail, RequestID: record.RequestID, Began: record.Time,
			Undo: (t.Phase == Undoing) != (t.Direction == Back), Before: record.Timestamps, session: session,
		})
		t.Outcome = ""
		if !record.LastStart.IsZero() || record.Step == plan.Stop {
			t.Mark = record.mark()
		}
		if record.Step == plan.Stop && !t.IsOut() {
			t.outSince = record.Time
		}
	case Sent:
		step := &t.Steps[len(t.Steps)-1]
		step.Operation, step.User = record.Operation, record.User
	case Finished:
		t.finishStep(record, session)
	case PowerObserved:
		t.Power, t.Mark = record.Power, record.mark()
	case Doubted:
		t.Steps[len(t.Steps)-1].Doubted = true
	case Arrived:
		t.Phase, t.Outcome = Checking, ""
	case Reversing:
		t.Phase, t.UndoCause, t.UndoReason, t.Outcome = Undoing, record.Cause, record.Error, ""
	case HookBegan:
		t.beginHook(record)
	case HookEnded:
		t.endHook(record)
	case Ready:
		t.becomeReady(record)
	case Borrowed:
		t.BorrowedSettings, t.borrowedSince, t.borrowedDirection = record.BorrowedSettings, record.Time, t.Direction
	case Bought:
		t.Purchased = *record.Purchased
	case Concluded:
		if n := len(t.Steps); n > 0 && t.Steps[n-1].session == session {
			t.Steps[n-1].Concluded = true
		}
		t.conclude(record)
	}
}

func (t *Track) begin(record Record) {
	t.Phase, t.Direction, t.Attempt, t.Resource = Moving, record.Direction, record.Attempt, record.Resource
	t.UndoCause, t.UndoReason, t.FirstStep, t.Began = "", "", len(t.Steps), record.Time
	t.Result = Result{Seen: t.Seen}
	t.Queued, t.Changed, t.NodeGroup = true, true, record.NodeGroup
	t.Power, t.Mark = AsFound, record.mark()
	if record.Attempt == nil {
		return
	}
	t.firstHook, t.Baseline = len(t.Hooks), *cmp.Or(record.Baseline, &t.Baseline)
	if record.Attempt.OnlyRelabels() {
		// The VM is where it should be, and serves throughout.
		t.Phase = Checking
	}
	if record.Attempt.Down {
		t.Power, t.outSince = StoppedByUs, cmp.Or(t.outSince, record.Time)
	}
	for _, promotion := range record.Attempt.Reserve {
		if !slices.Contains(t.Promotions, promotion) {
			t.Promotions = append(t.Promotions, promotion)
		}
	}
}

// startSlack allows for the two clocks, where a start was not read back. It is
// less than anyone needs to stop and start a VM.
const startSlack = 10 * time.Second

func (t *Track) finishStep(record Record, session int) {
	step := &t.Steps[len(t.Steps)-1]
	step.Ended, step.Error, step.Unseen = record.Time, record.Error, record.Unseen
	step.Late = step.session != session && record.EndedAt.IsZero()
	if !record.EndedAt.IsZero() && record.EndedAt.Before(record.Time) {
		step.Ended = record.EndedAt
	}
	switch {
	case step.Name == plan.Stop && step.Succeeded():
		t.Power = StoppedByUs
		// Downtime counts from the request to stop until the start is done.
		if t.downSince.IsZero() {
			t.downSince = step.Began
		}
	case step.Name == plan.Stop && step.Operation != "" && t.Power != StoppedByUs:
		t.Power = StopInDoubt
	case step.Name == plan.Start && step.Succeeded():
		t.Power, t.Mark = StartedByUs, fleet.StartMark{At: step.Ended.Add(startSlack)}
		if step.Late || step.Operation == "" {
			t.Power = StartedByOthers
		}
		t.comeUp(step.Ended)
	}
}

func (t *Track) comeUp(at time.Time) {
	if !t.downSince.IsZero() {
		t.Downtime, t.downSince = t.Downtime+at.Sub(t.downSince), time.Time{}
	}
}

func (t *Track) conclude(record Record) {
	result := *record.Result
	if result.Seen == nil {
		result.Seen = t.Seen
	} else if result.Seen.Status == fleet.Running && result.Outcome != Unknown {
		// A start that the journal lacks may be long past.
		if record.LastStart.After(t.downSince) && record.LastStart.Before(record.Time) {
			t.comeUp(record.LastStart)
		} else {
			t.comeUp(record.Time)
		}
	}
	closesMove := t.Phase.Open() && t.Direction == Forward && record.Direction == Forward
	switch {
	case t.NodeGroup != nil:
		// Nodes are billed whatever the outcome.
		t.Changed = t.Purchased.Any()
	case result.Outcome == Moved:
		// A move that the run reports as its own can be rolled back, whoever wrote the settings.
		t.Changed = true
	case result.Outcome == RolledBack || result.NothingToPutBack || closesMove && result.Outcome.Untouched():
		t.Changed = false
	}
	switch {
	case result.Outcome.Stranded():
		// The attempt stays in its phase, to be taken up from there.
	case result.Unfinished && t.Attempt != nil:
		t.Phase = Checking
	case result.Unfinished:
		t.Phase = Paused
	default:
		t.Phase = Closed
	}
	// A VM that the attempt has not stopped after all is no more out than it was. Nor is one that its owner has stopped or deleted.
	wasNotStopped := result.Outcome.Untouched() && !t.outSince.Before(t.Began) && !t.hasBeenDown()
	if wasNotStopped || result.Outcome == record.Direction.Success() || result.Cause == SomeoneStopped || result.Cause == Deleted {
		t.outSince = time.Time{}
	}
	if result.Outcome.Untouched() {
		result.Emptied, result.Deleted = t.Emptied, t.Deleted
	}
	t.Result, t.Ended, t.Queued, t.Direction = result, record.Time, false, record.Direction
	t.concludeEviction()
}

// hasBeenDown is about the latest attempt that began. A later one that is skipped leaves no other trace than its outcome.
func (t Track) hasBeenDown() bool {
	isStop := func(step Step) bool { return step.Name == plan.Stop && step.Succeeded() }
	return t.Attempt != nil && t.Attempt.Down || slices.ContainsFunc(t.OwnSteps(), isStop)
}
