// Package google owns where a command's calls go, and as whom.
package google

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/google/apis"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/google/gcloud"
	"github.com/soletenant/soletenant/pkg/internal/google/kube"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Options are what the command line and the machine say. Empty ones are left to gcloud's configuration.
type Options struct {
	Project, Configuration, Account, Impersonate, BillingProject string
	// KubeContext replaces the one in a pool's plan.
	KubeContext string
	// CacheDir is empty if there is no place for a cache.
	CacheDir string

	// Login, if set, is shared by all of a command's connections.
	Login *Login

	Env       gcloud.Environment
	Network   http.RoundTripper
	Kubectl   kube.Runner
	UserAgent string
	// Notice is told when a call has to be retried, and Debug of every request. Either may be nil.
	Notice, Debug func(message string)
	// Called, if set, is told of each request that counts against the call budget, and of those that find projects.
	Called func()
}

// Cloud is one command's connection.
type Cloud struct {
	Endpoint, Project string
	// Identity and Compute are set by Connect.
	Identity string
	Compute  *gce.Client

	options Options
	config  *gcloud.Config
	// shared is the transport of Compute, and of the APIs that have none of their own. It is nil until the login.
	shared *transport.Transport
}

// Configure reads gcloud's configuration. It makes no call.
func Configure(options Options) (*Cloud, error) {
	config, err := gcloud.Load(options.Env, options.Configuration)
	if err != nil {
		return nil, err
	}
	if err := config.CheckUniverse(); err != nil {
		return nil, err
	}
	if options.Network, err = config.Network(options.Network); err != nil {
		return nil, err
	}
	c := &Cloud{Project: options.Project, options: options, config: config}
	if configured := config.Get(gcloud.Project); c.Project == "" && configured != "" {
		if c.Project, err = fleet.ParseProject(configured); err != nil {
			return nil, diag.BadInput("gcloud's core/project: %v. Pass --project.", err)
		}
	}
	c.Endpoint, err = config.Endpoint(apis.Compute)
	return c, err
}

// ConnectFor configures and connects for a plan that was made earlier, and refuses to run it anywhere else.
func ConnectFor(ctx context.Context, options Options, p *plan.Plan, pace plan.Pace) (*Cloud, error) {
	c, err := Configure(options)
	switch {
	case err != nil:
		return nil, err
	case c.Endpoint != p.Endpoint:
		return nil, diag.BadInput("this plan is for the endpoint %s, and you are set up for %s. Set or unset CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE to match.", p.Endpoint, c.Endpoint)
	case options.Project != "" && !slices.Contains(p.Projects(), options.Project):
		return nil, diag.BadInput("this plan is for project %s, not %s. Leave out --project: a plan names its own.", strings.Join(p.Projects(), ", "), options.Project)
	}
	return c, c.Connect(ctx, pace)
}

// NoProject is the error of a command that needs a project and has none.
func (c *Cloud) NoProject() error {
	if _, isSet := c.options.Env(gcloud.Project.Variable()); isSet {
		return diag.BadInput("no project is set: %s is empty, which hides the configured one, as in gcloud. Unset it, or pass --project.",
			gcloud.Project.Variable())
	}
	return diag.BadInput("no project is set. Pass --project, or run `gcloud config set project PROJECT`.")
}

// DefaultZone is gcloud's; "" if it has none.
func (c *Cloud) DefaultZone() (string, error) {
	configured := c.config.Get(gcloud.Zone)
	if configured == "" {
		return "", nil
	}
	zone, err := fleet.ParseZone(configured)
	if err != nil {
		return "", diag.BadInput("gcloud's compute/zone: %v. Correct it with `gcloud config set compute/zone`.", err)
	}
	return zone, nil
}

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
		Credentials: credentials, Network: o.Network, UserAgent: o.UserAgent, Notice: o.Notice, Debug: o.Debug, Called: o.Called,
		QuotaProject: cmp.Or(o.BillingProject, c.config.BillingProject(c.Project), o.Env.Get("GOOGLE_CLOUD_QUOTA_PROJECT"), credentials.QuotaProject),
	}
	return nil
}
