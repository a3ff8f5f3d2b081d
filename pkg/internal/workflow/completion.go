package workflow

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Scope is where to look for names. An empty project is gcloud's, and an empty location is any.
type Scope struct {
	fleet.Place
	Cluster string
}

// Lister lists the names of one kind of resource.
type Lister func(ctx context.Context, c *google.Cloud, scope Scope) ([]string, error)

// Names lists what a shell may complete.
func (w *Workflow) Names(ctx context.Context, list Lister, scope Scope) ([]string, error) {
	c, err := w.inProject(ctx, scope.Project, plan.DefaultPace())
	if err != nil {
		return nil, err
	}
	scope.Project = cmp.Or(scope.Project, c.Project)
	return list(ctx, c, scope)
}

// VMNames gives a Lister of what name says of each VM.
func VMNames(name func(fleet.Ref) string) Lister {
	return func(ctx context.Context, c *google.Cloud, scope Scope) (names []string, err error) {
		vms, err := c.Compute.VMs(ctx, scope.Place)
		for _, vm := range vms {
			names = append(names, name(vm.Ref))
		}
		return names, err
	}
}

// NodeGroupNames is a Lister.
func NodeGroupNames(ctx context.Context, c *google.Cloud, scope Scope) (names []string, err error) {
	groups, _, err := c.Compute.Groups(ctx, scope.Project)
	for _, group := range groups {
		if scope.Location == "" || scope.Location == group.Zone || scope.Location == group.Region() {
			names = append(names, group.Name)
		}
	}
	return names, err
}

// NodeNames is a Lister.
func NodeNames(ctx context.Context, c *google.Cloud, scope Scope) (names []string, err error) {
	groups, err := inventory.New(c.Compute).NodeGroups(ctx, scope.Place)
	for _, group := range groups {
		names = append(names, group.NodeNames()...)
	}
	return names, err
}

// NodeTypeNames is a Lister.
func NodeTypeNames(ctx context.Context, c *google.Cloud, scope Scope) ([]string, error) {
	return c.Compute.NodeTypeNames(ctx, scope.Place)
}

// TemplateNames is a Lister.
func TemplateNames(ctx context.Context, c *google.Cloud, scope Scope) ([]string, error) {
	return c.Compute.TemplateNames(ctx, scope.Place)
}

// ManagedGroupNames is a Lister.
func ManagedGroupNames(ctx context.Context, c *google.Cloud, scope Scope) ([]string, error) {
	return c.Compute.ManagedGroupNames(ctx, scope.Place)
}

// PoolNames is a Lister. Until the cluster is known, the nodes' labels tell of the pools.
func PoolNames(ctx context.Context, c *google.Cloud, scope Scope) (names []string, err error) {
	if scope.Cluster == "" || scope.Location == "" {
		vms, err := c.Compute.VMs(ctx, fleet.Place{Project: scope.Project})
		for _, vm := range vms {
			if node := vm.GKE; node != nil && node.Pool != "" && cmp.Or(scope.Cluster, node.Cluster) == node.Cluster {
				names = append(names, node.Pool)
			}
		}
		return names, err
	}
	where := &plan.Resource{Project: scope.Project, Location: scope.Location, Pool: &plan.PoolChange{Cluster: scope.Cluster}}
	clients, err := c.Cluster(ctx, where)
	if err != nil {
		return nil, err
	}
	cluster, err := clients.GKE.Cluster(ctx)
	if err != nil {
		return nil, err
	}
	return cluster.Pools, nil
}
