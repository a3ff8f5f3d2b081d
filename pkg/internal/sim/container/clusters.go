package container

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	containerapi "google.golang.org/api/container/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

type cluster struct {
	Cluster
	path  string
	place *core.Location
	pools []*pool // sorted by name
	// queues holds each pool's operations by name, since they begin before the pool does.
	queues    map[string]*core.Queue
	busyUntil time.Time
}

// operationType is an operation's operationType.
type operationType string

const (
	createsPool    operationType = "CREATE_NODE_POOL"
	deletesPool    operationType = "DELETE_NODE_POOL"
	upgradesNodes  operationType = "UPGRADE_NODES"
	updatesCluster operationType = "UPDATE_CLUSTER"

	grpcResourceExhausted = 8
	grpcInternal          = 13
)

func link(path string) string { return "https://container.googleapis.com/v1/" + path }

func refuse(status int, reason, canonical, message string) *core.Refusal {
	refusal := core.Refuse(status, reason, canonical, message)
	refusal.Canonical, refusal.Service = canonical, serviceName
	return refusal
}

func invalid(format string, args ...any) error {
	return refuse(http.StatusBadRequest, "badRequest", "INVALID_ARGUMENT", fmt.Sprintf(format, args...))
}

func notFound(path string) error {
	return refuse(http.StatusNotFound, "notFound", "NOT_FOUND", "Not found: "+path+".")
}

func clusterBusy(operation string) error {
	busy := refuse(http.StatusBadRequest, "failedPrecondition", "FAILED_PRECONDITION", "Cluster is running incompatible operation "+operation+".")
	busy.Info = "CLUSTER_ALREADY_HAS_OPERATION"
	return busy
}

func (s *Service) addCluster(spec Cluster) error {
	spec.Location = cmp.Or(spec.Location, s.core.DefaultZone())
	spec.Version, spec.Endpoint = cmp.Or(spec.Version, DefaultClusterVersion), cmp.Or(spec.Endpoint, "127.0.0.1")
	spec.Zones = s.core.ZonesOrDefault(spec.Zones, spec.Location)
	if len(spec.Zones) == 0 {
		spec.Zones = []string{spec.Location}
	}
	place := s.core.Location(spec.Project, "locations/"+spec.Location)
	c := &cluster{Cluster: spec, path: place.Path + "/clusters/" + spec.Name, place: place, queues: map[string]*core.Queue{}}
	if !core.NamePattern.MatchString(spec.Name) {
		return core.ErrBadName
	}
	if s.clusterAt(place, spec.Name) != nil {
		return core.AlreadyExists(c.path)
	}
	s.clusters = core.InsertSorted(s.clusters, func(c *cluster) string { return c.place.Path }, c)
	for _, zone := range spec.Zones {
		s.core.Zone(spec.Project, zone)
	}
	for _, pool := range spec.Pools {
		if err := s.addPool(c, pool); err != nil {
			return fmt.Errorf("pool %q: %w", pool.Name, err)
		}
	}
	return nil
}

func (c *cluster) uid() string { return fmt.Sprintf("%016x", core.Hash(c.path)) }

func (s *Service) clusterAt(place *core.Location, name string) *cluster {
	for _, c := range s.clusters {
		if c.place == place && c.Name == name {
			return c
		}
	}
	return nil
}

func (s *Service) clusterOf(r *core.Request) (*cluster, error) {
	name := r.PathValue("cluster")
	c := s.clusterAt(r.Place, name)
	if c == nil {
		return nil, notFound(r.Place.Path + "/clusters/" + name)
	}
	return c, nil
}

// writableCluster makes the refusals that every write shares.
func (s *Service) writableCluster(r *core.Request) (*cluster, error) {
	c, err := s.clusterOf(r)
	if err != nil {
		return nil, err
	}
	if c.Autopilot {
		return nil, invalid("Autopilot node pools cannot be accessed or modified.")
	}
	if c.busyUntil.IsZero() {
		c.busyUntil = s.core.Now().Add(c.BusyFor)
	}
	if s.core.Now().Before(c.busyUntil) {
		return nil, clusterBusy("operation-" + c.uid())
	}
	return c, nil
}

