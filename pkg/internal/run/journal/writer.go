package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// Writer appends to one run's journal. It is safe for concurrent use.
//
// Its first failure stands, so that no further VM is stopped. The run's state is
// still kept in memory, so that VMs that are down can be brought up and reported.
type Writer struct {
	// Observe is told of each record, with its subject's state after it.
	Observe func(Record, Track)

	log       Log
	takenOver atomic.Bool

	mu  sync.Mutex
	run *Run
	err error
	// broken is set once a line has been left out, after which no other may follow.
	broken bool
}

// Append adds a record without waiting for it to be durable.
func (w *Writer) Append(record Record) {
	w.mu.Lock()
	record.Seq, record.Time = w.run.seq+1, time.Now().UTC()
	switch record.Kind {
	case Invoked:
		record.SchemaVersion = Version
	case Ended:
		record.Stranded, record.Summary = w.run.openAttempts(), w.run.summary()
	}
	if !w.broken {
		line, err := encode(record)
		if err == nil {
			err = w.log.Append(line)
		}
		w.breakOff(err)
	}
	w.run.apply(record)
	track := w.run.Track(record.Subject)
	w.mu.Unlock()
	// What a writer that was taken over records on its way out is neither stored nor true.
	if w.Observe != nil && !w.takenOver.Load() {
		w.Observe(record, track)
	}
}

func (w *Writer) breakOff(err error) {
	w.broken = w.broken || err != nil
	w.fail(err)
}

func (w *Writer) fail(err error) {
	if w.err == nil {
		w.err = explained(err)
	}
}

func explained(err error) error {
	if err == nil || IsTakenOver(err) || errors.Is(err, ErrLapsed) {
		return err
	}
	return fmt.Errorf("cannot write the journal: %w", err)
}

// IsTakenOver reports whether an error says that the run has been taken over.
func IsTakenOver(err error) bool {
	_, takenOver := errors.AsType[*TakenOverError](err)
	return takenOver
}

// CountAsFailure counts an error, if there is one, as a failure of the journal.
func (w *Writer) CountAsFailure(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fail(err)
}

// Sync returns nil once all that was appended before it is durable, and at once an earlier failure.
func (w *Writer) Sync(ctx context.Context) error {
	if w.Err() == nil {
		w.CountAsFailure(w.log.Sync(ctx, UsualWait))
	}
	return w.Err()
}

// SyncForRescue is Sync for a step that brings something back into service, and that goes ahead even
// without a journal. It fails only if the run has been taken over, since the step is then the new holder's.
func (w *Writer) SyncForRescue(ctx context.Context, patience time.Duration) error {
	err := w.log.Sync(ctx, patience)
	w.CountAsFailure(err)
	if IsTakenOver(err) {
		return err
	}
	return nil
}

// WhenTakenOver has a function called as soon as the run is found to have been taken over.
func (w *Writer) WhenTakenOver(react func(error)) {
	w.log.WhenTakenOver(func(err error) {
		w.takenOver.Store(true)
		react(err)
	})
}

// ContestedUntil is how long calls of the holder from whom the run was taken over can still arrive.
func (w *Writer) ContestedUntil() time.Time { return w.log.ContestedUntil() }

// Err is the first failure to write, if there was one.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

// Track returns a copy of a subject's history.
func (w *Writer) Track(subject string) Track {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.run.Track(subject)
}

// IsAway reports whether a VM is out, or is yet to have a guard's undo. It costs less than a copy of the track.
func (w *Writer) IsAway(subject string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	t := w.run.tracks[subject]
	return t != nil && (t.IsOut() || t.OwesUndo)
}

// Deferred reports whether an item's wave is yet to be applied.
func (w *Writer) Deferred(subject string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.run.Deferred(subject)
}

// Holds reports whether the current command has claimed the subject.
func (w *Writer) Holds(subject string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.run.claims != nil && w.run.claims.Hold(subject)
}

// Run is the run's state. Only its ID, Plan, Began and PartialApply may be read while others append.
func (w *Writer) Run() *Run { return w.run }

// Close releases the run. It fails only if the journal has been left short of some record.
func (w *Writer) Close(ctx context.Context) error {
	err := w.log.Close(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken && !IsTakenOver(err) {
		return w.err
	}
	return explained(err)
}
