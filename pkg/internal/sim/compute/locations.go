package compute

import (
	"maps"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

// location holds Compute Engine's resources in one project's zone, region or global scope.
type location struct {
	*core.Location

	instances []*instance
	disks     map[string]*instance
	groups    []*group
	templates []*group
	addresses []*address
	managers  map[string]*manager

	instanceTemplates []*instanceTemplate
	networkRoutes     []*networkRoute
	unmanagedGroups   []*instanceGroup
	endpointGroups    []*endpointGroup
	backendServices   []*backendService
	targetPools       []*targetPool
	healthChecks      []*healthCheck
	poolChecks        []*healthCheck
	commitments       []*computeapi.Commitment
	// sharedDisks has the keys of the VMs that have named each disk.
	sharedDisks map[string][]string
	// projectMetadata belongs to the global scope.
	projectMetadata map[string]string
}

func (s *Service) at(place *core.Location) *location {
	if s.locations[place] == nil {
		s.locations[place] = &location{
			Location: place, disks: map[string]*instance{}, sharedDisks: map[string][]string{}, managers: map[string]*manager{},
		}
	}
	return s.locations[place]
}

func (s *Service) placeOf(r *core.Request) *location { return s.at(r.Place) }

// zone, region and global create what they do not find. Empty names are the defaults.

func (s *Service) zone(projectID, name string) *location { return s.at(s.core.Zone(projectID, name)) }

func (s *Service) region(projectID, name string) *location {
	return s.at(s.core.Region(projectID, name))
}

func (s *Service) global(projectID string) *location {
	return s.at(s.core.Location(projectID, "global"))
}

func (s *Service) regionAround(zone *location) *location {
	return s.region(zone.Project.ID, core.RegionOf(zone.Name))
}

// scope takes the name of a zone or a region, or "global".
func (s *Service) scope(projectID, name string) *location {
	return s.at(s.core.Location(projectID, scopeOf(s, name)))
}

// regionNames is sorted.
func (s *Service) regionNames() []string {
	var regions []string
	for _, zone := range s.core.Zones() {
		regions = append(regions, core.RegionOf(zone))
	}
	return sortedSet(regions)
}

func sortedSet(lists ...[]string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// links gives a resource's zone and region fields, of which at most one is set.
func (l *location) links() (zone, region string) {
	switch {
	case l.IsZone():
		return Link(l.Path), ""
	case l.IsRegion():
		return "", Link(l.Path)
	}
	return "", ""
}

func (l *location) policyPath(name string) string { return l.Path + "/resourcePolicies/" + name }

// lookUp returns the first thing that pick finds, in the order of the locations' paths.
func lookUp[T any](s *Service, pick func(*location) *T) *T {
	path := func(l *location) string { return l.Path }
	for _, l := range core.SortBy(path, slices.Collect(maps.Values(s.locations))) {
		if found := pick(l); found != nil {
			return found
		}
	}
	return nil
}
