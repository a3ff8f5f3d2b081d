package move

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file gives the VMs of an evacuation their pins.

// LeftPin is the pin that an earlier run has left on a VM, if it has that still.
func LeftPin(snapshot *fleet.Snapshot, vm *fleet.VM) (fleet.Pin, bool) {
	pin, isKnown := snapshot.Pins[vm.Ref.String()]
	return pin, isKnown && pin.VMID == vm.ID && vm.Affinities.Equal(pin.Affinities)
}

// forgetsPartners reports whether a pin keeps its VM from partners of which this command has not been told.
func forgetsPartners(pin fleet.Pin, subject Subject) bool {
	return pin.HasPartners && subject.HAGroup == ""
}

func canLift(snapshot *fleet.Snapshot, vm *fleet.VM) bool {
	return !vm.Status.HoldsRoom() || len((&rules.Move{Snapshot: snapshot, VM: vm, After: vm.Settings}).LiveObstacles()) == 0
}

// A pinning gives the affinities that will stay on a VM.
type pinning func(l *lodger) fleet.Affinities

// requestWith is the request for the VMs that move or keep their nodes, and then for those with a pin left over.
func (v *evacuation) requestWith(pinToStay pinning) Request {
	request := v.request
	request.Subjects, request.Header.Emptying = nil, &v.emptying
	for _, l := range v.movers {
		subject, d := l.Subject, *l.Departure
		switch {
		case l.tenant.Way == placement.ByBestFit:
		case l.canLift:
			d.Pin = v.exactPin(l)
		default:
			d.Pin, d.PinStays = pinToStay(l), true
		}
		subject.Departure = &d
		request.Subjects = append(request.Subjects, subject)
	}
	for _, l := range v.stuck {
		request.Subjects = append(request.Subjects, l.Subject)
	}
	request.Subjects = append(request.Subjects, v.leftOver(request.Subjects)...)
	request.Header.HAGroups = map[string][]fleet.Ref{}
	for _, subject := range request.Subjects {
		if subject.HAGroup != "" {
			request.Header.HAGroups[subject.HAGroup] = v.request.Header.HAGroups[subject.HAGroup]
		}
	}
	return request
}

func (v *evacuation) exactPin(l *lodger) fleet.Affinities {
	return l.Departure.Own.Narrowed(fleet.KeyNode, v.targets[l.Ref].Node)
}

// loosePin rules out only what it has to, since a VM that is tied to one node cannot start while that is full.
func (v *evacuation) loosePin(l *lodger) fleet.Affinities {
	partnersSites, sharers := v.partnersOf(l)
	var avoided, open []string
	for _, ref := range l.tenant.Need.Groups {
		for place, node := range v.snapshot.Group(ref).NodeNames() {
			site := placement.Site{Group: ref, Node: node}
			isAnothersShare := sharers[place%len(sharers)] != l && site != v.targets[l.Ref]
			switch {
			case !v.snapshot.Group(ref).Selects(l.Departure.Own, node):
			case v.emptying.Empties(ref, node), slices.Contains(partnersSites, site), isAnothersShare:
				avoided = append(avoided, node)
			default:
				open = append(open, node)
			}
		}
	}
	if len(sharers) > 1 {
		// A node that is added later must not match both.
		return l.Departure.Own.Narrowed(fleet.KeyNode, open...)
	}
	return l.Departure.Own.Avoiding(avoided...)
}

// partnersOf gives the nodes on which a VM's partners run or are meant to. sharers are the VM and those of them whose pins stay too:
// Google places all of these, so the other nodes are dealt out among them.
func (v *evacuation) partnersOf(l *lodger) (sites []placement.Site, sharers []*lodger) {
	sites = slices.DeleteFunc(slices.Clone(l.tenant.Shunned), func(site placement.Site) bool { return site == siteOf(l.seat) })
	sharers = []*lodger{l}
	for _, other := range v.movers {
		target := v.targets[other.Ref]
		if l.HAGroup == "" || other.HAGroup != l.HAGroup || target == v.targets[l.Ref] {
			continue
		}
		sites = append(sites, target)
		if !other.canLift {
			sharers = append(sharers, other)
		}
	}
	slices.SortFunc(sharers, func(a, b *lodger) int { return a.Compare(b.Ref) })
	return sites, sharers
}

// leftOver adds what an earlier run has not finished: the VMs that it left down, and the pins that it did not get to lift.
func (v *evacuation) leftOver(planned []Subject) (subjects []Subject) {
	for _, subject := range v.request.Subjects {
		vm := v.snapshot.VMs[subject.Ref]
		pin, isLeft := LeftPin(v.snapshot, vm)
		isNeeded := pin.Stays || pin.Holds && (pin.HasPartners || v.keepsStanding(pin.From))
		switch {
		case slices.ContainsFunc(planned, func(other Subject) bool { return other.Ref == subject.Ref }):
		case v.snapshot.Claims[vm.Ref.String()].OwesStart(vm):
			subjects = append(subjects, subject)
		case isLeft && !isNeeded && !forgetsPartners(pin, subject) && canLift(v.snapshot, vm):
			subject.Departure = &plan.Departure{From: pin.From, Own: pin.Own, Pin: pin.Affinities, Beside: pin.Beside}
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

// keepsStanding reports whether a node exists, and this plan is not going to delete it.
func (v *evacuation) keepsStanding(node string) bool {
	return slices.ContainsFunc(v.snapshot.AllGroups(), func(group *fleet.NodeGroup) bool {
		return slices.Contains(group.NodeNames(), node) && (!v.DeletesNodes || !v.emptying.Empties(group.Ref, node))
	})
}
