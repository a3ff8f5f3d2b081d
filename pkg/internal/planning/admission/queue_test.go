package admission

import (
	"errors"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/model/budget"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// recorder notes what a queue decides. A move is named by a letter, and an optional HA group and wave: "a:db:1".
type recorder struct {
	*Queue
	moves   []Move
	refused string
	broke   bool
	log     []string
	flying  []int
}

func record(names string, width, canaries int) *recorder {
	r := &recorder{}
	for position, name := range strings.Fields(names) {
		parts := strings.Split(name+"::", ":")
		item := plan.Item{Subject: parts[0], Wave: parts[2], Position: position, Action: plan.Restart}
		for _, set := range strings.FieldsFunc(parts[1], func(r rune) bool { return r == '+' }) {
			item.PartnerSets = append(item.PartnerSets, plan.DeclaredSet(set))
		}
		r.moves = append(r.moves, Move{Item: item})
	}
	r.Queue = NewQueue(r.moves, width, canaries)
	return r
}

func (r *recorder) Refusal(turn int) error {
	if r.moves[turn].Subject == r.refused {
		return errors.New("refused")
	}
	return nil
}

func (r *recorder) Affords(budget.Need, int) bool { return !r.broke }

func (r *recorder) Begin(turn int, _ budget.Need) {
	r.log, r.flying = append(r.log, r.moves[turn].Subject), append(r.flying, turn)
}

func (r *recorder) Skip(turn int, _ error) { r.log = append(r.log, "-"+r.moves[turn].Subject) }

// rounds lands all that are in flight at once, and notes what held each round.
func (r *recorder) rounds() string {
	for r.Waiting()+r.Flying() > 0 {
		hold := r.Admit(r)
		r.log = append(r.log, string(hold.Limit)+"|")
		for _, turn := range r.flying {
			r.Land(turn, true)
		}
		r.flying = nil
	}
	return strings.Join(r.log, " ")
}

type roomFunc func(outOfTurn bool) placement.Verdict

func (f roomFunc) Admit(outOfTurn bool) placement.Verdict { return f(outOfTurn) }

func TestRounds(t *testing.T) {
	always := func(verdict placement.Verdict) Room {
		return roomFunc(func(bool) placement.Verdict { return verdict })
	}
	for name, c := range map[string]struct {
		moves    string
		canaries int
		arrange  func(r *recorder)
		want     string
	}{
		"width":                         {moves: "a b c d", want: "a b c | d |"},
		"canary":                        {moves: "a b c d", canaries: 1, want: "a | b c d |"},
		"waves":                         {moves: "a::1 b::2 c::2", want: "a | b c |"},
		"partners":                      {moves: "a:db b:db c:db d", want: "a d partners| b partners| c |"},
		"overlapping sets":              {moves: "a:db b:db+web c:web d:mail", want: "a d partners| b partners| c |"},
		"a move waits for all its sets": {moves: "a:db b:web c:db+web", want: "a b partners| c |"},
		"a refused partner gives way": {moves: "a:db b:db c", want: "-a b c |",
			arrange: func(r *recorder) { r.refused = "a" }},
		"no room": {moves: "a b", want: "-a b |",
			arrange: func(r *recorder) { r.moves[0].Room = always(placement.NoRoom) }},
		"room that never comes": {moves: "a b", want: "b room| -a |",
			arrange: func(r *recorder) { r.moves[0].Room = always(placement.Wait) }},
		"the order gives way when nothing is in flight": {moves: "a", want: "a |", arrange: func(r *recorder) {
			r.moves[0].Room = roomFunc(func(outOfTurn bool) placement.Verdict {
				return map[bool]placement.Verdict{false: placement.Wait, true: placement.Go}[outOfTurn]
			})
		}},
	} {
		r := record(c.moves, 3, c.canaries)
		if c.arrange != nil {
			c.arrange(r)
		}
		if got := r.rounds(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestAQueueThatWaitsForCallsSkipsNothing(t *testing.T) {
	r := record("a b", 3, 0)
	r.broke = true
	if hold := r.Admit(r); !hold.PassesWithTime() || len(r.log) > 0 {
		t.Errorf("it gave %+v, and did %v", hold, r.log)
	}
}

func TestSkipAllLeavesThoseInFlight(t *testing.T) {
	r := record("a:db b:db c:web d:web e", 1, 0)
	r.Admit(r)
	r.SkipAll(r, errors.New("interrupted"))
	if got := r.rounds(); got != "a -b -c -d -e |" {
		t.Errorf("got %q", got)
	}
}

func TestYieldingPutsAMoveBehindItsPartners(t *testing.T) {
	r := record("a:db b:db c:db", 3, 0)
	r.Admit(r)
	if r.flying = nil; r.YieldTo(0, "stranger") || !r.YieldTo(0, "c") {
		t.Fatal("it should yield only to a partner that waits")
	}
	if got := r.rounds(); got != "a b partners| c partners| a |" {
		t.Errorf("got %q", got)
	}
}
