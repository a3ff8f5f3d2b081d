package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

// Rollback says what to put back.
type Rollback struct {
	Run RunName
	// Waves, if not nil, are the only ones to put back.
	Waves []string
	// Only names items as the user typed them; with none, all are meant.
	Only []string
	// Consent is the rollback's own method and consent, since it inherits none.
	Consent plan.Want
	// DeleteNodes has the nodes that the run bought deleted, once they are empty.
	DeleteNodes bool
}

// RollBack puts back what a run changed.
func (w *Workflow) RollBack(ctx context.Context, asked Rollback, options RunOptions) (Result, error) {
	named, err := w.resolve(ctx, asked.Run, asked.concerns)
	if err != nil {
		return Result{}, err
	}
	return w.onRun(ctx, named, options, func(named namedRun, options RunOptions) (Result, error) {
		return w.rollBack(ctx, named, asked, options)
	})
}

func (w *Workflow) rollBack(ctx context.Context, named namedRun, asked Rollback, options RunOptions) (Result, error) {
	var scope []string
	s, err := w.continueRun(ctx, named, journal.Back, options, func(run *journal.Run) (err error) {
		scope, err = asked.scope(run)
		return cmp.Or(err, checkProject(w.Cloud.Project, run.Plan, scope))
	})
	if err != nil {
		return Result{}, err
	}
	run := s.writer.Run()
	s.title, s.scope = "Rollback of run "+run.ID, scope
	s.rollback = asked
	// The scope has been checked.
	s.rollback.Waves, _ = wavesNamed(run.Plan, asked.Waves)
	if asked.Only != nil || asked.Waves != nil {
		s.scope = append(s.scope, nodeGroupsWith(run, asked.DeleteNodes)...)
	}
	s.keepsDeferredWaves = run.KeepsDeferredWaves(journal.Session{DeletesNodes: asked.DeleteNodes, Only: asked.Only, Waves: asked.Waves})
	if asked.DeleteNodes && !slices.ContainsFunc(run.Plan.NodeGroups, func(c plan.NodeGroupChange) bool { return c.Buys() }) {
		w.User.Notef("run %s bought no nodes, so --delete-nodes has none to delete.", run.ID)
	}
	if len(run.Plan.Instances) == 0 {
		// With no VMs there are no others to go on with.
		s.pace.SkipBlocked = false
	}
	if !slices.ContainsFunc(run.Plan.Items(), func(item plan.Item) bool { return item.Action.Moves() || item.Adopted }) {
		w.User.Notef("run %s changed nothing, so there is nothing to put back. `soletenant status` lists the earlier runs.", run.ID)
	}
	if run.Plan.Drain != nil {
		w.User.Notef("a rollback of run %s only removes the pins that are left. It moves no VM back, and brings back no node.", run.ID)
	}
	if len(s.scope) == 0 {
		w.User.Notef("what was named has not been applied, so there is nothing to put back.")
	}
	inScope := setOf(s.scope)
	for _, item := range run.Plan.Items() {
		switch track := run.Track(item.Subject); {
		case item.Kind == plan.KindNodeGroup && track.Phase.Open():
			s.opened[item.Subject] = vm.Look
		case item.Kind != plan.KindVM || !needsRescue(track):
		case inScope[item.Subject], track.Covered && track.Phase != journal.Checking:
			s.opened[item.Subject] = vm.Restore
		case track.Phase == journal.Checking:
			s.opened[item.Subject] = vm.Look
		default:
			// --only leaves it out of the rollback, but not down.
			s.opened[item.Subject] = vm.Finish
		}
	}
	s.planAgain = func(ctx context.Context) (*plan.Plan, *engine.Review, error) {
		p, review, err := s.replan(ctx, func(item plan.Item) bool {
			isRescued := item.Kind == plan.KindVM || item.Kind == plan.KindNodeGroup
			stillOpen := isRescued && needsRescue(s.writer.Track(item.Subject)) && !options.DryRun
			return inScope[item.Subject] && !stillOpen && !s.failedNow(item)
		}, asked.Consent)
		if err != nil {
			return nil, nil, err
		}
		p.Hooks, p.Reason, p.Drain = run.Hooks(), options.Reason, nil
		return p, review, p.Seal()
	}
	return s.carryOut(ctx)
}

