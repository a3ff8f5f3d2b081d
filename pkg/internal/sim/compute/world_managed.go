package compute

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
