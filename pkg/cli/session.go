package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/fleet"
	"github.com/soletenant/soletenant/pkg/internal/journal"
	"github.com/soletenant/soletenant/pkg/internal/migrate"
	"github.com/soletenant/soletenant/pkg/internal/plan"
	"github.com/soletenant/soletenant/pkg/internal/report"
	"github.com/soletenant/soletenant/pkg/internal/survey"
	"github.com/soletenant/soletenant/pkg/internal/text"
)

// session is one command's work on a run, from its first record to its report.
type session struct {
	*app
	cloud     *cloud
	engine    *migrate.Engine
	writer    *journal.Writer
	direction journal.Direction
	// scope is what a rollback was asked to put back.
	scope []string
	// excused are the subjects that --skip-blocked left out of a rollback.
	excused map[string]bool
}

// confirm is the gate before any write: it asks, and from then on a first signal
// lets the command finish. consequences say what will happen.
func (a *app) confirm(ctx context.Context, c *cloud, p *plan.Plan, consequences ...string) error {
	if err := a.ask(ctx, c, p, consequences); err != nil {
		return err
	}
	return a.interrupts.hold()
}

func (a *app) ask(ctx context.Context, c *cloud, p *plan.Plan, consequences []string) error {
	consequences = slices.DeleteFunc(consequences, func(s string) bool { return s == "" })
	if len(consequences) == 0 {
		return nil
	}
	who := ""
	if c.identity != "" {
		who = ", as " + c.identity
	}
	a.console.EndProgress()
	sentence := fmt.Sprintf("In project %s%s: %s.", strings.Join(p.Projects(), ", "), who, strings.Join(consequences, "; "))
	a.console.Say("\n%s", strings.Join(text.Wrap(sentence, a.console.ErrScreen().Width), "\n"))
	switch {
	case a.quiet:
		return nil
	case !a.console.Interactive():
		return fleet.BadInput("there is no terminal to confirm on. Pass --quiet to go ahead, or --dry-run to only look.")
	}
	return a.console.Confirm(ctx)
}

func counted(n int, what string) string {
	if n == 0 {
		return ""
	}
	return text.Count(n, "VM") + " " + what
}

// consequences say what carrying out a plan does.
func consequences(p *plan.Plan) []string {
	if r := p.Resource(); r != nil {
		return []string{resourceConsequence(r, journal.Forward)}
	}
	rescues := counted(len(p.Down()), "that an earlier run left stopped will be started")
	if p.Moves() == 0 || p.Refused() {
		return []string{rescues}
	}
	return []string{
		text.Count(p.Stops(), "VM") + " will be stopped and started again",
		rescues,
		counted(p.Count(plan.Live), "will move live"),
		counted(p.Count(plan.Offline), "will be changed and stay stopped"),
	}
}

// start shows a plan, asks, and runs it as a new run.
func (a *app) start(ctx context.Context, c *cloud, look *survey.Survey, p *plan.Plan, flags *runFlags) error {
	// VMs that are down are brought up whatever else is blocked.
	if p.Refused() && len(p.Down()) == 0 {
		return a.printPlan("Plan", p)
	}
	a.show(report.Plan("Plan", p))
	if err := a.confirm(ctx, c, p, consequences(p)...); err != nil {
		return err
	}
	store, err := a.store()
	if err != nil {
		return err
	}
	writer, err := store.Create(p)
	if err != nil {
		return err
	}
	s := a.begin(c, writer, flags, journal.Session{Direction: journal.Forward, Pace: p.Pace, Subjects: p.Moving()})
	s.engine.Settle(ctx, p.Down(), migrate.Finish, survey.New(c.compute).Refresh)
	switch look.Started(p.Down()); {
	case p.Moves() == 0 || p.Refused():
	case p.Resource() != nil:
		s.runResource(ctx, journal.Forward)
	default:
		s.engine.Run(ctx, p, journal.Forward, look.AllGroups(), look.Refresh)
	}
	return nil
}

