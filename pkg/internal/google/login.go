package google

import (
	"cmp"
	"context"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/google/gcloud"
	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
)

// Login keeps a command's credentials once they have been found, since asking gcloud takes a second.
// The zero value has none yet.
type Login struct{ credentials *gcloud.Credentials }

// transport gives a new connection, whose troubles hold back no other.
func (c *Cloud) transport(ctx context.Context) (*transport.Transport, error) {
	o, login := c.options, cmp.Or(c.options.Login, &Login{})
	if login.credentials == nil {
		if property := c.config.OverridesAccount(); property != "" && o.Account != "" && o.Notice != nil {
			o.Notice(fmt.Sprintf("--account has no effect, as in gcloud, because %s is set", property))
		}
		caller := gcloud.Caller{Account: o.Account, Impersonate: cmp.Or(o.Impersonate, c.config.Get(gcloud.Impersonate))}
		credentials, err := c.config.Credentials(ctx, caller, o.Network)
		if err != nil {
			return nil, err
		}
		login.credentials = credentials
	}
	credentials := login.credentials
	c.Identity = credentials.Identity
	return &transport.Transport{
		Credentials: credentials, Network: o.Network, UserAgent: o.UserAgent, Notice: o.Notice, Debug: o.Debug,
		QuotaProject: cmp.Or(o.BillingProject, c.config.BillingProject(c.Project), o.Env.Get("GOOGLE_CLOUD_QUOTA_PROJECT"), credentials.QuotaProject),
	}, nil
}

// Bucket finds the credentials, and gives a client for a bucket of Cloud Storage.
func (c *Cloud) Bucket(ctx context.Context, name string) (*gcs.Client, error) {
	endpoint, err := c.config.Endpoint(gcloud.Storage, gcs.DefaultEndpoint)
	if err != nil {
		return nil, err
	}
	connection, err := c.transport(ctx)
	if err != nil {
		return nil, err
	}
	return gcs.New(ctx, endpoint, connection.HTTPClient(), name)
}
