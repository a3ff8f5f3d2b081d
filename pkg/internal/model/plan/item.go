package plan

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

type Kind string

const (
	KindVM           Kind = "VM"
	KindTemplate     Kind = "template"
	KindManagedGroup Kind = "managed group"
	KindPool         Kind = "pool"
	KindNodeGroup    Kind = "node group"
)

// vocabulary is what plans and journals may say about items of one kind.
type vocabulary struct {
	actions []Action
	steps   []Step
}

var vocabularies = map[Kind]vocabulary{
	KindVM: {
		[]Action{Restart, Live, Offline, Label},
		[]Step{Reserve, Stop, SetPlatform, SetMachineType, SetScheduling, Start, MoveLive, SetLabels},
	},
	KindTemplate:     {[]Action{Create}, []Step{CopyTemplate}},
	KindManagedGroup: {[]Action{Repoint, Replace, Restore}, []Step{CopyTemplate, BeginRoll, RecreateMember, RestorePolicy}},
	KindPool:         {[]Action{Create, Replace, Delete, Restore}, []Step{CreatePool, SetAutoscaling, Cordon, Uncordon, DrainNode, DeletePool}},
	KindNodeGroup: {
		[]Action{Create, Grow, Shrink, Delete, Empty},
		[]Step{CreateNodeTemplate, CreateNodeGroup, AddNodes, SetMinNodes, DeleteNodes, DeleteNodeGroup, DeleteNodeTemplate},
	},
}

// HasAction reports whether this build can carry out the action on items of the kind.
func (k Kind) HasAction(action Action) bool {
	return !action.Moves() || slices.Contains(vocabularies[k].actions, action)
}

// HasStep reports whether this build knows the step for items of the kind.
func (k Kind) HasStep(step Step) bool { return slices.Contains(vocabularies[k].steps, step) }

// Item is what the entries of every kind have in common.
type Item struct {
	Kind Kind
	// Subject identifies the item in a journal.
	Subject                 string
	Project, Location, Name string
	Action                  Action
	// Stage orders items that depend on each other: a stage begins once those before it have ended well.
	Stage int
	// Only VMs have a wave, partners and a position.
	Wave        string
	PartnerSets PartnerSets
	Position    int
	Adopted     bool
	Findings    diag.Findings
}

// ItemAction is what a run does with the VM. It is the entry's action, or Label.
func (e *Entry) ItemAction() Action {
	if e.OnlyRelabels() {
		return Label
	}
	return e.Action
}

func (e *Entry) Item() Item {
	return Item{
		Kind: KindVM, Subject: e.String(), Project: e.Project, Location: e.Zone, Name: e.Name, Action: e.ItemAction(),
		Stage: e.Stage, Wave: e.Wave, PartnerSets: e.PartnerSets, Position: e.Position, Adopted: e.Adopted, Findings: e.Findings,
	}
}

func (r *Resource) Item() Item {
	return Item{
		Kind: r.Kind, Subject: string(r.Link), Project: r.Project, Location: r.Location, Name: r.Name, Action: r.Action,
		Stage: r.Stage, Adopted: r.Adopted, Findings: r.Findings,
	}
}

// Items lists the plan's items of every kind.
func (p *Plan) Items() []Item {
	resources := p.Resources()
	items := make([]Item, 0, len(p.NodeGroups)+len(resources)+len(p.Instances))
	for i := range p.NodeGroups {
		items = append(items, p.NodeGroups[i].Item())
	}
	for _, r := range resources {
		items = append(items, r.Item())
	}
	for i := range p.Instances {
		items = append(items, p.Instances[i].Item())
	}
	return items
}

// Ref is that of an item that is a VM.
func (item Item) Ref() fleet.Ref {
	return fleet.Ref{Project: item.Project, Zone: item.Location, Name: item.Name}
}

// InService reports whether the item is a running VM that moves.
func (item Item) InService() bool { return item.Action == Restart || item.Action == Live }

// Label is the item's name in a message. Node groups in several zones have one name.
func (item Item) Label() string {
	if item.Kind == KindNodeGroup {
		return "group " + item.Location + "/" + item.Name
	}
	return item.Name
}

// NeedsPartners reports whether the item's move takes a VM with partners out of service, or may.
func (item Item) NeedsPartners() bool { return len(item.PartnerSets) > 0 && item.InService() }

// resourceKinds are the kinds that are not VMs, in the order of their lists.
var resourceKinds = []Kind{KindTemplate, KindManagedGroup, KindPool}

