package cli

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const (
	moved   = "stop setScheduling start"
	putBack = moved + " setScheduling start"
)

// TestFaults moves a and then b. Each case gives the faults, and what must come
// of a: its outcome, its state, and its operations, one for each request id.
func TestFaults(t *testing.T) {
	for _, c := range []struct {
		faults, outcome, state, operations string
		code                               int
	}{
		{"{call: instances.stop, kind: 503, times: 3}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.setScheduling, kind: 429, times: 3}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.stop, kind: lost-reply, times: 2}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.start, kind: reset, times: 2}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.setScheduling, kind: truncated, times: 1}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.start, kind: hang, times: 1}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.start, kind: not-ready, times: 2}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.start, kind: rate-limit, for: 4m}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.start, kind: 401, for: 1m}", "moved", "RUNNING prod", moved, 0},
		{"{call: zoneOperations.wait, kind: 500, for: 2m}", "moved", "RUNNING prod", moved, 0},
		{"{call: zoneOperations.wait, kind: hang, times: 1}", "moved", "RUNNING prod", moved, 0},
		{"{call: zoneOperations.wait, kind: 404}", "moved", "RUNNING prod", moved, 0},
		{"{call: zoneOperations.wait, kind: forbidden}, {call: instances.stop, kind: queued, delay: 3m}", "moved", "RUNNING prod", moved, 0},
		{"{call: instances.start, kind: op-not-ready, times: 1}", "moved", "RUNNING prod", moved + " start", 0},

		{"{call: instances.stop, kind: forbidden}", "failed", "RUNNING", "stop", 4},
		{"{call: instances.stop, kind: 503}", "failed", "RUNNING", "stop", 4},
		{"{call: instances.setScheduling, kind: bad-request}", "rolled-back", "RUNNING", moved, 4},
		{"{call: instances.setScheduling, kind: 500}", "rolled-back", "RUNNING", moved, 4},
		{"{call: instances.setScheduling, kind: no-effect}", "rolled-back", "RUNNING", moved, 4},
		{"{kind: no-feasible-nodes, when: on-node}", "rolled-back", "RUNNING", putBack, 4},
		{"{call: instances.start, kind: start-dies, when: on-node}", "rolled-back", "RUNNING", putBack, 4},
		{"{kind: no-feasible-nodes, when: on-node}, {kind: stockout, when: on-shared, times: 2}", "rolled-back", "RUNNING", putBack + " start start", 4},
		{"{kind: no-feasible-nodes, times: 1}, {call: instances.setScheduling, kind: forbidden, skip: 1}", "moved", "RUNNING prod", putBack, 0},

		{"{call: instances.start, kind: forbidden}", "down", "TERMINATED", putBack, 5},
		{"{call: instances.stop, kind: slow, delay: 1h}", "unknown", "STOPPING", "stop", 5},
		{"{call: instances.stop, kind: queued, delay: 1h}", "unknown", "RUNNING", "stop", 5},
		{"{call: instances.start, kind: reset}", "unknown", "TERMINATED prod", moved, 5},
	} {
		t.Run(c.faults, func(t *testing.T) {
			t.Parallel()
			play(t, prod+"vms: [{name: a}, {name: b}]\nfaults: ["+strings.ReplaceAll(c.faults, "{", "{vm: a, ")+"]", func(s *stage) {
				r := s.do(c.code, "migrate a b --node-group prod")
				r.Gave("a=" + c.outcome + " b=" + map[bool]string{true: "moved", false: "skipped"}[c.code == 0])
				s.Is("a", c.state)
				var operations []string
				seen := map[string]bool{}
				for _, call := range s.Writes("a") {
					if !seen[call.RequestID] {
						seen[call.RequestID], operations = true, append(operations, strings.TrimPrefix(call.Method, "instances."))
					}
				}
				if got := strings.Join(operations, " "); got != c.operations {
					t.Errorf("operations: %s, want %s", got, c.operations)
				}
				if c.code != 5 {
					return
				}
				last := r.Stderr[strings.LastIndex(r.Stderr, "ATTENTION"):]
				if !strings.Contains(last, "soletenant resume "+r.Report(t).RunID) || !strings.Contains(last, "gcloud compute instances start a ") {
					t.Errorf("the last lines are:\n%s", last)
				}
				s.ClearFaults()
				s.settle()
				s.do(5, "verify")
				s.do(3, "plan a --node-group prod").Found("a", "busy").Says("soletenant resume")
				s.do(0, "resume --retry-failed").Gave("a=moved b=moved")
				if s.do(0, "verify"); s.Named("a").Stops != 1 {
					t.Errorf("a was stopped %d times", s.Named("a").Stops)
				}
			})
		})
	}
}

func TestStockoutOnTheWayBack(t *testing.T) {
	t.Parallel()
	play(t, prod+"vms: [{name: vm, count: 3}]\nfaults: [{vm: vm-1, kind: no-feasible-nodes, when: on-node}, {vm: vm-1, kind: stockout, when: on-shared}]", func(s *stage) {
		began := time.Now()
		s.do(5, "migrate --all --node-group prod --canary 0 --max-failures 100% --step-timeout 5m").Gave("vm-1=down vm-2=skipped vm-3=skipped")
		if took := time.Since(began); took < 5*time.Minute || took > 7*time.Minute {
			t.Errorf("it tried for %s", took)
		}
		s.do(5, "resume --step-timeout 1m").Gave("vm-1=down vm-2=skipped vm-3=skipped")
		s.ClearFaults()
		s.do(4, "resume").Gave("vm-1=rolled-back vm-2=moved vm-3=moved")
		s.Is("vm-1", "RUNNING")
	})
}

