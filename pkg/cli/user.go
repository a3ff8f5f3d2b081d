package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
	"github.com/soletenant/soletenant/pkg/internal/output/console"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

// user is the workflow.User at the terminal, or the script in its place.
type user struct{ *app }

func (u user) Reading(what string)              { u.console.Reading(what) }
func (u user) Notef(format string, args ...any) { u.notef(format, args...) }
func (u user) Log(line string)                  { u.console.Log(line) }
func (u user) Opened(run *journal.Run)          { u.watchOver(run) }

func (u user) LogRoutine(line string) { u.progress.LogRoutine(line) }

func (u user) Ask(ctx context.Context, question prompt.Prompt) ([]int, error) {
	return u.console.Ask(ctx, question)
}

func (u user) Watch(run *journal.Run, session journal.Session, deadline time.Time) func(journal.Record, journal.Track) {
	display := console.NewProgress(u.console, u.format.named == report.NDJSON, run, session, deadline)
	u.progress = display
	context.AfterFunc(u.interrupts.gentle, display.Interrupted)
	return display.Observe
}

// Approve asks, and from then on a first signal lets the command finish.
func (u user) Approve(ctx context.Context, question workflow.Question) error {
	// A command that names hundreds of VMs would push the plan off the screen, so it goes first.
	const mostRows = 4
	command := u.equivalentCommand()
	goesFirst := len(command) > mostRows*u.console.ErrScreen().Width
	if goesFirst {
		u.console.Say("%s", command)
	}
	if question.Plan != nil {
		if command != "" {
			u.console.Say("")
		}
		u.show(report.Plan(question.Title, question.Plan))
		u.shown = question.Plan
	}
	if command != "" && !goesFirst {
		u.console.Say("%s", command)
	}
	if len(question.Consequences) > 0 {
		if err := u.confirm(ctx, question); err != nil {
			return err
		}
	}
	return u.interrupts.hold()
}

func (u user) confirm(ctx context.Context, question workflow.Question) error {
	who := ""
	if question.Identity != "" {
		who = ", as " + question.Identity
	}
	u.console.EndProgress()
	const mostProjects = 6
	u.console.Say("")
	u.console.SayWrapped(fmt.Sprintf("In project %s%s: %s.", text.List(question.Projects, mostProjects), who,
		strings.Join(question.Consequences, "; ")))
	switch {
	case u.quiet:
		return nil
	case !u.console.Interactive() && !u.hasDryRun:
		return diag.BadInput("there is no terminal to confirm on. Pass --quiet to go ahead: %s", u.line.again("--quiet"))
	case !u.console.Interactive():
		return diag.BadInput("there is no terminal to confirm on. Pass --dry-run to only look. Pass --quiet to go ahead: %s",
			u.line.again("--quiet"))
	}
	// After a rescue a first Ctrl-C no longer ends the command, but it still ends a question.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(u.interrupts.gentle, cancel)()
	return u.console.Confirm(ctx)
}
