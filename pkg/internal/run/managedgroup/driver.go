// Package managedgroup owns the move of a managed instance group: its roll, and the
// update policy that it borrows for that.
package managedgroup

import (
	"context"
	"fmt"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
)

// Driver is the resource.Driver of managed groups.
type Driver struct{}

func (Driver) Kind() plan.Kind { return plan.KindManagedGroup }

// Plan plans the move, with the owner's update policy rather than one that we have set.
func (Driver) Plan(ctx context.Context, review *engine.Review, r, earlier *plan.Resource) ([]plan.NodeLoad, error) {
	g, nodes, err := planGroup(ctx, review, r, earlier)
	if err != nil {
		return nil, err
	}
	if review.Recovering && !r.Adopted && earlier.ID == g.ID && hasLostRollsPolicy(g, earlier) {
		recoverPolicy(r, earlier)
	}
	setting := review.History.BorrowedSettings(r, review.Track(string(r.Link)), earlier).Policy
	if setting == nil {
		return nodes, nil
	}
	owners, err := ownersPolicy(g, setting)
	if err != nil || hasPolicy(g, owners) {
		return nodes, err
	}
	if r.Group.UpdatePolicy, err = owners.JSON(); err != nil {
		return nil, err
	}
	if membersBehind(g, g.Templates[0]) {
		owners = paused(owners)
	}
	if r.Action == plan.None && !hasPolicy(g, owners) {
		r.Action = plan.Restore
	}
	return nodes, nil
}

// hasLostRollsPolicy reports whether a group has, in every field, the policy that a run of the saved plan sets.
func hasLostRollsPolicy(g *fleet.ManagedGroup, saved *plan.Resource) bool {
	owners, err := parsePolicy(saved.Group.UpdatePolicy)
	return err == nil && saved.Action == plan.Replace && hasPolicy(g, rollingPolicy(g.Stateful, len(g.Zones))) && !hasPolicy(g, owners)
}

// recoverPolicy is for a group whose owner has changed its template since a lost run began to roll it.
func recoverPolicy(r, saved *plan.Resource) {
	if r.TemplateID == saved.TemplateID {
		r.Adopted = true
		return
	}
	r.Add(diag.Finding{
		Code: diag.Replaces, Severity: diag.Warning, Message: "The group still has the update policy that the lost run set.",
		Remedy: "Set its own again by hand; the plan file has it as updatePolicy.",
	})
}

// Reverse plans the group's return. One that someone has changed in mid-roll only gets its policy back.
func (Driver) Reverse(ctx context.Context, review *engine.Review, r *plan.Resource) ([]plan.NodeLoad, error) {
	nodes, err := planReverse(ctx, review, r)
	track := review.Track(string(r.Link))
	if err != nil || !r.Findings.Has(diag.Drift) || review.History.BorrowedSettings(r, track, nil).Policy == nil {
		return nodes, err
	}
	// After --rollout none nobody has agreed to what a PROACTIVE policy will do once it is back.
	if !track.Phase.Open() && !r.Want.AllowReplace {
		r.Add(diag.Finding{
			Code: diag.Replaces, Severity: diag.Warning, Message: "Its update policy is still kept OPPORTUNISTIC.",
			Remedy: "Pass --allow-replace to give it PROACTIVE back, which replaces the members that are on older templates.",
		})
		return nodes, nil
	}
	r.Action = plan.Restore
	for i := range r.Findings {
		r.Findings[i].Severity = diag.Warning
	}
	return nodes, nil
}

// Consequence says what happens to the members.
func (Driver) Consequence(r *plan.Resource, _ journal.Direction) string {
	switch r.Action {
	case plan.Replace:
		return fmt.Sprintf("up to %s of group %s will be replaced", text.Count(r.Group.Size, "VM"), r.Name)
	case plan.Restore:
		return "group " + r.Name + " will get its own update policy back"
	}
	return "group " + r.Name + " will get another template; no VM will stop"
}

func (Driver) NewMover(job *resource.Job) resource.Mover { return mover{job} }

// Compare holds the group's template, and after a roll its members, to their settings.
func (Driver) Compare(ctx context.Context, review *engine.Review, r *plan.Resource, direction journal.Direction) (string, error) {
	settings := r.After
	if direction == journal.Back {
		settings = r.Before
	}
	g, err := review.Cloud.Compute.Manager(ctx, r.Link)
	if err != nil || len(g.Templates) > 1 {
		return "it was deleted, or has a second template", fleet.UnlessNotFound(err)
	}
	difference, err := resource.TemplateDiffers(ctx, review.Cloud.Compute, g.Templates[0], settings)
	if difference != "" || r.Group.Rollout == plan.RolloutNone {
		return difference, err
	}
	strays, err := review.Inventory.Strays(ctx, r.Link, settings)
	if len(strays) == 0 {
		return "", err
	}
	return fmt.Sprintf("%s do not have (%s)", text.List(strays, 10), settings.Affinities), nil
}

func membersBehind(g *fleet.ManagedGroup, template fleet.Link) bool {
	return slices.ContainsFunc(g.Members, func(member fleet.Member) bool { return member.Template != template })
}
