package sim

import "time"

// DefaultClusterVersion is what a Cluster's empty Version stands for.
const DefaultClusterVersion = "1.34.1-gke.1829001"

// Template describes an instance template. It is global unless Region is set.
type Template struct {
	Project        string `yaml:"project"`
	Region         string `yaml:"region"`
	Name           string `yaml:"name"`
	MachineType    string `yaml:"machineType"`
	NodeGroup      string `yaml:"nodeGroup"`
	MinNodeCpus    int    `yaml:"minNodeCpus"`
	MinCpuPlatform string `yaml:"minCpuPlatform"`
	// Properties is a JSON merge patch. It may hold fields that the API does not know.
	Properties map[string]any `yaml:"properties"`
}

// Shape is how a regional group spreads over its zones.
type Shape string

// The target shapes. Only AnySingleZone changes where the simulator puts members.
const (
	Even          Shape = "EVEN"
	Balanced      Shape = "BALANCED"
	AnyShape      Shape = "ANY"
	AnySingleZone Shape = "ANY_SINGLE_ZONE"
)

// ManagedGroup describes a managed instance group. It is regional if Region or Zones is set.
type ManagedGroup struct {
	Project string `yaml:"project"`
	Zone    string `yaml:"zone"`
	Region  string `yaml:"region"`
	Name    string `yaml:"name"`
	// Template names one of the World's, in the group's region or else global.
	// Without it the group gets a default one, named Name-template.
	Template string `yaml:"template"`
	// Size is how many members the group makes, named Name-1 to Name-Size. VMs
	// that are ManagedBy it come on top. Substitutes carry on the numbering.
	Size int `yaml:"size"`
	// Zones defaults to the region's first three.
	Zones []string `yaml:"zones"`
	// Shape defaults to Even, or to Balanced for a Flexible group.
	Shape Shape `yaml:"shape"`
	// UpdatePolicy is a JSON merge patch for the default, which is OPPORTUNISTIC.
	UpdatePolicy map[string]any `yaml:"updatePolicy"`
	// Stateful preserves the boot disk, and gives each member a per-instance config.
	Stateful bool `yaml:"stateful"`
	// PendingConfig leaves the first member's config UNAPPLIED. It implies Stateful.
	PendingConfig bool `yaml:"pendingConfig"`
	// CanaryTemplate is a second version, which one member has.
	CanaryTemplate string `yaml:"canaryTemplate"`
	// MaxReplicas, if set, gives the group an autoscaler of the same name.
	MaxReplicas int `yaml:"maxReplicas"`
	// Flexible gives the group an instance flexibility policy.
	Flexible bool `yaml:"flexible"`
	// Extra is a JSON merge patch for the whole group.
	Extra map[string]any `yaml:"extra"`
}

// Cluster describes a GKE cluster.
type Cluster struct {
	Project string `yaml:"project"`
	// Location is a zone or a region. It defaults to the World's zone.
	Location string `yaml:"location"`
	Name     string `yaml:"name"`
	// Zones defaults to the Location, or to a region's first three.
	Zones            []string `yaml:"zones"`
	Autopilot        bool     `yaml:"autopilot"`
	AutoProvisioning bool     `yaml:"autoProvisioning"`
	Version          string   `yaml:"version"`
	// Endpoint defaults to 127.0.0.1.
	Endpoint string `yaml:"endpoint"`
	// CACertificate is shown as given. The API's is base64 of PEM.
	CACertificate string `yaml:"caCertificate"`
	// BusyFor refuses writes for this long from the first, as during an upgrade.
	BusyFor time.Duration `yaml:"busyFor"`
	Pools   []Pool        `yaml:"pools"`
}

// Pool describes a node pool. Its counts are per zone.
type Pool struct {
	Name        string `yaml:"name"`
	MachineType string `yaml:"machineType"`
	// Size is the live size. It and InitialNodeCount default to each other.
	Size             int `yaml:"size"`
	InitialNodeCount int `yaml:"initialNodeCount"`
	// MaxNodes, if set, turns autoscaling on.
	MinNodes int `yaml:"minNodes"`
	MaxNodes int `yaml:"maxNodes"`
	// NodeGroup is shorthand for a soleTenantConfig.
	NodeGroup string `yaml:"nodeGroup"`
	// Extra is a JSON merge patch for the whole pool.
	Extra map[string]any `yaml:"extra"`
}
