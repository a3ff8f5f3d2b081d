// Package gke adapts Google's container/v1 client: clusters, node pools and
// their operations.
package gke

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/container/v1"
	"google.golang.org/api/option"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Client is for one cluster.
type Client struct {
	caller    transport.Caller
	locations *container.ProjectsLocationsService
	place     fleet.Place
	cluster   string
	// root is the endpoint without a version.
	root string
}

func New(ctx context.Context, endpoint string, caller transport.Caller, place fleet.Place, cluster string) (*Client, error) {
	api, err := container.NewService(ctx, option.WithEndpoint(strings.TrimSuffix(endpoint, "v1/")),
		option.WithHTTPClient(caller.HTTPClient()), option.WithLogger(transport.Silent))
	if err != nil {
		return nil, err
	}
	return &Client{caller: caller, locations: api.Projects.Locations, place: place, cluster: cluster, root: api.BasePath}, nil
}

// WithPatience returns a client for the same cluster that tries each call for that long.
func (c *Client) WithPatience(patience time.Duration) *Client {
	patient := *c
	patient.caller.Patience = patience
	return &patient
}

func (c *Client) locationPath() string {
	return "projects/" + c.place.Project + "/locations/" + c.place.Location
}
func (c *Client) clusterPath() string { return c.locationPath() + "/clusters/" + c.cluster }

func (c *Client) poolPath(name string) string { return c.clusterPath() + "/nodePools/" + name }

func (c *Client) Cluster(ctx context.Context) (*fleet.Cluster, error) {
	in, err := transport.Do(ctx, c.caller, transport.Call{Kind: transport.Read}, c.locations.Clusters.Get(c.clusterPath()))
	if err != nil {
		return nil, err
	}
	cluster := &fleet.Cluster{
		Autopilot: in.Autopilot != nil && in.Autopilot.Enabled, AutoProvisioning: in.Autoscaling != nil && in.Autoscaling.EnableNodeAutoprovisioning,
		Endpoints: []string{in.Endpoint}, Zones: in.Locations,
		Confidential: confidentialType(in.ConfidentialNodes), Owner: fleet.Marks{Labels: in.ResourceLabels}.Ownership().Owner,
	}
	for _, pool := range in.NodePools {
		cluster.Pools = append(cluster.Pools, pool.Name)
	}
	if in.MasterAuth != nil {
		cluster.CACertificate = in.MasterAuth.ClusterCaCertificate
	}
	if private := in.PrivateClusterConfig; private != nil {
		cluster.Endpoints = append(cluster.Endpoints, private.PrivateEndpoint, private.PublicEndpoint)
	}
	if config := in.ControlPlaneEndpointsConfig; config != nil {
		ip := cmp.Or(config.IpEndpointsConfig, &container.IPEndpointsConfig{})
		cluster.Endpoints = append(cluster.Endpoints, ip.PrivateEndpoint, ip.PublicEndpoint, cmp.Or(config.DnsEndpointConfig, &container.DNSEndpointConfig{}).Endpoint)
	}
	return cluster, nil
}

// NodeVersions lists the versions that a new pool may have, in any release channel.
func (c *Client) NodeVersions(ctx context.Context) ([]string, error) {
	in, err := transport.Do(ctx, c.caller, transport.Call{Kind: transport.List}, c.locations.GetServerConfig(c.locationPath()))
	if err != nil {
		return nil, err
	}
	versions := in.ValidNodeVersions
	for _, channel := range in.Channels {
		versions = append(versions, channel.ValidVersions...)
	}
	return versions, nil
}

