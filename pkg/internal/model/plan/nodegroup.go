package plan

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// The actions on node groups, besides Create, Delete, None and Blocked.
const (
	Grow   Action = "grow"
	Shrink Action = "shrink"
	// Empty deletes nothing. It sees that some nodes have ended empty.
	Empty Action = "empty"
)

// NodeGroupChange is the plan for one node group.
type NodeGroupChange struct {
	fleet.Ref
	// ID is empty for a group that is yet to be created.
	ID       string `json:"id,omitempty"`
	Action   Action `json:"action"`
	NodeType string `json:"nodeType"`
	// Nodes is how many the action buys or deletes, and SizeBefore how many the group has until then.
	Nodes      int               `json:"nodes"`
	SizeBefore int               `json:"sizeBefore"`
	NodeSize   fleet.Shape       `json:"nodeSize"`
	Overcommit bool              `json:"overcommit"`
	Policy     fleet.GroupPolicy `json:"maintenancePolicy"`
	// Template and SharedWith are set for a group that the plan creates.
	Template   *fleet.NodeTemplate `json:"template,omitempty"`
	SharedWith []string            `json:"sharedWith,omitempty"`
	// GPUType is set for a group that exists, and has GPUs.
	GPUType string `json:"gpuType,omitempty"`
	// ForLicenses is set if the group gets VMs whose licences are counted by its cores.
	ForLicenses bool `json:"forLicenses,omitempty"`
	// ForDrain is set if the nodes are bought for the VMs of others that are being emptied.
	ForDrain bool `json:"forDrain,omitempty"`
	// SpareNodes is how many of its fullest nodes the group was asked to be able to empty. LacksSpare is set if it could not empty one.
	SpareNodes int  `json:"spareNodes,omitempty"`
	LacksSpare bool `json:"lacksSpare,omitempty"`
	// Autoscaled groups grow by a higher minimum.
	Autoscaled bool `json:"autoscaled,omitempty"`
	// NodeNames are those to be deleted, or left empty.
	NodeNames []string `json:"nodeNames,omitempty"`
	// Drains is set if the plan moves VMs off those nodes first.
	Drains bool `json:"drains,omitempty"`
	// A deletion also takes a template that the run created, and gives an autoscaler back the minimum that the run raised.
	DeletesTemplate bool `json:"deletesTemplate,omitempty"`
	RestoredMinimum *int `json:"restoredMinimum,omitempty"`
	// The list price and the physical cores are 0 where they are not known.
	MonthlyPerNode   float64       `json:"monthlyPerNode,omitempty"`
	CoresPerNode     int           `json:"physicalCoresPerNode,omitempty"`
	AllowUnchecked   bool          `json:"allowUnchecked,omitempty"`
	IgnoreStoppedVMs bool          `json:"ignoreStoppedVms,omitempty"`
	Findings         diag.Findings `json:"findings"`
}

// ChangeOf begins the change of a group that exists, with no nodes yet.
func ChangeOf(group *fleet.NodeGroup, action Action) NodeGroupChange {
	return NodeGroupChange{
		Ref: group.Ref, ID: group.ID, Action: action, NodeType: group.NodeType, SizeBefore: len(group.Nodes), NodeSize: group.Size,
		Overcommit: group.Overcommit, GPUType: group.GPUType, Policy: group.Policy, Autoscaled: group.MaxNodes > 0,
		CoresPerNode: catalog.PhysicalCores(group.NodeType), Findings: diag.Findings{},
	}
}

// Link is the group's path.
func (c *NodeGroupChange) Link() fleet.Link { return c.ZonePlace().Collection("nodeGroups", c.Name) }

// Subject identifies the change in a journal. A drain's purchase has its own, since the emptying of the same group is an item too.
func (c *NodeGroupChange) Subject() string {
	if c.ForDrain {
		return string(c.Link()) + "/newNodes"
	}
	return string(c.Link())
}

// TemplateLink is the path of a new group's template.
func (c *NodeGroupChange) TemplateLink() fleet.Link {
	return c.RegionPlace().Collection("nodeTemplates", c.Template.Name)
}

func (c *NodeGroupChange) Item() Item {
	stage := NodeStage
	switch {
	case c.Action == Empty:
		stage = EmptyCheckStage
	case c.Drains:
		stage = DrainedStage
	}
	return Item{
		Kind: KindNodeGroup, Subject: c.Subject(), Project: c.Project, Location: c.Zone, Name: c.Name, Action: c.Action,
		Stage: stage, Findings: c.Findings,
	}
}

