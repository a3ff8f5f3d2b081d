package inventory

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// ReadCPUUse reads the metrics of the subjects' projects, and of the VMs that they would join on overcommitted nodes.
// The groups that the subjects ask for must have been read.
func (s *Inventory) ReadCPUUse(ctx context.Context, subjects []plan.Subject) {
	var projects []string
	var targets []interest
	for _, subject := range subjects {
		if vm := s.VMs[subject.Ref]; vm != nil {
			target := subject.Want.Apply(vm.Settings, vm.Project, fleet.Machine{})
			projects, targets = append(projects, vm.Project), append(targets, interest{vm.ZonePlace(), target.Affinities})
		}
	}
	groups := slices.DeleteFunc(s.groupsFor(targets), func(group *fleet.NodeGroup) bool { return !group.Overcommit })
	s.readNeighbours(ctx, groups)
	s.readLaterStarts(ctx, groups, projects)
	for _, group := range groups {
		projects = append(projects, group.Projects()...)
	}
	// A page is some megabytes, so few are held at once.
	const projectsAtOnce = 4
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(projects))), projectsAtOnce) {
		ReadAll(ctx, s.CPUUse, some, func(ctx context.Context, project string) (map[string]fleet.CPUUse, error) {
			return s.cloud.CPUUse(ctx, project, s.Taken)
		})
	}
}
