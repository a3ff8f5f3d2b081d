package managedgroup

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/controllers"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

// planGroup completes the plan for a managed group. If it is the same move as an
// earlier one that is under way, it takes that one over, with its way back.
func planGroup(ctx context.Context, review *engine.Review, r, earlier *plan.Resource) (*fleet.ManagedGroup, []plan.NodeLoad, error) {
	g, err := review.Inventory.ManagedGroup(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	r.ID, r.Adopted = g.ID, false
	// A plan that found nothing to do has left no move to take over.
	couldHaveBegun := earlier != nil && (earlier.Action.Moves() || earlier.Adopted)
	if couldHaveBegun && earlier.ID == g.ID && slices.Equal(g.Templates, []fleet.Link{earlier.CopyLink()}) {
		same := r.Clone()
		same.Adopted = true
		nodes, err := planFrom(ctx, review, &same, g, earlier.Template)
		if fleet.UnlessNotFound(err) != nil {
			return nil, nil, err
		}
		if err == nil && same.CopyLink() == earlier.CopyLink() {
			*r = same
			return g, nodes, nil
		}
	}
	nodes, err := planFrom(ctx, review, r, g, g.Templates[0])
	return g, nodes, err
}

func planFrom(ctx context.Context, review *engine.Review, r *plan.Resource, g *fleet.ManagedGroup, template fleet.Link) ([]plan.NodeLoad, error) {
	source, err := review.Cloud.Compute.Template(ctx, template)
	if err != nil {
		return nil, inventory.Explain(err, "read the group's template in", r.Project, fleet.RoleViewer)
	}
	prototype, copied, err := resource.ResolveCopy(ctx, review, r, source, g.Zones)
	if err != nil {
		return nil, err
	}
	return controllers.Group(prototype, r, g, source, copied), nil
}

// planReverse turns a group's plan into that of its rollback.
func planReverse(ctx context.Context, review *engine.Review, r *plan.Resource) ([]plan.NodeLoad, error) {
	g, err := review.Inventory.ManagedGroup(ctx, r)
	if err != nil {
		return nil, err
	}
	source, err := review.Cloud.Compute.Template(ctx, r.Template)
	if err != nil {
		return nil, inventory.Explain(err, "read the group's old template in", r.Project, fleet.RoleViewer)
	}
	prototype, err := resource.ReadPrototype(ctx, review, r, source.Prototype, g.Zones, r.Before.Affinities)
	if err != nil {
		return nil, err
	}
	return controllers.ReverseGroup(prototype, r, g), nil
}
