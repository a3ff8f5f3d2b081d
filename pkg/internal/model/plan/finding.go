package plan

import (
	"regexp"
	"slices"
)

// Severity says how much a finding matters.
type Severity string

// The severities. Consent turns a blocker into a warning.
const (
	Blocker Severity = "blocker"
	Warning Severity = "warning"
	Note    Severity = "note"
)

// Code is the stable name of a kind of finding.
type Code string

// The finding codes. docs/findings.md explains each.
const (
	NotFound          Code = "not-found"
	Drift             Code = "drift"
	Busy              Code = "busy"
	Suspended         Code = "suspended"
	ManagedGroup      Code = "managed-group"
	GKENode           Code = "gke-node"
	Preemptible       Code = "preemptible"
	PlacementPolicy   Code = "placement-policy"
	CannotRestart     Code = "cannot-restart"
	Permission        Code = "permission"
	NotLiveMigratable Code = "not-live-migratable"
	NameTaken         Code = "name-taken"
	SoleTenantLicense Code = "sole-tenant-license"
	OwnVM             Code = "own-vm"
	ServiceOwned      Code = "service-owned"

	LocalSSD          Code = "local-ssd"
	EphemeralIP       Code = "ephemeral-ip"
	MinCPUPlatform    Code = "min-cpu-platform"
	MaintenancePolicy Code = "maintenance-policy"
	Replaces          Code = "replace"
	Unchecked         Code = "unchecked"

	NoMatchingNode     Code = "no-matching-node"
	MachineType        Code = "machine-type"
	Accelerators       Code = "accelerators"
	MinNodeCPUs        Code = "min-node-cpus"
	OvercommitDisabled Code = "overcommit-disabled"
	GroupPolicy        Code = "group-policy"
	NoCapacity         Code = "no-capacity"

	TerraformManaged Code = "terraform-managed"
	InstanceSchedule Code = "instance-schedule"
	GracefulShutdown Code = "graceful-shutdown"
	Reservation      Code = "reservation"
	FitNotGuaranteed Code = "fit-not-guaranteed"
	WillAutoscale    Code = "will-autoscale"
	HASharedNode     Code = "ha-shared-node"
	HAPartnerStopped Code = "ha-partner-stopped"
	LivePossible     Code = "live-possible"
	LiveMove         Code = "live-move"
	SharedHosts      Code = "shared-hosts"
	ExcludesNothing  Code = "excludes-nothing"
	SideEffect       Code = "side-effect"
	MultiWriter      Code = "multi-writer-disk"
	HardStop         Code = "hard-stop"
	RunDuration      Code = "max-run-duration"

	NextHop           Code = "next-hop"
	InstanceGroup     Code = "instance-group"
	TerraformSiblings Code = "terraform-siblings"
	BetaSettings      Code = "beta-settings"
	HASpread          Code = "ha-spread"

	NewNodes          Code = "new-nodes"
	Quota             Code = "quota"
	PayAsYouGoLicense Code = "pay-as-you-go-license"
	BYOLPolicy        Code = "byol-policy"

	ServerChanged Code = "server-changed"
	NotOnNode     Code = "not-on-node"
	EmptyNode     Code = "empty-node"
	NoSpareNode   Code = "no-spare-node"
	KeepsNode     Code = "keeps-node"
	PinStays      Code = "pin-stays"
	DeletesNodes  Code = "deletes-nodes"
	LicenseMove   Code = "license-move"
)

// Finding is one thing that the user should know about a move.
type Finding struct {
	Code     Code     `json:"code"`
	Severity Severity `json:"severity"`
	Message  string   `json:"message"`
	Remedy   string   `json:"remedy,omitempty"`
}

// acceptance is how the remedy of a lifted blocker begins. A field would be plainer, but earlier releases refuse a plan
// with a field that they do not know, and their plans and journals have only these words.
var acceptance = regexp.MustCompile(`^Accepted with (--[a-z-]+(?:[ =][A-Za-z-]+)?)\.`)

// AcceptedWith gives the flag that made a warning of what would have been a blocker. It is empty for any other finding.
func (f Finding) AcceptedWith() string {
	match := acceptance.FindStringSubmatch(f.Remedy)
	if f.Severity != Warning || match == nil {
		return ""
	}
	return match[1]
}

// Findings are the findings about one resource.
type Findings []Finding

// Block reports whether any finding forbids the move.
func (fs Findings) Block() bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Severity == Blocker })
}

// Has reports whether any finding has the code.
func (fs Findings) Has(code Code) bool {
	return slices.ContainsFunc(fs, func(f Finding) bool { return f.Code == code })
}

// Blockers lists the distinct codes that forbid the move.
func (fs Findings) Blockers() []string {
	var codes []string
	for _, f := range fs {
		if f.Severity == Blocker && !slices.Contains(codes, string(f.Code)) {
			codes = append(codes, string(f.Code))
		}
	}
	return codes
}

// Check is what verify found of one item.
type Check struct {
	Whereabouts
	Findings Findings
	// Stranded is set for a VM that the run left down or unknown, and that is still not running.
	Stranded bool
}

// CheckOf is the check of an item that differs in one way, or with "" in none.
func CheckOf(name, difference string) Check {
	if difference == "" {
		return Check{}
	}
	return Check{Findings: Findings{{Code: Drift, Severity: Blocker, Message: name + " is not as asked: " + difference + "."}}}
}

// Differs reports whether the item is not as the run left it. A note is about what no run can hold still.
func (c Check) Differs() bool {
	return slices.ContainsFunc(c.Findings, func(f Finding) bool { return f.Severity != Note })
}
