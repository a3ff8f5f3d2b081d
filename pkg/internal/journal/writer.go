package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// Writer appends to one run's journal. It is safe for concurrent use.
//
// Once a write fails nothing more is written, so the damage stays a torn last
// line. The run's state is still kept in memory, so that VMs that are down can
// be brought up and reported.
type Writer struct {
	// Observe is told of each record, with its subject's state after it.
	Observe func(Record, Track)

	log Log

	mu  sync.Mutex
	run *Run
	err error

	// syncing lets one sync cover all who were waiting for it.
	syncing sync.Mutex
	synced  int
}

// Append adds a record without waiting for it to be durable.
func (w *Writer) Append(record Record) {
	w.mu.Lock()
	record.Seq, record.Time = w.run.seq+1, time.Now().UTC()
	switch record.Kind {
	case Invoked:
		record.SchemaVersion = Version
	case Ended:
		record.Stranded = w.run.openAttempts()
	}
	if w.err == nil {
		line, err := encode(record)
		if err == nil {
			err = w.log.Append(line)
		}
		w.fail(err)
	}
	w.run.apply(record)
	track := w.run.Track(record.Subject)
	w.mu.Unlock()
	if w.Observe != nil {
		w.Observe(record, track)
	}
}

func (w *Writer) fail(err error) {
	if err != nil && w.err == nil {
		w.err = fmt.Errorf("cannot write the journal: %w", err)
	}
}

// Sync returns once all that was appended before it is durable.
func (w *Writer) Sync(ctx context.Context) error {
	needed, _ := w.progress()
	w.syncing.Lock()
	defer w.syncing.Unlock()
	written, err := w.progress()
	if err != nil || w.synced >= needed {
		return err
	}
	err = w.log.Sync(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
	w.synced = written
	return w.err
}

func (w *Writer) progress() (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.run.seq, w.err
}

// Err is the first failure to write, if there was one.
func (w *Writer) Err() error {
	_, err := w.progress()
	return err
}

// Track returns a copy of a subject's history.
func (w *Writer) Track(subject string) Track {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.run.Track(subject)
}

// Holds reports whether the current command has claimed the subject.
func (w *Writer) Holds(subject string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.run.claims != nil && w.run.claims.Hold(subject)
}

// Run is the run's state. Only its ID, Plan and Began may be read while others append.
func (w *Writer) Run() *Run { return w.run }

// Close releases the run.
func (w *Writer) Close(ctx context.Context) error {
	return errors.Join(w.Sync(ctx), w.log.Close(ctx))
}
