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
	"github.com/soletenant/soletenant/pkg/internal/request"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

type rollbackOptions struct {
	want   wantFlags
	run    runFlags
	only   []string
	dryRun bool
}

func (a *app) rollbackCommand() *cobra.Command {
	o := &rollbackOptions{}
	command := &cobra.Command{
		Use:   "rollback RUN",
		Short: "Put back what a run changed",
		Long: `Put back what a run changed, however old or incomplete the run. A rollback is
planned, checked and confirmed like a move, takes the waves in reverse, and
needs its own consent flags. It does not overwrite what someone has changed
since. If it is cut short, run it again.`,
		Example: `  soletenant rollback latest --dry-run
  soletenant rollback 20270105-221500-k3f9 --only sql-1,sql-2`,
		Args: takes(1, 1), Annotations: describesResources, ValidArgsFunction: a.completeRuns,
		RunE: func(command *cobra.Command, args []string) error { return a.rollback(command.Context(), o, args[0]) },
	}
	under(command, "Plan", func(flags *pflag.FlagSet) {
		flags.Var(&flagValue{kind: "VM[,VM...]", set: func(value string) error {
			o.only = append(o.only, strings.Split(value, ",")...)
			return nil
		}}, "only", "put back only these VMs")
		flags.BoolVar(&o.dryRun, "dry-run", false, "only show the plan")
	})
	o.want.declareMethod(command, "restart, live or auto (default: auto for VMs that moved live, else restart)")
	o.want.declareStopConsent(command)
	o.want.declareAllowReplace(command)
	declareAllowUnchecked(command, &o.want.want.AllowUnchecked)
	o.run.declarePace(command)
	o.run.declareHooks(command, true)
	return command
}

// scope lists the subjects that --only names, or all.
func (o *rollbackOptions) scope(run *journal.Run) (subjects []string, err error) {
	items := run.Plan.Items()
	var names []string
	for _, item := range items {
		if names = append(names, item.Name); o.only == nil {
			subjects = append(subjects, item.Subject)
		}
	}
	for _, name := range o.only {
		ref, err := request.ParseRef(name)
		if err != nil {
			return nil, fleet.BadInput("--only: %v.", err)
		}
		matches := slices.DeleteFunc(slices.Clone(items), func(item plan.Item) bool {
			return item.Name != ref.Name || ref.Zone != "" && item.Location != ref.Zone || ref.Project != "" && item.Project != ref.Project
		})
		switch {
		case len(matches) == 0:
			return nil, fleet.BadInput("%s is not in run %s.%s `soletenant status %[2]s` lists its VMs.", name, run.ID, text.Suggest(ref.Name, names))
		case len(matches) > 1:
			return nil, fleet.BadInput("run %s has several VMs named %s. Write ZONE/NAME, or projects/PROJECT/zones/ZONE/instances/NAME.", run.ID, name)
		}
		subjects = append(subjects, matches[0].Subject)
	}
	return slices.Compact(slices.Sorted(slices.Values(subjects))), nil
}

// reversals are the subjects for entries that still have something to put back.
func (o *rollbackOptions) reversals(run *journal.Run, entries []plan.Entry) []planner.Subject {
	subjects := planner.Again(slices.DeleteFunc(slices.Clone(entries), func(e plan.Entry) bool { return !run.Track(e.String()).Changed }))
	for i := range subjects {
		s := &subjects[i]
		if s.Want = o.want.want; s.Want.Method == "" && s.Prior.Action == plan.Live {
			s.Want.Method = plan.MethodAuto
		}
		if track := run.Track(s.String()); track.Midway() {
			s.Owed = track.Attempt.Status
		}
	}
	return subjects
}

