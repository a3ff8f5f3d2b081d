package workflow

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// replan makes a new plan of some of the run's items, with a fresh look at the cloud.
func (s *sequence) replan(ctx context.Context, wanted func(plan.Item) bool, consent plan.Want) (*plan.Plan, *engine.Review, error) {
	items := s.plan.Only(wanted)
	review := s.review(ctx, s.cloud, s.query(len(items.Resources()) > 0))
	if !s.options.DryRun {
		if err := s.awaitLeftWrites(ctx, s.cloud, review.History, s.pace, items.Resources()...); err != nil {
			return nil, nil, err
		}
	}
	review.DryRun, review.Granted, review.Consent = s.options.DryRun, s.options.Granted, consent
	review.DeleteNodes, review.ByWaves = s.rollback.DeleteNodes, s.partialApply != nil
	review.KeepsDeferredWaves = s.keepsDeferredWaves
	if s.direction == journal.Forward {
		review.Inventory.LaterStarts = append(s.deferredStarts(), review.Inventory.LaterStarts...)
	}
	if s.objections != nil {
		review.Objections = func(subject string) diag.Findings { return s.objections(subject, review.History) }
	}
	p, inOrder := items.Header(), slices.Clone(kinds)
	p.Pace = s.pace
	if s.direction == journal.Back {
		slices.Reverse(inOrder)
	}
	for _, kind := range inOrder {
		planKind := kind.Recheck
		if s.direction == journal.Back {
			planKind = kind.Reverse
		}
		if err := planKind(ctx, review, items, p); err != nil {
			return nil, nil, err
		}
	}
	// Prices stay as they were approved.
	cost := items.Cost
	deletes := s.direction == journal.Back || p.Drain != nil
	if cost != nil && deletes {
		cost = &plan.Cost{Currency: cost.Currency, Source: cost.Source}
	}
	p.Cost = cost.Of(p.NodeGroups)
	if p.Cost != nil && !deletes && p.Count(plan.Blocked) > items.Count(plan.Blocked) {
		p.Cost.Notes = append(slices.Clip(p.Cost.Notes),
			"The price now and the percentages are as approved, and count VMs that are blocked since.")
	}
	return p, review, nil
}
