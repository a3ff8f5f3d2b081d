package purchase

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file asks whether the nodes of a plan's groups could be drained afterwards, and buys what that takes.

// occupiedGroups gives the groups that a plan's VMs go to or stay in, each with the VMs where they are expected.
// Those that start later are among them, since their room is spoken for.
func occupiedGroups(snapshot *fleet.Snapshot, p *plan.Plan) []*fleet.NodeGroup {
	residences, needs := fleet.Residences(snapshot.AllGroups()), placement.NeedsOf(p.LaterStarts)
	isTarget, relocation := map[fleet.Ref]bool{}, placement.NewRelocation()
	isLaterStart := map[fleet.Ref]bool{}
	for _, laterStart := range p.LaterStarts {
		isLaterStart[laterStart.Ref] = true
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		for _, group := range groupsOfEntry(e, residences) {
			isTarget[group] = true
			if e.Item().InService() {
				relocation.Arrive(placement.NodeRef{Group: group, Node: e.Room.Node}, fleet.Resident{Ref: e.Ref, Shape: e.Room.Shape})
			}
		}
		if e.Action == plan.Offline && !isLaterStart[e.Ref] {
			needs = append(needs, move.ItemOf(e).To)
		}
		relocation.Leaves[e.Ref] = e.Item().InService()
	}
	settle := func(group *fleet.NodeGroup) { group.Nodes, group.MaxNodes = relocation.Settled(group), 0 }
	settled := snapshot.WithGroups(settle)
	if len(needs) > 0 {
		for _, transfer := range placement.RoomToStart(settled.AllGroups(), needs, len(needs)).Transfers {
			relocation.Arrive(transfer.To, fleet.Resident{Shape: needs[transfer.Evictee].Shape})
		}
		settled = snapshot.WithGroups(settle)
	}
	return slices.DeleteFunc(settled.AllGroups(), func(group *fleet.NodeGroup) bool { return !isTarget[group.Ref] || !group.IsWellKnown() })
}

// groupsOfEntry lists those that a VM goes to, or that it stays in as asked.
func groupsOfEntry(e *plan.Entry, residences map[fleet.Ref]fleet.Residence) []fleet.Ref {
	switch residence, isOnNode := residences[e.Ref]; {
	case e.Action == plan.Blocked:
		return nil
	case e.Action == plan.None && isOnNode:
		return []fleet.Ref{residence.Group}
	}
	return e.Room.Groups
}

// missingSpares counts, for each of a plan's groups that lacks any, the usable nodes to add until it can empty as many as asked says.
func missingSpares(snapshot *fleet.Snapshot, p *plan.Plan, asked func(group fleet.Ref) int) map[fleet.Ref]int {
	missing, groups := map[fleet.Ref]int{}, occupiedGroups(snapshot, p)
	keptFrom := partnersNodes(p, fleet.Residences(groups))
	for _, group := range groups {
		for count := asked(group.Ref); missing[group.Ref] < count && !placement.CanEmpty(group, count, keptFrom); {
			missing[group.Ref]++
			for range group.NodesToGain(1) {
				group.Nodes = append(group.Nodes, fleet.Node{Name: fmt.Sprintf("(spare %d)", len(group.Nodes))})
			}
		}
	}
	return missing
}

// partnersNodes tells a drain's search which nodes each VM must keep off. Lists of nodes do not count, since a drain deals those out again.
func partnersNodes(p *plan.Plan, residences map[fleet.Ref]fleet.Residence) func(fleet.Ref) (string, []placement.NodeRef) {
	nodeOf := func(vm fleet.Ref) placement.NodeRef { return placement.NodeRefOf(residences[vm]) }
	setsOf, full := p.Sets.ByMember(), map[string][]placement.NodeRef{}
	for i := range p.Instances {
		for _, set := range p.Sets.KeptApart(p.Instances[i].PartnerSets) {
			if _, isKnown := full[set.Name]; isKnown {
				continue
			}
			full[set.Name] = nil
			for node, members := range plan.MembersByNode(set, nodeOf) {
				if len(members) >= set.MostOnNode {
					full[set.Name] = append(full[set.Name], node)
				}
			}
		}
	}
	return func(vm fleet.Ref) (unit string, nodes []placement.NodeRef) {
		for _, set := range setsOf[vm] {
			if _, isKeptApart := full[set.Name]; isKeptApart && set.MostOnNode == 1 {
				unit = set.Name
			}
			nodes = append(nodes, full[set.Name]...)
		}
		return unit, nodes
	}
}

// addSpares grows the groups until their nodes can be drained. More room may change where the VMs land, so it looks again.
func (s *purchaser) addSpares() {
	asked := func(fleet.Ref) int { return s.request.SpareNodes }
	for isGrowing := s.request.SpareNodes > 0; isGrowing; {
		before, withPurchases := s.nodesToBuy(), s.withPurchases()
		missing := missingSpares(withPurchases, move.Arrange(withPurchases, s.trial()), asked)
		for _, ref := range slices.SortedFunc(maps.Keys(missing), fleet.Ref.Compare) {
			group := withPurchases.Group(ref)
			more := group.NodesToGain(missing[ref])
			if group.MaxNodes == 0 && more <= s.headroom(group) {
				s.changeOf(group).Nodes += more
			}
		}
		isGrowing = s.nodesToBuy() > before
	}
	for i := range s.purchases {
		s.purchases[i].SpareNodes = s.request.SpareNodes
	}
}

// checkSpares holds a fresh plan to the spare nodes that were asked for. With none, it marks the purchases that leave no node to spare.
func checkSpares(snapshot *fleet.Snapshot, request plan.Request, p *plan.Plan, purchases []plan.NodeGroupChange) {
	if request.SpareNodes == 0 {
		isBought := map[fleet.Ref]int{}
		for _, c := range purchases {
			if c.Buys() {
				isBought[c.Ref] = 1
			}
		}
		missing := missingSpares(snapshot, p, func(group fleet.Ref) int { return isBought[group] })
		for i := range purchases {
			purchases[i].LacksSpare = missing[purchases[i].Ref] > 0
		}
		return
	}
	missing := missingSpares(snapshot, p, func(fleet.Ref) int { return request.SpareNodes })
	residences := fleet.Residences(snapshot.AllGroups())
	for i := range p.Instances {
		e := &p.Instances[i]
		for _, group := range groupsOfEntry(e, residences) {
			if missing[group] > 0 {
				e.Add(lacksSpareFinding(snapshot.Group(group), request, missing[group]))
			}
		}
	}
}

func lacksSpareFinding(group *fleet.NodeGroup, request plan.Request, missing int) diag.Finding {
	remedy := "A plan with --node-group and --create-nodes N buys that. Or leave out --spare-nodes."
	if limit := cmp.Or(request.AutoscalerLimits[group.Ref], fleet.MaxGroupSize); len(group.Nodes)+missing > limit {
		remedy = "It may have only " + text.Count(limit, "node") + ". Name another group, or leave out --spare-nodes."
	}
	return diag.New(diag.NoSpareNode, diag.Blocker, fmt.Sprintf("Afterwards group %s could not empty %s, for which it lacks %s.",
		group.Name, text.Count(request.SpareNodes, "node"), text.Count(missing, "more node")), remedy)
}
