// Package move turns a snapshot and a request into a plan. It does no I/O
// and reads no clock, so a dry run and a real run agree.
package move

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

// Subject is one VM to plan for.
type Subject struct {
	fleet.Ref
	Want             plan.Want
	Stage            int
	Wave, HAGroup    string
	WaveRank         int
	TerraformAddress string
	// Where starts a message about the line of a file that asked for the VM.
	Where string
	// Elsewhere lists, for a VM that does not exist, the zones that have one of its name.
	Elsewhere []string
	// Prior is the approved entry that is being checked again, or rolled back.
	Prior *plan.Entry
	// Owed is the power state to return the VM to, if a run left it in mid-move.
	Owed fleet.Status
	// MovedAt is when the run that is being rolled back last wrote to the VM.
	MovedAt time.Time
	// Objections block the VM, beside what the rules find.
	Objections diag.Findings
	// Departure is set for a VM that is to leave its node, and Pinned if the run has seen it with that pin.
	Departure *plan.Departure
	Pinned    bool
	// Unpins is set where a rollback lifts such a pin, and LiftsMove if the run has seen a lift move its VM.
	Unpins, LiftsMove bool
	// named are the node groups as the user gave them, where the request has been widened to their siblings.
	named []string
	// homeless is set if no group exists or will be bought for the VM. Its Objections say why, unless its own findings do.
	homeless bool
}

// Purpose says how subjects relate to their prior entries.
type Purpose int

// The purposes.
const (
	// Fresh plans from what the user asked.
	Fresh Purpose = iota
	// Recheck holds each VM to its prior entry.
	Recheck
	// Reverse undoes each prior entry.
	Reverse
	// Survey asks whether each VM could move to any nodes.
	Survey
)

// Request is everything that a plan depends on besides the snapshot.
type Request struct {
	Purpose  Purpose
	Subjects []Subject
	ForRun   bool
	// Header supplies the plan's endpoint, pace, hooks, reason and HA groups, and the nodes to be bought.
	Header plan.Plan
	// BlocksForGood is set if no later command of the run will take up a VM that this plan blocks.
	BlocksForGood bool
	// BoughtBefore has the groups in which an earlier night has made its purchase, and that have shrunk since.
	BoughtBefore map[fleet.Ref]bool
	// Buy is set until Shop has worked out those nodes.
	Buy *Buying

	strategy strategy
	// grownByUs are the autoscaled groups whose autoscalers the plan must not count on.
	grownByUs map[fleet.Ref]int
}

// Plan checks every VM, orders the moves and estimates them. The plan is not sealed.
func Plan(snapshot *fleet.Snapshot, request Request) *plan.Plan {
	purchases := slices.Clone(request.Header.NodeGroups)
	rules.CheckPurchases(snapshot, purchases, request.ForRun)
	snapshot = withoutAutoscalers(snapshot, request.grownByUs)
	if request.Purpose == Recheck {
		buyOnlyWhatIsNeeded(snapshot, request, purchases)
	}
	snapshot = WithPurchases(snapshot, purchases)
	if request.Purpose == Reverse {
		// An autoscaler that has not grown into the room which a VM left is no worse off than it was.
		snapshot = new(*snapshot)
		snapshot.Earmarks = slices.DeleteFunc(slices.Clone(snapshot.Earmarks), func(e fleet.Earmark) bool { return e.Kind == fleet.ForAutoscaler })
	}
	p := arrangeBest(snapshot, request)
	blameAutoscalers(snapshot, p, request.grownByUs)
	checkAutoscalerQuota(snapshot, p)
	checkDepartures(snapshot, p)
	checkUnpinning(snapshot, request, p)
	checkPartnersRun(snapshot, p, request.Purpose == Reverse)
	checkSharedNodes(snapshot, p)
	checkInstanceGroups(snapshot, p)
	checkTerraformSiblings(snapshot, p)
	estimate(snapshot, request, p)
	addLifts(p)
	addPurchases(p, purchases, request.Purpose)
	return p
}

// arrangeBest tries other orders and choices if the first is short of room.
func arrangeBest(snapshot *fleet.Snapshot, request Request) *plan.Plan {
	backwards := request.Purpose == Reverse
	inWaves := func([]plan.Entry) turnOrder { return byWave(backwards) }
	p := arrange(snapshot, request, inWaves)
	if leavesChoice(request) {
		return chooseAgain(snapshot, request, p, inWaves)
	}
	if backwards && len(shortOfRoom(p)) > 0 {
		// Each VM had room where it was until the next one moved, so the exact reverse may fit where no other order does.
		request.Subjects = slices.Clone(request.Subjects)
		slices.SortStableFunc(request.Subjects, func(a, b Subject) int { return b.MovedAt.Compare(a.MovedAt) })
		if reversed := arrange(snapshot, request, asListed); len(shortOfRoom(reversed)) < len(shortOfRoom(p)) {
			return reversed
		}
	}
	return p
}

// arrange checks and places the VMs.
func arrange(snapshot *fleet.Snapshot, request Request, orderOf func([]plan.Entry) turnOrder) *plan.Plan {
	return arrangeChecked(snapshot, request.Header, Check(snapshot, request), orderOf)
}

// arrangeChecked places entries that have been checked. One that finds no room stays where it is,
// which can rule out a partner's move; the others are then placed again without both.
func arrangeChecked(snapshot *fleet.Snapshot, header plan.Plan, entries []plan.Entry, orderOf func([]plan.Entry) turnOrder) *plan.Plan {
	if !slices.ContainsFunc(entries, func(e plan.Entry) bool { return e.Want.Spread }) {
		return placed(snapshot, header, entries, orderOf)
	}
	for {
		trial := slices.Clone(entries)
		for i := range trial {
			trial[i].Findings = slices.Clone(trial[i].Findings)
		}
		p := placed(snapshot, header, trial, orderOf)
		moves := p.Moves()
		if checkSpread(snapshot, p); p.Moves() == moves {
			return p
		}
		judged := entriesByRef(p)
		for i := range entries {
			if e := judged[entries[i].Ref]; e.Action == plan.Blocked && e.HAGroup != "" {
				entries[i] = *e
			}
		}
	}
}

func placed(snapshot *fleet.Snapshot, header plan.Plan, entries []plan.Entry, orderOf func([]plan.Entry) turnOrder) *plan.Plan {
	p := header.Header()
	p.Instances = entries
	checkAddressQuota(snapshot, p)
	checkSharedHostQuota(snapshot, p)
	place(snapshot, p, orderOf(p.Instances))
	return p
}

func shortOfRoom(p *plan.Plan) map[fleet.Ref]bool {
	short := map[fleet.Ref]bool{}
	for i := range p.Instances {
		if p.Instances[i].Findings.BlockWith(diag.NoCapacity) {
			short[p.Instances[i].Ref] = true
		}
	}
	return short
}
