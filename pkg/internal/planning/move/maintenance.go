package move

import (
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// runMargin is added to a plan's estimate, since approval, hooks and slow boots come on top of that.
const runMargin = time.Hour

// checkNodeMaintenance warns the running VMs that may land on a node whose announced maintenance overlaps the run.
func checkNodeMaintenance(snapshot *fleet.Snapshot, p *plan.Plan) {
	end := snapshot.Taken.Add(time.Duration(p.Estimate.Seconds)*time.Second + runMargin)
	serviced := map[fleet.Ref][]fleet.Node{}
	for _, group := range snapshot.AllGroups() {
		for _, node := range group.Nodes {
			if node.Maintenance != nil && node.Maintenance.Overlaps(snapshot.Taken, end) {
				serviced[group.Ref] = append(serviced[group.Ref], node)
			}
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		for _, group := range e.Room.Groups {
			for _, node := range serviced[group] {
				if e.Item().InService() && snapshot.Group(group).Selects(e.After.Affinities, node.Name) {
					e.Add(maintenanceFinding(node))
				}
			}
		}
	}
}

func maintenanceFinding(node fleet.Node) diag.Finding {
	const layout = "2006-01-02 15:04 MST"
	when := "is under way"
	if !node.Maintenance.IsOngoing {
		when = "is announced from " + node.Maintenance.From.UTC().Format(layout)
	}
	if to := node.Maintenance.To; !to.IsZero() {
		when += " until " + to.UTC().Format(layout)
	}
	return diag.New(diag.NodeMaintenance, diag.Warning, "The VM may land on "+node.Name+", whose host maintenance "+when+".",
		"Its start may be refused, or it may be disrupted a second time. Run the plan after that, or name another node.")
}
