package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Reached reports whether the VM is the entry's, and already as it asks.
func (e *Entry) Reached(vm *fleet.VM) bool {
	return vm.ID == e.ID && vm.Status == e.Status && vm.Settings.Equal(e.After) && !e.ReliesOnBestFit()
}

// Drift says how the VM differs from what the entry relied on; "" if it does not.
func (e *Entry) Drift(vm *fleet.VM) string {
	if vm.ID != e.ID {
		return fmt.Sprintf("it was deleted and created again (id %s, now %s)", e.ID, vm.ID)
	}
	var changes []string
	if vm.Status != e.Status {
		changes = append(changes, fmt.Sprintf("it was %s and is %s", e.Status, vm.Status))
	}
	if !vm.Settings.Equal(e.Before) {
		changes = append(changes, fmt.Sprintf("its settings were (%s) and are (%s)", e.Before, vm.Settings.Like(e.Before)))
	}
	if traits := e.ChangedTraits(vm); len(traits) > 0 {
		changes = append(changes, "it differs in "+strings.Join(traits, ", "))
	}
	return strings.Join(changes, "; ")
}

// ChangedTraits names the VM's traits that differ from the entry's. A type that the entry changes counts as a setting instead.
func (e *Entry) ChangedTraits(vm *fleet.VM) []string {
	now := vm.Traits
	if e.Converts() {
		now.MachineType = e.MachineType
	}
	return e.Changed(now)
}

// AddressDrift is Drift for external addresses, which matter only to a stop.
func (e *Entry) AddressDrift(vm *fleet.VM) string {
	if e.Stops() && !slices.Equal(e.ExternalIPs, vm.ExternalIPs) {
		return "its external addresses are not the ones that were checked"
	}
	return ""
}

// DriftFinding blocks a VM that has changed.
func DriftFinding(change, remedy string) diag.Finding {
	return diag.Finding{Code: diag.Drift, Severity: diag.Blocker, Message: "The VM has changed: " + change + ".", Remedy: remedy}
}

// NotFoundFinding blocks a VM that does not exist.
func NotFoundFinding() diag.Finding {
	return diag.Finding{Code: diag.NotFound, Severity: diag.Blocker, Message: "The VM does not exist.", Remedy: "Check its name, zone and project, or leave it out."}
}

// TakenFinding blocks an item that another run has changed since this one did.
func TakenFinding(run string) diag.Finding {
	return diag.Finding{Code: diag.Drift, Severity: diag.Blocker, Message: "Run " + run + " has changed it since.",
		Remedy: "Nothing is overwritten. Resume or roll back that run first, or pass --skip-blocked to go on with the others."}
}

// UnreadFinding blocks a VM that could not be read. No consent stands in for that.
func UnreadFinding(err error) diag.Finding {
	return diag.New(diag.Permission, diag.Blocker, "The VM could not be read: "+strings.TrimSuffix(err.Error(), ".")+".",
		"Get access to its project, or pass --skip-blocked to go on with the others.")
}

// HasOtherShare reports whether a VM that the entry has spread differs only in its list of nodes, which drains deal out anew.
func (e *Entry) HasOtherShare(now fleet.Affinities) bool {
	return e.IsSpread() && now.HasList() && now.Equal(e.After.Affinities.Narrowed(fleet.KeyNode, now.Wanted(fleet.KeyNode)...))
}

// OtherShareFinding tells of that, since someone may have edited the list by hand instead.
func OtherShareFinding(now fleet.Affinities, severity diag.Severity) diag.Finding {
	return diag.New(diag.HASpread, severity, "Its list of nodes has changed since the run, as a drain does. It now has: "+now.Spaced()+".", "")
}
