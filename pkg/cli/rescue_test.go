package cli

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about taking up what a dead run has left.

func TestRescueComesFirst(t *testing.T) {
	// startOf gives the first start of a VM from a call on, and how many calls came between.
	startOf := func(s *stage, name string, from int) (start core.Call, before int) {
		calls := s.Calls()[from:]
		at := slices.IndexFunc(calls, func(c core.Call) bool { return c.Method == "instances.start" && c.VM == testbed.Key(name) })
		if at < 0 {
			s.t.Fatalf("%s was not started", name)
		}
		return calls[at], at
	}
	for _, next := range []string{"resume", "rollback"} {
		t.Run(next+", while a second run holds another VM", func(t *testing.T) {
			play(t, prod+"vms: [{name: db}, {name: web}]", func(s *stage) {
				s.killAtCall(core.After, "instances.stop", "db", "migrate db web --node-group prod")
				first := s.latestRun()
				s.settle()
				second := s.inBackground("migrate web --node-group prod")
				time.Sleep(time.Second)
				s.try(next + " " + first + " --quiet")
				if s.Named("db").Status != compute.Running || second().Code != 0 {
					t.Errorf("db is %s", s.Named("db").Status)
				}
				s.stopped("web", 1)
			})
		})
	}
	for _, next := range []string{"rollback latest", "resume", "apply $DIR/plan --recover"} {
		t.Run(next+", while another VM is in a slow stop", func(t *testing.T) {
			play(t, prod+"vms: [{name: slow}, {name: db}]\nfaults: [{vm: slow, call: instances.stop, kind: slow, delay: 10m}]", func(s *stage) {
				s.killAtCall(core.Before, "instances.setScheduling", "db", "migrate slow db --node-group prod --parallel 2 --canary 0 --out $DIR/plan")
				from, began := len(s.Calls()), time.Now()
				s.do(0, next)
				if start, _ := startOf(s, "db", from); start.At.Sub(began) > 2*time.Second {
					t.Errorf("db waited for %s", start.At.Sub(began))
				}
			})
		})
		t.Run(next+", with one of 200 down", func(t *testing.T) {
			t.Parallel()
			play(t, "groups: [{name: prod, nodes: 11}]\nvms: [{name: vm, count: 199, labels: {wave: first}}, {name: db}]", func(s *stage) {
				s.transport = s.Transport()
				s.killAtCall(core.Before, "instances.setScheduling", "db", "migrate --all --node-group prod --wave-label wave --parallel 99 --out $DIR/plan")
				from := len(s.Calls())
				s.killAtCall(core.After, "instances.start", "db", next)
				if _, before := startOf(s, "db", from); before > 10 {
					t.Errorf("%d calls came before the start", before)
				}
			})
		})
	}
	t.Run("--only leaves no VM down", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "b", "migrate a b --node-group prod")
			s.do(0, "rollback latest --only a").Gave("a=rolled-back b=moved")
		})
	})
	t.Run("--only leaves another's health check to resume", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killInHook(s.withReplicas(), "b", "migrate a b --node-group prod"+checked)
			s.do(0, "rollback latest --only a"+checked).Gave("a=rolled-back b=incomplete")
			s.do(0, "resume"+checked).Gave("a=rolled-back b=moved")
			s.stopped("b", 1)
		})
	})
	t.Run("the question says what may be stopped", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.killAtCall(core.Before, "instances.stop", "db", "migrate db --node-group prod")
			s.run(2, "rollback latest").Says("unanswered stop of db")
			if r := s.run(2, "resume"+checked).Says("fails its checks"); strings.Contains(r.Stderr, "--dry-run") {
				t.Errorf("resume has no --dry-run:\n%s", r.Stderr)
			}
		})
	})
	t.Run("a recovery that cannot begin names the VMs", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "db", "migrate db --node-group prod --out $DIR/plan")
			s.loseJournals()
			defer s.arm(&fuse{diskFullFrom: 1})()
			s.do(1, "apply $DIR/plan --recover").Says("--state-dir", "perhaps down: db")
		})
	})
}

func TestAJournalThatHasLostItsIntent(t *testing.T) {
	t.Parallel()
	for next, state := range map[string]string{"rollback latest": "RUNNING", "resume": "RUNNING prod"} {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "db", "migrate db --node-group prod")
			name := strings.TrimPrefix(s.journalPath(), s.dir)
			s.write(name, strings.Replace(s.read(name), `"kind":"intent"`, `"kind":"itnent"`, 1))
			s.do(0, next)
			s.Is("db", state)
		})
	}
}

