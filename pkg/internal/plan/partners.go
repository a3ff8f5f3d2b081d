package plan

import (
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// SharedNode warns if the entry's VM has the same node as one of its partners.
func (p *Plan) SharedNode(e *Entry, nodes map[fleet.Ref]fleet.Ref, verb string) Findings {
	var together []string
	for _, partner := range p.HAGroups[e.HAGroup] {
		if nodes[partner].Name != "" && nodes[partner] == nodes[e.Ref] {
			together = append(together, partner.Name)
		}
	}
	if len(together) < 2 {
		return nil
	}
	return Findings{{Code: HASharedNode, Severity: Warning,
		Message: fmt.Sprintf("Partners %s %s one node, %s, whose failure would take them down together.", strings.Join(together, " and "), verb, nodes[e.Ref].Name),
		Remedy:  "Give each its own node or node_group in a batch file."}}
}

// NodeRef identifies a node of the given name among those that the entry's VM goes to.
func (e *Entry) NodeRef(name string) fleet.Ref {
	return fleet.Ref{Project: e.After.Affinities.Owner(e.Project), Zone: e.Zone, Name: name}
}
