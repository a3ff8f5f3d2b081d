package replicas

import (
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file finds Windows failover clusters. Their metadata names no cluster, so most are known by a load balancer or a disk.

// marksOf reads the project's metadata for the first VM that it could apply to.
func (s *search) marksOf(ctx context.Context, vm *fleet.VM) fleet.ClusterMarks {
	if !vm.Windows {
		return vm.Cluster
	}
	if _, isRead := s.projectMarks[vm.Project]; !isRead {
		inventory.ReadAll(ctx, s.projectMarks, []string{vm.Project}, s.Cloud().ProjectClusterMarks)
		s.noteUnread("the project's metadata for a failover cluster", s.projectMarks[vm.Project].Err, func(other *fleet.VM) bool {
			return other.Project == vm.Project && other.Windows
		})
	}
	return vm.Cluster.Over(s.projectMarks[vm.Project].Value)
}

// areClustered reports whether two or more of the VMs have a cluster's marks. Its witness need not.
func (s *search) areClustered(ctx context.Context, vms []*fleet.VM) bool {
	marked := slices.DeleteFunc(slices.Clone(vms), func(vm *fleet.VM) bool { return !s.marksOf(ctx, vm).AreSet() })
	return len(marked) > 1
}

// failoverClusters finds the VMs that answer for one address. Those of a project that have the marks and nothing else are a guess.
func failoverClusters(ctx context.Context, s *search) {
	marked := slices.DeleteFunc(slices.Clone(s.seekers), func(vm *fleet.VM) bool { return !s.marksOf(ctx, vm).AreSet() })
	for _, project := range keysOf(marked, projectOf) {
		failure := s.List(ctx, []fleet.Place{{Project: project}})
		isMarkedThere := func(vm *fleet.VM) bool { return vm.Project == project && slices.Contains(marked, vm) }
		s.noteUnread("the other nodes of its failover cluster", failure, isMarkedThere)
		nodes := slices.DeleteFunc(s.VMsOf(s.Known()), func(vm *fleet.VM) bool { return vm.Project != project || !s.marksOf(ctx, vm).AreSet() })
		s.add(ctx, s.byClusterAddress(nodes))
		s.guessCluster(ctx, project, nodes)
	}
}

// byClusterAddress goes by the VMs' own metadata, since a project's may list the addresses of several clusters.
// It names each set after its first member: an address is metadata, which no plan may hold.
func (s *search) byClusterAddress(nodes []*fleet.VM) (candidates []candidate) {
	byAddress := map[string][]fleet.Ref{}
	for _, vm := range nodes {
		for _, address := range vm.Cluster.Addresses {
			byAddress[address] = append(byAddress[address], vm.Ref)
		}
	}
	placeOf, covered := map[fleet.Ref]int{}, s.found.ByMember()
	for _, address := range slices.Sorted(maps.Keys(byAddress)) {
		members := byAddress[address]
		first := members[0]
		if at, isKnown := placeOf[first]; isKnown {
			candidates[at].Members = append(candidates[at].Members, members...)
		} else if !s.goOneAtATime(covered, members, plan.Shown) {
			placeOf[first] = len(candidates)
			candidates = append(candidates, shown(first.ZonePlace().Collection("clusters", first.Name), "failover cluster of "+first.Name, members))
		}
	}
	return candidates
}

func (s *search) guessCluster(ctx context.Context, project string, nodes []*fleet.VM) {
	covered := s.found.ByMember()
	var others []fleet.Ref
	for _, vm := range nodes {
		if !slices.ContainsFunc(covered[vm.Ref], func(set plan.PartnerSet) bool { return len(s.found[set.Name].Members) > 1 }) {
			others = append(others, vm.Ref)
		}
	}
	s.add(ctx, []candidate{guessed(fleet.Place{Project: project}.Collection("clusters", "wsfc"), "metadata of a failover cluster", others)})
}
