package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// rawInstance is the part of a reply that is also kept as JSON.
type rawInstance struct {
	Scheduling json.RawMessage `json:"scheduling"`
}

// VM reads one VM, with its whole body.
func (c *Client) VM(ctx context.Context, ref fleet.Ref) (*fleet.VM, error) {
	if ref.Zone == "" {
		// A file may name a partner that no list has shown.
		return nil, &fleet.CallError{Class: fleet.NotFound, Message: "it was not found in any zone of project " + ref.Project}
	}
	var body json.RawMessage
	instance, err := getRaw(ctx, c, c.api.Instances.Get(ref.Project, ref.Zone, ref.Name), &body)
	if err != nil {
		return nil, err
	}
	var raw rawInstance
	if err := json.Unmarshal(body, &raw); err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref.Name, err)
	}
	vm := toVM(ref.ZonePlace(), instance, raw)
	vm.Body = body
	return vm, nil
}

// VMs lists a zone of a project, or with no zone the whole project. A zone that
// cannot be reached is an error, not an empty zone.
func (c *Client) VMs(ctx context.Context, place fleet.Place) ([]*fleet.VM, error) {
	return c.listVMs(ctx, place, c.api.Instances.List(place.Project, place.Location), c.api.Instances.AggregatedList(place.Project))
}

// NamedVMs is VMs with a filter, which asks the server for only those of these names.
func (c *Client) NamedVMs(ctx context.Context, place fleet.Place, names []string) ([]*fleet.VM, error) {
	return c.filteredVMs(ctx, place, nameFilter(names, ""))
}

// VMsBeginning is VMs with a filter, which asks the server for only those whose names begin with one of the prefixes.
func (c *Client) VMsBeginning(ctx context.Context, place fleet.Place, prefixes []string) ([]*fleet.VM, error) {
	return c.atLeastVMs(ctx, place, nameFilter(prefixes, ".*"))
}

// nameFilter matches any of the texts, followed by what the pattern rest matches.
func nameFilter(texts []string, rest string) string {
	patterns := make([]string, len(texts))
	for i, text := range texts {
		patterns[i] = regexp.QuoteMeta(text) + rest
	}
	return "name eq '" + strings.Join(patterns, "|") + "'"
}

// VMsWithLabel is VMs with a filter, which asks the server for only those that have the label.
func (c *Client) VMsWithLabel(ctx context.Context, place fleet.Place, key string) ([]*fleet.VM, error) {
	return c.atLeastVMs(ctx, place, "labels."+key+":*")
}

// RestingVMs is VMs with a filter, which asks the server for only those that are not running.
func (c *Client) RestingVMs(ctx context.Context, place fleet.Place) ([]*fleet.VM, error) {
	return c.atLeastVMs(ctx, place, `status != "RUNNING"`)
}

// atLeastVMs lists them all if the filter is refused.
func (c *Client) atLeastVMs(ctx context.Context, place fleet.Place, filter string) ([]*fleet.VM, error) {
	vms, err := c.filteredVMs(ctx, place, filter)
	if fleet.ClassOf(err) == fleet.Refused {
		return c.VMs(ctx, place)
	}
	return vms, err
}

func (c *Client) filteredVMs(ctx context.Context, place fleet.Place, filter string) ([]*fleet.VM, error) {
	return c.listVMs(ctx, place,
		c.api.Instances.List(place.Project, place.Location).Filter(filter), c.api.Instances.AggregatedList(place.Project).Filter(filter))
}

