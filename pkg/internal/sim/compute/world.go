package compute

// What a World's empty fields stand for.
const (
	DefaultMachineType = "n2-standard-4"
	DefaultNodeType    = "n2-node-80-640"

	defaultGPUType      = "nvidia-tesla-t4"
	defaultAddressQuota = 175
	defaultCPUQuota     = 50_000
	defaultDiskType     = "pd-balanced"
)

// Status is a VM's power state.
type Status string

// The statuses that the simulator gives by itself, and Suspended.
const (
	Provisioning Status = "PROVISIONING"
	Staging      Status = "STAGING"
	Running      Status = "RUNNING"
	PendingStop  Status = "PENDING_STOP"
	Stopping     Status = "STOPPING"
	Terminated   Status = "TERMINATED"
	Suspended    Status = "SUSPENDED"
)

// holdsHost reports whether a VM in this status takes room and keeps its ephemeral addresses.
func (s Status) holdsHost() bool {
	return s != Terminated && s != Suspended && s != "STOPPED"
}

// Maintenance is a VM's onHostMaintenance.
type Maintenance string

// The values of onHostMaintenance.
const (
	Migrate   Maintenance = "MIGRATE"
	Terminate Maintenance = "TERMINATE"
)

// Operator says how an Affinity compares a node's label with its values.
type Operator string

// The operators of an Affinity.
const (
	In    Operator = "IN"
	NotIn Operator = "NOT_IN"
)

// The labels that every node has.
const (
	GroupKey   = "compute.googleapis.com/node-group-name"
	NodeKey    = "compute.googleapis.com/node-name"
	ProjectKey = "compute.googleapis.com/project"
)

// Affinity is one entry of scheduling.nodeAffinities.
type Affinity struct {
	Key      string   `yaml:"key"`
	Operator Operator `yaml:"operator"`
	Values   []string `yaml:"values"`
}

// DiskKey says who holds the key of a VM's data disk.
type DiskKey string

// The kinds of disk key.
const (
	CustomerKey DiskKey = "customer"
	KMSKey      DiskKey = "kms"
)

// ExternalIP describes one interface's external address. A network tier may
// follow a slash, as in "ephemeral/STANDARD".
type ExternalIP string

// The kinds of external address.
const (
	Ephemeral ExternalIP = "ephemeral"
	Reserved  ExternalIP = "reserved"
	// ReservedInHost is reserved in the VM's HostProject.
	ReservedInHost ExternalIP = "reserved-in-host"
	NoExternalIP   ExternalIP = "none"
)

// VM describes an instance, or Count like ones named Name-1 to Name-Count.
type VM struct {
	Project     string            `yaml:"project"`
	Zone        string            `yaml:"zone"`
	Name        string            `yaml:"name"`
	Count       int               `yaml:"count"`
	MachineType string            `yaml:"machineType"`
	Status      Status            `yaml:"status"`
	Labels      map[string]string `yaml:"labels"`
	Tags        []string          `yaml:"tags"`
	Metadata    map[string]string `yaml:"metadata"`

	Guest Guest `yaml:"guest"`
	// CPUUse is nil for a VM of which Cloud Monitoring has no data.
	CPUUse *CPUUse `yaml:"cpuUse"`

	// NodeGroup and NodeProject are shorthand for affinities.
	NodeGroup   string `yaml:"nodeGroup"`
	NodeProject string `yaml:"nodeProject"`
	// Node is where the VM sits; best fit chooses if it is empty. A VM with a
	// Node and no affinities gets one for that node's group.
	Node        string     `yaml:"node"`
	Affinities  []Affinity `yaml:"affinities"`
	MinNodeCpus int        `yaml:"minNodeCpus"`
	// OnHostMaintenance defaults to Migrate, or to Terminate for a VM that cannot.
	OnHostMaintenance Maintenance `yaml:"onHostMaintenance"`
	MinCpuPlatform    string      `yaml:"minCpuPlatform"`

	// Scheduling and Extra are JSON merge patches for the scheduling block and
	// for the whole instance. They may hold fields that the API does not know.
	Scheduling map[string]any `yaml:"scheduling"`
	Extra      map[string]any `yaml:"extra"`

	// Beta has top-level fields that only the beta API shows. An update through v1 erases them.
	Beta map[string]any `yaml:"beta"`
	// HostProject owns the VM's networks, if they are a Shared VPC's.
	HostProject string       `yaml:"hostProject"`
	ExternalIPs []ExternalIP `yaml:"externalIPs"`
	// ExternalIPv6 gives the first interface such an address too: Ephemeral or Reserved.
	ExternalIPv6 ExternalIP `yaml:"externalIPv6"`
	LocalSSDs    int        `yaml:"localSSDs"`
	GPUs         int        `yaml:"gpus"`
	GPUType      string     `yaml:"gpuType"`
	DiskKey      DiskKey    `yaml:"diskKey"`
	// MultiWriter gives it a Hyperdisk that several VMs may write.
	MultiWriter bool         `yaml:"multiWriter"`
	SharedDisks []SharedDisk `yaml:"sharedDisks"`
	// DiskType is that of all its own persistent disks.
	DiskType string `yaml:"diskType"`
	// Confidential is a confidentialInstanceType, such as SEV or TDX.
	Confidential string `yaml:"confidential"`
	// Policies and Licenses name entries of the World.
	Policies []string `yaml:"policies"`
	Licenses []string `yaml:"licenses"`
	// ManagedBy names the VM's managed group, which is zonal unless the World
	// declares otherwise. AbandonedBy leaves only that group's metadata behind.
	ManagedBy   string `yaml:"managedBy"`
	AbandonedBy string `yaml:"abandonedBy"`
}

