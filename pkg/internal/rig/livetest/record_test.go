package livetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
)

const computeOverride = "CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE"

// exchange is one call and its reply, scrubbed. Headers, which hold the token, and queries are never kept.
type exchange struct {
	Number  int             `json:"number"`
	At      time.Time       `json:"at"`
	Seconds float64         `json:"seconds"`
	Call    string          `json:"call"`
	Sent    json.RawMessage `json:"sent,omitempty"`
	Status  int             `json:"status"`
	Reply   json.RawMessage `json:"reply,omitempty"`
}

// recorder stands on loopback between the API and both of its callers, the command and the test.
type recorder struct {
	// endpoint is where the callers are to send Compute's calls.
	endpoint string

	mu sync.Mutex
	scrubber
	exchanges []exchange
}

// record starts a recorder, which saves what it saw however the test ends.
func record(t *testing.T, api, folder string) *recorder {
	target, err := url.Parse(api)
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := &recorder{}
	server := httptest.NewServer(&httputil.ReverseProxy{Transport: r, Rewrite: func(call *httputil.ProxyRequest) {
		call.SetURL(target)
		// Without the caller's header, the transport unpacks replies by itself.
		call.Out.Header.Del("Accept-Encoding")
	}})
	r.endpoint = server.URL + "/compute/v1/"
	t.Cleanup(func() {
		server.Close()
		if err := r.save(folder); err != nil {
			t.Error(err)
		}
		t.Logf("saved %d replies in %s. Read them before you share them.\n%s", len(r.exchanges), folder, r.settled())
	})
	return r
}

// reread gives a body's bytes, and puts them back for its real reader.
func reread(body *io.ReadCloser) ([]byte, error) {
	if *body == nil {
		return nil, nil
	}
	content, err := io.ReadAll(*body)
	_ = (*body).Close()
	*body = io.NopCloser(bytes.NewReader(content))
	return content, err
}

func (r *recorder) RoundTrip(call *http.Request) (*http.Response, error) {
	began := time.Now()
	sent, err := reread(&call.Body)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultTransport.RoundTrip(call)
	if err != nil {
		return nil, err
	}
	reply, err := reread(&response.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.exchanges = append(r.exchanges, exchange{
		Number: len(r.exchanges) + 1, At: began.UTC(), Seconds: time.Since(began).Seconds(), Call: call.Method + " " + r.link(call.URL.Path),
		Sent: r.document(sent), Status: response.StatusCode, Reply: r.document(reply),
	})
	return response, err
}

func (r *recorder) save(folder string) error {
	var lines bytes.Buffer
	for _, e := range r.exchanges {
		if err := json.NewEncoder(&lines).Encode(e); err != nil {
			return err
		}
	}
	if err := os.WriteFile(filepath.Join(folder, "replies.jsonl"), lines.Bytes(), 0o600); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, "assumptions.txt"), []byte(r.settled()), 0o600)
}

// questions are the rows of docs/assumptions.md that the test's calls can answer.
var questions = []struct{ row, call, lookAt string }{
	{"What `listNodes` shows", `/listNodes$`, "instances, instanceConsumptionData and totalResources"},
	{"Whether operations can be searched by request id", `^GET .*/operations$`, "the last one, which asked for one clientOperationId and should hold one item"},
	{"Whether reads of a VM can lag behind a finished operation", `^GET .*/instances/[^/]+$`, "the status in the first read after each finished wait"},
	{"That every start changes `lastStartTimestamp`", `/start$`, "that field in the reads before and after"},
	{"Whether `wait` waits", `/wait$`, "seconds, and whether each status is DONE"},
	{"Whether a live move's operation ends before the migration does", `^PUT .*/instances/`, "whether the first listNodes after its wait has the VM"},
	{"Whether `testIamPermissions` answers for an address that does not exist", `/addresses/[^/]+/testIamPermissions$`, "the status, and the permissions"},
	{rowUnprobed, `/getHealth$`, "the target pool's, and the backend service's that was refused or is empty"},
	{rowStoppedHealth, `/backendServices/[^/]+/getHealth$`, "the times and states of those that follow each stop"},
	{rowOldOutput, `/serialPort$`, "next, before each stop and after each start"},
	{rowNoOutput, `/serialPort$`, "the status and reason while the VM is stopped, and just after its start"},
	{rowLabels, `/setLabels$`, "the status of each, and of its operation"},
}

// settled has a line for each question, with the replies that answer it.
func (r *recorder) settled() string {
	var out strings.Builder
	for _, question := range questions {
		var numbers []string
		pattern := regexp.MustCompile(question.call)
		for _, e := range r.exchanges {
			if pattern.MatchString(e.Call) {
				numbers = append(numbers, strconv.Itoa(e.Number))
			}
		}
		if len(numbers) == 0 {
			fmt.Fprintf(&out, "Not settled: %s. The test ended before that call.\n", question.row)
		} else {
			fmt.Fprintf(&out, "Settles: %s. In replies %s, look at %s.\n", question.row, text.List(numbers, 30), question.lookAt)
		}
	}
	return out.String()
}

// probe makes the reads that a move does not, only so that their replies are saved. A refusal is an answer too.
func (s *site) probe(t *testing.T) {
	ask := &compute.TestPermissionsRequest{Permissions: []string{"compute.addresses.create"}}
	if _, err := s.api.Addresses.TestIamPermissions(s.project, s.region, s.name, ask).Context(s.ctx).Do(); err != nil {
		t.Logf("the permission test on a missing address was refused: %v", err)
	}
	operations, err := s.api.ZoneOperations.List(s.project, s.zone).Context(s.ctx).Do()
	if err != nil {
		t.Fatal(err)
	}
	for _, operation := range operations.Items {
		if id := operation.ClientOperationId; id != "" {
			if _, err := s.api.ZoneOperations.List(s.project, s.zone).Filter(fmt.Sprintf("clientOperationId = %q", id)).Context(s.ctx).Do(); err != nil {
				t.Logf("the search by request id was refused: %v", err)
			}
			return
		}
	}
}
