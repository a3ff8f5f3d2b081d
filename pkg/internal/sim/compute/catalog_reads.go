package compute

import (
	"fmt"
	"maps"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func (s *Service) nodeTypeCollection(zone *location) collection[hardware] {
	return collection[hardware]{"nodeTypeList", hardwareName, func(h hardware) any {
		return &computeapi.NodeType{
			Kind: "compute#nodeType", Id: s.core.IDOf(h.name), Name: h.name, SelfLink: Link(zone.Path + "/nodeTypes/" + h.name),
			CreationTimestamp: s.created, Description: h.description(), Zone: zone.Name, CpuPlatform: h.platform,
			GuestCpus: int64(h.cpus), MemoryMb: int64(h.memoryMB), MaxVms: int64(h.vms), LocalSsdGb: int64(h.localSSDs * localSSDSizeGB),
		}
	}}
}

func (h hardware) description() string {
	return fmt.Sprintf("%d vCPUs, %g GB RAM", h.cpus, float64(h.memoryMB)/1024)
}

func (s *Service) getNodeType(r *core.Request) (any, error) {
	h, ok := core.FindSorted(nodeTypes, hardwareName, r.Name)
	if !ok {
		return nil, core.NotFoundError(r.Path)
	}
	return s.nodeTypeCollection(s.placeOf(r)).render(h), nil
}

func (s *Service) listNodeTypes(r *core.Request) (any, error) {
	return s.nodeTypeCollection(s.placeOf(r)).list(s, r, nodeTypes)
}

func (s *Service) aggregateNodeTypes(r *core.Request) (any, error) {
	return aggregate(s, r, "nodeTypes", func(zone string) (collection[hardware], []hardware) {
		return s.nodeTypeCollection(s.zone(r.Project, zone)), nodeTypes
	})
}

func (s *Service) machineTypeCollection(zone *location) collection[hardware] {
	return collection[hardware]{"machineTypeList", hardwareName, func(h hardware) any {
		shown := &computeapi.MachineType{
			Kind: "compute#machineType", Id: s.core.IDOf(h.name), Name: h.name, SelfLink: Link(zone.Path + "/machineTypes/" + h.name),
			CreationTimestamp: s.created, Description: h.description(), Zone: zone.Name,
			GuestCpus: int64(h.cpus), MemoryMb: int64(h.memoryMB), IsSharedCpu: h.shared, Architecture: h.architecture(),
		}
		if h.gpus > 0 {
			shown.Accelerators = []*computeapi.MachineTypeAccelerators{
				{GuestAcceleratorType: h.gpuType, GuestAcceleratorCount: int64(h.gpus)},
			}
		}
		return shown
	}}
}

func (s *Service) getMachineType(r *core.Request) (any, error) {
	h, ok := findMachineType(r.Name)
	if !ok {
		return nil, core.NotFoundError(r.Path)
	}
	return s.machineTypeCollection(s.placeOf(r)).render(h), nil
}

func (s *Service) listMachineTypes(r *core.Request) (any, error) {
	return s.machineTypeCollection(s.placeOf(r)).list(s, r, machineTypes)
}

func (s *Service) getProject(r *core.Request) (any, error) {
	p := s.core.Project(r.Project)
	// The id is Compute's own, not the project number.
	return &computeapi.Project{
		Kind: "compute#project", Id: s.core.IDOf(p.Path()), Name: p.ID, SelfLink: Link(p.Path()), CreationTimestamp: s.created,
		DefaultServiceAccount: serviceAccount(p), DefaultNetworkTier: premiumTier, Quotas: s.projectQuotas(p.ID),
		CommonInstanceMetadata: s.global(p.ID).renderProjectMetadata(),
	}, nil
}

func (l *location) renderProjectMetadata() *computeapi.Metadata {
	metadata := &computeapi.Metadata{Kind: "compute#metadata", Fingerprint: fingerprint(l.Path + "/metadata")}
	for _, key := range slices.Sorted(maps.Keys(l.projectMetadata)) {
		metadata.Items = append(metadata.Items, &computeapi.MetadataItems{Key: key, Value: new(l.projectMetadata[key])})
	}
	return metadata
}

func (s *Service) getRegion(r *core.Request) (any, error) {
	region := &computeapi.Region{
		Kind: "compute#region", Id: s.core.IDOf(r.Region), Name: r.Region, SelfLink: Link(r.Place.Path), Status: "UP",
		Quotas: []*computeapi.Quota{{
			Metric: "STATIC_ADDRESSES", Limit: float64(s.addressQuota), Usage: float64(len(s.placeOf(r).addresses)),
			ForceSendFields: []string{"Limit", "Usage"},
		}},
	}
	region.Quotas = append(region.Quotas, s.regionQuotas(s.placeOf(r))...)
	for _, zone := range s.core.ZonesIn(r.Region) {
		region.Zones = append(region.Zones, Link(s.zone(r.Project, zone).Path))
	}
	return region, nil
}

func (s *Service) renderZone(zone *location) any {
	return &computeapi.Zone{
		Kind: "compute#zone", Id: s.core.IDOf(zone.Name), Name: zone.Name, SelfLink: Link(zone.Path), Status: "UP",
		Region: Link(s.regionAround(zone).Path),
	}
}

func (s *Service) getZone(r *core.Request) (any, error) { return s.renderZone(s.placeOf(r)), nil }

func (s *Service) listZones(r *core.Request) (any, error) {
	return collection[string]{
		kind:   "zoneList",
		key:    func(zone string) string { return zone },
		render: func(zone string) any { return s.renderZone(s.zone(r.Project, zone)) },
	}.list(s, r, s.core.Zones())
}

func (s *Service) getPolicy(r *core.Request) (any, error) {
	path := s.placeOf(r).policyPath(r.Name)
	policy, ok := s.policies[path]
	if !ok {
		return nil, core.NotFoundError(path)
	}
	shown := &computeapi.ResourcePolicy{
		Kind: "compute#resourcePolicy", Id: s.core.IDOf(path), Name: r.Name, SelfLink: Link(path), CreationTimestamp: s.created,
		Region: Link(r.Place.Path), Status: "READY",
	}
	if policy.Kind == PlacementPolicy {
		shown.GroupPlacementPolicy = &computeapi.ResourcePolicyGroupPlacementPolicy{Collocation: "COLLOCATED"}
	} else {
		shown.InstanceSchedulePolicy = &computeapi.ResourcePolicyInstanceSchedulePolicy{
			TimeZone:        "UTC",
			VmStartSchedule: &computeapi.ResourcePolicyInstanceSchedulePolicySchedule{Schedule: "0 7 * * *"},
			VmStopSchedule:  &computeapi.ResourcePolicyInstanceSchedulePolicySchedule{Schedule: "0 19 * * *"},
		}
	}
	return shown, nil
}
