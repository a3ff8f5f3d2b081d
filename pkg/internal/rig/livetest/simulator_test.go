package livetest

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const quickTiming = "timing: {stop: 20ms, start: 20ms, other: 20ms}\n"

func siteAt(ctx context.Context, t *testing.T, endpoint string) *site {
	api, err := compute.NewService(ctx, option.WithEndpoint(endpoint), option.WithHTTPClient(&http.Client{}))
	if err != nil {
		t.Fatal(err)
	}
	return newSite(ctx, api, sim.DefaultProject, sim.DefaultZone)
}

// simulatedSite fails the test if anything is left once later cleanups have run.
func simulatedSite(ctx context.Context, t *testing.T, world string) (*site, *testbed.Bed) {
	checker, err := conformance.Load("compute/v0.beta")
	if err != nil {
		t.Fatal(err)
	}
	bed := testbed.New(t, quickTiming+world, checker)
	s := siteAt(ctx, t, bed.URL+"/compute/v1/")
	api := s.api
	t.Cleanup(func() {
		groups, err := api.NodeGroups.List(s.project, s.zone).Do()
		if err != nil {
			t.Fatal(err)
		}
		templates, err := api.NodeTemplates.List(s.project, s.region).Do()
		if err != nil {
			t.Fatal(err)
		}
		if vms := bed.VMs(); len(vms)+len(groups.Items)+len(templates.Items) > 0 {
			t.Errorf("left behind: %d VMs, %d node groups and %d templates", len(vms), len(groups.Items), len(templates.Items))
		}
	})
	return s, bed
}

func TestOnTheSimulator(t *testing.T) {
	s, bed := simulatedSite(t.Context(), t, "")
	smokeTest(t, s, bed.Env)
}

func TestRecordingKeepsNoNameOrSecret(t *testing.T) {
	const bystander = `vms: [{name: payroll-db, labels: {owner: ann}, tags: [hr-only], externalIPs: [ephemeral], metadata: {password: HUNTER}}]`
	folder, ownName := t.TempDir(), ""
	t.Run("the run", func(t *testing.T) {
		bed := testbed.New(t, quickTiming+bystander, nil)
		endpoint := record(t, bed.URL, folder).endpoint
		s := siteAt(t.Context(), t, endpoint)
		smokeTest(t, s, append(bed.Env, computeOverride+"="+endpoint))
		s.probe(t)
		if _, err := s.api.Instances.AggregatedList(s.project).Do(); err != nil {
			t.Fatal(err)
		}
		ownName = s.name
	})
	read := func(path ...string) string {
		content, err := os.ReadFile(filepath.Join(path...))
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	replies, settled := read(folder, "replies.jsonl"), read(folder, "assumptions.txt")
	for _, secret := range []string{sim.DefaultProject, ownName, "payroll", "owner", `"ann"`, "hr-only", "password", "HUNTER", "198.18.", "10.128.", "@", "Bearer"} {
		if at := strings.Index(replies, secret); at >= 0 {
			t.Errorf("the recording has %q in %s", secret, replies[max(0, at-80):at+len(secret)])
		}
	}
	for _, kept := range []string{`"status":"TERMINATED"`, `"minNodeCpus":2`, "machineTypes/" + machineType, "compute.googleapis.com/node-group-name"} {
		if !strings.Contains(replies, kept) {
			t.Errorf("the recording lacks %s", kept)
		}
	}
	manual := read("../../../../docs/assumptions.md")
	for _, question := range questions {
		if !strings.Contains(settled, "Settles: "+question.row) || !strings.Contains(manual, "| "+question.row) {
			t.Errorf("%q is not settled, or is no row of the manual:\n%s", question.row, settled)
		}
	}
}

// nodesBeingDeleted stands in for a test that is meant to fail.
type nodesBeingDeleted struct {
	*testing.T
	failure string
}

func (d *nodesBeingDeleted) Fatalf(format string, args ...any) {
	d.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func TestNothingIsLeftAfterAFailure(t *testing.T) {
	for _, c := range []struct{ name, faults, interruptAt, want string }{
		{name: "refused VM", faults: "{call: instances.insert, kind: op-internal-error}", want: "creating the VM"},
		{name: "lost reply and a busy group", want: "creating the node group",
			faults: "{call: zoneOperations.wait, kind: lost-reply, times: 1}, {call: nodeGroups.delete, kind: not-ready, times: 2}"},
		{name: "interrupt", interruptAt: "nodeGroups.insert", want: "stopped"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			s, bed := simulatedSite(ctx, t, "faults: ["+c.faults+"]")
			bed.OnCall(func(call core.Call, _ core.Phase) {
				if call.Method == c.interruptAt {
					interrupt()
				}
			})
			test, ended := &nodesBeingDeleted{T: t}, make(chan struct{})
			go func() {
				defer close(ended)
				s.create(test)
			}()
			if <-ended; !strings.Contains(test.failure, c.want) {
				t.Errorf("failed with %q, want %q", test.failure, c.want)
			}
		})
	}
}
