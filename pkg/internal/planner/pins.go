package planner

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// This file gives the VMs of an evacuation their pins.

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
	request.Subjects = append(request.Subjects, v.leftOverPins(request.Subjects)...)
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
	var avoided, open []string
	isPartners := slices.Clone(l.tenant.Shunned)
	rivals := []*lodger{l}
	for _, other := range v.movers {
		if target := v.targets[other.Ref]; other != l && l.HAGroup != "" && other.HAGroup == l.HAGroup && target != v.targets[l.Ref] {
			if isPartners = append(isPartners, target); !other.canLift {
				rivals = append(rivals, other)
			}
		}
	}
	slices.SortFunc(rivals, func(a, b *lodger) int { return a.Compare(b.Ref) })
	for _, ref := range l.tenant.Need.Groups {
		for place, node := range v.snapshot.Group(ref).NodeNames() {
			site := placement.Site{Group: ref, Node: node}
			// Partners that are both placed by Google take the other nodes in turns.
			isRivals := rivals[place%len(rivals)] != l && site != v.targets[l.Ref]
			switch {
			case !v.snapshot.Group(ref).Selects(l.Departure.Own, node):
			case v.emptying.Empties(ref, node), slices.Contains(isPartners, site), isRivals:
				avoided = append(avoided, node)
			default:
				open = append(open, node)
			}
		}
	}
	if len(rivals) > 1 {
		// A node that is added later must not match both.
		return l.Departure.Own.Narrowed(fleet.KeyNode, open...)
	}
	return l.Departure.Own.Avoiding(avoided...)
}

// leftOverPins takes over the pins that an earlier run did not get to lift, so that giving the same command again finishes its work.
func (v *evacuation) leftOverPins(planned []Subject) (subjects []Subject) {
	for _, subject := range v.request.Subjects {
		pin, isLeft := LeftPin(v.snapshot, v.snapshot.VMs[subject.Ref])
		isPlanned := func(other Subject) bool { return other.Ref == subject.Ref }
		if !isLeft || slices.ContainsFunc(planned, isPlanned) || pin.Holds && v.keepsStanding(pin.From) {
			continue
		}
		subject.Departure = &plan.Departure{From: pin.From, Own: pin.Own, Pin: pin.Affinities}
		subjects = append(subjects, subject)
	}
	return subjects
}

// keepsStanding reports whether a node exists, and this plan is not going to delete it.
func (v *evacuation) keepsStanding(node string) bool {
	return slices.ContainsFunc(v.snapshot.AllGroups(), func(group *fleet.NodeGroup) bool {
		return slices.Contains(group.NodeNames(), node) && (!v.DeletesNodes || !v.emptying.Empties(group.Ref, node))
	})
}
