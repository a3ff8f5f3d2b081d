package move

import (
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// This file plans with nodes that are yet to be bought. Shop decides which.

// plannedPrefix begins the names of such nodes. No real name can.
const plannedPrefix = "(new "

// editGroups returns the snapshot with a copy of each group that edit has changed.
func editGroups(snapshot *fleet.Snapshot, edit func(group *fleet.NodeGroup)) *fleet.Snapshot {
	edited := *snapshot
	edited.Groups = maps.Clone(snapshot.Groups)
	for owner, listed := range edited.Groups {
		listed.Value = slices.Clone(listed.Value)
		for i, group := range listed.Value {
			listed.Value[i] = new(*group)
			edit(listed.Value[i])
		}
		edited.Groups[owner] = listed
	}
	return &edited
}

// WithPurchases returns the snapshot as it will be once the purchases have been made.
func WithPurchases(snapshot *fleet.Snapshot, changes []plan.NodeGroupChange) *fleet.Snapshot {
	if len(changes) == 0 {
		return snapshot
	}
	snapshot = editGroups(snapshot, func(*fleet.NodeGroup) {})
	for _, c := range changes {
		if !c.Buys() {
			continue
		}
		group := snapshot.Group(c.Ref)
		if group == nil {
			// It will be shared with whichever projects turn out to use it.
			group = &fleet.NodeGroup{Ref: c.Ref, Hardware: c.Hardware(), Policy: c.Policy, SharedWithOrg: true}
			snapshot.Groups[c.Project] = fleet.Reading[[]*fleet.NodeGroup]{Value: append(snapshot.Groups[c.Project].Value, group)}
		}
		group.Status, group.Nodes = "", slices.Clone(group.Nodes)
		for i := range group.Nodes {
			if group.Nodes[i].Coming() {
				group.Nodes[i].Status = ""
			}
		}
		for len(group.Nodes) < c.Target() {
			group.Planned++
			group.Nodes = append(group.Nodes, fleet.Node{Name: fmt.Sprintf("%s%s %d)", plannedPrefix, c.Name, group.Planned)})
		}
	}
	return snapshot
}

func withoutAutoscalers(snapshot *fleet.Snapshot, groups map[fleet.Ref]int) *fleet.Snapshot {
	if len(groups) == 0 {
		return snapshot
	}
	return editGroups(snapshot, func(group *fleet.NodeGroup) {
		if groups[group.Ref] > 0 {
			group.MaxNodes = 0
		}
	})
}

// withPlannedNodesUnnamed makes them like those that an autoscaler may add, which no affinity can name either.
func withPlannedNodesUnnamed(snapshot *fleet.Snapshot) *fleet.Snapshot {
	return editGroups(snapshot, func(group *fleet.NodeGroup) {
		if group.Planned > 0 {
			group.MaxNodes, group.Nodes = max(group.MaxNodes, len(group.Nodes)), group.Nodes[:len(group.Nodes)-group.Planned]
		}
	})
}

// purchaseTakes is what estimates assume for each group.
const purchaseTakes = 15 * time.Second

// addPurchases completes a plan whose VMs have been placed as if the purchases that are not blocked had been made.
func addPurchases(p *plan.Plan, purchases []plan.NodeGroupChange, purpose Purpose) {
	if len(purchases) == 0 || p.Emptying != nil {
		p.NodeGroups = purchases
		return
	}
	users := map[fleet.Ref][]fleet.Ref{}
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Stage = plan.VMStage; strings.HasPrefix(e.Room.Node, plannedPrefix) {
			e.Room.Node = ""
		}
		if e.Action == plan.Blocked {
			blamePurchase(e, purchases)
		}
		for _, group := range e.Room.Groups {
			if e.Action.Moves() {
				users[group] = append(users[group], e.Ref)
			}
		}
	}
	for _, c := range purchases {
		if c.Action == plan.Create && purpose == Fresh {
			c.SharedWith = purchase.Consumers(c.Project, users[c.Ref])
		}
		if c.Buys() && len(users[c.Ref]) == 0 {
			dropUnused(p, &c)
		}
		if c.Buys() {
			p.Estimate = p.Estimate.After(purchaseTakes)
		}
		p.NodeGroups = append(p.NodeGroups, c)
	}
	if p.NodesToBuy() > 0 {
		p.Estimate.Assumptions = fmt.Sprintf("a group's new nodes take %.0fs, %s", purchaseTakes.Seconds(), p.Estimate.Assumptions)
	}
}

