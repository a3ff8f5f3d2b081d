package move

import (
	"cmp"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file simulates a plan, by taking it through the queue, the ledger and the call budget of a real
// run, on a clock of its own and with the assumed step times.

// scenario is a plan that is ready to be simulated. A copy may be changed, to ask "what if".
type scenario struct {
	entries  []*plan.Entry
	moves    []admission.Move
	bookings placement.Bookings
	groups   []*fleet.NodeGroup
	pace     plan.Pace
	hooks    plan.Hooks
	width    int
	// limitedBy lists the limits that apply. Waves, canaries and the width always do.
	limitedBy []plan.LimitCause
}

func newScenario(p *plan.Plan, groups []*fleet.NodeGroup) scenario {
	s := scenario{
		groups: groups, pace: p.Pace, hooks: p.Hooks, width: p.Pace.Width(p.Moves()), bookings: Bookings(p),
		limitedBy: []plan.LimitCause{plan.LimitedByRoom, plan.LimitedByCalls, plan.LimitedByPartners},
	}
	workOf := admission.WorkOf(p)
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() {
			s.entries, s.moves = append(s.entries, e), append(s.moves, admission.Move{Item: e.Item(), Work: workOf(e)})
		}
	}
	return s
}

type simulationResult struct {
	took   time.Duration
	heldBy map[plan.LimitCause]bool
	// narrowed has how long each lack of room kept VMs waiting.
	narrowed map[placement.Narrowing]time.Duration
	windows  map[fleet.Ref]window
}

// window is a VM's turn, counted from the run's start. It ends when the VM is ready.
type window struct{ from, to time.Duration }

// tightestGroups gives the groups that had a real part in the narrowing, and the worst one's constraint.
func (p simulationResult) tightestGroups() (placement.Constraint, []fleet.Ref) {
	worstFirst := slices.SortedFunc(maps.Keys(p.narrowed), func(a, b placement.Narrowing) int {
		return cmp.Or(cmp.Compare(p.narrowed[b], p.narrowed[a]), a.Group.Compare(b.Group), cmp.Compare(a.Constraint, b.Constraint))
	})
	const partOfTheWorst = 5
	var groups []fleet.Ref
	for _, narrowing := range worstFirst {
		if p.narrowed[narrowing] >= p.narrowed[worstFirst[0]]/partOfTheWorst {
			groups = append(groups, narrowing.Group)
		}
	}
	slices.SortFunc(groups, fleet.Ref.Compare)
	return worstFirst[0].Constraint, slices.Compact(groups)
}

// activeMove is a move that has begun.
type activeMove struct {
	turn    int
	promise *budget.Promise
	// need has the calls that it has yet to make, and steps the writes.
	need  budget.Need
	steps []plan.Step
	// boot is how long it has yet to wait for its guest, once its writes are done.
	boot time.Duration
	// due is when it next has calls to make.
	due time.Time
}

// simulation is the admission.Runner of an estimate.
type simulation struct {
	scenario
	queue  *admission.Queue
	rooms  []*placement.Booking
	budget budget.Budget
	now    time.Time
	// active are sorted by when they are due.
	active  []*activeMove
	windows map[fleet.Ref]window
}

func (s scenario) simulate() simulationResult {
	p := newSimulation(s)
	simulated := simulationResult{heldBy: map[plan.LimitCause]bool{}, narrowed: map[placement.Narrowing]time.Duration{}}
	// A run tests its permissions on every VM first.
	for tests := len(s.moves); ; p.now = p.budget.NextTry(p.now) {
		tests -= p.budget.Spend(p.now, nil, tests)
		if tests == 0 {
			break
		}
	}
	for p.queue.Waiting()+p.queue.Flying() > 0 {
		hold, since := p.queue.Admit(p), p.now
		var narrowing placement.Narrowing
		if hold.Limit == plan.LimitedByRoom {
			narrowing = p.rooms[hold.Turn].Narrowing()
		}
		p.advance(hold.PassesWithTime())
		if hold.Limit != "" {
			simulated.heldBy[hold.Limit] = true
		}
		if hold.Limit == plan.LimitedByRoom {
			simulated.narrowed[narrowing] += p.now.Sub(since)
		}
	}
	simulated.took, simulated.windows = p.now.Sub(time.Time{}), p.windows
	return simulated
}

func newSimulation(s scenario) *simulation {
	p := &simulation{scenario: s, rooms: make([]*placement.Booking, len(s.moves)), windows: map[fleet.Ref]window{}}
	if slices.Contains(s.limitedBy, plan.LimitedByCalls) {
		p.budget.PerMinute = s.pace.RequestsPerMinute
	}
	moves := slices.Clone(s.moves)
	if !slices.Contains(s.limitedBy, plan.LimitedByPartners) {
		for turn := range moves {
			moves[turn].PartnerSets = nil
		}
	}
	// Room cannot narrow a run of one VM at a time.
	if slices.Contains(s.limitedBy, plan.LimitedByRoom) && s.width > 1 {
		s.bookings.Width = s.width
		ledger := placement.NewLedger(s.groups, s.bookings)
		for turn, e := range s.entries {
			p.rooms[turn] = ledger.Booking(e.Ref)
			if p.rooms[turn] != nil {
				moves[turn].Room = p.rooms[turn]
			}
		}
	}
	p.queue = admission.NewQueue(moves, s.width, s.pace.Canary)
	p.queue.Costs.Hooks = s.hooks
	return p
}

