package compute

import (
	"github.com/soletenant/soletenant/pkg/internal/sim/core"
	"github.com/soletenant/soletenant/pkg/internal/sim/jsondoc"
)

const (
	inProject  = "/compute/v1/projects/{project}"
	inZone     = inProject + "/zones/{zone}"
	inRegion   = inProject + "/regions/{region}"
	onInstance = inZone + "/instances/{instance}"
	inGlobal   = inProject + "/global"

	onManager       = inZone + "/instanceGroupManagers/{name}"
	onRegionManager = inRegion + "/instanceGroupManagers/{name}"

	onService       = inGlobal + "/backendServices/{name}"
	onRegionService = inRegion + "/backendServices/{name}"

	reserveCall = "addresses.insert"
	readManager = "instanceGroupManagers.get"
)

func (s *Service) routes() []core.Route {
	return []core.Route{
		core.Get("instances.get", onInstance, core.On(s.instanceOf, s.getInstance)),
		core.Get("instances.list", inZone+"/instances", s.listInstances),
		core.Get("instances.aggregatedList", inProject+"/aggregated/instances", s.aggregateInstances).Needs("instances.list"),
		core.Post("instances.insert", inZone+"/instances", s.insertInstance).Needs("instances.create").Writing(),
		core.Delete("instances.delete", onInstance, core.On(s.instanceOf, s.deleteInstance)).Writing(),
		core.Post("instances.stop", onInstance+"/stop", core.On(s.instanceOf, s.stopInstance)).Writing(),
		core.Post("instances.start", onInstance+"/start", core.On(s.instanceOf, s.startInstance)).
			Writing().ProneTo(core.NoFeasibleNodes, core.Stockout, core.StartDies),
		core.Post("instances.setScheduling", onInstance+"/setScheduling", core.On(s.instanceOf, s.setScheduling)).Writing(),
		core.Post("instances.setMinCpuPlatform", onInstance+"/setMinCpuPlatform", core.On(s.instanceOf, s.setMinCPUPlatform)).Writing(),
		core.Post("instances.setMachineType", onInstance+"/setMachineType", core.On(s.instanceOf, s.setMachineType)).Writing(),
		core.Put("instances.update", onInstance, core.On(s.instanceOf, s.updateInstance)).Writing().ProneTo(core.NoFeasibleNodes, core.Stockout),
		core.Get("instances.getSerialPortOutput", onInstance+"/serialPort", s.getSerialPortOutput),
		core.Post("instances.setLabels", onInstance+"/setLabels", core.On(s.instanceOf, s.setLabels)).Writing(),
		core.Post("instances.testIamPermissions", onInstance+"/testIamPermissions", core.On(s.instanceOf, s.testInstancePermissions)).
			Needs(core.NoPermission),

		core.Get("zoneOperations.get", inZone+"/operations/{operation}", s.core.GetOperation),
		core.Post("zoneOperations.wait", inZone+"/operations/{operation}/wait", s.core.GetOperation).Needs("zoneOperations.get").Waiting(),
		core.Get("zoneOperations.list", inZone+"/operations", s.listOperations),
		core.Get("regionOperations.get", inRegion+"/operations/{operation}", s.core.GetOperation),
		core.Post("regionOperations.wait", inRegion+"/operations/{operation}/wait", s.core.GetOperation).
			Needs("regionOperations.get").Waiting(),
		core.Get("regionOperations.list", inRegion+"/operations", s.listOperations),
		core.Get("globalOperations.get", inGlobal+"/operations/{operation}", s.core.GetOperation),
		core.Post("globalOperations.wait", inGlobal+"/operations/{operation}/wait", s.core.GetOperation).
			Needs("globalOperations.get").Waiting(),

		core.Get("nodeGroups.get", inZone+"/nodeGroups/{name}", core.On(s.groupOf, s.getGroup)),
		core.Get("nodeGroups.list", inZone+"/nodeGroups", s.listGroups),
		core.Get("nodeGroups.aggregatedList", inProject+"/aggregated/nodeGroups", s.aggregateGroups).Needs("nodeGroups.list"),
		core.Post("nodeGroups.listNodes", inZone+"/nodeGroups/{name}/listNodes", core.On(s.groupOf, s.listNodes)).Needs("nodeGroups.get"),
		core.Post("nodeGroups.insert", inZone+"/nodeGroups", s.insertGroup).Needs("nodeGroups.create").Writing(),
		core.Post("nodeGroups.addNodes", inZone+"/nodeGroups/{name}/addNodes", core.On(s.groupOf, s.addNodes)).Writing(),
		core.Post("nodeGroups.deleteNodes", inZone+"/nodeGroups/{name}/deleteNodes", core.On(s.groupOf, s.deleteNodes)).Writing(),
		core.Patch("nodeGroups.patch", inZone+"/nodeGroups/{name}", core.On(s.groupOf, s.patchGroup)).Needs("nodeGroups.update").Writing(),
		core.Post("nodeGroups.testIamPermissions", inZone+"/nodeGroups/{name}/testIamPermissions", s.testGroupPermissions).
			Needs(core.NoPermission),
		core.Post("nodeTemplates.testIamPermissions", inRegion+"/nodeTemplates/{name}/testIamPermissions", s.testTemplatePermissions).
			Needs(core.NoPermission),
		core.Delete("nodeGroups.delete", inZone+"/nodeGroups/{name}", core.On(s.groupOf, s.deleteGroup)).Writing(),
		core.Post("nodeTemplates.insert", inRegion+"/nodeTemplates", s.insertTemplate).Needs("nodeTemplates.create").Writing(),
		core.Delete("nodeTemplates.delete", inRegion+"/nodeTemplates/{name}", s.deleteTemplate).Writing(),
		core.Get("nodeTemplates.get", inRegion+"/nodeTemplates/{name}", s.getTemplate),
		core.Get("nodeTemplates.list", inRegion+"/nodeTemplates", s.listTemplates),
		core.Get("nodeTypes.get", inZone+"/nodeTypes/{name}", s.getNodeType),
		core.Get("nodeTypes.list", inZone+"/nodeTypes", s.listNodeTypes),
		core.Get("nodeTypes.aggregatedList", inProject+"/aggregated/nodeTypes", s.aggregateNodeTypes).Needs("nodeTypes.list"),
		core.Get("machineTypes.get", inZone+"/machineTypes/{name}", s.getMachineType),
		core.Get("machineTypes.list", inZone+"/machineTypes", s.listMachineTypes),

		core.Get("addresses.get", inRegion+"/addresses/{name}", s.getAddress),
		core.Get("addresses.list", inRegion+"/addresses", s.listAddresses),
		core.Post(reserveCall, inRegion+"/addresses", s.insertAddress).Needs("addresses.create").Writing(),
		core.Post("addresses.testIamPermissions", inRegion+"/addresses/{name}/testIamPermissions", s.testAddressPermissions).
			Needs(core.NoPermission),

		core.Get("routes.list", inGlobal+"/routes", s.listRoutes),
		core.Get("instanceGroups.list", inZone+"/instanceGroups", s.listInstanceGroups),
		core.Get("instanceGroups.aggregatedList", inProject+"/aggregated/instanceGroups", s.aggregateInstanceGroups).Needs("instanceGroups.list"),
		core.Get("instanceGroups.get", inZone+"/instanceGroups/{name}", core.On(s.instanceGroupOf, s.getInstanceGroup)),
		core.Post("instanceGroups.listInstances", inZone+"/instanceGroups/{name}/listInstances", core.On(s.instanceGroupOf, s.listGroupMembers)).
			Needs("instanceGroups.list"),
		core.Post("regionInstanceGroups.listInstances", inRegion+"/instanceGroups/{name}/listInstances",
			core.On(s.instanceGroupOf, s.listGroupMembers)).
			Needs("instanceGroups.list"),
		core.Get("instances.listReferrers", onInstance+"/referrers", s.listReferrers),

		core.Get("networkEndpointGroups.list", inZone+"/networkEndpointGroups", s.listEndpointGroups),
		core.Get("networkEndpointGroups.aggregatedList", inProject+"/aggregated/networkEndpointGroups", s.aggregateEndpointGroups).
			Needs("networkEndpointGroups.list"),
		core.Post("networkEndpointGroups.listNetworkEndpoints", inZone+"/networkEndpointGroups/{name}/listNetworkEndpoints", s.listEndpoints).
			Needs("networkEndpointGroups.get"),

		core.Get("backendServices.aggregatedList", inProject+"/aggregated/backendServices", s.aggregateBackendServices).
			Needs("backendServices.list"),
		core.Get("backendServices.list", inGlobal+"/backendServices", s.listBackendServices),
		core.Get("backendServices.get", onService, core.On(s.backendServiceOf, s.getBackendService)),
		core.Post("backendServices.getHealth", onService+"/getHealth", core.On(s.backendServiceOf, s.getGroupHealth)).Needs("backendServices.get"),
		core.Get("regionBackendServices.list", inRegion+"/backendServices", s.listBackendServices),
		core.Get("regionBackendServices.get", onRegionService, core.On(s.backendServiceOf, s.getBackendService)),
		core.Post("regionBackendServices.getHealth", onRegionService+"/getHealth", core.On(s.backendServiceOf, s.getGroupHealth)).
			Needs("regionBackendServices.get"),
		core.Get("healthChecks.aggregatedList", inProject+"/aggregated/healthChecks", s.aggregateHealthChecks).Needs("healthChecks.list"),
		core.Get("healthChecks.get", inGlobal+"/healthChecks/{name}", s.getHealthCheck),
		core.Get("regionHealthChecks.get", inRegion+"/healthChecks/{name}", s.getHealthCheck),

		core.Get("targetPools.aggregatedList", inProject+"/aggregated/targetPools", s.aggregateTargetPools).Needs("targetPools.list"),
		core.Get("targetPools.list", inRegion+"/targetPools", s.listTargetPools),
		core.Get("targetPools.get", inRegion+"/targetPools/{name}", core.On(s.targetPoolOf, s.getTargetPool)),
		core.Post("targetPools.getHealth", inRegion+"/targetPools/{name}/getHealth", core.On(s.targetPoolOf, s.getPoolHealth)).
			Needs("targetPools.get"),
		core.Get("httpHealthChecks.get", inGlobal+"/httpHealthChecks/{name}", s.getPoolCheck),

		core.Get("projects.get", inProject, s.getProject),
		core.Get("regions.get", inRegion, s.getRegion),
		core.Get("zones.get", inZone, s.getZone),
		core.Get("zones.list", inProject+"/zones", s.listZones),
		core.Get("resourcePolicies.get", inRegion+"/resourcePolicies/{name}", s.getPolicy),
		core.Get("licenses.get", inProject+"/global/licenses/{name}", s.getLicense),
		core.Get("regionCommitments.aggregatedList", inProject+"/aggregated/commitments", s.aggregateCommitments).
			Needs("commitments.list"),
		core.Get("disks.list", inZone+"/disks", s.listDisks),
		core.Get("disks.get", inZone+"/disks/{name}", s.getDisk),

		core.Get("instanceTemplates.get", inGlobal+"/instanceTemplates/{name}", s.getInstanceTemplate),
		core.Get("instanceTemplates.list", inGlobal+"/instanceTemplates", s.listInstanceTemplates),
		core.Post("instanceTemplates.insert", inGlobal+"/instanceTemplates", s.insertInstanceTemplate).
			Needs("instanceTemplates.create").Writing(),
		core.Get("regionInstanceTemplates.get", inRegion+"/instanceTemplates/{name}", s.getInstanceTemplate).Needs("instanceTemplates.get"),
		core.Get("regionInstanceTemplates.list", inRegion+"/instanceTemplates", s.listInstanceTemplates).Needs("instanceTemplates.list"),
		core.Post("regionInstanceTemplates.insert", inRegion+"/instanceTemplates", s.insertInstanceTemplate).
			Needs("instanceTemplates.create").Writing(),

		core.Get("instanceGroupManagers.list", inZone+"/instanceGroupManagers", s.listManagers),
		core.Get("regionInstanceGroupManagers.list", inRegion+"/instanceGroupManagers", s.listManagers).Needs("instanceGroupManagers.list"),
		core.Get("instanceGroupManagers.aggregatedList", inProject+"/aggregated/instanceGroupManagers", s.aggregateManagers).
			Needs("instanceGroupManagers.list"),
		core.Get("instanceGroupManagers.get", onManager, core.On(s.managerOf, s.getManager)),
		core.Patch("instanceGroupManagers.patch", onManager, core.On(s.managerOf, s.patchManager)).
			Needs("instanceGroupManagers.update").Writing(),
		core.Post("instanceGroupManagers.listManagedInstances", onManager+"/listManagedInstances", core.On(s.managerOf, s.listManagedInstances)).
			Needs(readManager),
		core.Post("instanceGroupManagers.listPerInstanceConfigs", onManager+"/listPerInstanceConfigs",
			core.On(s.managerOf, s.listPerInstanceConfigs)).
			Needs(readManager),
		core.Get("instanceGroupManagers.listErrors", onManager+"/listErrors", core.On(s.managerOf, s.listManagerErrors)).Needs(readManager),
		core.Get("autoscalers.get", inZone+"/autoscalers/{name}", s.getAutoscaler),

		core.Get("regionInstanceGroupManagers.get", onRegionManager, core.On(s.managerOf, s.getManager)).Needs(readManager),
		core.Patch("regionInstanceGroupManagers.patch", onRegionManager, core.On(s.managerOf, s.patchManager)).
			Needs("instanceGroupManagers.update").Writing(),
		core.Post("regionInstanceGroupManagers.listManagedInstances", onRegionManager+"/listManagedInstances",
			core.On(s.managerOf, s.listManagedInstances)).
			Needs(readManager),
		core.Post("regionInstanceGroupManagers.listPerInstanceConfigs", onRegionManager+"/listPerInstanceConfigs",
			core.On(s.managerOf, s.listPerInstanceConfigs)).
			Needs(readManager),
		core.Post("regionInstanceGroupManagers.applyUpdatesToInstances", onRegionManager+"/applyUpdatesToInstances",
			core.On(s.managerOf, s.applyUpdates)).
			Needs("instanceGroupManagers.update").Writing(),
		core.Get("regionInstanceGroupManagers.listErrors", onRegionManager+"/listErrors", core.On(s.managerOf, s.listManagerErrors)).
			Needs(readManager),
		core.Get("regionAutoscalers.get", inRegion+"/autoscalers/{name}", s.getAutoscaler).Needs("autoscalers.get"),
	}
}

// vmOf returns the key of the VM that a request concerns, if any.
func (s *Service) vmOf(r *core.Request) string {
	if name := r.PathValue("instance"); name != "" {
		return s.placeOf(r).instanceKey(name)
	}
	if r.Method() == reserveCall {
		body, _ := jsondoc.Parse(r.Body)
		if holder := s.ips.holders[jsondoc.Text(body, "address")]; holder != nil {
			return holder.key
		}
	}
	return ""
}

func (s *Service) tenancyOf(key string) core.Tenancy {
	if vm := s.instances[key]; vm != nil {
		return vm.tenancy()
	}
	return ""
}
