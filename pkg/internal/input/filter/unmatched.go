package filter

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file finds the values in a filter that no VM has. Where such a value is meant to keep VMs out, a typo lets them in.

// Unmatched is one such value.
type Unmatched struct {
	// Excludes is set if a VM with the value would have been left out.
	Excludes bool
	// Message is one or two whole sentences.
	Message string
}

// closedSets has every value that these keys can have.
var closedSets = map[string][]string{
	"status": {
		"DEPROVISIONING", "PENDING", "PENDING_STOP", "PROVISIONING", "REPAIRING", "RUNNING", "STAGING", "STOPPED", "STOPPING",
		"SUSPENDED", "SUSPENDING", "TERMINATED",
	},
	"scheduling.onHostMaintenance":         {"MIGRATE", "TERMINATE"},
	"scheduling.provisioningModel":         {"STANDARD", "SPOT", "FLEX_START", "RESERVATION_BOUND"},
	"scheduling.instanceTerminationAction": {"STOP", "DELETE"},
	"scheduling.automaticRestart":          truthValues,
	"scheduling.preemptible":               truthValues,
	"scheduling.skipGuestOsShutdown":       truthValues,
}

var truthValues = []string{"True", "False"}

// Unmatched lists the values that none of the VMs has, apart from those that it is ordinary for none to have.
func (f *Filter) Unmatched(vms []*fleet.VM) (found []Unmatched) {
	for _, t := range f.terms {
		if t.isOnUnusedLabel(vms) {
			// The term is then the same for every VM. Some, such as labels.wave<2, hold where the label is missing.
			found = append(found, Unmatched{Excludes: t.holds(&fleet.VM{}) != t.negated, Message: t.describeMiss(vms)})
			continue
		}
		for i := range t.operands {
			if one := t.positiveFor(i); !slices.ContainsFunc(vms, one.holds) && !one.mayMatchNothing(vms) {
				isDenial := t.op == differs || t.op == mismatches
				found = append(found, Unmatched{Excludes: t.negated != isDenial, Message: one.describeMiss(vms)})
			}
		}
	}
	return slices.Compact(found)
}

func (t *term) isOnUnusedLabel(vms []*fleet.VM) bool {
	isOnOwnLabel := strings.HasPrefix(t.key, "labels.") && !strings.HasPrefix(t.key, "labels.goog-")
	return isOnOwnLabel && !slices.ContainsFunc(vms, t.isSetOn)
}

func (t *term) isSetOn(vm *fleet.VM) bool { return !t.read(vm)[0].missing }

// positiveFor is the term that holds for the VMs with one of its values.
func (t *term) positiveFor(operand int) *term {
	one := &term{key: t.key, read: t.read, op: t.op, operands: t.operands[operand : operand+1], patterns: t.patterns[operand : operand+1]}
	switch t.op {
	case differs:
		one.op = equals
	case mismatches:
		one.op = matches
	}
	return one
}

// mayMatchNothing is true of what moves change, so that a filter can say "those that are not done yet", and of Google's own labels.
func (t *term) mayMatchNothing(vms []*fleet.VM) bool {
	switch {
	case closedSets[t.key] != nil:
		return t.holdsFor(absent[0]) || slices.ContainsFunc(closedSets[t.key], func(one string) bool {
			return t.holdsFor(value{texts: []string{one}, boolean: slices.Contains(truthValues, one)})
		})
	case strings.HasPrefix(t.key, "machineType"):
		return !t.missesOnlyByURL(vms)
	case t.orders() || t.operands[0] == "":
		return slices.ContainsFunc(vms, t.isSetOn) || strings.HasPrefix(t.key, "scheduling.")
	}
	return strings.HasPrefix(t.key, "scheduling.") || strings.HasPrefix(t.key, "labels.goog-")
}

func (t *term) missesOnlyByURL(vms []*fleet.VM) bool {
	byName := *t
	byName.read = getters["machineType.basename()"]
	return t.key == "machineType" && slices.ContainsFunc(vms, byName.holds)
}

func (t *term) describeMiss(vms []*fleet.VM) string {
	keys, values := map[string]bool{}, map[string]bool{}
	for _, vm := range vms {
		for key := range vm.Labels {
			keys[key] = true
		}
		for _, v := range t.read(vm) {
			for _, one := range v.texts {
				values[fleet.Link(one).Name()] = true
			}
		}
	}
	if label, isLabel := strings.CutPrefix(t.key, "labels."); isLabel && !keys[label] {
		return fmt.Sprintf("no VM has the label %q.%s", label, text.Suggest(label, slices.Sorted(maps.Keys(keys))))
	}
	message := fmt.Sprintf("no VM has %s%s%s.", t.key, t.op, text.Line(t.operands[0]))
	if t.missesOnlyByURL(vms) {
		return message + " As in gcloud, that compares the whole URL: write machineType.basename()."
	}
	delete(values, "")
	return message + text.Suggest(t.operands[0], slices.Sorted(maps.Keys(values)))
}
