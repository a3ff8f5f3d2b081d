// Package plan owns the plan document and its file format, and the requests from which plans are made.
package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Plan says what a run would do. It holds no time or caller, so the same fleet
// and request give the same digest.
type Plan struct {
	SchemaVersion int    `json:"schemaVersion"`
	Kind          string `json:"kind"`
	Digest        string `json:"digest"`
	Endpoint      string `json:"endpoint"`
	Reason        string `json:"reason,omitempty"`
	Pace          Pace   `json:"pace"`
	Hooks         Hooks  `json:"hooks,omitzero"`
	// Instances are in the order in which they start.
	Instances         []Entry    `json:"instances"`
	InstanceTemplates []Resource `json:"instanceTemplates,omitempty"`
	InstanceGroups    []Resource `json:"instanceGroups,omitempty"`
	NodePools         []Resource `json:"nodePools,omitempty"`
	// NodeGroups are those whose nodes are bought or deleted, and Cost is set if any are.
	NodeGroups []NodeGroupChange `json:"nodeGroups,omitempty"`
	Cost       *Cost             `json:"cost,omitempty"`
	// Drain is set by `nodes drain` and `nodes consolidate`.
	Drain *Drain `json:"drain,omitempty"`
	// Sets are those of partners that the plan's VMs are in.
	Sets Sets `json:"partnerSets,omitempty"`
	// StoredHAGroups is where formats 1 and 2 have them. It is empty once such a plan has been read.
	StoredHAGroups map[string][]fleet.Ref `json:"haGroups,omitempty"`
	// SpreadsOnRequest marks a plan from those formats. It was approved when only --ha-spread kept partners apart.
	SpreadsOnRequest bool `json:"spreadsOnRequest,omitempty"`
	// PartnersOnNodes lets the report of a run tell when a VM has joined one of them.
	PartnersOnNodes []PartnerOnNode `json:"partnersOnNodes,omitempty"`
	// TerraformSiblings are the VMs that were not selected, and share a Terraform block with one that was.
	TerraformSiblings []Sibling  `json:"terraformSiblings,omitempty"`
	Nodes             []NodeLoad `json:"nodes,omitempty"`
	Estimate          Estimate   `json:"estimate,omitzero"`
	// AuditAfterwards is nil for a plan that is refused, is not about VMs or their nodes, or undoes another.
	AuditAfterwards *AuditForecast `json:"auditAfterwards,omitempty"`
	// LaterStarts are those that the moves have to leave room for. They are not saved, since a plan is made afresh before it runs.
	LaterStarts []LaterStart `json:"-"`
}

// LaterStart is room that is spoken for, with the groups that could give it.
type LaterStart struct {
	fleet.LaterStart
	Groups []fleet.Ref
}

// Hooks records which hooks were given, never their text.
type Hooks struct {
	PreStop     bool `json:"preStop,omitempty"`
	HealthCheck bool `json:"healthCheck,omitempty"`
	PostMove    bool `json:"postMove,omitempty"`
}

// Or says which hooks either has.
func (h Hooks) Or(other Hooks) Hooks {
	return Hooks{PreStop: h.PreStop || other.PreStop, HealthCheck: h.HealthCheck || other.HealthCheck, PostMove: h.PostMove || other.PostMove}
}

// Action is what a plan does with a VM.
type Action string

const (
	Restart Action = "restart"
	Live    Action = "live"
	Offline Action = "offline"
	None    Action = "none"
	Blocked Action = "blocked"
	// Label is the item of a VM whose entry has None, and a label to change. No file has it.
	Label Action = "label"
)

// Moves reports whether the action writes.
func (a Action) Moves() bool { return a != None && a != Blocked }

// NodeLocation is the node on which a VM was seen.
type NodeLocation struct {
	NodeGroup string `json:"currentNodeGroup,omitempty"`
	Node      string `json:"currentNode,omitempty"`
	ServerID  string `json:"serverId,omitempty"`
}

func At(residence fleet.Residence) NodeLocation {
	return NodeLocation{NodeGroup: residence.Group.Name, Node: residence.Node, ServerID: residence.ServerID}
}

