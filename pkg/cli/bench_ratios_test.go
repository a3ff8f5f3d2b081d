package cli

import (
	"cmp"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// These benchmarks run on virtual time, which Go offers only to tests.
var ratios = flag.Bool("ratios", false, "run the benchmarks that use virtual time")

func ratioAtMost(t *testing.T, got, target float64, unit string) {
	t.Helper()
	if fmt.Printf("%-62s %6.3f %s\n", t.Name(), got, unit); got > target {
		t.Errorf("%.3f %s; the target is %g", got, unit, target)
	}
}

// stepTimes are the simulator's.
type stepTimes struct{ stop, setScheduling, start, boot time.Duration }

func (s stepTimes) sum() time.Duration { return s.stop + s.setScheduling + s.start + s.boot }

func (s stepTimes) world(jitter time.Duration) string {
	return fmt.Sprintf("timing: {stop: %s, setScheduling: %s, start: %s, boot: %s, jitter: %s}\n", s.stop, s.setScheduling, s.start, s.boot, jitter)
}

// tellEstimates gives the estimates of one test the true step times.
func (s stepTimes) tellEstimates(t *testing.T) {
	times := map[plan.Step]time.Duration{plan.Stop: s.stop, plan.SetScheduling: s.setScheduling, plan.Start: s.start}
	for i, row := range change.Table {
		change.Table[i].Takes = cmp.Or(times[row.Step], row.Takes)
		t.Cleanup(func() { change.Table[i] = row })
	}
	assumed := change.AssumedBoot
	change.AssumedBoot = s.boot
	t.Cleanup(func() { change.AssumedBoot = assumed })
}

var benchSteps = stepTimes{stop: 40 * time.Second, setScheduling: 3 * time.Second, start: 15 * time.Second, boot: 30 * time.Second}

func TestRatiosOfMixedFleets(t *testing.T) {
	if !*ratios {
		t.Skip("make bench runs this")
	}
	benchSteps.tellEstimates(t)
	for _, size := range []struct{ vms, zones int }{{200, 1}, {1000, 3}} {
		for _, full := range []int{70, 87, 95} {
			for _, order := range []struct {
				name            string
				waves, partners int
				flags           string
			}{{"plain", 0, 0, ""}, {"waves", 2, 0, ""}, {"pairs", 0, 2, ""}, {"both", 2, 2, ""}, {"both-unspread", 2, 2, " --no-ha-spread"}} {
				fleet := testbed.MixedFleet{Seed: 1, VMs: size.vms, Zones: size.zones, PercentFull: full, Waves: order.waves, Partners: order.partners}
				t.Run(fmt.Sprintf("%d-VMs/%d%%/%s", size.vms, full, order.name), func(t *testing.T) {
					play(t, benchSteps.world(0)+fleet.World(), func(s *stage) {
						const parallel = 50
						moved := s.timeMove(fmt.Sprintf("--all --node-group prod --parallel %d --canary 0%s", parallel, fleet.Flags()+order.flags))
						// Every wave is a whole number of rounds, and has at least two.
						ideal := time.Duration(size.vms/parallel) * benchSteps.sum()
						most, mostError := 1.5, 0.2
						if full > 90 && order.name == "both" {
							// Each side's last wave has to fit the gaps of half the nodes.
							most, mostError = 2, 0.3
						}
						ratioAtMost(s.t, moved.took.Seconds()/ideal.Seconds(), most, "wall/ideal")
						ratioAtMost(s.t, moved.estimateError(), mostError, "estimate-error")
					})
				})
			}
		}
	}
}

func TestRatiosUnderTheCallBudget(t *testing.T) {
	if !*ratios {
		t.Skip("make bench runs this")
	}
	const vms, perMinute = 600, 1500
	for _, partners := range []int{0, 12} {
		for _, jitter := range []time.Duration{0, time.Second} {
			t.Run(fmt.Sprintf("groups-of-%d/jitter-%s", partners, jitter), func(t *testing.T) {
				mean := stepTimes{benchSteps.stop + jitter/2, benchSteps.setScheduling + jitter/2, benchSteps.start + jitter/2, benchSteps.boot}
				mean.tellEstimates(t)
				fleet := testbed.MixedFleet{Seed: 1, VMs: vms, Zones: 2, PercentFull: 70, Partners: partners}
				play(t, benchSteps.world(jitter)+fleet.World(), func(s *stage) {
					// With a spread, the room on each side's few nodes would set the pace at times, and not the budget.
					moved := s.timeMove("--all --node-group prod --parallel 200 --canary 0 --no-ha-spread" + fleet.Flags())
					// Partners cannot go faster than one after another, whatever the budget.
					allowed := max(time.Duration(len(moved.calls))*time.Minute/perMinute, time.Duration(partners)*mean.sum())
					ratioAtMost(s.t, moved.took.Seconds()/allowed.Seconds(), 1.25, "wall/allowed")
					ratioAtMost(s.t, moved.estimateError(), 0.2, "estimate-error")
					ratioAtMost(s.t, s.longestWaitWhileDown().Seconds(), 0, "s-waited-while-down")
					ratioAtMost(s.t, float64(busiestMinute(moved.calls))/perMinute, 1, "busiest-minute/budget")
				})
			})
		}
	}
}

// balancerLag is the two probes, 5 s apart, after which a load balancer finds a VM healthy.
const balancerLag = 10 * time.Second

func TestRatiosOfFoundSets(t *testing.T) {
	if !*ratios {
		t.Skip("make bench runs this")
	}
	benchSteps.tellEstimates(t)
	const vms, parallel = 200, 50
	for seed := range uint64(5) {
		fleet := testbed.MixedFleet{Seed: seed + 1, VMs: vms, PercentFull: 87, InServices: vms / 2}
		t.Run(fmt.Sprint("seed-", fleet.Seed), func(t *testing.T) {
			play(t, benchSteps.world(0)+fleet.World(), func(s *stage) {
				moved := s.timeMove(fmt.Sprintf("--all --node-group prod --parallel %d --canary 0", parallel))
				s.do(0, "audit")
				// A set of four takes as many rounds as the fleet does, and each ends when its load balancer has seen the VM.
				ideal := vms / parallel * (benchSteps.sum() + balancerLag)
				ratioAtMost(s.t, moved.took.Seconds()/ideal.Seconds(), 1.5, "wall/ideal")
				ratioAtMost(s.t, moved.estimateError(), 0.25, "estimate-error")
			})
		})
	}
}

// A pair shares its reads of a load balancer with no other VM, and each reads the other before its stop.
func TestRatiosOfPairsWithALoadBalancerEach(t *testing.T) {
	if !*ratios {
		t.Skip("make bench runs this")
	}
	const pairs = 50
	services := "instanceGroups: [" + numbered("{name: web-%[1]d, members: [left-%[1]d, right-%[1]d]},", pairs) + "]\n" +
		"backendServices: [" + numbered("{name: web-%[1]d, backends: [{group: web-%[1]d}]},", pairs) + "]\n"
	world := fmt.Sprintf("groups: [{name: prod, nodes: 8}]\nvms: [{name: left, count: %[1]d}, {name: right, count: %[1]d}]\n", pairs)
	for boot, mostCalls := range map[time.Duration]float64{0: 21, 90 * time.Second: 34} {
		t.Run(fmt.Sprint("boot-", boot), func(t *testing.T) {
			steps := benchSteps
			steps.boot = boot
			play(t, steps.world(0)+world+services, func(s *stage) {
				moved := s.timeMove("--all --node-group prod --parallel 50 --canary 0")
				ratioAtMost(s.t, float64(len(moved.calls))/(2*pairs), mostCalls, "calls/VM")
			})
		})
	}
}

func TestRatiosOfBoots(t *testing.T) {
	if !*ratios {
		t.Skip("make bench runs this")
	}
	const vms = 100
	for _, c := range []struct {
		boot      time.Duration
		mostCalls float64
	}{{0, 16}, {17 * time.Second, 30}, {90 * time.Second, 30}, {4 * time.Minute, 45}} {
		for name, services := range map[string]string{
			"plain": "", "one-service": fmt.Sprintf("instanceGroups: [{name: web, members: [%s]}]\nbackendServices: [{name: web, backends: [{group: web}]}]", numbered("vm-%d,", vms)),
		} {
			t.Run(fmt.Sprintf("boot-%s/%s", c.boot, name), func(t *testing.T) {
				steps := benchSteps
				steps.boot = c.boot
				play(t, steps.world(0)+fmt.Sprintf("groups: [{name: prod, nodes: 8}]\nvms: [{name: vm, count: %d}]\n", vms)+services, func(s *stage) {
					moved := s.timeMove("--all --node-group prod --parallel 50 --canary 0")
					down, ready := 0.0, 0.0
					for _, e := range moved.Entries() {
						down, ready = max(down, e.DowntimeSeconds), max(ready, e.ReadySeconds)
					}
					ratioAtMost(s.t, down/(steps.sum()-steps.boot).Seconds(), 1.03, "downtime/floor")
					ratioAtMost(s.t, float64(len(moved.calls))/vms, c.mostCalls, "calls/VM")
					if services != "" {
						ready -= balancerLag.Seconds()
					}
					ratioAtMost(s.t, ready-steps.sum().Seconds(), max(5, c.boot.Seconds()/10), "s-late")
				})
			})
		}
	}
}
