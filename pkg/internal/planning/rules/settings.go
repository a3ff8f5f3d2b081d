package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func machineType(m *Move) (findings diag.Findings) {
	if !m.toNodes() {
		return nil
	}
	name := m.typeName()
	machine, known := m.machine()
	if err := m.Snapshot.Machines[m.VM.MachineKey()].Err; err != nil {
		findings = m.mustCheck("the size of machine type "+name, err, fleet.RoleViewer)
	}
	switch {
	case known && machine.CPUs < 2:
		tooSmall := blocker(diag.MachineType, "%s has %d vCPU; a sole-tenant VM needs at least 2.", name, machine.CPUs)
		findings = append(findings, m.adviseConversion(tooSmall, m.seriesOfNodes()...)...)
	case strings.Contains(name, "-metal"):
		findings = append(findings, blocker(diag.MachineType, "%s is bare metal, which cannot run on sole-tenant nodes.", name).remedy("Leave the VM out.")...)
	}
	if m.VM.Confidential == "TDX" {
		findings = append(findings, blocker(diag.MachineType, "Confidential VMs with Intel TDX cannot run on sole-tenant nodes.").remedy("Leave the VM out.")...)
	}
	if !m.AnyNodes {
		return findings
	}
	types := m.Snapshot.NodeTypes[m.VM.Zone]
	if types.Err != nil {
		return append(findings, diag.NotChecked("which node types the zone offers", types.Err, fleet.RoleNodeViewer)...)
	}
	if !slices.ContainsFunc(types.Value, func(t fleet.NodeType) bool { return fleet.Series(t.Name) == fleet.Series(name) }) {
		noNodeType := blocker(diag.MachineType, "%s has no node type for %s VMs.", m.VM.Zone, fleet.Series(name))
		findings = append(findings, m.adviseConversion(noNodeType, m.seriesOfNodes()...)...)
	}
	return findings
}

func minimum(m *Move) diag.Findings {
	asked := m.After.MinNodeCPUs
	machine, known := m.machine()
	switch {
	case m.Want.Minimum.Half && !known:
		return blocker(diag.MinNodeCPUs, "Half of %s is not known, since its size could not be read.", m.typeName()).
			remedy("Give --min-node-cpu a number.")
	case asked == 0:
		return nil
	case !m.toNodes():
		return blocker(diag.MinNodeCPUs, "The VM is on shared hosts, and only a sole-tenant VM can have a minimum.").remedy("Add a target such as --node-group.")
	case !known && asked%2 == 1:
		return blocker(diag.MinNodeCPUs, "A minimum of %d is not even.", asked).remedy("Give --min-node-cpu an even number.")
	case known && machine.CPUs >= 2 && !machine.AllowsMinimum(asked):
		return blocker(diag.MinNodeCPUs, "A minimum of %d is not legal for %s: it must be even, and from %d to %d.",
			asked, m.typeName(), machine.LowestMinimum(), machine.CPUs).
			remedy("Pass --min-node-cpu half for the lowest legal value of each VM, or give each its own in a batch file.")
	}
	return nil
}

func cpuPlatform(m *Move) diag.Findings {
	platform := m.VM.MinCPUPlatform
	switch {
	case platform == "" || !m.toNodes():
		return nil
	case m.After.MinCPUPlatform == "":
		return warning(diag.MinCPUPlatform, "The minimum CPU platform (%s) will be cleared; the VM gets its node's processor.", platform).
			acceptedBy("--clear-min-cpu-platform").remedy("A rollback restores it.")
	}
	return blocker(diag.MinCPUPlatform, "The VM asks for minimum CPU platform %s, which sole-tenant VMs may not.", platform).
		removedBy("--clear-min-cpu-platform").remedy("Pass --clear-min-cpu-platform.")
}

func maintenanceChange(m *Move) diag.Findings {
	switch {
	case m.After.Maintenance == m.VM.Maintenance:
		return nil
	case m.After.Maintenance == fleet.Migrate && len(m.hardwareThatCannotMigrate()) > 0:
		return blocker(diag.MaintenancePolicy, "The VM cannot be set to MIGRATE: %s.", strings.Join(m.hardwareThatCannotMigrate(), "; ")).
			remedy("Leave out --maintenance-policy for this VM.")
	case m.After.Maintenance == fleet.Terminate:
		flag := "--maintenance-policy TERMINATE"
		if m.Want.TerminatesForLicense {
			flag = "the policy restart-in-place"
		}
		const message = "The VM will be set to TERMINATE: it stops during host maintenance, and comes back only with automatic restart."
		return warning(diag.MaintenancePolicy, message).acceptedBy(flag).remedy("")
	}
	return note(diag.MaintenancePolicy, "The VM will be set to %s.", m.After.Maintenance).remedy("")
}

// Confidential VMs made before this day lack support for live migration.
var confidentialMigrationSince = time.Date(2024, time.January, 15, 0, 0, 0, 0, time.UTC)

func (m *Move) hardwareThatCannotMigrate() (reasons []string) {
	series := fleet.Series(m.VM.MachineType)
	if count, _ := m.gpus(); count > 0 {
		reasons = append(reasons, "it has GPUs")
	}
	if m.VM.RDMA || series == "h4d" {
		reasons = append(reasons, "H4D VMs and RDMA interfaces do not migrate")
	}
	migrates := m.VM.Confidential == "SEV" && (series == "n2d" || series == "c3d") && m.VM.Created.After(confidentialMigrationSince)
	if m.VM.Confidential != "" && !migrates {
		reasons = append(reasons, "it is a kind of Confidential VM that does not migrate")
	}
	return reasons
}

// LiveObstacles says why the move needs a stop; it is empty if it does not.
func (m *Move) LiveObstacles() []string {
	vm := m.VM
	reasons := m.hardwareThatCannotMigrate()
	if vm.Maintenance == fleet.Terminate {
		reasons = append(reasons, "its maintenance policy is TERMINATE")
	}
	reasons = append(reasons, change.StopReasons(vm.Settings, m.After)...)
	if m.After.Affinities.Owner(vm.Project) != vm.Project || vm.Affinities.Owner(vm.Project) != vm.Project {
		reasons = append(reasons, "another project's group is involved")
	}
	if m.reliesOnBestFit() {
		reasons = append(reasons, "its group's policy lets no affinity name a node")
	}
	return reasons
}

func liveMigration(m *Move) diag.Findings {
	if m.AnyNodes || !m.stops() && m.Action != plan.Live {
		return nil
	}
	obstacles := m.LiveObstacles()
	why := fmt.Sprintf("The VM cannot move live: %s.", strings.Join(obstacles, "; "))
	switch {
	case len(obstacles) > 0 && m.Want.Method == plan.MethodLive:
		return blocker(diag.NotLiveMigratable, "%s", why).remedy("Use --method auto to restart the VMs that need it.")
	case len(obstacles) > 0 && m.Want.Method == plan.MethodAuto:
		return note(diag.NotLiveMigratable, "%s", why).remedy("It is restarted instead.")
	case len(obstacles) > 0:
		return nil
	case m.Action != plan.Live:
		return note(diag.LivePossible, "The VM could move without a stop.").remedy("Pass --method auto to move it live.")
	}
	if m.VM.SoleTenant() {
		return nil
	}
	return note(diag.LiveMove, "The way back to shared hosts needs a stop.").remedy("Allow for that if you may roll back.")
}