// Entry is the plan for one VM.
type Entry struct {
	fleet.Ref
	ID     string `json:"id,omitempty"`
	Action Action `json:"action"`
	// Status is the power state that the VM had, and must have afterwards.
	Status fleet.Status `json:"status,omitempty"`
	fleet.Traits
	NodeLocation
	Before      fleet.Settings     `json:"before"`
	After       fleet.Settings     `json:"after"`
	ExternalIPs []fleet.ExternalIP `json:"externalIps,omitempty"`
	// Eviction is set for a VM that is to leave its node.
	Eviction *Eviction `json:"departure,omitempty"`
	// Reserve lists the ephemeral addresses to make static before the stop.
	Reserve []Promotion `json:"reserve,omitempty"`
	Want    Want        `json:"request"`
	Stage   int         `json:"stage,omitempty"`
	Wave    string      `json:"wave,omitempty"`
	// WaveRank is the place, from 1, of a wave whose spelling does not give that, such as a date.
	WaveRank int `json:"waveRank,omitempty"`
	// HAGroup names the set of partners that the user has declared. PartnerSets has that and any others.
	HAGroup     string      `json:"haGroup,omitempty"`
	PartnerSets PartnerSets `json:"partnerSets,omitempty"`
	// Side is known only while affinities are being chosen.
	Side Side `json:"-"`
	// Relabel is set if the HA group is to be remembered on the VM, or forgotten. That follows its move, if it has one.
	Relabel *Relabelling `json:"haGroupLabel,omitempty"`
	// Position is the VM's place in the order that the user gave.
	Position int `json:"position"`
	// Adopted marks a VM on which an earlier attempt has already worked.
	Adopted bool `json:"adopted,omitempty"`
	// Down marks an adopted VM that this earlier attempt left stopped.
	Down             bool   `json:"down,omitempty"`
	Room             Room   `json:"room,omitzero"`
	TerraformAddress string `json:"terraformAddress,omitempty"`
	// NoAutomaticRestart is never changed, but a Terraform block has to state it.
	NoAutomaticRestart bool    `json:"noAutomaticRestart,omitempty"`
	GracefulSeconds    int     `json:"gracefulShutdownSeconds,omitempty"`
	DowntimeEstimate   float64 `json:"estimatedDowntimeSeconds,omitempty"`
	// ExpectedStart is when, in seconds into the run, the VM is stopped or otherwise changed. It is nil if it does not move.
	ExpectedStart *float64 `json:"expectedStartSeconds,omitempty"`
	// ExpectedReady is how many seconds after that its checks pass.
	ExpectedReady float64       `json:"expectedReadySeconds,omitempty"`
	Findings      diag.Findings `json:"findings"`
}

// Stops reports whether carrying out the entry takes a running VM down.
func (e *Entry) Stops() bool { return e.Action == Restart && !e.Down }

// OnlyRelabels reports whether the VM stays as it is, but for the label of its HA group.
func (e *Entry) OnlyRelabels() bool { return e.Action == None && e.Relabel != nil }

// IsSpread reports whether the entry's affinities have to keep its VM apart from partners. A drain's pins do that in its own way.
func (e *Entry) IsSpread() bool { return e.Eviction == nil && e.PartnerSets.AnyApart() }

// Converts reports whether the machine type is one of the settings that the entry changes.
func (e *Entry) Converts() bool { return e.After.Type != "" }

// LabelledEntry is an entry of a listing. A plan keeps no labels, since they do not bear on a move.
type LabelledEntry struct {
	Entry
	Labels map[string]string `json:"labels,omitempty"`
	// Licenses are those of its disks, as paths.
	Licenses []fleet.Link `json:"licenses,omitempty"`
}

// Expected gives the settings that the VM has once the plan has been carried out.
func (e *Entry) Expected() fleet.Settings {
	if e.Action == Blocked {
		return e.Before
	}
	return e.After
}

// LaterStart is the room that the VM will need on its target.
func (e *Entry) LaterStart(kind fleet.LaterStartKind) fleet.LaterStart {
	return fleet.LaterStart{
		Ref: e.Ref, Kind: kind, Shape: e.Room.Shape, MachineType: cmp.Or(e.After.Type, e.MachineType), Affinities: e.After.Affinities,
		Before: e.Before.Affinities,
	}
}

// DeferredStarts gives the room that the VMs which are waiting for their waves will need.
func (p *Plan) DeferredStarts(isWaiting func(subject string) bool) (laterStarts []fleet.LaterStart) {
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() && e.After.SoleTenant() && isWaiting(e.String()) {
			laterStarts = append(laterStarts, e.LaterStart(fleet.ForDeferredWave))
		}
	}
	return laterStarts
}

// Grace is how long the guest may delay a stop.
func (e *Entry) Grace() time.Duration { return time.Duration(e.GracefulSeconds) * time.Second }

