package folder

import (
	"context"
	"errors"
	"io"
	"os"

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
type log struct {
	folder Folder
	path   string
	lock   *flock.Flock
	file   File
}

func (l *log) Continue(_ context.Context, length int64) (err error) {
	if err := os.Truncate(l.path, length); err != nil {
		return err
	}
	l.file, err = l.folder.openFile(l.path, 0)
	return err
}

func (l *log) Append(line []byte) error {
	_, err := l.file.Write(line)
	return err
}

func (l *log) Sync(context.Context) error { return l.file.Sync() }

func (l *log) Close(context.Context) (err error) {
	if l.file != nil {
		err = l.file.Close()
	}
	return errors.Join(err, l.lock.Close())
}
