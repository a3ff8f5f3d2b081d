package cli

import (
	"os"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about awkward moments, where two troubles meet.

// leaveAt presses Ctrl-C twice at a call.
func (s *stage) leaveAt(phase core.Phase, method, name string) {
	s.when(phase, method, name, func() { s.signals <- os.Interrupt; s.signals <- os.Interrupt; time.Sleep(time.Millisecond) })
}

func (s *stage) neverStopped(name string, r result) {
	s.t.Helper()
	if vm := s.Named(name); vm.Stops > 0 {
		s.t.Errorf("%s was stopped (now %s, %s); exit %d", name, vm.Status, r.Entry(name).Outcome, r.Code)
	}
}

func TestUnknownHaltsWhateverTheBudget(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 3}]\nfaults: [{call: instances.start, kind: reset}]", func(s *stage) {
		r := s.do(5, "migrate --all --node-group prod --canary 0 --max-failures 2")
		s.neverStopped("vm-2", r)
		s.neverStopped("vm-3", r)
	})
}

func TestResumeHaltsAtAnUnknownUndo(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}]\nfaults: [{vm: a, kind: no-feasible-nodes, when: on-node}, {call: instances.start, kind: reset, when: on-shared}]", func(s *stage) {
		s.do(5, "migrate a b --node-group prod").Gave("a=unknown b=skipped")
		s.neverStopped("b", s.do(5, "resume"))
	})
}

func TestRecoverWhileStillStopping(t *testing.T) {
	t.Parallel()
	for name, world := range map[string]string{
		"no operation list": prod + "behaviour: {noOperationList: true}\nvms: [{name: a}]",
		"graceful shutdown": prod + `vms: [{name: a, scheduling: {gracefulShutdown: {enabled: true, maxDuration: {seconds: "1800"}}}}]`,
	} {
		t.Run(name, func(t *testing.T) {
			play(t, world, func(s *stage) {
				s.do(0, "plan a --node-group prod --out $DIR/p.json")
				s.leaveAt(core.After, "instances.stop", "a")
				s.do(5, "apply $DIR/p.json")
				s.loseJournals()
				s.do(0, "apply $DIR/p.json --recover").Gave("a=moved")
				s.Is("a", "RUNNING prod")
			})
		})
	}
}

func TestRecoverWithAnotherBlocked(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
		s.do(0, "plan a b --node-group prod --out $DIR/p.json")
		s.leaveAt(core.After, "instances.stop", "a")
		s.do(5, "apply $DIR/p.json")
		s.settle()
		s.loseJournals()
		s.Must(s.DeleteVM(testbed.Key("b")))
		r := s.try("apply $DIR/p.json --recover --quiet")
		if s.Named("a").Status != compute.Running {
			t.Errorf("a is %s; exit %d\n%s\n%s", s.Named("a").Status, r.Code, r.Stdout, r.Stderr)
		}
	})
}

func TestUncheckedAddressIsNeverLost(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"--ephemeral-ip promote --allow-unchecked", "--allow-unchecked"} {
		t.Run(flags, func(t *testing.T) {
			play(t, prod+"vms: [{name: a, externalIPs: [ephemeral]}]\nfaults: [{call: addresses.list, kind: forbidden}]", func(s *stage) {
				s.do(3, "migrate a --node-group prod "+flags).Found("a", "unchecked")
			})
		})
	}
}

func TestRollbackOfVMDownInRollback(t *testing.T) {
	t.Parallel()
	for _, nodeFree := range []bool{false, true} {
		play(t, prod+"vms: [{name: a}]", func(s *stage) {
			s.do(0, "migrate a --node-group prod")
			s.Must(s.AddFault(core.Fault{Kind: core.Stockout, When: core.OnShared}))
			s.Must(s.AddFault(core.Fault{Kind: core.NoFeasibleNodes, When: core.OnNode}))
			s.do(5, "rollback latest").Gave("a=down")
			s.ClearFaults()
			if !nodeFree {
				s.Must(s.AddVM(compute.VM{Name: "intruder", Count: 2, NodeGroup: "prod", MachineType: "n2-standard-80"}))
			}
			codes := []int{s.try("rollback latest -q").Code, s.try("resume latest --retry-failed -q").Code}
			if vm := s.Named("a"); vm.Status != compute.Running || vm.Stops > 2 {
				t.Errorf("node free %v: exits %v, a is %s after %d stops", nodeFree, codes, vm.Status, vm.Stops)
			}
		})
	}
}

