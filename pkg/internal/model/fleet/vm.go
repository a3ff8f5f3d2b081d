package fleet

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Status is a VM's power state as the API spells it.
type Status string

// The states in which a VM rests. All others are on the way to one of these.
const (
	Running   Status = "RUNNING"
	Stopped   Status = "TERMINATED"
	Suspended Status = "SUSPENDED"
)

// Stopping is the state between a stop and its end.
const Stopping Status = "STOPPING"

// AtRest reports whether the VM is not changing state.
func (s Status) AtRest() bool { return s == Running || s == Stopped || s == Suspended }

// HoldsRoom reports whether a VM in this state takes up its node.
func (s Status) HoldsRoom() bool { return s != Stopped && s != Suspended }

// Traits are what the rules rely on, beyond a VM's settings. A change to any
// of them between the plan and the VM's turn is drift.
type Traits struct {
	MachineType string `json:"machineType"`
	GPUs        int    `json:"gpus,omitempty"`
	GPUType     string `json:"gpuType,omitempty"`
	LocalSSDs   int    `json:"localSsds,omitempty"`
	LocalSSDGB  int    `json:"localSsdGb,omitempty"`
	// Provisioning is empty for a standard VM, else SPOT, PREEMPTIBLE and so on.
	Provisioning    string `json:"provisioning,omitempty"`
	Confidential    string `json:"confidential,omitempty"`
	CustomerKey     bool   `json:"customerSuppliedKey,omitempty"`
	StartRestricted bool   `json:"startRestricted,omitempty"`
	TerminationTime string `json:"terminationTime,omitempty"`
	// CreatedBy is the managed group that made the VM, and may have let it go.
	CreatedBy Link   `json:"createdBy,omitempty"`
	Policies  []Link `json:"resourcePolicies,omitempty"`
}

// Changed names the traits that differ.
func (t Traits) Changed(now Traits) []string {
	var changed []string
	for _, trait := range []struct {
		name string
		same bool
	}{
		{"machine type", t.MachineType == now.MachineType},
		{"GPUs", t.GPUs == now.GPUs && t.GPUType == now.GPUType},
		{"local SSD", t.LocalSSDs == now.LocalSSDs},
		{"provisioning model", t.Provisioning == now.Provisioning},
		{"confidential computing", t.Confidential == now.Confidential},
		{"customer-supplied key", t.CustomerKey == now.CustomerKey},
		{"start restriction", t.StartRestricted == now.StartRestricted},
		{"termination time", t.TerminationTime == now.TerminationTime},
		{"managed group", t.CreatedBy == now.CreatedBy},
		{"resource policies", slices.Equal(t.Policies, now.Policies)},
	} {
		if !trait.same {
			changed = append(changed, trait.name)
		}
	}
	return changed
}

// ExternalIP is one external address of a VM. A stopped VM's ephemeral address is empty.
type ExternalIP struct {
	Interface string `json:"interface"`
	Address   string `json:"address,omitempty"`
	Tier      string `json:"networkTier,omitempty"`
	// Subnetwork is set for an IPv6 address, which is the first of a range in it.
	Subnetwork Link `json:"subnetwork,omitempty"`
}

// IPv6PrefixLength is that of every VM's external IPv6 range.
const IPv6PrefixLength = 96

// IsIPv6 is false for an address that is empty.
func (ip ExternalIP) IsIPv6() bool { return strings.Contains(ip.Address, ":") }

// VM is what was read of an instance. Of its metadata it holds only what says who manages it, and which cluster it is in.
type VM struct {
	Ref
	ID     string
	Status Status
	// Settings always has the machine type, like Traits. A VM is never written out.
	Settings `json:"-"`
	Traits
	Ownership

	Labels             map[string]string
	Tags               []string
	InternalIP         string
	ExternalIPs        []ExternalIP
	Licenses           []Link
	Reservation        string
	NoAutomaticRestart bool
	RDMA               bool
	Created            time.Time
	Interfaces         []Interface
	// Disks are the persistent ones, and DataDisks those of them that it writes and does not boot from.
	Disks, DataDisks []Link
	// Keys are those of Cloud KMS that it needs in order to start.
	Keys []DiskKey
	// Tier1 is set for Tier_1 networking.
	Tier1 bool
	// SkipsShutdown is set if a stop cuts the power at once.
	SkipsShutdown bool
	// MaxRunDuration is how long after each start Google stops or deletes it; zero if never.
	MaxRunDuration time.Duration
	// Nested is set if the guest may run VMs of its own, and FixedQueues if an interface has a queue count of its own.
	Nested, FixedQueues bool
	// ThreadsPerCore and VisibleCores are 0 unless they hide some vCPUs from the guest.
	ThreadsPerCore, VisibleCores int
	// Hostname is empty unless the VM has a custom one.
	Hostname string
	// Forwards is set if the VM may pass on other machines' packets.
	Forwards bool
	Windows  bool
	Cluster  ClusterMarks
	// LastStart and LastStop are by Google's clock, and zero if it does not say.
	LastStart, LastStop time.Time
	// GracefulShutdown is how long the guest may delay a stop.
	GracefulShutdown time.Duration

	// Filters match against these, as the API spells them.
	StatusAsRead              Status
	MachineTypeLink, ZoneLink Link
	DiskLicenses              [][]string
	// Scheduling is kept as read, since the client library drops unknown fields.
	Scheduling json.RawMessage
	// Body is the whole instance, kept only by a read of one VM. It contains
	// metadata, so it is never stored or printed.
	Body json.RawMessage
}

// GuestCPUs is how many vCPUs the guest sees on a machine, which is what licences count.
func (vm *VM) GuestCPUs(machine Machine) int {
	const threads = 2
	if vm.ThreadsPerCore == 0 && vm.VisibleCores == 0 {
		return machine.CPUs
	}
	return min(machine.CPUs, cmp.Or(vm.VisibleCores, max(1, machine.CPUs/threads))*cmp.Or(vm.ThreadsPerCore, threads))
}

// Disk is what only a read of the disk itself shows.
type Disk struct {
	Type, Architecture string
	// MultiWriter is set for a Hyperdisk that several VMs may write.
	MultiWriter bool
	KeyVersion  Link
	// Users are the VMs that have it attached.
	Users []Ref
}

// DiskKey names a key of Cloud KMS by its version or, where a VM does not show that, by the disk that does.
type DiskKey struct{ Version, Disk Link }

// KeyVersion is the version of a key that a disk was made with. Rotation leaves that alone.
type KeyVersion struct {
	Name  Link
	State string
}

// IsUsable reports whether a VM can start with the version.
func (k KeyVersion) IsUsable() bool { return k.State == "ENABLED" }
