package fleet

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// GroupPolicy is a node group's maintenance policy.
type GroupPolicy string

// The policies of the Compute API.
const (
	DefaultPolicy      GroupPolicy = "DEFAULT"
	RestartInPlace     GroupPolicy = "RESTART_IN_PLACE"
	MigrateWithinGroup GroupPolicy = "MIGRATE_WITHIN_NODE_GROUP"
)

// MaxGroupSize is Google's limit on the nodes of one group.
const MaxGroupSize = 100

// Holdback is how many of a group's nodes Google keeps empty for maintenance.
func (p GroupPolicy) Holdback(nodes int) int {
	if p != MigrateWithinGroup {
		return 0
	}
	return (nodes + 19) / 20
}

// Usable is how many of a group's nodes take VMs.
func (p GroupPolicy) Usable(nodes int) int { return nodes - p.Holdback(nodes) }

// KeepsServers reports whether a group stays on its physical servers through host maintenance.
func (p GroupPolicy) KeepsServers() bool { return p == RestartInPlace || p == MigrateWithinGroup }

// AllowsNodeNames reports whether a VM of such a group may name nodes in its affinities.
func (p GroupPolicy) AllowsNodeNames() bool { return p != MigrateWithinGroup }

// NodesFor is the group size that leaves the given number of nodes usable.
func (p GroupPolicy) NodesFor(usable int) int {
	nodes := usable
	for p.Usable(nodes) < usable {
		nodes++
	}
	return nodes
}

// NodeType is a model of server.
type NodeType struct {
	Name       string
	Size       Shape
	Deprecated bool
}

// NodeTemplate is what we ask of a new template. None of it can be changed later.
type NodeTemplate struct {
	Name       string `json:"name"`
	NodeType   string `json:"nodeType"`
	Overcommit bool   `json:"overcommit,omitempty"`
	GPUs       int    `json:"gpus,omitempty"`
	GPUType    string `json:"gpuType,omitempty"`
	LocalSSDs  int    `json:"localSsds,omitempty"`
}

// Resident is a VM on a node. Its Ref is empty for use that the node reports
// without naming a VM.
type Resident struct {
	Ref
	Shape Shape
	// GuestCPUs is what the VM sees, which is above Shape.CPUs under overcommit.
	GuestCPUs int
	// Idle marks a stopped VM, which some servers list although it takes no room.
	Idle bool
}

// Node is one server of a group.
type Node struct {
	Name      string
	ServerID  string
	Status    string
	Residents []Resident
	// Consumed is the node's own total, which may cover VMs that it does not list.
	Consumed Shape
	// Maintenance is nil unless Google has announced some.
	Maintenance *MaintenanceWindow
}

// MaintenanceWindow is when Google may service a node. A time that it does not give is zero.
type MaintenanceWindow struct {
	From, To  time.Time
	IsOngoing bool
}

// Overlaps reports whether the work may be under way at some time in between.
func (w MaintenanceWindow) Overlaps(from, to time.Time) bool {
	return w.IsOngoing || !w.From.IsZero() && w.From.Before(to) && (w.To.IsZero() || w.To.After(from))
}

// Ready reports whether VMs can start on the node.
func (n Node) Ready() bool { return n.Status == "READY" || n.Status == "" }

// Coming reports whether the node is still being set up.
func (n Node) Coming() bool { return n.Status == "CREATING" }

// Occupants are the residents that take up room.
func (n Node) Occupants() []Resident {
	return slices.DeleteFunc(slices.Clone(n.Residents), func(r Resident) bool { return r.Idle })
}

// Used sums the node's residents.
func (n Node) Used() Shape {
	var used Shape
	for _, resident := range n.Occupants() {
		used = used.Plus(resident.Shape)
	}
	return used
}

// Hardware is what the nodes of a group have in common.
type Hardware struct {
	NodeType   string
	Overcommit bool
	GPUType    string
	// Size is the capacity of each node.
	Size Shape
}

// NodeGroup is a node group with its template's facts and its nodes.
type NodeGroup struct {
	Ref
	Hardware
	ID       string
	Status   string
	Template Link
	Policy   GroupPolicy
	// MaxNodes is how far the autoscaler may grow the group; 0 without one.
	MaxNodes int
	// MinNodes and AutoscalerMode are the rest of its policy.
	MinNodes       int
	AutoscalerMode string
	// Planned counts the last of Nodes that are yet to be bought, and so have no real names.
	Planned int
	// SharedWith lists consumer projects, by id or number.
	SharedWith      []string
	SharedWithOrg   bool
	Labels          map[string]string
	Nodes           []Node
	LabelsUnread    error
	CapacityUnknown error
}

