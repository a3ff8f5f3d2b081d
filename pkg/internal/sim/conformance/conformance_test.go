package conformance_test

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/soletenant/soletenant/pkg/internal/sim/conformance"
)

type handlerTransport struct{ http.Handler }

func (h handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	h.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func TestBothWrappersReportWhatBreaksTheAPI(t *testing.T) {
	checker, err := conformance.Load("container/v1")
	if err != nil {
		t.Fatal(err)
	}
	const (
		vm            = "/compute/v1/projects/p/zones/z/instances/vm"
		setScheduling = "POST " + vm + "/setScheduling"
		pool          = "/v1/projects/p/locations/l/clusters/c/nodePools/n"
	)
	for name, c := range map[string]struct {
		request, body, reply string
		status               int
		want                 string
	}{
		"valid":               {request: setScheduling + "?alt=json", body: `{"minNodeCpus":null,"nodeAffinities":[]}`, reply: `{"id":"1"}`},
		"future field":        {request: setScheduling, body: `{"futureKnob":{"a":1}}`},
		"valid error":         {request: "GET " + vm, status: 404, reply: `{"error":{"code":404,"message":"gone"}}`},
		"further API":         {request: "POST " + pool + ":setSize", body: `{"nodeCount":1}`},
		"further API's field": {request: "POST " + pool + ":setSize", body: `{"size":1}`, want: "has no field size"},
		"custom verb":         {request: "GET " + pool + ":explode", want: "no such method"},
		"path":                {request: "POST " + vm + "/halt", want: "no such method"},
		"verb":                {request: "GET " + vm + "/stop", want: "no such method"},
		"name":                {request: "GET " + vm + "_1", want: "not a valid instance"},
		"parameter":           {request: "POST " + vm + "/stop?force=true", want: "unknown parameter force"},
		"parameter's type":    {request: "POST " + vm + "/stop?discardLocalSsd=maybe", want: "cannot be"},
		"missing parameter":   {request: "POST " + vm + "/detachDisk", want: "deviceName is missing"},
		"needless body":       {request: "POST " + vm + "/stop", body: `{}`, want: "has no body"},
		"missing body":        {request: setScheduling, want: "not JSON"},
		"field":               {request: setScheduling, body: `{"minNodeCPUs":2}`, want: "has no field minNodeCPUs"},
		"type":                {request: setScheduling, body: `{"minNodeCpus":"2"}`, want: "not of type integer"},
		"enum":                {request: setScheduling, body: `{"nodeAffinities":[{"operator":"NOT"}]}`, want: `[0].operator is "NOT"`},
		"reply's type":        {request: "GET " + vm, reply: `{"id":1}`, want: "reply: Instance.id is 1"},
		"reply's map":         {request: "GET " + vm, reply: `{"labels":{"a":true}}`, want: "labels.a is true"},
		"error's shape":       {request: "GET " + vm, status: 500, reply: `{}`, want: "lacks a message"},
	} {
		t.Run(name, func(t *testing.T) {
			reply := cmp.Or(c.reply, "{}")
			server := http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if got, _ := io.ReadAll(req.Body); string(got) != c.body {
					t.Errorf("the server read %q", got)
				}
				w.WriteHeader(cmp.Or(c.status, http.StatusOK))
				_, _ = io.WriteString(w, reply)
			})
			var reported error
			report := func(err error) { reported = errors.Join(reported, err) }
			for side, transport := range map[string]http.RoundTripper{
				"Transport": checker.Transport(handlerTransport{server}, report),
				"Handler":   handlerTransport{checker.Handler(server, report)},
			} {
				reported = nil
				verb, target, _ := strings.Cut(c.request, " ")
				response, err := transport.RoundTrip(httptest.NewRequest(verb, target, strings.NewReader(c.body)))
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = response.Body.Close() }()
				if got, _ := io.ReadAll(response.Body); string(got) != reply {
					t.Errorf("%s: the client read %q", side, got)
				}
				if (reported == nil) != (c.want == "") || reported != nil && !strings.Contains(reported.Error(), c.want) {
					t.Errorf("%s reported %v, want %q", side, reported, c.want)
				}
			}
		})
	}
}

func TestLoadRefusesAnUnknownAPI(t *testing.T) {
	if _, err := conformance.Load("nonesuch/v1"); err == nil {
		t.Error("no error")
	}
}
