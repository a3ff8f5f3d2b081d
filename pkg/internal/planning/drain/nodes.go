package drain

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file plans what becomes of a group's nodes once their VMs have left.

// Cleared lists those of the nodes that are ready for what the action does with them. kept says why the others are not.
func (d Deletion) Cleared(snapshot *fleet.Snapshot, action plan.Action) (ready, kept []string) {
	if action == plan.Shrink {
		deletion, reasons := d.Plan(snapshot, plan.NodeGroupChange{})
		return deletion.NodeNames, reasons
	}
	if occupants := d.Occupants(); len(occupants) > 0 {
		kept = []string{describeOccupants(occupants)}
	}
	for _, node := range d.Ours {
		if alone := (Deletion{Group: d.Group, Ours: []string{node}, Leaving: d.Leaving}); len(alone.Occupants()) == 0 {
			ready = append(ready, node)
		}
	}
	return ready, kept
}

// ClearedAsPlanned is Cleared for a plan that has yet to run. Nodes that are left to an autoscaler are held to the rules of a deletion too.
func (d Deletion) ClearedAsPlanned(snapshot *fleet.Snapshot, p *plan.Plan) (ready, kept []string) {
	if !p.Drain.DeletesNodes {
		return d.Cleared(snapshot, plan.Empty)
	}
	return d.Cleared(snapshot, plan.Shrink)
}

// Occupants lists the VMs on the nodes that are not going to leave. One that its node does not name is there with no name.
func (d Deletion) Occupants() (vms []fleet.Ref) {
	for _, resident := range d.Group.OccupantsOf(d.Ours) {
		if !slices.ContainsFunc(d.Leaving, func(e plan.Entry) bool { return e.Ref == resident.Ref && e.Action.Moves() }) {
			vms = append(vms, resident.Ref)
		}
	}
	return vms
}

func describeOccupants(vms []fleet.Ref) string {
	var names []string
	for _, vm := range vms {
		names = append(names, cmp.Or(vm.Name, "a VM of another project"))
	}
	return "of " + text.List(names, 5) + ", running there"
}

// DrainOf is what is known of some of a group's nodes, given the entries that are yet to be carried out.
func DrainOf(snapshot *fleet.Snapshot, group *fleet.NodeGroup, nodes []string, p *plan.Plan) Deletion {
	d := Deletion{Group: group, Drained: true, Floor: group.MinNodes}
	d.Ours = slices.DeleteFunc(group.NodeNames(), func(name string) bool { return !slices.Contains(nodes, name) })
	residences := fleet.Residences(snapshot.AllGroups())
	for _, e := range p.Instances {
		if e.Eviction != nil && e.Item().InService() && !e.OnlyUnpins() && MustLeave(p.Drain, e.Eviction, residences[e.Ref]) {
			d.Leaving = append(d.Leaving, e)
		}
	}
	return d
}

// KeptFinding says why some of the nodes cannot be emptied or deleted. It blocks unless the plan goes on without what is blocked.
func KeptFinding(planned *plan.Drain, nodes, ready, kept []string, blocks bool) diag.Finding {
	unready := slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return slices.Contains(ready, name) })
	becomes, remedy := "emptied", "Move or stop what keeps it."
	if planned.DeletesNodes {
		becomes, remedy = "deleted", "A node goes only once no VM runs on it, and no stopped VM, holdback or minimum needs it."
	}
	found := diag.New(diag.KeepsNode, diag.Warning,
		fmt.Sprintf("%s cannot be %s, because %s.", text.List(unready, 10), becomes, strings.Join(kept, "; ")), remedy)
	if blocks {
		found.Severity = diag.Blocker
	}
	return found
}

func emptiedNodes(planned *plan.Drain) fleet.NodeSet {
	emptied := fleet.NodeSet{}
	for _, drained := range planned.Emptied {
		emptied[drained.Group] = append(emptied[drained.Group], drained.Name)
	}
	return emptied
}

// AddDrainedGroups completes a fresh plan whose VMs have been planned.
func AddDrainedGroups(snapshot *fleet.Snapshot, p *plan.Plan, asked Draining) {
	snapshot = purchase.WithPurchases(snapshot, p.NodeGroups)
	emptied := emptiedNodes(p.Drain)
	for _, ref := range emptied.Groups() {
		p.NodeGroups = append(p.NodeGroups, drainedGroup(snapshot, p, snapshot.Group(ref), emptied[ref], asked))
	}
	for _, ref := range asked.Nodes.Groups() {
		if group := snapshot.Group(ref); asked.Consolidates && group.CapacityUnknown != nil {
			unread := drainedGroup(snapshot, p, group, nil, asked)
			unread.Add(diag.New(diag.Unchecked, diag.Blocker, fmt.Sprintf("The group's room could not be read: %v.", group.CapacityUnknown),
				"Plan again once it can be, or pass --skip-blocked to go on with the other groups."))
			p.NodeGroups = append(p.NodeGroups, unread)
		}
	}
}

