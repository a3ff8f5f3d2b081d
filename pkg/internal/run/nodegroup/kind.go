// Package nodegroup owns the buying of nodes, and the deletion of those that a run has bought or emptied.
package nodegroup

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Kind is the engine.Kind of node groups.
type Kind struct{}

// Adopt has nothing to do: Recheck buys only what is missing.
func (Kind) Adopt(context.Context, *engine.Review, *plan.Plan) ([]journal.Record, error) {
	return nil, nil
}

// Recheck adds what is left of each purchase. The VMs are planned next, and with them the quota and the permissions.
func (Kind) Recheck(ctx context.Context, review *engine.Review, approved, into *plan.Plan) error {
	if len(approved.Instances) > 0 {
		review.Inventory.ReadGroups(ctx, refsOf(approved.NodeGroups, func(c plan.NodeGroupChange) bool { return c.Action.Moves() }))
	}
	for _, c := range approved.NodeGroups {
		c.AllowUnchecked = c.AllowUnchecked || review.Granted.AllowUnchecked
		c.IgnoreStoppedVMs = c.IgnoreStoppedVMs || review.Granted.IgnoreStoppedVMs
		var err error
		switch {
		case c.Drains && c.Action.Moves():
			c, err = recheckDrain(ctx, review, c, approved, into)
		case c.Drains && c.Action == plan.None && len(c.NodeNames) > 0 && review.Run == nil:
			c, err = recheckEmpty(ctx, review, c, approved, into)
		case !c.Buys():
		case len(approved.Instances) == 0:
			c.Action, c.Nodes, c.Findings = plan.None, 0, diag.Findings{}
		default:
			group, err := review.Inventory.NodeGroup(ctx, c.Ref)
			if err != nil {
				return err
			}
			review.Inventory.Bought[c.Ref] = review.Track(c.Subject()).Purchased.Nodes
			c = purchase.Outstanding(c, group, len(review.Inventory.Bought[c.Ref]))
		}
		if err != nil {
			return err
		}
		into.NodeGroups = append(into.NodeGroups, c)
	}
	CheckMayDelete(ctx, review.Inventory, into.NodeGroups, !review.DryRun)
	return nil
}

// Reverse plans for what the run still holds. The VMs have been planned, so it knows which of them will leave.
func (Kind) Reverse(ctx context.Context, review *engine.Review, moved, into *plan.Plan) error {
	isHeld := func(c plan.NodeGroupChange) bool { return review.Track(c.Subject()).Purchased.Any() }
	if groups := review.Inventory.ReadGroups(ctx, refsOf(moved.NodeGroups, isHeld)); review.DeleteNodes {
		review.Inventory.ReadAllDependants(ctx, groups, review.Run.Plan.Projects())
	}
	for _, purchase := range moved.NodeGroups {
		purchased := review.Track(purchase.Subject()).Purchased
		if !purchased.Any() {
			continue
		}
		if review.DeleteNodes {
			purchase = planDeletion(ctx, review, purchase, moved, into.Instances)
		} else {
			purchase = planToKeep(ctx, review, purchase, purchased)
		}
		into.NodeGroups = append(into.NodeGroups, purchase)
	}
	CheckMayDelete(ctx, review.Inventory, into.NodeGroups, !review.DryRun)
	return ctx.Err()
}

func refsOf(changes []plan.NodeGroupChange, wanted func(plan.NodeGroupChange) bool) (refs []fleet.Ref) {
	for _, c := range changes {
		if wanted(c) {
			refs = append(refs, c.Ref)
		}
	}
	return refs
}

// Consequences give the price, and what cannot be changed later.
func (Kind) Consequences(p *plan.Plan, _ journal.Direction) (consequences []string) {
	var deleted int
	var cleansUp bool
	var fixed []string
	for i := range p.NodeGroups {
		c := &p.NodeGroups[i]
		if choices := strings.Join(c.Fixed(), ", "); c.Action == plan.Create && !slices.Contains(fixed, choices) {
			fixed = append(fixed, choices)
		}
		if c.Drains {
			consequences = append(consequences, drainConsequences(c)...)
		} else if c.Action == plan.Shrink || c.Action == plan.Delete {
			deleted, cleansUp = deleted+c.Nodes, true
		}
	}
	if nodes := p.NodesToBuy(); nodes > 0 {
		consequences = append(consequences, text.Count(nodes, "node")+" will be bought, for "+listPrice(p))
	}
	if len(fixed) > 0 {
		consequences = append(consequences, "what cannot be changed later in the new groups is: "+strings.Join(fixed, "; or "))
	}
	if cleansUp {
		consequences = append(consequences, text.Count(deleted, "node")+" that the run bought will be deleted, with any group and template "+
			"that it created and that is then unused")
	}
	return consequences
}

