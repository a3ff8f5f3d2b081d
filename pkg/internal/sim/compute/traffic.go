package compute

import (
	"fmt"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// This file gathers what makes VMs serve together.

// addTraffic comes after the VMs, and adds each kind before those that refer to it.
func (s *Service) addTraffic(world World) error {
	for _, spec := range world.Routes {
		if err := s.addRoute(spec); err != nil {
			return fmt.Errorf("route %q: %w", spec.Name, err)
		}
	}
	for _, spec := range world.InstanceGroups {
		if err := s.addInstanceGroup(spec); err != nil {
			return fmt.Errorf("instance group %q: %w", spec.Name, err)
		}
	}
	for _, spec := range world.EndpointGroups {
		if err := s.addEndpointGroup(spec); err != nil {
			return fmt.Errorf("endpoint group %q: %w", spec.Name, err)
		}
	}
	for _, spec := range world.BackendServices {
		if err := s.addBackendService(spec); err != nil {
			return fmt.Errorf("backend service %q: %w", spec.Name, err)
		}
	}
	return s.addTargetPools(world.TargetPools)
}

// addNamed puts a resource in a sorted list, unless its name is bad or taken.
func addNamed[T any](list *[]T, name func(T) string, resource T) error {
	if !core.NamePattern.MatchString(name(resource)) {
		return core.ErrBadName
	}
	if _, taken := core.FindSorted(*list, name, name(resource)); taken {
		return core.AlreadyExists(name(resource))
	}
	*list = core.InsertSorted(*list, name, resource)
	return nil
}

// findNamed finds the resource that a request's path names.
func findNamed[T any](r *core.Request, list []T, name func(T) string) (T, error) {
	resource, found := core.FindSorted(list, name, r.Name)
	if !found {
		return resource, core.NotFoundError(r.Resource())
	}
	return resource, nil
}

// keysOf takes the names of VMs that must exist.
func (s *Service) keysOf(zone *location, names []string) (keys []string, err error) {
	for _, name := range names {
		vm := s.instances[zone.instanceKey(name)]
		if vm == nil {
			return nil, fmt.Errorf("there is no VM %q", name)
		}
		keys = append(keys, vm.key)
	}
	return keys, nil
}

// existing is sorted by key.
func (s *Service) existing(keys []string) (vms []*instance) {
	for _, key := range keys {
		if vm := s.instances[key]; vm != nil {
			vms = append(vms, vm)
		}
	}
	return core.SortBy(instanceKey, vms)
}

// primaryInterface is nil for a VM that was edited to have none.
func (vm *instance) primaryInterface() object {
	if interfaces := jsondoc.Elements[object](vm.doc, "networkInterfaces"); len(interfaces) > 0 {
		return interfaces[0]
	}
	return nil
}

func (vm *instance) internalIP() string { return jsondoc.Text(vm.primaryInterface(), "networkIP") }

// The kinds of ServiceState.
const (
	KindBackendService = "backendService"
	KindTargetPool     = "targetPool"
	KindInstanceGroup  = "instanceGroup"
	KindSharedDisk     = "sharedDisk"
	KindRoute          = "route"
)

// ServiceState is the truth about VMs that serve together.
type ServiceState struct {
	// Name is the resource's, or the destination range for the routes of one network.
	Name, Kind string
	// Members are the sorted keys of the VMs that exist. Standby and drained backends count, and a disk's readers do not.
	Members []string
	// Cluster is set if only one member is meant to be healthy.
	Cluster bool
}

// Services returns every backend service, target pool, unmanaged instance
// group, written shared disk and route destination, by location.
func (s *Service) Services() (states []ServiceState) {
	s.core.Lock()
	defer s.core.Unlock()
	add := func(kind, name string, keys []string, cluster bool) {
		members := slices.DeleteFunc(sortedSet(keys), func(key string) bool { return s.instances[key] == nil })
		states = append(states, ServiceState{Name: name, Kind: kind, Members: members, Cluster: cluster})
	}
	locationPath := func(l *location) string { return l.Path }
	for _, l := range core.SortBy(locationPath, slices.Collect(maps.Values(s.locations))) {
		for _, service := range l.backendServices {
			add(KindBackendService, service.Name, service.vmKeys(), service.Cluster)
		}
		for _, pool := range l.targetPools {
			add(KindTargetPool, pool.name, pool.vmKeys(), false)
		}
		for _, group := range l.unmanagedGroups {
			add(KindInstanceGroup, group.name, group.members, false)
		}
		for _, name := range slices.Sorted(maps.Keys(l.sharedDisks)) {
			if writers := s.writersOf(l, name); len(writers) > 0 {
				add(KindSharedDisk, name, writers, false)
			}
		}
		for _, d := range l.destinations() {
			add(KindRoute, d.destRange, d.nextHops, false)
		}
	}
	return states
}
