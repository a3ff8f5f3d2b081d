package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// dispatcher decides which VMs are in flight. Only its own goroutine touches it.
type dispatcher struct {
	*Engine
	direction journal.Direction
	room      *room
	// order is every entry that moves, and waiting those that have not begun.
	order           map[fleet.Ref]int
	waiting, flying []*plan.Entry
	landings        chan landing

	width int
	// canaries is how many running VMs have yet to end well before the rest begin.
	canaries int
	// spoilt says, by HA group, which partner has failed.
	spoilt map[string]string
	// longest is the slowest finished move of each action.
	longest map[plan.Action]time.Duration
}

type landing struct {
	*attempt
	result journal.Result
}

// Run moves the plan's VMs, except those that are down, which are Settle's.
// groups are the node groups that it was planned on.
func (e *Engine) Run(ctx context.Context, p *plan.Plan, direction journal.Direction, groups []*fleet.Group, refresh Refresh) {
	d := &dispatcher{
		Engine: e, direction: direction, order: map[fleet.Ref]int{}, landings: make(chan landing),
		canaries: e.Pace.Canary, spoilt: map[string]string{}, longest: map[plan.Action]time.Duration{},
	}
	for i := range p.Instances {
		if entry := &p.Instances[i]; entry.Action.Moves() && !entry.Down {
			d.order[entry.Ref], d.waiting = i, append(d.waiting, entry)
		}
	}
	moves := len(d.waiting)
	if direction == journal.Forward {
		moves = e.Journal.Run().Plan.Moves()
	}
	d.width, e.budget = e.Pace.Width(moves), e.Pace.MaxFailures.Of(moves)
	d.room = newRoom(groups, d.waiting, refresh)
	d.learnFromJournal()

	for interrupted := e.Interrupted; len(d.waiting)+len(d.flying) > 0; {
		var lookAgain <-chan time.Time
		if throttled := d.admit(ctx); throttled {
			lookAgain = time.After(wire.TroublePoll)
		} else if len(d.flying) == 0 {
			continue
		}
		select {
		case l := <-d.landings:
			d.land(l)
		case <-lookAgain:
		case <-interrupted:
			interrupted = nil
		}
	}
}

// learnFromJournal counts what earlier commands did on the run.
func (d *dispatcher) learnFromJournal() {
	entries := d.Journal.Run().Plan.Instances
	for i := range entries {
		e := &entries[i]
		track := d.Journal.Track(e.String())
		_, again := d.order[e.Ref]
		switch {
		case track.Open:
			d.spoil(e)
		case again || track.Direction != d.direction || d.direction == journal.Back:
		case track.Outcome == journal.Moved && e.Action != plan.Offline:
			d.canaries--
			d.learn(e, track.Ended.Sub(track.Began))
		case track.Outcome == journal.Failed || track.Outcome == journal.RolledBack || track.Outcome == journal.Incomplete:
			d.spoil(e)
		}
	}
}

func (d *dispatcher) spoil(e *plan.Entry) {
	if e.HAGroup != "" {
		d.spoilt[e.HAGroup] = e.Name
	}
}

func (d *dispatcher) learn(e *plan.Entry, took time.Duration) {
	if !e.Down {
		d.longest[e.Action] = max(d.longest[e.Action], took, time.Nanosecond)
	}
}

func (d *dispatcher) launch(ctx context.Context, e *plan.Entry) {
	d.waiting, d.flying = without(d.waiting, e), append(d.flying, e)
	a := d.newAttempt(e, d.direction, d.room)
	a.latest = d.latest(e)
	go func() { d.landings <- landing{a, d.guarded(func() journal.Result { return a.takeTurn(ctx) })} }()
}

func (d *dispatcher) skip(e *plan.Entry, reason string) {
	d.waiting = without(d.waiting, e)
	d.room.with(func(books *placement.Books) { books.Close(e.Ref) })
	d.Conclude(e.String(), d.direction, *skipped(reason))
}

func without(entries []*plan.Entry, e *plan.Entry) []*plan.Entry {
	switch at := slices.Index(entries, e); at {
	case 0:
		return entries[1:]
	default:
		return slices.Delete(entries, at, at+1)
	}
}

func (d *dispatcher) land(l landing) {
	e, result := l.entry, l.result
	d.flying = without(d.flying, e)
	if result.Outcome == journal.Pending {
		d.room.with(func(books *placement.Books) { books.Requeue(e.Ref) })
		at, _ := slices.BinarySearchFunc(d.waiting, e, func(a, b *plan.Entry) int { return d.order[a.Ref] - d.order[b.Ref] })
		d.waiting = slices.Insert(d.waiting, at, e)
		return
	}
	defer l.conclude(result)
	d.room.with(func(books *placement.Books) {
		switch {
		case result.Outcome.Stranded():
			// It keeps its room on both sides, for whoever brings it up.
		case result.Seen != nil && result.Seen.Status == fleet.Running:
			books.Land(e.Ref, result.Seen.Settings.SameScheduling(e.After))
		default:
			books.Close(e.Ref)
		}
	})
	switch {
	case result.Outcome == journal.Skipped || result.Outcome == journal.Unchanged:
	case l.endedWell(result):
		if e.Action != plan.Offline {
			d.canaries--
		}
		if track := l.track(); track.Attempt == e {
			d.learn(e, time.Since(track.Began))
		}
	default:
		d.failures.Add(1)
		d.spoil(e)
		if d.canaries > 0 && e.Action != plan.Offline && result.Outcome != journal.Blocked {
			d.halt("the canary, " + e.Name + ", did not end well")
		}
	}
}
