package workflow

import (
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// Audit says whether the selected VMs are on nodes as they should be. It needs no journal, but heeds those that there are.
func (w *Workflow) Audit(ctx context.Context, selection request.Selection) (Result, error) {
	selection.OnlyLooks = true
	review, subjects, err := w.find(ctx, selection, plan.DefaultPace())
	if err != nil {
		return Result{}, err
	}
	c, source := review.Cloud, review.Survey
	// Nodes that exist and have no VM are a finding, not a typo.
	namesOnlyNodes := selection.On.IsSet() && len(selection.Rows) == 0 && selection.Filter == nil
	if len(subjects) == 0 && !namesOnlyNodes {
		return Result{}, selection.MatchedNothing(c.Project)
	}
	selection.Project = c.Project
	audit, err := source.Audit(ctx, selection, subjects)
	if err != nil {
		return Result{}, err
	}
	audit.Caller, audit.Endpoint = c.Identity, c.Endpoint
	if slices.ContainsFunc(audit.NodeGroups, func(group plan.AuditedGroup) bool { return len(group.EmptyNodes) > 0 }) {
		move.PriceEmptyNodes(source.Snapshot, audit, w.prices(ctx, c))
	}
	result := Result{Audit: audit, LeftOff: leftOffByAnyone(ctx, review, slices.Collect(maps.Keys(source.OurStops)))}
	result.Verdict = verdictOfChecks(audit.Count(diag.Blocker) > 0, false, result.LeftOff)
	return result, nil
}
