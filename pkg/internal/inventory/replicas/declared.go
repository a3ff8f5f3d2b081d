package replicas

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// declared finds the HA groups that the user has named. A VM that carries the label, or whose row
// names the group, is a member even if it was not selected. A row outranks a label, so no VM is in two.
func declared(ctx context.Context, s *search) (sets []set, err error) {
	members, isPlaced := map[string][]fleet.Ref{}, map[fleet.Ref]bool{}
	for i := range s.subjects {
		subject := &s.subjects[i]
		subject.HAGroup, isPlaced[subject.Ref] = cmp.Or(subject.HAGroup, s.labelOf(subject.Ref)), true
		if subject.HAGroup != "" {
			members[subject.HAGroup] = append(members[subject.HAGroup], subject.Ref)
		}
	}
	join := func(vm fleet.Ref, haGroup string) {
		if members[haGroup] != nil && !isPlaced[vm] {
			members[haGroup], isPlaced[vm] = append(members[haGroup], vm), true
		}
	}
	for _, row := range s.LeftOut() {
		join(row.Ref, row.HAGroup)
	}
	if s.label != "" && len(members) > 0 {
		if err := s.readLabels(ctx); err != nil {
			return nil, err
		}
		for _, vm := range s.Known() {
			join(vm, s.labelOf(vm))
		}
	}
	for name, vms := range members {
		sets = append(sets, set{plan.DeclaredSet(name), vms})
	}
	return sets, nil
}

// labelOf is empty for a VM that has not been read.
func (s *search) labelOf(ref fleet.Ref) string {
	if vm := s.VMs[ref]; vm != nil {
		return request.NormalLabel(vm.Labels[s.label])
	}
	return ""
}

// readLabels lists every project in which a partner may be.
func (s *search) readLabels(ctx context.Context) error {
	var projects, unreadProjects []fleet.Place
	for _, subject := range s.subjects {
		if s.Unread[subject.Ref] != nil {
			unreadProjects = append(unreadProjects, fleet.Place{Project: subject.Project})
		} else if subject.HAGroup != "" {
			projects = append(projects, fleet.Place{Project: subject.Project})
		}
	}
	for _, row := range s.LeftOut() {
		if !row.Hidden {
			projects = append(projects, fleet.Place{Project: row.Project})
		}
	}
	if err := s.List(ctx, projects); err != nil {
		return err
	}
	// The labels of a VM that could not be read may make it anyone's partner.
	if err := s.List(ctx, unreadProjects); err != nil {
		for i := range s.subjects {
			if subject := &s.subjects[i]; subject.HAGroup != "" && s.Unread[subject.Ref] == nil {
				findings := diag.MustCheck("for partners in every project of the selection", err, fleet.RoleViewer, subject.Want.AllowUnchecked)
				subject.Objections = append(subject.Objections, findings...)
			}
		}
	}
	return nil
}
