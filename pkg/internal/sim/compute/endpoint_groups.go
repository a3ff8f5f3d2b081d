package compute

import (
	"cmp"
	"fmt"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// EndpointType is a group's networkEndpointType.
type EndpointType string

// The types of endpoint. Only the first two are VMs.
const (
	VMPort       EndpointType = "GCE_VM_IP_PORT"
	VMAddress    EndpointType = "GCE_VM_IP"
	OutsideCloud EndpointType = "NON_GCP_PRIVATE_IP_PORT"
	// Serverless and ServiceConnect groups are regional.
	Serverless     EndpointType = "SERVERLESS"
	ServiceConnect EndpointType = "PRIVATE_SERVICE_CONNECT"
	// InternetAddress and InternetName groups are global.
	InternetAddress EndpointType = "INTERNET_IP_PORT"
	InternetName    EndpointType = "INTERNET_FQDN_PORT"
)

// EndpointGroup describes a network endpoint group. A regional one is in the region of its Zone.
type EndpointGroup struct {
	Project string `yaml:"project"`
	Zone    string `yaml:"zone"`
	Name    string `yaml:"name"`
	// Type defaults to VMPort.
	Type EndpointType `yaml:"type"`
	// Members names VMs. Each repeat of a name takes the next port.
	Members []string `yaml:"members"`
	// BareNames lists the VMs by name, not by URL.
	BareNames bool `yaml:"bareNames"`
}

const (
	servingPort = 80
	// outsideIP is the one endpoint of an OutsideCloud group.
	outsideIP = "192.168.7.10"
)

// endpoint is what a health check probes. One outside the cloud has no VM.
type endpoint struct {
	vmKey string
	port  int
}

type endpointGroup struct {
	EndpointGroup
	place *location
	// members are in the World's order. Their VMs may be gone.
	members []endpoint
	usedBy  []*backendService
}

func endpointGroupName(g *endpointGroup) string { return g.Name }
func endpointKey(e endpoint) string             { return fmt.Sprintf("%s %05d", e.vmKey, e.port) }

func (g *endpointGroup) path() string          { return g.place.Path + "/networkEndpointGroups/" + g.Name }
func (g *endpointGroup) endpoints() []endpoint { return g.members }

func (s *Service) addEndpointGroup(spec EndpointGroup) error {
	spec.Type = cmp.Or(spec.Type, VMPort)
	if err := core.OneOf("type", spec.Type, VMPort, VMAddress, OutsideCloud, Serverless, ServiceConnect, InternetAddress, InternetName); err != nil {
		return err
	}
	if len(spec.Members) > 0 && spec.Type != VMPort && spec.Type != VMAddress {
		return fmt.Errorf("a group of type %s has no VMs", spec.Type)
	}
	zone := s.zone(spec.Project, spec.Zone)
	keys, err := s.keysOf(zone, spec.Members)
	if err != nil {
		return err
	}
	g := &endpointGroup{EndpointGroup: spec, place: zone}
	repeats := map[string]int{}
	for _, key := range keys {
		switch {
		case spec.Type == VMPort:
			g.members = append(g.members, endpoint{vmKey: key, port: servingPort + repeats[key]})
		case repeats[key] == 0:
			g.members = append(g.members, endpoint{vmKey: key})
		}
		repeats[key]++
	}
	switch spec.Type {
	case OutsideCloud:
		g.members = []endpoint{{port: servingPort}}
	case Serverless, ServiceConnect:
		g.place = s.regionAround(zone)
	case InternetAddress, InternetName:
		g.place = s.global(spec.Project)
	}
	return addNamed(&g.place.endpointGroups, endpointGroupName, g)
}

// presentEndpoints leaves out those of deleted VMs, and sorts the rest.
func (s *Service) presentEndpoints(endpoints []endpoint) []endpoint {
	isGone := func(e endpoint) bool { return e.vmKey != "" && s.instances[e.vmKey] == nil }
	present := slices.DeleteFunc(slices.Clone(endpoints), isGone)
	slices.SortFunc(present, func(a, b endpoint) int { return cmp.Or(cmp.Compare(a.vmKey, b.vmKey), a.port-b.port) })
	return present
}

func (s *Service) endpointGroupsIn(l *location) (collection[*endpointGroup], []*endpointGroup) {
	render := func(g *endpointGroup) any {
		shown := &computeapi.NetworkEndpointGroup{
			Kind: "compute#networkEndpointGroup", Id: s.core.IDOf(g.path()), Name: g.Name, SelfLink: Link(g.path()), CreationTimestamp: s.created,
			NetworkEndpointType: string(g.Type), Size: int64(len(s.presentEndpoints(g.members))), ForceSendFields: []string{"Size"},
		}
		shown.Zone, shown.Region = g.place.links()
		return shown
	}
	return collection[*endpointGroup]{"networkEndpointGroupList", endpointGroupName, render}, l.endpointGroups
}

func (s *Service) listEndpointGroups(r *core.Request) (any, error) {
	c, groups := s.endpointGroupsIn(s.placeOf(r))
	return c.list(s, r, groups)
}

func (s *Service) aggregateEndpointGroups(r *core.Request) (any, error) {
	places := sortedSet(s.core.Zones(), s.regionNames(), []string{globalScope})
	return aggregateOver(s, r, "networkEndpointGroups", places, func(place string) (collection[*endpointGroup], []*endpointGroup) {
		return s.endpointGroupsIn(s.scope(r.Project, place))
	})
}

func (s *Service) listEndpoints(r *core.Request) (any, error) {
	g, err := findNamed(r, s.placeOf(r).endpointGroups, endpointGroupName)
	if err != nil {
		return nil, err
	}
	var asked computeapi.NetworkEndpointGroupsListEndpointsRequest
	if err := decodeOptional(r, &asked); err != nil {
		return nil, err
	}
	var probers []prober
	if asked.HealthStatus == "SHOW" {
		for _, service := range g.usedBy {
			if service.isProbed() {
				probers = append(probers, s.proberOf(service))
			}
		}
	}
	render := func(e endpoint) any { return s.renderEndpoint(g, e, probers) }
	c := collection[endpoint]{"networkEndpointGroupsListNetworkEndpoints", endpointKey, render}
	// Unlike other lists, this one has no selfLink.
	envelope := c.envelope(r)
	delete(envelope, "selfLink")
	return c.listInto(envelope, "items", s, r, s.presentEndpoints(g.members))
}

func (s *Service) renderEndpoint(g *endpointGroup, e endpoint, probers []prober) any {
	address := &computeapi.NetworkEndpoint{IpAddress: outsideIP, Port: int64(e.port)}
	if vm := s.instances[e.vmKey]; vm != nil {
		address.Instance, address.IpAddress = Link(vm.path), vm.internalIP()
		if g.BareNames {
			address.Instance = vm.name
		}
	}
	shown := &computeapi.NetworkEndpointWithHealthStatus{NetworkEndpoint: address}
	for _, p := range probers {
		if state, listed := p.stateOf(e.vmKey); listed {
			shown.Healths = append(shown.Healths, &computeapi.HealthStatusForNetworkEndpoint{
				BackendService: &computeapi.BackendServiceReference{BackendService: Link(p.subject)}, HealthState: string(cmp.Or(state, unknown)),
			})
		}
	}
	return shown
}
