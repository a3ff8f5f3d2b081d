package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/inventory/replicas"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/audit"
	"github.com/soletenant/soletenant/pkg/internal/planning/drain"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/nodegroup"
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
	// MostNewNodes is nil unless nodes may be bought.
	MostNewNodes *int
}

// ProposeDrain plans to empty nodes.
func (w *Workflow) ProposeDrain(ctx context.Context, asked Drain, options RunOptions) (*Proposal, error) {
	c, err := w.inProject(ctx, asked.Owner, options.Pace.Over(plan.DefaultPace()))
	if err != nil {
		return nil, err
	}
	review := w.review(ctx, c, journal.Query{Pins: true})
	source := review.Inventory
	nodes, err := source.FindNodes(ctx, []string{source.ProjectID(ctx, cmp.Or(asked.Owner, c.Project))}, asked.Zones, asked.Named)
	if err != nil {
		return nil, withPinsLeft(err, asked.Named.Nodes, review.History)
	}
	if err := checkEachIsOneNode(asked.Named.Nodes, nodes); err != nil {
		return nil, err
	}
	draining := drain.Draining{
		Nodes: nodes, Consolidates: len(asked.Named.Nodes) == 0, SpareNodes: asked.SpareNodes, DeletesNodes: asked.DeletesNodes,
		Consent: asked.Want.Consent,
	}
	base := plan.Request{ForRun: !options.DryRun, Header: *options.header(c)}
	p, err := planDrain(ctx, source, asked, draining, base)
	if err != nil {
		return nil, err
	}
	w.notePinsPassedOver(source.Snapshot, p)
	if len(p.NodeGroups) > 0 {
		drain.PriceDrain(source.Snapshot, p, w.prices(ctx, c))
		purchase.AnnouncePurchases(source.Snapshot, p)
	}
	return &Proposal{Plan: p, options: options, review: review}, p.Seal()
}

// planDrain reads the VMs of the nodes and their partners, chooses which go where, and plans those moves.
func planDrain(ctx context.Context, source *inventory.Inventory, asked Drain, draining drain.Draining, request plan.Request) (*plan.Plan, error) {
	draining.Unlisted = source.ReadDrain(ctx, draining.Nodes)
	source.ReadResidents(ctx, draining.Nodes)
	subjects, others := source.SelectForDrain(draining.Nodes, asked.Want)
	for _, vm := range others {
		source.PassOver(vm)
	}
	if err := source.CheckHALabel(asked.HALabel); err != nil {
		return nil, err
	}
	sets, err := replicas.Resolve(ctx, source, subjects, asked.HALabel)
	if err != nil {
		return nil, err
	}
	request.Subjects, request.Header.Sets = subjects, sets
	if err := source.ReadForRules(ctx, request); err != nil {
		return nil, err
	}
	if asked.MostNewNodes != nil {
		request = drain.WithPurchases(source.Snapshot, request, draining, *asked.MostNewNodes)
	}
	p, err := engine.PlanVMs(ctx, source, drain.Evacuate(source.Snapshot, request, draining))
	if err != nil {
		return nil, err
	}
	drain.AddDrainedGroups(source.Snapshot, p, draining)
	nodegroup.CheckMayDelete(ctx, source, p.NodeGroups, request.ForRun)
	p.AuditAfterwards = audit.Forecast(source.Snapshot, p)
	return p, ctx.Err()
}

// surplusOf counts, by group, the nodes that a consolidation with no further flags would empty. It reads VMs only where their sizes allow one.
func surplusOf(ctx context.Context, source *inventory.Inventory, groups []*fleet.NodeGroup) (surplus map[fleet.Ref]int, err error) {
	draining := drain.Draining{Nodes: fleet.NodeSet{}, Consolidates: true, Quick: true}
	for _, group := range groups {
		if drain.MayShrink(group) {
			draining.Nodes[group.Ref] = group.NodeNames()
		}
	}
	draining.Unlisted = source.ReadDrain(ctx, draining.Nodes)
	subjects, _ := source.SelectForDrain(draining.Nodes, plan.Want{Method: plan.MethodAuto})
	sets, err := replicas.Resolve(ctx, source, subjects, "")
	if err != nil {
		return nil, err
	}
	request := plan.Request{Subjects: subjects, Header: plan.Plan{Sets: sets}}
	if err := source.ReadForRules(ctx, request); err != nil {
		return nil, err
	}
	surplus = map[fleet.Ref]int{}
	for _, drained := range drain.Evacuate(source.Snapshot, request, draining).Header.Drain.Emptied {
		if draining.Unlisted[drained.Group] == nil {
			surplus[drained.Group]++
		}
	}
	for _, group := range draining.Nodes.Groups() {
		err = cmp.Or(err, draining.Unlisted[group])
	}
	return surplus, err
}

// notePinsPassedOver names the pins that earlier runs meant to remove, and that the plan leaves alone.
func (w *Workflow) notePinsPassedOver(snapshot *fleet.Snapshot, p *plan.Plan) {
	byRun := map[string][]string{}
	for _, vm := range snapshot.VMs {
		pin, isLeft := snapshot.LeftPin(vm)
		if isLeft && !pin.Stays && !slices.ContainsFunc(p.Instances, func(e plan.Entry) bool { return e.Ref == vm.Ref }) {
			byRun[pin.Run] = append(byRun[pin.Run], vm.Name)
		}
	}
	for _, run := range slices.Sorted(maps.Keys(byRun)) {
		slices.SortFunc(byRun[run], fleet.CompareNames)
		w.User.Notef("run %s has left a pin on %s, which this plan does not remove. %s says how to.",
			run, text.List(byRun[run], 5), diag.Ours("status", run))
	}
}

// withPinsLeft helps whoever repeats a drain that was cut short after its nodes had been deleted.
func withPinsLeft(err error, nodes []string, history *journal.History) error {
	for _, subject := range slices.Sorted(maps.Keys(history.Pins)) {
		if pin := history.Pins[subject]; !pin.Stays && !pin.Holds && slices.Contains(nodes, pin.From) {
			return diag.Errorf("%w\nRun %s has drained %s, and has left pins on its VMs. %s removes them",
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
