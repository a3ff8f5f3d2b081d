package workflow

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file takes a command's claims, and with the first of them begins its session.

func (s *sequence) query(includesEnded bool) journal.Query {
	query := journal.Query{Endpoint: s.cloud.Endpoint, About: s.plan, IncludeEnded: includesEnded, Pins: true, Recovers: s.recovers}
	if s.writer != nil {
		query.Own = s.writer.Run()
	}
	return query
}

// historyForRun reads as far back as the borrowed settings need.
func (s *sequence) historyForRun(ctx context.Context, store journal.Store) *journal.History {
	return store.History(ctx, s.query(len(s.plan.Resources()) > 0))
}

// claim takes all the claims at once, or none. Of two runs that race, exactly one gets them.
func (s *sequence) claim(ctx context.Context, claims journal.Claims) error {
	store, err := s.store(ctx)
	if err != nil {
		return err
	}
	release, err := store.Exclude(ctx)
	if err != nil {
		return err
	}
	defer s.release(release)
	history := s.historyForRun(ctx, store)
	if err := history.Grant(claims); err != nil {
		return err
	}
	if err := s.hold(ctx, store, history, claims); err != nil {
		return err
	}
	if s.partialApply != nil {
		s.writer.Append(journal.Record{Kind: journal.Applied, Waves: s.partialApply.waves})
	}
	// A failure is the writer's to remember: it ends the run before the first stop.
	_ = s.writer.Sync(ctx)
	return nil
}

// claimForRescue takes whatever is free. A VM needs no claim to be started, so a
// store that cannot be locked holds a run that exists back only for a moment.
func (s *sequence) claimForRescue(ctx context.Context, items []plan.Item) error {
	store, err := s.store(ctx)
	if err != nil {
		return err
	}
	if s.writer != nil {
		store.Backend = store.Urgent()
	}
	lockCtx, cancel := context.WithTimeout(ctx, journal.LongestWait)
	defer cancel()
	release, lockErr := store.Exclude(lockCtx)
	if lockErr != nil && s.writer == nil {
		return lockErr
	}
	if lockErr == nil {
		defer s.release(release)
	}
	history := s.historyForRun(ctx, store)
	history.Blind = cmp.Or(history.Blind, lockErr)
	for i, item := range items {
		// A rollback may stop a VM that the run moved while it was stopped.
		if s.writer != nil && item.Kind == plan.KindVM {
			items[i].Action = s.writer.Track(item.Subject).Attempt.Action
		}
	}
	if err := s.hold(ctx, store, history, history.Free(journal.ClaimsOf(s.plan, items))); err != nil {
		return err
	}
	return s.writer.SyncForRescue(ctx, journal.LongestWait)
}

// release ends an exclusion. If others may have got in meanwhile, the claims are not to be relied on.
func (s *sequence) release(release func() error) {
	if err := release(); s.writer != nil {
		s.writer.CountAsFailure(err)
	}
}

// hold puts claims on record. Other runs see them once the caller has synced.
func (s *sequence) hold(ctx context.Context, store journal.Store, history *journal.History, claims journal.Claims) (err error) {
	if s.writer == nil {
		if err := s.checkNoRunHasBegun(ctx, store); err != nil {
			return err
		}
		if s.writer, err = store.Start(ctx, s.plan, s.deferredWaves()); err != nil {
			return err
		}
		s.writer.WhenTakenOver(s.leave)
	}
	record := journal.Record{Kind: journal.Claimed, Claims: &claims}
	if s.engine == nil {
		record.Kind, record.Session = journal.Invoked, s.beginSession()
	}
	s.engine.History = history
	s.engine.FreshHistory = func(ctx context.Context) *journal.History {
		return s.historyForRun(ctx, journal.Store{Backend: s.backend})
	}
	s.writer.Append(record)
	return nil
}

func (s *sequence) beginSession() *journal.Session {
	run, hooks := s.writer.Run(), s.options.Hooks

	s.engine = &engine.Engine{
		Compute: s.cloud.Compute.WithPatience(time.Duration(s.pace.StepTimeout)), Journal: s.writer, Pace: s.pace,
		Guards: s.guards(), HealthTimeout: s.healthTimeout(), Withheld: s.options.withheld(run.Hooks()), RetryFailed: s.retryFailed,
		Interrupted: s.Interrupted, Deadline: s.deadline(), Log: s.User.Log, LogRoutine: s.User.LogRoutine,
		Names: run.Plan.Namer(), Host: s.Host, Granted: s.options.Granted,
	}
	session := journal.Session{
		Command: s.options.Command, Direction: s.direction, Caller: s.cloud.Identity, PID: os.Getpid(),
		Reason: s.options.Reason, Pace: s.pace, Hooks: hooks.Given(), Subjects: s.scope, Host: s.Host.Name,
		DeletesNodes: s.rollback.DeleteNodes, Waves: s.rollback.Waves, Only: s.rollback.Only,
	}
	session.HealthTimeout = plan.Duration(s.engine.HealthTimeout)
	session.WaivesUndos = s.options.NoHooks && run.Hooks().PostMove && hooks.PostMove == ""
	if !s.pace.SkipChecks.LoadBalancer {
		s.engine.Balancers = &s.balancers
	}
	s.writer.Observe = s.User.Watch(run, session, s.engine.Deadline)
	return &session
}
