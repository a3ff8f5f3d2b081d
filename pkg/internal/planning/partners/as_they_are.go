package partners

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// CheckAsTheyAre blocks the VMs that share a node with a partner, and warns of those that could come to.
func CheckAsTheyAre(snapshot *fleet.Snapshot, members map[string][]fleet.Ref, vms map[fleet.Ref]*plan.AuditedVM) {
	sets, nodes := &plan.Plan{PartnerMembers: members}, map[fleet.Ref]fleet.Ref{}
	for vm, residence := range fleet.Residences(snapshot.AllGroups()) {
		nodes[vm] = fleet.Ref{Project: residence.Group.Project, Zone: residence.Group.Zone, Name: residence.Node}
	}
	sharing := sets.SharedNodes(nodes, nil)
	eachInOneZone(snapshot, sets, func(neighbours []partner) {
		maySharing := map[*Reach]diag.Findings{}
		for _, m := range neighbours {
			vm := vms[m.Ref]
			if vm == nil || !m.SoleTenant() {
				continue
			}
			if found, shares := sharing[m.Ref]; shares {
				found.Severity = diag.Blocker
				vm.Add(found)
				continue
			}
			if _, known := maySharing[m.now]; !known {
				maySharing[m.now] = mayShareNow(snapshot, m, neighbours)
			}
			vm.Add(maySharing[m.now]...)
		}
	})
}

func mayShareNow(snapshot *fleet.Snapshot, m partner, neighbours []partner) diag.Findings {
	rivals := slices.DeleteFunc(slices.Clone(neighbours), func(other partner) bool { return !m.now.Overlaps(other.now) })
	if len(rivals) < 2 || !twoFitOneNode(snapshot, m.now, rivals) {
		return nil
	}
	var names []string
	for _, rival := range rivals {
		names = append(names, rival.Name)
	}
	message := "Partners " + plan.NamePartners(names) + " could come to share a node, since Google picks it at each start."
	return diag.Findings{diag.New(diag.HASharedNode, diag.Warning, message, plan.SpreadRemedy)}
}