// Pool reads a pool. One that does not exist is nil, and no error.
func (c *Client) Pool(ctx context.Context, name string) (*fleet.Pool, error) {
	var body json.RawMessage
	in, err := transport.Do(ctx, c.caller, transport.Call{Kind: transport.Read, Reply: &body}, c.locations.Clusters.NodePools.Get(c.poolPath(name)))
	if err != nil {
		return nil, fleet.UnlessNotFound(err)
	}
	pool := &fleet.Pool{
		Name: name, Status: in.Status, Message: text.Line(in.StatusMessage), Version: in.Version, Zones: in.Locations, Body: body,
		Prototype: prototype(cmp.Or(in.Config, &container.NodeConfig{})), Automatic: in.AutopilotConfig != nil && in.AutopilotConfig.Enabled,
	}
	pool.ServiceAccount = cmp.Or(cmp.Or(in.Config, &container.NodeConfig{}).ServiceAccount, "default")
	if queued := in.QueuedProvisioning; queued != nil && queued.Enabled {
		pool.Prototype.Provisioning = flexStart
	}
	for _, url := range in.InstanceGroupUrls {
		pool.Managers = append(pool.Managers, fleet.Link(url).Path())
	}
	if in.NetworkConfig != nil {
		pool.PodRangeUse = in.NetworkConfig.PodIpv4RangeUtilization
	}
	if policy := in.PlacementPolicy; policy != nil && (policy.Type == "COMPACT" || policy.PolicyName != "") {
		pool.Prototype.Policies = []fleet.Link{fleet.Link(cmp.Or(policy.PolicyName, policy.Type))}
	}
	if scaling := in.Autoscaling; scaling != nil && scaling.Enabled {
		var raw struct{ Autoscaling json.RawMessage }
		err = json.Unmarshal(body, &raw)
		zones := int64(max(1, len(in.Locations)))
		pool.Autoscaling, pool.MaxPerZone = raw.Autoscaling, int(cmp.Or(scaling.MaxNodeCount, (scaling.TotalMaxNodeCount+zones-1)/zones))
		pool.Automatic = pool.Automatic || scaling.Autoprovisioned
	}
	return pool, err
}

// BetaSettings names those of a pool that only the beta API shows, and that a copy would therefore lack.
func (c *Client) BetaSettings(ctx context.Context, pool *fleet.Pool) ([]string, error) {
	const patience = 5 * time.Second
	body, err := c.WithPatience(patience).caller.GetJSON(ctx, c.root+"v1beta1/"+c.poolPath(pool.Name))
	if err != nil {
		return nil, err
	}
	extras, err := rawjson.Extras(body, pool.Body)
	// Most other beta fields repeat one of v1.
	return slices.DeleteFunc(extras, func(path string) bool {
		return path != "config.ephemeralStorageConfig" && path != "config.hostMaintenancePolicy"
	}), err
}

const flexStart = "FLEX_START"

func confidentialType(nodes *container.ConfidentialNodes) string {
	switch {
	case nodes == nil:
		return ""
	case nodes.ConfidentialInstanceType != "" && !strings.HasSuffix(nodes.ConfidentialInstanceType, "UNSPECIFIED"):
		return nodes.ConfidentialInstanceType
	case nodes.Enabled:
		return "SEV"
	}
	return ""
}