// concerns reports whether the rollback has anything to put back in a run, or to call off in the latest.
func (asked Rollback) concerns(run runOfPlan) bool {
	// A scope that does not fit is refused once the run has been chosen.
	scope, _ := asked.scope(run.Run)
	inScope := setOf(scope)
	return run.has(func(item plan.Item, track journal.Track) bool {
		if item.Kind == plan.KindNodeGroup {
			return asked.DeleteNodes && track.Changed
		}
		return inScope[item.Subject] && (track.Changed && !track.Excused || run.isLatest && run.Resumable(item, false))
	})
}

// needsRescue reports whether a rollback has to take up a VM's attempt before it can plan. It need
// not for a move that was reported incomplete: that VM is running, and is planned like any other.
func needsRescue(track journal.Track) bool {
	return track.Midway() || track.Phase.Open() && track.Direction == journal.Back
}

// nodeGroupsWith lists the node groups that a rollback of some VMs covers. It leaves alone a purchase that the other VMs still wait for.
func nodeGroupsWith(run *journal.Run, deletesNodes bool) (subjects []string) {
	for _, item := range run.Plan.Items() {
		if item.Kind == plan.KindNodeGroup && deletesNodes && !run.Resumable(item, true) && !run.Deferred(item.Subject) {
			subjects = append(subjects, item.Subject)
		}
	}
	return subjects
}

// scope lists the subjects that the rollback covers. What is deferred has not been touched, and stays deferred.
func (asked Rollback) scope(run *journal.Run) ([]string, error) {
	var err error
	if asked.Waves, err = wavesNamed(run.Plan, asked.Waves); err != nil {
		return nil, err
	}
	subjects, err := scopeOf(run, asked.Only)
	if asked.Waves == nil || err != nil {
		return slices.DeleteFunc(subjects, run.Deferred), err
	}
	named, inWaves := setOf(subjects), []string{}
	for i := range run.Plan.Instances {
		switch e := &run.Plan.Instances[i]; {
		case named[e.String()] && slices.Contains(asked.Waves, e.Wave):
			inWaves = append(inWaves, e.String())
		case named[e.String()] && asked.Only != nil:
			return nil, diag.BadInput("%s is not in %s. Leave out --wave, or take it out of --only.", e.Name, text.Waves(asked.Waves))
		}
	}
	return slices.DeleteFunc(inWaves, run.Deferred), nil
}

// scopeOf lists the subjects that --only names, or all.
func scopeOf(run *journal.Run, only []string) (subjects []string, err error) {
	items := run.Plan.Items()
	if only == nil {
		for _, item := range items {
			subjects = append(subjects, item.Subject)
		}
	}
	for _, name := range only {
		ref, err := request.ParseRef(name)
		if err != nil {
			return nil, diag.BadInput("--only: %v.", err)
		}
		matches := slices.DeleteFunc(slices.Clone(items), func(item plan.Item) bool {
			isElsewhere := ref.Zone != "" && item.Location != ref.Zone || ref.Project != "" && item.Project != ref.Project
			return item.Kind == plan.KindNodeGroup || item.Name != ref.Name || isElsewhere
		})
		switch {
		case len(matches) == 0:
			return nil, diag.BadInput("%s is not in run %s.%s %s lists its VMs.",
				name, run.ID, text.Suggest(ref.Name, itemNames(items)), diag.Ours("status", run.ID))
		case len(matches) > 1:
			return nil, diag.BadInput("run %s has several VMs named %s. Write ZONE/NAME, or projects/PROJECT/zones/ZONE/instances/NAME.", run.ID, name)
		}
		subjects = append(subjects, matches[0].Subject)
	}
	return slices.Compact(slices.Sorted(slices.Values(subjects))), nil
}
