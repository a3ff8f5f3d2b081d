// Package engine carries plans out. It owns the one dispatcher, the one gate and the
// one step runner. The packages beside it supply what is particular to each kind of item.
package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/shared"
	"github.com/soletenant/soletenant/pkg/internal/google/gce"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Engine does one command's work on a run. Cancelling the context that its
// methods get leaves at once; Interrupted lets what is in flight finish.
type Engine struct {
	// Compute should try each call for as long as the step timeout.
	Compute *gce.Client
	Journal *journal.Writer
	// History is what the other runs had done when this command took its claims.
	History *journal.History
	// FreshHistory reads that again.
	FreshHistory func(context.Context) *journal.History
	Pace         plan.Pace
	Guards       guard.List
	// Balancers is nil if the user goes without the load balancers' word.
	Balancers *guard.Balancers
	// HealthTimeout is how long each check of a VM may take.
	HealthTimeout time.Duration
	// Withheld says which hooks the run has used and this command was not given.
	// While any is, no VM is stopped.
	Withheld plan.Hooks
	// RetryFailed lets the partners of VMs that failed in earlier commands go. The gate still guards them.
	RetryFailed bool
	Interrupted <-chan struct{}
	// Deadline is zero if there is none.
	Deadline time.Time
	// Log is for what needs attention, and LogRoutine for what only shows that the run goes on.
	Log, LogRoutine func(line string)
	Names           plan.Namer
	// Host is this machine, which need not be the one that planned or began an attempt.
	Host fleet.Host
	// Granted is this command's own consent.
	Granted plan.Consent

	mu sync.Mutex
	// failed has the subjects whose attempts have failed in this command.
	failed map[string]bool
	// health has each VM's latest health check in this command, and healthChecks counts them all.
	health       map[string]healthResult
	healthChecks int
	// leaving has the VMs that the gate has let go, and whose attempts have yet to end. It is false for one that has had to wait again.
	leaving map[string]bool
	// failedUndos has the subjects whose undo has failed in this command.
	failedUndos sync.Map
	// halted is set once an item is down or unknown, and canaryFailed once a canary has not ended well.
	halted, canaryFailed *Failure
	// failuresBeforeReset no longer count against the budget.
	failuresBeforeReset int
	// repairs counts the items that are being put back or retried; no other is stopped meanwhile.
	repairs   atomic.Int64
	stepCalls stepCalls

	operations shared.Reads[fleet.Place, []fleet.Operation]
	inProgress shared.Reads[fleet.Place, inProgress]
	indexOnce  sync.Once
	planned    map[fleet.Ref]*plan.Entry
	moves      int
}

// StepTimeout is how long one step may take.
func (e *Engine) StepTimeout() time.Duration { return time.Duration(e.Pace.StepTimeout) }

// halt lets nothing new begin, whatever the failure budget.
func (e *Engine) halt(reason string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.halted == nil {
		e.halted = Because(journal.Halted, "%s", reason)
	}
}

func (e *Engine) haltForCanary(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.canaryFailed = cmp.Or(e.canaryFailed, Because(journal.Halted, "the canary, %s, did not end well", name))
}

// ResetFailureBudget stops earlier failures from blocking new tasks, so that clean-up runs after a failed move.
func (e *Engine) ResetFailureBudget() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.canaryFailed, e.failuresBeforeReset = nil, len(e.failed)
}

// IsInterrupted reports whether the user has asked for nothing new to begin.
func (e *Engine) IsInterrupted() bool {
	select {
	case <-e.Interrupted:
		return true
	default:
		return false
	}
}

// Ended says why nothing new may begin any more; nil if something may. Only ResetFailureBudget takes it back.
func (e *Engine) Ended(ctx context.Context) error {
	if e.IsInterrupted() || ctx.Err() != nil {
		return Because(journal.Interrupted, "the run was interrupted")
	}
	if err := e.Journal.Err(); errors.Is(err, journal.ErrLapsed) || errors.Is(err, journal.ErrUnavailable) {
		return Because(journal.Halted, "%v", err)
	} else if err != nil {
		return Because(journal.Halted, "the journal cannot be written")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if halted := cmp.Or(e.canaryFailed, e.halted); halted != nil {
		return halted
	}
	if len(e.failed) == e.failuresBeforeReset {
		return nil
	}
	for _, group := range e.Journal.Run().Plan.NodeGroups {
		// No budget would let the VMs go without their nodes.
		if !group.Drains && e.failed[group.Subject()] && e.Journal.Track(group.Subject()).Direction == journal.Forward {
			return Because(journal.Halted, "group %s in %s did not get its nodes", group.Name, group.Zone)
		}
	}
	if budget := e.Pace.MaxFailures.Of(e.moves); len(e.failed)-e.failuresBeforeReset > budget {
		return Because(journal.FailureBudget, "the failure budget was spent (%d failed, --max-failures allows %d)", len(e.failed), budget)
	}
	return nil
}

// setMoves says of how many moves the percentages of the pace are taken.
func (e *Engine) setMoves(moves int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.moves = moves
}

// Failed reports whether an attempt on the subject has failed in this command.
func (e *Engine) Failed(subject string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.failed[subject]
}

func (e *Engine) countFailure(subject string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.failed == nil {
		e.failed = map[string]bool{}
	}
	e.failed[subject] = true
}

// HoldOthers keeps any other item from being disrupted until release is called, which may be done twice.
func (e *Engine) HoldOthers() (release func()) {
	e.repairs.Add(1)
	return sync.OnceFunc(func() { e.repairs.Add(-1) })
}

func (e *Engine) inTrouble() bool { return e.Compute.IsRetrying() || e.repairs.Load() > 0 }

// plannedEntry is the VM's entry in the run's own plan; nil for a partner that has none.
func (e *Engine) plannedEntry(vm fleet.Ref) *plan.Entry {
	e.indexOnce.Do(func() { e.planned = e.Journal.Run().Plan.EntriesByRef() })
	return e.planned[vm]
}

// Operations lists a zone's operations. One reading serves the whole command unless fresh
// is set, since a zone may have thousands.
func (e *Engine) Operations(ctx context.Context, zone fleet.Place, fresh bool) ([]fleet.Operation, error) {
	return e.operations.Read(ctx, zone, fresh, func([]fleet.Operation) ([]fleet.Operation, error) {
		return e.Compute.Operations(ctx, zone)
	})
}

// ConcludeUntried records the outcome of an item that got no attempt. A roll or drain that an
// earlier command left open stays open, since its borrowed settings are yet to be given back.
func (e *Engine) ConcludeUntried(item plan.Item, direction journal.Direction, result journal.Result) {
	if track := e.Journal.Track(item.Subject); track.Phase.Open() && track.Resource != nil && result.Outcome.Untouched() {
		e.Log(fmt.Sprintf("%s: left as it is: %s", e.Names.Item(item), result.Why()))
		return
	}
	e.Journal.Append(journal.Record{Kind: journal.Concluded, Subject: item.Subject, Direction: direction, Result: &result})
}

// Rescue takes up open attempts, all at once and each by itself, since their VMs may be down.
func (e *Engine) Rescue(ctx context.Context, tasks []Task) {
	e.setMoves(e.Journal.Run().Plan.PacedMoves())
	var all sync.WaitGroup
	for _, task := range tasks {
		a := e.newAttempt(task)
		all.Go(func() { a.conclude(a.takeTurn(ctx)) })
	}
	all.Wait()
}
