// Package folder keeps journals in a local folder, one file for each run. Its
// locks are the system's, which releases them when their process dies, so none goes stale.
package folder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Folder is a journal.Backend.
type Folder struct {
	Dir string
	// Wrap, if set, stands between each log and its file.
	Wrap func(*os.File) File
}

const extension = ".jsonl"

func (f Folder) runsDir() string           { return filepath.Join(f.Dir, "runs") }
func (f Folder) lockPath(id string) string { return filepath.Join(f.runsDir(), id+".lock") }

func (f Folder) String() string { return f.Dir }

// Where is the path of a run's journal.
func (f Folder) Where(id string) string { return filepath.Join(f.runsDir(), id+extension) }

// List gives the ids of the runs, oldest first.
func (f Folder) List(context.Context) ([]string, error) {
	files, err := os.ReadDir(f.runsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var ids []string
	for _, file := range files {
		if id, isJournal := strings.CutSuffix(file.Name(), extension); isJournal {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Read opens a journal.
func (f Folder) Read(_ context.Context, id string) (io.ReadCloser, error) {
	return os.Open(f.Where(id))
}

// Urgent is the folder itself: a disk cannot be given up on.
func (f Folder) Urgent() journal.Backend { return f }

// Heads reads only the lock and the end of each journal.
func (f Folder) Heads(ctx context.Context) ([]journal.Head, error) {
	ids, err := f.List(ctx)
	heads := make([]journal.Head, len(ids))
	for i, id := range ids {
		held, lockErr := f.Held(ctx, id)
		heads[i] = journal.Head{ID: id, Held: held || lockErr != nil}
		// Without its last line the run is read whole, which says what is wrong.
		heads[i].LastLine, _ = f.lastLine(id)
	}
	return heads, err
}

func (f Folder) lastLine(id string) ([]byte, error) {
	file, err := os.Open(f.Where(id))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return nil, err
	}
	tail := make([]byte, min(info.Size(), journal.LongestLastLine))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return nil, err
	}
	return tail[bytes.LastIndexByte(tail[:len(tail)-1], '\n')+1:], nil
}

// Held tests a run's lock. A journal that was copied without its lock is not held.
func (f Folder) Held(_ context.Context, id string) (bool, error) {
	lock := flock.New(f.lockPath(id), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

// AwaitFree need not wait, since a lock ends with its process.
func (f Folder) AwaitFree(ctx context.Context, id string) error {
	held, err := f.Held(ctx, id)
	if held && err == nil {
		return errHeld
	}
	return err
}

var errHeld = &journal.HeldError{}

func acquire(ctx context.Context, path string, patience time.Duration) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	lock := flock.New(path, flock.SetPermissions(0o600))
	switch _, err := lock.TryLockContext(ctx, 10*time.Millisecond); {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, errHeld
	case errors.Is(err, context.Canceled):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("cannot lock the journal: %w. Name a writable folder with --state-dir", err)
	}
	return lock, nil
}

// Exclude locks the whole folder, which it makes if need be.
func (f Folder) Exclude(ctx context.Context) (release func() error, err error) {
	if err := os.MkdirAll(f.runsDir(), 0o700); err != nil {
		return nil, fmt.Errorf("cannot write the journal: %w. Name a writable folder with --state-dir", err)
	}
	lock, err := acquire(ctx, filepath.Join(f.Dir, "lock"), time.Minute)
	if errors.Is(err, errHeld) {
		return nil, fmt.Errorf("another soletenant keeps %s locked. End it if it hangs, and try again", f.Dir)
	}
	if err != nil {
		return nil, err
	}
	return lock.Close, nil
}

// Take locks a run.
func (f Folder) Take(ctx context.Context, id string) (journal.Log, error) {
	l, err := f.take(ctx, id)
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (f Folder) take(ctx context.Context, id string) (*log, error) {
	// Held has the lock for an instant, so one refusal proves nothing.
	lock, err := acquire(ctx, f.lockPath(id), 300*time.Millisecond)
	if err != nil {
		return nil, err
	}
	return &log{folder: f, path: f.Where(id), lock: lock}, nil
}

// Create gives a journal its name only once it holds the first line.
func (f Folder) Create(ctx context.Context, id string, firstLine []byte) (journal.Log, error) {
	l, err := f.take(ctx, id)
	if err != nil {
		return nil, err
	}
	draft := l.path + ".new"
	err = f.writeDraft(draft, firstLine)
	if err == nil {
		err = os.Rename(draft, l.path)
	}
	if err == nil {
		err = l.Continue(ctx, int64(len(firstLine)))
	}
	if err != nil {
		_ = l.Close(ctx)
		for _, path := range []string{draft, l.path, f.lockPath(id)} {
			_ = os.Remove(path)
		}
		return nil, fmt.Errorf("cannot write the journal: %w. Free some space, or name another folder with --state-dir", err)
	}
	syncDir(f.runsDir())
	syncDir(f.Dir)
	return l, nil
}

func (f Folder) writeDraft(path string, content []byte) error {
	file, err := f.openFile(path, os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// syncDir makes a new name durable. Not every system can, so failure is no error.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
