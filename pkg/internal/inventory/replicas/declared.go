package replicas

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// haGroups collects the members of the HA groups that the selected VMs are in. A label has to spell some names
// differently, so the key is that spelling.
type haGroups struct {
	sets     map[string]*plan.Set
	isMember map[membership]bool
}

type membership struct {
	vm      fleet.Ref
	haGroup string
}

// open makes a group one whose members are looked for.
func (g haGroups) open(haGroup string) {
	if key := fleet.AsLabelValue(haGroup); haGroup != "" && g.sets[key] == nil {
		g.sets[key] = &plan.Set{PartnerSet: plan.DeclaredSet(haGroup)}
	}
}

func (g haGroups) join(vm fleet.Ref, haGroup string) {
	if haGroup == "" {
		return
	}
	key := fleet.AsLabelValue(haGroup)
	if set := g.sets[key]; set != nil && !g.isMember[membership{vm, key}] {
		set.Members, g.isMember[membership{vm, key}] = append(set.Members, vm), true
	}
}

// findDeclared finds the HA groups that the user has named, now or in an earlier move. A VM that carries
// a label, or whose row names the group, is a member even if it was not selected. A row outranks --ha-group-label.
func (s *search) findDeclared(ctx context.Context) error {
	groups, hasRow := haGroups{map[string]*plan.Set{}, map[membership]bool{}}, map[fleet.Ref]bool{}
	var declared []plan.Subject
	for i := range s.subjects {
		subject := &s.subjects[i]
		subject.HAGroup, hasRow[subject.Ref] = cmp.Or(subject.HAGroup, s.labelOf(subject.Ref), s.rememberedOf(subject.Ref)), true
		if fleet.AsLabelValue(subject.HAGroup) == fleet.NoHAGroup {
			subject.HAGroup = ""
		}
		groups.open(subject.HAGroup)
		groups.join(subject.Ref, subject.HAGroup)
		if subject.HAGroup != "" {
			declared = append(declared, *subject)
		}
	}
	if len(declared) == 0 {
		return nil
	}
	for _, subject := range declared {
		groups.open(s.rememberedOf(subject.Ref))
	}
	for _, row := range s.LeftOut() {
		if !hasRow[row.Ref] && row.HAGroup != "" {
			groups.join(row.Ref, row.HAGroup)
			hasRow[row.Ref] = true
		}
	}
	for _, set := range s.earlier.InOrder() {
		for _, member := range set.Members {
			if set.Kind == plan.Declared {
				groups.join(member, set.Name)
			}
		}
	}
	if err := s.readLabels(ctx, declared); err != nil {
		return err
	}
	for _, vm := range s.Known() {
		groups.join(vm, s.rememberedOf(vm))
		if !hasRow[vm] {
			groups.join(vm, s.labelOf(vm))
		}
	}
	for _, set := range groups.sets {
		s.found[set.Name] = *set
	}
	return nil
}

// labelOf is the value of --ha-group-label. It is empty for a VM that has not been read.
func (s *search) labelOf(ref fleet.Ref) string {
	if vm := s.VMs[ref]; vm != nil && s.label != "" && s.label != fleet.HAGroupLabel {
		return request.NormalLabel(vm.Labels[s.label])
	}
	return ""
}

// rememberedOf is the HA group that an earlier move has written on the VM.
func (s *search) rememberedOf(ref fleet.Ref) string {
	if vm := s.VMs[ref]; vm != nil && !hasOptedOut(vm) {
		return vm.Labels[fleet.HAGroupLabel]
	}
	return ""
}

// readLabels lists every project in which a partner may be: those of the selection, and those that share its nodes.
func (s *search) readLabels(ctx context.Context, declared []plan.Subject) error {
	var projects, unreadProjects, sharing []fleet.Place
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
	for _, project := range s.ProjectsSharingNodes(ctx, declared) {
		sharing = append(sharing, fleet.Place{Project: project})
	}
	if s.label == "" {
		// Only a remembered label could add a partner, so a failure blocks nothing.
		sharing = append(sharing, projects...)
	} else if err := s.List(ctx, projects); err != nil {
		return err
	} else if err := s.List(ctx, unreadProjects); err != nil {
		// The labels of a VM that could not be read may make it anyone's partner.
		s.objectToDeclared(func(want plan.Want) diag.Findings {
			return diag.MustCheck("for partners in every project of the selection", err, fleet.RoleViewer, want.AllowUnchecked)
		})
		return nil
	}
	if err := s.List(ctx, sharing); err != nil {
		s.objectToDeclared(func(plan.Want) diag.Findings {
			return diag.NotChecked("for more members of its HA group, in every project that shares its nodes", err, fleet.RoleViewer)
		})
	}
	return nil
}

func (s *search) objectToDeclared(objections func(plan.Want) diag.Findings) {
	for i := range s.subjects {
		if subject := &s.subjects[i]; subject.HAGroup != "" && s.Unread[subject.Ref] == nil {
			subject.Objections = append(subject.Objections, objections(subject.Want)...)
		}
	}
}
