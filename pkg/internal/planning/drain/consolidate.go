package drain

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file has a group consolidated, and says why each of its other nodes stays.

// MayShrink reports whether a group's running VMs would fit fewer nodes, going by their sizes alone.
func MayShrink(group *fleet.NodeGroup) bool {
	if group.CapacityUnknown != nil {
		return false
	}
	var vms []placement.VMDemand
	for _, resident := range group.OccupantsOf(group.NodeNames()) {
		if !group.Size.Holds(resident.Shape) {
			return false
		}
		vms = append(vms, placement.VMDemand{Shape: resident.Shape})
	}
	return len(group.Nodes) > max(group.FewestNodes(), group.Policy.NodesFor(placement.LowerBound(vms, group.Size)))
}

func (v *evacuation) consolidate(group *fleet.NodeGroup) {
	if group.CapacityUnknown != nil {
		for _, node := range group.Nodes {
			v.stay(group, node, fmt.Sprintf("The group's room could not be read: %v.", group.CapacityUnknown))
		}
		return
	}
	candidates := slices.DeleteFunc(slices.Clone(v.candidates), func(candidate *drainCandidate) bool { return candidate.residence.Group != group.Ref })
	evictees := append(evicteesOf(candidates), evicteesOfLaterStarts(v.laterStartsOn([]*fleet.NodeGroup{group}))...)
	unready := len(slices.DeleteFunc(slices.Clone(group.Nodes), fleet.Node.Ready))
	goal := placement.Goal{Keep: group.Policy.Usable(group.FewestNodes()) - unready, Spare: v.SpareNodes, Quick: v.Quick}
	goal.ForPartners = v.nodesForPartners(group.Ref)
	found := placement.Consolidate(group, evictees, goal)
	v.adopt(candidates, found.Transfers)

	// A smaller group holds fewer nodes back. Those that it still does are empty already, if it has enough of them.
	inUse := len(found.Staying) + unready
	heldBack := max(group.Policy.NodesFor(inUse), group.FewestNodes()) - inUse
	emptiestFirst := slices.SortedStableFunc(slices.Values(group.Nodes), func(a, b fleet.Node) int { return a.Used().VMs - b.Used().VMs })
	reasons := map[string]string{}
	for _, node := range emptiestFirst {
		switch stay, stays := found.Staying[node.Name]; {
		case !node.Ready():
			reasons[node.Name] = "It is " + node.Status + "."
		case stays:
			reasons[node.Name] = v.explainStay(group, node, stay, candidates, evictees)
		case heldBack > 0 && len(node.Occupants()) == 0:
			reasons[node.Name], heldBack = "The group's policy holds it back, empty, for maintenance.", heldBack-1
		}
	}
	for _, node := range group.Nodes {
		if reason := reasons[node.Name]; reason != "" {
			v.stay(group, node, reason)
		} else {
			v.planned.Emptied = append(v.planned.Emptied, drainedNode(group.Ref, node, ""))
		}
	}
}

// nodesForPartners is the most that any set needs of a group's nodes. One that is not spread today is taken as it is.
func (v *evacuation) nodesForPartners(group fleet.Ref) (most int) {
	for name, o := range v.occupancies {
		members, inUse, limit := 0, 0, v.request.Header.Sets[name].MostOnNode
		for node, there := range o.byNode {
			if node.Group == group {
				members, inUse = members+len(there), inUse+1
			}
		}
		most = max(most, min(inUse, (members+limit-1)/limit))
	}
	return most
}

func (v *evacuation) stay(group *fleet.NodeGroup, node fleet.Node, reason string) {
	v.planned.Staying = append(v.planned.Staying, drainedNode(group.Ref, node, reason))
}

func (v *evacuation) explainStay(
	group *fleet.NodeGroup, node fleet.Node, stay placement.Stay, candidates []*drainCandidate, evictees []placement.Evictee,
) string {
	switch stay.Reason {
	case placement.HasStuckVM:
		return explainStuck(node, candidates)
	case placement.IsSpare:
		return "The others could not absorb " + text.Count(v.SpareNodes, "node") + " failing without it (--spare-nodes)."
	case placement.IsKept:
		if group.MinNodes > 0 && group.MinNodes == group.FewestNodes() {
			return fmt.Sprintf("The autoscaler's minimum is %d.", group.MinNodes)
		}
		return "The group has to keep a node that VMs can use."
	}
	evictee, closest := evictees[stay.Miss.Evictee], stay.Miss.Closest
	switch {
	case evictee.ExitMethod == placement.AlreadyStopped && closest.Obstacle == placement.NotMatched:
		return "Without it " + evictee.Name + " would have no node to start on that matches its affinities."
	case evictee.ExitMethod == placement.AlreadyStopped:
		return "Without it " + evictee.Name + " would find no room to start."
	case stay.Miss.Evictee < len(candidates) && len(candidates[stay.Miss.Evictee].unlicensed) > 0 && !stay.Miss.BesidePartner:
		return "Without it " + evictee.Name + " would find no room on a server that has its licence."
	case stay.Miss.BesidePartner:
		return "Without it " + evictee.Name + " could come to share a node with a partner."
	case closest.Obstacle == placement.NotMatched:
		return "Without it " + evictee.Name + " would have no node left to run on."
	case closest.Obstacle == placement.NoObstacle && evictee.ExitMethod == placement.ByBestFit:
		return "No pin is allowed, and a restart would not take " + evictee.Name + " to a node that stays."
	}
	reason := fmt.Sprintf("Without it %s (%s) would find no room", evictee.Name, evictee.Need.Shape.Describe())
	if keptForLater := len(evictees) - len(candidates); keptForLater > 0 {
		reason += ", beside what is left for " + text.Count(keptForLater, "VM") + " that may yet start here"
	}
	return reason + "."
}

func explainStuck(node fleet.Node, candidates []*drainCandidate) string {
	var names []string
	var first diag.Finding
	for _, candidate := range candidates {
		if candidate.residence.Node != node.Name || candidate.evictee.ExitMethod != placement.Stuck {
			continue
		}
		names = append(names, candidate.Name)
		if len(names) == 1 {
			first = slices.Concat(candidate.Objections, candidate.verdict.Findings).FirstBlocker()
		}
	}
	if len(names) == 0 {
		return "It has VMs that could not be read."
	}
	reason := fmt.Sprintf("%s cannot leave (%s). %s %s", names[0], first.Code, first.Message, first.Remedy)
	if len(names) > 1 {
		reason += " Nor can " + text.List(names[1:], 5) + "."
	}
	return reason
}
