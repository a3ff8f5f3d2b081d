package compute

import (
	"net/http"
	"strings"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

func (s *Service) testInstancePermissions(r *core.Request, _ *instance) (any, error) {
	return s.testPermissions(r, "compute.instances.")
}

func (s *Service) testAddressPermissions(r *core.Request) (any, error) {
	_, exists := core.FindSorted(s.placeOf(r).addresses, addressName, r.Name)
	return s.testIfItExists(r, exists, "compute.addresses.")
}

func (s *Service) testGroupPermissions(r *core.Request) (any, error) {
	_, exists := core.FindSorted(s.placeOf(r).groups, groupName, r.Name)
	return s.testIfItExists(r, exists, "compute.nodeGroups.")
}

func (s *Service) testTemplatePermissions(r *core.Request) (any, error) {
	_, exists := core.FindSorted(s.placeOf(r).templates, templateName, r.Name)
	return s.testIfItExists(r, exists, "compute.nodeTemplates.")
}

func (s *Service) testIfItExists(r *core.Request, exists bool, prefix string) (any, error) {
	switch {
	case !exists && s.core.Behaviour.TestNeedsAddress:
		return nil, core.NotFoundError(r.Resource())
	case !exists && s.core.Behaviour.TestOfMissingIsEmpty:
		return &computeapi.TestPermissionsResponse{}, nil
	}
	return s.testPermissions(r, prefix)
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

// checkActsAs refuses to make VMs that run as a service account which the caller may not use.
func (s *Service) checkActsAs(r *core.Request, t *instanceTemplate) error {
	accounts := jsondoc.Elements[object](t.properties(), "serviceAccounts")
	if len(accounts) == 0 || s.core.Permitted(r, "iam.serviceAccounts.actAs") {
		return nil
	}
	return core.Refuse(http.StatusBadRequest, "badRequest", "SERVICE_ACCOUNT_ACCESS_DENIED",
		"The user does not have access to service account '"+jsondoc.Text(accounts[0], "email")+"'.")
}
