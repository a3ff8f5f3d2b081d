// Package planner turns a snapshot and a request into a plan. It does no I/O
// and reads no clock, so a dry run and a real run agree.
package planner

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// Subject is one VM to plan for.
type Subject struct {
	fleet.Ref
	Want             plan.Want
	Stage            int
	Wave, HAGroup    string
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
	// Header supplies the plan's endpoint, pace, hooks, reason and HA groups.
	Header plan.Plan

	tightness placement.Tightness
}

// Plan checks every VM, orders the moves and estimates them. The plan is not sealed.
func Plan(snapshot *fleet.Snapshot, request Request) *plan.Plan {
	backwards := request.Purpose == Reverse
	inWaves := func([]plan.Entry) turnOrder { return byWave(backwards) }
	p := arrange(snapshot, request, inWaves)
	if backwards && shortOfRoom(p) > 0 {
		// Each VM had room where it was until the next one moved, so the exact reverse may fit where no other order does.
		request.Subjects = slices.Clone(request.Subjects)
		slices.SortStableFunc(request.Subjects, func(a, b Subject) int { return b.MovedAt.Compare(a.MovedAt) })
		p = roomier(p, arrange(snapshot, request, asListed))
	}
	if leavesChoice(request) {
		p = chooseTighter(snapshot, request, p, inWaves)
	}
	checkPartnersRun(snapshot, p, backwards)
	checkSharedNodes(snapshot, p)
	checkInstanceGroups(snapshot, p)
	checkTerraformSiblings(snapshot, p)
	estimate(snapshot, p)
	return p
}

// chooseTighter tries other choices of groups and nodes, for as long as the plan is short of room.
func chooseTighter(snapshot *fleet.Snapshot, request Request, p *plan.Plan, orderOf func([]plan.Entry) turnOrder) *plan.Plan {
	tried := choose(snapshot, request, nil)
	for _, tightness := range []placement.Tightness{placement.Packed, placement.Pinned} {
		if shortOfRoom(p)+nodesAdded(p) == 0 {
			break
		}
		request.tightness = tightness
		choices := choose(snapshot, request, nil)
		if maps.EqualFunc(choices, tried, func(a, b choice) bool { return a.affinities.Equal(b.affinities) }) {
			continue
		}
		tighter := arrange(snapshot, request, orderOf)
		// Tying partners to one node each is worth it only if everything then fits.
		if tightness != placement.Pinned || shortOfRoom(tighter) == 0 && shortOfRoom(p) > 0 {
			p = roomier(p, tighter)
		}
		tried = choices
	}
	return p
}

// roomier returns the other plan only if it blocks fewer VMs, or else needs fewer new nodes.
func roomier(p, other *plan.Plan) *plan.Plan {
	if cmp.Or(other.Count(plan.Blocked)-p.Count(plan.Blocked), nodesAdded(other)-nodesAdded(p)) < 0 {
		return other
	}
	return p
}

func nodesAdded(p *plan.Plan) (nodes int) {
	for _, load := range p.Nodes {
		if load.Name == "" {
			nodes++
		}
	}
	return nodes
}

func arrange(snapshot *fleet.Snapshot, request Request, orderOf func([]plan.Entry) turnOrder) *plan.Plan {
	p := request.Header.Header()
	p.Instances = Check(snapshot, request)
	checkAddressQuota(snapshot, p)
	checkSpread(snapshot, p)
	place(snapshot, p, orderOf(p.Instances))
	return p
}

func shortOfRoom(p *plan.Plan) (entries int) {
	for i := range p.Instances {
		if slices.Contains(p.Instances[i].Findings.Blockers(), string(plan.NoCapacity)) {
			entries++
		}
	}
	return entries
}
