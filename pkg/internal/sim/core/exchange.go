package core

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// reply is an answer, and what the network does to it.
type reply struct {
	status int
	body   []byte
	// contentType is empty for JSON.
	contentType string
	date        time.Time
	// mishap is empty, or one of Reset, LostReply and Truncated.
	mishap    FaultKind
	fromProxy bool
}

// exchange answers a request for both the handler and the in-memory transport.
func (s *Server) exchange(incoming *http.Request) reply {
	r, err := s.readRequest(incoming)
	if err != nil {
		return reply{mishap: Reset}
	}
	r.travel(incoming.Context())
	index := s.recordArrival(r)
	s.notify(index, Before)
	if incoming.Context().Err() != nil {
		return reply{mishap: Reset}
	}
	answer := s.respond(incoming.Context(), r)
	s.recordOutcome(index, r, answer)
	answer.date = time.Now().Add(r.api.ClockAhead)
	s.notify(index, After)
	r.travel(incoming.Context())
	return answer
}

// travel takes the time of one way, to the server or back.
func (r *Request) travel(ctx context.Context) {
	if r.api.Latency > 0 {
		pause(ctx, r.api.Latency/2, nil)
	}
}

func (s *Server) respond(ctx context.Context, r *Request) reply {
	s.Lock()
	fault := s.strike(r, FaultKind.strikesRequests)
	refused := s.admit(r)
	s.Unlock()

	r.fault = fault.Kind
	if fault.Kind == Hang && fault.Delay == 0 {
		<-ctx.Done()
	}
	if fault.Delay > 0 {
		pause(ctx, fault.Delay, nil)
	}
	if fault.Kind == Hang || fault.Kind == Reset {
		return reply{mishap: Reset}
	}
	if page, isProxys := proxyReplies[fault.Kind]; isProxys {
		page.fromProxy = true
		return page
	}
	if injected := fault.Kind.requestError(r); injected != nil {
		return injected.asReply()
	}

	answer, err := reply{}, refused
	if err == nil {
		answer, err = s.handle(ctx, r)
	}
	if err != nil {
		answer = AsRefusal(err).asReply()
	}
	answer.mishap = fault.Kind
	return answer
}

// pause returns after d, or sooner if the context ends or wake is closed.
func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
}

// admit makes the checks that all methods share.
func (s *Server) admit(r *Request) error {
	switch {
	case s.token != "" && r.token != s.token:
		return errUnauthenticated
	case r.route.handle == nil:
		return NotFoundError(r.Path)
	case s.Behaviour.APIDisabled, r.api.Name == "compute" && slices.Contains(s.Behaviour.ComputeDisabledIn, r.Project):
		disabled := apiDisabled(r.api, ProjectNumber(cmp.Or(s.Behaviour.DisabledConsumer, r.Project)))
		if s.Behaviour.DisabledLacksMetadata {
			disabled.metadata = nil
		}
		return disabled
	case strings.Contains(r.route.pattern, "{project}") && s.projects[r.Project] == nil:
		return NotFoundError("projects/" + r.Project)
	case r.Zone != "" && !slices.Contains(s.zones, r.Zone):
		return InvalidField("zone", r.Zone, "Unknown zone.")
	case r.Region != "" && len(s.ZonesIn(r.Region)) == 0:
		return InvalidField("region", r.Region, "Unknown region.")
	case slices.Contains(s.Behaviour.Unreachable, r.Zone):
		return serverFault(http.StatusServiceUnavailable)
	case r.route.permission != NoPermission && !s.Permitted(r, r.requiredPermission()):
		return forbidden(r.requiredPermission(), r.Resource())
	}
	return nil
}

func (s *Server) handle(ctx context.Context, r *Request) (reply, error) {
	if r.route.waits && !s.Behaviour.WaitReturnsAtOnce {
		s.awaitOperation(ctx, r)
	}
	result, err := s.dispatch(r)
	if err != nil {
		return reply{}, err
	}
	switch media, isMedia := result.(Media); {
	case isMedia && media.Type == "":
		return reply{status: http.StatusNoContent}, nil
	case isMedia:
		return reply{status: http.StatusOK, body: media.Content, contentType: media.Type}, nil
	}
	body := jsondoc.Encode(result)
	if fields := r.Query.Get("fields"); fields != "" {
		body, err = selectFields(body, fields)
	}
	return reply{status: http.StatusOK, body: body}, err
}

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

func (s *Server) dispatch(r *Request) (any, error) {
	s.Lock()
	defer s.Unlock()
	if id := r.requestID(); id != "" && r.route.write {
		if !uuidPattern.MatchString(id) || strings.Trim(id, "0-") == "" {
			return nil, InvalidField("requestId", id, "Must be a valid UUID, and not the zero UUID.")
		}
		if original := s.replays[replayKey(r.Project, id)]; original != nil {
			return original.Render(original), nil
		}
	}
	return r.route.handle(r)
}
