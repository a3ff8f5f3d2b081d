package journal

import (
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// This file says how far a run's rollbacks reach, and which command finishes them.

// AwaitsRollback reports whether a rollback has been begun and not finished.
func (r *Run) AwaitsRollback() bool {
	for _, t := range r.tracks {
		if t.AwaitsRollback() {
			return true
		}
	}
	return false
}

// KeepsDeferredWaves reports whether a rollback deletes nodes, but none that a deferred wave needs.
// Only a rollback of the whole run calls those waves off.
func (r *Run) KeepsDeferredWaves(rollback Session) bool {
	isNarrowed := rollback.Only != nil || rollback.Waves != nil
	return rollback.DeletesNodes && isNarrowed && len(r.DeferredWaves()) > 0
}

// rollbackScope gives what --only has to name for an unfinished rollback to go no further
// than it was asked to, unless it was asked for everything.
func (r *Run) rollbackScope() (names []string, partial bool) {
	items := slices.DeleteFunc(r.Plan.Items(), func(item plan.Item) bool { return item.Kind == plan.KindNodeGroup })
	// Where only nodes are left to delete, the VMs that have been put back already keep the command as narrow as it was.
	onlyNodes := !slices.ContainsFunc(items, func(item plan.Item) bool { return r.tracks[item.Subject].AwaitsRollback() })
	partial = r.KeepsDeferredWaves(r.latestRollback())
	namesakes := map[string]int{}
	for _, item := range items {
		track := r.tracks[item.Subject]
		namesakes[item.Name]++
		partial = partial || !track.Covered && !r.Deferred(item.Subject)
	}
	for _, item := range items {
		switch track := r.tracks[item.Subject]; {
		case !partial || !track.Covered || !track.AwaitsRollback() && !onlyNodes:
		case namesakes[item.Name] > 1:
			names = append(names, "projects/"+item.Project+"/zones/"+item.Location+"/instances/"+item.Name)
		default:
			names = append(names, item.Name)
		}
	}
	return names, partial
}

// RollbackArguments are those of the command that finishes an unfinished rollback.
func (r *Run) RollbackArguments() []string {
	arguments := append([]string{"rollback", r.ID}, r.narrowingFlag()...)
	if r.latestRollback().DeletesNodes {
		arguments = append(arguments, "--delete-nodes")
	}
	return arguments
}

// narrowingFlag gives the --wave or --only of that command, if it needs one.
func (r *Run) narrowingFlag() []string {
	only, partial := r.rollbackScope()
	if !partial {
		return nil
	}
	if waves := r.wavesRollingBack(); waves != nil {
		return listFlag("--wave", waves)
	}
	if only != nil {
		return listFlag("--only", only)
	}
	// It named only deferred VMs, so it has covered none, and is repeated as it was given.
	latest := r.latestRollback()
	if latest.Only != nil {
		return listFlag("--only", latest.Only)
	}
	return listFlag("--wave", latest.Waves)
}

// listFlag is nil for an empty list.
func listFlag(flag string, values []string) []string {
	if len(values) == 0 {
		return nil
	}
	return []string{flag, strings.Join(values, ",")}
}

// latestRollback is the zero Session if there has been none.
func (r *Run) latestRollback() Session {
	for _, session := range slices.Backward(r.Sessions) {
		if session.Direction == Back {
			return session
		}
	}
	return Session{}
}

// wavesRollingBack lists the waves of an unfinished rollback, if it was asked for each of them whole.
func (r *Run) wavesRollingBack() (waves []string) {
	notInForce := r.WavesNotInForce()
	for i := range r.Plan.Instances {
		e := &r.Plan.Instances[i]
		switch {
		case !r.tracks[e.String()].AwaitsRollback() || slices.Contains(waves, e.Wave):
		case e.Wave == "" || !slices.Contains(notInForce, e.Wave):
			return nil
		default:
			waves = append(waves, e.Wave)
		}
	}
	return waves
}
