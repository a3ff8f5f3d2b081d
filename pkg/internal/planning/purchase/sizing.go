// Package purchase says which nodes, and how many, a set of VMs needs.
package purchase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// Options are the user's choices.
type Options struct {
	// NodeType is empty to choose the cheapest.
	NodeType string
	// Wants is what was asked for each VM.
	Wants  map[fleet.Ref]plan.Want
	Policy fleet.GroupPolicy
	// HAGroups has the HA group of each VM that is to be kept apart from its partners.
	HAGroups map[fleet.Ref]string
	// ForPurchase sizes as a plan buys. Nodes have no names until then, so only groups can keep partners apart.
	ForPurchase bool
	// FleetSize, if larger than the VMs that are sized, is the number among which the search's effort is shared.
	FleetSize int
}

// Recommendation is one node group to create. Every count includes the holdback.
type Recommendation struct {
	Project    string `json:"project"`
	Zone       string `json:"zone"`
	Name       string `json:"name"`
	Series     string `json:"series"`
	NodeType   string `json:"nodeType"`
	Nodes      int    `json:"nodes"`
	LowerBound int    `json:"lowerBound"`
	Holdback   int    `json:"holdback"`
	Overcommit bool   `json:"overcommit"`
	// NodesWithOvercommit is absent where the node type has no overcommit.
	NodesWithoutOvercommit int `json:"nodesWithoutOvercommit,omitempty"`
	NodesWithOvercommit    int `json:"nodesWithOvercommit,omitempty"`
	// PhysicalCores is absent for a node type that Google's table does not have.
	PhysicalCores int `json:"physicalCores,omitempty"`
	VMs           int `json:"vms"`
	// Partners is the most VMs of one HA group that the packing keeps apart; absent if there are none.
	Partners int      `json:"partnersApart,omitempty"`
	Commands []string `json:"commands"`
	// Loads is the use of each usable node in the packing that was found.
	Loads    []plan.NodeLoad `json:"-"`
	Hardware fleet.Hardware  `json:"-"`
	// Parts has several where the nodes are too many for one group.
	Parts []Part `json:"-"`
}

// Part is a node group of a size that Google allows, and the VMs that the packing puts there.
type Part struct {
	Nodes int
	VMs   []fleet.Ref
}

// LeftOut is a VM that no node would take.
type LeftOut struct {
	fleet.Ref
	// Code is that of the finding which would block its move.
	Code   diag.Code `json:"code"`
	Reason string    `json:"reason"`
}

// kind holds the VMs that can share nodes.
type kind struct {
	zone, series, gpuType string
	// ratio is the first node type of the right memory per vCPU, where that must match.
	ratio string
}

type member struct {
	vm *fleet.VM
	// typeName and machine are those that it will have.
	typeName string
	machine  fleet.Machine
	asked    plan.Minimum
}

func memberOf(snapshot *fleet.Snapshot, vm *fleet.VM, want plan.Want) member {
	typeName := cmp.Or(rules.NewType(snapshot, vm, want, true), vm.MachineType)
	machine, _ := snapshot.MachineWith(vm, fleet.Settings{Type: typeName})
	return member{vm, typeName, machine.Value, want.Minimum}
}

// Recommend sizes one group for each zone and series, and more only where the
// VMs of a series cannot share nodes: other GPUs, another memory ratio, or partners that only groups can keep apart.
// The groups have no owners or names yet.
func Recommend(snapshot *fleet.Snapshot, vms []*fleet.VM, options Options) (recommendations []Recommendation, leftOut []LeftOut) {
	members := map[kind][]member{}
	var kinds []kind
	for _, vm := range vms {
		m, k, reason := classify(snapshot, vm, options)
		if reason != nil {
			leftOut = append(leftOut, *reason)
			continue
		}
		if members[k] = append(members[k], m); len(members[k]) == 1 {
			kinds = append(kinds, k)
		}
	}
	slices.SortStableFunc(kinds, func(a, b kind) int { return cmp.Or(cmp.Compare(a.zone, b.zone), cmp.Compare(a.series, b.series)) })

	for _, k := range kinds {
		types := candidates(snapshot.NodeTypes[k.zone].Value, k, members[k], options)
		if len(types) == 0 {
			for _, m := range members[k] {
				leftOut = append(leftOut, LeftOut{m.vm.Ref, diag.MachineType, "no one node type takes all the " + k.series + " VMs; size them in smaller sets"})
			}
			continue
		}
		// Each kind is searched for a few types, with and without overcommit.
		s := search{members: members[k], options: options, effort: placement.EffortFor(len(members[k]), max(len(vms), options.FleetSize)) / 3}
		nodeType, packing := s.cheapest(types)
		for _, r := range s.recommend(nodeType, packing) {
			r.Zone, r.Series = k.zone, k.series
			r.Hardware = fleet.Hardware{NodeType: nodeType.Name, Overcommit: r.Overcommit, GPUType: k.gpuType, Size: nodeType.Size}
			recommendations = append(recommendations, r)
		}
	}
	return recommendations, leftOut
}

