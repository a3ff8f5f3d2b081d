package compute

import (
	"net/http"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func invalidName(name string) *core.Refusal {
	return core.InvalidField("resource.name", name, "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'")
}

func outputOnly(path string) error {
	return core.InvalidField("resource."+path, "", "The field is output only.")
}

func unschedulable(message string) *core.Refusal {
	return core.Refuse(http.StatusBadRequest, "badRequest", "INVALID_ARGUMENT", message)
}

var (
	errIncompatible = unschedulable("Instance could not be scheduled due to no matching node with property compatibility.")
	errNoNodes      = unschedulable("Instance could not be scheduled due to absence of sole-tenant nodes in specified project and zone.")

	errStaleFingerprint = core.Refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
		"Supplied fingerprint does not match current instance fingerprint.")
)
