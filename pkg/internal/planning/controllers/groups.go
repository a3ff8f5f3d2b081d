package controllers

import (
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
)

func membersWhere(g *fleet.ManagedGroup, wanted func(fleet.Member) bool) int {
	return len(slices.DeleteFunc(slices.Clone(g.Members), func(m fleet.Member) bool { return !wanted(m) }))
}

func unsafeGroup(message, remedy string) diag.Finding {
	return diag.New(diag.ManagedGroup, diag.Blocker, message, remedy)
}

// Group plans the move of a managed group whose template has been read.
func Group(m VMPrototype, r *plan.Resource, g *fleet.ManagedGroup, template *fleet.Template, copied Copied) []plan.NodeLoad {
	r.Group.Size, r.Group.Stateful, r.Group.UpdatePolicy = g.Size, g.Stateful, g.UpdatePolicy
	behind := membersWhere(g, func(member fleet.Member) bool { return member.Template != g.Templates[0] })
	replaces := r.Group.Rollout == plan.RolloutReplace
	switch pointed := (r.CopyLink() == r.Template || r.Adopted) && len(g.Templates) == 1; {
	case pointed && (!replaces || behind == 0 && g.Stable):
		r.Action = plan.None
		return nil
	case replaces:
		r.Action = plan.Replace
	default:
		r.Action = plan.Repoint
	}
	ownership := g.Ownership(m.VM.Ownership)
	r.Add(rules.ServiceOwned(ownership, "the group", r.Want)...)
	if ownership.GKE != nil {
		m.fit(r, nil, false)
		r.Add(rules.GKEGroup(r, ownership.GKE)...)
		return nil
	}
	copied.check(r, "template")
	for _, unsafe := range []struct {
		applies bool
		diag.Finding
	}{
		{len(g.Templates) > 1, unsafeGroup("The group is in a canary update, with two templates.", "Finish or cancel the canary first.")},
		{!g.Stable && !r.Adopted, diag.New(diag.Busy, diag.Blocker, "The group is not stable: it is creating, deleting or repairing members.",
			"Wait with `gcloud compute instance-groups managed wait-until --stable`, or finish the run that began this with `soletenant resume`.")},
		{g.Flexible && r.After.SoleTenant(), unsafeGroup("The group has an instance flexibility policy, which overrides its template.", "Remove the policy first.")},
		{g.Shape != "" && g.Shape != "EVEN" && r.After.SoleTenant(), unsafeGroup("The group's distribution shape is "+g.Shape+"; on sole-tenant nodes it must be EVEN.",
			"Change it with `gcloud compute instance-groups managed update --target-distribution-shape even`.")},
		{replaces && g.PendingConfigs, unsafeGroup("Some per-instance configurations have not been applied, and a replacement would apply them too.", "Apply or delete them first.")},
		{replaces && template.Unrepeatable != "", unsafeGroup("The members cannot be replaced safely: "+template.Unrepeatable+".", "Make the disk or address stateful instead.")},
		{replaces && behind > 0 && r.CopyLink() != g.Templates[0], diag.New(diag.Replaces, diag.Warning,
			fmt.Sprintf("%s on older templates will also get every change made since.", text.Count(behind, "member")), "Roll those changes out first to keep the two apart.")},
		{replaces && template.ImageFamily, diag.New(diag.Replaces, diag.Warning, "The template names an image family, so new members get its newest image.", "Pin the image first if that matters.")},
		{!replaces && g.Proactive, diag.New(diag.Replaces, diag.Warning, "The update policy is PROACTIVE, which would replace every member at once. It is kept OPPORTUNISTIC until a roll or a rollback.",
			"Roll with --rollout replace when you are ready.")},
		{r.CopyLink() != r.Template && !copied.Exists, unreadTags},
	} {
		if unsafe.applies {
			r.Add(unsafe.Finding)
		}
	}
	r.Add(betaSettings(copied.BetaSettings)...)
	r.Add(actsAs(template.ServiceAccount)...)
	if replaces {
		r.Add(replaceConsent(r, g.Size, g.Stateful))
		r.Add(rules.OwnMember(m.Snapshot.Host, r.Want, g, r.CopyLink())...)
	}
	if r.Adopted && r.CopyLink() != r.Template {
		// The members that have moved already would be counted twice.
		return m.fit(r, nil, false)
	}
	return m.fitGroup(r, g)
}

