package engine

import (
	"context"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/admission"
	"github.com/soletenant/soletenant/pkg/internal/planning/placement"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Kind is what one kind of item supplies. Each method looks only at the items of its own kind.
type Kind interface {
	// Adopt marks the items of a saved plan that a run with a lost journal has worked on. The
	// records say what is known of the attempts that it left open.
	Adopt(ctx context.Context, review *Review, saved *plan.Plan) ([]journal.Record, error)
	// Recheck adds the approved items to a new plan, each held to what was approved.
	Recheck(ctx context.Context, review *Review, approved, into *plan.Plan) error
	// Reverse adds to a new plan what it takes to put the items back.
	Reverse(ctx context.Context, review *Review, moved, into *plan.Plan) error
	// Consequences say, for the confirmation, what carrying out the plan does.
	Consequences(p *plan.Plan, direction journal.Direction) []string
	// Tasks gives a task for each item that moves, in order.
	Tasks(e *Engine, review *Review, p *plan.Plan, direction journal.Direction) []Task
	// AsItIs gives, by subject, the results of the items that need no write.
	AsItIs(p *plan.Plan, direction journal.Direction) map[string]journal.Result
	// Confirm reads the items whose outcomes claim that they are as asked. It says, by subject, how any of them is not.
	Confirm(ctx context.Context, review *Review, claimed map[string]bool) (map[string]string, error)
	// Verify holds the items of the review's run to how it left them.
	Verify(ctx context.Context, review *Review) (map[string]plan.Check, error)
}

// Task is one item's move, as the dispatcher and the gate see it.
type Task struct {
	plan.Item
	Direction journal.Direction
	// Continues is set if the task takes up an attempt that an earlier command left open.
	Continues bool
	// Estimate is how long the move is assumed to take. Grace is the part of that which no measurement replaces.
	Estimate, Grace time.Duration
	// Afterwards is how long the task is that has to follow this one, once all the others have landed.
	Afterwards time.Duration
	// CleansUp marks a task that clears up after others. It does not depend on how they ended, and its refusal halts nothing.
	CleansUp bool
	// AllowsOutage is the consent to stop the last healthy member of a service.
	AllowsOutage bool
	// Calls says how much of the call budget to keep for it.
	Calls admission.Work
	// Booking is nil for an item whose room is not kept track of.
	Booking Booking
	NewWork func(*Attempt) Work
}

// Work is the part of an attempt that is particular to its kind.
type Work interface {
	// Inspect reads the item for the gate. It returns an error unless the item is as the journal last saw it.
	Inspect(ctx context.Context) error
	// Refused gives the result of an attempt that the gate did not let begin.
	Refused(ctx context.Context, refusal error) journal.Result
	// Run takes the item as far as it can go.
	Run(ctx context.Context) journal.Result
}

// Booking is an item's share of the node capacity.
type Booking interface {
	admission.Room
	// Narrowing says why Admit has just made the item wait.
	Narrowing() string
	// Confirm tests the room again, on a recent reading of the nodes or, if fresh is set, on a new one.
	Confirm(ctx context.Context, fresh bool) (placement.Verdict, error)
	// Release ends the booking, or with a pending result makes it wait again.
	Release(result journal.Result)
}
