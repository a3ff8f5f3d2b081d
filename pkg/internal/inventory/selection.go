package inventory

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
	"github.com/soletenant/soletenant/pkg/internal/model/plan"
)

// Select finds the VMs, in the order given. It replaces any earlier selection, and reads nothing twice.
func (s *Inventory) Select(ctx context.Context, sel request.Selection) ([]plan.Subject, error) {
	s.leftOut, s.passedOver = nil, nil
	shown := s.withProjectIDs(ctx, sel)
	hidden := slices.DeleteFunc(slices.Clone(shown.Rows), func(row request.Row) bool { return !row.Hidden })
	shown.Rows = slices.DeleteFunc(shown.Rows, func(row request.Row) bool { return row.Hidden })
	rows, err := s.rowsOnNodes(ctx, shown)
	if err != nil {
		return nil, err
	}
	s.findHiddenPartners(ctx, shown, hidden, rows)
	namesakes := s.namesakesOfMissing(ctx, rows)
	var subjects []plan.Subject
	var considered []*fleet.VM
	for _, row := range rows {
		subject := plan.Subject{Ref: row.Ref, Want: row.Want, Wave: row.Wave, HAGroup: row.HAGroup, Where: row.Where(), TerraformAddress: sel.Terraform.VMAddress(row.Ref)}
		// A VM that does not exist stays selected, to be reported as not found.
		if vm := s.VMs[row.Ref]; vm != nil {
			considered = append(considered, vm)
			if sel.Filter != nil && !sel.Filter.Matches(vm) {
				if sel.Filter.MayHaveMatched(vm) {
					s.PassOver(vm)
				}
				s.leaveOut(row, sel)
				continue
			}
			if len(sel.ConvertFrom) > 0 && !slices.Contains(sel.ConvertFrom, fleet.Series(vm.MachineType)) {
				subject.Want.Conversion = plan.Conversion{}
			}
			subject.Wave = cmp.Or(row.Wave, request.NormalLabel(vm.Labels[sel.WaveLabel]))

		} else {
			for _, other := range namesakes[row.Name] {
				if other.Project == row.Project {
					subject.Elsewhere = append(subject.Elsewhere, other.Zone)
				}
			}
		}
		subjects = append(subjects, subject)
	}
	if err := s.checkAllMatches(ctx, sel, considered); err != nil {
		return nil, err
	}
	return subjects, s.rankWaves(subjects)
}

// rankWaves gives the waves that are dates their places in the calendar.
func (s *Inventory) rankWaves(subjects []plan.Subject) error {
	firstUse := map[string]string{}
	for _, subject := range slices.Backward(subjects) {
		firstUse[subject.Wave] = subject.Where
	}
	ranks, err := request.RankWaves(firstUse, s.Taken)
	for i := range subjects {
		subjects[i].WaveRank = ranks[subjects[i].Wave]
	}
	return err
}

// leaveOut keeps a named VM that a filter or zone excludes, since it may still be a partner.
func (s *Inventory) leaveOut(row request.Row, sel request.Selection) {
	if len(sel.Rows) > 0 {
		s.leftOut = append(s.leftOut, row)
	}
}

func (s *Inventory) rows(ctx context.Context, sel request.Selection) ([]request.Row, error) {
	if len(sel.Rows) > 0 {
		return s.resolve(ctx, sel)
	}
	places := sel.Places(fleet.Ref{})
	if err := s.List(ctx, places); isDenial(err) && sel.OnlyLooks && sel.Want.AllowUnchecked && len(s.VMs) > 0 {
		for _, place := range places {
			if s.listed[place].Err != nil && !slices.Contains(s.unreadProjects, place.Project) {
				s.unreadProjects = append(s.unreadProjects, place.Project)
			}
		}
		sel.Note("with --allow-unchecked, some projects are left out: " + err.Error() + ".")
	} else if err != nil {
		return nil, err
	}
	var rows []request.Row
	for _, ref := range s.Known() {
		if isIn(ref, places) {
			rows = append(rows, request.Row{Ref: ref, Want: sel.Want})
		}
	}
	return rows, nil
}

// Known lists the VMs that have been read, in order.
func (s *Inventory) Known() []fleet.Ref {
	return slices.SortedFunc(maps.Keys(s.VMs), fleet.Ref.Compare)
}

// LeftOut gives the rows that the selection has excluded. Their VMs may still be partners.
func (s *Inventory) LeftOut() []request.Row { return s.leftOut }
