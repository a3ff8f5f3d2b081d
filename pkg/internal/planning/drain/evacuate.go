package drain

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// This file turns the wish to empty nodes into a request like any other: which VMs move, and with which pins.

// Draining says which nodes to empty.
type Draining struct {
	// Nodes are those named, or for a consolidation all of its groups'.
	Nodes        fleet.NodeSet
	Consolidates bool
	SpareNodes   int
	DeletesNodes bool
	Consent      plan.Consent
	// Quick asks a consolidation only whether there is anything to gain.
	Quick bool
	// Unlisted says, by group, why the stopped VMs that may use it are not all in the snapshot.
	Unlisted map[fleet.Ref]error

	// mayChangeServer says which VMs one search may send to a server that lacks their licence. If it is nil, none.
	mayChangeServer func(vm fleet.Ref) bool
}

// drainCandidate is a VM that runs on one of the nodes in question.
type drainCandidate struct {
	plan.Subject
	residence fleet.Residence
	// verdict is what the rules say of its leaving, wherever to.
	verdict plan.Entry
	evictee placement.Evictee
	// canUnpinLive is set if a pin could be taken off it without a stop.
	canUnpinLive bool
	// unit is the same for the VMs whose sets overlap; empty if it may share any node.
	unit string
	// unlicensed are the nodes that it keeps off, since their servers lack its licence.
	unlicensed []string
}

type evacuation struct {
	Draining
	snapshot   *fleet.Snapshot
	request    plan.Request
	residences map[fleet.Ref]fleet.Residence
	candidates []*drainCandidate
	planned    plan.Drain
	// targets has the node that is meant for each VM that moves, and movers those VMs in order.
	targets map[fleet.Ref]placement.NodeRef
	movers  []*drainCandidate
	stuck   []*drainCandidate
	// occupancies has one for each set that is kept apart.
	occupancies map[string]*occupancy
	leeway
	// yielding are the partners that give up a node of their lists.
	yielding []plan.Subject
}

// leeway is what one search may do that the first may not.
type leeway struct {
	// widened has longer lists of nodes for the VMs whose own have run out.
	widened map[fleet.Ref]fleet.Affinities
	// mayMeet lets the VMs of a unit go to one node, other than those that are ruledOut for each.
	mayMeet  bool
	ruledOut map[fleet.Ref][]placement.NodeRef
}

// Evacuate takes a request for the VMs of the nodes, and for any that have pins left over. It returns one for those that move.
func Evacuate(snapshot *fleet.Snapshot, request plan.Request, asked Draining) plan.Request {
	snapshot = purchase.WithPurchases(snapshot, request.Header.NodeGroups)
	v := searchWithLicensesKept(snapshot, request, asked)
	loose := v.requestWith(v.loosePin)
	if asked.Quick || !slices.ContainsFunc(loose.Subjects, func(s plan.Subject) bool { return s.Eviction != nil && s.Eviction.PinStays }) {
		return loose
	}
	forecast := move.Arrange(snapshot.WithGroups(func(group *fleet.NodeGroup) { group.MaxNodes = 0 }), loose)
	short := move.ShortOfRoom(forecast)
	leavesNoRoom := (asked.Consolidates || asked.DeletesNodes) && v.crowdsOut(forecast)
	if leavesNoRoom || slices.ContainsFunc(v.movers, func(candidate *drainCandidate) bool { return short[candidate.Ref] }) {
		// Google's own choices are not expected to lead to the arrangement that was found.
		return v.requestWith(v.exactPin)
	}
	return loose
}

// search finds where the VMs go.
func search(snapshot *fleet.Snapshot, request plan.Request, asked Draining, allowed leeway) *evacuation {
	v := &evacuation{
		Draining: asked, snapshot: snapshot, request: request, residences: fleet.Residences(snapshot.AllGroups()),
		planned: plan.Drain{Emptied: []plan.DrainedNode{}, DeletesNodes: asked.DeletesNodes},
		targets: map[fleet.Ref]placement.NodeRef{}, leeway: allowed,
	}
	v.assess()
	if asked.Consolidates {
		for _, group := range asked.Nodes.Groups() {
			v.consolidate(snapshot.Group(group))
		}
	} else {
		v.drain()
	}
	return v
}

