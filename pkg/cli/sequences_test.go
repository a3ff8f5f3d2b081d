package cli

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file give a second command to VMs that a first has worked on.

const (
	pairWorld = prod + "vms: [{name: sql, count: 2, labels: {ha: sql}}]\n"
	checked   = " --health-check check --health-timeout 30s"
	movePair  = "migrate sql-1 sql-2 --node-group prod --ha-group-label ha"
)

// killInHook kills a command inside the first hook that runs for a VM.
func (s *stage) killInHook(r *replicas, name, line string) {
	s.t.Helper()
	s.killWhen(line, func(kill func()) {
		r.during = func(_ context.Context, _, about string) {
			if about == name {
				kill()
			}
		}
	})
	r.during = nil
}

func (s *stage) ownerStopsInHook(r *replicas, name string) {
	stop := sync.OnceFunc(func() { s.owner(compute.Stop, name) })
	r.during = func(context.Context, string, string) { stop() }
}

// killAtNth kills a command once its nth call of a method about a VM has been accepted.
func (s *stage) killAtNth(n int, method, name, line string) {
	s.t.Helper()
	s.killWhen(line, func(kill func()) {
		s.OnCall(func(call core.Call, phase core.Phase) {
			if phase == core.After && call.Method == method && strings.HasSuffix(call.VM, name) {
				if n--; n == 0 {
					kill()
				}
			}
		})
	})
	s.OnCall(nil)
}

func (s *stage) stopped(name string, times int) {
	s.t.Helper()
	if got := s.Named(name).Stops; got != times {
		s.t.Errorf("%s was stopped %d times, want %d", name, got, times)
	}
}

func (s *stage) owner(verb compute.Verb, name string) { s.Must(s.Operate(testbed.Key(name), verb, "")) }

// inBackground starts a command beside the others. wait gives its result.
func (s *stage) inBackground(line string) (wait func() result) {
	other, done := *s, make(chan result, 1)
	go func() { done <- other.try(line + " --quiet --format json") }()
	return func() result { return <-done }
}

type slowNetwork struct {
	http.RoundTripper
	latency time.Duration
}

func (n slowNetwork) RoundTrip(request *http.Request) (*http.Response, error) {
	time.Sleep(n.latency)
	return n.RoundTripper.RoundTrip(request)
}

