package gce

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Groups lists a project's node groups, without their nodes or templates, and
// the zones that the list could not reach.
func (c *Client) Groups(ctx context.Context, project string) (groups []*fleet.NodeGroup, unreachable []string, err error) {
	err = eachPage(ctx, c, c.api.NodeGroups.AggregatedList(project), func(page *compute.NodeGroupAggregatedList) {
		unreachable = append(unreachable, page.Unreachables...)
		for scope, listed := range page.Items {
			for _, group := range listed.NodeGroups {
				groups = append(groups, toGroup(fleet.Ref{Project: project, Zone: fleet.Link(scope).Name(), Name: group.Name}, group))
			}
			if listed.Warning != nil && incomplete(listed.Warning.Code) {
				unreachable = append(unreachable, scope)
			}
		}
	})
	fleet.SortNodeGroups(groups)
	return groups, zoneNames(unreachable), err
}

// Group reads one node group and its nodes, but not its template. It is nil if there is none.
func (c *Client) Group(ctx context.Context, ref fleet.Ref) (*fleet.NodeGroup, error) {
	in, err := get(ctx, c, c.api.NodeGroups.Get(ref.Project, ref.Zone, ref.Name))
	if err != nil {
		return nil, fleet.UnlessNotFound(err)
	}
	group := toGroup(ref, in)
	if group.Nodes, _, err = c.Nodes(ctx, ref); err != nil {
		return nil, fleet.UnlessNotFound(err)
	}
	return group, nil
}

func toGroup(ref fleet.Ref, in *compute.NodeGroup) *fleet.NodeGroup {
	group := &fleet.NodeGroup{
		Ref: ref, ID: strconv.FormatUint(in.Id, 10), Status: in.Status, Template: fleet.Link(in.NodeTemplate), Policy: fleet.DefaultPolicy,
	}
	if policy := fleet.GroupPolicy(in.MaintenancePolicy); policy == fleet.RestartInPlace || policy == fleet.MigrateWithinGroup {
		group.Policy = policy
	}
	if scaling := in.AutoscalingPolicy; scaling != nil && (scaling.Mode == "ON" || scaling.Mode == "ONLY_SCALE_OUT") {
		group.MinNodes, group.MaxNodes, group.AutoscalerMode = int(scaling.MinNodes), int(scaling.MaxNodes), scaling.Mode
	}
	if sharing := in.ShareSettings; sharing != nil {
		group.SharedWithOrg = sharing.ShareType == "ORGANIZATION"
		for project, config := range sharing.ProjectMap {
			group.SharedWith = append(group.SharedWith, project, config.ProjectId)
		}
	}
	return group
}

// NodeTemplate reads the labels of a group's nodes, and the hardware that its
// template asks for. Size has only GPUs and local SSD.
func (c *Client) NodeTemplate(ctx context.Context, group *fleet.NodeGroup) (map[string]string, fleet.Hardware, error) {
	template, err := get(ctx, c, c.api.NodeTemplates.Get(group.Project, group.Region(), group.Template.Name()))
	if err != nil {
		return nil, fleet.Hardware{}, err
	}
	return template.NodeAffinityLabels, toHardware(template.NodeType, template.CpuOvercommitType, template.Accelerators, template.Disks), nil
}

func toHardware(nodeType, overcommit string, accelerators []*compute.AcceleratorConfig, disks []*compute.LocalDisk) fleet.Hardware {
	hardware := fleet.Hardware{NodeType: fleet.Link(nodeType).Name(), Overcommit: overcommit == "ENABLED"}
	hardware.Size.GPUs, hardware.GPUType = countGPUs(accelerators)
	for _, disk := range disks {
		hardware.Size.LocalSSDGB += int(disk.DiskCount) * cmp.Or(int(disk.DiskSizeGb), fleet.LocalSSDSizeGB)
	}
	return hardware
}

// Nodes lists a group's nodes, and the hardware that they report. A resident
// whose use the reply does not give has a zero shape.
func (c *Client) Nodes(ctx context.Context, group fleet.Ref) (nodes []fleet.Node, hardware fleet.Hardware, err error) {
	err = eachPage(ctx, c, c.api.NodeGroups.ListNodes(group.Project, group.Zone, group.Name), func(page *compute.NodeGroupsListNodes) {
		for _, in := range page.Items {
			hardware = toHardware(in.NodeType, in.CpuOvercommitType, in.Accelerators, in.Disks)
			nodes = append(nodes, toNode(group, in))
		}
	})
	slices.SortFunc(nodes, func(a, b fleet.Node) int { return fleet.CompareNames(a.Name, b.Name) })
	return nodes, hardware, err
}

// ResidentNames lists a group's nodes with only the names of their VMs, which is a third of what Nodes reads.
func (c *Client) ResidentNames(ctx context.Context, group fleet.Ref) (nodes []fleet.Node, err error) {
	request := c.api.NodeGroups.ListNodes(group.Project, group.Zone, group.Name).Fields("items(name,serverId,instances)", "nextPageToken")
	err = eachPage(ctx, c, request, func(page *compute.NodeGroupsListNodes) {
		for _, in := range page.Items {
			nodes = append(nodes, toNode(group, in))
		}
	})
	return nodes, err
}

