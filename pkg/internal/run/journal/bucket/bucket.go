// Package bucket keeps journals in Cloud Storage. It never overwrites or deletes an object.
//
// A journal is a chain of numbered objects, each created only if its name is free. Whoever
// wrote the last one holds the run, until that object is too old or says that it is released.
// To take a run is to write the next number, which makes the former holder's next write fail.
//
//	PREFIX/runs/RUN/0000000001.jsonl      the chain
//	PREFIX/packs/RUN/0000000100.jsonl.gz  copies of each hundred, to read them at once
//	PREFIX/index/RUN/0000000001           a mark where a command began or ended, to list all runs at once
//	PREFIX/lock/9999999998                a chain with no content, counted downwards
package bucket

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Config says where the journals are, and who is asking.
type Config struct {
	Location Location
	Client   *gcs.Client
	// Holder describes this process to whoever finds a run held.
	Holder string
	// TakeOver takes a run from its holder, alive or not.
	TakeOver bool
	// Notice is told of long waits.
	Notice func(message string)
}

// Bucket is a journal.Backend.
type Bucket struct {
	*shared
	hurried bool
}

// shared is what a Bucket has in common with its hurried copy.
type shared struct {
	Config
	// process tells this process's objects from those of any other.
	process string

	mu sync.Mutex
	// unansweredSince is zero unless the latest call to end got no answer.
	unansweredSince time.Time
	// predecessor is the process from which this one has taken a run.
	predecessor string
	// ends has how each journal ended when it was last read.
	ends map[string]journalEnd
}

// New makes no call.
func New(config Config) Bucket {
	return Bucket{shared: &shared{Config: config, process: rand.Text(), ends: map[string]journalEnd{}}}
}

func (b Bucket) String() string { return b.Location.String() }

// Where is the folder of a run's chain.
func (b Bucket) Where(id string) string { return "gs://" + b.Location.Bucket + "/" + b.run(id).prefix }

// Urgent gives up sooner on a bucket that fails.
func (b Bucket) Urgent() journal.Backend { return b.isUrgent() }

func (b Bucket) isUrgent() Bucket { return Bucket{shared: b.shared, hurried: true} }

// Held goes by the age of the run's last object.
func (b Bucket) Held(ctx context.Context, id string) (bool, error) {
	last, err := b.lastOfRun(ctx, id)
	return last.held(), err
}

// AwaitFree waits until the run's lease lapses, or is renewed.
func (b Bucket) AwaitFree(ctx context.Context, id string) error {
	_, err := b.awaitFree(ctx, id)
	return err
}

// awaitFree gives the segment after which the run may be taken.
func (b Bucket) awaitFree(ctx context.Context, id string) (segment, error) {
	// A write that was on its way when its process died may still land for this long.
	const lateWrites = 2 * time.Second
	last, err := b.lastOfRun(ctx, id)
	if err != nil || !last.held() || b.TakeOver {
		return last, err
	}
	b.Notice(fmt.Sprintf("run %s is held by %s. Waiting up to %s to see whether that is still alive; "+
		"`resume` and `rollback` with --take-over do not wait", id, last.holder(), leaseLasts))
	began, unchangedSince := time.Now(), time.Now()
	for range poll.Tries(ctx, poll.Schedule{First: 500 * time.Millisecond, Longest: 500 * time.Millisecond}) {
		segments, err := b.run(id).segments(ctx, last.number, toTheEnd)
		if err != nil {
			return segment{}, err
		}
		latest := lastOf(segments)
		renewed := latest.number > last.number
		switch {
		case !latest.held(), !renewed && time.Since(unchangedSince) > leaseLasts:
			return latest, nil
		case renewed && time.Since(began) > lateWrites:
			return segment{}, &journal.HeldError{Holder: latest.holder()}
		case renewed:
			last, unchangedSince = latest, time.Now()
		}
	}
	return segment{}, ctx.Err()
}

// Create lists a run only once it has its first line.
func (b Bucket) Create(ctx context.Context, id string, firstLine []byte) (journal.Log, error) {
	l, err := b.begin(ctx, id, 1, firstLine)
	if errors.Is(err, errTaken) {
		return nil, fmt.Errorf("%s exists already. Try again", b.Where(id))
	}
	if err != nil {
		return nil, err
	}
	// A caller that may not read would find out only when it came to resume.
	err = b.call(ctx, 0, func(ctx context.Context) error {
		_, err := b.Client.Describe(ctx, b.run(id).name(1))
		return err
	})
	if err != nil {
		l.abandon()
		return nil, err
	}
	return l.announce(ctx, 1)
}

// Take writes the next object of a run's chain.
func (b Bucket) Take(ctx context.Context, id string) (journal.Log, error) {
	// A busy holder has written more by the time that a listing arrives. Trying one number after another catches up with it.
	const longestChase = 25
	tries := int64(1)
	if b.TakeOver {
		tries = longestChase
	}
	for range poll.Tries(ctx, poll.Schedule{First: 50 * time.Millisecond, Longest: time.Second, Within: time.Minute}) {
		last, err := b.awaitFree(ctx, id)
		if err != nil {
			return nil, err
		}
		if last.number == 0 {
			return nil, fmt.Errorf("%s: %w", b.Where(id), fs.ErrNotExist)
		}
		for number := last.number + 1; number <= last.number+tries; number++ {
			switch l, err := b.begin(ctx, id, number, nil); {
			case err == nil:
				b.succeed(last)
				contested := last.contestedFor()
				if number > last.number+1 {
					// The holder has only just written.
					contested = leaseLasts
				}
				l.contestFor(contested)
				return l.announce(ctx, number)
			case !errors.Is(err, errTaken):
				return nil, err
			}
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, fmt.Errorf("the holder of run %s writes faster than this machine can follow. Try from one that is nearer to the bucket", id)
}

// succeed notes whose run this process has taken.
func (b Bucket) succeed(former segment) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.predecessor = former.Metadata[processKey]
}

func (b Bucket) hasSucceeded(former segment) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.predecessor != "" && b.predecessor == former.Metadata[processKey]
}
