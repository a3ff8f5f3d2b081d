package sim

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/billing"
	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/container"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/logging"
	"github.com/soletenant/soletenant/pkg/internal/sim/monitoring"
	"github.com/soletenant/soletenant/pkg/internal/sim/resourcemanager"
	"github.com/soletenant/soletenant/pkg/internal/sim/storage"
)

// Server is the simulated API. It serves paths under /compute/, /storage/v1/ and /upload/, /v2/ for Logging,
// /v3/ for Monitoring and Resource Manager and, for GKE, Cloud KMS and the price catalog, /v1/. It is safe for concurrent use.
// Tests read its state, and act as someone else, through the methods of its parts.
type Server struct {
	*core.Server
	*compute.Service
	container  *container.Service
	storage    *storage.Service
	monitoring *monitoring.Service
}

// New builds a server, or says what is impossible about the world.
func New(world World) (*Server, error) {
	s := &Server{}
	var err error
	if s.Server, err = core.New(world.config()); err != nil {
		return nil, err
	}
	// Services draw serials as they are built, so their order decides names and ids. A new one goes last.
	if s.Service, err = compute.New(s.Server, world.computeWorld()); err != nil {
		return nil, err
	}
	if s.container, err = container.New(s.Server, s.Service, world.Clusters); err != nil {
		return nil, err
	}
	billing.New(s.Server, world.PriceFactors)
	s.storage = storage.New(s.Server, world.Buckets)
	s.ServeKeys()
	s.monitoring = monitoring.New(s.Server, s.Service)
	if err := logging.New(s.Server, s.Service, world.History); err != nil {
		return nil, err
	}
	if err := resourcemanager.New(s.Server, world.Folders); err != nil {
		return nil, err
	}
	s.FinishWorld()
	// Faults and lag come afterwards, so that they spare what the world starts with.
	for _, fault := range world.Faults {
		if err := s.AddFault(fault); err != nil {
			return nil, err
		}
	}
	if world.Behaviour.ReadLag > 0 {
		s.SetReadLag(world.Behaviour.ReadLag)
	}
	return s, nil
}

// Pool returns a node pool of the named cluster, in whichever project and location.
func (s *Server) Pool(cluster, name string) (container.PoolState, bool) {
	return s.container.Pool(cluster, name)
}

// Objects returns the contents of a bucket's objects whose names begin with a prefix, by name.
func (s *Server) Objects(bucket, prefix string) map[string][]byte {
	return s.storage.Objects(bucket, prefix)
}

// DeleteObjects deletes a bucket's objects whose names begin with a prefix.
func (s *Server) DeleteObjects(bucket, prefix string) { s.storage.DeleteObjects(bucket, prefix) }

// CPUUseAt is the fraction of its vCPUs that the VM whose key is "project/zone/name" used in the minute around a moment.
// It is not known for a VM without a CPUUse, or for a minute at whose beginning the VM was not running.
func (s *Server) CPUUseAt(vmKey string, at time.Time) (fraction float64, known bool) {
	return s.monitoring.CPUUseAt(vmKey, at)
}

// Variables point a client that reads gcloud's settings at a server.
func Variables(url, project, token string) []string {
	return []string{
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE=" + url + "/compute/v1/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER=" + url + "/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDBILLING=" + url + "/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS=" + url + "/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_MONITORING=" + url + "/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_LOGGING=" + url + "/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER=" + url + "/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE=" + url + "/storage/v1/",
		"CLOUDSDK_AUTH_ACCESS_TOKEN=" + token,
		"CLOUDSDK_CORE_PROJECT=" + project,
		// The simulator has no batch endpoint.
		"CLOUDSDK_COMPUTE_DISABLE_BATCH_REQUEST=true",
	}
}
