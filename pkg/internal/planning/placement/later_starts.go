package placement

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file is about room that is spoken for: by stopped VMs, deferred waves and autoscalers. Whoever takes room on nodes,
// or takes nodes away, lists the later starts here and asks RoomToStart who would go without.

// LaterStartsOn lists the later starts that some of the groups could serve, each with all the groups that could. A VM has at most one,
// and none if isExempt says so. Those in others come first.
func LaterStartsOn(snapshot *fleet.Snapshot, groups []fleet.Ref, isExempt func(fleet.Ref) bool, others ...fleet.LaterStart) (laterStarts []plan.LaterStart) {
	all, residences := snapshot.AllGroups(), fleet.Residences(snapshot.AllGroups())
	isCounted := map[fleet.Ref]bool{}
	for _, laterStart := range slices.Concat(others, snapshot.LaterStarts, ofStoppedVMs(snapshot, residences)) {
		isVM := laterStart.Kind != fleet.ForAutoscaler
		if isVM && (isCounted[laterStart.Ref] || isExempt != nil && isExempt(laterStart.Ref)) {
			continue
		}
		var suitable []fleet.Ref
		for _, group := range all {
			if group.Suits(laterStart) {
				suitable = append(suitable, group.Ref)
			}
		}
		hasArrived := isVM && slices.Contains(suitable, residences[laterStart.Ref].Group)
		if !hasArrived && slices.ContainsFunc(suitable, func(group fleet.Ref) bool { return slices.Contains(groups, group) }) {
			laterStarts, isCounted[laterStart.Ref] = append(laterStarts, plan.LaterStart{LaterStart: laterStart, Groups: suitable}), isVM
		}
	}
	return laterStarts
}

// ofStoppedVMs includes a VM that has just been started, and that no node lists yet.
func ofStoppedVMs(snapshot *fleet.Snapshot, residences map[fleet.Ref]fleet.Residence) (laterStarts []fleet.LaterStart) {
	unread := slices.DeleteFunc(snapshot.AllGroups(), (*fleet.NodeGroup).IsWellKnown)
	for _, vm := range snapshot.VMs {
		if _, isOnNode := residences[vm.Ref]; isOnNode || !vm.SoleTenant() {
			continue
		}
		mayRunThere := func(group *fleet.NodeGroup) bool { return group.Zone == vm.Zone && group.MaySelect(vm.Affinities) }
		if !vm.Status.HoldsRoom() || !slices.ContainsFunc(unread, mayRunThere) {
			shape := snapshot.MachineWith(vm, vm.Settings).Value.Shape(vm.Traits, vm.MinNodeCPUs)
			laterStarts = append(laterStarts, fleet.LaterStart{
				Ref: vm.Ref, Kind: fleet.ForStopped, Shape: shape, MachineType: cmp.Or(vm.Type, vm.MachineType), Affinities: vm.Affinities,
			})
		}
	}
	slices.SortFunc(laterStarts, func(a, b fleet.LaterStart) int { return a.Compare(b.Ref) })
	return laterStarts
}

// NeedOf is the room that the VM will ask for.
func NeedOf(laterStart plan.LaterStart) Need {
	return Need{Shape: laterStart.Shape, Groups: laterStart.Groups, Affinities: laterStart.Affinities}
}

func NeedsOf(laterStarts []plan.LaterStart) []Need {
	needs := make([]Need, len(laterStarts))
	for i, laterStart := range laterStarts {
		needs[i] = NeedOf(laterStart)
	}
	return needs
}

// roomQuery is RoomToStart on some nodes.
type roomQuery func(needs []Need, priority int) Evacuation

func roomQueryOn(groups []*fleet.NodeGroup) roomQuery {
	return func(needs []Need, priority int) Evacuation { return RoomToStart(groups, needs, priority) }
}

// together tells the later starts that have room all at once from the others.
func (roomToStart roomQuery) together(laterStarts []plan.LaterStart) (with, without []plan.LaterStart) {
	if len(laterStarts) == 0 {
		return nil, nil
	}
	isMissed := map[int]bool{}
	for _, miss := range roomToStart(NeedsOf(laterStarts), len(laterStarts)).Misses {
		isMissed[miss.Evictee] = true
	}
	for i, laterStart := range laterStarts {
		if isMissed[i] {
			without = append(without, laterStart)
		} else {
			with = append(with, laterStart)
		}
	}
	return with, without
}

// alone tells the later starts that would have room if they came first from the others.
func (roomToStart roomQuery) alone(laterStarts []plan.LaterStart) (with, without []plan.LaterStart) {
	fitsByNeed := map[string]bool{}
	for _, laterStart := range laterStarts {
		need := fmt.Sprint(NeedOf(laterStart))
		if _, isKnown := fitsByNeed[need]; !isKnown {
			fitsByNeed[need] = len(roomToStart([]Need{NeedOf(laterStart)}, 1).Misses) == 0
		}
		if fitsByNeed[need] {
			with = append(with, laterStart)
		} else {
			without = append(without, laterStart)
		}
	}
	return with, without
}

// HeldRoom is the room that later starts have now, and so must keep. Where they do not all fit together, each of the rest may still fit alone.
type HeldRoom struct{ together, alone []plan.LaterStart }

// RoomHeldOn also returns the later starts that have no room at all.
func RoomHeldOn(groups []*fleet.NodeGroup, laterStarts []plan.LaterStart) (room HeldRoom, withoutRoom []plan.LaterStart) {
	roomToStart := roomQueryOn(groups)
	room.together, withoutRoom = roomToStart.together(laterStarts)
	room.alone, withoutRoom = roomToStart.alone(withoutRoom)
	return room, withoutRoom
}

// brokenBy lists the later starts that would go without.
func (room HeldRoom) brokenBy(roomToStart roomQuery) []plan.LaterStart {
	_, losingTogether := roomToStart.together(room.together)
	_, losingAlone := roomToStart.alone(room.alone)
	return append(losingTogether, losingAlone...)
}

// without leaves some of the later starts out.
func (room HeldRoom) without(isLeftOut func(plan.LaterStart) bool) HeldRoom {
	return HeldRoom{slices.DeleteFunc(slices.Clone(room.together), isLeftOut), slices.DeleteFunc(slices.Clone(room.alone), isLeftOut)}
}

func (room HeldRoom) count() int { return len(room.together) + len(room.alone) }

// LosingRoom lists the later starts that have room on the first nodes and not on the second, or that lose the last node which they may use.
func LosingRoom(now, afterwards []*fleet.NodeGroup, laterStarts []plan.LaterStart) []plan.LaterStart {
	room, withoutRoom := RoomHeldOn(now, laterStarts)
	losing := room.brokenBy(roomQueryOn(afterwards))
	for _, laterStart := range withoutRoom {
		matches := func(group *fleet.NodeGroup) bool {
			return slices.Contains(laterStart.Groups, group.Ref) && len(MatchingNodes(group, laterStart.Affinities)) > 0
		}
		if slices.ContainsFunc(now, matches) && !slices.ContainsFunc(afterwards, matches) {
			losing = append(losing, laterStart)
		}
	}
	return losing
}
