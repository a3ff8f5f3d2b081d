package bucket

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/poll"
	"github.com/soletenant/soletenant/pkg/internal/google/gcs"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// lease is the hold on a chain. One goroutine writes its segments, each with all the lines then waiting, and
// with none if it is only time to show that the holder lives. It keeps trying for as long as the lease is open.
type lease struct {
	chain  chain
	writer string
	// afterSegment is told of each segment but the first, and of when the one before was created. Its error stands for good.
	afterSegment func(ctx context.Context, stored segment, content []byte, previous time.Time) error

	stop    context.CancelFunc
	workers sync.WaitGroup
	// nudge has the writing goroutine look whether a segment is due.
	nudge chan struct{}

	mu      sync.Mutex
	last    segment
	waiting []byte
	// appended counts the lines, demanded those that someone waits for, and stored those that are durable.
	appended, demanded, stored int
	// confirmed is when the write of the last segment began, and writingSince when the present one did.
	confirmed, writingSince time.Time
	// contestedUntil is when the lease of a holder from whom the run was taken would have lapsed.
	contestedUntil time.Time
	pauses         pauseWatch
	// cancelAttempt ends the request that is under way, so that it is sent again.
	cancelAttempt func()
	closing       bool
	// trouble is why the latest attempt failed, and objection is afterSegment's error.
	trouble, objection error
	takenOver          *journal.TakenOverError
	whenTakenOver      func(error)
	// changed is closed, and replaced, whenever a wait may be over.
	changed chan struct{}
}

// take writes a chain's next segment, or fails with errTaken. The lease is not renewed until keep is called.
func (c chain) take(ctx context.Context, number int64, content []byte) (*lease, error) {
	l := &lease{
		chain: c, writer: rand.Text(), nudge: make(chan struct{}, 1), changed: make(chan struct{}),
		confirmed: time.Now(), pauses: newPauseWatch(), cancelAttempt: func() {}, whenTakenOver: func(error) {},
		afterSegment: func(context.Context, segment, []byte, time.Time) error { return nil },
	}
	created, err := c.bucket.create(ctx, l.segmentWrite(number, content, false))
	l.last = segment{number, created}
	return l, err
}

func (l *lease) segmentWrite(number int64, content []byte, releases bool) *write {
	metadata := map[string]string{writerKey: l.writer, processKey: l.chain.bucket.process, holderKey: l.chain.bucket.Holder}
	if releases {
		metadata[releasedKey] = "true"
	}
	if releases && time.Now().Before(l.contestedUntil) {
		metadata[contestedKey] = "true"
	}
	return &write{name: l.chain.name(number), contentType: "application/x-ndjson", metadata: metadata, content: content}
}

// keep holds the lease until it is released or abandoned, whatever becomes of the context.
func (l *lease) keep(ctx context.Context) {
	ctx, l.stop = context.WithCancel(context.WithoutCancel(ctx))
	l.workers.Go(func() { l.writeLinks(ctx) })
	l.workers.Go(func() {
		for poll.Sleep(ctx, tick) == nil {
			l.mu.Lock()
			l.noticePause()
			l.demand(l.appended)
			l.mu.Unlock()
		}
	})
}

// abandon writes no more, and leaves the lease to lapse.
func (l *lease) abandon() {
	l.stop()
	l.workers.Wait()
}

// demand asks for so many lines to be stored. It and the next two need the mutex.
func (l *lease) demand(lines int) {
	l.demanded = max(l.demanded, lines)
	select {
	case l.nudge <- struct{}{}:
	default:
	}
}

// noticePause gives up a request from before a pause, whose connection may be dead by now.
func (l *lease) noticePause() {
	if l.pauses.look() {
		l.cancelAttempt()
	}
}

// stands reports whether the last segment still shows that nobody else can have the chain, short of a take-over.
func (l *lease) stands() bool {
	return !l.confirmed.Before(l.pauses.woke) && time.Since(l.confirmed) < leaseLasts/2
}

func (l *lease) writeLinks(ctx context.Context) {
	// VMs move in step, so a moment's wait lets one object serve many.
	const gatherFor = 5 * time.Millisecond
	for {
		select {
		case <-l.nudge:
		case <-ctx.Done():
			return
		}
		if l.segmentIsDue() && poll.Sleep(ctx, gatherFor) == nil && !l.writeLink(ctx) {
			return
		}
	}
}

func (l *lease) segmentIsDue() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.demanded > l.stored || l.closing || !l.stands() || time.Since(l.confirmed) >= renewAfter
}

