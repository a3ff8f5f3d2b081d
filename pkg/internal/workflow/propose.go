package workflow

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/inventory/replicas"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/controllers"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Proposal is a fresh plan, sealed, which can be saved before it is run.
type Proposal struct {
	Plan *plan.Plan

	options RunOptions
	review  *engine.Review
}

// Move says which VMs to plan for.
type Move struct {
	Selection request.Selection
	// PickVMs has the user choose among those selected, and PickNodeGroup choose their target.
	PickVMs, PickNodeGroup bool
	// SpreadInPlace is set if --ha-spread is all the target there is. That will do for VMs that are on nodes.
	SpreadInPlace bool
	// Buy is nil unless nodes may be bought.
	Buy *plan.Buying
	// SpareNodes is how many of its fullest nodes each group must be able to empty afterwards.
	SpareNodes int
}

func (o RunOptions) header(c *google.Cloud) *plan.Plan {
	fresh := plan.Plan{Endpoint: c.Endpoint, Pace: o.Pace.Over(plan.DefaultPace()), Hooks: o.Hooks.Given(), Reason: o.Reason}
	return fresh.Header()
}

// ProposeVMs plans a move of VMs.
func (w *Workflow) ProposeVMs(ctx context.Context, asked Move, options RunOptions) (*Proposal, error) {
	review, selected, err := w.find(ctx, asked.Selection, options.Pace.Over(plan.DefaultPace()))
	if err != nil {
		return nil, err
	}
	subjects := selected.Subjects
	if len(subjects) == 0 {
		return nil, namingLeftOff(asked.Selection.MatchedNothing(review.Cloud.Project), leftOffByAnyone(ctx, review, review.Inventory.PassedOver()))
	}
	if asked.SpreadInPlace {
		isOnNodes := func(s plan.Subject) bool { vm := review.Inventory.VMs[s.Ref]; return vm != nil && vm.SoleTenant() }
		if slices.ContainsFunc(subjects, isOnNodes) {
			asked.PickNodeGroup = false
		} else if !asked.PickNodeGroup {
			return nil, diag.BadInput("no target was given, and --ha-spread alone is for VMs that are on nodes already. Pass --node-group as well.")
		}
	}
	if asked.PickVMs {
		if subjects, err = w.pickVMs(ctx, review.Inventory, selected, !asked.PickNodeGroup); err != nil {
			return nil, err
		}
	}
	if asked.PickNodeGroup {
		if err := w.pickNodeGroup(ctx, review.Inventory, subjects, selected.Header.Sets); err != nil {
			return nil, err
		}
	}
	header := options.header(review.Cloud)
	header.Sets = selected.Header.Sets.Of(subjects)
	header.TerraformSiblings = unselectedSiblings(asked.Selection.Terraform, subjects)
	question := plan.Request{Subjects: subjects, ForRun: !options.DryRun, Header: *header, Buy: asked.Buy, SpareNodes: asked.SpareNodes}
	p, err := engine.PlanVMs(ctx, review.Inventory, question)
	if err != nil {
		return nil, err
	}
	if asked.Buy == nil && purchase.WouldPartPartners(p) {
		w.advisePurchase(ctx, review, question, p)
	}
	w.price(ctx, review, p)
	return &Proposal{Plan: p, options: options, review: review}, p.Seal()
}

// price reads only what the plan's cost needs, which for a plain move is nothing.
func (w *Workflow) price(ctx context.Context, review *engine.Review, p *plan.Plan) {
	snapshot := review.Inventory.Snapshot
	review.Inventory.ReadCommitments(ctx, purchase.RegionsBilled(p))
	switch {
	case p.NodesToBuy() > 0 || purchase.HasCommitments(snapshot):
		purchase.Price(snapshot, p, w.prices(ctx, review.Cloud))
		purchase.AnnouncePurchases(snapshot, p)
	case purchase.EmptiesNodes(snapshot, p):
		// No decision hangs on this price, so the built-in one will do if the catalog is slow.
		briefly, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		purchase.Price(snapshot, p, w.prices(briefly, review.Cloud))
	}
	if notes := purchase.UnreadCommitments(snapshot); p.Cost == nil && notes != nil {
		w.User.Notef("%s", notes[0])
	}
}

