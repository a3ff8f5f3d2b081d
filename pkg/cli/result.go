package cli

import (
	"context"
	"errors"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/model/prompt"
	"github.com/soletenant/soletenant/pkg/internal/output/report"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

var exitCodes = map[workflow.Verdict]exitCode{
	workflow.AsAsked: exitOK, workflow.Refused: exitBlocked, workflow.NotAsAsked: exitNotAsAsked, workflow.Stranded: exitStranded,
}

// conclude prints the result of a command that may write, and gives its exit code.
// Whatever goes wrong after a session has begun ends in the run's own report.
func (a *app) conclude(result workflow.Result, failure error) error {
	code := exitCodes[result.Verdict]
	a.leftOff.Store(&result.LeftOff)
	if result.Run == nil {
		if failure == nil {
			failure = a.print(report.Plan(result.Title, result.Plan))
		}
		if failure != nil {
			return failure
		}
		if code == exitBlocked {
			a.explainRefusal(result.Plan)
		}
		return code
	}
	a.console.EndProgress()
	a.console.Say("")
	if errors.Is(failure, prompt.ErrDeclined) {
		failure = errors.New("cancelled; only the VMs that were in mid-move have been taken up")
	}
	failure = errors.Join(failure, a.printRun(result.Run, a.reportOptions()))
	if a.line.hasAnswers && code == exitOK {
		a.sayWayBack(result.Run)
	}
	if failure != nil && !errors.Is(failure, context.Canceled) {
		code = max(code, a.complain(failure, exitNotAsAsked))
	}
	if code != exitStranded && a.interrupts.happened() {
		return exitInterrupted
	}
	return code
}

// explainRefusal says why nothing ran, if the format may have left the findings out.
func (a *app) explainRefusal(p *plan.Plan) {
	if a.format.projection != nil || a.format.named == report.None {
		a.console.Say("Nothing was changed: the plan has %d blocked. --format table says why.", p.Count(plan.Blocked))
	}
}

// sayWayBack is for a user who has needed the questions, and may know no other command.
func (a *app) sayWayBack(run *journal.Run) {
	undo := diag.Ours("rollback", run.ID)
	if run.Plan.NodesToBuy() > 0 {
		undo = append(undo, "--delete-nodes")
	}
	if run.Plan.Moves() > 0 {
		a.console.Say("To undo it: %s", undo.WithFlags(a.reportOptions().Flags))
	}
}
