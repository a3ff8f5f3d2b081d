package replicas

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file finds the VMs that share traffic: backend services, target pools and unmanaged instance groups.

// backendServices makes one set of all the backends of a service, since a group cannot span zones.
func backendServices(ctx context.Context, s *search) {
	var services []fleet.BackendService
	projects := keysOf(s.seekers, projectOf)
	lists := inventory.ReadEach(ctx, projects, s.Cloud().BackendServices)
	for _, project := range projects {
		s.noteUnread("the backend services of project "+project, lists[project].Err, inProject(project))
		services = append(services, lists[project].Value...)
	}
	members := s.readBackends(ctx, services)
	var candidates []candidate
	for _, service := range services {
		c := shown(service.Link, "backend service "+service.Link.Name(), nil)
		c.mayBeAlone, c.FailsOver, c.Leader = true, service.HasLeader, service.Leader
		for _, group := range service.Groups {
			s.backends[group], c.Members = true, append(c.Members, members[group].Value...)
			if len(members[group].Value) > 0 && !service.HasLeader {
				c.Probes = append(c.Probes, fleet.Probe{Service: service.Link, Target: group, Check: service.HealthCheck})
			}
		}
		candidates = append(candidates, c)
	}
	s.add(ctx, candidates)
}

// readBackends reads the groups that could have a selected VM, and then the other groups of the services that do.
func (s *search) readBackends(ctx context.Context, services []fleet.BackendService) map[fleet.Link]fleet.Reading[[]fleet.Ref] {
	members, zones := map[fleet.Link]fleet.Reading[[]fleet.Ref]{}, keysOf(s.seekers, (*fleet.VM).ZonePlace)
	// A zone's instance groups are all needed anyway, and take few calls together.
	inventory.ReadAll(ctx, s.InstanceGroups, zones, s.Cloud().InstanceGroups)
	for _, zone := range zones {
		for _, group := range s.InstanceGroups[zone].Value {
			members[zone.Collection("instanceGroups", group.Name)] = fleet.Reading[[]fleet.Ref]{Value: group.Members}
		}
	}
	var nearby, others []fleet.Link
	for _, service := range services {
		for _, group := range service.Groups {
			if _, isNearby := s.InstanceGroups[gce.ScopeOf(group)]; isNearby {
				nearby = append(nearby, group)
			}
		}
	}
	inventory.ReadAll(ctx, members, nearby, s.Cloud().BackendMembers)
	for _, service := range services {
		if slices.ContainsFunc(service.Groups, func(group fleet.Link) bool { return slices.ContainsFunc(members[group].Value, s.isSeeker) }) {
			others = append(others, service.Groups...)
		}
	}
	inventory.ReadAll(ctx, members, others, s.Cloud().BackendMembers)
	// One failure speaks for a project, which may have a thousand groups.
	hasFailed := map[string]bool{}
	for _, group := range slices.Concat(nearby, others) {
		if project := group.Part("projects"); members[group].Err != nil && !hasFailed[project] {
			hasFailed[project] = true
			s.noteUnread("the members of every backend in project "+project, members[group].Err, inProject(project))
		}
	}
	return members
}

// targetPools counts a pool's backup as part of it.
func targetPools(ctx context.Context, s *search) {
	var candidates []candidate
	projects := keysOf(s.seekers, projectOf)
	lists := inventory.ReadEach(ctx, projects, s.Cloud().TargetPools)
	for _, project := range projects {
		s.noteUnread("the target pools of project "+project, lists[project].Err, inProject(project))
		byLink, isBackup := map[fleet.Link]fleet.TargetPool{}, map[fleet.Link]bool{}
		for _, pool := range lists[project].Value {
			byLink[pool.Link], isBackup[pool.Backup] = pool, true
		}
		for _, pool := range lists[project].Value {
			if isBackup[pool.Link] && pool.Backup == "" {
				continue
			}
			c := shown(pool.Link, "target pool "+pool.Link.Name(), nil)
			c.mayBeAlone = true
			for _, part := range []fleet.TargetPool{pool, byLink[pool.Backup]} {
				c.Members, c.Probes = append(c.Members, part.Members...), append(c.Probes, probesOf(part)...)
			}
			candidates = append(candidates, c)
		}
	}
	s.add(ctx, candidates)
}

// probesOf has one for each member, since a pool tells of one VM at a time. A pool with no health check has nothing to tell.
func probesOf(pool fleet.TargetPool) (probes []fleet.Probe) {
	if pool.HealthCheck == "" {
		return nil
	}
	for _, member := range pool.Members {
		probes = append(probes, fleet.Probe{Service: pool.Link, Target: member.InstanceLink(), Check: pool.HealthCheck})
	}
	return probes
}

// instanceGroups finds those that no backend service covers. A managed group has no seeker among its members.
func instanceGroups(ctx context.Context, s *search) {
	var candidates []candidate
	for _, zone := range keysOf(s.seekers, (*fleet.VM).ZonePlace) {
		listed := s.InstanceGroups[zone]
		s.noteUnread("the instance groups of "+zone.Location, listed.Err, func(vm *fleet.VM) bool { return vm.ZonePlace() == zone })
		for _, group := range listed.Value {
			if link := zone.Collection("instanceGroups", group.Name); !s.backends[link] {
				c := shown(link, "instance group "+group.Name, group.Members)
				c.mayBeAlone = true
				candidates = append(candidates, c)
			}
		}
	}
	s.add(ctx, candidates)
}
