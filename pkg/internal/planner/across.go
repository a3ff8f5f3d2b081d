package planner

import (
	"fmt"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// The checks in this file look across VMs, which a rule cannot.

func checkAddressQuota(snapshot *fleet.Snapshot, p *plan.Plan) {
	taken := map[fleet.Place]int{}
	for i := range p.Instances {
		e := &p.Instances[i]
		region := e.RegionPlace()
		quota, read := snapshot.AddressQuota[region]
		if !e.Action.Moves() || len(e.Reserve) == 0 || !read || quota.Err != nil {
			continue
		}
		if taken[region]+len(e.Reserve) <= quota.Value {
			taken[region] += len(e.Reserve)
			continue
		}
		e.Add(plan.Finding{Code: plan.EphemeralIP, Severity: plan.Blocker,
			Message: fmt.Sprintf("The STATIC_ADDRESSES quota in %s allows %d more, too few to reserve this VM's as well.", region.Location, quota.Value),
			Remedy:  "Ask for more quota, or pass --ephemeral-ip release."})
	}
}

func checkPartners(snapshot *fleet.Snapshot, p *plan.Plan, backwards bool) {
	nodes := map[fleet.Ref]fleet.Ref{}
	for ref, seat := range fleet.Seats(snapshot.AllGroups()) {
		nodes[ref] = fleet.Ref{Project: seat.Group.Project, Zone: ref.Zone, Name: seat.Node}
	}
	down := map[fleet.Ref]bool{}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action == plan.Restart || e.Action == plan.Live {
			nodes[e.Ref], down[e.Ref] = e.NodeRef(e.Room.Node), e.Down
		}
	}
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Action != plan.Restart && e.Action != plan.Live || e.Down {
			continue
		}
		var stopped []string
		for _, partner := range p.HAGroups[e.HAGroup] {
			if vm := snapshot.VMs[partner]; partner != e.Ref && !down[partner] && (vm == nil && !backwards || vm != nil && vm.Status != fleet.Running) {
				stopped = append(stopped, partner.Name)
			}
		}
		if len(stopped) > 0 {
			e.Add(plan.Finding{Code: plan.HAPartnerStopped, Severity: plan.Warning,
				Message: fmt.Sprintf("In HA group %s, %s is not running, so this VM will be skipped.", e.HAGroup, strings.Join(stopped, ", ")),
				Remedy:  "Start the partner first, or take it out of the HA group."})
		}
		e.Add(p.SharedNode(e, nodes, "are expected on")...)
	}
}
