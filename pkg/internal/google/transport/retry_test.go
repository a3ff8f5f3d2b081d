package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

type fixedToken struct{}

func (fixedToken) Token(context.Context) (string, error)               { return "token", nil }
func (fixedToken) EnsureValidFor(context.Context, time.Duration) error { return nil }
func (fixedToken) Refused(string) bool                                 { return false }

// server answers with its statuses in turn, and then with the last for ever.
type server struct {
	statuses []int
	bodies   []string
	arrivals []time.Time
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	status := s.statuses[min(len(s.bodies), len(s.statuses)-1)]
	s.bodies, s.arrivals = append(s.bodies, string(body)), append(s.arrivals, time.Now())
	reply := `{"name":"x"}`
	if status != http.StatusOK {
		reply = fmt.Sprintf(`{"error":{"code":%d,"message":"no"}}`, status)
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(reply))}, err
}

func (s *server) caller(patience time.Duration) Caller {
	return Caller{Transport: &Transport{Credentials: fixedToken{}, Network: s}, Patience: patience}
}

// generated stands in for a call of a generated client.
type generated struct {
	client *http.Client
	ctx    context.Context
}

func (g generated) Context(ctx context.Context) generated { return generated{g.client, ctx} }

func (g generated) Do(...googleapi.CallOption) (status int, err error) {
	request, err := http.NewRequestWithContext(g.ctx, http.MethodPost, "http://localhost/", strings.NewReader("generated"))
	if err != nil {
		return 0, err
	}
	response, err := g.client.Do(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, errors.Join(googleapi.CheckResponse(response), response.Body.Close())
}

func send(t *testing.T, caller Caller, call Call) error {
	_, err := Do(t.Context(), caller, call, generated{client: caller.HTTPClient()})
	return err
}

func TestHowLongACallIsTried(t *testing.T) {
	for name, c := range map[string]struct {
		status         int
		kind           Kind
		patience, took time.Duration
		class          fleet.Class
		mayHaveApplied bool
	}{
		"a refusal":                  {400, Write, time.Hour, 0, fleet.Refused, false},
		"a fault, at a terminal":     {503, Read, 0, faultPatience, fleet.ServerFault, false},
		"a fault, in a run":          {503, Read, time.Hour, time.Hour, fleet.ServerFault, false},
		"a write that keeps failing": {503, Write, time.Hour, writePatience, fleet.ServerFault, true},
		"a rate limit":               {429, Write, 0, rateLimitPatience, fleet.RateLimited, false},
		"a token that stays refused": {401, Read, time.Hour, fixedTokenPatience, fleet.Unauthorized, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			caller, began := (&server{statuses: []int{c.status}}).caller(c.patience), time.Now()
			err := send(t, caller, Call{Kind: c.kind})
			took := time.Since(began)
			if fleet.ClassOf(err) != c.class || fleet.MayHaveApplied(err) != c.mayHaveApplied || took < c.took || took > c.took+10*time.Second || caller.IsRetrying() {
				t.Errorf("%s: %+v after %s", name, err, took)
			}
		})
	}
}

func TestEveryAttemptHasTheCallsOwnBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{statuses: []int{503, 200}}
		var reply json.RawMessage
		err := send(t, s.caller(0), Call{Kind: Write, Body: json.RawMessage("raw"), Reply: &reply})
		if err != nil || strings.Join(s.bodies, " ") != "raw raw" || string(reply) != `{"name":"x"}` {
			t.Errorf("sent %q, got %s, %v", s.bodies, reply, err)
		}
	})
}

func TestAVetoIsAskedBeforeEachAttempt(t *testing.T) {
	for status, mayHaveApplied := range map[int]bool{429: false, 503: true} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{statuses: []int{status}}
			err := send(t, s.caller(time.Hour), Call{Kind: Write, Veto: func(context.Context) error {
				if len(s.bodies) == 2 {
					return errors.New("no longer")
				}
				return nil
			}})
			if fleet.ClassOf(err) != fleet.Vetoed || fleet.MayHaveApplied(err) != mayHaveApplied || len(s.bodies) != 2 {
				t.Errorf("after %d of status %d: %+v", len(s.bodies), status, err)
			}
		})
	}
}

func TestTheBudgetHoldsInAnyMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{statuses: []int{200}}
		caller := s.caller(0)
		caller.Limit(3)
		for range 7 {
			if err := send(t, caller, Call{Kind: Read}); err != nil {
				t.Fatal(err)
			}
		}
		if took := s.arrivals[6].Sub(s.arrivals[0]); took != 2*time.Minute {
			t.Errorf("seven calls took %s", took)
		}
	})
}
