// Package vm owns the move of a VM: what comes next in each situation, the calls,
// and how a VM is planned again, reversed and verified.
package vm

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Kind is the engine.Kind of VMs.
type Kind struct{}

// Recheck plans the approved VMs again.
func (Kind) Recheck(ctx context.Context, review *engine.Review, approved, into *plan.Plan) error {
	if review.Recovering {
		awaitLostPins(ctx, review, approved)
	}
	subjects := move.Again(approved.Instances)
	for i := range subjects {
		s := &subjects[i]
		s.Want.Consent = s.Want.Plus(review.Granted)
		s.Objections = review.PartnersUnknown[s.Ref]
		if review.Objections != nil {
			s.Objections = slices.Concat(s.Objections, review.Objections(s.String()))
		}
		// Outside a dry run, a rescue has come first.
		if s.Prior.Down && review.DryRun {
			s.Owed = s.Prior.Status
		}
		s.Pinned = review.Track(s.String()).HasPin()
		if review.Track(s.String()).LeftHalfChanged() {
			s.Prior = new(*s.Prior)
			s.Prior.Adopted = true
		}
	}
	if err := planInto(ctx, review, plan.Recheck, subjects, into); err != nil {
		return err
	}
	if review.Recovering {
		adoptLabels(review, approved, into)
	}
	return nil
}

// Reverse plans the way back of the VMs that have something to put back.
func (Kind) Reverse(ctx context.Context, review *engine.Review, moved, into *plan.Plan) error {
	changed := slices.DeleteFunc(slices.Clone(moved.Instances), func(e plan.Entry) bool { return !review.Track(e.String()).Changed })
	var notHealthy, others []plan.Subject
	unpinsMove := review.Run.UnpinHasMoved()
	for _, s := range move.Again(changed) {
		track := review.Track(s.String())
		s.Want, s.Objections = review.Consent, review.PartnersUnknown[s.Ref]
		s.PartnerSets = s.PartnerSets.ApartIf(func(set plan.PartnerSet) bool {
			// An earlier release rolled moves back without regard to nodes, and its runs were approved on those terms.
			return s.Want.KeepsApart(set) && (!moved.SpreadsOnRequest || set.Apart && s.Eviction != nil)
		})
		if s.Want.Method == "" && (s.Prior.Action == plan.Live || s.Eviction.IsTemporary()) {
			s.Want.Method = plan.MethodAuto
		}
		if s.Eviction != nil {
			s.Prior, s.Eviction, s.Unpins, s.UnpinsMove = s.Prior.Pinning(), nil, true, unpinsMove
		}
		if track.Midway() && track.Attempt != nil && track.Phase != journal.Checking {
			s.Owed = track.Attempt.Status
		}
		if track.WasGivenUpWhileDown() && isStillOff(ctx, review, s.Ref) {
			s.Owed = fleet.Running
		}
		// It goes first, so its partner is not blocked as the last healthy member. The gate still waits for it to serve.
		if track.IsOut() && isRunning(ctx, review, s.Ref) {
			s.Owed = fleet.Running
		}
		if n := len(track.Steps); n > 0 {
			s.MovedAt = track.Steps[n-1].Began
		}
		// A replica that may be sick goes before its partners, which can then rely on it.
		if len(s.PartnerSets) > 0 && mayBeUnhealthy(track) {
			notHealthy = append(notHealthy, s)
		} else {
			others = append(others, s)
		}
	}
	return planInto(ctx, review, plan.Reverse, slices.Concat(notHealthy, others), into)
}

// isStillOff is about a VM that the run took for deleted. If it cannot be read, planning says so.
func isStillOff(ctx context.Context, review *engine.Review, ref fleet.Ref) bool {
	_ = review.Inventory.Fetch(ctx, []fleet.Ref{ref})
	return slices.ContainsFunc(review.Run.Outages(), func(o journal.Outage) bool { return o.Lasts(review.Inventory.VMs[ref]) })
}

