package gce

import (
	"context"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file lists names alone, for shell completion. An empty location is every one, or for templates the global scope.

func within(scope, location string) bool {
	return location == "" || fleet.Link(scope).Name() == location
}

// NodeTypeNames lists the node types of a zone.
func (c *Client) NodeTypeNames(ctx context.Context, place fleet.Place) (names []string, err error) {
	err = eachPage(ctx, c, c.api.NodeTypes.AggregatedList(place.Project), func(page *compute.NodeTypeAggregatedList) {
		for scope, listed := range page.Items {
			for _, nodeType := range listed.NodeTypes {
				if within(scope, place.Location) {
					names = append(names, nodeType.Name)
				}
			}
		}
	})
	return names, err
}

// ManagedGroupNames lists the managed instance groups of a zone or region.
func (c *Client) ManagedGroupNames(ctx context.Context, place fleet.Place) (names []string, err error) {
	request := c.api.InstanceGroupManagers.AggregatedList(place.Project)
	err = eachPage(ctx, c, request, func(page *compute.InstanceGroupManagerAggregatedList) {
		for scope, listed := range page.Items {
			for _, group := range listed.InstanceGroupManagers {
				if within(scope, place.Location) {
					names = append(names, group.Name)
				}
			}
		}
	})
	return names, err
}

// TemplateNames lists the instance templates of a region.
func (c *Client) TemplateNames(ctx context.Context, place fleet.Place) (names []string, err error) {
	collect := func(page *compute.InstanceTemplateList) {
		for _, template := range page.Items {
			names = append(names, template.Name)
		}
	}
	if place.Location == "" {
		err = eachPage(ctx, c, c.api.InstanceTemplates.List(place.Project), collect)
	} else {
		err = eachPage(ctx, c, c.api.RegionInstanceTemplates.List(place.Project, place.Location), collect)
	}
	return names, err
}
