package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/cloud"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/request"
)

// Proposal is a fresh plan, sealed, which can be saved before it is run.
type Proposal struct {
	Plan *plan.Plan

	options RunOptions
	review  *migrate.Review
}

// Move says which VMs to plan for.
type Move struct {
	Selection request.Selection
	// PickVMs has the user choose among those selected, and PickNodeGroup choose their target.
	PickVMs, PickNodeGroup bool
	// SpreadInPlace is set if --ha-spread is all the target there is. That will do for VMs that are on nodes.
	SpreadInPlace bool
	// Buy is nil unless nodes may be bought.
	Buy *Buying
}

// Buying is the consent to buy nodes.
type Buying = planner.Buying

func (o RunOptions) header(c *cloud.Cloud) *plan.Plan {
	fresh := plan.Plan{Endpoint: c.Endpoint, Pace: o.Pace.Over(plan.DefaultPace()), Hooks: o.Hooks.Given(), Reason: o.Reason}
	return fresh.Header()
}

// ProposeVMs plans a move of VMs.
func (w *Workflow) ProposeVMs(ctx context.Context, move Move, options RunOptions) (*Proposal, error) {
	review, subjects, err := w.find(ctx, move.Selection, options.Pace.Over(plan.DefaultPace()))
	if err != nil {
		return nil, err
	}
	if len(subjects) == 0 {
		return nil, namingLeftOff(move.Selection.MatchedNothing(review.Cloud.Project), leftOffByAnyone(ctx, review, review.Survey.PassedOver()))
	}
	if move.SpreadInPlace {
		isOnNodes := func(s planner.Subject) bool { vm := review.Survey.VMs[s.Ref]; return vm != nil && vm.SoleTenant() }
		if slices.ContainsFunc(subjects, isOnNodes) {
			move.PickNodeGroup = false
		} else if !move.PickNodeGroup {
			return nil, fleet.BadInput("no target was given, and --ha-spread alone is for VMs that are on nodes already. Pass --node-group as well.")
		}
	}
	if move.PickVMs {
		if subjects, err = w.pickVMs(ctx, review.Survey, subjects, !move.PickNodeGroup); err != nil {
			return nil, err
		}
	}
	if move.PickNodeGroup {
		if err := w.pickNodeGroup(ctx, review.Survey, subjects); err != nil {
			return nil, err
		}
	}
	header := options.header(review.Cloud)
	if header.HAGroups, err = review.Survey.Partners(ctx, subjects, move.Selection.HALabel); err != nil {
		return nil, err
	}
	header.TerraformSiblings = unselectedSiblings(move.Selection.Terraform, subjects)
	p, err := review.Survey.Plan(ctx, planner.Request{Subjects: subjects, ForRun: !options.DryRun, Header: *header, Buy: move.Buy})
	if err != nil {
		return nil, err
	}
	if p.NodesToBuy() > 0 {
		planner.Price(review.Survey.Snapshot, p, w.prices(ctx, review.Cloud))
		planner.AnnouncePurchases(review.Survey.Snapshot, p)
	}
	return &Proposal{Plan: p, options: options, review: review}, p.Seal()
}

// unselectedSiblings lists the state's other VMs that share a block with a selected one.
func unselectedSiblings(state request.State, subjects []planner.Subject) (siblings []plan.Sibling) {
	selected, blocks := map[fleet.Ref]bool{}, map[string]bool{}
	for _, subject := range subjects {
		selected[subject.Ref], blocks[plan.TerraformBlock(subject.TerraformAddress)] = true, true
	}
	for _, ref := range state.VMs {
		if address := state.VMAddress(ref); !selected[ref] && blocks[plan.TerraformBlock(address)] {
			siblings = append(siblings, plan.Sibling{Ref: ref, TerraformAddress: address})
		}
	}
	return siblings
}

