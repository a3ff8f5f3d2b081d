package cli

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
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

// killAtNth kills a command once its nth call of a method about a VM has been accepted.
func (s *stage) killAtNth(n int, method, name, line string) {
	s.t.Helper()
	s.killWhen(line, func(kill func()) {
		s.OnCall(func(call sim.Call, phase sim.Phase) {
			if phase == sim.After && call.Method == method && strings.HasSuffix(call.VM, name) {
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
	if got := s.vm(name).Stops; got != times {
		s.t.Errorf("%s was stopped %d times, want %d", name, got, times)
	}
}

// withoutWrites checks that what runs inside makes no write.
func (s *stage) withoutWrites(inside func()) {
	s.t.Helper()
	before := len(s.writes(""))
	if inside(); len(s.writes("")) != before {
		s.t.Errorf("it wrote: %+v", s.writes("")[before:])
	}
}

func (s *stage) owner(verb sim.Verb, name string) { s.must(s.Operate(testbed.Key(name), verb, "")) }

func (s *stage) loseJournals() { s.must(os.RemoveAll(filepath.Join(s.dir, "state"))) }

func (s *stage) latestRun() string {
	return strings.TrimSuffix(filepath.Base(s.journalPath()), ".jsonl")
}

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

func TestTheLastHealthyReplicaIsLeftAlone(t *testing.T) {
	t.Run("when the same move is run again after a kill", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			replicas.fallSick("sql-1")
			s.killInHook(replicas, "sql-1", movePair+checked)
			r := s.do(4, movePair+checked).gave("sql-1=unchanged sql-2=skipped")
			if s.stopped("sql-2", 0); r.entry("sql-2").Cause != "partner-not-ready" {
				t.Errorf("the cause is %q", r.entry("sql-2").Cause)
			}
			replicas.recover()
			s.do(0, "resume latest"+checked).gave("sql-1=unchanged sql-2=moved")
		})
	})
	t.Run("when a rollback is run again", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			s.do(0, movePair+checked)
			replicas.fallSickWhen("sql-1", offNodes)
			s.do(4, "rollback latest"+checked).gave("sql-1=incomplete sql-2=skipped")
			s.do(4, "rollback latest --max-failures 5"+checked).gave("sql-1=incomplete sql-2=skipped")
			s.stopped("sql-2", 1)
			replicas.recover()
			s.do(0, "rollback latest"+checked).gave("sql-1=rolled-back sql-2=rolled-back")
		})
	})
	t.Run("when a rollback brings its partner up sick", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			s.killAtCall(sim.After, "instances.stop", "sql-2", movePair+checked)
			replicas.fallSick("sql-2")
			s.do(4, "rollback latest"+checked).gave("sql-1=skipped sql-2=incomplete")
			s.is("sql-2", "RUNNING")
			s.stopped("sql-1", 1)
		})
	})
	t.Run("when another run has put its partner back sick", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			s.withReplicas().fallSick("sql-1")
			s.do(4, movePair+checked).gave("sql-1=rolled-back sql-2=skipped").says("once it was put back")
			s.do(4, "migrate sql-2 --node-group prod --ha-group-label ha"+checked).gave("sql-2=skipped")
		})
	})
	t.Run("when its partner's stop is queued by a dead run", func(t *testing.T) {
		play(t, pairWorld+"faults: [{call: instances.stop, kind: queued, delay: 1m, times: 1}]", func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "sql-1", movePair)
			s.do(4, "migrate sql-2 --node-group prod --ha-group-label ha").gave("sql-2=skipped").says("in mid-move")
		})
	})
	t.Run("when its partner goes down while its stop is delayed", func(t *testing.T) {
		play(t, pairWorld+"faults: [{call: instances.stop, kind: rate-limit, for: 1m}]", func(s *stage) {
			s.when(sim.After, "instances.stop", "sql-1", func() { s.owner(sim.Stop, "sql-2") })
			s.do(4, "migrate sql-1 --node-group prod --ha-group-label ha").gave("sql-1=skipped").says("sql-2 is TERMINATED")
			s.stopped("sql-1", 0)
		})
	})
	t.Run("when it is the sick one, and its partner has gone down", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			replicas.fallSick("sql-1")
			replicas.during = func(context.Context, string, string) { s.owner(sim.Stop, "sql-2") }
			s.do(4, movePair+checked).gave("sql-1=incomplete sql-2=skipped")
			s.stopped("sql-1", 1)
		})
	})
}

