package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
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
		return "", diag.BadInput("there are no runs in %s. If the run was kept elsewhere, pass --state-dir.", s)
	case name == "latest" && len(ids) == 1:
		return ids[0], nil
	case name == "latest":
		return s.latest(ctx)
	case !slices.Contains(ids, name):
		return "", diag.BadInput("there is no run %q in %s.%s `soletenant status` lists the runs.", name, s, text.Suggest(name, ids))
	}
	return name, nil
}

// latest passes over the runs that found nothing to do, unless all did. One that set out to change something counts
// even if it did not get to: rolling that back must not undo the run before it.
func (s Store) latest(ctx context.Context) (string, error) {
	heads, err := s.Heads(ctx)
	if err != nil || len(heads) == 0 {
		return "", cmp.Or(err, diag.BadInput("there are no runs in %s.", s))
	}
	for _, head := range slices.Backward(heads) {
		if end, _ := head.end(); end.Summary != nil && end.Summary.HadWork {
			return head.ID, nil
		}
		// Whoever opens a run that cannot be read is told why.
		if run, _, err := s.replay(ctx, head.ID); err != nil || run.hadWork() {
			return head.ID, nil
		}
	}
	return heads[len(heads)-1].ID, nil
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

const idLayout = "20060102-150405-"

// newID sorts by time, to the microsecond.
func newID(now time.Time) string {
	fraction := strconv.FormatInt(int64(now.Nanosecond()/1000), 36)
	return now.UTC().Format(idLayout) + strings.Repeat("0", 4-len(fraction)) + fraction
}

// idAfter gives an id that is new, and that sorts last even if the latest run's machine has a clock that is ahead of ours.
func idAfter(ids []string, now time.Time) string {
	const mostSkew = 24 * time.Hour
	if len(ids) > 0 && newID(now) <= ids[len(ids)-1] {
		latest := ids[len(ids)-1]
		second, err := time.Parse(idLayout, latest[:min(len(latest), len(idLayout))])
		if ahead := second.Sub(now); err == nil && ahead < mostSkew {
			micros, _ := strconv.ParseInt(latest[len(idLayout):], 36, 64)
			now = second.Add(min(time.Duration(micros+1)*time.Microsecond, time.Second))
		}
	}
	for slices.Contains(ids, newID(now)) {
		now = now.Add(time.Microsecond)
	}
	return newID(now)
}

// Start makes a new run. The caller excludes others, so that no two get one id.
func (s Store) Start(ctx context.Context, p *plan.Plan, deferredWaves []string) (*Writer, error) {
	ids, err := s.List(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	first := Record{Seq: 1, Time: now.UTC(), Kind: Opened, SchemaVersion: Version, Plan: p, Waves: deferredWaves, RunID: idAfter(ids, now)}
	line, err := encode(first)
	if err != nil {
		return nil, err
	}
	log, err := s.Create(ctx, first.RunID, line)
	if err != nil {
		return nil, err
	}
	w := &Writer{log: log, run: &Run{}}
	w.run.apply(first)
	return w, nil
}

// Open takes a run, to append to it. A journal that cannot be written to still
// opens, with Err set, so that VMs that are down can be brought up.
func (s Store) Open(ctx context.Context, id string) (*Writer, error) {
	log, err := s.Take(ctx, id)
	if errors.Is(err, ErrUnavailable) && fleet.ClassOf(err) != fleet.Forbidden {
		log, err = s.logForRescue(ctx, id, err)
	}
	if err != nil {
		return nil, s.explainHeld(ctx, id, err)
	}
	run, length, err := s.replay(ctx, id)
	if err != nil {
		_ = log.Close(ctx)
		return nil, err
	}
	w := &Writer{log: log, run: run}
	w.breakOff(log.Continue(ctx, length))
	if run.cut {
		// Now that the run is held again, others would take the dead command's claims for live ones.
		w.Append(Record{Kind: Ended})
	}
	return w, nil
}

// logForRescue stands in for a log that could not be taken, if the run can still be read, is dead, and has left an attempt open.
func (s Store) logForRescue(ctx context.Context, id string, failure error) (Log, error) {
	if run, err := s.Load(ctx, id); err != nil || run.Live || run.openAttempts() == 0 {
		return nil, failure
	}
	return noLog{failure}, nil
}

// Preview is Open for a dry run: it neither takes the run nor writes to it.
func (s Store) Preview(ctx context.Context, id string) (*Writer, error) {
	if err := s.AwaitFree(ctx, id); err != nil {
		return nil, s.explainHeld(ctx, id, err)
	}
	run, _, err := s.replay(ctx, id)
	if err != nil {
		return nil, err
	}
	run.endSession()
	return &Writer{log: noLog{errors.ErrUnsupported}, run: run}, nil
}

// noLog is the log of a run that is not written to.
type noLog struct{ why error }

func (l noLog) Continue(context.Context, int64) error     { return l.why }
func (l noLog) Append([]byte) error                       { return l.why }
func (l noLog) Sync(context.Context, time.Duration) error { return l.why }
func (noLog) WhenTakenOver(func(error))                   {}
func (noLog) ContestedUntil() time.Time                   { return time.Time{} }
func (noLog) Close(context.Context) error                 { return nil }

// explainHeld names the holder, if that is what an error is about.
func (s Store) explainHeld(ctx context.Context, id string, err error) error {
	const locked = "run %s is locked by %s. Wait for it to end; %s shows how far it is"
	status := diag.Ours("status", id)
	switch held, isHeld := errors.AsType[*HeldError](err); {
	case !isHeld:
		return err
	case held.Holder == "":
		return diag.Errorf(locked, id, s.holder(ctx, id), status)
	default:
		return diag.Errorf(locked+". If it has to end now, give `resume` or `rollback` the flag --take-over", id, held.Holder, status)
	}
}

func (s Store) holder(ctx context.Context, id string) string {
	run, _, err := s.replay(ctx, id)
	if err != nil || len(run.Sessions) == 0 || !run.cut {
		return "another process"
	}
	session := run.Session()
	return fmt.Sprintf("`soletenant %s` (pid %d on %s, since %s)", session.Command, session.PID, session.Host, session.Began.Format(time.RFC3339))
}
