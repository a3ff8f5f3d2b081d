package cli

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// The tests in this file are about the replicas of an HA group, across commands.

func TestTheLastHealthyReplicaIsLeftAlone(t *testing.T) {
	t.Parallel()
	t.Run("when the same move is run again after a kill", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			replicas.fallSick("sql-1")
			s.killInHook(replicas, "sql-1", movePair+checked)
			r := s.do(4, movePair+checked).Gave("sql-1=unchanged sql-2=skipped")
			if s.stopped("sql-2", 0); r.Entry("sql-2").Cause != "partner-not-ready" {
				t.Errorf("the cause is %q", r.Entry("sql-2").Cause)
			}
			replicas.recover()
			s.do(0, "resume latest"+checked).Gave("sql-1=unchanged sql-2=moved")
		})
	})
	t.Run("when a rollback is run again", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			s.do(0, movePair+checked)
			replicas.fallSickWhen("sql-1", offNodes)
			s.do(4, "rollback latest"+checked).Gave("sql-1=incomplete sql-2=skipped")
			s.do(4, "rollback latest --max-failures 5"+checked).Gave("sql-1=incomplete sql-2=skipped")
			s.stopped("sql-2", 1)
			replicas.recover()
			s.do(0, "rollback latest"+checked).Gave("sql-1=rolled-back sql-2=rolled-back")
		})
	})
	t.Run("when a rollback brings its partner up sick", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			s.killAtCall(core.After, "instances.stop", "sql-2", movePair+checked)
			replicas.fallSick("sql-2")
			s.do(4, "rollback latest"+checked).Gave("sql-1=skipped sql-2=incomplete")
			s.Is("sql-2", "RUNNING")
			s.stopped("sql-1", 1)
		})
	})
	t.Run("when another run has put its partner back sick", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			s.withReplicas().fallSick("sql-1")
			s.do(4, movePair+checked).Gave("sql-1=rolled-back sql-2=skipped").Says("once it was put back")
			s.do(4, "migrate sql-2 --node-group prod --ha-group-label ha"+checked).Gave("sql-2=skipped")
		})
	})
	t.Run("when its partner's stop is queued by a dead run", func(t *testing.T) {
		play(t, pairWorld+"faults: [{call: instances.stop, kind: queued, delay: 1m, times: 1}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "sql-1", movePair)
			s.do(4, "migrate sql-2 --node-group prod --ha-group-label ha").Gave("sql-2=skipped").Says("in mid-move")
		})
	})
	t.Run("when that is so, and another plan is recovered", func(t *testing.T) {
		play(t, pairWorld+"faults: [{call: instances.stop, kind: queued, delay: 1m, times: 1}]", func(s *stage) {
			s.do(0, "plan sql-2 --node-group prod --ha-group-label ha --out $DIR/plan")
			s.killAtCall(core.After, "instances.stop", "sql-1", "migrate sql-1 --node-group prod --ha-group-label ha")
			s.do(4, "apply $DIR/plan --recover").Gave("sql-2=skipped").Says("in mid-move")
		})
	})
	t.Run("when its partner's stop is queued by a run whose journal is elsewhere", func(t *testing.T) {
		play(t, pairWorld+"faults: [{call: instances.stop, kind: queued, delay: 1m, times: 1}]", func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "sql-1", movePair)
			s.loseJournals()
			s.do(4, "migrate sql-2 --node-group prod --ha-group-label ha").Gave("sql-2=skipped").Says("stop operation is in progress")
		})
	})
	t.Run("when the next command is not told of the HA group", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			s.killAtCall(core.After, "instances.stop", "sql-1", movePair)
			s.settle()
			s.do(3, "migrate sql-2 --node-group prod").Found("sql-2", "busy").Says("as a partner of sql-1")
			s.owner(compute.Start, "sql-1")
			s.do(0, "migrate sql-2 --node-group prod")
		})
	})
	t.Run("when its partner has fallen sick since it passed", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			s.killAtCall(core.Before, "instances.stop", "sql-2", movePair+checked)
			replicas.fallSick("sql-1")
			// The check fails off the nodes, which must not make sql-2 look dispensable.
			replicas.fallSickWhen("sql-2", offNodes)
			s.do(4, "resume"+checked).Gave("sql-1=moved sql-2=skipped")
			s.stopped("sql-2", 0)
		})
	})
	t.Run("when its partner goes down while its stop is delayed", func(t *testing.T) {
		play(t, pairWorld+"faults: [{call: instances.stop, kind: rate-limit, for: 1m}]", func(s *stage) {
			s.when(core.After, "instances.stop", "sql-1", func() { s.owner(compute.Stop, "sql-2") })
			s.do(4, "migrate sql-1 --node-group prod --ha-group-label ha").Gave("sql-1=skipped").Says("sql-2 is TERMINATED")
			s.stopped("sql-1", 0)
		})
	})
	t.Run("when it is the sick one, and its partner has gone down", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			replicas.fallSick("sql-1")
			replicas.during = func(_ context.Context, _, name string) {
				if name == "sql-1" {
					s.owner(compute.Stop, "sql-2")
				}
			}
			s.do(4, movePair+checked).Gave("sql-1=incomplete sql-2=skipped")
			s.stopped("sql-1", 1)
		})
	})
}

