package google

import (
	"cmp"
	"context"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/google/gcloud"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
)

// Login keeps a command's credentials once they have been found, since asking gcloud takes a second.
// The zero value has none yet.
type Login struct{ credentials *gcloud.Credentials }

// logIn finds the credentials, unless that has been done.
func (c *Cloud) logIn(ctx context.Context) error {
	if c.shared != nil {
		return nil
	}
	o, login := c.options, cmp.Or(c.options.Login, &Login{})
	if login.credentials == nil {
		if property := c.config.OverridesAccount(); property != "" && o.Account != "" && o.Notice != nil {
			o.Notice(fmt.Sprintf("--account has no effect, as in gcloud, because %s is set", property))
		}
		caller := gcloud.Caller{Account: o.Account, Impersonate: cmp.Or(o.Impersonate, c.config.Get(gcloud.Impersonate))}
		credentials, err := c.config.Credentials(ctx, caller, o.Network)
		if err != nil {
			return err
		}
		login.credentials = credentials
	}
	credentials := login.credentials
	c.Identity = credentials.Identity
	c.shared = &transport.Transport{
		Credentials: credentials, Network: o.Network, UserAgent: o.UserAgent, Notice: o.Notice, Debug: o.Debug,
		QuotaProject: cmp.Or(o.BillingProject, c.config.BillingProject(c.Project), o.Env.Get("GOOGLE_CLOUD_QUOTA_PROJECT"), credentials.QuotaProject),
	}
	return nil
}
