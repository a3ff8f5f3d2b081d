package sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Server is the simulated API. It serves paths under /compute/v1/ and, for
// GKE, /v1/. It is safe for concurrent use.
type Server struct {
	seed           uint64
	token          string
	defaultProject string
	defaultZone    string
	addressQuota   int
	timing         Timing
	behaviour      Behaviour
	denied         []Denied
	created        string

	mu sync.Mutex
	// now is the moment being simulated: a step's due time while it runs, else the clock.
	now      time.Time
	agenda   agenda
	serial   int
	lagClock lagClock

	projects  map[string]*project // by ID and by number
	zones     []string
	locations map[string]*location // by path
	instances map[string]*instance // by key
	groups    map[string][]*group  // by zone, of every project
	licenses  map[string]License   // by path
	policies  map[string]Policy    // by path
	ips       addressBook

	replays  map[string]*operation // by project and request id
	inFlight map[string]int        // by project, region and operation type
	faults   []*armedFault
	calls    []Call
	hook     func(Call, Phase)
}

type project struct {
	id, number string
}

// location is one project's part of a zone, a region, the global scope or a
// GKE location.
type location struct {
	project *project
	name    string
	path    string

	instances  []*instance
	disks      map[string]*instance
	groups     []*group
	templates  []*group
	addresses  []*address
	managers   map[string]*manager
	operations operationLog

	instanceTemplates []*instanceTemplate
	clusters          map[string]*cluster
}

var standardZones = []string{
	"europe-west1-b", "europe-west4-a", "us-central1-a", "us-central1-b", "us-central1-c", "us-central1-f", "us-east1-b",
}

// New builds a server, or says what is impossible about the world.
func New(world World) (*Server, error) {
	s := &Server{
		seed:           world.Seed,
		token:          world.Token,
		defaultProject: cmp.Or(world.Project, DefaultProject),
		defaultZone:    cmp.Or(world.Zone, DefaultZone),
		addressQuota:   *cmp.Or(world.AddressQuota, new(defaultAddressQuota)),
		timing:         world.Timing,
		behaviour:      world.Behaviour,
		denied:         slices.Clone(world.Denied),
		now:            time.Now(),
		projects:       map[string]*project{},
		zones:          slices.Clone(standardZones),
		locations:      map[string]*location{},
		instances:      map[string]*instance{},
		groups:         map[string][]*group{},
		licenses:       map[string]License{},
		policies:       map[string]Policy{},
		ips:            addressBook{holders: map[string]*instance{}, static: map[string]*address{}},
		replays:        map[string]*operation{},
		inFlight:       map[string]int{},
	}
	s.lagClock.now = &s.now
	s.created = timestamp(s.now.AddDate(0, -1, 0))
	if err := oneOf("weighing", s.behaviour.Weighing, "", WeighCPU, WeighMemory, WeighSum); err != nil {
		return nil, err
	}
	for _, id := range append([]string{s.defaultProject}, world.Projects...) {
		s.zone(id, s.defaultZone)
	}
	for _, zone := range s.behaviour.Unreachable {
		s.zone(s.defaultProject, zone)
	}
	if err := s.populate(world); err != nil {
		return nil, err
	}
	if s.behaviour.ReadLag > 0 {
		s.SetReadLag(s.behaviour.ReadLag)
	}
	return s, nil
}

func (s *Server) populate(world World) error {
	for _, license := range append([]License{bootLicense}, world.Licenses...) {
		license.Project = s.project(license.Project).id
		s.licenses[license.path()] = license
	}
	for _, policy := range world.Policies {
		if err := oneOf("kind", policy.Kind, PlacementPolicy, SchedulePolicy); err != nil {
			return fmt.Errorf("policy %q: %w", policy.Name, err)
		}
		s.policies[s.region(policy.Project, policy.Region).policyPath(policy.Name)] = policy
	}
	for _, spec := range world.Templates {
		if _, err := s.addInstanceTemplate(spec); err != nil {
			return fmt.Errorf("template %q: %w", spec.Name, err)
		}
	}
	managers := make([]*manager, len(world.ManagedGroups))
	for i, spec := range world.ManagedGroups {
		var err error
		if managers[i], err = s.addManager(spec); err != nil {
			return fmt.Errorf("managed group %q: %w", spec.Name, err)
		}
	}
	for _, spec := range world.Groups {
		if err := s.addGroup(spec); err != nil {
			return fmt.Errorf("node group %q: %w", spec.Name, err)
		}
	}
	// VMs that name their node go first, or best fit could give their room away.
	for _, seated := range []bool{true, false} {
		for _, spec := range world.VMs {
			if (spec.Node != "") != seated {
				continue
			}
			if err := s.addVMs(spec); err != nil {
				return err
			}
		}
	}
	for _, m := range managers {
		if err := s.fill(m); err != nil {
			return fmt.Errorf("managed group %q: %w", m.name, err)
		}
	}
	for _, spec := range world.Clusters {
		if err := s.addCluster(spec); err != nil {
			return fmt.Errorf("cluster %q: %w", spec.Name, err)
		}
	}
	for _, fault := range world.Faults {
		if err := s.AddFault(fault); err != nil {
			return err
		}
	}
	return nil
}

func oneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s %q is not one of %q", field, value, allowed)
}

// lock takes the mutex and brings the state up to the present.
func (s *Server) lock() {
	s.mu.Lock()
	s.advance(time.Now())
}

// project, zone and region create what they do not find; empty names are the defaults.

func (s *Server) project(id string) *project {
	id = cmp.Or(id, s.defaultProject)
	p := s.projects[id]
	if p == nil {
		p = &project{id: id, number: ProjectNumber(id)}
		s.projects[p.id], s.projects[p.number] = p, p
	}
	return p
}

func (s *Server) zone(projectID, name string) *location {
	name = cmp.Or(name, s.defaultZone)
	if i, known := slices.BinarySearch(s.zones, name); !known {
		s.zones = slices.Insert(s.zones, i, name)
	}
	return s.location(projectID, "zones/"+name)
}

func (s *Server) region(projectID, name string) *location {
	return s.location(projectID, "regions/"+cmp.Or(name, regionOf(s.defaultZone)))
}

func (s *Server) regionAround(zone *location) *location {
	return s.region(zone.project.id, regionOf(zone.name))
}

func (s *Server) global(projectID string) *location { return s.location(projectID, "global") }

func (s *Server) gkeLocation(projectID, name string) *location {
	return s.location(projectID, "locations/"+name)
}

// lookUp returns the first thing that pick finds, in the order of the locations' paths.
func lookUp[T any](s *Server, pick func(*location) *T) *T {
	for _, path := range slices.Sorted(maps.Keys(s.locations)) {
		if found := pick(s.locations[path]); found != nil {
			return found
		}
	}
	return nil
}

func (s *Server) location(projectID, scope string) *location {
	p := s.project(projectID)
	path := p.path() + "/" + scope
	if s.locations[path] == nil {
		s.locations[path] = &location{
			project: p, name: scope[strings.Index(scope, "/")+1:], path: path,
			disks: map[string]*instance{}, managers: map[string]*manager{}, clusters: map[string]*cluster{},
		}
	}
	return s.locations[path]
}

func (p *project) path() string { return "projects/" + p.id }

func (p *project) serviceAccount() string {
	return p.number + "-compute@developer.gserviceaccount.com"
}

func (l *location) isZone() bool { return strings.Contains(l.path, "/zones/") }

func (l *location) isRegion() bool { return strings.Contains(l.path, "/regions/") }

// regionName is the region that a zone is in, and any other location's own name.
func (l *location) regionName() string {
	if l.isZone() {
		return regionOf(l.name)
	}
	return l.name
}

// byNumber rewrites one of the project's paths to name it by number.
func (p *project) byNumber(path string) string {
	return "projects/" + p.number + strings.TrimPrefix(path, p.path())
}

func (l *location) policyPath(name string) string { return l.path + "/resourcePolicies/" + name }

// ProjectNumber is the number that the simulator gives to a project ID.
func ProjectNumber(id string) string {
	return strconv.FormatUint(1e11+hash(id)%9e11, 10)
}

func regionOf(zone string) string {
	return zone[:max(0, strings.LastIndex(zone, "-"))]
}

// Links name Google's host whichever host was called, as the service's do.
func link(path string) string { return "https://www.googleapis.com/compute/v1/" + path }

func pathOf(url string) string { return url[max(0, strings.Index(url, "projects/")):] }

var pacific = time.FixedZone("", -8*60*60)

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(pacific).Format("2006-01-02T15:04:05.000-07:00")
}

func hash(subject string) uint64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(subject))
	return h.Sum64()
}

// draw is a random number that depends only on the seed and its arguments, so
// that the order in which requests arrive does not change it.
func (s *Server) draw(subject string, n int) uint64 {
	return rand.NewPCG(s.seed^hash(subject), uint64(n)).Uint64()
}

func (s *Server) idOf(path string) uint64 { return s.draw(path, 0)>>1 | 1 }

func (s *Server) nextSerial() int {
	s.serial++
	return s.serial
}
