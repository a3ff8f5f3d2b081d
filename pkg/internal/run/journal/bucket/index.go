package bucket

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// The index has a mark for each segment at which a command took a run or released it. One
// listing of it tells which runs there are, and how those that nobody holds have ended.

const lastLineKey = "last-line"

func (b Bucket) indexPrefix() string { return b.Location.Prefix + "index/" }

func (b Bucket) marks(id string) chain { return chain{bucket: b, prefix: b.indexPrefix() + id + "/"} }

func endMark(lastLine []byte) map[string]string {
	metadata := map[string]string{releasedKey: "true"}
	if len(lastLine) > 0 && len(lastLine) <= journal.LongestLastLine {
		metadata[lastLineKey] = strings.TrimSuffix(string(lastLine), "\n")
	}
	return metadata
}

func (b Bucket) mark(ctx context.Context, id string, number int64, metadata map[string]string) error {
	_, err := b.create(ctx, &write{name: b.marks(id).name(number), contentType: "text/plain", metadata: metadata})
	// Only the writer of that segment makes its mark.
	if errors.Is(err, errTaken) {
		return nil
	}
	return err
}

// latestMarks gives the ids of the runs in order, and the latest mark of each.
func (b Bucket) latestMarks(ctx context.Context) (ids []string, latest map[string]segment, err error) {
	objects, err := b.listAll(ctx, b.indexPrefix())
	latest = map[string]segment{}
	for _, object := range objects {
		id, _, _ := strings.Cut(strings.TrimPrefix(object.Name, b.indexPrefix()), "/")
		number := b.marks(id).number(object.Name)
		if number == 0 {
			continue
		}
		if _, known := latest[id]; !known {
			ids = append(ids, id)
		}
		latest[id] = segment{number, object}
	}
	return ids, latest, err
}

// List gives the ids of the runs, oldest first.
func (b Bucket) List(ctx context.Context) ([]string, error) {
	ids, _, err := b.latestMarks(ctx)
	return ids, err
}

// Heads makes further calls only for the runs that have not been released.
func (b Bucket) Heads(ctx context.Context) ([]journal.Head, error) {
	ids, latest, err := b.latestMarks(ctx)
	if err != nil {
		return nil, err
	}
	heads := make([]journal.Head, len(ids))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(callsAtOnce)
	for i, id := range ids {
		heads[i].ID = id
		if line := latest[id].Metadata[lastLineKey]; line != "" {
			heads[i].LastLine = []byte(line + "\n")
		}
		if !latest[id].released() {
			group.Go(func() (err error) {
				heads[i].Held, err = b.Held(ctx, id)
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return heads, nil
}
