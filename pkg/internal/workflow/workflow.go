// Package workflow owns what each command does between its flags and its result.
// Apply, resume, rollback and a fresh move are one sequence: rescue, plan again,
// approve, run. Nothing here parses or prints.
package workflow

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/catalog"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/managedgroup"
	"github.com/soletenant/soletenant/pkg/internal/run/nodegroup"
	"github.com/soletenant/soletenant/pkg/internal/run/pool"
	"github.com/soletenant/soletenant/pkg/internal/run/resource"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

var resourceKinds = map[plan.Kind]resource.Kind{
	plan.KindTemplate:     {Driver: resource.TemplateDriver{}},
	plan.KindManagedGroup: {Driver: managedgroup.Driver{}},
	plan.KindPool:         {Driver: pool.Driver{}},
}

// kinds lists every kind of item, in the order in which they are planned and one stage takes them. A rollback plans them in reverse.
var kinds = []engine.Kind{
	nodegroup.Kind{},
	resourceKinds[plan.KindTemplate], resourceKinds[plan.KindManagedGroup], resourceKinds[plan.KindPool], vm.Kind{},
}

// Workflow is one invocation's surroundings.
type Workflow struct {
	Cloud google.Options
	Host  fleet.Host
	State State
	User  User
	// Guards are called after the hooks.
	Guards guard.List
	// Interrupted is closed when the user asks for nothing new to begin.
	Interrupted <-chan struct{}

	// backend is nil until the journals are first needed.
	backend journal.Backend
}

// User is whoever gave the command.
type User interface {
	// Reading says that a wait for the cloud begins, and for what.
	Reading(what string)
	// Notef tells of something that the user may not have meant, and Log of progress. A diag.Command may be an argument.
	Notef(format string, args ...any)
	Log(line string)
	// LogRoutine is Log for a line that needs nobody's attention.
	LogRoutine(line string)
	// Ask returns the positions of the answers that were chosen, at least one. Only Guide calls it.
	Ask(ctx context.Context, prompt prompt.Prompt) ([]int, error)
	// Approve comes before any write, and returns an error unless the user agrees.
	Approve(ctx context.Context, question Question) error
	// Opened is told of a run that has been taken, whose stranded VMs matter however the command ends.
	Opened(run *journal.Run)
	// Watch returns what is to be told of each record of a session.
	Watch(run *journal.Run, session journal.Session, deadline time.Time) func(journal.Record, journal.Track)
}

// Question is what the user has to agree to.
type Question struct {
	// Plan, if not nil, is shown first.
	Title string
	Plan  *plan.Plan

	Projects []string
	Identity string
	// Consequences say what will happen. With none there is nothing to ask.
	Consequences []string
}

// RunOptions are what every command that runs a plan takes.
type RunOptions struct {
	// Command and Reason are recorded with the session.
	Command, Reason string
	Pace            plan.PaceOverrides
	// Hooks has no health timeout unless one was given.
	Hooks guard.Commands
	// NoHooks goes on without the hooks that the plan or run has used.
	NoHooks bool
	// Granted is consent on top of what a plan that was made earlier has.
	Granted plan.Consent
	DryRun  bool
}

// Result is what a command has to show: a plan that was not run, or else a run.
// Once a session has begun, it has the run even if there is an error too.
type Result struct {
	Verdict Verdict
	Title   string
	Plan    *plan.Plan
	Run     *journal.Run
	// Audit is set by Audit.
	Audit *plan.Audit
	// Checks is set by Verify, by subject.
	Checks map[string]plan.Check
	// LeftOff has the VMs that are off by our doing, and that the run's own report does not show as such.
	LeftOff []fleet.LeftOff
}

func planResult(title string, p *plan.Plan) Result {
	result := Result{Title: title, Plan: p}
	if p.Refused() {
		result.Verdict = Refused
	}
	return result
}

// review starts a fresh look at the cloud, knowing what the other runs hold.
func (w *Workflow) review(ctx context.Context, c *google.Cloud, query journal.Query) *engine.Review {
	w.User.Reading("what is there")
	query.Endpoint = c.Endpoint
	// A dry run works without a place for journals; a real one fails when it needs it.
	history := journal.NoHistory(nil)
	if store, err := w.store(ctx); err == nil {
		history = store.History(ctx, query)
	} else if w.State.InBucket() {
		history.Blind = err
	}
	source := inventory.New(c.Compute)
	source.Host, source.Pins, source.LaterStarts = w.Host, history.Pins, slices.Clone(history.DeferredStarts)
	source.Claims, source.TakenBy, source.PartnersMidway = history.Claims, history.TakenBy, history.PartnersMidway
	return &engine.Review{Cloud: c, Inventory: source, History: history, Run: query.Own, Recovering: query.Recovers != nil}
}

// prices is nil if the catalog cannot be read, which stops nothing.
func (w *Workflow) prices(ctx context.Context, c *google.Cloud) catalog.PriceList {
	prices, err := c.Prices(ctx)
	if err != nil && ctx.Err() == nil {
		w.User.Notef("the price catalog could not be read, so built-in prices are shown: %s.", strings.TrimSuffix(err.Error(), "."))
	}
	return prices
}
