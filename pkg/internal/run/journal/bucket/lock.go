package bucket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// The lock is a chain too. One object that is overwritten could change hands only once a second.
func (b Bucket) lock() chain {
	return chain{bucket: b, prefix: b.Location.Prefix + "lock/", downwards: true}
}

func (b Bucket) lastOfLock(ctx context.Context) (segment, error) {
	lock := b.lock()
	isOurs := func(object gcs.Object) bool { return lock.number(object.Name) > 0 }
	objects, err := b.list(ctx, gcs.Query{Prefix: lock.prefix, OnlyFirst: true}, isOurs)
	for _, object := range objects {
		if isOurs(object) {
			return segment{lock.number(object.Name), object}, nil
		}
	}
	return segment{}, err
}

// Exclude takes the lock once it is free, has lapsed, or is that of a process whose run we have taken.
func (b Bucket) Exclude(ctx context.Context) (release func() error, err error) {
	var last segment
	for range poll.Tries(ctx, poll.Schedule{First: 100 * time.Millisecond, Longest: 500 * time.Millisecond, Within: time.Minute}) {
		if last, err = b.lastOfLock(ctx); err != nil {
			return nil, err
		}
		if last.held() && !b.hasSucceeded(last) {
			continue
		}
		switch held, err := b.lock().take(ctx, last.number+1, nil); {
		case err == nil:
			held.keep(ctx)
			return func() error { return releaseLock(context.WithoutCancel(ctx), held) }, nil
		case !errors.Is(err, errTaken):
			return nil, err
		}
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("%s keeps %s locked. End it if it hangs, and try again", last.holder(), b)
}

// releaseLock succeeds only if its segment follows ours, which proves that nobody has had the lock in between.
func releaseLock(ctx context.Context, held *lease) error {
	err := held.release(ctx)
	if journal.IsTakenOver(err) {
		return journal.ErrLapsed
	}
	return err
}

// checkNoClaimsWereLost looks at the gap between two segments of a run. If the lease may have lapsed in it, others
// have seen no claims. That is harmless only if nobody has held the lock since, without which nobody can claim.
func (b Bucket) checkNoClaimsWereLost(ctx context.Context, previous, renewed time.Time) error {
	const margin = 5 * time.Second
	mayHaveLapsed := previous.Add(leaseLasts - margin)
	if renewed.Before(mayHaveLapsed) {
		return nil
	}
	last, err := b.isUrgent().lastOfLock(ctx)
	if err != nil {
		return err
	}
	if ours := last.Metadata[processKey] == b.process; !ours && last.held() || last.Created.After(mayHaveLapsed) {
		return journal.ErrLapsed
	}
	return nil
}
