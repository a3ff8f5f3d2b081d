package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// PartnerSet names some VMs that serve together. A VM can be in several. The plan has the members.
type PartnerSet struct {
	Name string  `json:"name"`
	Kind SetKind `json:"kind"`
	// Evidence says in a few words how the set is known.
	Evidence string `json:"evidence"`
}

// PartnerSets are all that one VM is in, the surest first.
type PartnerSets []PartnerSet

// Main names the surest set, and is empty if there is none. VMs are packed and put in order by that set alone.
// The gate, and the checks of where partners are, go by all of them.
func (sets PartnerSets) Main() string {
	if len(sets) == 0 {
		return ""
	}
	return sets[0].Name
}

// EvidenceFor says how the named set is known.
func (sets PartnerSets) EvidenceFor(name string) string {
	for _, set := range sets {
		if set.Name == name {
			return set.Evidence
		}
	}
	return name
}

// SetKind says how sure a set of partners is.
type SetKind string

// Declared sets are the HA groups that the user has named.
const Declared SetKind = "declared"

// DeclaredSet is the set of an HA group.
func DeclaredSet(haGroup string) PartnerSet {
	return PartnerSet{Name: haGroup, Kind: Declared, Evidence: "HA group " + haGroup}
}

// SetNames are in order, so that a VM in several sets gets the same findings each time.
func (p *Plan) SetNames() []string { return slices.Sorted(maps.Keys(p.PartnerMembers)) }

// MembersWith lists the members of the sets that an item is in, itself too. The caller must not change the list.
func (p *Plan) MembersWith(item Item) (members []fleet.Ref) {
	if len(item.PartnerSets) == 1 {
		// One set may have thousands of members, each of which asks.
		return p.PartnerMembers[item.PartnerSets[0].Name]
	}
	for _, set := range item.PartnerSets {
		members = append(members, p.PartnerMembers[set.Name]...)
	}
	return slices.Compact(slices.SortedFunc(slices.Values(members), fleet.Ref.Compare))
}

// PartnersOf is MembersWith without the item itself.
func (p *Plan) PartnersOf(item Item) []fleet.Ref {
	return slices.DeleteFunc(slices.Clone(p.MembersWith(item)), func(member fleet.Ref) bool { return member == item.Ref() })
}

// PartnerOnNode is a partner that was not selected, and the node that it ran on when the plan was made.
type PartnerOnNode struct {
	fleet.Ref
	Node fleet.Ref `json:"node"`
}

// SpreadRemedy is the way out for partners that nothing keeps apart.
const SpreadRemedy = "To keep them apart, migrate them with --ha-spread."

// NamePartners joins the names of two or more VMs.
func NamePartners(names []string) string {
	const most = 5
	if len(names) > most {
		return text.List(names, most-1)
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}

// SharedNodes gives a warning for each VM that has the same node as a partner.
// expected has the VMs whose nodes are only a forecast.
func (p *Plan) SharedNodes(nodes map[fleet.Ref]fleet.Ref, expected map[fleet.Ref]bool) map[fleet.Ref]diag.Finding {
	findings, spread := map[fleet.Ref]diag.Finding{}, map[fleet.Ref]bool{}
	for i := range p.Instances {
		spread[p.Instances[i].Ref] = p.Instances[i].Want.Spread
	}
	for _, name := range p.SetNames() {
		byNode := map[fleet.Ref][]fleet.Ref{}
		for _, member := range p.PartnerMembers[name] {
			if node := nodes[member]; node.Name != "" {
				byNode[node] = append(byNode[node], member)
			}
		}
		for node, together := range byNode {
			if len(together) < 2 {
				continue
			}
			verb, names := "are on", make([]string, len(together))
			if slices.ContainsFunc(together, func(member fleet.Ref) bool { return expected[member] }) {
				verb = "are expected on"
			}
			for i, member := range together {
				names[i] = member.Name
			}
			warning := diag.Finding{Code: diag.HASharedNode, Severity: diag.Warning, Remedy: SpreadRemedy,
				Message: fmt.Sprintf("Partners %s %s one node, %s, whose failure would take them down together.", NamePartners(names), verb, node.Name)}
			if slices.ContainsFunc(together, func(member fleet.Ref) bool { return spread[member] }) {
				warning.Remedy = "They are apart only while all of them have the affinities of --ha-spread."
			}
			for _, member := range together {
				findings[member] = warning
			}
		}
	}
	return findings
}

// NodeRef identifies a node of the given name among those that the settings choose for the entry's VM.
func (e *Entry) NodeRef(settings fleet.Settings, name string) fleet.Ref {
	return fleet.Ref{Project: settings.Affinities.Owner(e.Project), Zone: e.Zone, Name: name}
}
