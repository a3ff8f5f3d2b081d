package gce

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"time"

	"google.golang.org/api/compute/v1"

	"github.com/soletenant/soletenant/pkg/internal/base/rawjson"
	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// Manager reads a zonal or regional managed group, without its members.
func (c *Client) Manager(ctx context.Context, link fleet.Link) (*fleet.ManagedGroup, error) {
	var body json.RawMessage
	var in *compute.InstanceGroupManager
	var err error
	scope := ScopeOf(link)
	if scope.IsZone() {
		in, err = getRaw(ctx, c, c.api.InstanceGroupManagers.Get(scope.Project, scope.Location, link.Name()), &body)
	} else {
		in, err = getRaw(ctx, c, c.api.RegionInstanceGroupManagers.Get(scope.Project, scope.Location, link.Name()), &body)
	}
	if err != nil {
		return nil, err
	}
	var raw struct{ UpdatePolicy json.RawMessage }
	if err := json.Unmarshal(body, &raw); err != nil {
		return nil, err
	}
	g := &fleet.ManagedGroup{
		Link: link, ID: strconv.FormatUint(in.Id, 10), Fingerprint: in.Fingerprint, UpdatePolicy: raw.UpdatePolicy,
		Size:      int(in.TargetSize + in.TargetStoppedSize + in.TargetSuspendedSize),
		Proactive: in.UpdatePolicy != nil && in.UpdatePolicy.Type == "PROACTIVE",
		Flexible:  in.InstanceFlexibilityPolicy != nil && len(in.InstanceFlexibilityPolicy.InstanceSelections) > 0,
		Stateful:  in.StatefulPolicy != nil && in.StatefulPolicy.PreservedState != nil,
	}
	if all := in.AllInstancesConfig; all != nil && all.Properties != nil {
		g.MemberLabels = all.Properties.Labels
	}
	for _, version := range in.Versions {
		g.Templates, g.VersionName = append(g.Templates, fleet.Link(version.InstanceTemplate).Path()), version.Name
	}
	if len(g.Templates) == 0 {
		g.Templates = []fleet.Link{fleet.Link(in.InstanceTemplate).Path()}
	}
	if spread := in.DistributionPolicy; scope.IsZone() || spread == nil {
		g.Zones = []string{scope.Location}
	} else {
		g.Shape = spread.TargetShape
		for _, zone := range spread.Zones {
			g.Zones = append(g.Zones, fleet.Link(zone.Zone).Name())
		}
	}
	if status := in.Status; status != nil {
		g.Stable, g.Reached, g.AutoscalerLink = status.IsStable, status.VersionTarget != nil && status.VersionTarget.IsReached, fleet.Link(status.Autoscaler)
		g.Stateful = g.Stateful || status.Stateful != nil && status.Stateful.HasStatefulConfig
	}
	return g, nil
}

// GrowingGroups lists a project's managed groups that have an autoscaler.
func (c *Client) GrowingGroups(ctx context.Context, project string) (links []fleet.Link, err error) {
	err = eachPage(ctx, c, c.api.InstanceGroupManagers.AggregatedList(project), func(page *compute.InstanceGroupManagerAggregatedList) {
		for scope, listed := range page.Items {
			for _, in := range listed.InstanceGroupManagers {
				if in.Status != nil && in.Status.Autoscaler != "" {
					place := fleet.Place{Project: project, Location: fleet.Link(scope).Name()}
					links = append(links, place.Collection("instanceGroupManagers", in.Name))
				}
			}
		}
	})
	return links, err
}

// ManagedGroup reads a managed group and its members.
func (c *Client) ManagedGroup(ctx context.Context, link fleet.Link) (*fleet.ManagedGroup, error) {
	g, err := c.Manager(ctx, link)
	if err != nil {
		return nil, err
	}
	members, err := c.managedInstances(ctx, link.Part("projects"), link)
	for _, in := range members {
		member := fleet.Member{Ref: memberRef(link.Part("projects"), in), Settled: in.CurrentAction == "NONE"}
		if in.Version != nil {
			member.Template = fleet.Link(in.Version.InstanceTemplate).Path()
		}
		if attempt := in.LastAttempt; attempt != nil && attempt.Errors != nil && len(attempt.Errors.Errors) > 0 {
			member.Error = text.Line(attempt.Errors.Errors[0].Message)
		}
		// The group's own flag can be false while state remains.
		g.Stateful = g.Stateful || preserves(in.PreservedStateFromPolicy) || preserves(in.PreservedStateFromConfig)
		g.Members = append(g.Members, member)
	}
	return g, err
}

func preserves(state *compute.PreservedState) bool {
	return state != nil && len(state.Disks)+len(state.InternalIPs)+len(state.ExternalIPs)+len(state.Metadata) > 0
}

func memberRef(project string, member *compute.ManagedInstance) fleet.Ref {
	link := fleet.Link(member.Instance)
	return fleet.Ref{Project: project, Zone: link.Part("zones"), Name: cmp.Or(link.Name(), member.Name)}
}

