package purchase

import (
	"cmp"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
)

// This file adds nodes to the groups of a purchaser, and takes back those that turn out to be needless.

// headroom is how many more nodes a group may have.
func (s *purchaser) headroom(group *fleet.NodeGroup) int {
	return cmp.Or(s.limits[group.Ref], fleet.MaxGroupSize) - len(group.Nodes)
}

// growable is the first of the groups that can grow, or else the first.
func (s *purchaser) growable(groups []*fleet.NodeGroup) *fleet.NodeGroup {
	return groups[max(0, slices.IndexFunc(groups, func(group *fleet.NodeGroup) bool { return s.headroom(group) > 0 }))]
}

// add gives a group more usable nodes. What Google's limit keeps out goes to new related groups; an autoscaler's limit is its owner's word.
func (s *purchaser) add(scope purchaseScope, group *fleet.NodeGroup, usable int) (overflowed bool) {
	usableOf := group.Policy.Usable
	size := len(group.Nodes)
	grown := size + min(group.NodesToGain(usable), max(0, s.headroom(group)))
	if grown > size {
		s.changeOf(group).Nodes += grown - size
	}
	for left := usable - (usableOf(grown) - usableOf(size)); left > 0 && grown == fleet.MaxGroupSize; left -= usableOf(fleet.MaxGroupSize) {
		s.create(scope, group.Hardware, group.Policy, min(fleet.MaxGroupSize, group.Policy.NodesFor(left)))
		overflowed = true
	}
	return overflowed
}

// growFor buys what the totals alone show to be missing. spare has the room that is left in the scope's new groups.
func (s *purchaser) growFor(toExistingGroups []*pendingVM, spare map[string]fleet.Shape) {
	type pool struct {
		group   *fleet.NodeGroup
		scope   purchaseScope
		missing fleet.Shape
		counted map[fleet.Ref]bool
	}
	var pools []*pool
	withPurchases, residences := s.withPurchases(), fleet.Residences(s.snapshot.AllGroups())
	for _, vm := range toExistingGroups {
		suitable, _ := s.suitableGroups(withPurchases, vm)
		group := s.growable(suitable)
		at := slices.IndexFunc(pools, func(p *pool) bool { return p.group == group })
		if at < 0 {
			at, pools = len(pools), append(pools, &pool{group: group, scope: vm.scope, counted: map[fleet.Ref]bool{}})
		}
		p, isThere := pools[at], false
		for _, candidate := range suitable {
			free, isNew := spare[candidate.Name]
			if !isNew {
				free = candidate.Free()
			}
			if !p.counted[candidate.Ref] {
				p.counted[candidate.Ref], p.missing = true, p.missing.Minus(free)
			}
			isThere = isThere || residences[vm.Ref].Group == candidate.Ref || vm.Status == fleet.Stopped && vm.Before.SoleTenant()
		}
		if !isThere {
			p.missing = p.missing.Plus(vm.Room.Shape)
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
			s.add(p.scope, p.group, nodes)
		}
	}
}

// unplaced arranges the VMs on what is to be bought, and returns the entries of the pending VMs that lack nodes.
func (s *purchaser) unplaced() map[fleet.Ref]*plan.Entry {
	for _, vm := range s.pending {
		vm.spareIn = ""
	}
	p := move.Arrange(s.withPurchases(), s.trial())
	if s.findRoomForStopped(p) {
		p = move.Arrange(s.withPurchases(), s.trial())
	}
	entries, lacking := p.EntriesByRef(), map[fleet.Ref]*plan.Entry{}
	for _, vm := range s.pending {
		if e := entries[vm.Ref]; slices.ContainsFunc(e.Findings, isForWantOfNodes) {
			lacking[vm.Ref] = e
		}
	}
	return lacking
}

// findRoomForStopped gives each stopped VM the group that has room left for it, since the ordinary choice of
// a group weighs only the running ones. It reports whether that may place a VM which the arrangement did not.
func (s *purchaser) findRoomForStopped(p *plan.Plan) (mayHelp bool) {
	entries, withPurchases := p.EntriesByRef(), s.withPurchases()
	needs, choosers := placement.NeedsOf(p.LaterStarts), map[int]*pendingVM{}
	for _, vm := range s.pending {
		e := entries[vm.Ref]
		if vm.Action != plan.Offline || len(e.Room.Groups) == 0 {
			continue
		}
		need := move.ItemOf(e).To
		if all, _ := s.suitableGroups(withPurchases, vm); len(all) > 1 && vm.Side.Unit == "" {
			need.Groups, need.Affinities = fleet.RefsOfGroups(all), need.Affinities.Narrowed(fleet.KeyNodeGroup, s.namesFor(vm)...)
			choosers[len(needs)], mayHelp = vm, mayHelp || e.Findings.Has(diag.NoCapacity)
		}
		needs = append(needs, need)
	}
	if !mayHelp {
		return false
	}
	for _, transfer := range placement.RoomToStart(underLoads(withPurchases, p.Nodes), needs, len(p.LaterStarts)).Transfers {
		if vm := choosers[transfer.Evictee]; vm != nil {
			vm.spareIn = transfer.To.Group.Name
		}
	}
	return true
}

