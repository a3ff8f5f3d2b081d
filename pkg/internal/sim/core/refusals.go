package core

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// Refusal is an error of the API. The same one can answer a request or end an
// operation, and the two spell its cause differently.
type Refusal struct {
	Status  int
	Reason  string // in a reply
	Code    string // in an operation
	Message string
	domain  string
	Info    string // the reason of an ErrorInfo detail
	// Service is the domain of that detail, if that is not Compute Engine.
	Service string
	// metadata is that of the detail.
	metadata jsondoc.Object
	// Canonical is the name of the gRPC status, which GKE adds to a reply.
	Canonical string
}

func (r *Refusal) Error() string { return r.Message }

func Refuse(status int, reason, code, message string) *Refusal {
	return &Refusal{Status: status, Reason: reason, Code: code, Message: message, domain: "global"}
}

// AsRefusal takes any other error for a bad request.
func AsRefusal(err error) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r
	}
	return BadRequestError("%v", err)
}

func BadRequestError(format string, args ...any) *Refusal {
	return Refuse(http.StatusBadRequest, "badRequest", "UNSUPPORTED_OPERATION", fmt.Sprintf(format, args...))
}

func InvalidField(field string, value any, why string) *Refusal {
	return Refuse(http.StatusBadRequest, "invalid", "INVALID_FIELD_VALUE",
		fmt.Sprintf("Invalid value for field '%s': '%v'. %s", field, value, why))
}

func NotFoundError(resource string) *Refusal {
	return Refuse(http.StatusNotFound, "notFound", "RESOURCE_NOT_FOUND", "The resource '"+resource+"' was not found")
}

func AlreadyExists(resource string) *Refusal {
	return Refuse(http.StatusConflict, "alreadyExists", "RESOURCE_ALREADY_EXISTS", "The resource '"+resource+"' already exists")
}

func NotReadyError(resource string) *Refusal {
	return Refuse(http.StatusBadRequest, "resourceNotReady", "RESOURCE_NOT_READY", "The resource '"+resource+"' is not ready")
}

func forbidden(permission, resource string) *Refusal {
	return Refuse(http.StatusForbidden, "forbidden", "PERMISSIONS_ERROR",
		fmt.Sprintf("Required '%s' permission for '%s'", permission, resource))
}

func serverFault(status int) *Refusal {
	return Refuse(status, "backendError", "INTERNAL_ERROR",
		"Internal error. Please try again or contact Google Support. (Code: '5F3A1C0DE2B47.A91C3E2.7D04B6F1')")
}

func stockout(zone string) *Refusal {
	return Refuse(http.StatusServiceUnavailable, "backendError", "ZONE_RESOURCE_POOL_EXHAUSTED",
		"The zone '"+zone+"' does not have enough resources available to fulfill the request.")
}

// OverLimit is a refusal in the domain usageLimits. info is the reason of its ErrorInfo.
func OverLimit(status int, reason, info, message string) *Refusal {
	return &Refusal{Status: status, Reason: reason, Code: info, Message: message, domain: "usageLimits", Info: info}
}

func rateLimited(status int, projectNumber string) *Refusal {
	return OverLimit(status, "rateLimitExceeded", "RATE_LIMIT_EXCEEDED",
		"Quota exceeded for quota metric 'Queries' and limit 'Queries per minute per region' of service "+
			"'compute.googleapis.com' for consumer 'project_number:"+projectNumber+"'.")
}

func breaksPolicy(api *API, projectNumber string) *Refusal {
	if api.Name == "storage" {
		return Refuse(http.StatusPreconditionFailed, "orgPolicyConstraintFailed", "", "Request violates an OrgPolicy constraint.")
	}
	return Refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
		"Constraint constraints/custom.noSoleTenancy violated for project "+projectNumber+".")
}

func apiDisabled(api *API, projectNumber string) *Refusal {
	disabled := OverLimit(http.StatusForbidden, "accessNotConfigured", "SERVICE_DISABLED",
		api.Title+" API has not been used in project "+projectNumber+" before or it is disabled.")
	disabled.Service = api.Name
	disabled.metadata = jsondoc.Object{"service": api.Name + ".googleapis.com", "consumer": "projects/" + projectNumber}
	return disabled
}

var (
	// ErrNoFeasibleNodes is both a refusal of placement and the error of a [Fault].
	ErrNoFeasibleNodes = Refuse(http.StatusBadRequest, "badRequest", "INVALID_ARGUMENT",
		"No feasible nodes found for the instance given its node affinities and other constraints.")

	// ErrUnavailable is the service's own passing failure.
	ErrUnavailable = serverFault(http.StatusServiceUnavailable)

	errTooManyOperations = OverLimit(http.StatusForbidden, "rateLimitExceeded", "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED",
		"Rate Limit Exceeded")
	errLacksScope = &Refusal{
		Status: http.StatusForbidden, Reason: "insufficientPermissions", Code: "PERMISSIONS_ERROR", domain: "global",
		Message: "Request had insufficient authentication scopes.", Info: "ACCESS_TOKEN_SCOPE_INSUFFICIENT",
	}
	errStorageScope       = Refuse(http.StatusForbidden, "forbidden", "", "Provided scope(s) are not authorized")
	errQuotaProjectDenied = &Refusal{
		Status: http.StatusForbidden, Reason: "forbidden", domain: "global", Info: "USER_PROJECT_DENIED",
		Message: "Caller does not have required permission to use project acme-billing.",
	}
	errUnauthenticated = Refuse(http.StatusUnauthorized, "authError", "UNAUTHENTICATED",
		"Request had invalid authentication credentials. Expected OAuth 2 access token, login cookie or other valid authentication credential.")
)

func (r *Refusal) asReply() reply {
	item := jsondoc.Object{"message": r.Message, "domain": r.domain, "reason": r.Reason}
	if r.Status == http.StatusPreconditionFailed {
		item["location"], item["locationType"] = "If-Match", "header"
	}
	body := jsondoc.Object{"code": r.Status, "message": r.Message, "errors": []any{item}}
	if r.Canonical != "" {
		body["status"] = r.Canonical
	}
	if r.Info != "" {
		detail := jsondoc.Object{
			"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": r.Info, "domain": cmp.Or(r.Service, "compute") + ".googleapis.com",
		}
		if r.metadata != nil {
			detail["metadata"] = r.metadata
		}
		body["details"] = []any{detail}
	}
	return reply{status: r.Status, body: jsondoc.Encode(jsondoc.Object{"error": body})}
}

// OneOf refuses a field of a World whose value is not among those allowed.
func OneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s %q is not one of %q", field, value, allowed)
}
