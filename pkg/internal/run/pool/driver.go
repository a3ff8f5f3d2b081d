// Package pool owns the move of a GKE node pool: its copy, the drain, and the
// autoscaling and cordons that it borrows for that.
package pool

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

// Driver is the resource.Driver of node pools.
type Driver struct{}

func (Driver) Kind() plan.Kind { return plan.KindPool }

// Plan plans the move or the retirement, with the owner's autoscaling and cordons rather than ours.
func (Driver) Plan(ctx context.Context, review *engine.Review, r, earlier *plan.Resource) ([]plan.NodeLoad, error) {
	cluster, err := review.Cloud.Cluster(ctx, r)
	if err != nil {
		return nil, err
	}
	if r.Pool.Retire && review.Recovering {
		if pool, err := cluster.GKE.Pool(ctx, r.Name); err == nil && pool == nil {
			r.Action = plan.None
			return nil, nil
		}
	}
	nodes, err := planPool(ctx, review, cluster, r, earlier)
	if err != nil || r.Pool.Retire {
		return nodes, err
	}
	track := review.Track(string(r.Link))
	borrowed := review.History.BorrowedSettings(r, track, earlier)
	if _, rolledBack := borrowed.Cordons[r.Copy]; rolledBack && r.Adopted && !r.Pool.SkipDrain {
		// A move opens the copy before it borrows anything. While that is closed, no lost run has borrowed.
		if copies, err := cluster.Kube.Nodes(ctx, r.Copy); err == nil && allCordoned(copies) {
			borrowed = review.History.BorrowedSettings(r, track, r)
		}
	}
	if r.Pool.Autoscaling == nil {
		r.Pool.Autoscaling = borrowed.Autoscaling[r.Name]
	}
	if owners, borrowed := borrowed.Cordons[r.Name]; borrowed {
		r.Pool.Cordoned = slices.DeleteFunc(r.Pool.Cordoned, func(node string) bool { return !slices.Contains(owners, node) })
	}
	return nodes, nil
}

// Reverse plans the return of the workloads.
func (Driver) Reverse(ctx context.Context, review *engine.Review, r *plan.Resource) ([]plan.NodeLoad, error) {
	cluster, err := review.Cloud.Cluster(ctx, r)
	if err != nil {
		return nil, err
	}
	return nil, planReverse(ctx, review, cluster, r)
}

// Consequence says what happens to the workloads.
func (Driver) Consequence(r *plan.Resource, direction journal.Direction) string {
	switch {
	case r.Action == plan.Delete:
		return "pool " + r.Name + " will be deleted"
	case r.Action == plan.Restore:
		return "pool " + r.Name + " will be uncordoned"
	case r.Action == plan.Create:
		return r.Copy + " will be created; no VM will stop"
	case direction == journal.Back:
		return "pool " + r.Copy + " will be drained into " + r.Name
	}
	return "pool " + r.Name + " will be drained into a new one, " + r.Copy
}

func (Driver) NewMover(job *resource.Job) resource.Mover {
	m := &mover{Job: job}
	job.Await = m.await
	return m
}

// Compare sees that the pool which should have the workloads is there, or that a retired one is not.
func (Driver) Compare(ctx context.Context, review *engine.Review, r *plan.Resource, direction journal.Direction) (string, error) {
	cluster, err := review.Cloud.Cluster(ctx, r)
	if err != nil {
		return "", err
	}
	name, settings := r.Copy, r.After
	if direction == journal.Back || r.Pool.Retire {
		name, settings = r.Name, r.Before
	}
	pool, err := cluster.GKE.Pool(ctx, name)
	there := pool != nil && pool.Prototype.Settings.Equal(settings)
	wanted := !r.Pool.Retire || direction == journal.Back
	if err != nil || there == wanted {
		return "", err
	}
	return "pool " + name + " was deleted, or created again", nil
}
