package move

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file checks VMs that are to leave their nodes, whenever that was planned.

// depart aims an entry at its pin. addLifts gives it its own affinities back once it has been placed.
func depart(e *plan.Entry, d *plan.Departure) {
	e.Departure, e.After.Affinities = d, d.Pin
	if e.Reseats() || e.Lifts() {
		e.After.Affinities = d.Own
	}
	if e.Lifts() {
		e.Want.Method = plan.MethodLive
	}
}

// MustLeave reports whether a VM is on the node that it was to leave, or on another that is being emptied.
func MustLeave(emptying *plan.Emptying, d *plan.Departure, seat fleet.Seat) bool {
	return seat.Node == d.From || emptying.Empties(seat.Group, seat.Node)
}

// hasDeparted completes the entry of a VM that needs no more than its pin lifted, if that.
func (c *checker) hasDeparted(e *plan.Entry, subject Subject, vm *fleet.VM) bool {
	d, prior, seat := e.Departure, subject.Prior, c.seats[vm.Ref]
	e.After = e.After.Like(prior.After)
	// A restart that was cut short looks like a VM that its owner has stopped.
	mayBeLeftDown := vm.Status != fleet.Running && prior.Action == plan.Restart && !subject.Pinned
	isElsewhere := seat.Node != "" && !MustLeave(c.request.Header.Emptying, d, seat) || !vm.Status.HoldsRoom()
	switch {
	case vm.ID != prior.ID || mayBeLeftDown:
		return false
	case e.Lifts():
		depart(e, d)
		return true
	case isElsewhere && d.PinStays && vm.Affinities.Equal(d.Pin):
		c.checkIsApart(e)
		return false
	case !isElsewhere, !vm.Affinities.Equal(d.Own) && !vm.Affinities.Equal(prior.Before.Affinities):
		return false
	}
	// Google picks the node of a VM that is put back.
	if JoinedPartner(c.seats, e, c.request.Header.HAGroups[e.HAGroup]) != "" && c.pinLeadsAway(d, seat) {
		return false
	}
	c.checkIsApart(e)
	e.Departure = nil
	return true
}

// pinLeadsAway reports whether there is a pin, which would take its VM off the seat.
func (c *checker) pinLeadsAway(d *plan.Departure, seat fleet.Seat) bool {
	return d != nil && d.Pin != nil && !c.snapshot.Group(seat.Group).Selects(d.Pin, seat.Node)
}

// checkIsApart blocks a VM that has left its node for a partner's, unless the plan takes that partner away.
func (c *checker) checkIsApart(e *plan.Entry) {
	seat := c.seats[e.Ref]
	staying := slices.DeleteFunc(slices.Clone(c.request.Header.HAGroups[e.HAGroup]), func(partner fleet.Ref) bool {
		leaves := func(s Subject) bool { return s.Ref == partner && c.pinLeadsAway(s.Departure, seat) }
		return partner != e.Ref && seat.Node != "" && c.seats[partner] == seat && slices.ContainsFunc(c.request.Subjects, leaves)
	})
	if partner := JoinedPartner(c.seats, e, staying); partner != "" {
		e.Add(diag.New(diag.HASharedNode, diag.Blocker, "It has landed beside its partner "+partner+", and this run has no pin that parts them.",
			"Move one of them with `soletenant migrate`, to another node or group."))
	}
}

// JoinedPartner names a partner whose node a departing VM has come to share.
func JoinedPartner(seats map[fleet.Ref]fleet.Seat, e *plan.Entry, partners []fleet.Ref) string {
	for _, ref := range partners {
		if ref != e.Ref && seats[ref].Node != "" && seats[ref] == seats[e.Ref] && !slices.Contains(e.Departure.Beside, ref) {
			return ref.Name
		}
	}
	return ""
}

// PartnerInTheWay names a partner beside which the entry's next attempt could put its VM, and that node.
func PartnerInTheWay(groups []*fleet.NodeGroup, e *plan.Entry, partners []fleet.Ref) (partner, node string) {
	if len(partners) < 2 {
		return "", ""
	}
	open, _ := placement.Prospects(groups, e.Ref, itemOf(e).To)
	seats := fleet.Seats(groups)
	for _, ref := range partners {
		site := siteOf(seats[ref])
		isBeside := site == siteOf(seats[e.Ref]) || slices.Contains(e.Departure.Beside, ref)
		if site.Node != "" && !isBeside && slices.Contains(open, site) {
			return ref.Name, site.Node
		}
	}
	return "", ""
}