// underLoads is the groups as they will be once a plan's running VMs have moved.
func underLoads(snapshot *fleet.Snapshot, loads []plan.NodeLoad) []*fleet.NodeGroup {
	after := map[placement.NodeRef]fleet.Shape{}
	for _, load := range loads {
		after[placement.NodeRef{Group: load.Group, Node: load.Name}] = load.After
	}
	return snapshot.WithGroups(func(group *fleet.NodeGroup) {
		group.Nodes = slices.Clone(group.Nodes)
		for i, node := range group.Nodes {
			if use := after[placement.NodeRef{Group: group.Ref, Node: node.Name}]; use != (fleet.Shape{}) {
				group.Nodes[i].Residents = []fleet.Resident{{Shape: use}}
			}
		}
	}).AllGroups()
}

// addUntilAllFit adds nodes for as long as that places more VMs.
func (s *purchaser) addUntilAllFit() {
	if len(s.pending) == 0 {
		return
	}
	// Partners gain nothing from a purchase until the last of them has a place too.
	patience, sides := 3, s.countSides()
	for _, count := range sides {
		patience = max(patience, count+1)
	}
	lacking := s.unplaced()
	best, fewest, zonesAddedTo := s.save(), len(lacking), map[string]bool{}
	for fruitless := 0; len(lacking) > 0 && fruitless < patience && s.addFor(lacking, sides, zonesAddedTo); {
		lacking = s.unplaced()
		if len(lacking) < fewest {
			best, fewest, fruitless = s.save(), len(lacking), 0
		} else {
			fruitless++
		}
	}
	s.restore(best)
	s.trim(zonesAddedTo, fewest)
	if len(zonesAddedTo) > 0 {
		// The stopped VMs' groups are still those of the last purchases that were tried.
		s.unplaced()
	}
}

// countSides counts those of each unit of partners.
func (s *purchaser) countSides() map[string]int {
	vms := make([]placement.VMDemand, len(s.pending))
	for i, vm := range s.pending {
		vms[i].Side = vm.Side
	}
	return placement.CountSides(vms)
}

// addFor adds to each group whose VMs lack room, and reports whether it could add anything. It notes the zones in zonesAddedTo.
func (s *purchaser) addFor(lacking map[fleet.Ref]*plan.Entry, sides map[string]int, zonesAddedTo map[string]bool) (added bool) {
	withPurchases, before := s.withPurchases(), s.nodesToBuy()
	var groups []*fleet.NodeGroup
	short, needsAnotherGroup := map[*fleet.NodeGroup][]*pendingVM{}, map[*fleet.NodeGroup]bool{}
	for _, vm := range s.pending {
		e := lacking[vm.Ref]
		if e == nil {
			continue
		}
		suitable, _ := s.suitableGroups(withPurchases, vm)
		if len(suitable) == 0 {
			continue
		}
		// The group that it was given comes first.
		chosen := func(group *fleet.NodeGroup) bool { return slices.Contains(e.Room.Groups, group.Ref) }
		group := s.growable(slices.Insert(suitable, 0, suitable[max(0, slices.IndexFunc(suitable, chosen))]))
		short[group] = append(short[group], vm)
		if len(short[group]) == 1 {
			groups = append(groups, group)
		}
		// A new node has no name yet, so a partner can have it only with a group to itself.
		tooFewGroups := vm.assigned == "" && len(suitable) < sides[vm.Side.Unit]
		if tooFewGroups || e.Findings.BlockWith(diag.HASharedNode) {
			needsAnotherGroup[group], vm.assigned = true, ""
		}
	}
	for _, group := range groups {
		scope := short[group][0].scope
		zonesAddedTo[scope.zone] = true
		if needsAnotherGroup[group] {
			s.create(scope, group.Hardware, group.Policy, group.Policy.NodesFor(1))
			continue
		}
		if overflowed := s.add(scope, group, nodesToAdd(group, short[group])); overflowed {
			for _, vm := range short[group] {
				vm.assigned = ""
			}
		}
	}
	return s.nodesToBuy() > before
}

// nodesToAdd is half of the nodes that the VMs would fill alone, since with the others they may need fewer.
func nodesToAdd(group *fleet.NodeGroup, short []*pendingVM) int {
	vms := make([]placement.VMDemand, len(short))
	for i, vm := range short {
		vms[i].Shape = vm.Room.Shape
	}
	return max(1, placement.LowerBound(vms, group.Size)/2)
}

func (s *purchaser) nodesToBuy() int { return (&plan.Plan{NodeGroups: s.purchases}).NodesToBuy() }

// trim takes nodes out of the purchases again, in zones with several purchases: one may have made another needless.
func (s *purchaser) trim(zones map[string]bool, lacking int) {
	for i := range s.purchases {
		c := s.purchases[i]
		sharesZone := slices.ContainsFunc(s.purchases, func(other plan.NodeGroupChange) bool { return other.Zone == c.Zone && other.Ref != c.Ref })
		for zones[c.Zone] && sharesZone && s.purchases[i].Nodes > 0 {
			before := s.purchases[i]
			usable := c.Policy.Usable(before.Target())
			s.purchases[i].Nodes = max(0, c.Policy.NodesFor(usable-1)-c.SizeBefore)
			if len(s.unplaced()) > lacking {
				s.purchases[i] = before
				break
			}
		}
	}
}

// saved is the state of a purchaser that addUntilAllFit may return to.
type saved struct {
	purchases []plan.NodeGroupChange
	made      map[purchaseScope][]string
	assigned  []string
}

func (s *purchaser) save() saved {
	state := saved{purchases: slices.Clone(s.purchases), made: maps.Clone(s.made)}
	for _, vm := range s.pending {
		state.assigned = append(state.assigned, vm.assigned)
	}
	return state
}

func (s *purchaser) restore(state saved) {
	s.purchases, s.made = state.purchases, state.made
	for i, vm := range s.pending {
		vm.assigned = state.assigned[i]
	}
}
