package purchase

import (
	"maps"
	"slices"
	"sort"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
)

// buyOnlyWhatIsNeeded cuts the purchases that were approved for VMs which are blocked by now, and those that would be made a second time.
func buyOnlyWhatIsNeeded(snapshot *fleet.Snapshot, request plan.Request, purchases []plan.NodeGroupChange) {
	if (&plan.Plan{NodeGroups: purchases}).NodesToBuy() == 0 {
		return
	}
	mayShrink := map[fleet.Ref]bool{}
	maps.Copy(mayShrink, request.BoughtBefore)
	if request.BlocksForGood {
		for i, e := range move.Check(WithPurchases(snapshot, purchases), request) {
			for _, group := range request.Subjects[i].Prior.Room.Groups {
				mayShrink[group] = mayShrink[group] || e.Action == plan.Blocked && request.Subjects[i].Prior.Action.Moves()
			}
		}
	}
	isShort := func(f diag.Finding) bool { return isForWantOfNodes(f) || f.Code == diag.WillAutoscale }
	spareNodes := map[fleet.Ref]int{}
	for _, c := range purchases {
		spareNodes[c.Ref] += c.SpareNodes
	}
	shortages := func() (count int) {
		withPurchases := WithPurchases(snapshot, purchases)
		p := move.Arrange(withPurchases, request)
		for _, e := range p.Instances {
			if slices.ContainsFunc(e.Findings, isShort) {
				count++
			}
		}
		for _, missing := range missingSpares(withPurchases, p, func(group fleet.Ref) int { return spareNodes[group] }) {
			count += missing
		}
		return count
	}
	for i := range purchases {
		c := &purchases[i]
		if !c.Buys() || !mayShrink[c.Ref] {
			continue
		}
		approved, asApproved := c.Nodes, shortages()
		// A new group needs a usable node. If it has no VM at all, it is dropped later.
		least := min(approved, max(0, c.Policy.NodesFor(1)-c.SizeBefore))
		c.Nodes = least + sort.Search(approved-least, func(more int) bool {
			c.Nodes = least + more
			return shortages() <= asApproved
		})
		if c.Nodes == 0 && request.BoughtBefore[c.Ref] {
			c.Action = plan.None
		}
	}
}

// Outstanding is what is left to do of a purchase that was approved, given its group as it is now; that is nil if there is none.
// bought counts the nodes that the run has bought there and not given back itself, so that no consent is used twice.
func Outstanding(approved plan.NodeGroupChange, group *fleet.NodeGroup, bought int) plan.NodeGroupChange {
	if !approved.Buys() {
		return approved
	}
	c := approved
	c.Findings = diag.Findings{}
	if conflict := c.Conflict(group); conflict != "" {
		c.Add(c.ConflictFinding(conflict))
		return c
	}
	if group == nil && bought > 0 {
		c.Add(c.ConflictFinding("someone has deleted it, with the nodes that the run had bought"))
	}
	if group == nil {
		return c
	}
	missing := max(0, min(c.Target()-len(group.Nodes), c.Nodes-bought))
	c.Action, c.ID, c.Nodes, c.SizeBefore = plan.Grow, group.ID, missing, len(group.Nodes)
	if c.Nodes == 0 && !isComing(group) {
		c.Action = plan.None
	}
	return c
}
