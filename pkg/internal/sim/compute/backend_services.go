package compute

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// BackendService describes a backend service and its health check. It is global unless Region is set.
type BackendService struct {
	Project  string    `yaml:"project"`
	Region   string    `yaml:"region"`
	Name     string    `yaml:"name"`
	Backends []Backend `yaml:"backends"`
	// Cluster makes it a Windows failover cluster, in which only the holder of the address is healthy.
	Cluster bool `yaml:"cluster"`
	// HAPolicy gives it a leader, and no health check.
	HAPolicy bool `yaml:"haPolicy"`
	// Active names the cluster's first holder, or the leader. It defaults to the first member.
	Active string `yaml:"active"`
	// Unprobed is for a service that no load balancer uses. It has a check, but no results.
	Unprobed bool `yaml:"unprobed"`

	// The check's times are whole seconds. They default to 5 s, and its thresholds to 2.
	Interval           time.Duration `yaml:"interval"`
	Timeout            time.Duration `yaml:"timeout"`
	HealthyThreshold   int           `yaml:"healthyThreshold"`
	UnhealthyThreshold int           `yaml:"unhealthyThreshold"`
}

// Backend is one group of a BackendService.
type Backend struct {
	// Group names an instance group or an endpoint group: of the Zone, else of its region, else global.
	Group    string `yaml:"group"`
	Zone     string `yaml:"zone"`
	Failover bool   `yaml:"failover"`
	Drained  bool   `yaml:"drained"`
}

// backendGroup is an instance group or an endpoint group.
type backendGroup interface {
	path() string
	endpoints() []endpoint
}

type backendService struct {
	BackendService
	place *location
	// groups has one for each of Backends.
	groups []backendGroup
	// check is nil if the service can have none.
	check *healthCheck
	// firstActive is the key of the VM that Active stands for.
	firstActive string
}

func backendServiceName(b *backendService) string { return b.Name }

func (b *backendService) path() string   { return b.place.Path + "/backendServices/" + b.Name }
func (b *backendService) isProbed() bool { return b.check != nil && !b.Unprobed }

// vmKeys is in the World's order, and may repeat.
func (b *backendService) vmKeys() (keys []string) {
	for _, group := range b.groups {
		for _, e := range group.endpoints() {
			if e.vmKey != "" {
				keys = append(keys, e.vmKey)
			}
		}
	}
	return keys
}

func (s *Service) addBackendService(spec BackendService) error {
	b := &backendService{BackendService: spec, place: s.global(spec.Project)}
	if spec.Region != "" {
		b.place = s.region(spec.Project, spec.Region)
		if len(s.core.ZonesIn(spec.Region)) == 0 {
			return fmt.Errorf("no zones of %s are known", spec.Region)
		}
	}
	for _, backend := range spec.Backends {
		group := s.findBackendGroup(b, backend)
		if group == nil {
			return fmt.Errorf("there is no group %q", backend.Group)
		}
		if g, ok := group.(*endpointGroup); ok {
			g.usedBy = append(g.usedBy, b)
		}
		b.groups = append(b.groups, group)
	}
	if err := errors.Join(b.chooseActive(), addNamed(&b.place.backendServices, backendServiceName, b)); err != nil {
		return err
	}
	hasNothingToProbe := len(b.groups) > 0 && !slices.ContainsFunc(b.groups, canBeProbed)
	if spec.HAPolicy || hasNothingToProbe {
		return nil
	}
	var err error
	if b.check, err = newHealthCheck(b.place, spec); err != nil {
		return err
	}
	return addNamed(&b.place.healthChecks, healthCheckName, b.check)
}

// canBeProbed is false for the serverless and internet groups.
func canBeProbed(group backendGroup) bool {
	g, isEndpointGroup := group.(*endpointGroup)
	return !isEndpointGroup || g.place.IsZone()
}

func (s *Service) findBackendGroup(b *backendService, backend Backend) backendGroup {
	zone := s.zone(b.Project, backend.Zone)
	for _, l := range []*location{zone, s.regionAround(zone), b.place, s.global(b.Project)} {
		if group := l.instanceGroup(backend.Group); group != nil {
			return group
		}
		if group, found := core.FindSorted(l.endpointGroups, endpointGroupName, backend.Group); found {
			return group
		}
	}
	return nil
}

func (b *backendService) chooseActive() error {
	for _, key := range b.vmKeys() {
		if b.Active == "" || b.Active == path.Base(key) {
			b.firstActive = key
			return nil
		}
	}
	if b.Active != "" {
		return fmt.Errorf("the active VM %q is not a member", b.Active)
	}
	return nil
}