// IsWithheldFrom reports whether the group is known not to be shared with a project. Where it names projects by number, that is not known.
func (g *NodeGroup) IsWithheldFrom(project string) bool {
	mayBeIt := func(name string) bool { return name == project || strings.Trim(name, "0123456789") == "" }
	return project != g.Project && !g.SharedWithOrg && !slices.ContainsFunc(g.SharedWith, mayBeIt)
}

func (g *NodeGroup) NodeNames() []string {
	names := make([]string, len(g.Nodes))
	for i, node := range g.Nodes {
		names[i] = node.Name
	}
	return names
}

// Selects reports whether the affinities choose the named node of the group.
// An empty name stands for a node that the autoscaler has yet to add.
func (g *NodeGroup) Selects(as Affinities, node string) bool {
	for _, a := range as {
		labels := g.Labels
		switch a.Key {
		case KeyNodeGroup:
			labels = map[string]string{a.Key: g.Name}
		case KeyProject:
			labels = map[string]string{a.Key: g.Project}
		case KeyNode:
			labels = map[string]string{a.Key: node}
		}
		if !a.Accepts(labels) {
			return false
		}
	}
	return true
}

// MaySelect is Selects on what a list of groups shows: name and project.
func (g *NodeGroup) MaySelect(as Affinities) bool {
	return g.Selects(slices.DeleteFunc(slices.Clone(as), func(a Affinity) bool {
		return a.Key != KeyNodeGroup && a.Key != KeyProject
	}), "")
}

// Offers reports whether the affinities choose any node that the group has or
// may get.
func (g *NodeGroup) Offers(as Affinities) bool {
	if g.MayGrow() && g.Selects(as, "") {
		return true
	}
	return slices.ContainsFunc(g.Nodes, func(n Node) bool { return g.Selects(as, n.Name) })
}

// Residence is where a VM runs.
type Residence struct {
	Group    Ref
	Node     string
	ServerID string
}

// Residences finds every resident of the groups.
func Residences(groups []*NodeGroup) map[Ref]Residence {
	residences := map[Ref]Residence{}
	for _, group := range groups {
		for _, node := range group.Nodes {
			for _, resident := range node.Occupants() {
				residences[resident.Ref] = Residence{Group: group.Ref, Node: node.Name, ServerID: node.ServerID}
			}
		}
	}
	return residences
}

// SortNodeGroups orders groups by project, zone and name.
func SortNodeGroups(groups []*NodeGroup) {
	slices.SortFunc(groups, func(a, b *NodeGroup) int { return a.Compare(b.Ref) })
}

// Free sums the room on the group's nodes, less the holdback.
func (g *NodeGroup) Free() Shape {
	free := g.Size.Times(g.Policy.Usable(len(g.Nodes)))
	for _, node := range g.Nodes {
		free = free.Minus(node.Used())
	}
	return free.Max(Shape{})
}

// DescribeLabels lists the template's labels as key=value.
func (g *NodeGroup) DescribeLabels() string {
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		labels = append(labels, key+"="+g.Labels[key])
	}
	return strings.Join(labels, " ")
}

// IsWellKnown reports whether the group's node type and room have been read.
func (g *NodeGroup) IsWellKnown() bool { return g.CapacityUnknown == nil && g.NodeType != "" }

// Projects lists the projects that have a VM running on the group.
func (g *NodeGroup) Projects() (projects []string) {
	for _, resident := range g.OccupantsOf(g.NodeNames()) {
		if resident.Project != "" && !slices.Contains(projects, resident.Project) {
			projects = append(projects, resident.Project)
		}
	}
	return projects
}

// RefsOfGroups is nil for none.
func RefsOfGroups(groups []*NodeGroup) (refs []Ref) {
	for _, group := range groups {
		refs = append(refs, group.Ref)
	}
	return refs
}

// LicenseMark is in the names of the templates that we make for licences which are counted by cores. A checksum follows it.
const LicenseMark = "-byol"

var markedForLicenses = regexp.MustCompile(LicenseMark + `-[0-9a-f]{6}$`)

// IsMadeForLicenses reports whether we have made the group for such licences.
func (g *NodeGroup) IsMadeForLicenses() bool {
	return markedForLicenses.MatchString(string(g.Template))
}
