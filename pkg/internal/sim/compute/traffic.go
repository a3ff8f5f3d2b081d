package compute

import (
	"fmt"
	"path"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// This file has what sends traffic to VMs: routes and instance groups.

// Route describes a route in the network of the VM that is its next hop.
type Route struct {
	Project string `yaml:"project"`
	Zone    string `yaml:"zone"`
	Name    string `yaml:"name"`
	NextHop string `yaml:"nextHop"`
	// ByAddress gives the VM as nextHopIp, not as nextHopInstance.
	ByAddress bool `yaml:"byAddress"`
}

// InstanceGroup describes an unmanaged instance group.
type InstanceGroup struct {
	Project string   `yaml:"project"`
	Zone    string   `yaml:"zone"`
	Name    string   `yaml:"name"`
	Members []string `yaml:"members"`
}

type instanceGroup struct {
	name string
	// members are the keys of VMs, some of which may be gone.
	members []string
}

func routeName(r *computeapi.Route) string     { return r.Name }
func instanceGroupName(g instanceGroup) string { return g.name }

func (s *Service) addTraffic(world World) error {
	for _, spec := range world.Routes {
		if err := s.addRoute(spec); err != nil {
			return err
		}
	}
	for _, spec := range world.InstanceGroups {
		zone, group := s.zone(spec.Project, spec.Zone), instanceGroup{name: spec.Name}
		for _, name := range spec.Members {
			if s.instances[zone.instanceKey(name)] == nil {
				return fmt.Errorf("instance group %q: there is no VM %q", spec.Name, name)
			}
			group.members = append(group.members, zone.instanceKey(name))
		}
		zone.unmanagedGroups = append(zone.unmanagedGroups, group)
	}
	return nil
}

func (s *Service) addRoute(spec Route) error {
	vm := s.instances[s.zone(spec.Project, spec.Zone).instanceKey(spec.NextHop)]
	if vm == nil || !jsondoc.Flag(vm.doc, "canIpForward") {
		return fmt.Errorf("route %q: there is no VM %q with canIpForward", spec.Name, spec.NextHop)
	}
	nic, global := jsondoc.Elements[object](vm.doc, "networkInterfaces")[0], s.global(s.networkRegion(vm).Project.ID)
	route := &computeapi.Route{
		Kind: "compute#route", Name: spec.Name, SelfLink: Link(global.Path + "/routes/" + spec.Name),
		Network: jsondoc.Text(nic, "network"), DestRange: "0.0.0.0/0", Priority: 800,
	}
	if spec.ByAddress {
		route.NextHopIp = jsondoc.Text(nic, "networkIP")
	} else {
		route.NextHopInstance = Link(vm.path)
	}
	global.networkRoutes = core.InsertSorted(global.networkRoutes, routeName, route)
	return nil
}

func (s *Service) listRoutes(r *core.Request) (any, error) {
	render := func(route *computeapi.Route) any { return route }
	return collection[*computeapi.Route]{"routeList", routeName, render}.list(s, r, s.placeOf(r).networkRoutes)
}

// instanceGroups lists a zone's groups. Each managed group has one of its own name.
func (l *location) instanceGroups() []instanceGroup {
	groups := append([]instanceGroup{}, l.unmanagedGroups...)
	for name, m := range l.managers {
		groups = append(groups, instanceGroup{name, m.vmKeys()})
	}
	return core.SortBy(instanceGroupName, groups)
}

func (s *Service) existing(keys []string) (vms []*instance) {
	for _, key := range keys {
		if vm := s.instances[key]; vm != nil {
			vms = append(vms, vm)
		}
	}
	return core.SortBy(instanceName, vms)
}

func (l *location) instanceGroupLink(name string) string {
	return Link(l.Path + "/instanceGroups/" + name)
}

func (s *Service) listInstanceGroups(r *core.Request) (any, error) {
	zone := s.placeOf(r)
	render := func(g instanceGroup) any {
		return &computeapi.InstanceGroup{
			Kind: "compute#instanceGroup", Name: g.name, SelfLink: zone.instanceGroupLink(g.name), Zone: Link(zone.Path),
			Size: int64(len(s.existing(g.members))),
		}
	}
	return collection[instanceGroup]{"instanceGroupList", instanceGroupName, render}.list(s, r, zone.instanceGroups())
}

func (s *Service) listGroupMembers(r *core.Request) (any, error) {
	group, found := core.FindSorted(s.placeOf(r).instanceGroups(), instanceGroupName, r.Name)
	if !found {
		return nil, core.NotFoundError(r.Resource())
	}
	render := func(vm *instance) any {
		return &computeapi.InstanceWithNamedPorts{Instance: Link(vm.path), Status: string(vm.status())}
	}
	return collection[*instance]{"instanceGroupsListInstances", instanceName, render}.list(s, r, s.existing(group.members))
}

// listReferrers takes "-" for every VM of the zone.
func (s *Service) listReferrers(r *core.Request) (any, error) {
	zone, asked := s.placeOf(r), r.PathValue("instance")
	if _, err := s.instanceOf(r); asked != "-" && err != nil {
		return nil, err
	}
	var references []*computeapi.Reference
	for _, group := range zone.instanceGroups() {
		for _, vm := range s.existing(group.members) {
			if asked == "-" || asked == vm.name {
				references = append(references, &computeapi.Reference{
					Kind: "compute#reference", ReferenceType: "MEMBER_OF", Referrer: zone.instanceGroupLink(group.name), Target: Link(vm.path),
				})
			}
		}
	}
	key := func(reference *computeapi.Reference) string {
		return path.Base(reference.Target) + " " + path.Base(reference.Referrer)
	}
	render := func(reference *computeapi.Reference) any { return reference }
	return collection[*computeapi.Reference]{"instanceListReferrers", key, render}.list(s, r, core.SortBy(key, references))
}
