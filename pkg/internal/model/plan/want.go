package plan

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Method is how the user wants VMs moved.
type Method string

// The methods. Empty means MethodRestart.
const (
	MethodRestart Method = "restart"
	MethodLive    Method = "live"
	MethodAuto    Method = "auto"
)

// AddressChoice is what to do with an ephemeral external address.
type AddressChoice string

// The values of --ephemeral-ip.
const (
	Release AddressChoice = "release"
	Promote AddressChoice = "promote"
)

// Consent holds the losses that the user has accepted, one field per risk.
type Consent struct {
	DiscardLocalSSD     *bool         `json:"discardLocalSsd,omitempty"`
	EphemeralIP         AddressChoice `json:"ephemeralIp,omitempty"`
	ClearMinCPUPlatform bool          `json:"clearMinCpuPlatform,omitempty"`
	AllowReplace        bool          `json:"allowReplace,omitempty"`
	AllowUnchecked      bool          `json:"allowUnchecked,omitempty"`
	// IgnoreStoppedVMs gives away room that is kept for later starts.
	IgnoreStoppedVMs bool `json:"ignoreStoppedVms,omitempty"`
	// AllowLicenseMove lets a licence that is counted by cores lose its servers.
	AllowLicenseMove bool `json:"allowLicenseMove,omitempty"`
	// AllowStop lists the findings, of those in StopCodes, in spite of which a VM may be stopped.
	AllowStop []diag.Code `json:"allowStop,omitempty"`
}

// StopCodes are the values of --allow-stop.
var StopCodes = []diag.Code{diag.OwnVM, diag.ServiceOwned, diag.ServiceOutage}

// AllowsStop reports whether the user has accepted the finding.
func (c Consent) AllowsStop(code diag.Code) bool { return slices.Contains(c.AllowStop, code) }

// Plus adds what apply and resume can be given on top of a plan's consent.
func (c Consent) Plus(later Consent) Consent {
	c.AllowUnchecked = c.AllowUnchecked || later.AllowUnchecked
	c.IgnoreStoppedVMs = c.IgnoreStoppedVMs || later.IgnoreStoppedVMs
	c.AllowStop = slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.AllowStop, later.AllowStop))))
	return c
}

// ForShown keeps the consent to stop, to take room kept for later starts and to move a licence only where the findings
// showed what it was for.
func (c Consent) ForShown(findings diag.Findings) Consent {
	// Earlier releases only warned of this, so there the approval of the plan was the consent.
	c.AllowLicenseMove = slices.ContainsFunc(findings, func(f diag.Finding) bool {
		return f.Severity == diag.Warning && (f.Code == diag.BYOLPolicy || f.Code == diag.LicenseMove)
	})
	c.IgnoreStoppedVMs = c.IgnoreStoppedVMs && findings.Has(diag.NoCapacity)
	c.AllowStop = slices.DeleteFunc(slices.Clone(c.AllowStop), func(code diag.Code) bool { return !findings.Has(code) })
	return c
}

// Minimum is a request about minNodeCpus. The zero value keeps the VM's own.
type Minimum struct {
	CPUs  int  `json:"cpus,omitempty"`
	Half  bool `json:"half,omitempty"`
	Clear bool `json:"clear,omitempty"`
	// Measured has the planner fill in CPUs or Clear, from the VM's use.
	Measured bool `json:"measured,omitempty"`
}

// Overcommits reports whether a minimum is asked for, rather than kept or cleared.
func (m Minimum) Overcommits() bool { return m.Half || m.CPUs > 0 }

// Destination is where a VM should go. At most one field is set; none keeps
// the VM's affinities.
type Destination struct {
	NodeGroups  []string         `json:"nodeGroups,omitempty"`
	Node        string           `json:"node,omitempty"`
	Affinities  fleet.Affinities `json:"nodeAffinities,omitempty"`
	SharedHosts bool             `json:"sharedHosts,omitempty"`
}

// IsSet reports whether a destination was given.
func (d Destination) IsSet() bool {
	return len(d.NodeGroups) > 0 || d.Node != "" || len(d.Affinities) > 0 || d.SharedHosts
}

// Conversion is a request for another machine type. At most one field is set; none keeps the VM's own.
type Conversion struct {
	MachineSeries string `json:"machineSeries,omitempty"`
	MachineType   string `json:"machineType,omitempty"`
}

// Want is what the user asked for one VM.
type Want struct {
	Destination
	Conversion
	NodeProject string            `json:"nodeProject,omitempty"`
	Minimum     Minimum           `json:"minimum,omitzero"`
	Maintenance fleet.Maintenance `json:"maintenancePolicy,omitempty"`
	Method      Method            `json:"method,omitempty"`
	// OwnLicense is one that the user has declared, since Google cannot see it.
	OwnLicense catalog.CoreLicense `json:"ownLicense,omitempty"`
	// TerminatesForLicense is set if Maintenance was not given, and follows from the policy of the licences' groups.
	TerminatesForLicense bool `json:"terminatesForLicense,omitempty"`
	// Spread keeps guessed partners apart too, and NoSpread lets any partners share a node.
	Spread   bool `json:"haSpread,omitempty"`
	NoSpread bool `json:"noHaSpread,omitempty"`
	Consent
}

// KeepsApart reports whether the request holds a VM to the set's limit on a node.
func (w Want) KeepsApart(set PartnerSet) bool {
	return !w.NoSpread && (w.Spread || set.Kind != Guessed)
}

// HasTarget reports whether the request changes anything.
func (w Want) HasTarget() bool {
	return w.IsSet() || w.Minimum != Minimum{} || w.Conversion != Conversion{}
}

// Apply returns the settings that the request gives a VM of the project, apart from any new type. machine is the size that it will have.
func (w Want) Apply(settings fleet.Settings, project string, machine fleet.Machine) fleet.Settings {
	settings.Type = ""
	switch {
	case w.SharedHosts:
		settings.Affinities, settings.MinNodeCPUs = nil, 0
	case len(w.NodeGroups) > 0:
		settings.Affinities = fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: w.NodeGroups}}
	case w.Node != "":
		settings.Affinities = fleet.Affinities{{Key: fleet.KeyNode, Operator: fleet.In, Values: []string{w.Node}}}
	case len(w.Affinities) > 0:
		settings.Affinities = w.Affinities
	}
	if w.IsSet() && settings.SoleTenant() && w.NodeProject != "" && w.NodeProject != project && !settings.Affinities.Mentions(fleet.KeyProject) {
		settings.Affinities = append(slices.Clip(settings.Affinities), fleet.Affinity{Key: fleet.KeyProject, Operator: fleet.In, Values: []string{w.NodeProject}})
	}
	switch {
	case w.Minimum.Clear:
		settings.MinNodeCPUs = 0
	case w.Minimum.Half:
		settings.MinNodeCPUs = machine.LowestMinimum()
	case w.Minimum.CPUs > 0:
		settings.MinNodeCPUs = w.Minimum.CPUs
	}
	if w.Maintenance != "" {
		settings.Maintenance = w.Maintenance
	}
	if w.ClearMinCPUPlatform && settings.SoleTenant() {
		settings.MinCPUPlatform = ""
	}
	return settings
}
