package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// Select finds the VMs, in the order given.
func (s *Survey) Select(ctx context.Context, sel request.Selection) ([]move.Subject, error) {
	shown := s.withProjectIDs(ctx, sel)
	hidden := slices.DeleteFunc(slices.Clone(shown.Rows), func(row request.Row) bool { return !row.Hidden })
	shown.Rows = slices.DeleteFunc(shown.Rows, func(row request.Row) bool { return row.Hidden })
	rows, err := s.rowsOnNodes(ctx, shown)
	if err != nil {
		return nil, err
	}
	s.findHiddenPartners(ctx, shown, hidden, rows)
	namesakes := s.namesakesOfMissing(ctx, rows)
	var subjects []move.Subject
	var considered []*fleet.VM
	for _, row := range rows {
		subject := move.Subject{Ref: row.Ref, Want: row.Want, Wave: row.Wave, HAGroup: row.HAGroup, Where: row.Where(), TerraformAddress: sel.Terraform.VMAddress(row.Ref)}
		// A VM that does not exist stays selected, to be reported as not found.
		if vm := s.VMs[row.Ref]; vm != nil {
			considered = append(considered, vm)
			if sel.Filter != nil && !sel.Filter.Matches(vm) {
				if sel.Filter.MayHaveMatched(vm) {
					s.passOver(vm)
				}
				s.leaveOut(row, sel)
				continue
			}
			if len(sel.ConvertFrom) > 0 && !slices.Contains(sel.ConvertFrom, fleet.Series(vm.MachineType)) {
				subject.Want.Conversion = plan.Conversion{}
			}
			subject.Wave = cmp.Or(row.Wave, request.NormalLabel(vm.Labels[sel.WaveLabel]))
			subject.HAGroup = cmp.Or(row.HAGroup, request.NormalLabel(vm.Labels[sel.HALabel]))
		} else {
			for _, other := range namesakes[row.Name] {
				if other.Project == row.Project {
					subject.Elsewhere = append(subject.Elsewhere, other.Zone)
				}
			}
		}
		subjects = append(subjects, subject)
	}
	if err := s.checkAllMatches(ctx, sel, considered); err != nil {
		return nil, err
	}
	return subjects, s.rankWaves(subjects)
}

// rankWaves gives the waves that are dates their places in the calendar.
func (s *Survey) rankWaves(subjects []move.Subject) error {
	firstUse := map[string]string{}
	for _, subject := range slices.Backward(subjects) {
		firstUse[subject.Wave] = subject.Where
	}
	ranks, err := request.RankWaves(firstUse, s.Taken)
	for i := range subjects {
		subjects[i].WaveRank = ranks[subjects[i].Wave]
	}
	return err
}

// leaveOut keeps a named VM that a filter or zone excludes, since it may still be a partner.
func (s *Survey) leaveOut(row request.Row, sel request.Selection) {
	if len(sel.Rows) > 0 {
		s.leftOut = append(s.leftOut, row)
	}
}

func (s *Survey) rows(ctx context.Context, sel request.Selection) ([]request.Row, error) {
	if len(sel.Rows) > 0 {
		return s.resolve(ctx, sel)
	}
	places := sel.Places(fleet.Ref{})
	if err := s.list(ctx, places); isDenial(err) && sel.OnlyLooks && sel.Want.AllowUnchecked && len(s.VMs) > 0 {
		for _, place := range places {
			if s.listed[place].Err != nil && !slices.Contains(s.unreadProjects, place.Project) {
				s.unreadProjects = append(s.unreadProjects, place.Project)
			}
		}
		sel.Note("with --allow-unchecked, some projects are left out: " + err.Error() + ".")
	} else if err != nil {
		return nil, err
	}
	var rows []request.Row
	for _, ref := range s.known() {
		if isIn(ref, places) {
			rows = append(rows, request.Row{Ref: ref, Want: sel.Want})
		}
	}
	return rows, nil
}

func (s *Survey) known() []fleet.Ref { return slices.SortedFunc(maps.Keys(s.VMs), fleet.Ref.Compare) }

// Partners lists the members of each HA group. A VM that carries the label, or whose
// row names the group, is a partner even if it was not selected.
func (s *Survey) Partners(ctx context.Context, subjects []move.Subject, label string) (map[string][]fleet.Ref, error) {
	haGroups := map[string][]fleet.Ref{}
	placed := map[fleet.Ref]bool{}
	var projects, unreadProjects []fleet.Place
	for _, subject := range subjects {
		placed[subject.Ref] = true
		if subject.HAGroup != "" {
			haGroups[subject.HAGroup] = append(haGroups[subject.HAGroup], subject.Ref)
		}
		if s.Unread[subject.Ref] != nil {
			unreadProjects = append(unreadProjects, fleet.Place{Project: subject.Project})
		} else if subject.HAGroup != "" {
			projects = append(projects, fleet.Place{Project: subject.Project})
		}
	}
	join := func(ref fleet.Ref, haGroup string) {
		if haGroups[haGroup] != nil && !placed[ref] {
			haGroups[haGroup], placed[ref] = append(haGroups[haGroup], ref), true
		}
	}
	for _, row := range s.leftOut {
		join(row.Ref, row.HAGroup)
		if !row.Hidden {
			projects = append(projects, fleet.Place{Project: row.Project})
		}
	}
	if label == "" || len(haGroups) == 0 {
		return haGroups, nil
	}
	if err := s.list(ctx, projects); err != nil {
		return nil, err
	}
	// The labels of a VM that could not be read may make it anyone's partner.
	if err := s.list(ctx, unreadProjects); err != nil {
		for i := range subjects {
			if subject := &subjects[i]; subject.HAGroup != "" && s.Unread[subject.Ref] == nil {
				findings := diag.MustCheck("for partners in every project of the selection", err, fleet.RoleViewer, subject.Want.AllowUnchecked)
				subject.Objections = append(subject.Objections, findings...)
			}
		}
	}
	for _, ref := range s.known() {
		join(ref, request.NormalLabel(s.VMs[ref].Labels[label]))
	}
	return haGroups, nil
}
