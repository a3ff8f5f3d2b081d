package transport

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

type fixedReply struct {
	status int
	body   string
}

func (r fixedReply) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: r.status, Body: io.NopCloser(strings.NewReader(r.body))}, nil
}

func googles(status int, reason, info, message string) fixedReply {
	const form = `{"error": {"code": %d, "message": %q, "errors": [{"reason": %q}], "details": [{"reason": %q}]}}`
	return fixedReply{status, fmt.Sprintf(form, status, message, reason, info)}
}

func TestWhatAReplyIsEvidenceOf(t *testing.T) {
	for name, c := range map[string]struct {
		reply fixedReply
		class fleet.Class
		says  string
	}{
		"a missing VM":          {googles(404, "notFound", "", "gone"), fleet.NotFound, "gone"},
		"a missing role":        {googles(403, "forbidden", "", "Required"), fleet.Forbidden, ""},
		"a proxy's 404":         {fixedReply{404, "<html>secret</html>"}, fleet.NotGoogles, "HTTP 404"},
		"a proxy's 403":         {fixedReply{403, ""}, fleet.NotGoogles, "proxy"},
		"a proxy's 401":         {fixedReply{401, "Sign in"}, fleet.NotGoogles, ""},
		"a proxy's JSON":        {fixedReply{404, `{"error": "no route"}`}, fleet.NotGoogles, ""},
		"a redirect":            {fixedReply{302, ""}, fleet.NotGoogles, ""},
		"a page for signing in": {fixedReply{200, "<html></html>"}, fleet.NotGoogles, ""},
		"null":                  {fixedReply{200, "null"}, fleet.NotGoogles, ""},
		"an empty operation":    {fixedReply{200, "{}"}, fleet.NotGoogles, ""},
		"no content":            {fixedReply{204, ""}, fleet.NotGoogles, ""},
		"anyone's 429":          {fixedReply{429, "slow down"}, fleet.RateLimited, ""},
		"a rate quota":          {googles(403, "quotaExceeded", "RATE_LIMIT_EXCEEDED", "m"), fleet.RateLimited, ""},
		"a resource quota":      {googles(429, "rateLimitExceeded", "QUOTA_EXCEEDED", "m"), fleet.Refused, ""},
		"an older quota":        {googles(429, "quotaExceeded", "", "m"), fleet.Refused, ""},
		"a stale fingerprint":   {googles(412, "conditionNotMet", "", "Supplied fingerprint"), fleet.Stale, ""},
		"Compute's policy":      {googles(412, "conditionNotMet", "", "Constraint constraints/x violated"), fleet.Refused, "constraints/x"},
		"Storage's policy":      {googles(412, "orgPolicyConstraintFailed", "", "m"), fleet.Refused, ""},
		"Storage's scope":       {googles(403, "forbidden", "", "Provided scope(s) are not authorized"), fleet.LacksScope, "no role replaces"},
		"the quota project":     {googles(403, "forbidden", "USER_PROJECT_DENIED", "m"), fleet.Refused, "--billing-project"},
		"a perimeter":           {googles(403, "vpcServiceControls", "", "m"), fleet.Refused, ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				err := send(t, Caller{Transport: &Transport{Credentials: fixedToken{}, Network: c.reply}}, Call{Kind: Write})
				if fleet.ClassOf(err) != c.class || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "secret") {
					t.Errorf("class %q: %v", fleet.ClassOf(err), err)
				}
				if mayHaveApplied := fleet.MayHaveApplied(err); mayHaveApplied != (c.class == fleet.NotGoogles) {
					t.Errorf("may have applied: %t", mayHaveApplied)
				}
			})
		})
	}
}
