package rules

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about emptying nodes.

func eviction(m *Move) diag.Findings {
	switch {
	case m.reliesOnBestFit():
		return warning(diag.FitNotGuaranteed,
			"No pin is allowed, so the restart counts on Google putting the VM on the fullest node with room.").
			remedy("Such VMs go one at a time. One that comes back to an emptied node is reported; then plan again.")
	case m.Eviction != nil && m.Eviction.PinStays:
		return warning(diag.PinStays, "Only a second stop could remove its pin, so once moved it keeps these affinities: %s.",
			m.After.Affinities.Spaced()).
			remedy("A rollback of the run gives it its own again, with that stop.")
	}
	return nil
}

// OwnWindowsMoves warns that licences cannot follow a group's VMs at will.
func OwnWindowsMoves(snapshot *fleet.Snapshot, group *fleet.NodeGroup, deletesNodes bool) diag.Findings {
	var here, nearby []string
	for _, vm := range snapshot.VMs {
		switch {
		case !plan.HasCoreLicense(snapshot, vm, plan.Want{}):
		case group.MayHost(vm.Ref, vm.Affinities):
			here = append(here, vm.Name)
		case vm.Zone == group.Zone:
			nearby = append(nearby, vm.Name)
		}
	}
	slices.SortFunc(here, fleet.CompareNames)
	slices.SortFunc(nearby, fleet.CompareNames)
	const rule = "Microsoft lets a Windows licence change servers only once in 90 days. "
	const remedy = "A node's licences may stay tied to its server for that long, and every server that gets such a VM needs its own. " +
		"Keep the server ids that this plan lists."
	switch {
	case len(here) > 0:
		return warning(diag.LicenseMove, rule+"This group has VMs with your own: %s.", text.List(here, 5)).remedy(remedy)
	case group.IsMadeForLicenses():
		return warning(diag.LicenseMove, "This group was made for licences of your own, which may be tied to their servers.").remedy(remedy)
	case len(nearby) > 0 && deletesNodes && group.Policy != fleet.DefaultPolicy:
		// Nodes do not show what has run on them, but the other policies are there for such licences.
		return warning(diag.LicenseMove, rule+"VMs with your own may have run on these nodes: %s.", text.List(nearby, 5)).remedy(remedy)
	}
	return nil
}
