package workflow

import (
	"cmp"
	"context"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/move"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// Sizing is what size was asked.
type Sizing struct {
	Selection request.Selection
	purchase.Options
	// Owner is the project for the nodes; empty to choose one.
	Owner string
	// Words are the arguments and flags that size was given, and that migrate needs too.
	Words []string
}

// Size says which nodes the selected VMs need, what that costs in each of a few ways, and which command carries out the best.
func (w *Workflow) Size(ctx context.Context, asked Sizing) (purchase.Advice, error) {
	asked.Selection.OnlyLooks = true
	review, subjects, err := w.find(ctx, asked.Selection, plan.DefaultPace())
	if err != nil {
		return purchase.Advice{}, err
	}
	if len(subjects) == 0 {
		return purchase.Advice{}, asked.Selection.MatchedNothing(review.Cloud.Project)
	}
	source := review.Survey
	comparison, missing := comparisonOf(source.Snapshot, subjects, asked.Options)
	if err := source.Sizes(ctx, comparison.VMs, asked.NodeType); err != nil {
		return purchase.Advice{}, err
	}
	if !comparison.Options.AsksForConversion() {
		comparison.Fold = purchase.ProposeFold(source.Snapshot, comparison.VMs, comparison.Options)
	}
	source.ReadConversions(ctx, comparison.VMs, comparison.Fold.Wants(comparison.VMs, comparison.Options.Wants))
	owner := cmp.Or(asked.Owner, ownerFor(comparison.VMs, review.Cloud.Project))
	taken, err := source.TakenNames(ctx, owner, comparison.VMs)
	if class := fleet.ClassOf(err); class == fleet.NotFound && asked.Owner != "" {
		return purchase.Advice{}, err
	} else if err != nil {
		w.User.Notef("the proposed names may be taken: %v.", err)
	}
	comparison.Prices = w.prices(ctx, review.Cloud)
	advice := comparison.Advise()
	advice.LeftOut = append(advice.LeftOut, missing...)
	purchase.Name(advice.NodeGroups, owner, taken, asked.Policy)

	command := advisedCommand{Sizing: asked, owner: owner, group: purchase.Taken(taken).FreeName(proposedGroup), subjects: subjects}
	if asked.Selection.Want.Spread {
		if command.haGroups, err = source.Partners(ctx, subjects, asked.Selection.HALabel); err != nil {
			return purchase.Advice{}, err
		}
	}
	// The rules that need consent look at more than sizes do.
	if err := source.ReadForRules(ctx, move.Request{Purpose: move.Survey, Subjects: subjects}); err != nil {
		w.User.Notef("it could not be checked which flags the move needs: %v.", err)
	}
	command.addTo(&advice, source.Snapshot, comparison.Prices)
	return advice, ctx.Err()
}

func comparisonOf(
	snapshot *fleet.Snapshot, subjects []move.Subject, options purchase.Options,
) (c purchase.Comparison, missing []purchase.LeftOut) {
	options.Wants, options.HAGroups = map[fleet.Ref]plan.Want{}, map[fleet.Ref]string{}
	c = purchase.Comparison{Snapshot: snapshot, Options: options}
	for _, subject := range subjects {
		if subject.Want.Spread {
			options.HAGroups[subject.Ref] = subject.HAGroup
		}
		if vm := snapshot.VMs[subject.Ref]; vm != nil {
			c.VMs, options.Wants[vm.Ref] = append(c.VMs, vm), subject.Want
		} else {
			why := subject.Missing(snapshot)
			missing = append(missing, purchase.LeftOut{Ref: subject.Ref, Code: why.Code, Reason: why.Message})
		}
	}
	return c, missing
}

// ownerFor is gcloud's project if any of the VMs is there, and otherwise the one with the most.
func ownerFor(vms []*fleet.VM, configured string) string {
	counts, most := map[string]int{}, configured
	for _, vm := range vms {
		if counts[vm.Project]++; counts[vm.Project] > counts[most] {
			most = vm.Project
		}
	}
	if counts[configured] > 0 {
		return configured
	}
	return most
}
