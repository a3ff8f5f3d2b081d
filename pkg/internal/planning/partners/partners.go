// Package partners owns the findings about VMs that serve together: whether they keep serving, and whether they share a node.
package partners

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// The checks in this file are about nodes. Each looks at a set once, since one may have thousands of members.

// partner is a member of a set, as the plan would leave it.
type partner struct {
	*fleet.VM
	// entry is nil for one that is not in the plan.
	entry *plan.Entry
	// turn is the entry's place in the plan's order.
	turn int
	// now and after are where it may start.
	now, after *Reach
	// nodeRef is where it runs, or is expected to; zero if on no node, or if that is not known.
	nodeRef placement.NodeRef
	// leaves is the node on which it runs until its move.
	leaves placement.NodeRef
	// isSpread is set if the plan undertakes to keep it apart from the others.
	isSpread bool
}

func (m partner) moves() bool { return m.entry != nil && m.entry.Action.Moves() }

// eachInOneZone visits the members of each set, zone by zone, where there are more than one node may have.
func eachInOneZone(snapshot *fleet.Snapshot, p *plan.Plan, visit func(plan.Set, []partner)) {
	if len(p.Sets) == 0 {
		return
	}
	turns := make(map[fleet.Ref]int, len(p.Instances))
	for i := range p.Instances {
		turns[p.Instances[i].Ref] = i
	}
	residences, reaches := fleet.Residences(snapshot.AllGroups()), NewReaches(snapshot)
	for _, set := range p.Sets.InOrder() {
		byZone := map[string][]partner{}
		for _, ref := range set.Placeable() {
			vm := snapshot.VMs[ref]
			if vm == nil {
				continue
			}
			m := partner{VM: vm, now: reaches.Of(ref, vm.Affinities), nodeRef: placement.NodeRefOf(residences[ref])}
			if turn, planned := turns[ref]; planned {
				m.entry, m.turn = &p.Instances[turn], turn
				m.isSpread = m.entry.IsSpread() && m.entry.PartnerSets.IsApartIn(set.Name) && m.entry.Action != plan.Blocked
			}
			m.after = m.now
			if m.moves() {
				m.after, m.nodeRef, m.leaves = reaches.Of(ref, m.entry.After.Affinities), placement.NodeRef{}, m.nodeRef
			}
			byZone[ref.Zone] = append(byZone[ref.Zone], m)
		}
		for _, neighbours := range byZone {
			if len(neighbours) > set.MostOnNode {
				visit(set, neighbours)
			}
		}
	}
}

// CheckSharedNodes reports the partners that share a node, or will, or may. It comes after placement.
func CheckSharedNodes(snapshot *fleet.Snapshot, p *plan.Plan) {
	nodes := map[fleet.Ref]fleet.Ref{}
	p.PartnersOnNodes = nil
	eachInOneZone(snapshot, p, func(_ plan.Set, neighbours []partner) {
		for _, m := range neighbours {
			nodes[m.Ref] = fleet.Ref{Project: m.nodeRef.Group.Project, Zone: m.Zone, Name: m.nodeRef.Node}
			if m.moves() {
				nodes[m.Ref] = m.entry.NodeRef(m.entry.After, m.entry.Room.Node)
			} else if m.entry == nil && m.nodeRef.Node != "" {
				p.PartnersOnNodes = append(p.PartnersOnNodes, plan.PartnerOnNode{Ref: m.Ref, Node: nodes[m.Ref]})
			}
		}
	})
	slices.SortFunc(p.PartnersOnNodes, func(a, b plan.PartnerOnNode) int { return a.Compare(b.Ref) })
	p.PartnersOnNodes = slices.Compact(p.PartnersOnNodes)
	moving := map[fleet.Ref]bool{}
	for i := range p.Instances {
		moving[p.Instances[i].Ref] = p.Instances[i].Action.Moves()
	}
	sharing := p.Sets.SharedNodes(nodes, moving)
	eachInOneZone(snapshot, p, func(set plan.Set, neighbours []partner) {
		maySharing := mayShare(snapshot, set, neighbours)
		for _, m := range neighbours {
			if m.entry == nil || m.entry.Findings.Has(diag.HASharedNode) {
				continue
			}
			found, shares := sharing[m.Ref]
			if shares {
				m.entry.Add(found.Given(m.entry.Want))
			}
			isLeftToGoogle := m.moves() && m.entry.Eviction == nil && !m.isSpread
			if found, may := maySharing[m.after]; may && isLeftToGoogle && (!shares || found.Severity == diag.Warning) {
				m.entry.Add(plan.Crowding{Finding: found, Kind: set.Kind}.Given(m.entry.Want))
			}
		}
	})
}

