package workflow

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/cloud"
	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// timeToLand is how long after its intent a write may still land, when there is no operation to ask.
const timeToLand = 2 * time.Minute

// misleadWhenLate are the steps after which a resource can read as before for a while. What is being created shows at once.
var misleadWhenLate = []plan.Step{plan.BeginRoll, plan.RestorePolicy, plan.RecreateMember, plan.SetAutoscaling, plan.DeletePool}

// awaitLeftWrites lets the writes that other runs have left in flight on some resources land, before a command
// goes by what it reads. One that landed later would pass for the owner's change, or undo an outcome.
func (w *Workflow) awaitLeftWrites(ctx context.Context, c *cloud.Cloud, history *journal.History, pace plan.Pace, resources ...*plan.Resource) {
	stepTimeout := time.Duration(pace.StepTimeout)
	for _, r := range resources {
		for _, left := range history.LeftWrites[string(r.Link)] {
			if !slices.Contains(misleadWhenLate, left.Name) || left.Operation != "" && awaitOperation(ctx, c, r, left.Operation, stepTimeout) == nil {
				continue
			}
			// The other machine's clock may be ahead of ours.
			patience := min(timeToLand, stepTimeout) - max(0, time.Since(left.Began))
			if patience <= 0 {
				continue
			}
			w.User.Log(fmt.Sprintf("%s: run %s did not see its %s end; giving that %s to land", r.Name, left.Run, left.Name, text.Duration(patience)))
			select {
			case <-time.After(patience):
			case <-w.Interrupted:
				return
			case <-ctx.Done():
				return
			}
		}
	}
}

// awaitOperation returns nil once an operation on a resource is over, however it ended.
func awaitOperation(ctx context.Context, c *cloud.Cloud, r *plan.Resource, name string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	wait := c.Compute.Wait
	if r.Kind == plan.KindPool {
		cluster, err := c.Cluster(ctx, r)
		if err != nil {
			return err
		}
		wait = cluster.GKE.Wait
	}
	_, err := wait(ctx, fleet.Operation{Name: name, Scope: r.Place()})
	// Google forgets an operation only long after its end.
	return fleet.UnlessNotFound(err)
}
