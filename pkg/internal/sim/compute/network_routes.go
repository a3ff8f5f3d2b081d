package compute

import (
	"cmp"
	"fmt"
	"net/netip"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const (
	defaultDestRange = "0.0.0.0/0"
	defaultPriority  = 800
)

// Route describes a route in the network of the VM that is its next hop.
type Route struct {
	Project string `yaml:"project"`
	Zone    string `yaml:"zone"`
	Name    string `yaml:"name"`
	NextHop string `yaml:"nextHop"`
	// ByAddress gives the VM as nextHopIp, not as nextHopInstance.
	ByAddress bool `yaml:"byAddress"`
	// DestRange defaults to 0.0.0.0/0, and Priority to 800.
	DestRange string   `yaml:"destRange"`
	Priority  *int     `yaml:"priority"`
	Tags      []string `yaml:"tags"`
}

type networkRoute struct {
	shown computeapi.Route
	// nextHop is the key of a VM, which may be gone.
	nextHop string
}

func routeName(r *networkRoute) string { return r.shown.Name }

func (s *Service) addRoute(spec Route) error {
	vm := s.instances[s.zone(spec.Project, spec.Zone).instanceKey(spec.NextHop)]
	if vm == nil || !jsondoc.Flag(vm.doc, "canIpForward") {
		return fmt.Errorf("there is no VM %q with canIpForward", spec.NextHop)
	}
	destRange := cmp.Or(spec.DestRange, defaultDestRange)
	if _, err := netip.ParsePrefix(destRange); err != nil {
		return fmt.Errorf("destRange: %w", err)
	}
	global := s.global(s.networkRegion(vm).Project.ID)
	route := &networkRoute{nextHop: vm.key, shown: computeapi.Route{
		Kind: "compute#route", Name: spec.Name, SelfLink: Link(global.Path + "/routes/" + spec.Name),
		Network: jsondoc.Text(vm.primaryInterface(), "network"), DestRange: destRange, Tags: spec.Tags,
		Priority: int64(*cmp.Or(spec.Priority, new(defaultPriority))), ForceSendFields: []string{"Priority"},
	}}
	if spec.ByAddress {
		route.shown.NextHopIp = vm.internalIP()
	} else {
		route.shown.NextHopInstance = Link(vm.path)
	}
	global.networkRoutes = core.InsertSorted(global.networkRoutes, routeName, route)
	return nil
}

func (s *Service) listRoutes(r *core.Request) (any, error) {
	return collection[*networkRoute]{"routeList", routeName, s.renderRoute}.list(s, r, s.placeOf(r).networkRoutes)
}

func (s *Service) renderRoute(route *networkRoute) any {
	shown := route.shown
	if vm := s.instances[route.nextHop]; vm != nil && vm.status() != Running && shown.NextHopInstance != "" {
		shown.Warnings = []*computeapi.RouteWarnings{{Code: "NEXT_HOP_NOT_RUNNING", Message: "Next hop instance '" + vm.path + "' is not running."}}
	}
	return &shown
}

// destination is a range in one network, with the keys of the VMs that routes send it to.
type destination struct {
	destRange string
	nextHops  []string
}

func (l *location) destinations() (all []*destination) {
	byRange := map[[2]string]*destination{}
	for _, route := range l.networkRoutes {
		key := [2]string{route.shown.Network, route.shown.DestRange}
		if byRange[key] == nil {
			byRange[key] = &destination{destRange: route.shown.DestRange}
			all = append(all, byRange[key])
		}
		byRange[key].nextHops = append(byRange[key].nextHops, route.nextHop)
	}
	return all
}