func TestARecoveryThatDiedAtOnceLeavesAnOwnersStopAlone(t *testing.T) {
	t.Parallel()
	for _, pause := range []time.Duration{0, time.Minute} {
		play(t, prod+"vms: [{name: db}]\nbehaviour: {readLag: 45s}", func(s *stage) {
			s.killAtCall(core.After, "instances.start", "db", "migrate db --node-group prod --out $DIR/plan")
			s.settle()
			s.loseJournals()
			// The VM is up, though reads still show it down. Only the journal's first line survives.
			s.killAtCall(core.Before, "zoneOperations.wait", "", "apply $DIR/plan --recover")
			name := strings.TrimPrefix(s.journalPath(), s.dir)
			s.write(name, strings.SplitAfter(s.read(name), "\n")[0])
			s.owner(compute.Stop, "db")
			time.Sleep(pause)
			s.do(4, "resume").Gave("db=incomplete")
			time.Sleep(time.Hour)
			s.Is("db", "TERMINATED prod")
		})
	}
}

func TestARefusedRepeatSaysNothingOfTheFirstRequest(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]\nbehaviour: {noOperationList: true}", func(s *stage) {
		s.killAtCall(core.After, "instances.update", "db", "migrate db --node-group prod --method live")
		s.Must(s.AddFault(core.Fault{Call: "instances.update", Kind: core.Forbidden}))
		s.do(0, "resume").Gave("db=moved")
		s.Is("db", "RUNNING prod")
	})
}

func TestARollbackSeesAQueuedLiveMoveThroughBeforeItUndoesIt(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]\nbehaviour: {noOperationList: true}", func(s *stage) {
		s.queueNext("instances.update", 8*time.Minute)
		s.leaveAt(core.After, "instances.update", "db")
		s.do(5, "migrate db --node-group prod --method live --step-timeout 5m")
		s.OnCall(nil)
		time.Sleep(6 * time.Minute)
		s.do(5, "rollback latest").Gave("db=unknown")
		s.settle()
		s.do(0, "rollback latest").Gave("db=rolled-back")
		time.Sleep(time.Hour)
		s.Is("db", "RUNNING")
	})
}

func TestARollbackDoesNotMakeTheLiveMoveThatItIsToUndo(t *testing.T) {
	t.Parallel()
	const world, move = prod + "vms: [{name: db}]\nbehaviour: {noOperationList: true}", "migrate db --node-group prod --method live"
	t.Run("it never went out", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.Before, "instances.update", "db", move)
			s.WithoutWrites(func() {
				s.do(5, "rollback latest").Gave("db=unknown").Says("may be queued until")
				time.Sleep(time.Hour)
				s.do(0, "rollback latest")
			})
			s.Is("db", "RUNNING")
		})
	})
	t.Run("the other VMs do not wait for the hour", func(t *testing.T) {
		play(t, strings.Replace(world, "{name: db}", "{name: app}, {name: db}", 1), func(s *stage) {
			s.killAtCall(core.Before, "instances.update", "db", "migrate app db --node-group prod --method live")
			s.do(5, "rollback latest").Gave("app=rolled-back db=unknown")
		})
	})
	t.Run("it lands while the rollback watches", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.queueNext("instances.update", 8*time.Minute)
			s.killAtCall(core.After, "instances.update", "db", move)
			s.do(0, "rollback latest").Gave("db=rolled-back")
			time.Sleep(time.Hour)
			s.Is("db", "RUNNING")
		})
	})
}

func TestARollbackOfADrainPutsOnNoPin(t *testing.T) {
	t.Parallel()
	const world = `groups: [{name: prod, nodeType: n2-node-80-640, nodes: 4}]
vms: [{name: db-1, node: prod-1, labels: {ha: db}}, {name: db-2, node: prod-2, labels: {ha: db}}]
behaviour: {noOperationList: true}`
	play(t, world, func(s *stage) {
		s.killAtCall(core.Before, "instances.update", "db-2", "nodes drain prod-1 prod-2 --ha-group-label ha")
		s.WithoutWrites(func() { s.do(5, "rollback latest").Says("may be queued until") })
		time.Sleep(time.Hour)
		s.do(0, "rollback latest")
		s.Is("db-1", "RUNNING prod")
		s.Is("db-2", "RUNNING prod")
		if node := s.Named("db-2").Node; node != "prod-2" {
			t.Errorf("db-2 was moved to %s", node)
		}
	})
}

