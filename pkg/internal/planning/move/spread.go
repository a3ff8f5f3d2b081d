package move

import (
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/partners"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file decides which partners keep what they have, and which nodes the others have to leave to them.

// sidesOf gives a side to each VM that a fresh plan has to keep apart from others.
func sidesOf(snapshot *fleet.Snapshot, request plan.Request) map[fleet.Ref]plan.Side {
	apart := partners.KeptApart(request)
	if request.Purpose != plan.Fresh || request.Header.Drain != nil || len(apart) == 0 {
		return nil
	}
	wants := make(map[fleet.Ref]*plan.Want, len(request.Subjects))
	for i := range request.Subjects {
		wants[request.Subjects[i].Ref] = &request.Subjects[i].Want
	}
	residences := fleet.Residences(snapshot.AllGroups())
	return partners.Sides(apart, func(ref fleet.Ref) (member partners.Member, counts bool) {
		vm, want := snapshot.VMs[ref], wants[ref]
		if vm == nil || want != nil && want.SharedHosts {
			return member, false
		}
		if vm.SoleTenant() {
			member.Where = vm.Affinities.String()
		}
		if residence, isOnNode := residences[ref]; isOnNode && want == nil {
			member.Where = residence.Node
		}
		member.IsAbsent = !vm.SoleTenant() && (want == nil || !want.IsSet())
		return member, true
	})
}

// unit is some VMs of one zone, no two sides of which may match one node.
type unit struct {
	name    string
	members []*option
	// unplanned are on nodes, and are given no affinities by this plan. absent are on shared hosts, and stay there.
	unplanned, absent []*fleet.VM
}

// units lists those that have anything to settle.
func (c *chooser) units() (units []*unit) {
	byName, planned := map[string]*unit{}, map[fleet.Ref]*option{}
	for _, o := range c.options {
		if !o.spreads() || o.side == (plan.Side{}) {
			continue
		}
		if byName[o.side.Unit] == nil {
			byName[o.side.Unit] = &unit{name: o.side.Unit}
			units = append(units, byName[o.side.Unit])
		}
		byName[o.side.Unit].members, planned[o.Ref] = append(byName[o.side.Unit].members, o), o
	}
	for _, ref := range slices.SortedFunc(maps.Keys(c.sides), fleet.Ref.Compare) {
		switch u, vm := byName[c.sides[ref].Unit], c.snapshot.VMs[ref]; {
		case u == nil || planned[ref] != nil:
		case vm.SoleTenant():
			u.unplanned = append(u.unplanned, vm)
		default:
			u.absent = append(u.absent, vm)
		}
	}
	c.findOverfull(planned)
	unsettled := c.unsettled(planned)
	units = slices.DeleteFunc(units, func(u *unit) bool {
		return !slices.ContainsFunc(u.members, func(o *option) bool { return unsettled[o.Ref] })
	})
	for _, u := range units {
		for _, o := range u.members {
			o.hasNeighbours = true
		}
	}
	return units
}

// findOverfull finds the nodes on which two sides of a unit stay together. A set's limit counts on one from each, so
// its members in other units have to keep off those nodes too.
func (c *chooser) findOverfull(planned map[fleet.Ref]*option) {
	type unitOnNode struct {
		unit string
		node placement.NodeRef
	}
	c.overfull = map[string][]placement.NodeRef{}
	for _, set := range c.apart {
		firstSide := map[unitOnNode]plan.Side{}
		for _, ref := range set.Placeable() {
			side, node := c.sides[ref], placement.NodeRefOf(c.residences[ref])
			if planned[ref] != nil || node.Node == "" {
				continue
			}
			first, isTaken := firstSide[unitOnNode{side.Unit, node}]
			if !isTaken {
				firstSide[unitOnNode{side.Unit, node}] = side
			} else if first != side && !slices.Contains(c.overfull[set.Name], node) {
				c.overfull[set.Name] = append(c.overfull[set.Name], node)
			}
		}
	}
}

// unsettled has the members of the sets that the present affinities do not keep apart, or that have a member which needs others.
// The rest are left alone, however their nodes were dealt out.
func (c *chooser) unsettled(planned map[fleet.Ref]*option) map[fleet.Ref]bool {
	unsettled := map[fleet.Ref]bool{}
	for _, set := range c.apart {
		tally, own, isSettled := partners.Tally{}, map[*partners.Reach]bool{}, true
		for _, vm := range c.snapshot.VMsOf(set.Placeable()) {
			reach := c.reaches.Only(placement.NodeRefOf(c.residences[vm.Ref]))
			if o := planned[vm.Ref]; o != nil {
				reach = c.reaches.Of(vm.Ref, vm.Affinities)
				own[reach], isSettled = true, isSettled && o.kept
			}
			tally[reach]++
		}
		for reach := range own {
			_, most := tally.Fullest(reach)
			isSettled = isSettled && most <= set.MostOnNode
		}
		for _, member := range set.Members {
			unsettled[member] = unsettled[member] || !isSettled
		}
	}
	return unsettled
}

// leaveRoomForAbsent has the partners that stay on shared hosts dealt a share too, so that they can follow without moving these again.
func (c *chooser) leaveRoomForAbsent(u *unit) {
	unassigned := u.unassigned()
	if len(unassigned) == 0 {
		return
	}
	model := unassigned[0]
	// An autoscaler may remove any node, so no VM is tied to some of them for a partner that may never come.
	groups := slices.DeleteFunc(slices.Clone(model.suitableGroups), func(group *fleet.NodeGroup) bool { return group.MaxNodes > 0 })
	// Nodes that the user has named are meant for the VM that they were named for.
	if len(groups) == 0 || model.asked.Affinities.Mentions(fleet.KeyNode) {
		return
	}
	for _, vm := range u.absent {
		c.options = append(c.options, &option{
			Subject: plan.Subject{Ref: vm.Ref}, vm: model.vm, asked: model.asked, suitableGroups: groups, shunned: model.shunned,
			side: c.sides[vm.Ref], hasNeighbours: true, isAbsent: true,
		})
	}
}

// settle lets as many members keep their affinities as leaves nodes for the others, so that few have to move.
func (c *chooser) settle(u *unit, isShortOfRoom bool) {
	occupied := holdings{}
	for _, vm := range u.unplanned {
		occupied.add(c.sides[vm.Ref], c.reaches.Only(placement.NodeRefOf(c.residences[vm.Ref])))
	}
	for _, o := range u.members {
		for _, set := range o.PartnerSets {
			for _, node := range c.overfull[set.Name] {
				occupied[node] = plan.Side{}
			}
		}
	}
	alreadyApart := c.alreadyApart(u, occupied)
	held := c.withReaches(occupied, alreadyApart)
	for len(alreadyApart) > 0 {
		widest := alreadyApart[len(alreadyApart)-1]
		couldDoBetter := isShortOfRoom || u.tiesNeedlessly(held, occupied)
		if u.hasNodesBesides(held) && (!couldDoBetter || c.blocked[widest.Ref]) {
			break
		}
		widest.kept, alreadyApart = false, alreadyApart[:len(alreadyApart)-1]
		held = c.withReaches(occupied, alreadyApart)
	}
	// An outsider may start on any node of its reach, so all of that is left to it where possible.
	for _, vm := range u.unplanned {
		wider := maps.Clone(held)
		wider.add(c.sides[vm.Ref], c.reaches.Of(vm.Ref, vm.Affinities))
		if u.hasNodesBesides(wider) && !isShortOfRoom {
			held = wider
		}
	}
	holdsNodes := map[plan.Side]bool{}
	for _, side := range held {
		holdsNodes[side] = true
	}
	isNew := func(o *option) bool { return !holdsNodes[o.side] }
	hasNewSide := slices.ContainsFunc(u.unassigned(), isNew)
	for _, o := range u.unassigned() {
		o.shunned = held.against(o.side)
		if hasNewSide && !isNew(o) && !isShortOfRoom {
			o.leaveUnheldNodes(held)
		}
	}
}

// leaveUnheldNodes keeps a VM to the nodes that its side has already, if it can use any, so that another side may have the rest.
func (o *option) leaveUnheldNodes(held holdings) {
	usable := o.separateNodeRefs(held)
	if !slices.ContainsFunc(usable, func(node placement.NodeRef) bool { return held[node] == o.side }) {
		return
	}
	for _, node := range usable {
		if held[node] != o.side {
			o.shunned[node] = true
		}
	}
}

// holdings has the side that each node belongs to. One that several sides have is nobody's.
type holdings map[placement.NodeRef]plan.Side

func (h holdings) add(side plan.Side, reach *partners.Reach) {
	for node := range reach.NodeRefs {
		if holder, isHeld := h[node]; isHeld && holder != side {
			h[node] = plan.Side{}
		} else {
			h[node] = side
		}
	}
}

// against gives the nodes that a side must stay off.
func (h holdings) against(side plan.Side) map[placement.NodeRef]bool {
	nodes := map[placement.NodeRef]bool{}
	for node, holder := range h {
		if holder != side {
			nodes[node] = true
		}
	}
	return nodes
}

// alreadyApart are the members whose present affinities keep them apart, the narrowest first.
func (c *chooser) alreadyApart(u *unit, occupied holdings) (alreadyApart []*option) {
	reachOf := func(o *option) *partners.Reach { return c.reaches.Of(o.Ref, o.vm.Affinities) }
	candidates := slices.DeleteFunc(slices.Clone(u.members), func(o *option) bool { return !o.kept })
	// Of equals, one that cannot move has the better claim.
	rank := func(o *option) int {
		if c.blocked[o.Ref] {
			return 2 * len(reachOf(o).NodeRefs)
		}
		return 2*len(reachOf(o).NodeRefs) + 1
	}
	slices.SortStableFunc(candidates, func(a, b *option) int { return rank(a) - rank(b) })
	taken := maps.Clone(occupied)
	for _, o := range candidates {
		o.kept = !reachOf(o).Overlaps(&partners.Reach{NodeRefs: taken.against(o.side)})
		if o.kept {
			alreadyApart = append(alreadyApart, o)
			taken.add(o.side, reachOf(o))
		}
	}
	return alreadyApart
}

func (c *chooser) withReaches(held holdings, alreadyApart []*option) holdings {
	held = maps.Clone(held)
	for _, o := range alreadyApart {
		held.add(o.side, c.reaches.Of(o.Ref, o.vm.Affinities))
	}
	return held
}

func countSides(members []*option) int {
	sides := map[plan.Side]bool{}
	for _, o := range members {
		sides[o.side] = true
	}
	return len(sides)
}

func (u *unit) unassigned() []*option {
	return slices.DeleteFunc(slices.Clone(u.members), func(o *option) bool { return o.kept })
}

// hasNodesBesides reports whether each side that needs new affinities could have a node of its own.
func (u *unit) hasNodesBesides(held holdings) bool {
	unassigned, all := u.unassigned(), map[placement.NodeRef]bool{}
	if countSides(unassigned) > fleet.MaxGroupSize*len(u.groups()) {
		return false
	}
	for _, o := range unassigned {
		own := o.separateNodeRefs(held)
		if len(own) == 0 {
			return false
		}
		for _, nodeRef := range own {
			all[nodeRef] = true
		}
	}
	return len(all) >= countSides(unassigned)
}

// tiesNeedlessly reports whether members that name nodes would be left one each, though all could have two.
func (u *unit) tiesNeedlessly(held, occupied holdings) bool {
	unassigned := u.unassigned()
	if len(unassigned) == 0 || len(u.groups()) > 1 {
		return false
	}
	left, all := unassigned[0].separateNodeRefs(held), unassigned[0].separateNodeRefs(occupied)
	return len(left) < 2*countSides(unassigned) && len(all) >= 2*countSides(u.members)
}

// separateNodeRefs lists what the VM could have to itself: nodes by name, or else whole groups.
func (o *option) separateNodeRefs(held holdings) (nodeRefs []placement.NodeRef) {
	shunned := held.against(o.side)
	isShunned := func(nodeRef placement.NodeRef) bool { return shunned[nodeRef] }
	for _, group := range o.suitableGroups {
		own := placement.MatchingNodes(group, o.asked.Affinities)
		if group.Policy.AllowsNodeNames() && len(group.Nodes) > 0 {
			nodeRefs = append(nodeRefs, slices.DeleteFunc(own, func(nodeRef placement.NodeRef) bool { return nodeRef.Node == "" || shunned[nodeRef] })...)
		} else if !slices.ContainsFunc(own, isShunned) {
			nodeRefs = append(nodeRefs, placement.NodeRef{Group: group.Ref})
		}
	}
	return nodeRefs
}

func (u *unit) groups() (groups []*fleet.NodeGroup) {
	for _, o := range u.members {
		for _, group := range o.suitableGroups {
			if !slices.Contains(groups, group) {
				groups = append(groups, group)
			}
		}
	}
	return groups
}