// GroupPolicy is a node group's maintenance policy.
type GroupPolicy string

// The maintenance policies of a node group.
const (
	DefaultPolicy      GroupPolicy = "DEFAULT"
	RestartInPlace     GroupPolicy = "RESTART_IN_PLACE"
	MigrateWithinGroup GroupPolicy = "MIGRATE_WITHIN_NODE_GROUP"
)

// Organization, in Group.SharedWith, shares the group with every project.
const Organization = "organization"

// Group describes a node group and its template. Its nodes are named Name-1 to Name-Nodes.
type Group struct {
	Project    string      `yaml:"project"`
	Zone       string      `yaml:"zone"`
	Name       string      `yaml:"name"`
	NodeType   string      `yaml:"nodeType"`
	Nodes      int         `yaml:"nodes"`
	Overcommit bool        `yaml:"overcommit"`
	Policy     GroupPolicy `yaml:"policy"`
	// MaxNodes, if set, turns the autoscaler on.
	MaxNodes int `yaml:"maxNodes"`
	// MinNodes is the autoscaler's minimum, which is Nodes unless it is set. OnlyScaleOut keeps it from removing any.
	MinNodes     *int `yaml:"minNodes"`
	OnlyScaleOut bool `yaml:"onlyScaleOut"`

	Labels     map[string]string `yaml:"labels"`
	SharedWith []string          `yaml:"sharedWith"`
	// GPUs and LocalSSDs are per node, and default to what the node type has built in.
	GPUs      int    `yaml:"gpus"`
	GPUType   string `yaml:"gpuType"`
	LocalSSDs int    `yaml:"localSSDs"`
	// FlexibleTemplate leaves the node type out of the template, so that only the nodes show it.
	FlexibleTemplate bool `yaml:"flexibleTemplate"`

	Maintenance []NodeMaintenance `yaml:"maintenance"`
}

// PolicyKind says what a resource policy does.
type PolicyKind string

// The kinds of resource policy.
const (
	PlacementPolicy PolicyKind = "placement"
	SchedulePolicy  PolicyKind = "schedule"
)

// Policy describes a resource policy.
type Policy struct {
	Project string     `yaml:"project"`
	Region  string     `yaml:"region"`
	Name    string     `yaml:"name"`
	Kind    PolicyKind `yaml:"kind"`
}

// License describes a licence that a boot disk can carry.
type License struct {
	Project         string `yaml:"project"`
	Name            string `yaml:"name"`
	SoleTenantOnly  bool   `yaml:"soleTenantOnly"`
	MultiTenantOnly bool   `yaml:"multiTenantOnly"`
}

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
	// Beta has properties that only the beta API shows.
	Beta map[string]any `yaml:"beta"`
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