// listOf is the plan's list for a kind. In a file, that list is what says an item's kind.
func (p *Plan) listOf(kind Kind) *[]Resource {
	switch kind {
	case KindTemplate:
		return &p.InstanceTemplates
	case KindManagedGroup:
		return &p.InstanceGroups
	case KindPool:
		return &p.NodePools
	}
	panic(fmt.Sprintf("a plan has no list of kind %q", kind))
}

// Resources lists the plan's templates, managed groups and pools.
func (p *Plan) Resources() []*Resource {
	var resources []*Resource
	for _, kind := range resourceKinds {
		list := *p.listOf(kind)
		for i := range list {
			resources = append(resources, &list[i])
		}
	}
	return resources
}

// AddResource adds a resource to the plan, blocked if a finding says so.
func (p *Plan) AddResource(r Resource, nodes []NodeLoad) {
	if r.Findings.Block() {
		r.Action = Blocked
	}
	list := p.listOf(r.Kind)
	*list, p.Nodes = append(*list, r), append(p.Nodes, nodes...)
}

// Header is a plan with the same settings, and no items.
func (p *Plan) Header() *Plan {
	return &Plan{
		Endpoint: p.Endpoint, Reason: p.Reason, Pace: p.Pace, Hooks: p.Hooks, Drain: p.Drain,
		Sets: p.Sets, SpreadsOnRequest: p.SpreadsOnRequest, PartnersOnNodes: p.PartnersOnNodes,
		TerraformSiblings: p.TerraformSiblings, Instances: []Entry{},
	}
}

// Only is a copy of the plan with the items that are wanted.
func (p *Plan) Only(wanted func(Item) bool) *Plan {
	part := p.Header()
	for i := range p.Instances {
		if wanted(p.Instances[i].Item()) {
			part.Instances = append(part.Instances, p.Instances[i])
		}
	}
	for _, r := range p.Resources() {
		if wanted(r.Item()) {
			part.AddResource(r.Clone(), nil)
		}
	}
	part.NodeGroups = slices.DeleteFunc(slices.Clone(p.NodeGroups), func(c NodeGroupChange) bool { return !wanted(c.Item()) })
	part.Cost = p.Cost
	return part
}

// Check is what verify found of one item.
type Check struct {
	NodeLocation
	Findings diag.Findings
	// Stranded is set for a VM that the run left down or unknown, and that is still not running.
	Stranded bool
	// IsDown is set for a VM that ran before the run and does not now, whoever stopped it.
	IsDown bool
}

// CheckOf is the check of an item that differs in one way, or with "" in none.
func CheckOf(name, difference string) Check {
	if difference == "" {
		return Check{}
	}
	return Check{Findings: diag.Findings{{Code: diag.Drift, Severity: diag.Blocker, Message: name + " is not as asked: " + difference + "."}}}
}

// Differs reports whether the item is not as the run left it. A note is about what no run can hold still.
func (c Check) Differs() bool {
	return slices.ContainsFunc(c.Findings, func(f diag.Finding) bool { return f.Severity != diag.Note })
}

// The stages put new nodes before the VMs that need them, and drained nodes after the VMs that leave them.
const NodeStage, VMStage, DrainedStage = 0, 1, 2

// The clean-up stages follow all others, even after failures. The items of each are checked afresh when it begins.
const (
	// UnpinStage follows the deletion of nodes. Taking a pin off may move its VM again, but not to a node that has gone.
	UnpinStage = 100 + iota
	// EmptyCheckStage reads whether the nodes that still stand have ended empty.
	EmptyCheckStage
)

// CleanUpStages lists them in order.
var CleanUpStages = []int{UnpinStage, EmptyCheckStage}

// CleansUp reports whether the item is of a clean-up stage.
func (item Item) CleansUp() bool { return slices.Contains(CleanUpStages, item.Stage) }

// CleanUpItem is an item of a clean-up stage.
type CleanUpItem struct {
	Item
	// FollowsMove is set if it is needed only once its VM's move has put the pin on.
	FollowsMove bool
}

// CleanUp lists the items of a clean-up stage. The unpinning of a VM has the subject of its
// move, since the journal has to see all that is done to one VM in order.
func (p *Plan) CleanUp(stage int) (items []CleanUpItem) {
	for i := range p.Instances {
		if unpin := p.Instances[i].Unpin(); unpin != nil {
			items = append(items, CleanUpItem{Item: unpin.Item(), FollowsMove: !p.Instances[i].OnlyUnpins()})
		}
	}
	for i := range p.NodeGroups {
		items = append(items, CleanUpItem{Item: p.NodeGroups[i].Item()})
	}
	return slices.DeleteFunc(items, func(item CleanUpItem) bool { return item.Stage != stage })
}
