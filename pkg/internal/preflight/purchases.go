package preflight

import (
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/catalog"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// The rules in this file are about buying and deleting nodes.

// GroupPermission is what a change needs on its node group.
func GroupPermission(c *plan.NodeGroupChange) fleet.Permission {
	switch {
	case c.Action == plan.Create:
		return fleet.MayCreateGroup
	case c.Action == plan.Delete:
		return fleet.MayDeleteGroup
	case c.Action == plan.Shrink:
		return fleet.MayDeleteNodes
	case c.Autoscaled:
		return fleet.MayUpdateGroup
	}
	return fleet.MayAddNodes
}

// CheckPurchases gives each purchase its findings. A lack of permission only warns unless forRun is set.
func CheckPurchases(snapshot *fleet.Snapshot, changes []plan.NodeGroupChange, forRun bool) {
	needed := map[quota]int{}
	for i := range changes {
		if c := &changes[i]; c.Buys() {
			needed[quotaOf(c)] += c.Nodes * c.NodeSize.CPUs
		}
	}
	for i := range changes {
		c := &changes[i]
		if !c.Buys() {
			continue
		}
		findings := held(snapshot.Claims[string(c.Link())], "group "+c.Name)
		if c.Nodes > 0 {
			findings = slices.Concat(findings, cpuQuota(snapshot, c, needed[quotaOf(c)]), NodePermissions(snapshot, c, forRun))
		}
		if c.Action == plan.Create {
			findings = append(findings, templateName(snapshot, c)...)
		}
		c.Add(findings...)
	}
}

type quota struct {
	region fleet.Place
	metric string
}

func quotaOf(c *plan.NodeGroupChange) quota {
	return quota{c.RegionPlace(), catalog.QuotaMetric(c.NodeType)}
}

// cpuQuota gives no credit for the VMs that will leave shared hosts, since the nodes are bought before any does.
func cpuQuota(snapshot *fleet.Snapshot, c *plan.NodeGroupChange, needed int) plan.Findings {
	q := quotaOf(c)
	quotas, read := snapshot.Quotas[q.region]
	switch left, shown := quotas.Value[q.metric]; {
	case !read:
		return nil
	// Google refuses a purchase before the first stop, so not knowing need not block.
	case quotas.Err != nil:
		return Unchecked("the CPU quota of "+q.region.Location, quotas.Err, fleet.RoleViewer)
	case !shown:
		return warning(plan.Unchecked, "Could not check the CPU quota of %s: Compute Engine does not show %s.", q.region.Location, q.metric).
			remedy("The new nodes need %s of it. If it is short, Google refuses them before any VM is stopped.", text.Count(needed, "vCPU"))
	case needed > left:
		return blocker(plan.Quota, "The new nodes need %d of the quota %s in %s, and project %s has %d left.",
			needed, q.metric, q.region.Location, c.Project, left).
			remedy("Ask for %d more. The VMs' own use is freed only as they move, which is after the nodes are bought.", needed-left)
	}
	return nil
}

func templateName(snapshot *fleet.Snapshot, c *plan.NodeGroupChange) plan.Findings {
	switch existing := snapshot.NodeTemplates[c.TemplateLink()]; {
	case existing.Err != nil:
		return Unchecked("whether node template "+c.Template.Name+" exists", existing.Err, fleet.RoleNodeViewer)
	case existing.Value != nil && *existing.Value != *c.Template:
		return blocker(plan.NameTaken, "A node template named %s exists, with other hardware.", c.Template.Name).
			remedy("Delete it, or give --node-group another name.")
	}
	return nil
}

// NodePermissions checks what a change needs on its group, and on a template that is yet to be made.
func NodePermissions(snapshot *fleet.Snapshot, c *plan.NodeGroupChange, forRun bool) plan.Findings {
	findings := nodePermission(snapshot, c, c.Link(), GroupPermission(c), forRun)
	if c.Action == plan.Create && snapshot.NodeTemplates[c.TemplateLink()].Value == nil {
		findings = append(findings, nodePermission(snapshot, c, c.TemplateLink(), fleet.MayCreateTemplate, forRun)...)
	}
	return findings
}

// nodePermission relies on the test having asked for a read as well. Google may confirm nothing
// about what does not exist yet, so only an answer with some permission in it proves a lack.
func nodePermission(snapshot *fleet.Snapshot, c *plan.NodeGroupChange, on fleet.Link, needed fleet.Permission, forRun bool) plan.Findings {
	granted, tested := snapshot.Granted[on]
	lacking := blocker(plan.Permission, "You lack %s.", needed)
	switch {
	case !tested || slices.Contains(granted.Value, needed):
		return nil
	case granted.Err != nil || len(granted.Value) == 0:
		return warning(plan.Permission, "Google did not confirm %s, which it may not do for what is yet to be made.", needed).
			remedy("It is in %s. Without it the request is refused, before any VM is stopped for it.", fleet.RoleNodeAdmin)
	case !forRun:
		return lacking.as(plan.Warning).remedy("Whoever runs the plan needs %s on project %s.", fleet.RoleNodeAdmin, c.Project)
	case c.Action != plan.Create:
		return lacking.remedy("Ask for %s on project %s.", fleet.RoleNodeAdmin, c.Project)
	case c.AllowUnchecked:
		return lacking.as(plan.Warning).remedy("Accepted with --allow-unchecked. Without it the request is refused, before any VM is stopped.")
	}
	return lacking.remedy("Ask for %s on project %s. If you do have it, pass --allow-unchecked.", fleet.RoleNodeAdmin, c.Project)
}
