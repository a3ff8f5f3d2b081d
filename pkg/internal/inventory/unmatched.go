package inventory

import (
	"context"
	"maps"
	"slices"

	"github.com/soletenant/soletenant/pkg/internal/base/text"
	"github.com/soletenant/soletenant/pkg/internal/input/filter"
	"github.com/soletenant/soletenant/pkg/internal/input/request"
	"github.com/soletenant/soletenant/pkg/internal/model/diag"
	"github.com/soletenant/soletenant/pkg/internal/model/fleet"
)

// This file refuses what is meant to narrow or order a selection, and matches nothing. Such a typo would stop VMs that were to be spared.

// checkAllMatches takes the VMs that the filter was tried on. What none of those has, another VM of their projects may.
func (s *Inventory) checkAllMatches(ctx context.Context, sel request.Selection, considered []*fleet.VM) error {
	if len(considered) == 0 {
		return nil
	}
	if err := s.checkFilterMatches(ctx, sel, considered); err != nil {
		return err
	}
	for _, asked := range []labelFlag{{"--ha-group-label", sel.HALabel, withoutPartners}, {"--wave-label", sel.WaveLabel, withoutWaves}} {
		if asked.label == "" || slices.Contains(labelKeysOf(considered), asked.label) {
			continue
		}
		if err := s.listProjectsOf(ctx, considered); err != nil {
			return err
		}
		if err := s.checkLabelIsUsed(asked); err != nil {
			return err
		}
		sel.Note("none of the selected VMs has the label " + asked.label + ", so " + asked.flag + " has no effect.")
	}
	return nil
}

func (s *Inventory) checkFilterMatches(ctx context.Context, sel request.Selection, considered []*fleet.VM) error {
	if sel.Filter == nil {
		return nil
	}
	for _, surprise := range sel.Filter.Surprises(considered) {
		sel.Note(surprise)
	}
	unmatched := sel.Filter.Unmatched(considered)
	isRefused := func(value filter.Unmatched) bool { return value.Excludes && !sel.OnlyLooks }
	if slices.ContainsFunc(unmatched, isRefused) {
		if err := s.listProjectsOf(ctx, considered); err != nil {
			return err
		}
		unmatched = sel.Filter.Unmatched(slices.Collect(maps.Values(s.VMs)))
	}
	if at := slices.IndexFunc(unmatched, isRefused); at >= 0 {
		return diag.BadInput("--filter: %s So that term would keep no VM out. Correct it, or remove it.", unmatched[at].Message)
	}
	for _, value := range unmatched {
		sel.Note("--filter: " + value.Message)
	}
	return nil
}

// labelFlag is a flag that names a label, and what comes of it if no VM has that.
type labelFlag struct{ flag, label, harm string }

const withoutPartners, withoutWaves = "no partners would be known", "there would be no waves"

// checkLabelIsUsed looks among the VMs that have been read.
func (s *Inventory) checkLabelIsUsed(asked labelFlag) error {
	if asked.label == "" {
		return nil
	}
	keys := labelKeysOf(slices.Collect(maps.Values(s.VMs)))
	if slices.Contains(keys, asked.label) {
		return nil
	}
	return diag.BadInput("no VM has the label %q, so %s.%s Correct %s, or leave it out.",
		asked.label, asked.harm, text.Suggest(asked.label, keys), asked.flag)
}

func labelKeysOf(vms []*fleet.VM) []string {
	keys := map[string]bool{}
	for _, vm := range vms {
		for key := range vm.Labels {
			keys[key] = true
		}
	}
	return slices.Sorted(maps.Keys(keys))
}

func (s *Inventory) listProjectsOf(ctx context.Context, vms []*fleet.VM) error {
	var projects []fleet.Place
	for _, vm := range vms {
		projects = append(projects, fleet.Place{Project: vm.Project})
	}
	return s.List(ctx, slices.Compact(projects))
}

// CheckHALabel refuses an --ha-group-label that none of the VMs which have been read has.
func (s *Inventory) CheckHALabel(label string) error {
	return s.checkLabelIsUsed(labelFlag{"--ha-group-label", label, withoutPartners})
}
