// Package move turns a snapshot and a request into a plan that moves VMs. The other planners build on it.
// None does I/O or reads a clock, so a dry run and a real run agree.
package move

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
)

// Arrange tries other orders and choices if the first is short of room.
func Arrange(snapshot *fleet.Snapshot, request plan.Request) *plan.Plan {
	backwards := request.Purpose == plan.Reverse
	inWaves := byWave(backwards)
	request.Subjects = partners.IdleFirst(snapshot, request)
	p := arrange(snapshot, request.Header, Check(snapshot, request), inWaves)
	if leavesChoice(request) {
		return chooseAgain(snapshot, request, p, inWaves)
	}
	if backwards && len(ShortOfRoom(p)) > 0 {
		// Each VM had room where it was until the next one moved, so the exact reverse may fit where no other order does.
		request.Subjects = slices.Clone(request.Subjects)
		slices.SortStableFunc(request.Subjects, func(a, b plan.Subject) int { return b.MovedAt.Compare(a.MovedAt) })
		entries := Check(snapshot, request)
		reversed := arrange(snapshot, request.Header, entries, asListed(entries))
		if len(ShortOfRoom(reversed)) < len(ShortOfRoom(p)) {
			return reversed
		}
	}
	return p
}

// arrange places entries that have been checked. One that finds no room stays where it is,
// which can rule out a partner's move; the others are then placed again without both.
func arrange(snapshot *fleet.Snapshot, header plan.Plan, entries []plan.Entry, order turnOrder) *plan.Plan {
	if !slices.ContainsFunc(entries, func(e plan.Entry) bool { return e.IsSpread() }) {
		return placed(snapshot, header, entries, order)
	}
	for {
		trial := slices.Clone(entries)
		for i := range trial {
			trial[i].Findings = slices.Clone(trial[i].Findings)
		}
		p := placed(snapshot, header, trial, order)
		moves := p.Moves()
		partners.CheckSpread(snapshot, p)
		if p.Moves() == moves {
			return p
		}
		judged := p.EntriesByRef()
		for i := range entries {
			if e := judged[entries[i].Ref]; e.Action == plan.Blocked && e.IsSpread() {
				entries[i] = *e
			}
		}
	}
}

func placed(snapshot *fleet.Snapshot, header plan.Plan, entries []plan.Entry, order turnOrder) *plan.Plan {
	p := header.Header()
	p.Instances = entries
	checkAddressQuota(snapshot, p)
	checkSharedHostQuota(snapshot, p)
	place(snapshot, p, order)
	return p
}

// ShortOfRoom has the VMs that are blocked for want of room.
func ShortOfRoom(p *plan.Plan) map[fleet.Ref]bool {
	short := map[fleet.Ref]bool{}
	for i := range p.Instances {
		if p.Instances[i].Findings.BlockWith(diag.NoCapacity) {
			short[p.Instances[i].Ref] = true
		}
	}
	return short
}

// Plan checks every VM, orders the moves and estimates them. The plan is not sealed.
func Plan(snapshot *fleet.Snapshot, request plan.Request) *plan.Plan {
	return PlanWith(snapshot, request, nil)
}

// PlanWith is Plan for a planner that builds on this one. review sees the VMs once they are placed,
// and may block some before the checks that depend on which of them move.
func PlanWith(snapshot *fleet.Snapshot, request plan.Request, review func(*plan.Plan)) *plan.Plan {
	if request.Purpose == plan.Reverse {
		// An autoscaler that has not grown into the room which a VM left is no worse off than it was.
		snapshot = new(*snapshot)
		snapshot.LaterStarts = slices.DeleteFunc(slices.Clone(snapshot.LaterStarts), func(e fleet.LaterStart) bool { return e.Kind == fleet.ForAutoscaler })
	}
	p := Arrange(snapshot, request)
	checkLicensesOnAutoscalers(snapshot, request, p)
	checkAutoscalerQuota(snapshot, p)
	if request.Purpose == plan.Fresh {
		leaveIdleGroupsUnlabelled(snapshot, p)
	}
	if review != nil {
		review(p)
	}
	partners.CheckAllRun(snapshot, p, request.Purpose == plan.Reverse)
	partners.CheckSharedNodes(snapshot, p)
	checkTerraformSiblings(snapshot, p)
	if !request.SkipsEstimate {
		estimate(snapshot, request, p)
	}
	checkNodeMaintenance(snapshot, p)
	return p
}
