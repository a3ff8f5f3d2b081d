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
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file plans what a rollback does with the nodes that its run bought.

func planToKeep(ctx context.Context, review *engine.Review, c plan.NodeGroupChange, holding journal.Holding) plan.NodeGroupChange {
	c.Action, c.Nodes, c.Findings = plan.None, 0, diag.Findings{}
	held := holding.Nodes
	// Someone may have deleted them. If that cannot be read, the journal's word will do for a warning.
	if group, err := review.Survey.NodeGroup(ctx, c.Ref); err == nil {
		held = holding.Ours(group)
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
	holding := review.Track(string(purchase.Link())).Holding
	purchase.IgnoreStoppedVMs = review.Consent.IgnoreStoppedVMs
	if review.KeepsLaterNights {
		review.Survey.Earmarks = append(review.Run.LaterNights(), review.Survey.Earmarks...)
	}
	deletion, err := look(ctx, review.Survey, &purchase, review.Run, review.History)
	if err != nil {
		// The VMs must not wait for the nodes.
		deletion = move.Deletion{Group: &fleet.NodeGroup{Ref: purchase.Ref, ID: holding.GroupID}, Ours: holding.Nodes, Unlisted: err}
	}
	if deletion.Group != nil && deletion.Group.SharedWithOrg && !review.Consent.AllowUnchecked {
		deletion.Unlisted = cmp.Or(deletion.Unlisted, move.ErrSharedWithOrganisation)
	}
	isCovered := map[fleet.Ref]bool{}
	for i := range covered.Instances {
		isCovered[covered.Instances[i].Ref] = true
	}
	deletion.Leaving = rollback
	deletion.Pending = slices.DeleteFunc(deletion.Pending, func(e fleet.Earmark) bool { return isCovered[e.Ref] })

	c, kept := deletion.Plan(review.Survey.Snapshot, purchase)
	c.DeletesTemplate = holding.CreatedTemplate && c.Action == plan.Delete
	if len(kept) > 0 {
		remedy := "Move or delete those VMs, or remove the other cause, and run the rollback again."
		if review.KeepsLaterNights {
			remedy += " To call off the later nights and delete their nodes too, leave out --only and --wave."
		}
		c.Add(keptFinding(&c, len(deletion.Ours)-c.Nodes, strings.Join(kept, "; "), remedy))
	}
	if c.Nodes > 0 {
		if holding.Minimum.Stands(deletion.Group) {
			c.RestoredMinimum = &holding.Minimum.From
		}
		if deletion.Group.SharedWithOrg {
			c.Add(move.SharedWithOrganisation(true))
		}
	}
	c.Add(rules.ClaimedResource(review.Survey.Snapshot, c.Link())...)
	return c
}

// pending lists the room that moves may yet need, on their targets or on their ways back. The snapshot has the VMs of the group's projects.
func pending(snapshot *fleet.Snapshot, group *fleet.NodeGroup, own []plan.Entry, others *journal.History) (earmarks []fleet.Earmark) {
	// A dead run's VM that is running has been brought up by someone, or is checked for room before any stop.
	leftDown := slices.DeleteFunc(slices.Clone(others.LeftOpen), func(e plan.Entry) bool {
		vm := snapshot.VMs[e.Ref]
		return vm != nil && vm.Status == fleet.Running
	})
	for _, e := range slices.Concat(own, others.UnderWay, leftDown) {
		back := fleet.Earmark{Ref: e.Ref, Kind: fleet.ForMove, Shape: e.Room.HomeShape, MachineType: e.MachineType, Affinities: e.Before.Affinities}
		switch {
		case snapshot.VMs[e.Ref] == nil && !group.SharedWithOrg:
		case slices.Contains(e.Room.Groups, group.Ref):
			earmarks = append(earmarks, e.Earmark(fleet.ForMove))
		case slices.Contains(e.Room.Homes(), group.Ref):
			earmarks = append(earmarks, back)
		}
	}
	return earmarks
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
	ctx context.Context, source *inventory.Survey, c *plan.NodeGroupChange, run *journal.Run, others *journal.History,
) (move.Deletion, error) {
	holding := run.Track(string(c.Link())).Holding
	group, err := source.NodeGroup(ctx, c.Ref)
	// A group that was deleted and created again is someone else's.
	if err != nil || group == nil || group.ID != holding.GroupID {
		return move.Deletion{}, err
	}
	deletion := move.Deletion{
		Group: group, Ours: holding.Ours(group), CreatedGroup: holding.CreatedGroup, IgnoresStopped: c.IgnoreStoppedVMs,
		Unlisted: cmp.Or(others.Blind, source.ReadDependants(ctx, group, run.Plan.Projects())),
	}
	own := slices.DeleteFunc(slices.Clone(run.Plan.Instances), func(e plan.Entry) bool { return !run.Resumable(e.Item(), true) })
	deletion.Pending = pending(source.Snapshot, group, own, others)
	if holding.Minimum.Stands(group) {
		deletion.Floor = holding.Minimum.From
	} else if group.MaxNodes > 0 {
		deletion.Floor = group.MinNodes
	}
	return deletion, nil
}
