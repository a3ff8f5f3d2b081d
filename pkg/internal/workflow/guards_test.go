package workflow_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/scene"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// recorder is a guard that notes its calls, and fails those that it is told to.
type recorder struct {
	mu    sync.Mutex
	calls []string
	// act is given each call, as it is noted.
	act func(call string) error
}

func (r *recorder) guard() guard.List {
	at := func(moment journal.Moment) guard.Call {
		return func(_ context.Context, about guard.Details) (guard.Report, error) {
			call := strings.TrimSpace(fmt.Sprint(moment, " ", about.VM.Name, " ", about.Outcome))
			r.mu.Lock()
			defer r.mu.Unlock()
			r.calls = append(r.calls, call)
			if r.act == nil {
				return guard.Report{}, nil
			}
			return guard.Report{}, r.act(call)
		}
	}
	return guard.List{{Name: journal.PreStop, Before: at(journal.Before), After: at(journal.After), Undo: at(journal.Undo)}}
}

// was checks the calls since it was last asked.
func (r *recorder) was(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(r.calls, ", "); got != want {
		t.Errorf("the calls were %q, want %q", got, want)
	}
	r.calls = nil
}

func failing(failed string) func(string) error {
	return func(call string) error {
		if call == failed {
			return errors.New("it failed")
		}
		return nil
	}
}

func TestAGuardIsUndoneHoweverTheMoveEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		faults, fails string
		verdict       workflow.Verdict
		calls         string
	}{
		"moved":           {"", "", workflow.AsAsked, "before a, after a, undo a moved"},
		"not prepared":    {"", "before a", workflow.NotAsAsked, "before a, undo a failed"},
		"not stopped":     {"faults: [{call: instances.stop, kind: forbidden}]", "", workflow.NotAsAsked, "before a, undo a failed"},
		"failed to start": {"faults: [{kind: no-feasible-nodes, when: on-node}]", "", workflow.NotAsAsked, "before a, after a, undo a rolled-back"},
	} {
		t.Run(name, func(t *testing.T) {
			scene.Play(t, prod+"vms: [{name: a}]\n"+c.faults, func(s *scene.Stage) {
				r := &recorder{act: failing(c.fails)}
				s.Guards = r.guard()
				s.Do(c.verdict, scene.Migrate, scene.To("prod"))
				r.was(t, c.calls)
			})
		})
	}
}

func TestAVMThatFailsAGuardsCheckIsPutBack(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: a}, {name: b}]", func(s *scene.Stage) {
		s.Guards = guard.List{{Name: journal.HealthCheck, After: func(_ context.Context, about guard.Details) (guard.Report, error) {
			if about.VM.SoleTenant() {
				return guard.Report{}, errors.New("it does not serve")
			}
			return guard.Report{}, nil
		}}}
		s.Do(workflow.NotAsAsked, scene.Migrate, scene.To("prod")).Gave("a=rolled-back b=skipped").Says("it does not serve")
		s.Is("a", "RUNNING")
	})
}

func TestAnUndoIsOwedAfterACrashAndWaitsForTheRescue(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: a}]", func(s *scene.Stage) {
		ctx, crash := context.WithCancel(s.T.Context())
		r := &recorder{}
		s.Guards = r.guard()
		s.OnCall(func(call core.Call, phase core.Phase) {
			if call.Method == "instances.setScheduling" && phase == core.Before {
				crash()
			}
		})
		if outcome, _ := s.Try(ctx, scene.Migrate, scene.To("prod")); outcome.Code != int(workflow.Stranded) {
			t.Fatalf("the crash left verdict %d", outcome.Code)
		}
		r.was(t, "before a")
		s.OnCall(nil)
		r.act = func(string) error {
			s.Is("a", "RUNNING prod")
			return nil
		}
		s.Do(workflow.AsAsked, scene.Resume).Gave("a=moved")
		r.was(t, "after a, undo a moved")
		s.Do(workflow.AsAsked, scene.Resume)
		r.was(t, "")
	})
}

func TestAnUndoThatFailsStaysOwed(t *testing.T) {
	t.Parallel()
	scene.Play(t, prod+"vms: [{name: a}]", func(s *scene.Stage) {
		r := &recorder{act: failing("undo a moved")}
		s.Guards = r.guard()
		outcome, _ := s.Try(s.T.Context(), scene.Migrate, scene.To("prod"))
		if state := outcome.Says("it is still owed").Report(t).State; state != "unfinished" {
			t.Errorf("the run is %s", state)
		}
		r.calls, r.act = nil, nil
		if state := s.Do(workflow.AsAsked, scene.Resume).Report(t).State; state != "finished" {
			t.Errorf("after resume the run is %s", state)
		}
		r.was(t, "undo a moved")
	})
}
