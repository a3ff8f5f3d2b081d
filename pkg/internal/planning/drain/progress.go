package drain

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// evictions holds approved evictions to where their VMs are now.
type evictions struct {
	snapshot   *fleet.Snapshot
	request    plan.Request
	residences map[fleet.Ref]fleet.Residence
}

// WithProgress marks the subjects of an approved drain that have left their nodes already.
func WithProgress(snapshot *fleet.Snapshot, request plan.Request) plan.Request {
	if request.Purpose != plan.Recheck {
		return request
	}
	d := evictions{snapshot: snapshot, request: request, residences: fleet.Residences(snapshot.AllGroups())}
	request.Subjects = slices.Clone(request.Subjects)
	for i := range request.Subjects {
		subject := &request.Subjects[i]
		if vm := snapshot.VMs[subject.Ref]; vm != nil && subject.Eviction != nil {
			d.noteProgress(subject, vm)
		}
	}
	return request
}

func (d evictions) noteProgress(subject *plan.Subject, vm *fleet.VM) {
	eviction, prior, residence := subject.Eviction, subject.Prior, d.residences[vm.Ref]
	// A restart that was cut short looks like a VM that its owner has stopped.
	mayBeLeftDown := vm.Status != fleet.Running && prior.Action == plan.Restart && !subject.Pinned
	isElsewhere := residence.Node != "" && !MustLeave(d.request.Header.Drain, eviction, residence) || !vm.Status.HoldsRoom()
	isUnpinned := vm.Affinities.Equal(eviction.Own) || vm.Affinities.Equal(prior.Before.Affinities)
	// Google picks the node of a VM that is put back.
	hasJoinedPartner := JoinedPartner(d.residences, prior, d.request.Header.Sets.KeptApart(subject.PartnerSets)) != ""
	switch {
	case vm.ID != prior.ID || mayBeLeftDown:
	case eviction.IsTemporary() && vm.Affinities.Equal(eviction.Pin):
		subject.HasLeft = true
	case isElsewhere && eviction.PinStays && vm.Affinities.Equal(eviction.Pin):
		subject.Findings = d.checkIsApart(prior)
	case !isElsewhere, !isUnpinned, hasJoinedPartner && d.pinLeadsAway(eviction, residence):
	default:
		subject.HasLeft, subject.Eviction, subject.Findings = true, nil, d.checkIsApart(prior)
	}
}

// pinLeadsAway reports whether there is a pin, which would take its VM off its node.
func (d evictions) pinLeadsAway(eviction *plan.Eviction, residence fleet.Residence) bool {
	return eviction != nil && eviction.Pin != nil && !d.snapshot.Group(residence.Group).Selects(eviction.Pin, residence.Node)
}

// checkIsApart blocks a VM that has left its node for a partner's, unless the plan takes that partner away.
func (d evictions) checkIsApart(e *plan.Entry) diag.Findings {
	residence := d.residences[e.Ref]
	staying := Without(d.request.Header.Sets.KeptApart(e.PartnerSets), func(partner fleet.Ref) bool {
		leaves := func(s plan.Subject) bool { return s.Ref == partner && d.pinLeadsAway(s.Eviction, residence) }
		return partner != e.Ref && residence.Node != "" && d.residences[partner] == residence && slices.ContainsFunc(d.request.Subjects, leaves)
	})
	partner := JoinedPartner(d.residences, e, staying)
	if partner == "" {
		return nil
	}
	return diag.Findings{diag.New(diag.HASharedNode, diag.Blocker,
		"It has landed beside its partner "+partner+", and this run has no pin that parts them.",
		"Move one of them with `soletenant migrate`, to another node or group.")}
}