func TestAnUntouchedPartnerIsNotChecked(t *testing.T) {
	play(t, pairWorld, func(s *stage) {
		replicas := s.withReplicas()
		replicas.fallSickWhen("sql-1", offNodes)
		replicas.fallSickWhen("sql-2", offNodes)
		s.do(0, movePair+checked)
		if first, second := replicas.count("check", "sql-1"), replicas.count("check", "sql-2"); first != 1 || second != 1 {
			t.Errorf("checked %d and %d times", first, second)
		}
	})
}

func TestAPartnerThatRestartsIsCheckedAgain(t *testing.T) {
	play(t, pairWorld, func(s *stage) {
		replicas := s.withReplicas()
		s.killAtCall(sim.Before, "instances.stop", "sql-2", movePair+checked)
		time.Sleep(time.Minute)
		s.owner(sim.Stop, "sql-1")
		s.owner(sim.Start, "sql-1")
		replicas.fallSick("sql-1")
		began := time.Now()
		// The health timeout is the run's.
		s.do(4, "resume --health-check check").gave("sql-1=moved sql-2=skipped").says("within 30s")
		if time.Since(began) > time.Minute {
			t.Errorf("it took %s", time.Since(began))
		}
	})
}

func TestOfTwoRunsWithAPartnerEachOneIsRefused(t *testing.T) {
	play(t, pairWorld, func(s *stage) {
		s.transport = slowNetwork{s.transport, 150 * time.Millisecond}
		first := s.inBackground("migrate sql-1 --node-group prod --ha-group-label ha")
		second := s.inBackground("migrate sql-2 --node-group prod --ha-group-label ha")
		codes := []int{first().Code, second().Code}
		if slices.Sort(codes); codes[0] != 0 || codes[1] != 1 && codes[1] != 3 || s.vm("sql-1").Stops+s.vm("sql-2").Stops != 1 {
			t.Errorf("exits %v, after %d and %d stops", codes, s.vm("sql-1").Stops, s.vm("sql-2").Stops)
		}
	})
	// The second run knows nothing of HA groups.
	play(t, pairWorld, func(s *stage) {
		first := s.inBackground("migrate sql-1 --node-group prod --ha-group-label ha")
		time.Sleep(10 * time.Second)
		s.do(3, "migrate sql-2 --node-group prod").found("sql-2", "busy").says("a partner of it")
		first()
	})
}

func TestAPartnerThatIsLeftOutStillCounts(t *testing.T) {
	for _, narrowing := range []string{"--zone us-central1-a", "--filter name=a"} {
		play(t, prod+"vms: [{name: a}, {name: b, zone: us-central1-b, status: TERMINATED}]", func(s *stage) {
			s.write("pair.csv", "name,zone,ha_group\na,us-central1-a,db\nb,us-central1-b,db\n")
			s.do(4, "migrate --from-file $DIR/pair.csv --node-group prod "+narrowing).gave("a=skipped").found("a", "ha-partner-stopped?")
			s.wrote("", "")
		})
	}
}

func TestASickReplicaIsRolledBackFirst(t *testing.T) {
	for sick, order := range map[string]string{"sql-1": "sql-1", "sql-2": "sql-2 sql-1"} {
		play(t, pairWorld, func(s *stage) {
			s.withReplicas().fallSickWhen(sick, onANode)
			s.do(4, movePair+checked+" --method live")
			r := s.do(0, "rollback latest --no-hooks")
			if got := s.stopOrder(0); got != order || r.entry(sick).Outcome != "rolled-back" {
				t.Errorf("stopped %s, want %s", got, order)
			}
		})
	}
}

