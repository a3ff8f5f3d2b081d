package sim

import (
	"cmp"
	"strings"

	compute "google.golang.org/api/compute/v1"
)

// manager is a managed instance group.
type manager struct {
	name    string
	place   *location
	members []*instance // sorted by key
}

func (s *Server) addManager(spec ManagedGroup) *manager {
	m := &manager{name: spec.Name, place: s.zone(spec.Project, spec.Zone)}
	if spec.Region != "" {
		m.place = s.region(spec.Project, spec.Region)
	}
	m.place.managers[m.name] = m
	return m
}

func (s *Server) managerNamed(zone *location, name string) *manager {
	return cmp.Or(zone.managers[name], s.regionAround(zone).managers[name])
}

func (m *manager) templatePath() string {
	return m.place.project.path() + "/global/instanceTemplates/" + derivedName(m.name, "template")
}

// memberMetadata is what a group writes on its VMs, and leaves on those it abandons.
func (s *Server) memberMetadata(zone *location, name string) map[string]string {
	m := cmp.Or(s.managerNamed(zone, name), &manager{name: name, place: zone})
	byNumber := func(path string) string {
		return "projects/" + zone.project.number + strings.TrimPrefix(path, zone.project.path())
	}
	return map[string]string{
		"created-by":        byNumber(m.place.path + "/instanceGroupManagers/" + name),
		"instance-template": byNumber(m.templatePath()),
	}
}

func (s *Server) listManagedInstances(r *request) (any, error) {
	m := r.place.managers[r.name]
	if m == nil {
		return nil, notFound(r.resource())
	}
	members := collection[*instance]{key: instanceKey, render: func(vm *instance) any {
		return &compute.ManagedInstance{
			Instance: link(vm.path), Name: vm.name, Id: vm.id, InstanceStatus: string(vm.status()), CurrentAction: "NONE",
			Version: &compute.ManagedInstanceVersion{InstanceTemplate: link(m.templatePath())},
		}
	}}
	return members.listInto(object{}, "managedInstances", s, r, m.members)
}
