package plan

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Sizing is what `size` has found. All but the Options describe the option that is advised.
type Sizing struct {
	NodeGroups []SizedGroup   `json:"nodeGroups"`
	LeftOut    []LeftOut      `json:"leftOut,omitempty"`
	Cost       *Cost          `json:"cost"`
	Options    []SizingOption `json:"ways"`
	// LicensePolicies compares the policies for the groups of licences that are counted by cores, if there are any.
	LicensePolicies []LicensePolicyOption `json:"byolPolicies,omitempty"`
	// ManagedGroups are counted in all the figures, and move by commands of their own.
	ManagedGroups []SizedManagedGroup `json:"managedGroups,omitempty"`
	// Command carries out the advice. It is nil if that moves no VM.
	Command diag.Command `json:"-"`
	// Remarks are about that command.
	Remarks []string `json:"remarks,omitempty"`
	// Consents are those that the command lacks, and asks for at a terminal.
	Consents []NeededConsent `json:"consents,omitempty"`
	// Loads is the use that the new nodes are expected to get.
	Loads []NodeLoad `json:"-"`
}

// NeededConsent is a flag without which some VMs would not move.
type NeededConsent struct {
	Flag string      `json:"flag"`
	VMs  []fleet.Ref `json:"instances"`
}

// Advised is the one option that is advised.
func (s *Sizing) Advised() SizingOption {
	return s.Options[slices.IndexFunc(s.Options, func(option SizingOption) bool { return option.Advised })]
}

// OptionName says what an option does to the VMs.
type OptionName string

const (
	AsTheyAre      OptionName = "as-they-are"
	Converted      OptionName = "folded"
	WithOvercommit OptionName = "overcommit"
	AsMeasured     OptionName = "measured"
)

// SizingOption is one way to put the VMs on new nodes, as a plan would buy them.
type SizingOption struct {
	Name        OptionName `json:"way"`
	Description string     `json:"description"`
	VMs         int        `json:"vms"`
	Nodes       int        `json:"nodes"`
	Cost        *Cost      `json:"cost"`
	Advised     bool       `json:"advised"`
	// Flags are those that ask migrate for this option, beyond what size was given.
	Flags []string `json:"flags,omitempty"`
	// Purchase has those, with the flags that name and buy the groups. Conversions describes each change of a VM's type.
	Purchase    []string `json:"-"`
	Conversions []string `json:"-"`
}

// SizedGroup is one node group that the advice buys. Every count includes the holdback.
type SizedGroup struct {
	fleet.Ref
	Series     string `json:"series"`
	NodeType   string `json:"nodeType"`
	Nodes      int    `json:"nodes"`
	LowerBound int    `json:"lowerBound"`
	Holdback   int    `json:"holdback"`
	Overcommit bool   `json:"overcommit"`
	// These are the group's nodes in the options without overcommit and with it. Each is absent if that has no such group.
	NodesWithoutOvercommit int `json:"nodesWithoutOvercommit,omitempty"`
	NodesWithOvercommit    int `json:"nodesWithOvercommit,omitempty"`
	// PhysicalCores is absent for a node type that Google's table does not have.
	PhysicalCores int `json:"physicalCores,omitempty"`
	VMs           int `json:"vms"`
	// ForLicenses is set if licences of the user's own have to cover those cores.
	ForLicenses bool              `json:"forLicenses,omitempty"`
	Policy      fleet.GroupPolicy `json:"maintenancePolicy"`
	// Partners is how many sides its zone needs to keep partners apart; absent if there are none.
	Partners int `json:"partnersApart,omitempty"`
	// Commands create the group with gcloud, after those of the groups before it.
	Commands []string `json:"commands"`
}

// LeftOut is a VM that the advice does not move.
type LeftOut struct {
	fleet.Ref
	// Code is that of the finding which blocks its move.
	Code   diag.Code `json:"code"`
	Reason string    `json:"reason"`
}

// LicensePolicyOption is the groups of those licences under one policy that keeps their servers.
type LicensePolicyOption struct {
	Policy fleet.GroupPolicy `json:"maintenancePolicy"`
	// Cost is that of these groups alone.
	Cost *Cost `json:"cost"`
	// Outages says what host maintenance does to the VMs.
	Outages string `json:"outages"`
	Advised bool   `json:"advised"`
}

// SizedManagedGroup is a managed instance group for which the advice has room.
type SizedManagedGroup struct {
	Link fleet.Link `json:"link"`
	// Size is what it has now, and MaxSize what there is room for.
	Size    int `json:"size"`
	MaxSize int `json:"maxSize"`
	// Commands create the node groups that those before it have not, and then move it.
	Commands []string `json:"commands"`
}
