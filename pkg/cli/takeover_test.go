package cli

import (
	"context"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func TestWhoHoldsARun(t *testing.T) {
	t.Parallel()
	const world, move = farBucket + "vms: [{name: a}, {name: b}]", "migrate a b --node-group prod"
	t.Run("a live holder is named", func(t *testing.T) {
		play(t, world, func(s *stage) {
			holder := s.onMachine("runner-7").inBackground(move)
			time.Sleep(10 * time.Second)
			for _, line := range []string{"resume latest", "rollback latest", "rollback latest --dry-run"} {
				s.do(1, line).Says("is locked by `soletenant migrate`", "on runner-7", "--take-over")
			}
			s.run(0, "status latest").Says("still going", "runner-7")
			holder().Gave("a=moved b=moved")
		})
	})
	for flag, within := range map[string]time.Duration{"": 30 * time.Second, " --take-over": 3 * time.Second} {
		t.Run("a dead holder is succeeded"+flag, func(t *testing.T) {
			play(t, world, func(s *stage) {
				s.killAtCall(core.Before, "instances.setScheduling", "a", move)
				died := s.Writes("a")[1].At
				s.do(0, "resume"+flag).Gave("a=moved b=moved")
				// The killed command has spent some seconds of virtual time on its last write.
				if waited := s.Writes("a")[2].At.Sub(died) - 5*time.Second; waited > within || flag == "" && waited < 10*time.Second {
					t.Errorf("it went on after %s", waited)
				}
			})
		})
	}
}

func TestALiveHolderGivesWayToATakeOver(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"resume latest", "rollback latest"} {
		for after := 2 * time.Second; after < 2*restart; after += 2450 * time.Millisecond {
			play(t, farBucket+"vms: [{name: a}, {name: b}]", func(s *stage) {
				runner := s.onMachine("runner")
				defer runner.arm(&fuse{})()
				holder := runner.inBackground("migrate a b --node-group prod")
				time.Sleep(after)
				s.onMachine("on-call").do(0, next+" --take-over")
				if r := holder().Says("taken over by `soletenant "+strings.Fields(next)[0], "on-call"); r.Code != 4 || strings.Contains(r.Stderr, "ATTENTION") {
					t.Errorf("after %s the former holder exits %d:\n%s", after, r.Code, r.Stderr)
				}
				s.settle()
				for _, name := range []string{"a", "b"} {
					s.Is(name, map[string]string{"resume latest": "RUNNING prod", "rollback latest": "RUNNING"}[next])
				}
			})
		}
	}
}

func TestACutOffHolderOnlyBringsUpItsOwnVMs(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"resume latest", "rollback latest"} {
		for after := 2 * time.Second; after < restart; after += 3100 * time.Millisecond {
			play(t, farBucket+"vms: [{name: a}, {name: b}]", func(s *stage) {
				runner := s.onMachine("runner")
				outage := runner.storageFailsFrom(never, true)
				runner.env = append(runner.env, "CLOUDSDK_AUTH_ACCESS_TOKEN=cut-off")
				holder := runner.inBackground("migrate a b --node-group prod")
				time.Sleep(after)
				outage.begin()
				s.try(next + " --quiet")
				holder().Says("settles the journal")
				s.do(0, strings.Replace(next, "resume", "resume --retry-failed", 1))
				s.settle()
				s.Is("a", map[string]string{"resume latest": "RUNNING prod", "rollback latest": "RUNNING"}[next])
				if slices.ContainsFunc(s.Writes("b"), func(call core.Call) bool { return call.Token == "cut-off" }) {
					t.Errorf("cut off after %s, it went on to b", after)
				}
			})
		}
	}
}

func TestARefusedTakeOverLeavesTheHolderAlone(t *testing.T) {
	t.Parallel()
	play(t, farBucket+threeWaves, func(s *stage) {
		s.do(0, planByWaves)
		holder := s.onMachine("runner").inBackground(applyWave + "1")
		time.Sleep(20 * time.Second)
		s.do(2, "rollback latest --take-over --wave 9")
		s.do(2, "rollback latest --take-over --only typo")
		s.run(2, "resume latest --take-over").Says("will be taken from its holder", "(now a)", "is sent again")
		if r := s.try("rollback latest --take-over --dry-run"); strings.Contains(r.Stderr, "ATTENTION") {
			t.Errorf("a VM that is being moved sets off the alarm:\n%s", r.Stderr)
		}
		holder().Gave("a=moved b=deferred c=deferred")
	})
}