func TestAReplicaThatWaitsForRoomStillGoesFirst(t *testing.T) {
	play(t, `groups: [{name: a, nodes: 1}, {name: b, nodes: 2}]
vms: [{name: replica, machineType: n2-standard-80}, {name: primary}, {name: leaver, nodeGroup: a, machineType: n2-standard-80}]`, func(s *stage) {
		s.write("rows", "name,node_group,ha_group\nreplica,a,db\nprimary,b,db\nleaver,b,\n")
		var planned []string
		for _, e := range s.do(0, "plan --from-file $DIR/rows").entries() {
			planned = append(planned, e.Name)
		}
		s.do(0, "migrate --from-file $DIR/rows")
		if want := "leaver replica primary"; s.stopOrder(0) != want || strings.Join(planned, " ") != want {
			t.Errorf("planned %v, and stopped %s", planned, s.stopOrder(0))
		}
	})
}

func TestWhatSomeoneHasDoneSinceStands(t *testing.T) {
	const world, move = prod + "vms: [{name: db}]\n", "migrate db --node-group prod"
	for _, next := range []string{"resume", "resume --retry-failed", "rollback"} {
		t.Run("a later run has moved it; "+next, func(t *testing.T) {
			play(t, world+"faults: [{kind: stockout, when: on-shared}]", func(s *stage) {
				replicas := s.withReplicas()
				replicas.fallSick("db")
				first := s.do(5, move+checked+" --step-timeout 2m").gave("db=down").Report(t).RunID
				s.ClearFaults()
				replicas.recover()
				s.owner(sim.Start, "db")
				s.do(0, move)
				s.withoutWrites(func() { s.do(0, next+" "+first+checked) })
				s.is("db", "RUNNING prod")
			})
		})
	}
	t.Run("someone starts it in an undo", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas().fallSick("db")
			s.killAtNth(2, "instances.stop", "db", move+checked)
			s.settle()
			s.owner(sim.Start, "db")
			s.withoutWrites(func() { s.do(4, "resume"+checked).gave("db=incomplete") })
			s.withoutWrites(func() { s.do(4, "resume"+checked).gave("db=incomplete") })
			s.do(0, "rollback latest --no-hooks").gave("db=rolled-back")
		})
	})
	t.Run("someone starts it after its stop", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "db", move)
			s.settle()
			s.owner(sim.Start, "db")
			s.withoutWrites(func() { s.do(4, "resume").gave("db=rolled-back").says("someone else started") })
			s.do(0, "resume --retry-failed").gave("db=moved")
		})
	})
	t.Run("someone starts it and stops it again", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "db", move)
			s.settle()
			s.owner(sim.Start, "db")
			s.owner(sim.Stop, "db")
			s.withoutWrites(func() { s.do(4, "resume").gave("db=incomplete") })
		})
	})
	t.Run("someone stops it, and our stop never went out", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(sim.Before, "instances.stop", "db", move)
			s.owner(sim.Stop, "db")
			s.withoutWrites(func() { s.do(4, "resume").found("db", "drift") })
		})
	})
	t.Run("someone stops it during its health check", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.withReplicas().during = func(context.Context, string, string) { s.owner(sim.Stop, "db") }
			s.do(4, move+checked).gave("db=incomplete")
			s.is("db", "TERMINATED prod")
		})
	})
	t.Run("a later run has moved it there again", func(t *testing.T) {
		play(t, world, func(s *stage) {
			first := s.do(0, move).Report(t).RunID
			s.do(0, "migrate db --clear-node-affinities")
			last := s.do(0, move).Report(t).RunID
			s.do(3, "rollback "+first).found("db", "drift").says("Run " + last + " has changed it")
		})
	})
}

