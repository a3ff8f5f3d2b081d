package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// job is what every attempt on a node group has.
type job struct {
	*engine.Attempt
	approved *plan.NodeGroupChange
	// group is the latest read, and nil if there is no such group.
	group *fleet.NodeGroup
	// lostRace is set if a creation failed because someone else had been quicker.
	lostRace bool
	// nodesBeingDeleted are the nodes of a request to delete, while that is being sent.
	nodesBeingDeleted []string
}

// Refused gives the result of a group that the gate did not let begin.
func (j *job) Refused(_ context.Context, refusal error) journal.Result {
	return engine.Untouched(refusal)
}

func (j *job) purchased() journal.Purchased { return j.Track().Purchased }

// recordPurchased journals a change of the purchased nodes. The next intent's sync makes it durable.
func (j *job) recordPurchased(edit func(*journal.Purchased)) {
	purchased := j.purchased()
	edit(&purchased)
	j.Record(journal.Record{Kind: journal.Bought, Purchased: &purchased})
}

func (j *job) read(ctx context.Context) error {
	group, err := j.Compute.Group(ctx, j.approved.Ref)
	if err != nil {
		return engine.Because(journal.Unreadable, "the group could not be read: %v", err)
	}
	j.group = group
	return nil
}

// readUntil reads the group until it is as wanted, and reports whether it came to be.
func (j *job) readUntil(ctx context.Context, patience time.Duration, wanted func() bool) (bool, error) {
	for range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond, Within: max(patience, time.Nanosecond)}) {
		if err := j.read(ctx); err != nil || wanted() {
			return err == nil, err
		}
	}
	return false, nil
}

// awaitOthers waits for the operations on the group that are under way, whoever sent them.
// It comes before a read, which would otherwise miss nodes that are already paid for.
func (j *job) awaitOthers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, j.StepTimeout())
	defer cancel()
	const listPatience = 30 * time.Second
	operations, err := j.Compute.WithPatience(listPatience).OpenOperations(ctx, j.approved.ZonePlace())
	if claim := j.History.Claims[j.Subject]; err != nil && claim.Reason == fleet.LeftMidway {
		message := "Run " + claim.Run + " ended while it was buying nodes in this group, and the operations cannot be listed."
		return engine.Blocked(journal.AnotherRun, diag.New(diag.Busy, diag.Blocker, message, "").WithRunToFinish(claim.Run))
	}
	for _, operation := range operations {
		if operation.Done || operation.Target.Part("nodeGroups") != j.Name {
			continue
		}
		if _, err := j.Compute.Wait(ctx, operation); fleet.UnlessNotFound(err) != nil {
			return engine.Because(journal.Unreadable, "a %s operation on the group was not seen to end: %v", operation.Type, err)
		}
	}
	return nil
}

// step declares one of the writes, apart from how it is sent.
func (j *job) step(name plan.Step) engine.Step {
	s := engine.Step{Name: name, Scope: j.approved.ZonePlace(), Gated: true, Listed: true, Queues: true}
	switch name {
	case plan.CreateNodeTemplate, plan.DeleteNodeTemplate:
		s.Scope, s.Detail, s.Listed, s.Queues = j.approved.RegionPlace(), j.approved.Template.Name, false, false
		s.Took = func(ctx context.Context) (bool, error) {
			template, err := j.Compute.NodeTemplateAt(ctx, j.approved.TemplateLink())
			exists := template != nil
			return exists == (name == plan.CreateNodeTemplate), err
		}
	default:
		s.Took = func(ctx context.Context) (bool, error) {
			err := j.read(ctx)
			return err == nil && j.shows(name), err
		}
	}
	return s
}

// shows reports whether the latest read has some of a step's effect.
func (j *job) shows(step plan.Step) bool {
	purchased := j.purchased()
	switch {
	case j.approved.Drains:
		return len(j.standing()) < len(j.approved.NodeNames)
	case j.group == nil:
		return j.Direction == journal.Back
	case step == plan.CreateNodeGroup:
		return j.group.Template.Name() == j.approved.Template.Name
	case step == plan.AddNodes:
		return len(purchased.Arrived(j.group)) > 0
	case step == plan.SetMinNodes && j.Direction == journal.Forward:
		return purchased.Minimum != nil && j.group.MinNodes == purchased.Minimum.To
	case step == plan.SetMinNodes:
		return purchased.Minimum == nil || j.group.MinNodes != purchased.Minimum.To
	case step == plan.DeleteNodes:
		return len(purchased.Ours(j.group)) < len(purchased.Nodes)
	}
	return false
}

// operationEndings has the end of each purchase's operationType. An autoscaler's nodes have no operation,
// and a patch may be about anything.
var operationEndings = map[plan.Step]string{plan.CreateNodeGroup: "insert", plan.AddNodes: "addNodes"}

// purchases is what the zone's operations, and the other runs, say of the nodes that came after our step.
type purchases struct {
	// ours is set if the step's own operation is listed, and byOthers if something else explains the nodes.
	ours, byOthers bool
}

