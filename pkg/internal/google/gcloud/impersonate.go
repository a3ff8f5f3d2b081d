package gcloud

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/google/apis"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
)

func lastOfChain(chain string) string {
	return strings.TrimSpace(chain[strings.LastIndex(chain, ",")+1:])
}

// impersonated calls generateAccessToken itself, because the library's helper
// cannot be given another endpoint.
func (c *Config) impersonated(base *Credentials, chain string, network http.RoundTripper) (*Credentials, error) {
	endpoint, err := c.Endpoint(apis.IAMCredentials)
	if err != nil {
		return nil, err
	}
	caller := transport.Caller{Transport: &transport.Transport{Credentials: base, Network: network, UserAgent: "soletenant", QuotaProject: base.QuotaProject}}
	api, err := iamcredentials.NewService(context.Background(),
		option.WithEndpoint(strings.TrimSuffix(endpoint, "v1/")), option.WithHTTPClient(caller.HTTPClient()), option.WithLogger(transport.Silent))
	if err != nil {
		return nil, err
	}
	var accounts []string
	for account := range strings.SplitSeq(chain, ",") {
		accounts = append(accounts, "projects/-/serviceAccounts/"+strings.TrimSpace(account))
	}
	last := len(accounts) - 1
	request := &iamcredentials.GenerateAccessTokenRequest{Scope: []string{cloudPlatformScope}, Delegates: accounts[:last]}
	return newCredentials(lastOfChain(chain), func(ctx context.Context, _ bool) (token, error) {
		reply, err := transport.Do(ctx, caller, transport.Call{Kind: transport.Read}, api.Projects.ServiceAccounts.GenerateAccessToken(accounts[last], request))
		if err != nil {
			return token{}, fmt.Errorf("cannot impersonate %s, which takes roles/iam.serviceAccountTokenCreator on it: %w", lastOfChain(chain), err)
		}
		expiry, _ := time.Parse(time.RFC3339, reply.ExpireTime)
		return token{reply.AccessToken, expiry}, nil
	}), nil
}
