package livetest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	simulated "github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

const quickTiming = "timing: {stop: 20ms, start: 20ms, other: 20ms}\n"

// balancerWorld has what site.balancer and site.globalService create, since the simulator's load balancers are read-only.
const balancerWorld = `
instanceGroups: [{name: NAME, members: [NAME]}, {name: NAME-empty}]
endpointGroups: [{name: NAME-global, members: [NAME]}]
backendServices:
- {name: NAME, region: us-central1, backends: [{group: NAME}], interval: 1s, healthyThreshold: 1, unhealthyThreshold: 1}
- {name: NAME-global, backends: [{group: NAME-global}], unprobed: true}
targetPools: [{name: NAME, region: us-central1, members: [NAME], unprobed: true}]
`

var balancerWrite = regexp.MustCompile(
	`/(instanceGroups|networkEndpointGroups|healthChecks|backendServices|forwardingRules|firewalls|targetPools)` +
		`(/[^/]+)?(/addInstances|/attachNetworkEndpoints)?$`)

// balancerWrites takes the writes that the simulator does not, and only counts them.
type balancerWrites struct {
	simulator http.Handler
	existing  atomic.Int32
}

func (b *balancerWrites) ServeHTTP(w http.ResponseWriter, call *http.Request) {
	if call.Method == http.MethodGet || !balancerWrite.MatchString(call.URL.Path) {
		b.simulator.ServeHTTP(w, call)
		return
	}
	if call.Method == http.MethodDelete {
		b.existing.Add(-1)
	} else if isNew := balancerWrite.FindStringSubmatch(call.URL.Path)[2] == ""; isNew {
		b.existing.Add(1)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"kind": "compute#operation", "name": "balancer", "status": "DONE"}`)
}

// rehearsal serves a world with a site's load balancer, and gives its root and the site's name. otherVMs begins with a comma.
func rehearsal(t *testing.T, otherVMs, world string) (bed *testbed.Bed, root, name string) {
	checker, err := conformance.Load("compute/v0.beta", "monitoring/v3", "logging/v2")
	if err != nil {
		t.Fatal(err)
	}
	name = newName()
	bed = testbed.New(t, quickTiming+strings.ReplaceAll("vms: [{name: NAME}"+otherVMs+"]"+balancerWorld, "NAME", name)+world, nil)
	// The groups keep it as a member, for when the test has created it.
	if err := bed.DeleteVM(testbed.Key(name)); err != nil {
		t.Fatal(err)
	}
	writes := &balancerWrites{simulator: bed.Server}
	server := httptest.NewServer(checker.Handler(writes, func(err error) { t.Error(err) }))
	t.Cleanup(func() {
		server.Close()
		if left := writes.existing.Load(); left != 0 {
			t.Errorf("left behind: %d parts of the load balancer", left)
		}
	})
	bed.Env = append(bed.Env, computeOverride+"="+server.URL+"/compute/v1/")
	return bed, server.URL, name
}

func siteAt(ctx context.Context, t *testing.T, endpoint, name string) *site {
	api, err := compute.NewService(ctx, option.WithEndpoint(endpoint), option.WithHTTPClient(&http.Client{}))
	if err != nil {
		t.Fatal(err)
	}
	return newSite(ctx, api, sim.DefaultProject, sim.DefaultZone, name)
}

// simulatedSite fails the test if anything is left once later cleanups have run.
func simulatedSite(ctx context.Context, t *testing.T, world string) (*site, *testbed.Bed) {
	bed, root, name := rehearsal(t, "", world)
	s := siteAt(ctx, t, root+"/compute/v1/", name)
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
	t.Parallel()
	s, bed := simulatedSite(t.Context(), t, "")
	smokeTest(t, s, bed.Env)
}

// transcript stands in for a test whose words are the result.
type transcript struct {
	*testing.T
	said strings.Builder
}

func (r *transcript) Logf(format string, args ...any)   { fmt.Fprintf(&r.said, format+"\n", args...) }
func (r *transcript) Errorf(format string, args ...any) { r.Logf(format, args...) }

func TestTheAnswersFollowTheService(t *testing.T) {
	t.Parallel()
	for behaviour, answers := range map[string][]string{
		"": {"that nothing uses: no entry", "with no check: no entry", "no backend: status 400", "stopped: no entry", "begins afresh"},
		"uncheckedPoolHealth: healthy, unknownGroupHealth: 404, stoppedHealth: unhealthy, serialKeepsOldBoot: true": {
			"with no check: HEALTHY", "no backend: status 404", "stopped: UNHEALTHY", "still has the earlier boot",
		},
		"healthDelay: 5s": {"REFUTED: " + rowStoppedHealth},
	} {
		t.Run(behaviour, func(t *testing.T) {
			t.Parallel()
			s, _ := simulatedSite(t.Context(), t, "behaviour: {"+behaviour+"}")
			test := &transcript{T: t}
			s.create(test)
			s.awaitServing(test)
			s.askAboutStrangers(test)
			s.watchRestart(test)
			said := test.said.String()
			if strings.Contains(said, simulated.GuestSecret) {
				t.Fatal("serial output was printed")
			}
			for _, answer := range answers {
				if !strings.Contains(said, answer) {
					t.Errorf("%q is not in:\n%s", answer, said)
				}
			}
		})
	}
}

func TestRecordingKeepsNoNameOrSecret(t *testing.T) {
	t.Parallel()
	const bystander = `, {name: payroll-db, labels: {owner: ann}, tags: [hr-only], externalIPs: [ephemeral], metadata: {password: HUNTER}}`
	folder, ownName := t.TempDir(), ""
	t.Run("the run", func(t *testing.T) {
		bed, root, name := rehearsal(t, bystander, "")
		endpoint := record(t, root, folder).endpoint
		s := siteAt(t.Context(), t, endpoint, name)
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
	for _, secret := range []string{
		sim.DefaultProject, ownName, "payroll", "owner", `"ann"`, "hr-only", "password", "HUNTER", "198.18.", "10.128.", "@", "Bearer",
		simulated.GuestSecret, "startup scripts",
	} {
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