// crowdsOut reports whether some later start would lose its room once a plan's VMs had moved and the emptied nodes had gone.
func (v *evacuation) crowdsOut(p *plan.Plan) bool {
	now, afterwards := nodesAfter(v.snapshot, nil, nil), nodesAfter(v.snapshot, p.Instances, emptiedNodes(&v.planned))
	return len(placement.LosingRoom(now, afterwards, v.laterStartsOn(v.snapshot.AllGroups()))) > 0
}

// laterStartsOn lists those that the evacuation has to leave room for, each with only these groups to use.
func (v *evacuation) laterStartsOn(groups []*fleet.NodeGroup) []plan.LaterStart {
	if v.Consent.IgnoreStoppedVMs {
		return nil
	}
	refs := fleet.RefsOfGroups(groups)
	laterStarts := placement.LaterStartsOn(v.snapshot, refs, nil)
	for i := range laterStarts {
		laterStarts[i].Groups = slices.DeleteFunc(laterStarts[i].Groups, func(group fleet.Ref) bool { return !slices.Contains(refs, group) })
	}
	return laterStarts
}

// assess asks the rules how each VM could leave, by giving it a pin that rules out its own node alone.
func (v *evacuation) assess() {
	trial := v.request
	trial.Subjects, trial.Header.Drain = nil, &v.planned
	for _, subject := range v.request.Subjects {
		vm, residence := v.snapshot.VMs[subject.Ref], v.residences[subject.Ref]
		if !v.Nodes.Has(residence) {
			continue
		}
		eviction := &plan.Eviction{From: residence.Node, Own: v.snapshot.OwnAffinities(vm)}
		if left, isLeft := v.snapshot.LeftPin(vm); isLeft && forgetsPartners(left, subject) {
			subject.Objections = diag.Findings{diag.New(diag.HASharedNode, diag.Blocker,
				"Run "+left.Run+" has pinned it apart from its partners, of which this command has not been told.",
				"Pass --ha-group-label, or --no-ha-spread.")}
		}
		if wider, isWidened := v.widened[subject.Ref]; isWidened {
			eviction.Own = wider
		}
		if v.snapshot.Group(residence.Group).Policy.AllowsNodeNames() {
			eviction.Pin = eviction.Own.Avoiding(residence.Node)
		}
		subject.Eviction = eviction
		v.candidates = append(v.candidates, &drainCandidate{Subject: subject, residence: residence})
		// Whether a licence keeps its server is known only once the VM has its real pin.
		subject.Want.AllowLicenseMove = true
		trial.Subjects = append(trial.Subjects, subject)
	}
	v.heedPartners()
	for i, verdict := range move.Check(v.snapshot, trial) {
		v.candidates[i].verdict = verdict
		v.chooseExit(v.candidates[i])
	}
	v.heedLicenses()
}

func (v *evacuation) chooseExit(candidate *drainCandidate) {
	vm, room := v.snapshot.VMs[candidate.Ref], candidate.verdict.Room
	candidate.evictee.Ref, candidate.evictee.Unit = candidate.Ref, candidate.unit
	candidate.evictee.Need = placement.Need{Shape: room.Shape, Groups: room.Groups, Affinities: candidate.Eviction.Own}
	candidate.canUnpinLive = canUnpinLive(v.snapshot, vm)
	if !v.hasAnotherNode(candidate) {
		candidate.Objections = append(candidate.Objections, v.tiedFinding(candidate))
	}
	switch {
	case candidate.verdict.Action == plan.Blocked || candidate.Objections.Block():
		candidate.evictee.ExitMethod = placement.Stuck
	case candidate.verdict.Action == plan.Live:
		candidate.evictee.ExitMethod = placement.ByLiveMove
	case candidate.Eviction.Pin == nil:
		candidate.evictee.ExitMethod = placement.ByBestFit
	default:
		candidate.evictee.ExitMethod = placement.ByRestart
	}
	// Where Google puts a VM is too unsure to count on, unless it is beside its partners already.
	isSteered := candidate.evictee.ExitMethod != placement.ByBestFit || len(candidate.Eviction.Beside) > 0
	if v.mayMeet && isSteered {
		candidate.evictee.Unit = ""
	}
}

func (v *evacuation) hasAnotherNode(candidate *drainCandidate) bool {
	return slices.ContainsFunc(v.snapshot.AllGroups(), func(group *fleet.NodeGroup) bool {
		isAnother := func(node fleet.Node) bool {
			return node.Name != candidate.residence.Node && group.Selects(candidate.Eviction.Own, node.Name)
		}
		return group.MayHost(candidate.Ref, candidate.Eviction.Own) && slices.ContainsFunc(group.Nodes, isAnother)
	})
}

