package move

import (
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The checks in this file are about what a VM has in common with others: an instance group, or a Terraform block.

func checkInstanceGroups(snapshot *fleet.Snapshot, p *plan.Plan) {
	stopping, zones := map[fleet.Ref]*plan.Entry{}, map[fleet.Place]bool{}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Stops() {
			stopping[e.Ref], zones[e.ZonePlace()] = e, true
			if err := snapshot.InstanceGroups[e.ZonePlace()].Err; err != nil {
				e.Add(diag.NotChecked("which instance groups the VM serves in", err, fleet.RoleViewer)...)
			}
		}
	}
	width := p.Pace.Width(p.Moves())
	for zone := range zones {
		for _, group := range snapshot.InstanceGroups[zone].Value {
			members := downTogether(snapshot, group, stopping, width)
			for _, e := range members {
				e.Add(instanceGroupFinding(group.Name, len(members)))
			}
		}
	}
}

// downTogether lists a group's running members if the plan lets them all be down at once.
// A canary is left out of account, since it spares a group only by chance.
func downTogether(snapshot *fleet.Snapshot, group fleet.InstanceGroup, stopping map[fleet.Ref]*plan.Entry, width int) (members []*plan.Entry) {
	partnerSets := map[string]bool{}
	for _, ref := range group.Members {
		if vm := snapshot.VMs[ref]; vm == nil || vm.Status != fleet.Running {
			continue
		}
		e := stopping[ref]
		if e == nil || e.PartnerSets.Main() != "" && partnerSets[e.PartnerSets.Main()] || len(members) == width {
			return nil
		}
		if len(members) > 0 && (e.Wave != members[0].Wave || e.Stage != members[0].Stage) {
			return nil
		}
		members, partnerSets[e.PartnerSets.Main()] = append(members, e), true
	}
	return members
}

func instanceGroupFinding(group string, running int) diag.Finding {
	if running == 1 {
		return diag.New(diag.InstanceGroup, diag.Warning,
			fmt.Sprintf("It is the only running member of instance group %s, which may be a load balancer's backend.", group),
			"See that another backend can take the traffic.")
	}
	return diag.New(diag.InstanceGroup, diag.Warning,
		fmt.Sprintf("All %s of instance group %s may be down at once, and it may be a load balancer's backend.", text.Count(running, "running member"), group),
		"Make them one HA group, with --ha-group-label or an ha_group column, so that they go one at a time.")
}

func checkTerraformSiblings(snapshot *fleet.Snapshot, p *plan.Plan) {
	siblings := make([]plan.Sibling, len(p.TerraformSiblings))
	for i, sibling := range p.TerraformSiblings {
		siblings[i] = plan.Sibling{Ref: sibling.Ref, TerraformAddress: sibling.TerraformAddress}
		if vm := snapshot.VMs[sibling.Ref]; vm != nil {
			siblings[i].Settings = &vm.Settings
		}
	}
	p.TerraformSiblings = siblings
	findings := p.SiblingFindings((*plan.Entry).Expected)
	for i := range p.Instances {
		if finding, found := findings[p.Instances[i].Ref]; found && p.Instances[i].Action.Moves() {
			p.Instances[i].Add(finding)
		}
	}
}