func (s *Service) renderBackendService(b *backendService) any {
	shown := &computeapi.BackendService{
		Kind: "compute#backendService", Id: s.core.IDOf(b.path()), Name: b.Name, SelfLink: Link(b.path()), CreationTimestamp: s.created,
		Fingerprint: fingerprint(b.path()), LoadBalancingScheme: "EXTERNAL_MANAGED", Protocol: "HTTP",
	}
	if b.place.IsRegion() {
		shown.Region, shown.LoadBalancingScheme, shown.Protocol = Link(b.place.Path), "INTERNAL", "TCP"
	}
	for i, group := range b.groups {
		shown.Backends = append(shown.Backends, b.renderBackend(b.Backends[i], group))
	}
	if b.check != nil {
		shown.HealthChecks = []string{Link(b.check.path)}
	}
	if b.HAPolicy {
		shown.HaPolicy = &computeapi.BackendServiceHAPolicy{FastIPMove: "DISABLED", Leader: b.renderLeader()}
	}
	return shown
}

// renderBackend leaves the capacity out of a passthrough service, so that absence is not taken for zero.
func (b *backendService) renderBackend(spec Backend, group backendGroup) *computeapi.Backend {
	shown := &computeapi.Backend{Group: Link(group.path()), Failover: spec.Failover}
	switch {
	case spec.Drained:
		shown.ForceSendFields = []string{"CapacityScaler"}
	case !b.place.IsRegion():
		shown.CapacityScaler = 1
	}
	return shown
}

func (b *backendService) renderLeader() *computeapi.BackendServiceHAPolicyLeader {
	for _, group := range b.groups {
		if b.firstActive != "" && slices.ContainsFunc(group.endpoints(), func(e endpoint) bool { return e.vmKey == b.firstActive }) {
			return &computeapi.BackendServiceHAPolicyLeader{
				BackendGroup:    Link(group.path()),
				NetworkEndpoint: &computeapi.BackendServiceHAPolicyLeaderNetworkEndpoint{Instance: path.Base(b.firstActive)},
			}
		}
	}
	return nil
}

func (s *Service) backendServiceOf(r *core.Request) (*backendService, error) {
	return findNamed(r, s.placeOf(r).backendServices, backendServiceName)
}

func (s *Service) getBackendService(_ *core.Request, b *backendService) (any, error) {
	return s.renderBackendService(b), nil
}

func (s *Service) backendServicesIn(l *location) (collection[*backendService], []*backendService) {
	return collection[*backendService]{"backendServiceList", backendServiceName, s.renderBackendService}, l.backendServices
}

func (s *Service) listBackendServices(r *core.Request) (any, error) {
	c, services := s.backendServicesIn(s.placeOf(r))
	return c.list(s, r, services)
}

func (s *Service) aggregateBackendServices(r *core.Request) (any, error) {
	if s.core.Behaviour.AggregateNeedsRegional {
		if err := s.core.Require(r, "compute.regionBackendServices.list"); err != nil {
			return nil, err
		}
	}
	places := sortedSet(s.regionNames(), []string{globalScope})
	return aggregateOver(s, r, "backendServices", places, func(place string) (collection[*backendService], []*backendService) {
		return s.backendServicesIn(s.scope(r.Project, place))
	})
}

func (s *Service) getGroupHealth(r *core.Request, b *backendService) (any, error) {
	var asked computeapi.ResourceGroupReference
	if err := r.Decode(&asked); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(b.groups, func(group backendGroup) bool { return group.path() == pathOf(asked.Group) })
	health := &computeapi.BackendServiceGroupHealth{Kind: "compute#backendServiceGroupHealth"}
	switch {
	case i < 0:
		return nil, s.notABackend("resource.group", asked.Group)
	case b.HAPolicy && s.core.Behaviour.RefuseHAPolicyHealth:
		return nil, core.BadRequestError("A backend service with an haPolicy has no health to report.")
	case !b.isProbed():
		return health, nil
	}
	p := s.proberOf(b)
	for _, e := range s.presentEndpoints(b.groups[i].endpoints()) {
		state, listed := p.stateOf(e.vmKey)
		if !listed {
			continue
		}
		entry := &computeapi.HealthStatus{HealthState: string(state), IpAddress: outsideIP, Port: int64(cmp.Or(e.port, servingPort))}
		if vm := s.instances[e.vmKey]; vm != nil {
			entry.Instance, entry.IpAddress = Link(vm.path), vm.internalIP()
		}
		health.HealthStatus = append(health.HealthStatus, entry)
	}
	return health, nil
}
