package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file finds the VMs that were named.

func (s *Inventory) withProjectIDs(ctx context.Context, sel request.Selection) request.Selection {
	sel.Projects, sel.Rows = slices.Clone(sel.Projects), slices.Clone(sel.Rows)
	projects := []*string{&sel.Project}
	for i := range sel.Projects {
		projects = append(projects, &sel.Projects[i])
	}
	for i := range sel.Rows {
		projects = append(projects, &sel.Rows[i].Project)
	}
	var numbers []string
	for _, project := range projects {
		if fleet.IsProjectNumber(*project) {
			numbers = append(numbers, *project)
		}
	}
	ReadAll(ctx, s.projectIDs, numbers, s.cloud.ProjectID)
	for _, project := range projects {
		// Compute takes the number too, so a caller who may not read the project goes on with it.
		*project = cmp.Or(s.projectIDs[*project].Value, *project)
	}
	return sel
}

// ProjectID gives the id of a project that may have been named by its number.
func (s *Inventory) ProjectID(ctx context.Context, project string) string {
	return s.withProjectIDs(ctx, request.Selection{Project: project}).Project
}

func isIn(ref fleet.Ref, places []fleet.Place) bool {
	return slices.Contains(places, ref.ZonePlace()) || slices.Contains(places, fleet.Place{Project: ref.Project})
}

func (s *Inventory) knownByName() map[string][]fleet.Ref {
	byName := map[string][]fleet.Ref{}
	for _, ref := range s.Known() {
		byName[ref.Name] = append(byName[ref.Name], ref)
	}
	return byName
}

// readNamed reads the VMs that the rows may mean, and returns the rows that the selection covers.
func (s *Inventory) readNamed(ctx context.Context, sel request.Selection) (rows []request.Row, err error) {
	var refs []fleet.Ref
	searched := map[fleet.Place][]string{}
	// A name that may be in several places needs them all to be read.
	isSearchedWidely := false
	for _, row := range sel.Rows {
		places := sel.Places(row.Ref)
		if !sel.Covers(row.Ref) {
			row.Project, row.Zone = places[0].Project, places[0].Location
			s.leaveOut(row, sel)
			continue
		}
		rows, isSearchedWidely = append(rows, row), isSearchedWidely || len(places) > 1
		for _, place := range places {
			if len(places) == 1 && place.Location != "" {
				refs = append(refs, fleet.Ref{Project: place.Project, Zone: place.Location, Name: row.Name})
			} else {
				searched[place] = append(searched[place], row.Name)
			}
		}
	}
	if dropped := len(sel.Rows) - len(rows); dropped > 0 {
		sel.Note(fmt.Sprintf("%s leaves out %s elsewhere.", strings.Join(sel.Narrowing(), " with "), text.Count(dropped, "named VM")))
	}
	searchErr := s.search(ctx, searched)
	if searchErr != nil && (!isDenial(searchErr) || isSearchedWidely) {
		return nil, searchErr
	}
	for place, names := range searched {
		for _, name := range names {
			if err := s.listed[place].Err; err != nil {
				s.Unread[fleet.Ref{Project: place.Project, Name: name}] = Explain(err, "list the VMs of", place.Project, fleet.RoleViewer)
			}
		}
	}
	// The VMs of a project that denies the read are blocked, unless there are no others.
	err = s.Fetch(ctx, refs)
	if err != nil && !isDenial(err) || len(s.VMs) == 0 {
		return rows, cmp.Or(err, searchErr)
	}
	return rows, nil
}

