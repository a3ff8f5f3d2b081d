// Package testbed sets real processes up against the simulator, on loopback,
// where nothing can find real credentials or reach a metadata server. It is for
// tests only.
package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim"
	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
)

// HostName is what the command takes for its machine's name in tests, so that they end the same on every machine.
const HostName = "test-runner"

// Build compiles the command into a folder, and returns its path.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "soletenant")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	const module = "github.com/soletenant/soletenant"
	pretendHost := "-X " + module + "/pkg/cli.pretendedHost=" + HostName
	output, err := exec.Command("go", "build", "-ldflags", pretendHost, "-o", binary, module+"/cmd/soletenant").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return binary, nil
}

// Bed is a served simulator, and an environment that points at it.
type Bed struct {
	*sim.Server
	t testing.TB
	// URL is the server's root.
	URL string
	// Dir is the working folder, and holds the home and state folders.
	Dir string
	// Env has a PATH with no gcloud on it. Later entries replace earlier ones.
	Env []string
}

// New serves a world that is described in YAML. If a checker is given, every
// request and reply is held to Google's discovery documents.
func New(t testing.TB, world string, checker *conformance.Checker) *Bed {
	t.Helper()
	bed := &Bed{Server: Simulate(t, world), t: t, Dir: t.TempDir()}
	t.Cleanup(func() { RequireFaultsStruck(t, bed.Server) })
	var handler http.Handler = bed.Server
	if checker != nil {
		handler = checker.Handler(handler, func(err error) { t.Error(err) })
	}
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	bed.URL = server.URL
	bed.Env = append(Isolated(t, bed.Dir), Variables(server.URL, bed.Dir)...)
	return bed
}

// Simulate builds a simulator from a world in YAML.
func Simulate(t testing.TB, world string) *sim.Server {
	t.Helper()
	parsed, err := sim.ParseWorld([]byte(world))
	if err != nil {
		t.Fatal(err)
	}
	server, err := sim.New(parsed)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// RequireFaultsStruck fails a test that has scripted a fault which never struck, and so has not tested what it says.
func RequireFaultsStruck(t testing.TB, server *sim.Server) {
	t.Helper()
	for _, fault := range server.UnusedFaults() {
		t.Errorf("this fault never struck: %+v", fault)
	}
}

// Variables point the command at a simulator, and keep its files under dir.
func Variables(url, dir string) []string {
	return append(sim.Variables(url, sim.DefaultProject, Token),
		"HOME="+filepath.Join(dir, "home"), "CLOUDSDK_CONFIG="+filepath.Join(dir, "gcloud"), "SOLETENANT_STATE_DIR="+filepath.Join(dir, "state"))
}

// Token is the access token that Variables give.
const Token = "secret-test-token"

// Isolated returns variables that send every stray request, and every look for a
// metadata server, to a listener that refuses it. Only a look for default
// credentials is expected; any other request fails the test.
func Isolated(t testing.TB, dir string) []string {
	t.Helper()
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.UserAgent(), "gcloud-golang") {
			t.Errorf("a stray request: %s %s%s", r.Method, r.Host, r.URL.Path)
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(refuser.Close)
	// Hooks need a few programs, but the system's folders may hold a real gcloud.
	bin := filepath.Join(dir, "bin")
	for _, folder := range []string{bin, filepath.Join(dir, "home"), filepath.Join(dir, "gcloud")} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, program := range []string{"sh", "cat", "sleep", "head", "touch"} {
		if path, err := exec.LookPath(program); err == nil {
			_ = os.Symlink(path, filepath.Join(bin, program))
		}
	}
	host := strings.TrimPrefix(refuser.URL, "http://")
	env := []string{"PATH=" + bin, "NO_PROXY=127.0.0.1", "no_proxy=127.0.0.1"}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"="+refuser.URL)
	}
	return append(env, "GCE_METADATA_HOST="+host, "GCE_METADATA_ROOT="+host, "GCE_METADATA_IP="+host)
}

// Command prepares a program to run in the bed.
func (b *Bed) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env, command.Dir = b.Env, b.Dir
	return command
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs a program to its end, and fails the test unless it exits with the code.
func (b *Bed) Run(code int, program string, args ...string) Result {
	b.t.Helper()
	var stdout, stderr bytes.Buffer
	command := b.Command(program, args...)
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		b.t.Fatal(err)
	}
	result := Result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	if result.Code != code {
		b.t.Fatalf("%s %q: exit %d, want %d\n%s\n%s", filepath.Base(program), args, result.Code, code, result.Stdout, result.Stderr)
	}
	return result
}

// Key is the simulator's key for a VM in the default project and zone.
func Key(name string) string { return sim.DefaultProject + "/" + sim.DefaultZone + "/" + name }
