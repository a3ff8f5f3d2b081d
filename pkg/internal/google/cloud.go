// Package google owns where a command's calls go, and as whom.
package google

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/google/billing"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/google/gcloud"
	"github.com/soletenant/soletenant/pkg/internal/google/gke"
	"github.com/soletenant/soletenant/pkg/internal/google/kube"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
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
}

// Cloud is one command's connection.
type Cloud struct {
	Endpoint, Project string
	// Identity and Compute are set by Connect.
	Identity string
	Compute  *gce.Client

	options Options
	config  *gcloud.Config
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
		if c.Project, err = request.ParseProject(configured); err != nil {
			return nil, fleet.BadInput("gcloud's core/project: %v. Pass --project.", err)
		}
	}
	c.Endpoint, err = config.Endpoint(gcloud.Compute, gce.DefaultEndpoint)
	return c, err
}

// ConnectFor configures and connects for a plan that was made earlier, and refuses to run it anywhere else.
func ConnectFor(ctx context.Context, options Options, p *plan.Plan, pace plan.Pace) (*Cloud, error) {
	c, err := Configure(options)
	switch {
	case err != nil:
		return nil, err
	case c.Endpoint != p.Endpoint:
		return nil, fleet.BadInput("this plan is for the endpoint %s, and you are set up for %s. Set or unset CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE to match.", p.Endpoint, c.Endpoint)
	case options.Project != "" && !slices.Contains(p.Projects(), options.Project):
		return nil, fleet.BadInput("this plan is for project %s, not %s. Leave out --project: a plan names its own.", strings.Join(p.Projects(), ", "), options.Project)
	}
	return c, c.Connect(ctx, pace)
}

// NoProject is the error of a command that needs a project and has none.
func (c *Cloud) NoProject() error {
	if _, isSet := c.options.Env(gcloud.Project.Variable()); isSet {
		return fleet.BadInput("no project is set: %s is empty, which hides the configured one, as in gcloud. Unset it, or pass --project.",
			gcloud.Project.Variable())
	}
	return fleet.BadInput("no project is set. Pass --project, or run `gcloud config set project PROJECT`.")
}

// DefaultZone is gcloud's; "" if it has none.
func (c *Cloud) DefaultZone() (string, error) {
	configured := c.config.Get(gcloud.Zone)
	if configured == "" {
		return "", nil
	}
	zone, err := request.ParseZone(configured)
	if err != nil {
		return "", fleet.BadInput("gcloud's compute/zone: %v. Correct it with `gcloud config set compute/zone`.", err)
	}
	return zone, nil
}

// Connect finds the credentials.
func (c *Cloud) Connect(ctx context.Context, pace plan.Pace) error {
	connection, err := c.transport(ctx)
	if err != nil {
		return err
	}
	connection.Limit(pace.RequestsPerMinute)
	if c.Compute, err = gce.New(ctx, c.Endpoint, connection); err != nil {
		return err
	}
	kms := &c.Compute.KMS
	kms.Transport = apartFrom(connection)
	kms.Endpoint.Value, kms.Endpoint.Err = c.config.Endpoint(gcloud.CloudKMS, gce.DefaultKMSEndpoint)
	c.Compute.PoolOf = c.poolOf
	return nil
}

func (c *Cloud) poolOf(ctx context.Context, project string, node fleet.GKENode) (*fleet.Pool, error) {
	endpoint, err := c.config.Endpoint(gcloud.Container, gke.DefaultEndpoint)
	if err != nil {
		return nil, err
	}
	caller := transport.Caller{Transport: apartFrom(c.Compute.Transport)}
	client, err := gke.New(ctx, endpoint, caller, fleet.Place{Project: project, Location: node.Location}, node.Cluster)
	if err != nil {
		return nil, err
	}
	return client.Pool(ctx, node.Pool)
}

// apartFrom gives a transport for the same caller, whose troubles hold back no move.
func apartFrom(shared *transport.Transport) *transport.Transport {
	return &transport.Transport{
		Credentials: shared.Credentials, Network: shared.Network, UserAgent: shared.UserAgent,
		QuotaProject: shared.QuotaProject, Debug: shared.Debug,
	}
}

// Prices reads the list prices, unless that was done within a day.
func (c *Cloud) Prices(ctx context.Context) (catalog.PriceList, error) {
	endpoint, err := c.config.Endpoint(gcloud.CloudBilling, billing.DefaultEndpoint)
	if err != nil {
		return nil, err
	}
	cache := billing.Cache{Dir: c.options.CacheDir, Endpoint: endpoint}
	if prices := cache.Load(); prices != nil {
		return prices, nil
	}
	prices, err := billing.Fetch(ctx, endpoint, apartFrom(c.Compute.Transport))
	if err == nil {
		cache.Store(prices)
	}
	return prices, err
}

// Cluster gives the clients for a pool's cluster. It makes no call.
func (c *Cloud) Cluster(ctx context.Context, pool *plan.Resource) (inventory.Cluster, error) {
	endpoint, err := c.config.Endpoint(gcloud.Container, gke.DefaultEndpoint)
	if err != nil {
		return inventory.Cluster{}, err
	}
	client, err := gke.New(ctx, endpoint, c.Compute.Caller, pool.Place(), pool.Pool.Cluster)
	kubectl := &kube.Client{Run: c.options.Kubectl, Context: cmp.Or(c.options.KubeContext, pool.Pool.KubeContext)}
	return inventory.Cluster{GKE: client, Kube: kubectl}, err
}
