package vm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// mover is a VM's engine.Work. One loop serves a move, its undo and whatever
// an earlier command left: it reads the VM, asks decide, and does that.
type mover struct {
	*engine.Attempt
	entry *plan.Entry
	nodes *nodes
	aim   Aim

	// vm is the latest read, and nil once the VM is gone. before is the read from which the move began.
	vm, before *fleet.VM
	// baseline is how the VM was before this command's stop; nil if this command did not begin the move.
	baseline *fleet.Baseline
	// assumed, while the VM is stopped, is what a finished write has set although reads do not show it.
	assumed *fleet.Settings
	// residence is where the VM was found after its last write.
	residence *fleet.Residence
	// unreserved lists the addresses that are yet to be made static.
	unreserved []plan.Promotion

	// setback is what has gone wrong since the attempt entered its phase, and putBackUnhealthy what the check after an undo found.
	setback, putBackUnhealthy error
	// notRelabelled is why the label of its HA group could not be changed.
	notRelabelled error
	// refusedAsItWas is why a rollback could not start the VM with its old settings.
	refusedAsItWas error
	// takenBy names a run that has written to the VM since this one did.
	takenBy string
	// cutAfter is the request after which the journal of an earlier command breaks off. If its disk
	// was full, that command went on to bring the VM up without a record.
	cutAfter string
	// relayedAfter is the request after which a later run carried this move on, before it died too.
	relayedAfter string
	// askedAbout is the last request about which the operations were read.
	askedAbout string
	// The situation explains these.
	mayDisrupt, turnedBack, checked, stopInDoubt bool
	isPrepared                                   bool
	// hasWayBack is set once an undo has been found to have somewhere to start.
	hasWayBack, hasTurnToReturn bool
}

// Inspect is the first point of the gate.
func (m *mover) Inspect(ctx context.Context) error {
	e := m.entry
	vm, err := m.Compute.VM(ctx, e.Ref)
	switch {
	case fleet.ClassOf(err) == fleet.NotFound:
		return engine.Blocked(journal.Deleted, plan.NotFoundFinding())
	case err != nil:
		return engine.Because(journal.Unreadable, "the VM could not be read: %v", err)
	}
	m.vm = vm
	if err := m.refuseToStopHost(); err != nil {
		return err
	}
	if m.Undoing() {
		ourPower := startedByUs
		if e.OnlyUnpins() {
			ourPower = asFound
		}
		if vm.ID != e.ID || powerOf(vm, m.Track()) != ourPower || !vm.Settings.Equal(e.After) {
			return engine.Because(journal.SomeoneChanged, "someone else has stopped, started or changed it")
		}
		return m.inspectWayBack(ctx)
	}
	if e.Reached(vm) {
		return engine.ErrAlreadyThere
	}
	drift := e.Drift(vm)
	if e.Adopted && change.Midway(e, vm) && vm.Status == e.Status {
		drift = ""
	}
	drift = cmp.Or(drift, e.AddressDrift(vm))
	if drift != "" {
		return engine.Blocked(journal.SomeoneChanged, plan.DriftFinding(drift, "It was not touched. Plan again."))
	}
	if err := m.inspectKeys(ctx); err != nil {
		return err
	}
	return m.inspectEviction(ctx)
}

// refuseToStopHost covers the stops that no fresh plan precedes: an undo, and a request that is sent again.
func (m *mover) refuseToStopHost() error {
	e := m.entry
	if e.Action != plan.Restart || m.vm.Status != fleet.Running || !m.Undoing() && e.Reached(m.vm) {
		return nil
	}
	if findings := rules.OwnVM(m.Host, plan.Want{Consent: e.Approved().Plus(m.Granted)}, m.vm); findings.Block() {
		return engine.Because(journal.NotApproved, "soletenant is running on it; use another machine, or --allow-stop own-vm")
	}
	return nil
}

// Refused gives the result of a VM that the gate did not let begin.
func (m *mover) Refused(ctx context.Context, refusal error) journal.Result {
	if !errors.Is(refusal, engine.ErrAlreadyThere) {
		return engine.Untouched(refusal)
	}
	return journal.Result{Outcome: alreadyThere(m.Direction), Seen: m.observation(ctx)}
}

func alreadyThere(direction journal.Direction) journal.Outcome {
	if direction == journal.Back {
		return journal.RolledBack
	}
	return journal.Unchanged
}

// Run takes the VM to its goal, or else back.
func (m *mover) Run(ctx context.Context) journal.Result {
	defer m.endTurnToReturn()
	if m.Continues {
		m.takeUp(ctx)
	} else if refusal := m.begin(ctx); refusal != nil {
		return m.Refused(ctx, refusal)
	}
	// Each step is needed once in each direction; many more mean that something else is undoing them.
	const mostTurns = 40
	for range mostTurns + len(m.unreserved) {
		s := m.situation()
		if errors.Is(m.setback, engine.ErrWaitForRoom) && s.power == asFound {
			return engine.Untouched(m.setback)
		}
		next := decide(s)
		if next.verb == conclude {
			return m.result(ctx, next, s)
		}
		m.do(ctx, next)
	}
	m.setback = engine.Unknown("the VM did not settle", errors.New("something keeps changing it"))
	return m.result(ctx, decide(m.situation()), m.situation())
}

