package journal

import (
	"context"
	"errors"
	"io"
	"time"
)

// Backend keeps the journals of the runs that know of each other. It deals in
// lines of bytes, and knows nothing of what they say.
type Backend interface {
	// String names the place, for messages.
	String() string
	// Where names one run's journal, for messages.
	Where(id string) string
	// Urgent is the same backend for use while a VM is down. Its calls, together, wait LongestWait for a place that fails.
	Urgent() Backend

	// List gives the ids of the runs, in order. A folder that does not exist yet has none.
	List(ctx context.Context) ([]string, error)
	// Heads is List with what can be known of each run without reading it.
	Heads(ctx context.Context) ([]Head, error)
	// Read gives a whole journal. The error is fs.ErrNotExist if there is none.
	Read(ctx context.Context, id string) (io.ReadCloser, error)
	// Held reports whether some process has the run's Log, or has died too recently to tell.
	Held(ctx context.Context, id string) (bool, error)
	// AwaitFree waits for as long as it takes to tell. The error is a *HeldError if Take would be refused.
	AwaitFree(ctx context.Context, id string) error

	// Exclude keeps out everyone else who calls it, until release is called or the
	// process dies. If release fails, someone else may have got in meanwhile.
	Exclude(ctx context.Context) (release func() error, err error)
	// Create makes a journal that is never seen without its first line.
	Create(ctx context.Context, id string, firstLine []byte) (Log, error)
	// Take gives the Log of a run that exists. The error is a *HeldError if someone else has it.
	Take(ctx context.Context, id string) (Log, error)
}

// Head is the little that says whether a run has to be read.
type Head struct {
	ID string
	// Held is also set where that could not be found out.
	Held bool
	// LastLine is the journal's, if the run is not held. It may be missing, and is cut if longer than LongestLastLine.
	LastLine []byte
}

// LongestLastLine is in bytes.
const LongestLastLine = 6 << 10

// How long a journal that does not answer is waited for.
const (
	// LongestWait is for a VM that is down, over all its steps.
	LongestWait = 4500 * time.Millisecond
	// UsualWait is for anything else.
	UsualWait = 15 * time.Second
)

// HeldError means that another process has a run's Log.
type HeldError struct {
	// Holder is empty if the backend does not know who.
	Holder string
}

func (e *HeldError) Error() string { return "the run is held" }

// TakenOverError means that another process has taken the Log away. Whatever is left to do is that one's.
type TakenOverError struct{ By string }

func (e *TakenOverError) Error() string { return "the run was taken over by " + e.By }

var (
	// ErrUnavailable means that the place could not be used, so that nothing is known of what it holds.
	ErrUnavailable = errors.New("the journals cannot be reached")
	// ErrLapsed means that the Log still works, but that others may have taken its holder for dead, and its claims for void.
	ErrLapsed = errors.New("this process was paused or cut off for so long that another run may have claimed its VMs")
)

// Log is the sole right to add to one journal. It is safe for concurrent use.
type Log interface {
	// Continue drops whatever follows the given length, or fails. A taken Log needs it, after a Read, before anything is added.
	Continue(ctx context.Context, length int64) error
	// Append adds a line, which need not be durable until Sync.
	Append(line []byte) error
	// Sync returns once all that was appended before it is durable, and the right still stands.
	// It gives up on a place that has not answered for as long as patience.
	Sync(ctx context.Context, patience time.Duration) error
	// WhenTakenOver has a function called, with a *TakenOverError, as soon as the right is found to be lost.
	WhenTakenOver(react func(error))
	// ContestedUntil is how long calls of a former holder, who may be alive, can still arrive. It is past if none can.
	ContestedUntil() time.Time
	// Close makes the rest durable, and gives up the right.
	Close(ctx context.Context) error
}
