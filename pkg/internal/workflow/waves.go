package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file applies a plan some waves at a time. All its partial applies are one run, whose plan is the approved one.

// partialApply is the part of a plan that one apply is for.
type partialApply struct {
	waves    []string
	subjects map[string]bool
	// latestRun is the plan's latest run when the partial apply was prepared; "" if it had none.
	latestRun string
}

// wavesNamed gives the plan's waves that --wave names, and refuses one that the plan does not have.
func wavesNamed(p *plan.Plan, words []string) ([]string, error) {
	known := slices.DeleteFunc(p.Waves(), func(wave string) bool { return wave == "" })
	var waves []string
	for len(words) > 0 {
		// The flag has cut a name that has a comma into several words.
		beginsWords := func(wave string) bool {
			parts := request.WaveParts(wave)
			return slices.Equal(parts, words[:min(len(parts), len(words))])
		}
		switch matching := slices.DeleteFunc(slices.Clone(known), func(wave string) bool { return !beginsWords(wave) }); {
		case len(known) == 0:
			return nil, diag.BadInput("the plan has no waves. Leave out --wave, or plan again with --wave-label or a batch file's wave column.")
		case len(matching) == 0:
			return nil, diag.BadInput("the plan has no wave %q. Its waves are %s.", words[0], text.List(known, mostNamed))
		case len(matching) > 1:
			return nil, diag.BadInput("--wave could mean %q or %q. Rename one, and plan again.", matching[0], matching[1])
		default:
			waves, words = append(waves, matching[0]), words[len(request.WaveParts(matching[0])):]
		}
	}
	return waves, nil
}

// prepareWaves finds the run that an apply continues, if any, and the waves that it is for.
// It leaves the sequence as it is for a plan that is applied whole.
func (s *sequence) prepareWaves(ctx context.Context, asked []string) error {
	if !s.plan.HasWaves() {
		return nil
	}
	if asked == nil && s.recovers != nil {
		s.prepareRescueAlone()
		return nil
	}
	store, err := s.store(ctx)
	var latest string
	if err == nil {
		latest, err = store.LatestOf(ctx, s.plan.Digest)
	}
	if err != nil && asked == nil && s.options.DryRun {
		// A dry run of the whole plan works without the journals, and says that it could not read them.
		return nil
	}
	if err == nil && latest != "" && s.recovers == nil {
		err = s.continueByWaves(ctx, store, latest, asked != nil)
	}
	if err != nil || s.writer == nil && asked == nil {
		return err
	}
	waves := asked
	if asked == nil {
		waves = unfinishedWaves(s.writer.Run())
	}
	waves = slices.DeleteFunc(s.plan.Waves(), func(wave string) bool { return !slices.Contains(waves, wave) })
	s.partialApply = &partialApply{waves: waves, subjects: s.plan.SubjectsOfWaves(waves), latestRun: latest}
	if s.writer == nil {
		return s.checkNoWaveIsPassedOver(s.plan.Waves(), store)
	}
	return cmp.Or(s.checkNoWaveIsPassedOver(s.writer.Run().WavesNotInForce(), store), s.checkNoRollbackIsUnfinished())
}

// prepareRescueAlone is for a recovery that names no waves. Nothing tells which the lost run
// was given, so this one brings up what is down, and stops nothing unless the last wave has been begun.
func (s *sequence) prepareRescueAlone() {
	waves, begun, isLeftToDo := s.plan.Waves(), 1, false
	for _, item := range s.plan.Items() {
		if _, isOpen := s.opened[item.Subject]; item.Kind == plan.KindVM && item.Action.Moves() && !isOpen {
			isLeftToDo = true
		}
		if item.Kind == plan.KindVM && item.Adopted {
			begun = max(begun, 1+slices.Index(waves, item.Wave))
		}
	}
	// The last wave may have no name, and so cannot be asked for. A run that has begun it was given them all.
	if begun == len(waves) || !isLeftToDo {
		return
	}
	s.partialApply = &partialApply{waves: waves[:begun], subjects: s.plan.SubjectsOfWaves(waves[:begun])}
	s.lacking = diag.BadInput("the lost run may have been given only some of the waves, so no VM is stopped until they are named. "+
		"To go as far as it is known to have got, add `%s`. A later apply without --recover does the rest.",
		text.Command("--wave", strings.Join(s.partialApply.waves, ",")))
}