func (a *app) rollback(ctx context.Context, o *rollbackOptions, name string) error {
	store, err := a.store()
	if err != nil {
		return err
	}
	id, err := store.Resolve(name)
	if err != nil {
		return err
	}
	writer, release, err := a.take(store, id)
	if err != nil {
		return err
	}
	defer release()
	run := writer.Run()
	// The run's deadline was for its own change window.
	stored := run.Plan.Pace
	stored.Deadline = plan.Deadline{}
	record := journal.Session{Direction: journal.Back, Pace: o.run.over(stored)}
	if record.Subjects, err = o.scope(run); err != nil {
		return err
	}
	c, err := a.reconnect(ctx, store, run, record, o.run.kubeContext)
	if err != nil {
		return err
	}
	if run.Plan.Moves() == 0 && !slices.ContainsFunc(run.Plan.Items(), func(item plan.Item) bool { return item.Adopted }) {
		a.note("run " + id + " changed nothing, so there is nothing to put back. `soletenant status` lists the earlier runs.")
	}
	if run.Plan.Resource() != nil {
		return a.rollBackResource(ctx, c, writer, o, record)
	}

	header := plan.Plan{Endpoint: c.endpoint, Pace: record.Pace, Hooks: run.Hooks(), HAGroups: run.Plan.HAGroups, Reason: o.run.reason}
	reverse := func(entries []plan.Entry) (*survey.Survey, *plan.Plan, error) {
		look := a.survey(c, id)
		p, err := look.Plan(ctx, planner.Request{Purpose: planner.Reverse, Subjects: o.reversals(run, entries), ForRun: !o.dryRun, Header: header})
		if err == nil {
			err = p.Seal()
		}
		return look, p, err
	}
	open, settled := split(run, record.Subjects, journal.Track.Midway)
	awaitQuiet(ctx, survey.New(c.compute), planner.Again(open), record.Pace)
	look, shown, err := reverse(slices.Concat(open, settled))
	switch {
	case err != nil && (o.dryRun || len(open) == 0):
		return err
	case err != nil:
		// VMs that may be down do not wait for the others to become readable.
		shown = &header
		err = a.rollBackMidway(ctx, c, writer, shown, o, record, reverse)
	case o.dryRun:
		return a.printPlan("Rollback of run "+id, shown)
	case len(open) == 0:
		err = a.continueRun(ctx, c, look, writer, shown, &o.run, record)
	default:
		err = a.rollBackMidway(ctx, c, writer, shown, o, record, reverse)
	}
	// Inherited from the run, --skip-blocked does not make a partial rollback a success.
	for _, item := range shown.Items() {
		if a.session != nil && item.Action == plan.Blocked && o.run.pace.SkipBlocked {
			a.session.excused[item.Subject] = true
		}
	}
	return err
}

// rollBackMidway first brings up the VMs that are in mid-move, whatever else is
// blocked, and then plans the rest again.
func (a *app) rollBackMidway(ctx context.Context, c *cloud, writer *journal.Writer, shown *plan.Plan, o *rollbackOptions, record journal.Session,
	reverse func([]plan.Entry) (*survey.Survey, *plan.Plan, error),
) error {
	run := writer.Run()
	open, _ := split(run, record.Subjects, journal.Track.Midway)
	a.show(report.Plan("Rollback", shown))
	what := append([]string{counted(len(open), "in mid-move will be settled first")}, consequences(shown)...)
	if err := a.confirm(ctx, c, run.Plan, what...); err != nil {
		return err
	}
	s := a.begin(c, writer, &o.run, record)
	s.engine.Settle(ctx, refsOf(open), migrate.Restore, survey.New(c.compute).Refresh)
	if a.interrupts.happened() {
		return nil
	}
	_, settled := split(run, record.Subjects, journal.Track.Midway)
	look, p, err := reverse(settled)
	if err != nil {
		return err
	}
	approved, refused := map[fleet.Ref]bool{}, shown.Refused()
	for i := range shown.Instances {
		approved[shown.Instances[i].Ref] = shown.Instances[i].Action == plan.Restart && !refused
	}
	for i := range p.Instances {
		if e := &p.Instances[i]; e.Stops() && !approved[e.Ref] && !p.Refused() {
			e.Add(plan.DriftFinding("it needs a stop that the plan did not show", "Run the rollback again."))
		}
	}
	s.carryOut(ctx, look, p)
	return nil
}