func TestEveryPartnerIsCheckedBeforeEachStop(t *testing.T) {
	t.Parallel()
	t.Run("though nothing has happened to it", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			s.withReplicas().fallSick("sql-2")
			s.do(4, "migrate sql-1 --node-group prod --ha-group-label ha"+checked).Gave("sql-1=skipped").Says("sql-2 is not known to be well")
			s.Wrote("", "")
		})
	})
	t.Run("though it has just passed", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			replicas.passed = func(name string) {
				if name == "sql-1" {
					replicas.fallSick(name)
				}
			}
			s.do(4, movePair+checked).Gave("sql-1=moved sql-2=skipped")
		})
	})
	t.Run("though only a hook has touched it", func(t *testing.T) {
		play(t, pairWorld+"faults: [{vm: sql-2, call: instances.stop, kind: forbidden}]", func(s *stage) {
			replicas := s.withReplicas()
			replicas.during = func(_ context.Context, line, name string) {
				if line == "fail-over" && name == "sql-2" {
					replicas.fallSick(name)
				}
			}
			const hooks = " --pre-stop fail-over" + checked
			s.do(4, movePair+hooks).Gave("sql-1=moved sql-2=failed")
			s.do(4, "rollback latest"+hooks)
			s.stopped("sql-1", 1)
		})
	})
	t.Run("in a drain", func(t *testing.T) {
		play(t, restartedPair, func(s *stage) {
			s.withReplicas().fallSick("b")
			s.do(4, drainWithPartners+checked).Gave("a=skipped")
			s.stopped("a", 0)
		})
	})
}

func TestAPartnerThatRestartsIsCheckedAgain(t *testing.T) {
	t.Parallel()
	play(t, pairWorld, func(s *stage) {
		replicas := s.withReplicas()
		s.killAtCall(core.Before, "instances.stop", "sql-2", movePair+checked)
		time.Sleep(time.Minute)
		s.owner(compute.Stop, "sql-1")
		s.owner(compute.Start, "sql-1")
		replicas.fallSick("sql-1")
		began := time.Now()
		// The health timeout is the run's.
		s.do(4, "resume --health-check check").Gave("sql-1=moved sql-2=skipped").Says("within 30s")
		if time.Since(began) > time.Minute {
			t.Errorf("it took %s", time.Since(began))
		}
	})
}

func TestOfTwoRunsWithAPartnerEachOneIsRefused(t *testing.T) {
	t.Parallel()
	play(t, pairWorld, func(s *stage) {
		s.transport = slowNetwork{s.transport, 150 * time.Millisecond}
		first := s.inBackground("migrate sql-1 --node-group prod --ha-group-label ha")
		second := s.inBackground("migrate sql-2 --node-group prod --ha-group-label ha")
		codes := []int{first().Code, second().Code}
		if slices.Sort(codes); codes[0] != 0 || codes[1] != 1 && codes[1] != 3 || s.Named("sql-1").Stops+s.Named("sql-2").Stops != 1 {
			t.Errorf("exits %v, after %d and %d stops", codes, s.Named("sql-1").Stops, s.Named("sql-2").Stops)
		}
	})
	// The second run knows nothing of HA groups.
	play(t, pairWorld, func(s *stage) {
		first := s.inBackground("migrate sql-1 --node-group prod --ha-group-label ha")
		time.Sleep(10 * time.Second)
		s.do(3, "migrate sql-2 --node-group prod").Found("sql-2", "busy").Says("a partner of it")
		first()
	})
}

