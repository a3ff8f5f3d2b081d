package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file says how calls are repeated, and what their failures mean.

var retries = poll.Schedule{First: 100 * time.Millisecond, Longest: time.Second}

// transferTime is how long some bytes may take on a slow line.
func transferTime(size int) time.Duration {
	const bytesPerSecond = 128 << 10
	return time.Duration(size) * time.Second / bytesPerSecond
}

// attemptLimit is short at first, so that a request that hangs is sent again while a VM can still wait for it.
func attemptLimit(try, size int) time.Duration {
	return min(time.Duration(try), 5)*2*time.Second + transferTime(size)
}

// mayPass reports whether another attempt could end differently.
func mayPass(err error) bool {
	switch fleet.ClassOf(err) {
	case fleet.NoAnswer, fleet.NotGoogles, fleet.ServerFault, fleet.RateLimited, fleet.Unauthorized:
		return true
	}
	return false
}

// call makes attempts, each of about size bytes, until one is answered or the bucket has failed for too long.
func (b Bucket) call(ctx context.Context, size int, attempt func(context.Context) error) (err error) {
	began, patience := time.Now(), journal.UsualWait+transferTime(size)
	if b.hurried {
		began, patience = b.failingSince(began), journal.LongestWait
	}
	patient, cancel := context.WithDeadline(ctx, began.Add(patience))
	defer cancel()
	for try := range poll.Tries(patient, retries) {
		limited, cancel := context.WithTimeout(patient, attemptLimit(try, size))
		err = attempt(limited)
		cancel()
		if !mayPass(err) {
			b.noteAnswered()
			return b.explain(err)
		}
	}
	b.noteUnanswered(began)
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	return b.explain(err)
}

func (b Bucket) noteAnswered() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unansweredSince = time.Time{}
}

// noteUnanswered keeps the start of an outage, however many later calls run into it.
func (b Bucket) noteUnanswered(since time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unansweredSince = earlier(cmp.Or(since, b.unansweredSince), b.unansweredSince)
}

// failingSince is when the bucket stopped answering, or else the moment given.
func (b Bucket) failingSince(otherwise time.Time) time.Time {
	b.mu.Lock()
	defer b.mu.Unlock()
	return earlier(otherwise, b.unansweredSince)
}

// earlier ignores a second time that is zero.
func earlier(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// unavailableError is a journal.ErrUnavailable that says what to do.
type unavailableError struct {
	message string
	cause   error
}

func (e *unavailableError) Error() string   { return e.message }
func (e *unavailableError) Unwrap() []error { return []error{journal.ErrUnavailable, e.cause} }

// explain leaves alone an error that is not a call's.
func (b Bucket) explain(err error) error {
	var wayOut string
	switch fleet.ClassOf(err) {
	case "":
		return err
	case fleet.NotFound:
		wayOut = ". Check the bucket's name in --state-dir, or create it with `gcloud storage buckets create gs://" + b.Location.Bucket + "`"
	case fleet.Forbidden:
		wayOut = ". The caller needs roles/storage.objectUser on the bucket"
	}
	return &unavailableError{fmt.Sprintf("%s cannot be used: %s%s", b, strings.TrimSuffix(err.Error(), "."), wayOut), err}
}

// list gives the objects of a query, up to the page for which enough is true.
func (b Bucket) list(ctx context.Context, query gcs.Query, enough func(last gcs.Object) bool) (objects []gcs.Object, err error) {
	for token := ""; ; {
		var page []gcs.Object
		var next string
		err := b.call(ctx, 0, func(ctx context.Context) (err error) {
			page, next, err = b.Client.Page(ctx, query, token)
			return err
		})
		if err != nil {
			return nil, err
		}
		objects, token = append(objects, page...), next
		if token == "" || len(page) > 0 && enough(page[len(page)-1]) {
			return objects, nil
		}
	}
}

func (b Bucket) listAll(ctx context.Context, prefix string) ([]gcs.Object, error) {
	return b.list(ctx, gcs.Query{Prefix: prefix}, func(gcs.Object) bool { return false })
}
