package core

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// Request is a call on its way through the server.
type Request struct {
	Path  string
	Query url.Values
	Body  []byte
	// ContentType is the body's.
	ContentType string
	// Project, Zone, Region and Name are the path's wildcards of those names.
	// Project is the ID even if the path gave the number.
	Project, Zone, Region, Name string

	// Target is the key of the VM that the call concerns, if any.
	Target string
	// Place is the location of the path, once it is known to exist.
	Place *Location

	api        *API
	route      Route // zero if the path is unknown
	pathValues map[string]string
	token      string
	fault      FaultKind
}

func (s *Server) readRequest(incoming *http.Request) (*Request, error) {
	api, route, values := s.matchRoute(incoming.Method, incoming.URL.EscapedPath())
	r := &Request{
		Path: incoming.URL.Path, Query: incoming.URL.Query(), ContentType: incoming.Header.Get("Content-Type"),
		Project: values["project"], Zone: values["zone"], Region: values["region"], Name: values["name"],
		api: api, route: route, pathValues: values,
		token: strings.TrimPrefix(incoming.Header.Get("Authorization"), "Bearer "),
	}
	for _, api := range s.apis {
		r.Path = strings.TrimPrefix(r.Path, api.Root)
	}
	if incoming.Body == nil {
		return r, nil
	}
	var err error
	r.Body, err = io.ReadAll(incoming.Body)
	return r, err
}

// locate works out which project, place and VM a request is about.
func (s *Server) locate(r *Request) {
	p := s.projects[r.Project]
	if p == nil {
		return
	}
	r.Project = p.ID
	switch {
	case slices.Contains(s.zones, r.Zone):
		r.Place = s.Zone(p.ID, r.Zone)
	case r.Region != "":
		r.Place = s.Region(p.ID, r.Region)
	case r.PathValue("location") != "":
		r.Place = s.Location(p.ID, "locations/"+r.PathValue("location"))
	case strings.Contains(r.route.pattern, "{project}/global"):
		r.Place = s.Location(p.ID, "global")
	default:
		return
	}
	if op := r.operation(); op != nil {
		r.Target = op.VMKey
	} else if r.api.VMOf != nil {
		r.Target = r.api.VMOf(r)
	}
}

// Method is the id of the request's route, such as "instances.stop".
func (r *Request) Method() string { return r.route.id }

// PathValue is what a wildcard of the route's pattern matched.
func (r *Request) PathValue(name string) string { return r.pathValues[name] }

// operation returns the operation that the path names, or nil.
func (r *Request) operation() *Operation {
	op, _ := FindSorted(r.Place.operations.all, operationName, r.PathValue("operation"))
	return op
}

func (r *Request) requiredPermission() string {
	return r.api.Name + "." + cmp.Or(r.route.permission, r.route.id)
}

// Resource is the path without the verb of a custom method.
func (r *Request) Resource() string {
	_, verb, _ := strings.Cut(r.route.id, ".")
	return strings.TrimSuffix(strings.TrimSuffix(r.Path, "/"+verb), ":"+verb)
}

func (r *Request) requestID() string { return r.Query.Get("requestId") }

// Document is Decode for a body that is also kept as raw JSON.
func (r *Request) Document(into any) (jsondoc.Object, error) {
	if err := r.Decode(into); err != nil {
		return nil, err
	}
	return jsondoc.Parse(r.Body)
}

// Decode checks the body's types against a generated struct and fills it.
func (r *Request) Decode(into any) error {
	if err := json.Unmarshal(r.Body, into); err != nil {
		return Refuse(http.StatusBadRequest, "parseError", "INVALID_ARGUMENT", "Invalid JSON payload received. "+err.Error())
	}
	return nil
}

// Denied withholds a permission, such as "compute.instances.start" or
// "container.clusters.update", from the caller. An empty field matches
// anything. VM is a name or a key.
type Denied struct {
	Project    string `yaml:"project"`
	VM         string `yaml:"vm"`
	Permission string `yaml:"permission"`
}

// Deny withholds one more permission from now on.
func (s *Server) Deny(denied Denied) {
	s.Lock()
	defer s.Unlock()
	s.denied = append(s.denied, denied)
}

// Require refuses a caller who lacks a permission beyond the route's own.
func (s *Server) Require(r *Request, permission string) error {
	if s.Permitted(r, permission) {
		return nil
	}
	return forbidden(permission, r.Resource())
}

// Permitted reports whether the caller has a permission on what the request is about.
func (s *Server) Permitted(r *Request, permission string) bool {
	return !slices.ContainsFunc(s.denied, func(d Denied) bool {
		return (d.Project == "" || d.Project == r.Project) && namesVM(d.VM, r.Target) &&
			(d.Permission == "" || d.Permission == permission || r.api.Name+"."+d.Permission == permission)
	})
}