// resolve completes the references of named VMs and reads them.
func (s *Inventory) resolve(ctx context.Context, sel request.Selection) ([]request.Row, error) {
	rows, err := s.readNamed(ctx, sel)
	if err != nil {
		return nil, err
	}
	byName := s.knownByName()
	var resolved []request.Row
	var faults []string
	positions := map[fleet.Ref]int{}
	for _, row := range rows {
		places := sel.Places(row.Ref)
		found := slices.DeleteFunc(slices.Clone(byName[row.Name]), func(ref fleet.Ref) bool { return !isIn(ref, places) })
		var fault error
		switch {
		case len(found) == 1:
			row.Ref = found[0]
			if vm := s.VMs[row.Ref]; sel.Filter == nil || sel.Filter.Matches(vm) {
				fault = row.Contradiction(vm, sel.OnlyLooks)
			}
		case len(found) > 1 && sel.ChoosePlace != nil:
			if row.Ref, err = sel.ChoosePlace(row, found, describePlaces(found)); err != nil {
				return nil, err
			}
		case len(found) > 1:
			fault = ambiguous(found)
		case row.File == "" && s.Unread[fleet.Ref{Project: places[0].Project, Zone: places[0].Location, Name: row.Name}] == nil:
			fault = s.unknownVM(ctx, sel, row.Name, places)
		case len(places) == 1:
			row.Project, row.Zone = places[0].Project, places[0].Location
		default:
			row.Project = places[0].Project
		}
		switch at, repeated := positions[row.Ref]; {
		case fault != nil:
		case !repeated:
			positions[row.Ref], resolved = len(resolved), append(resolved, row)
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
		return nil, diag.BadInputs(faults)
	}
	return resolved, nil
}

// findHiddenPartners keeps the VMs of hidden rows as partners, wherever they are. Such a row may be out of date, so
// it counts for every VM that it could mean, and for none if that has gone. It also gives its group to a VM that is selected otherwise.
func (s *Inventory) findHiddenPartners(ctx context.Context, sel request.Selection, hidden, selected []request.Row) {
	if len(hidden) == 0 {
		return
	}
	searched := map[fleet.Place][]string{}
	projectsOf := func(row request.Row) []fleet.Place {
		return request.Selection{Project: sel.Project, Projects: sel.Projects}.Places(fleet.Ref{Project: row.Project})
	}
	for _, row := range hidden {
		for _, project := range projectsOf(row) {
			searched[project] = append(searched[project], row.Name)
		}
	}
	// What has failed is looked at for each row.
	_ = s.search(ctx, searched)
	byName, haGroups := s.knownByName(), map[fleet.Ref]string{}
	for _, row := range hidden {
		projects := projectsOf(row)
		meant := slices.DeleteFunc(slices.Clone(byName[row.Name]), func(ref fleet.Ref) bool { return !isIn(ref, projects) })
		if at := slices.IndexFunc(meant, func(ref fleet.Ref) bool { return ref.Zone == row.Zone }); at >= 0 {
			meant = meant[at : at+1]
		}
		if len(meant) == 0 && fleet.UnlessNotFound(s.listed[projects[0]].Err) != nil {
			meant = []fleet.Ref{{Project: projects[0].Project, Zone: row.Zone, Name: row.Name}}
		}
		for _, row.Ref = range meant {
			s.leftOut, haGroups[row.Ref] = append(s.leftOut, row), row.HAGroup
		}
	}
	for i := range selected {
		selected[i].HAGroup = cmp.Or(selected[i].HAGroup, haGroups[selected[i].Ref])
	}
}

func inOneProject(refs []fleet.Ref) bool {
	return !slices.ContainsFunc(refs, func(ref fleet.Ref) bool { return ref.Project != refs[0].Project })
}

func describePlaces(namesakes []fleet.Ref) (places []string) {
	for _, ref := range namesakes {
		if inOneProject(namesakes) {
			places = append(places, ref.Zone)
		} else {
			places = append(places, ref.Zone+" of "+ref.Project)
		}
	}
	return places
}

func ambiguous(namesakes []fleet.Ref) error {
	name, places := namesakes[0].Name, strings.Join(describePlaces(namesakes), " and ")
	if inOneProject(namesakes) {
		return fmt.Errorf("%s is in %s. Write ZONE/%[1]s, or pass --zone", name, places)
	}
	return fmt.Errorf("%s is in %s. Write projects/PROJECT/zones/ZONE/instances/%[1]s", name, places)
}

// describeSearch says where something was looked for.
func describeSearch(projects, zones []string) string {
	where := "project " + strings.Join(projects, " or ")
	if len(zones) > 0 {
		where = "zone " + strings.Join(zones, " or ") + " of " + where
	}
	return where
}

func (s *Inventory) unknownVM(ctx context.Context, sel request.Selection, name string, places []fleet.Place) error {
	var projects, zones []string
	var whole []fleet.Place
	for _, place := range places {
		if !slices.Contains(projects, place.Project) {
			projects, whole = append(projects, place.Project), append(whole, fleet.Place{Project: place.Project})
		}
		if place.Location != "" && !slices.Contains(zones, place.Location) {
			zones = append(zones, place.Location)
		}
	}
	// Without the list there is only no suggestion.
	_ = s.List(ctx, whole)
	where := describeSearch(projects, zones)
	var names []string
	for _, other := range s.Known() {
		if !isIn(other, whole) {
			continue
		}
		if other.Name == name && !sel.Covers(other) {
			return fmt.Errorf("there is no VM %s in %s, but there is one in %s. Correct %s, or leave it out", name, where, other.Zone, sel.ZoneFlag)
		}
		if other.Name == name {
			return fmt.Errorf("there is no VM %s in %s, but there is one in %s. Write %[3]s/%[1]s", name, where, other.Zone)
		}
		names = append(names, other.Name)
	}
	return fmt.Errorf("there is no VM %s in %s.%s `soletenant list` shows the VMs", name, where, text.Suggest(name, names))
}

// namesakesOfMissing looks through the projects of the rows whose VMs do not exist, to say where else those may be.
func (s *Inventory) namesakesOfMissing(ctx context.Context, rows []request.Row) map[string][]fleet.Ref {
	var projects []fleet.Place
	for _, row := range rows {
		isMissing := s.VMs[row.Ref] == nil && s.Unread[row.Ref] == nil
		if project := (fleet.Place{Project: row.Project}); isMissing && !slices.Contains(projects, project) {
			projects = append(projects, project)
		}
	}
	if len(projects) == 0 {
		return nil
	}
	// Without the list there is only no hint.
	_ = s.List(ctx, projects)
	return s.knownByName()
}
