package workflow

import (
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/audit"
)

// Audit says whether the selected VMs are on nodes as they should be. It needs no journal, but heeds those that there are.
func (w *Workflow) Audit(ctx context.Context, selection request.Selection) (Result, error) {
	selection.OnlyLooks = true
	review, selected, err := w.find(ctx, selection, plan.DefaultPace())
	if err != nil {
		return Result{}, err
	}
	c, source := review.Cloud, review.Inventory
	// Nodes that exist and have no VM are a finding, not a typo.
	namesOnlyNodes := selection.On.IsSet() && len(selection.Rows) == 0 && selection.Filter == nil
	if len(selected.Subjects) == 0 && !namesOnlyNodes {
		return Result{}, selection.MatchedNothing(c.Project)
	}
	selection.Project = c.Project
	asked := plan.Auditing{Subjects: selected.Subjects, HAGroups: selected.Header.HAGroups, AllowUnchecked: selection.Want.AllowUnchecked}
	if err := source.ReadForAudit(ctx, selection, &asked); err != nil {
		return Result{}, err
	}
	audited := audit.Audit(source.Snapshot, asked)
	audited.Caller, audited.Endpoint = c.Identity, c.Endpoint
	if slices.ContainsFunc(audited.NodeGroups, func(group plan.AuditedGroup) bool { return len(group.EmptyNodes) > 0 }) {
		audit.PriceEmptyNodes(source.Snapshot, audited, w.prices(ctx, c))
	}
	result := Result{Audit: audited, LeftOff: leftOffByAnyone(ctx, review, slices.Collect(maps.Keys(source.OurStops)))}
	result.Verdict = verdictOfChecks(audited.Count(diag.Blocker) > 0, false, result.LeftOff)
	return result, nil
}
