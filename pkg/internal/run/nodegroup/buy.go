package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// buyer brings a group to the size that was approved. It always counts from a fresh read, so it buys only what is missing.
type buyer struct {
	job
	// isOrdering is set while a purchase is being sent.
	isOrdering bool
}

// errResized keeps a purchase from being sent, or sent again, once the count behind it is out of date.
var errResized = engine.Because(journal.SomeoneChanged, "the group's nodes kept changing")

// Inspect is the first point of the gate. It is asked again before each retry of a request, whose id Google may have forgotten by then.
func (b *buyer) Inspect(ctx context.Context) error {
	if err := cmp.Or(b.awaitOthers(ctx), b.read(ctx)); err != nil {
		return err
	}
	if conflict := b.approved.Conflict(b.group); conflict != "" {
		return engine.Blocked(journal.SomeoneChanged, b.approved.ConflictFinding(conflict))
	}
	if order := b.purchased().Order; order != nil && b.isOrdering && b.isOutdated(order) {
		return errResized
	}
	return nil
}

func (b *buyer) isOutdated(order *journal.Order) bool {
	if order.Step == plan.CreateNodeGroup {
		return b.group != nil
	}
	return b.group == nil || !slices.Equal(order.Before, b.group.NodeNames())
}

// Run buys the nodes, and waits until they are ready.
func (b *buyer) Run(ctx context.Context) journal.Result {
	b.Begin(journal.Record{Direction: journal.Forward, NodeGroup: b.approved})
	const mostTries = 3
	err := b.buy(ctx)
	for try := 1; errors.Is(err, errResized) && try < mostTries; try++ {
		err = b.buy(ctx)
	}
	if err == nil {
		err = b.awaitReady(ctx)
	}
	return b.resultOfPurchase(err)
}

func (j *job) resultOfPurchase(err error) journal.Result {
	purchased := j.purchased()
	switch hasNodes := len(purchased.Nodes) > 0 || purchased.Order != nil; {
	case err == nil && hasNodes:
		return journal.Result{Outcome: journal.Moved}
	case err == nil:
		return journal.Result{Outcome: journal.Unchanged}
	case engine.IsUnknown(err):
		return journal.Result{Outcome: journal.Unknown, Cause: journal.NotSeen, Reason: err.Error()}
	case hasNodes:
		return journal.Result{Outcome: journal.Incomplete, Cause: engine.CauseOf(err), Reason: err.Error()}
	}
	return engine.Untouched(err)
}

func (b *buyer) buy(ctx context.Context) error {
	c := b.approved
	if b.group == nil {
		if err := b.ensureTemplate(ctx); err != nil {
			return err
		}
		return b.order(ctx, plan.CreateNodeGroup, c.Nodes, func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
			return b.Compute.CreateNodeGroup(ctx, c, intent)
		})
	}
	missing := c.Target() - len(b.group.Nodes)
	switch {
	case missing <= 0:
		return nil
	case !c.Autoscaled:
		return b.order(ctx, plan.AddNodes, missing, func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
			return b.Compute.AddNodes(ctx, c.Ref, missing, intent)
		})
	case b.group.MinNodes >= c.Target():
		return nil
	}
	raised := journal.RaisedMinimum{From: b.group.MinNodes, To: c.Target()}
	b.recordPurchased(func(p *journal.Purchased) { p.Minimum = &raised })
	return b.order(ctx, plan.SetMinNodes, missing, func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return b.Compute.SetMinNodes(ctx, b.group, raised.To, intent)
	})
}