// buyOnlyWhatIsNeeded cuts the purchases that were approved for VMs which are blocked by now, and those that would be made a second time.
func buyOnlyWhatIsNeeded(snapshot *fleet.Snapshot, request Request, purchases []plan.NodeGroupChange) {
	if (&plan.Plan{NodeGroups: purchases}).NodesToBuy() == 0 {
		return
	}
	mayShrink := map[fleet.Ref]bool{}
	maps.Copy(mayShrink, request.BoughtBefore)
	if request.BlocksForGood {
		for i, e := range Check(WithPurchases(snapshot, purchases), request) {
			for _, group := range request.Subjects[i].Prior.Room.Groups {
				mayShrink[group] = mayShrink[group] || e.Action == plan.Blocked && request.Subjects[i].Prior.Action.Moves()
			}
		}
	}
	isShort := func(f diag.Finding) bool { return isForWantOfNodes(f) || f.Code == diag.WillAutoscale }
	shortages := func() (count int) {
		for _, e := range arrangeBest(WithPurchases(snapshot, purchases), request).Instances {
			if slices.ContainsFunc(e.Findings, isShort) {
				count++
			}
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

// aimsAt reports whether an entry's target is the group, or includes it.
func aimsAt(e *plan.Entry, group fleet.Ref) bool {
	named := slices.Concat(e.Want.NodeGroups, e.After.Affinities.Wanted(fleet.KeyNodeGroup))
	return e.Zone == group.Zone && e.After.Affinities.Owner(e.Project) == group.Project && slices.Contains(named, group.Name)
}

// isForWantOfNodes reports whether more nodes or groups could lift a finding.
func isForWantOfNodes(f diag.Finding) bool {
	return f.Code == diag.NoCapacity || f.Severity == diag.Blocker && (f.Code == diag.NoMatchingNode || f.Code == diag.HASharedNode)
}

// blamePurchase gives a VM that lacks nodes the reason why they are not bought.
func blamePurchase(e *plan.Entry, purchases []plan.NodeGroupChange) {
	at := slices.IndexFunc(purchases, func(c plan.NodeGroupChange) bool { return c.Action == plan.Blocked && aimsAt(e, c.Ref) })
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

func isComing(group *fleet.NodeGroup) bool {
	return group.Status == "CREATING" || slices.ContainsFunc(group.Nodes, fleet.Node.Coming)
}

// Price gives a fresh plan that buys nodes its cost. prices is nil if the catalog could not be read.
func Price(snapshot *fleet.Snapshot, p *plan.Plan, prices catalog.PriceList) {
	bill, enlarged := purchase.NewBill(snapshot, prices), map[fleet.Ref]bool{}
	for i := range p.NodeGroups {
		if c := &p.NodeGroups[i]; c.Buys() {
			c.MonthlyPerNode, enlarged[c.Ref] = bill.AddNodes(c.Zone, c.Hardware(), c.Nodes, c.Target()), true
		}
	}
	for _, load := range p.Nodes {
		if enlarged[load.Group] {
			bill.AddUse(load.After)
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if vm := snapshot.VMs[e.Ref]; vm != nil {
			bill.AddVM(vm, e.Action.Moves() && e.After.SoleTenant(), e.After.Type)
		}
		if e.Status == fleet.Stopped && e.Action != plan.Blocked && len(e.Room.Groups) > 0 && enlarged[e.Room.Groups[0]] {
			bill.AddUse(e.Room.Shape)
		}
	}
	p.Cost = bill.Cost()
}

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
		c.Add(diag.New(diag.NewNodes, diag.Warning, message, remedy))
	}
}

// nearMiss catches a typo, which would otherwise buy a second group beside the one that was meant.
func nearMiss(snapshot *fleet.Snapshot, c *plan.NodeGroupChange) string {
	for _, group := range snapshot.Groups[c.Project].Value {
		if group.Zone == c.Zone && !strings.HasPrefix(c.Name, group.Name+"-") && text.Slips(group.Name, c.Name) == 1 {
			return " The zone has a group " + group.Name + " already; check that it is not the one meant."
		}
	}
	return ""
}
