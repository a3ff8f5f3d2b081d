package core

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The rule for the names of resources.
var (
	NamePattern = regexp.MustCompile(`^[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?$`)
	ErrBadName  = errors.New("the name must match " + NamePattern.String())
)

const defaultZoneCount = 3

var standardZones = []string{
	"europe-west1-b", "europe-west4-a", "us-central1-a", "us-central1-b", "us-central1-c", "us-central1-f", "us-east1-b",
}

// Project is a project that exists.
type Project struct {
	ID, Number string
}

func (p *Project) Path() string { return "projects/" + p.ID }

// ByNumber rewrites one of the project's paths to name it by number.
func (p *Project) ByNumber(path string) string {
	return "projects/" + p.Number + strings.TrimPrefix(path, p.Path())
}

// ProjectNumber is the number that the simulator gives to a project ID.
func ProjectNumber(id string) string {
	return strconv.FormatUint(1e11+Hash(id)%9e11, 10)
}

// Location is one project's part of a zone, a region, the global scope or a
// place under "locations/". Each service keeps its own resources there.
type Location struct {
	Project *Project
	Name    string
	Path    string

	operations operationLog
}

func (l *Location) IsZone() bool { return strings.Contains(l.Path, "/zones/") }

func (l *Location) IsRegion() bool { return strings.Contains(l.Path, "/regions/") }

// RegionName is the region that a zone is in, and any other location's own name.
func (l *Location) RegionName() string {
	if l.IsZone() {
		return RegionOf(l.Name)
	}
	return l.Name
}

func RegionOf(zone string) string {
	return zone[:max(0, strings.LastIndex(zone, "-"))]
}

// FindProject takes an ID or a number. It returns nil if there is no such project.
func (s *Server) FindProject(id string) *Project { return s.projects[id] }

// Project, Zone, Region and Location create what they do not find. Empty names are the defaults.

func (s *Server) Project(id string) *Project {
	id = cmp.Or(id, s.defaultProject)
	p := s.projects[id]
	if p == nil {
		p = &Project{ID: id, Number: ProjectNumber(id)}
		s.projects[p.ID], s.projects[p.Number] = p, p
	}
	return p
}

func (s *Server) Zone(projectID, name string) *Location {
	name = cmp.Or(name, s.defaultZone)
	if i, known := slices.BinarySearch(s.zones, name); !known {
		s.zones = slices.Insert(s.zones, i, name)
	}
	return s.Location(projectID, "zones/"+name)
}

func (s *Server) Region(projectID, name string) *Location {
	return s.Location(projectID, "regions/"+cmp.Or(name, RegionOf(s.defaultZone)))
}

// Location takes what follows the project in a path, such as "global" or "locations/us-east1".
func (s *Server) Location(projectID, scope string) *Location {
	p := s.Project(projectID)
	path := p.Path() + "/" + scope
	if s.locations[path] == nil {
		s.locations[path] = &Location{Project: p, Name: scope[strings.Index(scope, "/")+1:], Path: path}
	}
	return s.locations[path]
}

func (s *Server) DefaultZone() string { return s.defaultZone }

// Zones lists the known zones in order. The caller must not change the list.
func (s *Server) Zones() []string { return s.zones }

func (s *Server) ZonesIn(region string) []string {
	return slices.DeleteFunc(slices.Clone(s.zones), func(zone string) bool { return RegionOf(zone) != region })
}

// ZonesOrDefault falls back on the region's first three zones.
func (s *Server) ZonesOrDefault(zones []string, region string) []string {
	if len(zones) > 0 {
		return slices.Clone(zones)
	}
	zones = s.ZonesIn(region)
	return zones[:min(len(zones), defaultZoneCount)]
}
