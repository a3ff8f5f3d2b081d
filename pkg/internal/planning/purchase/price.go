package purchase

import (
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Price gives a fresh plan its cost, if it buys nodes or leaves any, or a commitment, idle. prices is nil if the catalog could not be read.
func Price(snapshot *fleet.Snapshot, p *plan.Plan, prices catalog.PriceList) {
	bill := NewBill(snapshot, prices)
	bill.AddPurchases(p)
	bill.addVMs(p, nil)
	if cost := bill.Cost(); cost.Nodes > 0 || cost.LeavesAnythingIdle() {
		p.Cost = cost
		warnOfIdleCommitments(p)
	}
}

// EmptiesNodes reports whether a plan leaves nodes empty and billed. It needs no prices.
func EmptiesNodes(snapshot *fleet.Snapshot, p *plan.Plan) bool {
	bill := NewBill(snapshot, nil)
	bill.addVMs(p, nil)
	return bill.cost.MonthlyEmptied > 0
}

// noPins is what a group that migrates within itself means for drains.
const noPins = "A group that migrates within itself allows no pins, so a drain can empty only a node whose VMs fit on fuller ones."

// AnnouncePurchases says of each group what is bought, at the price that it has, and what cannot be changed later.
func AnnouncePurchases(snapshot *fleet.Snapshot, p *plan.Plan) {
	for i := range p.NodeGroups {
		c := &p.NodeGroups[i]
		if !c.Buys() || c.Nodes == 0 {
			continue
		}
		message := fmt.Sprintf("%s will be bought for %s.", text.Count(c.Nodes, c.NodeType+" node"), c.Price(c.Nodes))
		remedy := "Nodes are billed from the moment they exist, used or not, and nothing deletes them unasked."
		if c.Autoscaled {
			message += fmt.Sprintf(" The autoscaler's minimum is raised to %d for that.", c.Target())
		}
		if c.Action == plan.Create {
			remedy = fmt.Sprintf("The group is new, and these cannot be changed later: %s, its zone, no labels, and no binding to servers.%s %s",
				strings.Join(c.Fixed(), ", "), nearMiss(snapshot, c), remedy)
		}
		if !c.Policy.AllowsNodeNames() {
			remedy += " " + noPins
		}
		c.Add(diag.New(diag.NewNodes, diag.Warning, message, remedy))
		if c.LacksSpare {
			c.Add(diag.New(diag.NoSpareNode, diag.Note,
				"Not every node of the group could be drained, since the others would lack the room.",
				"--spare-nodes 1 buys one more, for "+c.Price(1)+"."))
		}
	}
}

// nearMiss catches a typo, which would otherwise buy a second group beside the one that was meant.
func nearMiss(snapshot *fleet.Snapshot, c *plan.NodeGroupChange) string {
	for _, group := range snapshot.Groups[c.Project].Value {
		if group.Zone == c.Zone && !strings.HasPrefix(c.Name, group.Name+"-") && text.EditDistance(group.Name, c.Name) == 1 {
			return " The zone has a group " + group.Name + " already; check that it is not the one meant."
		}
	}
	return ""
}