func TestWhatSomeoneHasDoneSinceStands(t *testing.T) {
	t.Parallel()
	const world, move = prod + "vms: [{name: db}]\n", "migrate db --node-group prod"
	for _, next := range []string{"resume", "resume --retry-failed", "rollback"} {
		t.Run("a later run has moved it; "+next, func(t *testing.T) {
			play(t, world+"faults: [{kind: stockout, when: on-shared}]", func(s *stage) {
				replicas := s.withReplicas()
				replicas.fallSick("db")
				first := s.do(5, move+checked+" --step-timeout 2m").Gave("db=down").Report(t).RunID
				s.ClearFaults()
				replicas.recover()
				s.owner(compute.Start, "db")
				s.do(0, move)
				s.WithoutWrites(func() { s.do(0, next+" "+first+checked) })
				s.Is("db", "RUNNING prod")
			})
		})
	}
	t.Run("someone starts it in an undo", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas().fallSick("db")
			s.killAtNth(2, "instances.stop", "db", move+checked)
			s.settle()
			s.owner(compute.Start, "db")
			s.WithoutWrites(func() { s.do(4, "resume"+checked).Gave("db=incomplete") })
			s.WithoutWrites(func() { s.do(4, "resume"+checked).Gave("db=incomplete") })
			s.do(0, "rollback latest --no-hooks").Gave("db=rolled-back")
		})
	})
	t.Run("someone starts it after its stop", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "db", move)
			s.settle()
			s.owner(compute.Start, "db")
			s.WithoutWrites(func() { s.do(4, "resume").Gave("db=rolled-back").Says("someone else started") })
			s.do(0, "resume --retry-failed").Gave("db=moved")
		})
	})
	t.Run("someone starts it and stops it again", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "db", move)
			s.settle()
			s.owner(compute.Start, "db")
			s.owner(compute.Stop, "db")
			s.WithoutWrites(func() { s.do(4, "resume").Gave("db=incomplete") })
		})
	})
	t.Run("someone stops it, and our stop never went out", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(core.Before, "instances.stop", "db", move)
			s.owner(compute.Stop, "db")
			s.WithoutWrites(func() { s.do(4, "resume").Found("db", "drift") })
		})
	})
	t.Run("someone stops it during its health check", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas().during = func(context.Context, string, string) { s.owner(compute.Stop, "db") }
			s.do(4, move+checked).Gave("db=incomplete")
			s.Is("db", "TERMINATED prod")
		})
	})
	t.Run("but a guest that halts in its health check is put back", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas().during = func(context.Context, string, string) {
				if vm := s.Named("db"); onANode(vm) && vm.Status == compute.Running {
					s.Must(s.StopVM(testbed.Key("db")))
				}
			}
			s.do(4, move+checked).Gave("db=rolled-back").Says("stopped by itself")
			s.Is("db", "RUNNING")
		})
	})
	t.Run("its owner stops it in its health check, and the operations cannot be listed", func(t *testing.T) {
		play(t, world+"faults: [{call: zoneOperations.list, kind: forbidden}]", func(s *stage) {
			s.ownerStopsInHook(s.withReplicas(), "db")
			s.do(4, move+checked).Gave("db=incomplete")
			s.Is("db", "TERMINATED prod")
		})
	})
	t.Run("its owner stops it in the health check of a late resume", func(t *testing.T) {
		play(t, world, func(s *stage) {
			replicas := s.withReplicas()
			s.killInHook(replicas, "db", move+checked)
			time.Sleep(48 * time.Hour)
			s.ExpireOperations()
			s.ownerStopsInHook(replicas, "db")
			s.do(4, "resume"+checked).Gave("db=incomplete")
			s.Is("db", "TERMINATED prod")
		})
	})
	t.Run("a later run has moved it elsewhere", func(t *testing.T) {
		play(t, world, func(s *stage) {
			first := s.do(0, move).Report(t).RunID
			last := s.do(0, "migrate db --node prod-2").Report(t).RunID
			s.do(3, "rollback "+first).Says("Run " + last + " has changed it")
		})
	})
	t.Run("a later run has moved it there again", func(t *testing.T) {
		play(t, world, func(s *stage) {
			first := s.do(0, move).Report(t).RunID
			s.do(0, "migrate db --clear-node-affinities")
			last := s.do(0, move).Report(t).RunID
			s.do(3, "rollback "+first).Found("db", "drift").Says("Run " + last + " has changed it")
		})
	})
}

func TestALaterStopIsNotTakenForOneOfOursThatDidNotAct(t *testing.T) {
	t.Parallel()
	const move = "migrate db --node-group prod"
	ourStops := map[string]func(s *stage){
		"never sent": func(s *stage) { s.killAtCall(core.Before, "instances.stop", "db", move) },
		"without effect": func(s *stage) {
			s.Must(s.AddFault(core.Fault{Call: "instances.stop", Kind: "no-effect", Times: 1}))
			s.do(5, move).Gave("db=unknown")
		},
	}
	laterStops := map[string]func(s *stage){
		"listed": func(s *stage) { s.owner(compute.Stop, "db") },
		"expired": func(s *stage) {
			time.Sleep(72 * time.Hour)
			s.owner(compute.Stop, "db")
			s.ExpireOperations()
		},
		"from inside the guest": func(s *stage) {
			time.Sleep(72 * time.Hour)
			s.Must(s.StopVM(testbed.Key("db")))
		},
	}
	for ours, ourStop := range ourStops {
		for later, laterStop := range laterStops {
			for _, next := range []string{"resume", "rollback latest"} {
				t.Run(ours+", "+later+", "+next, func(t *testing.T) {
					play(t, prod+"vms: [{name: db}]", func(s *stage) {
						ourStop(s)
						laterStop(s)
						s.WithoutWrites(func() { s.try(next + " --quiet").Says("someone has stopped it") })
						s.Is("db", "TERMINATED")
					})
				})
			}
		}
	}
	t.Run("but ours is, however late we look", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "db", move)
			time.Sleep(72 * time.Hour)
			s.ExpireOperations()
			s.do(0, "resume").Gave("db=moved")
		})
	})
}

