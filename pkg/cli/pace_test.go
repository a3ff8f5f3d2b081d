package cli

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

func (s *stage) stopOrder(from int) string {
	var names []string
	for _, call := range s.Writes("")[from:] {
		if call.Method == "instances.stop" {
			names = append(names, call.VM[strings.LastIndex(call.VM, "/")+1:])
		}
	}
	return strings.Join(names, " ")
}

func TestDeadline(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 20}]", func(s *stage) {
		began := time.Now()
		// Each takes 61s and may need as long again, so the ninth is the first that cannot begin.
		r := s.do(4, "migrate --all --node-group prod --deadline 10m").Says("past the deadline", "deadline in")
		if r.Count("moved") != 8 || time.Since(began) > 10*time.Minute {
			t.Errorf("%d moved in %s", r.Count("moved"), time.Since(began))
		}
		if s.do(4, "resume").Count("moved") != 8 {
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
		for _, e := range r.Entries() {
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
		if slow := slices.DeleteFunc(r.Entries(), func(e testbed.Entry) bool { return e.DowntimeSeconds == 5.5 }); len(slow) > 0 || time.Since(began) != 11*time.Second {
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
			s.do(2, "apply $DIR/plan").Says("--pre-stop", "--no-hooks")
			s.do(0, "apply $DIR/plan", "--pre-stop", hook).Gave("a=moved").Says("a | s3cret acme-prod us-central1-a a 1 $(touch pwned) forward 10 2000")
			s.do(2, "rollback latest")
			s.do(0, "rollback latest", "--pre-stop", hook).Says(" back ")
			if strings.Contains(s.read("plan")+s.journalText(), "s3cret") {
				t.Error("a hook's text was stored")
			}
		})
	})
	t.Run("a failed pre-stop leaves the VM untouched", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(4, "migrate --all --node-group prod --pre-stop false").Gave("a=failed b=skipped")
			s.Wrote("", "")
		})
	})
	t.Run("a health check is repeated", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(0, "migrate a --node-group prod", "--health-check", "cd "+s.dir+"; test -e tried || { : >tried; false; }").Gave("a=moved")
		})
	})
	t.Run("an unhealthy VM is put back", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.do(4, "migrate --all --node-group prod --health-check false --health-timeout 2s").Gave("a=rolled-back b=skipped")
			s.Wrote("a", moved+" "+moved)
			s.Is("a", "RUNNING")
		})
	})
	t.Run("without them, only VMs that are down are brought up", func(t *testing.T) {
		play(t, world+"\nfaults: [{call: instances.stop, kind: slow, delay: 1h, times: 1}]", func(s *stage) {
			s.do(5, "migrate --all --node-group prod --pre-stop true")
			s.settle()
			s.do(4, "resume").Gave("a=moved b=skipped")
			s.do(2, "resume")
			s.do(0, "resume --no-hooks").Gave("a=moved b=moved")
		})
	})
}

func TestABatchFileGivesPartnersANodeEach(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: sql, count: 2, labels: {ha: sql}}, {name: web}]", func(s *stage) {
		s.stdin = "name,node\nsql-1,prod-1\nsql-2,prod-2\n"
		s.do(0, "migrate --from-file - --node-group prod --ha-group-label ha --parallel 20 --canary 0 --max-failures 9").Found("sql-1", "")
	})
}
