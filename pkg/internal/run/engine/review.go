package engine

import (
	"context"

	"github.com/soletenant/soletenant/pkg/internal/google"
	"github.com/soletenant/soletenant/pkg/internal/inventory"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/drain"
	"github.com/soletenant/soletenant/pkg/internal/planning/measured"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// Review is one look at the cloud and at the other runs, from which a plan is made.
type Review struct {
	Cloud     *google.Cloud
	Inventory *inventory.Inventory
	History   *journal.History
	// Run is nil until there is one.
	Run *journal.Run
	// DryRun lets missing permissions pass, and shows VMs that are down as yet to be brought up.
	DryRun bool
	// Recovering is set if an earlier run of the plan may have left any item part moved.
	Recovering bool
	// Granted is the consent that apply or resume was given, on top of the plan's.
	Granted plan.Consent
	// Consent is a rollback's own method and consent.
	Consent plan.Want
	// Objections, if set, gives what the command itself has against moving an item.
	Objections func(subject string) diag.Findings
	// PartnersUnknown says, of the VMs of an earlier plan, which of their partners could not be looked for again.
	PartnersUnknown map[fleet.Ref]diag.Findings
	// ByWaves is set if only some of the run's waves are being planned.
	ByWaves bool
	// DeleteNodes is a rollback's consent to delete the nodes that its run bought.
	DeleteNodes bool
	// KeepsDeferredWaves is set for a rollback that does not call off the waves that are yet to be applied.
	KeepsDeferredWaves bool
}

// Track is a subject's history in the review's run, if there is one.
func (r *Review) Track(subject string) journal.Track {
	if r.Run == nil {
		return journal.Track{}
	}
	return r.Run.Track(subject)
}

// PlanVMs reads and plans in turn, since some reads depend on which VMs move. The plan is not sealed.
func PlanVMs(ctx context.Context, source *inventory.Inventory, request plan.Request) (*plan.Plan, error) {
	if request.Buy != nil {
		if err := source.ReadPurchaseOptions(ctx, request); err != nil {
			return nil, err
		}
		source.ReadLicensesIn(ctx, purchase.NamedAndRelatedGroups(source.Snapshot, request.Subjects))
		request.Subjects = purchase.WithGroupsToBuyIn(source.Snapshot, request.Subjects, *request.Buy)
	} else if request.Purpose == plan.Fresh {
		source.ListTargets(ctx, request.Subjects)
		request.Subjects = purchase.WithRelatedGroups(source.Snapshot, request.Subjects)
	}
	if err := source.ReadForRules(ctx, request); err != nil {
		return nil, err
	}
	if request.Purpose == plan.Fresh && measured.IsAskedOf(request.Subjects) {
		source.ReadCPUUse(ctx, request.Subjects)
		request.Subjects = measured.WithMinimums(source.Snapshot, request.Subjects)
	}
	isDrain := request.Header.Drain != nil
	if isDrain {
		request = drain.WithProgress(source.Snapshot, request)
	}
	source.ReadNeeds(ctx, move.NeedsOf(source.Snapshot, request))
	if request.Buy != nil && ctx.Err() == nil {
		request = purchase.Choose(source.Snapshot, request)
	}
	source.ReadForPurchases(ctx, request.Header.NodeGroups)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case isDrain:
		return drain.Plan(source.Snapshot, request), nil
	case len(request.Header.NodeGroups)+len(request.AutoscalerLimits)+request.SpareNodes > 0:
		return purchase.Plan(source.Snapshot, request), nil
	}
	return move.Plan(source.Snapshot, request), nil
}
