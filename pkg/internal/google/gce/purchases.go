package gce

import (
	"context"
	"math"
	"slices"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file has the calls that buy and delete nodes, and the reads that come before them.

// Quotas gives what is left of a region's quotas, by metric. For a place with no location it gives the project's own.
func (c *Client) Quotas(ctx context.Context, place fleet.Place) (map[string]int, error) {
	if place.Location == "" {
		project, err := get(ctx, c, c.api.Projects.Get(place.Project))
		if err != nil {
			return nil, err
		}
		return quotasLeft(project.Quotas), nil
	}
	region, err := get(ctx, c, c.api.Regions.Get(place.Project, place.Location))
	if err != nil {
		return nil, err
	}
	return quotasLeft(region.Quotas), nil
}

func quotasLeft(quotas []*compute.Quota) map[string]int {
	left := map[string]int{}
	for _, quota := range quotas {
		// A negative limit is none.
		left[quota.Metric] = math.MaxInt32
		if quota.Limit >= 0 {
			left[quota.Metric] = max(0, int(min(quota.Limit-quota.Usage, math.MaxInt32)))
		}
	}
	return left
}

// Granted lists those of the permissions that Google confirms on a node group or a node template.
func (c *Client) Granted(ctx context.Context, link fleet.Link, permissions ...fleet.Permission) (granted []fleet.Permission, err error) {
	asked, scope := &compute.TestPermissionsRequest{}, ScopeOf(link)
	for _, permission := range permissions {
		asked.Permissions = append(asked.Permissions, string(permission))
	}
	var in *compute.TestPermissionsResponse
	if scope.IsZone() {
		in, err = get(ctx, c, c.api.NodeGroups.TestIamPermissions(scope.Project, scope.Location, link.Name(), asked))
	} else {
		in, err = get(ctx, c, c.api.NodeTemplates.TestIamPermissions(scope.Project, scope.Location, link.Name(), asked))
	}
	if err != nil {
		return nil, err
	}
	isLacking := func(p fleet.Permission) bool { return !slices.Contains(in.Permissions, string(p)) }
	return slices.DeleteFunc(slices.Clone(permissions), isLacking), nil
}

// NodeTemplateAt reads a node template; nil if there is none.
func (c *Client) NodeTemplateAt(ctx context.Context, link fleet.Link) (*fleet.NodeTemplate, error) {
	scope := ScopeOf(link)
	in, err := get(ctx, c, c.api.NodeTemplates.Get(scope.Project, scope.Location, link.Name()))
	if err != nil {
		return nil, fleet.UnlessNotFound(err)
	}
	template := catalog.TemplateFor(toHardware(in.NodeType, in.CpuOvercommitType, in.Accelerators, in.Disks))
	template.Name = in.Name
	return &template, nil
}

func (c *Client) CreateNodeTemplate(
	ctx context.Context, region fleet.Place, t fleet.NodeTemplate, intent transport.Intent,
) (fleet.Operation, error) {
	body := &compute.NodeTemplate{Name: t.Name, NodeType: t.NodeType}
	if t.Overcommit {
		body.CpuOvercommitType = "ENABLED"
	}
	if t.GPUs > 0 {
		body.Accelerators = []*compute.AcceleratorConfig{{AcceleratorType: t.GPUType, AcceleratorCount: int64(t.GPUs)}}
	}
	if t.LocalSSDs > 0 {
		body.Disks = []*compute.LocalDisk{{DiskType: "local-ssd", DiskCount: int64(t.LocalSSDs), DiskSizeGb: fleet.LocalSSDSizeGB}}
	}
	return write(ctx, c, intent, region, c.api.NodeTemplates.Insert(region.Project, region.Location, body).RequestId(intent.RequestID))
}

// CreateNodeGroup inserts a node group with its nodes.
func (c *Client) CreateNodeGroup(ctx context.Context, change *plan.NodeGroupChange, intent transport.Intent) (fleet.Operation, error) {
	body := &compute.NodeGroup{
		Name: change.Name, MaintenancePolicy: string(change.Policy),
		NodeTemplate: "https://www.googleapis.com/compute/v1/" + string(change.TemplateLink()),
	}
	if len(change.SharedWith) > 0 {
		body.ShareSettings = &compute.ShareSettings{ShareType: "SPECIFIC_PROJECTS", ProjectMap: map[string]compute.ShareSettingsProjectConfig{}}
		for _, project := range change.SharedWith {
			body.ShareSettings.ProjectMap[project] = compute.ShareSettingsProjectConfig{ProjectId: project}
		}
	}
	call := c.api.NodeGroups.Insert(change.Project, change.Zone, int64(change.Nodes), body)
	return write(ctx, c, intent, change.ZonePlace(), call.RequestId(intent.RequestID))
}

// AddNodes is relative: sent under two request ids, it buys twice.
func (c *Client) AddNodes(ctx context.Context, group fleet.Ref, count int, intent transport.Intent) (fleet.Operation, error) {
	body := &compute.NodeGroupsAddNodesRequest{AdditionalNodeCount: int64(count)}
	call := c.api.NodeGroups.AddNodes(group.Project, group.Zone, group.Name, body)
	return write(ctx, c, intent, group.ZonePlace(), call.RequestId(intent.RequestID))
}

// SetMinNodes sends the autoscaler's policy as it was just read, with only the minimum changed.
func (c *Client) SetMinNodes(ctx context.Context, group *fleet.NodeGroup, least int, intent transport.Intent) (fleet.Operation, error) {
	body := &compute.NodeGroup{AutoscalingPolicy: &compute.NodeGroupAutoscalingPolicy{
		Mode: group.AutoscalerMode, MinNodes: int64(least), MaxNodes: int64(group.MaxNodes), ForceSendFields: []string{"MinNodes"},
	}}
	call := c.api.NodeGroups.Patch(group.Project, group.Zone, group.Name, body)
	return write(ctx, c, intent, group.ZonePlace(), call.RequestId(intent.RequestID))
}

func (c *Client) DeleteNodes(ctx context.Context, group fleet.Ref, names []string, intent transport.Intent) (fleet.Operation, error) {
	call := c.api.NodeGroups.DeleteNodes(group.Project, group.Zone, group.Name, &compute.NodeGroupsDeleteNodesRequest{Nodes: names})
	return write(ctx, c, intent, group.ZonePlace(), call.RequestId(intent.RequestID))
}

// DeleteNodeGroup deletes a group with all its nodes.
func (c *Client) DeleteNodeGroup(ctx context.Context, group fleet.Ref, intent transport.Intent) (fleet.Operation, error) {
	call := c.api.NodeGroups.Delete(group.Project, group.Zone, group.Name)
	return write(ctx, c, intent, group.ZonePlace(), call.RequestId(intent.RequestID))
}

// DeleteNodeTemplate deletes a template that no group uses.
func (c *Client) DeleteNodeTemplate(ctx context.Context, link fleet.Link, intent transport.Intent) (fleet.Operation, error) {
	region := ScopeOf(link)
	return write(ctx, c, intent, region, c.api.NodeTemplates.Delete(region.Project, region.Location, link.Name()).RequestId(intent.RequestID))
}
