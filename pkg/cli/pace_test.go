package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func (s *stage) stopOrder(from int) string {
	var names []string
	for _, call := range s.writes("")[from:] {
		if call.Method == "instances.stop" {
			names = append(names, call.VM[strings.LastIndex(call.VM, "/")+1:])
		}
	}
	return strings.Join(names, " ")
}

func TestParallelAndCanary(t *testing.T) {
	t.Parallel()
	for flags, want := range map[string]int{"": 1, "--parallel 4": 4, "--parallel 25%": 3, "--parallel 100%": 11, "--parallel 100% --canary 0": 12} {
		t.Run(flags, func(t *testing.T) {
			play(t, prod+"vms: [{name: vm, count: 12}]", func(s *stage) {
				s.do(0, "migrate --all --node-group prod "+flags)
				if got := mostDownAtOnce(s.VMs()...); got != want {
					t.Errorf("%d were down at once, want %d", got, want)
				}
			})
		})
	}
	t.Run("a failed canary ends the run", func(t *testing.T) {
		play(t, prod+"vms: [{name: a, status: TERMINATED}, {name: b}, {name: c}]\nfaults: [{vm: b, kind: no-feasible-nodes, when: on-node}]", func(s *stage) {
			s.do(4, "migrate --all --node-group prod --parallel 3 --max-failures 5").gave("a=skipped b=rolled-back c=skipped")
		})
	})
}

func TestFailuresAreCountedOverTheRun(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 12}]", func(s *stage) {
		for _, name := range []string{"vm-2", "vm-5", "vm-8"} {
			s.must(s.AddFault(core.Fault{VM: name, Kind: core.NoFeasibleNodes, When: core.OnNode}))
		}
		if r := s.do(4, "migrate --all --node-group prod --max-failures 2"); r.count("rolled-back") != 3 || r.count("moved") != 5 || r.count("skipped") != 4 {
			t.Error(r.Stderr)
		}
	})
}

