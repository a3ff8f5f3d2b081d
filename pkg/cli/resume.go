package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/planner"
	"github.com/soletenant/soletenant/pkg/internal/report"
	"github.com/soletenant/soletenant/pkg/internal/survey"
)

type resumeOptions struct {
	run                         runFlags
	retryFailed, allowUnchecked bool
}

func (a *app) resumeCommand() *cobra.Command {
	o := &resumeOptions{}
	command := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Finish a run that was cut short",
		Long: `Finish a run that was cut short. It settles what was in flight, brings up VMs
that are down, then checks and moves those that were skipped. RUN is an id or
"latest"; without one, it is the only unfinished run.`,
		Example: `  soletenant resume
  soletenant resume latest --retry-failed --max-failures 2`,
		Args: takes(0, 1), Annotations: describesResources, ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error { return a.resume(command.Context(), o, args) },
	}
	under(command, "Which VMs", func(flags *pflag.FlagSet) {
		flags.BoolVar(&o.retryFailed, "retry-failed", false, "also those whose move failed and was put back")
	})
	declareAllowUnchecked(command, &o.allowUnchecked)
	o.run.declarePace(command)
	o.run.declareHooks(command, true)
	return command
}

// take locks a run. release frees it unless a session has taken it over.
func (a *app) take(store journal.Store, id string) (writer *journal.Writer, release func(), err error) {
	if writer, err = store.Open(id); err != nil {
		return nil, nil, err
	}
	a.watchOver(writer.Run())
	return writer, func() {
		if a.session == nil {
			_ = writer.Close()
		}
	}, nil
}

// reconnect connects for a session on an existing run, unless another run holds its subjects.
func (a *app) reconnect(ctx context.Context, store journal.Store, run *journal.Run, record journal.Session, kubeContext string) (*cloud, error) {
	if err := store.RefuseOverlap(run.Plan, run.ID, record.Subjects); err != nil {
		return nil, err
	}
	c, err := a.configureFor(run.Plan)
	if err != nil {
		return nil, err
	}
	return c, a.connectFor(ctx, c, run.Plan, record.Pace, kubeContext)
}

func onlyUnfinished(store journal.Store, retryFailed bool) (string, error) {
	ids, err := store.IDs()
	if err != nil {
		return "", err
	}
	var unfinished []string
	for _, id := range ids {
		// A damaged journal may be the unfinished one; opening it says what is wrong.
		if run, err := store.Read(id); err != nil || run.Unfinished(retryFailed) {
			unfinished = append(unfinished, id)
		}
	}
	switch len(unfinished) {
	case 0:
		return "", fleet.BadInput("there is no unfinished run in %s. `soletenant status` lists the runs.", store.Dir)
	case 1:
		return unfinished[0], nil
	}
	return "", fleet.BadInput("several runs are unfinished: %s. Name one.", strings.Join(unfinished, ", "))
}

func (a *app) resume(ctx context.Context, o *resumeOptions, args []string) error {
	store, err := a.store()
	if err != nil {
		return err
	}
	var id string
	if len(args) > 0 {
		id, err = store.Resolve(args[0])
	} else {
		id, err = onlyUnfinished(store, o.retryFailed)
	}
	if err != nil {
		return err
	}
	writer, release, err := a.take(store, id)
	if err != nil {
		return err
	}
	defer release()
	run := writer.Run()
	record := journal.Session{Direction: journal.Forward, Pace: o.run.over(run.Plan.Pace)}
	for _, item := range run.Plan.Items() {
		if run.Resumable(item, o.retryFailed) {
			record.Subjects = append(record.Subjects, item.Subject)
		}
	}
	c, err := a.reconnect(ctx, store, run, record, o.run.kubeContext)
	if err != nil {
		return err
	}
	if run.Plan.Resource() != nil {
		return a.resumeResource(ctx, c, writer, &o.run, record)
	}

	open, waiting := split(run, record.Subjects, func(t journal.Track) bool { return t.Open })
	header := *run.Plan
	header.Pace = record.Pace
	recheck := func(entries []plan.Entry) (*survey.Survey, *plan.Plan, error) {
		look := a.survey(c, id)
		p, err := look.Plan(ctx, planner.Request{Purpose: planner.Recheck, Subjects: again(entries, o.allowUnchecked), ForRun: true, Header: header})
		return look, p, err
	}
	if len(open) == 0 {
		look, p, err := recheck(waiting)
		if err != nil {
			return err
		}
		p.Digest = run.Plan.Digest
		return a.continueRun(ctx, c, look, writer, p, &o.run, record)
	}

	// VMs may be down, so they come before any more reading.
	if err := a.confirm(ctx, c, run.Plan, append([]string{counted(len(open), "in mid-move will be finished or put back")}, consequences(&plan.Plan{Instances: waiting})...)...); err != nil {
		return err
	}
	s := a.begin(c, writer, &o.run, record)
	aim := migrate.Finish
	if o.retryFailed {
		aim = migrate.Retry
	}
	s.engine.Settle(ctx, refsOf(open), aim, survey.New(c.compute).Refresh)
	for _, e := range open {
		if track := run.Track(e.String()); track.Outcome == journal.Skipped && !track.Withdrawn {
			waiting = append(waiting, e)
		}
	}
	if len(waiting) == 0 || a.interrupts.happened() {
		return nil
	}
	look, p, err := recheck(waiting)
	if err == nil {
		s.carryOut(ctx, look, p)
	}
	return err
}

// split divides the subjects' entries into those to settle first and the others.
func split(run *journal.Run, subjects []string, unsettled func(journal.Track) bool) (open, others []plan.Entry) {
	wanted := slices.Sorted(slices.Values(subjects))
	for _, e := range run.Plan.Instances {
		if _, found := slices.BinarySearch(wanted, e.String()); found && unsettled(run.Track(e.String())) {
			open = append(open, e)
		} else if found {
			others = append(others, e)
		}
	}
	return open, others
}

func refsOf(entries []plan.Entry) []fleet.Ref {
	refs := make([]fleet.Ref, len(entries))
	for i := range entries {
		refs[i] = entries[i].Ref
	}
	return refs
}

// continueRun shows a plan for a run in which nothing is in mid-move, asks, and runs it.
func (a *app) continueRun(ctx context.Context, c *cloud, look *survey.Survey, writer *journal.Writer, p *plan.Plan, flags *runFlags, record journal.Session) error {
	if p.Refused() {
		return a.printPlan("Plan", p)
	}
	if p.Count(plan.Restart, plan.Live) > 0 {
		if err := flags.requireHooks(writer.Run().Hooks()); err != nil {
			return err
		}
	}
	if len(p.Items()) > 0 {
		a.show(report.Plan("Plan", p))
	}
	if err := a.confirm(ctx, c, p, consequences(p)...); err != nil {
		return err
	}
	a.begin(c, writer, flags, record).carryOut(ctx, look, p)
	return nil
}
