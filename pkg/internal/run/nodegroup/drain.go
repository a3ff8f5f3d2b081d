package nodegroup

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/drain"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file sees to the nodes that a run empties.

// lookAtDrained reads a group, and for a deletion the VMs that may use it. The group is nil if it has gone.
func lookAtDrained(
	ctx context.Context, source *inventory.Inventory, c *plan.NodeGroupChange, toCome *plan.Plan, others *journal.History,
) (drain.Deletion, error) {
	group, err := source.NodeGroup(ctx, c.Ref)
	// A group that was deleted and created again is someone else's.
	if err != nil || group == nil || group.ID != c.ID {
		return drain.Deletion{}, err
	}
	deletion := drain.DrainOf(source.Snapshot, group, c.NodeNames, toCome)
	deletion.IgnoresStopped = c.IgnoreStoppedVMs
	if toCome.Drain.DeletesNodes {
		source.LaterStarts = slices.Concat(source.LaterStarts, others.DeferredStarts)
		deletion.Unlisted = cmp.Or(others.Blind, source.ReadDependants(ctx, group, append(toCome.Projects(), group.Projects()...)))
		deletion.Pending = pending(source.Snapshot, group, nil, others)
	}
	return deletion, group.CapacityUnknown
}

// recheckDrain holds a group to what was approved. Once a run has begun, what keeps a node must not keep the pins on its VMs.
func recheckDrain(
	ctx context.Context, review *engine.Review, c plan.NodeGroupChange, approved, into *plan.Plan,
) (plan.NodeGroupChange, error) {
	c.Findings = slices.DeleteFunc(slices.Clone(c.Findings), func(f diag.Finding) bool { return f.Code == diag.Permission })
	deletion, err := lookAtDrained(ctx, review.Inventory, &c, approved, review.History)
	if err != nil {
		return c, inventory.Explain(err, "read node group "+c.Name+" of", c.Project, fleet.RoleNodeViewer)
	}
	into.Drain = into.Drain.Without(c.Ref, func(node string) bool {
		return deletion.Group == nil || !slices.Contains(deletion.Group.NodeNames(), node)
	})
	hasBegun := review.Run != nil
	if deletion.Group == nil || len(deletion.Ours) == 0 && !hasBegun {
		c.Action, c.Nodes, c.NodeNames, c.Findings = plan.None, 0, nil, diag.Findings{}
		return c, nil
	}
	if len(deletion.Ours) == 0 {
		// They have gone, and the run has yet to see that.
		c.Nodes, c.Findings = 0, diag.Findings{}
		return c, nil
	}
	action := c.Action
	var ready, kept []string
	if hasBegun {
		ready, kept = deletion.Cleared(review.Inventory.Snapshot, action)
	} else {
		if err := readTargets(ctx, review.Inventory, c.Ref, deletion.Leaving); err != nil {
			return c, err
		}
		// The purchases come before this in the plan.
		withPurchases := purchase.WithPurchases(review.Inventory.Snapshot, into.NodeGroups)
		deletion.Group = withPurchases.Group(c.Ref)
		ready, kept = deletion.ClearedAsPlanned(withPurchases, approved)
	}
	if len(ready) < len(deletion.Ours) {
		c.Add(drain.KeptFinding(approved.Drain, deletion.Ours, ready, kept, !hasBegun && !into.Pace.SkipBlocked))
	}
	if !hasBegun {
		c.NodeNames, deletion.Ours = ready, ready
	}
	c.SizeBefore = len(deletion.Group.Nodes)
	if action == plan.Shrink {
		c.Nodes = len(deletion.Ours)
		c.Findings = slices.DeleteFunc(c.Findings, func(f diag.Finding) bool { return f.Code == diag.DeletesNodes })
		c.Findings = append(c.Findings, drain.DeletionWarning(ready)...)
	}
	c.Add(rules.ClaimedResource(review.Inventory.Snapshot, c.Link())...)
	return c, nil
}

// readTargets reads the other groups that the VMs may go to.
func readTargets(ctx context.Context, source *inventory.Inventory, own fleet.Ref, leaving []plan.Entry) error {
	isRead := map[fleet.Ref]bool{own: true}
	for i := range leaving {
		for _, ref := range leaving[i].Room.Groups {
			if isRead[ref] {
				continue
			}
			isRead[ref] = true
			if _, err := source.NodeGroup(ctx, ref); err != nil {
				return inventory.Explain(err, "read node group "+ref.Name+" of", ref.Project, fleet.RoleNodeViewer)
			}
		}
	}
	return nil
}

// recheckEmpty holds nodes that needed no move to being empty still.
func recheckEmpty(
	ctx context.Context, review *engine.Review, c plan.NodeGroupChange, approved, into *plan.Plan,
) (plan.NodeGroupChange, error) {
	c.Action = plan.Empty
	c, err := recheckDrain(ctx, review, c, approved, into)
	if c.Action == plan.Empty {
		c.Action = plan.None
	}
	return c, err
}

