package plan

import (
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// SettingsAsked gives the settings that a request gives a VM, with the machine type if that changes.
func SettingsAsked(snapshot *fleet.Snapshot, vm *fleet.VM, want Want) fleet.Settings {
	// Only the choice within a series depends on where the VM goes.
	toNodes := want.MachineSeries != "" && want.Apply(vm.Settings, vm.Project, fleet.Machine{}).SoleTenant()
	newType := NewType(snapshot, vm, want, toNodes)
	machine := snapshot.MachineWith(vm, fleet.Settings{Type: newType})
	settings := want.Apply(vm.Settings, vm.Project, machine.Value)
	settings.Type = newType
	return settings
}

// NewType is the type that a request gives a VM; "" if it keeps its own, or if no type would do.
func NewType(snapshot *fleet.Snapshot, vm *fleet.VM, want Want, toNodes bool) string {
	name := want.MachineType
	if need, changes := NeedInSeries(snapshot, vm, want.MachineSeries, toNodes); changes {
		name = catalog.Smallest(want.MachineSeries, need, snapshot.MachineLists[vm.Zone].Value)
	}
	if name == vm.MachineType || want.MachineSeries != "" && snapshot.Machines[vm.MachineKey()].Err != nil {
		return ""
	}
	return name
}

// NeedInSeries is the size that a VM needs in a series, and whether it has to change its type for that.
func NeedInSeries(snapshot *fleet.Snapshot, vm *fleet.VM, series string, toNodes bool) (need fleet.Machine, changes bool) {
	const leastOnNodes = 2
	need = snapshot.Machines[vm.MachineKey()].Value
	tooSmall := toNodes && need.CPUs > 0 && need.CPUs < leastOnNodes
	if tooSmall {
		need.CPUs = leastOnNodes
	}
	return need, series != "" && (series != fleet.Series(vm.MachineType) || tooSmall)
}

// LacksNewType reports whether a VM was asked into a series in which no type was found for it.
func LacksNewType(snapshot *fleet.Snapshot, vm *fleet.VM, want Want, after fleet.Settings, toNodes bool) bool {
	_, changes := NeedInSeries(snapshot, vm, want.MachineSeries, toNodes)
	return changes && after.Type == ""
}
