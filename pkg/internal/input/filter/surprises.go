package filter

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Surprises describes where a ":" term matched part of a longer value, or a
// missing one, and where "~" was tried on a list. Few people intend those.
func (f *Filter) Surprises(vms []*fleet.VM) (notes []string) {
	for _, t := range f.terms {
		meetsList := func(vm *fleet.VM) bool {
			return slices.ContainsFunc(t.read(vm), func(v value) bool { return v.collection })
		}
		if (t.op == matches || t.op == mismatches) && slices.ContainsFunc(vms, meetsList) {
			notes = append(notes, fmt.Sprintf("as in gcloud, a pattern never matches %[1]s, which is a list. Write %[1]s:WORD instead.", t.key))
		}
		saysStopped := slices.ContainsFunc(t.operands, func(operand string) bool { return strings.EqualFold(operand, "stopped") })
		if t.key == "status" && saysStopped {
			notes = append(notes, "the status of a stopped VM is TERMINATED, not STOPPED.")
		}
		if t.op != has || strings.Contains(strings.Join(t.operands, ""), "*") {
			continue
		}
		var partial []string
		for _, vm := range vms {
			for _, v := range t.read(vm) {
				if !v.collection && t.holdsFor(v) && !t.matchesWhole(v.texts[0]) {
					partial = append(partial, cmp.Or(fleet.Link(v.texts[0]).Name(), "(not set)"))
				}
			}
		}
		slices.Sort(partial)
		if len(partial) > 0 {
			exact := t.key
			if exact == "machineType" {
				exact += ".basename()"
			}
			notes = append(notes, fmt.Sprintf("as in gcloud, %s:%s also matches %s. Write %s= for an exact match.",
				t.key, strings.Join(t.operands, ","), text.List(slices.Compact(partial), 5), exact))
		}
	}
	return notes
}

// matchesWhole accepts a leading part of a name, zone or type, such as web for
// web-1: that is what ":" is used for there.
func (t *term) matchesWhole(subject string) bool {
	subject = strings.ToLower(fleet.Link(subject).Name())
	return slices.ContainsFunc(t.operands, func(operand string) bool {
		operand = strings.ToLower(operand)
		prefixIsMeant := t.key == "name" || strings.HasPrefix(t.key, "zone") || strings.HasPrefix(t.key, "machineType")
		return subject == operand || prefixIsMeant && strings.HasPrefix(subject, strings.TrimSuffix(operand, "-")+"-")
	})
}
