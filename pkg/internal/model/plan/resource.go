package plan

import (
	"encoding/json"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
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
	// Restore gives back what an earlier attempt borrowed, and touches nothing that is running.
	Restore Action = "restore"
)

// Resource is the plan for an instance template, a managed group or a node pool.
type Resource struct {
	Kind Kind `json:"-"`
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
	Stage       int            `json:"stage,omitempty"`
	// Adopted marks a resource whose move an earlier attempt has begun.
	Adopted bool `json:"adopted,omitempty"`
	// Copy names the template or pool that has the new settings.
	Copy string `json:"copy,omitempty"`
	// CopyNamed is set if the user chose that name.
	CopyNamed bool `json:"copyNamed,omitempty"`
	// Template is the one that is copied.
	Template           fleet.Link    `json:"template,omitempty"`
	TemplateID         string        `json:"templateId,omitempty"`
	Group              *GroupChange  `json:"group,omitempty"`
	Pool               *PoolChange   `json:"pool,omitempty"`
	NoAutomaticRestart bool          `json:"noAutomaticRestart,omitempty"`
	TerraformAddress   string        `json:"terraformAddress,omitempty"`
	Findings           diag.Findings `json:"findings"`
}

func (r *Resource) Place() fleet.Place { return fleet.Place{Project: r.Project, Location: r.Location} }

// CopyLink is the path of the copied template.
func (r *Resource) CopyLink() fleet.Link { return r.Template.Sibling(r.Copy) }

// Add records findings, each once.
func (r *Resource) Add(findings ...diag.Finding) {
	for _, f := range findings {
		if !r.Findings.Contains(f) {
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

// Clone copies a resource, so that planning it again leaves the original as it is.
func (r *Resource) Clone() Resource {
	clone := *r
	clone.Findings = slices.Clone(r.Findings)
	if r.Group != nil {
		clone.Group = new(*r.Group)
	}
	if r.Pool != nil {
		clone.Pool = new(*r.Pool)
	}
	return clone
}