// continueByWaves takes the plan's latest run, unless a new one is called for.
func (s *sequence) continueByWaves(ctx context.Context, store journal.Store, id string, byWave bool) error {
	// It is looked at first, since a run that is not continued must not be waited for or written to.
	run, err := store.Load(ctx, id)
	if err != nil && !byWave && !errors.Is(err, journal.ErrUnavailable) {
		// What a damaged journal holds is blocked when the new run is planned.
		return nil
	}
	if err != nil || run.CalledOff() || !run.ByWaves() && !byWave {
		return err
	}
	if err := s.checkNoneWasLeftOut(run); err != nil {
		return err
	}
	if s.writer, err = s.open(ctx, store, id, s.options.DryRun); err == nil {
		s.plan = s.writer.Run().Plan
	}
	return err
}

// checkNoneWasLeftOut refuses to continue a run of the whole plan that has some VMs as blocked for good.
func (s *sequence) checkNoneWasLeftOut(run *journal.Run) error {
	approved := setOf(s.plan.Moving())
	for _, item := range run.Plan.Items() {
		if item.Action == plan.Blocked && approved[item.Subject] {
			return diag.BadInput("run %s applied the whole plan, and left %s out as blocked. To try that again, leave out --wave.", run.ID, item.Name)
		}
	}
	return nil
}

// unfinishedWaves lists those that have anything left to move; all if none has.
func unfinishedWaves(run *journal.Run) []string {
	waves := slices.Clone(run.WavesNotInForce())
	for _, item := range run.Plan.Items() {
		if outcome := run.Outcome(item.Subject); item.Kind == plan.KindVM && item.Action.Moves() {
			if outcome != journal.Moved && outcome != journal.Unchanged {
				waves = append(waves, item.Wave)
			}
		}
	}
	if len(waves) == 0 {
		return run.Plan.Waves()
	}
	return waves
}

func (s *sequence) checkNoWaveIsPassedOver(notInForce []string, store journal.Store) error {
	asked := s.partialApply.waves
	last, all := asked[len(asked)-1], s.plan.Waves()
	inOrder := func(a, b string) int { return slices.Index(all, a) - slices.Index(all, b) }
	passedOver := slices.DeleteFunc(slices.Clone(notInForce), func(wave string) bool {
		return slices.Contains(asked, wave) || inOrder(wave, last) > 0
	})
	if len(passedOver) == 0 {
		return nil
	}
	why := "has not been applied"
	if s.writer != nil && !slices.Contains(s.writer.Run().DeferredWaves(), passedOver[0]) || s.writer == nil && s.partialApply.latestRun != "" {
		why = "has not been applied, or has been rolled back"
	}
	together := slices.SortedFunc(slices.Values(slices.Concat(passedOver, asked)), inOrder)
	wayOut := fmt.Sprintf("Apply it first, or pass `%s`.", text.Command("--wave", strings.Join(together, ",")))
	switch {
	case s.recovers != nil:
		why = "would be left out of the recovered run"
		wayOut = fmt.Sprintf("Name every wave so far: `%s`.", text.Command("--wave", strings.Join(together, ",")))
	case s.partialApply.latestRun == "":
		why = fmt.Sprintf("there is no run of this plan in %s", store)
		wayOut = "If one was begun with another --state-dir, pass that. If not, " + strings.ToLower(wayOut[:1]) + wayOut[1:]
	}
	return diag.BadInput("wave %s comes before wave %s, and %s. %s", passedOver[0], last, why, wayOut)
}

