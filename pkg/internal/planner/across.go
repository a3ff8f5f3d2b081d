package planner

import (
	"fmt"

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
