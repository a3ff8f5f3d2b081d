// Package resource owns what templates, managed groups and pools have in common.
// Each step of their moves is skipped if its effect is there already, so a move is
// resumed by running it again. Nothing is undone unasked, since going back
// replaces VMs or evicts Pods once more.
package resource

import (
	"context"
	"errors"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/controllers"
	"github.com/soletenant/soletenant/pkg/internal/planning/rules"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Driver is what is particular to one kind of resource.
type Driver interface {
	Kind() plan.Kind
	// Plan completes a resource that has its link and request. earlier, if not nil, is a move of it that may be under way.
	Plan(ctx context.Context, review *engine.Review, r, earlier *plan.Resource) ([]plan.NodeLoad, error)
	// Reverse turns the plan of a resource that the run has changed into that of its rollback.
	Reverse(ctx context.Context, review *engine.Review, r *plan.Resource) ([]plan.NodeLoad, error)
	// Consequence says what carrying out an action that writes does.
	Consequence(r *plan.Resource, direction journal.Direction) string
	NewMover(job *Job) Mover
	// Compare says how the resource is not as an attempt in the direction should have left it; "" if it is.
	Compare(ctx context.Context, review *engine.Review, r *plan.Resource, direction journal.Direction) (string, error)
}

// Mover takes one resource through one attempt.
type Mover interface {
	// Inspect returns an error, from Job.Drift if it can, unless the resource is at some point of its planned move.
	Inspect(ctx context.Context) error
	// Move returns what the report should say of a move that ended well.
	Move(ctx context.Context) (remark string, err error)
}

// Kind makes an engine.Kind of a Driver.
type Kind struct{ Driver }

func (k Kind) own(p *plan.Plan) (resources []*plan.Resource) {
	for _, r := range p.Resources() {
		if r.Kind == k.Kind() {
			resources = append(resources, r)
		}
	}
	return resources
}

// PlanFresh completes a resource that has its link and request. It takes over a move that another run left unfinished.
func (k Kind) PlanFresh(ctx context.Context, review *engine.Review, r plan.Resource, into *plan.Plan) error {
	nodes, err := k.Plan(ctx, review, &r, review.History.UnfinishedMove(string(r.Link)))
	if err == nil {
		add(review, r, nodes, into)
	}
	return err
}

func add(review *engine.Review, r plan.Resource, nodes []plan.NodeLoad, into *plan.Plan) {
	r.Add(rules.ClaimedResource(review.Inventory.Snapshot, r.Link)...)
	if run := review.History.TakenBy[string(r.Link)]; run != "" && r.Action.Moves() && !r.Findings.Block() {
		r.Add(plan.TakenFinding(run))
	}
	into.AddResource(r, nodes)
}

// Adopt has nothing to do: Recheck recognises a move that is under way.
func (Kind) Adopt(context.Context, *engine.Review, *plan.Plan) ([]journal.Record, error) {
	return nil, nil
}

// Recheck plans each resource again. One whose attempt is open goes on as it was approved, and meets the gate.
func (k Kind) Recheck(ctx context.Context, review *engine.Review, approved, into *plan.Plan) error {
	for _, saved := range k.own(approved) {
		track := review.Track(string(saved.Link))
		if saved.Action == plan.Blocked {
			into.AddResource(saved.Clone(), nil)
			continue
		}
		if track.Phase.Open() {
			into.AddResource(k.goOn(ctx, review, track), nil)
			continue
		}
		earlier := review.History.UnfinishedMove(string(saved.Link))
		if review.Recovering || saved.Adopted {
			earlier = saved
		}
		r := saved.Clone()
		r.Want.Consent = r.Want.ForShown(saved.Findings).Plus(review.Granted)
		nodes, err := k.Plan(ctx, review, &r, earlier)
		switch gone, isGone := errors.AsType[*diag.InputError](err); {
		case isGone:
			r.Findings = diag.Findings{{Code: diag.NotFound, Severity: diag.Blocker, Message: gone.Error(), Remedy: "Plan again."}}
		case err != nil:
			return err
		default:
			controllers.Drifted(&r, saved)
		}
		add(review, r, nodes, into)
	}
	return nil
}

// goOn is the plan of an open attempt. It has nothing left to do if a later run has finished its move.
func (k Kind) goOn(ctx context.Context, review *engine.Review, track journal.Track) plan.Resource {
	r := track.Resource.Clone()
	subject := string(r.Link)
	r.Add(rules.ClaimedResource(review.Inventory.Snapshot, r.Link)...)
	if track.Direction == journal.Forward && review.History.TakenBy[subject] != "" && review.History.UnfinishedMove(subject) == nil {
		if difference, err := k.Compare(ctx, review, &r, journal.Forward); err == nil && difference == "" {
			r.Action = plan.None
		}
	}
	return r
}

// Reverse plans the way back of each resource.
func (k Kind) Reverse(ctx context.Context, review *engine.Review, moved, into *plan.Plan) error {
	for _, planned := range k.own(moved) {
		r := planned.Clone()
		r.Want, r.Adopted = review.Consent, false
		if !review.Track(string(r.Link)).Changed {
			r.Action, r.Findings = plan.None, diag.Findings{}
			into.AddResource(r, nil)
			continue
		}
		nodes, err := k.Driver.Reverse(ctx, review, &r)
		if err != nil {
			return err
		}
		add(review, r, nodes, into)
	}
	return nil
}

// Consequences has a sentence for each resource that is written to.
func (k Kind) Consequences(p *plan.Plan, direction journal.Direction) (consequences []string) {
	for _, r := range k.own(p) {
		if r.Action.Moves() {
			consequences = append(consequences, k.Consequence(r, direction))
		}
	}
	return consequences
}

// Tasks gives a task for each resource that is written to.
func (k Kind) Tasks(e *engine.Engine, review *engine.Review, p *plan.Plan, direction journal.Direction) (tasks []engine.Task) {
	planned := map[fleet.Link]*plan.Resource{}
	for _, r := range k.own(e.Journal.Run().Plan) {
		planned[r.Link] = r
	}
	for _, approved := range k.own(p) {
		if !approved.Action.Moves() {
			continue
		}
		track := e.Journal.Track(string(approved.Link))
		task := engine.Task{Item: approved.Item(), Direction: direction}
		if direction == journal.Forward && track.Phase.Open() {
			task.Continues, task.Direction = true, track.Direction
		}
		task.NewWork = func(a *engine.Attempt) engine.Work {
			job := &Job{Attempt: a, Cloud: review.Cloud, Planned: planned[approved.Link], Approved: approved}
			job.mover = k.NewMover(job)
			return job
		}
		tasks = append(tasks, task)
	}
	return tasks
}

// AsItIs gives the results of the resources that need no write.
func (k Kind) AsItIs(p *plan.Plan, direction journal.Direction) map[string]journal.Result {
	results := map[string]journal.Result{}
	for _, r := range k.own(p) {
		switch {
		case r.Action != plan.None:
		case direction == journal.Back:
			results[string(r.Link)] = journal.Result{Outcome: journal.RolledBack, Reason: "the copy, " + r.Copy + ", is left in place: something may use it by now"}
		default:
			results[string(r.Link)] = journal.Result{Outcome: journal.Unchanged}
		}
	}
	return results
}

// Confirm compares each resource with where its outcome puts it.
func (k Kind) Confirm(ctx context.Context, review *engine.Review, claimed map[string]bool) (map[string]string, error) {
	differences := map[string]string{}
	for _, r := range k.own(review.Run.Plan) {
		if !claimed[string(r.Link)] {
			continue
		}
		difference, err := k.difference(ctx, review, r)
		if err != nil {
			return nil, err
		}
		if difference != "" {
			differences[string(r.Link)] = difference
		}
	}
	return differences, nil
}

func (k Kind) difference(ctx context.Context, review *engine.Review, r *plan.Resource) (string, error) {
	switch track := review.Track(string(r.Link)); {
	case track.Phase.Open() || track.Outcome == journal.Incomplete:
		return "the run has not finished with it", nil
	case track.Outcome == journal.RolledBack:
		return k.Compare(ctx, review, r, journal.Back)
	case track.Outcome == journal.Moved || track.Outcome == journal.Unchanged:
		return k.Compare(ctx, review, r, journal.Forward)
	}
	return "", nil
}

// Verify holds each resource to how the run left it.
func (k Kind) Verify(ctx context.Context, review *engine.Review) (map[string]plan.Check, error) {
	checks := map[string]plan.Check{}
	for _, r := range k.own(review.Run.Plan) {
		difference, err := k.difference(ctx, review, r)
		if err != nil {
			return nil, err
		}
		checks[string(r.Link)] = plan.CheckOf(r.Name, difference)
	}
	return checks, nil
}
