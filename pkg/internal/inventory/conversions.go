package inventory

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file reads what a change of machine type depends on.

// conversion is a VM that may get another type.
type conversion struct {
	vm *fleet.VM
	plan.Conversion
}

// readConversions needs the VMs' present types to have been read.
func (s *Inventory) readConversions(ctx context.Context, conversions []conversion) {
	projects := map[string]string{}
	var zones []string
	for _, c := range conversions {
		projects[c.vm.Zone] = c.vm.Project
		if c.MachineSeries != "" {
			zones = append(zones, c.vm.Zone)
		}
	}
	ReadAll(ctx, s.MachineLists, zones, func(ctx context.Context, zone string) (map[string]fleet.Machine, error) {
		return s.cloud.Machines(ctx, fleet.Place{Project: projects[zone], Location: zone})
	})
	var newTypes []fleet.Ref
	var disks []fleet.Link
	for _, c := range conversions {
		// A VM of one vCPU gets another type on nodes than on shared hosts.
		for _, toNodes := range []bool{true, false} {
			if name := plan.NewType(s.Snapshot, c.vm, plan.Want{Conversion: c.Conversion}, toNodes); name != "" {
				newTypes, disks = append(newTypes, fleet.Ref{Zone: c.vm.Zone, Name: name}), append(disks, c.vm.Disks...)
			}
		}
	}
	// A custom type is read too, since that is how Google confirms its shape.
	ReadAll(ctx, s.Machines, newTypes, func(ctx context.Context, key fleet.Ref) (fleet.Machine, error) {
		if machine, listed := s.MachineLists[key.Zone].Value[key.Name]; listed {
			return machine, nil
		}
		key.Project = projects[key.Zone]
		return s.cloud.Machine(ctx, key)
	})
	s.ReadDisks(ctx, disks)
}

// ReadDisks lists the zones that have many of the disks, and gets the others one by one.
func (s *Inventory) ReadDisks(ctx context.Context, links []fleet.Link) {
	const handful = 8
	links = slices.Compact(slices.Sorted(slices.Values(links)))
	counts := map[fleet.Place]int{}
	var crowded []fleet.Place
	for _, link := range links {
		scope := gce.ScopeOf(link)
		if _, read := s.Disks[link]; !read {
			counts[scope]++
		}
		if counts[scope] > handful && scope.IsZone() {
			crowded = append(crowded, scope)
		}
	}
	lists := ReadEach(ctx, crowded, s.cloud.Disks)
	ReadAll(ctx, s.Disks, links, func(ctx context.Context, link fleet.Link) (fleet.Disk, error) {
		if disk, listed := lists[gce.ScopeOf(link)].Value[link.Name()]; listed {
			return disk, nil
		}
		return s.cloud.Disk(ctx, link)
	})
}
