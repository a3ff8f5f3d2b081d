package fleet

import (
	"strings"
	"time"
)

// Reading is the answer to one read, or why there is none.
type Reading[T any] struct {
	Value T
	Err   error
}

// Place is a project's zone or region.
type Place struct{ Project, Location string }

// IsZone tells us-central1-a from us-central1.
func (p Place) IsZone() bool { return strings.Count(p.Location, "-") >= 2 }

// PolicyKind is what a resource policy does.
type PolicyKind string

// The kinds of resource policy that matter to a move.
const (
	PlacementPolicy  PolicyKind = "placement"
	InstanceSchedule PolicyKind = "schedule"
	OtherPolicy      PolicyKind = "other"
)

// License says where an image's licence lets it run.
type License struct{ SoleTenantOnly, MultiTenantOnly bool }

// Address is a reserved external address.
type Address struct {
	Name    string `json:"name"`
	Address string `json:"address"`
}

// Operation is a call that Google has accepted.
type Operation struct {
	Name string
	// Scope is the zone or region that holds the operation; empty if global.
	Scope     Place
	Type      string
	RequestID string
	Target    Link
	User      string
	Done      bool
	// Took is how long a finished operation ran; 0 if it does not say.
	Took time.Duration
	// Failure is set when the operation finished with errors inside.
	Failure error
}

// Concerns reports whether the operation's target is the VM. The project is not
// compared: lists are by project, and a link may give it by number.
func (o Operation) Concerns(vm Ref) bool {
	return o.Target.Part("instances") == vm.Name && o.Target.Part("zones") == vm.Zone
}

// Claim is another run's hold on a VM.
type Claim struct {
	Run string
	// Live is false for a run that ended while the VM was down or in mid-step.
	Live bool
}

// Snapshot is everything that was read in order to plan. A missing key means
// that the read was not needed.
type Snapshot struct {
	Taken time.Time
	VMs   map[Ref]*VM
	// Machines is keyed by zone and type name, without a project.
	Machines map[Ref]Reading[Machine]
	// Groups lists node groups by the project that owns them.
	Groups         map[string]Reading[[]*Group]
	ProjectNumbers map[string]Reading[[]string]
	// NodeTypes is keyed by zone.
	NodeTypes map[string]Reading[[]NodeType]
	// Members says, for VMs that a managed group created, whether they still belong to it.
	Members    map[Ref]Reading[bool]
	Policies   map[Link]Reading[PolicyKind]
	Licenses   map[Link]Reading[License]
	Addresses  map[Place]Reading[[]Address]
	Operations map[Place]Reading[[]Operation]
	// AddressQuota is how many more static addresses a region allows.
	AddressQuota map[Place]Reading[int]
	// MayReserve says whether the caller can reserve addresses in a region.
	MayReserve map[Place]Reading[bool]
	// Lacking lists the permissions that the caller was found to lack on a VM.
	Lacking map[Ref]Reading[[]Permission]
	// Claims is keyed by subject; for a VM that is its Ref as a string.
	Claims map[string]Claim
}

// NewSnapshot returns a snapshot with nothing read yet.
func NewSnapshot(taken time.Time) *Snapshot {
	return &Snapshot{
		Taken:          taken,
		VMs:            map[Ref]*VM{},
		Machines:       map[Ref]Reading[Machine]{},
		Groups:         map[string]Reading[[]*Group]{},
		ProjectNumbers: map[string]Reading[[]string]{},
		NodeTypes:      map[string]Reading[[]NodeType]{},
		Members:        map[Ref]Reading[bool]{},
		Policies:       map[Link]Reading[PolicyKind]{},
		Licenses:       map[Link]Reading[License]{},
		Addresses:      map[Place]Reading[[]Address]{},
		Operations:     map[Place]Reading[[]Operation]{},
		AddressQuota:   map[Place]Reading[int]{},
		MayReserve:     map[Place]Reading[bool]{},
		Lacking:        map[Ref]Reading[[]Permission]{},
		Claims:         map[string]Claim{},
	}
}

// ZonePlace is the VM's project and zone.
func (r Ref) ZonePlace() Place { return Place{r.Project, r.Zone} }

// RegionPlace is the VM's project and region.
func (r Ref) RegionPlace() Place { return Place{r.Project, r.Region()} }

// MachineKey is the key of the VM's type in Snapshot.Machines.
func (vm *VM) MachineKey() Ref { return Ref{Zone: vm.Zone, Name: vm.MachineType} }

// AllGroups lists every node group that was read, in order.
func (s *Snapshot) AllGroups() []*Group {
	var all []*Group
	for _, groups := range s.Groups {
		all = append(all, groups.Value...)
	}
	SortGroups(all)
	return all
}
