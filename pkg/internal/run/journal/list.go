package journal

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"slices"
	"sync"
)

// This file looks through a store's runs.

// Listed is a run of a store, or why its journal could not be read.
type Listed struct {
	ID  string
	Run *Run
	Err error
}

// replayEach yields the runs in order, each as far as it could be read. It reads several at once, since a bucket is far away.
func (s Store) replayEach(ctx context.Context, heads []Head) iter.Seq2[Head, Listed] {
	const atOnce = 8
	return func(yield func(Head, Listed) bool) {
		for batch := range slices.Chunk(heads, atOnce) {
			listed := make([]Listed, len(batch))
			var all sync.WaitGroup
			for i, head := range batch {
				all.Go(func() {
					run, _, err := s.replay(ctx, head.ID)
					run.Live = head.Held
					listed[i] = Listed{ID: head.ID, Run: run, Err: err}
				})
			}
			all.Wait()
			for i, head := range batch {
				if !yield(head, listed[i]) {
					return
				}
			}
		}
	}
}

// LoadLatest replays so many of the latest runs, oldest first, and any other that may have left a VM in mid-move.
func (s Store) LoadLatest(ctx context.Context, count int) ([]Listed, error) {
	heads, err := s.Heads(ctx)
	if err != nil {
		return nil, err
	}
	first := max(0, len(heads)-count)
	return s.loadEach(ctx, slices.Concat(slices.DeleteFunc(slices.Clone(heads[:first]), Head.settled), heads[first:]))
}

// LoadUndone replays the runs, oldest first, apart from those that are known to have nothing left to do.
func (s Store) LoadUndone(ctx context.Context) ([]Listed, error) {
	heads, err := s.headsUnless(ctx, func(summary *Summary) bool { return summary.Done })
	if err != nil {
		return nil, err
	}
	return s.loadEach(ctx, heads)
}

func (s Store) headsUnless(ctx context.Context, unwanted func(*Summary) bool) ([]Head, error) {
	heads, err := s.Heads(ctx)
	return slices.DeleteFunc(heads, func(head Head) bool {
		end, _ := head.end()
		return end.Summary != nil && unwanted(end.Summary)
	}), err
}

func (s Store) loadEach(ctx context.Context, heads []Head) (runs []Listed, err error) {
	for _, listed := range s.replayEach(ctx, heads) {
		switch {
		case errors.Is(listed.Err, ErrUnavailable):
			return nil, listed.Err
		case errors.Is(listed.Err, fs.ErrNotExist):
		case listed.Err != nil:
			runs = append(runs, Listed{ID: listed.ID, Err: listed.Err})
		default:
			runs = append(runs, listed)
		}
	}
	return runs, nil
}

// RunsOf yields the ids of a plan's runs, latest first. It ends at the first error.
func (s Store) RunsOf(ctx context.Context, digest string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		heads, err := s.headsUnless(ctx, func(summary *Summary) bool { return summary.Digest != digest })
		if err != nil {
			yield("", err)
			return
		}
		for _, head := range slices.Backward(heads) {
			isOfPlan, err := s.isOfPlan(ctx, head, digest)
			if err != nil {
				yield(head.ID, err)
				return
			}
			if isOfPlan && !yield(head.ID, nil) {
				return
			}
		}
	}
}

// isOfPlan reads the run unless its summary has told.
func (s Store) isOfPlan(ctx context.Context, head Head, digest string) (bool, error) {
	if end, _ := head.end(); end.Summary != nil {
		return true, nil
	}
	run, _, err := s.replay(ctx, head.ID)
	if errors.Is(err, ErrUnavailable) {
		return false, err
	}
	return run.Plan != nil && run.Plan.Digest == digest, nil
}

// LatestOf gives the id of the latest run of a plan; "" if there is none.
func (s Store) LatestOf(ctx context.Context, digest string) (string, error) {
	for id, err := range s.RunsOf(ctx, digest) {
		return id, err
	}
	return "", nil
}
