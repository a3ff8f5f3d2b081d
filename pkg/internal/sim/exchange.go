package sim

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

// reply is an answer, and what the network does to it.
type reply struct {
	status int
	body   []byte
	// mishap is empty, or one of Reset, LostReply and Truncated.
	mishap FaultKind
}

// exchange answers a request for both the handler and the in-memory transport.
func (s *Server) exchange(incoming *http.Request) reply {
	r, err := readRequest(incoming)
	if err != nil {
		return reply{mishap: Reset}
	}
	index := s.recordArrival(r)
	s.notify(index, Before)
	if incoming.Context().Err() != nil {
		return reply{mishap: Reset}
	}
	answer := s.respond(incoming.Context(), r)
	s.recordOutcome(index, r, answer)
	s.notify(index, After)
	return answer
}

func readRequest(incoming *http.Request) (*request, error) {
	r := &request{
		path:  strings.TrimPrefix(strings.TrimPrefix(incoming.URL.Path, "/compute/v1/"), "/v1/"),
		query: incoming.URL.Query(),
		token: strings.TrimPrefix(incoming.Header.Get("Authorization"), "Bearer "),
	}
	r.route, r.pathValues = matchRoute(incoming.Method, incoming.URL.Path)
	if incoming.Body == nil {
		return r, nil
	}
	var err error
	r.body, err = io.ReadAll(incoming.Body)
	return r, err
}

func (s *Server) respond(ctx context.Context, r *request) reply {
	s.lock()
	fault := s.strike(r, FaultKind.strikesRequests)
	refused := s.admit(r)
	s.mu.Unlock()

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
	if injected := fault.Kind.requestError(r); injected != nil {
		return injected.asReply()
	}

	answer, err := reply{}, refused
	if err == nil {
		answer, err = s.handle(ctx, r)
	}
	if err != nil {
		answer = asRefusal(err).asReply()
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
func (s *Server) admit(r *request) error {
	switch {
	case s.token != "" && r.token != s.token:
		return errUnauthenticated
	case r.route.handle == nil:
		return notFound(r.path)
	case s.behaviour.APIDisabled:
		return apiDisabled(r.route.service(), ProjectNumber(r.project))
	case s.projects[r.project] == nil:
		return notFound("projects/" + r.project)
	case r.zone != "" && !slices.Contains(s.zones, r.zone):
		return invalidField("zone", r.zone, "Unknown zone.")
	case r.region != "" && len(s.zonesIn(r.region)) == 0:
		return invalidField("region", r.region, "Unknown region.")
	case slices.Contains(s.behaviour.Unreachable, r.zone):
		return serverFault(http.StatusServiceUnavailable)
	case r.route.permission != noPermission && !s.permitted(r, r.route.requiredPermission()):
		return forbidden(r.route.requiredPermission(), r.resource())
	}
	return nil
}

// resource is the path without the verb of a custom method.
func (r *request) resource() string {
	_, verb, _ := strings.Cut(r.route.id, ".")
	return strings.TrimSuffix(strings.TrimSuffix(r.path, "/"+verb), ":"+verb)
}

func (s *Server) handle(ctx context.Context, r *request) (reply, error) {
	if r.route.waits && !s.behaviour.WaitReturnsAtOnce {
		s.awaitOperation(ctx, r)
	}
	result, err := s.dispatch(r)
	if err != nil {
		return reply{}, err
	}
	body := encode(result)
	if fields := r.query.Get("fields"); fields != "" {
		body, err = selectFields(body, fields)
	}
	return reply{status: http.StatusOK, body: body}, err
}

var uuidPattern = regexp.MustCompile(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`)

func (s *Server) dispatch(r *request) (any, error) {
	s.lock()
	defer s.mu.Unlock()
	if id := r.requestID(); id != "" && r.route.write {
		if !uuidPattern.MatchString(id) || strings.Trim(id, "0-") == "" {
			return nil, invalidField("requestId", id, "Must be a valid UUID, and not the zero UUID.")
		}
		if original := s.replays[replayKey(r.project, id)]; original != nil {
			return original.render(), nil
		}
	}
	return r.route.handle(s, r)
}

func (r *request) requestID() string { return r.query.Get("requestId") }

// locate works out which project, place and VM a request is about.
func (s *Server) locate(r *request) {
	p := s.projects[r.project]
	if p == nil {
		return
	}
	r.project = p.id
	switch {
	case slices.Contains(s.zones, r.zone):
		r.place = s.zone(p.id, r.zone)
	case r.region != "":
		r.place = s.region(p.id, r.region)
	case r.location != "":
		r.place = s.gkeLocation(p.id, r.location)
	case strings.HasPrefix(r.route.pattern, inGlobal):
		r.place = s.global(p.id)
	default:
		return
	}
	switch {
	case r.instance != "":
		r.target = r.place.instanceKey(r.instance)
	case r.operation != "":
		if op := r.place.operations.named(r.operation); op != nil {
			r.target = op.vmKey
		}
	case r.route.id == reserveCall:
		body, _ := parseObject(r.body)
		if holder := s.ips.holders[text(body, "address")]; holder != nil {
			r.target = holder.key
		}
	}
}

// document is decode for a body that is also kept as raw JSON.
func (r *request) document(into any) (object, error) {
	if err := r.decode(into); err != nil {
		return nil, err
	}
	return parseObject(r.body)
}

// decode checks the body's types against a generated struct and fills it.
func (r *request) decode(into any) error {
	if err := json.Unmarshal(r.body, into); err != nil {
		return refuse(http.StatusBadRequest, "parseError", "INVALID_ARGUMENT", "Invalid JSON payload received. "+err.Error())
	}
	return nil
}
