package move

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// This file asks the rules about the servers of licences that are counted by cores.

// checkLicensedServers lets an approved entry keep the nodes that had its licences then, since nothing else shows what a server once had.
func (c *checker) checkLicensedServers(e *plan.Entry, m *rules.Move, groups []*fleet.NodeGroup, prior *plan.Entry) diag.Findings {
	licenses := plan.CoreLicenses(c.snapshot, m.VM, e.Want)
	if len(licenses) == 0 || e.OnlyUnpins() {
		return nil
	}
	landing := rules.Landing{Groups: groups, Home: c.residences[e.Ref]}
	landing.Lacking = func(group *fleet.NodeGroup) []string {
		return besides(c.licensed().Lacking(group, licenses), e.Room.LicensedNodes)
	}
	if home := c.snapshot.Group(landing.Home.Group); home != nil {
		stays := func(resident fleet.Resident) bool { return !c.mayMove()[resident.Ref] }
		landing.HomeStaysInUse = slices.ContainsFunc(home.OccupantsOf([]string{landing.Home.Node}), stays)
	}
	switch {
	case c.request.Purpose == plan.Fresh && !m.VM.SoleTenant():
		return m.LicenseSpreads(landing)
	case c.request.Purpose == plan.Fresh:
		var licensed []string
		for _, group := range groups {
			licensed = append(licensed, besides(group.NodeNames(), landing.Lacking(group))...)
		}
		e.Room.LicensedNodes = licensed
		return m.LicenseMove(landing)
	case c.request.Purpose == plan.Recheck && len(prior.Room.LicensedNodes) > 0 && !prior.Findings.Has(diag.LicenseMove):
		e.Room.LicensedNodes = prior.Room.LicensedNodes
		return toPlanAgain(m.LicenseMove(landing))
	}
	return nil
}

func besides(nodes, others []string) []string {
	return slices.DeleteFunc(nodes, func(node string) bool { return slices.Contains(others, node) })
}

// toPlanAgain corrects the remedies for an approved plan, which takes no further consent of this kind.
func toPlanAgain(findings diag.Findings) diag.Findings {
	for i := range findings {
		findings[i].Remedy = "That was not so when the plan was approved. Plan again, and review the new plan."
	}
	return findings
}

// mayMoveIn leaves out the subjects that are plainly as asked.
func mayMoveIn(snapshot *fleet.Snapshot, request plan.Request) map[fleet.Ref]bool {
	mayMove := map[fleet.Ref]bool{}
	for _, s := range request.Subjects {
		switch vm := snapshot.VMs[s.Ref]; {
		case vm == nil:
		case s.Prior != nil:
			mayMove[s.Ref] = s.Eviction != nil || !vm.Settings.Equal(s.Prior.After)
		default:
			mayMove[s.Ref] = s.Eviction != nil || s.PartnerSets.AnyApart() || !vm.Settings.Equal(asked(snapshot, vm, s.Want))
		}
	}
	return mayMove
}

// checkLicensesOnAutoscalers comes after placement, which tells where a node is added. Its server has no licence yet.
func checkLicensesOnAutoscalers(snapshot *fleet.Snapshot, request plan.Request, p *plan.Plan) {
	anyMayGrow := slices.ContainsFunc(snapshot.AllGroups(), (*fleet.NodeGroup).MayGrow)
	if request.Purpose != plan.Fresh && request.Purpose != plan.Recheck || !anyMayGrow {
		return
	}
	// What an approved plan has shown already is not judged again.
	wasShown := map[fleet.Ref]bool{}
	for _, s := range request.Subjects {
		wasShown[s.Ref] = s.Prior != nil && s.Prior.Findings.Has(diag.WillAutoscale)
	}
	forLicenses := groupsForLicenses(snapshot, request, p)
	for i := range p.Instances {
		e := &p.Instances[i]
		if !e.Action.Moves() || e.Down || e.OnlyUnpins() || wasShown[e.Ref] || e.Findings.Has(diag.LicenseMove) {
			continue
		}
		m := &rules.Move{Snapshot: snapshot, VM: snapshot.VMs[e.Ref], Want: e.Want, Eviction: e.Eviction}
		isLicensed := plan.HasCoreLicense(snapshot, m.VM, e.Want)
		leavesAServer := isLicensed && m.VM.SoleTenant() && (request.Purpose == plan.Fresh || len(e.Room.LicensedNodes) > 0)
		for _, ref := range e.Room.Groups {
			var findings diag.Findings
			switch group := snapshot.Group(ref); {
			case leavesAServer && group.MayGrow() && mayLandOnAddedNode(e, group, p.Nodes):
				findings = m.LicenseMoveTo("a server that the autoscaler of group " + group.Name + " adds")
			case !isLicensed && forLicenses[ref] && e.Findings.Contains(AutoscaleFinding(ref)):
				findings = m.GrowsLicensedGroup(group)
			}
			if request.Purpose == plan.Recheck {
				findings = toPlanAgain(findings)
			}
			e.Add(findings...)
		}
	}
}

// groupsForLicenses has those that serve such licences now, and those that the plan brings one to.
func groupsForLicenses(snapshot *fleet.Snapshot, request plan.Request, p *plan.Plan) map[fleet.Ref]bool {
	found, licensed := map[fleet.Ref]bool{}, plan.FindLicensedServers(snapshot, request.Subjects)
	for _, group := range snapshot.AllGroups() {
		found[group.Ref] = licensed.Include(group)
	}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() && plan.HasCoreLicense(snapshot, snapshot.VMs[e.Ref], e.Want) {
			for _, ref := range e.Room.Groups {
				found[ref] = found[ref] || snapshot.Group(ref).Policy.KeepsServers()
			}
		}
	}
	return found
}

// mayLandOnAddedNode is so for any VM once the plan makes the group grow, and for a stopped one that no node would have room for.
func mayLandOnAddedNode(e *plan.Entry, group *fleet.NodeGroup, loads []plan.NodeLoad) bool {
	staysPut := e.Action != plan.Restart && e.Eviction == nil && group.MayHost(e.Ref, e.Before.Affinities)
	if staysPut || !group.Selects(e.After.Affinities, "") {
		return false
	}
	isAdded := func(load plan.NodeLoad) bool { return load.Group == group.Ref && load.Name == "" }
	hasRoom := func(load plan.NodeLoad) bool {
		return load.Group == group.Ref && load.Size.Minus(load.After).Holds(e.Room.Shape)
	}
	return slices.ContainsFunc(loads, isAdded) || e.Action == plan.Offline && !slices.ContainsFunc(loads, hasRoom)
}
