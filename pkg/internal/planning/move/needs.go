package move

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// NeedsOf runs the rules, and says what else has to be read for the VMs that move.
func NeedsOf(snapshot *fleet.Snapshot, request plan.Request) plan.Needs {
	needs, isTarget := plan.Needs{Addresses: map[fleet.Place]string{}}, map[string]bool{}
	for _, e := range checkForNeeds(snapshot, request) {
		if e.ItemAction().Moves() {
			needs.Permissions = append(needs.Permissions, e.Ref)
		}
		if !e.Action.Moves() {
			continue
		}
		needs.Quotas = append(needs.Quotas, quotaPlaces(snapshot, &e)...)
		if len(e.Reserve) > 0 {
			needs.Addresses[e.RegionPlace()] = e.Reserve[0].Name
		}
		target := targetOf(&e)
		if key := fmt.Sprint(target); e.After.SoleTenant() && !isTarget[key] {
			needs.Targets, isTarget[key] = append(needs.Targets, target), true
		}
	}
	if !request.ForRun {
		needs.Permissions = sample(needs.Permissions)
	}
	for _, sibling := range request.Header.TerraformSiblings {
		needs.VMs = append(needs.VMs, sibling.Ref)
	}
	return needs
}

// checkForNeeds chooses no nodes if every VM comes from shared hosts to one group, since it then moves whichever it gets.
func checkForNeeds(snapshot *fleet.Snapshot, request plan.Request) []plan.Entry {
	choiceMatters := func(s plan.Subject) bool {
		vm := snapshot.VMs[s.Ref]
		return len(s.Want.NodeGroups) != 1 || vm != nil && vm.SoleTenant()
	}
	if slices.ContainsFunc(request.Subjects, choiceMatters) {
		return Check(snapshot, request)
	}
	return newChecker(snapshot, request).checkAll()
}

// targetOf has every group that was named, since another of them may yet be chosen.
func targetOf(e *plan.Entry) plan.Target {
	target := plan.Target{Zone: e.ZonePlace(), Affinities: e.After.Affinities}
	if len(e.Want.NodeGroups) > 0 {
		target.Affinities = target.Affinities.Narrowed(fleet.KeyNodeGroup, e.Want.NodeGroups...)
	}
	return target
}

// sample takes VMs from each project in turn, and at least one from every project.
func sample(refs []fleet.Ref) []fleet.Ref {
	const size = 10
	rank, counts := map[fleet.Ref]int{}, map[string]int{}
	for _, ref := range refs {
		rank[ref] = counts[ref.Project]
		counts[ref.Project]++
	}
	slices.SortStableFunc(refs, func(a, b fleet.Ref) int { return cmp.Compare(rank[a], rank[b]) })
	return refs[:min(len(refs), max(size, len(counts)))]
}
