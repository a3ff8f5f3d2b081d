package partners

import (
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// CheckSpread holds the affinities that keep partners apart to those partners as they are now, whenever they were chosen.
func CheckSpread(snapshot *fleet.Snapshot, p *plan.Plan) {
	reaches := NewReaches(snapshot)
	eachInOneZone(snapshot, p, func(set plan.Set, neighbours []partner) {
		s := spread{Set: set, snapshot: snapshot, reaches: reaches, neighbours: neighbours, verdicts: map[*Reach]diag.Findings{}}
		s.remark = s.remarkOnAbsent()
		findings := map[*plan.Entry]diag.Findings{}
		for _, m := range neighbours {
			if m.isSpread && m.entry.After.SoleTenant() {
				findings[m.entry] = s.findingsOf(m)
			}
		}
		for e, found := range findings {
			e.Add(slices.DeleteFunc(found, e.Findings.Contains)...)
		}
	})
}

// spread is one zone's members of a set that is kept apart.
type spread struct {
	plan.Set
	snapshot   *fleet.Snapshot
	reaches    Reaches
	neighbours []partner
	// verdicts has what has been found for each reach, and remark what to know of members that do not move with the others.
	verdicts map[*Reach]diag.Findings
	remark   string
}

func (s spread) findingsOf(m partner) diag.Findings {
	if _, isKnown := s.verdicts[m.after]; !isKnown {
		s.verdicts[m.after] = s.judge(m)
	}
	findings := slices.Clone(s.verdicts[m.after])
	if findings.Block() {
		// Blocking would only leave a VM down that is down already.
		if !m.moves() || m.entry.Down {
			findings[0].Severity = diag.Warning
		}
		return findings
	}
	if m.moves() && !m.entry.After.Affinities.Equal(m.Affinities) {
		findings = append(findings, s.describe(m))
	}
	if s.MostOnNode == 1 {
		findings = append(findings, mayMeet(m, s.neighbours)...)
	}
	return findings
}

// tooMany lists the members that could be on one node of a reach, if that is more than the set allows.
// Those that the plan does not keep apart count where reachOfOthers says.
func (s spread) tooMany(within *Reach, reachOfOthers func(partner) *Reach) (spreadOnes, others []partner) {
	crowd := mostOnOneNode(within, s.neighbours, func(m partner) *Reach {
		if m.isSpread {
			return m.after
		}
		return reachOfOthers(m)
	})
	if len(crowd) <= s.MostOnNode {
		return nil, nil
	}
	for _, m := range crowd {
		if m.isSpread {
			spreadOnes = append(spreadOnes, m)
		} else {
			others = append(others, m)
		}
	}
	return spreadOnes, others
}

func namesOf(partners []partner) (names []string) {
	for _, m := range partners {
		names = append(names, m.Name)
	}
	return names
}

// judge says what is wrong with a member's reach, whichever member has it.
func (s spread) judge(m partner) diag.Findings {
	blocker := func(message, remedy string) diag.Findings {
		found := diag.New(diag.HASharedNode, diag.Blocker, message, remedy+" --no-ha-spread lets them share a node.")
		return diag.Findings{found.UnlessGiven("--no-ha-spread")}
	}
	nowhere := s.reaches.Only(placement.NodeRef{})
	if crowd, _ := s.tooMany(m.after, func(partner) *Reach { return nowhere }); crowd != nil {
		if !slices.ContainsFunc(crowd, func(other partner) bool { return other.after.unknown }) {
			return blocker(s.Describe(namesOf(crowd))+" would have affinities that let them share a node.",
				"Keep them apart with `soletenant migrate --node-group`.")
		}
		return blocker(s.Describe(namesOf(crowd))+" could come to share a node, for all that can be shown.",
			"Give them groups whose nodes you can read, with `soletenant migrate --node-group`.")
	}
	if _, others := s.tooMany(m.after, func(other partner) *Reach { return s.reaches.Only(other.nodeRef) }); others != nil {
		remedy := "Plan again, with both selected."
		if others[0].entry != nil {
			remedy = "They can be kept apart only if " + others[0].Name + " moves too."
		}
		return blocker(fmt.Sprintf("Its partner %s is on %s, one of the nodes that it may use.", others[0].Name, others[0].nodeRef.Node), remedy)
	}
	_, unconfined := s.tooMany(m.after, func(other partner) *Reach { return other.after })
	for _, other := range unconfined {
		if s.MostOnNode == 1 && len(m.after.NodeRefs) == 1 && other.hasOnlyPartnersNodes(s.neighbours) {
			return blocker("Its partner "+other.Name+" is stopped, and would be left no node to start on without a partner.",
				"Add a node that "+other.Name+" may use, or plan again with it selected.")
		}
	}
	if unconfined == nil {
		return nil
	}
	message := "Its partner " + unconfined[0].Name + " is not moved by this plan, and is free to wander onto this VM's nodes whenever it restarts."
	if len(unconfined) > 1 {
		message = "Its partners " + plan.NamePartners(namesOf(unconfined)) +
			" are not moved by this plan, and are free to wander onto this VM's nodes whenever they restart."
	}
	return diag.Findings{diag.New(diag.HASharedNode, diag.Warning, message, "Move all the partners together.")}
}

// hasOnlyPartnersNodes reports whether a VM is on no node, and each one that it may start on is the only node of some partner.
func (m partner) hasOnlyPartnersNodes(neighbours []partner) bool {
	if m.nodeRef != (placement.NodeRef{}) || m.after.unknown {
		return false
	}
	for nodeRef := range m.after.NodeRefs {
		isTiedThere := func(other partner) bool {
			return other.VM != m.VM && len(other.after.NodeRefs) == 1 && other.after.NodeRefs[nodeRef]
		}
		if nodeRef.Node == "" || !slices.ContainsFunc(neighbours, isTiedThere) {
			return false
		}
	}
	return true
}

// mayMeet warns of the partners that a VM is apart from now, and could be beside between its move and theirs.
func mayMeet(m partner, neighbours []partner) (findings diag.Findings) {
	if !m.entry.Item().InService() {
		return nil
	}
	for _, other := range neighbours {
		movesLater := other.moves() && other.turn > m.turn
		if !movesLater || !m.after.NodeRefs[other.leaves] || other.leaves == m.leaves {
			continue
		}
		remedy := "To rule that out, put " + other.Name + " in an earlier wave."
		if other.after.NodeRefs[m.leaves] {
			remedy = "They exchange nodes, so no order rules that out. Another node in the group may."
		}
		findings = append(findings, diag.New(diag.HASharedNode, diag.Warning,
			fmt.Sprintf("It could start beside its partner %s, which runs on %s until its own move.", other.Name, other.leaves.Node), remedy))
	}
	return findings
}

// describe gives a member's affinities, and what they cost it.
func (s spread) describe(m partner) diag.Finding {
	affinities := m.entry.After.Affinities
	// Thousands of VMs may have the same long list.
	note := diag.New(diag.HASpread, diag.Note, unique.Make("Its affinities will be: "+affinities.Spaced()+".").Value(), s.remark)
	if len(affinities.Wanted(fleet.KeyNode)) == 0 {
		return note
	}
	note.Remedy = strings.TrimSpace("Nodes added later are in no such list. A VM can start only while one of its own nodes exists and has room. " + s.remark)
	if slices.ContainsFunc(m.entry.Room.Groups, func(group fleet.Ref) bool { return s.snapshot.Group(group).ScalesIn() }) {
		note.Severity = diag.Warning
		note.Remedy += " Its group's autoscaler may remove a node while the VM is stopped. Give each side a group, or have it only scale out."
	}
	return note
}

func (s spread) remarkOnAbsent() string {
	if slices.ContainsFunc(s.neighbours, func(other partner) bool { return other.entry != nil && other.entry.Action == plan.Blocked }) {
		return "A partner is blocked, and this VM may have to move again to make room for it."
	}
	if slices.ContainsFunc(s.neighbours, func(other partner) bool { return other.entry == nil && !other.SoleTenant() }) {
		return "A partner stays on shared hosts. Nodes are left for it where there are enough."
	}
	return ""
}
