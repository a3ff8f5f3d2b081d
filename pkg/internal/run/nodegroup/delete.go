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
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// deleter deletes what the run bought: never more than was approved, and each node only if a fresh read finds it spare.
type deleter struct {
	job
	// keepsDeferredWaves is set if the rollback does not call off the waves that are yet to be applied.
	keepsDeferredWaves bool
	// now is the plan of the latest read, and kept says why any of our nodes have to stay.
	now  plan.NodeGroupChange
	kept []string
	ours []string
	// takesGroup is set if the request deletes the whole group.
	takesGroup bool
	// deleted counts the nodes that have gone, and isInDoubt is set if it could not be read who needs the others.
	deleted   int
	isInDoubt bool
}

// Inspect is the first point of the gate.
func (d *deleter) Inspect(ctx context.Context) error {
	if err := d.awaitOthers(ctx); err != nil {
		return err
	}
	// Another run may have begun to use the group while this one was putting its VMs back.
	source, others := inventory.New(d.Compute), d.FreshHistory(ctx)
	source.LaterStarts = others.DeferredStarts
	if d.keepsDeferredWaves {
		source.LaterStarts = append(d.Journal.Run().DeferredStarts(), source.LaterStarts...)
	}
	deletion, err := look(ctx, source, d.approved, d.Journal.Run(), others)
	if err != nil {
		return engine.Because(journal.Unreadable, "the group could not be read: %v", err)
	}
	d.group, d.ours, d.isInDoubt = deletion.Group, deletion.Ours, deletion.Unlisted != nil

	d.now, d.kept = deletion.Plan(source.Snapshot, *d.approved)
	goesWhole := d.nodesBeingDeleted != nil && d.takesGroup
	if goesWhole && d.now.Action != plan.Delete || slices.ContainsFunc(d.nodesBeingDeleted, d.isNotSpare) {
		return engine.Because(journal.SomeoneChanged, "the group has changed since it was found empty")
	}
	return nil
}

func (d *deleter) isNotSpare(name string) bool { return !slices.Contains(d.now.NodeNames, name) }

// Run deletes the nodes, then the group and the template if the run created them and nothing else uses them.
func (d *deleter) Run(ctx context.Context) journal.Result {
	d.Begin(journal.Record{Direction: journal.Back, NodeGroup: d.approved})
	err := d.deleteNodes(ctx)
	if err == nil && d.group == nil {
		err = d.deleteTemplate(ctx)
	}
	switch kept := len(d.purchased().Nodes); {
	case engine.IsUnknown(err):
		return journal.Result{Outcome: journal.Unknown, Cause: journal.NotSeen, Reason: err.Error()}
	case err != nil:
		return journal.Result{Outcome: journal.Incomplete, Cause: engine.CauseOf(err), Reason: err.Error()}
	case kept > 0 || len(d.kept) > 0:
		why := cmp.Or(strings.Join(d.kept, "; "), "the plan did not show them as spare")
		reason := fmt.Sprintf("%s will stay, at %s, because %s", text.Count(kept, "node"), d.approved.Price(kept), why)
		// Nodes that VMs outside a partial rollback use were never going to be deleted.
		isPartial := slices.ContainsFunc(d.Journal.Run().Plan.Instances, d.isLeftOut)
		isAsShown := d.deleted >= d.approved.Nodes && !d.isInDoubt
		return journal.Result{Outcome: journal.Incomplete, Cause: journal.InUse, Reason: reason, Excused: isPartial && isAsShown}
	}
	// What is left of the group is someone else's nodes, so it is theirs from now on.
	d.recordPurchased(func(p *journal.Purchased) {
		if raised := p.Minimum; raised != nil && d.group != nil && d.group.MinNodes > raised.To {
			*p = journal.Purchased{GroupID: p.GroupID, Minimum: raised}
		} else {
			*p = journal.Purchased{}
		}
	})
	if raised := d.purchased().Minimum; raised != nil {
		// That may be the owner's word, so it does not leave the rollback unfinished.
		reason := fmt.Sprintf("the autoscaler's minimum has been raised again since. If that is taken back, "+
			"run this rollback again to return it to %d", raised.From)
		return journal.Result{Outcome: journal.RolledBack, Reason: reason, Excused: true}
	}
	return journal.Result{Outcome: journal.RolledBack}
}

