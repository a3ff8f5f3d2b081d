package partners

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// CheckSpread holds the affinities of --ha-spread to the partners as they are now, whenever they were chosen.
func CheckSpread(snapshot *fleet.Snapshot, p *plan.Plan) {
	eachInOneZone(snapshot, p, func(neighbours []partner) {
		findings := map[*plan.Entry]diag.Findings{}
		for _, m := range neighbours {
			if m.isSpread() && m.entry.After.SoleTenant() {
				findings[m.entry] = append(spreadFindings(m, neighbours), mayMeet(m, neighbours)...)
			}
		}
		for e, found := range findings {
			e.Add(found...)
		}
	})
}

func spreadFindings(m partner, neighbours []partner) (findings diag.Findings) {
	// Blocking would only leave a VM down that is down already.
	severity := diag.Warning
	if m.moves() && !m.entry.Down {
		severity = diag.Blocker
	}
	var unconfined []string
	for _, other := range neighbours {
		switch {
		case other.VM == m.VM || !m.after.Overlaps(other.after):
		case other.isSpread():
			return diag.Findings{diag.New(diag.HASharedNode, severity,
				"It cannot be shown that no node matches both it and its partner "+other.Name+".",
				"Give them groups with --node-group, and credentials that can read those groups' nodes.")}
		case m.after.NodeRefs[other.nodeRef]:
			remedy := "Plan again, with both selected."
			if other.entry != nil {
				remedy = "They can be kept apart only if " + other.Name + " moves too."
			}
			return diag.Findings{diag.New(diag.HASharedNode, severity,
				fmt.Sprintf("Its partner %s is on %s, one of the nodes that it may use.", other.Name, other.nodeRef.Node), remedy)}
		case len(m.after.NodeRefs) == 1 && other.hasOnlyPartnersNodes(neighbours):
			return diag.Findings{diag.New(diag.HASharedNode, severity,
				"Its partner "+other.Name+" is stopped, and would be left no node to start on without a partner.",
				"Add a node that "+other.Name+" may use, or plan again with it selected.")}
		default:
			unconfined = append(unconfined, other.Name)
		}
	}
	if len(unconfined) > 0 {
		findings = append(findings, diag.New(diag.HASharedNode, diag.Warning,
			"Its partner "+text.List(unconfined, 5)+" is not moved by this plan, and is free to wander onto this VM's nodes whenever it restarts.",
			"Move all the partners together, with --ha-spread."))
	}
	if m.moves() && len(neighbours) > 1 {
		findings = append(findings, spreadNote(m.entry.After.Affinities, neighbours))
	}
	return findings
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

func spreadNote(affinities fleet.Affinities, neighbours []partner) diag.Finding {
	note := diag.New(diag.HASpread, diag.Note, "Its affinities will be: "+affinities.Spaced()+".", "")
	leftOnSharedHosts := func(other partner) bool { return other.entry == nil && !other.SoleTenant() }
	switch {
	case slices.ContainsFunc(neighbours, leftOnSharedHosts):
		note.Remedy = "No nodes are left for a partner that is on shared hosts and not selected. Select it too, or this VM will have to move again to stay apart from it."
	case len(affinities.Wanted(fleet.KeyNode)) == 0:
	case len(neighbours) > 2:
		note.Remedy = "Nodes added later are in none of the sets. " + onlyItsOwnNodes
	default:
		note.Remedy = "Nodes added later are in neither set. " + onlyItsOwnNodes
	}
	if slices.ContainsFunc(neighbours, func(other partner) bool { return other.entry != nil && other.entry.Action == plan.Blocked }) {
		note.Remedy = strings.TrimSpace(note.Remedy + " A partner is blocked, and this VM may have to move again to make room for it.")
	}
	return note
}

const onlyItsOwnNodes = "A VM can start only while one of its own nodes exists and has room."