func listPrice(p *plan.Plan) string {
	var total float64
	for _, c := range p.NodeGroups {
		if c.Buys() {
			total += c.MonthlyPerNode * float64(c.Nodes)
		}
	}
	isUnpriced := func(c plan.NodeGroupChange) bool { return c.Buys() && c.Nodes > 0 && c.MonthlyPerNode == 0 }
	switch {
	case total == 0:
		return "a price that is not known"
	case slices.ContainsFunc(p.NodeGroups, isUnpriced):
		return "more than " + text.Dollars(total) + " a month at list prices"
	}
	return text.Dollars(total) + " a month at list prices"
}

// Tasks gives a task for each group that is written to.
func (Kind) Tasks(e *engine.Engine, review *engine.Review, p *plan.Plan, direction journal.Direction) (tasks []engine.Task) {
	for i := range p.NodeGroups {
		c := &p.NodeGroups[i]
		if !c.Action.Moves() {
			continue
		}
		task := engine.Task{Item: c.Item(), Direction: direction}
		// Each group has a wave to itself, so they go one at a time: they share templates, and after one failure nothing more is bought.
		task.Wave = strconv.Itoa(i)
		if c.Drains {
			task.CleansUp = true
			task.NewWork = func(a *engine.Attempt) engine.Work { return &drainer{job: job{Attempt: a, approved: c}} }
		} else if direction == journal.Forward {
			// Nodes are not worth buying unless a VM can still move before the deadline.
			task.Estimate = change.UsualDowntime()
			task.NewWork = func(a *engine.Attempt) engine.Work { return &buyer{job: job{Attempt: a, approved: c}} }
		} else {
			task.NewWork = func(a *engine.Attempt) engine.Work {
				return &deleter{job: job{Attempt: a, approved: c}, keepsDeferredWaves: review.KeepsDeferredWaves}
			}
		}
		tasks = append(tasks, task)
	}
	return tasks
}

// SettleTasks gives a task for each of the subjects that is a node group. It only learns what became of the open attempt.
func SettleTasks(e *engine.Engine, subjects []string) (tasks []engine.Task) {
	for _, subject := range subjects {
		if track := e.Journal.Track(subject); track.NodeGroup != nil {
			tasks = append(tasks, engine.Task{
				Item: track.NodeGroup.Item(), Direction: track.Direction, Continues: true,
				NewWork: func(a *engine.Attempt) engine.Work { return &settler{job: job{Attempt: a, approved: track.NodeGroup}} },
			})
		}
	}
	return tasks
}

// AsItIs gives the results of the groups that need no write.
func (Kind) AsItIs(p *plan.Plan, direction journal.Direction) map[string]journal.Result {
	results := map[string]journal.Result{}
	for i := range p.NodeGroups {
		if c := &p.NodeGroups[i]; c.Action == plan.None {
			// Nodes that a rollback keeps, as it does unless asked, do not leave it unfinished.
			results[c.Subject()] = journal.Result{Outcome: journal.Unchanged, Excused: direction == journal.Back}
		}
	}
	return results
}

// CheckMayDelete adds a finding to each of the changes that deletes nodes, if the caller lacks the permission for it.
func CheckMayDelete(ctx context.Context, source *inventory.Inventory, changes []plan.NodeGroupChange, forRun bool) {
	keepsNodes := func(c plan.NodeGroupChange) bool {
		return c.Nodes == 0 || c.Action != plan.Shrink && c.Action != plan.Delete
	}
	source.ReadGroupPermissions(ctx, slices.DeleteFunc(slices.Clone(changes), keepsNodes))
	for i := range changes {
		if c := &changes[i]; !keepsNodes(*c) {
			c.Add(rules.NodePermissions(source.Snapshot, c, forRun)...)
		}
	}
}
