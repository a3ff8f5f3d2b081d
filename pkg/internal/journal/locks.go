package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
)

// The system releases these locks when their process dies, so none goes stale.

func (s Store) lockPath(id string) string { return filepath.Join(s.runsDir(), id+".lock") }

var errHeld = errors.New("the lock is held")

func acquire(path string, patience time.Duration) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	lock := flock.New(path, flock.SetPermissions(0o600))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s: %w", path, errHeld)
	} else if err != nil {
		return nil, fmt.Errorf("cannot lock the journal: %w. Name a writable folder with --state-dir", err)
	}
	return lock, nil
}

// lockFolder keeps two runs from checking for overlap at the same moment.
func (s Store) lockFolder() (release func(), err error) {
	lock, err := acquire(filepath.Join(s.Dir, "lock"), time.Minute)
	return func() { _ = lock.Close() }, err
}

func (s Store) lockRun(id string) (*flock.Flock, error) {
	// isLive holds the lock for an instant, so one refusal proves nothing.
	lock, err := acquire(s.lockPath(id), 300*time.Millisecond)
	if !errors.Is(err, errHeld) {
		return lock, err
	}
	holder := "another process"
	if run, _, err := s.replay(id); err == nil && len(run.Sessions) > 0 {
		session := run.Session()
		holder = fmt.Sprintf("`soletenant %s` (pid %d on %s, since %s)", session.Command, session.PID, session.Host, session.Began.Format(time.RFC3339))
	}
	return nil, fmt.Errorf("run %s is locked by %s. Wait for it to end; `soletenant status %[1]s` shows how far it is", id, holder)
}

func (s Store) isLive(id string) bool {
	lock := flock.New(s.lockPath(id), flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// endedCleanly looks only at a journal's last line, to spare replaying it.
func (s Store) endedCleanly(id string) bool {
	file, err := os.Open(s.Path(id))
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return false
	}
	tail := make([]byte, min(info.Size(), 256))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return false
	}
	record, intact := decode(tail[bytes.LastIndexByte(tail[:len(tail)-1], '\n')+1:])
	return intact && record.Kind == Ended && record.Stranded == 0
}

// Claims lists, by subject, what other runs on the endpoint are working on or
// have left in mid-move. A journal that cannot be read claims nothing.
func (s Store) Claims(endpoint, except string) map[string]fleet.Claim {
	claims := map[string]fleet.Claim{}
	ids, _ := s.IDs()
	for _, id := range ids {
		if id == except || !s.isLive(id) && s.endedCleanly(id) {
			continue
		}
		run, err := s.Read(id)
		if err != nil || run.Plan.Endpoint != endpoint {
			continue
		}
		for _, item := range run.Plan.Items() {
			track := run.tracks[item.Subject]
			if run.Live && (item.Action.Moves() || item.Adopted) || track.Open && item.Action != plan.Offline && !claims[item.Subject].Live {
				claims[item.Subject] = fleet.Claim{Run: id, Live: run.Live}
			}
		}
	}
	return claims
}

// RefuseOverlap returns an error if a live run, other than the one named, has any of the subjects.
func (s Store) RefuseOverlap(p *plan.Plan, id string, subjects []string) error {
	claims := s.Claims(p.Endpoint, id)
	for _, item := range p.Items() {
		if claim := claims[item.Subject]; claim.Live && slices.Contains(subjects, item.Subject) {
			return fmt.Errorf("run %s is still going and includes %s. Wait for it to end; `soletenant status %[1]s` shows how far it is", claim.Run, item.Name)
		}
	}
	return nil
}
