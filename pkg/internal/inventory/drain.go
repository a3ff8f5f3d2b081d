package inventory

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file reads what emptying nodes depends on.

// ReadDrain reads whatever counts on the room of the nodes' groups. It says, by group, why some of that may be missing.
func (s *Inventory) ReadDrain(ctx context.Context, nodes fleet.NodeSet) (unlisted map[fleet.Ref]error) {
	unlisted = map[fleet.Ref]error{}
	s.ReadAllDependants(ctx, s.ReadGroups(ctx, nodes.Groups()), nil)
	for _, ref := range nodes.Groups() {
		group := s.Group(ref)
		unlisted[ref] = s.ReadDependants(ctx, group, group.Projects())
	}
	return unlisted
}

// ReadResidents reads the VMs on the nodes that no list has shown. One that cannot be read keeps its node, and the plan says so.
func (s *Inventory) ReadResidents(ctx context.Context, nodes fleet.NodeSet) {
	for _, ref := range nodes.Groups() {
		for _, resident := range s.Group(ref).OccupantsOf(nodes[ref]) {
			if resident.Name != "" && s.VMs[resident.Ref] == nil {
				_ = s.fetch(ctx, []fleet.Ref{resident.Ref}, false)
			}
		}
	}
}

// SelectForDrain lists the VMs on the nodes, and those of their groups that an earlier run has left down or pinned.
// others are the rest of the VMs that may use those groups.
func (s *Inventory) SelectForDrain(nodes fleet.NodeSet, want plan.Want) (subjects []plan.Subject, others []*fleet.VM) {
	residences := fleet.Residences(s.AllGroups())
	for _, ref := range s.Known() {
		vm := s.VMs[ref]
		own, isLeftOver := vm.Affinities, s.Claims[ref.String()].OwesStart(vm)
		if pin, isLeft := s.LeftPin(vm); isLeft && !pin.Stays {
			own, isLeftOver = pin.Own, true
		}
		mayUse := slices.ContainsFunc(nodes.Groups(), func(group fleet.Ref) bool { return s.Group(group).MayHost(ref, own) })
		if nodes.Has(residences[ref]) || isLeftOver && mayUse {
			subjects = append(subjects, plan.Subject{Ref: ref, Want: want})
		} else if mayUse {
			others = append(others, vm)
		}
	}
	return subjects, others
}