func TestAnOwnersStopJustBeforeOursHoldsAfterAKill(t *testing.T) {
	t.Parallel()
	for next, code := range map[string]int{"resume": 4, "rollback latest": 0} {
		play(t, prod+"vms: [{name: db}]\nbehaviour: {readLag: 45s}", func(s *stage) {
			s.owner(compute.Stop, "db")
			time.Sleep(time.Second)
			s.killAtCall(core.Before, "instances.setScheduling", "db", "migrate db --node-group prod")
			time.Sleep(5 * time.Minute)
			s.WithoutWrites(func() { s.do(code, next) })
			s.Is("db", "TERMINATED")
		})
	}
}

func TestAnOwnersStopAfterOurLostStartHoldsWhileReadsLag(t *testing.T) {
	t.Parallel()
	leaveStartUnrecorded := func(s *stage) {
		s.killAtCall(core.After, "instances.start", "db", "migrate db --node-group prod --out $DIR/plan")
		s.settle()
		s.owner(compute.Stop, "db")
	}
	for _, lag := range []string{"45s", "4m"} {
		world := prod + "vms: [{name: db}]\nbehaviour: {readLag: " + lag + "}"
		play(t, world, func(s *stage) {
			leaveStartUnrecorded(s)
			s.loseJournals()
			s.WithoutWrites(func() { s.do(3, "apply $DIR/plan --recover").Found("db", "drift") })
		})
		// The journal breaks off at each line from the attempt's beginning to the start's intent.
		for kept := 3; kept <= 10; kept++ {
			play(t, world, func(s *stage) {
				leaveStartUnrecorded(s)
				lines := strings.SplitAfter(s.journalText(), "\n")
				s.write(strings.TrimPrefix(s.journalPath(), s.dir), strings.Join(lines[:kept], ""))
				s.WithoutWrites(func() { s.do(4, "resume") })
			})
		}
	}
}

func TestAnIdleStopDoesNotHideOursOnceThatIsForgotten(t *testing.T) {
	t.Parallel()
	for next, state := range map[string]string{"rollback latest": "RUNNING", "resume": "RUNNING prod"} {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.killAtCall(core.Before, "instances.setScheduling", "db", "migrate db --node-group prod")
			s.ExpireOperations()
			s.owner(compute.Stop, "db")
			s.settle()
			s.do(0, next)
			s.Is("db", state)
		})
	}
}

func TestAnOwnersStopHoldsWhenOursFails(t *testing.T) {
	t.Parallel()
	const world = prod + `vms: [{name: app}, {name: db}]
faults: [{vm: db, call: instances.stop, kind: queued, delay: 5m, times: 1}, {vm: db, call: instances.stop, kind: op-internal-error, times: 1}]`
	const move = "migrate app db --node-group prod --parallel 2 --canary 0"
	for _, isResumed := range []bool{false, true} {
		play(t, world, func(s *stage) {
			time.AfterFunc(2*time.Minute, func() { s.owner(compute.Stop, "db") })
			if isResumed {
				s.killWhen(move, func(kill func()) { time.AfterFunc(20*time.Second, kill) })
				s.do(4, "resume").Gave("app=moved db=blocked").Found("db", "drift")
			} else {
				s.do(4, move).Gave("app=moved db=skipped")
			}
			s.Wrote("db", "stop")
			if db := s.Named("db"); db.Status != compute.Terminated {
				t.Errorf("db is %s", db.Status)
			}
		})
	}
}

func TestARecoveryGoesByTheStopThatTookTheVMDown(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]", func(s *stage) {
		s.killAtCall(core.After, "instances.setScheduling", "db", "migrate db --node-group prod --out $DIR/plan")
		s.settle()
		s.owner(compute.Stop, "db")
		s.loseJournals()
		s.do(0, "apply $DIR/plan --recover").Gave("db=moved")
		s.Is("db", "RUNNING prod")
	})
}

