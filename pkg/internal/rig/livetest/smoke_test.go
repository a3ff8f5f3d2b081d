// Package livetest is a smoke test for someone who has a Google Cloud project:
// see `make test-live`. Plain `go test` runs the same steps on the simulator.
package livetest

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
)

// standing is how the API, not our command, says that the VM is.
type standing struct {
	Status   string
	Affinity string
	Minimum  int64
	OnNode   bool
}

// smokeTest takes one VM onto a node, back, and onto it again live.
func smokeTest(t *testing.T, s *site, env []string) {
	binary, err := testbed.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	stateDir := t.TempDir()
	run := func(wantAction, wantOutcome string, args ...string) testbed.Entry {
		t.Helper()
		t.Logf("soletenant %s", strings.Join(args, " "))
		command := exec.CommandContext(s.ctx, binary, append(args, "--project", s.project, "--state-dir", stateDir, "--format=json", "--quiet")...)
		var stderr bytes.Buffer
		command.Env, command.Stderr = env, &stderr
		stdout, err := command.Output()
		var report testbed.Report
		if err != nil || json.Unmarshal(stdout, &report) != nil || len(report.Instances) != 1 {
			t.Fatalf("%v\n%s\n%s", err, stdout, &stderr)
		}
		vm := report.Instances[0]
		if vm.Action != wantAction || vm.Outcome != wantOutcome {
			t.Fatalf("action %q and outcome %q, want %q and %q:\n%s", vm.Action, vm.Outcome, wantAction, wantOutcome, stdout)
		}
		return vm
	}
	expect := func(want standing) {
		t.Helper()
		if diff := cmp.Diff(want, s.standing(t)); diff != "" {
			t.Fatalf("the VM (-want +got):\n%s", diff)
		}
	}

	s.create(t)
	vm, onSharedHosts := s.zone+"/"+s.name, standing{Status: "RUNNING"}

	run("restart", "", "plan", vm, "--node-group", s.name, "--min-node-cpu=2")
	expect(onSharedHosts)

	moved := run("restart", "moved", "migrate", vm, "--node-group", s.name, "--min-node-cpu=2")
	expect(standing{"RUNNING", s.name, 2, true})
	t.Logf("down for %.1f s; now on node %s, server %s", moved.DowntimeSeconds, moved.CurrentNode, moved.ServerID)
	run("restart", "moved", "verify")

	run("restart", "rolled-back", "rollback", "latest")
	expect(onSharedHosts)

	started := s.instance(t).LastStartTimestamp
	run("live", "moved", "migrate", vm, "--node-group", s.name, "--method=live")
	expect(standing{"RUNNING", s.name, 0, true})
	if again := s.instance(t).LastStartTimestamp; again != started {
		t.Errorf("the live move restarted the VM at %s", again)
	}
}