func (c *Client) listVMs(
	ctx context.Context, place fleet.Place, inZone *compute.InstancesListCall, inProject *compute.InstancesAggregatedListCall,
) ([]*fleet.VM, error) {
	var vms []*fleet.VM
	var missing []string
	var malformed error
	add := func(zone string, instances []*compute.Instance, raws []rawInstance) {
		for i := range min(len(instances), len(raws)) {
			vms = append(vms, toVM(fleet.Place{Project: place.Project, Location: zone}, instances[i], raws[i]))
		}
	}
	var err error
	if place.Location != "" {
		err = eachRawPage(ctx, c, inZone, func(page *compute.InstanceList, body json.RawMessage) {
			var raw struct{ Items []rawInstance }
			malformed = cmp.Or(malformed, json.Unmarshal(body, &raw))
			add(place.Location, page.Items, raw.Items)
			if page.Warning != nil && incomplete(page.Warning.Code) {
				missing = append(missing, place.Location)
			}
		})
	} else {
		err = eachRawPage(ctx, c, inProject, func(page *compute.InstanceAggregatedList, body json.RawMessage) {
			var raw struct {
				Items map[string]struct{ Instances []rawInstance }
			}
			malformed = cmp.Or(malformed, json.Unmarshal(body, &raw))
			missing = append(missing, page.Unreachables...)
			for scope, listed := range page.Items {
				add(fleet.Link(scope).Name(), listed.Instances, raw.Items[scope].Instances)
				if listed.Warning != nil && incomplete(listed.Warning.Code) {
					missing = append(missing, scope)
				}
			}
			if page.Warning != nil && incomplete(page.Warning.Code) && len(missing) == 0 {
				missing = append(missing, unnamedZone)
			}
		})
	}
	if err = cmp.Or(err, malformed); err != nil {
		return nil, err
	}
	if len(missing) > 0 {
		return nil, Unreachable("VMs", place.Project, zoneNames(missing))
	}
	slices.SortFunc(vms, func(a, b *fleet.VM) int { return a.Compare(b.Ref) })
	return vms, nil
}

// unnamedZone stands for whatever a partial list left out without saying.
const unnamedZone = "some zone"

func incomplete(warning string) bool { return warning == "UNREACHABLE" || warning == "PARTIAL_SUCCESS" }

func zoneNames(scopes []string) []string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = fleet.Link(scope).Name()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unreachable is the error for a list that lacks zones.
func Unreachable(what, project string, zones []string) error {
	return &fleet.CallError{Class: fleet.ServerFault, Message: fmt.Sprintf(
		"the list of %s in project %s is incomplete, because %s is unreachable. Try again, or name a zone that is up with --zone.", what, project, strings.Join(zones, ", "))}
}

func toVM(zone fleet.Place, in *compute.Instance, raw rawInstance) *fleet.VM {
	vm := &fleet.VM{
		Ref:             fleet.Ref{Project: zone.Project, Zone: zone.Location, Name: in.Name},
		ID:              strconv.FormatUint(in.Id, 10),
		Status:          fleet.Status(in.Status),
		StatusAsRead:    fleet.Status(in.Status),
		MachineTypeLink: fleet.Link(in.MachineType),
		ZoneLink:        fleet.Link(in.Zone),
		Scheduling:      raw.Scheduling,
	}
	if vm.Status == "STOPPED" {
		vm.Status = fleet.Stopped
	}
	vm.Created, _ = time.Parse(time.RFC3339, in.CreationTimestamp)
	vm.LastStart, _ = time.Parse(time.RFC3339, in.LastStartTimestamp)
	vm.LastStop, _ = time.Parse(time.RFC3339, in.LastStopTimestamp)
	vm.StartRestricted, vm.Hostname, vm.Forwards = in.StartRestricted, in.Hostname, in.CanIpForward
	for _, policy := range in.ResourcePolicies {
		vm.Policies = append(vm.Policies, fleet.Link(policy))
	}
	readProperties(vm, &compute.InstanceProperties{
		MachineType: in.MachineType, MinCpuPlatform: in.MinCpuPlatform, Scheduling: in.Scheduling, Disks: in.Disks,
		NetworkInterfaces: in.NetworkInterfaces, GuestAccelerators: in.GuestAccelerators,
		ConfidentialInstanceConfig: in.ConfidentialInstanceConfig, ReservationAffinity: in.ReservationAffinity,
		Labels: in.Labels, Tags: in.Tags, Metadata: in.Metadata, Description: in.Description,
	})
	vm.Type = vm.MachineType
	vm.Tier1 = in.NetworkPerformanceConfig != nil && in.NetworkPerformanceConfig.TotalEgressBandwidthTier == "TIER_1"
	if features := in.AdvancedMachineFeatures; features != nil {
		vm.Nested = features.EnableNestedVirtualization
		vm.ThreadsPerCore, vm.VisibleCores = int(features.ThreadsPerCore), int(features.VisibleCoreCount)
	}
	// This licence is the older way to ask for nested virtualisation.
	vm.Nested = vm.Nested || slices.ContainsFunc(vm.Licenses, func(license fleet.Link) bool { return license.Name() == "enable-vmx" })
	return vm
}