func TestAPartnerThatIsLeftOutStillCounts(t *testing.T) {
	t.Parallel()
	for _, narrowing := range []string{"--zone us-central1-a", "--filter name=a"} {
		play(t, prod+"vms: [{name: a}, {name: b, zone: us-central1-b, status: TERMINATED}]", func(s *stage) {
			s.write("pair.csv", "name,zone,ha_group\na,us-central1-a,db\nb,us-central1-b,db\n")
			s.do(4, "migrate --from-file $DIR/pair.csv --node-group prod "+narrowing).Gave("a=skipped").Found("a", "ha-partner-stopped?")
			s.Wrote("", "")
		})
	}
}

func TestASickReplicaIsRolledBackFirst(t *testing.T) {
	t.Parallel()
	for unhealthy, order := range map[string]string{"sql-1": "sql-1", "sql-2": "sql-2 sql-1"} {
		play(t, pairWorld, func(s *stage) {
			s.withReplicas().fallSickWhen(unhealthy, onANode)
			s.do(4, movePair+checked+" --method live")
			r := s.do(0, "rollback latest --no-hooks")
			if got := s.stopOrder(0); got != order || r.Entry(unhealthy).Outcome != "rolled-back" {
				t.Errorf("stopped %s, want %s", got, order)
			}
		})
	}
}

func TestAReplicaThatWaitsForRoomStillGoesFirst(t *testing.T) {
	t.Parallel()
	play(t, `groups: [{name: a, nodes: 1}, {name: b, nodes: 2}]
vms: [{name: replica, machineType: n2-standard-80}, {name: primary}, {name: leaver, nodeGroup: a, machineType: n2-standard-80}]`, func(s *stage) {
		s.write("rows", "name,node_group,ha_group\nreplica,a,db\nprimary,b,db\nleaver,b,\n")
		var planned []string
		for _, e := range s.do(0, "plan --from-file $DIR/rows").Entries() {
			planned = append(planned, e.Name)
		}
		s.do(0, "migrate --from-file $DIR/rows")
		if want := "leaver replica primary"; s.stopOrder(0) != want || strings.Join(planned, " ") != want {
			t.Errorf("planned %v, and stopped %s", planned, s.stopOrder(0))
		}
	})
}

func TestARollbackFindsOutWhoHasFallenSick(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		unhealthy []string
		when      func(compute.VMState) bool
		code      int
		outcomes  string
		order     string
	}{
		"the first":           {[]string{"sql-1"}, onANode, 0, "sql-1=rolled-back sql-2=rolled-back", "sql-1 sql-2"},
		"the second":          {[]string{"sql-2"}, onANode, 0, "sql-1=rolled-back sql-2=rolled-back", "sql-2 sql-1"},
		"the second for good": {[]string{"sql-2"}, always, 4, "sql-1=skipped sql-2=incomplete", "sql-2"},
		"both":                {[]string{"sql-1", "sql-2"}, onANode, 0, "sql-1=rolled-back sql-2=rolled-back", "sql-1 sql-2"},
		"both for good":       {[]string{"sql-1", "sql-2"}, always, 4, "sql-1=incomplete sql-2=skipped", "sql-1"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, pairWorld, func(s *stage) {
				replicas := s.withReplicas()
				s.do(0, movePair+checked)
				for _, name := range c.unhealthy {
					replicas.fallSickWhen(name, c.when)
				}
				s.do(c.code, "rollback latest"+checked).Gave(c.outcomes)
				if got := strings.TrimPrefix(s.stopOrder(0), "sql-1 sql-2 "); got != c.order {
					t.Errorf("the rollback stopped %s, want %s", got, c.order)
				}
			})
		})
	}
}

func TestAReplicaThatGivesWayFailsOverAgain(t *testing.T) {
	t.Parallel()
	play(t, pairWorld, func(s *stage) {
		const hooks = checked + " --pre-stop fail-over"
		replicas := s.withReplicas()
		s.do(0, movePair+hooks)
		var failedOver []string
		replicas.during = func(_ context.Context, line, name string) {
			if line != "fail-over" {
				return
			}
			if failedOver = append(failedOver, name); len(failedOver) == 1 {
				replicas.fallSickWhen("sql-2", onANode)
				time.Sleep(11 * time.Minute)
			}
		}
		s.do(0, "rollback latest"+hooks).Gave("sql-1=rolled-back sql-2=rolled-back")
		if got := strings.Join(failedOver, " "); got != "sql-1 sql-2 sql-1" {
			t.Errorf("the hook ran for %s", got)
		}
	})
}

