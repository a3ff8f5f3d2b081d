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

// NotRelabelled is for a declared partner that does not move, since only a move writes the label.
func NotRelabelled(vm *fleet.VM, wanted plan.Relabelling) diag.Findings {
	return warning(diag.HAGroupLabel, "It does not move, so it gets no label, and later commands know it as a partner only if they are told again.").
		remedy("To label it: `gcloud compute instances add-labels %s --project %s --zone %s --labels %s=%s`", vm.Name, vm.Project, vm.Zone, fleet.HAGroupLabel, wanted.To)
}
