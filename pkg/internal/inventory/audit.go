package inventory

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// ReadForAudit reads the nodes of the VMs and of their partners, and completes the request with what it could not.
func (s *Inventory) ReadForAudit(ctx context.Context, sel request.Selection, asked *plan.Auditing) error {
	asked.Groups, asked.Unlisted, asked.UnreadProjects = s.Named.Groups(), s.unlisted, s.unreadProjects
	refs := plan.RefsOf(asked.Subjects)
	if _, err := s.Residences(ctx, append(asked.Sets.Members(), refs...)); err != nil {
		return err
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
	s.readMachinesOfSoleTenantVMs(ctx)
	s.ReadOurStops(ctx, refs)
	s.readLaterStarts(ctx, slices.DeleteFunc(s.AllGroups(), func(group *fleet.NodeGroup) bool { return !s.inspected[group.Ref] }), sel.Projects)
	for _, ref := range refs {
		// Without its size, a stopped VM would seem to fit anywhere.
		if vm := s.VMs[ref]; vm != nil && s.Machines[vm.MachineKey()].Err != nil {
			return Explain(s.Machines[vm.MachineKey()].Err, "read the machine types of", vm.Project, fleet.RoleViewer)
		}
	}
	return ctx.Err()
}
