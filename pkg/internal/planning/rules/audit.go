package rules

import (
	"errors"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about where a VM is, with no move in mind.

// AsItIs returns the findings about a VM as it is, and the groups that would take it at its next start.
// residence is zero unless a node lists the VM.
func AsItIs(snapshot *fleet.Snapshot, vm *fleet.VM, want plan.Want, residence fleet.Residence) (diag.Findings, []*fleet.NodeGroup) {
	if !vm.SoleTenant() {
		return onSharedHosts(vm), nil
	}
	m := &Move{Snapshot: snapshot, VM: vm, Want: want, After: vm.Settings}
	aboutTarget, groups := Target(m)
	var findings diag.Findings
	homes := groups
	switch {
	case residence.Node != "":
		homes = []*fleet.NodeGroup{snapshot.Group(residence.Group)}
	case vm.Status.HoldsRoom() && aboutTarget.Has(diag.Unchecked):
		findings = aboutTarget
	case vm.Status == fleet.Running:
		findings = m.mustCheck("which node the VM is on", errors.New("no node lists it"), fleet.RoleNodeViewer)
	case !vm.Status.HoldsRoom() && len(groups) == 0:
		findings = aboutTarget
	}
	if group, loss := m.changingServers(homes); group != nil {
		findings = append(findings, loss.remedy("Move it to a group that keeps its servers: "+
			"give `soletenant migrate` a new name, and --create-nodes N.")...)
	}
	return append(findings, billedOnNodes(m)...), groups
}

func onSharedHosts(vm *fleet.VM) diag.Findings {
	message := "The VM is on shared hosts."
	if !vm.Status.HoldsRoom() {
		message = "The VM has no node affinity, so it would start on shared hosts."
	}
	findings := blocker(diag.NotOnNode, "%s", message).remedy("Move it with `soletenant migrate`, or leave it out of the selection.")
	if at := slices.IndexFunc(vm.Licenses, catalog.IsOwnWindows); at >= 0 {
		const onNodesOnly = "Licence %s is your own, which Google allows on sole-tenant nodes only."
		found := warning(diag.BYOLPolicy, onNodesOnly, vm.Licenses[at].Name())
		if catalog.AsCoreLicense(vm.Licenses[at]) != "" {
			found = found.as(diag.Blocker)
		}
		findings = append(findings, found.remedy("Move the VM onto nodes.")...)
	}
	return findings
}