func drainConsequences(c *plan.NodeGroupChange) (consequences []string) {
	if c.Action == plan.Shrink && c.Nodes > 0 {
		consequences = append(consequences,
			fmt.Sprintf("%s of group %s will be deleted, which no rollback undoes", text.Count(c.Nodes, "node"), c.Name))
	}
	if c.Action.Moves() && c.Findings.Has(diag.LicenseMove) {
		consequences = append(consequences, "your own Windows licences in group "+c.Name+" may change servers only once in 90 days")
	}
	return consequences
}

// drainer reads whether the nodes have ended empty, and deletes those that have if that was approved.
type drainer struct {
	job
	// ready are the nodes that the latest read allows that for, and kept says why the others have to stay.
	ready, kept []string
	occupants   []fleet.Ref
}

// standing lists those of the approved nodes that the latest read has.
func (j *job) standing() []string {
	if j.group == nil {
		return nil
	}
	return slices.DeleteFunc(j.group.NodeNames(), func(name string) bool { return !slices.Contains(j.approved.NodeNames, name) })
}

// Inspect is the first point of the gate.
func (d *drainer) Inspect(ctx context.Context) error {
	history := d.History
	if d.approved.Action == plan.Shrink {
		if err := d.awaitOthers(ctx); err != nil {
			return err
		}
		history = d.FreshHistory(ctx)
	}
	// The run's VMs have had their turn, and count as they are now.
	source, done := inventory.New(d.Compute), *d.Journal.Run().Plan
	done.Instances = slices.Clone(done.Instances)
	for i := range done.Instances {
		done.Instances[i].Action = plan.None
	}
	deletion, err := lookAtDrained(ctx, source, d.approved, &done, history)
	if err != nil {
		return engine.Because(journal.Unreadable, "the group could not be read: %v", err)
	}
	d.group, d.ready, d.kept, d.occupants = deletion.Group, nil, nil, nil
	if d.group != nil {
		d.ready, d.kept = deletion.Cleared(source.Snapshot, d.approved.Action)
		d.occupants = deletion.Occupants()
	}
	if slices.ContainsFunc(d.nodesBeingDeleted, func(name string) bool { return !slices.Contains(d.ready, name) }) {
		return engine.Because(journal.SomeoneChanged, "the group has changed since its nodes were found empty")
	}
	return nil
}

// Run gives the lists a while to show that the VMs have left.
func (d *drainer) Run(ctx context.Context) journal.Result {
	d.Begin(journal.Record{Direction: journal.Forward, NodeGroup: d.approved})
	var err error
	for try := range poll.Tries(ctx, poll.Schedule{First: time.Second, Within: min(lagPatience, d.StepTimeout())}) {
		if try > 1 {
			err = d.Inspect(ctx)
		}
		if err != nil || !slices.ContainsFunc(d.occupants, d.hasLeft) {
			break
		}
	}
	if err == nil && d.approved.Action == plan.Shrink && len(d.ready) > 0 {
		err = d.remove(ctx, d.ready, false)
	}
	return d.result(err)
}

func (d *drainer) hasLeft(vm fleet.Ref) bool {
	outcome := d.Journal.Track(vm.String()).Outcome
	return outcome == journal.Moved || outcome == journal.Unchanged
}

func (d *drainer) result(err error) journal.Result {
	standing, result := d.standing(), journal.Result{Outcome: journal.Moved}
	var unready []string
	for _, node := range d.approved.NodeNames {
		switch {
		case !slices.Contains(standing, node):
			result.Deleted = append(result.Deleted, node)
		case len(d.group.OccupantsOf([]string{node})) == 0:
			result.Emptied = append(result.Emptied, node)
		}
		if slices.Contains(standing, node) && !slices.Contains(d.ready, node) {
			unready = append(unready, node)
		}
	}
	switch {
	case engine.IsUnknown(err):
		result.Outcome, result.Cause, result.Reason = journal.Unknown, journal.NotSeen, err.Error()
	case err != nil:
		result.Outcome, result.Cause, result.Reason = journal.Incomplete, engine.CauseOf(err), err.Error()
	case len(unready) > 0:
		shortfall := "not empty"
		if d.approved.Action == plan.Shrink {
			shortfall = "not deleted"
		}
		result.Outcome, result.Cause = journal.Incomplete, journal.InUse
		result.Reason = fmt.Sprintf("%s: %s, because %s", shortfall, text.List(unready, 10), strings.Join(d.kept, "; "))
		result.Excused = len(d.kept) == 1 && len(d.occupants) > 0 && !slices.ContainsFunc(d.occupants, d.wasToLeave)
	}
	return result
}

// wasToLeave reports whether a VM is any but one that --skip-blocked has left out.
func (d *drainer) wasToLeave(vm fleet.Ref) bool {
	return !d.Pace.SkipBlocked || d.Journal.Track(vm.String()).Outcome != journal.Blocked
}
