// Package partners owns the findings about VMs that serve together: whether they run, and whether they share a node.
package partners

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// The checks in this file are about HA groups. Each looks at a group once, since one may have thousands of members.

// partner is a member of an HA group, as the plan would leave it.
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
}

func (m partner) moves() bool { return m.entry != nil && m.entry.Action.Moves() }

// isSpread reports whether the plan undertakes to keep it apart from the others.
func (m partner) isSpread() bool {
	return m.entry != nil && m.entry.Want.Spread && m.entry.Action != plan.Blocked
}

// eachInOneZone visits the members of each HA group, zone by zone.
func eachInOneZone(snapshot *fleet.Snapshot, p *plan.Plan, visit func([]partner)) {
	if len(p.PartnerMembers) == 0 {
		return
	}
	turns := make(map[fleet.Ref]int, len(p.Instances))
	for i := range p.Instances {
		turns[p.Instances[i].Ref] = i
	}
	residences, reaches := fleet.Residences(snapshot.AllGroups()), NewReaches(snapshot)
	for _, name := range p.SetNames() {
		members := p.PartnerMembers[name]
		byZone := map[string][]partner{}
		for _, ref := range members {
			vm := snapshot.VMs[ref]
			if vm == nil {
				continue
			}
			m := partner{VM: vm, now: reaches.Of(ref, vm.Affinities), nodeRef: placement.NodeRefOf(residences[ref])}
			if turn, planned := turns[ref]; planned {
				m.entry, m.turn = &p.Instances[turn], turn
			}
			m.after = m.now
			if m.moves() {
				m.after, m.nodeRef, m.leaves = reaches.Of(ref, m.entry.After.Affinities), placement.NodeRef{}, m.nodeRef
			}
			byZone[ref.Zone] = append(byZone[ref.Zone], m)
		}
		for _, neighbours := range byZone {
			visit(neighbours)
		}
	}
}

// CheckSharedNodes reports the partners that share a node, or will, or may. It comes after placement.
func CheckSharedNodes(snapshot *fleet.Snapshot, p *plan.Plan) {
	nodes := map[fleet.Ref]fleet.Ref{}
	p.PartnersOnNodes = nil
	eachInOneZone(snapshot, p, func(neighbours []partner) {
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
	moving := map[fleet.Ref]bool{}
	for i := range p.Instances {
		moving[p.Instances[i].Ref] = p.Instances[i].Action.Moves()
	}
	sharing := p.SharedNodes(nodes, moving)
	eachInOneZone(snapshot, p, func(neighbours []partner) {
		maySharing := mayShare(snapshot, neighbours)
		for _, m := range neighbours {
			if m.entry == nil || m.entry.Findings.Has(diag.HASharedNode) {
				continue
			}
			found, shares := sharing[m.Ref]
			if shares {
				m.entry.Add(found)
			}
			isLeftToGoogle := m.moves() && m.entry.Eviction == nil && !m.entry.Want.Spread
			if found, may := maySharing[m.after]; may && isLeftToGoogle && (!shares || found.Severity == diag.Warning) {
				m.entry.Add(found)
			}
		}
	})
}

// mayShare says, by reach, which partners nothing would keep apart. Google picks the node, so the expected one is no promise.
func mayShare(snapshot *fleet.Snapshot, neighbours []partner) map[*Reach]diag.Finding {
	findings := map[*Reach]diag.Finding{}
	seen := map[*Reach]bool{}
	for _, m := range neighbours {
		if seen[m.after] || !m.moves() {
			continue
		}
		seen[m.after] = true
		overlapping := map[*Reach]bool{}
		rivals := slices.DeleteFunc(slices.Clone(neighbours), func(other partner) bool {
			if _, known := overlapping[other.after]; !known {
				overlapping[other.after] = m.after.Overlaps(other.after)
			}
			return !overlapping[other.after]
		})
		if len(rivals) > 1 && twoFitOneNode(snapshot, m.after, rivals) {
			findings[m.after] = mayShareFinding(m, rivals)
		}
	}
	return findings
}

func mayShareFinding(m partner, rivals []partner) diag.Finding {
	names, newNodes := make([]string, len(rivals)), 0
	for i, rival := range rivals {
		names[i] = rival.Name
		if rival.moves() && rival.entry.Findings.Has(diag.WillAutoscale) {
			newNodes++
		}
	}
	apartNow := func(other partner) bool { return other.VM == m.VM || other.SoleTenant() && !m.now.Overlaps(other.now) }
	found := diag.New(diag.HASharedNode, diag.Warning, "Partners "+plan.NamePartners(names), plan.SpreadRemedy)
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

// twoFitOneNode reports whether a node of the reach could hold the two smallest of the VMs.
func twoFitOneNode(snapshot *fleet.Snapshot, within *Reach, partners []partner) bool {
	shapes := make([]fleet.Shape, len(partners))
	for i, m := range partners {
		shapes[i] = snapshot.Machines[m.MachineKey()].Value.Shape(m.Traits, m.MinNodeCPUs)
		if m.moves() {
			shapes[i] = m.entry.Room.Shape
		}
	}
	slices.SortFunc(shapes, func(a, b fleet.Shape) int { return a.CPUs - b.CPUs })
	return within.unknown || slices.ContainsFunc(snapshot.AllGroups(), func(group *fleet.NodeGroup) bool {
		isWithin := func(node fleet.Node) bool {
			return within.NodeRefs[placement.NodeRef{Group: group.Ref, Node: node.Name}]
		}
		return (isWithin(fleet.Node{}) || slices.ContainsFunc(group.Nodes, isWithin)) && group.Size.Holds(shapes[0].Plus(shapes[1]))
	})
}

// CheckAllRun warns of the VMs that the gate will skip.
func CheckAllRun(snapshot *fleet.Snapshot, p *plan.Plan, backwards bool) {
	entries := p.EntriesByRef()
	for _, name := range p.SetNames() {
		var stopped []string
		for _, ref := range p.PartnerMembers[name] {
			vm, e := snapshot.VMs[ref], entries[ref]
			beingBroughtUp := e != nil && e.Down && e.Item().InService()
			if !beingBroughtUp && (vm == nil && !backwards || vm != nil && vm.Status != fleet.Running) {
				stopped = append(stopped, ref.Name)
			}
		}
		if len(stopped) == 0 {
			continue
		}
		names := text.List(stopped, 10)
		for _, ref := range p.PartnerMembers[name] {
			if e := entries[ref]; e != nil && e.Item().InService() && !e.Down {
				e.Add(diag.New(diag.HAPartnerStopped, diag.Warning,
					fmt.Sprintf("In %s, %s is not running, so this VM will be skipped.", e.PartnerSets.EvidenceFor(name), names),
					"Start the partner first, or take it out of the HA group."))
			}
		}
	}
}