func (p *simulation) Refusal(int) error { return nil }

func (p *simulation) Affords(need budget.Need, waiting int) bool {
	return p.budget.Affords(p.now, need, waiting)
}

func (p *simulation) Begin(turn int, need budget.Need) {
	work := p.moves[turn].Work
	p.schedule(&activeMove{turn: turn, promise: p.budget.Promise(p.now, need), need: need, steps: work.Steps, boot: work.Boot, due: p.now})
}

func (p *simulation) Skip(turn int, _ error) {
	if room := p.rooms[turn]; room != nil {
		room.Close()
	}
}

// schedule puts a move after all that are due no later.
func (p *simulation) schedule(f *activeMove) {
	at := sort.Search(len(p.active), func(i int) bool { return p.active[i].due.After(f.due) })
	p.active = slices.Insert(p.active, at, f)
}

// advance lets time pass until something has landed or, if the queue waits for calls, until it should ask again.
func (p *simulation) advance(waitsForCalls bool) {
	limit, landed := p.later(p.now.Add(time.Second)), false
	for len(p.active) > 0 {
		f := p.active[0]
		if landed && f.due.After(p.now) || waitsForCalls && f.due.After(limit) {
			break
		}
		p.now, p.active = f.due, p.active[1:]
		landed = p.step(f) || landed
	}
	switch {
	case landed:
		// Those that land together share one read of the nodes.
		p.budget.Overdraw(p.now, 1)
	case waitsForCalls:
		p.now = limit
	}
}

// step makes the calls that a move has due, and reports whether it has landed.
func (p *simulation) step(f *activeMove) (landed bool) {
	if !p.spend(f, &f.need.Checks) {
		return false
	}
	p.budget.BeginWriting(f.promise)
	if !p.spend(f, &f.need.Steps[0].Calls) {
		return false
	}
	if len(f.steps) == 0 && f.boot > 0 {
		return p.watchBoot(f)
	}
	if len(f.steps) == 0 {
		p.land(f)
		return true
	}
	f.due = p.now.Add(change.AssumedFor(p.entries[f.turn], f.steps[0]))
	p.noteStart(f)
	f.steps, f.need.Steps = f.steps[1:], f.need.Steps[1:]
	p.schedule(f)
	return false
}

// watchBoot waits for a guest. Its looks are spread over the boot, and are counted as if made halfway.
func (p *simulation) watchBoot(f *activeMove) (landed bool) {
	f.promise.EndWriting()
	half := p.moves[f.turn].Work.Boot / 2
	if isHalfway := f.boot <= half; isHalfway && !p.spend(f, &f.need.Looks) {
		return false
	}
	wait := max(half, f.boot-half)
	f.due, f.boot = p.now.Add(wait), max(0, f.boot-wait)
	p.schedule(f)
	return false
}

// noteStart opens a VM's window with its first step. What comes before a stop leaves it in service, and does not count.
func (p *simulation) noteStart(f *activeMove) {
	vm := p.entries[f.turn].Ref
	if _, begun := p.windows[vm]; !begun || f.steps[0] == plan.Stop {
		p.windows[vm] = window{from: p.now.Sub(time.Time{})}
	}
}

// spend makes calls, and has the move come back for those that the budget cannot serve yet.
func (p *simulation) spend(f *activeMove, calls *int) (all bool) {
	*calls -= p.budget.Spend(p.now, f.promise, *calls)
	if *calls == 0 {
		return true
	}
	f.due = p.later(p.budget.NextTry(p.now))
	p.schedule(f)
	return false
}

// later puts a look at the budget off until the next renewal, if no move could change it before then.
func (p *simulation) later(soonest time.Time) time.Time {
	renewal := p.budget.NextRenewal(p.now)
	if len(p.active) == 0 && renewal.After(soonest) {
		return renewal
	}
	return soonest
}

func (p *simulation) land(f *activeMove) {
	vm := p.entries[f.turn].Ref
	if turn, begun := p.windows[vm]; begun {
		p.windows[vm] = window{from: turn.from, to: p.now.Sub(time.Time{})}
	}
	p.budget.Release(f.promise)
	for _, step := range p.moves[f.turn].Work.Steps {
		p.queue.Costs.Learn(step, change.AssumedFor(p.entries[f.turn], step))
	}
	if room := p.rooms[f.turn]; room != nil {
		room.Land(true, "")
	}
	p.queue.Land(f.turn, true)
}
