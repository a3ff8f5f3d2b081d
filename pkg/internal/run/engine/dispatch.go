package engine

import (
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// dispatcher is the admission.Runner of a real run. Only its own goroutine touches it.
type dispatcher struct {
	*Engine
	direction journal.Direction
	queue     *admission.Queue
	// attempts are in the queue's order. One that is in flight belongs to its own goroutine.
	attempts []*Attempt
	// admitted has the turns of those that are about to be launched.
	admitted []int
	landings chan landing

	// given has the subjects of the attempts.
	given map[string]bool
	// failedSets names, by HA group, a member that did not end well.
	failedSets map[string]string
	// failedEarlier is the same for earlier partial applies. It does not hold back the latest partial apply's VMs.
	failedEarlier map[string]string
	// stages caches why a stage may not begin.
	stages map[int]error
	// longest is the slowest finished move of each action.
	longest map[plan.Action]time.Duration
	// longestBoot is the longest that the checks after a start have taken.
	longestBoot time.Duration
	// afterwards sums the tasks that those begun so far have left for later, and width is how many of them will go at once.
	afterwards time.Duration
	width      int
	// isHeldByRetries is set if it was trouble, and not the call budget, that last held the queue.
	isHeldByRetries bool
	// explained has the reasons for narrowing that the log has given, and how wide the run was then, in percent.
	explained map[string]int
}

type landing struct {
	turn   int
	result journal.Result
}

// Dispatch runs the tasks: stage by stage, and within a stage in the order given.
func (e *Engine) Dispatch(ctx context.Context, tasks []Task, direction journal.Direction) {
	d := e.newDispatcher(tasks, direction)
	interrupted := e.Interrupted
	for d.queue.Waiting()+d.queue.Flying() > 0 {
		hold := d.admit(ctx)
		d.launchAdmitted(ctx)
		var lookAgain <-chan time.Time
		if hold.PassesWithTime() {
			lookAgain = time.After(transport.WhileRetrying.First)
		} else if d.queue.Flying() == 0 {
			continue
		}
		select {
		case landed := <-d.landings:
			d.land(landed.turn, landed.result)
		case <-lookAgain:
		case <-interrupted:
			interrupted = nil
		}
	}
}

func (e *Engine) newDispatcher(tasks []Task, direction journal.Direction) *dispatcher {
	d := &dispatcher{
		Engine: e, direction: direction, landings: make(chan landing), failedSets: map[string]string{},
		given: map[string]bool{}, failedEarlier: map[string]string{},
		stages: map[int]error{}, longest: map[plan.Action]time.Duration{}, explained: map[string]int{},
	}
	tasks = slices.Clone(tasks)
	slices.SortStableFunc(tasks, func(a, b Task) int { return d.compareStages(a.Stage, b.Stage) })
	queued := make([]admission.Move, len(tasks))
	for turn, task := range tasks {
		d.attempts = append(d.attempts, e.newAttempt(task))
		d.given[task.Subject] = true
		queued[turn] = admission.Move{Item: task.Item, Work: task.Calls, Room: task.Booking}
	}
	moves := len(tasks)
	if direction == journal.Forward {
		moves = e.Journal.Run().Plan.PacedMoves()
	}
	d.width = e.Pace.Width(moves)
	d.queue = admission.NewQueue(queued, d.width, e.Pace.Canary)
	d.queue.Costs.Hooks = plan.Hooks{PreStop: e.Guards.Prepares(), HealthCheck: e.Guards.HasHook()}
	e.setMoves(moves)
	d.learnFromJournal()
	return d
}

// compareStages orders stages as the dispatcher takes them: a rollback takes the last first.
func (d *dispatcher) compareStages(a, b int) int {
	if d.direction == journal.Back {
		return b - a
	}
	return a - b
}

// learnFromJournal counts what has been done on the run before.
func (d *dispatcher) learnFromJournal() {
	partialApply := d.Journal.Run().PartialApply()
	for _, item := range d.Journal.Run().Plan.Items() {
		track := d.Journal.Track(item.Subject)
		forward := d.direction == journal.Forward && track.Direction == journal.Forward
		endedBadly := track.Outcome == journal.Failed || track.Outcome == journal.RolledBack || track.Outcome == journal.Incomplete
		staysFailed := forward && endedBadly && !d.RetryFailed
		switch {
		case d.given[item.Subject]:
		case d.Failed(item.Subject), staysFailed && !partialApply.Leaves(item.Subject):
			noteFailure(d.failedSets, item)
		case staysFailed:
			noteFailure(d.failedEarlier, item)
		case forward && track.Outcome == journal.Moved && item.InService():
			// Each partial apply has its own canaries.
			if !track.Began.Before(partialApply.Began) {
				d.queue.Canaries--
			}
			d.measure(track)
		}
	}
}

func noteFailure(failedSets map[string]string, item plan.Item) {
	for _, set := range item.PartnerSets {
		// In a set that was found, the gate holds the others back for as long as this one is out.
		if set.Kind == plan.Declared {
			failedSets[set.Name] = item.Name
		}
	}
}

// measure learns from a move's steps alone, not from any wait between them.
func (d *dispatcher) measure(track journal.Track) {
	took, known := track.StepTime()
	if !known || track.Attempt == nil {
		return
	}
	d.longest[track.Attempt.Action] = max(d.longest[track.Attempt.Action], took, time.Nanosecond)
	for _, step := range track.OwnSteps() {
		if step.Succeeded() {
			d.queue.Costs.Learn(step.Name, step.Ended.Sub(step.Began))
		}
	}
}

// Begin keeps an item's calls for it.
func (d *dispatcher) Begin(turn int, need budget.Need) {
	d.attempts[turn].Compute = d.Compute.WithPromise(need)
	d.admitted = append(d.admitted, turn)
	d.afterwards += d.attempts[turn].Afterwards
}

func (d *dispatcher) launchAdmitted(ctx context.Context) {
	for _, turn := range d.admitted {
		a := d.attempts[turn]
		go func() { d.landings <- landing{turn, a.takeTurn(ctx)} }()
	}
	d.admitted = nil
}

func (d *dispatcher) land(turn int, result journal.Result) {
	a := d.attempts[turn]
	a.Compute.ReleaseCalls()
	if d.yieldsToUnhealthyPartner(turn, result) {
		a.releaseRoom(journal.Result{Outcome: journal.Pending})
		// Its partner's turn may undo what its pre-stop hook has done, so it begins afresh.
		a.work = a.NewWork(a)
		return
	}
	a.releaseRoom(result)
	if result.Outcome == journal.Pending {
		d.queue.Requeue(turn)
		return
	}
	passed := result.Outcome == a.Direction.Success() && a.begun
	switch {
	case a.isFailure(result):
		noteFailure(d.failedSets, a.Item)
		if d.queue.IsCanary(turn) && result.Outcome != journal.Blocked {
			d.haltForCanary(a.Name)
		}
	case passed:
		d.measure(a.Track())
		if a.Action == plan.Restart {
			d.queue.Costs.LearnBoot(a.checkCalls)
			d.longestBoot = max(d.longestBoot, a.checkTime, time.Nanosecond)
		}
	}
	d.queue.Land(turn, passed)
	a.conclude(result)
	// What it has read of its VM is of no more use, and a run may have thousands.
	d.attempts[turn] = nil
}

// yieldsToUnhealthyPartner has a rollback put a replica that was found sick back first, and then
// come to this one again. The sick one never yields in return, so this ends.
func (d *dispatcher) yieldsToUnhealthyPartner(turn int, result journal.Result) bool {
	a := d.attempts[turn]
	own, checked := a.healthSoFar(a.Subject)
	if d.direction != journal.Back || a.begun || result.Cause != journal.PartnerNotReady || checked && own.failure != nil {
		return false
	}
	unhealthy := a.unhealthyPartner
	a.unhealthyPartner = ""
	return d.queue.YieldTo(turn, unhealthy)
}
