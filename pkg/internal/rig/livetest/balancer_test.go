package livetest

import (
	"context"
	"fmt"

	"google.golang.org/api/compute/v1"
)

// probers are the addresses from which Google's health checks come.
var probers = []string{"35.191.0.0/16", "130.211.0.0/22"}

func (s *site) link(format string, args ...any) string {
	return "https://www.googleapis.com/compute/v1/projects/" + s.project + "/" + fmt.Sprintf(format, args...)
}

func (s *site) vmLink() string { return s.link("zones/%s/instances/%s", s.zone, s.name) }
func (s *site) groupLink(name string) string {
	return s.link("zones/%s/instanceGroups/%s", s.zone, name)
}

// emptyGroup names an instance group that is no backend.
func (s *site) emptyGroup() string { return s.name + "-empty" }

func (s *site) instanceGroup(kind, name string) resource {
	return resource{
		kind: kind,
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.InstanceGroups.Insert(s.project, s.zone, &compute.InstanceGroup{Name: name}).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.InstanceGroups.Delete(s.project, s.zone, name).Context(ctx).Do()
		},
	}
}

// balancer lists, in order of creation, the parts of an internal load balancer that probes the VM's
// SSH port, and a target pool with no health check. Neither has an external address.
func (s *site) balancer(vm *compute.Instance) []resource {
	nic := vm.NetworkInterfaces[0]
	members := &compute.InstanceGroupsAddInstancesRequest{Instances: []*compute.InstanceReference{{Instance: s.vmLink()}}}
	firewall := &compute.Firewall{
		Name: s.name, Network: nic.Network, SourceRanges: probers, TargetTags: []string{s.name},
		Allowed: []*compute.FirewallAllowed{{IPProtocol: "tcp", Ports: []string{"22"}}},
	}
	check := &compute.HealthCheck{Name: s.name, Type: "TCP", TcpHealthCheck: &compute.TCPHealthCheck{Port: 22}}
	service := &compute.BackendService{
		Name: s.name, LoadBalancingScheme: "INTERNAL", Protocol: "TCP",
		HealthChecks: []string{s.link("regions/%s/healthChecks/%s", s.region, s.name)},
		Backends:     []*compute.Backend{{Group: s.groupLink(s.name), BalancingMode: "CONNECTION"}},
	}
	rule := &compute.ForwardingRule{
		Name: s.name, LoadBalancingScheme: "INTERNAL", IPProtocol: "TCP", Ports: []string{"22"}, Network: nic.Network, Subnetwork: nic.Subnetwork,
		BackendService: s.link("regions/%s/backendServices/%s", s.region, s.name),
	}
	pool := &compute.TargetPool{Name: s.name, Instances: []string{s.vmLink()}}
	return []resource{s.instanceGroup("instance group", s.name), s.instanceGroup("empty instance group of", s.emptyGroup()), {
		kind: "member of instance group",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.InstanceGroups.AddInstances(s.project, s.zone, s.name, members).Context(ctx).Do()
		},
	}, {
		kind: "firewall rule",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.Firewalls.Insert(s.project, firewall).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.Firewalls.Delete(s.project, s.name).Context(ctx).Do()
		},
	}, {
		kind: "health check",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.RegionHealthChecks.Insert(s.project, s.region, check).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.RegionHealthChecks.Delete(s.project, s.region, s.name).Context(ctx).Do()
		},
	}, {
		kind: "backend service",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.RegionBackendServices.Insert(s.project, s.region, service).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.RegionBackendServices.Delete(s.project, s.region, s.name).Context(ctx).Do()
		},
	}, {
		kind: "forwarding rule",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.ForwardingRules.Insert(s.project, s.region, rule).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.ForwardingRules.Delete(s.project, s.region, s.name).Context(ctx).Do()
		},
	}, {
		kind: "target pool",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.TargetPools.Insert(s.project, s.region, pool).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.TargetPools.Delete(s.project, s.region, s.name).Context(ctx).Do()
		},
	}}
}

// globalName is that of the endpoint group, and of the global backend service that has it.
func (s *site) globalName() string { return s.name + "-global" }

func (s *site) endpointGroupLink() string {
	return s.link("zones/%s/networkEndpointGroups/%s", s.zone, s.globalName())
}

// globalService lists the parts of a backend service that has the VM as an endpoint. No forwarding rule leads to it.
func (s *site) globalService(vm *compute.Instance) []resource {
	nic, name := vm.NetworkInterfaces[0], s.globalName()
	group := &compute.NetworkEndpointGroup{
		Name: name, NetworkEndpointType: "GCE_VM_IP_PORT", Network: nic.Network, Subnetwork: nic.Subnetwork,
	}
	endpoints := &compute.NetworkEndpointGroupsAttachEndpointsRequest{
		NetworkEndpoints: []*compute.NetworkEndpoint{{Instance: s.name, Port: 22}},
	}
	check := &compute.HealthCheck{Name: name, Type: "TCP", TcpHealthCheck: &compute.TCPHealthCheck{Port: 22}}
	service := &compute.BackendService{
		Name: name, LoadBalancingScheme: "EXTERNAL_MANAGED", Protocol: "HTTP", HealthChecks: []string{s.link("global/healthChecks/%s", name)},
		Backends: []*compute.Backend{{Group: s.endpointGroupLink(), BalancingMode: "RATE", MaxRatePerEndpoint: 1}},
	}
	return []resource{{
		kind: "endpoint group of",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.NetworkEndpointGroups.Insert(s.project, s.zone, group).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.NetworkEndpointGroups.Delete(s.project, s.zone, name).Context(ctx).Do()
		},
	}, {
		kind: "endpoint",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.NetworkEndpointGroups.AttachNetworkEndpoints(s.project, s.zone, name, endpoints).Context(ctx).Do()
		},
	}, {
		kind: "global health check of",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.HealthChecks.Insert(s.project, check).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.HealthChecks.Delete(s.project, name).Context(ctx).Do()
		},
	}, {
		kind: "global backend service of",
		insert: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.BackendServices.Insert(s.project, service).Context(ctx).Do()
		},
		delete: func(ctx context.Context) (*compute.Operation, error) {
			return s.api.BackendServices.Delete(s.project, name).Context(ctx).Do()
		},
	}}
}