// moveWithALateStop begins a move on another machine, and returns once b's stop has left that. The stop is a while on its way.
func (s *stage) moveWithALateStop(delay time.Duration) (wait func() result) {
	runner, sent := s.onMachine("runner"), make(chan struct{})
	runner.transport = network(func(request *http.Request) (*http.Response, error) {
		if strings.HasSuffix(request.URL.Path, "/b/stop") {
			close(sent)
			time.Sleep(delay)
			request = request.WithContext(context.WithoutCancel(request.Context()))
		}
		return s.transport.RoundTrip(request)
	})
	wait = runner.inBackground("migrate a b --node-group prod --ha-group-label ha")
	<-sent
	return wait
}

const twoPartners = farBucket + "vms: [{name: a, labels: {ha: db}}, {name: b, labels: {ha: db}}]"

func TestAStopThatArrivesAfterATakeOverIsSeenThrough(t *testing.T) {
	t.Parallel()
	for next, want := range map[string][]string{"resume latest": {"RUNNING prod prod-1", "RUNNING prod prod-2"}, "rollback latest": {"RUNNING", "RUNNING"}} {
		for _, delay := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second, 6 * time.Second, 18 * time.Second} {
			play(t, twoPartners, func(s *stage) {
				holder := s.moveWithALateStop(delay)
				s.onMachine("on-call").do(0, next+" --take-over")
				if r := holder(); r.Code != 4 || strings.Contains(r.Stderr, "was not seen") {
					t.Errorf("the former holder exits %d:\n%s", r.Code, r.Stderr)
				}
				s.settle()
				s.Is("a", want[0])
				if s.Is("b", want[1]); testbed.MostDownAtOnce(s.Named("a"), s.Named("b")) > 1 {
					t.Errorf("with a stop %s late, both were down", delay)
				}
			})
		}
	}
}

func TestAHolderWhoseStopCameTooLateToBeSeenSaysSo(t *testing.T) {
	t.Parallel()
	play(t, twoPartners, func(s *stage) {
		holder := s.moveWithALateStop(4 * time.Minute)
		s.onMachine("on-call").do(0, "rollback latest --take-over")
		if r := holder().Says("gcloud compute instances start b"); r.Code != 5 {
			t.Errorf("it exits %d", r.Code)
		}
	})
}

func TestASecondTakeOverStillLooksOutForTheFirstHoldersStop(t *testing.T) {
	t.Parallel()
	play(t, twoPartners, func(s *stage) {
		holder := s.moveWithALateStop(12 * time.Second)
		first := s.onMachine("on-call")
		// Two signals end it while it looks out for the stop, and it releases the run.
		first.OnCall(func(call core.Call, phase core.Phase) {
			if call.Method == "zoneOperations.list" && phase == core.After {
				first.OnCall(nil)
				first.signals <- os.Interrupt
				first.signals <- os.Interrupt
			}
		})
		first.try("resume latest --take-over --quiet")
		s.do(0, "rollback latest")
		holder()
		if s.Is("b", "RUNNING"); s.Named("b").Stops != 1 || testbed.MostDownAtOnce(s.Named("a"), s.Named("b")) > 1 {
			t.Error("the stop never came, or both were down")
		}
	})
}

func TestATakeOverNeedsTheRunsHooksUnlessAVMIsDown(t *testing.T) {
	t.Parallel()
	const move = "migrate a b --node-group prod --ha-group-label ha --health-check check"
	play(t, twoPartners, func(s *stage) {
		s.withReplicas().during = func(context.Context, string, string) { time.Sleep(30 * time.Second) }
		holder := s.onMachine("runner").inBackground(move)
		time.Sleep(20 * time.Second)
		s.do(2, "resume latest --take-over").Says("--no-hooks")
		holder().Gave("a=moved b=moved")
	})
	play(t, twoPartners, func(s *stage) {
		s.withReplicas()
		s.onMachine("runner").killAtCall(core.Before, "instances.start", "a", move)
		s.do(4, "resume latest --take-over").Says("--no-hooks")
		s.Is("a", "RUNNING prod prod-1")
		s.Wrote("b", "")
	})
}

func TestTakingOverARoll(t *testing.T) {
	t.Parallel()
	for next, want := range map[string]struct{ taker, holder, onNodes int }{
		"rollback latest": {3, 0, 3}, "rollback latest --allow-replace": {0, 4, 0}, "resume latest": {0, 4, 3},
	} {
		play(t, withBucket+groupWorld, func(s *stage) {
			owners, rolling := s.policy(), make(chan struct{})
			s.when(core.After, "instanceGroupManagers.patch", "", func() { close(rolling) })
			holder := s.onMachine("runner").inBackground(rollGroup)
			<-rolling
			time.Sleep(10 * time.Second)
			s.onMachine("on-call").do(want.taker, next+" --take-over")
			former := holder()
			if on, _ := s.membersOn("web"); former.Code != want.holder || on != want.onNodes || !reflect.DeepEqual(s.policy(), owners) {
				t.Errorf("after %s the holder exits %d, %d members are on nodes, and the policy is %+v", next, former.Code, on, s.policy())
			}
		})
	}
}
