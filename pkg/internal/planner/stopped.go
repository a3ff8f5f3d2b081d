package planner

import (
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/placement"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// This file is about the room that stopped VMs need, when nodes are emptied.

// stoppedTenants are the VMs that may start on some of the groups, and are on no node. Those that no node could take are left out.
func stoppedTenants(snapshot *fleet.Snapshot, groups []*fleet.NodeGroup, seats map[fleet.Ref]fleet.Seat) (tenants []placement.Tenant) {
	for _, vm := range snapshot.VMs {
		if _, seated := seats[vm.Ref]; seated || !vm.SoleTenant() {
			continue
		}
		need := placement.Need{Shape: snapshot.Machines[vm.MachineKey()].Value.Shape(vm.Traits, vm.MinNodeCPUs), Affinities: vm.Affinities}
		for _, group := range groups {
			if group.MayHost(vm.Ref, vm.Affinities) && group.Size.Holds(need.Shape) && len(sitesOf(group, vm.Affinities)) > 0 {
				need.Groups = append(need.Groups, group.Ref)
			}
		}
		if len(need.Groups) > 0 {
			tenants = append(tenants, placement.Tenant{Ref: vm.Ref, Need: need, Way: placement.AlreadyStopped})
		}
	}
	slices.SortFunc(tenants, func(a, b placement.Tenant) int { return a.Compare(b.Ref) })
	return tenants
}

// crowdedOut names the stopped VMs that have room now, and would not once the plan's VMs had moved and some nodes had gone.
// They may be of any group that those VMs can go to.
func crowdedOut(snapshot *fleet.Snapshot, p *plan.Plan, going *plan.Emptying) (names []string) {
	stopped := stoppedTenants(snapshot, snapshot.AllGroups(), fleet.Seats(snapshot.AllGroups()))
	needs := make([]placement.Need, len(stopped))
	for i, tenant := range stopped {
		needs[i] = tenant.Need
	}
	afterwards := editGroups(snapshot, func(group *fleet.NodeGroup) { group.Nodes = nodesAfter(group, p, going) })
	missesNow, missesThen := placement.House(snapshot.AllGroups(), needs).Misses, placement.House(afterwards.AllGroups(), needs).Misses
	if len(missesThen) <= len(missesNow) {
		return nil
	}
	for _, miss := range missesThen {
		if !slices.ContainsFunc(missesNow, func(now placement.Miss) bool { return now.Tenant == miss.Tenant }) {
			names = append(names, stopped[miss.Tenant].Name)
		}
	}
	return names
}

// nodesAfter is a group's nodes with the plan's VMs where they are expected, and without those that are going.
func nodesAfter(group *fleet.NodeGroup, p *plan.Plan, going *plan.Emptying) (nodes []fleet.Node) {
	moves, arrivals := map[fleet.Ref]bool{}, map[string][]fleet.Resident{}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Item().InService() && e.Departure != nil && !e.Lifts() {
			moves[e.Ref] = true
			if slices.Contains(e.Room.Groups, group.Ref) {
				arrivals[e.Room.Node] = append(arrivals[e.Room.Node], fleet.Resident{Ref: e.Ref, Shape: e.Room.Shape})
			}
		}
	}
	for _, node := range group.Nodes {
		staying := slices.DeleteFunc(node.Occupants(), func(resident fleet.Resident) bool { return moves[resident.Ref] })
		if len(staying) > 0 || !going.Empties(group.Ref, node.Name) {
			node.Residents = append(staying, arrivals[node.Name]...)
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// pinnedTo names the stopped VMs that can start only on some of these nodes.
func pinnedTo(snapshot *fleet.Snapshot, group *fleet.NodeGroup, nodes []string) (names []string) {
	for _, ref := range slices.SortedFunc(maps.Keys(snapshot.VMs), fleet.Ref.Compare) {
		vm := snapshot.VMs[ref]
		if vm.Status.HoldsRoom() || !group.MayHost(ref, vm.Affinities) {
			continue
		}
		isAnother := func(site placement.Site) bool { return !slices.Contains(nodes, site.Node) }
		hasAnother := group.Selects(vm.Affinities, "") || slices.ContainsFunc(sitesOf(group, vm.Affinities), isAnother)
		if !hasAnother {
			names = append(names, vm.Name)
		}
	}
	return names
}
