package survey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// Select finds the VMs, in the order given.
func (s *Survey) Select(ctx context.Context, sel request.Selection) ([]planner.Subject, error) {
	rows, err := s.rows(ctx, sel)
	if err != nil {
		return nil, err
	}
	var subjects []planner.Subject
	var considered []*fleet.VM
	for _, row := range rows {
		subject := planner.Subject{Ref: row.Ref, Want: row.Want, Wave: row.Wave, HAGroup: row.HAGroup, Where: row.Where(), TerraformAddress: sel.Terraform.VMAddress(row.Ref)}
		// A VM that does not exist stays selected, to be reported as not found.
		if vm := s.VMs[row.Ref]; vm != nil {
			considered = append(considered, vm)
			if sel.Filter != nil && !sel.Filter.Matches(vm) {
				s.leaveOut(row, sel)
				continue
			}
			subject.Wave = cmp.Or(row.Wave, request.NormalLabel(vm.Labels[sel.WaveLabel]))
			subject.HAGroup = cmp.Or(row.HAGroup, request.NormalLabel(vm.Labels[sel.HALabel]))
		}
		subjects = append(subjects, subject)
	}
	if sel.Filter != nil {
		for _, surprise := range sel.Filter.Surprises(considered) {
			sel.Note(surprise)
		}
	}
	for flag, label := range map[string]string{"--wave-label": sel.WaveLabel, "--ha-group-label": sel.HALabel} {
		if label != "" && len(subjects) > 0 && !slices.ContainsFunc(considered, func(vm *fleet.VM) bool { return vm.Labels[label] != "" }) {
			sel.Note(fmt.Sprintf("none of the VMs has the label %q, so %s has no effect.", label, flag))
		}
	}
	return subjects, nil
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
	place := fleet.Place{Project: sel.Project, Location: sel.Zone}
	if err := s.list(ctx, []fleet.Place{place}); err != nil {
		return nil, err
	}
	var rows []request.Row
	for _, ref := range s.known() {
		if ref.Project == sel.Project && (sel.Zone == "" || ref.Zone == sel.Zone) {
			rows = append(rows, request.Row{Ref: ref, Want: sel.Want})
		}
	}
	return rows, nil
}

func (s *Survey) known() []fleet.Ref { return slices.SortedFunc(maps.Keys(s.VMs), fleet.Ref.Compare) }

// resolve completes the references of named VMs and reads them.
func (s *Survey) resolve(ctx context.Context, sel request.Selection) ([]request.Row, error) {
	var rows []request.Row
	var refs []fleet.Ref
	var searched []fleet.Place
	for _, row := range sel.Rows {
		row.Project = cmp.Or(row.Project, sel.Project)
		if row.Zone = cmp.Or(row.Zone, sel.Zone, sel.DefaultZone); row.Zone == "" {
			searched = append(searched, fleet.Place{Project: row.Project})
		} else if sel.Zone != "" && row.Zone != sel.Zone {
			s.leaveOut(row, sel)
			continue
		}
		rows, refs = append(rows, row), append(refs, row.Ref)
	}
	if dropped := len(sel.Rows) - len(rows); dropped > 0 {
		sel.Note(fmt.Sprintf("--zone leaves out %s in other zones.", text.Count(dropped, "named VM")))
	}
	if err := s.list(ctx, searched); err != nil {
		return nil, err
	}
	if err := s.Fetch(ctx, refs); err != nil {
		return nil, err
	}

	zonesOf := map[fleet.Ref][]string{}
	for _, ref := range s.known() {
		bare := fleet.Ref{Project: ref.Project, Name: ref.Name}
		zonesOf[bare] = append(zonesOf[bare], ref.Zone)
	}
	var resolved []request.Row
	var faults []string
	places := map[fleet.Ref]int{}
	for _, row := range rows {
		var fault error
		switch zones := zonesOf[row.Ref]; {
		case len(zones) == 1:
			row.Zone = zones[0]
		case len(zones) > 1 && sel.ChooseZone != nil:
			var err error
			if row.Zone, err = sel.ChooseZone(row.Name, zones); err != nil {
				return nil, err
			}
		case len(zones) > 1:
			fault = fmt.Errorf("%s is in %s. Write ZONE/%[1]s, or pass --zone", row.Name, strings.Join(zones, " and "))
		}
		switch at, repeated := places[row.Ref]; {
		case fault != nil:
		case row.File == "" && s.VMs[row.Ref] == nil:
			fault = s.unknownVM(ctx, row.Ref)
		case !repeated:
			places[row.Ref], resolved = len(resolved), append(resolved, row)
		case resolved[at].File == "":
			resolved[at] = row
		case row.File != "":
			fault = row.Conflict(resolved[at])
		}
		if fault != nil {
			faults = append(faults, row.Where()+fault.Error()+".")
		}
	}
	if len(faults) > 0 {
		return nil, &fleet.InputError{Message: strings.Join(faults, "\n")}
	}
	return resolved, nil
}

func (s *Survey) unknownVM(ctx context.Context, ref fleet.Ref) error {
	// Without the list there is only no suggestion.
	_ = s.list(ctx, []fleet.Place{{Project: ref.Project}})
	where := "project " + ref.Project
	if ref.Zone != "" {
		where = "zone " + ref.Zone + " of " + where
	}
	var names []string
	for _, other := range s.known() {
		if other.Project == ref.Project && other.Name == ref.Name {
			return fmt.Errorf("there is no VM %s in %s, but there is one in %s. Write %[3]s/%[1]s", ref.Name, where, other.Zone)
		} else if other.Project == ref.Project {
			names = append(names, other.Name)
		}
	}
	return fmt.Errorf("there is no VM %s in %s.%s `soletenant list` shows the VMs", ref.Name, where, text.Suggest(ref.Name, names))
}

// Partners lists the members of each HA group. A VM that carries the label, or whose
// row names the group, is a partner even if it was not selected.
func (s *Survey) Partners(ctx context.Context, subjects []planner.Subject, label string) (map[string][]fleet.Ref, error) {
	haGroups := map[string][]fleet.Ref{}
	placed := map[fleet.Ref]bool{}
	var projects []fleet.Place
	for _, subject := range subjects {
		placed[subject.Ref] = true
		if subject.HAGroup != "" {
			haGroups[subject.HAGroup] = append(haGroups[subject.HAGroup], subject.Ref)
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
		projects = append(projects, fleet.Place{Project: row.Project})
	}
	if label == "" || len(haGroups) == 0 {
		return haGroups, nil
	}
	if err := s.list(ctx, projects); err != nil {
		return nil, err
	}
	for _, ref := range s.known() {
		join(ref, request.NormalLabel(s.VMs[ref].Labels[label]))
	}
	return haGroups, nil
}
