package workflow

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/survey"
)

// Audit says whether the selected VMs are on nodes as they should be. It reads no journal. An empty result is an error if mustMatch is set.
func (w *Workflow) Audit(ctx context.Context, selection request.Selection, mustMatch bool) (*plan.Audit, error) {
	c, err := w.connectFor(ctx, &selection, plan.DefaultPace())
	if err != nil {
		return nil, err
	}
	w.User.Reading()
	source := survey.New(c.Compute)
	subjects, err := source.Select(ctx, selection)
	if err != nil {
		return nil, err
	}
	// Nodes that exist and have no VM are a finding, not a typo.
	namesOnlyNodes := selection.On.IsSet() && len(selection.Rows) == 0 && selection.Filter == nil
	if len(subjects) == 0 && mustMatch && !namesOnlyNodes {
		return nil, selection.MatchedNothing(c.Project)
	}
	audit, err := source.Audit(ctx, selection, subjects)
	if err != nil {
		return nil, err
	}
	audit.Caller, audit.Endpoint = c.Identity, c.Endpoint
	if slices.ContainsFunc(audit.NodeGroups, func(group plan.AuditedGroup) bool { return len(group.EmptyNodes) > 0 }) {
		planner.PriceEmptyNodes(source.Snapshot, audit, w.prices(ctx, c))
	}
	return audit, nil
}
