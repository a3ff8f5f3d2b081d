package sim

import (
	"fmt"
	"maps"
	"slices"

	compute "google.golang.org/api/compute/v1"
)

func (s *Server) groupCollection() collection[*group] {
	return collection[*group]{"nodeGroupList", groupName, s.renderGroup}
}

func (s *Server) getGroup(r *request) (any, error) {
	g, ok := find(r.place.groups, groupName, r.name)
	if !ok {
		return nil, notFound(r.path)
	}
	return s.renderGroup(g), nil
}

func (s *Server) listGroups(r *request) (any, error) {
	return s.groupCollection().list(s, r, r.place.groups)
}

func (s *Server) aggregateGroups(r *request) (any, error) {
	return aggregate(s, r, "nodeGroups", func(zone string) (collection[*group], []*group) {
		return s.groupCollection(), s.zone(r.project, zone).groups
	})
}

func (s *Server) renderGroup(g *group) any {
	autoscaling := &compute.NodeGroupAutoscalingPolicy{Mode: "OFF", MaxNodes: int64(g.MaxNodes), ForceSendFields: []string{"MinNodes"}}
	if g.MaxNodes > 0 {
		autoscaling.Mode, autoscaling.MinNodes = "ON", int64(g.Nodes)
		if g.Policy == MigrateWithinGroup {
			autoscaling.Mode = "ONLY_SCALE_OUT"
		}
	}
	return &compute.NodeGroup{
		Kind: "compute#nodeGroup", Id: s.idOf(g.path), Name: g.Name, SelfLink: link(g.path), CreationTimestamp: s.created,
		Zone: link(g.zone.path), NodeTemplate: link(g.templatePath()), Status: "READY", Size: int64(len(g.nodes)),
		Fingerprint: fingerprint(g.path), MaintenancePolicy: string(g.Policy), MaintenanceInterval: "AS_NEEDED",
		AutoscalingPolicy: autoscaling, ShareSettings: s.shareSettings(g), ForceSendFields: []string{"Size"},
	}
}

func (s *Server) shareSettings(g *group) *compute.ShareSettings {
	if len(g.SharedWith) == 0 {
		return &compute.ShareSettings{ShareType: "LOCAL"}
	}
	if slices.Contains(g.SharedWith, Organization) {
		return &compute.ShareSettings{ShareType: "ORGANIZATION"}
	}
	projects := map[string]compute.ShareSettingsProjectConfig{}
	for _, consumer := range g.SharedWith {
		if s.behaviour.ShareByNumber {
			consumer = ProjectNumber(consumer)
		}
		projects[consumer] = compute.ShareSettingsProjectConfig{ProjectId: consumer}
	}
	return &compute.ShareSettings{ShareType: "SPECIFIC_PROJECTS", ProjectMap: projects}
}

func (s *Server) listNodes(r *request) (any, error) {
	g, ok := find(r.place.groups, groupName, r.name)
	if !ok {
		return nil, notFound(r.resource())
	}
	name := func(n *node) string { return n.name }
	return collection[*node]{"nodeGroupsListNodes", name, s.renderNode}.list(s, r, sortedBy(name, slices.Clone(g.nodes)))
}

func (s *Server) renderNode(n *node) any {
	g := n.group
	id := g.path + "/" + n.name
	shown := &compute.NodeGroupNode{
		Name: n.name, Status: "READY", NodeType: link(g.zone.path + "/nodeTypes/" + g.NodeType),
		ServerId: fmt.Sprintf("%016x%016x", s.draw(id, 0), s.draw(id, 1)), ServerBinding: g.serverBinding(),
		CpuOvercommitType: g.overcommitType(), Accelerators: g.accelerators(), Disks: g.localDisks(),
	}
	residents := sortedBy(instanceKey, slices.Collect(maps.Keys(n.residents)))
	for _, vm := range residents {
		shown.Instances = append(shown.Instances, link(vm.path))
	}
	if s.behaviour.ListStoppedVMs {
		for vm := range n.stopped {
			shown.Instances = append(shown.Instances, link(vm.path))
		}
		slices.Sort(shown.Instances)
	}
	if !s.behaviour.OmitConsumptionData {
		s.describeConsumption(shown, n, residents)
	}
	return shown
}

