package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

const callsAtOnce = 64

// outline lists a run's packs, and its segments from the last pack's on.
func (b Bucket) outline(ctx context.Context, id string) (packs, latest []segment, err error) {
	if packs, err = b.packs(id).segments(ctx, 1, toTheEnd); err != nil {
		return nil, nil, err
	}
	latest, err = b.run(id).segments(ctx, lastOf(packs).number, toTheEnd)
	return packs, latest, err
}

func (b Bucket) lastOfRun(ctx context.Context, id string) (segment, error) {
	_, latest, err := b.outline(ctx, id)
	return lastOf(latest), err
}

// journalEnd is what a log has to know of the journal that it continues.
type journalEnd struct {
	length   int64
	lastLine []byte
}

func (b Bucket) endOf(id string) journalEnd {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ends[id]
}

// Read downloads a whole journal before it gives any of it, so that a failure is never taken for its end.
func (b Bucket) Read(ctx context.Context, id string) (io.ReadCloser, error) {
	packs, latest, err := b.outline(ctx, id)
	if err != nil {
		return nil, err
	}
	if len(latest) == 0 {
		return nil, fmt.Errorf("%s: %w", b.Where(id), fs.ErrNotExist)
	}
	reading := reading{bucket: b, id: id, packs: packs, latest: latest, turns: semaphore.NewWeighted(callsAtOnce)}
	blocks := make([][]byte, (lastOf(latest).number+segmentsPerPack-1)/segmentsPerPack)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for i := range blocks {
		group.Go(func() (err error) {
			first := int64(i)*segmentsPerPack + 1
			blocks[i], err = reading.block(ctx, first, min(first+segmentsPerPack-1, lastOf(latest).number))
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	content := slices.Concat(blocks...)
	lastLine := content[bytes.LastIndexByte(bytes.TrimSuffix(content, []byte("\n")), '\n')+1:]
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ends[id] = journalEnd{int64(len(content)), slices.Clone(lastLine[:min(len(lastLine), journal.LongestLastLine+1)])}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// reading is one download of a journal.
type reading struct {
	bucket        Bucket
	id            string
	packs, latest []segment
	// turns limits the downloads that are under way.
	turns *semaphore.Weighted
}

// block gives the content of the segments that one pack holds, or would hold.
func (r reading) block(ctx context.Context, first, last int64) (content []byte, err error) {
	if at := slices.IndexFunc(r.packs, func(pack segment) bool { return pack.number == first+segmentsPerPack-1 }); at >= 0 {
		pack, err := r.download(ctx, r.packs[at].Object)
		if errors.Is(err, journal.ErrUnavailable) {
			return nil, err
		}
		// A pack is only a copy, so a damaged one loses nothing.
		if content, err := unpacked(pack); err == nil {
			return content, nil
		}
	}
	segments := slices.DeleteFunc(slices.Clone(r.latest), func(l segment) bool { return l.number < first || l.number > last })
	if first < lastOf(r.packs).number {
		if segments, err = r.bucket.run(r.id).segments(ctx, first, last); err != nil {
			return nil, err
		}
	}
	for number := first; number <= last; number++ {
		if at := int(number - first); at >= len(segments) || segments[at].number != number {
			return nil, r.missing(r.bucket.run(r.id).name(number))
		}
	}
	parts := make([][]byte, len(segments))
	group, ctx := errgroup.WithContext(ctx)
	for i, segment := range segments {
		if segment.Size > 0 {
			group.Go(func() (err error) {
				parts[i], err = r.download(ctx, segment.Object)
				return err
			})
		}
	}
	err = group.Wait()
	return slices.Concat(parts...), err
}

func (r reading) download(ctx context.Context, object gcs.Object) (content []byte, err error) {
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.turns.Release(1)
	err = r.bucket.call(ctx, object.Size, func(ctx context.Context) (err error) {
		content, err = r.bucket.Client.Download(ctx, object.Name)
		return err
	})
	if fleet.ClassOf(err) == fleet.NotFound {
		return nil, r.missing(object.Name)
	}
	return content, err
}

func (r reading) missing(name string) error {
	return fmt.Errorf("the journal %s is damaged: gs://%s/%s has been deleted. "+
		"Restore it, or finish the run with `soletenant apply PLAN --recover`, and --wave if it was applied by waves",
		r.bucket.Where(r.id), r.bucket.Location.Bucket, name)
}
