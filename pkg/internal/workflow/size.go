package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
	"github.com/soletenant/soletenant/pkg/internal/planning/purchase"
)

// SizeRequest has the choices that size was given.
type SizeRequest = purchase.SizeRequest

// Size says which nodes the selected VMs need, what that costs in each of a few ways, and which command carries out the best.
// Of the request it takes the user's choices. An empty owner is chosen.
func (w *Workflow) Size(ctx context.Context, selection request.Selection, asked SizeRequest) (plan.Sizing, error) {
	s, selected, err := w.look(ctx, selection)
	if err != nil {
		return plan.Sizing{}, err
	}
	s.noteUnread()
	if len(selected.Subjects) == 0 {
		return plan.Sizing{}, selection.MatchedNothing(s.Cloud.Project)
	}
	w.noteUnknownPartners(selected.Subjects)
	if asked, err = s.readForSizing(ctx, selected, asked); err != nil {
		return plan.Sizing{}, err
	}
	source := s.Inventory
	vms := source.VMsOf(plan.RefsOf(selected.Subjects))
	if asked.ManagedGroups, err = source.ReadManagedGroupsOf(ctx, vms, source.GrowingGroupsIn(ctx, s.completed(selection))); err != nil {
		w.User.Notef("some managed group could not be read, and is left out: %v.", strings.TrimSuffix(err.Error(), "."))
	}
	if asked.MayMeasure(source.Snapshot) {
		source.ReadCPUUse(ctx, selected.Subjects)
		w.noteUnreadMetrics(source.Snapshot)
	}
	asked.AboutSelection = s.hierarchy.Findings(false)
	return purchase.Size(source.Snapshot, asked, w.prices(ctx, s.Cloud)), ctx.Err()
}

// readForSizing reads what any purchase for the VMs depends on, and completes the request.
func (s *survey) readForSizing(ctx context.Context, selected plan.Request, asked SizeRequest) (SizeRequest, error) {
	source := s.Inventory
	vms := source.VMsOf(plan.RefsOf(selected.Subjects))
	if err := source.ReadSizes(ctx, vms, asked.Buying.NodeType); err != nil {
		return asked, err
	}
	selected.SpareNodes = asked.SpareNodes
	asked.Request = selected
	if !asked.AsksForConversion() {
		asked.SeriesChange = purchase.ProposeSeriesChange(source.Snapshot, asked)
	}
	isOwnerGiven := asked.Owner != ""
	asked.Owner = cmp.Or(asked.Owner, ownerFor(vms, s.Cloud.Project))
	if err := source.ListGroups(ctx, asked.Owner); fleet.ClassOf(err) == fleet.NotFound && isOwnerGiven {
		return asked, err
	} else if err != nil {
		s.user.Notef("the proposed names may be taken: %v.", err)
	}
	question := plan.Request{
		Purpose: plan.Eligibility, Header: selected.Header, Subjects: asked.SeriesChange.Apply(source.Snapshot, selected.Subjects),
	}
	if err := source.ReadForRules(ctx, question); err != nil {
		s.user.Notef("it could not be checked which flags the move needs: %v.", err)
	}
	var regions []fleet.Place
	for _, vm := range vms {
		for _, payer := range []string{vm.Affinities.Owner(vm.Project), asked.Owner} {
			if region := (fleet.Place{Project: payer, Location: vm.Region()}); !slices.Contains(regions, region) {
				regions = append(regions, region)
			}
		}
	}
	source.ReadCommitments(ctx, regions)
	return asked, nil
}

func (w *Workflow) noteUnreadMetrics(snapshot *fleet.Snapshot) {
	projects := slices.DeleteFunc(slices.Sorted(maps.Keys(snapshot.CPUUse)), func(project string) bool {
		return snapshot.CPUUse[project].Err == nil
	})
	if len(projects) > 0 {
		unread := diag.NotChecked("the measured use of the VMs in "+text.List(projects, 5), snapshot.CPUUse[projects[0]].Err,
			fleet.RoleMetricsViewer)[0]
		w.User.Notef("%s. None of them gets a measured minimum. %s", strings.TrimSuffix(unread.Message, "."), unread.Remedy)
	}
}

// noteUnknownPartners tells of each failed read once, since partners that were missed may need more nodes.
func (w *Workflow) noteUnknownPartners(subjects []plan.Subject) {
	isTold := map[string]bool{}
	for _, subject := range subjects {
		for _, objection := range subject.Objections {
			if objection.Code == diag.Unchecked && !isTold[objection.Message] {
				isTold[objection.Message] = true
				w.User.Notef("%s", objection.Message)
			}
		}
	}
}

// ownerFor is gcloud's project if any of the VMs is there, and otherwise the one with the most.
func ownerFor(vms []*fleet.VM, configured string) string {
	counts, most := map[string]int{}, configured
	for _, vm := range vms {
		counts[vm.Project]++
		if counts[vm.Project] > counts[most] {
			most = vm.Project
		}
	}
	if counts[configured] > 0 {
		return configured
	}
	return most
}