// prototype is a VM as the pool would make it.
func prototype(config *container.NodeConfig) (vm fleet.VM) {
	vm.MachineType, vm.Labels = cmp.Or(config.MachineType, "e2-medium"), config.ResourceLabels
	if !strings.EqualFold(config.MinCpuPlatform, "automatic") {
		vm.MinCPUPlatform = config.MinCpuPlatform
	}
	if config.Spot || config.Preemptible {
		vm.Provisioning = "SPOT"
	} else if config.FlexStart {
		vm.Provisioning = flexStart
	}
	vm.Confidential = confidentialType(config.ConfidentialNodes)
	vm.Owner = fleet.Marks{Labels: config.ResourceLabels, Tags: config.Tags}.Ownership().Owner
	if affinity := config.ReservationAffinity; affinity != nil && affinity.ConsumeReservationType == "SPECIFIC_RESERVATION" {
		vm.Reservation = cmp.Or(strings.Join(affinity.Values, ", "), "(unnamed)")
	}
	for _, accelerator := range config.Accelerators {
		vm.GPUs, vm.GPUType = vm.GPUs+int(accelerator.AcceleratorCount), accelerator.AcceleratorType
	}
	vm.LocalSSDs = int(config.LocalSsdCount + cmp.Or(config.EphemeralStorageLocalSsdConfig, &container.EphemeralStorageLocalSsdConfig{}).LocalSsdCount +
		cmp.Or(config.LocalNvmeSsdBlockConfig, &container.LocalNvmeSsdBlockConfig{}).LocalSsdCount)
	vm.LocalSSDGB = vm.LocalSSDs * fleet.LocalSSDSizeGB
	// GKE sets its nodes' maintenance policy to suit their group.
	vm.Maintenance = fleet.Terminate
	if config.NodeGroup != "" {
		vm.Affinities = fleet.Affinities{{Key: fleet.KeyNodeGroup, Operator: fleet.In, Values: []string{config.NodeGroup}}}
	}
	if sole := config.SoleTenantConfig; sole != nil {
		vm.MinNodeCPUs = int(sole.MinNodeCpus)
		for _, a := range sole.NodeAffinities {
			vm.Affinities = append(vm.Affinities, fleet.Affinity{Key: a.Key, Operator: fleet.Operator(a.Operator), Values: a.Values})
		}
	}
	return vm
}

// write sends no request id: GKE takes none, so its requests are made safe to repeat.
func write[R transport.Request[R, *container.Operation]](
	ctx context.Context, c *Client, intent transport.Intent, request R, body rawjson.Object,
) (fleet.Operation, error) {
	in, err := transport.Send(ctx, c.caller, intent, request, body)
	if err != nil {
		return fleet.Operation{}, err
	}
	return toOperation(in), nil
}

const sandboxKey = "sandbox.gke.io/runtime"

// CopyPool creates a pool like the source, with the settings and size given.
func (c *Client) CopyPool(
	ctx context.Context, source *fleet.Pool, name string, settings fleet.Settings, size int, intent transport.Intent,
) (fleet.Operation, error) {
	pool, err := rawjson.Parse(source.Body)
	if err != nil {
		return fleet.Operation{}, err
	}
	pool.Drop("selfLink", "status", "statusMessage", "conditions", "etag", "instanceGroupUrls", "podIpv4CidrSize", "updateInfo", "kubeletCertInfo",
		"config.effectiveCgroupMode", "config.kubeletConfig.reservedResourcesConfig.effectiveCpuReservedMillicore",
		"config.kubeletConfig.reservedResourcesConfig.effectiveMemoryReservedMib", "management.upgradeOptions",
		"maintenancePolicy.exclusionUntilEndOfSupport.startTime", "maintenancePolicy.exclusionUntilEndOfSupport.endTime",
		"networkConfig.networkTierConfig", "networkConfig.podIpv4RangeUtilization", "networkConfig.podIpv4CidrBlock", "networkConfig.createPodRange",
		"config.nodeGroup", "config.soleTenantConfig")
	pool["name"], pool["initialNodeCount"] = name, size
	if source.Autoscaling != nil {
		pool["autoscaling"] = source.Autoscaling
	}
	config := pool.Child("config")
	// GKE shows this on every pool, but it is meant for custom images, and may pin any other.
	if imageType, _ := config["imageType"].(string); !strings.HasPrefix(strings.ToUpper(imageType), "CUSTOM") {
		config.Drop("nodeImageConfig")
	}
	// GKE adds these itself, and refuses to be given them.
	config.Each([]string{"labels"}, func(labels rawjson.Object) { delete(labels, sandboxKey) })
	config.Each([]string{"resourceLabels"}, func(labels rawjson.Object) {
		maps.DeleteFunc(labels, func(key string, _ any) bool { return strings.HasPrefix(key, "goog-gke-") })
	})
	if taints, has := config["taints"].([]any); has {
		config["taints"] = slices.DeleteFunc(taints, func(taint any) bool {
			fields, _ := taint.(map[string]any)
			return fields["key"] == sandboxKey
		})
	}
	if settings.MinCPUPlatform == "" {
		config.Drop("minCpuPlatform")
	}
	if settings.SoleTenant() {
		config.Child("soleTenantConfig")["nodeAffinities"] = settings.Affinities
	}
	if settings.MinNodeCPUs > 0 {
		config.Child("soleTenantConfig")["minNodeCpus"] = settings.MinNodeCPUs
	}
	call := c.locations.Clusters.NodePools.Create(c.clusterPath(), &container.CreateNodePoolRequest{})
	return write(ctx, c, intent, call, rawjson.Object{"nodePool": pool})
}

