package compute

import "github.com/soletenant/soletenant/pkg/internal/sim/core"

// This file is for a service that runs its own VMs on Compute Engine, as GKE
// does for a node pool. The caller holds the server's lock.

// OwnedGroup is a managed group that another service made and will delete.
type OwnedGroup struct {
	service *Service
	manager *manager
}

// AddOwnedGroup adds a group without members. Fill makes them.
func (s *Service) AddOwnedGroup(spec ManagedGroup) (OwnedGroup, error) {
	m, err := s.addManager(spec)
	return OwnedGroup{s, m}, err
}

// Fill makes the members at once, and returns the first failure. Those that fail are tried again later.
func (g OwnedGroup) Fill() error { return g.service.fill(g.manager) }

// Delete deletes the group and its VMs at once.
func (g OwnedGroup) Delete() { g.service.deleteManager(g.manager) }

// Link is the group's URL.
func (g OwnedGroup) Link() string { return Link(g.manager.path) }

// VMKeys returns the sorted keys of the VMs that exist.
func (g OwnedGroup) VMKeys() []string { return g.manager.vmKeys() }

// CheckTemplate says why a global instance template could not be added.
func (s *Service) CheckTemplate(projectID, name string, properties object) error {
	_, err := s.readInstanceTemplate(s.global(projectID), object{"name": name, "properties": properties})
	return err
}

// RemoveTemplate removes a global instance template, if it exists.
func (s *Service) RemoveTemplate(projectID, name string) {
	global := s.global(projectID)
	if t := global.instanceTemplate(name); t != nil {
		global.instanceTemplates = core.RemoveSorted(global.instanceTemplates, instanceTemplateName, t)
	}
}

// SchedulingOn is the scheduling block of a VM on a node group, or on shared hosts if the name is empty.
func SchedulingOn(nodeGroup string) object { return VM{NodeGroup: nodeGroup}.scheduling() }
