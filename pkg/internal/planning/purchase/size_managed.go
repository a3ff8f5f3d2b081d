package purchase

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file sizes the nodes of managed groups. Those get node groups of their own, since they move by another command.

// managedSizing is a dry run for all the members that the groups may come to have.
type managedSizing struct {
	// plan is empty if there are none.
	plan   *plan.Plan
	groups []plan.SizedManagedGroup
	// members has the settings that those which exist will get.
	members map[fleet.Ref]fleet.Settings
	// refused says why no node would take each of the others.
	refused map[fleet.Ref]string
}

// sizeManagedGroups leaves out the groups whose members no node would take.
func (s sizer) sizeManagedGroups() managedSizing {
	sizing := managedSizing{plan: &plan.Plan{}, members: map[fleet.Ref]fleet.Settings{}, refused: map[fleet.Ref]string{}}
	if len(s.ManagedGroups) == 0 {
		return sizing
	}
	withMembers := *s.snapshot
	withMembers.VMs = map[fleet.Ref]*fleet.VM{}
	var subjects []plan.Subject
	for turn, managed := range s.ManagedGroups {
		want := s.wantForMembers(managed)
		for _, vm := range membersAtLargest(managed) {
			withMembers.VMs[vm.Ref] = vm
			// Each group has a stage, so that the forecast takes them in the order of their commands.
			subjects = append(subjects, plan.Subject{Ref: vm.Ref, Stage: turn, Want: want})
		}
	}
	s.snapshot, s.Header.Sets = &withMembers, nil
	sizing.plan = s.planFor(subjects)
	entries := sizing.plan.EntriesByRef()
	var created []plan.NodeGroupChange
	for _, managed := range s.ManagedGroups {
		var planned []*plan.Entry
		for _, vm := range membersAtLargest(managed) {
			planned = append(planned, entries[vm.Ref])
		}
		if at := slices.IndexFunc(planned, func(e *plan.Entry) bool { return !e.Action.Moves() }); at >= 0 {
			for _, member := range managed.Group.Members {
				sizing.refused[member.Ref] = planned[at].Findings.FirstBlocker().Message
			}
			continue
		}
		if len(planned) == 0 {
			continue
		}
		earlier := len(change.NodeCommands(created))
		for _, c := range sizing.plan.NodeGroups {
			isNeeded := slices.ContainsFunc(planned, func(e *plan.Entry) bool { return groupOf(e) == c.Ref })
			if isNeeded && !slices.ContainsFunc(created, func(other plan.NodeGroupChange) bool { return other.Ref == c.Ref }) {
				created = append(created, c)
			}
		}
		g := managed.Group
		sizing.groups = append(sizing.groups, plan.SizedManagedGroup{
			Link: g.Link.Path(), Size: g.Size, MaxSize: max(g.Size, g.MaxSize),
			Commands: append(change.NodeCommands(created)[earlier:], s.commandForManaged(g, planned).Line()),
		})
		for _, member := range g.Members {
			sizing.members[member.Ref] = planned[0].After
		}
	}
	return sizing
}

// membersAtLargest makes the VMs up. Their names are no real VM's.
func membersAtLargest(managed fleet.ManagedMembers) (vms []*fleet.VM) {
	g := managed.Group
	for _, zone := range g.Zones {
		for n := range g.MostInZone() {
			vm := managed.Prototype.MadeIn(g.Link.Part("projects"), zone)
			vm.Name, vm.Status = fmt.Sprintf("(%s %d)", g.Link, n+1), fleet.Running
			vm.ID = vm.Name
			vms = append(vms, vm)
		}
	}
	return vms
}

// wantForMembers gives each kind of hardware a name of its own, so that one name serves in all the zones of a regional group.
func (s sizer) wantForMembers(managed fleet.ManagedMembers) (want plan.Want) {
	name := s.group + "-managed-" + fleet.Series(managed.Prototype.MachineType)
	if managed.Prototype.GPUs > 0 {
		name += "-gpu"
	}
	want.NodeGroups = []string{name}
	isMember := func(subject plan.Subject) bool {
		return slices.ContainsFunc(managed.Group.Members, func(member fleet.Member) bool { return member.Ref == subject.Ref })
	}
	if at := slices.IndexFunc(s.Subjects, isMember); at >= 0 && s.Subjects[at].Want.Minimum.Overcommits() {
		want.Minimum = s.Subjects[at].Want.Minimum
	}
	return want
}

func (s sizer) commandForManaged(g *fleet.ManagedGroup, members []*plan.Entry) diag.Command {
	project, first := g.Link.Part("projects"), members[0]
	command := diag.Ours("instance-groups", "migrate", g.Link.Name(), "--project", project)
	if zone := g.Link.Part("zones"); zone != "" {
		command = append(command, "--zone", zone)
	} else {
		command = append(command, "--region", g.Link.Part("regions"))
	}
	var names []string
	for _, e := range members {
		names = append(names, groupOf(e).Name)
	}
	command = append(command, "--node-group", strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), ","))
	if project != s.Owner {
		command = append(command, "--node-project", s.Owner)
	}
	if first.After.MinNodeCPUs > 0 {
		command = append(command, "--min-node-cpu", strconv.Itoa(first.After.MinNodeCPUs))
	}
	if first.After.Maintenance != first.Before.Maintenance {
		command = append(command, "--maintenance-policy", string(first.After.Maintenance))
	}
	return command
}
