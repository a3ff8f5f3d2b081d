package preflight

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/catalog"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// The rules in this file are about emptying nodes.

func departure(m *Move) plan.Findings {
	switch {
	case m.reseats():
		return warning(plan.FitNotGuaranteed,
			"No pin is allowed, so the restart counts on Google putting the VM on the fullest node with room.").
			remedy("Such VMs go one at a time. One that comes back to an emptied node is reported, and is not restarted again.")
	case m.Departure != nil && m.Departure.PinStays:
		return warning(plan.PinStays, "Only a second stop could lift its pin, so its affinities stay as: %s.", m.After.Affinities.Spaced()).
			remedy("A rollback of the run gives it its own again, with that stop.")
	}
	return nil
}

// OwnWindowsMoves warns that a group's licences cannot follow its VMs at will. vms are those that may use the group.
func OwnWindowsMoves(vms []*fleet.VM) plan.Findings {
	var names []string
	for _, vm := range vms {
		if slices.ContainsFunc(vm.Licenses, catalog.IsOwnWindows) {
			names = append(names, vm.Name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	const message = "Windows with your own licence runs, or has run, in this group (%s). " +
		"Microsoft lets a licence move to another server only once in 90 days."
	return warning(plan.LicenseMove, message, text.List(names, 5)).
		remedy("A node's licences may stay tied to its server for that long, and every server that gets such a VM needs its own. " +
			"Keep the server ids that this plan lists.")
}