// Buys reports whether the action is one that adds nodes, or waits for some that are coming.
func (c *NodeGroupChange) Buys() bool { return c.Action == Create || c.Action == Grow }

// Target is the size that a purchase gives the group.
func (c *NodeGroupChange) Target() int { return c.SizeBefore + c.Nodes }

// Hardware is that of each node.
func (c *NodeGroupChange) Hardware() fleet.Hardware {
	hardware := fleet.Hardware{NodeType: c.NodeType, Overcommit: c.Overcommit, GPUType: c.GPUType, Size: c.NodeSize}
	if c.Template != nil {
		hardware.GPUType = c.Template.GPUType
	}
	return hardware
}

// Add records findings, and blocks the change if one of them says so.
func (c *NodeGroupChange) Add(findings ...diag.Finding) {
	c.Findings = append(slices.Clip(c.Findings), findings...)
	if c.Findings.Block() {
		c.Action = Blocked
	}
}

// Conflict says how a group, which is nil if there is none, is not one that the purchase can be made in; "" if it is.
func (c *NodeGroupChange) Conflict(group *fleet.NodeGroup) string {
	switch {
	case group == nil && c.ID == "":
		return ""
	case group == nil:
		return "it has been deleted"
	case c.ID == "" && (group.Template.Name() != c.Template.Name || group.Policy != c.Policy):
		return "someone has created it with another template or maintenance policy"
	case c.ID == "" && slices.ContainsFunc(c.SharedWith, group.IsWithheldFrom):
		return "someone has created it, and not shared it with " + text.List(c.SharedWith, 5)
	case c.ID != "" && group.ID != c.ID:
		return "it was deleted and created again"
	case len(group.Nodes) < c.SizeBefore:
		return fmt.Sprintf("it had %s, and has %d", text.Count(c.SizeBefore, "node"), len(group.Nodes))
	case len(group.Nodes) >= c.Target():
		return ""
	case c.Autoscaled != (group.MaxNodes > 0):
		return "its autoscaler has been turned on or off"
	case c.Autoscaled && group.MaxNodes < c.Target():
		return fmt.Sprintf("its autoscaler now allows only %s", text.Count(group.MaxNodes, "node"))
	}
	return ""
}

// ConflictFinding blocks a purchase in a group that has changed.
func (c *NodeGroupChange) ConflictFinding(conflict string) diag.Finding {
	return diag.Finding{Code: diag.Drift, Severity: diag.Blocker, Message: "Group " + c.Name + " has changed: " + conflict + ".", Remedy: "Plan again."}
}

// Price is what so many of the group's nodes cost, in words.
func (c *NodeGroupChange) Price(nodes int) string {
	if c.MonthlyPerNode == 0 {
		return "a price that is not known"
	}
	return text.Dollars(c.MonthlyPerNode*float64(nodes)) + " a month"
}

// Fixed lists what cannot be changed once the group has been created.
func (c *NodeGroupChange) Fixed() []string {
	fixed := []string{"node type " + c.NodeType, "no overcommit", "maintenance policy " + string(c.Policy)}
	if c.Overcommit {
		fixed[1] = "overcommit"
	}
	if t := c.Template; t != nil && t.GPUs > 0 {
		fixed = append(fixed, fmt.Sprintf("%d %s a node", t.GPUs, t.GPUType))
	}
	if t := c.Template; t != nil && t.LocalSSDs > 0 {
		fixed = append(fixed, text.Count(t.LocalSSDs, "local SSD")+" a node")
	}
	return fixed
}

// NodesToBuy sums the purchases that are not blocked.
func (p *Plan) NodesToBuy() (nodes int) {
	for i := range p.NodeGroups {
		if p.NodeGroups[i].Buys() {
			nodes += p.NodeGroups[i].Nodes
		}
	}
	return nodes
}

// PacedMoves is Moves without the node groups, since a pace's percentages are not of those.
func (p *Plan) PacedMoves() int {
	moves := p.Moves()
	for i := range p.NodeGroups {
		if p.NodeGroups[i].Action.Moves() {
			moves--
		}
	}
	return moves
}

// Permission is what the change needs on its node group.
func (c *NodeGroupChange) Permission() fleet.Permission {
	switch {
	case c.Action == Create:
		return fleet.MayCreateGroup
	case c.Action == Delete:
		return fleet.MayDeleteGroup
	case c.Action == Shrink:
		return fleet.MayDeleteNodes
	case c.Autoscaled:
		return fleet.MayUpdateGroup
	}
	return fleet.MayAddNodes
}