func TestRefusedStopIsNotSentAgainAfterCtrlC(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]\nfaults: [{call: instances.stop, kind: rate-limit, for: 5m}]", func(s *stage) {
		s.when(core.Before, "instances.stop", "a", func() { s.signals <- os.Interrupt })
		s.neverStopped("a", s.try("migrate a --node-group prod -q --format json"))
	})
}

func TestFailureBudgetIsCheckedJustBeforeTheStop(t *testing.T) {
	t.Parallel()
	// b's last read is slow, as a pre-stop hook would be; a fails meanwhile.
	play(t, prod+"vms: [{name: a}, {name: b}]\nfaults: [{vm: a, kind: no-feasible-nodes, when: on-node}]", func(s *stage) {
		s.when(core.Before, "instances.testIamPermissions", "b", func() {
			s.Must(s.AddFault(core.Fault{VM: "b", Call: "instances.get", Kind: core.Hang, Times: 4}))
		})
		s.neverStopped("b", s.do(4, "migrate a b --node-group prod --canary 0 --parallel 2"))
	})
}

func TestDeadlineIsCheckedJustBeforeTheStop(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		s.when(core.Before, "instances.testIamPermissions", "a", func() {
			s.Must(s.AddFault(core.Fault{Call: "instances.get", Kind: core.Unavailable, For: 10 * time.Minute}))
		})
		s.neverStopped("a", s.try("migrate a --node-group prod --deadline 5m -q --format json"))
	})
}

func TestStoppedVMStartedInMidRun(t *testing.T) {
	t.Parallel()
	play(t, "groups: [{name: prod, nodes: 1}]\nvms: [{name: a}, {name: b, machineType: n2-standard-48}, {name: c, machineType: n2-standard-48, status: TERMINATED, nodeGroup: prod}]", func(s *stage) {
		s.when(core.After, "instances.stop", "a", func() { s.Must(s.StartVM(testbed.Key("c"))) })
		s.write("f.csv", "name,wave\na,1\nb,2\nc,3\n")
		s.neverStopped("b", s.try("migrate --from-file $DIR/f.csv --node-group prod --ignore-stopped-vms -q --format json"))
	})
}

func TestCallBudgetStrandsNothing(t *testing.T) {
	t.Parallel()
	play(t, "timing: {stop: 20s, setScheduling: 1s, start: 5s}\n"+prod+"behaviour: {waitReturnsAtOnce: true}\nvms: [{name: a}]", func(s *stage) {
		r := s.try("migrate a --node-group prod --max-requests-per-minute 22 --step-timeout 30s -q --format json")
		if s.settle(); r.Code != 0 {
			t.Errorf("exit %d, %s, a is %s: %s", r.Code, r.Entry("a").Outcome, s.Named("a").Status, r.Entry("a").Reason)
		}
	})
}

func TestDowntimeWhenWaitReturnsAtOnce(t *testing.T) {
	t.Parallel()
	play(t, "timing: {stop: 3s, setScheduling: 500ms, start: 2s}\ngroups: [{name: prod, nodes: 8}]\nbehaviour: {waitReturnsAtOnce: true}\nvms: [{name: vm, count: 100}]", func(s *stage) {
		r := s.do(0, "migrate --all --node-group prod --parallel 50 --canary 0")
		worst := 0.0
		for _, e := range r.Entries() {
			worst = max(worst, e.DowntimeSeconds)
		}
		if worst > 11 {
			t.Errorf("a VM was down for %.0fs, twice the floor", worst)
		}
	})
}

func TestDowntimeAfterLateResume(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		s.leaveAt(core.After, "instances.start", "a")
		s.do(5, "migrate a --node-group prod")
		time.Sleep(30 * time.Minute)
		if got := s.do(0, "resume").Entry("a").DowntimeSeconds; got > 120 {
			t.Errorf("downtime %.0fs, really about 61s", got)
		}
	})
}

