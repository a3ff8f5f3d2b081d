package core

import "slices"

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

// Permitted reports whether the caller has a permission on what the request is about.
func (s *Server) Permitted(r *Request, permission string) bool {
	return !slices.ContainsFunc(s.denied, func(d Denied) bool {
		return (d.Project == "" || d.Project == r.Project) && namesVM(d.VM, r.Target) &&
			(d.Permission == "" || d.Permission == permission || r.api.Name+"."+d.Permission == permission)
	})
}
