package core

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// API is what a service tells the server about itself.
type API struct {
	// Name is the first label of the service's host name, and of its permissions.
	Name string
	// Title is the product's name, as messages give it.
	Title string
	// Root is the prefix that is left out of [Request.Path].
	Root   string
	Routes []Route
	// Latency is how long each call takes, and ClockAhead is added to the time that its replies state.
	Latency, ClockAhead time.Duration
	// TooManyRequests is the answer of the fault of that name, if it is not Compute Engine's.
	TooManyRequests *Refusal

	// VMOf returns the key of the VM that a request with a Place concerns, if any.
	// TenancyOf is empty for a VM that does not exist. A service without VMs sets neither.
	VMOf      func(*Request) string
	TenancyOf func(key string) Tenancy
}

// Register adds a service, before the first request. The first service also
// answers for the paths that none knows.
func (s *Server) Register(api API) {
	api.Latency = cmp.Or(api.Latency, s.Timing.Call)
	s.apis = append(s.apis, &api)
}

// Handler runs under the lock. Its result is encoded after the lock is released.
type Handler func(*Request) (any, error)

// On gives a method the resource that its path names, and answers for one that does not exist.
func On[T any](find func(*Request) (T, error), method func(*Request, T) (any, error)) Handler {
	return func(r *Request) (any, error) {
		resource, err := find(r)
		if err != nil {
			return nil, err
		}
		return method(r, resource)
	}
}

// Media is a result that is sent as it is, and not as JSON. Without a type it is an empty reply.
type Media struct {
	Type    string
	Content []byte
}

// Route is one method of an API.
type Route struct {
	id   string // the method's id, without a prefix such as "compute." or "container.projects.locations."
	verb string
	// pattern may hold wildcards in braces, and a custom verb after a colon. The server
	// itself reads {project}, {zone}, {region}, {location} and {operation}.
	pattern    string
	handle     Handler
	permission string
	write      bool
	waits      bool
	proneTo    []FaultKind
}

// NoPermission, given to Needs, opens a method to every caller.
const NoPermission = "none"

func Get(id, pattern string, handle Handler) Route {
	return Route{id: id, verb: http.MethodGet, pattern: pattern, handle: handle}
}

func Post(id, pattern string, handle Handler) Route {
	return Route{id: id, verb: http.MethodPost, pattern: pattern, handle: handle}
}

func Put(id, pattern string, handle Handler) Route {
	return Route{id: id, verb: http.MethodPut, pattern: pattern, handle: handle}
}

func Patch(id, pattern string, handle Handler) Route {
	return Route{id: id, verb: http.MethodPatch, pattern: pattern, handle: handle}
}

func Delete(id, pattern string, handle Handler) Route {
	return Route{id: id, verb: http.MethodDelete, pattern: pattern, handle: handle}
}

// Needs names the permission to call the method, if that is not its id.
func (r Route) Needs(permission string) Route { r.permission = permission; return r }

// Writing marks a method that makes an operation.
func (r Route) Writing() Route { r.write = true; return r }

// Waiting holds the answer back until the path's {operation} is done.
func (r Route) Waiting() Route { r.waits = true; return r }

// ProneTo lets faults of placement strike the method without naming it in their Call.
func (r Route) ProneTo(kinds ...FaultKind) Route { r.proneTo = kinds; return r }

func (s *Server) routeNamed(id string) (Route, bool) {
	for _, api := range s.apis {
		if i := slices.IndexFunc(api.Routes, func(r Route) bool { return r.id == id }); i >= 0 {
			return api.Routes[i], true
		}
	}
	return Route{}, false
}

// matchRoute takes a path that is still escaped, since an object's name may hold slashes. It returns the zero Route for a path that is unknown.
func (s *Server) matchRoute(verb, path string) (*API, Route, map[string]string) {
	values := map[string]string{}
	for _, api := range s.apis {
		for _, candidate := range api.Routes {
			clear(values)
			if candidate.verb == verb && matchPattern(candidate.pattern, path, values) {
				return api, candidate, values
			}
		}
	}
	return s.apis[0], Route{}, nil
}

// matchPattern puts what each wildcard matches into values.
func matchPattern(pattern, path string, values map[string]string) bool {
	if before, verb, custom := strings.Cut(pattern, ":"); custom {
		var ok bool
		path, ok = strings.CutSuffix(path, ":"+verb)
		if !ok {
			return false
		}
		pattern = before
	}
	for pattern != "" {
		var want, got string
		want, pattern, _ = strings.Cut(pattern, "/")
		got, path, _ = strings.Cut(path, "/")
		switch {
		case want == got:
		case got != "" && strings.HasPrefix(want, "{"):
			values[want[1:len(want)-1]], _ = url.PathUnescape(got)
		default:
			return false
		}
	}
	return path == ""
}
