package fleet

import (
	"cmp"
	"maps"
	"slices"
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

// Snapshot is everything that was read in order to plan. A missing key means
// that the read was not needed.
type Snapshot struct {
	Taken time.Time
	Host  Host
	VMs   map[Ref]*VM
	// Unread says why a VM that may exist is not among them.
	Unread map[Ref]error
	// OurStops has, for a stopped VM, the stop by which some run has left it so. That run's journal may be anywhere.
	OurStops map[Ref]Operation
	// Machines is keyed by zone and type name, without a project.
	Machines map[Ref]Reading[Machine]
	// MachineLists has the predefined types of each zone in which a VM is to change its series.
	MachineLists map[string]Reading[map[string]Machine]
	Disks        map[Link]Reading[Disk]
	Keys         map[DiskKey]Reading[KeyVersion]
	// Groups lists node groups by the project that owns them.
	Groups         map[string]Reading[[]*NodeGroup]
	ProjectNumbers map[string]Reading[[]string]
	// NodeTypes is keyed by zone.
	NodeTypes map[string]Reading[[]NodeType]
	// Members says, for VMs that a managed group created, whether they still belong to it.
	Members    map[Ref]Reading[bool]
	Policies   map[Link]Reading[PolicyKind]
	Licenses   map[Link]Reading[License]
	Addresses  map[Place]Reading[[]Address]
	Operations map[Place]Reading[[]Operation]
	// Routes is keyed by the project that owns the networks, and InstanceGroups by zone.
	Routes         map[string]Reading[[]Route]
	InstanceGroups map[Place]Reading[[]InstanceGroup]
	Health         map[Probe]Reading[Health]
	// AddressQuota is how many more static addresses a region allows.
	AddressQuota map[Place]Reading[int]
	// MayReserve says whether the caller can reserve addresses in a region.
	MayReserve map[Place]Reading[bool]
	// Lacking lists the permissions that the caller was found to lack on a VM.
	Lacking map[Ref]Reading[[]Permission]
	// Quotas has what is left of each of a region's quotas, by metric. A place with no location has the project's own.
	Quotas map[Place]Reading[map[string]int]
	// NodeTemplates has those whose names a purchase would use; nil where the name is free.
	NodeTemplates map[Link]Reading[*NodeTemplate]
	// Granted lists the permissions that Google confirmed on a node group or a node template, which may not exist yet.
	Granted map[Link]Reading[[]Permission]
	// LaterStarts are those that the VMs themselves do not show: of deferred waves, and of autoscalers.
	LaterStarts []LaterStart
	// LaterStartsUnread says, by node group, why some of those or some stopped VMs may be missing.
	// LaterStartsInDoubt has those failures that reading again may cure, for which work waits.
	LaterStartsUnread, LaterStartsInDoubt map[Ref]error
	// Commitments is keyed by project, and CPUUse by project and then by a VM's id.
	Commitments map[string]Reading[ProjectCommitments]
	CPUUse      map[string]Reading[map[string]CPUUse]
	// Bought has, by group, the nodes that the run which is planned for has bought.
	Bought map[Ref][]string
	// Claims is keyed by subject; for a VM that is its Ref as a string.
	Claims map[string]Claim
	// TakenBy names, by subject, the run whose changes came after those of the run that is planned for.
	TakenBy map[string]string
	// PartnersMidway lists, by subject, the VMs that a run knew as its partners and has left in mid-move.
	PartnersMidway map[string][]Ref
	// Pins has, by subject, the pins that other runs have left on VMs.
	Pins map[string]Pin
}

// NewSnapshot returns a snapshot with nothing read yet.
func NewSnapshot(taken time.Time) *Snapshot {
	return &Snapshot{
		Taken:              taken,
		VMs:                map[Ref]*VM{},
		Unread:             map[Ref]error{},
		OurStops:           map[Ref]Operation{},
		Machines:           map[Ref]Reading[Machine]{},
		MachineLists:       map[string]Reading[map[string]Machine]{},
		Disks:              map[Link]Reading[Disk]{},
		Keys:               map[DiskKey]Reading[KeyVersion]{},
		Groups:             map[string]Reading[[]*NodeGroup]{},
		ProjectNumbers:     map[string]Reading[[]string]{},
		NodeTypes:          map[string]Reading[[]NodeType]{},
		Members:            map[Ref]Reading[bool]{},
		Policies:           map[Link]Reading[PolicyKind]{},
		Licenses:           map[Link]Reading[License]{},
		Addresses:          map[Place]Reading[[]Address]{},
		Operations:         map[Place]Reading[[]Operation]{},
		Routes:             map[string]Reading[[]Route]{},
		InstanceGroups:     map[Place]Reading[[]InstanceGroup]{},
		Health:             map[Probe]Reading[Health]{},
		AddressQuota:       map[Place]Reading[int]{},
		MayReserve:         map[Place]Reading[bool]{},
		Lacking:            map[Ref]Reading[[]Permission]{},
		Quotas:             map[Place]Reading[map[string]int]{},
		NodeTemplates:      map[Link]Reading[*NodeTemplate]{},
		Granted:            map[Link]Reading[[]Permission]{},
		LaterStartsUnread:  map[Ref]error{},
		LaterStartsInDoubt: map[Ref]error{},
		Commitments:        map[string]Reading[ProjectCommitments]{},
		CPUUse:             map[string]Reading[map[string]CPUUse]{},
		Bought:             map[Ref][]string{},
		Claims:             map[string]Claim{},
	}
}

func (r Ref) ZonePlace() Place { return Place{r.Project, r.Zone} }

func (r Ref) RegionPlace() Place { return Place{r.Project, r.Region()} }

// MachineKey is the key of the VM's type in Snapshot.Machines.
func (vm *VM) MachineKey() Ref { return Ref{Zone: vm.Zone, Name: vm.MachineType} }

// MachineWith is the size that the VM has with the settings, which may give it another type.
func (s *Snapshot) MachineWith(vm *VM, settings Settings) Reading[Machine] {
	return s.Machines[Ref{Zone: vm.Zone, Name: cmp.Or(settings.Type, vm.MachineType)}]
}

// Group finds a node group that was read; nil if there is none.
func (s *Snapshot) Group(ref Ref) *NodeGroup {
	for _, group := range s.Groups[ref.Project].Value {
		if group.Ref == ref {
			return group
		}
	}
	return nil
}

// AllGroups lists every node group that was read, in order.
func (s *Snapshot) AllGroups() []*NodeGroup {
	var all []*NodeGroup
	for _, groups := range s.Groups {
		all = append(all, groups.Value...)
	}
	SortNodeGroups(all)
	return all
}

// LeftPin is the pin that an earlier run has left on a VM, if it has that still.
func (s *Snapshot) LeftPin(vm *VM) (Pin, bool) {
	pin, isKnown := s.Pins[vm.Ref.String()]
	return pin, isKnown && pin.VMID == vm.ID && vm.Affinities.Equal(pin.Affinities)
}

// OwnAffinities are those that a VM has, or would have without a pin that a run has left.
func (s *Snapshot) OwnAffinities(vm *VM) Affinities {
	if pin, isLeft := s.LeftPin(vm); isLeft {
		return pin.Own
	}
	return vm.Affinities
}

// WithGroups returns the snapshot with a copy of each group, which edit has changed. It is how a planner asks "what if".
func (s *Snapshot) WithGroups(edit func(group *NodeGroup)) *Snapshot {
	edited := *s
	edited.Groups = maps.Clone(s.Groups)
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

// VMsOf lists those of the VMs that have been read.
func (s *Snapshot) VMsOf(refs []Ref) (vms []*VM) {
	for _, ref := range refs {
		if vm := s.VMs[ref]; vm != nil {
			vms = append(vms, vm)
		}
	}
	return vms
}
