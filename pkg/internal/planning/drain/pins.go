package drain

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file gives the VMs of an evacuation their pins.

// forgetsPartners reports whether a pin keeps its VM from partners of which this command has not been told.
func forgetsPartners(pin fleet.Pin, subject plan.Subject) bool {
	return pin.HasPartners && !subject.Want.NoSpread && !subject.PartnerSets.AnyApart()
}

func canUnpinLive(snapshot *fleet.Snapshot, vm *fleet.VM) bool {
	return !vm.Status.HoldsRoom() || len((&rules.Move{Snapshot: snapshot, VM: vm, After: vm.Settings}).LiveObstacles()) == 0
}

// requestWith is the request for the VMs that move or keep their nodes, and then for those with a pin left over.
// pinToStay gives the affinities of a VM whose pin cannot be taken off again.
func (v *evacuation) requestWith(pinToStay func(*drainCandidate) fleet.Affinities) plan.Request {
	request := v.request
	request.Subjects, request.Header.Drain = slices.Clone(v.yielding), &v.planned
	for _, candidate := range v.movers {
		subject, d := candidate.Subject, *candidate.Eviction
		switch {
		case candidate.evictee.ExitMethod == placement.ByBestFit:
		case candidate.canUnpinLive:
			d.Pin = v.exactPin(candidate)
		default:
			d.Pin, d.PinStays = pinToStay(candidate), true
		}
		d.Pin = v.withoutPlannedNames(candidate.Ref, d.Pin)
		subject.Eviction, subject.Objections = &d, slices.Concat(subject.Objections, v.objectionsToNewNodes(candidate))
		request.Subjects = append(request.Subjects, subject)
	}
	for _, candidate := range v.stuck {
		request.Subjects = append(request.Subjects, candidate.Subject)
	}
	request.Subjects = append(request.Subjects, v.leftOver(request.Subjects)...)
	if len(v.yielding) > 0 {
		// No VM takes a partner's node until that has been given up.
		for i := len(v.yielding); i < len(request.Subjects); i++ {
			request.Subjects[i].Stage = plan.VMStage
		}
	}
	request.Header.Sets = v.request.Header.Sets.Of(request.Subjects)
	return request
}

func (v *evacuation) exactPin(candidate *drainCandidate) fleet.Affinities {
	return candidate.Eviction.Own.Narrowed(fleet.KeyNode, v.targets[candidate.Ref].Node)
}

// loosePin rules out only what it has to, since a VM that is tied to one node cannot start while that is full.
func (v *evacuation) loosePin(candidate *drainCandidate) fleet.Affinities {
	partnersNodeRefs, sharers := v.partnersOf(candidate)
	var avoided, open []string
	for _, ref := range candidate.evictee.Need.Groups {
		for place, node := range v.snapshot.Group(ref).NodeNames() {
			nodeRef := placement.NodeRef{Group: ref, Node: node}
			isAnothersShare := sharers[place%len(sharers)] != candidate && nodeRef != v.targets[candidate.Ref]
			switch {
			case !v.snapshot.Group(ref).Selects(candidate.Eviction.Own, node):
			case v.planned.Empties(ref, node), slices.Contains(partnersNodeRefs, nodeRef), isAnothersShare,
				slices.Contains(candidate.unlicensed, node):
				avoided = append(avoided, node)
			default:
				open = append(open, node)
			}
		}
	}
	if len(sharers) > 1 {
		// A node that is added later must not match both.
		return candidate.Eviction.Own.Narrowed(fleet.KeyNode, open...)
	}
	return candidate.Eviction.Own.Avoiding(avoided...)
}

// partnersOf gives the nodes on which a VM's partners run or are meant to. sharers are the VM and those of them whose pins stay too:
// Google places all of these, so the other nodes are dealt out among them.
func (v *evacuation) partnersOf(candidate *drainCandidate) (nodeRefs []placement.NodeRef, sharers []*drainCandidate) {
	nodeRefs = slices.DeleteFunc(slices.Clone(candidate.evictee.Excluded), func(nodeRef placement.NodeRef) bool { return nodeRef == placement.NodeRefOf(candidate.residence) })
	sharers = []*drainCandidate{candidate}
	for _, other := range v.movers {
		target := v.targets[other.Ref]
		if candidate.unit == "" || other.unit != candidate.unit || target == v.targets[candidate.Ref] {
			continue
		}
		nodeRefs = append(nodeRefs, target)
		if !other.canUnpinLive {
			sharers = append(sharers, other)
		}
	}
	slices.SortFunc(sharers, func(a, b *drainCandidate) int { return a.Compare(b.Ref) })
	return nodeRefs, sharers
}

// leftOver adds what an earlier run has not finished: the VMs that it left down, and the pins that it did not get to remove.
func (v *evacuation) leftOver(planned []plan.Subject) (subjects []plan.Subject) {
	for _, subject := range v.request.Subjects {
		vm := v.snapshot.VMs[subject.Ref]
		pin, isLeft := v.snapshot.LeftPin(vm)
		isNeeded := pin.Stays || pin.Holds && (pin.HasPartners || v.willRemain(pin.From))
		switch {
		case slices.ContainsFunc(planned, func(other plan.Subject) bool { return other.Ref == subject.Ref }):
		case v.snapshot.Claims[vm.Ref.String()].OwesStart(vm):
			subjects = append(subjects, subject)
		case isLeft && !isNeeded && !forgetsPartners(pin, subject) && canUnpinLive(v.snapshot, vm):
			subject.Eviction = &plan.Eviction{From: pin.From, Own: pin.Own, Pin: pin.Affinities, Beside: pin.Beside}
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// willRemain reports whether a node exists, and this plan is not going to delete it.
func (v *evacuation) willRemain(node string) bool {
	return slices.ContainsFunc(v.snapshot.AllGroups(), func(group *fleet.NodeGroup) bool {
		return slices.Contains(group.NodeNames(), node) && (!v.DeletesNodes || !v.planned.Empties(group.Ref, node))
	})
}
