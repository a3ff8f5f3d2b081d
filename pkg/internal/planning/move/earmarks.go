package move

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file is about room that is spoken for: by stopped VMs, later nights and autoscalers. Whoever takes room on nodes,
// or takes nodes away, lists the earmarks here and asks placement.House who would go without.

// earmarksOn lists the earmarks that some of the groups could serve, each with all the groups that could. A VM has at most one,
// and none if isExempt says so. Those in others come first.
func earmarksOn(snapshot *fleet.Snapshot, groups []fleet.Ref, isExempt func(fleet.Ref) bool, others ...fleet.Earmark) (earmarks []plan.Earmark) {
	all, seats := snapshot.AllGroups(), fleet.Seats(snapshot.AllGroups())
	isCounted := map[fleet.Ref]bool{}
	for _, earmark := range slices.Concat(others, snapshot.Earmarks, ofStoppedVMs(snapshot, seats)) {
		isVM := earmark.Kind != fleet.ForAutoscaler
		if isVM && (isCounted[earmark.Ref] || isExempt != nil && isExempt(earmark.Ref)) {
			continue
		}
		var suitable []fleet.Ref
		for _, group := range all {
			if group.Suits(earmark) {
				suitable = append(suitable, group.Ref)
			}
		}
		hasArrived := isVM && slices.Contains(suitable, seats[earmark.Ref].Group)
		if !hasArrived && slices.ContainsFunc(suitable, func(group fleet.Ref) bool { return slices.Contains(groups, group) }) {
			earmarks, isCounted[earmark.Ref] = append(earmarks, plan.Earmark{Earmark: earmark, Groups: suitable}), isVM
		}
	}
	return earmarks
}

// ofStoppedVMs includes a VM that has just been started, and that no node lists yet.
func ofStoppedVMs(snapshot *fleet.Snapshot, seats map[fleet.Ref]fleet.Seat) (earmarks []fleet.Earmark) {
	unread := slices.DeleteFunc(snapshot.AllGroups(), isWellKnown)
	for _, vm := range snapshot.VMs {
		if _, seated := seats[vm.Ref]; seated || !vm.SoleTenant() {
			continue
		}
		mayRunThere := func(group *fleet.NodeGroup) bool { return group.Zone == vm.Zone && group.MaySelect(vm.Affinities) }
		if !vm.Status.HoldsRoom() || !slices.ContainsFunc(unread, mayRunThere) {
			earmarks = append(earmarks, earmarkWith(snapshot, vm, vm.Settings))
		}
	}
	slices.SortFunc(earmarks, func(a, b fleet.Earmark) int { return a.Compare(b.Ref) })
	return earmarks
}

// earmarkWith is the room that a VM needs to start with the settings.
func earmarkWith(snapshot *fleet.Snapshot, vm *fleet.VM, settings fleet.Settings) fleet.Earmark {
	machine, _ := snapshot.MachineWith(vm, settings)
	return fleet.Earmark{
		Ref: vm.Ref, Kind: fleet.ForStopped, Shape: machine.Value.Shape(vm.Traits, settings.MinNodeCPUs),
		MachineType: cmp.Or(settings.Type, vm.MachineType), Affinities: settings.Affinities,
	}
}

func needOf(earmark plan.Earmark) placement.Need {
	return placement.Need{Shape: earmark.Shape, Groups: earmark.Groups, Affinities: earmark.Affinities}
}

func needsOf(earmarks []plan.Earmark) []placement.Need {
	needs := make([]placement.Need, len(earmarks))
	for i, earmark := range earmarks {
		needs[i] = needOf(earmark)
	}
	return needs
}

// housing is placement.House on some nodes.
type housing func(needs []placement.Need, senior int) placement.Evacuation

func housingOn(groups []*fleet.NodeGroup) housing {
	return func(needs []placement.Need, senior int) placement.Evacuation {
		return placement.House(groups, needs, senior)
	}
}

// together tells the earmarks that have room all at once from the others.
func (house housing) together(earmarks []plan.Earmark) (with, without []plan.Earmark) {
	if len(earmarks) == 0 {
		return nil, nil
	}
	isMissed := map[int]bool{}
	for _, miss := range house(needsOf(earmarks), len(earmarks)).Misses {
		isMissed[miss.Tenant] = true
	}
	for i, earmark := range earmarks {
		if isMissed[i] {
			without = append(without, earmark)
		} else {
			with = append(with, earmark)
		}
	}
	return with, without
}

// alone tells the earmarks that would have room if they came first from the others.
func (house housing) alone(earmarks []plan.Earmark) (with, without []plan.Earmark) {
	fitsByNeed := map[string]bool{}
	for _, earmark := range earmarks {
		need := fmt.Sprint(needOf(earmark))
		if _, isKnown := fitsByNeed[need]; !isKnown {
			fitsByNeed[need] = len(house([]placement.Need{needOf(earmark)}, 1).Misses) == 0
		}
		if fitsByNeed[need] {
			with = append(with, earmark)
		} else {
			without = append(without, earmark)
		}
	}
	return with, without
}

