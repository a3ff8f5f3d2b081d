package workflow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/google/transport"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file lets the writes that earlier commands have left in flight on a managed group or pool land, before
// a command goes by what it reads. One that landed later would pass for the owner's change, or undo an outcome.

// misleadWhenLate are the steps after which a resource can read as before for a while. What is being created shows at once.
var misleadWhenLate = []plan.Step{plan.BeginRoll, plan.RestorePolicy, plan.RecreateMember, plan.SetAutoscaling, plan.DeletePool}

const (
	// lookedForWithin is how long after its intent an unanswered write is looked for among the operations.
	lookedForWithin = time.Hour
	// timeToLand is how long after its intent it is waited for, if they cannot be listed.
	timeToLand = 2 * time.Minute
)

// awaitLeftWrites returns an error if one of the writes is not seen to end.
func (w *Workflow) awaitLeftWrites(
	ctx context.Context, c *google.Cloud, history *journal.History, pace plan.Pace, resources ...*plan.Resource,
) error {
	for _, r := range resources {
		for _, left := range history.LeftWrites(string(r.Link)) {
			if !slices.Contains(misleadWhenLate, left.Name) {
				continue
			}
			if err := w.awaitLeftWrite(ctx, c, r, left, time.Duration(pace.StepTimeout)); err != nil {
				return fmt.Errorf("run %s has left its %s of %s in flight, and that was not seen to end: %w. Give the command again once it has",
					left.Run, left.Name, r.Name, err)
			}
		}
	}
	return nil
}

func (w *Workflow) awaitLeftWrite(ctx context.Context, c *google.Cloud, r *plan.Resource, left journal.LeftWrite, stepTimeout time.Duration) error {
	// The other machine's clock may be ahead of ours.
	age := max(0, time.Since(left.Began))
	if left.Operation == "" && age > lookedForWithin {
		return nil
	}
	source, err := operationsOf(ctx, c, r)
	if err != nil {
		return err
	}
	operations := []fleet.Operation{{Name: left.Operation, Scope: r.Place()}}
	if left.Operation == "" {
		if operations, err = source.open(ctx); err != nil {
			return w.giveTimeToLand(ctx, r, left, min(timeToLand, stepTimeout)-age)
		}
		operations = slices.DeleteFunc(operations, func(o fleet.Operation) bool { return !mayBeOf(left, o) })
	}
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	for _, operation := range operations {
		const worthSaying = 5 * time.Second
		notice := time.AfterFunc(worthSaying, func() {
			w.User.Log(fmt.Sprintf("%s: waiting for operation %s, since run %s did not see its %s end", r.Name, operation.Name, left.Run, left.Name))
		})
		_, err := source.wait(ctx, operation)
		notice.Stop()
		// Google forgets an operation only long after its end.
		if fleet.UnlessNotFound(err) != nil {
			return fmt.Errorf("operation %s: %w", operation.Name, err)
		}
	}
	return nil
}

// mayBeOf reports whether an operation may be the left write's. Only a group's patch is sent with a request id.
// A run whose disk was full may have sent another patch after it, of which there is no record.
func mayBeOf(left journal.LeftWrite, operation fleet.Operation) bool {
	if left.Name == plan.BeginRoll || left.Name == plan.RestorePolicy {
		return operation.RequestID == left.RequestID || transport.IsOurRequestID(operation.RequestID)
	}
	return operation.RequestID == ""
}

func (w *Workflow) giveTimeToLand(ctx context.Context, r *plan.Resource, left journal.LeftWrite, patience time.Duration) error {
	if patience <= 0 {
		return nil
	}
	w.User.Log(fmt.Sprintf("%s: run %s did not see its %s end; giving that %s to land", r.Name, left.Run, left.Name, text.Duration(patience)))
	select {
	case <-time.After(patience):
	case <-w.Interrupted:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// operationSource is the API that has one resource's operations.
type operationSource struct {
	open func(context.Context) ([]fleet.Operation, error)
	wait func(context.Context, fleet.Operation) (fleet.Operation, error)
}

func operationsOf(ctx context.Context, c *google.Cloud, r *plan.Resource) (operationSource, error) {
	if r.Kind != plan.KindPool {
		open := func(ctx context.Context) ([]fleet.Operation, error) {
			return c.Compute.OpenGroupOperations(ctx, r.Place(), r.Name)
		}
		return operationSource{open, c.Compute.Wait}, nil
	}
	cluster, err := c.Cluster(ctx, r)
	open := func(ctx context.Context) ([]fleet.Operation, error) {
		return cluster.GKE.OpenOperations(ctx, r.Name, r.Copy)
	}
	return operationSource{open, cluster.GKE.Wait}, err
}
