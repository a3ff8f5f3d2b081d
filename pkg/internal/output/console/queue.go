package console

import (
	"strings"
	"sync"
	"time"
)

// stallLimit is how long a writer waits for a stream before carrying on without it.
const stallLimit = time.Second

// queue writes to a stream in order, from a goroutine of its own. put normally
// returns once its text is out, so that a line logged before a stop survives a
// kill; behind a stalled reader, such as a pager, text piles up instead.
type queue struct {
	write func(string)

	mu      sync.Mutex
	waiting strings.Builder
	// last is closed once everything that has been put is written.
	last             chan struct{}
	writing, stalled bool
}

func newQueue(write func(string)) *queue {
	q := &queue{write: write, last: make(chan struct{})}
	close(q.last)
	return q
}

func (q *queue) put(s string) {
	if s == "" {
		return
	}
	q.mu.Lock()
	if q.waiting.Len() == 0 {
		q.last = make(chan struct{})
	}
	q.waiting.WriteString(s)
	if !q.writing {
		q.writing = true
		go q.writeAll()
	}
	written, stalled := q.last, q.stalled
	q.mu.Unlock()
	if !stalled {
		q.await(written, stallLimit)
	}
}

// backlog is how many bytes wait for their turn.
func (q *queue) backlog() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.waiting.Len()
}

func (q *queue) writeAll() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.waiting.Len() > 0 {
		batch, written := q.waiting.String(), q.last
		q.waiting.Reset()
		q.mu.Unlock()
		q.write(batch)
		q.mu.Lock()
		close(written)
	}
	q.writing, q.stalled = false, false
}

func (q *queue) await(written <-chan struct{}, limit time.Duration) {
	var expired <-chan time.Time
	if limit > 0 {
		expired = time.After(limit)
	}
	select {
	case <-written:
	case <-expired:
		q.mu.Lock()
		defer q.mu.Unlock()
		q.stalled = true
	}
}

// drain waits for all that has been put; a limit of 0 is none.
func (q *queue) drain(limit time.Duration) {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	q.await(last, limit)
}