func TestAHealthCheckDoesNotCountForEver(t *testing.T) {
	t.Parallel()
	const (
		world = prod + "vms: [{name: sql, count: 2}, {name: slow}]\nfaults: [{vm: slow, call: instances.stop, kind: slow, delay: 12m}]"
		rows  = "name,wave,ha_group\nsql-1,1,db\nslow,2,\nsql-2,3,db\n"
		move  = "migrate --from-file $DIR/rows --node-group prod" + checked
	)
	t.Run("a pass, across a slow wave", func(t *testing.T) {
		play(t, world, func(s *stage) {
			replicas := s.withReplicas()
			s.write("rows", rows)
			s.when(core.After, "instances.stop", "slow", func() { replicas.fallSick("sql-1") })
			s.do(4, move).Gave("slow=moved sql-1=moved sql-2=skipped")
		})
	})
	t.Run("a pass, across a slow pre-stop hook", func(t *testing.T) {
		play(t, pairWorld, func(s *stage) {
			replicas := s.withReplicas()
			replicas.during = func(_ context.Context, line, name string) {
				if line == "fail-over" && name == "sql-2" {
					replicas.fallSick("sql-1")
					time.Sleep(14 * time.Minute)
				}
			}
			s.do(4, movePair+checked+" --pre-stop fail-over").Gave("sql-1=moved sql-2=skipped")
		})
	})
	t.Run("a pass, across a rate limit", func(t *testing.T) {
		play(t, pairWorld+"faults: [{vm: sql-2, call: instances.stop, kind: rate-limit, for: 13m}]", func(s *stage) {
			replicas := s.withReplicas()
			s.when(core.After, "instances.stop", "sql-2", func() { replicas.fallSick("sql-1") })
			s.do(4, movePair+checked).Gave("sql-1=moved sql-2=skipped")
		})
	})
	t.Run("a failure, across a slow wave", func(t *testing.T) {
		play(t, world, func(s *stage) {
			replicas := s.withReplicas()
			s.write("rows", rows)
			s.do(0, move)
			replicas.fallSick("sql-1")
			s.when(core.After, "instances.stop", "slow", func() {
				replicas.recover()
				replicas.fallSick("sql-2")
			})
			s.do(4, "rollback latest"+checked)
			s.stopped("sql-1", 1)
		})
	})
}

func TestReplicasThatNeverPassedGoBackOnlyUnchecked(t *testing.T) {
	t.Parallel()
	play(t, pairWorld, func(s *stage) {
		replicas := s.withReplicas()
		s.do(0, movePair)
		replicas.fallSickWhen("sql-1", onANode)
		replicas.fallSickWhen("sql-2", onANode)
		s.do(4, "rollback latest"+checked).Gave("sql-1=skipped sql-2=skipped").Says("--no-hooks")
		s.do(0, "rollback latest --no-hooks").Gave("sql-1=rolled-back sql-2=rolled-back")
	})
}

func TestAFailingListOfOperationsDoesNotHoldTheGate(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: sql, count: 2, labels: {ha: sql}}, {name: web, count: 2, labels: {ha: web}}]", func(s *stage) {
		s.withReplicas().fallSickWhen("sql-1", onANode)
		s.when(core.After, "instances.start", "sql-1", func() {
			s.Must(s.AddFault(core.Fault{Call: "zoneOperations.list", Kind: core.Unavailable}))
		})
		began := time.Now()
		s.do(4, "migrate --all --node-group prod --ha-group-label ha --parallel 2 --canary 0 --max-failures 1"+checked).
			Gave("sql-1=rolled-back sql-2=skipped web-1=moved web-2=moved")
		if took := time.Since(began); took < 150*time.Second || took > 6*time.Minute {
			t.Errorf("it took %s of virtual time", took)
		}
	})
}

func TestTheAdviceAfterAFailedReplicaLeadsOn(t *testing.T) {
	t.Parallel()
	play(t, pairWorld+"faults: [{vm: sql-1, call: instances.start, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
		s.run(4, movePair+" --quiet").Says("--retry-failed")
		s.do(0, "resume --retry-failed").Gave("sql-1=moved sql-2=moved")
	})
}

func TestAPartnerWhoseStopHasExpiredUnseenIsChecked(t *testing.T) {
	t.Parallel()
	play(t, pairWorld+"faults: [{vm: sql-2, call: instances.stop, kind: queued, delay: 5m, times: 1}]", func(s *stage) {
		replicas := s.withReplicas()
		s.do(5, movePair+checked+" --step-timeout 2m").Gave("sql-1=moved sql-2=unknown")
		s.settle()
		s.owner(compute.Start, "sql-2")
		replicas.fallSick("sql-2")
		time.Sleep(2 * time.Hour)
		s.ExpireOperations()
		s.do(4, "rollback latest"+checked)
		s.stopped("sql-1", 1)
	})
}