func TestRecoverTellsOurStopFromAnOwners(t *testing.T) {
	for name, c := range map[string]struct {
		stop  func(s *stage)
		code  int
		state string
	}{
		"no request id": {func(s *stage) { s.owner(sim.Stop, "db") }, 3, "TERMINATED"},
		"an unknown id": {func(s *stage) { s.must(s.Operate(testbed.Key("db"), sim.Stop, uuid.NewString())) }, 0, "RUNNING prod"},
		"no operation":  {func(s *stage) { s.must(s.StopVM(testbed.Key("db"))) }, 0, "RUNNING prod"},
		"ours":          {func(s *stage) { s.killAtCall(sim.After, "instances.stop", "db", "apply $DIR/plan") }, 0, "RUNNING prod"},
		"an owner's, after our move": {func(s *stage) {
			s.do(0, "apply $DIR/plan")
			time.Sleep(time.Second)
			s.owner(sim.Stop, "db")
		}, 3, "TERMINATED prod"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, prod+"vms: [{name: db}]", func(s *stage) {
				s.do(0, "plan db --node-group prod --out $DIR/plan")
				c.stop(s)
				s.loseJournals()
				if c.code == 0 {
					s.withoutWrites(func() { s.run(2, "apply $DIR/plan --recover").says("(db) will be started", "--quiet") })
				}
				s.do(c.code, "apply $DIR/plan --recover")
				s.is("db", c.state)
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
					s.killAtCall(sim.After, "instances.stop", "db", "migrate db --node-group prod --out $DIR/plan")
					if strings.HasPrefix(next, "apply") {
						s.loseJournals()
					}
					s.do(0, next)
					s.settle()
					s.is("db", state)
					s.stopped("db", 1)
				})
			})
		}
	}
	t.Run("for longer than the step timeout", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.SetReadLag(time.Hour)
			s.do(5, "migrate a b --node-group prod --step-timeout 2m").gave("a=unknown b=skipped")
			s.SetReadLag(0)
			s.do(0, "resume").gave("a=moved b=moved")
		})
	})
	t.Run("a stop that had no effect", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]\nfaults: [{call: instances.stop, kind: no-effect, times: 1}]", func(s *stage) {
			s.do(5, "migrate a b --node-group prod").gave("a=unknown b=skipped")
			s.do(4, "resume").gave("a=rolled-back b=moved").says("had no effect")
			s.is("a", "RUNNING")
			s.stopped("a", 0)
		})
	})
	t.Run("a new run does not take the VM for unchanged", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.do(0, "migrate db --node-group prod")
			s.SetReadLag(5 * time.Minute)
			s.killAtCall(sim.After, "instances.stop", "db", "rollback latest")
			s.settle()
			s.do(3, "migrate db --node-group prod").found("db", "busy")
		})
	})
}

func TestResumeAndAnUnfinishedRollback(t *testing.T) {
	t.Run("the VM ends incomplete", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.do(0, "migrate db --node-group prod")
			s.killAtCall(sim.After, "instances.stop", "db", "rollback latest")
			s.must(s.AddFault(sim.Fault{Kind: sim.Stockout, When: sim.OnShared}))
			s.do(4, "resume").gave("db=incomplete")
			if state := s.do(4, "resume").says("soletenant rollback").Report(t).State; state != "unfinished" {
				t.Errorf("the run is %s", state)
			}
		})
	})
	t.Run("a VM that is down is started as it was", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]\nfaults: [{kind: no-feasible-nodes}]", func(s *stage) {
			s.do(5, "migrate db --node-group prod").gave("db=down")
			s.do(5, "rollback latest").gave("db=down")
			s.ClearFaults()
			s.do(0, "resume --retry-failed").gave("db=rolled-back")
			s.is("db", "RUNNING")
		})
	})
	t.Run("the VMs that were waiting stay", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "a", "migrate a b --node-group prod")
			s.killAtCall(sim.After, "instances.start", "a", "rollback latest")
			s.do(0, "resume --retry-failed").gave("a=rolled-back b=skipped")
			s.wrote("b", "")
		})
	})
}

