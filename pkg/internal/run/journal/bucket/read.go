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

	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

const callsAtOnce = 64

// outline lists a run's packs, and its links from the last pack's on.
func (b Bucket) outline(ctx context.Context, id string) (packs, latest []link, err error) {
	if packs, err = b.packs(id).links(ctx, 1, toTheEnd); err != nil {
		return nil, nil, err
	}
	latest, err = b.run(id).links(ctx, lastOf(packs).number, toTheEnd)
	return packs, latest, err
}

func (b Bucket) lastOfRun(ctx context.Context, id string) (link, error) {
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
	reading := reading{bucket: b, id: id, packs: packs, latest: latest, turns: make(chan struct{}, callsAtOnce)}
	blocks := make([][]byte, (lastOf(latest).number+linksPerPack-1)/linksPerPack)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for i := range blocks {
		group.Go(func() (err error) {
			first := int64(i)*linksPerPack + 1
			blocks[i], err = reading.block(ctx, first, min(first+linksPerPack-1, lastOf(latest).number))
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
	packs, latest []link
	// turns limits the downloads that are under way.
	turns chan struct{}
}

// block gives the content of the links that one pack holds, or would hold.
func (r reading) block(ctx context.Context, first, last int64) (content []byte, err error) {
	if at := slices.IndexFunc(r.packs, func(pack link) bool { return pack.number == first+linksPerPack-1 }); at >= 0 {
		pack, err := r.download(ctx, r.packs[at].Object)
		if errors.Is(err, journal.ErrUnavailable) {
			return nil, err
		}
		// A pack is only a copy, so a damaged one loses nothing.
		if content, err := unpacked(pack); err == nil {
			return content, nil
		}
	}
	links := slices.DeleteFunc(slices.Clone(r.latest), func(l link) bool { return l.number < first || l.number > last })
	if first < lastOf(r.packs).number {
		if links, err = r.bucket.run(r.id).links(ctx, first, last); err != nil {
			return nil, err
		}
	}
	for number := first; number <= last; number++ {
		if at := int(number - first); at >= len(links) || links[at].number != number {
			return nil, r.missing(r.bucket.run(r.id).name(number))
		}
	}
	parts := make([][]byte, len(links))
	group, ctx := errgroup.WithContext(ctx)
	for i, link := range links {
		if link.Size > 0 {
			group.Go(func() (err error) {
				parts[i], err = r.download(ctx, link.Object)
				return err
			})
		}
	}
	err = group.Wait()
	return slices.Concat(parts...), err
}

func (r reading) download(ctx context.Context, object gcs.Object) (content []byte, err error) {
	r.turns <- struct{}{}
	defer func() { <-r.turns }()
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
