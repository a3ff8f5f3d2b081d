// Package livetest is a smoke test for someone who has a Google Cloud project:
// see `make test-live`. Plain `go test` runs the same steps on the simulator.
package livetest

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"slices"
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
	// Labels has their keys.
	Labels string
}

// checked is what the command says of a VM's partners, and of the checks after its start.
type checked struct {
	PartnerSets []struct{ Evidence string }
	Health      []struct{ Check, Result, Evidence string }
}

// smokeTest takes one VM onto a node, back, and onto it again live. Then it asks what those moves do not show.
func smokeTest(t *testing.T, s *site, env []string) {
	binary, err := testbed.Build(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	stateDir := t.TempDir()
	var latest struct{ Instances []checked }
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
		latest.Instances = nil
		if err := json.Unmarshal(stdout, &latest); err != nil {
			t.Fatal(err)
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

	expectChecksPassed := func() {
		t.Helper()
		var results []string
		for _, check := range latest.Instances[0].Health {
			t.Logf("%s %s: %s", check.Check, check.Result, check.Evidence)
			results = append(results, check.Check+" "+check.Result)
		}
		if want := []string{"boot passed", "load-balancer passed"}; !slices.Equal(results, want) {
			t.Errorf("the checks gave %q, want %q", results, want)
		}
	}

	s.create(t)
	s.awaitServing(t)
	vm, onSharedHosts := s.zone+"/"+s.name, standing{Status: "RUNNING", Labels: haLabel}

	run("restart", "", "plan", vm, "--node-group", s.name, "--min-node-cpu=2")
	expect(onSharedHosts)
	var evidence []string
	for _, set := range latest.Instances[0].PartnerSets {
		evidence = append(evidence, set.Evidence)
	}
	if want := []string{"backend service " + s.globalName(), "backend service " + s.name, "target pool " + s.name}; !slices.Equal(evidence, want) {
		t.Errorf("the plan found the sets %q, want %q", evidence, want)
	}

	moved := run("restart", "moved", "migrate", vm, "--node-group", s.name, "--min-node-cpu=2", "--ha-group-label", haLabel)
	expect(standing{"RUNNING", s.name, 2, true, haLabel + ",soletenant-ha-group"})
	expectChecksPassed()
	t.Logf("down for %.1f s; now on node %s, server %s", moved.DowntimeSeconds, moved.CurrentNode, moved.ServerID)
	run("restart", "moved", "verify")

	run("restart", "rolled-back", "rollback", "latest")
	expect(onSharedHosts)
	expectChecksPassed()

	started := s.instance(t).LastStartTimestamp
	run("live", "moved", "migrate", vm, "--node-group", s.name, "--method=live")
	expect(standing{"RUNNING", s.name, 0, true, haLabel})
	if again := s.instance(t).LastStartTimestamp; again != started {
		t.Errorf("the live move restarted the VM at %s", again)
	}

	s.askAboutStrangers(t)
	s.sendStaleLabels(t)
	s.watchRestart(t)
}
