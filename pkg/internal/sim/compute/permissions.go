package compute

import (
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/sorted"
)

func (s *Service) testInstancePermissions(r *core.Request) (any, error) {
	if _, err := s.instanceOf(r); err != nil {
		return nil, err
	}
	return s.testPermissions(r, "compute.instances.")
}

func (s *Service) testAddressPermissions(r *core.Request) (any, error) {
	if _, exists := sorted.Find(s.placeOf(r).addresses, addressName, r.Name); !exists && s.core.Behaviour.TestNeedsAddress {
		return nil, core.NotFoundError(r.Resource())
	}
	return s.testPermissions(r, "compute.addresses.")
}

func (s *Service) testPermissions(r *core.Request, prefix string) (any, error) {
	var asked computeapi.TestPermissionsRequest
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	granted := &computeapi.TestPermissionsResponse{}
	for _, permission := range asked.Permissions {
		if !strings.HasPrefix(permission, prefix) || strings.Contains(permission, "*") {
			return nil, core.InvalidField("permissions", permission, "The permission is not valid for this resource.")
		}
		if s.core.Permitted(r, permission) {
			granted.Permissions = append(granted.Permissions, permission)
		}
	}
	return granted, nil
}
