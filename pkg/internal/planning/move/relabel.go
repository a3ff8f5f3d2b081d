package move

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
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
	isAlone := len(c.request.Header.Sets.MembersOf(e.PartnerSets, plan.Declared)) < 2
	if e.Action == plan.None && c.request.Purpose == plan.Fresh && isAlone {
		return
	}
	findings, isPossible := rules.Relabelling(c.snapshot, vm, wanted)
	if isPossible {
		e.Relabel = &wanted
	}
	e.Add(findings...)
	if isPossible && c.request.Purpose == plan.Fresh {
		e.Add(c.unselectedPartners(e)...)
	}
}

// unselectedPartners tells of the members of a VM's HA group that are left without the label. It looks at each group once.
func (c *checker) unselectedPartners(e *plan.Entry) diag.Findings {
	if findings, isKnown := c.unlabelled[e.HAGroup]; isKnown {
		return findings
	}
	var names []string
	for _, vm := range c.snapshot.VMsOf(c.request.Header.Sets.MembersOf(e.PartnerSets, plan.Declared)) {
		if !c.selected()[vm.Ref] && vm.Labels[fleet.HAGroupLabel] == "" {
			names = append(names, vm.Name)
		}
	}
	c.unlabelled[e.HAGroup] = nil
	if names != nil {
		c.unlabelled[e.HAGroup] = diag.Findings{diag.New(diag.HAGroupLabel, diag.Note,
			"No label is written on "+text.List(names, 5)+", of the same HA group, since only the selected VMs are changed.",
			"To have later commands know them all for sure, migrate those too, in the same HA group.")}
	}
	return c.unlabelled[e.HAGroup]
}

// leaveIdleGroupsUnlabelled has a command that finds nothing to do for an HA group write nothing. But once
// any member has the label or gets it, those that stay get it too, since half a record protects nobody.
func leaveIdleGroupsUnlabelled(snapshot *fleet.Snapshot, p *plan.Plan) {
	isRemembered := map[string]bool{}
	for _, vm := range snapshot.VMs {
		isRemembered[vm.Labels[fleet.HAGroupLabel]] = true
	}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() && e.Relabel != nil {
			isRemembered[e.Relabel.To] = true
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if !e.OnlyRelabels() || isRemembered[e.Relabel.To] {
			continue
		}
		e.Findings = slices.DeleteFunc(e.Findings, func(f diag.Finding) bool { return f.Code == diag.HAGroupLabel })
		e.Add(diag.New(diag.HAGroupLabel, diag.Warning,
			"Nothing of its HA group moves, so no label is written, and later commands know its partners only if they are told again.",
			"To label it: `"+change.LabelCommand(e)+"`"))
		e.Relabel = nil
	}
}