func (v *evacuation) tiedFinding(candidate *drainCandidate) diag.Finding {
	message := fmt.Sprintf("Its affinities (%s) match no node that stays.", candidate.Eviction.Own.Spaced())
	if v.isSpreadByList(candidate) && !candidate.Want.NoSpread {
		return diag.New(diag.KeepsNode, diag.Blocker, message+" They keep it apart from its partners.",
			v.wayToRoom(candidate)+" A drain with --no-ha-spread lets them share a node.")
	}
	remedy := "Give it others with `soletenant migrate`, or add a node that they match."
	if v.snapshot.Group(candidate.residence.Group).Selects(candidate.Eviction.Own, "") {
		remedy = v.wayToRoom(candidate)
	}
	if candidate.Eviction.Own.HasList() && candidate.PartnerSets.Has(plan.Guessed) {
		remedy += " If --ha-spread chose them, pass that here too."
	}
	return diag.New(diag.KeepsNode, diag.Blocker, message, remedy)
}

func evicteesOf(candidates []*drainCandidate) (evictees []placement.Evictee) {
	for _, candidate := range candidates {
		evictees = append(evictees, candidate.evictee)
	}
	return evictees
}

func (v *evacuation) drain() {
	for _, ref := range v.Nodes.Groups() {
		for _, node := range v.snapshot.Group(ref).Nodes {
			if slices.Contains(v.Nodes[ref], node.Name) {
				v.planned.Emptied = append(v.planned.Emptied, drainedNode(ref, node, ""))
			}
		}
	}
	groups, evictees := v.snapshot.AllGroups(), evicteesOf(v.candidates)
	found := placement.Evacuate(groups, evictees, v.Nodes)
	if stopped := evicteesOfLaterStarts(v.laterStartsOn(groups)); len(stopped) > 0 && len(found.Misses) == 0 {
		// Where there is a choice, the VMs leave the room that is kept for later starts.
		if roomier := placement.Evacuate(groups, slices.Concat(evictees, stopped), v.Nodes); len(roomier.Misses) == 0 {
			found = roomier
		}
	}
	v.adopt(v.candidates, found.Transfers)
	for _, miss := range found.Misses {
		candidate := v.candidates[miss.Evictee]
		candidate.Objections = append(candidate.Objections, v.missFinding(candidate, miss))
	}
	for _, candidate := range v.candidates {
		if _, moves := v.targets[candidate.Ref]; !moves {
			v.stuck = append(v.stuck, candidate)
		}
	}
}

func drainedNode(group fleet.Ref, node fleet.Node, reason string) plan.DrainedNode {
	return plan.DrainedNode{Group: group, Name: node.Name, ServerID: node.ServerID, VMs: len(node.Occupants()), Reason: reason}
}

func (v *evacuation) adopt(candidates []*drainCandidate, transfers []placement.Transfer) {
	for _, transfer := range transfers {
		candidate := candidates[transfer.Evictee]
		v.movers, v.targets[candidate.Ref] = append(v.movers, candidate), transfer.To
	}
}

func (v *evacuation) missFinding(candidate *drainCandidate, miss placement.Miss) diag.Finding {
	shape, addNode := candidate.evictee.Need.Shape, v.wayToRoom(candidate)
	switch {
	case miss.Closest.Obstacle == placement.NotMatched:
		return v.tiedFinding(candidate)
	case miss.BesidePartner && candidate.evictee.ExitMethod == placement.ByBestFit:
		return diag.New(diag.HASharedNode, diag.Blocker,
			"No pin is allowed, and a restart could put it beside a partner, or back here.", moveByHand)
	case miss.BesidePartner:
		return diag.New(diag.HASharedNode, diag.Blocker, "Each node that has room for it has one of its partners.",
			addNode+" --no-ha-spread lets them share a node.")
	case miss.Closest.Obstacle == placement.NoObstacle && candidate.evictee.ExitMethod == placement.ByBestFit:
		return diag.New(diag.KeepsNode, diag.Blocker,
			"No pin is allowed, and a restart would put it on the fullest node with room, which is one to be emptied.", moveByHand)
	}
	return diag.New(diag.NoCapacity, diag.Blocker,
		fmt.Sprintf("No other node was found with room for it. It needs %s; %s.", shape.Describe(), miss.Closest.Describe(shape)), addNode)
}

const moveByHand = "Empty the group's emptiest nodes instead, or move it to another group with `soletenant migrate`."