func toNode(group fleet.Ref, in *compute.NodeGroupNode) fleet.Node {
	node := fleet.Node{Name: in.Name, ServerID: in.ServerId, Status: in.Status}
	if used := in.ConsumedResources; used != nil {
		node.Consumed = fleet.Shape{CPUs: int(used.GuestCpus), MemoryMB: int(used.MemoryMb), LocalSSDGB: int(used.LocalSsdGb)}
	}
	if notice := in.UpcomingMaintenance; notice != nil {
		node.Maintenance = &fleet.MaintenanceWindow{IsOngoing: notice.MaintenanceStatus == "ONGOING"}
		node.Maintenance.From, _ = time.Parse(time.RFC3339, notice.WindowStartTime)
		node.Maintenance.To, _ = time.Parse(time.RFC3339, notice.WindowEndTime)
	}
	places := make(map[fleet.Ref]int, len(in.Instances))
	resident := func(link string) *fleet.Resident {
		ref := fleet.Ref{Project: cmp.Or(fleet.Link(link).Part("projects"), group.Project), Zone: group.Zone, Name: fleet.Link(link).Name()}
		if _, listed := places[ref]; !listed {
			places[ref] = len(node.Residents)
			node.Residents = append(node.Residents, fleet.Resident{Ref: ref})
		}
		return &node.Residents[places[ref]]
	}
	for _, link := range in.Instances {
		resident(link)
	}
	for _, data := range in.InstanceConsumptionData {
		if use := data.ConsumptionInfo; use != nil {
			r := resident(data.Instance)
			r.GuestCPUs = int(use.GuestCpus)
			r.Shape = fleet.Shape{CPUs: cmp.Or(int(use.MinNodeCpus), r.GuestCPUs), MemoryMB: int(use.MemoryMb), VMs: 1, LocalSSDGB: int(use.LocalSsdGb)}
		}
	}
	return node
}

// NodeTypes lists the node types of a zone.
func (c *Client) NodeTypes(ctx context.Context, zone fleet.Place) (types []fleet.NodeType, err error) {
	err = eachPage(ctx, c, c.api.NodeTypes.List(zone.Project, zone.Location), func(page *compute.NodeTypeList) {
		for _, in := range page.Items {
			types = append(types, toNodeType(in))
		}
	})
	return types, err
}

func (c *Client) NodeType(ctx context.Context, ref fleet.Ref) (fleet.NodeType, error) {
	in, err := get(ctx, c, c.api.NodeTypes.Get(ref.Project, ref.Zone, ref.Name))
	if err != nil {
		return fleet.NodeType{}, err
	}
	return toNodeType(in), nil
}

// toNodeType counts GPUs and local SSD only where they are built in; elsewhere
// the template decides.
func toNodeType(in *compute.NodeType) fleet.NodeType {
	t := fleet.NodeType{
		Name:       in.Name,
		Size:       fleet.Shape{CPUs: int(in.GuestCpus), MemoryMB: int(in.MemoryMb), VMs: int(cmp.Or(in.MaxVms, in.GuestCpus))},
		Deprecated: in.Deprecated != nil && in.Deprecated.State != "" && in.Deprecated.State != "ACTIVE",
	}
	comesWithSSD := strings.HasPrefix(in.Name, "a2-ultragpu") || strings.HasPrefix(in.Name, "a3-")
	if strings.HasSuffix(in.Name, "-lssd") || comesWithSSD && !strings.HasSuffix(in.Name, "-nolssd") {
		t.Size.LocalSSDGB = int(in.LocalSsdGb)
	}
	// The API gives no GPU count for a node type; these are Google's documented ones.
	if strings.HasPrefix(in.Name, "a2-megagpu") {
		t.Size.GPUs = 16
	} else if slices.Contains([]string{"a2", "a3", "g2", "g4"}, fleet.Series(in.Name)) {
		t.Size.GPUs = 8
	}
	return t
}

func (c *Client) Machine(ctx context.Context, ref fleet.Ref) (fleet.Machine, error) {
	in, err := get(ctx, c, c.api.MachineTypes.Get(ref.Project, ref.Zone, ref.Name))
	if err != nil {
		return fleet.Machine{}, err
	}
	return toMachine(in), nil
}

// Machines lists the predefined machine types of a zone, by name.
func (c *Client) Machines(ctx context.Context, zone fleet.Place) (map[string]fleet.Machine, error) {
	machines := map[string]fleet.Machine{}
	err := eachPage(ctx, c, c.api.MachineTypes.List(zone.Project, zone.Location), func(page *compute.MachineTypeList) {
		for _, in := range page.Items {
			machines[in.Name] = toMachine(in)
		}
	})
	return machines, err
}

func toMachine(in *compute.MachineType) fleet.Machine {
	machine := fleet.Machine{CPUs: int(in.GuestCpus), MemoryMB: int(in.MemoryMb), Architecture: architectureOf(in.Architecture)}
	for _, accelerator := range in.Accelerators {
		machine.GPUs, machine.GPUType = machine.GPUs+int(accelerator.GuestAcceleratorCount), accelerator.GuestAcceleratorType
	}
	return machine
}
