package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// Store reads and writes the runs of one backend.
type Store struct{ Backend }

// Resolve turns "latest" into an id, and refuses an id that no run has.
func (s Store) Resolve(ctx context.Context, name string) (string, error) {
	ids, err := s.List(ctx)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", fleet.BadInput("there are no runs in %s. If the run used another folder, pass --state-dir.", s)
	case name == "latest":
		return ids[len(ids)-1], nil
	case !slices.Contains(ids, name):
		return "", fleet.BadInput("there is no run %q in %s.%s `soletenant status` lists the runs.", name, s, text.Suggest(name, ids))
	}
	return name, nil
}

// Load replays a run without taking it.
func (s Store) Load(ctx context.Context, id string) (*Run, error) {
	// Asked first, so that a run that ends meanwhile is not taken for a dead one.
	held, err := s.Held(ctx, id)
	if err != nil {
		return nil, err
	}
	run, _, err := s.replay(ctx, id)
	if err != nil {
		return nil, err
	}
	run.Live = held
	return run, nil
}

func (s Store) replay(ctx context.Context, id string) (*Run, int64, error) {
	source, err := s.Read(ctx, id)
	if err != nil {
		return &Run{}, 0, err
	}
	defer func() { _ = source.Close() }()
	return replay(s.Where(id), source)
}

// newID sorts by time, to the microsecond.
func newID(now time.Time) string {
	fraction := strconv.FormatInt(int64(now.Nanosecond()/1000), 36)
	return now.UTC().Format("20060102-150405-") + strings.Repeat("0", 4-len(fraction)) + fraction
}

// Start makes a new run. The caller excludes others, so that no two get one id.
func (s Store) Start(ctx context.Context, p *plan.Plan) (*Writer, error) {
	ids, err := s.List(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	first := Record{Seq: 1, Time: now.UTC(), Kind: Opened, SchemaVersion: Version, Plan: p}
	for slices.Contains(ids, newID(now)) {
		now = now.Add(time.Microsecond)
	}
	first.RunID = newID(now)
	line, err := encode(first)
	if err != nil {
		return nil, err
	}
	log, err := s.Create(ctx, first.RunID, line)
	if err != nil {
		return nil, err
	}
	w := &Writer{log: log, run: &Run{}, synced: first.Seq}
	w.run.apply(first)
	return w, nil
}

// Open takes a run, to append to it. A journal that cannot be written to still
// opens, with Err set, so that VMs that are down can be brought up.
func (s Store) Open(ctx context.Context, id string) (*Writer, error) {
	log, err := s.Take(ctx, id)
	if errors.Is(err, ErrHeld) {
		return nil, s.lockedError(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	run, length, err := s.replay(ctx, id)
	if err != nil {
		return nil, errors.Join(err, log.Close(ctx))
	}
	w := &Writer{log: log, run: run, synced: run.seq}
	w.fail(log.Continue(ctx, length))
	if run.cut {
		// Now that the run is held again, others would take the dead command's claims for live ones.
		w.Append(Record{Kind: Ended})
	}
	return w, nil
}

// Preview is Open for a dry run: it neither takes the run nor writes to it.
func (s Store) Preview(ctx context.Context, id string) (*Writer, error) {
	run, err := s.Load(ctx, id)
	if err != nil {
		return nil, err
	}
	if run.Live {
		return nil, s.lockedError(ctx, id)
	}
	run.endSession()
	return &Writer{log: noLog{}, run: run, synced: run.seq}, nil
}

// noLog is the log of a run that is only looked at.
type noLog struct{}

func (noLog) Continue(context.Context, int64) error { return errors.ErrUnsupported }
func (noLog) Append([]byte) error                   { return errors.ErrUnsupported }
func (noLog) Sync(context.Context) error            { return errors.ErrUnsupported }
func (noLog) Close(context.Context) error           { return nil }

func (s Store) lockedError(ctx context.Context, id string) error {
	return fmt.Errorf("run %s is locked by %s. Wait for it to end; `soletenant status %[1]s` shows how far it is", id, s.holder(ctx, id))
}

func (s Store) holder(ctx context.Context, id string) string {
	run, _, err := s.replay(ctx, id)
	if err != nil || len(run.Sessions) == 0 || !run.cut {
		return "another process"
	}
	session := run.Session()
	return fmt.Sprintf("`soletenant %s` (pid %d on %s, since %s)", session.Command, session.PID, session.Host, session.Began.Format(time.RFC3339))
}

// Listed is a run of a store, or why its journal could not be read.
type Listed struct {
	ID  string
	Run *Run
	Err error
}

// LoadAll replays every run, oldest first.
func (s Store) LoadAll(ctx context.Context) ([]Listed, error) {
	ids, err := s.List(ctx)
	listed := make([]Listed, len(ids))
	for i, id := range ids {
		listed[i].ID = id
		listed[i].Run, listed[i].Err = s.Load(ctx, id)
	}
	return listed, err
}