func (j *job) purchasesSince(ctx context.Context, step journal.Step) purchases {
	// Operations are dated by Google's clock.
	const skew = time.Minute
	explains := func(operation fleet.Operation) bool {
		ending := operationEndings[step.Name]
		isSameKind := ending != "" && strings.HasSuffix(operation.Type, ending) && operation.Target.Part("nodeGroups") == j.Name
		isOurs := slices.ContainsFunc(j.Track().Steps, func(own journal.Step) bool { return own.RequestID == operation.RequestID })
		return isSameKind && !isOurs && operation.Failure == nil && operation.Accepted.After(step.Began.Add(-skew))
	}
	// A list that cannot be read is no evidence either way.
	operations, _ := j.Operations(ctx, j.approved.ZonePlace(), true)
	return purchases{
		ours:     slices.ContainsFunc(operations, func(operation fleet.Operation) bool { return operation.RequestID == step.RequestID }),
		byOthers: j.History.WrittenBy[j.Subject] != "" || slices.ContainsFunc(operations, explains),
	}
}

func (j *job) mayHaveBrought(ctx context.Context, step journal.Step, isWhole bool) bool {
	// Google may forget an operation after this long, and with it the evidence of another buyer.
	const operationsLast = time.Hour
	switch {
	case step.Operation == "" && step.Succeeded():
		// The request got no answer, and only the nodes say that it arrived.
		seen := j.purchasesSince(ctx, step)
		isPlausible := isWhole && time.Since(step.Began) < operationsLast
		return !seen.byOthers && (step.Name != plan.AddNodes || seen.ours || isPlausible)
	case step.Operation == "" || !step.Succeeded() && j.lostRace:
		return false
	case step.Succeeded() || step.Name != plan.AddNodes:
		return true
	}
	// A request that failed may have brought some of its nodes, but not all. Only the command that saw it fail can tell when they came.
	return !isWhole && !j.Continues && !j.purchasesSince(ctx, step).byOthers
}

// lagLimit is how long a purchase that Google has confirmed is believed over reads that do not show it.
const lagLimit = 10 * time.Minute

// closeOrder finds out which nodes the open order has brought. last is its step, which has ended.
func (j *job) closeOrder(ctx context.Context, last journal.Step) error {
	order := j.purchased().Order
	isWhole := func() bool { return len(j.purchased().Arrived(j.group)) == order.Count }
	var patience time.Duration
	if last.Succeeded() {
		patience = j.StepTimeout() - time.Since(last.Ended)
	}
	whole, err := j.readUntil(ctx, patience, isWhole)
	if err != nil {
		return engine.Unknown("the new nodes were not seen", err)
	}
	mayBeOurs := j.mayHaveBrought(ctx, last, whole)
	if !mayBeOurs && len(j.purchased().Arrived(j.group)) > 0 {
		j.Logf("someone else may have bought these nodes, so none counts as this run's; `soletenant nodes` shows which are empty")
	}
	if last.Succeeded() && !mayBeOurs {
		j.recordPurchased(func(p *journal.Purchased) {
			p.Order = nil
			if order.Step == plan.SetMinNodes {
				p.Minimum = nil
			}
		})
		return nil
	}
	stillDue := last.Succeeded() && !whole && (order.Step == plan.SetMinNodes || time.Since(last.Ended) < lagLimit)
	j.recordPurchased(func(p *journal.Purchased) {
		if mayBeOurs && j.group != nil && (order.Step != plan.CreateNodeGroup || j.shows(order.Step)) {
			p.GroupID = cmp.Or(p.GroupID, j.group.ID)
			p.Nodes, p.CreatedGroup = p.Ours(j.group), p.CreatedGroup || order.Step == plan.CreateNodeGroup
		}
		if order.Step == plan.SetMinNodes && !last.Succeeded() && !j.shows(plan.SetMinNodes) {
			p.Minimum = nil
		}
		if !stillDue {
			p.Order = nil
		}
	})
	switch {
	case whole || !last.Succeeded():
		return nil
	case stillDue && order.Step != plan.SetMinNodes:
		return engine.Unknown(string(order.Step)+" has finished, but does not show", errors.New("the group lacks some of the new nodes"))
	case stillDue:
		return engine.Because(journal.Stalled, "the autoscaler has not added the nodes; it may lack quota or hardware")
	}
	return engine.Because(journal.NoEffect, "%s reported success, but the nodes are not there", order.Step)
}

// remove deletes some nodes, or the whole group that consists of them, and sees them gone.
func (j *job) remove(ctx context.Context, nodesBeingDeleted []string, takesGroup bool) error {
	s := j.step(plan.DeleteNodes)
	s.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
		return j.Compute.DeleteNodes(ctx, j.approved.Ref, nodesBeingDeleted, intent)
	}
	if takesGroup {
		s = j.step(plan.DeleteNodeGroup)
		s.Send = func(ctx context.Context, intent transport.Intent) (fleet.Operation, error) {
			return j.Compute.DeleteNodeGroup(ctx, j.approved.Ref, intent)
		}
	}
	s.Detail, j.nodesBeingDeleted = text.Count(len(nodesBeingDeleted), "node"), nodesBeingDeleted
	err := j.Perform(ctx, s)
	j.nodesBeingDeleted = nil
	if err != nil {
		return err
	}
	isThere := func(name string) bool { return slices.Contains(nodesBeingDeleted, name) }
	gone, err := j.readUntil(ctx, j.StepTimeout(), func() bool {
		return j.group == nil || !takesGroup && !slices.ContainsFunc(j.group.NodeNames(), isThere)
	})
	if !gone {
		return engine.Because(journal.NoEffect, "%s reported success, but %v", s.Name, cmp.Or(err, errors.New("the nodes are still there")))
	}
	return nil
}
