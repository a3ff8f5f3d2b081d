package move

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file chooses the affinities of the VMs whose request leaves a choice:
// several groups in their zone, or partners to be kept apart.

// choice is what was chosen for one VM.
type choice struct {
	affinities fleet.Affinities
	// objection blocks a VM for which nothing would do.
	objection diag.Findings
}

// option is one VM, and what its request allows.
type option struct {
	plan.Subject
	vm *fleet.VM
	// asked has the request's settings. Its affinities may name several groups of the zone.
	asked fleet.Settings
	// namesSeveral is set if it is --node-group that does so, which means one of them.
	namesSeveral bool
	// matchesSeveral is set if those affinities match nodes of more than one group.
	matchesSeveral bool
	// suitableGroups are the groups that would take the VM.
	suitableGroups []*fleet.NodeGroup
	// kept is set if the VM has affinities already that the request allows.
	kept bool
	side plan.Side
	// isAbsent is set for a partner that stays on shared hosts, and is left a share in case it follows.
	isAbsent bool
	// hasNeighbours is set if it is to be kept apart from some partner in its zone.
	hasNeighbours bool
	// shunned are the nodes of its partners that have no choice.
	shunned map[placement.NodeRef]bool
}

func (o *option) spreads() bool { return o.PartnerSets.AnyApart() && o.Eviction == nil }

// given returns the affinities for one of the VM's groups, or for some of that group's nodes.
func (o *option) given(share placement.Assignment) fleet.Affinities {
	affinities := o.asked.Affinities
	if o.namesSeveral || o.matchesSeveral && o.spreads() {
		affinities = affinities.Narrowed(fleet.KeyNodeGroup, share.Group.Name)
	}
	if share.Nodes != nil {
		return affinities.Narrowed(fleet.KeyNode, share.Nodes...)
	}
	// Names of other groups' nodes would make it look as if partners overlapped.
	if named := affinities.Wanted(fleet.KeyNode); o.matchesSeveral && o.spreads() && len(named) > 0 {
		group := o.suitableGroups[slices.IndexFunc(o.suitableGroups, func(group *fleet.NodeGroup) bool { return group.Ref == share.Group })]
		return affinities.Narrowed(fleet.KeyNode, slices.DeleteFunc(named, func(name string) bool {
			return !slices.ContainsFunc(group.Nodes, func(node fleet.Node) bool { return node.Name == name })
		})...)
	}
	return affinities
}

type chooser struct {
	snapshot *fleet.Snapshot
	sets     plan.Sets
	selected map[fleet.Ref]bool
	// apart are the sets that are kept apart, and sides has the side of each VM that needs one for that.
	apart []plan.Set
	sides map[fleet.Ref]plan.Side
	// overfull has, by set, the nodes that no more of its members may use.
	overfull   map[string][]placement.NodeRef
	residences map[fleet.Ref]fleet.Residence
	reaches    partners.Reaches
	options    []*option
	// blocked are the VMs that are known not to move.
	blocked map[fleet.Ref]bool
	choices map[fleet.Ref]choice
}

// leavesChoice reports whether the request may have a VM for choose.
func leavesChoice(request plan.Request) bool {
	return request.Purpose == plan.Fresh && request.Header.Drain == nil && slices.ContainsFunc(request.Subjects, func(s plan.Subject) bool {
		return s.PartnerSets.AnyApart() || len(s.Want.NodeGroups) > 1
	})
}

func choose(
	snapshot *fleet.Snapshot, request plan.Request, sides map[fleet.Ref]plan.Side, how strategy, blocked map[fleet.Ref]bool,
) map[fleet.Ref]choice {
	if len(sides) > 0 {
		snapshot = withPlannedNodesUnnamed(snapshot)
	}
	c := &chooser{
		snapshot: snapshot, apart: partners.KeptApart(request), sides: sides, residences: fleet.Residences(snapshot.AllGroups()),
		reaches: partners.NewReaches(snapshot), blocked: blocked, choices: map[fleet.Ref]choice{},
		sets: request.Header.Sets, selected: selectedIn(request),
	}
	for _, subject := range request.Subjects {
		if vm := snapshot.VMs[subject.Ref]; vm != nil {
			c.consider(subject, vm)
		}
	}
	units := c.units()
	for _, u := range units {
		c.settle(u, how.shortOfRoom[u.name])
		if !how.shortOfRoom[u.name] {
			c.leaveRoomForAbsent(u)
		}
	}
	unassigned := make([]placement.UnassignedVM, len(c.options))
	for i, o := range c.options {
		unassigned[i] = c.unassignedVMOf(o)
	}
	shares := map[*option]placement.Assignment{}
	for i, share := range placement.Assign(snapshot.AllGroups(), unassigned, how.tightness) {
		o := c.options[i]
		shares[o] = share
		switch {
		case o.isAbsent:
		case o.kept:
			c.choices[o.Ref] = choice{affinities: o.vm.Affinities}
		case o.namesSeveral || o.hasNeighbours:
			share.Group = cmp.Or(share.Group, o.suitableGroups[0].Ref)
			c.choices[o.Ref] = choice{affinities: o.given(share)}
		}
	}
	for _, u := range units {
		c.blockIfInseparable(u, shares)
	}
	return c.choices
}

