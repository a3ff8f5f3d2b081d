package workflow

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/inventory/replicas"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/audit"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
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
	if err := s.findPartnersAgain(ctx, review, items); err != nil {
		return nil, nil, err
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
	if s.direction == journal.Forward {
		p.AuditAfterwards = audit.Forecast(review.Inventory.Snapshot, p)
	}
	// Prices stay as they were approved.
	cost := items.Cost
	deletes := s.direction == journal.Back || p.Drain != nil
	if cost != nil && deletes {
		cost = &plan.Cost{Currency: cost.Currency, Source: cost.Source}
		if s.direction != journal.Back {
			cost.PercentOfCPUs, cost.PercentOfMemory = items.Cost.PercentOfCPUs, items.Cost.PercentOfMemory
		}
	}
	p.Cost = cost.Of(p.NodeGroups)
	if p.Cost != nil && !deletes && p.Count(plan.Blocked) > items.Count(plan.Blocked) {
		p.Cost.Notes = append(slices.Clip(p.Cost.Notes),
			"The price now and the percentages are as approved, and count VMs that are blocked since.")
	}
	return p, review, nil
}

// findPartnersAgain gives the items the partners that they have now. A command does that once, before it takes its claims on them.
func (s *sequence) findPartnersAgain(ctx context.Context, review *engine.Review, items *plan.Plan) error {
	mayMove := slices.DeleteFunc(slices.Clone(items.Instances), func(e plan.Entry) bool {
		return s.direction == journal.Back && !review.Track(e.String()).Changed
	})
	if s.sets != nil || len(mayMove) == 0 {
		return nil
	}
	subjects := move.Again(mayMove)
	sets, err := replicas.ResolveAgain(ctx, review.Inventory, subjects, items.Sets)
	if err != nil {
		return err
	}
	review.PartnersUnknown = map[fleet.Ref]diag.Findings{}
	for _, subject := range subjects {
		review.PartnersUnknown[subject.Ref] = subject.Objections
	}
	s.sets = sets
	items.ReplaceSets(sets)
	return nil
}