// classify says which nodes a VM could share, or why none would take it.
func classify(snapshot *fleet.Snapshot, vm *fleet.VM, options Options) (member, kind, *LeftOut) {
	if blockers := rules.Ineligible(snapshot, vm, options.Wants[vm.Ref]); len(blockers) > 0 {
		return member{}, kind{}, &LeftOut{vm.Ref, blockers[0].Code, reasonOf(blockers[0])}
	}
	m := memberOf(snapshot, vm, options.Wants[vm.Ref])
	k := kind{zone: vm.Zone, series: fleet.Series(m.typeName), gpuType: cmp.Or(vm.GPUType, m.machine.GPUType)}
	types := candidates(snapshot.NodeTypes[vm.Zone].Value, k, []member{m}, options)
	if reason := m.obstacle(types, options); reason != "" {
		return m, k, &LeftOut{vm.Ref, diag.MachineType, reason}
	}
	if fleet.NeedsSameRatio(k.series) {
		k.ratio = types[0].Name
	}
	return m, k, nil
}

func reasonOf(blocker diag.Finding) string {
	reason := strings.TrimSuffix(blocker.Message, ".")
	if blocker.Code == diag.ManagedGroup || blocker.Code == diag.GKENode {
		reason += "; the plan of its group or pool says how many nodes that needs"
	}
	if blocker.LiftedBy != "" && blocker.Code == diag.MachineType {
		reason += "; " + blocker.LiftedBy + " would change that"
	}
	return reason
}

func (m member) obstacle(types []fleet.NodeType, options Options) string {
	switch {
	case len(types) == 0 && options.NodeType != "":
		return fmt.Sprintf("%s does not run on %s in %s", m.typeName, options.NodeType, m.vm.Zone)
	case len(types) == 0:
		return fmt.Sprintf("no node type in %s takes %s", m.vm.Zone, m.typeName)
	}
	return ""
}

// shape brings a minimum into the VM's legal range, since one number is given for many sizes.
func (m member) shape(override plan.Minimum) fleet.Shape {
	cpus := plan.Want{Minimum: cmp.Or(override, m.asked)}.Apply(m.vm.Settings, m.vm.Project, m.machine).MinNodeCPUs
	if cpus > 0 {
		cpus = min(max(cpus+cpus%2, m.machine.LowestMinimum()), m.machine.CPUs)
	}
	return m.machine.Shape(m.vm.Traits, cpus)
}

// candidates lists the node types that take every member, each equipped as they need.
func candidates(types []fleet.NodeType, k kind, members []member, options Options) []fleet.NodeType {
	needsSSD := slices.ContainsFunc(members, func(m member) bool { return m.vm.LocalSSDs > 0 })
	var fitting []fleet.NodeType
	for _, t := range types {
		if fleet.Series(t.Name) != k.series || options.NodeType != t.Name && (options.NodeType != "" || t.Deprecated) {
			continue
		}
		t = catalog.Equip(t, k.gpuType, needsSSD)
		if !slices.ContainsFunc(members, func(m member) bool {
			return !t.Size.Holds(m.shape(plan.Minimum{Clear: true})) || fleet.NeedsSameRatio(k.series) && !fleet.SameRatio(m.machine, t.Size)
		}) {
			fitting = append(fitting, t)
		}
	}
	slices.SortFunc(fitting, func(a, b fleet.NodeType) int { return cmp.Compare(a.Name, b.Name) })
	return fitting
}
