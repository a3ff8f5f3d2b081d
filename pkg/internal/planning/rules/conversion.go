package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about a change of machine type.

const keepType = "Leave the VM out, or move it as it is to nodes of its own series."

func conversion(m *Move) (findings diag.Findings) {
	if plan.LacksNewType(m.Snapshot, m.VM, m.Want, m.After, m.toNodes()) {
		return m.noTypeInSeries()
	}
	if m.VM.SameType(m.After) {
		return nil
	}
	from, to := m.VM.MachineType, m.After.Type
	findings = m.checkTypeExists()
	if findings.Block() {
		return findings
	}
	for _, reason := range slices.Concat(m.obstaclesTo(fleet.Series(to)), m.obstaclesToType()) {
		findings = append(findings, blocker(diag.MachineType, "%s cannot become %s: %s.", from, to, reason).remedy(keepType)...)
	}
	findings = slices.Concat(findings, m.checkDisks(), m.checkOrder(), m.checkReturnToE2())
	if findings.Block() || m.Returns {
		return findings
	}
	return append(findings, m.describeConversion()...)
}

func (m *Move) noTypeInSeries() diag.Findings {
	series, own := m.Want.MachineSeries, m.Snapshot.Machines[m.VM.MachineKey()]
	if err := cmp.Or(m.Snapshot.MachineLists[m.VM.Zone].Err, own.Err); err != nil {
		// No consent could stand in for the answer.
		findings := diag.NotChecked("which "+series+" type the VM needs", err, fleet.RoleViewer)
		findings[0].Severity = diag.Blocker
		return findings
	}
	reason := fmt.Sprintf("%s has no %s type with %s and %s",
		m.VM.Zone, series, text.Count(own.Value.CPUs, "vCPU"), text.GB(own.Value.MemoryMB))
	if obstacles := m.obstaclesTo(series); len(obstacles) > 0 {
		reason = obstacles[0]
	}
	return blocker(diag.MachineType, "%s cannot change to series %s: %s.", m.VM.MachineType, series, reason).remedy(keepType)
}

func (m *Move) checkTypeExists() diag.Findings {
	name := m.After.Type
	machine := m.Snapshot.MachineWith(m.VM, m.After)
	_, isCustom := fleet.CustomMachine(name)
	switch class := fleet.ClassOf(machine.Err); {
	case m.Returns:
		return nil
	case isCustom && !catalog.IsLegalCustom(name):
		return blocker(diag.MachineType, "%s is outside Google's limits for custom types of %s.", name, fleet.Series(name)).
			remedy("Pass --machine-series %s for the smallest type that would do.", fleet.Series(name))
	case class == fleet.NotFound || class == fleet.Refused:
		return blocker(diag.MachineType, "%s has no machine type %s.", m.VM.Zone, name).
			remedy("Correct --machine-type; `gcloud compute machine-types list` shows them.")
	case machine.Err != nil:
		return m.mustCheck("the size of machine type "+name, machine.Err, fleet.RoleViewer)
	}
	return nil
}

// obstaclesTo says why the VM can have no other type of a series. It needs no read but the VM's own.
func (m *Move) obstaclesTo(series string) (reasons []string) {
	vm, own := m.VM, fleet.Series(m.VM.MachineType)
	changesSeries := own != series
	for _, obstacle := range []struct {
		applies bool
		reason  string
	}{
		{vm.LocalSSDs > 0, "a VM with local SSD cannot change its type"},
		{strings.Contains(vm.MachineType, "-metal"), "bare metal cannot change its type"},
		{vm.GPUs > 0 && !catalog.IsAcceleratorOptimised(own), "its GPUs would have to be detached first"},
		{vm.Nested && !catalog.HasNestedVirtualisation(series), series + " has no nested virtualisation, which the VM uses"},
		{vm.FixedQueues, "a network interface has a queue count of its own"},
		{vm.Confidential != "" && changesSeries, "a Confidential VM is not known to survive a change of series"},
	} {
		if obstacle.applies {
			reasons = append(reasons, obstacle.reason)
		}
	}
	switch {
	case catalog.IsAcceleratorOptimised(own) || catalog.IsAcceleratorOptimised(series):
		return append(reasons, "types that come with GPUs cannot be changed to or from")
	case catalog.IsArm(own) != catalog.IsArm(series):
		return append(reasons, "Arm and x86 are different architectures")
	case changesSeries && (!catalog.Interchangeable(own) || !catalog.Interchangeable(series)):
		return append(reasons, "only series of generations 1 and 2 can be exchanged in place, and Google prescribes a new VM for the others")
	}
	return reasons
}

