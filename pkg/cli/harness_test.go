package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/soletenant/soletenant/pkg/internal/google/kube"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal/folder"
	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// discovery holds every request and reply of the tests to Google's discovery documents.
var discovery *conformance.Checker

// suite loads the discovery documents only in the test process itself, not in
// the copies of it that scripts run as the command.
type suite struct{ *testing.M }

func (s suite) Run() int {
	var err error
	if discovery, err = conformance.Load("container/v1", "cloudbilling/v1", "storage/v1", "cloudkms/v1", "compute/v0.beta", "container/v1beta1"); err != nil {
		fmt.Println(err)
		return 1
	}
	return s.M.Run()
}

func TestMain(m *testing.M) {
	testscript.Main(suite{m}, map[string]func(){"soletenant": func() {
		pretendedHost = testbed.HostName
		os.Exit(Main())
	}})
}

// stage runs commands in this process against a simulator, on virtual time.
type stage struct {
	*sim.Server
	t           *testing.T
	dir         string
	env         []string
	stdin       string
	transport   http.RoundTripper
	wrapJournal func(*os.File) folder.File
	kubectl     kube.Runner
	shell       guard.Shell
	signals     chan os.Signal
	host        fleet.Host
	inBucket    bool
	script      *script
}

const (
	realisticTiming = "timing: {stop: 50s, setScheduling: 1s, start: 10s, update: 30s, other: 2s, replace: 40s}\n"
	// prod is a group of two empty n2 nodes.
	prod = "groups: [{name: prod, nodes: 2, overcommit: true}]\n"
)

// play runs a scenario on a world that is described in YAML.
func play(t *testing.T, world string, scenario func(s *stage)) {
	t.Helper()
	if !strings.Contains(world, "timing:") {
		world = realisticTiming + world
	}
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, testbed.Simulate(t, world))
		if strings.Contains(world, withBucket) {
			s.useBucket()
		}
		scenario(s)
		s.requireScriptWasPlayed()
	})
}

// script has what a test has arranged to go wrong, besides the simulator's faults. Copies of a stage share it.
type script struct {
	mu sync.Mutex
	// awaited counts the acts that wait for a call, by that call.
	awaited    map[string]int
	isOptional bool
}

func (c *script) await(call string, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.awaited[call] += change
}

// faultsAreOptional is for a test whose faults are drawn at random, or whose command may be killed before them.
func (s *stage) faultsAreOptional() { s.script.isOptional = true }

func (s *stage) requireScriptWasPlayed() {
	s.t.Helper()
	if s.script.isOptional {
		return
	}
	testbed.RequireFaultsStruck(s.t, s.Server)
	s.script.mu.Lock()
	defer s.script.mu.Unlock()
	for call, acts := range s.script.awaited {
		if acts > 0 {
			s.t.Errorf("this call never came: %s", call)
		}
	}
}

func newStage(t *testing.T, server *sim.Server) *stage {
	dir := t.TempDir()
	return &stage{
		Server: server, t: t, dir: dir, env: testbed.Variables("http://localhost", dir), shell: guard.SystemShell,
		transport:   discovery.Transport(server.Transport(), func(err error) { t.Error(err) }),
		wrapJournal: func(file *os.File) folder.File { return unsynced{file} },
		script:      &script{awaited: map[string]int{}},
	}
}

// unsynced spares the tests the wait for a real disk.
type unsynced struct{ *os.File }

func (unsynced) Sync() error { return nil }

type lockedBuffer struct {
	mu sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) WriteString(s string) (int, error) { return b.Write([]byte(s)) }

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Buffer.String()
}

// result is how a command ended.
type result struct {
	testbed.Result
	t *testing.T
}

// try runs a command line. Arguments that contain spaces follow it.
func (s *stage) try(line string, more ...string) result {
	var stdout, stderr lockedBuffer
	s.signals = make(chan os.Signal, 4)
	code := run(system{
		args: append(strings.Fields(strings.ReplaceAll(line, "$DIR", s.dir)), more...), environ: s.env, stdin: strings.NewReader(s.stdin),
		stdout: &stdout, stderr: &stderr, signals: s.signals, transport: s.transport, wrapJournal: s.wrapJournal, kubectl: s.kubectl, shell: s.shell, host: s.host,
	})
	return result{testbed.Result{Code: int(code), Stdout: stdout.String(), Stderr: stderr.String()}, s.t}
}

// run is try for a command that must end with the given code.
func (s *stage) run(code int, line string, more ...string) result {
	s.t.Helper()
	r := s.try(line, more...)
	if r.Code != code {
		s.t.Fatalf("%s: exit %d, want %d\n%s", line, r.Code, code, r.summary())
	}
	return r
}