// begin opens the attempt on a VM that has passed the gate.
func (m *mover) begin(ctx context.Context) error {
	if m.entry.Stops() && m.baseline == nil {
		m.baseline = &fleet.Baseline{}
		m.Observe(ctx, m.vm, m.baseline, false)
		if track := m.Track(); track.IsOut() {
			m.baseline = new(m.baseline.Or(track.Baseline))
		}
	}
	if m.entry.Stops() && m.Guards.Prepares() && !m.isPrepared {
		// The guards must not be called twice if the VM has to queue for room again.
		m.isPrepared = true
		if err := m.PrepareStop(ctx, m.vm); err != nil {
			return err
		}
		m.Observe(ctx, m.vm, m.baseline, true)
		if err := m.PassGate(ctx); err != nil {
			return err
		}
	}
	if m.before == nil {
		m.unreserved = m.entry.Reserve
	}
	m.before, m.setback, m.mayDisrupt = m.vm, nil, true
	m.open(m.entry, m.Direction)
	return nil
}

func (m *mover) open(entry *plan.Entry, direction journal.Direction) {
	m.entry = entry
	m.Begin(journal.Record{Direction: direction, Attempt: entry, Baseline: m.baseline, Timestamps: journal.TimestampsOf(m.vm)})
}

// openAgain sends a VM that is down towards the attempt's After.
func (m *mover) openAgain() {
	again := *m.entry
	again.Adopted, again.Down, again.Reserve = true, true, nil
	m.open(&again, m.Direction)
}

func (m *mover) do(ctx context.Context, next decision) {
	switch next.verb {
	case takeStep:
		m.setback = m.advance(ctx, m.goal())
	case startAsItIs:
		m.stopInDoubt = false
		start, _ := change.Named(plan.Start)
		m.setback = cmp.Or(m.persist(ctx, start, m.vm.Settings), m.setback)
	case turnBack:
		m.TurnBack(m.explain(next.cause))
		m.setback, m.turnedBack, m.checked = nil, true, false
		m.mayDisrupt = next.cause == journal.Unhealthy || next.cause == journal.Returned
	case beginAgain:
		m.aim = Finish
		m.openAgain()
	case fallBack:
		m.Logf("trying the target instead, since %v", m.setback)
		m.refusedAsItWas, m.setback = m.setback, nil
		m.openAgain()
	case handOver:
		m.handOver()
	case arrive:
		m.setback = nil
		m.Record(journal.Record{Kind: journal.Arrived})
	case check:
		m.setback = m.check(ctx)
		m.checked = m.setback == nil
		if m.checked && m.needsRelabelling() && m.power() != stoppedByOthers {
			m.relabel(ctx)
		}
	case checkPutBack:
		m.endTurnToReturn()
		m.checkPutBack(ctx)
	}
}

// handOver carries our start over to the rollback's attempt, so that a guest which powers off is not taken for its owner's doing.
func (m *mover) handOver() {
	isOurStart := m.power() == startedByUs
	m.aim, m.setback, m.turnedBack = Finish, nil, false
	m.EndRepair()
	m.open(reversed(m.entry), journal.Back)
	if isOurStart {
		m.notePowerState(journal.StartedByUs)
	}
}

// goal is the settings that the attempt's phase leads to.
func (m *mover) goal() fleet.Settings {
	if m.Undoing() {
		return m.entry.Before
	}
	return m.entry.After
}

// reversed is the entry of a rollback that finds the VM put back already.
func reversed(e *plan.Entry) *plan.Entry {
	back := *e
	back.Before, back.After = e.After, e.Before
	back.Adopted, back.Down, back.Reserve, back.Findings = true, false, nil, diag.Findings{}
	back.Room, back.Eviction, back.Relabel = plan.Room{Groups: e.Room.Homes()}, nil, nil
	return &back
}

// nextChange is the first change that the VM, as last read, needs to reach the goal.
func (m *mover) nextChange(goal fleet.Settings) (row change.Change, needed bool) {
	move := change.Move{Action: m.entry.Action, Running: m.vm.Status != fleet.Stopped, From: m.vm.Settings, To: goal}
	move.ReliesOnBestFit = m.entry.ReliesOnBestFit() && m.power() == asFound
	if !m.Undoing() {
		move.Reserve = m.unreserved
	}
	changes := move.Changes()
	if len(changes) == 0 {
		return change.Change{}, false
	}
	return changes[0], true
}

func (m *mover) advance(ctx context.Context, goal fleet.Settings) error {
	row, needed := m.nextChange(goal)
	if !needed {
		return nil
	}
	if row.Step == plan.Reserve {
		promotion := m.unreserved[0]
		m.unreserved = slices.Clone(m.unreserved[1:])
		return m.reserve(ctx, promotion)
	}
	m.mayDisrupt = m.mayDisrupt && !row.Step.Disrupts()
	return m.persist(ctx, row, goal)
}
