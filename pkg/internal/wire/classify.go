package wire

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

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

var busyCluster = regexp.MustCompile(`incompatible operation|try again once it is done|is currently being created, deleted, updated or repaired`)

const scopeAdvice = "The token needs the scope https://www.googleapis.com/auth/cloud-platform, which no role replaces. " +
	"Run `gcloud auth login`, or if the token is a VM's own, give that VM the scope."

// Classify gives a generated client's error its class. It goes by status, legacy reason and
// ErrorInfo reason together, since Compute answers 403 both to "slow down" and to "never".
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
	// The body is left out: it may be a proxy's whole page.
	failure := &fleet.CallError{Class: fleet.Refused, Message: text.Line(cmp.Or(reply.Message, fmt.Sprintf("HTTP %d %s", reply.Code, http.StatusText(reply.Code))))}
	switch code := reply.Code; {
	case code == http.StatusTooManyRequests, has("rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED", "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED"):
		failure.Class = fleet.RateLimited
	// A busy cluster, like a rate limit, asks only for patience.
	case has("CLUSTER_ALREADY_HAS_OPERATION"), code == http.StatusBadRequest && busyCluster.MatchString(reply.Message):
		failure.Class = fleet.RateLimited
	case code == http.StatusUnauthorized:
		failure.Class = fleet.Unauthorized
	case has("ACCESS_TOKEN_SCOPE_INSUFFICIENT"):
		failure.Class, failure.Message = fleet.LacksScope, failure.Message+" "+scopeAdvice
	case has("accessNotConfigured", "SERVICE_DISABLED"):
		failure.Class = fleet.APIDisabled
	case has("resourceNotReady", "RESOURCE_NOT_READY", "operationInProgress"):
		failure.Class = fleet.NotReady
	case slices.ContainsFunc(reasons, IsStockout):
		failure.Class = fleet.Stockout
	case has("quotaExceeded", "QUOTA_EXCEEDED"):
	case code == http.StatusForbidden:
		failure.Class = fleet.Forbidden
	case code == http.StatusNotFound:
		failure.Class = fleet.NotFound
	case code == http.StatusConflict:
		failure.Class = fleet.Exists
	case code == http.StatusPreconditionFailed:
		failure.Class = fleet.Stale
	case code == http.StatusBadRequest && strings.Contains(reply.Message, "Unknown zone"):
		failure.Class = fleet.UnknownZone
	case code == http.StatusRequestTimeout, code >= 500 && code != http.StatusNotImplemented:
		failure.Class = fleet.ServerFault
	}
	return failure
}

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
