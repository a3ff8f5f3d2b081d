package journal

import (
	"slices"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file is about a run that is applied some waves at a time. Each such command begins a partial apply.

// PartialApply is the start of the latest waves, or of the whole run.
type PartialApply struct {
	Began time.Time
	Pace  plan.Pace
	// subjects is nil for the whole run.
	subjects map[string]bool
}

// Leaves reports whether an item belongs to other waves than the partial apply's.
func (p PartialApply) Leaves(subject string) bool { return p.subjects != nil && !p.subjects[subject] }

// PartialApply is what resume carries on.
func (r *Run) PartialApply() PartialApply { return r.partialApply }

// ByWaves reports whether any command has applied the run's plan by waves.
func (r *Run) ByWaves() bool { return r.deferred != nil }

// deferWaves notes which items are waiting: a node group waits until a wave that needs it has been applied.
func (r *Run) deferWaves(waves []string) {
	r.deferredWaves, r.deferred = waves, map[string]bool{}
	applied := r.Plan.SubjectsOfWaves(slices.DeleteFunc(r.Plan.Waves(), func(wave string) bool { return slices.Contains(waves, wave) }))
	for subject := range r.Plan.SubjectsOfWaves(waves) {
		r.deferred[subject] = !applied[subject]
	}
}

// beginPartialApply gives whatever the waves have not moved a fresh turn, even if a rollback has covered it.
func (r *Run) beginPartialApply(record Record) {
	session := &r.Sessions[len(r.Sessions)-1]
	session.Waves, r.wasCalledOff = record.Waves, false
	r.partialApply = PartialApply{Began: record.Time, Pace: session.Pace, subjects: r.Plan.SubjectsOfWaves(record.Waves)}
	r.deferWaves(slices.DeleteFunc(slices.Clone(r.deferredWaves), func(wave string) bool { return slices.Contains(record.Waves, wave) }))
	for _, item := range r.Plan.Items() {
		t := r.tracks[item.Subject]
		if r.partialApply.Leaves(item.Subject) || t.Phase.Open() {
			continue
		}
		t.Covered, t.applied = false, record.Time
		if t.Queued && item.Action.Moves() && t.Outcome != Moved {
			t.Outcome, t.Direction, t.Findings, t.Excused = "", Forward, nil, false
		}
	}
}

// appliedSince reports whether an item's wave has been applied since another run was last rolled back.
func (r *Run) appliedSince(subject string, rolledBack *Run) bool {
	for _, session := range slices.Backward(rolledBack.Sessions) {
		if session.Direction == Back {
			return r.Track(subject).applied.After(session.Began)
		}
	}
	return false
}

// Deferred reports whether an item belongs to a wave that has not been applied, and is untouched.
func (r *Run) Deferred(subject string) bool {
	return r.deferred[subject] && r.tracks[subject].Phase == Waiting && !r.tracks[subject].Changed
}

// DeferredStarts gives the room that the deferred VMs will need.
func (r *Run) DeferredStarts() []fleet.LaterStart {
	laterStarts := r.Plan.DeferredStarts(r.Deferred)
	for i := range laterStarts {
		laterStarts[i].Run = r.ID
	}
	return laterStarts
}

// DeferredWaves lists, in order, the waves that have not been applied. A run that has been rolled back has none to come.
func (r *Run) DeferredWaves() []string {
	if len(r.deferredWaves) == 0 || r.wasCalledOff || r.CalledOff() {
		return nil
	}
	return r.deferredWaves
}

// WavesNotInForce lists, in order, the waves that have not been applied, or that a rollback has covered since.
func (r *Run) WavesNotInForce() []string {
	covered, uncovered := map[string]bool{}, map[string]bool{}
	for i := range r.Plan.Instances {
		if e := &r.Plan.Instances[i]; r.tracks[e.String()].Covered {
			covered[e.Wave] = true
		} else {
			uncovered[e.Wave] = true
		}
	}
	return slices.DeleteFunc(r.Plan.Waves(), func(wave string) bool {
		rolledBack := covered[wave] && !uncovered[wave]
		return !rolledBack && !slices.Contains(r.deferredWaves, wave)
	})
}

// CalledOff reports whether rollbacks have covered all that was applied, and have left nothing to finish.
func (r *Run) CalledOff() bool {
	notInForce := len(r.WavesNotInForce())
	return notInForce > len(r.deferredWaves) && notInForce == len(r.Plan.Waves()) && !r.AwaitsRollback() && r.openAttempts() == 0
}