// obstaclesToType adds what depends on the type and the other settings.
func (m *Move) obstaclesToType() (reasons []string) {
	series := fleet.Series(m.After.Type)
	if m.Returns {
		return nil
	}
	if strings.Contains(m.After.Type, "-metal") || strings.Contains(m.After.Type, "-lssd") {
		reasons = append(reasons, "bare metal, and types that come with local SSD, need a new VM")
	}
	if series == "e2" && m.After.Maintenance == fleet.Terminate {
		reasons = append(reasons, "e2 refuses the maintenance policy TERMINATE, which --maintenance-policy MIGRATE would change")
	}
	if m.After.MinCPUPlatform != "" && !m.toNodes() && series != fleet.Series(m.VM.MachineType) {
		reasons = append(reasons, "its minimum CPU platform is one of its present series")
	}
	if machine, known := m.machine(); known {
		reasons = append(reasons, m.obstaclesToSize(series, machine.CPUs)...)
	}
	return reasons
}

// obstaclesToSize are the settings that need a number of vCPUs.
func (m *Move) obstaclesToSize(series string, cpus int) (reasons []string) {
	vm := m.VM
	inAll := len(vm.Interfaces)
	ordinary := len(slices.DeleteFunc(slices.Clone(vm.Interfaces), func(nic fleet.Interface) bool { return nic.Dynamic }))
	switch mostOrdinary, mostInAll := catalog.MostInterfaces(cpus); {
	case ordinary > mostOrdinary:
		reasons = append(reasons, fmt.Sprintf("it has %d network interfaces, and that type allows %d", ordinary, mostOrdinary))
	case inAll > mostInAll:
		reasons = append(reasons, fmt.Sprintf("it has %d network interfaces with the dynamic ones, and that type allows %d", inAll, mostInAll))
	}
	if vm.VisibleCores > 0 && !catalog.AllowsVisibleCores(series, cpus, vm.VisibleCores) {
		reasons = append(reasons, fmt.Sprintf("its visibleCoreCount is %d, which that type does not allow", vm.VisibleCores))
	}
	if vm.Tier1 && !catalog.AllowsTier1(series, cpus) {
		reasons = append(reasons, "it has Tier_1 networking, and that type has none")
	}
	return reasons
}

// checkReturnToE2 is about settings that the VM was given after its move, which a rollback keeps.
func (m *Move) checkReturnToE2() diag.Findings {
	if !m.Returns || fleet.Series(m.After.Type) != "e2" || m.After.Maintenance != fleet.Terminate && m.After.MinCPUPlatform == "" {
		return nil
	}
	return blocker(diag.MachineType, "The VM has since got the maintenance policy TERMINATE or a minimum CPU platform, which %s refuses.",
		m.After.Type).
		remedy("Take that setting back first, or pass --skip-blocked to roll back the others.")
}