// mayShare says, by reach, which partners nothing would keep apart. Google picks the node, so the expected one is no promise.
func mayShare(snapshot *fleet.Snapshot, set plan.Set, neighbours []partner) map[*Reach]diag.Finding {
	findings := map[*Reach]diag.Finding{}
	seen := map[*Reach]bool{}
	for _, m := range neighbours {
		if seen[m.after] || !m.moves() {
			continue
		}
		seen[m.after] = true
		rivals := mostOnOneNode(m.after, neighbours, func(other partner) *Reach { return other.after })
		if tooManyFitOneNode(snapshot, set, m.after, rivals) {
			findings[m.after] = mayShareFinding(set, m, rivals)
		}
	}
	return findings
}

// mostOnOneNode lists the partners that match the node of a reach which the most of them match.
func mostOnOneNode(within *Reach, partners []partner, reachOf func(partner) *Reach) []partner {
	tally := Tally{}
	for _, other := range partners {
		tally[reachOf(other)]++
	}
	node, _ := tally.Fullest(within)
	return slices.DeleteFunc(slices.Clone(partners), func(other partner) bool { return !reachOf(other).mayMeet(within, node) })
}

func mayShareFinding(set plan.Set, m partner, rivals []partner) diag.Finding {
	names, newNodes := make([]string, len(rivals)), 0
	for i, rival := range rivals {
		names[i] = rival.Name
		if rival.moves() && rival.entry.Findings.Has(diag.WillAutoscale) {
			newNodes++
		}
	}
	apartNow := func(other partner) bool { return other.VM == m.VM || other.SoleTenant() && !m.now.Overlaps(other.now) }
	found := diag.New(diag.HASharedNode, diag.Warning, set.Describe(names), plan.SpreadRemedyFor(set.Kind))
	switch {
	case m.SoleTenant() && !slices.ContainsFunc(rivals, func(other partner) bool { return !apartNow(other) }):
		found.Message += " are kept apart by their affinities now, and would no longer be."
	case newNodes > 1:
		found.Message += " are expected on nodes that the autoscaler adds, which may be the same one."
	default:
		found.Severity = diag.Note
		found.Message += " may come to share a node, since Google picks it at each start."
	}
	return found
}

// tooManyFitOneNode reports whether a node of the reach could hold more of the VMs than the set allows.
func tooManyFitOneNode(snapshot *fleet.Snapshot, set plan.Set, within *Reach, partners []partner) bool {
	if len(partners) <= set.MostOnNode {
		return false
	}
	shapes := make([]fleet.Shape, len(partners))
	for i, m := range partners {
		shapes[i] = snapshot.Machines[m.MachineKey()].Value.Shape(m.Traits, m.MinNodeCPUs)
		if m.moves() {
			shapes[i] = m.entry.Room.Shape
		}
	}
	slices.SortFunc(shapes, func(a, b fleet.Shape) int { return a.CPUs - b.CPUs })
	var smallest fleet.Shape
	for _, shape := range shapes[:set.MostOnNode+1] {
		smallest = smallest.Plus(shape)
	}
	return within.unknown || slices.ContainsFunc(snapshot.AllGroups(), func(group *fleet.NodeGroup) bool {
		isWithin := func(node fleet.Node) bool {
			return within.NodeRefs[placement.NodeRef{Group: group.Ref, Node: node.Name}]
		}
		return (isWithin(fleet.Node{}) || slices.ContainsFunc(group.Nodes, isWithin)) && group.Size.Holds(smallest)
	})
}
