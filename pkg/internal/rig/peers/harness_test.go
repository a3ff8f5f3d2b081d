//go:build peers

// Package peers holds the built command and the simulator to real gcloud and
// real OpenTofu, wholly on loopback. PEERS names the conda prefix that has
// them; `make test-peers` installs it.
package peers

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/sim"
)

var (
	prefix = os.Getenv("PEERS")
	binary string
	// bytecode is shared, since gcloud is several times slower with a cold cache.
	bytecode string
)

func TestMain(m *testing.M) {
	if err := runAll(m); err != nil {
		log.Fatal(err)
	}
}

func runAll(m *testing.M) error {
	if !filepath.IsAbs(prefix) {
		return errors.New("set PEERS to the absolute path of a prefix with gcloud and OpenTofu, or run `make test-peers`")
	}
	dir, err := os.MkdirTemp("", "peers")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	bytecode = filepath.Join(dir, "bytecode")
	if binary, err = testbed.Build(dir); err == nil {
		m.Run()
	}
	return err
}

// bed is a simulator with our command and both peers pointed at it.
type bed struct {
	*testbed.Bed
	t testing.TB
}

func newBed(t testing.TB, world string) *bed {
	t.Helper()
	b := &bed{testbed.New(t, world, nil), t}
	b.refuseEverythingElse()
	b.Env = append(b.Env,
		"TMPDIR="+shortTempDir(t),
		"CLOUDSDK_CORE_CHECK_GCE_METADATA=false",
		"CLOUDSDK_CORE_DISABLE_USAGE_REPORTING=true",
		"CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK=true",
		"CLOUDSDK_CORE_DISABLE_PROMPTS=1",
		"CLOUDSDK_SURVEY_DISABLE_PROMPTS=true",
		"PYTHONPYCACHEPREFIX="+bytecode,
		"CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color",
		"TF_CLI_CONFIG_FILE="+b.write("empty.tfrc", ""),
		// Without this the provider's search for credentials falls through to the metadata server.
		"GOOGLE_APPLICATION_CREDENTIALS="+filepath.Join(b.Dir, "does-not-exist.json"),
	)
	// Without this gcloud probes the metadata server, whatever its settings say.
	b.write("gcloud/gce", "False")

	b.putOnPath(filepath.Join(prefix, "bin", "gcloud"))
	for _, program := range []string{"readlink", "dirname", "uname", "xargs"} {
		path, err := exec.LookPath(program)
		b.must(err)
		b.putOnPath(path)
	}
	return b
}

// refuseEverythingElse is stricter than the testbed, which tolerates a look for credentials.
func (b *bed) refuseEverythingElse() {
	refuser := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.t.Errorf("a stray request from %q: %s %s%s", r.UserAgent(), r.Method, r.Host, r.URL.Path)
		w.WriteHeader(http.StatusForbidden)
	}))
	b.t.Cleanup(refuser.Close)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		b.Env = append(b.Env, name+"="+refuser.URL)
	}
	for _, name := range []string{"GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"} {
		b.Env = append(b.Env, fmt.Sprintf("%s=%s", name, refuser.Listener.Addr()))
	}
}

// shortTempDir leaves out the test's name, which would make the path of the provider's socket too long.
func shortTempDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "peer")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (b *bed) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *bed) putOnPath(program string) {
	if err := os.Symlink(program, filepath.Join(b.Dir, "bin", filepath.Base(program))); !errors.Is(err, os.ErrExist) {
		b.must(err)
	}
}

func (b *bed) write(name, content string) (path string) {
	path = filepath.Join(b.Dir, name)
	b.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (b *bed) ours(code int, args ...string) testbed.Result {
	b.t.Helper()
	return b.Run(code, binary, args...)
}

// instances runs `gcloud compute instances`, and returns what it prints.
func (b *bed) instances(args ...string) string {
	b.t.Helper()
	return b.Run(0, filepath.Join(prefix, "bin", "gcloud"), append([]string{"compute", "instances"}, args...)...).Stdout
}

func (b *bed) shell(code int, script string) {
	b.t.Helper()
	b.Run(code, "sh", "-ec", script)
}

const inZone = "--zone=" + sim.DefaultZone
