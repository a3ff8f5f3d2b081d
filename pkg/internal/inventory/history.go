package inventory

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google/logging"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// ReadServerHistory reads where the VMs of the subjects' projects have run. Google does not say whose log has the entries
// of a shared group, so those of the nodes' owners are read too, and those of the projects that are named.
// logs has the error if there is no client.
func (s *Inventory) ReadServerHistory(
	ctx context.Context, logs fleet.Reading[logging.Client], subjects []plan.Subject, named []string, period time.Duration,
) *fleet.ServerHistory {
	history := &fleet.ServerHistory{From: s.Taken.Add(-period), Unread: map[string]error{}, Deleted: map[string]bool{}}
	ofVMs, withOwners, isSelected := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, vm := range s.VMsOf(plan.RefsOf(subjects)) {
		ofVMs[vm.Project], isSelected[vm.ID] = true, true
		withOwners[vm.Project], withOwners[vm.Affinities.Owner(vm.Project)] = true, true
	}
	for group := range s.Named {
		ofVMs[group.Project], withOwners[group.Project] = true, true
	}
	for _, project := range named {
		withOwners[s.ProjectID(ctx, project)] = true
	}
	projects := slices.Sorted(maps.Keys(withOwners))
	history.Projects = slices.Clone(projects)
	if logs.Err != nil {
		for _, project := range projects {
			history.Unread[project] = logs.Err
		}
		return history
	}
	for _, project := range projects {
		// A server that the VMs have left may be a node still. One of a group that cannot be read only lacks its name.
		_, _ = s.NodeGroups(ctx, fleet.Place{Project: project})
	}
	// A VM that was placed long before the period may have been there still when that began.
	oldest := s.Taken.Add(-fleet.LogsAreKept)
	history.Events, history.Unread = logs.Value.Placements(ctx, projects, oldest)
	s.findDeleted(ctx, history, func(event fleet.ServerEvent) bool { return ofVMs[event.Project] && !isSelected[event.VMID] })
	history.Events = slices.DeleteFunc(history.Events, func(event fleet.ServerEvent) bool {
		return !isSelected[event.VMID] && !history.Deleted[event.VMID]
	})
	placed := map[string]bool{}
	for _, event := range history.Events {
		placed[event.VMID] = true
	}
	projects = slices.DeleteFunc(projects, func(project string) bool { return history.Unread[project] != nil })
	endings, err := logs.Value.Endings(ctx, projects, slices.Sorted(maps.Keys(placed)), oldest)
	history.Events, history.EndsUnread = append(history.Events, endings...), err
	return history
}

// findDeleted tells the VMs that have gone from those that were merely not selected. Where that cannot be read, they count as gone.
func (s *Inventory) findDeleted(ctx context.Context, history *fleet.ServerHistory, isInQuestion func(fleet.ServerEvent) bool) {
	var projects []string
	for _, event := range history.Events {
		if isInQuestion(event) {
			projects, history.Deleted[event.VMID] = append(projects, event.Project), true
		}
	}
	for _, listed := range ReadEach(ctx, projects, s.allVMsOf) {
		for _, vm := range listed.Value {
			delete(history.Deleted, vm.ID)
		}
	}
}
