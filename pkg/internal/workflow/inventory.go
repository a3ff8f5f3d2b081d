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
	"github.com/soletenant/soletenant/pkg/internal/sizing"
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
			listed[i].Labels = review.Survey.VMs[entry.Ref].Labels
		}
	}
	return listed, err
}

// Size says which nodes the selected VMs need.
func (w *Workflow) Size(
	ctx context.Context, selection request.Selection, options sizing.Options,
) ([]sizing.Recommendation, []sizing.LeftOut, error) {
	review, subjects, err := w.find(ctx, selection, plan.DefaultPace())
	if err != nil {
		return nil, nil, err
	}
	if len(subjects) == 0 {
		return nil, nil, selection.MatchedNothing(review.Cloud.Project)
	}
	var vms []*fleet.VM
	var missing []sizing.LeftOut
	options.Wants, options.HAGroups = map[fleet.Ref]plan.Want{}, map[fleet.Ref]string{}
	for _, subject := range subjects {
		if subject.Want.Spread {
			options.HAGroups[subject.Ref] = subject.HAGroup
		}
		if vm := review.Survey.VMs[subject.Ref]; vm != nil {
			vms, options.Wants[vm.Ref] = append(vms, vm), subject.Want
		} else {
			missing = append(missing, sizing.LeftOut{Ref: subject.Ref, Code: plan.NotFound, Reason: subject.NotFound().Message})
		}
	}
	if err := review.Survey.Sizes(ctx, vms); err != nil {
		return nil, nil, err
	}
	var offered []string
	for _, types := range review.Survey.NodeTypes {
		for _, t := range types.Value {
			offered = append(offered, t.Name)
		}
	}
	if asked := options.NodeType; asked != "" && !slices.Contains(offered, asked) {
		return nil, nil, fleet.BadInput("the VMs' zones have no node type %s.%s `gcloud compute sole-tenancy node-types list` shows them.", asked, text.Suggest(asked, offered))
	}
	recommendations, leftOut := sizing.Recommend(review.Survey.Snapshot, vms, options)
	return recommendations, append(leftOut, missing...), nil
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
