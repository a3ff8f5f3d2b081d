package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

const (
	// leaseLasts is how long a chain's last object holds it, by the server's clock.
	leaseLasts = 20 * time.Second
	// renewAfter leaves time for several renewals to fail.
	renewAfter = 3 * time.Second
)

// The custom metadata of a chain's objects.
const (
	// writerKey is new each time that a chain is taken, so that a retry can recognise its own write.
	writerKey   = "writer"
	processKey  = "process"
	holderKey   = "holder"
	releasedKey = "released"
	// contestedKey marks a release while calls of a former holder could still arrive.
	contestedKey = "contested"
)

// chain is a series of objects, numbered from 1.
type chain struct {
	bucket         Bucket
	prefix, suffix string
	// downwards puts the last object first in a listing.
	downwards bool
}

func (b Bucket) run(id string) chain {
	return chain{bucket: b, prefix: b.Location.Prefix + "runs/" + id + "/", suffix: ".jsonl"}
}

const (
	digits        = 10
	highestNumber = 9_999_999_999
	toTheEnd      = math.MaxInt64
)

// inName turns a number into what stands for it in a name, and back.
func (c chain) inName(number int64) int64 {
	if c.downwards {
		return highestNumber - number
	}
	return number
}

func (c chain) name(number int64) string {
	return fmt.Sprintf("%s%0*d%s", c.prefix, digits, c.inName(number), c.suffix)
}

// number is 0 for an object that someone else has put among ours.
func (c chain) number(name string) int64 {
	written, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(name, c.prefix), c.suffix), 10, 64)
	if number := c.inName(written); err == nil && name == c.name(number) {
		return number
	}
	return 0
}

// segment is one object of a chain. The zero segment comes before the first.
type segment struct {
	number int64
	gcs.Object
}

func (l segment) released() bool { return l.Metadata[releasedKey] != "" }

// held reports whether the segment's writer still has the chain, if this is its last segment.
func (l segment) held() bool { return l.number > 0 && !l.released() && l.Age < leaseLasts }

// contestedFor is how long calls of a former holder can still arrive, if the chain is taken after this segment.
func (l segment) contestedFor() time.Duration {
	if l.released() && l.Metadata[contestedKey] == "" {
		return 0
	}
	return leaseLasts - max(l.Age, 0)
}

func (l segment) holder() string { return holderOf(l.Object) }

func holderOf(object gcs.Object) string {
	return cmp.Or(text.Line(object.Metadata[holderKey]), "another process")
}

func lastOf(segments []segment) segment {
	if len(segments) == 0 {
		return segment{}
	}
	return segments[len(segments)-1]
}

// segments lists a part of a chain that is counted upwards, both ends included.
func (c chain) segments(ctx context.Context, from, to int64) (segments []segment, err error) {
	isPastTheEnd := func(last gcs.Object) bool { return c.number(last.Name) >= to }
	objects, err := c.bucket.list(ctx, gcs.Query{Prefix: c.prefix, From: c.name(from)}, isPastTheEnd)
	for _, object := range objects {
		if number := c.number(object.Name); number >= max(from, 1) && number <= to {
			segments = append(segments, segment{number, object})
		}
	}
	return segments, err
}

// errTaken means that someone else has written an object of that name.
var errTaken = errors.New("the name is taken")

// write is an object that is to be created. Its content never changes from one attempt to the next.
type write struct {
	name, contentType string
	metadata          map[string]string
	content           []byte
	// inDoubt is set once an attempt may have landed unseen.
	inDoubt bool
}

// attempt tries to create the object. Finding it there from an earlier attempt is a success.
// With errTaken comes the other writer's object, if that had to be read.
func (b Bucket) attempt(ctx context.Context, w *write) (gcs.Object, error) {
	created, err := b.Client.Create(ctx, w.name, w.contentType, w.metadata, w.content)
	if fleet.ClassOf(err) != fleet.Stale {
		w.inDoubt = w.inDoubt || err != nil
		return created, err
	}
	if !w.inDoubt {
		return gcs.Object{}, errTaken
	}
	existing, err := b.Client.Describe(ctx, w.name)
	if err == nil && existing.Metadata[writerKey] != w.metadata[writerKey] {
		return existing, errTaken
	}
	return existing, err
}

// create is attempt with its retries.
func (b Bucket) create(ctx context.Context, w *write) (created gcs.Object, err error) {
	err = b.call(ctx, len(w.content), func(ctx context.Context) (err error) {
		created, err = b.attempt(ctx, w)
		return err
	})
	return created, err
}