func TestAVMThatTwoDeadRunsHaveLeftDown(t *testing.T) {
	t.Parallel()
	leaveDown := func(s *stage) (first, second string) {
		s.killAtCall(core.After, "instances.stop", "a", "migrate a b --node-group prod --out $DIR/plan"+checked)
		first = s.latestRun()
		time.Sleep(time.Minute)
		s.killAtCall(core.Before, "instances.start", "a", "apply $DIR/plan --recover"+checked)
		return first, s.latestRun()
	}
	const world = prod + "vms: [{name: a}, {name: b}]"
	t.Run("is checked by whichever starts it", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas().fallSickWhen("a", onANode)
			first, _ := leaveDown(s)
			s.do(4, "resume "+first+checked).Gave("a=rolled-back b=skipped")
			s.Is("a", "RUNNING")
		})
	})
	t.Run("is moved once", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas()
			first, second := leaveDown(s)
			s.do(0, "resume "+first+checked).Gave("a=moved b=moved")
			s.WithoutWrites(func() { s.do(0, "resume "+second+checked) })
			s.stopped("a", 1)
		})
	})
	t.Run("is not sent forward once the first run's rollback has written to it", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas()
			first, second := leaveDown(s)
			s.killAtCall(core.Before, "instances.start", "a", "rollback "+first+checked)
			s.do(4, "resume "+second+checked)
			s.Is("a", "RUNNING")
		})
	})
	t.Run("gets its old settings from the first run's rollback", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas()
			first, _ := leaveDown(s)
			s.do(0, "rollback "+first+checked).Gave("a=rolled-back b=skipped")
			s.Is("a", "RUNNING")
			s.stopped("a", 1)
		})
	})
}

func TestRecoverTellsOurStopFromAnOwners(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		stop  func(s *stage)
		code  int
		state string
	}{
		"no request id": {func(s *stage) { s.owner(compute.Stop, "db") }, 3, "TERMINATED"},
		"an unknown id": {func(s *stage) { s.Must(s.Operate(testbed.Key("db"), compute.Stop, uuid.NewString())) }, 0, "RUNNING prod"},
		"no operation":  {func(s *stage) { s.Must(s.StopVM(testbed.Key("db"))) }, 0, "RUNNING prod"},
		"ours":          {func(s *stage) { s.killAtCall(core.After, "instances.stop", "db", "apply $DIR/plan") }, 0, "RUNNING prod"},
		"an owner's, after our move": {func(s *stage) {
			s.do(0, "apply $DIR/plan")
			time.Sleep(time.Second)
			s.owner(compute.Stop, "db")
		}, 3, "TERMINATED prod"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, prod+"vms: [{name: db}]", func(s *stage) {
				s.do(0, "plan db --node-group prod --out $DIR/plan")
				c.stop(s)
				s.loseJournals()
				if c.code == 0 {
					s.WithoutWrites(func() { s.run(2, "apply $DIR/plan --recover").Says("(db) will be started", "--quiet") })
				}
				s.do(c.code, "apply $DIR/plan --recover")
				s.Is("db", c.state)
			})
		})
	}
}

func TestAFinishedOperationOutranksALaggingRead(t *testing.T) {
	for _, lag := range []time.Duration{300 * time.Millisecond, 20 * time.Second, 3 * time.Minute} {
		for next, state := range map[string]string{"rollback latest": "RUNNING", "resume": "RUNNING prod", "apply $DIR/plan --recover": "RUNNING prod"} {
			t.Run(lag.String()+" "+next, func(t *testing.T) {
				t.Parallel()
				play(t, "timing: {stop: 100ms, setScheduling: 100ms, start: 100ms}\n"+prod+"vms: [{name: db}]", func(s *stage) {
					s.SetReadLag(lag)
					s.killAtCall(core.After, "instances.stop", "db", "migrate db --node-group prod --out $DIR/plan")
					if strings.HasPrefix(next, "apply") {
						s.loseJournals()
					}
					s.do(0, next)
					s.settle()
					s.Is("db", state)
					s.stopped("db", 1)
				})
			})
		}
	}
	t.Run("for longer than the step timeout", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.SetReadLag(time.Hour)
			s.do(5, "migrate a b --node-group prod --step-timeout 2m").Gave("a=unknown b=skipped")
			s.SetReadLag(0)
			s.do(0, "resume").Gave("a=moved b=moved")
		})
	})
	t.Run("a stop that had no effect", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]\nfaults: [{call: instances.stop, kind: no-effect, times: 1}]", func(s *stage) {
			s.do(5, "migrate a b --node-group prod").Gave("a=unknown b=skipped")
			s.do(4, "resume").Gave("a=rolled-back b=moved").Says("had no effect")
			s.Is("a", "RUNNING")
			s.stopped("a", 0)
		})
	})
	t.Run("a new run does not take the VM for unchanged", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.do(0, "migrate db --node-group prod")
			s.SetReadLag(5 * time.Minute)
			s.killAtCall(core.After, "instances.stop", "db", "rollback latest")
			s.settle()
			s.do(3, "migrate db --node-group prod").Found("db", "busy")
		})
	})
	for name, c := range map[string]struct{ vm, there, back, write, state string }{
		"a live move":          {"nodeGroup: old", "live", "live", "instances.update", "RUNNING prod"},
		"a restart, made live": {"nodeGroup: old", "restart", "live", "instances.update", "RUNNING prod"},
		"a move while stopped": {"status: TERMINATED", "restart", "restart", "instances.setScheduling", "TERMINATED prod"},
	} {
		t.Run("nor does a recovery, after the rollback of "+name, func(t *testing.T) {
			play(t, "groups: [{name: prod, nodes: 1}, {name: old, nodes: 1}]\nvms: [{name: db, "+c.vm+"}]", func(s *stage) {
				s.do(0, "migrate db --node-group prod --out $DIR/plan --method "+c.there)
				s.SetReadLag(5 * time.Minute)
				s.killAtCall(core.After, c.write, "db", "rollback latest --method "+c.back)
				s.settle()
				s.do(3, "apply $DIR/plan --recover").Found("db", "busy")
				time.Sleep(time.Hour)
				s.do(0, "apply $DIR/plan --recover").Gave("db=moved")
				s.Is("db", c.state)
			})
		})
	}
}

