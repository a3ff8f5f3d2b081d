package sim

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

// route is one method of the API.
type route struct {
	id   string // the method's id, without "compute." or GKE's "container.projects.locations."
	verb string
	// pattern may hold {project}, {zone}, {region}, {location}, {cluster}, and one of
	// {instance}, {operation} and {name}. A custom verb may follow the last, after a colon.
	pattern string
	// handle runs under the lock. Its result is encoded after the lock is released.
	handle func(*Server, *request) (any, error)
	// permission is needed to call the method, if that is not its id.
	permission string
	write      bool
	waits      bool
}

const (
	inProject  = "/compute/v1/projects/{project}"
	inZone     = inProject + "/zones/{zone}"
	inRegion   = inProject + "/regions/{region}"
	onInstance = inZone + "/instances/{instance}"
	inGlobal   = inProject + "/global"

	onManager       = inZone + "/instanceGroupManagers/{name}"
	onRegionManager = inRegion + "/instanceGroupManagers/{name}"

	inGKELocation = "/v1/projects/{project}/locations/{location}"
	onCluster     = inGKELocation + "/clusters/{cluster}"
	onPool        = onCluster + "/nodePools/{name}"

	noPermission  = "none"
	readManager   = "instanceGroupManagers.get"
	updateCluster = "clusters.update"
)

func get(id, pattern string, handle func(*Server, *request) (any, error)) route {
	return route{id: id, verb: http.MethodGet, pattern: pattern, handle: handle}
}

func post(id, pattern string, handle func(*Server, *request) (any, error)) route {
	return route{id: id, verb: http.MethodPost, pattern: pattern, handle: handle}
}

func put(id, pattern string, handle func(*Server, *request) (any, error)) route {
	return route{id: id, verb: http.MethodPut, pattern: pattern, handle: handle}
}

func patch(id, pattern string, handle func(*Server, *request) (any, error)) route {
	return route{id: id, verb: http.MethodPatch, pattern: pattern, handle: handle}
}

func del(id, pattern string, handle func(*Server, *request) (any, error)) route {
	return route{id: id, verb: http.MethodDelete, pattern: pattern, handle: handle}
}

func (r route) needs(permission string) route { r.permission = permission; return r }
func (r route) writing() route                { r.write = true; return r }
func (r route) waiting() route                { r.waits = true; return r }

// service is the first label of an API's host name, and of its permissions.
type service string

const (
	computeService service = "compute"
	gkeService     service = "container"
)

func (r route) service() service {
	if strings.HasPrefix(r.pattern, inGKELocation) {
		return gkeService
	}
	return computeService
}

func (r route) requiredPermission() string {
	return string(r.service()) + "." + cmp.Or(r.permission, r.id)
}

