package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	compute "google.golang.org/api/compute/v1"
)

// refusal is an error of the API. The same one can answer a request or end an
// operation, and the two spell its cause differently.
type refusal struct {
	status  int
	reason  string // in a reply
	code    string // in an operation
	message string
	domain  string
	info    string // the reason of an ErrorInfo detail
	// service is the domain of that detail, if that is not Compute Engine.
	service service
	// canonical is the name of the gRPC status, which GKE adds to a reply.
	canonical string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, reason, code, message string) *refusal {
	return &refusal{status: status, reason: reason, code: code, message: message, domain: "global"}
}

func asRefusal(err error) *refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r
	}
	return badRequest("%v", err)
}

func badRequest(format string, args ...any) *refusal {
	return refuse(http.StatusBadRequest, "badRequest", "UNSUPPORTED_OPERATION", fmt.Sprintf(format, args...))
}

func invalidField(field string, value any, why string) *refusal {
	return refuse(http.StatusBadRequest, "invalid", "INVALID_FIELD_VALUE",
		fmt.Sprintf("Invalid value for field '%s': '%v'. %s", field, value, why))
}

func invalidName(name string) *refusal {
	return invalidField("resource.name", name, "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'")
}

func outputOnly(path string) error {
	return invalidField("resource."+path, "", "The field is output only.")
}

func notFound(resource string) *refusal {
	return refuse(http.StatusNotFound, "notFound", "RESOURCE_NOT_FOUND", "The resource '"+resource+"' was not found")
}

func alreadyExists(resource string) *refusal {
	return refuse(http.StatusConflict, "alreadyExists", "RESOURCE_ALREADY_EXISTS", "The resource '"+resource+"' already exists")
}

func notReady(resource string) *refusal {
	return refuse(http.StatusBadRequest, "resourceNotReady", "RESOURCE_NOT_READY", "The resource '"+resource+"' is not ready")
}

func forbidden(permission, resource string) *refusal {
	return refuse(http.StatusForbidden, "forbidden", "PERMISSIONS_ERROR",
		fmt.Sprintf("Required '%s' permission for '%s'", permission, resource))
}

func serverFault(status int) *refusal {
	return refuse(status, "backendError", "INTERNAL_ERROR",
		"Internal error. Please try again or contact Google Support. (Code: '5F3A1C0DE2B47.A91C3E2.7D04B6F1')")
}

func stockout(zone string) *refusal {
	return refuse(http.StatusServiceUnavailable, "backendError", "ZONE_RESOURCE_POOL_EXHAUSTED",
		"The zone '"+zone+"' does not have enough resources available to fulfill the request.")
}

func unschedulable(message string) *refusal {
	return refuse(http.StatusBadRequest, "badRequest", "INVALID_ARGUMENT", message)
}

func overLimit(status int, reason, info, message string) *refusal {
	return &refusal{status: status, reason: reason, code: info, message: message, domain: "usageLimits", info: info}
}

func rateLimited(status int, projectNumber string) *refusal {
	return overLimit(status, "rateLimitExceeded", "RATE_LIMIT_EXCEEDED",
		"Quota exceeded for quota metric 'Queries' and limit 'Queries per minute per region' of service "+
			"'compute.googleapis.com' for consumer 'project_number:"+projectNumber+"'.")
}

func apiDisabled(api service, projectNumber string) *refusal {
	title := map[service]string{computeService: "Compute Engine", gkeService: "Kubernetes Engine"}[api]
	disabled := overLimit(http.StatusForbidden, "accessNotConfigured", "SERVICE_DISABLED",
		title+" API has not been used in project "+projectNumber+" before or it is disabled.")
	disabled.service = api
	return disabled
}

var (
	errNoFeasibleNodes = unschedulable("No feasible nodes found for the instance given its node affinities and other constraints.")
	errIncompatible    = unschedulable("Instance could not be scheduled due to no matching node with property compatibility.")
	errNoNodes         = unschedulable("Instance could not be scheduled due to absence of sole-tenant nodes in specified project and zone.")

	errTooManyOperations = overLimit(http.StatusForbidden, "rateLimitExceeded", "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED", "Rate Limit Exceeded")
	errStaleFingerprint  = refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
		"Supplied fingerprint does not match current instance fingerprint.")
	errUnauthenticated = refuse(http.StatusUnauthorized, "authError", "UNAUTHENTICATED",
		"Request had invalid authentication credentials. Expected OAuth 2 access token, login cookie or other valid authentication credential.")
)

func (r *refusal) asReply() reply {
	item := object{"message": r.message, "domain": r.domain, "reason": r.reason}
	if r.status == http.StatusPreconditionFailed {
		item["location"], item["locationType"] = "If-Match", "header"
	}
	body := object{"code": r.status, "message": r.message, "errors": []any{item}}
	if r.canonical != "" {
		body["status"] = r.canonical
	}
	if r.info != "" {
		body["details"] = []any{object{
			"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": r.info, "domain": cmp.Or(r.service, computeService) + ".googleapis.com",
		}}
	}
	return reply{status: r.status, body: encode(object{"error": body})}
}

func (r *refusal) describeIn(op *compute.Operation) {
	op.HttpErrorStatusCode = int64(r.status)
	op.HttpErrorMessage = strings.ToUpper(http.StatusText(r.status))
	op.Error = &compute.OperationError{Errors: []*compute.OperationErrorErrors{{Code: r.code, Message: r.message}}}
}