func TestOfTwoResumesOfDeadRunsOneWins(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]", func(s *stage) {
		var runs []string
		for range 2 {
			s.killInHook(s.withReplicas(), "db", "migrate db --node-group prod --pre-stop fail-over")
			runs = append(runs, s.latestRun())
			time.Sleep(time.Second)
		}
		s.transport = slowNetwork{s.transport, 150 * time.Millisecond}
		first, second := s.inBackground("resume --no-hooks "+runs[0]), s.inBackground("resume --no-hooks "+runs[1])
		if a, b := first().Code, second().Code; (a == 0) == (b == 0) {
			t.Errorf("exits %d and %d", a, b)
		}
		s.stopped("db", 1)
	})
}

func TestTheListOfOperationsIsReadOnce(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 30}, {name: busy}]", func(s *stage) {
		s.transport = s.Transport()
		for range 5000 {
			s.owner(compute.Start, "busy")
		}
		s.killWhen("migrate --filter name~vm- --node-group prod --parallel 30 --canary 0", func(kill func()) {
			var unanswered sync.WaitGroup
			unanswered.Add(30)
			s.OnCall(func(call core.Call, phase core.Phase) {
				if phase == core.After && call.Method == "instances.stop" {
					unanswered.Done()
					unanswered.Wait()
					kill()
				}
			})
		})
		s.OnCall(nil)
		from := len(s.Calls())
		s.do(0, "resume")
		firstPages := slices.DeleteFunc(s.Calls()[from:], func(c core.Call) bool { return c.Method != "zoneOperations.list" || c.Query.Has("pageToken") })
		if len(firstPages) != 1 {
			t.Errorf("the list was read %d times", len(firstPages))
		}
	})
}

func TestClaimsFailClosed(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: a}, {name: b}, {name: c}]"
	damage := func(s *stage, old, damaged string) {
		name := strings.TrimPrefix(s.journalPath(), s.dir)
		s.write(name, strings.Replace(s.read(name), old, damaged, 1))
	}
	t.Run("a damaged journal holds what its plan has", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "a", "migrate a b --node-group prod --out $DIR/plan")
			damage(s, `"kind":"begin"`, `"kind":"bgein"`)
			s.do(3, "migrate b --node-group prod").Found("b", "busy").Says("cannot be read")
			s.do(5, "migrate c --node-group prod").Gave("c=moved")
			s.do(0, "apply $DIR/plan --recover").Gave("a=moved b=moved")
			s.do(0, "rollback latest").Gave("a=rolled-back b=rolled-back")
		})
	})
	t.Run("one whose plan is damaged holds everything, but keeps no VM down", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "a", "migrate a --node-group prod")
			first := s.latestRun()
			s.killAtCall(core.Before, "instances.stop", "b", "migrate b --node-group prod")
			damage(s, `"kind":"run"`, `"kind":"rnu"`)
			s.WithoutWrites(func() { s.do(1, "migrate c --node-group prod").Says("cannot tell what run") })
			s.do(0, "plan c --node-group prod").Says("cannot tell what run")
			s.do(0, "resume "+first).Gave("a=moved")
		})
	})
}

func TestARescueIsNoMeasureOfTheTimeLeft(t *testing.T) {
	t.Parallel()
	for _, next := range []string{"rollback latest", "apply $DIR/plan --recover"} {
		play(t, prod+"vms: [{name: web, count: 3}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "web-2", "migrate web-1 web-2 web-3 --node-group prod --parallel 1 --out $DIR/plan")
			s.settle()
			if strings.HasPrefix(next, "apply") {
				s.loseJournals()
			}
			log := s.do(0, next).Stderr
			if !regexp.MustCompile(`web-2: .*\(\d of \d, 0 down\)`).MatchString(log) {
				t.Errorf("%s forecasts from the VM that it only brought up:\n%s", next, log)
			}
		})
	}
}

func TestADryRunLeavesADeadRunsJournalAlone(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]", func(s *stage) {
		s.killAtCall(core.After, "instances.stop", "db", "migrate db --node-group prod")
		s.settle()
		journal := filepath.Join("state", "runs", filepath.Base(s.journalPath()))
		before := s.read(journal)
		s.WithoutWrites(func() { s.do(0, "rollback latest --dry-run") })
		if after := s.read(journal); after != before {
			t.Errorf("it added %s", strings.TrimPrefix(after, before))
		}
	})
}