var routes = []route{
	get("instances.get", onInstance, (*Server).getInstance),
	get("instances.list", inZone+"/instances", (*Server).listInstances),
	get("instances.aggregatedList", inProject+"/aggregated/instances", (*Server).aggregateInstances).needs("instances.list"),
	post("instances.insert", inZone+"/instances", (*Server).insertInstance).needs("instances.create").writing(),
	del("instances.delete", onInstance, (*Server).deleteInstance).writing(),
	post(stopCall, onInstance+"/stop", (*Server).stopInstance).writing(),
	post(startCall, onInstance+"/start", (*Server).startInstance).writing(),
	post("instances.setScheduling", onInstance+"/setScheduling", (*Server).setScheduling).writing(),
	post("instances.setMinCpuPlatform", onInstance+"/setMinCpuPlatform", (*Server).setMinCPUPlatform).writing(),
	put(updateCall, onInstance, (*Server).updateInstance).writing(),
	post("instances.testIamPermissions", onInstance+"/testIamPermissions", (*Server).testInstancePermissions).needs(noPermission),

	get("zoneOperations.get", inZone+"/operations/{operation}", (*Server).getOperation),
	post("zoneOperations.wait", inZone+"/operations/{operation}/wait", (*Server).getOperation).needs("zoneOperations.get").waiting(),
	get("zoneOperations.list", inZone+"/operations", (*Server).listOperations),
	get("regionOperations.get", inRegion+"/operations/{operation}", (*Server).getOperation),
	post("regionOperations.wait", inRegion+"/operations/{operation}/wait", (*Server).getOperation).needs("regionOperations.get").waiting(),
	get("regionOperations.list", inRegion+"/operations", (*Server).listOperations),
	get("globalOperations.get", inGlobal+"/operations/{operation}", (*Server).getOperation),
	post("globalOperations.wait", inGlobal+"/operations/{operation}/wait", (*Server).getOperation).needs("globalOperations.get").waiting(),

	get("nodeGroups.get", inZone+"/nodeGroups/{name}", (*Server).getGroup),
	get("nodeGroups.list", inZone+"/nodeGroups", (*Server).listGroups),
	get("nodeGroups.aggregatedList", inProject+"/aggregated/nodeGroups", (*Server).aggregateGroups).needs("nodeGroups.list"),
	post("nodeGroups.listNodes", inZone+"/nodeGroups/{name}/listNodes", (*Server).listNodes).needs("nodeGroups.get"),
	post("nodeGroups.insert", inZone+"/nodeGroups", (*Server).insertGroup).needs("nodeGroups.create").writing(),
	del("nodeGroups.delete", inZone+"/nodeGroups/{name}", (*Server).deleteGroup).writing(),
	post("nodeTemplates.insert", inRegion+"/nodeTemplates", (*Server).insertTemplate).needs("nodeTemplates.create").writing(),
	del("nodeTemplates.delete", inRegion+"/nodeTemplates/{name}", (*Server).deleteTemplate).writing(),
	get("nodeTemplates.get", inRegion+"/nodeTemplates/{name}", (*Server).getTemplate),
	get("nodeTemplates.list", inRegion+"/nodeTemplates", (*Server).listTemplates),
	get("nodeTypes.get", inZone+"/nodeTypes/{name}", (*Server).getNodeType),
	get("nodeTypes.list", inZone+"/nodeTypes", (*Server).listNodeTypes),
	get("nodeTypes.aggregatedList", inProject+"/aggregated/nodeTypes", (*Server).aggregateNodeTypes).needs("nodeTypes.list"),
	get("machineTypes.get", inZone+"/machineTypes/{name}", (*Server).getMachineType),
	get("machineTypes.list", inZone+"/machineTypes", (*Server).listMachineTypes),

	get("addresses.get", inRegion+"/addresses/{name}", (*Server).getAddress),
	get("addresses.list", inRegion+"/addresses", (*Server).listAddresses),
	post(reserveCall, inRegion+"/addresses", (*Server).insertAddress).needs("addresses.create").writing(),
	post("addresses.testIamPermissions", inRegion+"/addresses/{name}/testIamPermissions", (*Server).testAddressPermissions).needs(noPermission),

	get("projects.get", inProject, (*Server).getProject),
	get("regions.get", inRegion, (*Server).getRegion),
	get("zones.get", inZone, (*Server).getZone),
	get("zones.list", inProject+"/zones", (*Server).listZones),
	get("resourcePolicies.get", inRegion+"/resourcePolicies/{name}", (*Server).getPolicy),
	get("licenses.get", inProject+"/global/licenses/{name}", (*Server).getLicense),
	get("disks.get", inZone+"/disks/{name}", (*Server).getDisk),

	get("instanceTemplates.get", inGlobal+"/instanceTemplates/{name}", (*Server).getInstanceTemplate),
	get("instanceTemplates.list", inGlobal+"/instanceTemplates", (*Server).listInstanceTemplates),
	post("instanceTemplates.insert", inGlobal+"/instanceTemplates", (*Server).insertInstanceTemplate).needs("instanceTemplates.create").writing(),
	get("regionInstanceTemplates.get", inRegion+"/instanceTemplates/{name}", (*Server).getInstanceTemplate).needs("instanceTemplates.get"),
	get("regionInstanceTemplates.list", inRegion+"/instanceTemplates", (*Server).listInstanceTemplates).needs("instanceTemplates.list"),
	post("regionInstanceTemplates.insert", inRegion+"/instanceTemplates", (*Server).insertInstanceTemplate).needs("instanceTemplates.create").writing(),

	get("instanceGroupManagers.get", onManager, (*Server).getManager),
	patch("instanceGroupManagers.patch", onManager, (*Server).patchManager).needs("instanceGroupManagers.update").writing(),
	post("instanceGroupManagers.listManagedInstances", onManager+"/listManagedInstances", (*Server).listManagedInstances).needs(readManager),
	post("instanceGroupManagers.listPerInstanceConfigs", onManager+"/listPerInstanceConfigs", (*Server).listPerInstanceConfigs).needs(readManager),
	get("instanceGroupManagers.listErrors", onManager+"/listErrors", (*Server).listManagerErrors).needs(readManager),
	get("autoscalers.get", inZone+"/autoscalers/{name}", (*Server).getAutoscaler),

	get("regionInstanceGroupManagers.get", onRegionManager, (*Server).getManager).needs(readManager),
	patch("regionInstanceGroupManagers.patch", onRegionManager, (*Server).patchManager).needs("instanceGroupManagers.update").writing(),
	post("regionInstanceGroupManagers.listManagedInstances", onRegionManager+"/listManagedInstances", (*Server).listManagedInstances).needs(readManager),
	post("regionInstanceGroupManagers.listPerInstanceConfigs", onRegionManager+"/listPerInstanceConfigs", (*Server).listPerInstanceConfigs).needs(readManager),
	get("regionInstanceGroupManagers.listErrors", onRegionManager+"/listErrors", (*Server).listManagerErrors).needs(readManager),
	get("regionAutoscalers.get", inRegion+"/autoscalers/{name}", (*Server).getAutoscaler).needs("autoscalers.get"),

	get("clusters.get", onCluster, (*Server).getCluster),
	get("nodePools.get", onPool, (*Server).getPool).needs("clusters.get"),
	get("nodePools.list", onCluster+"/nodePools", (*Server).listPools).needs("clusters.get"),
	post("nodePools.create", onCluster+"/nodePools", (*Server).createPool).needs(updateCluster).writing(),
	put("nodePools.update", onPool, (*Server).updatePool).needs(updateCluster).writing(),
	post("nodePools.setAutoscaling", onPool+":setAutoscaling", (*Server).setPoolAutoscaling).needs(updateCluster).writing(),
	del("nodePools.delete", onPool, (*Server).deletePool).needs(updateCluster).writing(),
	get("operations.get", inGKELocation+"/operations/{operation}", (*Server).getOperation),
}

