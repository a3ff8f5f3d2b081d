package purchase

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file makes the first packing of VMs into groups that are yet to be created.

// newGroup is one to create, of a size that Google allows. nodes includes the holdback.
type newGroup struct {
	hardware fleet.Hardware
	nodes    int
	vms      []*pendingVM
}

// hardwareClass holds the VMs that can share nodes.
type hardwareClass struct {
	series, gpuType string
	// ratio is the first node type of the right memory per vCPU, where that must match.
	ratio string
}

// sizedVM is a VM with the type that it will have.
type sizedVM struct {
	vm       *fleet.VM
	want     plan.Want
	typeName string
	machine  fleet.Machine
	// pending is nil outside a packing.
	pending *pendingVM
}

// shape is the room that the VM takes on a node of the type. A minimum that is not legal is brought into range.
func (v sizedVM) shape(t fleet.NodeType) fleet.Shape {
	cpus := v.want.Apply(v.vm.Settings, v.vm.Project, v.machine).MinNodeCPUs
	if cpus == 0 || !catalog.AllowsOvercommit(t.Name) {
		return v.machine.Shape(v.vm.Traits, 0)
	}
	return v.machine.Shape(v.vm.Traits, min(max(cpus+cpus%2, v.machine.LowestMinimum()), v.machine.CPUs))
}

func (v sizedVM) needsOvercommit() bool {
	return v.want.Minimum.Overcommits() || v.vm.MinNodeCPUs > 0 && !v.want.Minimum.Clear
}

// classify says which nodes a VM could share, or why none would take it. nodeType is empty to allow any.
func classify(snapshot *fleet.Snapshot, vm *fleet.VM, want plan.Want, nodeType string) (sizedVM, hardwareClass, diag.Findings) {
	if blockers := rules.Ineligible(snapshot, vm, want); len(blockers) > 0 {
		return sizedVM{}, hardwareClass{}, blockers
	}
	typeName := cmp.Or(plan.NewType(snapshot, vm, want, true), vm.MachineType)
	machine := snapshot.MachineWith(vm, fleet.Settings{Type: typeName})
	sized := sizedVM{vm: vm, want: want, typeName: typeName, machine: machine.Value}
	class := hardwareClass{series: fleet.Series(typeName), gpuType: cmp.Or(vm.GPUType, sized.machine.GPUType)}
	switch types := nodeTypesFor(snapshot.NodeTypes[vm.Zone].Value, class, []sizedVM{sized}, nodeType); {
	case len(types) == 0 && nodeType != "":
		return sized, class, noNewGroup(fmt.Sprintf("%s does not run on %s in %s", typeName, nodeType, vm.Zone))
	case len(types) == 0:
		return sized, class, noNewGroup(fmt.Sprintf("no node type in %s takes %s", vm.Zone, typeName))
	case fleet.NeedsSameRatio(class.series):
		class.ratio = types[0].Name
	}
	return sized, class, nil
}

func noNewGroup(reason string) diag.Findings {
	return diag.Findings{diag.New(diag.MachineType, diag.Blocker, "No group can be created for the VM: "+reason+".",
		"Give it a type that fits with --machine-series or --machine-type, or choose another --node-type.")}
}

// nodeTypesFor lists the node types that take every one of the VMs, each equipped as they need.
func nodeTypesFor(offered []fleet.NodeType, class hardwareClass, vms []sizedVM, asked string) (fitting []fleet.NodeType) {
	needsSSD := slices.ContainsFunc(vms, func(v sizedVM) bool { return v.vm.LocalSSDs > 0 })
	for _, t := range offered {
		isAllowed := t.Name == asked || asked == "" && !t.Deprecated
		if fleet.Series(t.Name) != class.series || !isAllowed {
			continue
		}
		t = catalog.Equip(t, class.gpuType, needsSSD)
		isRefused := func(v sizedVM) bool {
			hasOtherRatio := fleet.NeedsSameRatio(class.series) && !fleet.SameRatio(v.machine, t.Size)
			return hasOtherRatio || !t.Size.Holds(v.machine.Shape(v.vm.Traits, 0))
		}
		if !slices.ContainsFunc(vms, isRefused) {
			fitting = append(fitting, t)
		}
	}
	slices.SortFunc(fitting, func(a, b fleet.NodeType) int { return cmp.Compare(a.Name, b.Name) })
	return fitting
}

// packIntoNewGroups makes one group for each series of a zone's VMs, and more only where those cannot share nodes:
// other GPUs, another memory ratio, or partners. It marks the VMs that no node would take.
func (s *purchaser) packIntoNewGroups(scope purchaseScope, policy fleet.GroupPolicy, pending []*pendingVM) (groups []newGroup) {
	var classes []hardwareClass
	vmsOf := map[hardwareClass][]sizedVM{}
	for _, vm := range pending {
		sized, class, objections := classify(s.snapshot, s.snapshot.VMs[vm.Ref], vm.Want, s.buying.NodeType)
		if objections != nil {
			vm.leaveWithoutGroup(objections)
			continue
		}
		if vmsOf[class] == nil {
			classes = append(classes, class)
		}
		sized.pending = vm
		vmsOf[class] = append(vmsOf[class], sized)
	}
	slices.SortStableFunc(classes, func(a, b hardwareClass) int { return cmp.Compare(a.series, b.series) })
	var chains [][]newGroup
	for _, class := range classes {
		vms := vmsOf[class]
		types := nodeTypesFor(s.snapshot.NodeTypes[scope.zone].Value, class, vms, s.buying.NodeType)
		if len(types) == 0 {
			for _, v := range vms {
				v.pending.leaveWithoutGroup(noNewGroup("no one node type takes all the " + class.series + " VMs; size them in smaller sets"))
			}
			continue
		}
		// A few node types are tried, which share the effort.
		effort := placement.EffortFor(len(vms), len(s.request.Subjects)) / 3
		packer := packer{vms: vms, policy: policy, effort: effort, countsCores: scope.isLicensed, spareNodes: s.request.SpareNodes}
		chains = append(chains, packer.bestGroups(types, class)...)
	}
	// The name that was given goes to the group with the most VMs.
	slices.SortStableFunc(chains, func(a, b []newGroup) int { return countVMs(b) - countVMs(a) })
	return slices.Concat(chains...)
}

func countVMs(groups []newGroup) (count int) {
	for _, group := range groups {
		count += len(group.vms)
	}
	return count
}