func TestBlockedRollbackAfterUnhealthyLiveMove(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, externalIPs: [ephemeral]}]", func(s *stage) {
		s.do(4, "migrate a --node-group prod --method live --health-timeout 1s", "--health-check", "exit 1").Gave("a=incomplete")
		if r := s.try("rollback latest --no-hooks -q --format json"); r.Code != 3 {
			t.Errorf("exit %d, want 3; status now says %s", r.Code, s.do(0, "status latest").Entry("a").Outcome)
		}
	})
}

func TestRollbackRescuesEvenIfItCannotPlan(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
		s.leaveAt(core.After, "instances.stop", "b")
		s.do(5, "migrate a b --node-group prod")
		s.settle()
		s.Must(s.AddFault(core.Fault{VM: "a", Call: "instances.get", Kind: core.Unavailable}))
		if r := s.try("rollback latest -q"); s.Named("b").Status != compute.Running {
			t.Errorf("exit %d, b is %s", r.Code, s.Named("b").Status)
		}
	})
}

func TestRollbackWithDeletedPartner(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, labels: {ha: x}}, {name: b, labels: {ha: x}}]", func(s *stage) {
		s.do(0, "migrate a --node-group prod --ha-group-label ha")
		s.Must(s.DeleteVM(testbed.Key("b")))
		if r := s.try("rollback latest -q --format json"); r.Code != 0 {
			t.Errorf("exit %d: %s", r.Code, r.Entry("a").Reason)
		}
	})
}

func TestOne404IsNotADeletion(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		s.when(core.After, "instances.stop", "a", func() { s.Must(s.AddFault(core.Fault{Call: "instances.get", Kind: core.NotFound, Times: 1})) })
		s.do(0, "migrate a --node-group prod").Gave("a=moved")
	})
}

func TestFailedRollbackIsNotUntouched(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		s.do(0, "migrate a --node-group prod")
		s.Must(s.AddFault(core.Fault{Kind: core.Stockout, When: core.OnShared}))
		s.do(4, "rollback latest").Gave("a=incomplete")
		s.Is("a", "RUNNING prod")
	})
}

func TestRollbackLeavesStoppedWhatItsOwnerStopped(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]", func(s *stage) {
		s.leaveAt(core.After, "instances.stop", "a")
		s.do(5, "migrate a --node-group prod", "--health-check", "exit 0")
		s.do(4, "resume").Gave("a=incomplete")
		time.Sleep(7 * 24 * time.Hour)
		s.Must(s.StopVM(testbed.Key("a")))
		s.settle()
		if s.try("rollback latest --no-hooks -q"); s.Named("a").Status == compute.Running {
			t.Error("rollback started a VM that the run had left running, and its owner stopped")
		}
	})
}

func TestRollbackBesideAnUnrelatedLiveRun(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
		s.leaveAt(core.After, "instances.stop", "a")
		id := s.do(5, "migrate a b --node-group prod").Report(t).RunID
		s.settle()
		other, done := *s, make(chan struct{})
		go func() { other.try("migrate b --node-group prod -q"); close(done) }()
		time.Sleep(10 * time.Second)
		if r := s.try("rollback " + id + " --only a -q"); s.Named("a").Status != compute.Running {
			t.Errorf("exit %d, a is %s", r.Code, s.Named("a").Status)
		}
		<-done
	})
}

func TestVerifySeesAnotherMachineType(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a, status: TERMINATED}]", func(s *stage) {
		s.do(0, "migrate a --node-group prod")
		s.Must(s.EditVM(testbed.Key("a"), `{"machineType":"https://www.googleapis.com/compute/v1/projects/acme-prod/zones/us-central1-a/machineTypes/e2-standard-4"}`))
		s.do(4, "verify")
	})
}

func TestQueuedStopIsSettledBeforeAnythingElse(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}]\nfaults: [{call: instances.stop, kind: queued, delay: 5m, times: 1}]", func(s *stage) {
		s.leaveAt(core.After, "instances.stop", "a")
		s.do(5, "migrate a --node-group prod")
		s.Is("a", "RUNNING")
		s.do(0, "resume").Gave("a=moved")
		s.Wrote("a", moved)
	})
}