// isLeftOut reports whether a VM's move has been applied, and no rollback has covered it.
func (d *deleter) isLeftOut(e plan.Entry) bool {
	return e.Action.Moves() && !d.Journal.Deferred(e.String()) && !d.Journal.Track(e.String()).Covered
}

// lagPatience is how long lists are given to show that the VMs have left.
const lagPatience = 30 * time.Second

func (d *deleter) deleteNodes(ctx context.Context) error {
	for try := range poll.Tries(ctx, poll.Schedule{First: time.Second, Within: min(lagPatience, d.StepTimeout())}) {
		if try > 1 {
			if err := d.Inspect(ctx); err != nil {
				return err
			}
		}
		if d.group == nil || d.now.Nodes >= min(d.approved.Nodes, len(d.ours)) {
			break
		}
	}
	d.noteWhatIsLeft()
	if d.group == nil {
		return nil
	}
	// A VM that has gone back within the group may be on another node than was expected, so the count is what was approved.
	nodesBeingDeleted := append([]string{}, d.now.NodeNames[:min(d.now.Nodes, d.approved.Nodes)]...)
	d.takesGroup = d.now.Action == plan.Delete && d.approved.Action == plan.Delete && len(nodesBeingDeleted) == d.now.Nodes
	deletesNothing := len(nodesBeingDeleted) == 0 && !d.takesGroup
	if deletesNothing && len(d.ours) > 0 {
		return nil
	}
	if err := d.lowerMinimum(ctx); err != nil || deletesNothing {
		return err
	}
	if err := d.remove(ctx, nodesBeingDeleted, d.takesGroup); err != nil {
		return err
	}
	d.deleted = len(nodesBeingDeleted)
	d.noteWhatIsLeft()
	return nil
}

func (d *deleter) noteWhatIsLeft() {
	d.recordPurchased(func(p *journal.Purchased) {
		p.Nodes, p.Order = p.Ours(d.group), nil
		if d.group == nil {
			p.CreatedGroup, p.Minimum = false, nil
		}
	})
}

// lowerMinimum gives an autoscaler its owner's minimum back.
func (d *deleter) lowerMinimum(ctx context.Context) error {
	// Under a later run's higher minimum the record is kept, since that run may give ours back.
	raised := d.purchased().Minimum
	if !raised.Stands(d.group) {
		return nil
	}
	s := d.step(plan.SetMinNodes)
	s.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		if d.group == nil {
			return fleet.Operation{}, &fleet.CallError{Class: fleet.NotFound, Message: "the group has been deleted"}
		}
		return d.Compute.SetMinNodes(ctx, d.group, raised.From, intent)
	}
	if err := d.Perform(ctx, s); err != nil {
		return err
	}
	d.recordPurchased(func(p *journal.Purchased) { p.Minimum = nil })
	return nil
}

// deleteTemplate leaves one that another group uses. If that group is the run's too, its own deletion takes the template.
func (d *deleter) deleteTemplate(ctx context.Context) error {
	if !d.purchased().CreatedTemplate {
		return nil
	}
	c := d.approved
	groups, unreachable, err := d.Compute.Groups(ctx, c.Project)
	if err != nil || len(unreachable) > 0 {
		return engine.Because(journal.Unreadable, "it could not be read whether another group uses the template: %v",
			cmp.Or(err, gce.Unreachable("node groups", c.Project, unreachable)))
	}
	usesIt := func(group *fleet.NodeGroup) bool {
		return group.Region() == c.Region() && group.Template.Name() == c.Template.Name
	}
	if slices.ContainsFunc(groups, usesIt) {
		return nil
	}
	s := d.step(plan.DeleteNodeTemplate)
	s.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return d.Compute.DeleteNodeTemplate(ctx, c.TemplateLink(), intent)
	}
	if gone, err := s.Took(ctx); gone || err != nil {
		return err
	}
	return fleet.UnlessNotFound(d.Perform(ctx, s))
}
