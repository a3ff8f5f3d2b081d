package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about VMs that something else manages.

func serviceOwned(m *Move) diag.Findings {
	// Consent would not get a VM past its group or pool, so it is not offered.
	consentHelps := m.VM.GKE == nil && !m.Snapshot.Members[m.VM.Ref].Value
	return ownedBy(m.VM.Owner, "the VM", m.Want, consentHelps)
}

// ServiceOwned reports on a managed group or a pool whose VMs are another service's.
func ServiceOwned(ownership fleet.Ownership, what string, want plan.Want) diag.Findings {
	return ownedBy(ownership.Owner, what, want, true)
}

func ownedBy(owner *fleet.Service, what string, want plan.Want, consentHelps bool) diag.Findings {
	if owner == nil {
		return nil
	}
	d := blocker(diag.ServiceOwned, "%s manages %s. %s", owner.Name, what, cmp.Or(owner.Harm, "No harm is known of a move, but it may not expect one."))
	switch {
	case owner.Harm == "":
		return d.as(diag.Warning).remedy("%s", owner.Instead)
	case want.AllowsStop(diag.ServiceOwned):
		return d.acceptedBy("--allow-stop service-owned").remedy("")
	case consentHelps:
		return d.removedBy("--allow-stop service-owned").remedy("%s To go ahead regardless, pass --allow-stop service-owned.", owner.Instead)
	}
	return d.remedy("%s", owner.Instead)
}

// OwnedTemplate warns that the service which made a template will not use its copy.
func OwnedTemplate(ownership fleet.Ownership) diag.Findings {
	const message = "%s manages the template's VMs, and will not use a copy."
	switch {
	case ownership.Owner != nil:
		return warning(diag.ServiceOwned, message, ownership.Owner.Name).remedy("%s", ownership.Owner.Instead)
	case ownership.GKE != nil:
		return warning(diag.GKENode, message, fleet.GKE.Name).remedy("To move its nodes, move their pool.")
	}
	return nil
}

// GKEGroup blocks the managed group of a GKE pool. r must have the other findings about its VMs already.
func GKEGroup(r *plan.Resource, node *fleet.GKENode) diag.Findings {
	return blocker(diag.GKENode, "The group belongs to a GKE pool. A roll would replace its nodes with no drain, and the pool would keep its old settings.").
		advisePool(node, r.Project, r.Name, r.Want, r.Findings)
}

// controlled blocks VMs whose controller would recreate them after a stop. obstacles are the other findings about the VM.
func controlled(m *Move, obstacles diag.Findings) diag.Findings {
	if m.Eviction != nil && m.VM.GKE != nil {
		return blocker(diag.GKENode, "The VM is a GKE node, which only GKE can place.").
			remedy("Move its pool with `soletenant node-pools migrate`, to affinities that leave this node out.")
	}
	if node := m.VM.GKE; node != nil {
		return blocker(diag.GKENode, "The VM is a GKE node, which GKE would recreate on shared hosts.").
			advisePool(node, m.VM.Project, m.VM.Name, m.Want, obstacles)
	}
	member, manager := m.Snapshot.Members[m.VM.Ref], m.VM.CreatedBy
	if member.Err != nil {
		return m.mustCheck("whether the VM still belongs to managed group "+manager.Name(), member.Err, fleet.RoleViewer)
	}
	if !member.Value {
		return nil
	}
	d := blocker(diag.ManagedGroup, "The VM belongs to managed group %s, which would recreate it from its template after a stop.", manager.Name())
	if m.Eviction != nil {
		return d.remedy("Google does not move it live either. Move its group with `soletenant instance-groups migrate`, " +
			"to affinities that leave this node out.")
	}
	if codes := sharedBlockers(obstacles, diag.MaintenancePolicy, diag.OwnVM); codes != "" {
		return d.remedy("Only its whole group can move, and that is blocked too, by %s.", codes)
	}
	command := diag.Ours("instance-groups", "migrate", manager.Name(), "--zone", manager.Part("zones"))
	needs := "room for all of them"
	if region := manager.Part("regions"); region != "" {
		command = diag.Ours("instance-groups", "migrate", manager.Name(), "--region", region)
		needs += ", and a node group in each of its zones"
	}
	command = slices.Concat(command, []string{"--project", m.VM.Project}, targetFlags(m.Want, plan.KindManagedGroup))
	return d.remedy("Move its group, which replaces the members and needs %s: %s", needs, command)
}

