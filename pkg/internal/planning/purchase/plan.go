// Package purchase plans moves for which nodes are bought: which nodes, what they cost, and the options that `size` compares.
package purchase

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// Plan plans the moves as if the request's purchases had been made, and checks those. The plan is not sealed.
func Plan(snapshot *fleet.Snapshot, request plan.Request) *plan.Plan {
	return PlanWith(snapshot, request, func(*fleet.Snapshot, *plan.Plan) {})
}

// PlanWith is Plan for a planner that builds on this one. review is that of move.PlanWith, and is given the snapshot with the new nodes.
func PlanWith(snapshot *fleet.Snapshot, request plan.Request, review func(*fleet.Snapshot, *plan.Plan)) *plan.Plan {
	purchases := slices.Clone(request.Header.NodeGroups)
	rules.CheckPurchases(snapshot, purchases, request.ForRun)
	snapshot = withoutAutoscalers(snapshot, request.AutoscalerLimits)
	if request.Purpose == plan.Recheck {
		buyOnlyWhatIsNeeded(snapshot, request, purchases)
	}
	snapshot = WithPurchases(snapshot, purchases)
	p := move.PlanWith(snapshot, request, func(p *plan.Plan) {
		if request.Purpose == plan.Fresh && p.Drain == nil {
			checkSpares(snapshot, request, p, purchases)
		}
		review(snapshot, p)
	})
	blameAutoscalers(snapshot, p, request.AutoscalerLimits)
	addPurchases(p, purchases, request.Purpose)
	if request.Purpose == plan.Fresh {
		markLicensedGroups(snapshot, p)
	}
	return p
}

// blameAutoscalers corrects the advice to a VM whose group --create-nodes has grown as far as it may.
func blameAutoscalers(snapshot *fleet.Snapshot, p *plan.Plan, limits map[fleet.Ref]int) {
	if len(limits) == 0 {
		return
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		at := slices.IndexFunc(e.Findings, func(f diag.Finding) bool { return f.Code == diag.NoCapacity })
		for _, group := range e.Room.Groups {
			if limit := limits[group]; at >= 0 && limit > 0 && len(snapshot.Group(group).Nodes) >= limit {
				e.Findings[at].Remedy = fmt.Sprintf("The autoscaler of group %s allows only %s. Raise its --max-nodes, or name a new group.",
					group.Name, text.Count(limit, "node"))
			}
		}
	}
}

// purchaseTakes is what estimates assume for each group.
const purchaseTakes = 15 * time.Second

// addPurchases completes a plan whose VMs have been placed as if the purchases that are not blocked had been made.
func addPurchases(p *plan.Plan, purchases []plan.NodeGroupChange, purpose plan.Purpose) {
	if !slices.ContainsFunc(purchases, func(c plan.NodeGroupChange) bool { return !c.Drains }) {
		p.NodeGroups = purchases
		return
	}
	users := map[fleet.Ref][]fleet.Ref{}
	for i := range p.Instances {
		e := &p.Instances[i]
		// A partner that gives up a node for a drain needs no new one, and goes before the VM that takes it.
		if p.Drain == nil || e.Eviction != nil {
			e.Stage = plan.VMStage
		}
		// A drain's deletions are judged by where its VMs land, so it keeps the stand-in for a name.
		if IsPlanned(e.Room.Node) && p.Drain == nil {
			e.Room.Node, e.Room.NewNode = "", e.Room.Node
		}
		if e.Action == plan.Blocked {
			blamePurchase(e, purchases)
		}
		for _, group := range e.Room.Groups {
			if e.Action.Moves() && !e.OnlyUnpins() {
				users[group] = append(users[group], e.Ref)
			}
		}
	}
	for _, c := range purchases {
		if c.Action == plan.Create && purpose == plan.Fresh {
			c.SharedWith = otherProjects(c.Project, users[c.Ref])
		}
		staysThere := func(e plan.Entry) bool { return e.Action == plan.None && aimsAt(&e, c.Ref) }
		isSpareForThose := c.SpareNodes > 0 && c.Action == plan.Grow && slices.ContainsFunc(p.Instances, staysThere)
		if c.Buys() && len(users[c.Ref]) == 0 && !isSpareForThose {
			dropUnused(p, &c)
		}
		if c.Buys() {
			p.Postpone(purchaseTakes)
		}
		p.NodeGroups = append(p.NodeGroups, c)
	}
	if p.NodesToBuy() > 0 {
		p.Estimate.Assumptions = fmt.Sprintf("a group's new nodes take %.0fs, %s", purchaseTakes.Seconds(), p.Estimate.Assumptions)
	}
}

// aimsAt reports whether an entry's target is the group, or includes it.
func aimsAt(e *plan.Entry, group fleet.Ref) bool {
	named := slices.Concat(e.Want.NodeGroups, e.After.Affinities.Wanted(fleet.KeyNodeGroup))
	if e.Eviction != nil {
		named = append(named, e.NodeGroup)
	}
	return e.Zone == group.Zone && e.After.Affinities.Owner(e.Project) == group.Project && slices.Contains(named, group.Name)
}

// blamePurchase gives a VM that lacks nodes the reason why they are not bought.
func blamePurchase(e *plan.Entry, purchases []plan.NodeGroupChange) {
	at := slices.IndexFunc(purchases, func(c plan.NodeGroupChange) bool {
		return c.Action == plan.Blocked && !c.Drains && aimsAt(e, c.Ref)
	})
	if at < 0 || !slices.ContainsFunc(e.Findings, isForWantOfNodes) {
		return
	}
	e.Findings = slices.DeleteFunc(slices.Clone(e.Findings), isForWantOfNodes)
	for _, f := range purchases[at].Findings {
		if f.Severity == diag.Blocker && !e.Findings.Contains(f) {
			e.Findings = append(e.Findings, f)
		}
	}
}

// dropUnused buys nothing for a group that no VM is going to. It blocks where a later command may yet need the nodes.
func dropUnused(p *plan.Plan, c *plan.NodeGroupChange) {
	c.Action = plan.None
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action == plan.Blocked && aimsAt(e, c.Ref) {
			c.Add(diag.New(diag.NewNodes, diag.Blocker, "Every VM that would use these nodes is blocked, so they are not bought.",
				"Fix those blockers."))
			return
		}
	}
	c.Nodes = 0
}

// otherProjects lists those of the VMs, besides the one that owns their nodes.
func otherProjects(owner string, vms []fleet.Ref) []string {
	projects := map[string]bool{}
	for _, vm := range vms {
		projects[vm.Project] = true
	}
	delete(projects, owner)
	return slices.Sorted(maps.Keys(projects))
}
