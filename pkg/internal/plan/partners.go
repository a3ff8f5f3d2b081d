package plan

import (
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
)

// SharedNode warns if the entry's VM has the same node as one of its partners.
func (p *Plan) SharedNode(e *Entry, nodes map[fleet.Ref]string, verb string) Findings {
	var together []string
	for _, partner := range p.HAGroups[e.HAGroup] {
		if nodes[partner] != "" && nodes[partner] == nodes[e.Ref] && partner.Zone == e.Zone {
			together = append(together, partner.Name)
		}
	}
	if len(together) < 2 {
		return nil
	}
	return Findings{{Code: HASharedNode, Severity: Warning,
		Message: fmt.Sprintf("Partners %s %s one node, %s, whose failure would take them down together.", strings.Join(together, " and "), verb, nodes[e.Ref]),
		Remedy:  "Give each its own node or node_group in a batch file."}}
}
