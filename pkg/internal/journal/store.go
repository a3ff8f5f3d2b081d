package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// Store is a state folder, which has one journal for each run.
type Store struct {
	Dir string
	// Wrap, if set, stands between each Writer and its file.
	Wrap func(*os.File) File
}

const extension = ".jsonl"

func (s Store) runsDir() string { return filepath.Join(s.Dir, "runs") }

// Path is where a run's journal is.
func (s Store) Path(id string) string { return filepath.Join(s.runsDir(), id+extension) }

// IDs lists the runs, oldest first.
func (s Store) IDs() ([]string, error) {
	files, err := os.ReadDir(s.runsDir())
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

// Resolve turns "latest" into an id, and refuses an id that no run has.
func (s Store) Resolve(name string) (string, error) {
	ids, err := s.IDs()
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", fleet.BadInput("there are no runs in %s. If the run used another folder, pass --state-dir.", s.Dir)
	case name == "latest":
		return ids[len(ids)-1], nil
	case !slices.Contains(ids, name):
		return "", fleet.BadInput("there is no run %q in %s.%s `soletenant status` lists the runs.", name, s.Dir, text.Suggest(name, ids))
	}
	return name, nil
}

// Read replays a run without taking it.
func (s Store) Read(id string) (*Run, error) {
	// Asked first, so that a run that ends meanwhile is not taken for a dead one.
	live := s.isLive(id)
	run, _, err := s.replay(id)
	if err == nil {
		run.Live = live
	}
	return run, err
}

func (s Store) replay(id string) (*Run, int64, error) {
	file, err := os.Open(s.Path(id))
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = file.Close() }()
	return replay(s.Path(id), file)
}

// newID sorts by time, to the microsecond.
func newID(now time.Time) string {
	fraction := strconv.FormatInt(int64(now.Nanosecond()/1000), 36)
	return now.UTC().Format("20060102-150405-") + strings.Repeat("0", 4-len(fraction)) + fraction
}

// Create starts a run, unless another that is still going has any of its subjects.
func (s Store) Create(p *plan.Plan) (w *Writer, err error) {
	if err := os.MkdirAll(s.runsDir(), 0o700); err != nil {
		return nil, fmt.Errorf("cannot write the journal: %w. Name a writable folder with --state-dir", err)
	}
	release, err := s.lockFolder()
	if err != nil {
		return nil, err
	}
	defer release()
	if err := s.RefuseOverlap(p, "", p.Moving()); err != nil {
		return nil, err
	}
	ids, err := s.IDs()
	if err != nil {
		return nil, err
	}
	now := time.Now()
	for slices.Contains(ids, newID(now)) {
		now = now.Add(time.Microsecond)
	}
	id := newID(now)
	w = &Writer{run: &Run{}}
	if w.lock, err = s.lockRun(id); err != nil {
		return nil, err
	}
	// The journal gets its name only once it holds the whole plan.
	draft := s.Path(id) + ".new"
	w.openFile(s, draft, os.O_CREATE|os.O_TRUNC)
	w.Append(Record{Kind: Opened, SchemaVersion: plan.SchemaVersion, RunID: id, Plan: p})
	if w.Sync() == nil {
		w.fail(w.file.Close())
		w.file = nil
		w.fail(os.Rename(draft, s.Path(id)))
		w.openFile(s, s.Path(id), 0)
		syncDir(s.runsDir())
		syncDir(s.Dir)
	}
	if err := w.Err(); err != nil {
		_ = w.Close()
		for _, path := range []string{draft, s.Path(id), w.lock.Path()} {
			_ = os.Remove(path)
		}
		return nil, fmt.Errorf("%w. Free some space, or name another folder with --state-dir", err)
	}
	return w, nil
}

func (w *Writer) openFile(s Store, path string, flags int) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|flags, 0o600)
	if w.fail(err); err != nil {
		return
	}
	if w.file = file; s.Wrap != nil {
		w.file = s.Wrap(file)
	}
}

// syncDir makes a new name durable. Not every system can, so failure is no error.
func syncDir(path string) {
	if dir, err := os.Open(path); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}

// Open takes a run, to append to it. A journal that cannot be written to still
// opens, with Err set, so that VMs that are down can be brought up.
func (s Store) Open(id string) (*Writer, error) {
	release, err := s.lockFolder()
	if err != nil {
		return nil, err
	}
	defer release()
	w := &Writer{}
	if w.lock, err = s.lockRun(id); err != nil {
		return nil, err
	}
	var length int64
	if w.run, length, err = s.replay(id); err != nil {
		return nil, cmp.Or(err, w.lock.Close())
	}
	w.synced = w.run.seq
	w.run.dequeue()
	w.fail(os.Truncate(s.Path(id), length))
	w.openFile(s, s.Path(id), 0)
	return w, nil
}
