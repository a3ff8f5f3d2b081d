package plan

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
)

// Version is the format in which this build writes plans. It reads that and every earlier one.
const Version = 3

// Complete gives a plan that was just decoded what its format leaves out. The error names
// something in it that this build could not carry out.
func (p *Plan) Complete() error {
	for _, kind := range resourceKinds {
		list := *p.listOf(kind)
		for i := range list {
			if err := list[i].Complete(kind); err != nil {
				return err
			}
		}
	}
	for i := range p.Instances {
		if err := p.Instances[i].Complete(); err != nil {
			return err
		}
	}
	if p.SchemaVersion < versionOfFoundPartners {
		p.translateHAGroups()
	}
	for i := range p.NodeGroups {
		if err := p.NodeGroups[i].Validate(); err != nil {
			return err
		}
	}
	listed := map[string]bool{}
	for _, item := range p.Items() {
		if listed[item.Subject] {
			return fmt.Errorf("two items for %s", item.Name)
		}
		listed[item.Subject] = true
	}
	return nil
}

// versionOfFoundPartners is the first format whose plans keep partners apart unasked.
const versionOfFoundPartners = 3

func (p *Plan) translateHAGroups() {
	for name, members := range p.StoredHAGroups {
		if p.Sets == nil {
			p.Sets = Sets{}
		}
		p.Sets[name] = Set{PartnerSet: DeclaredSet(name), Members: members}
	}
	p.StoredHAGroups, p.SpreadsOnRequest = nil, true
}

// Complete is Plan.Complete for one VM.
func (e *Entry) Complete() error {
	if !KindVM.HasAction(e.Action) {
		return fmt.Errorf("the action %q for %s", e.Action, e.Name)
	}
	if e.HAGroup != "" && e.PartnerSets == nil {
		// Formats 1 and 2 have only the HA group.
		e.PartnerSets = PartnerSets{DeclaredSet(e.HAGroup)}
		e.PartnerSets[0].Apart = e.Want.Spread || e.Eviction != nil
	}
	return e.Want.validate()
}

// Validate names something in the change that this build could not carry out.
func (c *NodeGroupChange) Validate() error {
	switch {
	case !KindNodeGroup.HasAction(c.Action):
		return fmt.Errorf("the action %q for %s", c.Action, c.Name)
	case c.ID == "" && c.Template == nil, c.Nodes < 0:
		return fmt.Errorf("a node group, %s, that lacks its template or its nodes", c.Name)
	}
	return nil
}

// Complete is Plan.Complete for one resource.
func (r *Resource) Complete(kind Kind) error {
	r.Kind = kind
	switch {
	case !kind.HasAction(r.Action):
		return fmt.Errorf("the action %q for %s", r.Action, r.Name)
	case (r.Group != nil) != (kind == KindManagedGroup), (r.Pool != nil) != (kind == KindPool):
		return fmt.Errorf("the settings of another kind for the %s %s", kind, r.Name)
	case r.Group != nil && r.Group.Rollout != RolloutReplace && r.Group.Rollout != RolloutNone:
		return fmt.Errorf("the rollout %q", r.Group.Rollout)
	}
	return r.Want.validate()
}

func (w Want) validate() error {
	switch {
	case !slices.Contains([]Method{"", MethodRestart, MethodLive, MethodAuto}, w.Method):
		return fmt.Errorf("the method %q", w.Method)
	case !slices.Contains([]AddressChoice{"", Release, Promote}, w.EphemeralIP):
		return fmt.Errorf("the choice %q for ephemeral addresses", w.EphemeralIP)
	case slices.ContainsFunc(w.AllowStop, func(code diag.Code) bool { return !slices.Contains(StopCodes, code) }):
		return fmt.Errorf("the consent to stop in spite of %q", w.AllowStop)
	}
	return nil
}
