package pool

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/controllers"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

func readPoolFacts(ctx context.Context, c google.Cluster, r *plan.Resource) (facts controllers.PoolFacts, err error) {
	if facts.Cluster, err = c.GKE.Cluster(ctx); fleet.ClassOf(err) == fleet.NotFound {
		return facts, inventory.ExplainMissing(err, "cluster "+r.Pool.Cluster, r, "container clusters")
	} else if err == nil {
		facts.Pool, err = c.GKE.Pool(ctx, r.Name)
	}
	return facts, inventory.Explain(err, "read cluster "+r.Pool.Cluster+" of", r.Project, fleet.RoleClusterViewer)
}

func readKubeNodes(ctx context.Context, review *engine.Review, c google.Cluster, r *plan.Resource, facts *controllers.PoolFacts, pool string) {
	facts.Nodes.Err = c.Confirm(ctx, review.Cloud.Compute, facts.Cluster, facts.Pool)
	if facts.Nodes.Err == nil {
		facts.Nodes.Value, facts.Nodes.Err = c.Kube.Nodes(ctx, pool)
		r.Pool.KubeContext = c.Kube.Context
	}
}

// planPool completes the plan for a pool's move or retirement. earlier is a move that may be under way.
func planPool(ctx context.Context, review *engine.Review, c google.Cluster, r, earlier *plan.Resource) ([]plan.NodeLoad, error) {
	facts, err := readPoolFacts(ctx, c, r)
	switch {
	case err != nil:
		return nil, err
	case facts.Pool == nil:
		return nil, diag.BadInput("cluster %s has no pool %s. `gcloud container node-pools list` shows them.", r.Pool.Cluster, r.Name)
	case !r.Pool.SkipDrain:
		readKubeNodes(ctx, review, c, r, &facts, r.Name)
	}
	if r.Pool.Retire {
		controllers.Retire(r, facts, review.Inventory.Host)
		return nil, nil
	}
	// initialNodeCount is what the pool began with; its managed groups know its size.
	r.Pool.Size, r.Pool.Cordoned = 0, nil
	for _, link := range facts.Pool.Managers {
		manager, err := review.Cloud.Compute.Manager(ctx, link)
		if err != nil {
			return nil, inventory.Explain(err, "read the pool's managed groups in", r.Project, fleet.RoleViewer)
		}
		r.Pool.Size = max(r.Pool.Size, manager.Size)
	}
	zones := facts.Pool.Zones
	if len(zones) == 0 {
		zones = facts.Cluster.Zones
	}
	prototype, err := resource.ResolveRequest(ctx, review, r, facts.Pool.Prototype, zones, r.Name, controllers.LongestPoolName)
	if err != nil {
		return nil, err
	}
	if facts.Copy, err = c.GKE.Pool(ctx, r.Copy); err != nil {
		return nil, inventory.Explain(err, "read the pools of", r.Project, fleet.RoleClusterViewer)
	}
	if facts.Copy == nil {
		facts.Versions.Value, facts.Versions.Err = c.GKE.NodeVersions(ctx)
		facts.BetaSettings.Value, facts.BetaSettings.Err = c.GKE.BetaSettings(ctx, facts.Pool)
	}
	r.Adopted = earlier != nil && earlier.Copy == r.Copy && facts.Copy != nil && earlier.Pool.SkipDrain == r.Pool.SkipDrain
	return controllers.Pool(prototype, r, facts), nil
}

// planReverse turns a pool's plan into that of its rollback.
func planReverse(ctx context.Context, review *engine.Review, c google.Cluster, r *plan.Resource) error {
	facts, err := readPoolFacts(ctx, c, r)
	if err != nil {
		return err
	}
	if facts.Pool != nil && !r.Pool.SkipDrain && !r.Pool.Retire {
		readKubeNodes(ctx, review, c, r, &facts, r.Copy)
	}
	controllers.ReversePool(r, facts, review.Inventory.Host)
	return nil
}
