package replicas

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// destination is a range of addresses in one network. Its routes stand in for each other, whatever their priorities.
type destination struct {
	network   fleet.Link
	addresses string
}

// nextHops finds the VMs that forward the traffic for one destination. The rule about next hops tells if the routes cannot be read.
func nextHops(ctx context.Context, s *search) {
	forwarders := slices.DeleteFunc(slices.Clone(s.seekers), func(vm *fleet.VM) bool { return !vm.Forwards })
	var projects []string
	for _, vm := range forwarders {
		projects = append(projects, vm.NetworkProjects()...)
	}
	inventory.ReadAll(ctx, s.Routes, projects, s.Cloud().Routes)
	routesTo := map[destination][]fleet.Route{}
	for _, project := range slices.Compact(slices.Sorted(slices.Values(projects))) {
		s.isIncomplete = s.isIncomplete || s.Routes[project].Err != nil
		for _, route := range s.Routes[project].Value {
			to := destination{route.Network.Path(), route.Destination}
			routesTo[to] = append(routesTo[to], route)
		}
	}
	isOurs := func(route fleet.Route) bool { return slices.ContainsFunc(forwarders, route.GoesThrough) }
	maps.DeleteFunc(routesTo, func(_ destination, routes []fleet.Route) bool {
		return len(routes) < 2 || !slices.ContainsFunc(routes, isOurs)
	})
	if len(routesTo) == 0 {
		return
	}
	s.readHopsByAddress(ctx, forwarders, projects)
	known := slices.DeleteFunc(slices.Collect(maps.Values(s.VMs)), func(vm *fleet.VM) bool { return !vm.Forwards })
	var candidates []candidate
	for to, routes := range routesTo {
		// A set's short name is what follows its last slash.
		name := to.network + "/destinations/" + fleet.Link(strings.ReplaceAll(to.addresses, "/", "_"))
		candidates = append(candidates, shown(name, "next hops for "+to.addresses+" in network "+to.network.Name(), hopsOf(routes, known)))
	}
	s.add(ctx, candidates)
}

// readHopsByAddress lists the projects that may have a next hop, since a route may give only its address.
func (s *search) readHopsByAddress(ctx context.Context, forwarders []*fleet.VM, networkProjects []string) {
	var subjects []plan.Subject
	for _, vm := range forwarders {
		subjects = append(subjects, *s.selected[vm.Ref])
	}
	var places []fleet.Place
	for _, project := range slices.Concat(keysOf(forwarders, projectOf), networkProjects, s.ProjectsSharingNodes(ctx, subjects)) {
		places = append(places, fleet.Place{Project: project})
	}
	s.noteUnread("which other VMs are next hops", s.List(ctx, places), func(vm *fleet.VM) bool { return vm.Forwards })
}

func hopsOf(routes []fleet.Route, forwarders []*fleet.VM) (hops []fleet.Ref) {
	for _, route := range routes {
		if route.NextHop.Name != "" {
			hops = append(hops, route.NextHop)
		} else if at := slices.IndexFunc(forwarders, route.GoesThrough); at >= 0 {
			hops = append(hops, forwarders[at].Ref)
		}
	}
	return hops
}
