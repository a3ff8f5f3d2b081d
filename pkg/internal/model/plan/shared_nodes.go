package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file tells when partners share a node.

// PartnerOnNode is a partner that was not selected, and the node that it ran on when the plan was made.
type PartnerOnNode struct {
	fleet.Ref
	Node fleet.Ref `json:"node"`
}

// SpreadRemedy is the way out for partners that nothing keeps apart.
const SpreadRemedy = "To keep them apart, migrate them together, to enough nodes or groups."

// GuessRemedy is that for VMs which may not be partners at all.
const GuessRemedy = "If they are replicas, migrate them with --ha-spread. If not, ignore this, or label one " +
	fleet.HAGroupLabel + "=" + fleet.NoHAGroup + "."

// SpreadRemedyFor picks one of those.
func SpreadRemedyFor(kind SetKind) string {
	if kind == Guessed {
		return GuessRemedy
	}
	return SpreadRemedy
}

// NamePartners joins the names of two or more VMs.
func NamePartners(names []string) string {
	const most = 5
	if len(names) > most {
		return text.List(names, most-1)
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// Crowding is a warning that too many members of a set share a node.
type Crowding struct {
	diag.Finding
	Kind SetKind
}

// Given shows the risk as accepted where only --no-ha-spread has let it stand.
func (c Crowding) Given(want Want) diag.Finding {
	if want.NoSpread && c.Kind != Guessed {
		c.Remedy = "An audit fails for as long as they share one."
		return c.Accepted("--no-ha-spread")
	}
	return c.Finding
}

// MembersByNode sorts the members that a set's limit is about by where they are. The zero Node is nowhere.
func MembersByNode[Node comparable](set Set, nodeOf func(fleet.Ref) Node) map[Node][]fleet.Ref {
	var nowhere Node
	byNode := map[Node][]fleet.Ref{}
	for _, member := range set.Placeable() {
		if node := nodeOf(member); node != nowhere {
			byNode[node] = append(byNode[node], member)
		}
	}
	return byNode
}

// SharedNodes finds the VMs whose nodes have more members of a set than it allows, and names the surest such set.
// expected has the VMs whose nodes are only a forecast.
func (sets Sets) SharedNodes(nodes map[fleet.Ref]fleet.Ref, expected map[fleet.Ref]bool) map[fleet.Ref]Crowding {
	crowded := map[fleet.Ref]Crowding{}
	for _, set := range slices.Backward(sets.InOrder()) {
		for node, together := range MembersByNode(set, func(member fleet.Ref) fleet.Ref { return nodes[member] }) {
			if node.Name == "" || len(together) <= set.MostOnNode {
				continue
			}
			verb, names := "are on", make([]string, len(together))
			if slices.ContainsFunc(together, func(member fleet.Ref) bool { return expected[member] }) {
				verb = "are expected on"
			}
			for i, member := range together {
				names[i] = member.Name
			}
			message := fmt.Sprintf("%s %s one node, %s, whose failure would take them down together.", set.Describe(names), verb, node.Name)
			for _, member := range together {
				crowded[member] = Crowding{diag.New(diag.HASharedNode, diag.Warning, message, SpreadRemedyFor(set.Kind)), set.Kind}
			}
		}
	}
	return crowded
}

// Describe begins a sentence about two or more members.
func (s PartnerSet) Describe(names []string) string {
	switch s.Kind {
	case Declared:
		return "Partners " + NamePartners(names)
	case Guessed:
		return "Possible partners " + NamePartners(names)
	}
	return "Partners " + NamePartners(names) + " (" + s.Evidence + ")"
}

// NodeRef identifies a node of the given name among those that the settings choose for the entry's VM.
func (e *Entry) NodeRef(settings fleet.Settings, name string) fleet.Ref {
	return fleet.Ref{Project: settings.Affinities.Owner(e.Project), Zone: e.Zone, Name: name}
}