// begin records a session. From here on the command ends in the run's report.
func (a *app) begin(c *cloud, writer *journal.Writer, flags *runFlags, record journal.Session) *session {
	run, hooks := writer.Run(), flags.hooks(a)
	clockStart := run.Began
	if record.Direction == journal.Back {
		clockStart = time.Now()
	}
	s := &session{app: a, cloud: c, writer: writer, direction: record.Direction, scope: record.Subjects, excused: map[string]bool{}}
	s.engine = &migrate.Engine{
		Cloud: c.compute, Journal: writer, Pace: record.Pace, Hooks: hooks, Withheld: flags.withheld(run.Hooks()),
		MayRollBack: len(given(flags.command, "allow-replace")) > 0,
		Interrupted: a.interrupts.gentle, Deadline: record.Pace.Deadline.From(clockStart),
	}
	a.session = s
	record.Command, record.Caller, record.Reason, record.Hooks = strings.TrimPrefix(flags.command.CommandPath(), "soletenant "), c.identity, flags.reason, hooks.Given()
	record.Host, _ = os.Hostname()
	record.PID = os.Getpid()
	writer.Observe = newProgress(a, run, record, s.engine.Deadline).observe
	writer.Append(journal.Record{Kind: journal.Invoked, Session: &record})
	// A failure is the writer's to remember: it stops the run before the first stop.
	_ = writer.Sync()
	return s
}

// carryOut runs a plan that was made for a run that exists already.
func (s *session) carryOut(ctx context.Context, look *survey.Survey, p *plan.Plan) {
	refused := p.Refused()
	for i := range p.Instances {
		e := &p.Instances[i]
		result := journal.Result{Outcome: journal.Skipped, Reason: "others are blocked, and --skip-blocked was not given"}
		switch {
		case e.Action == plan.Blocked:
			result = journal.Result{Outcome: journal.Blocked, Findings: slices.DeleteFunc(slices.Clone(e.Findings), func(f plan.Finding) bool { return f.Severity != plan.Blocker })}
		case e.Action == plan.None:
			result = journal.Result{Outcome: journal.Unchanged, Seen: &journal.Observation{Status: e.Status, Settings: e.After, Whereabouts: e.Whereabouts, ExternalIPs: e.ExternalIPs}}
			if s.direction == journal.Back {
				result.Outcome = journal.RolledBack
			}
		case !refused:
			continue
		}
		s.engine.Conclude(e.String(), s.direction, result)
	}
	if !refused {
		s.engine.Run(ctx, p, s.direction, look.AllGroups(), look.Refresh)
	}
}

// finish closes the journal, reports, and turns the run's state into an exit code.
func (s *session) finish(failure error) error {
	s.session = nil
	s.writer.Append(journal.Record{Kind: journal.Ended})
	failure = errors.Join(failure, s.writer.Close())
	s.console.EndProgress()
	s.console.Say("")
	run := s.writer.Run()
	failure = errors.Join(failure, s.printRun(run, s.runOptions()))

	code := exitOK
	if failure != nil && !errors.Is(failure, context.Canceled) {
		code = s.complain(failure, exitNotAsAsked)
	}
	for _, item := range run.Plan.Items() {
		if run.Outcome(item.Subject).Stranded() {
			return exitStranded
		}
		if !s.asAsked(run, item) {
			code = exitNotAsAsked
		}
	}
	if s.interrupts.happened() {
		return exitInterrupted
	}
	return code
}

func (s *session) asAsked(run *journal.Run, item plan.Item) bool {
	track := run.Track(item.Subject)
	if s.direction == journal.Back {
		return !track.Changed || s.excused[item.Subject] || !slices.Contains(s.scope, item.Subject)
	}
	return item.Action == plan.Blocked && (run.Plan.Pace.SkipBlocked || s.engine.Pace.SkipBlocked) || track.Withdrawn || track.Outcome == journal.Moved || track.Outcome == journal.Unchanged
}
