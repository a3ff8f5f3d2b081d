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

// LoadAll replays every run, oldest first.
func (s Store) LoadAll(ctx context.Context) ([]Listed, error) {
	return s.loadUnless(ctx, func(*Summary) bool { return false })
}

// LoadUndone is LoadAll without the runs that are known to have nothing left to do.
func (s Store) LoadUndone(ctx context.Context) ([]Listed, error) {
	return s.loadUnless(ctx, func(summary *Summary) bool { return summary.Done })
}

func (s Store) headsUnless(ctx context.Context, unwanted func(*Summary) bool) ([]Head, error) {
	heads, err := s.Heads(ctx)
	return slices.DeleteFunc(heads, func(head Head) bool {
		end, _ := head.end()
		return end.Summary != nil && unwanted(end.Summary)
	}), err
}

func (s Store) loadUnless(ctx context.Context, unwanted func(*Summary) bool) (runs []Listed, err error) {
	heads, err := s.headsUnless(ctx, unwanted)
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
	return runs, err
}

// LatestOf gives the id of the latest run of a plan; "" if there is none.
func (s Store) LatestOf(ctx context.Context, digest string) (string, error) {
	heads, err := s.headsUnless(ctx, func(summary *Summary) bool { return summary.Digest != digest })
	for _, head := range slices.Backward(heads) {
		if end, _ := head.end(); end.Summary != nil {
			return head.ID, nil
		}
		switch run, _, err := s.replay(ctx, head.ID); {
		case run.Plan != nil && run.Plan.Digest == digest:
			return head.ID, nil
		case errors.Is(err, ErrUnavailable):
			return "", err
		}
	}
	return "", err
}
