//go:build storage

// Package fakestorage holds the bucket backend to a Cloud Storage that others have
// written, fake-gcs-server. Its tests have the build tag "storage": run `make test-storage`.
package fakestorage

import (
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/rig/backendtest"
	"github.com/soletenant/soletenant/pkg/internal/rig/testbed"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/journal/bucket"
)

// serve starts the server on loopback with a bucket "team", and returns its endpoint.
func serve(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	backendtest.Must(t, err)
	address := listener.Addr().String()
	_, port, err := net.SplitHostPort(address)
	backendtest.Must(t, err, listener.Close())
	server := exec.Command(os.Getenv("FAKE_GCS_SERVER"), "-host", "127.0.0.1", "-port", port, "-scheme", "http", "-backend", "memory")
	server.Env = testbed.Isolated(t, t.TempDir())
	backendtest.Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	endpoint := "http://" + address + "/storage/v1/"
	for range 200 {
		var reply *http.Response
		if reply, err = http.Post(endpoint+"b?project=test", "application/json", strings.NewReader(`{"name": "team"}`)); err == nil {
			backendtest.Must(t, reply.Body.Close())
			return endpoint
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatal(err)
	return ""
}

func backend(t *testing.T, endpoint, prefix string, takeOver bool) journal.Backend {
	client, err := gcs.New(t.Context(), endpoint, &http.Client{}, "team")
	backendtest.Must(t, err)
	location := bucket.Location{Bucket: "team", Prefix: prefix + "/"}
	return bucket.New(bucket.Config{Location: location, Client: client, Holder: "a test", TakeOver: takeOver, Notice: func(string) {}})
}

func TestABucketIsABackend(t *testing.T) {
	endpoint := serve(t)
	backendtest.Run(t, func(t *testing.T, test func(*testing.T, backendtest.Place)) {
		prefix := rand.Text()
		test(t, func() journal.Backend { return backend(t, endpoint, prefix, false) })
	})
}

func TestATakeOverFences(t *testing.T) {
	endpoint := serve(t)
	former := backendtest.Create(t, backend(t, endpoint, "state", false), "a")
	usurper := backend(t, endpoint, "state", true)
	backendtest.Must(t, backendtest.Write(t, backendtest.Continue(t, usurper, "a"), "mine"))
	if err := backendtest.Write(t, former, "too late"); !journal.IsTakenOver(err) || backendtest.Content(t, usurper, "a") != "first\nmine\n" {
		t.Errorf("the former holder's write gives %v, and leaves %q", err, backendtest.Content(t, usurper, "a"))
	}
}

func TestTwoWavesAndARollback(t *testing.T) {
	binary, err := testbed.Build(t.TempDir())
	backendtest.Must(t, err)
	bed := testbed.New(t, `{groups: [{name: prod, nodes: 1}], vms: [{name: a, labels: {wave: "1"}}, {name: b, labels: {wave: "2"}}]}`, nil)
	bed.Env = append(bed.Env, "CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE="+serve(t), "SOLETENANT_STATE_DIR=gs://team/state")
	for _, step := range []struct{ line, outcomes string }{
		{"plan a b --node-group prod --wave-label wave --out plan.json", ""},
		{"apply plan.json --wave 1", "moved deferred"},
		{"apply plan.json --wave 2", "moved moved"},
		{"rollback plan.json", "rolled-back rolled-back"},
	} {
		output, err := bed.Command(binary, strings.Fields(step.line+" --quiet --format value(outcome)")...).Output()
		if got := strings.Join(strings.Fields(string(output)), " "); err != nil || got != step.outcomes {
			t.Fatalf("%s gives %q, %v", step.line, got, err)
		}
	}
}
