package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file reads load balancers: their backends, and which of those are healthy.

// BackendServices lists a project's, global and regional.
func (c *Client) BackendServices(ctx context.Context, project string) (services []fleet.BackendService, err error) {
	var missing []string
	request := c.api.BackendServices.AggregatedList(project)
	err = eachRawPage(ctx, c, request, func(page *compute.BackendServiceAggregatedList, body json.RawMessage) {
		missing = append(missing, page.Unreachables...)
		rawScopes := gjson.GetBytes(body, "items").Map()
		for scope, listed := range page.Items {
			if listed.Warning != nil && incomplete(listed.Warning.Code) {
				missing = append(missing, scope)
			}
			place, raws := fleet.Place{Project: project, Location: fleet.Link(scope).Part("regions")}, rawScopes[scope].Get("backendServices").Array()
			for i := range min(len(raws), len(listed.BackendServices)) {
				services = append(services, toBackendService(place, listed.BackendServices[i], raws[i]))
			}
		}
	})
	if err == nil && len(missing) > 0 {
		err = Unreachable("backend services", project, zoneNames(missing))
	}
	return services, fleet.UnlessNotFound(err)
}

// toBackendService needs the JSON too, since the client library cannot tell a capacity of zero from none given.
func toBackendService(place fleet.Place, in *compute.BackendService, raw gjson.Result) fleet.BackendService {
	service := fleet.BackendService{
		Link: place.Collection("backendServices", in.Name), HealthCheck: firstOf(in.HealthChecks), HasLeader: in.HaPolicy != nil,
	}
	for _, backend := range raw.Get("backends").Array() {
		if capacity := backend.Get("capacityScaler"); !capacity.Exists() || capacity.Float() > 0 {
			service.Groups = append(service.Groups, inProject(place.Project, backend.Get("group").Str))
		}
	}
	if leader := raw.Get("haPolicy.leader"); leader.Get("networkEndpoint.instance").Exists() {
		zone := fleet.Place{Project: place.Project, Location: fleet.Link(leader.Get("backendGroup").Str).Part("zones")}
		service.Leader = vmIn(zone, leader.Get("networkEndpoint.instance").Str)
	}
	return service
}

func firstOf(links []string) fleet.Link {
	if len(links) == 0 {
		return ""
	}
	return fleet.Link(links[0]).Path()
}

// inProject gives a link's path with the project's id, where the link may have its number. A service and its backends are in one project.
func inProject(project, link string) fleet.Link {
	path := fleet.Link(link).Path()
	if named := path.Part("projects"); fleet.IsProjectNumber(named) {
		return fleet.Link(strings.Replace(string(path), named, project, 1))
	}
	return path
}

// BackendMembers lists the VMs of an instance group or an endpoint group, once each. A group that is gone has none.
func (c *Client) BackendMembers(ctx context.Context, group fleet.Link) (members []fleet.Ref, err error) {
	scope := ScopeOf(group)
	switch isOfEndpoints := group.Part("networkEndpointGroups") != ""; {
	case isOfEndpoints && !scope.IsZone():
		// Only a zone's endpoints can be VMs.
	case isOfEndpoints:
		all := &compute.NetworkEndpointGroupsListEndpointsRequest{}
		request := c.api.NetworkEndpointGroups.ListNetworkEndpoints(scope.Project, scope.Location, group.Name(), all)
		err = eachPage(ctx, c, request, func(page *compute.NetworkEndpointGroupsListNetworkEndpoints) {
			for _, in := range page.Items {
				if in.NetworkEndpoint != nil && in.NetworkEndpoint.Instance != "" {
					members = append(members, vmIn(scope, in.NetworkEndpoint.Instance))
				}
			}
		})
	case scope.IsZone():
		members, err = c.groupMembers(ctx, scope, group.Name())
	default:
		all := &compute.RegionInstanceGroupsListInstancesRequest{InstanceState: "ALL"}
		request := c.api.RegionInstanceGroups.ListInstances(scope.Project, scope.Location, group.Name(), all)
		err = eachPage(ctx, c, request, func(page *compute.RegionInstanceGroupsListInstances) {
			for _, in := range page.Items {
				members = append(members, inProject(scope.Project, in.Instance).Ref())
			}
		})
	}
	slices.SortFunc(members, fleet.Ref.Compare)
	return slices.Compact(members), fleet.UnlessNotFound(err)
}

