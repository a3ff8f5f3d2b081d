package plan

import (
	"encoding/json"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// The actions on templates, managed groups and node pools, besides None and Blocked.
const (
	// Create makes a template or a pool, and touches nothing that is running.
	Create Action = "create"
	// Repoint changes a group's template, and touches no member.
	Repoint Action = "repoint"
	// Replace replaces a group's members, or drains a pool into another.
	Replace Action = "replace"
	Delete  Action = "delete"
)

// Resource is the plan for an instance template, a managed group or a node pool.
type Resource struct {
	// Link is the resource's path, and its subject in a journal.
	Link    fleet.Link `json:"link"`
	Project string     `json:"project"`
	// Location is a zone or a region, and empty for a global template.
	Location    string         `json:"location,omitempty"`
	Name        string         `json:"name"`
	ID          string         `json:"id,omitempty"`
	Action      Action         `json:"action"`
	MachineType string         `json:"machineType,omitempty"`
	Before      fleet.Settings `json:"before"`
	After       fleet.Settings `json:"after"`
	Want        Want           `json:"request"`
	// Copy names the template or pool that has the new settings.
	Copy string `json:"copy,omitempty"`
	// CopyNamed is set if the user chose that name.
	CopyNamed bool `json:"copyNamed,omitempty"`
	// Template is the one that is copied.
	Template           fleet.Link   `json:"template,omitempty"`
	TemplateID         string       `json:"templateId,omitempty"`
	Group              *GroupChange `json:"group,omitempty"`
	Pool               *PoolChange  `json:"pool,omitempty"`
	NoAutomaticRestart bool         `json:"noAutomaticRestart,omitempty"`
	TerraformAddress   string       `json:"terraformAddress,omitempty"`
	Findings           Findings     `json:"findings"`
}

// Place is the resource's project and location.
func (r *Resource) Place() fleet.Place { return fleet.Place{Project: r.Project, Location: r.Location} }

// CopyLink is the path of the copied template.
func (r *Resource) CopyLink() fleet.Link { return r.Template.Sibling(r.Copy) }

// Add records findings, each once.
func (r *Resource) Add(findings ...Finding) {
	for _, f := range findings {
		if !slices.Contains(r.Findings, f) {
			r.Findings = append(r.Findings, f)
		}
	}
}

// Rollout is what happens to a managed group's members.
type Rollout string

// The values of --rollout.
const (
	RolloutReplace Rollout = "replace"
	RolloutNone    Rollout = "none"
)

// GroupChange is what only a managed group's plan has.
type GroupChange struct {
	Rollout  Rollout `json:"rollout"`
	Size     int     `json:"size"`
	Stateful bool    `json:"stateful,omitempty"`
	// UpdatePolicy is the group's own, to be restored after the roll.
	UpdatePolicy json.RawMessage `json:"updatePolicy,omitempty"`
}

// PoolChange is what only a node pool's plan has.
type PoolChange struct {
	Cluster string `json:"cluster"`
	// Size is the number of nodes in each zone.
	Size        int    `json:"size"`
	Retire      bool   `json:"retire,omitempty"`
	SkipDrain   bool   `json:"skipDrain,omitempty"`
	KubeContext string `json:"kubeContext,omitempty"`
	// Autoscaling is the old pool's own; absent if it was off.
	Autoscaling json.RawMessage `json:"autoscaling,omitempty"`
	// Cordoned lists the nodes that were cordoned already, and stay so in a rollback.
	Cordoned []string `json:"cordoned,omitempty"`
}

// Resource returns the plan's template, group or pool; nil in a plan of VMs.
func (p *Plan) Resource() *Resource {
	for _, resources := range [][]Resource{p.InstanceTemplates, p.InstanceGroups, p.NodePools} {
		if len(resources) > 0 {
			return &resources[0]
		}
	}
	return nil
}

// With returns the plan with the resource as its only entry, blocked if a finding says so.
func (p Plan) With(r Resource, nodes []NodeLoad) *Plan {
	if r.Findings.Block() {
		r.Action = Blocked
	}
	p.Instances, p.InstanceTemplates, p.InstanceGroups, p.NodePools, p.Nodes = []Entry{}, nil, nil, nil, nodes
	switch {
	case r.Pool != nil:
		p.NodePools = []Resource{r}
	case r.Group != nil:
		p.InstanceGroups = []Resource{r}
	default:
		p.InstanceTemplates = []Resource{r}
	}
	return &p
}
