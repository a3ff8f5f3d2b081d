package migrate

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// dispatcher decides which items are in flight. Only its own goroutine touches it.
type dispatcher struct {
	*Engine
	direction journal.Direction
	// turn is each attempt's place in the order, and waiting those that have not begun.
	turn    map[*Attempt]int
	waiting []*Attempt
	// flying attempts belong to their own goroutines. Only their Item may be read here, since it never changes.
	flying []*Attempt
	// partners queues the members of each HA group that have yet to end, in the order given.
	partners map[string][]*Attempt
	landings chan landing

	width int
	// canaries is how many running VMs have yet to end well before the rest begin.
	canaries int
	// failedHAGroups names, by HA group, a member that did not end well.
	failedHAGroups map[string]string
	// stages caches why a stage may not begin.
	stages map[int]error
	// longest is the slowest finished move of each action.
	longest map[plan.Action]time.Duration
}

type landing struct {
	attempt *Attempt
	result  journal.Result
}

// Dispatch runs the tasks: stage by stage, and within a stage in the order given.
func (e *Engine) Dispatch(ctx context.Context, tasks []Task, direction journal.Direction) {
	d := e.newDispatcher(tasks, direction)
	interrupted := e.Interrupted
	for len(d.waiting)+len(d.flying) > 0 {
		var lookAgain <-chan time.Time
		if throttled := d.admit(ctx); throttled {
			lookAgain = time.After(wire.WhileTroubled.First)
		} else if len(d.flying) == 0 {
			continue
		}
		select {
		case landed := <-d.landings:
			d.land(landed.attempt, landed.result)
		case <-lookAgain:
		case <-interrupted:
			interrupted = nil
		}
	}
}

func (e *Engine) newDispatcher(tasks []Task, direction journal.Direction) *dispatcher {
	d := &dispatcher{
		Engine: e, direction: direction, landings: make(chan landing), canaries: e.Pace.Canary,
		turn: map[*Attempt]int{}, partners: map[string][]*Attempt{}, failedHAGroups: map[string]string{},
		stages: map[int]error{}, longest: map[plan.Action]time.Duration{},
	}
	tasks = slices.Clone(tasks)
	slices.SortStableFunc(tasks, func(a, b Task) int { return d.compareStages(a.Stage, b.Stage) })
	// waves numbers each run of tasks that may be in flight together.
	waves := map[*Attempt]int{}
	for i, task := range tasks {
		a := e.newAttempt(task)
		if i > 0 {
			before := d.waiting[i-1]
			waves[a] = waves[before]
			if !sameWave(a, before) {
				waves[a]++
			}
		}
		d.turn[a], d.waiting = i, append(d.waiting, a)
		if a.NeedsPartners() {
			d.partners[a.HAGroup] = append(d.partners[a.HAGroup], a)
		}
	}
	for _, members := range d.partners {
		slices.SortFunc(members, func(a, b *Attempt) int { return cmp.Or(waves[a]-waves[b], a.Position-b.Position) })
	}
	moves := len(tasks)
	if direction == journal.Forward {
		moves = e.Journal.Run().Plan.Moves()
	}
	d.width = e.Pace.Width(moves)
	e.setMoves(moves)
	d.learnFromJournal()
	return d
}

func sameWave(a, b *Attempt) bool { return a.Stage == b.Stage && a.Wave == b.Wave }

// compareStages orders stages as the dispatcher takes them: a rollback takes the last first.
func (d *dispatcher) compareStages(a, b int) int {
	if d.direction == journal.Back {
		return b - a
	}
	return a - b
}

