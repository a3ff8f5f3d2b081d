package sim

import (
	"slices"
	"strings"

	compute "google.golang.org/api/compute/v1"
)

func (s *Server) permitted(r *request, permission string) bool {
	return !slices.ContainsFunc(s.denied, func(d Denied) bool {
		return (d.Project == "" || d.Project == r.project) && namesVM(d.VM, r.target) &&
			(d.Permission == "" || d.Permission == permission || string(r.route.service())+"."+d.Permission == permission)
	})
}

func (s *Server) testInstancePermissions(r *request) (any, error) {
	if _, err := s.instanceOf(r); err != nil {
		return nil, err
	}
	return s.testPermissions(r, "compute.instances.")
}

func (s *Server) testAddressPermissions(r *request) (any, error) {
	if _, exists := find(r.place.addresses, addressName, r.name); !exists && s.behaviour.TestNeedsAddress {
		return nil, notFound(r.resource())
	}
	return s.testPermissions(r, "compute.addresses.")
}

func (s *Server) testPermissions(r *request, prefix string) (any, error) {
	var asked compute.TestPermissionsRequest
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	granted := &compute.TestPermissionsResponse{}
	for _, permission := range asked.Permissions {
		if !strings.HasPrefix(permission, prefix) || strings.Contains(permission, "*") {
			return nil, invalidField("permissions", permission, "The permission is not valid for this resource.")
		}
		if s.permitted(r, permission) {
			granted.Permissions = append(granted.Permissions, permission)
		}
	}
	return granted, nil
}
