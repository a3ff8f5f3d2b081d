package partners

import (
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// CheckAsTheyAre blocks the VMs that share a node with too many partners. It warns of those that could come to, and where the partners are a guess.
func CheckAsTheyAre(snapshot *fleet.Snapshot, sets plan.Sets, vms map[fleet.Ref]*plan.AuditedVM) {
	nodes := map[fleet.Ref]fleet.Ref{}
	for vm, residence := range fleet.Residences(snapshot.AllGroups()) {
		nodes[vm] = fleet.Ref{Project: residence.Group.Project, Zone: residence.Group.Zone, Name: residence.Node}
	}
	sharing := sets.SharedNodes(nodes, nil)
	eachInOneZone(snapshot, &plan.Plan{Sets: sets}, func(set plan.Set, neighbours []partner) {
		maySharing := map[*Reach]diag.Findings{}
		for _, m := range neighbours {
			vm := vms[m.Ref]
			if vm == nil || !m.SoleTenant() || vm.Findings.Has(diag.HASharedNode) {
				continue
			}
			if found, shares := sharing[m.Ref]; shares {
				if found.Kind != plan.Guessed {
					found.Severity = diag.Blocker
				}
				vm.Add(found.Finding)
				continue
			}
			if _, known := maySharing[m.now]; !known {
				maySharing[m.now] = mayShareNow(snapshot, set, m, neighbours)
			}
			vm.Add(maySharing[m.now]...)
		}
	})
}

func mayShareNow(snapshot *fleet.Snapshot, set plan.Set, m partner, neighbours []partner) diag.Findings {
	rivals := mostOnOneNode(m.now, neighbours, func(other partner) *Reach { return other.now })
	if !tooManyFitOneNode(snapshot, set, m.now, rivals) {
		return nil
	}
	var names []string
	for _, rival := range rivals {
		names = append(names, rival.Name)
	}
	message := set.Describe(names) + " could come to share a node, since Google picks it at each start."
	return diag.Findings{diag.New(diag.HASharedNode, diag.Warning, message, plan.SpreadRemedyFor(set.Kind))}
}