// do runs a command without asking, for its JSON.
func (s *stage) do(code int, line string, more ...string) result {
	s.t.Helper()
	return s.run(code, line+" --quiet --format json", more...)
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *stage) write(name, content string) {
	s.must(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func (s *stage) read(name string) string {
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	s.must(err)
	return string(content)
}

// settle lets every operation that has been accepted end.
func (s *stage) settle() { time.Sleep(time.Until(s.Idle()) + time.Second) }

func (s *stage) vm(name string) compute.VMState {
	s.t.Helper()
	vms := s.VMs()
	at := slices.IndexFunc(vms, func(vm compute.VMState) bool { return vm.Name == name })
	if at < 0 {
		s.t.Fatalf("there is no VM %s", name)
	}
	return vms[at]
}

// is checks a VM's power state, the group that its affinity names, and its minimum.
func (s *stage) is(name, want string) {
	s.t.Helper()
	vm := s.vm(name)
	got := string(vm.Status)
	for _, affinity := range vm.Affinities {
		got += " " + strings.Join(affinity.Values, ",")
	}
	if vm.MinNodeCpus > 0 {
		got += fmt.Sprint(" min ", vm.MinNodeCpus)
	}
	if got != want {
		s.t.Errorf("%s is %q, want %q", name, got, want)
	}
}

// writes lists the write calls, about one VM or with "" about all.
func (s *stage) writes(name string) []core.Call {
	return slices.DeleteFunc(s.Calls(), func(c core.Call) bool { return !c.Write || !strings.HasSuffix(c.VM, "/"+name) && name != "" })
}

func (s *stage) wrote(name, want string) {
	s.t.Helper()
	var methods []string
	for _, call := range s.writes(name) {
		methods = append(methods, strings.TrimPrefix(call.Method, "instances."))
	}
	if got := strings.Join(methods, " "); got != want {
		s.t.Errorf("writes to %q: %q, want %q", name, got, want)
	}
}

// when acts once, at a moment of the first call of a method about a VM.
func (s *stage) when(phase core.Phase, method, name string, act func()) {
	var once sync.Once
	awaited := fmt.Sprint(phase, " ", method, " ", name)
	s.script.await(awaited, 1)
	s.OnCall(func(call core.Call, now core.Phase) {
		if now == phase && call.Method == method && strings.HasSuffix(call.VM, name) {
			once.Do(func() {
				s.script.await(awaited, -1)
				act()
			})
		}
	})
}

// summary is what helps most when a command ends unexpectedly.
func (r result) summary() string {
	if strings.HasPrefix(r.Stdout, "{\n") && !strings.Contains(r.Stdout, `"runId"`) {
		return fmt.Sprintf("%+v\n%s", r.entries(), r.Stderr)
	}
	return r.Stderr
}

func (r result) entries() []testbed.Entry {
	r.t.Helper()
	report := r.Report(r.t)
	return slices.Concat(report.Instances, report.InstanceTemplates, report.InstanceGroups, report.NodePools)
}

func (r result) entry(name string) testbed.Entry {
	r.t.Helper()
	entries := r.entries()
	at := slices.IndexFunc(entries, func(e testbed.Entry) bool { return e.Name == name })
	if at < 0 {
		r.t.Fatalf("%s is not in:\n%s", name, r.Stdout)
	}
	return entries[at]
}

// gave checks every entry's outcome, or in a plan its action, in order of name.
func (r result) gave(want string) result {
	r.t.Helper()
	var got []string
	for _, e := range r.entries() {
		got = append(got, e.Name+"="+cmp.Or(e.Outcome, e.Action))
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		r.t.Errorf("got  %s\nwant %s\n%s", strings.Join(got, " "), want, r.Stderr)
	}
	return r
}

// found checks an entry's blockers and warnings, as "code" and "code?".
func (r result) found(name, want string) result {
	r.t.Helper()
	var got []string
	for _, f := range r.entry(name).Findings {
		if suffix, shown := map[string]string{"blocker": "", "warning": "?"}[f.Severity]; shown {
			got = append(got, f.Code+suffix)
		}
	}
	if slices.Sort(got); strings.Join(slices.Compact(got), " ") != want {
		r.t.Errorf("%s has findings %q, want %q: %+v", name, got, want, r.entry(name).Findings)
	}
	return r
}

// says checks that the output has each phrase, however it is wrapped.
func (r result) says(phrases ...string) result {
	r.t.Helper()
	all := strings.Join(strings.Fields(r.Stdout+" "+r.Stderr), " ")
	for _, phrase := range phrases {
		if !strings.Contains(all, phrase) {
			r.t.Errorf("the output lacks %q:\n%s\n%s", phrase, r.Stdout, r.Stderr)
		}
	}
	return r
}

func (r result) count(verdict string) int {
	r.t.Helper()
	return len(slices.DeleteFunc(r.entries(), func(e testbed.Entry) bool { return cmp.Or(e.Outcome, e.Action) != verdict }))
}

// mostDownAtOnce is how many of the VMs were ever down together.
func mostDownAtOnce(vms ...compute.VMState) (most int) {
	var outages []compute.Outage
	for _, vm := range vms {
		outages = append(outages, vm.Outages...)
	}
	for _, moment := range outages {
		down := slices.DeleteFunc(slices.Clone(outages), func(o compute.Outage) bool {
			return o.From.After(moment.From) || !o.To.IsZero() && !o.To.After(moment.From)
		})
		most = max(most, len(down))
	}
	return most
}
