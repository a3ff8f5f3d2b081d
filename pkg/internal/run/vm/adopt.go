package vm

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Adopt recognises each VM at any point between the plan's before and after. The
// operations say whether a stop was ours, and what may still be going on.
func (Kind) Adopt(ctx context.Context, review *engine.Review, saved *plan.Plan) ([]journal.Record, error) {
	refs := refsOf(saved.Instances)
	// A VM that cannot be read must not keep the others down. Planning again reports it.
	if err := review.Inventory.Fetch(ctx, refs); err != nil && len(review.Inventory.VMs) == 0 {
		return nil, err
	}
	operations := inventory.ByVM(review.Inventory.AllOperations(ctx, refs))
	var records []journal.Record
	for i := range saved.Instances {
		e := &saved.Instances[i]
		vm := review.Inventory.VMs[e.Ref]
		claim := review.History.Claims[e.String()]
		heldByAnother := claim.Reason == fleet.BeingMoved || claim.LeftDown
		if vm != nil && e.Action.Moves() && change.Midway(e, vm) && !heldByAnother {
			records = append(records, adopt(e, vm, operations[e.Ref])...)
		}
	}
	return records, nil
}

// adopt marks the entry, and gives the records of its attempt if that has to be taken up.
func adopt(e *plan.Entry, vm *fleet.VM, operations []fleet.Operation) []journal.Record {
	stop, stopped := fleet.StopSinceLastStart(vm, operations)
	down := vm.Status != e.Status
	// We give every request an id. One that we cannot recognise is no evidence, since version 1 sent such ids.
	if e.Action == plan.Restart && stopped && stop.RequestID == "" {
		e.Adopted = !vm.Settings.Equal(e.Before)
		e.Add(plan.DriftFinding("it was stopped by "+cmp.Or(stop.User, "someone")+", and not by a run of this plan",
			"It stays stopped. Plan again to move it as it is, or pass --skip-blocked to go on with the others."))
		return nil
	}
	last, inFlight := lastWrite(e.Move(), vm, operations)
	// A live move that the read does not show was either a rollback's, or has only just ended.
	mayHaveMoved := e.Action == plan.Live && plan.Step(last.Type) == plan.MoveLive && transport.IsOurRequestID(last.RequestID)
	if e.Eviction.IsTemporary() && plan.Step(last.Type) == plan.MoveLive {
		// It may have put the pin on or taken it off. Planning again waits for it, and then goes by the VM.
		inFlight, mayHaveMoved = false, true
	}
	e.Adopted = down || !vm.Settings.Equal(e.Before) || mayHaveMoved
	if !down && !inFlight {
		// Whether a VM has left its node does not show in its settings.
		if vm.Settings.Equal(e.After) && e.Eviction == nil {
			e.Action, e.NodeLocation = plan.None, plan.NodeLocation{}
		}
		return nil
	}
	e.Adopted, e.Down = true, down
	if down {
		e.Reserve = nil
	}
	subject, timestamps := e.String(), journal.TimestampsOf(vm)
	records := []journal.Record{
		{Kind: journal.Begun, Subject: subject, Direction: journal.Forward, Attempt: e.Move(), Timestamps: timestamps},
	}
	if !inFlight {
		return records
	}
	step := plan.Step(last.Type)
	return append(records,
		journal.Record{Kind: journal.Intended, Subject: subject, Step: step, RequestID: last.RequestID, Timestamps: timestamps},
		journal.Record{Kind: journal.Sent, Subject: subject, Step: step, Operation: last.Name, User: last.User})
}

// adoptLabels makes the labels that the lost run wrote the new run's, so that its rollback removes them.
func adoptLabels(review *engine.Review, approved, into *plan.Plan) {
	priors := approved.EntriesByRef()
	for i := range into.Instances {
		e := &into.Instances[i]
		prior, vm := priors[e.Ref], review.Inventory.VMs[e.Ref]
		isLabelled := vm != nil && prior.Relabel != nil && vm.Labels[fleet.HAGroupLabel] == prior.Relabel.To
		if isLabelled && (e.Adopted || prior.OnlyRelabels()) {
			e.Relabel, e.Adopted = prior.Relabel, true
		}
	}
}

// lastWrite finds an operation of the lost run that is still going, or that the read may not show yet.
func lastWrite(e *plan.Entry, vm *fleet.VM, operations []fleet.Operation) (last fleet.Operation, found bool) {
	// An operation's type is the name of its method, as a step's is.
	operations = slices.DeleteFunc(fleet.OperationsOn(vm.Ref, vm.LastStart, operations), func(o fleet.Operation) bool {
		step := plan.Step(o.Type)
		return o.RequestID == "" || !plan.KindVM.HasStep(step) || step.IsAside()
	})
	if len(operations) == 0 {
		return last, false
	}
	last = operations[len(operations)-1]
	row, _ := change.Named(plan.Step(last.Type))
	// A finished change of settings may have been an undo, so it says nothing of what the read should show.
	unseen := row.Copy == nil && !shows(vm, row, e.After) && transport.IsOurRequestID(last.RequestID)
	belongs := slices.ContainsFunc(change.Of(e).Changes(), func(planned change.Change) bool { return planned.Step == row.Step })
	return last, belongs && (!last.Done || unseen)
}

// awaitLostPins lets a lost run's live moves end, and show. What cannot be waited for is found busy, or pinned, by the plan.
func awaitLostPins(ctx context.Context, review *engine.Review, approved *plan.Plan) {
	adopted := approved.Only(func(item plan.Item) bool { return item.Adopted }).Instances
	refs := refsOf(slices.DeleteFunc(adopted, func(e plan.Entry) bool { return !e.Eviction.IsTemporary() }))
	if len(refs) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(approved.Pace.StepTimeout))
	defer cancel()
	for _, list := range review.Inventory.AllOperations(ctx, refs) {
		for _, operation := range list.Value {
			if !operation.Done && slices.ContainsFunc(refs, operation.Concerns) {
				_, _ = review.Cloud.Compute.Wait(ctx, operation)
			}
		}
	}
	_ = poll.Sleep(ctx, leastPatience)
}
