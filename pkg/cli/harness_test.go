package cli

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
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
	discovery, err = conformance.Load(
		"container/v1", "cloudbilling/v1", "storage/v1", "cloudkms/v1", "compute/v0.beta", "container/v1beta1",
		"monitoring/v3", "logging/v2", "cloudresourcemanager/v3")
	if err != nil {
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
	testbed.Cloud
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
	// prod is a group of two empty n2 nodes.
	prod = "groups: [{name: prod, nodes: 2, overcommit: true}]\n"
)

// play runs a scenario on a world that is described in YAML.
func play(t *testing.T, world string, scenario func(s *stage)) {
	t.Helper()

	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, testbed.Simulate(t, testbed.Timed(world)))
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
		Cloud: testbed.Cloud{Server: server, T: t}, t: t, dir: dir, env: testbed.Variables("http://localhost", dir), shell: guard.SystemShell,
		transport:   discovery.Transport(server.Transport(), func(err error) { t.Error(err) }),
		wrapJournal: testbed.Unsynced,
		script:      &script{awaited: map[string]int{}},
	}
}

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

type result = testbed.Outcome

// try runs a command line. Arguments that contain spaces follow it.
func (s *stage) try(line string, more ...string) result {
	var stdout, stderr lockedBuffer
	s.signals = make(chan os.Signal, 4)
	code := run(system{
		args: append(strings.Fields(strings.ReplaceAll(line, "$DIR", s.dir)), more...), environ: s.env, stdin: strings.NewReader(s.stdin),
		stdout: &stdout, stderr: &stderr, signals: s.signals, transport: s.transport, wrapJournal: s.wrapJournal, kubectl: s.kubectl, shell: s.shell, host: s.host,
	})
	return result{Result: testbed.Result{Code: int(code), Stdout: stdout.String(), Stderr: stderr.String()}, T: s.t}
}

// run is try for a command that must end with the given code.
func (s *stage) run(code int, line string, more ...string) result {
	s.t.Helper()
	r := s.try(line, more...)
	if r.Code != code {
		s.t.Fatalf("%s: exit %d, want %d\n%s", line, r.Code, code, summary(r))
	}
	return r
}

// do runs a command without asking, for its JSON.
func (s *stage) do(code int, line string, more ...string) result {
	s.t.Helper()
	return s.run(code, line+" --quiet --format json", more...)
}

func (s *stage) write(name, content string) {
	s.Must(os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600))
}

func (s *stage) read(name string) string {
	content, err := os.ReadFile(filepath.Join(s.dir, name))
	s.Must(err)
	return string(content)
}

// settle lets every operation that has been accepted end.
func (s *stage) settle() { time.Sleep(time.Until(s.Idle()) + time.Second) }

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
func summary(r result) string {
	if strings.HasPrefix(r.Stdout, "{\n") && !strings.Contains(r.Stdout, `"runId"`) {
		return fmt.Sprintf("%+v\n%s", r.Entries(), r.Stderr)
	}
	return r.Stderr
}