func TestResumeAndAnUnfinishedRollback(t *testing.T) {
	t.Parallel()
	t.Run("the VM ends incomplete", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.do(0, "migrate db --node-group prod")
			s.killAtCall(core.After, "instances.stop", "db", "rollback latest")
			s.Must(s.AddFault(core.Fault{Kind: core.Stockout, When: core.OnShared}))
			s.do(4, "resume").Gave("db=incomplete")
			if state := s.do(4, "resume").Says("soletenant rollback").Report(t).State; state != "unfinished" {
				t.Errorf("the run is %s", state)
			}
		})
	})
	t.Run("a VM that is down is started as it was", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]\nfaults: [{kind: no-feasible-nodes}]", func(s *stage) {
			s.do(5, "migrate db --node-group prod").Gave("db=down")
			s.do(5, "rollback latest").Gave("db=down")
			s.ClearFaults()
			s.do(0, "resume --retry-failed").Gave("db=rolled-back")
			s.Is("db", "RUNNING")
		})
	})
	t.Run("the rollback was of a later run", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "a", "migrate a b --node-group prod --out $DIR/plan")
			time.Sleep(time.Minute)
			s.do(0, "apply $DIR/plan --recover")
			s.do(0, "rollback latest")
			s.WithoutWrites(func() { s.do(4, "resume").Found("b", "drift").Says("has been rolled back") })
			s.do(0, "migrate b --node-group prod")
		})
	})
	t.Run("an earlier run's rollback has put it back since", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			const tooLate = "migrate db --node-group prod --deadline 1s"
			first := s.do(4, tooLate).Report(t).RunID
			time.Sleep(time.Minute)
			second := s.do(4, tooLate).Report(t).RunID
			time.Sleep(time.Minute)
			s.do(0, "resume --deadline 9h "+first).Gave("db=moved")
			s.do(0, "rollback "+first).Gave("db=rolled-back")
			s.WithoutWrites(func() { s.do(3, "resume --deadline 9h "+second).Found("db", "drift").Says("has been rolled back") })
			s.do(0, "migrate db --node-group prod").Gave("db=moved")
		})
	})
	t.Run("a later run's rollback has left it down", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]\nfaults: [{kind: no-feasible-nodes}]", func(s *stage) {
			first := s.do(5, "migrate db --node-group prod --out $DIR/plan").Report(t).RunID
			time.Sleep(time.Minute)
			s.do(5, "apply $DIR/plan --recover")
			s.do(5, "rollback latest")
			s.ClearFaults()
			s.do(4, "resume --retry-failed "+first)
			s.Is("db", "RUNNING")
		})
	})
	t.Run("the advice keeps --only", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}, {name: c}]", func(s *stage) {
			run := s.do(0, "migrate a b c --node-group prod").Report(t).RunID
			s.killAtCall(core.After, "instances.stop", "a", "rollback latest --only a,b")
			s.do(4, "resume").Says("rollback " + run + " --only b`")
			s.run(0, "status latest").Says("rollback " + run + " --only b")
		})
	})
	t.Run("the VMs that were waiting stay", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "a", "migrate a b --node-group prod")
			s.killAtCall(core.After, "instances.start", "a", "rollback latest")
			s.do(0, "resume --retry-failed").Gave("a=rolled-back b=skipped")
			s.Wrote("b", "")
		})
	})
}

