package google

import (
	"cmp"
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/apis"
	"github.com/soletenant/soletenant/pkg/internal/google/billing"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/google/gke"
	"github.com/soletenant/soletenant/pkg/internal/google/kube"
	"github.com/soletenant/soletenant/pkg/internal/google/logging"
	"github.com/soletenant/soletenant/pkg/internal/google/monitoring"
	"github.com/soletenant/soletenant/pkg/internal/google/resourcemanager"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file gives each API its client.

// open says where an API's calls go, and what carries them. It makes no call to the API.
func (c *Cloud) open(ctx context.Context, api apis.API) (endpoint string, connection *transport.Transport, err error) {
	if endpoint, err = c.config.Endpoint(api); err != nil {
		return "", nil, err
	}
	if err := c.logIn(ctx); err != nil {
		return "", nil, err
	}
	if !api.HasOwnTransport {
		return endpoint, c.shared, nil
	}
	return endpoint, &transport.Transport{
		Credentials: c.shared.Credentials, Network: c.shared.Network, UserAgent: c.shared.UserAgent,
		QuotaProject: c.shared.QuotaProject, Debug: c.shared.Debug,
	}, nil
}

// Connect finds the credentials, and sets Compute.
func (c *Cloud) Connect(ctx context.Context, pace plan.Pace) error {
	endpoint, connection, err := c.open(ctx, apis.Compute)
	if err != nil {
		return err
	}
	connection.Limit(pace.RequestsPerMinute)
	if c.Compute, err = gce.New(ctx, endpoint, connection); err != nil {
		return err
	}
	kms := &c.Compute.KMS
	kms.Endpoint.Value, kms.Transport, kms.Endpoint.Err = c.open(ctx, apis.CloudKMS)
	c.Compute.PoolOf, c.Compute.CPUUse = c.poolOf, c.cpuUse
	return nil
}

func (c *Cloud) gkeClient(ctx context.Context, api apis.API, place fleet.Place, cluster string) (*gke.Client, error) {
	endpoint, connection, err := c.open(ctx, api)
	if err != nil {
		return nil, err
	}
	return gke.New(ctx, endpoint, transport.Caller{Transport: connection}, place, cluster)
}

func (c *Cloud) poolOf(ctx context.Context, project string, node fleet.GKENode) (*fleet.Pool, error) {
	// This read only adds knowledge to a move of VMs, which must not wait for GKE.
	api := apis.Container
	api.HasOwnTransport = true
	client, err := c.gkeClient(ctx, api, fleet.Place{Project: project, Location: node.Location}, node.Cluster)
	if err != nil {
		return nil, err
	}
	return client.Pool(ctx, node.Pool)
}

func (c *Cloud) cpuUse(ctx context.Context, project string, now time.Time) (map[string]fleet.CPUUse, error) {
	endpoint, connection, err := c.open(ctx, apis.Monitoring)
	if err != nil {
		return nil, err
	}
	return monitoring.Client{Caller: transport.Caller{Transport: connection}, Endpoint: endpoint}.CPUUse(ctx, project, now)
}

// Logs gives a client for Cloud Logging, which keeps to that API's quota.
func (c *Cloud) Logs(ctx context.Context) (logging.Client, error) {
	endpoint, connection, err := c.open(ctx, apis.Logging)
	if err != nil {
		return logging.Client{}, err
	}
	connection.Limit(logging.CallsPerMinute)
	return logging.Client{Caller: transport.Caller{Transport: connection}, Endpoint: endpoint}, nil
}

// Hierarchy gives a client for Resource Manager, which keeps to that API's quota.
func (c *Cloud) Hierarchy(ctx context.Context) (resourcemanager.Client, error) {
	endpoint, connection, err := c.open(ctx, apis.ResourceManager)
	if err != nil {
		return resourcemanager.Client{}, err
	}
	connection.Limit(resourcemanager.CallsPerMinute)
	connection.Called = c.options.Called
	return resourcemanager.Client{Caller: transport.Caller{Transport: connection}, Endpoint: endpoint}, nil
}

// Cluster is a GKE cluster, through both of its APIs.
type Cluster struct {
	GKE  *gke.Client
	Kube *kube.Client
}

// Cluster gives the clients for a pool's cluster.
func (c *Cloud) Cluster(ctx context.Context, pool *plan.Resource) (Cluster, error) {
	client, err := c.gkeClient(ctx, apis.Container, pool.Place(), pool.Pool.Cluster)
	kubectl := &kube.Client{Run: c.options.Kubectl, Context: cmp.Or(c.options.KubeContext, pool.Pool.KubeContext)}
	return Cluster{GKE: client, Kube: kubectl}, err
}

// Prices reads the list prices, unless that was done within a day.
func (c *Cloud) Prices(ctx context.Context) (catalog.PriceList, error) {
	endpoint, connection, err := c.open(ctx, apis.CloudBilling)
	if err != nil {
		return nil, err
	}
	cache := billing.Cache{Dir: c.options.CacheDir, Endpoint: endpoint}
	if prices := cache.Load(); prices != nil {
		return prices, nil
	}
	prices, err := billing.Fetch(ctx, endpoint, connection)
	if err == nil {
		cache.Store(prices)
	}
	return prices, err
}

// Bucket gives a client for a bucket of Cloud Storage.
func (c *Cloud) Bucket(ctx context.Context, name string) (*gcs.Client, error) {
	endpoint, connection, err := c.open(ctx, apis.Storage)
	if err != nil {
		return nil, err
	}
	return gcs.New(ctx, endpoint, connection.HTTPClient(), name)
}

// Confirm checks that kubectl's context is the cluster, which has the pool.
func (c Cluster) Confirm(ctx context.Context, cloud *gce.Client, cluster *fleet.Cluster, pool *fleet.Pool) error {
	var vms []string
	for _, manager := range pool.Managers {
		// Without them the context is still recognised by its address or certificate.
		members, _ := cloud.Members(ctx, manager.Part("projects"), manager)
		for _, member := range members {
			vms = append(vms, member.Name)
		}
	}
	return c.Kube.Confirm(ctx, cluster, vms)
}
