package move

import (
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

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
