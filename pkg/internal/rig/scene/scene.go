// Package scene lets a package test its rules from end to end, below the command line:
// it gives typed requests to the workflow, against the simulator and on virtual time.
package scene

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

var discovery = sync.OnceValues(func() (*conformance.Checker, error) {
	return conformance.Load("cloudbilling/v1", "cloudkms/v1", "compute/v0.beta", "monitoring/v3", "logging/v2", "cloudresourcemanager/v3")
})

// Stage is one simulated cloud, and a machine that works on it.
type Stage struct {
	testbed.Cloud
	Env     []string
	Network http.RoundTripper
	Guards  guard.List
	dir     string
}

// Play runs a scenario on a world that is described in YAML. Every call is held to Google's discovery documents.
func Play(t *testing.T, world string, scenario func(s *Stage)) {
	t.Helper()
	checker, err := discovery()
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		s := &Stage{Cloud: testbed.Cloud{Server: testbed.Simulate(t, testbed.Timed(world)), T: t}, dir: t.TempDir()}
		s.Env, s.Network = testbed.Variables("http://localhost", s.dir), checker.Transport(s.Transport(), func(err error) { t.Error(err) })
		scenario(s)
		testbed.RequireFaultsStruck(t, s.Server)
	})
}

// Command calls the workflow.
type Command func(context.Context, *workflow.Workflow, Request) (workflow.Result, error)

// Try runs a command as a new process would. An error, and all that the user is told, are in Stderr.
func (s *Stage) Try(ctx context.Context, command Command, asks ...Ask) (testbed.Outcome, error) {
	var told user
	request := Request{Options: workflow.RunOptions{Command: "test"}}
	request.Selection.Note = told.Log
	And(asks...)(&request)
	result, err := command(ctx, &workflow.Workflow{
		Cloud: google.Options{Env: s.lookUp, Network: s.Network, CacheDir: s.dir}, User: &told, Guards: s.Guards,
		State: workflow.State{Dir: s.dir, WrapFile: testbed.Unsynced},
	}, request)
	var document *report.Document
	switch {
	case result.Run != nil:
		document = report.Run(result.Run, report.RunOptions{Checks: result.Checks})
	case result.Audit != nil:
		document = report.Audit(result.Audit)
	case result.Plan != nil:
		document = report.Plan(result.Title, result.Plan)
	}
	var stdout strings.Builder
	if document != nil {
		s.Must(document.Write(&stdout, report.JSON, report.Screen{}))
	}
	return testbed.Outcome{Result: testbed.Result{Code: int(result.Verdict), Stdout: stdout.String(), Stderr: fmt.Sprintln(told.lines, err)}, T: s.T}, err
}

// Do is Try for a command that must end with the verdict.
func (s *Stage) Do(want workflow.Verdict, command Command, asks ...Ask) testbed.Outcome {
	s.T.Helper()
	outcome, err := s.Try(s.T.Context(), command, asks...)
	if err != nil || outcome.Code != int(want) {
		s.T.Fatalf("got verdict %d, want %d\n%s\n%s", outcome.Code, want, outcome.Stderr, outcome.Stdout)
	}
	return outcome
}

// Rejects is Try for a command that must find a mistake in its input.
func (s *Stage) Rejects(command Command, asks ...Ask) testbed.Outcome {
	s.T.Helper()
	outcome, err := s.Try(s.T.Context(), command, asks...)
	if !errors.As(err, new(*diag.InputError)) {
		s.T.Fatalf("got %v, want a mistake in the input", err)
	}
	return outcome
}

func (s *Stage) lookUp(name string) (value string, isSet bool) {
	for _, variable := range s.Env {
		if after, found := strings.CutPrefix(variable, name+"="); found {
			value, isSet = after, true
		}
	}
	return value, isSet
}

// user agrees to everything.
type user struct {
	workflow.User
	mu    sync.Mutex
	lines []string
}

func (u *user) Log(line string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lines = append(u.lines, line)
}

func (u *user) Notef(format string, args ...any)                 { u.Log(fmt.Sprintf(format, args...)) }
func (u *user) LogRoutine(line string)                           { u.Log(line) }
func (u *user) Reading(string)                                   {}
func (u *user) Opened(*journal.Run)                              {}
func (u *user) Approve(context.Context, workflow.Question) error { return nil }
func (u *user) Watch(*journal.Run, journal.Session, time.Time) func(journal.Record, journal.Track) {
	return nil
}
