package folder

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// File is the part of a file that a log needs.
type File interface {
	io.WriteCloser
	Sync() error
}

func (f Folder) openFile(path string, flags int) (File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if err != nil {
		return nil, err
	}
	if f.Wrap != nil {
		return f.Wrap(file), nil
	}
	return file, nil
}

// log is a locked journal. Its file is open once Continue has succeeded.
// After a failure nothing more is written, so that the damage stays a torn last line.
type log struct {
	folder Folder
	path   string
	lock   *flock.Flock
	file   File

	mu       sync.Mutex
	appended int
	failure  error

	// syncing lets one sync cover all who were waiting for it.
	syncing sync.Mutex
	synced  int
}

func (l *log) Continue(_ context.Context, length int64) error {
	l.failure = os.Truncate(l.path, length)
	if l.failure == nil {
		l.file, l.failure = l.folder.openFile(l.path, 0)
	}
	return l.failure
}

func (l *log) Append(line []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failure == nil {
		_, l.failure = l.file.Write(line)
		l.appended++
	}
	return l.failure
}

func (l *log) progress() (appended int, failure error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.appended, l.failure
}

// Sync takes as long as the disk does, since the system's call cannot be given up.
func (l *log) Sync(context.Context, time.Duration) error {
	needed, _ := l.progress()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	written, err := l.progress()
	if err != nil || l.synced >= needed {
		return err
	}
	err = l.file.Sync()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.synced = written
	if l.failure == nil {
		l.failure = err
	}
	return l.failure
}

// WhenTakenOver has nothing to do: the system gives the lock to nobody else while this process lives.
func (l *log) WhenTakenOver(func(error)) {}

// ContestedUntil is zero, since a lock is free only once its holder has ended.
func (l *log) ContestedUntil() time.Time { return time.Time{} }

func (l *log) Close(ctx context.Context) (err error) {
	if l.file != nil {
		err = errors.Join(l.Sync(ctx, 0), l.file.Close())
	}
	return errors.Join(err, l.lock.Close())
}