// CompleteGroup adds what only planning needs: the autoscaler's limit, and
// whether per-instance changes are waiting to be applied.
func (c *Client) CompleteGroup(ctx context.Context, g *fleet.ManagedGroup) (err error) {
	scope := ScopeOf(g.Link)
	if name := g.AutoscalerLink.Name(); name != "" {
		var in *compute.Autoscaler
		if scope.IsZone() {
			in, err = get(ctx, c, c.api.Autoscalers.Get(scope.Project, scope.Location, name))
		} else {
			in, err = get(ctx, c, c.api.RegionAutoscalers.Get(scope.Project, scope.Location, name))
		}
		if err != nil {
			return err
		}
		if policy := in.AutoscalingPolicy; policy != nil && policy.Mode != "OFF" {
			g.MaxSize = int(policy.MaxNumReplicas)
		}
	}
	note := func(configs []*compute.PerInstanceConfig) {
		for _, config := range configs {
			g.PendingConfigs = g.PendingConfigs || config.Status != "EFFECTIVE" && config.Status != ""
		}
	}
	switch {
	case !g.Stateful:
		return nil
	case scope.IsZone():
		return eachPage(ctx, c, c.api.InstanceGroupManagers.ListPerInstanceConfigs(scope.Project, scope.Location, g.Link.Name()),
			func(page *compute.InstanceGroupManagersListPerInstanceConfigsResp) {
				note(page.Items)
			})
	}
	return eachPage(ctx, c, c.api.RegionInstanceGroupManagers.ListPerInstanceConfigs(scope.Project, scope.Location, g.Link.Name()),
		func(page *compute.RegionInstanceGroupManagersListInstanceConfigsResp) {
			note(page.Items)
		})
}

// GroupErrors reads a group's own log of errors.
func (c *Client) GroupErrors(ctx context.Context, link fleet.Link) (log []fleet.GroupError, err error) {
	note := func(items []*compute.InstanceManagedByIgmError) {
		for _, item := range items {
			if at, _ := time.Parse(time.RFC3339, item.Timestamp); item.Error != nil {
				log = append(log, fleet.GroupError{At: at, Message: text.Line(item.Error.Message)})
			}
		}
	}
	if scope := ScopeOf(link); scope.IsZone() {
		err = eachPage(ctx, c, c.api.InstanceGroupManagers.ListErrors(scope.Project, scope.Location, link.Name()),
			func(page *compute.InstanceGroupManagersListErrorsResponse) {
				note(page.Items)
			})
	} else {
		err = eachPage(ctx, c, c.api.RegionInstanceGroupManagers.ListErrors(scope.Project, scope.Location, link.Name()),
			func(page *compute.RegionInstanceGroupManagersListErrorsResponse) {
				note(page.Items)
			})
	}
	return log, err
}

// PatchGroup sets a group's template and update policy together, under the
// fingerprint that was just read: a PROACTIVE group starts rolling at once.
// With no template, the group keeps those that it has.
func (c *Client) PatchGroup(
	ctx context.Context, g *fleet.ManagedGroup, template fleet.Link, policy rawjson.Object, intent transport.Intent,
) (fleet.Operation, error) {
	body := rawjson.Object{"updatePolicy": policy}
	if template != "" {
		version := rawjson.Object{"instanceTemplate": "https://www.googleapis.com/compute/v1/" + template}
		setOrClear(version, "name", g.VersionName)
		body["versions"] = []rawjson.Object{version}
	}
	setOrClear(body, "fingerprint", g.Fingerprint)
	scope, empty := ScopeOf(g.Link), &compute.InstanceGroupManager{}
	if scope.IsZone() {
		call := c.api.InstanceGroupManagers.Patch(scope.Project, scope.Location, g.Link.Name(), empty)
		return writeRaw(ctx, c, intent, scope, call.RequestId(intent.RequestID), body)
	}
	call := c.api.RegionInstanceGroupManagers.Patch(scope.Project, scope.Location, g.Link.Name(), empty)
	return writeRaw(ctx, c, intent, scope, call.RequestId(intent.RequestID), body)
}

// RecreateMember has a group give one member its template. The method takes no request id.
func (c *Client) RecreateMember(ctx context.Context, group fleet.Link, member fleet.Ref, intent transport.Intent) (fleet.Operation, error) {
	const replace = "REPLACE"
	scope, instances := ScopeOf(group), []string{"zones/" + member.Zone + "/instances/" + member.Name}
	body := &compute.RegionInstanceGroupManagersApplyUpdatesRequest{
		Instances: instances, MinimalAction: replace, MostDisruptiveAllowedAction: replace,
	}
	call := c.api.RegionInstanceGroupManagers.ApplyUpdatesToInstances(scope.Project, scope.Location, group.Name(), body)
	return write(ctx, c, intent, scope, call)
}