// SetAutoscaling restores a pool's autoscaling as it was read or, given nil, turns it off.
func (c *Client) SetAutoscaling(
	ctx context.Context, pool string, autoscaling json.RawMessage, intent transport.Intent,
) (fleet.Operation, error) {
	if autoscaling == nil {
		autoscaling = json.RawMessage(`{"enabled":false}`)
	}
	request := c.locations.Clusters.NodePools.SetAutoscaling(c.poolPath(pool), &container.SetNodePoolAutoscalingRequest{})
	return write(ctx, c, intent, request, rawjson.Object{"autoscaling": autoscaling})
}

func (c *Client) DeletePool(ctx context.Context, pool string, intent transport.Intent) (fleet.Operation, error) {
	return write(ctx, c, intent, c.locations.Clusters.NodePools.Delete(c.poolPath(pool)), nil)
}

// toOperation reads both signs of failure, since DONE covers that too.
func toOperation(in *container.Operation) fleet.Operation {
	operation := fleet.Operation{Name: in.Name, Done: in.Status == "DONE"}
	if message := cmp.Or(cmp.Or(in.Error, &container.Status{}).Message, in.StatusMessage); operation.Done && (message != "" || in.Error != nil) {
		operation.Failure = &fleet.CallError{Class: fleet.Refused, Message: text.Line(cmp.Or(message, "the operation failed"))}
	}
	return operation
}

// OpenOperations lists the operations that are not done, on some pools or on the cluster's settings, where a pool's autoscaling may count.
func (c *Client) OpenOperations(ctx context.Context, pools ...string) (open []fleet.Operation, err error) {
	list, err := transport.Do(ctx, c.caller, transport.Call{Kind: transport.List}, c.locations.Operations.List(c.locationPath()))
	if err != nil {
		return nil, err
	}
	for _, in := range list.Operations {
		operation, target := toOperation(in), fleet.Link(in.TargetLink)
		pool := target.Part("nodePools")
		isConcerned := pool == "" && in.OperationType == "UPDATE_CLUSTER" || pool != "" && slices.Contains(pools, pool)
		if !operation.Done && target.Part("clusters") == c.cluster && isConcerned {
			open = append(open, operation)
		}
	}
	return open, nil
}

// Wait polls an operation, since GKE has no call that waits.
func (c *Client) Wait(ctx context.Context, operation fleet.Operation) (fleet.Operation, error) {
	for try := range poll.Tries(ctx, poll.Schedule{First: 200 * time.Millisecond}) {
		// The reply to the write has only just told of it.
		if try > 1 {
			path := c.locationPath() + "/operations/" + operation.Name
			in, err := transport.Do(ctx, c.caller, transport.Call{Kind: transport.Read}, c.locations.Operations.Get(path))
			if err != nil {
				return operation, err
			}
			operation = toOperation(in)
		}
		if operation.Done {
			return operation, nil
		}
	}
	return operation, &fleet.CallError{Class: fleet.NoAnswer, Message: "the operation did not finish in time"}
}