func TestWaves(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: a}, {name: b, labels: {wave: "10"}}, {name: c, labels: {wave: "2"}}, {name: d, labels: {wave: last}}]`, func(s *stage) {
		s.do(0, "migrate --all --node-group prod --wave-label wave --parallel 9 --canary 0")
		forward := len(s.writes(""))
		s.do(0, "rollback latest")
		if got := s.stopOrder(0); got != "c b d a a d b c" || mostDownAtOnce(s.VMs()...) != 1 {
			t.Errorf("stopped %s (the rollback from %d)", got, forward)
		}
	})
}

func TestHAGroups(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: sql, count: 2, labels: {ha: sql}}, {name: web}]\n"
	const flags = " --node-group prod --ha-group-label ha --parallel 20 --canary 0 --max-failures 9"
	t.Run("one at a time, in the order given", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, "plan sql-2 sql-1"+flags).found("sql-1", "ha-shared-node?")
			s.do(0, "migrate sql-2 sql-1"+flags).found("sql-1", "ha-shared-node?").says("are on one node")
			s.do(0, "rollback latest")
			if got := s.stopOrder(0); got != "sql-2 sql-1 sql-2 sql-1" || mostDownAtOnce(s.VMs()...) != 1 {
				t.Errorf("stopped %s", got)
			}
		})
	})
	t.Run("the second is left alone if the first fails", func(t *testing.T) {
		play(t, world+"faults: [{vm: sql-1, kind: no-feasible-nodes, times: 1}]", func(s *stage) {
			s.do(4, "migrate --all"+flags).gave("sql-1=rolled-back sql-2=skipped web=moved")
			s.do(4, "resume").gave("sql-1=rolled-back sql-2=skipped web=moved")
			s.do(0, "resume --retry-failed")
		})
	})
	t.Run("a stopped partner, even one that is not selected", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.must(s.StopVM(s.vm("sql-2").Key))
			s.do(4, "migrate sql-1"+flags).gave("sql-1=skipped").found("sql-1", "ha-partner-stopped?")
			s.wrote("", "")
		})
	})
	t.Run("a node for each row", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.stdin = "name,node\nsql-1,prod-1\nsql-2,prod-2\n"
			s.do(0, "migrate --from-file -"+flags).found("sql-1", "")
		})
	})
}

func TestDeadline(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 20}]", func(s *stage) {
		began := time.Now()
		// Each takes 61s and may need as long again, so the ninth is the first that cannot begin.
		r := s.do(4, "migrate --all --node-group prod --deadline 10m").says("past the deadline", "deadline in")
		if r.count("moved") != 8 || time.Since(began) > 10*time.Minute {
			t.Errorf("%d moved in %s", r.count("moved"), time.Since(began))
		}
		if s.do(4, "resume").count("moved") != 8 {
			t.Error("the deadline did not count from the run's first start")
		}
		s.do(0, "resume --deadline 4h")
		time.Sleep(7 * 24 * time.Hour)
		s.do(0, "rollback latest")
	})
}

func TestCallBudget(t *testing.T) {
	t.Parallel()
	play(t, "timing: {stop: 3s, setScheduling: 500ms, start: 2s}\n"+prod+"vms: [{name: vm, count: 30}]", func(s *stage) {
		r := s.do(0, "migrate --all --node-group prod --parallel 30 --max-requests-per-minute 60")
		calls := s.Calls()
		for i := range calls[60:] {
			if calls[i+60].At.Sub(calls[i].At) < time.Minute {
				t.Fatalf("calls %d to %d were made within a minute", i, i+60)
			}
		}
		for _, e := range r.entries() {
			if e.DowntimeSeconds > 6 {
				t.Errorf("%s waited for the budget while down, for %.0fs", e.Name, e.DowntimeSeconds)
			}
		}
	})
}

func TestCallsAndDowntimeStayAtTheFloor(t *testing.T) {
	t.Parallel()
	play(t, "timing: {stop: 3s, setScheduling: 500ms, start: 2s}\ngroups: [{name: prod, nodes: 5}]\nvms: [{name: vm, count: 100}]", func(s *stage) {
		began := time.Now()
		r := s.do(0, "migrate --all --node-group prod --parallel 50 --canary 0")
		if slow := slices.DeleteFunc(r.entries(), func(e testbed.Entry) bool { return e.DowntimeSeconds == 5.5 }); len(slow) > 0 || time.Since(began) != 11*time.Second {
			t.Errorf("it paused: %s of virtual time, %d VMs above the floor", time.Since(began), len(slow))
		}
		if len(s.Calls()) > 1400 {
			t.Errorf("%d calls", len(s.Calls()))
		}
	})
}

func TestHooks(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: a}, {name: b}]"
	t.Run("they get the VM's details, and are never stored", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.write("rows", "name,wave,ha_group\na,1,$(touch pwned)\n")
			const hook = `echo "s3cret $SOLETENANT_PROJECT $SOLETENANT_ZONE $SOLETENANT_INSTANCE $SOLETENANT_WAVE $SOLETENANT_HA_GROUP $SOLETENANT_DIRECTION ${SOLETENANT_INTERNAL_IP%%.*} ${SOLETENANT_RUN%%-*}"`
			s.do(0, "plan --from-file $DIR/rows --node-group prod --out $DIR/plan", "--pre-stop", hook)
			s.do(2, "apply $DIR/plan").says("--pre-stop", "--no-hooks")
			s.do(0, "apply $DIR/plan", "--pre-stop", hook).gave("a=moved").says("a | s3cret acme-prod us-central1-a a 1 $(touch pwned) forward 10 2000")
			s.do(2, "rollback latest")
			s.do(0, "rollback latest", "--pre-stop", hook).says(" back ")
			if strings.Contains(s.read("plan")+s.journalText(), "s3cret") {
				t.Error("a hook's text was stored")
			}
		})
	})
	t.Run("a failed pre-stop leaves the VM untouched", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(4, "migrate --all --node-group prod --pre-stop false").gave("a=failed b=skipped")
			s.wrote("", "")
		})
	})
	t.Run("a health check is repeated", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, "migrate a --node-group prod", "--health-check", "cd "+s.dir+"; test -e tried || { : >tried; false; }").gave("a=moved")
		})
	})
	t.Run("an unhealthy VM is put back", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(4, "migrate --all --node-group prod --health-check false --health-timeout 2s").gave("a=rolled-back b=skipped")
			s.wrote("a", moved+" "+moved)
			s.is("a", "RUNNING")
		})
	})
	t.Run("without them, only VMs that are down are brought up", func(t *testing.T) {
		play(t, world+"\nfaults: [{call: instances.stop, kind: slow, delay: 1h, times: 1}]", func(s *stage) {
			s.do(5, "migrate --all --node-group prod --pre-stop true")
			s.settle()
			s.do(4, "resume").gave("a=moved b=skipped")
			s.do(2, "resume")
			s.do(0, "resume --no-hooks").gave("a=moved b=moved")
		})
	})
}
