package move

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file adds nodes to the groups of a shop, and takes back those that turn out to be needless.

// headroom is how many more nodes a group may have.
func (s *shop) headroom(group *fleet.NodeGroup) int {
	return cmp.Or(s.limits[group.Ref], fleet.MaxGroupSize) - len(group.Nodes)
}

// growable is the first of the groups that can grow, or else the first.
func (s *shop) growable(groups []*fleet.NodeGroup) *fleet.NodeGroup {
	return groups[max(0, slices.IndexFunc(groups, func(group *fleet.NodeGroup) bool { return s.headroom(group) > 0 }))]
}

// add gives a group more usable nodes. What Google's limit keeps out goes to new siblings; an autoscaler's limit is its owner's word.
func (s *shop) add(m market, group *fleet.NodeGroup, usable int) (overflowed bool) {
	usableOf := group.Policy.Usable
	size := len(group.Nodes)
	grown := min(group.Policy.NodesFor(usableOf(size)+usable), size+max(0, s.headroom(group)))
	if grown > size {
		s.changeOf(group).Nodes += grown - size
	}
	for left := usable - (usableOf(grown) - usableOf(size)); left > 0 && grown == fleet.MaxGroupSize; left -= usableOf(fleet.MaxGroupSize) {
		s.create(m, group.Hardware, group.Policy, min(fleet.MaxGroupSize, group.Policy.NodesFor(left)))
		overflowed = true
	}
	return overflowed
}

// growFor buys what the totals alone show to be missing. spare has the room that is left in the market's new groups.
func (s *shop) growFor(joiners []*customer, spare map[string]fleet.Shape) {
	type pool struct {
		group   *fleet.NodeGroup
		market  market
		missing fleet.Shape
		counted map[fleet.Ref]bool
	}
	var pools []*pool
	stocked, seats := s.stocked(), fleet.Seats(s.snapshot.AllGroups())
	for _, b := range joiners {
		takers, _ := s.takers(stocked, b)
		group := s.growable(takers)
		at := slices.IndexFunc(pools, func(p *pool) bool { return p.group == group })
		if at < 0 {
			at, pools = len(pools), append(pools, &pool{group: group, market: b.market, counted: map[fleet.Ref]bool{}})
		}
		p, isThere := pools[at], false
		for _, taker := range takers {
			free, isNew := spare[taker.Name]
			if !isNew {
				free = taker.Free()
			}
			if !p.counted[taker.Ref] {
				p.counted[taker.Ref], p.missing = true, p.missing.Minus(free)
			}
			isThere = isThere || seats[b.Ref].Group == taker.Ref || b.Status == fleet.Stopped && b.Before.SoleTenant()
		}
		if !isThere {
			p.missing = p.missing.Plus(b.Room.Shape)
		}
	}
	for _, p := range pools {
		nodes := 0
		for k, amount := range p.group.Size.Amounts() {
			if amount > 0 {
				nodes = max(nodes, (p.missing.Amounts()[k]+amount-1)/amount)
			}
		}
		if nodes > 0 {
			s.add(p.market, p.group, nodes)
		}
	}
}

// unplaced arranges the VMs on what is in the basket, and returns the entries of the customers that lack nodes.
func (s *shop) unplaced() map[fleet.Ref]*plan.Entry {
	for _, b := range s.customers {
		b.spareIn = ""
	}
	p := arrangeBest(s.stocked(), s.trial())
	if s.findRoomForStopped(p) {
		p = arrangeBest(s.stocked(), s.trial())
	}
	entries, lacking := entriesByRef(p), map[fleet.Ref]*plan.Entry{}
	for _, b := range s.customers {
		if e := entries[b.Ref]; slices.ContainsFunc(e.Findings, isForWantOfNodes) {
			lacking[b.Ref] = e
		}
	}
	return lacking
}

// findRoomForStopped gives each stopped VM the group that has room left for it, since the ordinary choice of
// a group weighs only the running ones. It reports whether that may house a VM which the arrangement did not.
func (s *shop) findRoomForStopped(p *plan.Plan) (mayHelp bool) {
	entries, stocked := entriesByRef(p), s.stocked()
	needs, choosers := needsOf(p.Earmarks), map[int]*customer{}
	for _, b := range s.customers {
		e := entries[b.Ref]
		if b.Action != plan.Offline || len(e.Room.Groups) == 0 {
			continue
		}
		need := itemOf(e).To
		if all, _ := s.takers(stocked, b); len(all) > 1 && (!b.Want.Spread || b.HAGroup == "") {
			need.Groups, need.Affinities = refsOfGroups(all), need.Affinities.Narrowed(fleet.KeyNodeGroup, s.namesFor(b)...)
			choosers[len(needs)], mayHelp = b, mayHelp || e.Findings.Has(diag.NoCapacity)
		}
		needs = append(needs, need)
	}
	if !mayHelp {
		return false
	}
	for _, transfer := range placement.House(underLoads(stocked, p.Nodes), needs, len(p.Earmarks)).Transfers {
		if b := choosers[transfer.Tenant]; b != nil {
			b.spareIn = transfer.To.Group.Name
		}
	}
	return true
}

