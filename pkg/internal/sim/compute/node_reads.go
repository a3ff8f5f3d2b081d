package compute

import (
	"fmt"
	"maps"
	"slices"

	computeapi "google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/sim/core"
)

func (s *Service) groupCollection() collection[*group] {
	return collection[*group]{"nodeGroupList", groupName, s.renderGroup}
}

func (s *Service) getGroup(_ *core.Request, g *group) (any, error) {
	return s.renderGroup(g), nil
}

func (s *Service) listGroups(r *core.Request) (any, error) {
	return s.groupCollection().list(s, r, s.placeOf(r).groups)
}

func (s *Service) aggregateGroups(r *core.Request) (any, error) {
	return aggregate(s, r, "nodeGroups", func(zone string) (collection[*group], []*group) {
		return s.groupCollection(), s.zone(r.Project, zone).groups
	})
}

func (s *Service) renderGroup(g *group) any {
	autoscaling := &computeapi.NodeGroupAutoscalingPolicy{Mode: "OFF", MaxNodes: int64(g.MaxNodes), ForceSendFields: []string{"MinNodes"}}
	if g.MaxNodes > 0 {
		autoscaling.Mode, autoscaling.MinNodes = "ON", int64(g.Nodes)
		if !g.scalesIn() {
			autoscaling.Mode = "ONLY_SCALE_OUT"
		}
	}
	return &computeapi.NodeGroup{
		Kind: "compute#nodeGroup", Id: g.id, Name: g.Name, SelfLink: Link(g.path), CreationTimestamp: s.created,
		Zone: Link(g.zone.Path), NodeTemplate: Link(g.templatePath()), Status: "READY", Size: int64(len(g.nodes)),
		Fingerprint: fingerprint(g.path), MaintenancePolicy: string(g.Policy), MaintenanceInterval: g.maintenanceInterval(),
		AutoscalingPolicy: autoscaling, ShareSettings: s.shareSettings(g), Description: g.description, ForceSendFields: []string{"Size"},
	}
}

func (s *Service) shareSettings(g *group) *computeapi.ShareSettings {
	if len(g.SharedWith) == 0 {
		return &computeapi.ShareSettings{ShareType: "LOCAL"}
	}
	if slices.Contains(g.SharedWith, Organization) {
		return &computeapi.ShareSettings{ShareType: "ORGANIZATION"}
	}
	projects := map[string]computeapi.ShareSettingsProjectConfig{}
	for _, consumer := range g.SharedWith {
		if s.core.Behaviour.ShareByNumber {
			consumer = core.ProjectNumber(consumer)
		}
		projects[consumer] = computeapi.ShareSettingsProjectConfig{ProjectId: consumer}
	}
	return &computeapi.ShareSettings{ShareType: "SPECIFIC_PROJECTS", ProjectMap: projects}
}

func (s *Service) listNodes(r *core.Request, g *group) (any, error) {
	name := func(n *node) string { return n.name }
	return collection[*node]{"nodeGroupsListNodes", name, s.renderNode}.list(s, r, core.SortBy(name, slices.Clone(g.nodes)))
}

func (s *Service) serverID(n *node) string {
	id := n.group.path + "/" + n.name
	return fmt.Sprintf("%016x%016x", s.core.Draw(id, 0), s.core.Draw(id, 1+n.formerServers))
}

func (s *Service) renderNode(n *node) any {
	g := n.group
	shown := &computeapi.NodeGroupNode{
		Name: n.name, Status: "READY", NodeType: Link(g.zone.Path + "/nodeTypes/" + g.NodeType),
		ServerId: s.serverID(n), ServerBinding: g.serverBinding(),
		CpuOvercommitType: g.overcommitType(), Accelerators: g.accelerators(), Disks: g.localDisks(),
		UpcomingMaintenance: n.upcomingMaintenance(s.core.Now()),
	}
	if s.core.Now().Before(n.readyAt) {
		shown.Status = "CREATING"
	}
	residents := core.SortBy(instanceKey, slices.Collect(maps.Keys(n.residents)))
	for _, vm := range residents {
		shown.Instances = append(shown.Instances, Link(vm.path))
	}
	if s.core.Behaviour.ListStoppedVMs {
		for vm := range n.stopped {
			shown.Instances = append(shown.Instances, Link(vm.path))
		}
		slices.Sort(shown.Instances)
	}
	if !s.core.Behaviour.OmitConsumptionData {
		s.describeConsumption(shown, n, residents)
	}
	return shown
}