func TestRecoveryCommandsStartAVMThatWasMovedWhileStopped(t *testing.T) {
	play(t, prod+"vms: [{name: db, status: TERMINATED}]", func(s *stage) {
		s.do(0, "migrate db --node-group prod")
		s.owner(sim.Start, "db")
		s.killAtCall(sim.After, "instances.stop", "db", "rollback latest")
		s.settle()
		if commands := s.do(5, "verify").entry("db").RecoveryCommands; len(commands) != 2 || !strings.Contains(commands[1], "instances start db") {
			t.Errorf("the commands are %q", commands)
		}
	})
}

func TestResumeDoesNotGoRoundARefusal(t *testing.T) {
	play(t, prod+"vms: [{name: a}, {name: b}, {name: c}]", func(s *stage) {
		s.killAtCall(sim.After, "instances.stop", "a", "migrate a b c --node-group prod --out $DIR/plan")
		s.loseJournals()
		s.must(s.DeleteVM(testbed.Key("b")))
		s.do(4, "apply $DIR/plan --recover").gave("a=moved b=blocked c=skipped")
		s.withoutWrites(func() { s.do(3, "resume") })
		s.do(0, "resume --skip-blocked").gave("a=moved b=blocked c=moved")
	})
}

func TestRollbackTriesTheReverseOrder(t *testing.T) {
	play(t, `groups: [{name: x, nodes: 1}, {name: y, nodes: 1}, {name: z, nodes: 1}, {name: spare, nodes: 1}]
vms:
- {name: a, nodeGroup: x, machineType: n2-standard-80}
- {name: b, nodeGroup: y, machineType: n2-standard-80}
- {name: c, nodeGroup: z, machineType: n2-standard-80}`, func(s *stage) {
		s.write("rows", "name,node_group,ha_group\na,spare,db\nb,x,\nc,y,db\n")
		s.do(0, "migrate --from-file $DIR/rows")
		s.do(0, "rollback latest").gave("a=rolled-back b=rolled-back c=rolled-back")
		if got := s.stopOrder(0); got != "a b c c b a" {
			t.Errorf("stopped %s", got)
		}
	})
}

func TestAPreStopHookIsOnRecord(t *testing.T) {
	const move = "migrate db --node-group prod --pre-stop fail-over"
	t.Run("after Ctrl-C", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.withReplicas().during = func(context.Context, string, string) {
				s.signals <- os.Interrupt
				time.Sleep(time.Second)
			}
			s.do(130, move).gave("db=skipped").says("the --pre-stop hook ran")
		})
	})
	t.Run("after a kill", func(t *testing.T) {
		play(t, prod+"vms: [{name: db}]", func(s *stage) {
			s.killInHook(s.withReplicas(), "db", move)
			s.run(0, "status latest").says("the --pre-stop hook ran")
			if db := s.do(0, "resume --pre-stop fail-over").entry("db"); len(db.Hooks) != 2 || db.Reason != "" {
				t.Errorf("the report has %+v", db)
			}
		})
	})
}

func TestOnlyStepsCountTowardsTheDeadline(t *testing.T) {
	for _, expired := range []bool{false, true} {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "a", "migrate a b --node-group prod")
			if time.Sleep(3 * time.Hour); expired {
				s.ExpireOperations()
			}
			s.do(0, "resume --deadline 3h10m").gave("a=moved b=moved")
		})
	}
}

