package workflow

import (
	"context"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/run/engine"
	"github.com/soletenant/soletenant/pkg/internal/run/journal"
)

// This file finds the VMs that are off by our doing, whichever run that was.

// leftOffByRuns reads the VMs that the journals show as out of service. One that cannot be read is taken at their word.
func leftOffByRuns(ctx context.Context, review *engine.Review) (leftOff []fleet.LeftOff) {
	outages := slices.Clone(review.History.Outages)
	if review.Run != nil {
		// The run's report has those that are open.
		outages = append(outages, slices.DeleteFunc(review.Run.Outages(), func(o journal.Outage) bool { return o.IsOpen })...)
	}
	refs := make([]fleet.Ref, len(outages))
	for i, outage := range outages {
		refs[i] = outage.Ref
	}
	_ = review.Inventory.Fetch(ctx, refs)
	for _, outage := range outages {
		isUnread := review.Inventory.Unread[outage.Ref] != nil && outage.IsOpen
		isBeingMoved := review.History.Claims[outage.String()].Reason == fleet.BeingMoved
		switch {
		case isBeingMoved, !isUnread && !outage.Lasts(review.Inventory.VMs[outage.Ref]):
		case outage.IsOpen:
			leftOff = append(leftOff, fleet.LeftOff{Ref: outage.Ref, Run: outage.Run})
		default:
			leftOff = append(leftOff, fleet.LeftOff{Ref: outage.Ref})
		}
	}
	slices.SortStableFunc(leftOff, func(a, b fleet.LeftOff) int { return a.Compare(b.Ref) })
	return slices.CompactFunc(leftOff, func(a, b fleet.LeftOff) bool { return a.Ref == b.Ref })
}

// leftOffByAnyone adds those of the VMs whose operations show that a run with its journal elsewhere has stopped them.
func leftOffByAnyone(ctx context.Context, review *engine.Review, vms []fleet.Ref) []fleet.LeftOff {
	leftOff := leftOffByRuns(ctx, review)
	vms = slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(vms, review.History.Unaccounted)), fleet.Ref.Compare))
	_ = review.Inventory.Fetch(ctx, vms)
	vms = slices.DeleteFunc(vms, func(vm fleet.Ref) bool {
		isKnown := slices.ContainsFunc(leftOff, func(known fleet.LeftOff) bool { return known.Ref == vm })
		return isKnown || review.Track(vm.String()).Phase.Open() || review.History.Claims[vm.String()].Live()
	})
	review.Inventory.ReadOurStops(ctx, vms)
	for _, vm := range vms {
		if _, isOurs := review.Inventory.OurStops[vm]; isOurs {
			leftOff = append(leftOff, fleet.LeftOff{Ref: vm})
		}
	}
	return leftOff
}

func withoutThoseOf(p *plan.Plan, leftOff []fleet.LeftOff) []fleet.LeftOff {
	return slices.DeleteFunc(leftOff, func(vm fleet.LeftOff) bool {
		return p != nil && slices.ContainsFunc(p.Instances, func(e plan.Entry) bool { return e.Ref == vm.Ref })
	})
}

// namingLeftOff is for a selection that has found nothing, perhaps because its last VM is off.
func namingLeftOff(refusal error, leftOff []fleet.LeftOff) error {
	for _, vm := range leftOff {
		if vm.Run != "" {
			refusal = diag.BadInput("%v\nRun %s has left %s stopped. Bring it up with %s.", refusal, vm.Run, vm.Name, diag.Ours("resume", vm.Run))
		} else {
			refusal = diag.BadInput("%v\nA run whose journal is not here has left %s stopped. Bring it up with %s.",
				refusal, vm.Name, diag.StartByHand(vm.Ref))
		}
	}
	return refusal
}