// readProperties reads what an instance and an instance template have in common.
func readProperties(vm *fleet.VM, in *compute.InstanceProperties) {
	vm.MachineType = fleet.Link(in.MachineType).Name()
	if !strings.EqualFold(in.MinCpuPlatform, automaticPlatform) {
		vm.MinCPUPlatform = in.MinCpuPlatform
	}
	if in.Scheduling != nil {
		readScheduling(vm, in.Scheduling)
	}
	readMarks(vm, in)
	readDisks(vm, in.Disks)
	readInterfaces(vm, in.NetworkInterfaces)
	vm.GPUs, vm.GPUType = countGPUs(in.GuestAccelerators)
	if config := in.ConfidentialInstanceConfig; config != nil {
		if kind := config.ConfidentialInstanceType; kind != "" && !strings.HasSuffix(kind, "UNSPECIFIED") {
			vm.Confidential = kind
		} else if config.EnableConfidentialCompute {
			vm.Confidential = "SEV"
		}
	}
	if affinity := in.ReservationAffinity; affinity != nil && affinity.ConsumeReservationType == "SPECIFIC_RESERVATION" {
		vm.Reservation = cmp.Or(strings.Join(affinity.Values, ", "), "(unnamed)")
	}
}

func readScheduling(vm *fleet.VM, s *compute.Scheduling) {
	vm.MinNodeCPUs, vm.Maintenance, vm.TerminationTime = int(s.MinNodeCpus), fleet.Maintenance(s.OnHostMaintenance), s.TerminationTime
	vm.NoAutomaticRestart = s.AutomaticRestart != nil && !*s.AutomaticRestart
	vm.SkipsShutdown = s.SkipGuestOsShutdown
	if s.MaxRunDuration != nil {
		vm.MaxRunDuration = time.Duration(s.MaxRunDuration.Seconds) * time.Second
	}
	for _, a := range s.NodeAffinities {
		if a != nil {
			vm.Affinities = append(vm.Affinities, fleet.Affinity{Key: a.Key, Operator: fleet.Operator(a.Operator), Values: a.Values})
		}
	}
	if model := s.ProvisioningModel; model != "" && model != "STANDARD" {
		vm.Provisioning = model
	} else if s.Preemptible {
		vm.Provisioning = "PREEMPTIBLE"
	}
	if graceful := s.GracefulShutdown; graceful != nil && graceful.Enabled {
		const googlesDefault = 10 * time.Minute
		vm.GracefulShutdown = googlesDefault
		if graceful.MaxDuration != nil && graceful.MaxDuration.Seconds > 0 {
			vm.GracefulShutdown = time.Duration(graceful.MaxDuration.Seconds) * time.Second
		}
	}
}

func readDisks(vm *fleet.VM, disks []*compute.AttachedDisk) {
	for _, disk := range disks {
		if disk.Type == "SCRATCH" {
			vm.LocalSSDs++
			vm.LocalSSDGB += cmp.Or(int(disk.DiskSizeGb), fleet.LocalSSDSizeGB)
		} else if disk.Source != "" {
			readPersistentDisk(vm, disk)
		}
		if key := disk.DiskEncryptionKey; key != nil && key.KmsKeyName == "" && cmp.Or(key.Sha256, key.RawKey, key.RsaEncryptedKey) != "" {
			vm.CustomerKey = true
		}
		vm.Windows = vm.Windows || runsWindows(disk)
		vm.DiskLicenses = append(vm.DiskLicenses, disk.Licenses)
		licenses := disk.Licenses
		if disk.InitializeParams != nil {
			licenses = slices.Concat(licenses, disk.InitializeParams.Licenses)
		}
		for _, license := range licenses {
			if !slices.Contains(vm.Licenses, fleet.Link(license)) {
				vm.Licenses = append(vm.Licenses, fleet.Link(license))
			}
		}
	}
}

