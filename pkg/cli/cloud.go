package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/gce"
	"github.com/soletenant/soletenant/pkg/internal/gcloud"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/wire"
)

// cloud is where the command's calls go, and as whom.
type cloud struct {
	config            *gcloud.Config
	endpoint, project string
	// The rest is set on connecting.
	identity string
	compute  *gce.Client
	cluster  survey.Cluster
}

// configure reads gcloud's configuration. It makes no call.
func (a *app) configure() (*cloud, error) {
	config, err := gcloud.Load(a.getenv, a.configuration)
	if err != nil {
		return nil, err
	}
	c := &cloud{config: config, project: a.project}
	if configured := config.Get(gcloud.Project); c.project == "" && configured != "" {
		if c.project, err = request.ParseProject(configured); err != nil {
			return nil, fleet.BadInput("gcloud's core/project: %v. Pass --project.", err)
		}
	}
	c.endpoint, err = config.Endpoint(gcloud.Compute, gce.DefaultEndpoint)
	return c, err
}

// configureFor is configure for a plan or run that was made earlier.
func (a *app) configureFor(p *plan.Plan) (*cloud, error) {
	c, err := a.configure()
	switch {
	case err != nil:
		return nil, err
	case c.endpoint != p.Endpoint:
		return nil, fleet.BadInput("this plan is for the endpoint %s, and you are set up for %s. Set or unset CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE to match.", p.Endpoint, c.endpoint)
	case a.project != "" && !slices.Contains(p.Projects(), a.project):
		return nil, fleet.BadInput("this plan is for project %s, not %s. Leave out --project: a plan names its own.", strings.Join(p.Projects(), ", "), a.project)
	}
	return c, nil
}

func (a *app) connect(ctx context.Context, c *cloud, pace plan.Pace) error {
	credentials, err := c.config.Credentials(ctx, cmp.Or(a.impersonate, c.config.Get(gcloud.Impersonate)), a.transport)
	if err != nil {
		return err
	}
	line := &wire.Line{
		Credentials: credentials, Transport: a.transport, UserAgent: "soletenant/" + version(), Notice: a.console.Log,
		QuotaProject: cmp.Or(a.billingProject, c.config.BillingProject(c.project), a.getenv("GOOGLE_CLOUD_QUOTA_PROJECT"), credentials.QuotaProject),
	}
	if a.verbosity == verbosityDebug {
		line.Debug = func(message string) { a.console.Log("debug: " + message) }
	}
	line.Limit(pace.RequestsPerMinute)
	c.identity = credentials.Identity
	c.compute, err = gce.New(ctx, c.endpoint, line)
	return err
}

// connectFor is connect for a plan, which may be about a cluster too.
func (a *app) connectFor(ctx context.Context, c *cloud, p *plan.Plan, pace plan.Pace, kubeContext string) error {
	if err := a.connect(ctx, c, pace); err != nil {
		return err
	}
	return a.connectCluster(ctx, c, p.Resource(), kubeContext)
}

// survey starts a fresh look at the cloud, knowing what runs other than ownRun hold.
func (a *app) survey(c *cloud, ownRun string) *survey.Survey {
	a.console.Progress("Reading...")
	look := survey.New(c.compute)
	// A dry run works without a state folder; a real one fails when it needs it.
	if store, err := a.store(); err == nil {
		look.Claims = store.Claims(c.endpoint, ownRun)
	}
	return look
}
