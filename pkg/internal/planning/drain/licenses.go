package drain

import (
	"slices"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file keeps licences that are counted by cores on the servers that have them.

// searchWithLicensesKept lets such licences go to other servers only where that empties more. A drain's plan then says which
// do, and blocks them without consent. A consolidation without consent does with fewer nodes.
func searchWithLicensesKept(snapshot *fleet.Snapshot, request plan.Request, asked Draining) *evacuation {
	kept := searchWithGuessesApart(snapshot, request, asked)
	isHeld := func(candidate *drainCandidate) bool { return len(candidate.unlicensed) > 0 }
	if asked.Quick || !slices.ContainsFunc(kept.candidates, isHeld) || !asked.Consolidates && len(kept.stuck) == 0 {
		return kept
	}
	best := kept
	if !asked.Consolidates {
		asked.mayChangeServer = func(vm fleet.Ref) bool {
			return slices.ContainsFunc(kept.stuck, func(candidate *drainCandidate) bool { return candidate.Ref == vm })
		}
		if best = searchWithGuessesApart(snapshot, request, asked); len(best.stuck) == 0 {
			return best
		}
	}
	asked.mayChangeServer = func(fleet.Ref) bool { return true }
	free := searchWithGuessesApart(snapshot, request, asked)
	switch {
	case !asked.Consolidates && (free.emptiesMoreThan(best) || slices.ContainsFunc(best.stuck, isHeld)):
		return free
	case !free.emptiesMoreThan(best):
	case asked.Consent.AllowLicenseMove:
		return free
	default:
		best.adviseLicenseMove(free)
	}
	return best
}

func (v *evacuation) adviseLicenseMove(free *evacuation) {
	for i, node := range v.planned.Staying {
		if free.planned.Empties(node.Group, node.Name) {
			v.planned.Staying[i].Reason += " More nodes could be emptied with " + rules.AllowLicenseMove + "."
		}
	}
}

// heedLicenses keeps the candidates off the servers that lack their licences.
func (v *evacuation) heedLicenses() {
	servers := sync.OnceValue(func() plan.LicensedServers { return plan.FindLicensedServers(v.snapshot, v.request.Subjects) })
	for _, candidate := range v.candidates {
		licenses := plan.CoreLicenses(v.snapshot, v.snapshot.VMs[candidate.Ref], candidate.Want)
		if len(licenses) == 0 || v.mayChangeServer != nil && v.mayChangeServer(candidate.Ref) {
			continue
		}
		need := &candidate.evictee.Need
		for _, group := range need.Groups {
			candidate.unlicensed = append(candidate.unlicensed, servers().Lacking(v.snapshot.Group(group), licenses)...)
		}
		if len(candidate.unlicensed) > 0 {
			need.Affinities = need.Affinities.Avoiding(candidate.unlicensed...)
		}
	}
}
