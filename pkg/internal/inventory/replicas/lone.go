package replicas

import (
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// A VM that was not selected is never labelled, so a move of one VM of a pair remembers a group of one, which
// protects nobody. This file finds the other again, by the user's own label that the group was named after.

// loneMember is the only VM that an HA group is remembered on.
type loneMember struct {
	haGroup string
	// keys are those of its other labels that have the group's name for their value. One of them was --ha-group-label.
	keys []string
}

// loneMembers has them by a label that their partners have too.
type loneMembers map[projectLabel]loneMember

type projectLabel struct{ project, key, haGroup string }

func asHAGroup(labelValue string) string { return fleet.AsLabelValue(request.NormalLabel(labelValue)) }

// readRemembered makes a list only for the projects in which a selected VM could be such a partner.
func (s *search) readRemembered(ctx context.Context) {
	cannotBe := func(vm *fleet.VM) bool {
		return len(vm.Labels) == 0 || s.selected[vm.Ref].HAGroup != "" || hasOptedOut(vm)
	}
	vms := slices.DeleteFunc(s.VMsOf(slices.Collect(maps.Keys(s.selected))), cannotBe)
	// The other sources report a project that cannot be read.
	s.ListWithLabel(ctx, keysOf(vms, projectOf), fleet.HAGroupLabel)
}

// loneMembers goes by the VMs that have been read so far.
func (s *search) loneMembers() loneMembers {
	members := map[string][]*fleet.VM{}
	for ref, vm := range s.VMs {
		if haGroup := s.rememberedOf(ref); haGroup != "" {
			members[haGroup] = append(members[haGroup], vm)
		}
	}
	lone := loneMembers{}
	for haGroup, vms := range members {
		member := loneMember{haGroup: haGroup}
		for key, value := range vms[0].Labels {
			if key != fleet.HAGroupLabel && asHAGroup(value) == haGroup {
				member.keys = append(member.keys, key)
			}
		}
		if len(vms) == 1 && len(member.keys) > 0 {
			lone[projectLabel{vms[0].Project, slices.Min(member.keys), haGroup}] = member
		}
	}
	return lone
}

// groupOf gives the HA group of the lone member that a VM is the partner of; empty if there is none.
// It has to agree in all the labels that may have named the group, so it is never more than what was declared.
func (lone loneMembers) groupOf(vm *fleet.VM) string {
	if vm == nil || len(lone) == 0 || vm.Labels[fleet.HAGroupLabel] != "" {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(vm.Labels)) {
		member, isThere := lone[projectLabel{vm.Project, key, asHAGroup(vm.Labels[key])}]
		differs := func(key string) bool { return asHAGroup(vm.Labels[key]) != member.haGroup }
		if isThere && !slices.ContainsFunc(member.keys, differs) {
			return member.haGroup
		}
	}
	return ""
}

// joinLoneMembers comes last, since a group that has other members needs none found for it.
func (s *search) joinLoneMembers(groups haGroups) {
	lone := s.loneMembers()
	maps.DeleteFunc(lone, func(_ projectLabel, member loneMember) bool {
		set := groups.sets[member.haGroup]
		return set == nil || len(set.Members) > 1
	})
	if len(lone) == 0 {
		return
	}
	for _, vm := range s.Known() {
		if !groups.hasAny[vm] {
			groups.join(vm, lone.groupOf(s.VMs[vm]))
		}
	}
}