func (s *Service) describeConsumption(shown *computeapi.NodeGroupNode, n *node, residents []*instance) {
	h := n.group.hardware
	shown.TotalResources = consumption(h.cpus, h.cpus, h.resources)
	if n.group.Overcommit && s.core.Behaviour.DoubledTotals {
		shown.TotalResources.GuestCpus *= 2
	}
	var guestCPUs, minimums int
	for _, vm := range residents {
		c := n.residents[vm]
		minimum := c.demand().cpus
		if s.core.Behaviour.OmitMinNodeCpus {
			minimum = c.minNodeCPUs
		}
		guestCPUs, minimums = guestCPUs+c.machine.cpus, minimums+minimum
		shown.InstanceConsumptionData = append(shown.InstanceConsumptionData, &computeapi.InstanceConsumptionData{
			Instance: Link(vm.path), ConsumptionInfo: consumption(c.machine.cpus, minimum, c.demand()),
		})
	}
	shown.ConsumedResources = consumption(guestCPUs, minimums, n.used)
}

func consumption(guestCPUs, minNodeCPUs int, rest resources) *computeapi.InstanceConsumptionInfo {
	return &computeapi.InstanceConsumptionInfo{
		GuestCpus: int64(guestCPUs), MinNodeCpus: int64(minNodeCPUs),
		MemoryMb: int64(rest.memoryMB), LocalSsdGb: int64(rest.localSSDs * localSSDSizeGB),
	}
}

func (g *group) templatePath() string { return g.region.Path + "/nodeTemplates/" + g.template }

func (g *group) overcommitType() string {
	if g.Overcommit {
		return "ENABLED"
	}
	return "NONE"
}

func (g *group) serverBinding() *computeapi.ServerBinding {
	if g.Policy == DefaultPolicy {
		return &computeapi.ServerBinding{Type: "RESTART_NODE_ON_ANY_SERVER"}
	}
	return &computeapi.ServerBinding{Type: "RESTART_NODE_ON_MINIMAL_SERVERS"}
}

func (g *group) accelerators() []*computeapi.AcceleratorConfig {
	if g.hardware.gpus == 0 {
		return nil
	}
	return []*computeapi.AcceleratorConfig{{AcceleratorType: g.hardware.gpuType, AcceleratorCount: int64(g.hardware.gpus)}}
}

func (g *group) localDisks() []*computeapi.LocalDisk {
	if g.hardware.localSSDs == 0 {
		return nil
	}
	return []*computeapi.LocalDisk{{DiskType: "local-ssd", DiskSizeGb: localSSDSizeGB, DiskCount: int64(g.hardware.localSSDs)}}
}

func (s *Service) getTemplate(r *core.Request) (any, error) {
	g, ok := core.FindSorted(s.placeOf(r).templates, templateName, r.Name)
	if !ok {
		return nil, core.NotFoundError(r.Path)
	}
	return s.renderTemplate(g), nil
}

func (s *Service) listTemplates(r *core.Request) (any, error) {
	return collection[*group]{"nodeTemplateList", templateName, s.renderTemplate}.list(s, r, s.placeOf(r).templates)
}

func (s *Service) renderTemplate(g *group) any {
	template := &computeapi.NodeTemplate{
		Kind: "compute#nodeTemplate", Id: s.core.IDOf(g.templatePath()), Name: g.template, SelfLink: Link(g.templatePath()),
		CreationTimestamp: s.created, Region: Link(g.region.Path), Status: "READY", NodeType: g.NodeType,
		NodeAffinityLabels: g.Labels, CpuOvercommitType: g.overcommitType(), ServerBinding: g.serverBinding(),
		Accelerators: g.accelerators(), Disks: g.localDisks(), Description: g.description,
	}
	if g.FlexibleTemplate {
		template.NodeType = ""
		template.NodeTypeFlexibility = &computeapi.NodeTemplateNodeTypeFlexibility{Cpus: "any", Memory: "any"}
	}
	return template
}
