package move

import (
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// relabel has a move remember a declared HA group on its VM, or a rollback forget it.
func (c *checker) relabel(e *plan.Entry, subject plan.Subject, vm *fleet.VM) {
	has := vm.Labels[fleet.HAGroupLabel]
	var wanted plan.Relabelling
	switch prior := subject.Prior; {
	case c.request.Purpose == plan.Fresh && e.HAGroup != "" && has != fleet.NoHAGroup && c.request.Header.Drain == nil:
		// A drain writes none, since its rollback only removes pins.
		wanted = plan.Relabelling{From: has, To: fleet.AsLabelValue(e.HAGroup)}
	case prior == nil || prior.Relabel == nil:
	case c.request.Purpose == plan.Reverse:
		wanted = plan.Relabelling{From: prior.Relabel.To, To: prior.Relabel.From}
	default:
		wanted = *prior.Relabel
	}
	// A value that someone else has written since is theirs.
	if wanted.From == wanted.To || has != wanted.From {
		return
	}
	if !e.Action.Moves() {
		if c.request.Purpose == plan.Fresh && len(c.request.Header.Sets.MembersOf(e.PartnerSets, plan.Declared)) > 1 {
			e.Add(rules.NotRelabelled(vm, wanted)...)
		}
		return
	}
	findings, isPossible := rules.Relabelling(c.snapshot, vm, wanted)
	if isPossible {
		e.Relabel = &wanted
	}
	e.Add(findings...)
}
