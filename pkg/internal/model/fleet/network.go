package fleet

import (
	"cmp"
	"slices"
)

// Interface is one of a VM's network interfaces.
type Interface struct {
	Network, Subnetwork Link
	// Address is the internal one.
	Address string
	// Dynamic is set for one that is a VLAN of another.
	Dynamic bool
}

// NetworkProjects lists the projects that own the VM's networks. In a Shared VPC that is the host project.
func (vm *VM) NetworkProjects() (projects []string) {
	for _, nic := range vm.Interfaces {
		project := cmp.Or(nic.Subnetwork.Part("projects"), nic.Network.Part("projects"), vm.Project)
		if !slices.Contains(projects, project) {
			projects = append(projects, project)
		}
	}
	return projects
}

// HostRegions lists the VM's region in each Shared VPC host project, where its addresses may be reserved too.
func (vm *VM) HostRegions() (regions []Place) {
	for _, project := range vm.NetworkProjects() {
		if project != vm.Project {
			regions = append(regions, Place{Project: project, Location: vm.Region()})
		}
	}
	return regions
}

// Unreserved lists the VM's external addresses that no list of the snapshot has.
func (s *Snapshot) Unreserved(vm *VM) []ExternalIP {
	regions := append(vm.HostRegions(), vm.RegionPlace())
	return slices.DeleteFunc(slices.Clone(vm.ExternalIPs), func(ip ExternalIP) bool {
		isIt := func(reserved Address) bool { return reserved.Address == ip.Address }
		listsIt := func(region Place) bool { return slices.ContainsFunc(s.Addresses[region].Value, isIt) }
		return ip.Address == "" || slices.ContainsFunc(regions, listsIt)
	})
}

// Route is a route whose next hop is a VM, which it gives by name or by address.
type Route struct {
	Name      string
	Network   Link
	NextHop   Ref
	NextHopIP string
	// Destination is a range of addresses.
	Destination string
}

// GoesThrough reports whether the VM is the route's next hop.
func (r Route) GoesThrough(vm *VM) bool {
	hasAddress := func(nic Interface) bool { return nic.Address == r.NextHopIP && nic.Network.Path() == r.Network.Path() }
	return r.NextHop == vm.Ref || r.NextHopIP != "" && slices.ContainsFunc(vm.Interfaces, hasAddress)
}

// InstanceGroup is a zone's group of VMs, such as a load balancer's backend.
type InstanceGroup struct {
	Name    string
	Members []Ref
}

// BackendService is a load balancer's list of groups.
type BackendService struct {
	Link, HealthCheck Link
	// Groups are instance groups and endpoint groups. Those that have been drained are left out, since they get no traffic.
	Groups []Link
	// HasLeader is set if all traffic goes to one VM, which Leader names if the service does.
	HasLeader bool
	Leader    Ref
}

// TargetPool is the list of VMs of an older kind of load balancer. Some of them may be gone.
type TargetPool struct {
	Link, HealthCheck, Backup Link
	Members                   []Ref
}

// ClusterMarks are what metadata says of a Windows failover cluster. Each is nil where its key is absent.
type ClusterMarks struct {
	Enabled *bool
	// Addresses are the cluster's. They are metadata, so they are never stored or printed.
	Addresses []string
}

// Over fills in what a VM's own metadata leaves to its project's.
func (m ClusterMarks) Over(project ClusterMarks) ClusterMarks {
	if m.Addresses == nil {
		m.Addresses = project.Addresses
	}
	m.Enabled = cmp.Or(m.Enabled, project.Enabled)
	return m
}

// AreSet reports whether the guest's agent answers health checks for a cluster.
func (m ClusterMarks) AreSet() bool { return m.Enabled != nil && *m.Enabled || len(m.Addresses) > 0 }
