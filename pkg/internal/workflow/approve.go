package workflow

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

func (s *sequence) question(consequences []string) Question {
	return Question{Projects: s.plan.Projects(), Identity: s.cloud.Identity, Consequences: consequences}
}

// approve shows the plan, and asks about the part of it that will be run.
func (s *sequence) approve(ctx context.Context, p *plan.Plan, review *engine.Review) error {
	if review.History.Blind != nil && p.Moves() > 0 {
		return review.History.Blind
	}
	toRun := p
	missingHooks := s.options.requireHooks(s.hooksUsed())
	switch {
	case s.engine != nil && (p.Refused() || s.engine.Ended(ctx) != nil):
		toRun = p.Header()
	case missingHooks == nil || p.Count(plan.Restart, plan.Live) == 0:
	case s.engine == nil:
		return missingHooks
	default:
		toRun = p.Only(func(item plan.Item) bool { return item.Action != plan.Restart && item.Action != plan.Live })
	}
	var consequences []string
	for _, kind := range kinds {
		consequences = append(consequences, kind.Consequences(toRun, s.directionShown(p))...)
	}
	question := s.question(consequences)
	if len(p.Items()) > 0 {
		question.Title, question.Plan = s.title, p
	}
	return s.User.Approve(ctx, question)
}

// directionShown is back for a resume that only carries on a resource's rollback.
func (s *sequence) directionShown(p *plan.Plan) journal.Direction {
	if s.writer != nil && s.partialApply == nil && !slices.ContainsFunc(p.Items(), func(item plan.Item) bool { return !s.writer.Track(item.Subject).Covered }) {
		return journal.Back
	}
	return s.direction
}

func (s *sequence) hooksUsed() plan.Hooks {
	if s.writer == nil {
		return s.plan.Hooks
	}
	return s.writer.Run().Hooks()
}