// submitToPool refuses a pool's second operation, which Compute Engine would queue.
func (s *Service) submitToPool(r *core.Request, p *pool, opType operationType, w core.Work) (any, error) {
	queues := p.cluster.queues
	w.Queue, w.TargetPath = cmp.Or(queues[p.name], &core.Queue{}), p.path
	if w.Queue.Busy() {
		return nil, clusterBusy(w.Queue.First().Name)
	}
	queues[p.name] = w.Queue
	w.Render = func(op *core.Operation) any { return renderOperation(op, opType) }
	return s.core.Submit(r, w)
}

func (s *Service) getCluster(_ *core.Request, c *cluster) (any, error) {
	return jsondoc.Encode(jsondoc.MergePatch(c.poolList(), object{
		"name": c.Name, "id": c.uid(), "selfLink": link(c.path), "status": "RUNNING", "createTime": compute.Timestamp(s.core.Created),
		"location": c.Location, "zone": c.Location, "locations": slices.Sorted(slices.Values(c.Zones)),
		"currentMasterVersion": c.Version, "endpoint": c.Endpoint, "resourceLabels": jsondoc.ObjectOf(c.Labels),
		"masterAuth":  object{"clusterCaCertificate": c.CACertificate},
		"autopilot":   &containerapi.Autopilot{Enabled: c.Autopilot},
		"autoscaling": &containerapi.ClusterAutoscaling{EnableNodeAutoprovisioning: c.AutoProvisioning || c.Autopilot},
	})), nil
}

// getServerConfig offers every version that the location's clusters and pools have, unless it is withdrawn.
func (s *Service) getServerConfig(r *core.Request) (any, error) {
	versions := []string{DefaultClusterVersion}
	var withdrawn []string
	for _, c := range s.clusters {
		if c.place != r.Place {
			continue
		}
		versions, withdrawn = append(versions, c.Version), append(withdrawn, c.Withdrawn...)
		for _, p := range c.pools {
			versions = append(versions, jsondoc.Text(p.doc, "version"))
		}
	}
	versions = slices.DeleteFunc(versions, func(version string) bool { return slices.Contains(withdrawn, version) })
	slices.Sort(versions)
	return &containerapi.ServerConfig{ValidNodeVersions: slices.Compact(versions)}, nil
}

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

// listOperations has no pages, and leaves out Compute's operations in the same place.
func (s *Service) listOperations(r *core.Request) (any, error) {
	if s.core.Behaviour.NoOperationList {
		return nil, core.NotFoundError(r.Path)
	}
	list := &containerapi.ListOperationsResponse{}
	for _, op := range r.Place.Operations() {
		if shown, isOurs := op.Render(op).(*containerapi.Operation); isOurs {
			list.Operations = append(list.Operations, shown)
		}
	}
	return list, nil
}

func renderOperation(op *core.Operation, opType operationType) *containerapi.Operation {
	p := op.Place.Project
	shown := &containerapi.Operation{
		Name: op.Name, OperationType: string(opType), Status: op.Status(), Location: op.Place.Name, Zone: op.Place.Name,
		SelfLink: link(p.ByNumber(op.Place.Path + "/operations/" + op.Name)), TargetLink: link(p.ByNumber(op.TargetPath)),
		StartTime: timestamp(op.Inserted), EndTime: timestamp(op.Ended),
	}
	if op.Err != nil {
		shown.StatusMessage = op.Err.Error()
		shown.Error = &containerapi.Status{Code: grpcInternal, Message: shown.StatusMessage}
		if strings.Contains(shown.StatusMessage, core.ErrNoFeasibleNodes.Message) {
			shown.Error.Code = grpcResourceExhausted
		}
	}
	return shown
}
