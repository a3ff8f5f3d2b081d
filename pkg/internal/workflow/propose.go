package workflow

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/audit"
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

// Project is the one that was given, or gcloud's. It is empty if there is neither.
func (p *Proposal) Project() string { return p.review.Cloud.Project }

// Move says which VMs to plan for.
type Move struct {
	Selection request.Selection
	// LacksVMs is set if nothing says which VMs of the projects are meant. Only a command that may ask gets so far.
	LacksVMs bool
	// Buy is nil unless nodes may be bought.
	Buy *plan.Buying
	// SpareNodes is how many of its fullest nodes each group must be able to empty afterwards.
	SpareNodes int
}

func (o RunOptions) header(c *google.Cloud) *plan.Plan {
	fresh := plan.Plan{Endpoint: c.Endpoint, Pace: o.Pace.Over(plan.DefaultPace()), Hooks: o.Hooks.Given(), Reason: o.Reason}
	return fresh.Header()
}

// wants lists all that is asked of the VMs, by flag or by row.
func (m Move) wants() []plan.Want {
	wants := []plan.Want{m.Selection.Want}
	for _, row := range m.Selection.Rows {
		wants = append(wants, row.Want)
	}
	return wants
}

// HasTarget reports whether any VM is given a place, a minimum or a type.
func (m Move) HasTarget() bool { return slices.ContainsFunc(m.wants(), plan.Want.HasTarget) }

// ProposeVMs plans a move of VMs.
func (w *Workflow) ProposeVMs(ctx context.Context, asked Move, options RunOptions) (*Proposal, error) {
	s, err := w.beginSurvey(ctx, asked.Selection, options.Pace.Over(plan.DefaultPace()))
	if err != nil {
		return nil, err
	}
	selected, err := s.findSome(ctx, asked.Selection)
	if err != nil {
		return nil, err
	}
	return w.propose(ctx, s, selected, asked, options)
}

// findSome is find for a selection that must not be empty.
func (s *survey) findSome(ctx context.Context, selection request.Selection) (plan.Request, error) {
	selected, err := s.find(ctx, selection)
	if err != nil || len(selected.Subjects) > 0 {
		return selected, err
	}
	s.noteUnread()
	return selected, namingLeftOff(selection.MatchedNothing(s.Cloud.Project), leftOffByAnyone(ctx, s.Review, s.Inventory.PassedOver()))
}

func (s *survey) hasAnyOnNodes(subjects []plan.Subject) bool {
	return slices.ContainsFunc(s.Inventory.VMsOf(plan.RefsOf(subjects)), (*fleet.VM).SoleTenant)
}

// planRequest is what the planner is asked, for the VMs that have been found.
func (s *survey) planRequest(selected plan.Request, asked Move, options RunOptions) plan.Request {
	header := options.header(s.Cloud)
	header.Sets = selected.Header.Sets.Of(selected.Subjects)
	header.TerraformSiblings = unselectedSiblings(asked.Selection.Terraform, selected.Subjects)
	if s.hierarchy.Findings(asked.Selection.Want.AllowUnchecked).Block() {
		// That blocks every move, and skipping them all is no success.
		header.Pace.SkipBlocked = false
	}
	return plan.Request{Subjects: selected.Subjects, ForRun: !options.DryRun, Header: *header, Buy: asked.Buy, SpareNodes: asked.SpareNodes}
}

func (w *Workflow) propose(ctx context.Context, s *survey, selected plan.Request, asked Move, options RunOptions) (*Proposal, error) {
	if !asked.HasTarget() && !s.hasAnyOnNodes(selected.Subjects) {
		return nil, diag.BadInput("no target was given, and --ha-spread alone is for VMs that are on nodes already. " +
			"Pass --node-group as well.")
	}
	question := s.planRequest(selected, asked, options)
	p, err := engine.PlanVMs(ctx, s.Inventory, question)
	if err != nil {
		return nil, err
	}
	if asked.Buy == nil && purchase.WouldPartPartners(p) {
		if buying := w.planWithPurchase(ctx, s, question); buying != nil {
			purchase.Advise(p, buying)
		}
	}
	w.price(ctx, s.Review, p)
	p.AuditAfterwards = audit.Forecast(s.Inventory.Snapshot, p)
	if p.Moves()+p.Count(plan.Blocked) == 0 || !s.hierarchy.FindingsNameAll() {
		s.noteUnread()
	}
	return &Proposal{Plan: p, options: options, review: s.Review}, p.Seal()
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

// planWithPurchase plans again as if nodes might be bought. It is nil if that buys none, or fails: it is only advice.
func (w *Workflow) planWithPurchase(ctx context.Context, s *survey, question plan.Request) *plan.Plan {
	question.Buy, question.SkipsEstimate, question.ForRun = &plan.Buying{Limit: math.MaxInt}, true, false
	buying, err := engine.PlanVMs(ctx, s.Inventory, question)
	if err != nil || buying.NodesToBuy() == 0 {
		return nil
	}
	purchase.Price(s.Inventory.Snapshot, buying, w.prices(ctx, s.Cloud))
	return buying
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