func (s *Server) describeConsumption(shown *compute.NodeGroupNode, n *node, residents []*instance) {
	h := n.group.hardware
	shown.TotalResources = consumption(h.cpus, h.cpus, h.resources)
	if n.group.Overcommit && s.behaviour.DoubledTotals {
		shown.TotalResources.GuestCpus *= 2
	}
	var guestCPUs, minimums int
	for _, vm := range residents {
		c := n.residents[vm]
		minimum := c.demand().cpus
		if s.behaviour.OmitMinNodeCpus {
			minimum = c.minNodeCPUs
		}
		guestCPUs, minimums = guestCPUs+c.machine.cpus, minimums+minimum
		shown.InstanceConsumptionData = append(shown.InstanceConsumptionData, &compute.InstanceConsumptionData{
			Instance: link(vm.path), ConsumptionInfo: consumption(c.machine.cpus, minimum, c.demand()),
		})
	}
	shown.ConsumedResources = consumption(guestCPUs, minimums, n.used)
}

func consumption(guestCPUs, minNodeCPUs int, rest resources) *compute.InstanceConsumptionInfo {
	return &compute.InstanceConsumptionInfo{
		GuestCpus: int64(guestCPUs), MinNodeCpus: int64(minNodeCPUs),
		MemoryMb: int64(rest.memoryMB), LocalSsdGb: int64(rest.localSSDs * localSSDSizeGB),
	}
}

func (g *group) templatePath() string { return g.region.path + "/nodeTemplates/" + g.template }

func (g *group) overcommitType() string {
	if g.Overcommit {
		return "ENABLED"
	}
	return "NONE"
}

func (g *group) serverBinding() *compute.ServerBinding {
	if g.Policy == DefaultPolicy {
		return &compute.ServerBinding{Type: "RESTART_NODE_ON_ANY_SERVER"}
	}
	return &compute.ServerBinding{Type: "RESTART_NODE_ON_MINIMAL_SERVERS"}
}

func (g *group) accelerators() []*compute.AcceleratorConfig {
	if g.hardware.gpus == 0 {
		return nil
	}
	return []*compute.AcceleratorConfig{{AcceleratorType: g.hardware.gpuType, AcceleratorCount: int64(g.hardware.gpus)}}
}

func (g *group) localDisks() []*compute.LocalDisk {
	if g.hardware.localSSDs == 0 {
		return nil
	}
	return []*compute.LocalDisk{{DiskType: "local-ssd", DiskSizeGb: localSSDSizeGB, DiskCount: int64(g.hardware.localSSDs)}}
}

func (s *Server) getTemplate(r *request) (any, error) {
	g, ok := find(r.place.templates, templateName, r.name)
	if !ok {
		return nil, notFound(r.path)
	}
	return s.renderTemplate(g), nil
}

func (s *Server) listTemplates(r *request) (any, error) {
	return collection[*group]{"nodeTemplateList", templateName, s.renderTemplate}.list(s, r, r.place.templates)
}

func (s *Server) renderTemplate(g *group) any {
	template := &compute.NodeTemplate{
		Kind: "compute#nodeTemplate", Id: s.idOf(g.templatePath()), Name: g.template, SelfLink: link(g.templatePath()),
		CreationTimestamp: s.created, Region: link(g.region.path), Status: "READY", NodeType: g.NodeType,
		NodeAffinityLabels: g.Labels, CpuOvercommitType: g.overcommitType(), ServerBinding: g.serverBinding(),
		Accelerators: g.accelerators(), Disks: g.localDisks(),
	}
	if g.FlexibleTemplate {
		template.NodeType = ""
		template.NodeTypeFlexibility = &compute.NodeTemplateNodeTypeFlexibility{Cpus: "any", Memory: "any"}
	}
	return template
}