// writeLink reports whether the lease goes on.
func (l *lease) writeLink(ctx context.Context) bool {
	l.mu.Lock()
	previous, lines, releases, began := l.last, l.appended, l.closing, time.Now()
	w := l.segmentWrite(previous.number+1, l.waiting, releases)
	l.waiting, l.writingSince = nil, began
	l.mu.Unlock()

	object, err := l.retryUntilWritten(ctx, w)
	if errors.Is(err, errTaken) {
		l.yield(ctx, w.name)
	}
	if err != nil {
		return false
	}
	l.chain.bucket.noteAnswered()
	stored := segment{previous.number + 1, object}
	objection := l.afterSegment(ctx, stored, w.content, previous.Created)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.last, l.stored, l.confirmed, l.writingSince = stored, lines, began, time.Time{}
	l.last.Metadata, l.objection = w.metadata, cmp.Or(l.objection, objection)
	l.announceChange()
	return !releases
}

// retryUntilWritten makes attempts until the object exists, whoever wrote it, or the lease is abandoned.
func (l *lease) retryUntilWritten(ctx context.Context, w *write) (gcs.Object, error) {
	for try := range poll.Tries(ctx, retries) {
		limited, cancel := context.WithTimeout(ctx, attemptLimit(try, len(w.content)))
		l.mu.Lock()
		l.cancelAttempt = cancel
		l.mu.Unlock()
		object, err := l.chain.bucket.attempt(limited, w)
		cancel()
		l.mu.Lock()
		l.trouble = err
		l.mu.Unlock()
		if err == nil || errors.Is(err, errTaken) {
			return object, err
		}
	}
	return gcs.Object{}, ctx.Err()
}

// yield gives way to whoever wrote an object.
func (l *lease) yield(ctx context.Context, name string) {
	// The name is only for the message, and nothing may be sent meanwhile by one who tires of waiting.
	l.mu.Lock()
	l.takenOver = &journal.TakenOverError{By: holderOf(gcs.Object{})}
	l.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, attemptLimit(1, 0))
	defer cancel()
	theirs, _ := l.chain.bucket.Client.Describe(ctx, name)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.takenOver = &journal.TakenOverError{By: holderOf(theirs)}
	l.whenTakenOver(l.takenOver)
	l.announceChange()
}

func (l *lease) announceChange() {
	close(l.changed)
	l.changed = make(chan struct{})
}

// WhenTakenOver calls at once if the chain is lost already.
func (l *lease) WhenTakenOver(react func(error)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.whenTakenOver = react
	if l.takenOver != nil {
		react(l.takenOver)
	}
}

func (l *lease) contestFor(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.contestedUntil = time.Now().Add(d)
}

func (l *lease) ContestedUntil() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.contestedUntil
}

// Append keeps a line until it is stored, however long the bucket fails.
func (l *lease) Append(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting, l.appended = append(l.waiting, line...), l.appended+1
	return nil
}

// Sync counts its patience from when the bucket stopped answering, so that a second wait does not add to the first.
func (l *lease) Sync(ctx context.Context, patience time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	needed := l.appended
	deadline := earlier(l.chain.bucket.failingSince(time.Now()), l.writingSince).Add(patience)
	err := l.await(ctx, needed, deadline, func() bool { return l.stored >= needed && l.stands() })
	return cmp.Or(err, l.objection)
}

// release stores the rest in a last segment, which frees the chain.
func (l *lease) release(ctx context.Context) error {
	defer l.abandon()
	l.mu.Lock()
	defer l.mu.Unlock()
	began := time.Now()
	if l.chain.bucket.hurried {
		began = l.chain.bucket.failingSince(began)
	}
	l.closing = true
	if l.trouble != nil {
		l.cancelAttempt()
	}
	deadline := began.Add(journal.LongestWait + transferTime(len(l.waiting)))
	return l.await(ctx, l.appended, deadline, func() bool { return l.last.released() })
}

var errNoAnswer = &fleet.CallError{Class: fleet.NoAnswer, Message: "it did not answer in time"}

// await needs the mutex, and lets go of it while it waits.
func (l *lease) await(ctx context.Context, lines int, deadline time.Time, done func() bool) error {
	for {
		l.noticePause()
		// Time that passed during a pause says nothing about the bucket, which may have news of a take-over.
		left := max(time.Until(deadline), l.pauses.leftSinceWaking(journal.LongestWait))
		switch {
		case l.takenOver != nil:
			return l.takenOver
		case done():
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case left <= 0:
			l.demand(lines)
			l.chain.bucket.noteUnanswered(l.writingSince)
			return l.chain.bucket.explain(cmp.Or[error](l.trouble, errNoAnswer))
		}
		l.demand(lines)
		changed, timer := l.changed, time.NewTimer(left)
		l.mu.Unlock()
		select {
		case <-changed:
		case <-timer.C:
		case <-ctx.Done():
		}
		timer.Stop()
		l.mu.Lock()
	}
}