func (m *Move) checkDisks() (findings diag.Findings) {
	machine, _ := m.machine()
	changesSeries := fleet.Series(m.After.Type) != fleet.Series(m.VM.MachineType)
	for _, link := range m.VM.Disks {
		disk, reason := m.Snapshot.Disks[link], ""
		switch diskType, architecture := disk.Value.Type, disk.Value.Architecture; {
		case disk.Err != nil:
			return append(findings, m.mustCheck("whether the VM's disks suit "+m.After.Type, disk.Err, fleet.RoleViewer)...)
		case disk.Value.MultiWriter:
			reason = "is a multi-writer Hyperdisk"
		case architecture != "" && machine.Architecture != "" && architecture != machine.Architecture:
			reason = "is for the architecture " + architecture
		case diskType == "" || catalog.TakesDisk(m.After.Type, machine.CPUs, diskType):
		// The way back has worked with these disks before, so only what is documented to fail counts.
		case m.Returns && fleet.Series(m.After.Type) != "n1" && fleet.Series(m.After.Type) != "e2":
		case changesSeries || diskType == "hyperdisk-extreme" && fleet.Series(m.After.Type) == "n2":
			reason = "is " + diskType + ", which that type is not documented to take"
		}
		if reason != "" {
			d := blocker(diag.MachineType, "%s cannot become %s: disk %s %s.", m.VM.MachineType, m.After.Type, link.Name(), reason)
			findings = append(findings, d.remedy(keepType)...)
		}
	}
	return findings
}

// checkOrder blocks a move for which Google would refuse the first write, whichever of the two that is.
func (m *Move) checkOrder() diag.Findings {
	if change.TypeGoesFirst(m.VM.Settings, m.After) || fleet.NamedSize(m.VM.MachineType).AllowsMinimum(m.After.MinNodeCPUs) {
		return nil
	}
	const message = "The type and the minimum change one after the other, but a minimum of %d does not suit %s, nor one of %d %s."
	return blocker(diag.MachineType, message, m.VM.MinNodeCPUs, m.After.Type, m.After.MinNodeCPUs, m.VM.MachineType).
		remedy("Change the type with --clear-min-node-cpu, and set the minimum in a second move.")
}

func (m *Move) describeConversion() diag.Findings {
	if !m.toNodes() && !m.Want.SharedHosts {
		return blocker(diag.MachineType, "The VM would stay on shared hosts, and be stopped only to change its type.").
			remedy("Add a target such as --node-group, or --clear-node-affinities if that is meant.")
	}
	const sideEffects = "The guest's network interface may get another name, and discounts for the old series may not carry over. " +
		"A rollback restores the type, if the zone has room for it then."
	before := m.Snapshot.Machines[m.VM.MachineKey()].Value
	if after, known := m.machine(); known && (after.CPUs < before.CPUs || after.MemoryMB < before.MemoryMB) {
		return warning(diag.MachineType, "%s will become %s, which has fewer vCPUs or less memory.", m.VM.MachineType, m.After.Type).
			remedy(sideEffects)
	}
	return note(diag.MachineType, "%s will become %s.", m.VM.MachineType, m.After.Type).remedy(sideEffects)
}

// seriesOfNodes lists those to suggest for a VM whose own has no nodes, the best first.
func (m *Move) seriesOfNodes() []string {
	all := []string{"n2", "n2d", "n1"}
	if own := fleet.Series(m.typeName()); slices.Contains(all, own) {
		all = slices.Insert(all, 0, own)
	}
	if groups, _ := m.groupsInZone(); !m.AnyNodes {
		for _, group := range groups {
			if group.NodeType != "" && group.MaySelect(m.After.Affinities) {
				return []string{fleet.Series(group.NodeType)}
			}
		}
	}
	return all
}

// adviseConversion names the flag that would put the VM in the first of the series that it can change to, or says why none would.
func (m *Move) adviseConversion(d draft, series ...string) diag.Findings {
	const otherNodes = "`soletenant size` says which nodes, if any, take it as it is."
	// Only the members of a template, group or pool have no id.
	if m.VM.ID == "" {
		return d.remedy("Choose a group that fits, or change the machine type first.")
	}
	for _, one := range series {
		if len(m.obstaclesTo(one)) == 0 {
			flag := "--machine-series " + one
			return d.removedBy(flag).remedy("Pass %s to change its type during the same stop. %s", flag, otherNodes)
		}
	}
	return d.remedy("Its type cannot be changed to fit: %s. %s", m.obstaclesTo(series[0])[0], otherNodes)
}