// learnFromJournal counts what has been done on the run before.
func (d *dispatcher) learnFromJournal() {
	again := map[string]bool{}
	for _, a := range d.waiting {
		again[a.Subject] = true
	}
	for _, item := range d.Journal.Run().Plan.Items() {
		track := d.Journal.Track(item.Subject)
		forward := d.direction == journal.Forward && track.Direction == journal.Forward
		endedBadly := track.Outcome == journal.Failed || track.Outcome == journal.RolledBack || track.Outcome == journal.Incomplete
		switch {
		case again[item.Subject]:
		case d.Failed(item.Subject), forward && endedBadly && !d.RetryFailed:
			d.failHAGroup(item)
		case forward && track.Outcome == journal.Moved && (item.Action == plan.Restart || item.Action == plan.Live):
			d.canaries--
			d.measure(track)
		}
	}
}

func (d *dispatcher) failHAGroup(item plan.Item) {
	if item.HAGroup != "" {
		d.failedHAGroups[item.HAGroup] = item.Name
	}
}

// measure learns from a move's steps alone, not from any wait between them.
func (d *dispatcher) measure(track journal.Track) {
	if took, known := track.StepTime(); known && track.Attempt != nil {
		d.longest[track.Attempt.Action] = max(d.longest[track.Attempt.Action], took, time.Nanosecond)
	}
}

func (d *dispatcher) launch(ctx context.Context, a *Attempt) {
	d.waiting, d.flying = without(d.waiting, a), append(d.flying, a)
	go func() { d.landings <- landing{a, a.takeTurn(ctx)} }()
}

func (d *dispatcher) skip(a *Attempt, reason error) {
	d.waiting = without(d.waiting, a)
	result := Untouched(reason)
	d.release(a, result)
	d.ConcludeUntried(a.Item, a.Direction, result)
}

// release gives up an attempt's room, and its place among its partners.
func (d *dispatcher) release(a *Attempt, result journal.Result) {
	if a.Booking != nil {
		a.Booking.Release(result)
	}
	if a.NeedsPartners() && result.Outcome != journal.Pending {
		d.partners[a.HAGroup] = without(d.partners[a.HAGroup], a)
	}
}

func without(attempts []*Attempt, a *Attempt) []*Attempt {
	at := slices.Index(attempts, a)
	if at == 0 {
		return attempts[1:]
	}
	return slices.Delete(attempts, at, at+1)
}

func (d *dispatcher) land(a *Attempt, result journal.Result) {
	d.flying = without(d.flying, a)
	if d.yieldsToSickPartner(a, result) {
		d.partners[a.HAGroup] = append(without(d.partners[a.HAGroup], a), a)
		result = journal.Result{Outcome: journal.Pending}
		// Its partner's turn may undo what its pre-stop hook has done, so it begins afresh.
		a.work = a.NewWork(a)
	}
	d.release(a, result)
	if result.Outcome == journal.Pending {
		at, _ := slices.BinarySearchFunc(d.waiting, a, func(a, b *Attempt) int { return d.turn[a] - d.turn[b] })
		d.waiting = slices.Insert(d.waiting, at, a)
		return
	}
	isCanary := d.canaries > 0 && a.InService()
	switch {
	case a.isFailure(result):
		d.failHAGroup(a.Item)
		if isCanary && result.Outcome != journal.Blocked {
			d.halt("the canary, " + a.Name + ", did not end well")
		}
	case result.Outcome == a.Direction.Success() && a.begun:
		d.measure(a.Track())
		if isCanary {
			d.canaries--
		}
	}
	a.conclude(result)
}

// yieldsToSickPartner reports whether a rollback should put a replica that was found sick back first,
// and then come to this one again. The sick one never yields in return, so this ends.
func (d *dispatcher) yieldsToSickPartner(a *Attempt, result journal.Result) bool {
	own, checked := a.healthSoFar(a.Subject)
	if d.direction != journal.Back || a.begun || result.Cause != journal.PartnerNotReady || checked && !own.passed {
		return false
	}
	sick := a.sickPartner
	a.sickPartner = ""
	queue := d.partners[a.HAGroup]
	return sameWave(a, queue[len(queue)-1]) && slices.ContainsFunc(queue, func(partner *Attempt) bool { return partner.Subject == sick })
}
