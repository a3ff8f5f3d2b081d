package sim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/soletenant/soletenant/pkg/internal/sim/compute"
	"github.com/soletenant/soletenant/pkg/internal/sim/container"
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/logging"
	"github.com/soletenant/soletenant/pkg/internal/sim/resourcemanager"
)

// What a World's empty Project and Zone stand for.
const (
	DefaultProject = "acme-prod"
	DefaultZone    = "us-central1-a"
)

// World describes what a Server starts with. The zero value is an empty project.
type World struct {
	Seed uint64 `yaml:"seed"`
	// Token, if set, is the only bearer token accepted.
	Token string `yaml:"token"`
	// Project and Zone are the defaults for everything below.
	Project string `yaml:"project"`
	Zone    string `yaml:"zone"`
	// Projects lists further projects that exist although nothing is in them.
	Projects []string `yaml:"projects"`
	// Folders place projects, which need not be listed above, in a hierarchy.
	Folders []resourcemanager.Folder `yaml:"folders"`
	// AddressQuota limits the static addresses of each project and region.
	AddressQuota *int `yaml:"addressQuota"`
	// CPUQuota limits their vCPUs, GPUs and local SSD, by a metric such as N2_CPUS. New nodes are held to it, and starts on shared hosts.
	CPUQuota map[string]int `yaml:"cpuQuota"`
	// PriceFactors multiply the prices of some regions.
	PriceFactors map[string]float64 `yaml:"priceFactors"`
	// ProjectMetadata is each project's commonInstanceMetadata.
	ProjectMetadata map[string]map[string]string `yaml:"projectMetadata"`
	// Buckets names the buckets of Cloud Storage, which start empty.
	Buckets []string `yaml:"buckets"`

	Timing          core.Timing              `yaml:"timing"`
	Behaviour       core.Behaviour           `yaml:"behaviour"`
	VMs             []compute.VM             `yaml:"vms"`
	Groups          []compute.Group          `yaml:"groups"`
	Templates       []compute.Template       `yaml:"templates"`
	Clusters        []container.Cluster      `yaml:"clusters"`
	ManagedGroups   []compute.ManagedGroup   `yaml:"managedGroups"`
	Policies        []compute.Policy         `yaml:"policies"`
	Licenses        []compute.License        `yaml:"licenses"`
	Routes          []compute.Route          `yaml:"routes"`
	InstanceGroups  []compute.InstanceGroup  `yaml:"instanceGroups"`
	EndpointGroups  []compute.EndpointGroup  `yaml:"endpointGroups"`
	BackendServices []compute.BackendService `yaml:"backendServices"`
	TargetPools     []compute.TargetPool     `yaml:"targetPools"`
	Commitments     []compute.Commitment     `yaml:"commitments"`
	History         []logging.Event          `yaml:"history"`
	Denied          []core.Denied            `yaml:"denied"`
	Faults          []core.Fault             `yaml:"faults"`
}

// ParseWorld reads a World from YAML or JSON, refusing unknown keys.
func ParseWorld(data []byte) (World, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	var world World
	if err := decoder.Decode(&world); err != nil && !errors.Is(err, io.EOF) {
		return World{}, fmt.Errorf("reading the world: %w", err)
	}
	return world, nil
}

func (w World) config() core.Config {
	return core.Config{
		Seed: w.Seed, Token: w.Token, Project: cmp.Or(w.Project, DefaultProject), Zone: cmp.Or(w.Zone, DefaultZone),
		Projects: w.Projects, Timing: w.Timing, Behaviour: w.Behaviour, Denied: w.Denied,
	}
}

func (w World) computeWorld() compute.World {
	return compute.World{
		AddressQuota: w.AddressQuota, CPUQuota: w.CPUQuota, VMs: w.VMs, Groups: w.Groups, Templates: w.Templates,
		ManagedGroups: w.ManagedGroups, Policies: w.Policies, Licenses: w.Licenses, Routes: w.Routes, InstanceGroups: w.InstanceGroups,
		EndpointGroups: w.EndpointGroups, BackendServices: w.BackendServices, TargetPools: w.TargetPools, ProjectMetadata: w.ProjectMetadata,
		Commitments: w.Commitments,
	}
}
