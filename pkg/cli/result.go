package cli

import (
	"context"
	"errors"

	"github.com/soletenant/soletenant/pkg/internal/console"
	"github.com/soletenant/soletenant/pkg/internal/report"
	"github.com/soletenant/soletenant/pkg/internal/workflow"
)

var exitCodes = map[workflow.Verdict]exitCode{
	workflow.AsAsked: exitOK, workflow.Refused: exitBlocked, workflow.NotAsAsked: exitNotAsAsked, workflow.Stranded: exitStranded,
}

// conclude prints the result of a command that may write, and gives its exit code.
// Whatever goes wrong after a session has begun ends in the run's own report.
func (a *app) conclude(result workflow.Result, failure error) error {
	code := exitCodes[result.Verdict]
	if result.Run == nil {
		if failure == nil {
			failure = a.print(report.Plan(result.Title, result.Plan))
		}
		if failure != nil {
			return failure
		}
		return code
	}
	a.console.EndProgress()
	a.console.Say("")
	if errors.Is(failure, console.ErrDeclined) {
		failure = errors.New("cancelled; only the VMs that were in mid-move have been taken up")
	}
	failure = errors.Join(failure, a.printRun(result.Run, a.reportOptions()))
	if failure != nil && !errors.Is(failure, context.Canceled) {
		code = max(code, a.complain(failure, exitNotAsAsked))
	}
	if code != exitStranded && a.interrupts.happened() {
		return exitInterrupted
	}
	return code
}