// The methods that code outside the table refers to.
const (
	stopCall    = "instances.stop"
	startCall   = "instances.start"
	updateCall  = "instances.update"
	reserveCall = "addresses.insert"
)

// request is a call on its way through the server.
type request struct {
	route route // zero if the path is unknown
	path  string
	pathValues
	query url.Values
	body  []byte
	token string

	// target is the key of the VM that the call concerns, if any.
	target string
	// place is the location of the path, once it is known to exist.
	place *location
	fault FaultKind
}

type pathValues struct {
	project, zone, region, location, cluster, instance, operation, name string
}

func matchRoute(verb, path string) (route, pathValues) {
	for _, candidate := range routes {
		if candidate.verb != verb {
			continue
		}
		if values, ok := matchPattern(candidate.pattern, path); ok {
			return candidate, values
		}
	}
	return route{}, pathValues{}
}

func matchPattern(pattern, path string) (values pathValues, ok bool) {
	if before, verb, custom := strings.Cut(pattern, ":"); custom {
		if path, ok = strings.CutSuffix(path, ":"+verb); !ok {
			return values, false
		}
		pattern = before
	}
	for pattern != "" {
		var want, got string
		want, pattern, _ = strings.Cut(pattern, "/")
		got, path, _ = strings.Cut(path, "/")
		switch {
		case want == got:
		case got == "":
			return values, false
		case want == "{project}":
			values.project = got
		case want == "{zone}":
			values.zone = got
		case want == "{region}":
			values.region = got
		case want == "{location}":
			values.location = got
		case want == "{cluster}":
			values.cluster = got
		case want == "{instance}":
			values.instance = got
		case want == "{operation}":
			values.operation = got
		case want == "{name}":
			values.name = got
		default:
			return values, false
		}
	}
	return values, path == ""
}