// ensureTemplate makes the template unless it is there. One that the run made for another zone is this group's to delete too.
func (b *buyer) ensureTemplate(ctx context.Context) error {
	c := b.approved
	existing, err := b.Compute.NodeTemplateAt(ctx, c.TemplateLink())
	switch {
	case err != nil:
		return engine.Because(journal.Unreadable, "the node template could not be read: %v", err)
	case existing != nil && *existing != *c.Template:
		return engine.Blocked(journal.SomeoneChanged, c.ConflictFinding("someone has made a template "+c.Template.Name+" with other hardware"))
	case existing != nil:
		b.recordPurchased(func(p *journal.Purchased) { p.CreatedTemplate = p.CreatedTemplate || b.runMadeTemplate() })
		return nil
	}
	b.recordPurchased(func(p *journal.Purchased) { p.CreatedTemplate = true })
	s := b.step(plan.CreateNodeTemplate)
	s.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return b.Compute.CreateNodeTemplate(ctx, c.RegionPlace(), *c.Template, intent)
	}
	// A template of that name has the same hardware, whoever was quicker. That may be an earlier try of ours.
	if err = b.Perform(ctx, s); fleet.ClassOf(err) == fleet.Exists {
		return nil
	}
	return err
}

func (b *buyer) runMadeTemplate() bool {
	return slices.ContainsFunc(b.Journal.Run().Plan.NodeGroups, func(other plan.NodeGroupChange) bool {
		isSame := other.Template != nil && other.TemplateLink() == b.approved.TemplateLink()
		return isSame && b.Journal.Track(other.Subject()).Purchased.CreatedTemplate
	})
}

type request func(context.Context, transport.Intent) (fleet.Operation, error)

// order writes down the nodes that are there, buys more, and finds out which have come.
func (b *buyer) order(ctx context.Context, name plan.Step, count int, send request) error {
	b.recordPurchased(func(p *journal.Purchased) {
		p.Order = &journal.Order{Step: name, Count: count, Before: []string{}}
		if b.group == nil {
			p.GroupID, p.Nodes = "", nil
		} else {
			p.GroupID, p.Order.Before = b.group.ID, b.group.NodeNames()
		}
	})
	s, earlier := b.step(name), b.Track().Steps
	s.Detail, s.Send = text.Count(count, "node"), send
	for _, step := range earlier {
		// A request that was never seen to arrive may do so yet.
		if step.Name == name {
			s.RequestID = ""
		}
		if step.Name == name && step.Operation == "" && !step.Succeeded() {
			s.RequestID = step.RequestID
		}
	}
	b.isOrdering = true
	failure := b.Perform(ctx, s)
	b.isOrdering, b.lostRace = false, fleet.ClassOf(failure) == fleet.Exists
	if engine.IsUnknown(failure) {
		return failure
	}
	// The gate may have turned the step down before it was written down.
	var last journal.Step
	if steps := b.Track().Steps; len(steps) > len(earlier) {
		last = steps[len(steps)-1]
	}
	if err := b.closeOrder(ctx, last); err != nil {
		return err
	}
	if b.lostRace {
		return cmp.Or(b.Inspect(ctx), error(errResized))
	}
	return failure
}

// awaitReady keeps the first stop from coming before the nodes can take VMs.
func (b *buyer) awaitReady(ctx context.Context) error {
	waitCtx, cancel := b.UntilRunEnds(ctx)
	defer cancel()
	if b.isReady() {
		return nil
	}
	b.LogWait("waiting for its nodes to be ready")
	if ready, err := b.readUntil(waitCtx, b.StepTimeout(), b.isReady); ready {
		return nil
	} else if err = cmp.Or(b.MayGoOn(ctx), err); err != nil {
		return err
	}
	return engine.Because(journal.Stalled, "its new nodes were not ready within the step timeout")
}

// isReady lets a node that was there before be under repair, since the plan did not count on that one.
func (j *job) isReady() bool {
	if j.group == nil || len(j.group.Nodes) < j.approved.Target() || j.group.Status != "READY" && j.group.Status != "" {
		return false
	}
	ours := j.purchased().Ours(j.group)
	isAwaited := func(node fleet.Node) bool { return node.Coming() || !node.Ready() && slices.Contains(ours, node.Name) }
	return !slices.ContainsFunc(j.group.Nodes, isAwaited)
}