// advisePurchase plans again as if nodes might be bought, and tells the partners that this would part. A failure only leaves that out.
func (w *Workflow) advisePurchase(ctx context.Context, review *engine.Review, question plan.Request, p *plan.Plan) {
	question.Buy, question.SkipsEstimate, question.ForRun = &plan.Buying{Limit: math.MaxInt}, true, false
	if buying, err := engine.PlanVMs(ctx, review.Inventory, question); err == nil && buying.NodesToBuy() > 0 {
		purchase.Price(review.Inventory.Snapshot, buying, w.prices(ctx, review.Cloud))
		purchase.Advise(p, buying)
	}
}

// unselectedSiblings lists the state's other VMs that share a block with a selected one.
func unselectedSiblings(state request.State, subjects []plan.Subject) (siblings []plan.Sibling) {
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
func (w *Workflow) connectFor(ctx context.Context, selection *request.Selection, pace plan.Pace) (*google.Cloud, error) {
	c, err := google.Configure(w.Cloud)
	if err != nil {
		return nil, err
	}
	if given := w.Cloud.Project; given != "" && !selection.On.IsSet() && selection.IsAllOutside(given) {
		w.User.Notef("every VM is named with a project of its own, so --project %s selects none.", given)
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

// find connects, and gives a request for the selected VMs, with their partners.
func (w *Workflow) find(ctx context.Context, selection request.Selection, pace plan.Pace) (review *engine.Review, selected plan.Request, err error) {
	c, err := w.connectFor(ctx, &selection, pace)
	if err != nil {
		return nil, selected, err
	}
	review = w.review(ctx, c, journal.Query{})
	if selected.Subjects, err = review.Inventory.Select(ctx, selection); err != nil {
		return nil, selected, err
	}
	selected.Header.Sets, err = replicas.Resolve(ctx, review.Inventory, selected.Subjects, selection.HALabel)
	return review, selected, err
}

// ProposeResource plans the move of a template, managed group or pool. It has its
// name and request, and whatever the user has said of its project and location.
func (w *Workflow) ProposeResource(ctx context.Context, r plan.Resource, state request.State, options RunOptions) (*Proposal, error) {
	c, err := google.Configure(w.Cloud)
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
	review := w.review(ctx, c, journal.Query{IncludeEnded: true})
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
func locate(r *plan.Resource, c *google.Cloud) (err error) {
	r.Project = cmp.Or(r.Project, c.Project)
	if r.Project == "" {
		return c.NoProject()
	}
	switch r.Kind {
	case plan.KindPool:
		if len(r.Copy) > controllers.LongestPoolName {
			return diag.BadInput("a pool's name has at most %d characters. Shorten --name.", controllers.LongestPoolName)
		}
		r.Link = fleet.Link("projects/" + r.Project + "/locations/" + r.Location + "/clusters/" + r.Pool.Cluster + "/nodePools/" + r.Name)
	case plan.KindManagedGroup:
		if r.Location == "" {
			r.Location, err = c.DefaultZone()
		}
		if r.Location == "" {
			return cmp.Or(err, diag.BadInput("a managed group is in a zone or a region. Pass --zone or --region."))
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
	for _, vm := range proposal.review.Inventory.PassedOver() {
		if _, isOurs := proposal.review.Inventory.OurStops[vm]; isOurs {
			s.passedOver = append(s.passedOver, vm)
		}
	}
	s.planAgain = func(context.Context) (*plan.Plan, *engine.Review, error) { return p, proposal.review, nil }
	return s.carryOut(ctx)
}
