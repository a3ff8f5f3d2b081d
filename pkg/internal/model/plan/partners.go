package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file has the sets of VMs that serve together, and the limits that go with each.

// SetKind says how sure a set of partners is.
type SetKind string

// The kinds, the surest first.
const (
	// Declared sets are the HA groups that the user has named.
	Declared SetKind = "declared"
	// Shown sets are those that Google's own resources show, such as the backends of a load balancer.
	Shown SetKind = "shown"
	// Guessed sets only go one at a time. They never block a VM, pin it, or buy a node.
	Guessed SetKind = "guessed"
)

var setKinds = []SetKind{Declared, Shown, Guessed}

// PartnerSet is what a VM's entry says of one set that it is in.
type PartnerSet struct {
	Name string  `json:"name"`
	Kind SetKind `json:"kind"`
	// Evidence says in a few words how the set is known.
	Evidence string `json:"evidence"`
	// MostOut is how many members may be out of service at once, and MostOnNode how many may share a node.
	MostOut    int `json:"mostOut"`
	MostOnNode int `json:"mostOnNode"`
	// Apart is set if the plan holds this VM to MostOnNode.
	Apart bool `json:"keptApart,omitempty"`
	// Line numbers the MostOut lines in which the members wait for their turns. Of each line, one goes at a time.
	Line int `json:"line,omitempty"`
}

// DeclaredSet is the set of an HA group.
func DeclaredSet(haGroup string) PartnerSet {
	return PartnerSet{Name: haGroup, Kind: Declared, Evidence: "HA group " + haGroup, MostOut: 1, MostOnNode: 1}
}

// ShortName leaves out the path that makes the name of a found set unique.
func (s PartnerSet) ShortName() string {
	if s.Kind == Declared {
		return s.Name
	}
	return fleet.Link(s.Name).Name()
}

// LineName is the same for the members that go one after another.
func (s PartnerSet) LineName() string {
	if s.Line == 0 {
		return s.Name
	}
	return s.Name + "\n" + strconv.Itoa(s.Line)
}

// PartnerSets are all that one VM is in, the surest first.
type PartnerSets []PartnerSet

// MainLine names the VM's line in its surest set, and is empty if there is none.
func (sets PartnerSets) MainLine() string {
	if len(sets) == 0 {
		return ""
	}
	return sets[0].LineName()
}

// Has reports whether any set is of the kind.
func (sets PartnerSets) Has(kind SetKind) bool {
	return slices.ContainsFunc(sets, func(set PartnerSet) bool { return set.Kind == kind })
}

// AnyApart reports whether the VM is held to some set's limit on a node.
func (sets PartnerSets) AnyApart() bool {
	return slices.ContainsFunc(sets, func(set PartnerSet) bool { return set.Apart })
}

// IsApartIn reports whether the VM is held to the named set's limit on a node.
func (sets PartnerSets) IsApartIn(name string) bool {
	return slices.ContainsFunc(sets, func(set PartnerSet) bool { return set.Apart && set.Name == name })
}

// ApartIf returns a copy in which those sets are kept apart that keeps says.
func (sets PartnerSets) ApartIf(keeps func(PartnerSet) bool) PartnerSets {
	sets = slices.Clone(sets)
	for i := range sets {
		sets[i].Apart = keeps(sets[i])
	}
	return sets
}

// Set is some VMs that serve together, selected or not.
type Set struct {
	PartnerSet
	Members []fleet.Ref `json:"members"`
	// Managed are the members that a managed group or GKE places.
	Managed []fleet.Ref `json:"managedMembers,omitempty"`
	// Probes tell which members a load balancer finds healthy.
	Probes []fleet.Probe `json:"probes,omitempty"`
	// FailsOver is set if the passive members are unhealthy by design. Leader is the active one, where no probe tells.
	FailsOver bool      `json:"failsOver,omitempty"`
	Leader    fleet.Ref `json:"leader,omitzero"`
}

// Placeable lists the members that MostOnNode is about. The caller must not change the list.
func (s Set) Placeable() []fleet.Ref {
	if len(s.Managed) == 0 {
		return s.Members
	}
	return slices.DeleteFunc(slices.Clone(s.Members), func(member fleet.Ref) bool { return slices.Contains(s.Managed, member) })
}

// GoesByHealth reports whether the health says which members could take the traffic. In a cluster
// it does not, nor where none is healthy: some load balancers then send traffic to all.
func (s Set) GoesByHealth(health fleet.Health) bool {
	return !s.FailsOver && slices.ContainsFunc(s.Members, func(member fleet.Ref) bool { return health[member] > 0 })
}

// Sets has sets of partners by name.
type Sets map[string]Set

// InOrder has the surest first, so that a VM in several sets gets the same findings each time.
func (sets Sets) InOrder() []Set {
	return slices.SortedFunc(maps.Values(sets), func(a, b Set) int {
		return cmp.Or(slices.Index(setKinds, a.Kind)-slices.Index(setKinds, b.Kind), a.MostOut-b.MostOut, cmp.Compare(a.Name, b.Name))
	})
}

// ByMember gives each VM the sets that it is in.
func (sets Sets) ByMember() map[fleet.Ref]PartnerSets {
	byMember := map[fleet.Ref]PartnerSets{}
	for _, set := range sets.InOrder() {
		for _, member := range set.Members {
			byMember[member] = append(byMember[member], set.PartnerSet)
		}
	}
	return byMember
}

// Members lists those of all the sets. A VM is there once for each that it is in.
func (sets Sets) Members() (members []fleet.Ref) {
	for _, set := range sets.InOrder() {
		members = append(members, set.Members...)
	}
	return members
}

// Of keeps the sets that one of the subjects is in.
func (sets Sets) Of(subjects []Subject) Sets {
	kept := Sets{}
	for _, subject := range subjects {
		for _, set := range subject.PartnerSets {
			kept[set.Name] = sets[set.Name]
		}
	}
	return kept
}

// KeptApart lists those of a VM's sets whose limit on a node it is held to.
func (sets Sets) KeptApart(own PartnerSets) (apart []Set) {
	for _, set := range own {
		if set.Apart {
			apart = append(apart, sets[set.Name])
		}
	}
	return apart
}

// MembersOf lists the members of those of a VM's sets that are of the kinds, itself too. The caller must not change the list.
func (sets Sets) MembersOf(own PartnerSets, kinds ...SetKind) (members []fleet.Ref) {
	for _, set := range own {
		switch {
		case !slices.Contains(kinds, set.Kind):
		case members == nil:
			// One set may have thousands of members, each of which asks.
			members = sets[set.Name].Members
		default:
			members = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(members, sets[set.Name].Members)), fleet.Ref.Compare))
		}
	}
	return members
}

// ReplaceSets gives a plan that was made earlier the partners that its VMs have now.
func (p *Plan) ReplaceSets(sets Sets) {
	byMember := sets.ByMember()
	for i := range p.Instances {
		e := &p.Instances[i]
		e.PartnerSets = byMember[e.Ref].ApartIf(func(set PartnerSet) bool {
			return e.PartnerSets.IsApartIn(set.Name) || !p.SpreadsOnRequest && e.Want.KeepsApart(set)
		})
	}
	p.Sets = sets
}

// Side is a VM's place among those from which it is kept apart. No node may match two sides of one unit.
// The zero value is for a VM that may share any node.
type Side struct {
	Unit   string
	Number int
}

// Relabelling is the change of a VM's label soletenant-ha-group. Empty stands for no label.
type Relabelling struct {
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}
