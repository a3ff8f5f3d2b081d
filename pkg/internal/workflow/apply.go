package workflow

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
	"github.com/soletenant/soletenant/pkg/internal/run/vm"
)

// Application says what to apply.
type Application struct {
	Plan *plan.Plan
	// Waves, if not nil, are the only ones to run now.
	Waves []string
	// Recover finishes a run of the plan whose journal is lost.
	Recover bool
}

// Apply runs a saved plan, and nothing else.
func (w *Workflow) Apply(ctx context.Context, asked Application, options RunOptions) (Result, error) {
	saved, recovering := asked.Plan, asked.Recover
	var err error
	if asked.Waves, err = wavesNamed(saved, asked.Waves); err != nil {
		return Result{}, err
	}
	approved := saved.Only(func(plan.Item) bool { return true })
	approved.Pace, approved.Reason = options.Pace.Over(saved.Pace), cmp.Or(options.Reason, saved.Reason)
	approved.Nodes, approved.Estimate, approved.AuditAfterwards = saved.Nodes, saved.Estimate, saved.AuditAfterwards
	if options.NoHooks {
		approved.Hooks = plan.Hooks{}
	}
	if err := checkProject(w.Cloud.Project, saved, saved.Moving()); err != nil {
		return Result{}, err
	}
	c, err := google.ConnectFor(ctx, w.Cloud, saved, approved.Pace)
	if err != nil {
		return Result{}, err
	}
	s := &sequence{
		Workflow: w, options: options, cloud: c, direction: journal.Forward, pace: approved.Pace, title: "Plan",
		plan: approved, excusesBlocked: approved.Pace.SkipBlocked, opened: map[string]vm.Aim{},
	}
	if recovering {
		s.recovers = map[string]plan.Entry{}
		for _, entry := range approved.Instances {
			s.recovers[entry.String()] = entry
		}
		if err := s.adopt(ctx); err != nil {
			return Result{}, err
		}
	}
	if err := sealAs(approved, saved.Digest); err != nil {
		return Result{}, err
	}
	if err := s.prepareWaves(ctx, asked.Waves); err != nil {
		return Result{}, s.giveUp(ctx, err)
	}
	if s.writer != nil {
		s.takeUpOpenAttempts()
	}
	if err := options.requireHooks(saved.Hooks); !options.DryRun && (s.partialApply != nil || !recovering) {
		s.lacking = cmp.Or(s.lacking, err)
	}
	if s.partialApply != nil {
		return s.applyWaves(ctx)
	}
	s.planAgain = func(ctx context.Context) (*plan.Plan, *engine.Review, error) {
		p, review, err := s.replan(ctx, func(item plan.Item) bool {
			_, rescued := s.opened[item.Subject]
			if !rescued || s.writer == nil {
				return true
			}
			track := s.writer.Track(item.Subject)
			return track.Outcome == journal.Skipped || track.AwaitsUnpin()
		}, plan.Want{})
		if err != nil {
			return nil, nil, err
		}
		return p, review, sealAs(p, saved.Digest)
	}
	return s.carryOut(ctx)
}

// sealAs seals a plan that was made from an approved one, which is the one that reports name.
func sealAs(p *plan.Plan, approvedDigest string) error {
	err := p.Seal()
	p.Digest = approvedDigest
	return err
}

// adopt finds out how far a lost run of the plan had got.
func (s *sequence) adopt(ctx context.Context) error {
	review := s.review(ctx, s.cloud, s.query(false))
	for _, kind := range kinds {
		records, err := kind.Adopt(ctx, review, s.plan)
		if err != nil {
			return err
		}
		s.adoptions = append(s.adoptions, records...)
	}
	s.scope = s.plan.Moving()
	for _, record := range s.adoptions {
		s.opened[record.Subject] = vm.Finish
	}
	return nil
}
