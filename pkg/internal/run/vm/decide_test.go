package vm

import (
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// A trait changes one thing about a forward restart that is moving, untouched and at its Before.
type trait func(*situation)

func in(phase journal.Phase) trait    { return func(s *situation) { s.phase = phase } }
func at(p position) trait             { return func(s *situation) { s.position = p } }
func aiming(aim Aim) trait            { return func(s *situation) { s.aim = aim } }
func after(cause journal.Cause) trait { return func(s *situation) { s.setback = cause } }
func action(action plan.Action) trait { return func(s *situation) { s.action = action } }
func with(p power) trait              { return func(s *situation) { s.power, s.touched = p, true } }
func undoing(cause journal.Cause) trait {
	return func(s *situation) { s.phase, s.undoCause = journal.Undoing, cause }
}

func back(s *situation)       { s.direction = journal.Back }
func edited(s *situation)     { s.edited = true }
func touched(s *situation)    { s.touched = true }
func untouched(s *situation)  { s.touched = false }
func cleared(s *situation)    { s.mayDisrupt = true }
func turnedBack(s *situation) { s.turnedBack = true }
func wellNow(s *situation)    { s.checked = true }
func takenOver(s *situation)  { s.takenOver = true }
func checkable(s *situation)  { s.hasChecks = true }
func reseating(s *situation)  { s.isEvicted, s.reliesOnBestFit = true, true }
func lifting(s *situation)    { s.isEvicted, s.unpins, s.touched, s.action = true, true, true, plan.Live }

func TestDecide(t *testing.T) {
	do := func(v verb) decision { return decision{verb: v} }
	undo := func(cause journal.Cause) decision { return decision{verb: turnBack, cause: cause} }
	checking, up, down := in(journal.Checking), with(startedByUs), with(stoppedByUs)
	for _, c := range []struct {
		name   string
		traits []trait
		want   decision
	}{
		{"a VM that has passed the gate is stopped", []trait{cleared}, do(takeStep)},
		{"a VM that is down goes on", []trait{down}, do(takeStep)},
		{"a VM that is up on its target has arrived", []trait{up, at(atAfter)}, do(arrive)},
		{"then it is checked", []trait{checking, up, at(atAfter)}, do(check)},
		{"then it has moved", []trait{checking, up, at(atAfter), wellNow}, concludeAs(journal.Moved, "")},
		{"or is rolled back", []trait{checking, up, at(atAfter), wellNow, back}, concludeAs(journal.RolledBack, "")},

		{"a stop that never went out needs a new plan", nil, concludeAs(journal.Skipped, journal.Interrupted)},
		{"a refused stop", []trait{after(journal.StopFailed)}, concludeAs(journal.Failed, journal.StopFailed)},
		{"a stop that the gate withdrew", []trait{cleared, after(journal.Deadline)}, concludeAs(journal.Skipped, journal.Deadline)},
		{"an unseen end", []trait{down, after(journal.NotSeen)}, concludeAs(journal.Unknown, journal.NotSeen)},
		{"a failed start is undone", []trait{down, at(atAfter), after(journal.StartFailed)}, undo(journal.StartFailed)},
		{"an undo goes on", []trait{undoing(journal.StartFailed), down, at(atAfter)}, do(takeStep)},
		{"running beats being right", []trait{undoing(journal.StartFailed), down, at(atAfter), after(journal.StepFailed)}, do(startAsItIs)},
		{"a VM that will not start", []trait{undoing(journal.Unhealthy), down, after(journal.StartFailed)}, concludeAs(journal.Down, journal.Unhealthy)},
		{"an undo ends", []trait{undoing(journal.StartFailed), up}, concludeAs(journal.RolledBack, journal.StartFailed)},
		{"with a check if partners rely on it", []trait{undoing(journal.StartFailed), up, checkable}, do(checkPutBack)},
		{"the undo of a rollback leaves it incomplete", []trait{undoing(journal.StartFailed), up, back}, concludeAs(journal.Incomplete, journal.StartFailed)},
		{"a stop that reads never showed", []trait{with(inDoubt)}, do(startAsItIs)},

		{"a sick VM is put back", []trait{checking, up, at(atAfter), after(journal.Unhealthy)}, undo(journal.Unhealthy)},
		{"which takes a stop", []trait{undoing(journal.Unhealthy), up, at(atAfter), cleared}, do(takeStep)},
		{"unless the gate refuses", []trait{undoing(journal.Unhealthy), up, at(atAfter), after(journal.PartnerNotReady)}, leaveUnfinished(journal.Unhealthy)},
		{"a later command checks it again first", []trait{undoing(journal.Unhealthy), up, at(atAfter)}, do(arrive)},
		{"it is put back only once", []trait{checking, up, at(atAfter), after(journal.Unhealthy), turnedBack}, leaveUnfinished(journal.Unhealthy)},
		{"not after a rollback", []trait{checking, up, at(atAfter), after(journal.Unhealthy), back}, leaveUnfinished(journal.Unhealthy)},
		{"not after a live move", []trait{checking, action(plan.Live), touched, at(atAfter), after(journal.Unhealthy)}, leaveUnfinished(journal.Unhealthy)},
		{"not after someone's start", []trait{checking, with(startedByOthers), at(atAfter), after(journal.Unhealthy)}, leaveUnfinished(journal.Unhealthy)},
		{"not if its owner gave it those settings", []trait{checking, up, at(atAfter), after(journal.Unhealthy), edited}, leaveUnfinished(journal.Unhealthy)},
		{"not for a check that could not run", []trait{checking, up, at(atAfter), after(journal.HooksMissing)}, leaveUnfinished(journal.HooksMissing)},

		{"someone started it", []trait{with(startedByOthers), cleared}, concludeAs(journal.RolledBack, journal.SomeoneStarted)},
		{"someone stopped it after us", []trait{with(stoppedByOthers), at(atAfter)}, concludeAs(journal.Incomplete, journal.SomeoneStopped)},
		{"someone stopped it before us", []trait{with(stoppedByOthers), untouched}, concludeAs(journal.Skipped, journal.SomeoneStopped)},
		{"someone changed it while it was down", []trait{down, at(elsewhere), edited}, undo(journal.SomeoneChanged)},
		{"and their settings stay", []trait{undoing(journal.SomeoneChanged), down, at(elsewhere), edited, aiming(Retry)}, do(startAsItIs)},
		{"someone moved it for us", []trait{undoing(journal.Unhealthy), with(startedByOthers), at(atAfter), edited}, concludeAs(journal.Unchanged, journal.SomeoneChanged)},
		{"a later run has it", []trait{checking, up, at(atAfter), after(journal.Unhealthy), takenOver}, concludeAs(journal.Moved, journal.AnotherRun)},
		{"it was deleted", []trait{with(gone)}, concludeAs(journal.Incomplete, journal.Deleted)},

		{"a retry sends it forward", []trait{undoing(journal.StartFailed), down, aiming(Retry)}, do(beginAgain)},
		{"but not after its own failure", []trait{undoing(journal.StartFailed), down, aiming(Retry), turnedBack}, do(takeStep)},
		{"a rollback turns it back", []trait{down, at(atAfter), aiming(Restore)}, undo(journal.RollbackAsked)},
		{"and lets an undo go on", []trait{undoing(journal.StartFailed), down, aiming(Restore)}, do(takeStep)},
		{"and then checks it", []trait{undoing(journal.RollbackAsked), up, aiming(Restore)}, do(handOver)},
		{"and tries its own way again", []trait{undoing(journal.StartFailed), down, aiming(Restore), back}, do(beginAgain)},
		{"and plans for one that is up", []trait{up, at(atAfter), aiming(Restore)}, concludeAs(journal.Incomplete, journal.RollbackAsked)},
		{"and leaves the check of one that it does not cover", []trait{checking, up, at(atAfter), aiming(Look)}, leaveUnfinished(journal.Interrupted)},

		{"a lift that returns its VM is undone", []trait{lifting, checking, at(atAfter), after(journal.Returned)}, undo(journal.Returned)},
		{"which pins it again", []trait{lifting, undoing(journal.Returned), at(atAfter), cleared}, do(takeStep)},
		{"and that pin stays", []trait{lifting, undoing(journal.Returned)}, concludeAs(journal.Incomplete, journal.PinStays)},
		{"a rollback wants no more than a lift", []trait{lifting, at(atAfter), aiming(Restore)}, concludeAs(journal.RolledBack, "")},
		{"a restart with no pin is not repeated", []trait{reseating, checking, up, at(atAfter), after(journal.Returned)},
			concludeAs(journal.Incomplete, journal.Returned)},
		{"nor undone", []trait{reseating, checking, up, at(atAfter), after(journal.Unhealthy)}, leaveUnfinished(journal.Unhealthy)},

		{"an offline move goes on", []trait{action(plan.Offline), touched, at(partway)}, do(takeStep)},
		{"or is undone", []trait{action(plan.Offline), touched, at(partway), after(journal.StepFailed)}, undo(journal.StepFailed)},
	} {
		s := situation{phase: journal.Moving, direction: journal.Forward, action: plan.Restart}
		for _, apply := range c.traits {
			apply(&s)
		}
		if got := decide(s); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

// everySituation yields every combination, whether or not it can come about.
func everySituation(yield func(situation) bool) {
	situations := []situation{{}}
	vary := func(traits ...trait) {
		var varied []situation
		for _, s := range situations {
			for _, apply := range traits {
				variant := s
				apply(&variant)
				varied = append(varied, variant)
			}
		}
		situations = varied
	}
	same := func(*situation) {}
	vary(in(journal.Moving), in(journal.Checking), undoing(journal.Unhealthy))
	vary(func(s *situation) { s.direction = journal.Forward }, back)
	vary(action(plan.Restart), action(plan.Live), action(plan.Offline))
	vary(aiming(Finish), aiming(Retry), aiming(Restore), aiming(Look))
	vary(with(asFound), with(stoppedByUs), with(startedByUs), with(startedByOthers), with(stoppedByOthers))
	vary(at(atBefore), at(partway), at(atAfter), at(elsewhere))
	vary(same, after(journal.StepFailed), after(journal.StartFailed), after(journal.Unhealthy))
	for _, flag := range []trait{edited, cleared, turnedBack, takenOver} {
		vary(same, flag)
	}
	for _, s := range situations {
		if !yield(s) {
			return
		}
	}
}

func TestDecideKeepsThePromisesInEverySituation(t *testing.T) {
	for s := range everySituation {
		next := decide(s)
		writes := next.verb == takeStep || next.verb == startAsItIs || next.verb == turnBack || next.verb == beginAgain
		disrupts := next.verb == takeStep && s.power != stoppedByUs && s.action != plan.Offline
		switch {
		case s.power == stoppedByUs && next.verb == conclude && !next.outcome.Stranded():
			t.Fatalf("a VM that we stopped is reported %s: %+v", next.outcome, s)
		case writes && (s.power == stoppedByOthers || s.power == startedByOthers):
			t.Fatalf("someone's stop or start is followed by %+v: %+v", next, s)
		case disrupts && (!s.mayDisrupt || s.takenOver):
			t.Fatalf("a running VM is disrupted without a decision: %+v", s)
		case s.restoring() && s.phase == journal.Moving && next.verb == takeStep:
			t.Fatalf("a rollback sends a VM forward: %+v", s)
		}
	}
}

func TestEveryChangeHasItsCall(t *testing.T) {
	for _, row := range change.Table {
		if !plan.KindVM.HasStep(row.Step) || calls[row.Step] == nil && !row.Step.IsAside() {
			t.Errorf("%s lacks its call, or its place in the journal's vocabulary", row.Step)
		}
	}
}
