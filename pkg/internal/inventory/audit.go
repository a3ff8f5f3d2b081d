package inventory

import (
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// Audit reads the selected VMs' nodes and partners, and judges them.
func (s *Survey) Audit(ctx context.Context, sel request.Selection, subjects []move.Subject) (*plan.Audit, error) {
	asked := move.Auditing{Subjects: subjects, Groups: s.Named.Groups(), Unlisted: s.unlisted, AllowUnchecked: sel.Want.AllowUnchecked}
	var err error
	if asked.HAGroups, err = s.Partners(ctx, subjects, sel.HALabel); err != nil {
		return nil, err
	}
	var refs []fleet.Ref
	for _, subject := range subjects {
		refs = append(refs, subject.Ref)
	}
	if _, err := s.Seats(ctx, slices.Concat(append(slices.Collect(maps.Values(asked.HAGroups)), refs)...)); err != nil {
		return nil, err
	}
	if isWholeProjects := len(sel.Rows) == 0 && sel.Filter == nil && !sel.On.IsSet(); isWholeProjects {
		// A group that no VM uses is the emptiest of all.
		places := s.withProjectIDs(ctx, sel).Places(fleet.Ref{})
		s.ReadGroupsIn(ctx, places)
		for _, place := range places {
			groups, err := s.NodeGroups(ctx, place)
			if err != nil {
				sel.Note("groups that none of the VMs uses were not checked: " + err.Error() + ".")
			}
			for _, group := range groups {
				asked.Groups = append(asked.Groups, group.Ref)
			}
		}
	}
	s.readMachinesOfSoleTenants(ctx)
	s.ReadOurStops(ctx, refs)
	s.readEarmarks(ctx, slices.DeleteFunc(s.AllGroups(), func(group *fleet.NodeGroup) bool { return !s.inspected[group.Ref] }), sel.Projects)
	for _, ref := range refs {
		// Without its size, a stopped VM would seem to fit anywhere.
		if vm := s.VMs[ref]; vm != nil && s.Machines[vm.MachineKey()].Err != nil {
			return nil, Explain(s.Machines[vm.MachineKey()].Err, "read the machine types of", vm.Project, fleet.RoleViewer)
		}
	}
	audit := move.Audit(s.Snapshot, asked)
	audit.UnreadProjects = s.unreadProjects
	return audit, ctx.Err()
}
