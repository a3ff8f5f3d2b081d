package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/journal/bucket"
	"github.com/soletenant/soletenant/pkg/internal/run/journal/folder"
)

// State says where journals are kept.
type State struct {
	// Dir is a folder, or a gs:// URL. It is empty if there is neither.
	Dir string
	// Command is how the holder of a run in a bucket is named to others.
	Command string
	// TakeOver takes a run in a bucket from its holder at once.
	TakeOver bool
	// WrapFile, if set, stands between a journal in a folder and its file.
	WrapFile func(*os.File) folder.File
}

// InBucket reports whether the journals are not on this machine.
func (s State) InBucket() bool { return bucket.IsURL(s.Dir) }

// Check refuses a URL that does not name a place in a bucket.
func (s State) Check() (err error) {
	if s.InBucket() {
		_, err = bucket.ParseLocation(s.Dir)
	}
	return err
}

// store is asked only by commands that need to know.
func (w *Workflow) store(ctx context.Context) (store journal.Store, err error) {
	if w.backend == nil {
		w.backend, err = w.openBackend(ctx)
	}
	return journal.Store{Backend: w.backend}, err
}

func (w *Workflow) openBackend(ctx context.Context) (journal.Backend, error) {
	if w.State.Dir == "" {
		return nil, errors.New("there is no home folder to keep journals in. Pass --state-dir")
	}
	if !w.State.InBucket() {
		return folder.Folder{Dir: w.State.Dir, Wrap: w.State.WrapFile}, nil
	}
	location, err := bucket.ParseLocation(w.State.Dir)
	if err != nil {
		return nil, err
	}
	c, err := google.Configure(w.Cloud)
	if err != nil {
		return nil, err
	}
	client, err := c.Bucket(ctx, location.Bucket)
	if err != nil {
		return nil, err
	}
	who := "`" + w.State.Command + "`"
	if c.Identity != "" {
		who += " of " + c.Identity
	}
	holder := fmt.Sprintf("%s (pid %d on %s, since %s)",
		who, os.Getpid(), cmp.Or(w.Host.Name, "an unnamed host"), time.Now().UTC().Format(time.RFC3339))
	return bucket.New(bucket.Config{Location: location, Client: client, Holder: holder, TakeOver: w.State.TakeOver, Notice: w.User.Log}), nil
}
