// Package compute simulates Compute Engine. It owns VMs, sole-tenant nodes and
// the placement of VMs on them, guests, addresses, templates, managed groups
// and load balancers.
package compute

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

// World is what the service starts with.
type World struct {
	// AddressQuota limits the static addresses of each project and region.
	AddressQuota *int
	// CPUQuota limits the vCPUs of each project and region, by metric.
	CPUQuota        map[string]int
	VMs             []VM
	Groups          []Group
	Templates       []Template
	ManagedGroups   []ManagedGroup
	Policies        []Policy
	Licenses        []License
	Routes          []Route
	InstanceGroups  []InstanceGroup
	EndpointGroups  []EndpointGroup
	BackendServices []BackendService
	TargetPools     []TargetPool
	Commitments     []Commitment
	// ProjectMetadata is each project's commonInstanceMetadata.
	ProjectMetadata map[string]map[string]string
}

type object = jsondoc.Object

// Service is the simulated Compute Engine. The server's lock guards it.
type Service struct {
	core         *core.Server
	addressQuota int
	cpuQuota     map[string]int
	created      string
	lagClock     lagClock
	// worldIsBuilt tells the VMs that are made later from those that have long been running.
	worldIsBuilt bool

	locations map[*core.Location]*location
	instances map[string]*instance // by key
	guests    map[string]*guest    // by the key of the VM, which they outlive
	groups    map[string][]*group  // by zone, of every project
	licenses  map[string]License   // by path
	policies  map[string]Policy    // by path
	keyStates map[string]KeyState  // by version
	ips       addressBook
	// commitmentRegions may name regions of which no zone is known.
	commitmentRegions []string

	measuredByProject, measuredByKey map[string][]*MeasuredVM
	audit                            []AuditRecord
}

// New adds Compute Engine to a server, or says what is impossible about the world.
func New(server *core.Server, world World) (*Service, error) {
	s := &Service{
		core:         server,
		addressQuota: *cmp.Or(world.AddressQuota, new(defaultAddressQuota)),
		cpuQuota:     maps.Clone(world.CPUQuota),
		created:      Timestamp(server.Created),
		lagClock:     lagClock{now: server.Now},
		locations:    map[*core.Location]*location{},
		instances:    map[string]*instance{},
		guests:       map[string]*guest{},
		groups:       map[string][]*group{},
		licenses:     map[string]License{},
		keyStates:    map[string]KeyState{},
		policies:     map[string]Policy{},
		ips:          addressBook{holders: map[string]*instance{}, static: map[string]*address{}},

		measuredByProject: map[string][]*MeasuredVM{},
		measuredByKey:     map[string][]*MeasuredVM{},
	}
	server.Register(core.API{
		Name: "compute", Title: "Compute Engine", Root: "/compute/v1/", Routes: s.routes(),
		VMOf: s.vmOf, TenancyOf: s.tenancyOf,
	})
	s.serveBeta()
	if err := s.populate(world); err != nil {
		return nil, err
	}
	return s, nil
}

// FinishWorld ends the building of the world. A VM that is made afterwards has to boot.
func (s *Service) FinishWorld() { s.worldIsBuilt = true }

func (s *Service) populate(world World) error {
	for _, license := range append([]License{bootLicense}, world.Licenses...) {
		license.Project = s.core.Project(license.Project).ID
		s.licenses[license.path()] = license
	}
	for _, policy := range world.Policies {
		if err := core.OneOf("kind", policy.Kind, PlacementPolicy, SchedulePolicy); err != nil {
			return fmt.Errorf("policy %q: %w", policy.Name, err)
		}
		s.policies[s.region(policy.Project, policy.Region).policyPath(policy.Name)] = policy
	}
	for _, spec := range world.Templates {
		if err := s.AddTemplate(spec); err != nil {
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
		if err := s.addGroup("", spec); err != nil {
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
	for project, values := range world.ProjectMetadata {
		s.global(project).projectMetadata = maps.Clone(values)
	}
	for _, spec := range world.Commitments {
		if err := s.addCommitment(spec); err != nil {
			return fmt.Errorf("commitment %q: %w", spec.Name, err)
		}
	}
	return s.addTraffic(world)
}

// Link names Google's host whichever host was called, as the service's links do.
func Link(path string) string { return "https://www.googleapis.com/compute/v1/" + path }

func pathOf(url string) string { return url[max(0, strings.Index(url, "projects/")):] }

var pacific = time.FixedZone("", -8*60*60)

// Timestamp writes a time as Compute Engine does. The zero time is empty.
func Timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(pacific).Format("2006-01-02T15:04:05.000-07:00")
}

func serviceAccount(p *core.Project) string {
	return p.Number + "-compute@developer.gserviceaccount.com"
}

func invalidName(name string) *core.Refusal {
	return core.InvalidField("resource.name", name, "Must be a match of regex '(?:[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?)'")
}

func outputOnly(path string) error {
	return core.InvalidField("resource."+path, "", "The field is output only.")
}

func unschedulable(message string) *core.Refusal {
	return core.Refuse(http.StatusBadRequest, "badRequest", "INVALID_ARGUMENT", message)
}

var (
	errIncompatible = unschedulable("Instance could not be scheduled due to no matching node with property compatibility.")
	errNoNodes      = unschedulable("Instance could not be scheduled due to absence of sole-tenant nodes in specified project and zone.")

	errStaleFingerprint = core.Refuse(http.StatusPreconditionFailed, "conditionNotMet", "CONDITION_NOT_MET",
		"Supplied fingerprint does not match current instance fingerprint.")
)
