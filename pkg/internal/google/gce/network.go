package gce

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads what sends traffic to VMs: routes and instance groups.

// Routes lists the routes of a project's networks whose next hop may be a VM.
func (c *Client) Routes(ctx context.Context, project string) (routes []fleet.Route, err error) {
	err = eachPage(ctx, c, c.api.Routes.List(project), func(page *compute.RouteList) {
		for _, in := range page.Items {
			if in.NextHopInstance == "" && in.NextHopIp == "" {
				continue
			}
			nextHop := fleet.Link(in.NextHopInstance).Ref()
			nextHop.Project = cmp.Or(nextHop.Project, project)
			routes = append(routes, fleet.Route{
				Name: in.Name, Network: fleet.Link(in.Network), NextHop: nextHop, NextHopIP: in.NextHopIp, Destination: in.DestRange,
			})
		}
	})
	return routes, err
}

// InstanceGroups lists a zone's instance groups, managed ones included, with their members.
func (c *Client) InstanceGroups(ctx context.Context, zone fleet.Place) ([]fleet.InstanceGroup, error) {
	var groups []fleet.InstanceGroup
	err := eachPage(ctx, c, c.api.InstanceGroups.List(zone.Project, zone.Location), func(page *compute.InstanceGroupList) {
		for _, in := range page.Items {
			groups = append(groups, fleet.InstanceGroup{Name: in.Name})
		}
	})
	if err != nil {
		return nil, fleet.UnlessNotFound(err)
	}
	// One list tells of every membership in the zone, but a custom role may not allow it.
	const handful = 8
	if len(groups) > handful {
		if all, err := c.memberships(ctx, zone); err == nil {
			return all, nil
		}
	}
	for i := range groups {
		if groups[i].Members, err = c.groupMembers(ctx, zone, groups[i].Name); err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func vmIn(zone fleet.Place, link string) fleet.Ref {
	return fleet.Ref{Project: zone.Project, Zone: zone.Location, Name: fleet.Link(link).Name()}
}

func (c *Client) groupMembers(ctx context.Context, zone fleet.Place, group string) (members []fleet.Ref, err error) {
	all := &compute.InstanceGroupsListInstancesRequest{InstanceState: "ALL"}
	request := c.api.InstanceGroups.ListInstances(zone.Project, zone.Location, group, all)
	err = eachPage(ctx, c, request, func(page *compute.InstanceGroupsListInstances) {
		for _, in := range page.Items {
			members = append(members, vmIn(zone, in.Instance))
		}
	})
	return members, fleet.UnlessNotFound(err)
}

func (c *Client) memberships(ctx context.Context, zone fleet.Place) (groups []fleet.InstanceGroup, err error) {
	const everyVM = "-"
	members := map[string][]fleet.Ref{}
	err = eachPage(ctx, c, c.api.Instances.ListReferrers(zone.Project, zone.Location, everyVM), func(page *compute.InstanceListReferrers) {
		for _, in := range page.Items {
			if referrer := fleet.Link(in.Referrer); referrer.Part("instanceGroups") != "" && referrer.Part("zones") != "" {
				members[referrer.Name()] = append(members[referrer.Name()], vmIn(zone, in.Target))
			}
		}
	})
	for name, refs := range members {
		groups = append(groups, fleet.InstanceGroup{Name: name, Members: refs})
	}
	slices.SortFunc(groups, func(a, b fleet.InstanceGroup) int { return cmp.Compare(a.Name, b.Name) })
	return groups, err
}