func TestAStepThatEndedUnwatchedIsGivenTimeToShow(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]\nbehaviour: {noOperationList: true, readLag: 45s}", func(s *stage) {
		s.killAtCall(core.After, "instances.update", "db", "migrate db --node-group prod --method live")
		s.settle()
		s.do(0, "resume").Gave("db=moved")
		s.do(0, "rollback latest").Gave("db=rolled-back")
		s.Is("db", "RUNNING")
	})
}

func TestRecoverDoesNotTakeOverAVMThatItWouldLeaveDown(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db, status: TERMINATED}]", func(s *stage) {
		run := s.do(0, "migrate db --node-group prod --out $DIR/plan").Report(t).RunID
		s.owner(compute.Start, "db")
		s.killAtCall(core.After, "instances.setScheduling", "db", "rollback latest")
		s.settle()
		s.WithoutWrites(func() { s.do(3, "apply $DIR/plan --recover").Found("db", "busy").Says(run) })
		s.do(0, "rollback "+run)
		s.Is("db", "RUNNING")
	})
}

func TestARollbackThatKeepsAnOwnersSettingsIsNoSuccess(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]\nfaults: [{call: instances.stop, kind: queued, delay: 5m}]", func(s *stage) {
		s.do(5, "migrate db --node-group prod --step-timeout 2m")
		s.settle()
		s.Must(s.EditVM(testbed.Key("db"), `{"scheduling": {"nodeAffinities": [
			{"key": "compute.googleapis.com/node-name", "operator": "IN", "values": ["prod-2"]}]}}`))
		s.do(4, "rollback latest").Gave("db=incomplete")
		s.Is("db", "RUNNING prod-2")
		s.WithoutWrites(func() {
			s.do(4, "rollback latest")
			s.do(4, "resume latest")
			s.do(0, "rollback latest --skip-blocked")
		})
	})
}

func TestRecoverWaitsForALostLiveMoveToShow(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db}]\nbehaviour: {readLag: 45s}", func(s *stage) {
		s.killAtCall(core.After, "instances.update", "db", "migrate db --node-group prod --method live --out $DIR/plan")
		s.settle()
		s.loseJournals()
		s.do(0, "apply $DIR/plan --recover")
		s.Is("db", "RUNNING prod")
		s.do(0, "rollback latest").Gave("db=rolled-back")
		s.Is("db", "RUNNING")
		s.do(0, "apply $DIR/plan --recover").Gave("db=moved")
	})
}

func TestAVMThatIsLeftHalfChangedCanGoEitherWay(t *testing.T) {
	t.Parallel()
	const world = prod + `vms: [{name: db, minCpuPlatform: Intel Cascade Lake}]
faults: [{call: instances.setScheduling, kind: no-effect, times: 1}]`
	for command, want := range map[string]struct{ outcome, state, platform string }{
		"resume latest --retry-failed": {"db=moved", "RUNNING prod", ""},
		"rollback latest":              {"db=rolled-back", "RUNNING", "Intel Cascade Lake"},
	} {
		t.Run(command, func(t *testing.T) {
			play(t, world, func(s *stage) {
				s.run(4, "migrate db --node-group prod --clear-min-cpu-platform --quiet").Says("incomplete", "had no effect", "--retry-failed")
				s.WithoutWrites(func() { s.do(4, "resume latest") })
				s.do(0, command).Gave(want.outcome)
				s.Is("db", want.state)
				if got := s.Named("db").MinCpuPlatform; got != want.platform {
					t.Errorf("the platform is %q, want %q", got, want.platform)
				}
			})
		})
	}
}

func TestWhatAFullDiskHidIsStillOursAfterAFruitlessCommand(t *testing.T) {
	t.Parallel()
	for write := 2; write <= 15; write++ {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			freeSpace := s.arm(&fuse{diskFullFrom: write})
			s.try("migrate db --node-group prod --quiet")
			freeSpace()
			s.Must(s.AddFault(core.Fault{Call: "instances.get", Kind: core.Unavailable}))
			s.try("rollback latest --quiet")
			s.ClearFaults()
			if len(s.Writes("db")) == 0 {
				// The rollback has no VM to read.
				s.faultsAreOptional()
			}
			s.do(0, "rollback latest")
			s.Is("db", "RUNNING")
		})
	}
}
