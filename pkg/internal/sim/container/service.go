// Package container simulates GKE. It owns clusters and node pools, and has
// package compute run each pool's VMs in managed groups.
package container

import (
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const (
	inLocation = "/v1/projects/{project}/locations/{location}"
	onCluster  = inLocation + "/clusters/{cluster}"
	onPool     = onCluster + "/nodePools/{name}"

	updateCluster = "clusters.update"
	serviceName   = "container"
)

type object = jsondoc.Object

// Service is the simulated GKE. The server's lock guards it.
type Service struct {
	core     *core.Server
	compute  *compute.Service
	clusters []*cluster // sorted by the path of their location
}

// New adds GKE to a server, or says what is impossible about a cluster.
func New(server *core.Server, engine *compute.Service, clusters []Cluster) (*Service, error) {
	s := &Service{core: server, compute: engine}
	server.Register(core.API{Name: serviceName, Title: "Kubernetes Engine", Root: "/v1/", Routes: s.routes()})
	for _, spec := range clusters {
		if err := s.addCluster(spec); err != nil {
			return nil, fmt.Errorf("cluster %q: %w", spec.Name, err)
		}
	}
	return s, nil
}

func (s *Service) routes() []core.Route {
	return []core.Route{
		core.Get("getServerConfig", inLocation+"/serverConfig", s.getServerConfig).Needs(core.NoPermission),
		core.Get("clusters.get", onCluster, core.On(s.clusterOf, s.getCluster)),
		core.Get("nodePools.get", onPool, core.On(s.poolOf, s.getPool)).Needs("clusters.get"),
		core.Get("beta.nodePools.get", strings.Replace(onPool, "/v1/", "/v1beta1/", 1), core.On(s.poolOf, s.getBetaPool)).Needs("clusters.get"),
		core.Get("nodePools.list", onCluster+"/nodePools", core.On(s.clusterOf, s.listPools)).Needs("clusters.get"),
		core.Post("nodePools.create", onCluster+"/nodePools", core.On(s.writableCluster, s.createPool)).Needs(updateCluster).Writing(),
		core.Put("nodePools.update", onPool, core.On(s.writablePool, s.updatePool)).Needs(updateCluster).Writing(),
		core.Post("nodePools.setAutoscaling", onPool+":setAutoscaling", core.On(s.writablePool, s.setPoolAutoscaling)).
			Needs(updateCluster).Writing(),
		core.Delete("nodePools.delete", onPool, core.On(s.writablePool, s.deletePool)).Needs(updateCluster).Writing(),
		core.Get("operations.list", inLocation+"/operations", s.listOperations),
		core.Get("operations.get", inLocation+"/operations/{operation}", s.core.GetOperation),
	}
}
