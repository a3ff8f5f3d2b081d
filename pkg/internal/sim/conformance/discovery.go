package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync"
)

type document struct {
	resource
	ServicePath string
	Parameters  map[string]*schema
	Schemas     map[string]*schema
}

type resource struct {
	Methods   map[string]*method
	Resources map[string]resource
}

type method struct {
	HTTPMethod        string
	Path, FlatPath    string
	Parameters        map[string]*schema
	Request, Response *schema
	MediaUpload       struct {
		Protocols struct{ Simple struct{ Path string } }
	}
	SupportsMediaDownload bool

	document *document
	segments []string
	// uploads is set for a method at its upload path, whose body is data.
	uploads bool
}

// schema describes a value, or a parameter.
type schema struct {
	Ref                  string `json:"$ref"`
	Type, Format         string
	Enum                 []string
	Properties           map[string]*schema
	AdditionalProperties *schema
	Items                *schema

	Location, Pattern  string
	Required, Repeated bool
}

var moduleDir = sync.OnceValues(func() (string, error) {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "google.golang.org/api")
	list.Env = append(os.Environ(), "GOPROXY=off")
	var complaint strings.Builder
	list.Stderr = &complaint
	dir, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("go list: %w: %s", err, complaint.String())
	}
	return strings.TrimSpace(string(dir)), nil
})

// loaders maps an API's name to a function that loads it once.
var loaders sync.Map

func loadOnce(api string) ([]*method, error) {
	loader, _ := loaders.LoadOrStore(api, sync.OnceValues(func() ([]*method, error) { return load(api) }))
	return loader.(func() ([]*method, error))()
}

func load(api string) ([]*method, error) {
	dir, err := moduleDir()
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(filepath.Join(dir, filepath.FromSlash(api), path.Dir(api)+"-api.json"))
	if err != nil {
		return nil, err
	}
	d := &document{}
	if err := json.Unmarshal(data, d); err != nil {
		return nil, err
	}
	return d.methodsOf(d.resource), nil
}

func (d *document) methodsOf(r resource) []*method {
	var methods []*method
	for _, m := range r.Methods {
		m.document = d
		m.segments = strings.Split("/"+d.ServicePath+cmp.Or(m.FlatPath, m.Path), "/")
		methods = append(methods, m)
		if uploadPath := m.MediaUpload.Protocols.Simple.Path; uploadPath != "" {
			upload := *m
			upload.segments, upload.uploads = strings.Split(uploadPath, "/"), true
			methods = append(methods, &upload)
		}
	}
	for _, nested := range r.Resources {
		methods = append(methods, d.methodsOf(nested)...)
	}
	return methods
}

// find prefers the method with the fewest variables, since a variable also matches a fixed word.
func (c *Checker) find(verb, escapedPath string) (best *method, values map[string]string) {
	segments := strings.Split(escapedPath, "/")
	for i := range segments {
		segments[i], _ = url.PathUnescape(segments[i])
	}
	for _, m := range c.methods {
		if m.HTTPMethod != verb || len(m.segments) != len(segments) {
			continue
		}
		if found, ok := m.match(segments); ok && (best == nil || len(found) < len(values)) {
			best, values = m, found
		}
	}
	return best, values
}

func (m *method) match(segments []string) (map[string]string, bool) {
	for i, want := range m.segments {
		if !strings.HasPrefix(want, "{") && want != segments[i] {
			return nil, false
		}
	}
	values := map[string]string{}
	for i, want := range m.segments {
		variable, customVerb, isVariable := strings.Cut(want, "}")
		if !isVariable {
			continue
		}
		// A domain-scoped project holds a colon; in the last segment, one begins a custom verb.
		value, ok := strings.CutSuffix(segments[i], customVerb)
		if !ok || value == "" || i == len(segments)-1 && variable != "{project" && strings.Contains(value, ":") {
			return nil, false
		}
		values[strings.TrimPrefix(variable, "{")] = value
	}
	return values, true
}
