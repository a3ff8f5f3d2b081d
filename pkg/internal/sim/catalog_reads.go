package sim

import (
	"fmt"
	"slices"

	compute "google.golang.org/api/compute/v1"
)

func (s *Server) nodeTypeCollection(zone *location) collection[hardware] {
	return collection[hardware]{"nodeTypeList", hardwareName, func(h hardware) any {
		return &compute.NodeType{
			Kind: "compute#nodeType", Id: s.idOf(h.name), Name: h.name, SelfLink: link(zone.path + "/nodeTypes/" + h.name),
			CreationTimestamp: s.created, Description: h.description(), Zone: zone.name, CpuPlatform: h.platform,
			GuestCpus: int64(h.cpus), MemoryMb: int64(h.memoryMB), MaxVms: int64(h.vms), LocalSsdGb: int64(h.localSSDs * localSSDSizeGB),
		}
	}}
}

func (h hardware) description() string {
	return fmt.Sprintf("%d vCPUs, %g GB RAM", h.cpus, float64(h.memoryMB)/1024)
}

func (s *Server) getNodeType(r *request) (any, error) {
	h, ok := find(nodeTypes, hardwareName, r.name)
	if !ok {
		return nil, notFound(r.path)
	}
	return s.nodeTypeCollection(r.place).render(h), nil
}

func (s *Server) listNodeTypes(r *request) (any, error) {
	return s.nodeTypeCollection(r.place).list(s, r, nodeTypes)
}

func (s *Server) aggregateNodeTypes(r *request) (any, error) {
	return aggregate(s, r, "nodeTypes", func(zone string) (collection[hardware], []hardware) {
		return s.nodeTypeCollection(s.zone(r.project, zone)), nodeTypes
	})
}

func (s *Server) machineTypeCollection(zone *location) collection[hardware] {
	return collection[hardware]{"machineTypeList", hardwareName, func(h hardware) any {
		shown := &compute.MachineType{
			Kind: "compute#machineType", Id: s.idOf(h.name), Name: h.name, SelfLink: link(zone.path + "/machineTypes/" + h.name),
			CreationTimestamp: s.created, Description: h.description(), Zone: zone.name,
			GuestCpus: int64(h.cpus), MemoryMb: int64(h.memoryMB), IsSharedCpu: h.shared,
		}
		if h.gpus > 0 {
			shown.Accelerators = []*compute.MachineTypeAccelerators{{GuestAcceleratorType: h.gpuType, GuestAcceleratorCount: int64(h.gpus)}}
		}
		return shown
	}}
}

func (s *Server) getMachineType(r *request) (any, error) {
	h, ok := findMachineType(r.name)
	if !ok {
		return nil, notFound(r.path)
	}
	return s.machineTypeCollection(r.place).render(h), nil
}

func (s *Server) listMachineTypes(r *request) (any, error) {
	return s.machineTypeCollection(r.place).list(s, r, machineTypes)
}

func (s *Server) getProject(r *request) (any, error) {
	p := s.project(r.project)
	// The id is Compute's own, not the project number.
	return &compute.Project{
		Kind: "compute#project", Id: s.idOf(p.path()), Name: p.id, SelfLink: link(p.path()), CreationTimestamp: s.created,
		DefaultServiceAccount: p.serviceAccount(), DefaultNetworkTier: premiumTier,
	}, nil
}

func (s *Server) zonesIn(region string) []string {
	return slices.DeleteFunc(slices.Clone(s.zones), func(zone string) bool { return regionOf(zone) != region })
}

func (s *Server) getRegion(r *request) (any, error) {
	region := &compute.Region{
		Kind: "compute#region", Id: s.idOf(r.region), Name: r.region, SelfLink: link(r.place.path), Status: "UP",
		Quotas: []*compute.Quota{{
			Metric: "STATIC_ADDRESSES", Limit: float64(s.addressQuota), Usage: float64(len(r.place.addresses)),
			ForceSendFields: []string{"Limit", "Usage"},
		}},
	}
	for _, zone := range s.zonesIn(r.region) {
		region.Zones = append(region.Zones, link(s.zone(r.project, zone).path))
	}
	return region, nil
}

func (s *Server) renderZone(zone *location) any {
	return &compute.Zone{
		Kind: "compute#zone", Id: s.idOf(zone.name), Name: zone.name, SelfLink: link(zone.path), Status: "UP",
		Region: link(s.regionAround(zone).path),
	}
}

func (s *Server) getZone(r *request) (any, error) { return s.renderZone(r.place), nil }

func (s *Server) listZones(r *request) (any, error) {
	return collection[string]{
		kind:   "zoneList",
		key:    func(zone string) string { return zone },
		render: func(zone string) any { return s.renderZone(s.zone(r.project, zone)) },
	}.list(s, r, s.zones)
}

func (s *Server) getPolicy(r *request) (any, error) {
	path := r.place.policyPath(r.name)
	policy, ok := s.policies[path]
	if !ok {
		return nil, notFound(path)
	}
	shown := &compute.ResourcePolicy{
		Kind: "compute#resourcePolicy", Id: s.idOf(path), Name: r.name, SelfLink: link(path), CreationTimestamp: s.created,
		Region: link(r.place.path), Status: "READY",
	}
	if policy.Kind == PlacementPolicy {
		shown.GroupPlacementPolicy = &compute.ResourcePolicyGroupPlacementPolicy{Collocation: "COLLOCATED"}
	} else {
		shown.InstanceSchedulePolicy = &compute.ResourcePolicyInstanceSchedulePolicy{
			TimeZone:        "UTC",
			VmStartSchedule: &compute.ResourcePolicyInstanceSchedulePolicySchedule{Schedule: "0 7 * * *"},
			VmStopSchedule:  &compute.ResourcePolicyInstanceSchedulePolicySchedule{Schedule: "0 19 * * *"},
		}
	}
	return shown, nil
}
