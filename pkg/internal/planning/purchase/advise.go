package purchase

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file names the smallest purchase that would keep partners apart, in a plan that may buy nothing.

// isInseparable reports whether a VM is blocked because it is kept from its partners' nodes, or may be for that.
func isInseparable(e *plan.Entry) bool {
	return len(e.Want.NodeGroups) > 0 && (e.Findings.BlockWith(diag.HASharedNode) || e.Side.Unit != "" && e.Findings.BlockWith(diag.NoCapacity))
}

// WouldPartPartners reports whether a purchase may be what a plan lacks to keep some partners apart.
func WouldPartPartners(p *plan.Plan) bool {
	for i := range p.Instances {
		if isInseparable(&p.Instances[i]) {
			return true
		}
	}
	return false
}

// Advise gives the purchase of another plan as the way out, if it leaves no VM short of nodes.
func Advise(p, buying *plan.Plan) {
	for i := range buying.Instances {
		if slices.ContainsFunc(buying.Instances[i].Findings, blocksForWantOfNodes) {
			return
		}
	}
	var purchases []string
	for _, c := range buying.NodeGroups {
		if c.Buys() && c.Nodes > 0 {
			purchases = append(purchases, fmt.Sprintf("%s in group %s for %s", text.Count(c.Nodes, c.NodeType+" node"), c.Name, c.Price(c.Nodes)))
		}
	}
	advice := fmt.Sprintf("With --create-nodes %d the plan keeps them apart, and buys %s.", buying.NodesToBuy(), text.List(purchases, 5))
	for i := range p.Instances {
		e := &p.Instances[i]
		if !isInseparable(e) {
			continue
		}
		at := slices.IndexFunc(e.Findings, blocksForWantOfNodes)
		e.Findings = slices.Clone(e.Findings)
		e.Findings[at].Remedy = advice + " Otherwise: " + e.Findings[at].Remedy
	}
}

func blocksForWantOfNodes(f diag.Finding) bool {
	return f.Severity == diag.Blocker && isForWantOfNodes(f)
}