func isRunning(ctx context.Context, review *engine.Review, ref fleet.Ref) bool {
	_ = review.Inventory.Fetch(ctx, []fleet.Ref{ref})
	vm := review.Inventory.VMs[ref]
	return vm != nil && vm.Status == fleet.Running
}

func mayBeUnhealthy(track journal.Track) bool {
	check, ran := track.LastRunAt(journal.After)
	return track.Phase.Open() || track.IsOut() || track.Outcome == journal.Incomplete || ran && !check.Passed()
}

func planInto(ctx context.Context, review *engine.Review, purpose plan.Purpose, subjects []plan.Subject, into *plan.Plan) error {
	if len(subjects) == 0 {
		return nil
	}
	boughtBefore := map[fleet.Ref]bool{}
	for _, c := range into.NodeGroups {
		if c.Drains {
			continue
		}
		track := review.Track(c.Subject())
		isPartlyGivenBack := track.Direction == journal.Back && len(track.Purchased.Nodes) > 0
		boughtBefore[c.Ref] = review.ByWaves && (track.Outcome == journal.Moved || isPartlyGivenBack)
	}
	p, err := engine.PlanVMs(ctx, review.Inventory, plan.Request{
		BoughtBefore: boughtBefore,
		Purpose:      purpose, Subjects: subjects, ForRun: !review.DryRun, Header: *into,
		// A VM that a resume skips is still the next one's to move.
		BlocksForGood: review.Run == nil && !review.ByWaves && into.Pace.SkipBlocked,
	})
	if err != nil {
		return err
	}
	into.TerraformSiblings, into.PartnersOnNodes, into.NodeGroups = p.TerraformSiblings, p.PartnersOnNodes, p.NodeGroups
	purchase.AnnouncePurchases(review.Inventory.Snapshot, into)
	into.Instances, into.Nodes, into.Estimate, into.LaterStarts = p.Instances, append(into.Nodes, p.Nodes...), p.Estimate, p.LaterStarts
	return nil
}

// unaskedConsequences need no consent, and so are easily missed among a plan's warnings.
func unaskedConsequences(p *plan.Plan) (effects []string) {
	var outages []string
	for _, service := range p.Estimate.Services {
		if set := p.Sets[service.Name]; service.OutSeconds > 0 && set.Kind == plan.Shown {
			outages = append(outages, set.ShortName())
		}
	}
	if len(outages) > 0 {
		effects = append(effects, text.Count(len(outages), "service")+" will be down meanwhile ("+text.List(outages, 3)+")")
	}
	if slices.ContainsFunc(p.Instances, func(e plan.Entry) bool { return e.Action.Moves() && e.Findings.Has(diag.WillAutoscale) }) {
		effects = append(effects, "an autoscaler will add nodes, which are billed")
	}
	return effects
}

// Consequences count the VMs that move in each way.
func (Kind) Consequences(p *plan.Plan, _ journal.Direction) []string {
	asides := pinConsequences(p)
	if labels := p.Count(plan.Label); labels > 0 {
		asides = append(asides, text.Count(labels, "VM")+" will only be relabelled")
	}
	asides = append(asides, unaskedConsequences(p)...)
	p = withoutUnpins(p)
	live, offline := p.Count(plan.Live), p.Count(plan.Offline)
	if p.Stops()+live+offline == 0 {
		return asides
	}
	consequences := []string{text.Count(p.Stops(), "VM") + " will be stopped and started again"}
	if live > 0 {
		consequences = append(consequences, text.Count(live, "VM")+" will move live")
	}
	if offline > 0 {
		consequences = append(consequences, text.Count(offline, "VM")+" will be changed and stay stopped")
	}
	conversions := 0
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Action.Moves() && e.Converts() {
			conversions++
		}
	}
	if conversions > 0 {
		consequences = append(consequences, text.Count(conversions, "VM")+" will get another machine type")
	}
	return append(consequences, asides...)
}

