package move

import (
	"slices"
	"sync"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file asks the rules about the servers of licences that are counted by cores.

// checkLicensedServers holds an approved entry to the nodes that had its licences then, since nothing else shows what a server once had.
func (c *checker) checkLicensedServers(e *plan.Entry, m *rules.Move, groups []*fleet.NodeGroup, prior *plan.Entry) diag.Findings {
	licenses := plan.CoreLicenses(c.snapshot, m.VM, e.Want)
	if len(licenses) == 0 || e.OnlyUnpins() {
		return nil
	}
	landing := rules.Landing{Groups: groups, Home: c.residences[e.Ref]}
	if home := c.snapshot.Group(landing.Home.Group); home != nil {
		stays := func(resident fleet.Resident) bool { return !c.selected()[resident.Ref] }
		landing.HomeStaysInUse = slices.ContainsFunc(home.OccupantsOf([]string{landing.Home.Node}), stays)
	}
	switch {
	case c.request.Purpose == plan.Fresh:
		landing.Lacking = func(group *fleet.NodeGroup) []string { return c.licensed().Lacking(group, licenses) }
		if !m.VM.SoleTenant() {
			return m.LicenseSpreads(landing)
		}
		for _, group := range groups {
			e.Room.LicensedNodes = append(e.Room.LicensedNodes, nodesBesides(group, landing.Lacking(group))...)
		}
	case c.request.Purpose == plan.Recheck && len(prior.Room.LicensedNodes) > 0 && !prior.Findings.Has(diag.LicenseMove):
		e.Room.LicensedNodes = prior.Room.LicensedNodes
		landing.Lacking = func(group *fleet.NodeGroup) []string { return nodesBesides(group, e.Room.LicensedNodes) }
	default:
		return nil
	}
	return m.LicenseMove(landing)
}

func nodesBesides(group *fleet.NodeGroup, nodes []string) []string {
	return slices.DeleteFunc(group.NodeNames(), func(node string) bool { return slices.Contains(nodes, node) })
}

// checkLicensesOnAutoscalers comes after placement, which tells for which VMs a node is added. Its server has no licence yet.
func checkLicensesOnAutoscalers(snapshot *fleet.Snapshot, request plan.Request, p *plan.Plan) {
	licensed := sync.OnceValue(func() plan.LicensedServers { return plan.FindLicensedServers(snapshot, request.Subjects) })
	for i := range p.Instances {
		e := &p.Instances[i]
		isJudged := request.Purpose == plan.Fresh || request.Purpose == plan.Recheck && len(e.Room.LicensedNodes) > 0
		if !isJudged || e.Down || !e.Findings.Has(diag.WillAutoscale) || e.Findings.Has(diag.LicenseMove) {
			continue
		}
		m := &rules.Move{Snapshot: snapshot, VM: snapshot.VMs[e.Ref], Want: e.Want, Eviction: e.Eviction}
		isLicensed := len(plan.CoreLicenses(snapshot, m.VM, e.Want)) > 0
		if isLicensed && m.VM.SoleTenant() {
			e.Add(m.LicenseMoveTo("a server that the autoscaler adds")...)
		}
		for _, ref := range e.Room.Groups {
			if group := snapshot.Group(ref); !isLicensed && e.Findings.Contains(AutoscaleFinding(ref)) && licensed().Include(group) {
				e.Add(m.GrowsLicensedGroup(group)...)
			}
		}
	}
}
