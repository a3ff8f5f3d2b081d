package survey

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/filter"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// Selection says which VMs the user means.
type Selection struct {
	Project string
	// Zone narrows. DefaultZone applies to bare names only.
	Zone, DefaultZone string
	// Rows are the VMs that were named. With none, the whole project is selected.
	Rows   []request.Row
	Filter *filter.Filter
	// Want applies to VMs that are selected without a row.
	Want               plan.Want
	WaveLabel, HALabel string
	// Terraform marks the VMs that a state file manages, with their addresses.
	Terraform request.State
	// ChooseZone asks about a bare name that is in several zones; nil if nobody can answer.
	ChooseZone func(name string, zones []string) (string, error)
	Note       func(message string)
}

// ErrNoProject is returned when nothing says which project is meant.
var ErrNoProject = fleet.BadInput("no project is set. Pass --project, or run `gcloud config set project PROJECT`.")

// LacksProject reports whether some VM's project is not known. Select requires that it is.
func (sel Selection) LacksProject() bool {
	return sel.Project == "" && (len(sel.Rows) == 0 || slices.ContainsFunc(sel.Rows, func(row request.Row) bool { return row.Project == "" }))
}

// Select finds the VMs, in the order given.
func (s *Survey) Select(ctx context.Context, sel Selection) ([]planner.Subject, error) {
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
			if considered = append(considered, vm); sel.Filter != nil && !sel.Filter.Matches(vm) {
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

func (s *Survey) rows(ctx context.Context, sel Selection) ([]request.Row, error) {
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
func (s *Survey) resolve(ctx context.Context, sel Selection) ([]request.Row, error) {
	var rows []request.Row
	var refs []fleet.Ref
	var searched []fleet.Place
	for _, row := range sel.Rows {
		row.Project = cmp.Or(row.Project, sel.Project)
		if row.Zone = cmp.Or(row.Zone, sel.Zone, sel.DefaultZone); row.Zone == "" {
			searched = append(searched, fleet.Place{Project: row.Project})
		} else if sel.Zone != "" && row.Zone != sel.Zone {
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

// Partners lists the members of each HA group. A VM that carries the label is a
// partner even if it was not selected.
func (s *Survey) Partners(ctx context.Context, subjects []planner.Subject, label string) (map[string][]fleet.Ref, error) {
	groups := map[string][]fleet.Ref{}
	selected := map[fleet.Ref]bool{}
	var projects []fleet.Place
	for _, subject := range subjects {
		if selected[subject.Ref] = true; subject.HAGroup != "" {
			groups[subject.HAGroup] = append(groups[subject.HAGroup], subject.Ref)
			projects = append(projects, fleet.Place{Project: subject.Project})
		}
	}
	if label == "" {
		return groups, nil
	}
	if err := s.list(ctx, projects); err != nil {
		return nil, err
	}
	for _, ref := range s.known() {
		if name := request.NormalLabel(s.VMs[ref].Labels[label]); groups[name] != nil && !selected[ref] {
			groups[name] = append(groups[name], ref)
		}
	}
	return groups, nil
}