func drainedGroup(snapshot *fleet.Snapshot, p *plan.Plan, group *fleet.NodeGroup, nodes []string, asked Draining) plan.NodeGroupChange {
	c := plan.ChangeOf(group, plan.Empty)
	c.Drains = true
	if asked.DeletesNodes && !group.ScalesIn() {
		c.Action = plan.Shrink
	}
	d := DrainOf(snapshot, group, nodes, p)
	d.Unlisted, d.IgnoresStopped = asked.Unlisted[group.Ref], asked.Consent.IgnoreStoppedVMs
	ready, kept := d.ClearedAsPlanned(snapshot, p)
	c.NodeNames = ready
	if c.Action == plan.Shrink {
		c.Nodes = len(ready)
	}
	var findings diag.Findings
	if len(ready) < len(nodes) {
		findings = append(findings, KeptFinding(p.Drain, nodes, ready, kept, !p.Pace.SkipBlocked))
	}
	if len(d.Leaving) > 0 || c.Nodes > 0 {
		findings = append(findings, rules.OwnWindowsMoves(snapshot, group, c.Nodes > 0)...)
	}
	findings = slices.Concat(findings, removalFindings(snapshot, &c, d, asked), rules.ClaimedResource(snapshot, c.Link()))
	if len(ready) == 0 || c.Action == plan.Empty && p.PacedMoves() == 0 {
		c.Action = plan.None
	}
	c.Add(findings...)
	return c
}

// DeletionWarning names the nodes that the run will delete, if there are any.
func DeletionWarning(nodes []string) diag.Findings {
	if len(nodes) == 0 {
		return nil
	}
	return diag.Findings{diag.New(diag.DeletesNodes, diag.Warning, text.List(nodes, 10)+" will be deleted.",
		"A rollback cannot bring a node back, and a new one may meet a stockout.").Accepted("--delete-nodes")}
}

// removalFindings say who removes the nodes, and what that cannot be checked against.
func removalFindings(snapshot *fleet.Snapshot, c *plan.NodeGroupChange, d Deletion, asked Draining) (findings diag.Findings) {
	group := d.Group
	findings = DeletionWarning(c.NodeNames[:c.Nodes])
	if group.ScalesIn() && len(c.NodeNames) > 0 && len(group.Nodes) > group.MinNodes {
		message := fmt.Sprintf("The group's autoscaler removes empty nodes by itself, after a wait, down to its minimum of %d.", group.MinNodes)
		findings = append(findings, diag.New(diag.DeletesNodes, diag.Warning, message, "So the run deletes none. A rollback cannot bring a node back."))
	}
	nodesGo := len(c.NodeNames) > 0 && (asked.DeletesNodes || group.ScalesIn())
	if lost := d.losing(snapshot, c.NodeNames); nodesGo && len(lost) > 0 {
		c.IgnoreStoppedVMs = asked.Consent.IgnoreStoppedVMs
		message := "Once the nodes have gone, " + move.DescribeLaterStarts(lost) + " would have no node to start on, or none with room."
		findings = append(findings, move.KeptRoomFinding(message, "Give them other affinities first.", c.IgnoreStoppedVMs))
	}
	switch {
	case d.Unlisted != nil && c.Action != plan.Shrink:
		findings = append(findings, diag.NotChecked("which stopped VMs need the group's room", d.Unlisted, fleet.RoleViewer)...)
	case group.SharedWithOrg && nodesGo:
		findings = append(findings, SharedWithOrganisation(asked.Consent.AllowUnchecked))
	case nodesGo:
		findings = append(findings, move.LaterStartsUnread(snapshot, []fleet.Ref{group.Ref}, asked.Consent)...)
	}
	return findings
}

// losing lists the later starts that would go without if the nodes went. An autoscaler that removes nodes adds them again,
// though never under the names that they had.
func (d Deletion) losing(snapshot *fleet.Snapshot, nodes []string) []plan.LaterStart {
	afterwards := nodesAfter(snapshot, d.Leaving, fleet.NodeSet{d.Group.Ref: nodes})
	if d.Group.ScalesIn() {
		afterwards[slices.Index(fleet.RefsOfGroups(afterwards), d.Group.Ref)].MaxNodes = d.Group.MaxNodes
	}
	d.IgnoresStopped = false
	return placement.LosingRoom(nodesAfter(snapshot, d.Leaving, nil), afterwards, d.laterStarts(snapshot))
}

// ErrSharedWithOrganisation keeps nodes that a stopped VM of any project might need.
var ErrSharedWithOrganisation = errors.New("the group is shared with the whole organisation, whose projects cannot be listed " +
	"(--allow-unchecked goes ahead without that)")

// SharedWithOrganisation blocks the deletion of such nodes, unless that has been accepted.
func SharedWithOrganisation(isAccepted bool) diag.Finding {
	const message = "The group is shared with the whole organisation, and only the projects that are known to use it were searched for stopped VMs."
	if isAccepted {
		return diag.New(diag.Unchecked, diag.Warning, message, "One in another project may be left no node.").Accepted(diag.AllowUnchecked)
	}
	return diag.New(diag.Unchecked, diag.Blocker, message, "Make sure that no other project has one that needs these nodes, and pass --allow-unchecked.")
}

// PriceDrain gives a fresh plan its saving, and its cost if it buys or deletes nodes. prices is nil if the catalog could not be read.
func PriceDrain(snapshot *fleet.Snapshot, p *plan.Plan, prices catalog.PriceList) {
	bill := purchase.NewBill(snapshot, prices)
	for i := range p.NodeGroups {
		c := &p.NodeGroups[i]
		c.MonthlyPerNode = bill.NodePrice(c.Ref, c.Hardware())
		p.Drain.MonthlySaving = plan.Cents(p.Drain.MonthlySaving + c.MonthlyPerNode*float64(len(c.NodeNames)))
	}
	bill.AddPurchases(p)
	p.Cost = bill.Cost().Of(p.NodeGroups)
}
