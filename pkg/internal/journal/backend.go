package journal

import (
	"context"
	"errors"
	"io"
)

// Backend keeps the journals of the runs that know of each other. It deals in
// lines of bytes, and knows nothing of what they say.
type Backend interface {
	// String names the place, for messages.
	String() string
	// Where names one run's journal, for messages.
	Where(id string) string

	// List gives the ids of the runs, in order. A place that does not exist yet has none.
	List(ctx context.Context) ([]string, error)
	// Read gives a whole journal. The error is fs.ErrNotExist if there is none.
	Read(ctx context.Context, id string) (io.ReadCloser, error)
	// LastLine gives at least the end of a journal's last line, and all of it if it is short.
	LastLine(ctx context.Context, id string) ([]byte, error)
	// Held reports whether some process has the run's Log.
	Held(ctx context.Context, id string) (bool, error)

	// Exclude keeps out everyone else who calls it, until release is called or the process dies.
	Exclude(ctx context.Context) (release func(), err error)
	// Create makes a journal that is never seen without its first line.
	Create(ctx context.Context, id string, firstLine []byte) (Log, error)
	// Take gives the Log of a run that exists. The error is ErrHeld if someone else has it.
	Take(ctx context.Context, id string) (Log, error)
}

// ErrHeld means that another process has a run's Log.
var ErrHeld = errors.New("the run is held")

// Log is the sole right to add to one journal.
type Log interface {
	// Continue drops whatever follows the given length. A taken Log needs it before anything is added.
	Continue(ctx context.Context, length int64) error
	// Append adds a line, which need not be durable until Sync. The two may be called at the same time.
	Append(line []byte) error
	Sync(ctx context.Context) error
	// Close gives up the right.
	Close(ctx context.Context) error
}
