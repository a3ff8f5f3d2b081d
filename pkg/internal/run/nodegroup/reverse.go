package nodegroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/drain"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file plans what a rollback does with the nodes that its run bought.

func planToKeep(ctx context.Context, review *engine.Review, c plan.NodeGroupChange, purchased journal.Purchased) plan.NodeGroupChange {
	c.Action, c.Nodes, c.Findings = plan.None, 0, diag.Findings{}
	held := purchased.Nodes
	// Someone may have deleted them. If that cannot be read, the journal's word will do for a warning.
	if group, err := review.Inventory.NodeGroup(ctx, c.Ref); err == nil {
		held = purchased.Ours(group)
	}
	if len(held) > 0 {
		c.Add(keptFinding(&c, len(held), "", "Pass --delete-nodes to delete those that are empty then."))
	}
	return c
}

// planDeletion is given the items that the rollback covers, and its plan for their VMs.
func planDeletion(
	ctx context.Context, review *engine.Review, purchase plan.NodeGroupChange, covered *plan.Plan, rollback []plan.Entry,
) plan.NodeGroupChange {
	purchased := review.Track(purchase.Subject()).Purchased
	purchase.IgnoreStoppedVMs = review.Consent.IgnoreStoppedVMs
	if review.KeepsDeferredWaves {
		review.Inventory.LaterStarts = append(review.Run.DeferredStarts(), review.Inventory.LaterStarts...)
	}
	deletion, err := look(ctx, review.Inventory, &purchase, review.Run, review.History)
	if err != nil {
		// The VMs must not wait for the nodes.
		deletion = drain.Deletion{Group: &fleet.NodeGroup{Ref: purchase.Ref, ID: purchased.GroupID}, Ours: purchased.Nodes, Unlisted: err}
	}
	if deletion.Group != nil && deletion.Group.SharedWithOrg && !review.Consent.AllowUnchecked {
		deletion.Unlisted = cmp.Or(deletion.Unlisted, drain.ErrSharedWithOrganisation)
	}
	isCovered := map[fleet.Ref]bool{}
	for i := range covered.Instances {
		isCovered[covered.Instances[i].Ref] = true
	}
	deletion.Leaving = rollback
	deletion.Pending = slices.DeleteFunc(deletion.Pending, func(e fleet.LaterStart) bool { return isCovered[e.Ref] })

	c, kept := deletion.Plan(review.Inventory.Snapshot, purchase)
	c.DeletesTemplate = purchased.CreatedTemplate && c.Action == plan.Delete
	if len(kept) > 0 {
		remedy := "Move or delete those VMs, or remove the other cause, and run the rollback again."
		if review.KeepsDeferredWaves {
			remedy += " To call off the deferred waves and delete their nodes too, leave out --only and --wave."
		}
		c.Add(keptFinding(&c, len(deletion.Ours)-c.Nodes, strings.Join(kept, "; "), remedy))
	}
	if c.Nodes > 0 {
		if purchased.Minimum.Stands(deletion.Group) {
			c.RestoredMinimum = &purchased.Minimum.From
		}
		if deletion.Group.SharedWithOrg {
			c.Add(drain.SharedWithOrganisation(true))
		}
	}
	c.Add(rules.ClaimedResource(review.Inventory.Snapshot, c.Link())...)
	return c
}

// pending lists the room that moves may yet need, on their targets or on their ways back. The snapshot has the VMs of the group's projects.
func pending(snapshot *fleet.Snapshot, group *fleet.NodeGroup, own []plan.Entry, others *journal.History) (laterStarts []fleet.LaterStart) {
	// A dead run's VM that is running has been brought up by someone, or is checked for room before any stop.
	leftDown := slices.DeleteFunc(slices.Clone(others.LeftOpen), func(e plan.Entry) bool {
		vm := snapshot.VMs[e.Ref]
		return vm != nil && vm.Status == fleet.Running
	})
	for _, e := range slices.Concat(own, others.UnderWay, leftDown) {
		back := fleet.LaterStart{Ref: e.Ref, Kind: fleet.ForMove, Shape: e.Room.HomeShape, MachineType: e.MachineType, Affinities: e.Before.Affinities}
		switch {
		case snapshot.VMs[e.Ref] == nil && !group.SharedWithOrg:
		case slices.Contains(e.Room.Groups, group.Ref):
			laterStarts = append(laterStarts, e.LaterStart(fleet.ForMove))
		case slices.Contains(e.Room.Homes(), group.Ref):
			laterStarts = append(laterStarts, back)
		}
	}
	return laterStarts
}

func keptFinding(c *plan.NodeGroupChange, nodes int, why, remedy string) diag.Finding {
	message := fmt.Sprintf("%s that the run bought will stay, at %s", text.Count(nodes, "node"), c.Price(nodes))
	if why != "" {
		message += ", because " + why
	}
	return diag.Finding{Code: diag.NewNodes, Severity: diag.Warning, Message: message + ".", Remedy: remedy}
}

// look reads a group and the VMs that may use it.
func look(
	ctx context.Context, source *inventory.Inventory, c *plan.NodeGroupChange, run *journal.Run, others *journal.History,
) (drain.Deletion, error) {
	purchased := run.Track(c.Subject()).Purchased
	group, err := source.NodeGroup(ctx, c.Ref)
	// A group that was deleted and created again is someone else's.
	if err != nil || group == nil || group.ID != purchased.GroupID {
		return drain.Deletion{}, err
	}
	deletion := drain.Deletion{
		Group: group, Ours: purchased.Ours(group), CreatedGroup: purchased.CreatedGroup, IgnoresStopped: c.IgnoreStoppedVMs,
		Unlisted: cmp.Or(others.Blind, source.ReadDependants(ctx, group, run.Plan.Projects())),
	}
	own := slices.DeleteFunc(slices.Clone(run.Plan.Instances), func(e plan.Entry) bool { return !run.Resumable(e.Item(), true) })
	deletion.Pending = pending(source.Snapshot, group, own, others)
	if purchased.Minimum.Stands(group) {
		deletion.Floor = purchased.Minimum.From
	} else if group.MaxNodes > 0 {
		deletion.Floor = group.MinNodes
	}
	return deletion, nil
}
