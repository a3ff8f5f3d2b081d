package core

import (
	"net/url"
	"slices"
	"time"
)

// Call is a request that reached the server.
type Call struct {
	At time.Time
	// Method is an id such as "instances.stop", or empty for an unknown path.
	Method string
	Path   string
	// VM is the key of the VM concerned. For an operation it is the target's.
	VM        string
	Query     url.Values
	Body      string
	RequestID string
	Token     string
	// Status is 0 until the call is answered, and if it was dropped unhandled.
	Status int
	Write  bool
	Fault  FaultKind
}

// Phase is a moment in a call's life.
type Phase string

// The moments at which the OnCall hook runs.
const (
	// Before is before anything is applied. A call whose context ends here is dropped.
	Before Phase = "before"
	// After is after the call is applied and before it is answered.
	After Phase = "after"
)

// Calls returns every call so far, in order of arrival.
func (s *Server) Calls() []Call {
	s.Lock()
	defer s.Unlock()
	return slices.Clone(s.calls)
}

// OnCall sets the one hook, or removes it if nil. The hook runs on the
// request's goroutine, outside the lock, so it may use the server.
func (s *Server) OnCall(hook func(Call, Phase)) {
	s.Lock()
	defer s.Unlock()
	s.hook = hook
}

func (s *Server) recordArrival(r *Request) (index int) {
	s.Lock()
	defer s.Unlock()
	s.locate(r)
	s.calls = append(s.calls, Call{
		At: s.now, Method: r.route.id, Path: r.Path, VM: r.Target, Query: r.Query,
		Body: string(r.Body), RequestID: r.requestID(), Token: r.token, Write: r.route.write,
	})
	return len(s.calls) - 1
}

func (s *Server) recordOutcome(index int, r *Request, answer reply) {
	s.Lock()
	defer s.Unlock()
	s.calls[index].Status, s.calls[index].Fault = answer.status, r.fault
}

func (s *Server) notify(index int, phase Phase) {
	s.Lock()
	hook, call := s.hook, s.calls[index]
	s.Unlock()
	if hook != nil {
		hook(call, phase)
	}
}