// TargetPools lists a project's.
func (c *Client) TargetPools(ctx context.Context, project string) (pools []fleet.TargetPool, err error) {
	var missing []string
	err = eachPage(ctx, c, c.api.TargetPools.AggregatedList(project), func(page *compute.TargetPoolAggregatedList) {
		missing = append(missing, page.Unreachables...)
		for scope, listed := range page.Items {
			if listed.Warning != nil && incomplete(listed.Warning.Code) {
				missing = append(missing, scope)
			}
			region := fleet.Place{Project: project, Location: fleet.Link(scope).Name()}
			for _, in := range listed.TargetPools {
				pool := fleet.TargetPool{
					Link: region.Collection("targetPools", in.Name), HealthCheck: firstOf(in.HealthChecks), Backup: inProject(project, in.BackupPool),
				}
				for _, member := range in.Instances {
					pool.Members = append(pool.Members, inProject(project, member).Ref())
				}
				pools = append(pools, pool)
			}
		}
	})
	if err == nil && len(missing) > 0 {
		err = Unreachable("target pools", project, zoneNames(missing))
	}
	return pools, fleet.UnlessNotFound(err)
}

// linkRoot begins every link, whichever endpoint is called.
const linkRoot = "https://www.googleapis.com/compute/v1/"

// Health asks a load balancer about one group, or one VM of a pool. What is gone, or no longer a backend, has nothing healthy.
func (c *Client) Health(ctx context.Context, probe fleet.Probe) (fleet.Health, error) {
	statuses, err := c.healthStatuses(ctx, probe)
	health := fleet.Health{}
	for _, status := range statuses {
		if status.HealthState == "HEALTHY" || status.HealthState == "" && status.Ipv6HealthState == "HEALTHY" {
			vm := inProject(probe.Service.Part("projects"), status.Instance).Ref()
			vm.Project, vm.Zone = cmp.Or(vm.Project, probe.Target.Part("projects")), cmp.Or(vm.Zone, probe.Target.Part("zones"))
			health[vm]++
		}
	}
	if call, failed := errors.AsType[*fleet.CallError](err); failed && call.Class == fleet.Refused && call.Status == http.StatusBadRequest {
		return health, nil
	}
	return health, fleet.UnlessNotFound(err)
}

func (c *Client) healthStatuses(ctx context.Context, probe fleet.Probe) ([]*compute.HealthStatus, error) {
	scope, name, target := ScopeOf(probe.Service), probe.Service.Name(), linkRoot+string(probe.Target)
	if probe.Service.Part("targetPools") != "" {
		reply, err := get(ctx, c, c.api.TargetPools.GetHealth(scope.Project, scope.Location, name, &compute.InstanceReference{Instance: target}))
		return cmp.Or(reply, &compute.TargetPoolInstanceHealth{}).HealthStatus, err
	}
	var reply *compute.BackendServiceGroupHealth
	var err error
	if group := (&compute.ResourceGroupReference{Group: target}); scope.Location == "" {
		reply, err = get(ctx, c, c.api.BackendServices.GetHealth(scope.Project, name, group))
	} else {
		reply, err = get(ctx, c, c.api.RegionBackendServices.GetHealth(scope.Project, scope.Location, name, group))
	}
	return cmp.Or(reply, &compute.BackendServiceGroupHealth{}).HealthStatus, err
}

// HealthLag is how long a health check can go on calling a VM healthy that has stopped serving.
// For one that cannot be read it is that of Google's defaults.
func (c *Client) HealthLag(ctx context.Context, check fleet.Link) time.Duration {
	var in *compute.HealthCheck
	switch scope := ScopeOf(check); {
	case check == "":
	case check.Part("httpHealthChecks") != "":
		if old, err := get(ctx, c, c.api.HttpHealthChecks.Get(scope.Project, check.Name())); err == nil {
			in = &compute.HealthCheck{CheckIntervalSec: old.CheckIntervalSec, UnhealthyThreshold: old.UnhealthyThreshold, TimeoutSec: old.TimeoutSec}
		}
	case scope.Location == "":
		in, _ = get(ctx, c, c.api.HealthChecks.Get(scope.Project, check.Name()))
	default:
		in, _ = get(ctx, c, c.api.RegionHealthChecks.Get(scope.Project, scope.Location, check.Name()))
	}
	const interval, threshold, timeout = 5, 2, 5
	in = cmp.Or(in, &compute.HealthCheck{})
	return time.Duration(cmp.Or(in.CheckIntervalSec, interval)*cmp.Or(in.UnhealthyThreshold, threshold)+cmp.Or(in.TimeoutSec, timeout)) * time.Second
}
