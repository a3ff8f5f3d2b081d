package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

func busy(m *Move) diag.Findings {
	const wait = "Wait until that has finished, then plan again."
	if m.Down {
		return nil
	}
	if !m.VM.Status.AtRest() {
		return blocker(diag.Busy, "The VM is %s.", m.VM.Status).remedy(wait)
	}
	operations := m.Snapshot.Operations[m.VM.ZonePlace()]
	if fleet.MayPass(operations.Err) && m.VM.Status == fleet.Stopped && m.VM.Name != "" {
		return m.mustCheck("whether a run has left the VM stopped", operations.Err, fleet.RoleViewer)
	}
	if operations.Err != nil {
		return diag.NotChecked("for operations in progress", operations.Err, fleet.RoleViewer)
	}
	for _, operation := range operations.Value {
		if !operation.Done && operation.Concerns(m.VM.Ref) {
			return blocker(diag.Busy, "A %s operation by %s is in progress on the VM.", operation.Type, cmp.Or(operation.User, "someone")).remedy(wait)
		}
	}
	return nil
}

func suspended(m *Move) diag.Findings {
	if m.VM.Status != fleet.Suspended {
		return nil
	}
	return blocker(diag.Suspended, "The VM is suspended: its scheduling cannot be changed, and a stop would discard its memory.").
		remedy("Resume it with `gcloud compute instances resume`, then plan again.")
}

func preemptible(m *Move) diag.Findings {
	if m.VM.Provisioning == "" || !m.toNodes() {
		return nil
	}
	return blocker(diag.Preemptible, "The VM's provisioning model is %s; sole-tenant nodes run standard VMs only.", m.VM.Provisioning).
		remedy("Make it a standard VM first, or leave it out.")
}

func resourcePolicies(m *Move) (findings diag.Findings) {
	for _, link := range m.VM.Policies {
		switch policy := m.Snapshot.Policies[link]; {
		case policy.Err != nil:
			findings = append(findings, diag.NotChecked("whether "+link.Name()+" is a placement policy", policy.Err, fleet.RoleViewer)...)
		case policy.Value == fleet.PlacementPolicy && m.toNodes():
			findings = append(findings, blocker(diag.PlacementPolicy, "The VM has placement policy %s, which sole-tenant VMs may not have.", link.Name()).
				remedy("Detach it with `gcloud compute instances remove-resource-policies`.")...)
		case policy.Value == fleet.InstanceSchedule:
			findings = append(findings, warning(diag.InstanceSchedule, "Instance schedule %s could start or stop the VM during its move.", link.Name()).
				remedy("Run at least 15 minutes clear of the schedule's times.")...)
		}
	}
	return findings
}

func multiWriter(m *Move) (findings diag.Findings) {
	if !m.toNodes() || m.VM.SoleTenant() {
		return nil
	}
	for _, link := range m.VM.DataDisks {
		switch disk := m.Snapshot.Disks[link]; {
		case disk.Err != nil:
			return append(findings, diag.NotChecked("whether the VM has a multi-writer Hyperdisk", disk.Err, fleet.RoleViewer)...)
		case disk.Value.MultiWriter:
			findings = append(findings, blocker(diag.MultiWriter, "Disk %s is a multi-writer Hyperdisk, which sole-tenant VMs cannot use.", link.Name()).
				remedy("Move its data to a disk of another kind first, or leave the VM out.")...)
		}
	}
	return findings
}

func licenses(m *Move) (findings diag.Findings) {
	for _, link := range m.VM.Licenses {
		switch license := m.Snapshot.Licenses[link]; {
		case m.toNodes() == m.VM.SoleTenant():
		case license.Err != nil:
			findings = append(findings, diag.NotChecked("where licence "+link.Name()+" may run", license.Err, fleet.RoleViewer)...)
		case license.Value.SoleTenantOnly && !m.toNodes():
			findings = append(findings, blocker(diag.SoleTenantLicense, "Licence %s is valid on sole-tenant nodes only.", link.Name()).
				remedy("Keep the VM on nodes, or change the disk's licence first.")...)
		case license.Value.MultiTenantOnly && m.toNodes():
			findings = append(findings, blocker(diag.SoleTenantLicense, "Licence %s is valid on shared hosts only.", link.Name()).
				remedy("Leave the VM out, or change the disk's licence first.")...)
		}
	}
	return findings
}

func (m *Move) neededPermissions() []fleet.Permission {
	move := change.Move{Action: m.Action, Running: m.stops() || m.Action == plan.Live, From: m.VM.Settings, To: m.After}
	move.ReliesOnBestFit = m.reliesOnBestFit()
	if m.Action == plan.Restart && m.Eviction.IsTemporary() {
		return append(move.Permissions(), fleet.MayUpdate)
	}
	return move.Permissions()
}

func permissions(m *Move) diag.Findings {
	tested := m.Snapshot.Lacking[m.VM.Ref]
	switch {
	case tested.Err != nil && m.ForRun:
		return m.mustCheck("your permissions on the VM", tested.Err, fleet.RoleAdmin)
	case tested.Err != nil:
		return diag.NotChecked("your permissions on the VM", tested.Err, fleet.RoleAdmin)
	}
	var missing []string
	for _, permission := range m.neededPermissions() {
		if slices.Contains(tested.Value, permission) {
			missing = append(missing, string(permission))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	d := blocker(diag.Permission, "You lack %s.", strings.Join(missing, ", "))
	if m.ForRun {
		return d.remedy("Ask for %s on project %s.", fleet.RoleAdmin, m.VM.Project)
	}
	return d.as(diag.Warning).remedy("Whoever runs the plan needs %s on project %s. A dry run tests only a sample of the VMs.", fleet.RoleAdmin, m.VM.Project)
}

func reservation(m *Move) diag.Findings {
	if m.VM.Reservation != "" && !m.toNodes() && !m.VM.SameType(m.After) && !m.Returns {
		return blocker(diag.Reservation, "The VM consumes reservation %s, which is for its present machine type.", m.VM.Reservation).
			remedy("Take the reservation off it first, or its start would be refused.")
	}
	if m.VM.Reservation == "" || !m.toNodes() || m.VM.SoleTenant() {
		return nil
	}
	return warning(diag.Reservation, "The VM consumes reservation %s. Node affinities override that, and the reservation is still billed.", m.VM.Reservation).
		remedy("Delete or reuse the reservation once you will not roll back.")
}

// TerraformLabel marks resources that Terraform's Google provider created.
const TerraformLabel = "goog-terraform-provisioned"

func terraform(m *Move) diag.Findings {
	if m.Eviction != nil && !m.Eviction.PinStays {
		// The VM ends as its configuration has it.
		return nil
	}
	// A managed group's members inherit the label from their template.
	if m.VM.Labels[TerraformLabel] != "true" && !m.InTerraformState || m.Snapshot.Members[m.VM.Ref].Value {
		return nil
	}
	return warning(diag.TerraformManaged, "Terraform manages the VM, and its next apply may stop it and move it back.").
		remedy("Pause applies, and add the block that `--format terraform` prints to its configuration.")
}
