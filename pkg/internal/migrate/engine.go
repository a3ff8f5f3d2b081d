// Package migrate carries plans out: steps with their undo, and the admission
// of VMs. Apply, resume and rollback share one loop, which reads the VM and takes
// whatever step leads from there towards its goal.
package migrate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/gce"
	"github.com/soletenant/soletenant/pkg/internal/hook"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// Engine does one command's work on a run. Cancelling the context that its
// methods get leaves at once; Interrupted lets what is in flight finish.
type Engine struct {
	Cloud   *gce.Client
	Journal *journal.Writer
	Pace    plan.Pace
	Hooks   hook.Commands
	// Withheld says which hooks the run has used and this command was not given.
	// While any is, no VM is stopped.
	Withheld plan.Hooks
	// MayRollBack is the consent to replace a group's members on the way back.
	MayRollBack bool
	Interrupted <-chan struct{}
	// Deadline is zero if there is none.
	Deadline time.Time

	// failures counts over the whole command.
	failures atomic.Int64
	budget   int
	// repairs counts the VMs that are being put back; no other is stopped meanwhile.
	repairs atomic.Int64
	halted  atomic.Pointer[string]
}

// halt lets nothing new begin, whatever the failure budget.
func (e *Engine) halt(reason string) { e.halted.CompareAndSwap(nil, &reason) }

// haltReason says why no VM may be stopped any more; "" if one may.
func (e *Engine) haltReason() string {
	select {
	case <-e.Interrupted:
		return "the run was interrupted"
	default:
	}
	if reason := e.halted.Load(); reason != nil {
		return *reason
	}
	if e.Journal.Err() != nil {
		return "the journal cannot be written"
	}
	return ""
}

// endReason is haltReason for VMs that have not begun, which the failure budget binds too.
func (e *Engine) endReason(ctx context.Context) string {
	switch failures := int(e.failures.Load()); {
	case e.haltReason() != "":
		return e.haltReason()
	case ctx.Err() != nil:
		return "the run was interrupted"
	case failures > e.budget:
		return fmt.Sprintf("the failure budget was spent (%d failed, --max-failures allows %d)", failures, e.budget)
	}
	return ""
}

func (e *Engine) inTrouble() bool { return e.Cloud.Troubled() || e.repairs.Load() > 0 }

func (e *Engine) stepTimeout() time.Duration { return time.Duration(e.Pace.StepTimeout) }

// Conclude records the outcome of a subject on which nothing is attempted.
func (e *Engine) Conclude(subject string, direction journal.Direction, result journal.Result) {
	e.Journal.Append(journal.Record{Kind: journal.Concluded, Subject: subject, Direction: direction, Result: &result})
}

// guarded turns a panic into an unknown outcome, so that the other VMs in
// flight still finish.
func (e *Engine) guarded(work func() journal.Result) (result journal.Result) {
	defer func() {
		if cause := recover(); cause != nil {
			result = journal.Result{Outcome: journal.Unknown, Reason: fmt.Sprint("internal error: ", cause)}
			e.halt("an internal error occurred")
		}
	}()
	return work()
}

// Aim says what becomes of the attempts that an earlier command left open.
type Aim int

// The aims.
const (
	// Finish carries each attempt on in the direction it was going.
	Finish Aim = iota
	// Retry is Finish, but sends VMs that are down towards the target again.
	Retry
	// Restore puts back VMs that are stopped in the middle of a move.
	Restore
)

// Settle takes up the open attempts on these VMs, all at once, since they may be
// down. It stops no running VM that had not been stopped for this move already.
func (e *Engine) Settle(ctx context.Context, vms []fleet.Ref, aim Aim, refresh Refresh) {
	room := newRoom(nil, nil, refresh)
	var all sync.WaitGroup
	for _, vm := range vms {
		track := e.Journal.Track(vm.String())
		if !track.Open || track.Attempt == nil {
			continue
		}
		all.Go(func() {
			a := e.newAttempt(track.Attempt, track.Direction, room)
			result := e.guarded(func() journal.Result { return a.takeUp(ctx, aim) })
			// An undo that was already under way is an earlier command's failure.
			if !a.endedWell(result) && result.Outcome != journal.Skipped && track.Cause == "" && aim != Restore {
				e.failures.Add(1)
			}
			a.conclude(result)
		})
	}
	all.Wait()
}