// Tasks gives a task for each VM that moves, or that only has its pin taken off.
func (Kind) Tasks(e *engine.Engine, review *engine.Review, p *plan.Plan, direction journal.Direction) []engine.Task {
	review.Inventory.SetPatience(e.StepTimeout())
	bookings := move.Bookings(withoutUnpins(p))
	if direction == journal.Forward {
		// A percentage is of the whole run, of which a resume plans only the rest.
		bookings.Width = e.Pace.Width(e.Journal.Run().Plan.PacedMoves())
	}
	// The nodes that the plan buys are there by the time that a VM asks for room.
	groups := purchase.WithPurchases(review.Inventory.Snapshot, p.NodeGroups).AllGroups()
	nodes, workOf := newNodes(review.Inventory, groups, bookings), admission.WorkOf(p)
	nodes.nodeHelps = nodeAdviceOf(p.Estimate)
	var tasks []engine.Task
	for i := range p.Instances {
		entry := &p.Instances[i]
		if !entry.ItemAction().Moves() || entry.OnlyUnpins() {
			continue
		}
		task := newTask(entry.Move(), direction, nodes, Finish)
		task.Calls = workOf(entry)
		if unpin := entry.Unpin(); unpin != nil {
			task.Afterwards, _ = change.Estimate(unpin)
		}
		if task.InService() {
			task.Booking = booking{nodes, nodes.ledger.Booking(entry.Ref), entry.Move()}
		}
		tasks = append(tasks, task)
	}
	return append(tasks, unpinTasks(e, review, p)...)
}

// AsItIs gives the results of the VMs that need no write.
func (Kind) AsItIs(p *plan.Plan, direction journal.Direction) map[string]journal.Result {
	results := map[string]journal.Result{}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.ItemAction() == plan.None {
			seen := &journal.Observation{Status: e.Status, Settings: e.After, NodeLocation: e.NodeLocation, ExternalIPs: e.ExternalIPs}
			results[e.String()] = journal.Result{Outcome: alreadyThere(direction), Seen: seen}
		}
	}
	return results
}

// RescueTasks gives a task for each VM's open attempt.
func RescueTasks(e *engine.Engine, aims map[string]Aim) []engine.Task {
	nodes := newNodes(inventory.New(e.Compute), nil, placement.Bookings{})
	var tasks []engine.Task
	for subject, aim := range aims {
		track := e.Journal.Track(subject)
		if track.Attempt == nil {
			continue
		}
		task := newTask(track.Attempt, track.Direction, nodes, aim)
		task.Continues = true
		tasks = append(tasks, task)
	}
	return tasks
}

func newTask(entry *plan.Entry, direction journal.Direction, nodes *nodes, aim Aim) engine.Task {
	estimate, _ := change.Estimate(entry)
	return engine.Task{
		Item: entry.Item(), Direction: direction, Estimate: estimate, Grace: entry.Grace(), CleansUp: entry.OnlyUnpins(),
		AllowsOutage: isOutageAccepted(entry),
		NewWork: func(a *engine.Attempt) engine.Work {
			m := &mover{Attempt: a, entry: entry, nodes: nodes, aim: aim}
			if entry.OnlyRelabels() {
				return labeller{m}
			}
			return m
		},
	}
}

// isOutageAccepted reports whether the plan showed the VM as the last healthy member of a service, and had consent to stop it.
func isOutageAccepted(e *plan.Entry) bool {
	return slices.ContainsFunc(e.Findings, func(f diag.Finding) bool { return f.Code == diag.ServiceOutage && f.AcceptedBy != "" })
}

func refsOf(entries []plan.Entry) []fleet.Ref {
	refs := make([]fleet.Ref, len(entries))
	for i := range entries {
		refs[i] = entries[i].Ref
	}
	return refs
}
