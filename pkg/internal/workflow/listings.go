package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/google/logging"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/audit"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// The commands in this file look at the cloud, and change nothing.

// List says of each selected VM whether it could move. An empty result is an error if mustMatch is set.
func (w *Workflow) List(ctx context.Context, selection request.Selection, mustMatch bool) ([]plan.LabelledEntry, error) {
	review, question, err := w.look(ctx, selection)
	if err != nil {
		return nil, err
	}
	review.noteUnread()
	if len(question.Subjects) == 0 && mustMatch {
		return nil, selection.MatchedNothing(review.Cloud.Project)
	}
	question.Purpose = plan.Eligibility
	if err := review.Inventory.ReadForRules(ctx, question); err != nil {
		return nil, err
	}
	entries := move.Check(review.Inventory.Snapshot, question)
	listed := make([]plan.LabelledEntry, len(entries))
	for i, entry := range entries {
		listed[i] = plan.Labelled(entry, review.Inventory.VMs[entry.Ref])
	}
	return listed, nil
}

// inProject connects for a command that needs one project, by default gcloud's.
func (w *Workflow) inProject(ctx context.Context, project string, pace plan.Pace) (*google.Cloud, error) {
	c, err := google.Configure(w.Cloud)
	if err != nil {
		return nil, err
	}
	if cmp.Or(project, c.Project) == "" {
		return nil, c.NoProject()
	}
	return c, c.Connect(ctx, pace)
}

// NodeListing is some node groups, read in full.
type NodeListing struct {
	Groups []*fleet.NodeGroup
	// Project is gcloud's.
	Project string
	// Surplus has the nodes that consolidating each group is known to empty.
	Surplus map[fleet.Ref]int
}

// NodeGroups reads the owner's node groups: those named, or all.
func (w *Workflow) NodeGroups(ctx context.Context, owner string, zones, only []string) (NodeListing, error) {
	c, err := w.inProject(ctx, owner, plan.DefaultPace())
	if err != nil {
		return NodeListing{}, err
	}
	w.User.Reading("the nodes")
	source := inventory.New(c.Compute)
	source.Host = w.Host
	var groups []*fleet.NodeGroup
	places := request.Selection{Project: cmp.Or(owner, c.Project), Zones: zones}.Places(fleet.Ref{})
	source.ReadGroupsIn(ctx, places)
	for _, place := range places {
		found, err := source.NodeGroups(ctx, place)
		if err != nil {
			return NodeListing{}, err
		}
		groups = append(groups, found...)
	}
	var names []string
	for _, group := range groups {
		names = append(names, group.Name)
	}
	for _, name := range only {
		if !slices.Contains(names, name) {
			return NodeListing{}, diag.BadInput("there is no node group %s here.%s `soletenant nodes` lists them all.",
				name, text.Suggest(name, names))
		}
	}
	groups = slices.DeleteFunc(groups, func(g *fleet.NodeGroup) bool { return only != nil && !slices.Contains(only, g.Name) })
	surplus, err := surplusOf(ctx, source, groups)
	if err != nil && ctx.Err() == nil {
		w.User.Notef("it could not be checked whether consolidating would save a node: %s.", strings.TrimSuffix(err.Error(), "."))
	}
	return NodeListing{Groups: groups, Project: c.Project, Surplus: surplus}, ctx.Err()
}

// Audit says whether the selected VMs are on nodes as they should be. It needs no journal, but heeds those that there are.
// With a period it also reads which servers the VMs have used in that time.
func (w *Workflow) Audit(ctx context.Context, selection request.Selection, period time.Duration) (Result, error) {
	review, selected, err := w.look(ctx, selection)
	if err != nil {
		return Result{}, err
	}
	c, source := review.Cloud, review.Inventory
	// Nodes that exist and have no VM are a finding, not a typo.
	namesOnlyNodes := selection.On.IsSet() && len(selection.Rows) == 0 && selection.Filter == nil
	if len(selected.Subjects) == 0 && !namesOnlyNodes {
		review.noteUnread()
		return Result{}, selection.MatchedNothing(c.Project)
	}
	selection = review.completed(selection)
	asked := plan.Auditing{Subjects: selected.Subjects, Sets: selected.Header.Sets, AllowUnchecked: selection.Want.AllowUnchecked}
	if err := source.ReadForAudit(ctx, selection, &asked); err != nil {
		return Result{}, err
	}
	if period > 0 {
		var logs fleet.Reading[logging.Client]
		logs.Value, logs.Err = c.Logs(ctx)
		asked.History = source.ReadServerHistory(ctx, logs, selected.Subjects, selection.Projects, period)
	}
	if ctx.Err() != nil {
		return Result{}, ctx.Err()
	}
	audited := audit.Audit(source.Snapshot, asked)
	audited.Caller, audited.Endpoint = c.Identity, c.Endpoint
	audited.UnreadProjects = append(audited.UnreadProjects, review.hierarchy.UnreadProjects...)
	audited.Findings = review.hierarchy.Findings(selection.Want.AllowUnchecked)
	if !review.hierarchy.FindingsNameAll() {
		review.noteUnread()
	}
	if slices.ContainsFunc(audited.NodeGroups, func(group plan.AuditedGroup) bool { return len(group.EmptyNodes) > 0 }) {
		audit.PriceEmptyNodes(source.Snapshot, audited, w.prices(ctx, c))
	}
	result := Result{Audit: audited, LeftOff: leftOffByAnyone(ctx, review.Review, slices.Collect(maps.Keys(source.OurStops)))}
	result.Verdict = verdictOfChecks(audited.Count(diag.Blocker) > 0, false, result.LeftOff)
	return result, nil
}