func (s *sequence) checkNoRollbackIsUnfinished() error {
	run := s.writer.Run()
	for i := range run.Plan.Instances {
		if e := &run.Plan.Instances[i]; s.partialApply.subjects[e.String()] && run.Track(e.String()).AwaitsRollback() {
			return diag.BadInput("a rollback of %s is unfinished. Finish it first: %s.", e.Name, diag.Ours(run.RollbackArguments()...))
		}
	}
	return nil
}

// applyWaves is a resume that also begins the waves asked for. Only those are checked again.
func (s *sequence) applyWaves(ctx context.Context) (Result, error) {
	if s.writer != nil {
		s.noteUnfinishedWaves()
	}
	s.scope = nil
	for _, item := range s.plan.Items() {
		_, isOpen := s.opened[item.Subject]
		if isOpen || s.partialApply.subjects[item.Subject] && item.Action.Moves() && !s.hasMoved(item) {
			s.scope = append(s.scope, item.Subject)
		}
	}
	s.planAgain = func(ctx context.Context) (*plan.Plan, *engine.Review, error) {
		p, review, err := s.replan(ctx, func(item plan.Item) bool {
			_, wasRescued := s.opened[item.Subject]
			if wasRescued && s.engine != nil && item.Kind == plan.KindVM {
				return s.partialApply.subjects[item.Subject] && s.writer.Track(item.Subject).Outcome == journal.Skipped
			}
			if item.Kind == plan.KindVM && s.hasMoved(item) {
				// Whatever has become of it since is its owner's doing.
				return false
			}
			return s.partialApply.subjects[item.Subject] && (s.engine == nil || s.mayGoOn(item))
		}, plan.Want{})
		if err != nil {
			return nil, nil, err
		}
		return p, review, sealAs(p, s.plan.Digest)
	}
	s.title = "Plan for " + text.Waves(s.partialApply.waves)
	return s.carryOut(ctx)
}

func (s *sequence) hasMoved(item plan.Item) bool {
	return s.writer != nil && s.writer.Track(item.Subject).Outcome == journal.Moved
}

// noteUnfinishedWaves tells of what earlier partial applies have left, which this command's result does not count.
func (s *sequence) noteUnfinishedWaves() {
	run := s.writer.Run()
	left := slices.DeleteFunc(run.Plan.Items(), func(item plan.Item) bool {
		_, isOpen := s.opened[item.Subject]
		return isOpen || s.partialApply.subjects[item.Subject] || item.Kind != plan.KindVM || !run.Resumable(item, true)
	})
	if len(left) > 0 {
		s.User.Notef("earlier applies left %s unmoved (%s). %s takes that up; this command does not.",
			text.Count(len(left), "VM"), text.List(itemNames(left), 5), diag.Ours("resume", run.ID, "--retry-failed"))
	}
}

// deferredStarts gives the room that the VMs of the run's other partial applies will need.
func (s *sequence) deferredStarts() []fleet.LaterStart {
	return s.plan.DeferredStarts(func(subject string) bool {
		isDeferred := s.writer == nil && s.partialApply != nil || s.writer != nil && s.writer.Deferred(subject)
		isAppliedNow := s.partialApply != nil && s.partialApply.subjects[subject]
		return isDeferred && !isAppliedNow
	})
}

// deferredWaves are those that a new run holds back: all, until those asked for have been approved and claimed.
func (s *sequence) deferredWaves() []string {
	if s.partialApply == nil {
		return nil
	}
	return s.plan.Waves()
}

// checkNoRunHasBegun keeps two commands that began together from splitting a plan's partial applies over two runs. The caller excludes others.
func (s *sequence) checkNoRunHasBegun(ctx context.Context, store journal.Store) error {
	if s.partialApply == nil || s.recovers != nil {
		return nil
	}
	latest, err := store.LatestOf(ctx, s.plan.Digest)
	if err == nil && latest != s.partialApply.latestRun {
		return fmt.Errorf("run %s of this plan has begun meanwhile. Give the command again, and it continues that run", latest)
	}
	return err
}
