package rules

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

const mostLabels = 64

// Relabelling tells of a change to the label that remembers an HA group. If that cannot be made, the VM moves without it.
func Relabelling(snapshot *fleet.Snapshot, vm *fleet.VM, wanted plan.Relabelling) (findings diag.Findings, isPossible bool) {
	const unknown = "Later commands know its partners only if they are told again."
	switch {
	case slices.Contains(snapshot.Lacking[vm.Ref].Value, fleet.MaySetLabels):
		return warning(diag.HAGroupLabel, "You lack %s, so its label %s stays as it is.", fleet.MaySetLabels, fleet.HAGroupLabel).
			remedy("It is in %s. "+unknown, fleet.RoleAdmin), false
	case wanted.From == "" && len(vm.Labels) >= mostLabels:
		return warning(diag.HAGroupLabel, "It has %d labels, which leaves no room for %s.", mostLabels, fleet.HAGroupLabel).
			remedy("Remove one. " + unknown), false
	case wanted.To == "":
		return note(diag.HAGroupLabel, "It will lose the label %s=%s.", fleet.HAGroupLabel, wanted.From).remedy(unknown), true
	}
	return note(diag.HAGroupLabel, "It will get the label %s=%s.", fleet.HAGroupLabel, wanted.To).
		remedy("By that, later commands know its partners unasked."), true
}
