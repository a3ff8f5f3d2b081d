package inventory

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file reads the VMs that tell which servers have licences of the user's own.

// readNeighbours reads the VMs that run on some groups. One that cannot be read counts as having no licence.
func (s *Inventory) readNeighbours(ctx context.Context, groups []*fleet.NodeGroup) {
	s.inspect(ctx, groups)
	var refs []fleet.Ref
	for _, group := range groups {
		for _, resident := range group.OccupantsOf(group.NodeNames()) {
			refs = append(refs, resident.Ref)
		}
	}
	s.FetchWhatItCan(ctx, refs)
}

// readLicensesOfTargets is for a request that has such a licence, or that may make an autoscaler add a server. No other needs to know.
func (s *Inventory) readLicensesOfTargets(ctx context.Context, request plan.Request, wanted []interest) {
	if request.Purpose != plan.Fresh && request.Purpose != plan.Recheck {
		return
	}
	isLicensed := func(subject plan.Subject) bool {
		return plan.HasCoreLicense(s.Snapshot, s.VMs[subject.Ref], subject.Want)
	}
	groups := s.groupsFor(wanted)
	if slices.ContainsFunc(request.Subjects, isLicensed) {
		s.readNeighbours(ctx, groups)
		return
	}
	s.ReadLicensesIn(ctx, slices.DeleteFunc(groups, func(group *fleet.NodeGroup) bool { return !group.MayGrow() }))
}

// ReadLicensesIn finds out which of some groups serve such licences. Only those that keep their servers can.
func (s *Inventory) ReadLicensesIn(ctx context.Context, groups []*fleet.NodeGroup) {
	s.readNeighbours(ctx, slices.DeleteFunc(groups, func(group *fleet.NodeGroup) bool {
		return !group.Policy.KeepsServers() || group.IsMadeForLicenses()
	}))
}