func TestRescueComesFirst(t *testing.T) {
	// startOf gives the first start of a VM from a call on, and how many calls came between.
	startOf := func(s *stage, name string, from int) (start sim.Call, before int) {
		calls := s.Calls()[from:]
		at := slices.IndexFunc(calls, func(c sim.Call) bool { return c.Method == "instances.start" && c.VM == testbed.Key(name) })
		if at < 0 {
			s.t.Fatalf("%s was not started", name)
		}
		return calls[at], at
	}
	for _, next := range []string{"resume", "rollback"} {
		t.Run(next+", while a second run holds another VM", func(t *testing.T) {
			play(t, prod+"vms: [{name: db}, {name: web}]", func(s *stage) {
				s.killAtCall(sim.After, "instances.stop", "db", "migrate db web --node-group prod")
				first := s.latestRun()
				s.settle()
				second := s.inBackground("migrate web --node-group prod")
				time.Sleep(time.Second)
				s.try(next + " " + first + " --quiet")
				if s.vm("db").Status != sim.Running || second().Code != 0 {
					t.Errorf("db is %s", s.vm("db").Status)
				}
				s.stopped("web", 1)
			})
		})
	}
	for _, next := range []string{"rollback latest", "resume", "apply $DIR/plan --recover"} {
		t.Run(next+", while another VM is in a slow stop", func(t *testing.T) {
			play(t, prod+"vms: [{name: slow}, {name: db}]\nfaults: [{vm: slow, call: instances.stop, kind: slow, delay: 10m}]", func(s *stage) {
				s.killAtCall(sim.Before, "instances.setScheduling", "db", "migrate slow db --node-group prod --parallel 2 --canary 0 --out $DIR/plan")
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
				s.killAtCall(sim.Before, "instances.setScheduling", "db", "migrate --all --node-group prod --wave-label wave --parallel 99 --out $DIR/plan")
				from := len(s.Calls())
				s.killAtCall(sim.After, "instances.start", "db", next)
				if _, before := startOf(s, "db", from); before > 10 {
					t.Errorf("%d calls came before the start", before)
				}
			})
		})
	}
	t.Run("--only leaves no VM down", func(t *testing.T) {
		play(t, prod+"vms: [{name: a}, {name: b}]", func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "b", "migrate a b --node-group prod")
			s.do(0, "rollback latest --only a").gave("a=rolled-back b=moved")
		})
	})
}

func TestTheListOfOperationsIsReadOnce(t *testing.T) {
	play(t, prod+"vms: [{name: vm, count: 30}, {name: busy}]", func(s *stage) {
		s.transport = s.Transport()
		for range 5000 {
			s.owner(sim.Start, "busy")
		}
		s.killWhen("migrate --filter name~vm- --node-group prod --parallel 30 --canary 0", func(kill func()) {
			var unanswered sync.WaitGroup
			unanswered.Add(30)
			s.OnCall(func(call sim.Call, phase sim.Phase) {
				if phase == sim.After && call.Method == "instances.stop" {
					unanswered.Done()
					unanswered.Wait()
					kill()
				}
			})
		})
		s.OnCall(nil)
		from := len(s.Calls())
		s.do(0, "resume")
		firstPages := slices.DeleteFunc(s.Calls()[from:], func(c sim.Call) bool { return c.Method != "zoneOperations.list" || c.Query.Has("pageToken") })
		if len(firstPages) != 1 {
			t.Errorf("the list was read %d times", len(firstPages))
		}
	})
}

func TestClaimsFailClosed(t *testing.T) {
	const world = prod + "vms: [{name: a}, {name: b}, {name: c}]"
	damage := func(s *stage, old, damaged string) {
		name := strings.TrimPrefix(s.journalPath(), s.dir)
		s.write(name, strings.Replace(s.read(name), old, damaged, 1))
	}
	t.Run("a damaged journal holds what its plan has", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "a", "migrate a b --node-group prod --out $DIR/plan")
			damage(s, `"kind":"begin"`, `"kind":"bgein"`)
			s.do(3, "migrate b --node-group prod").found("b", "busy").says("cannot be read")
			s.do(0, "migrate c --node-group prod")
			s.do(0, "apply $DIR/plan --recover").gave("a=moved b=moved")
			s.do(0, "rollback latest").gave("a=rolled-back b=rolled-back")
		})
	})
	t.Run("one whose plan is damaged holds everything, but keeps no VM down", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.killAtCall(sim.After, "instances.stop", "a", "migrate a --node-group prod")
			first := s.latestRun()
			s.killAtCall(sim.Before, "instances.stop", "b", "migrate b --node-group prod")
			damage(s, `"kind":"run"`, `"kind":"rnu"`)
			s.withoutWrites(func() { s.do(1, "migrate c --node-group prod").says("cannot tell what run") })
			s.do(0, "plan c --node-group prod").says("cannot tell what run")
			s.do(0, "resume "+first).gave("a=moved")
		})
	})
}
