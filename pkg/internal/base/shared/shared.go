// Package shared lets one read serve many who wait for it.
package shared

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Reads lets one read serve all who asked before it began. The zero value is ready for use.
type Reads[Key comparable, Value any] struct {
	mu       sync.Mutex
	readings map[Key]*reading[Value]
	// tickets orders the requests and the reads.
	tickets int
}

type reading[Value any] struct {
	// turn is held while the reading is made or looked at.
	turn  *semaphore.Weighted
	value Value
	// covers is the latest ticket that was given out before the value was read.
	covers int
}

// Read returns the key's value: one read after this call began if fresh is set, and otherwise
// any. read gets the value that was read before, if there is one.
func (s *Reads[Key, Value]) Read(
	ctx context.Context, key Key, fresh bool, read func(previous Value) (Value, error),
) (Value, error) {
	return s.ReadUnless(ctx, key, func(Value) bool { return !fresh }, read)
}

// ReadUnless returns the key's latest value if that serves, and otherwise one that was read after this call began.
func (s *Reads[Key, Value]) ReadUnless(
	ctx context.Context, key Key, serves func(Value) bool, read func(previous Value) (Value, error),
) (none Value, err error) {
	r, ticket := s.ask(key)
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer r.turn.Release(1)
	if r.covers >= ticket || r.covers > 0 && serves(r.value) {
		return r.value, nil
	}
	_, covers := s.ask(key)
	value, err := read(r.value)
	if err != nil {
		return none, err
	}
	r.value, r.covers = value, covers
	return value, nil
}

func (s *Reads[Key, Value]) ask(key Key) (r *reading[Value], ticket int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readings == nil {
		s.readings = map[Key]*reading[Value]{}
	}
	if s.readings[key] == nil {
		s.readings[key] = &reading[Value]{turn: semaphore.NewWeighted(1)}
	}
	s.tickets++
	return s.readings[key], s.tickets
}