// promised is the room that earmarks have now, and so must keep. Where they do not all fit together, each of the rest may still fit alone.
type promised struct{ together, alone []plan.Earmark }

// promiseOn also returns the earmarks that have no room at all.
func promiseOn(groups []*fleet.NodeGroup, earmarks []plan.Earmark) (room promised, unhoused []plan.Earmark) {
	house := housingOn(groups)
	room.together, unhoused = house.together(earmarks)
	room.alone, unhoused = house.alone(unhoused)
	return room, unhoused
}

// brokenBy lists the earmarks that would go without.
func (room promised) brokenBy(house housing) []plan.Earmark {
	_, losingTogether := house.together(room.together)
	_, losingAlone := house.alone(room.alone)
	return append(losingTogether, losingAlone...)
}

// without leaves some of the earmarks out.
func (room promised) without(isLeftOut func(plan.Earmark) bool) promised {
	return promised{slices.DeleteFunc(slices.Clone(room.together), isLeftOut), slices.DeleteFunc(slices.Clone(room.alone), isLeftOut)}
}

func (room promised) count() int { return len(room.together) + len(room.alone) }

// losingRoom lists the earmarks that have room on the first nodes and not on the second, or that lose the last node which they may use.
func losingRoom(now, afterwards []*fleet.NodeGroup, earmarks []plan.Earmark) []plan.Earmark {
	room, unhoused := promiseOn(now, earmarks)
	losing := room.brokenBy(housingOn(afterwards))
	for _, earmark := range unhoused {
		matches := func(group *fleet.NodeGroup) bool {
			return slices.Contains(earmark.Groups, group.Ref) && len(sitesOf(group, earmark.Affinities)) > 0
		}
		if slices.ContainsFunc(now, matches) && !slices.ContainsFunc(afterwards, matches) {
			losing = append(losing, earmark)
		}
	}
	return losing
}

func describeEarmarks(earmarks []plan.Earmark) string {
	var names []string
	for _, earmark := range earmarks {
		if name := earmark.Describe(); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return text.List(names, 5)
}

// earmarkFinding is about room that is taken from stopped VMs and the like. Consent makes a warning of it.
func earmarkFinding(message, remedy string, isAccepted bool) diag.Finding {
	if isAccepted {
		return diag.New(diag.NoCapacity, diag.Warning, message, "Add nodes before the room is needed.").Accepted("--ignore-stopped-vms")
	}
	return diag.New(diag.NoCapacity, diag.Blocker, message, remedy+" Or pass --ignore-stopped-vms.")
}

// tenantsOfEarmarks are the earmarks as a search for other nodes has to allow for them.
func tenantsOfEarmarks(earmarks []plan.Earmark) (tenants []placement.Tenant) {
	for _, earmark := range earmarks {
		// One with no name would be taken for the use that a node does not name.
		tenants = append(tenants, placement.Tenant{Ref: fleet.Ref{Name: earmark.Describe()}, Need: needOf(earmark), Way: placement.AlreadyStopped})
	}
	return tenants
}

func refsOfGroups(groups []*fleet.NodeGroup) []fleet.Ref {
	refs := make([]fleet.Ref, len(groups))
	for i, group := range groups {
		refs[i] = group.Ref
	}
	return refs
}

// nodesAfter is the groups with the moves' VMs where they are expected, and without the nodes that are going.
// It counts on no autoscaler, as no search for nodes to empty does.
func nodesAfter(snapshot *fleet.Snapshot, moves []plan.Entry, isGoing func(group fleet.Ref, node string) bool) []*fleet.NodeGroup {
	leaves, arrivals := map[fleet.Ref]bool{}, map[placement.Site][]fleet.Resident{}
	for i := range moves {
		e := &moves[i]
		if leaves[e.Ref] = e.Item().InService() && !e.Lifts(); !leaves[e.Ref] || e.Departure == nil {
			continue
		}
		for _, group := range e.Room.Groups {
			site := placement.Site{Group: group, Node: e.Room.Node}
			arrivals[site] = append(arrivals[site], fleet.Resident{Ref: e.Ref, Shape: e.Room.Shape})
		}
	}
	return editGroups(snapshot, func(group *fleet.NodeGroup) {
		var nodes []fleet.Node
		for _, node := range group.Nodes {
			staying := slices.DeleteFunc(node.Occupants(), func(resident fleet.Resident) bool { return leaves[resident.Ref] })
			if len(staying) > 0 || !isGoing(group.Ref, node.Name) {
				node.Residents = append(staying, arrivals[placement.Site{Group: group.Ref, Node: node.Name}]...)
				nodes = append(nodes, node)
			}
		}
		group.Nodes, group.MaxNodes = nodes, 0
	}).AllGroups()
}

func noneGoes(fleet.Ref, string) bool { return false }