// DiscardLocalSSD is what a stop has to say of local SSD; nil for a VM that has none.
func (e *Entry) DiscardLocalSSD() *bool {
	if e.LocalSSDs == 0 {
		return nil
	}
	return e.Want.DiscardLocalSSD
}

// Add records findings, and blocks the entry if one of them says so.
func (e *Entry) Add(findings ...diag.Finding) {
	e.Findings = append(e.Findings, findings...)
	if e.Findings.Block() {
		// How it could have moved is beside the point.
		e.Action, e.Findings = Blocked, slices.DeleteFunc(e.Findings, func(f diag.Finding) bool { return f.Code == diag.LivePossible || f.Code == diag.LiveMove })
	}
}

// Approved is the entry's request without consent to losses that it did not show.
func (e *Entry) Approved() Want {
	want := e.Want
	want.Consent = want.ForShown(e.Findings)
	if !e.Findings.Has(diag.LocalSSD) {
		want.DiscardLocalSSD = nil
	}
	if !e.Findings.Has(diag.EphemeralIP) && !e.Findings.Has(diag.Unchecked) {
		want.EphemeralIP = ""
	}
	return want
}

// Promotion is an ephemeral address and the name under which it becomes static.
type Promotion struct {
	Name string `json:"name"`
	fleet.ExternalIP
}

// Room is the node capacity that a VM needs.
type Room struct {
	Shape fleet.Shape `json:"shape,omitzero"`
	// Groups are those that would take the VM.
	Groups []fleet.Ref `json:"groups,omitempty"`
	// Home is the group that the VM leaves, and returns to if its move fails.
	Home      fleet.Ref   `json:"home,omitzero"`
	HomeShape fleet.Shape `json:"homeShape,omitzero"`
	// OtherHomes are the groups besides Home that its old affinities match, and that it may land in instead.
	OtherHomes []fleet.Ref `json:"otherHomes,omitempty"`
	// Node is where best fit is expected to put the VM. It is not a pin.
	Node string `json:"expectedNode,omitempty"`
	// NewNode takes its place for a node that is yet to be bought, whose name is made up.
	NewNode string `json:"-"`
	// Batch numbers the VMs whose starts may overtake each other on tight nodes.
	Batch int `json:"batch,omitempty"`
	// LicensedNodes had the VM's own licences when it was planned. A server keeps those when its VMs leave.
	LicensedNodes []string `json:"licensedNodes,omitempty"`
}

// Homes lists the groups in which the VM may land on its way back.
func (r Room) Homes() []fleet.Ref {
	if r.Home == (fleet.Ref{}) {
		return nil
	}
	return append([]fleet.Ref{r.Home}, r.OtherHomes...)
}

// NodeLoad is a node's use before and after the plan.
type NodeLoad struct {
	Group  fleet.Ref   `json:"group"`
	Name   string      `json:"name"`
	Size   fleet.Shape `json:"size"`
	Before fleet.Shape `json:"before"`
	After  fleet.Shape `json:"after"`
}

// Count counts the entries with any of the actions.
func (p *Plan) Count(actions ...Action) int {
	n := 0
	for _, item := range p.Items() {
		if slices.Contains(actions, item.Action) {
			n++
		}
	}
	return n
}

// Moves counts the entries that write.
func (p *Plan) Moves() int { return len(p.Moving()) }

// Moving lists the subjects of the entries that write.
func (p *Plan) Moving() (subjects []string) {
	for _, item := range p.Items() {
		if item.Action.Moves() {
			subjects = append(subjects, item.Subject)
		}
	}
	return subjects
}

func (p *Plan) VMs() []fleet.Ref {
	refs := make([]fleet.Ref, len(p.Instances))
	for i := range p.Instances {
		refs[i] = p.Instances[i].Ref
	}
	return refs
}

// Stops counts the running VMs that the plan takes down.
func (p *Plan) Stops() int {
	n := 0
	for i := range p.Instances {
		if p.Instances[i].Stops() {
			n++
		}
	}
	return n
}

// Refused reports whether blocked entries keep the whole plan from running.
func (p *Plan) Refused() bool { return p.Count(Blocked) > 0 && !p.Pace.SkipBlocked }

// Projects lists the projects of the plan's resources.
func (p *Plan) Projects() []string {
	var projects []string
	for _, item := range p.Items() {
		projects = append(projects, item.Project)
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

func (p *Plan) EntriesByRef() map[fleet.Ref]*Entry {
	entries := make(map[fleet.Ref]*Entry, len(p.Instances))
	for i := range p.Instances {
		entries[p.Instances[i].Ref] = &p.Instances[i]
	}
	return entries
}
