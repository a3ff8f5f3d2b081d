package rules

import (
	"cmp"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// The rules in this file are about buying and deleting nodes.

// CheckPurchases gives each purchase its findings. A lack of permission only warns unless forRun is set.
func CheckPurchases(snapshot *fleet.Snapshot, changes []plan.NodeGroupChange, forRun bool) {
	needed := map[catalog.Quota]int{}
	for i := range changes {
		if c := &changes[i]; c.Buys() {
			for _, use := range quotaUses(c) {
				needed[use.Quota] += use.Amount
			}
		}
	}
	for i := range changes {
		c := &changes[i]
		if !c.Buys() {
			continue
		}
		findings := held(cmp.Or(snapshot.Claims[string(c.Link())], snapshot.Claims[c.Subject()]), "group "+c.Name)
		if c.Nodes > 0 {
			findings = slices.Concat(findings, purchaseQuota(snapshot, c, needed), NodePermissions(snapshot, c, forRun))
		}
		if c.Action == plan.Create {
			findings = append(findings, templateName(snapshot, c)...)
		}
		c.Add(findings...)
	}
}

func quotaUses(c *plan.NodeGroupChange) []catalog.QuotaUse {
	return catalog.QuotaUses(c.RegionPlace(), c.NodeType, catalog.GPUModel(c.Hardware()), c.NodeSize.Times(c.Nodes))
}

// purchaseQuota gives no credit for the VMs that will leave shared hosts, since the nodes are bought before any does.
// Google refuses a purchase before the first stop, so not knowing need not block.
func purchaseQuota(snapshot *fleet.Snapshot, c *plan.NodeGroupChange, needs map[catalog.Quota]int) (findings diag.Findings) {
	region := c.RegionPlace()
	quotas, read := snapshot.Quotas[region]
	if !read {
		return nil
	} else if quotas.Err != nil {
		return diag.NotChecked("the quotas of "+region.Location, quotas.Err, fleet.RoleViewer)
	}
	for _, use := range quotaUses(c) {
		findings = append(findings, checkQuota(snapshot, use.Quota, needs[use.Quota], use.Unconfirmed)...)
	}
	return findings
}

func checkQuota(snapshot *fleet.Snapshot, quota catalog.Quota, needed int, isUnconfirmed bool) diag.Findings {
	left, shown := snapshot.Quotas[quota.Place].Value[quota.Metric]
	// Few projects have a quota over all regions.
	needNotExist := isUnconfirmed || quota.Location == ""
	short := blocker(diag.Quota, "The new nodes need %d of the quota %s in %s, and project %s has %d left.",
		needed, quota.Metric, quota.Where(), quota.Project, left)
	switch {
	case shown && needed <= left, !shown && needNotExist:
		return nil
	case !shown:
		return warning(diag.Unchecked, "Could not check the quota %s of %s: Compute Engine does not show it.", quota.Metric, quota.Location).
			remedy("The new nodes need %d of it. If it is short, Google refuses them before any VM is stopped.", needed)
	case isUnconfirmed:
		return short.as(diag.Warning).remedy("Google may ask only for GPU quota. If not, it refuses the nodes before any VM is stopped.")
	}
	return short.remedy("Ask for %d more. The VMs' own use is freed only as they move, which is after the nodes are bought.", needed-left)
}

func templateName(snapshot *fleet.Snapshot, c *plan.NodeGroupChange) diag.Findings {
	switch existing := snapshot.NodeTemplates[c.TemplateLink()]; {
	case existing.Err != nil:
		return diag.NotChecked("whether node template "+c.Template.Name+" exists", existing.Err, fleet.RoleNodeViewer)
	case existing.Value != nil && *existing.Value != *c.Template:
		return blocker(diag.NameTaken, "A node template named %s exists, with other hardware.", c.Template.Name).
			remedy("Delete it, or give --node-group another name.")
	}
	return nil
}

// NodePermissions checks what a change needs on its group, and on a template that is yet to be made.
func NodePermissions(snapshot *fleet.Snapshot, c *plan.NodeGroupChange, forRun bool) diag.Findings {
	findings := nodePermission(snapshot, c, c.Link(), c.Permission(), forRun)
	if c.Action == plan.Create && snapshot.NodeTemplates[c.TemplateLink()].Value == nil {
		findings = append(findings, nodePermission(snapshot, c, c.TemplateLink(), fleet.MayCreateTemplate, forRun)...)
	}
	return findings
}

// nodePermission relies on the test having asked for a read as well. Google may confirm nothing
// about what does not exist yet, so only an answer with some permission in it proves a lack.
func nodePermission(snapshot *fleet.Snapshot, c *plan.NodeGroupChange, on fleet.Link, needed fleet.Permission, forRun bool) diag.Findings {
	granted, tested := snapshot.Granted[on]
	lacking := blocker(diag.Permission, "You lack %s.", needed)
	switch {
	case !tested || slices.Contains(granted.Value, needed):
		return nil
	case granted.Err != nil || len(granted.Value) == 0:
		return warning(diag.Permission, "Google did not confirm %s, which it may not do for what is yet to be made.", needed).
			remedy("It is in %s. Without it the request is refused, before any VM is stopped for it.", fleet.RoleNodeAdmin)
	case !forRun:
		return lacking.as(diag.Warning).remedy("Whoever runs the plan needs %s on project %s.", fleet.RoleNodeAdmin, c.Project)
	case c.Action != plan.Create:
		return lacking.remedy("Ask for %s on project %s.", fleet.RoleNodeAdmin, c.Project)
	case c.AllowUnchecked:
		return lacking.acceptedBy(diag.AllowUnchecked).remedy("Without it the request is refused, before any VM is stopped.")
	}
	return lacking.removedBy(diag.AllowUnchecked).
		remedy("Ask for %s on project %s. If you do have it, pass --allow-unchecked.", fleet.RoleNodeAdmin, c.Project)
}
