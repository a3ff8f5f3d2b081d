package budget

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }

// move has ten calls, of which seven come no sooner than 40 seconds on.
var move = Need{Checks: 1, Steps: []Burst{{Calls: 2}, {Calls: 7, After: 40 * time.Second}}}

func TestCallsCountForAMinute(t *testing.T) {
	b := &Budget{PerMinute: 5}
	first, second := b.Spend(at(0), nil, 2), b.Spend(at(10), nil, 9)
	if first != 2 || second != 3 || b.NextTry(at(10)) != at(60) {
		t.Fatalf("it granted %d and %d, and would try again at %s", first, second, b.NextTry(at(10)))
	}
	if early, late := b.Spend(at(59), nil, 9), b.Spend(at(60), nil, 9); early != 0 || late != 2 {
		t.Errorf("it granted %d and then %d", early, late)
	}
}

func TestAMoveMayCountOnWhatWillHaveRenewed(t *testing.T) {
	b := &Budget{PerMinute: 20}
	b.Spend(at(0), nil, 15)
	if b.Affords(at(19), move, 1) || !b.Affords(at(20), move, 1) {
		t.Error("its later calls fit from the moment when they fall after the renewal")
	}
}

func TestOnlyItsOwnMoveSpendsAPromise(t *testing.T) {
	b := &Budget{PerMinute: 12}
	promise := b.Promise(at(0), move)
	if shared := b.Spend(at(0), nil, 9); shared != 2 {
		t.Errorf("shared reads got %d calls", shared)
	}
	if checks := b.Spend(at(0), promise, 5); checks != 1 {
		t.Errorf("the checks got %d calls", checks)
	}
	b.BeginWriting(promise)
	if writes := b.Spend(at(0), promise, 4); writes != 4 {
		t.Errorf("the writes got %d calls", writes)
	}
	if b.Release(promise); b.Spend(at(0), nil, 9) != 5 {
		t.Error("what was left was not released")
	}
}

func TestAMoveLargerThanTheBudgetGoesAlone(t *testing.T) {
	b := &Budget{PerMinute: 4}
	b.Spend(at(0), nil, 1)
	if b.Affords(at(59), move, 9) || !b.Affords(at(60), move, 9) {
		t.Fatal("it should begin once the budget is whole")
	}
	b.Promise(at(60), move)
	if b.Affords(at(200), move, 9) || b.Spend(at(200), nil, 1) != 1 {
		t.Error("it should hold other moves back, and leave room for the reads that it waits for")
	}
}

func TestNoMoveWaitsHoweverLateItsStepsEnd(t *testing.T) {
	type flight struct {
		promise *Promise
		due     int
	}
	random, b := rand.New(rand.NewPCG(1, 0)), &Budget{PerMinute: 300}
	var flights []flight
	begun := 0
	for second := range 1200 {
		now := at(second)
		b.Spend(now, nil, random.IntN(2))
		flights = slices.DeleteFunc(flights, func(f flight) bool {
			if f.due == second {
				if got := b.Spend(now, f.promise, 7); got != 7 {
					t.Fatalf("a move got %d of its calls at second %d", got, second)
				}
				b.Release(f.promise)
			}
			return f.due == second
		})
		for ; b.Affords(now, move, 1000); begun++ {
			promise := b.Promise(now, move)
			checks := b.Spend(now, promise, 1)
			if b.BeginWriting(promise); checks+b.Spend(now, promise, 2) != 3 {
				t.Fatalf("a move could not begin at second %d", second)
			}
			flights = append(flights, flight{promise, second + 40 + random.IntN(30)})
		}
	}
	if begun < 350 {
		t.Errorf("%d moves began, of the 600 that 20 minutes allow", begun)
	}
}
