// Package plan owns the plan document, its file format and the finding codes.
package plan

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// SchemaVersion is the format of the plans, journals and JSON that this build writes.
const SchemaVersion = 1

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
	Instances []Entry `json:"instances"`
	// A plan has VMs, or else one of these.
	InstanceTemplates []Resource `json:"instanceTemplates,omitempty"`
	InstanceGroups    []Resource `json:"instanceGroups,omitempty"`
	NodePools         []Resource `json:"nodePools,omitempty"`
	// HAGroups lists every member of each group, selected or not.
	HAGroups map[string][]fleet.Ref `json:"haGroups,omitempty"`
	Nodes    []NodeLoad             `json:"nodes,omitempty"`
	Estimate Estimate               `json:"estimate,omitzero"`
}

// Hooks records which hooks were given, never their text.
type Hooks struct {
	PreStop     bool `json:"preStop,omitempty"`
	HealthCheck bool `json:"healthCheck,omitempty"`
}

// Or says which hooks either has.
func (h Hooks) Or(other Hooks) Hooks {
	return Hooks{PreStop: h.PreStop || other.PreStop, HealthCheck: h.HealthCheck || other.HealthCheck}
}

// Item is what the entries of every kind have in common.
type Item struct {
	// Subject identifies the resource in a journal.
	Subject                 string
	Project, Location, Name string
	Action                  Action
	Adopted                 bool
	Findings                Findings
}

// Items lists the plan's entries of every kind.
func (p *Plan) Items() []Item {
	if r := p.Resource(); r != nil {
		return []Item{{Subject: string(r.Link), Project: r.Project, Location: r.Location, Name: r.Name, Action: r.Action, Findings: r.Findings}}
	}
	items := make([]Item, len(p.Instances))
	for i := range p.Instances {
		e := &p.Instances[i]
		items[i] = Item{Subject: e.String(), Project: e.Project, Location: e.Zone, Name: e.Name, Action: e.Action, Adopted: e.Adopted, Findings: e.Findings}
	}
	return items
}

// Action is what a plan does with a VM.
type Action string

// The actions.
const (
	Restart Action = "restart"
	Live    Action = "live"
	Offline Action = "offline"
	None    Action = "none"
	Blocked Action = "blocked"
)

// Moves reports whether the action writes.
func (a Action) Moves() bool { return a != None && a != Blocked }

// Whereabouts is the node on which a VM was seen.
type Whereabouts struct {
	NodeGroup string `json:"currentNodeGroup,omitempty"`
	Node      string `json:"currentNode,omitempty"`
	ServerID  string `json:"serverId,omitempty"`
}

// At converts a seat.
func At(seat fleet.Seat) Whereabouts {
	return Whereabouts{NodeGroup: seat.Group.Name, Node: seat.Node, ServerID: seat.ServerID}
}

// Entry is the plan for one VM.
type Entry struct {
	fleet.Ref
	ID     string `json:"id,omitempty"`
	Action Action `json:"action"`
	// Status is the power state that the VM had, and must have afterwards.
	Status fleet.Status `json:"status,omitempty"`
	fleet.Traits
	Whereabouts
	Before      fleet.Settings     `json:"before"`
	After       fleet.Settings     `json:"after"`
	ExternalIPs []fleet.ExternalIP `json:"externalIps,omitempty"`
	// Reserve lists the ephemeral addresses to make static before the stop.
	Reserve []Promotion `json:"reserve,omitempty"`
	Want    Want        `json:"request"`
	Wave    string      `json:"wave,omitempty"`
	HAGroup string      `json:"haGroup,omitempty"`
	// Position is the VM's place in the order that the user gave.
	Position int `json:"position"`
	// Adopted marks a VM on which an earlier attempt has already worked.
	Adopted bool `json:"adopted,omitempty"`
	// Down marks an adopted VM that this earlier attempt left stopped.
	Down             bool   `json:"down,omitempty"`
	Room             Room   `json:"room,omitzero"`
	TerraformAddress string `json:"terraformAddress,omitempty"`
	// NoAutomaticRestart is never changed, but a Terraform block has to state it.
	NoAutomaticRestart bool     `json:"noAutomaticRestart,omitempty"`
	GracefulSeconds    int      `json:"gracefulShutdownSeconds,omitempty"`
	DowntimeEstimate   float64  `json:"estimatedDowntimeSeconds,omitempty"`
	Findings           Findings `json:"findings"`
}

