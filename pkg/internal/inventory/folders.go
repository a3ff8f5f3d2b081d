package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/resourcemanager"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file finds the projects beneath folders and organisations.

// Hierarchy is what was found beneath a selection's parents.
type Hierarchy struct {
	Projects []fleet.Project
	// UnreadFolders and UnreadProjects refused the read, and may have VMs.
	UnreadFolders  []fleet.Parent
	UnreadProjects []string
	// refusal is the first of those refusals.
	refusal error
}

// ReadHierarchy lists the parents' projects, at any depth. It fails if one of the parents themselves shows nothing.
func ReadHierarchy(ctx context.Context, client resourcemanager.Client, parents []fleet.Parent) (found Hierarchy, err error) {
	projects, folders := map[fleet.Parent]fleet.Reading[[]fleet.Project]{}, map[fleet.Parent]fleet.Reading[[]fleet.Parent]{}
	isSeen := map[fleet.Parent]bool{}
	for level := parents; len(level) > 0; {
		ReadAll(ctx, projects, level, client.Projects)
		ReadAll(ctx, folders, level, client.Folders)
		var below []fleet.Parent
		for _, parent := range level {
			if isSeen[parent] {
				continue
			}
			isSeen[parent] = true
			found.Projects, below = append(found.Projects, projects[parent].Value...), append(below, folders[parent].Value...)
			for _, failure := range []error{projects[parent].Err, folders[parent].Err} {
				if failure != nil && (!isDenial(failure) || projects[parent].Err != nil && slices.Contains(parents, parent)) {
					return found, explainUnlisted(parent, failure)
				}
			}
			if denial := cmp.Or(projects[parent].Err, folders[parent].Err); denial != nil {
				found.UnreadFolders = append(found.UnreadFolders, parent)
				found.refusal = cmp.Or(found.refusal, explainUnlisted(parent, denial))
			}
		}
		level = below
	}
	return found, nil
}

func explainUnlisted(parent fleet.Parent, err error) error {
	if fleet.ClassOf(err) == fleet.Forbidden {
		return fmt.Errorf("cannot list what is in %s: %w (check its number, and ask for %s on it)", parent, err, fleet.RoleBrowser)
	}
	return fmt.Errorf("cannot list what is in %s: %w", parent, err)
}

// AddProjects lists the VMs of the hierarchy's projects, and adds those that could be read to the selection.
// One with Compute Engine disabled has no VMs. Projects that the user has named are left to fail as they otherwise would.
func (s *Inventory) AddProjects(ctx context.Context, sel *request.Selection, found *Hierarchy) error {
	placesOf := func(project fleet.Project) []fleet.Place { return sel.Places(fleet.Ref{Project: project.ID}) }
	var places []fleet.Place
	for _, project := range found.Projects {
		places = append(places, placesOf(project)...)
	}
	// Each project's failure is looked at below.
	_ = s.List(ctx, places)
	projects := slices.Clone(sel.Projects)
	for _, project := range found.Projects {
		var failure error
		for _, place := range placesOf(project) {
			failure = cmp.Or(failure, s.listed[place].Err)
		}
		explained := Explain(failure, "list the VMs of", project.ID, fleet.RoleViewer)
		switch {
		case slices.Contains(sel.Projects, project.ID):
		case failure == nil, slices.ContainsFunc(sel.Rows, func(row request.Row) bool { return row.Project == project.ID }):
			projects = append(projects, project.ID)
		case project.HasComputeDisabled(failure):
		case isDenial(failure), fleet.ClassOf(failure) == fleet.NotFound:
			found.UnreadProjects, found.refusal = append(found.UnreadProjects, project.ID), cmp.Or(found.refusal, explained)
		default:
			return explained
		}
	}
	if len(projects) == 0 {
		// With none, the selection would fall back on gcloud's project.
		none := diag.BadInput("no active project beneath %s has Compute Engine. Check %s.", sel.Parents[0], sel.Narrowing()[0])
		return cmp.Or(found.refusal, none)
	}
	sel.Projects = projects
	return nil
}

// Unread names at most so many of the folders that could not be read, and as many projects, and says why. It is nil if all were.
func (h Hierarchy) Unread(mostNamed int) error {
	var folders, parts []string
	for _, folder := range h.UnreadFolders {
		folders = append(folders, folder.String())
	}
	if len(h.UnreadProjects) > 0 {
		parts = append(parts, text.Count(len(h.UnreadProjects), "project")+" ("+text.List(h.UnreadProjects, mostNamed)+")")
	}
	if len(folders) > 0 {
		parts = append(parts, text.List(folders, mostNamed))
	}
	if h.refusal == nil {
		return nil
	}
	return errors.New(strings.Join(parts, " and ") + " could not be read. The first refusal: " + strings.TrimSuffix(h.refusal.Error(), "."))
}

// mostInFinding keeps short a finding that every VM of a plan has.
const mostInFinding = 10

// FindingsNameAll reports whether Findings has room for all that could not be read.
func (h Hierarchy) FindingsNameAll() bool {
	return max(len(h.UnreadFolders), len(h.UnreadProjects)) <= mostInFinding
}

// Findings keep a selection that may lack VMs from being taken for the whole.
func (h Hierarchy) Findings(isAccepted bool) diag.Findings {
	unread := h.Unread(mostInFinding)
	if unread == nil {
		return nil
	}
	finding := diag.New(diag.Unchecked, diag.Blocker, "The selection may lack VMs, partners among them: "+unread.Error()+".", "")
	if isAccepted {
		return diag.Findings{finding.Accepted(diag.AllowUnchecked)}
	}
	finding.Remedy = "Ask for that, or pass --allow-unchecked to go ahead without those."
	return diag.Findings{finding.UnlessGiven(diag.AllowUnchecked)}
}