func (m VMPrototype) fitGroup(r *plan.Resource, g *fleet.ManagedGroup) []plan.NodeLoad {
	perZone := func(size int) int { return (size + len(g.Zones) - 1) / len(g.Zones) }
	needs := []need{{perZone(g.Size), "the group's size", diag.Blocker}}
	if g.MaxSize > g.Size {
		needs = append(needs, need{g.MostInZone(), "its autoscaler's maximum", diag.Blocker})
	}
	return m.fit(r, g.Members, !g.Stateful, needs...)
}

func replaceConsent(r *plan.Resource, members int, stateful bool) diag.Finding {
	how := "Each is replaced only once its successor runs. Lost: their names and addresses, their boot disks and other auto-delete disks, local SSD data, and disks that were attached by hand."
	if stateful {
		how = "They are recreated one at a time, and are down meanwhile. They keep their names and whatever is declared stateful. " +
			"Lost: every other disk and address, and local SSD data."
	}
	message := fmt.Sprintf("Up to %s will be replaced, because a restart does not give a member its template's scheduling. %s", text.Count(members, "member"), how)
	if r.Want.AllowReplace {
		return diag.New(diag.Replaces, diag.Warning, message, "A rollback replaces them again, and restores no data.").Accepted("--allow-replace")
	}
	return diag.New(diag.Replaces, diag.Blocker, message, "Pass --allow-replace. For a move, --rollout none changes only the VMs that the group makes from now on.")
}

// ReverseGroup plans a group's return to the template that it had. m makes VMs from that template.
func ReverseGroup(m VMPrototype, r *plan.Resource, g *fleet.ManagedGroup) []plan.NodeLoad {
	r.Before, r.After, r.Action, r.Findings = r.After, r.Before, plan.Repoint, diag.Findings{}
	r.Group.Size, r.Group.Stateful = g.Size, g.Stateful
	if change := GroupDrift(r, g); change != "" {
		r.Add(diag.New(diag.Drift, diag.Blocker, r.Name+" has changed: "+change+".", "Nothing is overwritten. Use `soletenant instance-groups migrate` to put it where you want it."))
	}
	if !NeedsRollingBack(r, g) || r.Findings.Block() {
		return nil
	}
	r.Action = plan.Replace
	r.Add(replaceConsent(r, g.Size, g.Stateful))
	ownership := g.Ownership(m.VM.Ownership)
	r.Add(rules.ServiceOwned(ownership, "the group", r.Want)...)
	r.Add(rules.OwnMember(m.Snapshot.Host, r.Want, g, r.Template)...)
	if ownership.GKE != nil {
		// Blocking would leave no way back from a roll that has been done.
		r.Add(diag.New(diag.GKENode, diag.Warning, "The group belongs to a GKE pool, and its nodes will be replaced with no drain.", "Drain them with kubectl first."))
	}
	return m.fitGroup(r, g)
}

// NeedsRollingBack reports whether any member has the copied template, or is about to get it.
func NeedsRollingBack(r *plan.Resource, g *fleet.ManagedGroup) bool {
	rolling := !g.Stable || g.Proactive && g.Templates[0] == r.CopyLink()
	return r.CopyLink() != r.Template && (rolling && r.Group.Rollout == plan.RolloutReplace ||
		membersWhere(g, func(member fleet.Member) bool { return member.Template == r.CopyLink() }) > 0)
}

// GroupDrift says how a group is at no point of its planned move; "" if it is at one.
func GroupDrift(r *plan.Resource, g *fleet.ManagedGroup) string {
	ours := []fleet.Link{r.Template, r.Template.Sibling(r.TemplateID), r.CopyLink()}
	switch {
	case g.ID != r.ID:
		return "it was deleted and created again"
	case len(g.Templates) > 1 || !slices.Contains(ours, g.Templates[0]):
		return "someone has given it template " + g.Templates[len(g.Templates)-1].Name()
	case g.Stateful != r.Group.Stateful:
		return "it has become stateful, or stateless"
	}
	return ""
}
