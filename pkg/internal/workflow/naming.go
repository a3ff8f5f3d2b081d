package workflow

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file finds the run that the user means. A plan that has been applied again has several.

// RunName is how the user has named a run. The zero value names none.
type RunName struct {
	// Typed is an id, "latest", or the name of a plan's file.
	Typed string
	// Digest is set for a plan.
	Digest string
}

// namedRun is the run that a command is for.
type namedRun struct {
	store journal.Store
	id    string
	// others are the plan's other runs in which the command has something to do as well.
	others []runOfPlan
	// beforeTakeOver is the run as it was read for --take-over; nil without that.
	beforeTakeOver *journal.Run
}

// runOfPlan is one of several runs of a plan.
type runOfPlan struct {
	*journal.Run
	isLatest bool
	// takenUp has the items that a later run of the plan has answered for since.
	takenUp map[string]bool
}

func (r runOfPlan) has(wanted func(plan.Item, journal.Track) bool) bool {
	return slices.ContainsFunc(r.Plan.Items(), func(item plan.Item) bool {
		return !r.takenUp[item.Subject] && wanted(item, r.Track(item.Subject))
	})
}

// concern reports whether a command has anything to do in a run that has nothing in mid-move.
type concern func(runOfPlan) bool

// onlyLooks is the concern of a command that changes nothing.
func onlyLooks(runOfPlan) bool { return false }

func (w *Workflow) resolve(ctx context.Context, name RunName, concerns concern) (namedRun, error) {
	store, err := w.store(ctx)
	if err != nil {
		return namedRun{}, err
	}
	if name.Digest == "" {
		id, err := store.Resolve(ctx, name.Typed)
		return namedRun{store: store, id: id}, err
	}
	var ids []string
	for id, err := range store.RunsOf(ctx, name.Digest) {
		if err != nil {
			return namedRun{}, err
		}
		ids = append(ids, id)
	}
	switch len(ids) {
	case 0:
		return namedRun{}, diag.BadInput("there is no run of %s (%s) in %s. If it was applied with another --state-dir, pass that.",
			name.Typed, name.Digest, store)
	case 1:
		return namedRun{store: store, id: ids[0]}, nil
	}
	named, err := chooseAmong(ctx, store, ids, concerns)
	if err == nil {
		w.User.Notef("%s has %d runs (%s). This is about %s.", name.Typed, len(ids), text.List(ids, 5), named.id)
	}
	return named, err
}

// chooseAmong takes the latest run with something in mid-move, else the latest that concerns the command, else the one last worked on.
func chooseAmong(ctx context.Context, store journal.Store, latestFirst []string, concerns concern) (namedRun, error) {
	var urgent, others []runOfPlan
	var lastWorkedOn *journal.Run
	takenUp := map[string]bool{}
	for i, id := range latestFirst {
		loaded, err := store.Load(ctx, id)
		run := runOfPlan{loaded, i == 0, maps.Clone(takenUp)}
		switch {
		case errors.Is(err, journal.ErrUnavailable), err != nil && run.isLatest:
			return namedRun{}, err
		case err != nil:
			continue
		case run.Live, run.has(func(_ plan.Item, track journal.Track) bool { return track.Midway() }):
			urgent = append(urgent, run)
		case concerns(run):
			others = append(others, run)
		}
		if run.isLatest || loaded.Latest.After(lastWorkedOn.Latest) {
			lastWorkedOn = loaded
		}
		for _, item := range loaded.Plan.Items() {
			// Each run has its own nodes.
			track := loaded.Track(item.Subject)
			if item.Kind != plan.KindNodeGroup && (track.Changed || track.Outcome == journal.RolledBack) {
				takenUp[item.Subject] = true
			}
		}
	}
	if concerned := slices.Concat(urgent, others); len(concerned) > 0 {
		return namedRun{store: store, id: concerned[0].ID, others: concerned[1:]}, nil
	}
	return namedRun{store: store, id: lastWorkedOn.ID}, nil
}