// WouldReturn reports whether a restart with no pin would land on an emptied node, however Google weighs their room.
func WouldReturn(groups []*fleet.NodeGroup, e *plan.Entry, emptying *plan.Emptying) bool {
	_, likely := placement.Prospects(groups, e.Ref, itemOf(e).To)
	return !slices.ContainsFunc(likely, func(site placement.Site) bool { return !emptying.Empties(site.Group, site.Node) })
}

// checkDepartures comes after placement. It holds pins that were chosen earlier to the nodes and the partners as they are.
func checkDepartures(snapshot *fleet.Snapshot, p *plan.Plan) {
	if p.Emptying == nil {
		return
	}
	groups := groupsInUse(snapshot, p)
	for i := range p.Instances {
		e := &p.Instances[i]
		if e.Departure == nil || !e.Item().InService() || e.Down || e.Lifts() {
			continue
		}
		isEmptied := func(group fleet.Ref) bool { return p.Emptying.Empties(group, e.Room.Node) }
		if e.Reseats() {
			// Its partners' nodes may fill up before its turn, so those are left to the gate.
			if slices.ContainsFunc(e.Room.Groups, isEmptied) {
				e.Add(diag.New(diag.NoCapacity, diag.Blocker,
					"A restart is now expected to put it on "+e.Room.Node+", which is to be emptied.", "Plan again."))
			}
		} else if partner, node := PartnerInTheWay(groups, e, p.HAGroups[e.HAGroup]); partner != "" {
			e.Add(diag.New(diag.HASharedNode, diag.Blocker, "Its partner "+partner+" is now on "+node+", where it could land.", "Plan again."))
		}
	}
}

// checkUnpinning keeps a rollback from lifting a pin without which its VM could land beside a partner.
func checkUnpinning(snapshot *fleet.Snapshot, request Request, p *plan.Plan) {
	if !slices.ContainsFunc(request.Subjects, func(s Subject) bool { return s.Unpins }) {
		return
	}
	entries, seats := entriesByRef(p), fleet.Seats(snapshot.AllGroups())
	for _, subject := range request.Subjects {
		e := entries[subject.Ref]
		isPlacedAnew := e.Action == plan.Restart || e.Action == plan.Live && subject.LiftsMove
		if !subject.Unpins || !isPlacedAnew || e.Down {
			continue
		}
		// Room does not count, since the rollback's other VMs may free some.
		isWithinReach := func(partner fleet.Ref) bool {
			seat := seats[partner]
			return seat != seats[e.Ref] && slices.Contains(e.Room.Groups, seat.Group) &&
				snapshot.Group(seat.Group).Selects(e.After.Affinities, seat.Node)
		}
		partners := p.HAGroups[e.HAGroup]
		if at := slices.IndexFunc(partners, isWithinReach); at >= 0 {
			e.Add(diag.New(diag.HASharedNode, diag.Blocker,
				"Without its pin it could land on "+seats[partners[at]].Node+", beside its partner "+partners[at].Name+".",
				"Leave it pinned, with --skip-blocked. To lift the pin all the same, give it its affinities with `soletenant migrate`."))
		}
	}
}

// addLifts gives each entry the settings that its VM ends with, and the estimate the time for that.
func addLifts(p *plan.Plan) {
	lifts, inTurn := 0, map[string]int{}
	for i := range p.Instances {
		e := &p.Instances[i]
		switch {
		case e.Departure == nil:
		case e.Action == plan.Blocked:
			e.After = e.Before
		case e.LiftsLater():
			e.After.Affinities = e.Departure.Own
			lifts++
			inTurn[cmp.Or(e.HAGroup, e.String())]++
		}
	}
	if lifts == 0 {
		return
	}
	takes := func(width int) float64 {
		canaries := min(p.Pace.Canary, lifts)
		rounds := min(1, canaries) + (lifts-canaries+width-1)/width
		return float64(max(rounds, slices.Max(slices.Collect(maps.Values(inTurn))))) * change.Assumed(plan.MoveLive).Seconds()
	}
	estimate := &p.Estimate
	afterwards := takes(p.Pace.Width(p.Moves()))
	estimate.Seconds += afterwards
	estimate.Assumptions = "lifting a pin takes as long as a live move, " + estimate.Assumptions
	if estimate.WiderParallel > 0 {
		estimate.WiderSeconds += takes(estimate.WiderParallel)
	}
	for i := range estimate.Limits {
		if limit := &estimate.Limits[i]; limit.SecondsWithOneMoreNode > 0 {
			limit.SecondsWithOneMoreNode += afterwards
		}
	}
}
