package vm

import (
	"errors"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/change"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/guard"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// situation holds the latest read against the journal.
func (m *mover) situation() situation {
	track := m.Track()
	steps := slices.DeleteFunc(track.OwnSteps(), isAside)
	s := situation{
		phase: track.Phase, direction: m.Direction, action: m.entry.Action, aim: m.aim,
		undoCause: track.UndoCause, setback: engine.CauseOf(m.setback),
		touched:    m.entry.Adopted || slices.ContainsFunc(steps, journal.Step.Succeeded),
		doubted:    slices.ContainsFunc(steps, func(s journal.Step) bool { return s.Doubted }),
		takenOver:  m.takenBy != "",
		mayDisrupt: m.mayDisrupt, turnedBack: m.turnedBack, checked: m.checked, fellBack: m.refusedAsItWas != nil,
		hasChecks: m.Guards.Checks(), mayBeBooting: errors.Is(m.setback, guard.ErrStillBooting),
		staysApart: m.entry.Eviction != nil && m.entry.PartnerSets.AnyApart() && m.failedOnlyItsHook(),
	}
	if m.vm == nil {
		s.power = gone
		return s
	}
	s.power, s.position = m.power(), positionOf(m.vm.Settings, m.entry)
	s.edited = !slices.ContainsFunc(m.ourSettings(), m.vm.Settings.Equal)
	s.isEvicted, s.unpins, s.reliesOnBestFit = m.entry.Eviction != nil, m.entry.OnlyUnpins(), m.entry.ReliesOnBestFit()
	s.yieldsNode = track.IsOfDrain() && m.entry.Eviction == nil && m.entry.After.Affinities.HasList()
	s.stayed = m.residence != nil && m.residence.Node == m.entry.Node
	// Its settings are the same at both ends, so only its restart tells them apart.
	restarted := s.power == startedByUs || s.power == startedByOthers && s.touched
	if s.reliesOnBestFit && s.position == atAfter && (!restarted || s.restoring()) {
		s.position = atBefore
	}
	return s
}

func isAside(step journal.Step) bool { return step.Name.IsAside() }

// failedOnlyItsHook reports whether the VM has booted, and takes traffic, for all that its latest checks show.
func (m *mover) failedOnlyItsHook() bool {
	last, _ := m.Track().LastRunAt(journal.After)
	return last.Hook == journal.HealthCheck
}

func (m *mover) power() power {
	if m.stopInDoubt {
		return inDoubt
	}
	return powerOf(m.vm, m.Track())
}

// powerOf says who is behind the power state of a VM that is at rest.
func powerOf(vm *fleet.VM, track journal.Track) power {
	startedSince := track.Mark.StartedSince(vm)
	offline := track.Attempt.Action == plan.Offline
	ourStop := track.Power == journal.StoppedByUs || track.Power == journal.StopInDoubt
	switch {
	case vm.Status == fleet.Stopped && offline:
		return asFound
	case vm.Status == fleet.Stopped && ourStop && !startedSince:
		return stoppedByUs
	case vm.Status != fleet.Running:
		return stoppedByOthers
	case startedSince || offline || track.Power == journal.StoppedByUs || track.Power == journal.StartedByOthers:
		return startedByOthers
	case track.Power == journal.StartedByUs:
		return startedByUs
	}
	return asFound
}

func positionOf(settings fleet.Settings, e *plan.Entry) position {
	switch {
	case settings.Equal(e.After):
		return atAfter
	case settings.Equal(e.Before):
		return atBefore
	case change.Partway(settings, e):
		return partway
	}
	return elsewhere
}

// ourSettings lists what the VM may have if nobody but us has written to it.
func (m *mover) ourSettings() []fleet.Settings {
	track := m.Track()
	possible := []fleet.Settings{m.entry.Before}
	// apply notes a write, which if it is not certain leaves the earlier settings possible too.
	apply := func(row change.Change, goal fleet.Settings, certain bool) {
		earlier := possible
		if certain {
			possible = nil
		}
		for _, settings := range earlier {
			if written := row.Copy(settings, goal); !slices.ContainsFunc(possible, written.Equal) {
				possible = append(possible, written)
			}
		}
	}
	mayHaveReached := func(goal fleet.Settings) {
		for _, row := range change.Table {
			if row.Copy != nil {
				apply(row, goal, false)
			}
		}
	}
	if m.entry.Adopted {
		mayHaveReached(m.entry.After)
	}
	for _, step := range track.OwnSteps() {
		row, _ := change.Named(step.Name)
		if row.Copy != nil && (step.MayHaveActed() || step.Operation != "" && !step.Unseen) {
			apply(row, track.GoalOf(step), step.Succeeded() && !step.Doubted)
		}
		if step.RequestID == m.cutAfter {
			mayHaveReached(track.GoalOf(step))
		}
		if step.RequestID == m.relayedAfter {
			mayHaveReached(m.entry.After)
			mayHaveReached(m.entry.Before)
		}
	}
	return possible
}
