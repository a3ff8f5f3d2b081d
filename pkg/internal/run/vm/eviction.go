package vm

import (
	"context"
	"slices"
	"strconv"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/planning/drain"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file has what is particular to a VM that is moved off its node.

// unpinTasks gives a task for each pin that the plan removes. They book no room, since a VM that finds none stays where it is.
func unpinTasks(e *engine.Engine, review *engine.Review, p *plan.Plan) []engine.Task {
	if p.Drain == nil {
		return nil
	}
	nodes, workOf := newNodes(review.Inventory, review.Inventory.AllGroups(), placement.Bookings{}), admission.WorkOf(p)
	nodes.unpinsMove.Store(e.Journal.Run().UnpinHasMoved())
	var safe, risky []engine.Task
	for i := range p.Instances {
		entry := &p.Instances[i]
		if !entry.Action.Moves() || !entry.OnlyUnpins() {
			continue
		}
		task := newTask(entry, journal.Forward, nodes, Finish)
		task.Calls, task.Stage = workOf(entry), plan.UnpinStage
		if partner, _ := drain.PartnerInTheWay(review.Inventory.AllGroups(), entry, p.Sets.KeptApart(entry.PartnerSets)); partner == "" {
			safe = append(safe, task)
			continue
		}
		// The safe unpins, and then one of these alone, show whether an unpin moves its VM.
		task.Wave = strconv.Itoa(min(len(risky), 1))
		risky = append(risky, task)
	}
	return append(safe, risky...)
}

func withoutUnpins(p *plan.Plan) *plan.Plan {
	if p.Drain == nil {
		return p
	}
	rest := *p
	rest.Instances = slices.DeleteFunc(slices.Clone(p.Instances), func(e plan.Entry) bool { return e.OnlyUnpins() })
	return &rest
}

func pinConsequences(p *plan.Plan) (consequences []string) {
	var unpinned, staying int
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() && e.Eviction.IsTemporary() {
			unpinned++
		} else if e.Action.Moves() && e.Eviction != nil && e.Eviction.PinStays {
			staying++
		}
	}
	if unpinned > 0 {
		consequences = append(consequences, text.Count(unpinned, "pin")+" will be removed, which may be another live move")
	}
	if staying > 0 {
		consequences = append(consequences, text.Count(staying, "pin")+" will stay")
	}
	return consequences
}

func (m *mover) setsKeptApart() []plan.Set {
	return m.Journal.Run().Plan.Sets.KeptApart(m.entry.PartnerSets)
}

// readGroups gives the groups that the VM may be in, now or afterwards, as they were a moment ago.
func (m *mover) readGroups(ctx context.Context) (groups []*fleet.NodeGroup, err error) {
	refs := slices.Concat(m.entry.Room.Groups, m.entry.Room.Homes())
	slices.SortFunc(refs, fleet.Ref.Compare)
	for _, ref := range slices.Compact(refs) {
		r, err := m.nodes.readRoom(ctx, ref, m.nodes.isCurrent)
		if err != nil {
			return nil, engine.Because(journal.Unreadable, "the nodes could not be read: %w", err)
		}
		groups = append(groups, r.group)
	}
	return groups, nil
}

// inspectRepeatedEviction keeps an unanswered live move from being sent again to a node that a partner has come to since.
// A stop is not held back, since one that is queued would leave the VM off.
func (m *mover) inspectRepeatedEviction(ctx context.Context) error {
	e := m.entry
	partners := m.setsKeptApart()
	if e.Action != plan.Live || e.OnlyUnpins() || !drain.HasPartners(partners) {
		return nil
	}
	// No plan has been made in this command, so the groups have yet to be read in full.
	source := inventory.New(m.Compute)
	var groups []*fleet.NodeGroup
	for _, ref := range e.Room.Groups {
		group, err := source.NodeGroup(ctx, ref)
		if err != nil {
			return engine.Because(journal.Unreadable, "the nodes could not be read: %w", err)
		}
		if group != nil {
			groups = append(groups, group)
		}
	}
	if partner, node := drain.PartnerInTheWay(groups, e, partners); partner != "" {
		return besidePartner(partner, node)
	}
	return nil
}

func besidePartner(partner, node string) error {
	return engine.Because(journal.PartnerNotReady, "it could land on %s, beside its partner %s", node, partner)
}

// inspectEviction is the gate's look at where the VM and its partners are.
func (m *mover) inspectEviction(ctx context.Context) error {
	e, p := m.entry, m.Journal.Run().Plan
	if e.Eviction == nil || !m.InService() || e.OnlyUnpins() && !m.nodes.unpinsMove.Load() {
		return nil
	}
	if m.Continues {
		return m.inspectRepeatedEviction(ctx)
	}
	groups, err := m.readGroups(ctx)
	if err != nil {
		return err
	}
	residences, partners := fleet.Residences(groups), m.setsKeptApart()
	hasLeft := residences[e.Ref].Node != "" && !drain.MustLeave(p.Drain, e.Eviction, residences[e.Ref])
	if hasLeft && !e.OnlyUnpins() && (e.ReliesOnBestFit() || drain.JoinedPartner(residences, e, partners) == "") {
		return engine.ErrAlreadyThere
	}
	switch partner, node := drain.PartnerInTheWay(groups, e, partners); {
	case partner != "" && e.OnlyUnpins():
		return engine.Because(journal.PinStays, "removing a pin has moved a VM, and could put this one beside its partner %s", partner)
	case partner != "":
		return besidePartner(partner, node)
	case e.ReliesOnBestFit() && drain.WouldReturn(groups, e, p.Drain):
		return engine.Because(journal.NoRoom, "a restart would now put it on a node that is to be emptied")
	}
	return nil
}