func TestNoVMIsStoppedWhileTheAPIIsInTrouble(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"rate-limit", "401", "503"} {
		t.Run(kind, func(t *testing.T) {
			play(t, prod+"vms: [{name: vm, count: 4}]\nfaults: [{vm: vm-1, call: zoneOperations.wait, kind: "+kind+", for: 85s}]", func(s *stage) {
				s.do(0, "migrate --all --node-group prod --canary 0 --parallel 2")
				var first, last time.Time
				for _, call := range s.Calls() {
					if call.Fault == "" {
						continue
					} else if first.IsZero() {
						first = call.At
					} else if pause := call.At.Sub(last); pause > 10*time.Second {
						t.Errorf("a pause of %s", pause)
					}
					last = call.At
				}
				for _, call := range s.Writes("") {
					if call.Method == "instances.stop" && call.At.After(first) && call.At.Before(last) {
						t.Errorf("%s was stopped meanwhile", call.VM)
					}
				}
			})
		})
	}
}

func TestGracefulShutdownExtendsTheWait(t *testing.T) {
	t.Parallel()
	play(t, prod+`vms: [{name: vm, scheduling: {gracefulShutdown: {enabled: true, maxDuration: {seconds: "1800"}}}}]`, func(s *stage) {
		s.do(0, "migrate vm --node-group prod --step-timeout 2m").Gave("vm=moved").Says("graceful-shutdown")
	})
}

func TestSomeoneElseActsInMidMove(t *testing.T) {
	t.Parallel()
	const elsewhere = `{"scheduling":{"nodeAffinities":[{"key":"compute.googleapis.com/node-group-name","operator":"IN","values":["other"]}]}}`
	key := testbed.Key("vm")
	for name, c := range map[string]struct {
		before         string
		act            func(s *stage) error
		outcome, state string
	}{
		"starts it before the write": {"instances.setScheduling", func(s *stage) error { return s.StartVM(key) }, "rolled-back", "RUNNING"},
		"starts it after the write":  {"instances.start", func(s *stage) error { return s.StartVM(key) }, "moved", "RUNNING prod"},
		"sends it elsewhere":         {"instances.stop", func(s *stage) error { return s.EditVM(key, elsewhere) }, "incomplete", "RUNNING other"},
		"changes another field":      {"instances.stop", func(s *stage) error { return s.EditVM(key, `{"scheduling":{"automaticRestart":false}}`) }, "moved", "RUNNING prod"},
		"recreates it":               {"instances.start", func(s *stage) error { return s.RecreateVM(key) }, "incomplete", "RUNNING"},
		"deletes it":                 {"instances.start", func(s *stage) error { return s.DeleteVM(key) }, "incomplete", ""},
		"stops it before its turn":   {"instances.testIamPermissions", func(s *stage) error { return s.StopVM(key) }, "blocked", "TERMINATED"},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, "groups: [{name: prod, nodes: 1}, {name: other, nodes: 1}]\nvms: [{name: vm}]", func(s *stage) {
				s.when(core.Before, c.before, "vm", func() { s.Must(c.act(s)) })
				s.do(map[bool]int{true: 0, false: 4}[c.outcome == "moved"], "migrate vm --node-group prod").Gave("vm=" + c.outcome)
				if c.state == "" {
					return
				}
				if s.Is("vm", c.state); s.Named("vm").Stops > 1 {
					t.Error("it was stopped again")
				}
				if name == "changes another field" && !strings.Contains(string(s.Named("vm").Scheduling), `"automaticRestart":false`) {
					t.Error("the other's change was overwritten")
				}
			})
		})
	}
}

func TestSignals(t *testing.T) {
	t.Parallel()
	const world = prod + "vms: [{name: a}, {name: b}]"
	for _, signals := range [][]os.Signal{{os.Interrupt}, {syscall.SIGHUP}, {syscall.SIGTERM, syscall.SIGTERM, syscall.SIGHUP}} {
		t.Run(fmt.Sprint(signals), func(t *testing.T) {
			play(t, world, func(s *stage) {
				s.when(core.After, "instances.stop", "a", func() {
					for _, signal := range signals {
						s.signals <- signal
					}
				})
				s.do(130, "migrate a b --node-group prod").Gave("a=moved b=skipped")
				s.do(0, "resume").Gave("a=moved b=moved")
			})
		})
	}
	t.Run("a second Ctrl-C", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.After, "instances.stop", "a", func() { s.signals <- os.Interrupt; s.signals <- os.Interrupt })
			began := time.Now()
			s.do(5, "migrate a b --node-group prod").Gave("a=unknown b=skipped").Says("soletenant resume")
			if time.Since(began) > time.Second {
				t.Error("it did not leave at once")
			}
		})
	})
	t.Run("while planning", func(t *testing.T) {
		play(t, world, func(s *stage) {
			s.when(core.Before, "nodeGroups.listNodes", "", func() { s.signals <- os.Interrupt; time.Sleep(time.Millisecond) })
			s.do(130, "migrate a b --node-group prod")
			s.Wrote("", "")
		})
	})
}