// consider finds the groups that would take a VM. Every VM that is bound for nodes counts, since it takes room from those that have a choice.
func (c *chooser) consider(subject plan.Subject, vm *fleet.VM) {
	o := &option{Subject: subject, vm: vm, side: c.sides[vm.Ref]}
	named := groupsInZone(c.snapshot, vm, subject.Want)
	o.asked, o.namesSeveral = asked(c.snapshot, vm, subject.Want), len(named) > 1
	if !o.asked.SoleTenant() {
		return
	}
	o.matchesSeveral, o.kept = c.reaches.Of(vm.Ref, o.asked.Affinities).SpansGroups(), o.asked.Equal(vm.Settings)
	targets := []fleet.Affinities{o.asked.Affinities}
	if o.namesSeveral {
		targets = nil
		for _, name := range named {
			targets = append(targets, o.asked.Affinities.Narrowed(fleet.KeyNodeGroup, name))
		}
	}
	// With no group that takes it, the rules explain the one that comes closest.
	var closest fleet.Affinities
	fewestObjections := 0
	for _, affinities := range targets {
		after := o.asked
		after.Affinities = affinities
		objections, suitableGroups := rules.Target(&rules.Move{Snapshot: c.snapshot, VM: vm, Want: subject.Want, After: after})
		o.suitableGroups = append(o.suitableGroups, suitableGroups...)
		count := len(objections.Blockers())
		if after.Equal(vm.Settings) {
			o.kept, count = true, -1
		}
		if closest == nil || count < fewestObjections {
			closest, fewestObjections = affinities, count
		}
	}
	if len(o.suitableGroups) == 0 {
		if o.kept {
			closest = vm.Affinities
		}
		c.choices[vm.Ref] = choice{affinities: closest}
		return
	}
	o.kept = o.kept || o.allowsWhatItHas()
	c.options = append(c.options, o)
}

// allowsWhatItHas reports whether the VM's affinities are some that could be chosen for it.
func (o *option) allowsWhatItHas() bool {
	has := o.vm.Affinities
	var nodes []string
	if o.spreads() {
		nodes = has.Wanted(fleet.KeyNode)
	}
	excluded := func(node string) bool {
		named := o.asked.Affinities.Wanted(fleet.KeyNode)
		return len(named) > 0 && !slices.Contains(named, node)
	}
	return !slices.ContainsFunc(nodes, excluded) && slices.ContainsFunc(o.suitableGroups, func(group *fleet.NodeGroup) bool {
		return group.Offers(has) && has.Equal(o.given(placement.Assignment{Group: group.Ref, Nodes: nodes}))
	})
}

func (c *chooser) unassignedVMOf(o *option) placement.UnassignedVM {
	machine := c.snapshot.MachineWith(o.vm, o.asked)
	after := o.asked
	if o.kept {
		after.Affinities = o.vm.Affinities
	}
	unassignedVM := placement.UnassignedVM{
		Ref: o.Ref, Excluded: o.shunned, IsAbsent: o.isAbsent,
		Idle: o.isAbsent || o.vm.Status != fleet.Running || c.blocked[o.Ref] || o.kept && after.Equal(o.vm.Settings),
		Need: placement.Need{Shape: machine.Value.Shape(o.vm.Traits, after.MinNodeCPUs), Affinities: after.Affinities},
	}
	unassignedVM.Need.Groups = fleet.RefsOfGroups(o.suitableGroups)
	if o.hasNeighbours && !o.kept {
		unassignedVM.Side = o.side
	}
	if at := slices.IndexFunc(o.PartnerSets, func(set plan.PartnerSet) bool { return set.Kind == plan.Guessed }); at >= 0 {
		unassignedVM.Namesakes = o.PartnerSets[at].Name
		for _, namesake := range c.sets[unassignedVM.Namesakes].Members {
			if residence, isOnNode := c.residences[namesake]; isOnNode && !c.selected[namesake] {
				unassignedVM.GroupsOfOtherNamesakes = append(unassignedVM.GroupsOfOtherNamesakes, residence.Group)
			}
		}
	}
	return unassignedVM
}

// groupsInZone lists those of the groups that a request names which are in the VM's zone.
func groupsInZone(snapshot *fleet.Snapshot, vm *fleet.VM, want plan.Want) (names []string) {
	for _, group := range snapshot.Groups[cmp.Or(want.NodeProject, vm.Project)].Value {
		if group.Zone == vm.Zone && slices.Contains(want.NodeGroups, group.Name) {
			names = append(names, group.Name)
		}
	}
	return names
}

// asked works out the settings that a request gives one VM, before any choice.
func asked(snapshot *fleet.Snapshot, vm *fleet.VM, want plan.Want) fleet.Settings {
	if inZone := groupsInZone(snapshot, vm, want); len(inZone) > 0 {
		want.NodeGroups = inZone
	}
	return plan.SettingsAsked(snapshot, vm, want)
}

// withPlannedNodesUnnamed makes them like those that an autoscaler may add, which no affinity can name either.
func withPlannedNodesUnnamed(snapshot *fleet.Snapshot) *fleet.Snapshot {
	return snapshot.WithGroups(func(group *fleet.NodeGroup) {
		if group.Planned > 0 {
			group.MaxNodes, group.Nodes = max(group.MaxNodes, len(group.Nodes)), group.Nodes[:len(group.Nodes)-group.Planned]
		}
	})
}