// connectFor connects, and gives the selection gcloud's project and zone.
func (w *Workflow) connectFor(ctx context.Context, selection *request.Selection, pace plan.Pace) (*cloud.Cloud, error) {
	c, err := cloud.Configure(w.Cloud)
	if err != nil {
		return nil, err
	}
	if given := w.Cloud.Project; given != "" && !selection.On.IsSet() && selection.IsAllOutside(given) {
		w.User.Note("every VM is named with a project of its own, so --project " + given + " selects none.")
	}
	selection.Project = c.Project
	if selection.DefaultZone, err = c.DefaultZone(); err != nil {
		return nil, err
	}
	if selection.LacksProject() {
		return nil, c.NoProject()
	}
	return c, c.Connect(ctx, pace)
}

// find connects, and finds the selected VMs.
func (w *Workflow) find(ctx context.Context, selection request.Selection, pace plan.Pace) (*migrate.Review, []planner.Subject, error) {
	c, err := w.connectFor(ctx, &selection, pace)
	if err != nil {
		return nil, nil, err
	}
	review := w.review(ctx, c, journal.Query{})
	subjects, err := review.Survey.Select(ctx, selection)
	return review, subjects, err
}

// ProposeResource plans the move of a template, managed group or pool. It has its
// name and request, and whatever the user has said of its project and location.
func (w *Workflow) ProposeResource(ctx context.Context, r plan.Resource, state request.State, options RunOptions) (*Proposal, error) {
	c, err := cloud.Configure(w.Cloud)
	if err != nil {
		return nil, err
	}
	if err := locate(&r, c); err != nil {
		return nil, err
	}
	r.TerraformAddress = state.Addresses[string(r.Link)]
	p := options.header(c)
	if err := c.Connect(ctx, p.Pace); err != nil {
		return nil, err
	}
	review := w.review(ctx, c, journal.Query{Thorough: true})
	if !options.DryRun {
		if err := w.awaitLeftWrites(ctx, c, review.History, p.Pace, &r); err != nil {
			return nil, err
		}
	}
	if err := resourceKinds[r.Kind].PlanFresh(ctx, review, r, p); err != nil {
		return nil, err
	}
	return &Proposal{Plan: p, options: options, review: review}, p.Seal()
}

// locate completes a resource's project, location and link.
func locate(r *plan.Resource, c *cloud.Cloud) (err error) {
	if r.Project = cmp.Or(r.Project, c.Project); r.Project == "" {
		return c.NoProject()
	}
	switch r.Kind {
	case plan.KindPool:
		if len(r.Copy) > planner.LongestPoolName {
			return fleet.BadInput("a pool's name has at most %d characters. Shorten --name.", planner.LongestPoolName)
		}
		r.Link = fleet.Link("projects/" + r.Project + "/locations/" + r.Location + "/clusters/" + r.Pool.Cluster + "/nodePools/" + r.Name)
	case plan.KindManagedGroup:
		if r.Location == "" {
			r.Location, err = c.DefaultZone()
		}
		if r.Location == "" {
			return cmp.Or(err, fleet.BadInput("a managed group is in a zone or a region. Pass --zone or --region."))
		}
		r.Link = r.Place().Collection("instanceGroupManagers", r.Name)
	default:
		r.Link = r.Place().Collection("instanceTemplates", r.Name)
	}
	return nil
}

// Run shows a proposal and, unless it is a dry run, asks and runs it as a new run.
func (w *Workflow) Run(ctx context.Context, proposal *Proposal) (Result, error) {
	p := proposal.Plan
	s := &sequence{
		Workflow: w, options: proposal.options, cloud: proposal.review.Cloud,
		direction: journal.Forward, pace: p.Pace, title: "Plan", plan: p,
	}
	for _, vm := range proposal.review.Survey.PassedOver() {
		if _, isOurs := proposal.review.Survey.OurStops[vm]; isOurs {
			s.passedOver = append(s.passedOver, vm)
		}
	}
	s.planAgain = func(context.Context) (*plan.Plan, *migrate.Review, error) { return p, proposal.review, nil }
	return s.carryOut(ctx)
}