// inherited are the blockers of a VM that also block the group or pool that made it.
var inherited = []diag.Code{
	diag.ServiceOwned, diag.Preemptible, diag.PlacementPolicy, diag.SoleTenantLicense, diag.MachineType, diag.Accelerators,
	diag.MinNodeCPUs, diag.OvercommitDisabled, diag.GroupPolicy, diag.NoMatchingNode, diag.MinCPUPlatform,
}

func sharedBlockers(findings diag.Findings, also ...diag.Code) string {
	ownAlone := func(code string) bool {
		return !slices.Contains(inherited, diag.Code(code)) && !slices.Contains(also, diag.Code(code))
	}
	return strings.Join(slices.DeleteFunc(findings.Blockers(), ownAlone), ", ")
}

// advisePool gives the pool's command, unless we would refuse that too. name is that of a node or its group.
func (d draft) advisePool(node *fleet.GKENode, project, name string, want plan.Want, obstacles diag.Findings) diag.Findings {
	// GKE gives these prefixes to what Autopilot and auto-provisioning create.
	if strings.HasPrefix(name, "gk3-") || strings.HasPrefix(node.Pool, "nap-") {
		return d.remedy("Autopilot or auto-provisioning made its pool, which cannot use sole-tenant nodes. Leave it out.")
	}
	if codes := sharedBlockers(obstacles); codes != "" {
		return d.remedy("Only its whole pool can move, and that is blocked too, by %s.", codes)
	}
	command := diag.Ours("node-pools", "migrate", cmp.Or(node.Pool, "POOL"),
		"--cluster", cmp.Or(node.Cluster, "CLUSTER"), "--location", cmp.Or(node.Location, "LOCATION"), "--project", project)
	command = append(command, targetFlags(want, plan.KindPool)...)
	return d.remedy("Move its pool, which drains the nodes and needs a node group in each of its zones: %s", command)
}

// targetFlags ask the same of a managed group or a pool as was asked of a VM.
func targetFlags(want plan.Want, kind plan.Kind) (flags []string) {
	switch {
	case want.SharedHosts:
		flags = []string{"--clear-node-affinities"}
	case len(want.NodeGroups) > 0:
		flags = []string{"--node-group", strings.Join(want.NodeGroups, ",")}
	case want.Node != "":
		flags = []string{"--node", want.Node}
	case len(want.Affinities) > 0:
		flags = []string{"--node-affinity-file", "FILE"}
	case !want.HasTarget():
		flags = []string{"--node-group", "GROUP"}
	}
	if want.NodeProject != "" {
		flags = append(flags, "--node-project", want.NodeProject)
	}
	switch {
	case want.Minimum.Clear:
		flags = append(flags, "--clear-min-node-cpu")
	case want.Minimum.Half:
		flags = append(flags, "--min-node-cpu", "half")
	case want.Minimum.CPUs > 0:
		flags = append(flags, "--min-node-cpu", strconv.Itoa(want.Minimum.CPUs))
	}
	if want.Maintenance != "" && kind != plan.KindPool {
		flags = append(flags, "--maintenance-policy", string(want.Maintenance))
	}
	if want.ClearMinCPUPlatform {
		flags = append(flags, "--clear-min-cpu-platform")
	}
	if want.AllowsStop(diag.ServiceOwned) {
		flags = append(flags, "--allow-stop", string(diag.ServiceOwned))
	}
	return append(flags, "--allow-replace")
}