// underLoads is the groups as they will be once a plan's running VMs have moved.
func underLoads(snapshot *fleet.Snapshot, loads []plan.NodeLoad) []*fleet.NodeGroup {
	after := map[placement.Site]fleet.Shape{}
	for _, load := range loads {
		after[placement.Site{Group: load.Group, Node: load.Name}] = load.After
	}
	return editGroups(snapshot, func(group *fleet.NodeGroup) {
		group.Nodes = slices.Clone(group.Nodes)
		for i, node := range group.Nodes {
			if use := after[placement.Site{Group: group.Ref, Node: node.Name}]; use != (fleet.Shape{}) {
				group.Nodes[i].Residents = []fleet.Resident{{Shape: use}}
			}
		}
	}).AllGroups()
}

// topUp adds nodes for as long as that houses more VMs.
func (s *shop) topUp() {
	if len(s.customers) == 0 {
		return
	}
	// Partners gain nothing from a purchase until the last of them has a place too.
	patience, partners := 3, s.countPartners()
	for _, count := range partners {
		patience = max(patience, count+1)
	}
	lacking := s.unplaced()
	best, fewest, toppedUp := s.save(), len(lacking), map[string]bool{}
	for fruitless := 0; len(lacking) > 0 && fruitless < patience && s.addFor(lacking, partners, toppedUp); {
		if lacking = s.unplaced(); len(lacking) < fewest {
			best, fewest, fruitless = s.save(), len(lacking), 0
		} else {
			fruitless++
		}
	}
	s.restore(best)
	s.trim(toppedUp, fewest)
	if len(toppedUp) > 0 {
		// The stopped VMs' groups are still those of the last basket that was tried.
		s.unplaced()
	}
}

// neighbours names the partners that must be kept apart in one zone.
type neighbours struct{ haGroup, zone string }

func (s *shop) countPartners() map[neighbours]int {
	partners := map[neighbours]int{}
	for _, b := range s.customers {
		if b.Want.Spread && b.HAGroup != "" {
			partners[neighbours{b.HAGroup, b.Zone}]++
		}
	}
	return partners
}

// addFor adds to each group whose VMs lack room, and reports whether it could add anything. It notes the zones in toppedUp.
func (s *shop) addFor(lacking map[fleet.Ref]*plan.Entry, partners map[neighbours]int, toppedUp map[string]bool) (added bool) {
	stocked, before := s.stocked(), s.nodesInBasket()
	var groups []*fleet.NodeGroup
	short, lacksSibling := map[*fleet.NodeGroup][]*customer{}, map[*fleet.NodeGroup]bool{}
	for _, b := range s.customers {
		e := lacking[b.Ref]
		if e == nil {
			continue
		}
		takers, _ := s.takers(stocked, b)
		if len(takers) == 0 {
			continue
		}
		// The group that it was given comes first.
		chosen := func(group *fleet.NodeGroup) bool { return slices.Contains(e.Room.Groups, group.Ref) }
		group := s.growable(slices.Insert(takers, 0, takers[max(0, slices.IndexFunc(takers, chosen))]))
		if short[group] = append(short[group], b); len(short[group]) == 1 {
			groups = append(groups, group)
		}
		// A new node has no name yet, so a partner can have it only with a group to itself.
		tooFewGroups := b.assigned == "" && len(takers) < partners[neighbours{b.HAGroup, b.Zone}]
		if tooFewGroups || e.Findings.BlockWith(diag.HASharedNode) {
			lacksSibling[group], b.assigned = true, ""
		}
	}
	for _, group := range groups {
		m := short[group][0].market
		toppedUp[m.zone] = true
		if lacksSibling[group] {
			s.create(m, group.Hardware, group.Policy, group.Policy.NodesFor(1))
			continue
		}
		if overflowed := s.add(m, group, nodesToAdd(group, short[group])); overflowed {
			for _, b := range short[group] {
				b.assigned = ""
			}
		}
	}
	return s.nodesInBasket() > before
}

// nodesToAdd is half of the nodes that the VMs would fill alone, since with the others they may need fewer.
func nodesToAdd(group *fleet.NodeGroup, short []*customer) int {
	guests := make([]placement.Guest, len(short))
	for i, b := range short {
		guests[i].Shape = b.Room.Shape
	}
	return max(1, placement.LowerBound(guests, group.Size)/2)
}

func (s *shop) nodesInBasket() int { return (&plan.Plan{NodeGroups: s.basket}).NodesToBuy() }

// trim takes nodes out of the basket again, in zones with several purchases: one may have made another needless.
func (s *shop) trim(zones map[string]bool, lacking int) {
	for i := range s.basket {
		c := s.basket[i]
		hasCompany := slices.ContainsFunc(s.basket, func(other plan.NodeGroupChange) bool { return other.Zone == c.Zone && other.Ref != c.Ref })
		for zones[c.Zone] && hasCompany && s.basket[i].Nodes > 0 {
			before := s.basket[i]
			usable := c.Policy.Usable(before.Target())
			s.basket[i].Nodes = max(0, c.Policy.NodesFor(usable-1)-c.SizeBefore)
			if len(s.unplaced()) > lacking {
				s.basket[i] = before
				break
			}
		}
	}
}

// saved is the state of a shop that topUp may return to.
type saved struct {
	basket   []plan.NodeGroupChange
	made     map[market][]string
	assigned []string
}

func (s *shop) save() saved {
	state := saved{basket: slices.Clone(s.basket), made: maps.Clone(s.made)}
	for _, b := range s.customers {
		state.assigned = append(state.assigned, b.assigned)
	}
	return state
}

func (s *shop) restore(state saved) {
	s.basket, s.made = state.basket, state.made
	for i, b := range s.customers {
		b.assigned = state.assigned[i]
	}
}
