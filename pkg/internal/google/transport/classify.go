package transport

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/api/googleapi"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

var busyCluster = regexp.MustCompile(`incompatible operation|try again once it is done|is currently being created, deleted, updated or repaired`)

const scopeAdvice = "The token needs the scope https://www.googleapis.com/auth/cloud-platform, which no role replaces. " +
	"Run `gcloud auth login`, or if the token is a VM's own, give that VM the scope."

const quotaProjectAdvice = "That is the project which API quota is charged to. Ask for roles/serviceusage.serviceUsageConsumer there, " +
	"or name another with --billing-project or gcloud's billing/quota_project."

// refusalsThatNoRoleRemoves come with the status of a missing permission, or of a lost race. Google's own message names the cause.
var refusalsThatNoRoleRemoves = []string{
	"orgPolicyConstraintFailed", "retentionPolicyNotMet", "vpcServiceControls", "accountDisabled",
	"SECURITY_POLICY_VIOLATED", "ORG_RESTRICTION_VIOLATION", "BILLING_DISABLED", "CONSUMER_SUSPENDED",
}

// Classify gives a generated client's error its class. Reasons come before the status, and those of
// an ErrorInfo before the legacy ones, since Google answers 403 and 429 both to "slow down" and to "never".
func Classify(err error) *fleet.CallError {
	if known, ok := errors.AsType[*fleet.CallError](err); ok {
		return known
	}
	reply, answered := errors.AsType[*googleapi.Error](err)
	if !answered {
		if network, ok := errors.AsType[*url.Error](err); ok {
			err = network.Err
		}
		message := "no answer from the API: " + err.Error()
		if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
			message += "; behind a proxy that inspects TLS, name its certificate in gcloud's core/custom_ca_certs_file"
		}
		return &fleet.CallError{Class: fleet.NoAnswer, Message: text.Line(message)}
	}
	reasons := reasonsOf(reply)
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(reasons, func(reason string) bool { return slices.Contains(wanted, reason) })
	}
	status := fmt.Sprintf("HTTP %d %s", reply.Code, http.StatusText(reply.Code))
	failure := &fleet.CallError{Class: fleet.Refused, Status: reply.Code, Message: text.Line(cmp.Or(reply.Message, status))}
	switch code := reply.Code; {
	case has("RATE_LIMIT_EXCEEDED", "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED"):
		failure.Class = fleet.RateLimited
	// No wait refills a resource's quota.
	case has("QUOTA_EXCEEDED"):
	case has("rateLimitExceeded", "userRateLimitExceeded"):
		failure.Class = fleet.RateLimited
	case has("quotaExceeded"):
	// A busy cluster, like a rate limit, asks only for patience.
	case has("CLUSTER_ALREADY_HAS_OPERATION"), code == http.StatusBadRequest && busyCluster.MatchString(reply.Message):
		failure.Class = fleet.RateLimited
	case has("ACCESS_TOKEN_SCOPE_INSUFFICIENT"), strings.Contains(reply.Message, "Provided scope(s) are not authorized"):
		failure.Class, failure.Message = fleet.LacksScope, withAdvice(failure.Message, scopeAdvice)
	case has("USER_PROJECT_DENIED"):
		failure.Message = withAdvice(failure.Message, quotaProjectAdvice)
	case has(refusalsThatNoRoleRemoves...), BreaksPolicy(reply.Message):
	case has("accessNotConfigured", "SERVICE_DISABLED"):
		failure.Class, failure.ComputeDisabledIn = fleet.APIDisabled, projectWithoutCompute(reply)
	case has("resourceNotReady", "RESOURCE_NOT_READY", "operationInProgress"):
		failure.Class = fleet.NotReady
	case slices.ContainsFunc(reasons, IsStockout):
		failure.Class = fleet.Stockout
	case code == http.StatusBadRequest && strings.Contains(reply.Message, "Unknown zone"):
		failure.Class = fleet.UnknownZone
	case code >= http.StatusInternalServerError && code != http.StatusNotImplemented:
		failure.Class = fleet.ServerFault
	default:
		failure.Class = cmp.Or(classesByStatus[code], fleet.Refused)
	}
	return failure
}

func withAdvice(message, advice string) string {
	return strings.TrimSuffix(message, ".") + ". " + advice
}

var classesByStatus = map[int]fleet.Class{
	http.StatusUnauthorized:       fleet.Unauthorized,
	http.StatusForbidden:          fleet.Forbidden,
	http.StatusNotFound:           fleet.NotFound,
	http.StatusRequestTimeout:     fleet.ServerFault,
	http.StatusConflict:           fleet.Exists,
	http.StatusPreconditionFailed: fleet.Stale,
	http.StatusTooManyRequests:    fleet.RateLimited,
}

// BreaksPolicy reports whether a message is that of an organisation policy. Compute gives those the status and reason of a stale fingerprint.
func BreaksPolicy(message string) bool { return strings.Contains(message, "constraints/") }

// IsStockout reports whether an error code says that the zone has no hardware free.
func IsStockout(code string) bool {
	return strings.HasPrefix(code, "ZONE_RESOURCE_POOL_EXHAUSTED") || code == "POOL_CAPACITY_INSUFFICIENT"
}

func reasonsOf(reply *googleapi.Error) []string {
	var reasons []string
	for _, item := range reply.Errors {
		reasons = append(reasons, item.Reason)
	}
	for _, detail := range reply.Details {
		fields, _ := detail.(map[string]any)
		if reason, ok := fields["reason"].(string); ok {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

var computeNotUsed = regexp.MustCompile(`Compute Engine API has not been used in project (\S+) before or it is disabled`)

// projectWithoutCompute goes by the details of a refusal, and by its message where those name no project.
func projectWithoutCompute(reply *googleapi.Error) string {
	for _, detail := range reply.Details {
		fields, _ := detail.(map[string]any)
		metadata, _ := fields["metadata"].(map[string]any)
		if consumer, isNamed := metadata["consumer"].(string); isNamed {
			if metadata["service"] != "compute.googleapis.com" {
				return ""
			}
			return strings.TrimPrefix(consumer, "projects/")
		}
	}
	if match := computeNotUsed.FindStringSubmatch(reply.Message); match != nil {
		return match[1]
	}
	return ""
}
