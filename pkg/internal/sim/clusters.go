package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	container "google.golang.org/api/container/v1"
)

type cluster struct {
	Cluster
	path  string
	place *location
	pools []*pool // sorted by name
	// queues holds each pool's operations by name, since they begin before the pool does.
	queues    map[string]*queue
	busyUntil time.Time
}

// gkeOperationType is an operation's operationType.
type gkeOperationType string

const (
	createsPool    gkeOperationType = "CREATE_NODE_POOL"
	deletesPool    gkeOperationType = "DELETE_NODE_POOL"
	upgradesNodes  gkeOperationType = "UPGRADE_NODES"
	updatesCluster gkeOperationType = "UPDATE_CLUSTER"

	grpcResourceExhausted = 8
	grpcInternal          = 13
)

func gkeLink(path string) string { return "https://container.googleapis.com/v1/" + path }

func gkeRefusal(status int, reason, canonical, message string) *refusal {
	return &refusal{status: status, reason: reason, code: canonical, canonical: canonical, message: message, domain: "global", service: gkeService}
}

func gkeInvalid(format string, args ...any) error {
	return gkeRefusal(http.StatusBadRequest, "badRequest", "INVALID_ARGUMENT", fmt.Sprintf(format, args...))
}

func gkeNotFound(path string) error {
	return gkeRefusal(http.StatusNotFound, "notFound", "NOT_FOUND", "Not found: "+path+".")
}

func clusterBusy(operation string) error {
	busy := gkeRefusal(http.StatusBadRequest, "failedPrecondition", "FAILED_PRECONDITION", "Cluster is running incompatible operation "+operation+".")
	busy.info = "CLUSTER_ALREADY_HAS_OPERATION"
	return busy
}

func (s *Server) addCluster(spec Cluster) error {
	spec.Location = cmp.Or(spec.Location, s.defaultZone)
	spec.Version, spec.Endpoint = cmp.Or(spec.Version, DefaultClusterVersion), cmp.Or(spec.Endpoint, "127.0.0.1")
	if spec.Zones = s.zonesOrDefault(spec.Zones, spec.Location); len(spec.Zones) == 0 {
		spec.Zones = []string{spec.Location}
	}
	place := s.gkeLocation(spec.Project, spec.Location)
	c := &cluster{Cluster: spec, path: place.path + "/clusters/" + spec.Name, place: place, queues: map[string]*queue{}}
	if !namePattern.MatchString(spec.Name) {
		return errBadName
	}
	if place.clusters[spec.Name] != nil {
		return alreadyExists(c.path)
	}
	place.clusters[spec.Name] = c
	for _, zone := range spec.Zones {
		s.zone(spec.Project, zone)
	}
	for _, pool := range spec.Pools {
		if err := s.addPool(c, pool); err != nil {
			return fmt.Errorf("pool %q: %w", pool.Name, err)
		}
	}
	return nil
}

func (c *cluster) uid() string { return fmt.Sprintf("%016x", hash(c.path)) }

func clusterOf(r *request) (*cluster, error) {
	c := r.place.clusters[r.cluster]
	if c == nil {
		return nil, gkeNotFound(r.place.path + "/clusters/" + r.cluster)
	}
	return c, nil
}

// writableCluster makes the refusals that every write shares.
func (s *Server) writableCluster(r *request) (*cluster, error) {
	c, err := clusterOf(r)
	if err != nil {
		return nil, err
	}
	if c.Autopilot {
		return nil, gkeInvalid("Autopilot node pools cannot be accessed or modified.")
	}
	if c.busyUntil.IsZero() {
		c.busyUntil = s.now.Add(c.BusyFor)
	}
	if s.now.Before(c.busyUntil) {
		return nil, clusterBusy("operation-" + c.uid())
	}
	return c, nil
}

// submitToPool refuses a pool's second operation, which Compute Engine would queue.
func (s *Server) submitToPool(r *request, p *pool, w work) (any, error) {
	queues := p.cluster.queues
	w.queue, w.targetPath = cmp.Or(queues[p.name], &queue{}), p.path
	if w.queue.busy() {
		return nil, clusterBusy(w.queue.operations[0].name)
	}
	queues[p.name] = w.queue
	return s.submit(r, w)
}

func (s *Server) getCluster(r *request) (any, error) {
	c, err := clusterOf(r)
	if err != nil {
		return nil, err
	}
	return encode(mergePatch(c.poolList(), object{
		"name": c.Name, "id": c.uid(), "selfLink": gkeLink(c.path), "status": "RUNNING", "createTime": s.created,
		"location": c.Location, "zone": c.Location, "locations": slices.Sorted(slices.Values(c.Zones)),
		"currentMasterVersion": c.Version, "endpoint": c.Endpoint,
		"masterAuth":  object{"clusterCaCertificate": c.CACertificate},
		"autopilot":   &container.Autopilot{Enabled: c.Autopilot},
		"autoscaling": &container.ClusterAutoscaling{EnableNodeAutoprovisioning: c.AutoProvisioning || c.Autopilot},
	})), nil
}

func gkeTimestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}

func (op *operation) renderForGKE() *container.Operation {
	p := op.place.project
	shown := &container.Operation{
		Name: op.name, OperationType: string(op.gkeType), Status: op.status(), Location: op.place.name, Zone: op.place.name,
		SelfLink: gkeLink(p.byNumber(op.place.path + "/operations/" + op.name)), TargetLink: gkeLink(p.byNumber(op.targetPath)),
		StartTime: gkeTimestamp(op.inserted), EndTime: gkeTimestamp(op.ended),
	}
	if op.err != nil {
		shown.StatusMessage = op.err.Error()
		shown.Error = &container.Status{Code: grpcInternal, Message: shown.StatusMessage}
		if strings.Contains(shown.StatusMessage, errNoFeasibleNodes.message) {
			shown.Error.Code = grpcResourceExhausted
		}
	}
	return shown
}
