package workflow

import (
	"context"
	"fmt"

	"github.com/soletenant/soletenant/pkg/internal/journal"
)

// afterTakeOver is the result of a command whose run another process has taken. What this one
// remembers is out of date, and would send the user after VMs that the other is bringing up.
func (s *sequence) afterTakeOver(ctx context.Context, ousted error) (Result, error) {
	run := s.writer.Run()
	if latest, err := (journal.Store{Backend: s.backend.InAHurry()}).Load(ctx, run.ID); err == nil {
		run = latest
	}
	s.User.Opened(run)
	err := fmt.Errorf("%w, so this command has left the rest to that one. `soletenant status %s` shows how far it is", ousted, run.ID)
	if s.engine == nil {
		return Result{}, err
	}
	result := Result{Run: run, Verdict: NotAsAsked}
	for _, item := range run.Plan.Items() {
		if run.Outcome(item.Subject).Stranded() && !run.Live {
			result.Verdict = Stranded
		}
	}
	return result, err
}