func TestRecoveryCommandsStartAVMThatWasMovedWhileStopped(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: db, status: TERMINATED}]", func(s *stage) {
		s.do(0, "migrate db --node-group prod")
		s.owner(compute.Start, "db")
		s.killAtCall(core.After, "instances.stop", "db", "rollback latest")
		s.settle()
		if commands := s.do(5, "verify").Entry("db").RecoveryCommands; len(commands) != 2 || !strings.Contains(commands[1], "instances start db") {
			t.Errorf("the commands are %q", commands)
		}
	})
}

func TestResumeDoesNotGoRoundARefusal(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: a}, {name: b}, {name: c}]", func(s *stage) {
		s.killAtCall(core.After, "instances.stop", "a", "migrate a b c --node-group prod --out $DIR/plan")
		s.loseJournals()
		s.Must(s.DeleteVM(testbed.Key("b")))
		s.do(4, "apply $DIR/plan --recover").Gave("a=moved b=blocked c=skipped")
		s.WithoutWrites(func() { s.do(3, "resume") })
		s.do(0, "resume --skip-blocked").Gave("a=moved b=blocked c=moved")
	})
}

func TestRollbackTriesTheReverseOrder(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: x, nodes: 1}, {name: y, nodes: 1}, {name: z, nodes: 1}, {name: spare, nodes: 1}]
vms:
- {name: a, nodeGroup: x, machineType: n2-standard-80}
- {name: b, nodeGroup: y, machineType: n2-standard-80}
- {name: c, nodeGroup: z, machineType: n2-standard-80}`, func(s *stage) {
		s.write("rows", "name,node_group,ha_group\na,spare,db\nb,x,\nc,y,db\n")
		s.do(0, "migrate --from-file $DIR/rows")
		s.do(0, "rollback latest").Gave("a=rolled-back b=rolled-back c=rolled-back")
		if got := s.stopOrder(0); got != "a b c c b a" {
			t.Errorf("stopped %s", got)
		}
	})
}

func TestAPreStopHookIsOnRecord(t *testing.T) {
	t.Parallel()
	const move = "migrate db --node-group prod --pre-stop fail-over"
	t.Run("after Ctrl-C", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.withReplicas().during = func(context.Context, string, string) {
				s.signals <- os.Interrupt
				time.Sleep(time.Second)
			}
			s.do(130, move).Gave("db=skipped").Says("the --pre-stop hook ran")
		})
	})
	t.Run("after a kill", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.killInHook(s.withReplicas(), "db", move)
			s.run(0, "status latest").Says("the --pre-stop hook ran")
			if db := s.do(0, "resume --pre-stop fail-over").Entry("db"); len(db.Hooks) != 2 || db.Reason != "" {
				t.Errorf("the report has %+v", db)
			}
		})
	})
}

func TestOnlyStepsCountTowardsTheDeadline(t *testing.T) {
	t.Parallel()
	for _, expired := range []bool{false, true} {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "a", "migrate a b --node-group prod")
			if time.Sleep(3 * time.Hour); expired {
				s.ExpireOperations()
			}
			s.do(0, "resume --deadline 3h10m").Gave("a=moved b=moved")
		})
	}
}

func TestAMoveThatSomeoneElseCompletedDuringOurStopIsRolledBack(t *testing.T) {
	t.Parallel()
	completeDuringStop := func(s *stage) {
		s.when(core.After, "instances.stop", "a", func() {
			s.Must(s.EditVM(s.Named("a").Key, `{"scheduling": {"nodeAffinities": [{"key": "`+compute.GroupKey+`", "operator": "IN", "values": ["prod"]}]}}`))
		})
	}
	t.Run("at once", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}]", func(s *stage) {
			completeDuringStop(s)
			s.do(0, "migrate a --node-group prod").Gave("a=moved")
			s.Wrote("a", "stop start")
			s.do(0, "rollback latest").Gave("a=rolled-back")
			s.Is("a", "RUNNING")
		})
	})
	t.Run("after a resume", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}]", func(s *stage) {
			completeDuringStop(s)
			s.do(4, "migrate a --node-group prod --health-check false --health-timeout 10s").Gave("a=incomplete")
			s.do(0, "resume latest --health-check true").Gave("a=moved")
			s.Wrote("a", "stop start")
			s.do(0, "rollback latest --no-hooks").Gave("a=rolled-back")
			s.Is("a", "RUNNING")
		})
	})
}
