package vm

import (
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Aim says what the command wants of an attempt that an earlier one left open.
type Aim int

// The aims.
const (
	// Finish carries the attempt on in the direction it was going.
	Finish Aim = iota
	// Retry is Finish, but sends a VM that is down towards the target again.
	Retry
	// Restore brings a VM that is down up as it was before the run.
	Restore
	// Look leaves the health check of a VM that is up to a later command.
	Look
)

// power is a VM's power state, and who is behind it.
type power int

const (
	// asFound is running, or for an offline move stopped, as when the attempt began.
	asFound power = iota
	stoppedByUs
	startedByUs
	startedByOthers
	stoppedByOthers
	// inDoubt reads as running, although our stop finished long ago and nobody has started it.
	inDoubt
	gone
)

// position is where a VM's settings lie on the attempt's way.
type position int

const (
	atBefore position = iota
	partway
	atAfter
	elsewhere
)

// situation is all that the next move depends on.
type situation struct {
	phase     journal.Phase
	direction journal.Direction
	action    plan.Action
	aim       Aim
	// undoCause is why the attempt turned back, and setback what has gone wrong since it entered its phase.
	undoCause, setback journal.Cause

	// These come from the latest read, held against the journal.
	power    power
	position position
	// edited is set if the settings are not what our own writes would have left.
	edited bool

	// touched is set once a write of the attempt has succeeded, and doubted if no read showed one that did.
	touched, doubted bool
	// takenOver is set if another run has written to the VM since.
	takenOver bool
	// mayDisrupt is set from this command's decision to stop the VM, or move it live, until it has.
	mayDisrupt bool
	// turnedBack is set once this command has begun an undo, which it does only once.
	turnedBack bool
	// fellBack is set once a VM that would not start as it was has been sent towards the target instead.
	fellBack bool
	// checked is set once the VM has been found well where it is.
	checked bool
	// hasChecks is set if anything can tell how the VM is, and mayBeBooting if its boot has neither ended nor failed in time.
	hasChecks, mayBeBooting bool
	// staysApart is set for a drained VM that is better left with its pin than put back, perhaps beside a partner.
	staysApart bool
	// isEvicted is set if the VM is to leave its node, unpins if the attempt takes its pin off, and reliesOnBestFit if it changes no setting.
	isEvicted, unpins, reliesOnBestFit bool
	// yieldsNode is set for a VM that gives up a node of its list in a drain, which no rollback gives back.
	yieldsNode bool
	// stayed is set once the VM has been found on the node where the attempt began.
	stayed bool
}

// verb is something that an attempt does next.
type verb int

const (
	// takeStep makes the next change towards the phase's goal.
	takeStep verb = iota
	// startAsItIs starts the VM with whatever settings it has: running beats being right.
	startAsItIs
	turnBack
	// beginAgain sends a VM that is down towards the attempt's After once more.
	beginAgain
	// fallBack is beginAgain for a rollback that cannot start the VM as it was.
	fallBack
	// handOver makes a VM that is up as it was the rollback's, to be checked like any other that it restores.
	handOver
	arrive
	check
	// checkPutBack checks the health of a VM whose move has been undone.
	checkPutBack
	conclude
)

// decision is what comes next.
type decision struct {
	verb verb
	// cause goes with turnBack and conclude, and the rest with conclude.
	cause      journal.Cause
	outcome    journal.Outcome
	unfinished bool
}

func concludeAs(outcome journal.Outcome, cause journal.Cause) decision {
	return decision{verb: conclude, outcome: outcome, cause: cause}
}

// leaveUnfinished leaves a running VM for a later command to check again.
func leaveUnfinished(cause journal.Cause) decision {
	return decision{verb: conclude, outcome: journal.Incomplete, cause: cause, unfinished: true}
}

// decide says what an attempt does next. It reads nothing and changes nothing.
func decide(s situation) decision {
	switch {
	case s.setback == journal.NotSeen:
		return concludeAs(journal.Unknown, journal.NotSeen)
	case s.power == gone && s.touched:
		return concludeAs(journal.Incomplete, journal.Deleted)
	case s.power == gone:
		return concludeAs(journal.Failed, journal.Deleted)
	case s.power == stoppedByOthers && s.touched:
		return concludeAs(journal.Incomplete, journal.SomeoneStopped)
	case s.power == stoppedByOthers:
		return concludeAs(journal.Skipped, journal.SomeoneStopped)
	case s.power == inDoubt:
		// A start does a running VM no harm, and brings up one whose reads are wrong.
		return decision{verb: startAsItIs}
	case s.power == stoppedByUs && s.phase == journal.Undoing:
		return s.whileDownAndUndoing()
	case s.power == stoppedByUs:
		return s.whileDown()
	}
	return s.whileUp()
}

func (s situation) restoring() bool { return s.aim == Restore && s.direction == journal.Forward }

func (s situation) whileDown() decision {
	switch {
	case s.setback != "":
		return decision{verb: turnBack, cause: s.setback}
	case s.restoring() && !s.fellBack:
		return decision{verb: turnBack, cause: journal.RollbackAsked}
	case s.edited && s.position != atAfter:
		return decision{verb: turnBack, cause: journal.SomeoneChanged}
	}
	return decision{verb: takeStep}
}

func (s situation) whileDownAndUndoing() decision {
	wantsAfter := s.aim == Retry || s.aim == Restore && s.direction == journal.Back
	switch {
	case wantsAfter && !s.turnedBack && !s.edited:
		return decision{verb: beginAgain}
	case s.setback == journal.StartFailed && s.restoring() && !s.fellBack && !s.edited && !s.reliesOnBestFit:
		return decision{verb: fallBack}
	case s.setback == journal.StartFailed:
		return concludeAs(journal.Down, s.undoCause)
	case s.setback != "", s.edited && s.position != atBefore:
		return decision{verb: startAsItIs}
	}
	return decision{verb: takeStep}
}

// whileUp is about a VM that is running, or that an offline move found stopped.
func (s situation) whileUp() decision {
	restarted := s.touched && s.action == plan.Restart
	undisturbed := s.power == asFound && !s.edited
	partChanged := s.action == plan.Offline && undisturbed && s.position == partway
	switch {
	case s.takenOver && s.isEvicted && s.position == atBefore:
		// The other run may have done its work, which a new plan will show.
		return concludeAs(journal.Skipped, journal.AnotherRun)
	case s.takenOver:
		return s.leave(journal.AnotherRun)
	case s.fellBack && s.position == atAfter:
		return concludeAs(journal.Incomplete, journal.StartFailed)
	case s.restoring() && (s.unpins || s.yieldsNode) && s.position == atAfter:
		return concludeAs(journal.RolledBack, "")
	case s.unpins && s.phase == journal.Undoing && s.position == atBefore:
		return concludeAs(journal.Incomplete, journal.PinStays)
	case s.restoring() && s.position == atBefore && restarted:
		return decision{verb: handOver}
	case s.restoring() && s.position == atAfter && !s.edited:
		return concludeAs(journal.Incomplete, journal.RollbackAsked)
	case s.restoring():
		return s.leave(journal.RollbackAsked)
	case s.position == atAfter:
		return s.whileAtAfter()
	case s.phase == journal.Moving && s.mayDisrupt && undisturbed && s.setback == "":
		return decision{verb: takeStep}
	case partChanged && s.setback == "":
		return decision{verb: takeStep}
	case partChanged && s.phase == journal.Moving:
		return decision{verb: turnBack, cause: s.setback}
	case s.phase == journal.Undoing && s.power == startedByUs && s.hasChecks && !s.checked:
		return decision{verb: checkPutBack}
	}
	return s.leave(s.cause())
}

func (s situation) whileAtAfter() decision {
	// Only a VM that runs from our own start may be stopped again, and only to take our own settings off it.
	mayUndo := s.power == startedByUs && s.direction == journal.Forward && !s.turnedBack && !s.edited
	// Putting back a VM that was drained leaves its node to Google, which helps none that has no pin, and could join it to a partner.
	mayUndo = mayUndo && !s.reliesOnBestFit && !s.staysApart
	// A guest that is still booting may be installing updates.
	mayUndo = mayUndo && !s.mayBeBooting
	mayPinAgain := s.unpins && s.power == asFound && !s.edited
	undoing := s.phase == journal.Undoing
	switch {
	case s.edited && s.power != startedByUs:
		return s.leave(journal.SomeoneChanged)
	case undoing && s.mayDisrupt && (s.power == startedByUs || mayPinAgain) && s.setback == "":
		return decision{verb: takeStep}
	case undoing && s.setback != "" && s.setback != journal.StepFailed:
		// The undo's stop was refused, or failed.
		return leaveUnfinished(s.undoCause)
	case s.phase != journal.Checking:
		return decision{verb: arrive}
	case s.setback == journal.Unhealthy && mayUndo:
		return decision{verb: turnBack, cause: journal.Unhealthy}
	case s.setback == journal.Returned && (!s.unpins || s.stayed):
		// Only a VM that an unpin has moved is helped by its pin.
		return concludeAs(journal.Incomplete, journal.Returned)
	case s.setback == journal.Returned && mayPinAgain && !s.turnedBack:
		return decision{verb: turnBack, cause: journal.Returned}
	case s.setback != "":
		return leaveUnfinished(s.setback)
	case s.aim == Look:
		return leaveUnfinished(journal.Interrupted)
	case !s.checked:
		return decision{verb: check}
	}
	return concludeAs(s.direction.Success(), "")
}

// cause says why a VM that is up did not get where it was going.
func (s situation) cause() journal.Cause {
	switch {
	case s.phase == journal.Undoing:
		return s.undoCause
	case s.doubted && (s.position == atBefore || s.position == partway):
		return journal.NoEffect
	case s.power == startedByOthers && !s.edited:
		return journal.SomeoneStarted
	case s.setback != "":
		return s.setback
	case s.edited:
		return journal.SomeoneChanged
	}
	return journal.Interrupted
}

// leave closes the attempt on a VM that is up, without another write.
func (s situation) leave(cause journal.Cause) decision {
	back := s.direction == journal.Back
	switch {
	case s.position == atAfter && s.edited && !back:
		return concludeAs(journal.Unchanged, cause)
	case s.position == atAfter:
		return concludeAs(s.direction.Success(), cause)
	case !s.touched && (engine.HoldsBack(cause) || engine.SomeoneElses(cause)):
		// It needs a stop again, and so a new plan and the whole gate.
		return concludeAs(journal.Skipped, cause)
	case !s.touched, s.action == plan.Live && s.position == atBefore:
		return concludeAs(journal.Failed, cause)
	case s.position == atBefore && !back:
		return concludeAs(journal.RolledBack, cause)
	}
	return concludeAs(journal.Incomplete, cause)
}