// Stops reports whether carrying out the entry takes a running VM down.
func (e *Entry) Stops() bool { return e.Action == Restart && !e.Down }

// Add records findings, and blocks the entry if one of them says so.
func (e *Entry) Add(findings ...Finding) {
	e.Findings = append(e.Findings, findings...)
	if e.Findings.Block() {
		// How it could have moved is beside the point.
		e.Action, e.Findings = Blocked, slices.DeleteFunc(e.Findings, func(f Finding) bool { return f.Code == LivePossible || f.Code == LiveMove })
	}
}

// Approved is the entry's request without consent to losses that it did not show.
func (e *Entry) Approved() Want {
	want := e.Want
	if !e.Findings.Has(LocalSSD) {
		want.DiscardLocalSSD = nil
	}
	if !e.Findings.Has(EphemeralIP) && !e.Findings.Has(Unchecked) {
		want.EphemeralIP = ""
	}
	return want
}

// Promotion is an ephemeral address and the name under which it becomes static.
type Promotion struct {
	Name string `json:"name"`
	fleet.ExternalIP
}

// Room is a VM's claim on node capacity.
type Room struct {
	Shape fleet.Shape `json:"shape,omitzero"`
	// Groups are those that would take the VM.
	Groups []fleet.Ref `json:"groups,omitempty"`
	// Home is the group that the VM leaves, and returns to if its move fails.
	Home      fleet.Ref   `json:"home,omitzero"`
	HomeShape fleet.Shape `json:"homeShape,omitzero"`
	// Node is where best fit is expected to put the VM. It is not a pin.
	Node string `json:"expectedNode,omitempty"`
	// Batch numbers the VMs whose starts may overtake each other on tight nodes.
	Batch int `json:"batch,omitempty"`
}

// NodeLoad is a node's use before and after the plan.
type NodeLoad struct {
	Group  fleet.Ref   `json:"group"`
	Name   string      `json:"name"`
	Size   fleet.Shape `json:"size"`
	Before fleet.Shape `json:"before"`
	After  fleet.Shape `json:"after"`
}

// Estimate is how long a run is expected to take.
type Estimate struct {
	Seconds float64 `json:"seconds"`
	// WiderSeconds is the estimate at WiderParallel, where that would be faster.
	WiderParallel int     `json:"widerParallel,omitempty"`
	WiderSeconds  float64 `json:"widerSeconds,omitempty"`
	Assumptions   string  `json:"assumptions,omitempty"`
}

// The step times that estimates assume until a run has measured its own.
const (
	AssumedStop     = 60 * time.Second
	AssumedSchedule = 2 * time.Second
	AssumedStart    = 25 * time.Second
	AssumedLive     = 60 * time.Second
)

// AssumedDuration is how long the entry is expected to take.
func (e *Entry) AssumedDuration() time.Duration {
	switch {
	case e.Stops():
		return time.Duration(e.GracefulSeconds)*time.Second + AssumedStop + AssumedSchedule + AssumedStart
	case e.Action == Restart:
		return AssumedSchedule + AssumedStart
	case e.Action == Live:
		return AssumedLive
	case e.Action == Offline:
		return AssumedSchedule
	}
	return 0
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

// Down lists the VMs that an earlier attempt left stopped, and that the plan starts.
func (p *Plan) Down() (refs []fleet.Ref) {
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Down && e.Action.Moves() {
			refs = append(refs, e.Ref)
		}
	}
	return refs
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
