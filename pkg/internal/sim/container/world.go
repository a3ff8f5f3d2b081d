package container

import "time"

// DefaultClusterVersion is what a Cluster's empty Version stands for.
const DefaultClusterVersion = "1.34.1-gke.1829001"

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
	// Withdrawn versions are no longer offered in the cluster's location, although pools may have them.
	Withdrawn []string          `yaml:"withdrawn"`
	Labels    map[string]string `yaml:"labels"`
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
	// Beta has the fields of its config that only the beta API shows.
	Beta map[string]any `yaml:"beta"`
}
