package workflow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

// This file plans and runs the emptying of nodes.

// Drain says which nodes to empty: those named, or as many as possible of the groups named.
type Drain struct {
	Named request.NodeNames
	// Owner is the project of the nodes; empty for gcloud's. Zones may be empty too.
	Owner   string
	Zones   []string
	Want    plan.Want
	HALabel string

	SpareNodes   int
	DeletesNodes bool
}

// ProposeDrain plans to empty nodes.
func (w *Workflow) ProposeDrain(ctx context.Context, asked Drain, options RunOptions) (*Proposal, error) {
	c, err := w.inProject(ctx, asked.Owner, options.Pace.Over(plan.DefaultPace()))
	if err != nil {
		return nil, err
	}
	review := w.review(ctx, c, journal.Query{Pins: true})
	source := review.Survey
	nodes, err := source.FindNodes(ctx, []string{source.ProjectID(ctx, cmp.Or(asked.Owner, c.Project))}, asked.Zones, asked.Named)
	if err != nil {
		return nil, withPinsLeft(err, asked.Named.Nodes, review.History)
	}
	if err := checkEachIsOneNode(asked.Named.Nodes, nodes); err != nil {
		return nil, err
	}
	draining := move.Draining{
		Nodes: nodes, Consolidates: len(asked.Named.Nodes) == 0, SpareNodes: asked.SpareNodes, DeletesNodes: asked.DeletesNodes,
		Consent: asked.Want.Consent,
	}
	base := move.Request{ForRun: !options.DryRun, Header: *options.header(c)}
	p, err := source.PlanDrain(ctx, request.Selection{Want: asked.Want, HALabel: asked.HALabel}, draining, base)
	if err != nil {
		return nil, err
	}
	w.notePinsPassedOver(source.Snapshot, p)
	if len(p.NodeGroups) > 0 {
		move.PriceDrain(source.Snapshot, p, w.prices(ctx, c))
	}
	return &Proposal{Plan: p, options: options, review: review}, p.Seal()
}

// notePinsPassedOver names the pins that earlier runs meant to lift, and that the plan leaves alone.
func (w *Workflow) notePinsPassedOver(snapshot *fleet.Snapshot, p *plan.Plan) {
	byRun := map[string][]string{}
	for _, vm := range snapshot.VMs {
		pin, isLeft := move.LeftPin(snapshot, vm)
		if isLeft && !pin.Stays && !slices.ContainsFunc(p.Instances, func(e plan.Entry) bool { return e.Ref == vm.Ref }) {
			byRun[pin.Run] = append(byRun[pin.Run], vm.Name)
		}
	}
	for _, run := range slices.Sorted(maps.Keys(byRun)) {
		slices.SortFunc(byRun[run], fleet.CompareNames)
		w.User.Notef("run %s has left a pin on %s, which this plan does not lift. %s says how to.",
			run, text.List(byRun[run], 5), diag.Ours("status", run))
	}
}

// withPinsLeft helps whoever repeats a drain that was cut short after its nodes had been deleted.
func withPinsLeft(err error, nodes []string, history *journal.History) error {
	for _, subject := range slices.Sorted(maps.Keys(history.Pins)) {
		if pin := history.Pins[subject]; !pin.Stays && !pin.Holds && slices.Contains(nodes, pin.From) {
			return diag.Errorf("%w\nRun %s has drained %s, and has left pins on its VMs. %s lifts them",
				err, pin.Run, pin.From, diag.Ours("resume", pin.Run))
		}
	}
	return err
}

func checkEachIsOneNode(names []string, found fleet.NodeSet) error {
	for _, name := range names {
		if zones := found.ZonesOf(name); len(zones) > 1 {
			return diag.BadInput("there is a node %s in %s. Pass --zone.", name, strings.Join(zones, " and in "))
		}
	}
	return nil
}

// runDrain moves the VMs and deletes the nodes, then lifts the pins, and last reads whether the nodes that stand are empty.
// Lifting a pin may move its VM again, but not to a node that has gone.
func (s *sequence) runDrain(ctx context.Context, p *plan.Plan, tasks []engine.Task) error {
	var first, last []engine.Task
	for _, task := range tasks {
		if task.Action == plan.Empty {
			last = append(last, task)
		} else {
			first = append(first, task)
		}
	}
	s.engine.Dispatch(ctx, first, journal.Forward)
	// A move that has failed is no reason to leave the others pinned.
	s.engine.Forgive()
	err := s.liftPins(ctx, p)
	s.engine.Forgive()
	s.engine.Dispatch(ctx, last, journal.Forward)
	return err
}

func (s *sequence) liftPins(ctx context.Context, p *plan.Plan) error {
	pinned := map[string]bool{}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() && (e.Lifts() || s.writer.Track(e.String()).AwaitsLift()) {
			pinned[e.String()] = true
		}
	}
	if len(pinned) == 0 || s.engine.Ended(ctx) != nil {
		return nil
	}
	lifts, review, err := s.replan(ctx, func(item plan.Item) bool { return pinned[item.Subject] }, plan.Want{})
	if err != nil {
		return fmt.Errorf("the pins were not lifted: %w", err)
	}
	// One VM that has changed must not keep the others pinned.
	lifts.Pace.SkipBlocked = true
	s.concludeUnmoved(lifts, review)
	s.engine.Dispatch(ctx, vm.LiftTasks(s.engine, review, lifts), journal.Forward)
	return nil
}
