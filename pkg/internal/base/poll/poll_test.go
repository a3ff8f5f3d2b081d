package poll

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestPausesGrowAndTheLastTryIsAtTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at []time.Duration
		began := time.Now()
		for range Tries(t.Context(), Schedule{First: time.Second, Longest: 4 * time.Second, Within: time.Minute}) {
			at = append(at, time.Since(began))
		}
		if at[0] != 0 || at[1] > 1250*time.Millisecond || at[len(at)-1] != time.Minute || len(at) > 25 {
			t.Errorf("tries at %v", at)
		}
		for i := range at[1:] {
			if at[i+1]-at[i] > 5*time.Second {
				t.Errorf("a pause is too long: %v", at)
			}
		}
	})
}

func TestASlowTryCanStandForItsPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		for try := range Tries(t.Context(), Schedule{First: time.Second, FromStart: true}) {
			if time.Sleep(time.Minute); try == 3 {
				break
			}
		}
		if took := time.Since(began); took != 3*time.Minute {
			t.Errorf("three tries took %s", took)
		}
	})
}

func TestAnEndedContextGetsOneTry(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for try := range Tries(ctx, Schedule{}) {
		if try > 1 {
			t.Fatal("it went on")
		}
	}
}
