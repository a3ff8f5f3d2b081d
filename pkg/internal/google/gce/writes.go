package gce

import (
	"cmp"
	"context"
	"maps"

	"google.golang.org/api/compute/v1"

	"github.com/tidwall/gjson"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

const automaticPlatform = "AUTOMATIC"

func write[R transport.Request[R, *compute.Operation]](
	ctx context.Context, c *Client, intent transport.Intent, scope fleet.Place, request R,
) (fleet.Operation, error) {
	return writeRaw(ctx, c, intent, scope, request, nil)
}

// writeRaw is write with a body that did not pass through a generated struct.
func writeRaw[R transport.Request[R, *compute.Operation]](
	ctx context.Context, c *Client, intent transport.Intent, scope fleet.Place, request R, body rawjson.Object,
) (fleet.Operation, error) {
	in, err := transport.Send(ctx, c.Caller, intent, request, body)
	if err != nil {
		return fleet.Operation{}, err
	}
	return toOperation(scope, in), nil
}

// Stop stops a VM. discardLocalSSD is sent only if it is set.
func (c *Client) Stop(ctx context.Context, vm fleet.Ref, discardLocalSSD *bool, intent transport.Intent) (fleet.Operation, error) {
	request := c.api.Instances.Stop(vm.Project, vm.Zone, vm.Name).RequestId(intent.RequestID)
	if discardLocalSSD != nil {
		request = request.DiscardLocalSsd(*discardLocalSSD)
	}
	return write(ctx, c, intent, vm.ZonePlace(), request)
}

func (c *Client) Start(ctx context.Context, vm fleet.Ref, intent transport.Intent) (fleet.Operation, error) {
	return write(ctx, c, intent, vm.ZonePlace(), c.api.Instances.Start(vm.Project, vm.Zone, vm.Name).RequestId(intent.RequestID))
}

// SetPlatform sets or, given "", clears the minimum CPU platform.
func (c *Client) SetPlatform(ctx context.Context, vm fleet.Ref, platform string, intent transport.Intent) (fleet.Operation, error) {
	body := &compute.InstancesSetMinCpuPlatformRequest{MinCpuPlatform: cmp.Or(platform, automaticPlatform)}
	call := c.api.Instances.SetMinCpuPlatform(vm.Project, vm.Zone, vm.Name, body)
	return write(ctx, c, intent, vm.ZonePlace(), call.RequestId(intent.RequestID))
}

// SetMachineType gives a stopped VM another type.
func (c *Client) SetMachineType(ctx context.Context, vm fleet.Ref, machineType string, intent transport.Intent) (fleet.Operation, error) {
	body := &compute.InstancesSetMachineTypeRequest{MachineType: "zones/" + vm.Zone + "/machineTypes/" + machineType}
	call := c.api.Instances.SetMachineType(vm.Project, vm.Zone, vm.Name, body)
	return write(ctx, c, intent, vm.ZonePlace(), call.RequestId(intent.RequestID))
}

// SetScheduling sends the scheduling that was just read, with only our fields
// changed and with explicit clears. That is right whether the server merges the
// body or replaces with it.
func (c *Client) SetScheduling(ctx context.Context, vm *fleet.VM, to fleet.Settings, intent transport.Intent) (fleet.Operation, error) {
	scheduling, err := rawjson.Parse(vm.Scheduling)
	if err != nil {
		return fleet.Operation{}, err
	}
	setScheduling(scheduling, to)
	request := c.api.Instances.SetScheduling(vm.Project, vm.Zone, vm.Name, &compute.Scheduling{}).RequestId(intent.RequestID)
	return writeRaw(ctx, c, intent, vm.ZonePlace(), request, scheduling)
}

func setScheduling(scheduling rawjson.Object, to fleet.Settings) {
	scheduling["nodeAffinities"] = append(fleet.Affinities{}, to.Affinities...)
	setOrClear(scheduling, "minNodeCpus", to.MinNodeCPUs)
	setOrClear(scheduling, "onHostMaintenance", to.Maintenance)
}

func setOrClear[T comparable](object rawjson.Object, key string, value T) {
	var zero T
	if _, present := object[key]; value != zero {
		object[key] = value
	} else if present {
		object[key] = nil
	}
}

// These make Google refuse an update rather than restart the VM.
const leastAction, mostAction = "NO_EFFECT", "REFRESH"

// MoveLive sends the whole VM back as it was just read, under its fingerprint, with only the affinities changed.
func (c *Client) MoveLive(ctx context.Context, vm *fleet.VM, to fleet.Affinities, intent transport.Intent) (fleet.Operation, error) {
	betaBody, err := c.bodyWithBetaSettings(ctx, vm)
	if err != nil {
		return fleet.Operation{}, err
	}
	asRead := vm.Body
	if betaBody != nil {
		asRead = betaBody
	}
	body, err := rawjson.Parse(asRead)
	if err != nil {
		return fleet.Operation{}, err
	}
	body.Child("scheduling")["nodeAffinities"] = to
	if betaBody != nil {
		return c.updateThroughBeta(ctx, vm.Ref, body, intent)
	}
	request := c.api.Instances.Update(vm.Project, vm.Zone, vm.Name, &compute.Instance{}).
		MinimalAction(leastAction).MostDisruptiveAllowedAction(mostAction).RequestId(intent.RequestID)
	return writeRaw(ctx, c, intent, vm.ZonePlace(), request, body)
}

// SetLabel sets or, given "", removes one label. The others go back as they were just read, under their fingerprint.
func (c *Client) SetLabel(ctx context.Context, vm *fleet.VM, key, value string, intent transport.Intent) (fleet.Operation, error) {
	labels := map[string]string{}
	maps.Copy(labels, vm.Labels)
	labels[key] = value
	if value == "" {
		delete(labels, key)
	}
	body := &compute.InstancesSetLabelsRequest{
		Labels: labels, LabelFingerprint: gjson.GetBytes(vm.Body, "labelFingerprint").Str, ForceSendFields: []string{"Labels"},
	}
	return write(ctx, c, intent, vm.ZonePlace(), c.api.Instances.SetLabels(vm.Project, vm.Zone, vm.Name, body).RequestId(intent.RequestID))
}

// Reserve makes the VM's ephemeral address a static one.
func (c *Client) Reserve(ctx context.Context, vm fleet.Ref, name string, ip fleet.ExternalIP, intent transport.Intent) (fleet.Operation, error) {
	address := &compute.Address{Name: name, Address: ip.Address, NetworkTier: ip.Tier, Description: "Reserved by soletenant for " + vm.Name}
	if ip.IsIPv6() {
		address.IpVersion, address.Ipv6EndpointType = "IPV6", "VM"
		address.PrefixLength, address.Subnetwork = fleet.IPv6PrefixLength, string(ip.Subnetwork)
	}
	return write(ctx, c, intent, vm.RegionPlace(), c.api.Addresses.Insert(vm.Project, vm.Region(), address).RequestId(intent.RequestID))
}

// SideEffects names the fields, other than ours and Google's own bookkeeping,
// that differ between two reads of a VM.
func SideEffects(before, after *fleet.VM) []string {
	var bodies []rawjson.Object
	for _, vm := range []*fleet.VM{before, after} {
		body, err := rawjson.Parse(vm.Body)
		if err != nil {
			return nil
		}
		body.Drop("scheduling.nodeAffinities", "scheduling.minNodeCpus", "scheduling.onHostMaintenance", "minCpuPlatform",
			"status", "statusMessage", "resourceStatus", "cpuPlatform", "lastStartTimestamp", "lastStopTimestamp", "satisfiesPzi", "satisfiesPzs",
			"fingerprint", "labelFingerprint", "tags.fingerprint", "metadata.fingerprint", "networkInterfaces.fingerprint",
			"networkInterfaces.accessConfigs.natIP", "networkInterfaces.ipv6AccessConfigs.externalIpv6",
			"networkInterfaces.ipv6AccessConfigs.externalIpv6PrefixLength", "disks.savedState")
		delete(body.Child("labels"), fleet.HAGroupLabel)
		bodies = append(bodies, body)
	}
	return rawjson.Differences(bodies[0], bodies[1], 2)
}
