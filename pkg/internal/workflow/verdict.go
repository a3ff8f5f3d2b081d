package workflow

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file decides how a command has ended. To end well is a claim about the world, so it
// rests on the run's journal, on a fresh read, and on what every other run has left.

// Verdict is how a command has ended, short of an error.
type Verdict int

// The verdicts, best first.
const (
	AsAsked Verdict = iota
	// Refused means that blocked items kept the plan from running.
	Refused
	NotAsAsked
	// Stranded means that some VM is down, or in an unknown state.
	Stranded
)

// lastLook is what a fresh read has found, at the end of a command.
type lastLook struct {
	// untrue says, by subject, how an item is no longer as its outcome says.
	untrue map[string]string
	// meant has those of them that the command is about.
	meant map[string]bool
	// writtenBy names, by subject, another run that may be behind that.
	writtenBy map[string]string
	leftOff   []fleet.LeftOff
	failure   error
}

// lookAgain comes while the run still holds its claims. unrun is the plan of a command that has not begun a session.
func (s *sequence) lookAgain(ctx context.Context, unrun *plan.Plan) lastLook {
	if ctx.Err() != nil || s.engine == nil && unrun == nil && s.lacking == nil {
		return lastLook{}
	}
	review := s.review(ctx, s.cloud, s.query(false))
	if s.engine == nil {
		// A plan says for itself which of its own VMs have been left off.
		return lastLook{leftOff: withoutThoseOf(unrun, leftOffByAnyone(ctx, review, s.passedOver))}
	}
	if review.History.Blind != nil {
		review.History = s.engine.History
	}
	found := lastLook{untrue: map[string]string{}, writtenBy: review.History.WrittenBy}
	// One read serves for all. What it lacks is asked for again, and reported then.
	_ = review.Inventory.Fetch(ctx, s.writer.Run().Plan.VMs())
	meant, others := map[string]bool{}, map[string]bool{}
	inScope := setOf(s.scope)
	for _, item := range s.writer.Run().Plan.Items() {
		if !s.isAbout(item, inScope[item.Subject]) {
			others[item.Subject] = claimsSuccess(s.writer.Track(item.Subject))
			continue
		}
		meant[item.Subject] = claimsSuccess(s.writer.Track(item.Subject))
	}
	found.meant = meant
	for _, kind := range kinds {
		differences, err := kind.Confirm(ctx, review, meant)
		maps.Copy(found.untrue, differences)
		found.failure = cmp.Or(found.failure, err)
		// The report shows the rest of the run too, though the command does not answer for that.
		differences, _ = kind.Confirm(ctx, review, others)
		maps.Copy(found.untrue, differences)
	}
	found.leftOff = leftOffByAnyone(ctx, review, append(s.writer.Run().Plan.VMs(), s.passedOver...))
	return found
}

// isAbout reports whether the command answers for an item of its run.
func (s *sequence) isAbout(item plan.Item, inScope bool) bool {
	run := s.writer.Run()
	return inScope || s.direction == journal.Forward && !run.PartialApply().Leaves(item.Subject) && !run.Deferred(item.Subject)
}

// claimsSuccess reports whether an outcome says how the item is now. To a rollback, unchanged says only that the run did not touch it.
func claimsSuccess(track journal.Track) bool {
	return track.Outcome == journal.Moved || track.Outcome == journal.RolledBack || track.Outcome == journal.Unchanged && !track.Covered
}

// judge holds a result to the last look.
func (s *sequence) judge(result Result, failure error, found lastLook) (Result, error) {
	if journal.IsTakenOver(failure) {
		return result, failure
	}
	for subject, difference := range found.untrue {
		cause, wasEarlier := journal.SomeoneChanged, result.Run.Track(subject).Ended.Before(result.Run.Session().Began)
		if other := found.writtenBy[subject]; other != "" {
			cause, difference = journal.AnotherRun, difference+"; run "+other+" has worked on it since"
		}
		result.Run.Contradict(subject, cause, difference)
		// --skip-blocked goes on without what others had changed before the command began.
		if found.meant[subject] && (!s.excusesBlocked || !wasEarlier) {
			result.Verdict = max(result.Verdict, NotAsAsked)
		}
	}
	if found.failure != nil && result.Verdict == AsAsked {
		result.Verdict = NotAsAsked
		failure = errors.Join(failure, diag.Errorf("the outcomes could not be confirmed: %w. %s reads them again",
			found.failure, diag.Ours("verify", result.Run.ID)))
	}
	result.LeftOff = found.leftOff
	// A dry run claims nothing about the world, and a refusal has its own code.
	if len(result.LeftOff) > 0 && !s.options.DryRun && result.Verdict != Refused {
		result.Verdict = Stranded
	}
	return result, failure
}

// verdictOfJournal goes by the outcomes alone.
func (s *sequence) verdictOfJournal() Verdict {
	run := s.writer.Run()
	inScope := setOf(s.scope)
	verdict := AsAsked
	for _, item := range run.Plan.Items() {
		if run.Outcome(item.Subject).Stranded() {
			return Stranded
		}
		if !s.isAsAsked(item, inScope[item.Subject]) {
			verdict = NotAsAsked
		}
	}
	return verdict
}

func (s *sequence) isAsAsked(item plan.Item, inScope bool) bool {
	run := s.writer.Run()
	track := run.Track(item.Subject)
	incomplete := track.Outcome == journal.Incomplete
	leftToOwner := incomplete && keepsOwnersSettings(track) && !s.excusesBlocked
	switch {
	case track.OwesUndo:
		// Its pre-stop hook may have left it out of service.
		return false
	case s.partialApply != nil && !s.partialApply.subjects[item.Subject] && !inScope:
		return true
	case run.Deferred(item.Subject):
		return s.partialApply == nil
	case s.direction == journal.Back:
		givenUp := leftToOwner || incomplete && s.failedNow(item)
		return !track.AwaitsRollback() && !givenUp || !inScope
	case track.Covered && s.partialApply == nil:
		return !track.AwaitsRollback() && !leftToOwner
	case item.Action == plan.Blocked:
		return run.Plan.Pace.SkipBlocked || s.pace.SkipBlocked || run.PartialApply().Leaves(item.Subject)
	case track.HasPin():
		return false
	}
	return track.Outcome == journal.Moved || track.Outcome == journal.Unchanged || track.Excused
}

// keepsOwnersSettings reports whether a VM was left with what someone gave it in mid-move. There is
// nothing of ours to put back, but it is no more as it was than one that is blocked for drift.
func keepsOwnersSettings(track journal.Track) bool {
	seenInAMove := track.Attempt != nil && track.Seen != nil && track.Direction == journal.Forward
	return seenInAMove && !track.Seen.Settings.Equal(track.Attempt.Before) && track.Cause != journal.AnotherRun
}

// heedOtherRuns keeps a command that was given a plan from ending well while it has more to do in another run of that.
func (w *Workflow) heedOtherRuns(named namedRun, options RunOptions, result Result) Result {
	for _, other := range named.others {
		w.User.Notef("run %s of this plan has more to do. Give %s too, with the same flags.",
			other.ID, diag.Ours(options.Command, other.ID))
		if result.Run != nil {
			result.Verdict = max(result.Verdict, NotAsAsked)
		}
	}
	return result
}

// verdictOfChecks is that of a command which only reads.
func verdictOfChecks(differs, isStranded bool, leftOff []fleet.LeftOff) Verdict {
	switch {
	case isStranded || len(leftOff) > 0:
		return Stranded
	case differs:
		return NotAsAsked
	}
	return AsAsked
}
