package nodegroup

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file holds groups to having the nodes that the run bought and has not deleted, and those that it emptied to being empty.

// Confirm is only about the nodes that were emptied. One that was bought may have been given back on purpose, and no VM is on it then.
func (Kind) Confirm(ctx context.Context, review *engine.Review, claimed map[string]bool) (map[string]string, error) {
	return differences(ctx, review, func(c *plan.NodeGroupChange) bool { return c.Drains && claimed[c.Subject()] })
}

func differences(ctx context.Context, review *engine.Review, wanted func(*plan.NodeGroupChange) bool) (map[string]string, error) {
	var changes []*plan.NodeGroupChange
	for i := range review.Run.Plan.NodeGroups {
		if c := &review.Run.Plan.NodeGroups[i]; wanted(c) {
			changes = append(changes, c)
		}
	}
	readings := inventory.ReadEach(ctx, changes, func(ctx context.Context, c *plan.NodeGroupChange) (string, error) {
		return difference(ctx, review.Cloud.Compute, c, review.Track(c.Subject()))
	})
	found := map[string]string{}
	for _, c := range changes {
		switch reading := readings[c]; {
		case reading.Err != nil:
			return nil, inventory.Explain(reading.Err, "read node group "+c.Name+" of", c.Project, fleet.RoleNodeViewer)
		case reading.Value != "":
			found[c.Subject()] = reading.Value
		}
	}
	return found, nil
}

// Verify compares them all.
func (Kind) Verify(ctx context.Context, review *engine.Review) (map[string]plan.Check, error) {
	found, err := differences(ctx, review, func(*plan.NodeGroupChange) bool { return true })
	checks := map[string]plan.Check{}
	for _, c := range review.Run.Plan.NodeGroups {
		checks[c.Subject()] = plan.CheckOf("Group "+c.Name, found[c.Subject()])
	}
	return checks, err
}

func difference(ctx context.Context, cloud *gce.Client, c *plan.NodeGroupChange, track journal.Track) (string, error) {
	switch {
	case track.Phase.Open():
		return "the run has not finished with it", nil
	case len(track.Emptied) > 0 && !track.Covered:
		return refilled(ctx, inventory.New(cloud), c, track.Emptied)
	case len(track.Purchased.Nodes) == 0:
		return "", nil
	}
	group, err := cloud.Group(ctx, c.Ref)
	ours := track.Purchased.Ours(group)
	gone := slices.DeleteFunc(slices.Clone(track.Purchased.Nodes), func(name string) bool { return slices.Contains(ours, name) })
	if err != nil || len(gone) == 0 {
		return "", err
	}
	return "it no longer has " + text.List(gone, 5), nil
}

// refilled says which of the nodes that a run has left empty are so no longer.
func refilled(ctx context.Context, source *inventory.Inventory, c *plan.NodeGroupChange, emptied []string) (difference string, err error) {
	group, err := source.NodeGroup(ctx, c.Ref)
	if err != nil || group == nil {
		return "", err
	}
	occupied := slices.DeleteFunc(slices.Clone(emptied), func(node string) bool { return len(group.OccupantsOf([]string{node})) == 0 })
	if len(occupied) > 0 {
		difference = "VMs run on " + text.List(occupied, 5) + " again"
	}
	return difference, group.CapacityUnknown
}