func readPersistentDisk(vm *fleet.VM, disk *compute.AttachedDisk) {
	link := fleet.Link(disk.Source).Path()
	vm.Disks = append(vm.Disks, link)
	if !disk.Boot && disk.Mode != "READ_ONLY" {
		vm.DataDisks = append(vm.DataDisks, link)
	}
	switch name := keyName(disk.DiskEncryptionKey); {
	case name.Part("cryptoKeyVersions") != "":
		vm.Keys = append(vm.Keys, fleet.DiskKey{Version: name})
	case name != "":
		vm.Keys = append(vm.Keys, fleet.DiskKey{Disk: link})
	}
}

func readInterfaces(vm *fleet.VM, nics []*compute.NetworkInterface) {
	var ipv6 []fleet.ExternalIP
	for i, nic := range nics {
		name, subnetwork := cmp.Or(nic.Name, "nic"+strconv.Itoa(i)), fleet.Link(nic.Subnetwork)
		vm.InternalIP = cmp.Or(vm.InternalIP, nic.NetworkIP)
		vm.Interfaces = append(vm.Interfaces, fleet.Interface{
			Network: fleet.Link(nic.Network), Subnetwork: subnetwork, Address: nic.NetworkIP, Dynamic: nic.ParentNicName != "" || nic.Vlan > 0,
		})
		vm.RDMA = vm.RDMA || strings.HasSuffix(nic.NicType, "RDMA")
		vm.FixedQueues = vm.FixedQueues || nic.QueueCount > 0
		for _, access := range nic.AccessConfigs {
			vm.ExternalIPs = append(vm.ExternalIPs, fleet.ExternalIP{Interface: name, Address: access.NatIP, Tier: access.NetworkTier})
		}
		for _, access := range nic.Ipv6AccessConfigs {
			address := canonicalAddress(access.ExternalIpv6)
			ipv6 = append(ipv6, fleet.ExternalIP{Interface: name, Address: address, Tier: access.NetworkTier, Subnetwork: subnetwork.Path()})
		}
	}
	// They come last, since journals of version 2 list only the others, and reports pair addresses by their places.
	vm.ExternalIPs = append(vm.ExternalIPs, ipv6...)
}

// canonicalAddress gives an IPv6 address one spelling.
func canonicalAddress(address string) string {
	if parsed, err := netip.ParseAddr(address); err == nil {
		return parsed.String()
	}
	return address
}

func countGPUs(accelerators []*compute.AcceleratorConfig) (count int, model string) {
	for _, accelerator := range accelerators {
		count, model = count+int(accelerator.AcceleratorCount), fleet.Link(accelerator.AcceleratorType).Name()
	}
	return count, model
}

func metadataOf(in *compute.Metadata) map[string]string {
	metadata := map[string]string{}
	if in != nil {
		for _, item := range in.Items {
			if item.Value != nil {
				metadata[item.Key] = *item.Value
			}
		}
	}
	return metadata
}

// readMarks takes from the metadata only what says who manages the VM, and which cluster it is in.
func readMarks(vm *fleet.VM, in *compute.InstanceProperties) {
	metadata := metadataOf(in.Metadata)
	vm.Cluster = clusterMarksIn(metadata)
	if link := fleet.Link(metadata["created-by"]); link.Part("instanceGroupManagers") != "" {
		vm.CreatedBy = link
	}
	vm.Labels = in.Labels
	if in.Tags != nil {
		vm.Tags = in.Tags.Items
	}
	vm.Ownership = fleet.Marks{Labels: vm.Labels, Tags: vm.Tags, Metadata: metadata, Description: in.Description}.Ownership()
}
