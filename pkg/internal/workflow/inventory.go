package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/cloud"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// The commands in this file look at the cloud, and change nothing.

// List says of each selected VM whether it could move. An empty result is an error if mustMatch is set.
func (w *Workflow) List(ctx context.Context, selection request.Selection, mustMatch bool) ([]plan.LabelledEntry, error) {
	review, subjects, err := w.find(ctx, selection, plan.DefaultPace())
	if err != nil {
		return nil, err
	}
	if len(subjects) == 0 && mustMatch {
		return nil, selection.MatchedNothing(review.Cloud.Project)
	}
	entries, err := review.Survey.Check(ctx, planner.Request{Purpose: planner.Survey, Subjects: subjects})
	listed := make([]plan.LabelledEntry, len(entries))
	for i, entry := range entries {
		if listed[i].Entry = entry; entry.ID != "" {
			vm := review.Survey.VMs[entry.Ref]
			listed[i].Labels = vm.Labels
			for _, license := range vm.Licenses {
				listed[i].Licenses = append(listed[i].Licenses, license.Path())
			}
		}
	}
	return listed, err
}

// inProject connects for a command that needs one project, by default gcloud's.
func (w *Workflow) inProject(ctx context.Context, project string) (*cloud.Cloud, error) {
	c, err := cloud.Configure(w.Cloud)
	if err != nil {
		return nil, err
	}
	if cmp.Or(project, c.Project) == "" {
		return nil, request.ErrNoProject
	}
	return c, c.Connect(ctx, plan.DefaultPace())
}

// NodeGroups reads the owner's node groups in full: those named, or all. It also returns gcloud's project.
func (w *Workflow) NodeGroups(ctx context.Context, owner string, zones, only []string) (groups []*fleet.NodeGroup, project string, err error) {
	c, err := w.inProject(ctx, owner)
	if err != nil {
		return nil, "", err
	}
	w.User.Reading()
	source := survey.New(c.Compute)
	for _, place := range (request.Selection{Project: cmp.Or(owner, c.Project), Zones: zones}).Places(fleet.Ref{}) {
		found, err := source.NodeGroups(ctx, place)
		if err != nil {
			return nil, "", err
		}
		groups = append(groups, found...)
	}
	names := namesOf(groups)
	for _, name := range only {
		if !slices.Contains(names, name) {
			return nil, "", fleet.BadInput("there is no node group %s here.%s `soletenant nodes` lists them all.", name, text.Suggest(name, names))
		}
	}
	return slices.DeleteFunc(groups, func(g *fleet.NodeGroup) bool { return only != nil && !slices.Contains(only, g.Name) }), c.Project, nil
}

func namesOf(groups []*fleet.NodeGroup) (names []string) {
	for _, group := range groups {
		names = append(names, group.Name)
	}
	return names
}
