package cli

import (
	"flag"
	"hash/crc32"
	"testing"
)

// The defaults are those of the quick tier. `make soak` raises them.
var (
	seeds  = flag.Int("seeds", 12, "how many seeds each chaos test runs")
	stride = flag.Int("stride", 29, "how many moments lie between two that a sweep tries; 1 tries them all")
)

// A sweptScenario makes something go wrong at a moment of its command, and reports whether the command lasted that long.
type sweptScenario func(s *stage, moment int) (struck bool)

// sweep plays a scenario for the moments that the tier has time for.
func sweep(t *testing.T, world string, scenario sweptScenario) {
	sweepWhollyIf(false, t, world, scenario)
}

// sweepWhollyIf is for the one sweep of each kind of item that tries every moment in the quick tier too.
func sweepWhollyIf(whole bool, t *testing.T, world string, scenario sweptScenario) {
	step := *stride
	if whole {
		step = 1
	}
	// Sweeps of one command begin at different moments, so that together they cover most.
	moment := 1 + int(crc32.ChecksumIEEE([]byte(t.Name())))%step
	for struck := true; struck && !t.Failed(); moment += step {
		play(t, world, func(s *stage) {
			struck = false
			defer func() {
				if s.t.Failed() {
					s.t.Logf("at moment %d", moment)
				}
			}()
			if struck = scenario(s, moment); struck {
				// The command may not have got as far as the faults.
				s.faultsAreOptional()
			}
		})
	}
	if moment < 20 {
		t.Errorf("the command had only %d moments", moment)
	}
}
